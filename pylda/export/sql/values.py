"""What an expression of a formula is in SQL: numbers, codes of known levels, or labels as the table holds them."""

import datetime
import itertools
from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pylda.errors import PyldaError
from pylda.export.sql.arithmetic import known
from pylda.export.sql.query import IN_SQLITE, Query, case, double, number, string, switch
from pylda.inputs.factors import Factor, Kind
from pylda.inputs.labels import label, match_labels
from pylda.inputs.values import Value, numbers

_TIMES = (datetime.date, datetime.time, datetime.timedelta, pd.Period, np.datetime64, np.timedelta64)
_LOGICALS = "('0', '0.0', 'false', 'False', 'FALSE')", "('1', '1.0', 'true', 'True', 'TRUE')"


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


def as_number(column: str) -> str:
    """A column's numbers, with NULL for text such as 'NA', which SQLite would cast to 0 and the others would refuse."""
    text, digits = f"CAST({column} AS TEXT)", "0123456789"
    numeral = (
        f"LTRIM(LTRIM(RTRIM(LOWER(TRIM({text})), '{digits}'), '+-'), '.{digits}') IN ('', 'e', 'e+', 'e-') "
        f"AND LTRIM(SUBSTR(LTRIM({text}, ' +-.') || '?', 1, 1), '{digits}') = '' AND {text} NOT LIKE '%.%.%'"
    )
    # Spelling out every number would take ten times as long, and no test of a type is common to the engines. But in
    # DuckDB and PostgreSQL a literal takes the column's type, and is spelt anew if that is not text.
    typed = [f"CAST(CASE WHEN FALSE THEN {column} ELSE {zero} END AS TEXT) <> {zero}" for zero in ("'0'", "' 0'")]
    # And in SQLite numbers come before all text, of which only the empty one comes before a tab.
    first = f"COALESCE({column}, {column}) < '\t0' AND ({double(column)} <> 0 OR {text} <> '')"
    return case((test, double(column)) for test in (*typed, f"{IN_SQLITE} AND {first}", numeral))


def is_label(text: str, name: str) -> str:
    """A test that some text is exactly this label, or its bytes."""
    # A collation may take 'u' for 'U', or 'e' for 'é', and no exact one has a name that all the engines know. LTRIM
    # heeds none, so it checks the label run by run, with no two characters of a run alike.
    runs = ["".join(run) for _, run in itertools.groupby(name, lambda c: c.isupper() if c.isascii() else c)]
    starts = itertools.accumulate(map(len, runs), initial=1)
    rests = [
        f"LENGTH(LTRIM(SUBSTR({text}, {at}, {len(run)}), {string(run)})) = 0"
        for at, run in zip(starts, runs, strict=False)
    ]
    raw = name.encode(errors="replace")
    in_postgres = "\\x" + raw.hex()
    in_duckdb = "".join(chr(b) if 32 <= b < 127 and chr(b) not in "\\'\"" else f"\\x{b:02X}" for b in raw)
    exact = " AND ".join([f"{text} = {string(name)}", f"LENGTH({text}) = {len(name)}", *rests])
    return " OR ".join([exact, *(f"{text} = {string(blob)}" for blob in (in_postgres, in_duckdb) if blob != name)])


def same_text(a: str, b: str) -> str:
    """A test that two texts are equal, and of the same characters, whatever their collation."""
    return f"({a} = {b} AND LENGTH({a}) = LENGTH({b}) AND LENGTH(LTRIM({a}, {b})) + LENGTH(LTRIM({b}, {a})) = 0)"


def as_typed(query: Query, x: str, constants: np.ndarray) -> str:
    """A number, with each of these constants in place of its single-precision self: a stored 5.1 is the typed 5.1."""
    with np.errstate(over="ignore"):
        pairs = [(float(np.float32(value)), value) for value in constants.ravel().tolist() if value % 1 > 0]
    branches = [(f"{x} = {number(single)}", number(value)) for single, value in pairs if single != value]
    return query.named(case(branches, x)) if branches else x


def is_constant(value: SqlValue) -> bool:
    return not isinstance(value, Numbers | Codes | Labels)


def is_numeric(value: Codes) -> bool:
    """Whether a factor's labels stand for numbers, as ordered numbers do."""
    return Factor(np.zeros(0, int), value.levels, value.kind).numeric


def columns_of(value: SqlValue) -> list[str]:
    """A value as numbers, with 1 for true."""
    if isinstance(value, Numbers):
        return value.columns
    if isinstance(value, Codes) and value.kind == "logical":
        return [double(value.sql)]
    if isinstance(value, Codes) and is_numeric(value):
        found = numbers(Factor(np.arange(len(value.levels)), value.levels, value.kind))
        return [double(switch(value.sql, ((str(code), number(each)) for code, each in enumerate(found))))]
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
        sql = _position_of_text(held, levels)
    elif isinstance(held, Numbers):
        sql = _position_of_number(query, held, levels)
    else:
        raise PyldaError("it takes a constant for a factor")
    return Codes(query.named(sql), list(levels), value.kind if isinstance(value, Labels) else "number")


def _position_of_text(text: str, levels: Sequence[Hashable]) -> str:
    branches = [(is_label(text, label(level)), str(code)) for code, level in enumerate(levels)]
    # Engines and files spell logicals in many ways.
    for code, spellings in zip(match_labels([False, True], levels), _LOGICALS, strict=True):
        branches += [(f"{text} IN {spellings}", str(code))] * (code >= 0)
    return switch("TRUE", branches)


def _position_of_number(query: Query, held: Numbers, levels: Sequence[Hashable]) -> str:
    values = [level if isinstance(level, int) else pd.to_numeric(str(level), "coerce") for level in levels]
    found = [(code, value) for code, value in enumerate(values) if value == value]
    x = as_typed(query, query.named(held.columns[0]), np.array([float(value) for _, value in found]))
    if held.whole and any(isinstance(value, int | np.integer) and abs(int(value)) >= 2**53 for _, value in found):
        return switch(held.whole, ((string(str(value)), str(code)) for code, value in found))
    if all(value % 1 == 0 for _, value in found):
        return switch(x, ((number(value), str(code)) for code, value in found))
    # Numbers that print alike, such as 0.1 + 0.2 and 0.3, are one level.
    near = ((f"ABS({x} - {number(value)}) <= {number(5e-15 * abs(value))}", str(code)) for code, value in found)
    return switch("TRUE", near)
