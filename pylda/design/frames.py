"""Columns by name from any kind of frame, read only when asked for and never copied if that can be avoided."""

import copy
import difflib
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cached_property
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pylda.design.factors import Factor, as_factor, as_vector
from pylda.design.values import Matrix, Value, lookup, matrix, numbers
from pylda.errors import PyldaError, listing

# Up to these sizes, taking columns one by one and copying them is the quickest way to read a frame.
_FEW_COLUMNS = 32
_FEW_ROWS = 2_000

Block: TypeAlias = tuple[tuple[str, ...], np.ndarray]


def as_value(column: Any, name: str) -> Value:
    """A column as an array of numbers, in any real dtype, or as a factor."""
    column = as_vector(column, name)
    if not isinstance(column, Factor) and column.dtype.kind in "iuf":
        if isinstance(column, np.ndarray):
            return column
        if hasattr(column.dtype, "numpy_dtype") and not column.isna().any():
            return column.to_numpy(column.dtype.numpy_dtype)
        return column.to_numpy(float, na_value=np.nan)
    factor = as_factor(column, name)
    return lookup(factor.levels, factor) if factor.kind == "number" else factor


def as_variable(variable: Any, name: str) -> Value:
    """As `as_value`, for a variable outside a frame, which may also be a constant, a set or a matrix."""
    if isinstance(variable, pd.Series):
        return as_value(variable, name)
    if isinstance(variable, Matrix):
        return variable
    if pd.api.types.is_scalar(variable):
        return as_value([variable], name)
    if isinstance(variable, set | frozenset):
        return as_value(list(variable), name)
    if len(getattr(variable, "shape", ())) == 2 and variable.shape[1] > 1:
        table = open_matrix(variable, name)
        columns = [as_value(table.column(each), f"{name}${each}") for each in table.names]
        return matrix(np.array(list(map(numbers, columns))).T, table.names if table.named else ())
    return as_value(variable, name)


class Table:
    """A dict of columns, and the base of the other kinds of frame. `labels` are the caller's names for the columns."""

    def __init__(self, data: Any, labels: list[Any], index: pd.Index | None = None, named: bool = True) -> None:
        self.data, self.labels, self.index, self.named = data, labels, index, named
        self.names = tuple(map(str, labels))
        self.length = None if isinstance(data, dict) else len(data)

    @cached_property
    def positions(self) -> dict[str, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    def with_columns(self, names: Set[str]) -> "Table":
        """This table; or the caller's frame as it is now, if that has the same rows and has gained one of `names`."""
        return self

    def renamed(self, names: Sequence[str]) -> "Table":
        table = copy.copy(self)
        table.names = tuple(names)
        table.__dict__.pop("positions", None)
        return table

    def locate(self, names: Sequence[str]) -> list[int]:
        if len(self.positions) < len(self.names):
            counts = Counter(self.names)
            if repeated := [name for name in dict.fromkeys(names) if counts[name] > 1]:
                raise PyldaError(f"More than one column is named {listing(repeated)}. Rename or drop the others")
        return list(map(self.positions.__getitem__, names))

    def column(self, name: str) -> Any:
        return self.data[self.labels[self.locate([name])[0]]]

    def value(self, name: str) -> Value:
        return as_variable(self.column(name), name)

    def blocks(self, names: tuple[str, ...]) -> Iterator[Block | str]:
        """These columns in order: together where they are numbers that come at once, and otherwise just the name."""
        return iter(names)


class _Frame(Table):
    def value(self, name: str) -> Value:
        return as_value(self.column(name), name)


class ArrayTable(_Frame):
    def column(self, name: str) -> Any:
        return self.data[:, self.positions[name]]

    def blocks(self, names: tuple[str, ...]) -> Iterator[Block | str]:
        whole = names == self.names and self.data.dtype.kind in "iuf"
        return iter([(names, self.data)] if whole else names)


class _Pandas(_Frame):
    """To be `held` as it is, a small frame's columns are copied. Copy-on-write shields a shallow copy of any other."""

    def __init__(self, frame: pd.DataFrame, named: bool = True, held: bool = True) -> None:
        self._origin = weakref.ref(frame)
        small = len(frame) <= _FEW_ROWS and frame.shape[1] <= _FEW_COLUMNS
        frame = frame.copy(deep=False) if held and not small else frame
        super().__init__(frame, frame.columns.tolist(), frame.index, named)
        # The one private call to pandas. Every public one builds a Series, which takes ten times as long.
        self._array = frame._get_column_array
        if held and small:
            self._array = [self._array(position).copy() for position in range(len(self.labels))].__getitem__

    def with_columns(self, names: Set[str]) -> Table:
        frame = self._origin()
        if frame is None or not (absent := names - self.positions.keys()) or absent.isdisjoint(map(str, frame)):
            return self
        if not frame.index.equals(self.index):
            raise PyldaError(f"The data has other rows than at the fit. To use {listing(absent)}, pass it again")
        return _Pandas(frame)

    def column(self, name: str) -> Any:
        return self._array(self.locate([name])[0])

    def blocks(self, names: tuple[str, ...]) -> Iterator[Block | str]:
        if not all(map(self.positions.__contains__, names)):
            yield from names
            return
        positions, start = self.locate(names), 0
        if len(names) > _FEW_COLUMNS and (view := self._view(positions)) is not None:
            yield names, view
            return
        for numeric, group in groupby(map(self._array, positions), _is_numeric):
            columns = list(group)
            own = names[start : (start := start + len(columns))]
            if not numeric:
                yield from own
            elif len(columns[0]) > _FEW_ROWS:
                yield from (((name,), column) for name, column in zip(own, columns, strict=True))
            else:
                yield own, np.array(columns, dtype=float).T

    def _view(self, positions: list[int]) -> np.ndarray | None:
        """Neighbouring columns of numbers as one array, if that is how pandas holds them."""
        first, last = self._array(positions[0]), self._array(positions[-1])
        adjacent = positions == list(range(positions[0], positions[-1] + 1))
        if not (adjacent and _is_numeric(first) and _is_numeric(last) and first.base is last.base is not None):
            return None
        part = self.data.iloc[:, positions[0] : positions[-1] + 1]
        return part.to_numpy() if np.may_share_memory(part.iloc[:1].to_numpy(), first) else None


def _is_numeric(column: Any) -> bool:
    return type(column) is np.ndarray and column.dtype.kind in "iuf"


class _Narwhals(_Frame):
    def column(self, name: str) -> Any:
        return self.data.get_column(self.labels[self.locate([name])[0]]).to_native()

    def blocks(self, names: tuple[str, ...]) -> Iterator[Block | str]:
        if len(names) <= _FEW_COLUMNS or len(self.data) > _FEW_ROWS:
            yield from names
            return
        dtypes = zip(self.names, self.data.schema.dtypes(), strict=True)
        numeric = {name for name, dtype in dtypes if dtype.is_float() or dtype.is_integer()}
        for together, group in groupby(names, numeric.__contains__):
            run = tuple(group)
            yield from [(run, self.data[:, self.locate(run)].to_numpy())] if together else run


def snapshot(variable: Any) -> Any:
    """Hold a pandas object so that, under copy-on-write, the caller's later edits go to a copy."""
    return variable.copy(deep=False) if isinstance(variable, pd.Series | pd.DataFrame) else variable


def open_frame(data: Any, argument: str, held: bool = True) -> Table | None:
    """Open anything that has named columns. A table that is read at once need not be `held` as it is now."""
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = pd.DataFrame(data)
    if isinstance(data, pd.DataFrame):
        return _Pandas(data, held=held)
    if isinstance(data, Mapping):
        return Table({label: snapshot(column) for label, column in data.items()}, list(data))
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        return open_frame(pd.DataFrame(data), argument)
    if type(data).__module__.partition(".")[0] not in ("polars", "pyarrow") or not hasattr(type(data), "schema"):
        return None
    import narwhals as nw

    if type(data).__name__ == "RecordBatch":
        import pyarrow

        data = pyarrow.table(data)
    try:
        frame = nw.from_native(data, eager_only=True)
    except (TypeError, nw.exceptions.NarwhalsError) as error:
        raise PyldaError(f"Cannot read {argument}: {error}. A lazy frame needs .collect() first") from None
    return _Narwhals(frame.clone(), frame.columns)


def open_matrix(data: Any, argument: str) -> Table:
    """Open a frame, a matrix, or a vector as one column."""
    if isinstance(data, pd.Series):
        return _Pandas(data.to_frame(), named=data.name is not None)
    if (table := open_frame(data, argument)) is not None:
        return table
    array = as_array(data, argument)
    array = array[:, None] if array.ndim == 1 else array
    return ArrayTable(array, list(range(array.shape[1])), named=False)


def as_array(data: Any, argument: str) -> np.ndarray:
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
