"""The variables of one fit: found in the data, or else among the caller's."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from types import ModuleType

import numpy as np
import pandas as pd

from pylda.data.scope import caller_is_known, caller_variable
from pylda.errors import PyldaError
from pylda.formula.functions import States, evaluate_columns, split_index
from pylda.formula.syntax import INDEXING, Call, Chain, Expression, Selection, deparse, map_branches, parse
from pylda.formula.terms import sides
from pylda.inputs.copies import copied
from pylda.inputs.factors import Factor, as_factor
from pylda.inputs.frames import Frame, Numbers, as_value, as_variable, not_found, open_frame
from pylda.inputs.values import Value, as_read, is_huge, is_missing, numbers, rows_of

_BUILT_IN = {"T": True, "F": False, "True": True, "False": False, "None": None, "pi": np.pi, "np.pi": np.pi}
_BUILT_IN |= {"np.inf": np.inf, "np.nan": np.nan}
_OUT_OF_REACH = (
    " that can be read from here: the function that wrote this call has ended, or is on another thread. "
    'Put the value in the text with an f-string, as in f"x > {limit}"'
)


class Reader:
    """Reads each variable once. With `only_data`, it never looks at the caller's variables.

    Attributes
    ----------
    outside : dict
        Copies of the caller's variables that were used.
    states : dict
        What calls such as ``scale(x)`` have learned.
    values, numbers
        What was read: single variables, and runs of plain numbers.
    indexes : list
        The name and index of each pandas object that was read.
    absence : str
        How the message about an absent column ends.
    """

    def __init__(
        self, frame: Frame | None, outside: Mapping[str, object], states: States | None = None, only_data: bool = False
    ) -> None:
        self.frame, self.outside, self.states, self.only_data = frame, dict(outside), states or {}, only_data
        self.absence = ""
        self.values: dict[str, Value] = {}
        self.numbers: list[Numbers] = []
        self.indexes = [] if frame is None or frame.index is None else [("the data", frame.index)]

    def on(self, frame: Frame | None, absence: str = "") -> "Reader":
        """A new reader of this frame, with the same values of the caller's variables."""
        reader = Reader(frame, self.outside, only_data=self.only_data)
        reader.absence = self.absence or absence
        return reader

    def find(self, name: str) -> object:
        """A column or variable, as the caller stored it."""
        if self.frame is not None and name in self.frame.positions:
            found = self.frame.column(name)
        else:
            if name not in self.outside:
                self.outside[name] = copied(self._look_up(name))
            found = self.outside[name]
        if isinstance(found, pd.Series | pd.DataFrame):
            self.indexes.append((repr(name), found.index))
        return found

    def find_marks(self, name: str) -> object:
        """As `find`, for what marks the rows, such as their subject. That may also be a level of the frame's index."""
        frame = self.frame
        if frame and frame.index is not None and name in frame.index.names and name not in frame.positions:
            return frame.index.get_level_values(name)
        return self.find(name)

    def _yours(self, name: str) -> object:
        return None if self.only_data else caller_variable(name)

    def _look_up(self, name: str) -> object:
        owner, _, column = name.partition("$")
        if column and (frame := open_frame(self._yours(owner), owner)) is not None:
            if column not in frame.positions:
                raise not_found(column, frame.names, f"a column of {owner!r}")
            found = frame.column(column)
            return found if frame.index is None else pd.Series(found, frame.index, copy=False)
        found = self._yours(name)
        if found is not None and not callable(found) and not isinstance(found, ModuleType):
            return found
        if name in _BUILT_IN:
            return _BUILT_IN[name]
        yours = "one of your variables" + ("" if self.only_data or caller_is_known() else _OUT_OF_REACH)
        if self.frame is None:
            raise PyldaError(f"{name!r} is not {yours}. If it is a column, pass its frame as data")
        where = self.absence or ("" if self.only_data else f", nor {yours}")
        raise not_found(name, self.frame.names, "a column of the data" + where)

    def columns_of(self, name: str) -> tuple[str, ...] | None:
        """The column names of the caller's frame `name`, or None if it is no frame."""
        if (key := f"names({name})") not in self.outside:
            frame = open_frame(self._yours(name), name)
            self.outside[key] = frame and frame.names
        return names if isinstance(names := self.outside[key], tuple) else None

    def _value(self, name: str) -> Value:
        in_frame = self.frame is not None and self.frame.length is not None and name in self.frame.positions
        return (as_value if in_frame else as_variable)(self.find(name), name)

    def read(self, name: str) -> Value:
        if name not in self.values:
            self.values[name] = self._value(name)
        value = self.values[name]
        return as_read(value) if isinstance(value, Factor) else value

    def read_labels(self, name: str) -> Factor:
        """A variable as labels of its own type, which reading it as numbers could lose."""
        self.values[name] = factor = as_factor(self.find(name), name)
        return factor

    def missing(self, name: str) -> np.ndarray:
        """Where a variable is missing. A column is not read for this, so it may hold anything."""
        if self.frame is not None and name in self.frame.positions:
            return self.frame.missing(name)
        return is_missing(self.read(name))

    def read_run(self, names: tuple[str, ...], n: int, logicals: bool = False) -> Iterator[list[Numbers] | str]:
        """Neighbouring columns of numbers, and if asked `logicals` and ordered numbers, together.

        Any other comes back as its name.
        """

        def as_numbers(item: Numbers | str) -> Numbers | str:
            if not isinstance(item, str):
                return item
            value = self.read(item)
            if is_huge(value) or (logicals and isinstance(value, Factor) and value.numeric):
                value = numbers(value)
            return ((item,), value) if isinstance(value, np.ndarray) else item

        items = map(as_numbers, names if self.frame is None else self.frame.numbers(names))
        for is_name, group in groupby(items, lambda item: isinstance(item, str)):
            if is_name:
                yield from map(str, group)
                continue
            run = [item for item in group if not isinstance(item, str)]
            for own, array in run:
                check_length(own[0], array, n)
            self.numbers += run
            yield run

    def columns(self) -> dict[str, Value]:
        """Everything that was read, by name."""
        return dict(each_column(self.numbers)) | self.values


def pin_columns(formula: str, reader: Reader) -> str | Chain:
    """A formula for `expand`, with its indexing of frames looked up. One without indexing stays as it is.

    From then on ``d[, 5]`` is the variable ``d$name``, so a dot leaves it out if it is the response, and new rows
    supply it by name.
    """
    if "[" not in formula:
        return formula
    return Chain(tuple(_pinned(side, reader) for side in sides(formula)), ("~",))


def parse_pinned(condition: str, reader: Reader) -> Expression:
    """Parse a condition, and look up its indexing of frames."""
    return _pinned(parse(condition), reader)


def _pinned(tree: Expression, reader: Reader) -> Expression:
    pinned = map_branches(tree, lambda branch: _pinned(branch, reader))
    if not isinstance(pinned, Call) or pinned.function not in INDEXING:
        return pinned
    frame, _ = split_index(pinned)
    if (names := reader.columns_of(frame)) is None:
        return pinned
    positions = evaluate_columns(pinned, names, reader.read, {})
    if pinned.function == "[[" and len(positions) > 1:
        raise PyldaError(f"In {deparse(tree)[:200]}: [[ ]] takes one column. For several, write {frame}[, c(1, 2)]")
    return Selection(deparse(tree), frame, tuple(names[position] for position in positions))


def each_column(runs: list[Numbers]) -> Iterator[tuple[str, np.ndarray]]:
    for names, array in runs:
        yield from zip(names, np.atleast_2d(array.T), strict=True)


def check_length(name: str, value: Value, n: int) -> None:
    if len(rows_of(value)) != n:
        raise PyldaError(f"{name!r} has {len(rows_of(value)):,} values, but the grouping has {n:,}")
