"""What an expression evaluates to: numbers, a factor or a matrix."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pylda.errors import PyldaError
from pylda.inputs.factors import Factor, as_factor
from pylda.inputs.labels import label


class Matrix(NamedTuple):
    """Two or more columns of numbers. R appends each one's suffix to the expression to name it."""

    numbers: np.ndarray
    suffixes: tuple[str, ...]


# A constant is a vector of length one, and a logical vector is a factor, since it may have missing values.
Value: TypeAlias = np.ndarray | Factor | Matrix


def matrix(numbers: np.ndarray, suffixes: tuple[str, ...] = ()) -> Value:
    """Columns of numbers as a value. One column is a vector, and columns without names are numbered."""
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


def blank_rows(missing: Iterable[np.ndarray], n: int) -> np.ndarray:
    """The positions of the rows that every column lacks, given where each is missing. Constants are passed over.

    A single column makes no row blank: its gap is all that ``is.na(x)`` is there to tell.
    """
    masks = [mask for mask in missing if len(mask) == n]
    return np.flatnonzero(np.all(masks, axis=0) & (len(masks) > 1))


def lookup(numbers: ArrayLike, factor: Factor) -> np.ndarray:
    """Each row's number, given one for each level."""
    return np.append(np.asarray(numbers, dtype=float), np.nan)[factor.codes]


def as_read(factor: Factor) -> np.ndarray | Factor:
    """Numbers as floats, unless those could not tell them apart: integers beyond 2^53 stay labels, for `factor`."""
    if factor.kind != "number" or any(type(level) is int and abs(level) > 2**53 for level in factor.levels):
        return factor
    return lookup(factor.levels, factor)


def is_huge(value: Value) -> bool:
    """Whether a value is numbers that `as_read` left as labels."""
    return isinstance(value, Factor) and value.kind == "number"


def not_numbers(factor: Factor, advice: str = "") -> PyldaError:
    """The error for labels where numbers belong. It shows a value that explains why, if there is one."""
    if factor.kind == "date":
        return PyldaError(f"{factor.name!r} holds dates or times. Add a column of numbers, such as days since a start")
    texts = [level for level in factor.levels[:10_000] if isinstance(level, str)]
    unreadable = [text for text, number in zip(texts, pd.to_numeric(texts, "coerce"), strict=True) if number != number]
    subject = repr(factor.name) if factor.name else "it"
    example = "".join(f", such as {label(level)!r}" for level in (unreadable or texts or factor.levels)[:1])
    if factor.declared:
        return PyldaError(f"{subject} holds categories, not numbers{example}. {advice}".rstrip(". "))
    return PyldaError(
        f"{subject} holds text, not numbers{example}. If these are numbers, convert them: see the decimal, "
        f"thousands, na_values and skiprows arguments of pd.read_csv, or pd.to_numeric. {advice}".rstrip(". ")
    )


def numbers(value: Value) -> np.ndarray:
    """A value as float64, with 1 for true."""
    if not isinstance(value, Factor):
        return rows_of(value).astype(float, copy=False)
    if not value.numeric:
        raise not_numbers(value)
    return lookup(value.levels, value)


def single(value: Value) -> np.ndarray | Factor:
    """A value that must be one column."""
    if isinstance(value, Matrix):
        raise PyldaError(f"expected one column, not {len(value.suffixes)}")
    return value


def vector(value: Value) -> np.ndarray:
    """One column, as float64."""
    return numbers(single(value))


def labels(value: Value) -> Factor:
    """One column, as a factor."""
    return as_factor(single(value), "")


def scalar(value: Value, argument: str) -> float:
    """An argument that must be one finite number."""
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


def is_labels(value: Value) -> bool:
    """Whether a value holds labels, as opposed to numbers or true and false."""
    return isinstance(value, Factor) and value.kind not in ("logical", "number")


def rises(value: Value) -> bool:
    """Whether a value is numbers, or ordered numbers in their natural order."""
    return not isinstance(value, Factor) or (value.numeric and value.levels == sorted(value.levels))


def is_whole(value: Value) -> bool:
    """Whether a value is stored as integers, which may be too large for a float to tell apart."""
    return isinstance(value, np.ndarray) and value.dtype.kind in "iu"


def is_float32(value: Value) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.float32
