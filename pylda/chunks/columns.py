"""A few rows or columns that are kept from chunks, and how those of two chunks join."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd

from pylda.data.reader import Reader
from pylda.errors import PyldaError
from pylda.inputs.factors import Factor, as_factor, recode, used_levels
from pylda.inputs.values import Matrix, is_huge, is_missing, lookup

Column: TypeAlias = np.ndarray | Factor
# For each column that has any value: what it holds, and the first chunk that showed it.
Kinds: TypeAlias = dict[str, tuple[str, str]]

_HOLDS = {"number": "numbers", "logical": "true and false", "date": "dates", "ordered": "ordered labels"}


def columns_of(reader: Reader) -> dict[str, Column]:
    """The columns of a chunk that were read."""
    read = reader.columns().items()
    return {name: value for name, value in read if name not in reader.outside and not isinstance(value, Matrix)}


def take(column: Column, rows: np.ndarray) -> Column:
    if isinstance(column, np.ndarray):
        return column[rows]
    taken = column._replace(codes=column.codes[rows])
    return taken if taken.declared else taken.keeping(used_levels(taken))


def kinds_of(columns: Mapping[str, Column], where: str) -> Kinds:
    """A column with no values has no kind: a reader gives it any dtype."""
    return {
        name: (_HOLDS.get(column.kind, "labels") if isinstance(column, Factor) else "numbers", where)
        for name, column in columns.items()
        if not (is_missing(column, np.zeros(1, int))[0] and is_missing(column).all())
    }


def same_kinds(a: Kinds, b: Kinds) -> Kinds:
    for name in a.keys() & b.keys():
        if a[name][0] != b[name][0]:
            raise PyldaError(
                f"{name!r} holds {' in '.join(a[name])}, but {' in '.join(b[name])}. Correct the odd values, or give "
                "the reader a dtype for this column"
            )
    return b | a


def join(name: str, values: list[Column]) -> Column:
    """One column from pieces of the same kind, some of which may have no values."""
    if any(map(is_huge, values)):  # Floats would merge them.
        values = [as_factor(part, name) for part in values]
    arrays = [part for part in values if isinstance(part, np.ndarray)]
    factors = [part for part in values if isinstance(part, Factor) and part.levels]
    if not factors or any(not np.isnan(array).all() for array in arrays):
        return np.concatenate([lookup(part.levels, part) if isinstance(part, Factor) else part for part in values])
    levels = _all_levels(name, factors)
    codes = [recode(part, levels).codes if isinstance(part, Factor) else np.full(len(part), -1) for part in values]
    dtype = factors[0].dtype if all(str(factor.dtype) == str(factors[0].dtype) for factor in factors) else None
    return factors[0]._replace(codes=np.concatenate(codes), levels=levels, dtype=dtype)


def _all_levels(name: str, factors: list[Factor]) -> list[object]:
    levels = list(dict.fromkeys(level for factor in factors for level in factor.levels))
    if all(factor.levels == levels for factor in factors) or not factors[0].declared:
        return levels
    if factors[0].kind == "ordered":
        raise PyldaError(f"{name!r} has other ordered categories in one chunk than in another. Give them one dtype")
    # Categories that differ between chunks were found by pandas, which sorts them, and not chosen by the user.
    return pd.Categorical(levels).categories.tolist()
