"""The formula language's functions of numbers, in SQL.

Each takes named values, and gives what numpy gives, with NULL for NaN. An error would cost every row its score, so
domains are spelt out, outside which DuckDB and PostgreSQL raise one, and so are overflow and underflow, at which
PostgreSQL does.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from pylda.export.sql.query import INFINITY, LARGEST, Query, case, number
from pylda.formula.bases import State

# The logarithm of nearly the largest float.
_LOG_RANGE = 709


def known(x: str) -> str:
    """NULL in place of NaN."""
    return case([(f"{x} <= {INFINITY}", x)])


def _in_range(log_size: str, value: str, sign: str = "1") -> list[tuple[str, str]]:
    """The branches that give a value, or 0 or infinity where the logarithm of its size says that no float holds it."""
    beyond = [(f"{log_size} < 0", "0"), (f"{log_size} <= {INFINITY}", f"{sign} * {INFINITY}")]
    return [(f"ABS({log_size}) < {_LOG_RANGE}", value), *beyond]


def _logarithm(function: str, x: str) -> str:
    return case([(f"{x} > 0", f"{function}({x})"), (f"{x} = 0", number(-math.inf))])


def _where_finite(function: str) -> Callable[[str], str]:
    return lambda x: case([(f"ABS({x}) < {LARGEST}", f"{function}({x})")])


OF_ONE_NUMBER: dict[str, Callable[[str], str]] = {
    "log1p": lambda x: _logarithm("LN", f"(1 + {x})"),
    "exp": lambda x: case(_in_range(x, f"EXP({x})")),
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
    return case([(f"{power(base, f'ROUND({found})')} = {x}", f"ROUND({found})")], found)


def times(a: str, b: str) -> str:
    sized = _in_range(f"LN(ABS({a})) + LN(ABS({b}))", f"{a} * {b}", f"SIGN({a}) * SIGN({b})")
    return case([(f"{a} = 0 OR {b} = 0", f"{a} * {b}"), *sized])


def divide(a: str, b: str) -> str:
    sized = _in_range(f"LN(ABS({a})) - LN(ABS({b}))", f"{a} / {b}", f"SIGN({a}) * SIGN({b})")
    return case([(f"{b} = 0", f"{a} * {INFINITY}"), (f"{a} = 0", f"{a} / {b}"), *sized])


def power(a: str, b: str) -> str:
    special = [
        (f"{b} = 0", "1"),
        (f"{a} = 0", case([(f"{b} < 0", INFINITY), (f"{b} <= {INFINITY}", "0")])),
        (f"{a} < 0 AND {b} <> FLOOR({b})", "NULL"),
    ]
    return case([*special, *_in_range(f"{b} * LN(ABS({a}))", f"POWER({a}, {b})", f"POWER(SIGN({a}), {b})")])


def remainder(query: Query, a: str, b: str) -> str:
    """R's ``%%``, which has the sign of the divisor. PostgreSQL has no MOD for floats."""
    whole = query.named(f"FLOOR({divide(a, b)})")
    # Veltkamp's split of the divisor into halves, whose multiples are exact.
    high = query.named(f"{b} * {number(2**27 + 1)} - ({b} * {number(2**27 + 1)} - {b})")
    rest = query.named(case([(f"ABS({a}) < 1e300", f"{a} - {whole} * {high} - {whole} * ({b} - {high})")]))
    return case([(f"SIGN({rest}) * SIGN({b}) < 0", f"{rest} + {b}")], rest)


def quotient(query: Query, a: str, b: str) -> str:
    rest = query.named(remainder(query, a, b))
    return f"ROUND({divide(query.named(f'{a} - ' + case([(f'{b} = 0', '0')], rest)), b)})"


def rounded(query: Query, x: str, digits: float) -> str:
    """R's rule: the nearer of the two candidates as floats, and at a tie the even one."""
    scale = 10.0 ** round(np.clip(digits, -300, 300))
    unit, size = number(scale), query.named(case([(f"ABS({x}) < {number(1e15 / scale)}", f"ABS({x})")]))
    steps = query.named(f"FLOOR({size} * {unit})")
    down, up = query.named(f"{steps} / {unit}"), query.named(f"CEIL({size} * {unit}) / {unit}")
    below, above = f"{size} - {down}", f"{up} - {size}"
    nearer = case([(f"{below} < {above} OR ({below} = {above} AND 2 * FLOOR({steps} / 2) = {steps})", down)], up)
    return case([(f"{size} IS NOT NULL", f"SIGN({x}) * {nearer}")], x)


def extreme(relation: str, a: str, b: str, ignore_missing: bool) -> str:
    """The one of two numbers that has this `relation`, ``<=`` or ``>=``, to the other."""
    otherwise = f"COALESCE({a}, {b})" if ignore_missing else None
    return case([(f"{a} {relation} {b}", a), (f"{b} {relation} {a}", b)], otherwise)


def _moderate(query: Query, x: str, degree: int, unit: float) -> str:
    """A number of which a polynomial is to be taken: 0 if it is nothing beside its unit, and NULL if that overflows."""
    least, most = (number(min(unit * 10 ** (size / max(degree, 1)), 1e308)) for size in (-150, 290))
    return query.named(case([(f"ABS({x}) < {least}", "0"), (f"ABS({x}) < {most}", x)]))


def polynomials(query: Query, x: str, state: State) -> list[str]:
    """``poly``, by its three-term recurrence."""
    shifts, norms = state["alpha"], state["squared_norms"]
    gap = _moderate(query, query.named(f"{x} - {number(state['centre'])}"), len(shifts), state["range"])
    z = query.named(f"{gap} / {number(state['range'])}")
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
        gap = _moderate(query, query.named(f"{x} - {number(start)}"), order, np.ptp(knots))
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
