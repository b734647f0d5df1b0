"""Contingency tables that print as R's do."""

import itertools
import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from pylda.data import label
from pylda.display.cells import CONSOLE, MOST_CELLS, Section, TableLike, table_cells
from pylda.display.frames import PandasExports
from pylda.display.result import Printable, Result

_MOST_ROWS = 10_000
_MOST_SLICES = 1_000


class _PandasTable(TableLike, PandasExports, Printable):
    """What one- and two-way tables share. An export with options is pandas' own, on escaped labels."""

    _console = CONSOLE

    @property
    def _constructor(self) -> type:
        return type(self)

    def _sections(self: Any) -> list[Section]:
        return [Section("", self, most_rows=_MOST_ROWS)]


class OneWayTable(_PandasTable, pd.Series):
    """A Series that prints as R's table of one vector."""


class Table(_PandasTable, pd.DataFrame):
    """A DataFrame that prints as R's table of two vectors. R's ``sum(t)`` is ``t.values.sum()``."""


@dataclass(frozen=True, eq=False, repr=False)
class MultiwayTable(Result):
    """A table of three or more vectors.

    Attributes
    ----------
    values : ndarray
        The cells, with one axis for each vector. ``np.asarray(t)`` gives them too.
    axes : list of Index
        Each axis's levels, named by its title.
    """

    values: np.ndarray
    axes: list[pd.Index]

    _console = CONSOLE

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def loc(self) -> Any:
        """Cells by their levels, as in ``t.loc["a", "b", "c"]``."""
        return self.to_series().loc

    def to_series(self) -> pd.Series:
        """Return the cells as a Series with one index level for each axis."""
        return pd.Series(self.values.flatten(), pd.MultiIndex.from_product(self.axes), name="Freq")

    def sum(self, *args: Any, **options: Any) -> np.ndarray | np.number:
        """Sum the cells, as `numpy.ndarray.sum` does."""
        return self.values.sum(*args, **options)

    def round(self, decimals: int = 0) -> "MultiwayTable":
        """Return the table with its cells rounded."""
        return MultiwayTable(self.values.round(decimals), self.axes)

    __round__ = round

    def __iter__(self) -> Iterator[float]:  # type: ignore[override]
        return iter(self.values.ravel(order="F").tolist())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype, copy=copy)

    def _sections(self) -> list[Section]:
        return self._rounded_sections(None)

    def _rounded_sections(self, decimals: int | None) -> list[Section]:
        if not self.values.size:
            return [Section("", f"< table of extent {' x '.join(map(str, self.shape))} >")]
        if self.values.size > MOST_CELLS or math.prod(self.shape[2:]) > _MOST_SLICES:
            return [Section("", self.to_series().reset_index(allow_duplicates=True), most_rows=_MOST_SLICES)]
        rows, columns, *others = self.axes
        slices = table_cells(self.values, decimals=decimals).reshape((len(rows), len(columns), -1), order="F")
        headings = [[_heading(axis.name, level) for level in axis] for axis in others]
        sections = []
        # As in R, the third axis varies fastest.
        for position, heading in enumerate(itertools.product(*reversed(headings))):
            sections.append(Section(", , " + ", ".join(reversed(heading)), ""))
            sections.append(Section("", Table(slices[:, :, position], rows, columns), most_rows=_MOST_ROWS))
        return sections


def _heading(title: Hashable, level: Hashable) -> str:
    return f"{'' if title is None else label(title)} = {'NA' if pd.isna(level) is True else label(level)}"
