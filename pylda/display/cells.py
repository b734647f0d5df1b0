"""A section of a printout, and its body as a grid of strings that every format starts from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pylda.design import label
from pylda.display.numbers import format_numbers
from pylda.errors import PyldaError

MOST_CELLS = 99_999  # R's max.print
_EDGE = 5  # the rows or columns that a cut body keeps at each end
_GAP = "..."
_NAMED_CONTROLS = dict(zip(range(7, 14), "abtnvfr", strict=True))
_CONTROLS = {
    **{code: f"\\{_NAMED_CONTROLS.get(code, f'{code:03o}')}" for code in [*range(32), 127]},
    **{code: f"\\u{code:04x}" for code in [*range(128, 160), 0x2028, 0x2029]},
}


class TableLike:
    """Marks a Series or DataFrame that prints as an R table: all cells in one format, and missing ones blank."""


@dataclass(frozen=True, eq=False)
class Section:
    """One titled part of a printout.

    Parameters
    ----------
    title : str
        The line above the body, colon included. It may be empty.
    body : str, Series or DataFrame
    digits : int
        Significant digits.
    marked : boolean array, optional
        The rows to stress, by position: red in HTML, and with ``*`` after the label elsewhere.
    most_rows : int
        A longer body shows only its ends in ``repr`` and in a notebook. Give about 60 for one row a case.
    """

    title: str
    body: str | pd.Series | pd.DataFrame
    digits: int = 7
    marked: Any = None
    most_rows: int = 10_000

    def __post_init__(self) -> None:
        if self.marked is not None and len(self.marked) != len(self.body):
            raise PyldaError(f"marked has {len(self.marked):,} values for {len(self.body):,} rows")


@dataclass(frozen=True)
class Grid:
    """A body as unescaped strings. A Series is one column. `note` gives the full size of a body that was cut."""

    row_title: str
    column_title: str
    row_labels: list[str]
    column_labels: list[str]
    columns: list[list[str]]
    marked: list[bool]
    note: str

    def starred_labels(self) -> list[str]:
        return [f"{name} *" if mark else name for name, mark in zip(self.row_labels, self.marked, strict=True)]


def visible(text: str) -> str:
    """Write control characters as R does, so that a label stays on its line and cannot steer a terminal."""
    return text.translate(_CONTROLS)


def grid(section: Section, whole: bool) -> Grid:
    """Format a section's Series or DataFrame. Unless `whole`, a long one is cut first, so its size costs nothing."""
    body: Any = section.body
    is_table = isinstance(body, TableLike)
    frame = body.to_frame("" if body.name is None else body.name) if body.ndim == 1 else body
    marked = np.zeros(len(frame), bool) if section.marked is None else np.asarray(section.marked, bool)
    height, width = frame.shape
    too_large = not whole and frame.size > MOST_CELLS
    cut_rows = height > 2 * _EDGE and (too_large or (not whole and height > section.most_rows))
    cut_columns = too_large and width > 4 * _EDGE
    ends = np.arange(2 * _EDGE) - np.repeat([0, 2 * _EDGE], _EDGE)
    if cut_rows:
        frame, marked = frame.iloc[ends], marked[ends]
    if cut_columns:
        frame = frame.iloc[:, ends]

    if is_table and frame.size and frame.dtypes.nunique() == 1 and frame.to_numpy().dtype.kind in "iuf":
        columns = table_cells(frame.to_numpy(), section.digits).T.tolist()
    else:
        columns = [_column_cells(column, section.digits) for _, column in frame.items()]
    row_labels, column_labels, marks = _labels(frame.index), _labels(frame.columns), marked.tolist()
    if cut_rows:
        marks.insert(_EDGE, False)
        for texts in (row_labels, *columns):
            texts.insert(_EDGE, _GAP)
    if cut_columns:
        column_labels.insert(_EDGE, _GAP)
        columns.insert(_EDGE, [_GAP] * len(row_labels))
    size = f"[{height:,} values]" if body.ndim == 1 else f"[{height:,} rows x {width:,} columns]"
    note = size if cut_rows or cut_columns else ""
    return Grid(_title(frame.index), _title(frame.columns), row_labels, column_labels, columns, marks, note)


def _title(axis: pd.Index) -> str:
    return " ".join(label(name) for name in axis.names if name is not None)


def _labels(axis: pd.Index) -> list[str]:
    # Iterating over an Index would widen float32 to float.
    values: Iterable[Any] = axis.to_numpy() if axis.dtype == np.float32 else axis
    return [label(value) for value in values]


def table_cells(values: np.ndarray, digits: int = 7) -> np.ndarray:
    """An array of strings in one format, blank where a proportion is 0/0."""
    texts = ["" if text.endswith("NaN") else text for text in format_numbers(values.ravel(), digits)]
    return np.array(texts, object).reshape(values.shape)


def _column_cells(column: pd.Series, digits: int) -> list[str]:
    if column.dtype.kind in "iuf":
        return format_numbers(column, digits)
    values = column.tolist()
    if column.dtype != object:
        return [label(value) for value in values]
    # Numbers among text, or among None, are still formatted together.
    numeric = [isinstance(value, int | float | np.number) and not isinstance(value, bool) for value in values]
    numbers = iter(format_numbers([value for value, keep in zip(values, numeric, strict=True) if keep], digits))
    return [next(numbers) if keep else label(value) for value, keep in zip(values, numeric, strict=True)]
