"""The independent cases that tests and selection read: the means of any units, and gaps filled without the groups."""

from dataclasses import replace

import numpy as np

from pylda.core.columns import Columns
from pylda.core.moments import ROUNDING, Moments
from pylda.data import Sample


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


def filled_as_one_group(sample: Sample) -> Sample:
    """Each gap at its expected value given the row's other values, were all the rows of one group."""
    if not sample.gaps:
        return sample
    filled = replace(sample, codes=np.zeros_like(sample.codes), levels=sample.levels[:1]).filled()
    return replace(filled, codes=sample.codes, levels=sample.levels)


def moments_for_selection(sample: Sample) -> Moments:
    """EM's moments would count a gap as a value that agrees with its group, and so favour the emptiest columns."""
    return replace(filled_as_one_group(unit_means(sample)).moments(False), precision=sample.x.precision)


def is_crossed(sample: Sample) -> bool:
    """Whether some unit has rows of several groups."""
    return sample.units is not None and len(np.unique(_cells(sample, sample.units))) > len(np.unique(sample.units))


def _cells(sample: Sample, units: np.ndarray) -> np.ndarray:
    return units * len(sample.levels) + sample.codes
