"""R's operators on values: arithmetic, comparisons, logic, sequences and the choice of columns."""

import datetime
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np
import pandas as pd

from pylda.errors import PyldaError, listing
from pylda.inputs.factors import Factor, logical, recode
from pylda.inputs.labels import collation, label, match_labels
from pylda.inputs.values import (
    Value,
    common_length,
    elementwise,
    is_float32,
    is_huge,
    is_labels,
    is_whole,
    labels,
    lookup,
    not_numbers,
    rises,
    rows_of,
    scalar,
    vector,
)

MAX_SEQUENCE = 1_000_000

_TIMES = (datetime.date, datetime.time, datetime.timedelta, pd.Period, np.datetime64, np.timedelta64)


def _holds_times(factor: Factor) -> bool:
    return factor.kind == "date" or (bool(factor.levels) and isinstance(factor.levels[0], _TIMES))


def _as_times(factor: Factor, like: object) -> pd.Index:
    """A factor's levels as times of the same sort as `like`: durations, times of day, periods or dates."""
    levels = factor.levels
    if levels and not _holds_times(factor) and not isinstance(levels[0], str):
        raise TypeError("numbers are not times")
    if isinstance(like, datetime.timedelta | np.timedelta64):
        return pd.to_timedelta(levels)
    if isinstance(like, datetime.time):
        return pd.Index([datetime.time.fromisoformat(str(level)) for level in levels], dtype=object)
    if isinstance(like, pd.Period):
        return pd.PeriodIndex(levels, freq=like.freq)
    return pd.to_datetime(levels, format="ISO8601")


def _time_ranks(left: Factor, right: Factor) -> tuple[np.ndarray, np.ndarray]:
    """Numbers that compare as these times do. A time without a zone is read on the clock of the other side's zone."""
    like = (left if _holds_times(left) else right).levels[0]
    try:
        times = [_as_times(side, like) for side in (left, right)]
        if isinstance(times[0], pd.DatetimeIndex):
            both_zoned = all(side.tz is not None for side in times)
            times = [side.tz_convert(None) if both_zoned else side.tz_localize(None) for side in times]
        ranks, _ = times[0].append(times[1]).factorize(sort=True)
    except (TypeError, ValueError):
        raise PyldaError(f"compare a date or time with another, or with text such as {label(like)!r}") from None
    ranks = np.where(ranks < 0, np.nan, ranks)
    return lookup(ranks[: len(left.levels)], left), lookup(ranks[len(left.levels) :], right)


def _is_text(factor: Factor) -> bool:
    return bool(factor.levels) and isinstance(factor.levels[0], str)


def _equality_codes(left: Factor, right: Factor) -> tuple[np.ndarray, np.ndarray]:
    """Numbers that are equal where these labels are."""
    if _is_text(left) and not _is_text(right):  # Several texts may spell one value, so the text is what is looked up.
        return _equality_codes(right, left)[::-1]
    positions = match_labels(right.levels, left.levels)
    if left.kind == "logical" and _is_text(right) and max(positions) < 0:
        raise PyldaError(
            f"TRUE or FALSE is compared with text such as {right.levels[0]!r}, which is never equal to it. Write TRUE "
            "or FALSE for a boolean column, and a label in quotes for a column of text"
        )
    return lookup(range(len(left.levels)), left), lookup(positions, right)


def _label_ranks(left: Factor, right: Factor, equality: bool) -> tuple[np.ndarray, np.ndarray]:
    """Numbers that compare as these labels do."""
    if not all(side.levels and (side.codes >= 0).any() for side in (left, right)):  # There is nothing to compare.
        return np.where(left.codes < 0, np.nan, 0), np.where(right.codes < 0, np.nan, 0)
    if _holds_times(left) or _holds_times(right):
        return _time_ranks(left, right)
    if equality:
        return _equality_codes(left, right)
    if "ordered" in (left.kind, right.kind):
        order = left.levels if left.kind == "ordered" else right.levels
    elif left.kind == right.kind == "text":
        order = sorted({*left.levels, *right.levels}, key=collation)
    else:
        raise not_numbers(right if left.kind in ("number", "logical") else left)
    return lookup(range(len(order)), recode(left, order)), lookup(range(len(order)), recode(right, order))


def _as_float32(value: Value) -> np.ndarray:
    return rows_of(value) if is_float32(value) else vector(value).astype(np.float32)


def _comparable(left: Value, right: Value, equality: bool) -> tuple[np.ndarray, np.ndarray]:
    """Two arrays of numbers that compare as these values do, with NaN where a value is missing."""
    if (is_labels(left) or is_labels(right)) and not (rises(left) and rises(right)):
        return _label_ranks(labels(left), labels(right), equality)
    if equality and (is_huge(left) or is_huge(right)):
        return _label_ranks(labels(left), labels(right), equality)
    if is_whole(left) and is_whole(right):
        return rows_of(left), rows_of(right)
    if (is_float32(left) or is_float32(right)) and not (is_whole(left) or is_whole(right)):
        # The 5.1 in a float32 column is below the 5.1 that is typed, until that is rounded in the same way.
        return _as_float32(left), _as_float32(right)
    return vector(left), vector(right)


def _compare(operator: str, left: Value, right: Value) -> Value:
    common_length(left, right)
    a, b = _comparable(left, right, equality=operator in ("==", "!="))
    return logical(RELATIONS[operator](a, b), np.isnan(a) | np.isnan(b))


def compare_chain(operators: Sequence[str], sides: Sequence[Value]) -> Value:
    """Compare each side with the next, so that ``5 < a < 6`` means ``5 < a & a < 6``."""
    return reduce(partial(operate, "&"), map(_compare, operators, sides, sides[1:]))


def _connect(decisive: bool, left: Value, right: Value) -> Value:
    """R's | and &: one side that is `decisive` settles the answer, even if the other is missing."""
    common_length(left, right)
    a, b = _truth_codes(left), _truth_codes(right)
    settled = (a == decisive) | (b == decisive)
    return logical(settled == decisive, ((a < 0) | (b < 0)) & ~settled)


def _truth_codes(value: Value) -> np.ndarray:
    """1 for true, 0 for false and -1 for missing."""
    if isinstance(value, Factor) and value.kind == "logical" and len(value.levels) == 2:
        return value.codes
    x = vector(value)
    return logical(x != 0, np.isnan(x)).codes


def _member(left: Value, right: Value) -> Value:
    a, b = _comparable(left, right, equality=True)
    return logical(np.isin(a, b) | (np.isnan(a) & np.isnan(b).any()))


def _sequence(left: Value, right: Value) -> Value:
    if len(rows_of(left)) > 1 or len(rows_of(right)) > 1:
        raise PyldaError(
            "each end of a sequence a:b must be a single value. To join columns of numbers as groups, write "
            "factor(a):factor(b) or interaction(a, b)"
        )
    first, last = scalar(left, "each end of a:b"), scalar(right, "each end of a:b")
    if abs(last - first) >= MAX_SEQUENCE:
        raise PyldaError(f"the sequence is too long: the limit is {MAX_SEQUENCE:,}")
    return first + np.copysign(np.arange(int(abs(last - first) + 1e-10) + 1), last - first)


def _power(base: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    return base ** exponent.item() if exponent.size == 1 else base**exponent  # numpy squares a scalar power quickly.


_ARITHMETIC: dict[str, Callable[..., np.ndarray]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": _power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
RELATIONS: dict[str, np.ufunc] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
PREFIX: dict[str, Callable[[Value], Value]] = {
    "(": lambda value: value,
    "+": partial(elementwise, np.positive),
    "-": partial(elementwise, np.negative),
    "!": lambda value: _compare("==", vector(value), np.zeros(1)),
}


def operate(operator: str, left: Value, right: Value) -> Value:
    """Apply any binary operator but a comparison."""
    if operator in _ARITHMETIC:
        return elementwise(_ARITHMETIC[operator], left, right)
    if operator == "%in%":
        return _member(left, right)
    if operator == ":":
        return _sequence(left, right)
    if operator == "~":
        raise PyldaError("'~' belongs only between the response and the predictors")
    return _connect(operator == "|", left, right)


def pick_columns(index: Value, names: tuple[str, ...]) -> list[int]:
    """The positions, from 0, of the columns that R's index picks: by name, by mask, from 1, or all but some."""
    if isinstance(index, Factor) and (index.codes < 0).any():
        raise PyldaError("a column's name or position is missing")
    if isinstance(index, Factor) and index.kind == "logical":
        if len(index.codes) != len(names):
            raise PyldaError(f"there are {len(index.codes):,} true or false values for {len(names):,} columns")
        positions = index.codes.nonzero()[0].tolist()
    elif isinstance(index, Factor):
        wanted = [index.levels[code] for code in index.codes]
        positions = match_labels(wanted, names)
        if absent := [name for name, position in zip(wanted, positions, strict=True) if position < 0]:
            raise PyldaError(f"there is no column {listing(absent)}. The columns are {listing(names, most=20)}")
    else:
        positions = _counted_from_one(vector(index), len(names))
    if not positions:
        raise PyldaError("no column is chosen")
    if len(set(positions)) < len(positions):
        raise PyldaError("a column is chosen twice")
    return positions


def _counted_from_one(given: np.ndarray, count: int) -> list[int]:
    # R ignores a 0. Here it is more likely a position counted from 0, which would shift every other column.
    if (wrong := given[(given % 1 != 0) | (given == 0) | (abs(given) > count)]).size:
        raise PyldaError(
            f"there is no column {label(abs(wrong[0]))}. In a formula, columns count from 1 to {count:,}, as in R"
        )
    if (given > 0).all():
        return (given.astype(int) - 1).tolist()
    if (given > 0).any():
        raise PyldaError("positions must be all positive, to choose columns, or all negative, to leave them out")
    return np.delete(np.arange(count), -given.astype(int) - 1).tolist()
