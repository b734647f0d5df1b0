"""The rows by which a method judges its own candidates, and how much each counts."""

from dataclasses import replace

import numpy as np

from pylda.data import Sample
from pylda.errors import PyldaError
from pylda.methods.splits import deal, remoteness, with_copies

FOLDS = 10
# Candidates are judged on at most this many rows, and this many rows times groups.
MOST_ROWS, _MOST_CELLS = 4000, 100_000


def distinct_rows(sample: Sample) -> tuple[Sample, np.ndarray]:
    """The sample with the copies of each row as one weighted row, and each row's position in that.

    A copy of a fitted row is no new case, and no further evidence. The cases of a table of counts are both, and stay.
    """
    if sample.units is not None and np.bincount(sample.units).max() == 1 and not sample.frequencies:
        sample = replace(sample, units=None)  # Each row can then be left out alone.
    copies = with_copies(sample).units
    if sample.units is not None or copies is None or copies.max() < len(sample.levels):
        return sample, np.arange(len(sample.codes))
    _, first, at = np.unique(copies, return_index=True, return_inverse=True)
    return replace(sample.take(first), weights=np.bincount(at, case_weights(sample)), frequencies=False), at


def case_weights(sample: Sample) -> np.ndarray:
    """Each row's frequency, or its weight on a scale on which they average 1."""
    if sample.weights is None:
        return np.ones(len(sample.codes))
    return sample.weights if sample.frequencies else sample.weights / sample.weights.mean()


def can_leave(sample: Sample) -> np.ndarray:
    """Which rows can be held out, alone or with their fold of units, without taking their whole group along."""
    weights = case_weights(sample)
    taken = np.ones(len(weights)) if sample.frequencies else weights
    if sample.units is not None:
        cells = deal(sample, FOLDS) * len(sample.levels) + sample.codes
        taken = np.bincount(cells, weights)[cells]
    return np.bincount(sample.codes, weights)[sample.codes] > taken * (1 + 1e-9)


def judged_rows(sample: Sample, most: int = MOST_ROWS) -> tuple[np.ndarray, np.ndarray]:
    """The positions and weights of the rows that judge: all that `can_leave`, or a sample of very many.

    That sample lies at even steps in the order of `remoteness`, so the order of the rows plays no part.
    Small groups get more than their share of rows, each of less weight.
    """
    weights, size = case_weights(sample), min(most, _MOST_CELLS // len(sample.levels) + 1)
    if not len(rows := np.flatnonzero(can_leave(sample))):
        part = "one row holds nearly all the weight of each group" if sample.units is None else "each group is one unit"
        raise PyldaError(f"{part}, so nothing can be held out to tune the rule")
    total = weights[rows].sum()
    # Unequal weights are worth fewer rows (Kish).
    worth = total if sample.frequencies else total**2 / np.square(weights[rows]).sum()
    if (total if sample.frequencies else len(rows)) <= size:
        return rows, weights[rows] * (worth / total)
    rows, roots = rows[remoteness(sample)[0, rows].argsort()], np.sqrt(np.bincount(sample.codes, weights))
    ends = (weights[rows] / roots[sample.codes[rows]]).cumsum()
    # The start is irrational, so that no step lands just between two rows, where rounding would choose.
    marks = (np.arange(size) + 0.5**0.5) * (ends[-1] / size)
    rows, hits = np.unique(rows[ends.searchsorted(marks)], return_counts=True)
    weights = hits * roots[sample.codes[rows]]
    return rows, weights * (min(size, worth) / weights.sum())
