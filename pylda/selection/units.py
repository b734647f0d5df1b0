"""What tests and selection read of rows that are not ordinary: their units' means, and gaps filled without groups."""

from dataclasses import replace

import numpy as np

from pylda.core.columns import Columns
from pylda.core.moments import ROUNDING, Moments, stack_roots
from pylda.data import Sample
from pylda.selection.precision import evened


def unit_means(sample: Sample) -> Sample:
    """A row for each unit, or for each group in a unit that has several. It has the mean of its rows' weights."""
    if sample.units is None:
        return sample
    from scipy.sparse import csr_array

    groups, rows = len(sample.levels), np.arange(len(sample.codes))
    cells, cell = np.unique(_cells(sample, sample.units), return_inverse=True)
    weights = np.ones(len(rows)) if sample.weights is None else sample.weights
    block, summing = sample.x.block(), csr_array((weights, (cell, rows)))
    observed = ~np.isnan(block)
    block[~observed] = 0
    with np.errstate(invalid="ignore"):  # a unit has a gap only where all its rows do
        means = (summing @ block) / (summing @ (observed if sample.gaps else np.ones((len(rows), 1))))
    means[np.abs(means) < ROUNDING * np.abs(block).max(axis=0)] = 0  # what is left of a column centred in each unit
    relative = None if sample.weights is None or sample.frequencies else np.bincount(cell, weights) / np.bincount(cell)
    codes, gaps = (cells % groups).astype(sample.codes.dtype), bool(np.isnan(means).any())
    return Sample(Columns.of(means), codes, sample.levels, sample.blueprint, relative, units=cells // groups, gaps=gaps)


def unit_moments(sample: Sample, separate: bool = False) -> Moments:
    """The group moments of the `unit_means`."""
    return replace(unit_means(sample).moments(separate), precision=sample.x.precision)


def observed_means(x: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Each column's mean of the values that it has."""
    missing, mass = np.isnan(x), np.ones(len(x)) if weights is None else weights
    origin = np.nan_to_num(np.fmin.reduce(x))  # keeps a constant exact
    return origin + mass @ np.where(missing, 0, x - origin) / (mass @ ~missing).clip(1e-300)


def moments_for_selection(sample: Sample) -> Moments:
    """The moments of the `unit_means`, with each gap at its column's mean over all the groups.

    EM's would count a gap as a value that agrees with its group, and so favour the emptiest columns.
    """
    return replace(without_gaps(unit_means(sample)).moments(False), precision=sample.x.precision)


def without_gaps(sample: Sample) -> Sample:
    """With each gap at its column's mean, which owes nothing to the groups."""
    if not sample.gaps:
        return sample
    x = sample.x.block()
    return replace(sample, x=Columns.of(np.where(np.isnan(x), observed_means(x, sample.weights), x)), gaps=False)


def evened_moments(sample: Sample) -> Moments:
    """The `moments_for_selection`, in which a test will not take the noisy means of small units for a difference."""
    means = moments_for_selection(sample)
    if sample.units is None or is_crossed(sample) or not means.counts.all():
        return means
    return evened(without_gaps(sample), means.normalised(), pooled=True) or means


def steadied_moments(sample: Sample) -> Moments:
    """The `moments_for_selection`, with the scatter of the units' means pulled toward a multiple of their rows'.

    Otherwise a column in which a few units agree by chance would outrank those that separate the groups. The pull is
    Smyth's: the more the columns' `variance_ratios` differ beyond chance, the weaker.
    """
    means = moments_for_selection(sample).normalised()
    if sample.units is None:
        return means
    from scipy.special import polygamma

    rows, dof = moments_for_selection(replace(sample, units=None)).normalised(), means.within_dof
    if len(ratios := variance_ratios(rows, means)) < 2:
        return rows
    pull = 2 / (2 + dof * max(np.log(ratios).var(ddof=1) - polygamma(1, dof / 2), 0))
    prior = rows.root * np.sqrt(pull * ratios.mean() * dof / rows.within_dof)
    return replace(means, roots=(stack_roots([means.root * np.sqrt(1 - pull), prior]),))


def variance_ratios(rows: Moments, means: Moments) -> np.ndarray:
    """Within groups, the variance of the units' means over that of the rows, in each column where both vary."""
    varies = ~(rows.constant | means.constant)
    return means.sums_of_squares[varies] / rows.sums_of_squares[varies] * rows.within_dof / max(means.within_dof, 1)


def is_crossed(sample: Sample) -> bool:
    """Whether some unit has rows of several groups."""
    return sample.units is not None and len(np.unique(_cells(sample, sample.units))) > len(np.unique(sample.units))


def _cells(sample: Sample, units: np.ndarray) -> np.ndarray:
    return units * len(sample.levels) + sample.codes
