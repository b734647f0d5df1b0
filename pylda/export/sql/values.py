"""What an expression of a formula is in SQL: numbers, codes of known levels, or labels as the table holds them."""

import datetime
from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pylda.errors import PyldaError
from pylda.export.sql.arithmetic import known
from pylda.export.sql.query import Query, number, string, switch
from pylda.inputs.factors import Kind
from pylda.inputs.labels import label, match_labels
from pylda.inputs.values import Value, numbers

_TIMES = (datetime.date, datetime.time, datetime.timedelta, pd.Period, np.datetime64, np.timedelta64)


class Numbers(NamedTuple):
    """One or more columns of floats. `whole` is the table's own column, in which large integers are exact."""

    columns: list[str]
    whole: str | None = None


class Codes(NamedTuple):
    """A factor: each row's position in `levels`, or NULL."""

    sql: str
    levels: list[Hashable]
    kind: Kind


class Labels(NamedTuple):
    """Labels that may be any at all: text, or else numbers."""

    held: str | Numbers
    kind: Kind


# A plain value is a constant, which no row changes.
SqlValue: TypeAlias = Numbers | Codes | Labels | Value


def truth(query: Query, condition: str) -> Codes:
    return Codes(query.named(f"CAST({condition} AS INTEGER)"), [False, True], "logical")


def is_constant(value: SqlValue) -> bool:
    return not isinstance(value, Numbers | Codes | Labels)


def columns_of(value: SqlValue) -> list[str]:
    """A value as numbers, with 1 for true."""
    if isinstance(value, Numbers):
        return value.columns
    if isinstance(value, Codes) and value.kind == "logical":
        return [f"CAST({value.sql} AS DOUBLE PRECISION)"]
    if isinstance(value, Codes | Labels):
        raise PyldaError("its labels would have to be compared or computed with as text, which engines do differently")
    return [number(each) for each in numbers(value)[:1].ravel().tolist()]


def known_number(query: Query, value: SqlValue) -> str:
    """One column, fit to be compared."""
    (column,) = columns_of(value)
    return column if is_constant(value) else query.named(known(query.named(column)))


def refuse_times(levels: Sequence[Hashable], kind: Kind | None = None) -> None:
    if kind == "date" or any(isinstance(level, _TIMES) for level in levels):
        raise PyldaError("it reads dates or times, which engines store differently")


def coded(query: Query, value: SqlValue, levels: Sequence[Hashable]) -> Codes:
    """A value's position among these levels. It is NULL for any other label."""
    refuse_times(levels)
    if isinstance(value, Codes):
        if value.levels == levels:
            return value
        pairs = enumerate(match_labels(value.levels, levels))
        sql = switch(value.sql, ((str(old), str(new)) for old, new in pairs if new >= 0))
        return Codes(query.named(sql), list(levels), value.kind)
    held = value.held if isinstance(value, Labels) else value
    if isinstance(held, str):
        sql = switch(held, ((string(label(level)), str(code)) for code, level in enumerate(levels)))
    elif isinstance(held, Numbers):
        sql = _position_of_number(held, levels)
    else:
        raise PyldaError("it takes a constant for a factor")
    return Codes(query.named(sql), list(levels), value.kind if isinstance(value, Labels) else "number")


def _position_of_number(held: Numbers, levels: Sequence[Hashable]) -> str:
    values = [level if isinstance(level, int) else pd.to_numeric(str(level), "coerce") for level in levels]
    found = [(code, value) for code, value in enumerate(values) if value == value]
    (x,) = held.columns
    if held.whole and any(isinstance(value, int | np.integer) and abs(int(value)) >= 2**53 for _, value in found):
        return switch(held.whole, ((str(value), str(code)) for code, value in found))
    if all(value % 1 == 0 for _, value in found):
        return switch(x, ((number(value), str(code)) for code, value in found))
    # Numbers that print alike, such as 0.1 + 0.2 and 0.3, are one level.
    near = ((f"ABS({x} - {number(value)}) <= {number(5e-15 * abs(value))}", str(code)) for code, value in found)
    return switch("TRUE", near)
