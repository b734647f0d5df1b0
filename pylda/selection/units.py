"""The means of a sample's units, which are independent where its rows are not."""

from dataclasses import replace

import numpy as np

from pylda.core.columns import Columns
from pylda.core.moments import Moments
from pylda.data import Sample


def unit_means(sample: Sample) -> Sample:
    """A row for each unit, or for each group in a unit that has several. It has the mean of its rows' weights."""
    if sample.units is None:
        return sample
    from scipy.sparse import csr_array

    groups, rows = len(sample.levels), np.arange(len(sample.codes))
    cells, cell = np.unique(sample.units * groups + sample.codes, return_inverse=True)
    weights = np.ones(len(rows)) if sample.weights is None else sample.weights
    totals = np.bincount(cell, weights)
    means = csr_array((weights / totals[cell], (cell, rows))) @ sample.x.block()
    relative = None if sample.weights is None or sample.frequencies else totals / np.bincount(cell)
    x, codes = Columns.of(means), (cells % groups).astype(sample.codes.dtype)
    return replace(sample, x=x, codes=codes, weights=relative, frequencies=False, units=cells // groups)


def unit_moments(sample: Sample, separate: bool = False) -> Moments:
    """The group moments of the `unit_means`."""
    return replace(unit_means(sample).moments(separate), precision=sample.x.precision)
