"""A scoring form's log densities in SQL."""

from collections.abc import Sequence

import numpy as np

from pylda.core.scoring import ScoringForm
from pylda.errors import PyldaError
from pylda.export.sql.query import LARGEST, Query, case, number, total

# Beyond this, the engines take many seconds to plan the query.
MAX_COEFFICIENTS = 100_000
# So that their squares neither overflow nor underflow, a row is brought in to this many standard deviations, and a
# value that is this few from the centre is put on it.
_FARTHEST, _NEAREST = 1e100, 1e-30


def log_densities(query: Query, form: ScoringForm, x: Sequence[str]) -> list[str]:
    """Each group's log density at the design's columns `x`, but for a shared term. Any missing column gives NULL."""
    _check_size(form)
    z, complete = _centred(query, form, list(x))
    parts = [[query.combination(row, z, add)] for row, add in zip(form.coefficients, form.constants, strict=True)]
    scales = np.broadcast_to(form.scale, len(z))
    u = [
        each if scale == 1 else query.named(f"{each} / {number(scale)}") for each, scale in zip(z, scales, strict=True)
    ]
    outside = ""
    if form.basis is not None:
        whole, u = u, [query.named(query.combination(axis, u)) for axis in form.basis.T]
        residuals = (f"{own} - {query.combination(row, u)}" for own, row in zip(whole, form.basis, strict=True))
        outside = query.named(total([f"POWER({residual}, 2)" for residual in residuals]))
    for term in form.quadratics:
        for k, own in enumerate(term.whitenings):
            axes = own.coefficients(np.eye(own.rank)).T
            squares = [f"POWER({query.combination(axis, u, -axis @ term.means[k])}, 2)" for axis in axes]
            distance = total([*squares, f"{outside} / {number(term.outside_variances[k])}"] if outside else squares)
            distance = distance if term.df == np.inf else f"LN({number(term.df)} + {distance})"
            parts[k].append(f"{number(-term.weight / 2)} * {distance}")
    return [case([(complete, total(part))]) for part in parts]


def _check_size(form: ScoringForm) -> None:
    whitenings = [own for term in form.quadratics for own in term.whitenings]
    count = np.count_nonzero(form.coefficients) + (0 if form.basis is None else 2 * form.basis.size)
    count += sum(own.rank * (own.rank + 1) // 2 if own.upper else own.rank * len(own.matrix) for own in whitenings)
    if count > MAX_COEFFICIENTS:
        raise PyldaError(
            f"The query would have {count:,} coefficients, and the limit is {MAX_COEFFICIENTS:,}. "
            "Fit fewer variables, as select= does"
        )


def _centred(query: Query, form: ScoringForm, x: list[str]) -> tuple[list[str], str]:
    """The form's z, safe to square, and a test that all of it is finite."""
    for j, origin, width in zip(*form.asinh or (), strict=True):
        gap = query.named(f"{x[j]} - {number(origin)}")
        far = f"SIGN({gap}) * (LN(ABS({gap})) + {number(np.log(2 / width))})"  # where the quotient might overflow
        x[j] = case([(f"ABS({gap}) < {number(width * 1e20)}", f"ASINH({gap} / {number(width)})")], far)
    gaps = [query.named(f"{column} - {number(middle)}") for column, middle in zip(x, form.centre, strict=True)]
    for j, (gap, reach) in enumerate(zip(gaps, np.broadcast_to(form.reach, len(x)), strict=True)):
        if reach < np.inf:
            beyond = f"ABS({gap}) < {LARGEST}", f"SIGN({gap}) * {number(reach)}"
            gaps[j] = query.named(case([(f"ABS({gap}) <= {number(reach)}", gap), beyond]))
    units = np.abs(form.coefficients).max(axis=0)  # the most that multiplies each column
    for own in (own for term in form.quadratics for own in term.whitenings):
        most = np.abs(own.coefficients(np.eye(own.rank))).max(axis=1) if form.basis is None else 1
        units = np.maximum(units, most / form.scale)
    units = units.clip(1e-200)
    farthest, nearest = (_FARTHEST / units).clip(1e4), (_NEAREST / units).clip(max=1)
    pairs = zip(gaps, map(number, farthest), strict=True)
    size = query.named(total([case([(f"ABS({gap}) < {far}", "0")], f"ABS({gap}) / {far}") for gap, far in pairs]))
    excess = query.named(case([(f"{size} <= 1", "1"), (f"{size} < {LARGEST}", size)]))
    pairs = zip(gaps, map(number, nearest), strict=True)
    z = [case([(f"ABS({gap}) > {near} * {excess}", f"{gap} / {excess}")], "0") for gap, near in pairs]
    return list(map(query.named, z)), f"{excess} IS NOT NULL"
