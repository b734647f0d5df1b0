"""A design matrix that is never built whole: separate arrays, assembled a block of rows at a time."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

# Up to this many rows, copying columns side by side costs less than finding out whether they lie so.
_FEW_ROWS = 2000

RowSelection: TypeAlias = slice | np.ndarray


@dataclass(frozen=True, eq=False)
class Coded:
    """A factor's columns: row i is ``table[codes[i]]``. The code -1 takes the table's last row."""

    codes: np.ndarray
    table: np.ndarray


@dataclass(frozen=True, eq=False)
class Product:
    """An interaction: every product of one column from each factor, the first factor's varying fastest."""

    factors: tuple["Part", ...]


@dataclass(frozen=True, eq=False)
class Picked:
    """Some of the columns of another part."""

    whole: "Part"
    positions: np.ndarray


Part: TypeAlias = np.ndarray | Coded | Product | Picked


def _width(part: Part) -> int:
    if isinstance(part, np.ndarray):
        return 1 if part.ndim == 1 else part.shape[1]
    if isinstance(part, Coded):
        return part.table.shape[1]
    if isinstance(part, Picked):
        return len(part.positions)
    return int(np.prod([_width(factor) for factor in part.factors]))


def _precision(part: Part) -> float:
    if isinstance(part, np.ndarray) and part.dtype.kind == "f" and part.itemsize < 8:
        return float(np.finfo(part.dtype).eps)
    if isinstance(part, Picked):
        return _precision(part.whole)
    return max(map(_precision, part.factors)) if isinstance(part, Product) else sys.float_info.epsilon


def _pick(part: Part, positions: np.ndarray) -> Part:
    if positions.tolist() == list(range(_width(part))):
        return part
    if isinstance(part, Coded):
        return Coded(part.codes, part.table[:, positions])
    if isinstance(part, Picked):
        return Picked(part.whole, part.positions[positions])
    return Picked(part[:, None] if isinstance(part, np.ndarray) and part.ndim == 1 else part, positions)


def _read(part: Part, rows: RowSelection) -> np.ndarray:
    """Some rows of a part, transposed."""
    if isinstance(part, np.ndarray):
        # `take` is far quicker than indexing, but it would first copy a part that is not contiguous.
        if isinstance(rows, np.ndarray) and rows.dtype.kind != "b" and part.flags.forc:
            return np.atleast_2d(part.take(rows, axis=0).T) if part.flags.c_contiguous else part.T.take(rows, axis=1)
        return part[rows][None] if part.ndim == 1 else part[rows].T
    if isinstance(part, Coded):
        return part.table.T.take(part.codes[rows], axis=1)
    if isinstance(part, Picked):
        if isinstance(part.whole, np.ndarray) and isinstance(rows, np.ndarray):  # without reading the other columns
            return part.whole[np.ix_(rows, part.positions)].T
        return _read(part.whole, rows)[part.positions]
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

    def narrowed(self, positions: Sequence[int] | np.ndarray | None) -> "Columns":
        """The columns at these positions, without copying them. None stands for all."""
        if positions is None:
            return self
        starts = np.cumsum([0, *map(_width, self.parts)])
        owners = starts.searchsorted(positions, "right") - 1
        parts = [
            _pick(self.parts[owner], np.array([position for _, position in group]) - starts[owner])
            for owner, group in groupby(zip(owners, positions, strict=True), lambda pair: pair[0])
        ]
        return Columns(
            tuple(parts or [_pick(self.parts[0], np.empty(0, int))]), (self.shape[0], len(positions)), self.kept
        )

    @cached_property
    def precision(self) -> np.ndarray:
        """Each column's machine epsilon, in the dtype in which the caller stored it."""
        return np.array(list(map(_precision, self.parts))).repeat(list(map(_width, self.parts)))

    def block(self, rows: RowSelection = slice(None)) -> np.ndarray:
        """Some rows, by default all, as a new float64 array that the caller may overwrite."""
        if self.kept is not None:
            rows = self.kept[rows]
        return np.concatenate([_read(part, rows) for part in self.parts], dtype=float).T

    def whole(self) -> np.ndarray | None:
        """The matrix itself, not to be written to, if the parts lie as one matrix does."""
        return None if self.kept is not None else _as_one(self.parts)

    def viewer(self) -> Callable[[slice], np.ndarray]:
        """As `block`, for a pass that only reads: its blocks are views wherever the parts lie as one matrix does."""
        return self.block if (whole := self.whole()) is None else whole.__getitem__


def _as_one(parts: tuple[Part, ...]) -> np.ndarray | None:
    """The float64 matrix that the parts are: one such, or its columns, as a frame hands them out."""
    arrays = [part for part in parts if isinstance(part, np.ndarray) and part.dtype == np.float64]
    if len(arrays) < len(parts):
        return None
    first = arrays[0]
    if len(arrays) == 1:
        whole = first[:, None] if first.ndim == 1 else first
    elif len(first) > _FEW_ROWS and all(array.ndim == 1 and array.strides == first.strides for array in arrays):
        steps = set(np.diff([array.ctypes.data for array in arrays]).tolist())
        if len(steps) > 1:
            return None
        whole = as_strided(first, (len(first), len(arrays)), (first.strides[0], steps.pop()), writeable=False)
    else:
        return None
    return whole if min(whole.strides) == 8 and whole.flags.aligned else None  # the layouts that BLAS takes
