"""Bootstrap intervals for the coefficients of the linear discriminants."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pylda.assessment.bootstrap import bootstrap_fits
from pylda.assessment.fitted import Judged
from pylda.assessment.folds import MOST_RESAMPLES
from pylda.assessment.performance.outcomes import read_level
from pylda.assessment.printing import footnotes
from pylda.assessment.trial import Trial
from pylda.core.manova import Spectrum, total_root
from pylda.core.model import Model, unwrapped
from pylda.core.pooled import discriminants
from pylda.core.whitening import squared_norms
from pylda.data import ColumnLike, Sample
from pylda.display import Result, ResultFrame, Section
from pylda.errors import PyldaError, check_count, listing
from pylda.fitting.rule import require_fit
from pylda.methods.splits import RandomSeed, read_generator
from pylda.rules.normal.linear import LDA
from pylda.selection.units import evened_moments, unit_means, without_gaps


@dataclass(frozen=True, eq=False, repr=False)
class Intervals(Result):
    """What `confint` returns.

    Attributes
    ----------
    estimate, lower, upper, standard_error : DataFrame
        Each has the shape of the fit's `scaling`. All but the estimate are NaN for an axis that is `withheld`.
    withheld : list of str
        The axes that fail Bartlett's test at 5%. Noise would give them too, so they have no true coefficients.
    level : float
    n : int
        The number of bootstrap samples.
    """

    estimate: pd.DataFrame
    lower: pd.DataFrame
    upper: pd.DataFrame
    standard_error: pd.DataFrame
    level: float
    n: int
    withheld: list[str]
    _drawn: str

    @property
    def table(self) -> pd.DataFrame:
        """The four side by side, with a row for each discriminant and variable."""
        return ResultFrame({name: self[name].unstack() for name in ("estimate", "lower", "upper", "standard_error")})

    def _sections(self) -> list[Section]:
        title = f"{100 * self.level:g}% intervals for the coefficients, from {self.n:,} bootstrap samples{self._drawn}"
        table = self.table
        shown = [axis for axis in self.estimate if axis not in self.withheld]
        reason = (
            f"no intervals for {listing(self.withheld)}: by Bartlett's test, noise could separate the groups as well"
        )
        return [
            Section(title, ""),
            *(Section(f"{axis}:", table.loc[axis], digits=4, most_rows=60) for axis in shown),
            *footnotes([reason] if self.withheld else []),
        ]


def confint(
    fit: Judged, level: float = 0.95, n: int = 999, seed: RandomSeed = None, *, by: ColumnLike | None = None
) -> Intervals:
    """Bootstrap intervals for the coefficients of an lda fit's discriminants.

    The order and the signs of discriminants are arbitrary, so each replicate's are first matched to the fit's.
    An interval is the estimate, plus or minus Student's t times the replicates' standard deviation. An axis
    that fails Bartlett's test gets none.

    Parameters
    ----------
    fit : LDA
        With `select`, each replicate selects again, and a variable that it leaves out has the coefficient 0.
    level : float
        The confidence of each interval.
    n : int
        The number of bootstrap samples, which are drawn within groups.
    seed : int or Generator, optional
    by : column name or vector, optional
        The unit, such as a subject, whose rows are drawn together; by default the fit's.

    Examples
    --------
    >>> from pylda import dataset, lda
    >>> found = confint(lda("Species ~ .", dataset("iris")), seed=1)
    >>> (found.lower.LD1 * found.upper.LD1 > 0).tolist()
    [True, True, True, True]
    """
    from scipy.special import stdtrit

    trial = Trial.of("confint", fit, by).in_cases()
    fit = require_fit("confint", trial.fit, LDA)
    if trial.set_aside:
        raise PyldaError(
            f"by names {trial.set_aside[0]!r}, which this fit took as a predictor, so its coefficients depend on how "
            "the units are labelled. Fit again without that column"
        )
    level, n, estimate = read_level(level), check_count("n", n, 2, MOST_RESAMPLES), fit.scaling
    columns, root = slice(None) if fit.columns is None else fit.columns, trial.sample.moments(False).root
    centre, total, squares = estimate.to_numpy(), np.zeros(estimate.shape), np.zeros(estimate.shape)
    scores = root[:, columns] @ centre
    for replicate in bootstrap_fits(trial, n, read_generator(seed)):
        gap = _aligned(_scaling(fit, replicate.model, root.shape[1]), root, scores)[columns] - centre
        total += gap
        squares += gap**2
    # A sample that is drawn from few units varies less than they did, and its spread is itself uncertain.
    drawn = len(trial.sample.codes if trial.by is None else trial.by.levels)
    dof = max(drawn - len(fit.groups.levels), 1)
    variance = (squares - total**2 / n).clip(0) / (n - 1) * drawn / dof
    error = pd.DataFrame(np.sqrt(variance), *estimate.axes)
    error.iloc[:, (real := _real_axes(fit, trial.sample)) :] = np.nan
    reach = error * stdtrit(dof, (1 + level) / 2)
    withheld, unit = estimate.columns[real:].tolist(), "" if trial.by is None else f", by {trial.by.name}"
    return Intervals(estimate, estimate - reach, estimate + reach, error, level, n, withheld, unit)


def _real_axes(fit: LDA, sample: Sample) -> int:
    """How many axes pass Bartlett's sequential test at 5%, allowing for units, weights, gaps and chosen columns."""
    from scipy.special import gammaln

    offered, sample = sample.x.shape[1], without_gaps(sample.narrowed(fit.columns))
    cases, p, between = unit_means(sample), sample.x.shape[1], len(sample.levels) - 1
    weights = np.ones(len(cases.codes)) if cases.weights is None else cases.weights
    root = total_root(evened_moments(sample))
    basis, sizes, _ = np.linalg.svd(root / np.sqrt(squared_norms(root.T)).clip(1e-300), full_matrices=False)
    # Weights lower the size to Kish's. Too many columns give way to their first principal components.
    within, spanned = weights.sum() ** 2 / (weights @ weights) - between - 1, int(np.count_nonzero(sizes > 1e-7))
    rank = spanned if spanned < 0.8 * within else max(int(within / 2), 1)
    # The root's last rows are the groups'. Their share of its basis gives the canonical correlations.
    correlations = np.linalg.svd(basis[-between - 1 :, : min(rank, spanned)], compute_uv=False)[:between]
    squares = correlations.clip(max=1 - 1e-15) ** 2
    p_values = Spectrum(squares / (1 - squares), rank, between, within).sequential_tests()["p_value"]
    # A search could have taken any set of so many columns.
    sets = gammaln(offered + 1) - gammaln(p + 1) - gammaln(offered - p + 1) if fit.method.selector else 0
    return int(np.cumprod(np.less_equal(p_values, 0.05 * np.exp(-sets))).sum())


def _scaling(fit: LDA, refitted: Model, width: int) -> np.ndarray:
    """A replicate's coefficients for every column of the design, padded with zeros to as many axes as the fit has."""
    model, columns = unwrapped(refitted)
    found = np.zeros((width, max(fit.axes.rank, min(width, len(fit.prior_and_cost.prior) - 1))))
    if (normal := model.linear_form()) is not None:  # otherwise no column was selected
        scaling = discriminants(normal, fit.prior_and_cost.prior, 1, fit.options().tol).scaling
        found[slice(None) if columns is None else columns, : scaling.shape[1]] = scaling
    return found


def _aligned(scaling: np.ndarray, root: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The axes in the order, and with the signs, in which their scores agree best with the fit's within groups."""
    from scipy.optimize import linear_sum_assignment

    own = root @ scaling
    agreement = scores.T @ own / np.sqrt(np.outer(squared_norms(scores.T), squared_norms(own.T)).clip(1e-300))
    axes, matches = linear_sum_assignment(agreement**2, maximize=True)
    return scaling[:, matches] * np.where(agreement[axes, matches] < 0, -1, 1)
