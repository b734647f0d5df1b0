"""Which terms a rule relies on: how much worse it does on held-out rows when one term's values are shuffled."""

import numpy as np

from pylda.assessment.fitted import Judged
from pylda.assessment.folds import at_random
from pylda.assessment.performance.outcomes import LEAST_PROBABILITY, for_few_units
from pylda.assessment.trial import Trial
from pylda.core.blocks import in_parallel, row_blocks
from pylda.core.columns import Columns
from pylda.core.model import Model, unwrapped
from pylda.core.scoring import ScoringForm
from pylda.core.whitening import squared_norms
from pylda.data import Sample
from pylda.display import ResultFrame
from pylda.errors import PyldaError
from pylda.inputs.arguments import Seed, read_seed
from pylda.methods.refits import DEFAULT_FOLDS, log_densities
from pylda.methods.splits import strata

# A small sample gets about twenty refits, and up to ten shuffles in each, toward this many trials of each term.
_TRIALS = 2000
# Without a formula for the change, each row is predicted whole for each term.
_MOST_COLUMNS = 3000


class Importance(ResultFrame):
    """What `importance` returns: a DataFrame with a row for each term, the most important first. `plot` draws it."""

    @property
    def _constructor(self) -> type:
        return Importance


def importance(fit: Judged, seed: Seed = None) -> Importance:
    """How much a rule's posteriors for new cases owe to each term.

    The rule is refitted in up to ten folds, selection and tuning included, with the units of its `by` whole. One term's
    values are then shuffled among the held-out rows. A factor's indicators go together. Terms that can stand in for
    each other share their importance.

    Parameters
    ----------
    fit : SampleRule
        Any rule fitted to a sample.
    seed : int or Generator, optional

    Returns
    -------
    DataFrame
        For each term, or each column of a matrix: `importance`, the rise in log loss; its `standard_error`; and
        `selected`, the share of the refits that used it.

    Examples
    --------
    >>> from pylda import dataset, lda
    >>> importance(lda("Species ~ .", dataset("iris")), seed=1).index[:2].tolist()
    ['Petal.Length', 'Petal.Width']
    """
    from scipy.sparse import csr_array

    trial, rng = Trial.of("importance", fit).with_copies().in_cases(), read_seed(seed)
    # Values are exchanged within a fold, as the rule may have learnt those of other rows. So it needs two groups.
    k = int(np.clip(np.sort(np.bincount(strata(trial.sample)[0], minlength=2))[-2], 2, DEFAULT_FOLDS))
    repeats = 2 * DEFAULT_FOLDS // k if trial.sample.counts.sum() < _TRIALS // 2 else 1
    folding = at_random(trial, k, repeats, rng)
    fit, sample, blueprint = trial.fit, folding.trial.sample, trial.sample.blueprint
    n, p = sample.x.shape
    sizes = [1] * p if fit.formula is None else [len(term.positions) for term in blueprint.terms]
    term_of, mass = np.arange(len(sizes)).repeat(sizes), np.ones(n) if sample.weights is None else sample.weights
    shares = mass * (fit.mix() / fit.mix().sum() / np.bincount(sample.codes, mass))[sample.codes]
    units = np.arange(n) if sample.units is None else sample.units
    count = int(units.max()) + 1
    rise, weight, used = np.zeros((count, len(sizes))), np.zeros(count), np.zeros(len(sizes))
    for splits, models in folding.fitted():
        for split, whole in zip(splits, models, strict=True):
            model, columns = unwrapped(whole)
            terms, starts = np.unique(term_of if columns is None else term_of[columns], return_index=True)
            draws, chances = np.clip(_TRIALS // max(n * repeats, len(terms)), 1, 10), shares[split.test] + 1e-300
            rows = split.test.repeat(draws)
            donors = rng.choice(split.test, len(rows), p=chances / chances.sum())
            # A trial counts for the unit that loses its values and for the one that gives them, as in a U-statistic.
            present, at = np.unique(units[np.append(rows, donors)], return_inverse=True)
            parts = csr_array((np.tile(shares[rows] / (draws * repeats), 2), (at, np.tile(np.arange(len(rows)), 2))))
            weight[present] += parts.sum(axis=1)
            if len(terms):
                held, others = sample.take(rows).narrowed(columns), sample.x.take(donors).narrowed(columns)
                rise[np.ix_(present, terms)] += parts @ _rises(model, held, others, starts, fit.prior_and_cost.prior)
                used[terms] += 1
    mean = rise.sum(axis=0) / 2
    variance = squared_norms((rise - weight[:, None] * mean).T) * count / (count - 1)
    variance *= for_few_units(max(count / 2, 2))  # Independent trials need two units each.
    # Holding rows out turns a useless term against them, so a negative mean is itself a measure of the noise.
    error = np.sqrt(variance + mean.clip(max=0) ** 2)
    names = blueprint.columns if fit.formula is None else blueprint.selected
    table = Importance({"importance": mean, "standard_error": error, "selected": used / folding.refits}, names)
    return table.sort_values(["importance", "selected"], ascending=False)


def _rises(model: Model, held: Sample, donors: Columns, starts: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Rows by terms: the rise in log loss when a row has its donor's values in the columns of a term."""
    (n, p), groups = held.x.shape, len(prior)
    form, ends = None if held.gaps else model.scoring_form(), np.append(starts[1:], p)
    whole = np.flatnonzero((ends - starts > 1) | (form is None))
    if len(whole) * p > _MOST_COLUMNS**2:
        raise PyldaError(
            f"importance would predict each row of {p:,} columns for each of {len(whole):,} terms. "
            f"Fit with select=, or to at most {_MOST_COLUMNS:,} columns"
        )

    def work(rows: slice) -> np.ndarray:
        x, other = held.x.block(rows), donors.block(rows)
        before = log_densities(model, x.copy()).T[:, :, None]
        after = (
            np.empty((groups, len(x), len(starts))) if form is None else before + _changes(form, x, other)[:, :, starts]
        )
        for term in whole:
            mixed, columns = x.copy(), slice(starts[term], ends[term])
            mixed[:, columns] = other[:, columns]
            after[:, :, term] = log_densities(model, mixed).T
        return _losses(after, held.codes[rows], prior) - _losses(before, held.codes[rows], prior)

    return np.vstack(in_parallel(work, row_blocks(n, p * groups, least=16)))


def _losses(densities: np.ndarray, codes: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """From groups x rows x terms. A row that is left with no value has the prior for its posterior."""
    with np.errstate(all="ignore"):
        joint = np.where(np.isnan(densities), 0, densities) + np.log(prior)[:, None, None]
        odds = np.exp(joint - joint[codes, np.arange(len(codes))]).sum(axis=0)
    return np.log(np.fmin(odds, 1 / LEAST_PROBABILITY))


def _changes(form: ScoringForm, x: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Groups x rows x columns: how the log density changes when one column alone takes the other value.

    A squared distance r'Pr gains 2 d (Pr)_j + d^2 P_jj when column j moves by d, so all columns cost one prediction.
    """
    both = np.array([x, other])
    if form.asinh is not None:
        columns, origins, widths = form.asinh
        both[:, :, columns] = np.arcsinh((both[:, :, columns] - origins) / widths)
    z, moved = (both - form.centre).clip(-form.reach, form.reach)
    changes = form.coefficients[:, None] * (moved - z)
    z, step, basis = z / form.scale, (moved - z) / form.scale, form.basis
    u = z if basis is None else z @ basis
    for term in form.quadratics:
        for k, metric in enumerate(term.whitenings):
            white = metric.apply(u - term.means[k])
            distance, slope, root = squared_norms(white), metric.coefficients(white.T).T, metric.matrix
            if basis is not None:
                outside, variance = z - u @ basis.T, term.outside_variances[k]
                distance, slope = distance + squared_norms(outside) / variance, slope @ basis.T + outside / variance
                diagonal = squared_norms(metric.apply(basis)) + (1 - squared_norms(basis)) / variance
            elif metric.axes is not None and metric.rest is not None:
                diagonal = squared_norms(root) + metric.rest * (2 * np.vecdot(root, metric.axes) + metric.rest)
            else:
                diagonal = squared_norms(root)
            gain = step * (2 * slope + step * diagonal)
            changes[k] -= (
                term.weight / 2 * (gain if np.isinf(term.df) else np.log1p(gain / (term.df + distance)[:, None]))
            )
    return changes
