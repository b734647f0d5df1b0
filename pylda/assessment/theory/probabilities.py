"""The probability that a rule allocates a case of each group to each group."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pylda.assessment.fitted import check_rule
from pylda.assessment.printing import square
from pylda.assessment.theory.polytopes import Sampling, first_place
from pylda.assessment.theory.truth import Truth, match_groups, read_truth
from pylda.core.blocks import in_parallel
from pylda.core.columns import Columns
from pylda.core.pooled import Pooled
from pylda.core.populations import Normal, Population
from pylda.display import Section, Table
from pylda.errors import PyldaError, check_count
from pylda.fitting.rule import Rule
from pylda.inputs.arguments import Seed, read_seed
from pylda.rules.known.densities import Densities

# By default: from each group, and from all groups together.
DRAWS, ALL_DRAWS = 2**18, 2**21
MOST_DRAWS = 2**30
MOST_GROUPS = 1_000
_REPLICATES = 16
_MOST_CELLS = 2**20  # in one replicate's draws


class Misclassification(Table):
    """What `misclassification` returns: a DataFrame with the true groups in rows and the allocated ones in columns.

    Attributes
    ----------
    exact : bool
        False if the probabilities were simulated or integrated numerically.
    standard_error : DataFrame
        Of each probability; 0 if exact.
    unallocated : Series
        Each group's probability of falling where the rule has no density, and so gives no group.
    rule : Rule
    """

    _metadata = ["exact", "standard_error", "unallocated", "rule", "truth"]
    exact: bool
    standard_error: Table
    unallocated: pd.Series
    rule: Rule
    truth: Truth

    @property
    def _constructor(self) -> type:
        return Table  # the standard errors do not belong to a frame that was computed from this one

    def _sections(self) -> list[Section]:
        places = int(np.clip(2 - np.log10(self.standard_error.to_numpy().max() + 1e-9), 3, 7))
        kind = "exact" if self.exact else "approximate"
        kind = f"plug-in, {kind}" if self.truth.fitted else kind
        sections = [Section(f"Probabilities of allocation ({kind}):", Table(self).round(places))]
        if not self.exact:
            sections.append(Section("Standard errors:", self.standard_error.round(places), digits=2))
        if self.unallocated.any():
            sections.append(Section("Allocated to no group:", self.unallocated))
        return sections


def misclassification(
    rule: Rule, densities: Densities | None = None, *, n: int | None = None, seed: Seed = None
) -> Misclassification:
    """The probability that a case of the row's group is allocated to the column's.

    It is exact for one variable, for a linear rule on normals whose scores differ in at most two dimensions (up to
    64 groups), and for discrete variables with few outcomes. Otherwise it is simulated, and has a
    `standard_error`.

    Parameters
    ----------
    rule : Rule
        Any fit or rule.
    densities : dict, optional
        Each group's true `scipy.stats` distribution, over the rule's columns in their order. By default the rule's
        own or fitted ones, which for a fitted rule gives the optimistic plug-in estimate.
    n : int, optional
        In a simulation, the least number of draws from each group. By default 262,144, or fewer with over 8 groups.
    seed : int or Generator, optional

    Examples
    --------
    >>> from scipy.stats import norm
    >>> from pylda import ml_rule
    >>> misclassification(ml_rule({"a": norm(0, 1), "b": norm(2, 1)}))
    Probabilities of allocation (exact):
        allocated
    true         a         b
       a 0.8413447 0.1586553
       b 0.1586553 0.8413447
    """
    rule = check_rule("misclassification", rule)
    truth = read_truth(densities, rule)
    replicates = allocation_probabilities(rule, truth, read_draws(n, truth), read_seed(seed))
    values, exact = replicates.mean(axis=0), len(replicates) == 1
    errors = np.zeros(values.shape) if exact else replicates.std(axis=0, ddof=1) / np.sqrt(len(replicates))
    result = Misclassification(square(values[:, :-1], truth.levels))
    result.exact, result.rule, result.truth = exact, rule, truth
    result.standard_error = square(errors[:, :-1], truth.levels)
    result.unallocated = pd.Series(values[:, -1], truth.levels)
    return result


def shortfall(matrix: np.ndarray) -> np.ndarray:
    """What each row lacks of 1, beyond rounding: the share that is allocated to no group."""
    rest = 1 - matrix.sum(axis=1)
    return np.where(rest > 1e-9, rest, 0)


def read_draws(n: int | None, truth: Truth) -> int:
    """The draws from each group."""
    if n is None:
        return min(DRAWS, ALL_DRAWS >> (len(truth.levels) - 1).bit_length())
    return check_count("n", n, most=MOST_DRAWS)


def allocation_probabilities(rule: Rule, truth: Truth, n: int, rng: np.random.Generator) -> np.ndarray:
    """Independent estimates, or the one exact result, indexed [replicate, true, allocated or last none]."""
    columns, populations = match_groups(rule, truth), truth.populations
    if len(populations) > MOST_GROUPS:
        raise PyldaError(f"a table of probabilities can have {MOST_GROUPS:,} groups, not {len(populations):,}")
    # Streams are spawned from a generator's seed, which says nothing of its state, and which it may lack.
    rng = np.random.default_rng(rng.integers(2**63, size=2))
    normals = [population for population in populations if isinstance(population, Normal)]
    if populations[0].dimension == 1:
        found = _by_regions(rule, populations)
    elif (linear := _linear_form(rule)) and len(normals) == len(populations):
        found = _by_scores(*linear, normals, n, rng)
    else:
        found = _by_rows(rule, populations, n, rng)
    result = np.zeros((*found.shape[:2], len(populations) + 1))
    result[:, :, np.append(columns, -1)] = found
    return result


def _by_regions(rule: Rule, populations: Sequence[Population]) -> np.ndarray:
    lower, upper, codes = rule.intervals(populations)
    found = np.array(
        [np.bincount(codes, p.mass(lower, upper), len(rule.prior_and_cost.prior)) for p in populations], float
    )
    return np.column_stack([found, shortfall(found)])[None]


def _linear_form(rule: Rule) -> tuple[Pooled, np.ndarray] | None:
    """If the rule takes the highest of a model's linear scores: that model, and the weights that act as its prior."""
    model, weights, cost = rule.model.linear_form(), rule.prior_and_cost.prior, rule.prior_and_cost.cost
    if model is not None and cost is not None:
        regrets = (cost - cost.diagonal()[:, None])[~np.eye(len(cost), dtype=bool)].reshape(len(cost), -1)
        if np.ptp(regrets, axis=1).any() or (regrets < 0).any():  # a cost that depends on where the case goes
            return None
        weights = weights * regrets[:, 0]
    return None if model is None else (model, weights)


def _replicates(n: int, dimension: int) -> tuple[int, int]:
    """How many replicates make up `n` draws, and the draws in each: a power of 2."""
    size = 2 ** max(0, min((n - 1).bit_length() - 4, (_MOST_CELLS // dimension).bit_length() - 1))
    return max(-(-n // size), _REPLICATES), size


def _by_scores(
    model: Pooled, weights: np.ndarray, normals: Sequence[Normal], n: int, rng: np.random.Generator
) -> np.ndarray:
    sampling = Sampling(*_replicates(n, min(len(weights), normals[0].dimension)), rng)
    coefficients, found = model.classification_functions[0], []
    for normal in normals:
        with np.errstate(divide="ignore"):
            means = model.log_densities(normal.mean[None].copy())[0] + np.log(weights)
        loadings = model.whitened_means if normal.whitening is model.whitening else coefficients @ normal.root.T
        found.append(first_place(means, loadings, sampling))
    return np.pad(np.stack(np.broadcast_arrays(*found), axis=1), [(0, 0), (0, 0), (0, 1)])


def _by_rows(rule: Rule, populations: Sequence[Population], n: int, rng: np.random.Generator) -> np.ndarray:
    """Allocate every outcome of a population if they can be listed, and otherwise draws from it."""
    cells = len(rule.prior_and_cost.prior) + 1
    replicates, size = _replicates(n, populations[0].dimension)

    def totals(rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(rule.allocate(Columns.of(rows)).astype(int) % cells, weights, cells)

    def probabilities(population: Population, streams: list[np.random.Generator]) -> np.ndarray:
        if (rows := population.outcomes()) is not None:
            return totals(rows, np.exp(population.log_density(rows)))[None]
        return np.array(in_parallel(lambda stream: totals(population.draw(size, stream)), streams)) / size

    found = [probabilities(population, rng.spawn(replicates)) for population in populations]
    return np.stack(np.broadcast_arrays(*found), axis=1)
