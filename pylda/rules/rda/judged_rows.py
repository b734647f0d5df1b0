"""The rows by which settings are judged: what leaving one out removes, and how to thin them or deal them into folds."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class JudgedRows:
    """Rows `x` of groups `codes`. Each counts `weights` times in a loss; leaving it out takes `removed` cases."""

    x: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    removed: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "JudgedRows":
        return JudgedRows(self.x[rows], self.codes[rows], self.weights[rows], self.removed[rows])

    def inflation(self, counts: np.ndarray) -> np.ndarray:
        """How much farther each row lies from its group's mean once it is left out."""
        return counts[self.codes] / (counts[self.codes] - self.removed)


def thinned(
    remoteness: np.ndarray, codes: np.ndarray, weights: np.ndarray, counts: np.ndarray, size: float
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of about `size` rows that stand for all, and the weight that each then carries.

    They lie at even steps in the order of `remoteness`, so the order of the rows plays no part.
    Small groups get more than their share of rows, each of less weight.
    """
    order = remoteness.argsort()
    favour = (np.maximum(counts, 1e-300) ** -0.5)[codes]
    ends = (weights * favour)[order].cumsum()
    steps = max(round(size), 1)
    # The start is irrational, so that no step lands just between two rows, where rounding would choose.
    marks = (np.arange(steps) + 0.5**0.5) * (ends[-1] / steps)
    rows, hits = np.unique(order[ends.searchsorted(marks)], return_counts=True)
    return rows, hits * (ends[-1] / steps) / favour[rows]


def dealt(remoteness: np.ndarray, codes: np.ndarray, folds: int) -> tuple[np.ndarray, np.ndarray]:
    """A fold for each row, and whether it is the first of the rows that equal it. Those share its fold.

    The groups are dealt out one after another, each in the order of `remoteness`, so neither the order of the rows nor
    the names of the groups play a part.
    """
    farthest = np.zeros(int(codes.max()) + 1)
    np.maximum.at(farthest, codes, remoteness)
    order = np.lexsort((remoteness, codes, farthest[codes]))
    ranked = remoteness[order]
    new = np.append(True, (np.diff(codes[order]) != 0) | (np.diff(ranked) > 1e-12 * ranked[1:]))
    fold, first = np.empty(len(codes), int), np.empty(len(codes), bool)
    fold[order], first[order] = new.cumsum() % folds, new
    return fold, first
