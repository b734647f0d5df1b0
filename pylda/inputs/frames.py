"""Columns by name from any kind of frame, read only when asked for."""

import copy
import difflib
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby, pairwise, takewhile
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from pylda.errors import PyldaError, listing
from pylda.inputs.copies import copied, side_by_side
from pylda.inputs.factors import Factor, as_factor, as_vector
from pylda.inputs.types import Label
from pylda.inputs.values import Matrix, Value, as_read, is_missing, matrix, numbers

if TYPE_CHECKING:
    import narwhals as nw

# Up to these sizes, the quickest way to read a frame is column by column, into one array.
_FEW_COLUMNS = 8
_FEW_ROWS = 2_000
# What pandas, Arrow, readr and R call an index that was saved with the data.
_SAVED_INDEX = frozenset(
    ["", "...1", "Unnamed: 0", "rownames", "rowname", "row.names", "Row.names", "row_names"]
    + [name for i in range(4) for name in (f"Unnamed: 0.{i + 1}", f"__index_level_{i}__")]
)

# Neighbouring columns of numbers: their names, and a vector or matrix.
Numbers: TypeAlias = tuple[tuple[str, ...], np.ndarray]


def as_value(column: object, name: str) -> Value:
    """A column as an array of numbers, in any real dtype, or as a factor."""
    vector = as_vector(column, name)
    if not isinstance(vector, Factor) and vector.dtype.kind in "iuf":
        if isinstance(vector, np.ndarray):
            return vector
        if hasattr(vector.dtype, "numpy_dtype") and not vector.isna().any():
            return vector.to_numpy(vector.dtype.numpy_dtype)
        floats = vector.to_numpy(float, na_value=np.nan)
        if vector.dtype.kind == "f" or not (abs(floats) >= 2**53).any():
            return floats
    return as_read(as_factor(vector, name))


def as_variable(variable: object, name: str) -> Value:
    """As `as_value`, for a variable outside a frame, which may also be a constant, a set or a matrix."""
    if isinstance(variable, pd.Series | Factor):
        return as_value(variable, name)
    if isinstance(variable, Matrix):
        return variable
    if pd.api.types.is_scalar(variable):
        return as_value([variable], name)
    if isinstance(variable, set | frozenset):
        return as_value(list(variable), name)
    if getattr(variable, "shape", ())[1:] not in ((), (1,)):
        frame = open_matrix(variable, name)
        columns = [as_value(frame.column(each), f"{name}${each}") for each in frame.names]
        return matrix(np.array(list(map(numbers, columns))).T, frame.names if frame.named else ())
    return as_value(variable, name)


class Frame:
    """A list of columns, and the base of the other kinds of frame.

    `labels` are the caller's names for the columns, and `names` the same as text. A dict of columns has no `length`,
    since its values may be constants or matrices. A frame is not `named` if its columns have only positions.
    """

    def __init__(
        self,
        data: Any,
        labels: list[Label],
        length: int | None = None,
        index: pd.Index | None = None,
        named: bool = True,
    ) -> None:
        self.data, self.labels, self.length, self.index, self.named = data, labels, length, index, named
        self.names = tuple(map(str, labels))

    @cached_property
    def positions(self) -> dict[str, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    @cached_property
    def saved_index(self) -> list[str]:
        """The columns that hold an index which was saved with the data."""
        levels = takewhile(lambda pair: pair[1] == f"Unnamed: {pair[0]}", enumerate(self.names))
        return sorted(_SAVED_INDEX.intersection(self.names).union(name for _, name in levels))

    @property
    def padding(self) -> list[str]:
        """The empty columns without a heading that separators at the ends of a file's lines give."""
        last = takewhile(lambda name: name.startswith("Unnamed: "), reversed(self.names))
        return [name for name in last if self.length and self.missing(name).all()]

    def renamed(self, names: Sequence[str]) -> Self:
        frame = copy.copy(self)
        frame.names = tuple(names)
        vars(frame).pop("positions", None)
        return frame

    def locate(self, names: Sequence[str]) -> list[int]:
        if len(self.positions) < len(self.names):
            counts = Counter(self.names)
            if repeated := [name for name in dict.fromkeys(names) if counts[name] > 1]:
                raise PyldaError(f"More than one column is named {listing(repeated)}. Rename or drop the others")
        return list(map(self.positions.__getitem__, names))

    def at(self, position: int) -> Any:
        """A column, as a vector of whatever library."""
        return self.data[position]

    def column(self, name: str) -> Any:
        return self.at(self.locate([name])[0])

    def value(self, name: str) -> Value:
        return (as_variable if self.length is None else as_value)(self.column(name), name)

    def missing(self, name: str) -> np.ndarray:
        """Where a column is missing, whatever it holds."""
        column = self.column(name)
        plain = getattr(column, "ndim", 0) == 1
        return np.asarray(pd.isna(column)) if plain else is_missing(as_variable(column, name))

    def numbers(self, names: tuple[str, ...]) -> Iterator[Numbers | str]:
        """These columns in order: together where they are plain numbers, and otherwise just the name."""
        if self.length is None or not all(map(self.positions.__contains__, names)):
            yield from names
            return
        start = 0
        for dtype, group in groupby(self.blocks(self.locate(names)), _column_type):
            blocks = list(group)
            for block in [side_by_side(blocks)] if dtype and len(blocks) > 1 and self.length <= _FEW_ROWS else blocks:
                stop = start + _count(block)
                plain = type(block) is np.ndarray and block.dtype.kind in "iuf"
                yield (names[start:stop], block) if plain else names[start]
                start = stop

    def blocks(self, positions: list[int]) -> Iterable[Any]:
        """These columns in order. Neighbouring numbers come as one matrix, where that is quicker."""
        return map(self.at, positions)

    def owned(self, names: Iterable[str]) -> "Frame":
        """The same frame, with at least these columns out of reach of the caller's edits."""
        return Frame(list(map(copied, self.data)), self.labels, self.length, self.index, self.named)

    def only(self, positions: list[int]) -> "Frame":
        """A frame of these columns, which holds nothing of the others."""
        labels = [self.labels[j] for j in positions]
        return Frame(list(map(self.at, positions)), labels, self.length, self.index, self.named)


def _column_type(block: object) -> str:
    """The dtype of a column of plain numbers; empty for anything else."""
    return block.dtype.str if type(block) is np.ndarray and block.ndim == 1 and block.dtype.kind in "iuf" else ""


def _is_matrix(block: object) -> bool:
    return type(block) is np.ndarray and block.ndim == 2


def _count(block: Any) -> int:
    return block.shape[1] if _is_matrix(block) else 1


class Copies(Frame):
    """Copies of the columns that a fit reads, and a snapshot of the `rest` for `update`.

    `data` has the copies, as single columns and as matrices of neighbours. For each of the frame's columns, `owners`
    has the number of its copy, or -1, and `places` its place in that.
    """

    def __init__(self, source: Frame, names: Iterable[str], snapshot: Callable[[], Frame]) -> None:
        vars(self).update(vars(source), saved_index=source.saved_index, data=[])
        self.index = None if source.index is None else copied(source.index)
        self.owners, self.places = np.full((2, len(self.names)), -1)
        self._copy(source, set(names))
        self.rest = snapshot() if -1 in self.owners else None

    def _copy(self, source: Frame, wanted: set[str]) -> None:
        positions = [j for j in np.flatnonzero(self.owners < 0).tolist() if self.names[j] in wanted]
        self.data, self.owners, self.places, done = self.data.copy(), self.owners.copy(), self.places.copy(), 0
        for dtype, group in groupby(source.blocks(positions), _column_type):
            # Another library's numbers come as arrays, and its other columns cannot be edited.
            for block in [side_by_side(list(group))] if dtype else map(_copied_array, group):
                own = np.array(positions[done : (done := done + _count(block))])
                self.owners[own], self.places[own] = len(self.data), np.arange(len(own))
                self.data.append(block)

    def at(self, position: int) -> Any:
        if (owner := self.owners[position]) < 0 and self.rest:
            return self.rest.at(position)
        return block[:, self.places[position]] if _is_matrix(block := self.data[owner]) else block

    def blocks(self, positions: list[int]) -> Iterator[Any]:
        owners, places = self.owners[positions], self.places[positions]
        ends = np.flatnonzero((owners[1:] != owners[:-1]) | (places[1:] != places[:-1] + 1)) + 1
        for start, stop in pairwise([0, *ends.tolist(), len(positions)] if positions else []):
            first = places[start]
            yield (
                self.at(positions[start])
                if stop == start + 1
                else self.data[owners[start]][:, first : first + stop - start]
            )

    def missing(self, name: str) -> np.ndarray:
        return self.rest.missing(name) if self.rest and self.owners[self.positions[name]] < 0 else super().missing(name)

    def owned(self, names: Iterable[str]) -> Frame:
        frame = copy.copy(self)
        if self.rest:
            frame._copy(self.rest, set(names))
        return frame


def _copied_array(block: object) -> object:
    return copied(block) if isinstance(block, np.ndarray | ExtensionArray) else block


class ArrayFrame(Frame):
    def at(self, position: int) -> np.ndarray:
        return self.data[:, position]

    def numbers(self, names: tuple[str, ...]) -> Iterator[Numbers | str]:
        whole = names == self.names and self.data.dtype.kind in "iuf"
        return iter([(names, self.data)]) if whole else super().numbers(names)

    def owned(self, names: Iterable[str]) -> Frame:
        return ArrayFrame(copied(self.data), self.labels, self.length, self.index, self.named)

    def only(self, positions: list[int]) -> Frame:
        return self if len(positions) == len(self.labels) else super().only(positions)


class PandasFrame(Frame):
    def __init__(self, data: pd.DataFrame, named: bool = True) -> None:
        super().__init__(data, data.columns.tolist(), len(data.index), data.index, named)

    def at(self, position: int) -> Any:
        label = self.labels[position]
        column = self.data[label] if type(label) is str else None
        column = column if isinstance(column, pd.Series) else self.data.iloc[:, position]
        if not isinstance(dtype := column.dtype, np.dtype) or dtype.kind in "mM":
            return column.array
        return np.asarray(column.values)

    def blocks(self, positions: list[int]) -> Iterator[Any]:
        if len(positions) <= _FEW_COLUMNS * (4 if self.length == 1 else 1):
            yield from map(self.at, positions)
            return
        for dtype, group in groupby(positions, self.data.dtypes.tolist().__getitem__):
            own = list(group)
            plain = len(own) > _FEW_COLUMNS and isinstance(dtype, np.dtype) and dtype.kind in "iuf"
            block = self._matrix(own) if plain else None
            yield from map(self.at, own) if block is None else [block]

    def _matrix(self, positions: list[int]) -> np.ndarray | None:
        """Columns of one dtype as a matrix, if it is a view, or quicker to copy than to build a Series for each."""
        n, start, stop = len(self.data.index), positions[0], positions[-1] + 1
        short = n <= _FEW_ROWS or (n <= 5 * _FEW_ROWS and n * len(positions) <= 2**21)
        if positions != list(range(start, stop)):
            return self.data.iloc[:, positions].to_numpy() if short else None
        part = self.data if len(positions) == len(self.names) else self.data.iloc[:, start:stop]
        return part.to_numpy() if short or np.may_share_memory(part[:1].to_numpy(), self.at(start)) else None

    def owned(self, names: Iterable[str]) -> Frame:
        copy_on_write = not pd.__version__.startswith("2.") or pd.options.mode.copy_on_write is True
        return Copies(self, names, lambda: PandasFrame(self.data.copy(deep=not copy_on_write)))

    def only(self, positions: list[int]) -> Frame:
        return PandasFrame(self.data.iloc[:, positions], self.named)


class OneCase(PandasFrame):
    """A single new row. Building a Series for each of its values would be most of the time of a prediction."""

    def at(self, position: int) -> Any:
        value = self.data.iat[0, position]
        if isinstance(value, np.floating | np.signedinteger):
            return np.array([value])
        return [value] if type(value) is str else super().at(position)


class NarwhalsFrame(Frame):
    """A polars frame, an Arrow table, or any other that narwhals reads."""

    def __init__(self, data: "nw.DataFrame[Any]") -> None:
        super().__init__(data, list(data.columns), len(data))

    @cached_property
    def saved_index(self) -> list[str]:
        metadata = getattr(self.data.to_native().schema, "pandas_metadata", None) or {}
        stored = [name for name in self.names if name in metadata.get("index_columns", ())]
        return sorted({*super().saved_index, *stored})

    def at(self, position: int) -> Any:
        return self.data.get_column(self.labels[position]).to_native()

    def missing(self, name: str) -> np.ndarray:
        column = self.data.get_column(self.labels[self.positions[name]])
        return super().missing(name) if column.dtype.is_float() else column.is_null().to_numpy()

    def blocks(self, positions: list[int]) -> Iterator[Any]:
        for dtype, group in groupby(positions, self.data.schema.dtypes().__getitem__):
            own = list(group)
            if (
                dtype.is_numeric()
                and "128" not in str(dtype)
                and len(own) > _FEW_COLUMNS
                and len(self.data) <= _FEW_ROWS
            ):
                block = self.data[:, own].to_numpy()
                if block.dtype.kind in ("f" if dtype.is_float() else "iu"):  # Integers with nulls become floats.
                    yield block
                    continue
            yield from (as_vector(self.at(j), self.names[j]) if dtype.is_numeric() else self.at(j) for j in own)

    def owned(self, names: Iterable[str]) -> Frame:
        return Copies(self, names, lambda: NarwhalsFrame(self.data.clone()))

    def only(self, positions: list[int]) -> Frame:
        return NarwhalsFrame(self.data[:, positions])


def is_dask(value: object) -> bool:
    return "dask" in sys.modules and hasattr(type(value), "map_partitions")


def as_record(row: object) -> Mapping[Label, object] | None:
    """One row that names its values, as a dict."""
    if isinstance(row, pd.Series):
        return dict(row.items())
    if isinstance(row, np.void) and row.dtype.names:
        return dict(zip(row.dtype.names, row.item(), strict=True))
    if isinstance(row, tuple) and (fields := getattr(row, "_fields", None)):
        return dict(zip(fields, row, strict=True))
    return row if isinstance(row, Mapping) else None


def open_frame(data: Any, argument: str) -> Frame | None:
    """Open anything that has named columns, without copying it. A Dask frame is computed."""
    if isinstance(data, pd.DataFrame):
        return PandasFrame(data)
    if isinstance(data, Frame):
        return data
    if isinstance(data, np.ndarray):
        names = data.dtype.names
        if names is None or data.ndim != 1:
            return None
        columns = [data[name] for name in names]
        return Frame(columns, list(names), len(data) if all(column.ndim == 1 for column in columns) else None)
    if (record := None if isinstance(data, pd.Series) else as_record(data)) is not None:
        return Frame(list(record.values()), list(record))
    if isinstance(data, list | tuple):
        records = list(map(as_record, data)) if data and as_record(data[0]) is not None else [None]
        return None if None in records else PandasFrame(pd.DataFrame(records))
    if is_dask(data):
        return open_frame(data.compute(), argument)
    if type(getattr(data, "dtype", None)).__name__ == "Struct":  # a polars Series of records
        data = data.struct.unnest()
    return _open_foreign(data, argument) if hasattr(type(data), "columns") else None


def _open_foreign(data: Any, argument: str) -> Frame | None:
    import narwhals as nw

    if type(data).__name__ == "RecordBatch":
        data = sys.modules["pyarrow"].table(data)
    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.NarwhalsError as error:
        raise PyldaError(f"Cannot read {argument}: {error}") from None
    if isinstance(frame, nw.LazyFrame):
        raise PyldaError(f"{argument} is a lazy frame. Call .collect() on it first")
    if not isinstance(frame, nw.DataFrame):
        return None
    return PandasFrame(frame.to_pandas()) if frame.implementation.is_pandas_like() else NarwhalsFrame(frame)


def open_matrix(data: Any, argument: str) -> Frame:
    """Open a frame, a matrix, or a vector as one column."""
    data = data.compute() if is_dask(data) else data
    if isinstance(data, pd.Series):
        return PandasFrame(data.to_frame(), named=data.name is not None)
    if (frame := open_frame(data, argument)) is not None:
        return frame
    array = as_array(data, argument)
    array = array[:, None] if array.ndim == 1 else array
    return ArrayFrame(array, list(range(array.shape[1])), len(array), named=False)


def as_array(data: object, argument: str) -> np.ndarray:
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float if data.dtype.kind in "iufb" else object), np.nan)
    try:
        array = np.asarray(data)
    except ValueError:
        raise PyldaError(f"The rows of {argument} have different lengths") from None
    if array.ndim not in (1, 2):
        found = f"{array.ndim} dimensions" if array.ndim else f"the type {type(data).__name__}"
        raise PyldaError(f"{argument} must be a data frame, a dense matrix or a vector, but it has {found}")
    # numpy turns the numbers in a list into text if any entry is text.
    return np.array(data, dtype=object) if array.dtype.kind == "U" and isinstance(data, list | tuple) else array


def not_found(name: str, columns: Sequence[str], where: str) -> PyldaError:
    """The error for an absent name. The columns that it lists often show the cause, such as the wrong separator."""
    plain = {"".join(filter(str.isalnum, column.casefold())): column for column in columns[:20_000]}
    near = difflib.get_close_matches("".join(filter(str.isalnum, name[:100].casefold())), plain, n=1)
    message = f"{name!r} is not {where}." + "".join(f" Did you mean {plain[match]!r}?" for match in near)
    if columns:
        message += f" The columns are {listing(columns, most=20)}."
    if 0 < len(columns) <= 2 and any(mark in columns[0] for mark in ";\t|,"):
        message += " If the file has another separator, pass it to pd.read_csv as sep."
    elif "Unnamed: 1" in columns or len(columns) == 1:
        message += " If the file has a title above its header, pass skiprows to pd.read_csv."
    return PyldaError(message)
