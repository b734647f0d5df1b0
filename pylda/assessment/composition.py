"""The groups' shares in a mixed sample, by maximum likelihood (Millar, 1987)."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from operator import add

import numpy as np
import pandas as pd

from pylda.assessment.cross_validation import held_out
from pylda.assessment.fitted import HasFit, check_rule, sample_rule
from pylda.assessment.folds import MOST_RESAMPLES
from pylda.assessment.performance.outcomes import Outcomes, for_few_units, read_level
from pylda.assessment.printing import footnotes
from pylda.assessment.theory.mixtures import likeliest_shares
from pylda.assessment.trial import decided
from pylda.chunks import open_source
from pylda.core.blocks import row_blocks
from pylda.core.columns import Columns
from pylda.core.decision import PriorAndCost, classify, densities_of, of_block
from pylda.core.model import Model
from pylda.core.moments import group_rows
from pylda.data import NewData, Sample
from pylda.data.no_rows import is_sized
from pylda.display import Result, Section
from pylda.errors import PyldaError, check_count, counted
from pylda.fitting.fit import SampleRule
from pylda.fitting.rule import Rule
from pylda.inputs.arguments import Seed, read_seed
from pylda.inputs.factors import as_factor
from pylda.inputs.frames import open_frame
from pylda.methods.refits import DEFAULT_FOLDS, by_own_model, outside_each, refits
from pylda.methods.splits import bootstrap_draws, deal, memberships, rows_of, unit_numbers
from pylda.progress import progress

_ATYPICAL = 0.01
# The resamples share this many refits: fewer where the rule or its sample, of over so many values, makes each slow.
_REFITS, _SLOW_REFITS, _LARGE = 200, 40, 100_000
# No simulated group is larger than this, which errs toward a wider interval.
_MOST_SIMULATED = 5000


@dataclass(frozen=True, eq=False, repr=False)
class Composition(Result):
    """What `composition` returns.

    Attributes
    ----------
    estimate, lower, upper : Series
        Each group's share of the population from which the mixed sample came, and its interval.
    allocated : Series
        The share of the cases that `predict` gives to each group. It is biased toward the prior.
    level : float
    N, missing : int
        The cases that were used, and those left out for having no posteriors.
    atypical : int or None
        The cases whose typicality is under 0.01 for every group, which may come from none. None if the fit has no
        `typicality`.
    """

    estimate: pd.Series
    lower: pd.Series
    upper: pd.Series
    allocated: pd.Series
    level: float
    N: int
    missing: int
    atypical: int | None
    _notes: tuple[str, ...]

    def _sections(self) -> list[Section]:
        table = pd.DataFrame({name: self[name] for name in ("estimate", "lower", "upper", "allocated")})
        title = f"Shares of the groups among {counted(self.N, 'case')}, with {100 * self.level:g}% intervals:"
        atypical = [f"{counted(self.atypical, 'case')} typical of no group"] if self.atypical else []
        return [Section(title, table.round(4)), *footnotes([*atypical, *self._notes], missing=self.missing)]


def composition(
    fit: Rule | HasFit, newdata: NewData, level: float = 0.95, n: int = 999, seed: Seed = None
) -> Composition:
    """Estimate the groups' shares in a mixed sample, without allocating its cases. The fit's prior plays no part.

    The intervals allow for the luck of the mixed sample and of the fitted one, and for densities that are wrong.

    Parameters
    ----------
    fit : Rule
        Any fit or rule. If it has ``by=`` and `newdata` has that column, the units of both are resampled whole.
    newdata : frame, dict, matrix or chunks
        The mixed sample, as for `predict`.
    level : float
        The confidence of the intervals.
    n : int
        The number of resamples.
    seed : int or Generator, optional

    Examples
    --------
    >>> from pylda import dataset, lda
    >>> iris = dataset("iris")
    >>> composition(lda("Species ~ Sepal.Length + Sepal.Width", iris), iris[30:100], seed=1).estimate.round(2).tolist()
    [0.28, 0.72, 0.0]
    """
    rule, rng = check_rule("composition", fit), read_seed(seed)
    level, n = read_level(level), check_count("n", n, 2, MOST_RESAMPLES)
    if newdata is None:
        raise PyldaError("composition needs the mixed sample as newdata")
    learnt = sample_rule("composition", rule) if rule.learnt else None
    gaps, names, levels = rule.uses_gaps, rule.blueprint.columns, rule.groups.levels
    by = None if learnt is None else learnt.rows.origin.by
    newdata = _gathered(newdata, [*map(str, rule.blueprint.variables), *filter(None, [by])])
    x = rule.blueprint.apply(newdata, gaps)[0]

    def likelihoods(model: Model, x: Columns) -> np.ndarray:
        """Groups x cases, each case's summing to 1."""
        densities = densities_of(model) if gaps else of_block(model.log_densities)
        return classify(x, densities, PriorAndCost(np.ones(len(levels))), names).posterior.T

    own = likelihoods(rule.model, x)
    if not len(used := np.flatnonzero(~np.isnan(own[0]))):
        raise PyldaError("no row of newdata has posteriors: each has a missing value, or lies outside every density")
    missing, x, own = x.shape[0] - len(used), x.take(used), np.ascontiguousarray(own[:, used])
    estimate = likeliest_shares(own[None], np.ones((1, len(used))))[0]

    units, sample = _mixed_units(newdata, by, used), None if learnt is None else _reference(learnt, rng)
    models = [] if learnt is None or sample is None else _refitted(learnt, sample, n, rng)
    # A case to which a refit gives no density says nothing of the shares.
    each = (np.nan_to_num(likelihoods(model, x), nan=1) for model in models or [rule.model])
    repeated = (found for found in each for _ in range(-(-n // max(len(models), 1))))
    draws = [_resampled(repeated, own.shape, units, n, rng)]
    if learnt is not None and sample is not None:
        draws.append(_corrected(_held_out(learnt, sample), own, estimate, units, n, rng))
    if models:  # A refit errs from the fit much as the fit errs from the truth, so twice that bias is taken off.
        draws.append((draws[0] - 2 * (np.median(draws[0], axis=0) - estimate)).clip(0, 1))
    count = independent = int(units.max()) + 1
    if count < len(used) and sample is not None and _units_are_mixed(sample):
        # No further unit would be all of one group. So few units understate their spread, however.
        stretch = (for_few_units(count) * (count + 1) / (count - 1)) ** 0.5
        draws[0], independent = (estimate + stretch * (draws[0] - estimate)).clip(0, 1), len(used)
    lower, upper = _limits(np.array(draws), estimate, independent, level, rng)

    allocated = classify(x, densities_of(rule.model), rule.prior_and_cost, names).codes
    counts = np.bincount(allocated[allocated >= 0], minlength=len(levels))
    shares = {"estimate": estimate, "lower": lower, "upper": upper, "allocated": counts / len(used)}
    by_group = {name: pd.Series(values, levels.view(), name=name) for name, values in shares.items()}
    notes = [f"the intervals rest on {count:,} units of {by!r}"] if count < len(used) else []
    if learnt is not None and len(draws) == 1:
        notes.append("the intervals are for the mixed sample alone: this fit cannot be refitted")
    if learnt is not None and missing and learnt.method.takes_gaps and not gaps:
        notes.append("a fit with na_action='use' would count incomplete cases too")
    atypical = _atypical(rule, newdata)
    return Composition(**by_group, level=level, N=len(used), missing=missing, atypical=atypical, _notes=tuple(notes))


def _gathered(newdata: NewData, names: list[str]) -> NewData:
    """Chunks as one frame of these columns, since every resample weighs every case. Other data stays as it is."""
    if (source := open_source(newdata)) is None:
        return newdata

    def read(chunk: object, where: str) -> list[pd.DataFrame]:
        if (frame := open_frame(chunk, where)) is None:
            return []
        wanted = [name for name in frame.names if name in names] or frame.names  # A matrix's columns have no names.
        return [pd.DataFrame({name: frame.column(name) for name in wanted})]

    return pd.concat(source.reduce(read, add, names) or [pd.DataFrame(columns=names)], join="inner", ignore_index=True)


def _mixed_units(newdata: NewData, by: str | None, used: np.ndarray) -> np.ndarray:
    """Each case's unit. Without the fit's column of units, or with one unit alone, each case is its own."""
    frame = open_frame(newdata, "newdata")
    if by is None or frame is None or by not in frame.names:
        return np.arange(len(used))
    codes = as_factor(frame.column(by), by).codes[used]
    units = np.unique(np.where(codes < 0, -1 - np.arange(len(used)), codes), return_inverse=True)[1]
    return units if units.any() else np.arange(len(used))


def _units_are_mixed(sample: Sample) -> bool:
    """Whether most units hold several groups, as hauls of fish do."""
    units = unit_numbers(sample)
    return units is not None and (np.bincount(memberships(sample.codes, units)[0]) > 1).mean() > 0.5


def _reference(fit: SampleRule, rng: np.random.Generator) -> Sample | None:
    """The fitted rows, or else normal ones to stand for them. None if nothing tells how the sample might vary."""
    if fit.rows.in_memory:
        sample = fit.sample("composition")
        return sample.cases() if sample.units is None else sample
    with suppress(PyldaError):  # a file may withhold the covariance
        return _simulated(fit, rng) if is_sized(fit.rows) and fit.rows.origin.by is None else None
    return None


def _simulated(fit: SampleRule, rng: np.random.Generator) -> Sample:
    """Normal rows with exactly the means and the covariance of the fitted ones, and with their effective sizes."""
    moments, rows = fit.moments, []
    sizes = moments.counts if moments.squared_weights is None else moments.weights**2 / moments.squared_weights
    sizes = np.ceil(sizes).clip(max=_MOST_SIMULATED).astype(np.intp)
    codes, separate = np.arange(len(sizes)).repeat(sizes), len(moments.roots) > 1
    for k in range(len(moments.roots)):
        part, groups = (moments.group(k), codes[codes == k]) if separate else (moments, codes)
        dof = len(groups) - len(set(groups))
        root = np.linalg.svd(part.root * part.unit, full_matrices=False)[0].T[:dof] @ part.root  # of at most dof rows
        noise = pd.DataFrame(rng.standard_normal((len(groups), len(root))))
        orthonormal = np.linalg.qr(noise - noise.groupby(groups).transform("mean"))[0]
        rows.append(orthonormal @ root * (dof / max(part.within_dof, 1)) ** 0.5)
    return Sample(Columns.of(np.vstack(rows) + moments.means[codes]), codes, fit.groups.levels, fit.blueprint)


def _refitted(fit: SampleRule, sample: Sample, n: int, rng: np.random.Generator) -> list[Model]:
    """Models of bootstrap samples, on the fit's columns."""
    method = replace(fit.method, selector=None)
    quick = method.needs_only_moments and not sample.gaps and sample.counts.sum() * sample.x.shape[1] <= _LARGE
    draws = islice(bootstrap_draws(sample, rng), min(n, _REFITS if quick else _SLOW_REFITS))
    training = (sample.take(np.arange(len(times)).repeat(times)) for times in draws)
    return [model for model, error in refits(method, sample, training) if error is None]


def _held_out(fit: SampleRule, sample: Sample) -> Outcomes:
    """The fit's own rows, or the `sample` that stands for them, with scores in proportion to their densities."""
    if fit.rows.in_memory:
        outcomes = held_out(fit)
        return replace(outcomes, scores=outcomes.scores / fit.prior_and_cost.prior.clip(1e-300))
    method, folds = replace(fit.method, selector=None), rows_of(deal(sample, DEFAULT_FOLDS))
    models = (refit.model for refit in refits(method, sample, outside_each(method, sample, folds)))
    found = decided(by_own_model(sample, folds, models), PriorAndCost(np.ones(len(sample.levels))))
    return Outcomes(sample.codes, sample.levels, found.codes, found.posterior)


def _resampled(
    likelihoods: Iterator[np.ndarray], shape: tuple[int, int], units: np.ndarray, n: int, rng: np.random.Generator
) -> np.ndarray:
    """The likeliest shares in `n` resamples of the mixed cases, each under the next `likelihoods`, of this `shape`."""
    found = []
    with progress(n, "sample") as bar:
        for block in row_blocks(n, 8 * shape[0] * shape[1]):
            stacked = np.array(list(islice(likelihoods, block.stop - block.start)))
            found.append(likeliest_shares(stacked, _random_weights(len(stacked), units, rng)))
            bar.update(len(stacked))
    return np.vstack(found)


def _random_weights(count: int, units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rubin's bootstrap: in each resample, each unit has an exponential weight."""
    return rng.standard_exponential((count, units.max() + 1)).take(units, axis=1)


def _corrected(
    outcomes: Outcomes, own: np.ndarray, estimate: np.ndarray, units: np.ndarray, n: int, rng: np.random.Generator
) -> np.ndarray:
    """Resampled shares that do not take the densities to be right.

    Whatever the densities, the mixed sample's mean posteriors are a mixture of each group's, which its held-out rows
    tell. Any prior would do for these posteriors, and one near the estimate loses least.
    """
    groups, prior = len(estimate), (estimate + 1 / len(estimate)) / 2
    mixed = own.T * prior / (prior @ own)[:, None]
    fitted = np.nan_to_num(outcomes.scores * prior)
    fitted /= fitted.sum(axis=1, keepdims=True).clip(1e-300)
    members = group_rows(outcomes.codes, groups)
    # Rubin's bootstrap again, in which a row counts as its cases. Units are few, and understate their own spread.
    worth = outcomes.cases if outcomes.units is None else np.full(outcomes.units.max() + 1, 0.5)
    found = []
    for block in row_blocks(n, len(mixed) + len(fitted) + groups**2):
        count = block.stop - block.start
        weights = rng.standard_gamma(worth, (count, len(worth))) / worth
        weights = weights if outcomes.units is None else weights.take(outcomes.units, axis=1)
        weights *= 1 if outcomes.mass is None else outcomes.mass
        sums = np.stack([weights[:, rows] @ fitted[rows] + 1e-12 for rows in members], axis=1)
        found.append(
            likeliest_shares(sums / sums.sum(axis=2, keepdims=True), _random_weights(count, units, rng) @ mixed)
        )
    return np.vstack(found)


def _limits(
    draws: np.ndarray, estimate: np.ndarray, units: int, level: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The widest percentile limits from several kinds of resample, given as kinds x resamples x groups.

    One more unit is counted against the group, or for it. So a group that the sample happens to lack is not ruled
    out, and groups that never overlap get Clopper and Pearson's limits.
    """
    added = rng.beta(1, units, (draws.shape[1], 1))
    against = draws * (1 - added)
    lower, upper = np.quantile(against, (1 - level) / 2, axis=1), np.quantile(against + added, (1 + level) / 2, axis=1)
    return np.minimum(lower.min(axis=0), estimate), np.maximum(upper.max(axis=0), estimate)


def _atypical(rule: Rule, newdata: NewData) -> int | None:
    if hasattr(rule, "typicality"):
        with suppress(PyldaError):  # not every fit of its kind has one
            return int((rule.typicality(newdata) < _ATYPICAL).all(axis=1).sum())
    return None
