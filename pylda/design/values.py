"""What an expression evaluates to (numbers, a factor or a matrix), and R's operators on those."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pylda.design.factors import Factor, as_factor, collation, label, logical, recode
from pylda.errors import PyldaError

MAX_SEQUENCE = 1_000_000


class Matrix(NamedTuple):
    """Two or more columns of numbers. R appends each one's suffix to the expression to name it."""

    numbers: np.ndarray
    suffixes: tuple[str, ...]


# A constant is a vector of length one, and a logical vector is a factor, since it may have missing values.
Value: TypeAlias = np.ndarray | Factor | Matrix


def matrix(numbers: np.ndarray, suffixes: tuple[str, ...] = ()) -> Value:
    if numbers.shape[1] == 1:
        return numbers[:, 0]
    return Matrix(numbers, suffixes if any(suffixes) else tuple(str(j + 1) for j in range(numbers.shape[1])))


def rows_of(value: Value) -> np.ndarray:
    """The array that has a row for each of the value's."""
    return value if isinstance(value, np.ndarray) else value[0]


def is_missing(value: Value, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    array = rows_of(value)[rows]
    if isinstance(value, Factor):
        return array < 0
    return np.isnan(array).any(axis=1) if array.ndim == 2 else np.isnan(array)


def lookup(numbers: Any, factor: Factor) -> np.ndarray:
    """Each row's number, given one for each level."""
    return np.append(np.asarray(numbers, dtype=float), np.nan)[factor.codes]


def not_numbers(factor: Factor, advice: str = "") -> PyldaError:
    """The error for labels where numbers belong. It shows a value that explains why, if there is one."""
    if factor.kind == "date":
        return PyldaError(f"{factor.name!r} holds dates or times. Add a column of numbers, such as days since a start")
    texts = [level for level in factor.levels[:10_000] if isinstance(level, str)]
    unreadable = [text for text, number in zip(texts, pd.to_numeric(texts, "coerce"), strict=True) if number != number]
    example = "".join(f", such as {label(level)!r}" for level in (unreadable or texts or factor.levels)[:1])
    if factor.declared:
        return PyldaError(f"{factor.name!r} holds categories, not numbers{example}. {advice}".rstrip(". "))
    return PyldaError(
        f"{factor.name!r} holds text, not numbers{example}. If these are numbers, convert them: see the decimal, "
        f"thousands, na_values and skiprows arguments of pd.read_csv, or pd.to_numeric. {advice}".rstrip(". ")
    )


def numbers(value: Value) -> np.ndarray:
    """A value as float64, with 1 for true."""
    if not isinstance(value, Factor):
        return rows_of(value).astype(float, copy=False)
    if value.kind not in ("logical", "number"):
        raise not_numbers(value)
    return lookup(value.levels, value)


def single(value: Value) -> np.ndarray | Factor:
    if isinstance(value, Matrix):
        raise PyldaError(f"expected one column, not {len(value.suffixes)}")
    return value


def vector(value: Value) -> np.ndarray:
    return numbers(single(value))


def labels(value: Value) -> Factor:
    return as_factor(single(value), "")


def scalar(value: Value, argument: str) -> float:
    found = numbers(value)
    if found.shape != (1,) or not np.isfinite(found[0]):
        raise PyldaError(f"{argument} must be a single value")
    return float(found[0])


def common_length(*values: Value) -> int:
    """Unlike in R, only a single value is recycled: anything else is nearly always a mistake."""
    lengths = {len(rows_of(value)) for value in values} - {1}
    if len(lengths) > 1:
        raise PyldaError(f"the lengths differ: {sorted(lengths)}. To test for any of several values, use %in%")
    return lengths.pop() if lengths else 1


def elementwise(operation: Callable[..., np.ndarray], *values: Value) -> Value:
    common_length(*values)
    matrices = [value for value in values if isinstance(value, Matrix)]
    if not matrices:
        return operation(*map(numbers, values))
    if len({len(each.suffixes) for each in matrices}) > 1:
        raise PyldaError("the matrices have different numbers of columns")
    return Matrix(operation(*(numbers(value).T for value in values)).T, matrices[0].suffixes)


def _is_labels(value: Value) -> bool:
    return isinstance(value, Factor) and value.kind != "logical"


def _ranks(left: Factor, right: Factor, equality: bool) -> tuple[np.ndarray, np.ndarray]:
    """Numbers that compare as these labels do."""
    if "date" in (left.kind, right.kind) and "number" not in (left.kind, right.kind):
        try:
            times = [pd.to_datetime(side.levels, format="ISO8601").tz_localize(None) for side in (left, right)]
        except (TypeError, ValueError):
            raise PyldaError("compare a date with text such as '2005-01-31'") from None
        return lookup(times[0].as_unit("us").asi8, left), lookup(times[1].as_unit("us").asi8, right)
    if equality:
        matched = recode(right._replace(codes=np.arange(len(right.levels))), left.levels, strict=False)
        return lookup(range(len(left.levels)), left), lookup(matched.codes, right)
    if "ordered" in (left.kind, right.kind):
        order = left.levels if left.kind == "ordered" else right.levels
    elif left.kind == right.kind == "text":
        order = sorted({*left.levels, *right.levels}, key=collation)
    else:
        raise not_numbers(right if left.kind in ("number", "logical") else left)
    return lookup(range(len(order)), recode(left, order)), lookup(range(len(order)), recode(right, order))


def _compare(relation: np.ufunc, left: Value, right: Value) -> Value:
    if _is_labels(left) or _is_labels(right):
        left, right = _ranks(labels(left), labels(right), equality=relation in (np.equal, np.not_equal))
    a, b = vector(left), vector(right)
    return logical(relation(a, b), np.isnan(a) | np.isnan(b))


def _connect(decisive: bool, left: Value, right: Value) -> Value:
    """R's | and &: one side that is `decisive` settles the answer, even if the other is missing."""
    a, b = vector(left), vector(right)
    settled = (abs(a) > 0) | (abs(b) > 0) if decisive else (a == 0) | (b == 0)
    return logical(settled == decisive, (np.isnan(a) | np.isnan(b)) & ~settled)


def _member(left: Value, right: Value) -> Value:
    if _is_labels(left) or _is_labels(right):
        a, b = _ranks(labels(left), labels(right), equality=True)
    else:
        a, b = vector(left), vector(right)
    return logical(np.isin(a, b) | (np.isnan(a) & np.isnan(b).any()))


def _sequence(left: Value, right: Value) -> Value:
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
_RELATIONS: dict[str, np.ufunc] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


def operate(operator: str, left: Value, right: Value) -> Value:
    if operator in _ARITHMETIC:
        return elementwise(_ARITHMETIC[operator], left, right)
    if operator == "%in%":
        return _member(left, right)
    if operator == ":":
        return _sequence(left, right)
    if operator == "~":
        raise PyldaError("'~' belongs only between the response and the predictors")
    common_length(left, right)
    if operator in _RELATIONS:
        return _compare(_RELATIONS[operator], left, right)
    return _connect(operator == "|", left, right)


PREFIX: dict[str, Callable[[Value], Value]] = {
    "(": lambda value: value,
    "+": partial(elementwise, np.positive),
    "-": partial(elementwise, np.negative),
    "!": lambda value: _compare(np.equal, vector(value), np.zeros(1)),
}
