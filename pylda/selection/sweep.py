"""The sweep operator on the root of a scatter matrix: regress every column on a few, which come and go."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pylda.core.whitening import squared_norms

# A sum of squares that was found by subtraction has few right digits below this share of what it was.
_CANCELLED = 1e-6


@dataclass(frozen=True, eq=False)
class Sweep:
    """A scatter matrix R'R, swept on some of its columns. A step costs one pass over the root R.

    Attributes
    ----------
    columns : list of int
        The swept columns.
    duals : ndarray
        A column for each: it lies in their span, and its product is 1 with that column and 0 with the others.
    unexplained : ndarray
        Each other column's sum of squares about its regression on them. It is NaN for the swept ones.
    log_det : float
        The log determinant of the swept columns' scatter.
    left_out : ndarray
        A row v for each of several samples that lack one case. Such a sample's scatter is R'(I - vv')R. One row of
        zeros stands for the whole sample.
    """

    root: np.ndarray
    sums_of_squares: np.ndarray
    columns: list[int]
    duals: np.ndarray
    unexplained: np.ndarray
    log_det: float
    left_out: np.ndarray

    @classmethod
    def of(cls, root: np.ndarray) -> "Sweep":
        """The scatter, swept on nothing."""
        squares = squared_norms(root.T)
        return cls(root, squares, [], root[:, :0], squares, 0.0, np.zeros((1, len(root))))

    def on(self, column: int) -> "Sweep":
        """Swept on one more column."""
        residual = self.residuals(self.root[:, column])
        square = residual @ residual
        dual = residual / square
        duals = np.column_stack([self.duals - np.outer(dual, self.root[:, column] @ self.duals), dual])
        unexplained = self.unexplained - (residual @ self.root) ** 2 / square
        unexplained[column] = np.nan
        columns, log_det = [*self.columns, column], self.log_det + np.log(square)
        swept = replace(self, columns=columns, duals=duals, unexplained=unexplained, log_det=log_det)
        if (cancelled := unexplained < _CANCELLED * self.sums_of_squares).any():
            unexplained[cancelled] = squared_norms(swept.residuals(self.root[:, cancelled]).T)
        return swept

    def without(self, column: int) -> "Sweep":
        """No longer swept on this column."""
        place = self.columns.index(column)
        dual, others = self.duals[:, place], np.delete(self.duals, place, axis=1)
        square = dual @ dual
        unexplained = self.unexplained + (dual @ self.root) ** 2 / square
        unexplained[column] = 1 / square
        return replace(
            self,
            columns=self.columns[:place] + self.columns[place + 1 :],
            duals=others - np.outer(dual / square, dual @ others),
            unexplained=unexplained,
            log_det=self.log_det + np.log(square),
        )

    @cached_property
    def swept(self) -> np.ndarray:
        """The swept columns of the root."""
        return self.root[:, self.columns]

    def residuals(self, vectors: np.ndarray) -> np.ndarray:
        """What is left of a vector, or of a matrix's columns, outside the span of the swept columns."""
        for _ in range(2):  # the second round takes out the rounding of the first
            vectors = vectors - self.swept @ (self.duals.T @ vectors)
        return vectors

    @cached_property
    def shares_kept(self) -> np.ndarray:
        """For each sample, the share of the swept columns' determinant that is left without its case."""
        return 1 - np.vecdot(self.left_out @ self.swept, self.left_out @ self.duals)

    def unexplained_in_each(self) -> np.ndarray:
        """`unexplained`, with a row for each sample."""
        own = self.residuals(self.left_out.T).T @ self.root
        return self.unexplained - own**2 / self.shares_kept[:, None]

    def log_det_changes(self, blocks: np.ndarray, used: np.ndarray, sign: int) -> np.ndarray:
        """How each sample's log determinant changes if a block of columns comes (`sign` 1) or goes (-1).

        The blocks are `orthogonalised` residuals or duals, and `used` says which of their columns count.
        """
        squares = np.where(used, np.einsum("rbj,rbj->bj", blocks, blocks), 1)
        own = np.tensordot(self.left_out, blocks * (used / np.sqrt(squares)), 1)
        return np.log(squares).sum(axis=1) + np.log1p(-sign * np.vecdot(own, own) / self.shares_kept[:, None])


def orthogonalised(within: np.ndarray, total: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """Make each block's columns orthogonal, in place and in order, in two arrays of shape (rows, blocks, width).

    Returns which columns are used: those that keep a sum of squares in `within` above their `floors`.
    """
    used = np.empty(within.shape[1:], bool)
    for j in range(within.shape[2]):
        used[:, j] = squared_norms(within[:, :, j].T) > floors[:, j]
        for blocks in (within, total):
            column, later = blocks[:, :, j], blocks[:, :, j + 1 :]
            dual = column / np.where(used[:, j], squared_norms(column.T), np.inf)
            later -= column[:, :, None] * np.einsum("rb,rbj->bj", dual, later)
    return used
