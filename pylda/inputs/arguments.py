"""Numbers, flags and seeds, as users give them."""

import numbers
from typing import Any, TypeAlias

import numpy as np

from pylda.errors import PyldaError

Seed: TypeAlias = int | np.random.Generator | None


def read_number(argument: str, value: object, low: float, high: float, meaning: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not low <= float(value) <= high:
        raise PyldaError(f"{argument} must be {meaning}, not {value!r}")
    return float(value)


def read_flag(argument: str, value: object) -> bool:
    if not isinstance(value, numbers.Integral | np.bool_) or value not in (0, 1):
        raise PyldaError(f"{argument} must be True or False, not {value!r}")
    return bool(value)


def read_seed(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise PyldaError(f"seed must be a non-negative integer or a numpy Generator, not {seed!r}") from None
