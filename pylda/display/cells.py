"""A section of a printout, and its body as a grid of strings that every format starts from."""

import math
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from pylda.data import label
from pylda.display.numbers import format_numbers
from pylda.errors import PyldaError, check_count

MOST_CELLS = 99_999  # R's max.print
_MOST_ROWS = 100
_EDGE = 5  # the rows or columns that a cut body keeps at each end
_GAP = "..."
_NAMED_CONTROLS = dict(zip(range(7, 14), "abtnvfr", strict=True))
_CONTROLS = {
    **{code: f"\\{_NAMED_CONTROLS.get(code, f'{code:03o}')}" for code in [*range(32), 127]},
    **{code: f"\\u{code:04x}" for code in [*range(128, 160), 0x2028, 0x2029]},
}


class TableLike:
    """Marks a Series or DataFrame that prints as an R table: all cells in one format, and missing ones blank."""


class Sentence:
    """Text with numbers that an export can round: a template for `str.format`, and its values.

    Users' labels belong among the values, where their braces mean nothing.

    Examples
    --------
    >>> sentence = Sentence("M = {:.7g} on {} df", 146.66325, 20)
    >>> sentence.text(), sentence.text(decimals=1)
    ('M = 146.6633 on 20 df', 'M = 146.7 on 20 df')
    """

    def __init__(self, template: str, *values: object) -> None:
        self.template, self.values = template, values

    def text(self, decimals: int | None = None) -> str:
        if decimals is None:
            return self.template.format(*self.values)
        return self.template.format(*(_Rounded(v, decimals) if isinstance(v, float) else v for v in self.values))


@dataclass(frozen=True)
class _Rounded:
    """A number that ignores its format in a template, unless that is a percentage."""

    value: float
    decimals: int

    def __format__(self, spec: str) -> str:
        if spec.endswith("%"):
            return format(self.value, spec)
        return format_numbers([self.value], decimals=self.decimals)[0]


@dataclass(frozen=True, eq=False)
class Section:
    """One titled part of a printout.

    Parameters
    ----------
    title : str
        The line above the body, colon included. It may be empty.
    body : str, Sentence, Series or DataFrame
    digits : int
        Significant digits.
    marked : boolean array, optional
        The rows to stress, by position: red in HTML, and with ``*`` after the label elsewhere.
    most_rows : int
        A longer body shows only its ends in ``repr`` and in a notebook.
    """

    title: str
    body: str | Sentence | pd.Series | pd.DataFrame
    digits: int = 7
    marked: np.ndarray | pd.Series | None = None
    most_rows: int = _MOST_ROWS

    def __post_init__(self) -> None:
        rows = 0 if isinstance(self.body, str | Sentence) else len(self.body)
        if self.marked is not None and len(self.marked) != rows:
            raise PyldaError(f"marked has {len(self.marked):,} values for {rows:,} rows")


@dataclass(frozen=True)
class View:
    """How much of each body is shown, and the `decimals` of its numbers if they are not to follow R's rule."""

    rows: float = math.inf
    columns: float = math.inf
    cells: float = math.inf
    characters: float = math.inf
    decimals: int | None = None


WHOLE = View()
CONSOLE = View(rows=MOST_CELLS, cells=MOST_CELLS)
# A fit to thousands of columns still prints in a screen or two.
SCREEN = View(rows=MOST_CELLS, columns=100, cells=3_000, characters=2_000)
# A notebook stores what it shows, and a browser is slow to lay out a large table.
NOTEBOOK = View(rows=200, columns=100, cells=2_000, characters=5_000)


def exported(digits: int | None) -> View:
    """The view of an export: everything, to `digits` decimal places if they are given."""
    return WHOLE if digits is None else replace(WHOLE, decimals=check_count("digits", digits, least=0, most=15))


@dataclass(frozen=True)
class Grid:
    """A body as unescaped strings. A Series is one column. `note` gives the full size of a body that was cut.

    `row_titles`, and each of `row_labels`, have one string for each level of the index.
    """

    row_titles: list[str]
    column_title: str
    row_labels: list[list[str]]
    column_labels: list[str]
    columns: list[list[str]]
    marked: list[bool]
    note: str

    def starred_labels(self) -> list[list[str]]:
        rows = zip(self.row_labels, self.marked, strict=True)
        return [[*names[:-1], f"{names[-1]} *"] if mark else names for names, mark in rows]


def visible(text: str) -> str:
    """Write control characters as R does, so that a label stays on its line and cannot steer a terminal."""
    return text if text.isprintable() else text.translate(_CONTROLS)


def prose(body: str | Sentence, view: View) -> str:
    """A body that is text. A long one keeps only its ends."""
    text = body if isinstance(body, str) else body.text(view.decimals)
    if len(text) > view.characters:
        kept = int(view.characters) // 5
        text = f"{text[:kept]} {_GAP} {text[-kept:]}\n[{len(text):,} characters]"
    return "\n".join(map(visible, text.split("\n")))


def grid(section: Section, view: View) -> Grid:
    """Format a section's Series or DataFrame. A large one is cut first, so its size costs nothing."""
    body = cast(pd.Series | pd.DataFrame, section.body)
    marked = np.zeros(len(body), bool) if section.marked is None else np.asarray(section.marked, bool)
    height, width = len(body), 1 if body.ndim == 1 else body.shape[1]
    cut_rows, cut_columns = _cuts(height, width, view, section.most_rows)
    ends = [*range(_EDGE), *range(-_EDGE, 0)]
    shown = body
    if cut_rows:
        shown, marked = shown.iloc[ends], marked[ends]
    if cut_columns:
        shown = shown.iloc[:, ends]

    columns = _cells(shown, isinstance(body, TableLike), section.digits, view.decimals)
    levels = [_labels(shown.index.get_level_values(level)) for level in range(shown.index.nlevels)]
    if shown.ndim == 1:
        column_title, column_labels = "", ["" if shown.name is None else label(shown.name)]
    else:
        column_title, column_labels = " ".join(filter(None, _titles(shown.columns))), _labels(shown.columns)
    marks = marked.tolist()
    if cut_rows:
        marks.insert(_EDGE, False)
        for texts in (*levels, *columns):
            texts.insert(_EDGE, _GAP)
    if cut_columns:
        column_labels.insert(_EDGE, _GAP)
        columns.insert(_EDGE, [_GAP] * len(marks))
    size = f"[{height:,} values]" if body.ndim == 1 else f"[{height:,} rows x {width:,} columns]"
    if view is SCREEN and section.most_rows == _MOST_ROWS:  # Others are cut on purpose, as pandas would.
        size = size.replace("]", ": to_text() has them all]")
    note = size if cut_rows or cut_columns else ""
    row_labels = [list(names) for names in zip(*levels, strict=True)]
    return Grid(_titles(shown.index), column_title, row_labels, column_labels, columns, marks, note)


def _cuts(height: int, width: int, view: View, most_rows: int) -> tuple[bool, bool]:
    """Whether to cut the rows, and whether the columns. Of too many cells, the longer side goes first."""
    kept = 2 * _EDGE
    rows = min(height, kept) if view.rows < math.inf and height > min(view.rows, most_rows) else height
    columns = kept if width > view.columns else width
    while rows * columns > view.cells:
        rows, columns = (kept, columns) if rows >= columns else (rows, kept)
    return rows < height, columns < width


def _titles(axis: pd.Index) -> list[str]:
    return ["" if name is None else label(name) for name in axis.names]


def _labels(axis: pd.Index) -> list[str]:
    # tolist would widen float32 to float.
    return [label(value) for value in (axis.to_numpy() if axis.dtype == np.float32 else axis.tolist())]


def _cells(body: pd.Series | pd.DataFrame, is_table: bool, digits: int, decimals: int | None) -> list[list[str]]:
    """Each column's strings."""
    dtypes = [body.dtype] if body.ndim == 1 else body.dtypes.tolist()
    if body.size and len(set(dtypes)) == 1 and (values := body.to_numpy()).dtype.kind in "iuf":
        values = values.reshape(len(body), -1)
        if is_table:
            return table_cells(values, digits, decimals).T.tolist()
        if isinstance(dtypes[0], np.dtype):  # a nullable column would lose its NA
            return [format_numbers(column, digits, decimals) for column in values.T]
    columns = [body] if body.ndim == 1 else [column for _, column in body.items()]
    return [_column_cells(column, digits, decimals) for column in columns]


def table_cells(values: np.ndarray, digits: int = 7, decimals: int | None = None) -> np.ndarray:
    """An array of strings in one format, blank where a proportion is 0/0."""
    texts = ["" if text.endswith("NaN") else text for text in format_numbers(values.ravel(), digits, decimals)]
    return np.array(texts, object).reshape(values.shape)


def _column_cells(column: pd.Series, digits: int, decimals: int | None) -> list[str]:
    if column.dtype.kind in "iuf":
        return format_numbers(column, digits, decimals)
    values = column.tolist()
    if column.dtype != object:
        return [label(value) for value in values]
    # Numbers among text, or among None, are still formatted together.
    numeric = [isinstance(value, int | float | np.number) and not isinstance(value, bool) for value in values]
    kept = [value for value, keep in zip(values, numeric, strict=True) if keep]
    numbers = iter(format_numbers(kept, digits, decimals))
    return [next(numbers) if keep else label(value) for value, keep in zip(values, numeric, strict=True)]
