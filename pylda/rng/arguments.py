"""Checks of the arguments of R's random calls."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pylda.errors import PyldaError, check_count, listing
from pylda.inputs.factors import Factor, as_factor, as_vector, in_order
from pylda.inputs.frames import open_frame

MAX_DRAWS = 10**9
MAX_ITEMS = 45 * 10**14  # R's own limit


def count(name: str, value: Any) -> int:
    """How many to draw. As in R, a fraction is dropped."""
    fractional = isinstance(value, float | np.floating) and np.isfinite(value)
    return check_count(name, value // 1 if fractional else value, 0, MAX_DRAWS)


def share(name: str, value: float) -> float:
    if not isinstance(value, Real) or not 0 < value <= 1:
        raise PyldaError(f"{name} must be a share above 0 and at most 1, such as 0.8, not {value!r}")
    return float(value)


def numbers(name: str, values: object) -> np.ndarray:
    try:
        found = np.asarray(values, float)
    except (TypeError, ValueError):
        raise PyldaError(f"{name} must be a number, or an array of numbers") from None
    if not found.size or not np.isfinite(found).all():
        raise PyldaError(f"{name} must have at least one number, and none that is missing or infinite")
    return found


def matrix(name: str, values: object) -> np.ndarray:
    try:
        found = np.asarray(values, float)
    except (TypeError, ValueError):
        found = np.empty(0)
    if found.ndim != 2 or not found.shape[1]:
        raise PyldaError(f"{name} must be a matrix of numbers, such as a prediction's posterior")
    return found


def recycled(name: str, values: object, n: int) -> np.ndarray:
    """One number, or else `n` of them by repeating the vector."""
    found = numbers(name, values).ravel(order="F")
    return found if len(found) == 1 else np.resize(found, n)


def weights(prob: object, n: int, needed: int) -> np.ndarray:
    """A weight for each of `n` items, of which `needed` are above zero."""
    found = numbers("prob", prob).ravel(order="F")
    if len(found) != n:
        raise PyldaError(f"prob has {len(found):,} weights, but x has {n:,} items")
    if (found < 0).any():
        raise PyldaError("prob must not be negative")
    if (positive := np.count_nonzero(found)) < max(needed, 1):
        raise PyldaError(f"prob has {positive:,} weights above zero, but this sample needs {max(needed, 1):,}")
    return found


def items(x: object) -> range | np.ndarray | pd.Categorical:
    """What `sample` draws from."""
    if isinstance(x, Real):
        raise PyldaError(
            f"sample needs the items, not the number {x}. Write range({x}) for positions, which count from 0, "
            f"or range(1, {x + 1}) for R's own numbers"
        )
    if isinstance(x, range):
        if x[MAX_ITEMS:]:
            raise PyldaError(f"x must have at most {MAX_ITEMS:,} items")
        return x
    if isinstance(x, pd.DataFrame):
        raise PyldaError("x must be a vector. To draw rows, write data.iloc[r.sample(range(len(data)), size)]")
    vector = as_vector(x, "x")
    if isinstance(vector, Factor):
        return pd.Categorical.from_codes(vector.codes, vector.levels)
    return vector if isinstance(vector, pd.Categorical) else np.asarray(vector)


def column(data: object, name: str) -> object:
    if (frame := open_frame(data, "data")) is None:
        raise PyldaError(f"data is not a data frame, so it has no column {name!r}. Give strata as a vector")
    if name not in frame.names:
        raise PyldaError(f"data has no column {name!r}. Its columns are {listing(frame.names)}")
    return frame.column(name)


def outcome(name: str, values: object) -> Factor:
    """The vector by which a split is stratified."""
    y = in_order(as_factor(values, name))._replace(name=name)
    if len(y.codes) < 2:
        raise PyldaError(f"{name!r} must have at least two values, one for each row")
    if missing := np.count_nonzero(y.codes < 0):
        raise PyldaError(f"{name!r} is missing in {missing:,} rows. Drop those rows before the split, here and in R")
    return y
