"""The formula language's functions of numbers, in SQL.

Each takes named values. Outside a function's domain DuckDB raises an error and SQLite gives NULL, so the domains are
spelt out here, and give what numpy gives, with NULL for NaN.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from pylda.export.sql.query import INFINITY, Query, case, number
from pylda.formula.bases import State


def known(x: str) -> str:
    """NULL in place of NaN, which DuckDB takes to be the largest number."""
    return case([(f"{x} <= {INFINITY}", x)])


def _logarithm(function: str, x: str) -> str:
    return case([(f"{x} > 0", f"{function}({x})"), (f"{x} = 0", number(-math.inf))])


def _where_finite(function: str) -> Callable[[str], str]:
    return lambda x: case([(f"ABS({x}) < {INFINITY}", f"{function}({x})")])


OF_ONE_NUMBER: dict[str, Callable[[str], str]] = {
    "log1p": lambda x: _logarithm("LN", f"(1 + {x})"),
    "exp": "EXP({})".format,
    "sqrt": lambda x: case([(f"{x} >= 0", f"SQRT({x})")]),
    "abs": "ABS({})".format,
    "floor": "FLOOR({})".format,
    "ceiling": "CEIL({})".format,
    "sin": _where_finite("SIN"),
    "cos": _where_finite("COS"),
    "tan": _where_finite("TAN"),
    "asin": lambda x: case([(f"ABS({x}) <= 1", f"ASIN({x})")]),
}


def logarithm(query: Query, x: str, base: str | None = None) -> str:
    if base is None:
        return _logarithm("LN", x)
    found = query.named(divide(query.named(_logarithm("LN", x)), query.named(_logarithm("LN", base))))
    if base not in (number(2), number(10)):
        return found
    # The logarithm of 1000 must be 3, or its floor is 2.
    return case([(f"POWER({base}, ROUND({found})) = {x}", f"ROUND({found})")], found)


def divide(a: str, b: str) -> str:
    return case([(f"{b} = 0", f"{a} * {INFINITY}")], f"{a} / {b}")


def remainder(query: Query, a: str, b: str) -> str:
    """R's ``%%`` has the sign of the divisor, and SQL's MOD that of the dividend."""
    rest = query.named(f"MOD({a}, NULLIF({b}, 0))")
    return case([(f"{rest} <> 0 AND ({rest} < 0) <> ({b} < 0)", f"{rest} + {b}")], rest)


def quotient(query: Query, a: str, b: str) -> str:
    rest = query.named(remainder(query, a, b))
    return case([(f"{b} = 0", f"{a} * {INFINITY}")], f"ROUND(({a} - {rest}) / {b})")


def rounded(query: Query, x: str, digits: float) -> str:
    """R's rule: the nearer of the two candidates as floats, and at a tie the even one."""
    unit, size = number(10.0 ** round(np.clip(digits, -300, 300))), f"ABS({x})"
    steps = query.named(f"FLOOR({size} * {unit})")
    down, up = query.named(f"{steps} / {unit}"), query.named(f"CEIL({size} * {unit}) / {unit}")
    below, above = f"{size} - {down}", f"{up} - {size}"
    nearer = case([(f"{below} < {above} OR ({below} = {above} AND MOD({steps}, 2) = 0)", down)], up)
    return case([(f"{steps} < 1e15", f"SIGN({x}) * {nearer}")], x)


def extreme(relation: str, a: str, b: str, ignore_missing: bool) -> str:
    """The one of two numbers that has this `relation`, ``<=`` or ``>=``, to the other."""
    otherwise = f"COALESCE({a}, {b})" if ignore_missing else None
    return case([(f"{a} {relation} {b}", a), (f"{b} {relation} {a}", b)], otherwise)


def polynomials(query: Query, x: str, state: State) -> list[str]:
    """``poly``, by its three-term recurrence."""
    shifts, norms = state["alpha"], state["squared_norms"]
    z = query.named(f"({x} - {number(state['centre'])}) / {number(state['range'])}")
    monic = ["1e0"]
    for k in range(len(shifts)):
        earlier = f" - {number(norms[k] / norms[k - 1])} * {monic[-2]}" if k else ""
        monic.append(query.named(f"({z} - {number(shifts[k])}) * {monic[-1]}{earlier}"))
    return [f"({monic[k]} / {number(norms[k] ** 0.5)})" for k in range(1, len(monic))]


def splines(query: Query, x: str, knots: np.ndarray, weights: np.ndarray, degree: int, natural: bool) -> list[str]:
    """Combinations of B-splines, as a polynomial between each two knots. Natural ones go on as straight lines."""
    from scipy.interpolate import BSpline

    basis, starts = BSpline(knots, weights, degree), np.unique(knots).tolist()

    def taylor(start: float, order: int) -> list[str]:
        gap = query.named(f"{x} - {number(start)}")
        coefficients = [basis(start, nu=k) / math.factorial(k) for k in range(order + 1)]
        columns = list(map(number, coefficients.pop()))
        for lower in reversed(coefficients):  # Horner's rule
            columns = [
                f"({query.short(higher)} * {gap} + {number(c)})" for higher, c in zip(columns, lower, strict=True)
            ]
        return columns

    pieces = [(f"{x} < {number(end)}", taylor(start, degree)) for start, end in pairwise(starts)]
    if natural:
        pieces.insert(0, (f"{x} < {number(starts[0])}", taylor(starts[0], 1)))
    last = taylor(starts[-1], 1) if natural else pieces[-1][1]
    return [case([(within, columns[j]) for within, columns in pieces], last[j]) for j in range(len(last))]
