"""Numbers and levels, spelt as R spells them."""

import math
from typing import Any

import numpy as np
import pandas as pd

from pylda.errors import check_count

_NOT_FINITE = {"nan": "NaN", "inf": "Inf", "-inf": "-Inf"}


def format_numbers(values: Any, digits: int = 7) -> list[str]:
    """Format a vector as R's ``format`` does: one notation, common decimals and a common width.

    Parameters
    ----------
    values : sequence of numbers
        Integers print whole. None and ``pd.NA`` print as ``NA``, and a float NaN as ``NaN``.
    digits : int
        The significant digits that the most demanding element gets.

    Examples
    --------
    >>> format_numbers([1.5, 100, None])
    ['  1.5', '100.0', '   NA']
    >>> format_numbers([1e-10, 1 / 3], digits=3)
    ['1.00e-10', '3.33e-01']
    """
    digits = check_count("digits", digits, most=22)
    values = values.tolist() if hasattr(values, "tolist") else list(values)
    present = [value for value in values if value is not None and value is not pd.NA]
    if all(isinstance(value, int | np.integer) for value in present):
        notation = "d"
    else:
        notation = _notation({float(value) for value in present if math.isfinite(value)}, digits)
    # Adding 0 turns -0.0 into 0.0.
    texts = ["NA" if value is None or value is pd.NA else format(value + 0, notation) for value in values]
    texts = [_NOT_FINITE.get(text.lstrip(), text) for text in texts]
    width = max(map(len, texts), default=0)
    return [text.rjust(width) for text in texts]


def _notation(values: set[float], digits: int) -> str:
    """The format that shows each value to `digits`, less trailing zeros: fixed, unless scientific is narrower."""
    if not values:
        return ".0f"
    decimals, significant, exponent_width = 0, 1, 4
    for value in values:
        mantissa, _, exponent = f"{abs(value):.{digits - 1}e}".partition("e")
        needed = len(mantissa.replace(".", "").rstrip("0"))
        significant = max(significant, needed)
        decimals = max(decimals, needed - 1 - int(exponent))
        exponent_width = max(exponent_width, 1 + len(exponent))
    low, high = min(values), max(values)
    # R leaves room for 9.99999996 to round up to 10, even if the other values' decimals stop it from doing so.
    ends = [float(f"{end:.{digits}g}") if abs(end) < 10**digits else end for end in (low, high)]
    fixed_width = max(len(f"{end + 0:.{decimals}f}") for end in ends)
    scientific_width = (low < 0) + significant + (significant > 1) + exponent_width
    return f"{fixed_width}.{decimals}f" if fixed_width <= scientific_width else f"{scientific_width}.{significant - 1}e"
