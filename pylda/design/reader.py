"""The variables of one fit: found in the data or else among the caller's, and recorded so that it can pickle."""

import os
import sys
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from types import FrameType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import pylda
from pylda.design.factors import Factor, as_factor, as_vector
from pylda.design.frames import Block, Table, as_variable, not_found, open_frame, snapshot
from pylda.design.functions import States
from pylda.design.values import Value, is_missing, lookup, numbers, rows_of
from pylda.errors import PyldaError
from pylda.numerics.columns import Columns

_PACKAGE = os.path.dirname(pylda.__file__) + os.sep
_BUILT_IN = {"T": True, "F": False, "True": True, "False": False, "None": None, "pi": np.pi, "np.pi": np.pi}
_BUILT_IN |= {"np.inf": np.inf, "np.nan": np.nan}


def caller_variables() -> ChainMap[str, Any]:
    """The variables of the nearest frame outside this package, locals over globals. Never keep the result."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    scopes = [frame.f_locals]
    while frame.f_back and frame.f_code.co_name in ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>"):
        frame = frame.f_back
        scopes.append(frame.f_locals)
    return ChainMap(*scopes, frame.f_globals)


class Gaps(NamedTuple):
    """All that a fit reads of a column which its formula removes: where it is missing."""

    missing: np.ndarray


def shared_index(indexes: Iterable[tuple[str, pd.Index]], n: int) -> pd.Index:
    """The first index of `n` labels. Rows pair up by position, so the same labels in another order are refused."""
    fitting = [(name, index) for name, index in indexes if len(index) == n]
    if not fitting:
        return pd.RangeIndex(n)
    owner, first = fitting[0]
    for name, index in fitting[1:]:
        if not index.equals(first) and index.isin(first).all() and first.isin(index).all():
            raise PyldaError(
                f"{name} has the same index labels as {owner}, in another order. Line them up with .loc or .reindex, "
                "or pair them by position with .to_numpy()"
            )
    return first


class Reader:
    """Reads each variable once. With `copying` it keeps its own copy, and otherwise the caller's array.

    `states` holds what calls such as ``scale(x)`` have learned from the variables.
    """

    def __init__(self, table: Table | None, outside: Mapping[str, Any], states: States | None = None) -> None:
        self.table = table
        self.states = states or {}
        self.outside = dict(outside)
        self.copying = False
        self.values: dict[str, Value] = {}
        self.blocks: list[Block] = []
        self.gaps: dict[str, Gaps] = {}
        self.indexes: list[tuple[str, pd.Index]] = []
        if table is not None and table.index is not None:
            self.indexes.append(("the data", table.index))

    def _find(self, name: str) -> Any:
        if self.table is not None and name in self.table.positions:
            found = self.table.column(name)
            if self.table.index is not None:
                return found
        else:
            if name not in self.outside:
                self.outside[name] = snapshot(self._outside(name))
            found = self.outside[name]
        if isinstance(found, pd.Series | pd.DataFrame):
            self.indexes.append((repr(name), found.index))
        return found

    def _outside(self, name: str) -> Any:
        variables = caller_variables()
        owner, _, column = name.partition("$")
        if column and (frame := open_frame(variables.get(owner), owner)) is not None:
            if column not in frame.positions:
                raise not_found(column, frame.names, f"a column of {owner!r}")
            return variables[owner][frame.labels[frame.locate([column])[0]]]
        found = variables.get(name)
        if found is not None and not callable(found) and not isinstance(found, ModuleType):
            return found
        if name in _BUILT_IN:
            return _BUILT_IN[name]
        if self.table is None:
            raise PyldaError(f"{name!r} is not one of your variables. If it is a column, pass its frame as data")
        raise not_found(name, self.table.names, "a column of the data, nor one of your variables")

    def _usable(self, name: str) -> Any:
        found = self._find(name)
        if isinstance(found, Gaps):
            raise PyldaError(f"{name!r} was not used by this fit, so it was not pickled with it. Pass the data again")
        return found

    def read(self, name: str) -> Value:
        if name not in self.values:
            value = as_variable(self._usable(name), name)
            self.values[name] = value.copy() if self.copying and isinstance(value, np.ndarray) else value
        value = self.values[name]
        return lookup(value.levels, value) if isinstance(value, Factor) and value.kind == "number" else value

    def read_labels(self, name: str) -> Factor:
        """A variable as labels of its own type, which reading it as numbers could lose."""
        self.values[name] = factor = as_factor(self._usable(name), name)
        return factor

    def read_gaps(self, name: str) -> np.ndarray:
        found = self._find(name)
        if not isinstance(found, Gaps):
            plain = getattr(found, "ndim", 0) == 1
            found = Gaps(pd.isna(as_vector(found, name)) if plain else is_missing(as_variable(found, name)))
        self.gaps[name] = found
        return found.missing

    def read_run(self, names: tuple[str, ...], n: int, logicals: bool = False) -> Iterator[list[Block] | str]:
        """Neighbouring columns of numbers, and if asked `logicals`, together. Any other comes back as its name."""

        def block(item: Block | str) -> Block | str:
            if not isinstance(item, str):
                return item
            known = item in self.values
            value = self.read(item) if known else as_variable(self._usable(item), item)
            if isinstance(value, np.ndarray):
                return (item,), value
            if logicals and isinstance(value, Factor) and value.kind == "logical":
                return (item,), numbers(value)
            if not known:
                self.values[item] = value
            return item

        items: Iterable[Any] = map(block, names if self.table is None else self.table.blocks(names))
        for kind, group in groupby(items, type):
            if kind is str:
                yield from group
                continue
            blocks = list(group)
            for own, array in blocks:
                check_length(own[0], array, n)
            if self.copying:
                joined = Columns.join([array for _, array in blocks], n).block()
                blocks = [(tuple(name for own, _ in blocks for name in own), joined)]
            self.blocks += blocks
            yield blocks

    def __reduce__(self) -> tuple[Any, ...]:
        """Only what was read, in the arrays that the design holds too, so that pickle writes them once."""
        values = {**self.gaps, **self.values}
        read = {*values, *(name for names, _ in self.blocks for name in names)}
        columns = None if self.table is None else [label for label in self.table.labels if str(label) in read]
        index = self.indexes[0][1] if self.indexes else None
        return _restore, (columns, self.table is None or self.table.named, index, self.blocks, values)


def _restore(
    columns: list[Any] | None, named: bool, index: pd.Index | None, blocks: list[Block], values: dict[str, Any]
) -> Reader:
    found = {
        name: column for names, array in blocks for name, column in zip(names, np.atleast_2d(array.T), strict=True)
    }
    found |= values
    table = None if columns is None else Table({label: found[str(label)] for label in columns}, columns, index, named)
    reader = Reader(table, {name: value for name, value in found.items() if not table or name not in table.positions})
    reader.blocks, reader.values = blocks, values
    reader.indexes = [] if index is None else [("the data", index)]
    return reader


def check_length(name: str, value: Value, n: int) -> None:
    if len(rows_of(value)) != n:
        raise PyldaError(f"{name!r} has {len(rows_of(value)):,} values, but the grouping has {n:,}")
