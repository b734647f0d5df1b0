"""A design matrix that is never built whole: the caller's arrays, assembled a block of rows at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

Rows: TypeAlias = slice | np.ndarray


@dataclass(frozen=True, eq=False)
class Coded:
    """A factor's columns: row i is ``table[codes[i]]``. The code -1 takes the table's last row."""

    codes: np.ndarray
    table: np.ndarray


@dataclass(frozen=True, eq=False)
class Product:
    """An interaction: every product of one column from each factor, the first factor's varying fastest."""

    factors: tuple["Part", ...]


Part: TypeAlias = np.ndarray | Coded | Product


def _width(part: Part) -> int:
    if isinstance(part, np.ndarray):
        return 1 if part.ndim == 1 else part.shape[1]
    if isinstance(part, Coded):
        return part.table.shape[1]
    return int(np.prod([_width(factor) for factor in part.factors]))


def _read(part: Part, rows: Rows) -> np.ndarray:
    """Some rows of a part, transposed."""
    if isinstance(part, np.ndarray):
        return part[rows][None] if part.ndim == 1 else part[rows].T
    if isinstance(part, Coded):
        return part.table.T.take(part.codes[rows], axis=1)
    product = _read(part.factors[0], rows)
    for factor in part.factors[1:]:
        product = np.multiply(_read(factor, rows)[:, None], product, dtype=float)
        product = product.reshape(product.shape[0] * product.shape[1], product.shape[2])
    return product


@dataclass(frozen=True, eq=False)
class Columns:
    """An n x p matrix of floats, held as parts that stand side by side.

    Arrays among the parts may have one or two dimensions, any real dtype and any layout. `kept` holds the
    positions of the parts' rows that belong to the matrix, or None for all of them.
    """

    parts: tuple[Part, ...]
    shape: tuple[int, int]
    kept: np.ndarray | None = None

    @classmethod
    def join(cls, parts: Sequence[Part], n: int) -> "Columns":
        """Set parts of `n` rows side by side."""
        return cls(tuple(parts), (n, sum(map(_width, parts))))

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Columns":
        return cls.join([matrix], len(matrix))

    def take(self, rows: np.ndarray) -> "Columns":
        """The rows at these positions, without copying them."""
        return Columns(self.parts, (len(rows), self.shape[1]), rows if self.kept is None else self.kept[rows])

    def block(self, rows: Rows = slice(None)) -> np.ndarray:
        """Some rows, by default all, as a new float64 array that the caller may overwrite."""
        if self.kept is not None:
            rows = self.kept[rows]
        return np.concatenate([_read(part, rows) for part in self.parts], dtype=float).T
