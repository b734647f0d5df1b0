"""The sweep operator on the roots of scatter matrices: regress every column on a few, which come and go."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Sweep:
    """The within-group and the total scatter, each R'R, swept on the same columns. A step is one pass over the roots.

    Every array but `swept` has these two first, and then the columns. The sweep also follows some samples that each
    lack one case, and so have the scatter R'(I - vv')R. The whole sample is one with v = 0.

    Attributes
    ----------
    swept : ndarray of bool
    vectors : ndarray
        Each column's residual from the swept ones. A swept column has its dual instead: the vector in their span
        whose product is 1 with that column and 0 with the others.
    log_dets : ndarray
        The log determinants of the swept columns' scatter.
    lacking : ndarray
        The product of each of the `vectors` with each sample's v.
    shares : ndarray
        The share of those determinants that each sample keeps.
    dofs : ndarray
        A row of the samples' degrees of freedom within groups, and one of factors for their scatter between groups.
    """

    roots: np.ndarray
    swept: np.ndarray
    vectors: np.ndarray
    log_dets: np.ndarray
    lacking: np.ndarray
    shares: np.ndarray
    dofs: np.ndarray

    @classmethod
    def of(cls, roots: np.ndarray, lacking: np.ndarray, dofs: np.ndarray) -> "Sweep":
        """The scatters, swept on nothing."""
        return cls(roots, np.zeros(roots.shape[1], bool), roots, np.zeros(2), lacking, np.ones(dofs.shape), dofs)

    @cached_property
    def squares(self) -> np.ndarray:
        """Each column's sum of squares about its regression on the other swept ones; for a swept one, 1 over that."""
        return np.vecdot(self.vectors, self.vectors)

    def of_samples(self, samples: np.ndarray) -> "Sweep":
        lacking = self.lacking.compress(samples, axis=2)
        return replace(self, lacking=lacking, shares=self.shares[:, samples], dofs=self.dofs[:, samples])

    def joined(self, other: "Sweep") -> "Sweep":
        """With the samples of another sweep on the same columns."""
        names = "lacking", "shares", "dofs"
        return replace(self, **{name: np.concatenate([vars(self)[name], vars(other)[name]], axis=-1) for name in names})

    def toggled(self, column: int) -> "Sweep":
        """Swept on one more column, or no longer on this one."""
        pivot, own, leaves = self.vectors[:, column, None], self.lacking[:, column, None], self.swept[column]
        square = np.vecdot(pivot, pivot)
        across = -(self.roots @ pivot.mT) if leaves else self.vectors @ self.roots[:, column, :, None]
        slopes = np.where((self.swept == leaves)[:, None], self.vectors @ pivot.mT, across) / square[:, None]
        vectors, lacking, swept = slopes * pivot, slopes * own, self.swept.copy()
        np.subtract(self.vectors, vectors, out=vectors)
        np.subtract(self.lacking, lacking, out=lacking)
        vectors[:, column], lacking[:, column], swept[column] = pivot[:, 0] / square, own[:, 0] / square, not leaves
        shares = self.shares + own[:, 0] ** 2 / (square if leaves else -square)
        return Sweep(self.roots, swept, vectors, self.log_dets + np.log(square[:, 0]), lacking, shares, self.dofs)

    def column_ratios(self) -> np.ndarray:
        """For each column and sample, the factor by which toggling it changes the ratio of the two determinants."""
        changes = np.square(self.lacking)
        changes /= self.shares[:, None]
        changes *= np.where(self.swept, 1.0, -1.0)[:, None]
        changes += self.squares[:, :, None]
        return np.divide(changes[0], changes[1], out=changes[0])

    def block_ratios(self, blocks: np.ndarray, floors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ranks and the same factors for blocks of columns, a row each, which are all swept or all not.

        A column does not count if the earlier ones leave it no more than its floor within groups.
        """
        vectors, lacking, shares = self.vectors[:, blocks], self.lacking[:, blocks], self.shares[:, None]
        swept, ranks, ratios = self.swept[blocks[:, 0]], np.zeros(len(blocks), int), np.ones(1)
        for j, columns in enumerate(blocks.T):
            pivots, own = vectors[:, :, j, None], lacking[:, :, j, None]
            squares = np.vecdot(pivots, pivots)
            counts = swept | (squares[0, :, 0] > floors[columns])
            inverses = counts[:, None] / np.where(counts[:, None], squares, 1)
            before, shares = shares, shares + np.where(swept, 1, -1)[:, None] * inverses * own[:, :, 0] ** 2
            ranks, ratios = ranks + counts, ratios * np.where(counts[:, None], np.divide(*squares * shares / before), 1)
            slopes = (np.vecdot(vectors[:, :, j + 1 :], pivots) * inverses)[..., None]
            vectors[:, :, j + 1 :] -= slopes * pivots
            lacking[:, :, j + 1 :] -= slopes * own
        return ranks, ratios
