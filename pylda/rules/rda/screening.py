"""Screening: a normal model with independent columns, of which only those that best separate the groups count.

A column's merit is its sum of squares between groups over its variance. With t the merit of the best column
not kept, a kept column has the weight 1 - sqrt(t/merit), so that it enters gradually, as in shrunken centroids.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pylda.core.blocks import row_blocks
from pylda.rules.rda.space import JudgedRows, Space, between_squares, within_squares


@dataclass(frozen=True, eq=False)
class Screen:
    """Each column's sums of squares and group means, on the scale of a `Space`."""

    space: Space
    within: np.ndarray
    between: np.ndarray
    means: np.ndarray

    @classmethod
    def of(cls, space: Space) -> "Screen":
        moments, squares = space.moments, space.scale**2
        means = np.where(space.counts[:, None] > 0, moments.means - space.centre, 0) / space.scale
        return cls(space, within_squares(moments) / squares, between_squares(moments) / squares, means)

    def precision(self, kept: int) -> np.ndarray:
        """Each column's weight over its variance, when `kept` columns are kept."""
        variance = _moderated(self.within, self.space.dof)
        merit = self.between / variance
        return _weights(merit, np.sort(merit)[max(-kept - 1, -len(merit))]) / variance

    def left_out_distances(self, cases: JudgedRows, sizes: Sequence[int]) -> np.ndarray:
        """Squared distances as sizes x groups x rows. For each row, the columns are screened afresh without it."""
        width = 8 * len(self.within) + len(self.means) * max(sizes)
        blocks = row_blocks(len(cases.codes), width)
        return np.concatenate([self._left_out(cases.take(rows), sizes) for rows in blocks], axis=2)

    def _left_out(self, cases: JudgedRows, sizes: Sequence[int]) -> np.ndarray:
        counts, removed = self.space.counts, cases.removed[:, None]
        inflation = cases.inflation(counts)[:, None]
        z = (cases.x - self.space.centre) / self.space.scale
        lost_within = removed * inflation * (z - self.means[cases.codes]) ** 2
        lost_in_all = removed * counts.sum() / (counts.sum() - removed) * z * z
        variance = _moderated(self.within - lost_within, self.space.dof - cases.lost_dof)
        merit = (self.between + lost_within - lost_in_all) / variance

        row = np.arange(len(z))[:, None]
        best = merit.argpartition(-max(sizes) - 1, axis=1)[:, -max(sizes) - 1 :]
        best = best[row, merit[row, best].argsort(axis=1)[:, ::-1]]
        merit, variance = merit[row, best], variance[row, best]
        squares = (z[row, best] - self.means[:, best]) ** 2 / variance
        squares[cases.codes, row[:, 0]] *= inflation**2
        return np.array([np.vecdot(squares[..., :m], _weights(merit[:, :m], merit[:, [m]])) for m in sizes])


def _moderated(within: np.ndarray, dof: float) -> np.ndarray:
    """Half a column's own variance and half the average, 1, so that a variance that is small by chance wins nothing."""
    return (within.clip(0) / max(dof, 1) + 1) / 2


def _weights(merit: np.ndarray, threshold: np.ndarray) -> np.ndarray:
    weights = 1 - np.sqrt(threshold.clip(1e-12) / merit.clip(1e-12))
    return np.where(weights > 1e-9, weights, 0)  # a column that ties with the threshold is out, whatever the rounding
