"""A fit's log densities in SQL."""

import itertools
from collections.abc import Sequence

import numpy as np

from pylda.core.separate import Separate
from pylda.errors import PyldaError
from pylda.export.functions import linear_functions
from pylda.export.sql.query import INFINITY, Query, case, number, total
from pylda.fitting.fit import SampleRule
from pylda.rules.rda.model import Regularised

# Beyond this, the engines take many seconds to plan the query.
MAX_COEFFICIENTS = 100_000
# A row farther out than this many standard deviations is brought in to it, so that its squares stay finite.
_FARTHEST = 1e100


def log_densities(query: Query, fit: SampleRule, x: Sequence[str]) -> list[str]:
    """Each group's log density at the design's columns `x`, but for a shared term. Any missing column gives NULL."""
    if isinstance(fit.model, Regularised):
        found, complete = _regularised(query, fit.model, x)
    elif (linear := linear_functions(fit)) is not None:
        _check_size(linear.coefficients.size)
        z, complete = _brought_in(query, _centred(query, x, linear.centre), np.abs(linear.coefficients).max(axis=0))
        found = [
            query.combination(row, z, constant)
            for row, constant in zip(linear.coefficients, linear.constants, strict=True)
        ]
    else:
        assert isinstance(fit.model, Separate)
        found, complete = _quadratic(query, fit.model, x)
    return [case([(complete, density)]) for density in found]


def _check_size(coefficients: int) -> None:
    if coefficients > MAX_COEFFICIENTS:
        raise PyldaError(
            f"The query would have {coefficients:,} coefficients, and the limit is {MAX_COEFFICIENTS:,}. "
            "Fit fewer variables, as select= does"
        )


def _centred(query: Query, x: Sequence[str], centre: np.ndarray) -> list[str]:
    return [query.named(f"{column} - {number(middle)}") for column, middle in zip(x, centre.tolist(), strict=True)]


def _brought_in(query: Query, gaps: Sequence[str], units: np.ndarray) -> tuple[list[str], str]:
    """The centred columns, safe to square, and a test that all are finite. `units` bound what multiplies each."""
    sizes = [f"{number(unit / _FARTHEST)} * ABS({gap})" for unit, gap in zip(units.tolist(), gaps, strict=True)]
    size = query.named(total(sizes))
    excess = query.named(case([(f"{size} <= 1", "1e0"), (f"{size} < {INFINITY}", size)]))
    return [query.named(f"{gap} / {excess}") for gap in gaps], f"{excess} IS NOT NULL"


def _squared_distance(query: Query, z: Sequence[str], mean: np.ndarray, whitening: np.ndarray) -> str:
    shifts = (-mean @ whitening).tolist()
    return total(
        [f"POWER({query.combination(axis, z, shift)}, 2)" for axis, shift in zip(whitening.T, shifts, strict=True)]
    )


def _quadratic(query: Query, model: Separate, x: Sequence[str]) -> tuple[list[str], str]:
    p = len(x)
    _check_size(sum(p * (p + 1) // 2 if each.upper else p * each.rank for each in model.whitenings))
    whitenings = [each.coefficients(np.eye(each.rank)) for each in model.whitenings]
    centre = model.counts @ model.means / model.counts.sum()
    z, complete = _brought_in(query, _centred(query, x, centre), np.abs(np.hstack(whitenings)).max(axis=1))
    groups = zip(model.means - centre, whitenings, model.log_dets.tolist(), strict=True)
    return [
        f"({_squared_distance(query, z, mean, own)} + {number(log_det)}) / (-2)" for mean, own, log_det in groups
    ], complete


def _regularised(query: Query, model: Regularised, x: Sequence[str]) -> tuple[list[str], str]:
    groups, basis = len(model.means), model.basis
    squares = sum(groups * term.covariances[0].axes.size for term in model.terms)
    _check_size(model.coefficients.size + squares + (0 if basis is None else 2 * basis.size))
    x = list(x)
    if bends := model.bends:
        for j, origin, width in zip(bends.columns, bends.origins, bends.widths, strict=True):
            x[j] = f"ASINH(({x[j]} - {number(origin)}) / {number(width)})"
    gaps = [
        query.named(_limited(gap, reach)) if reach < np.inf else gap
        for gap, reach in zip(_centred(query, x, model.centre), model.reach.tolist(), strict=True)
    ]
    gaps, complete = _brought_in(query, gaps, (model.coefficients.any(axis=0) | bool(model.terms)) / model.scale)
    z = [query.named(f"{gap} / {number(scale)}") for gap, scale in zip(gaps, model.scale.tolist(), strict=True)]
    parts = [[query.combination(*each)] for each in zip(model.coefficients, [z] * groups, model.constants, strict=True)]
    u, means, outside = z, (model.means - model.centre) / model.scale, "0e0"
    if basis is not None:
        u, means = [query.named(query.combination(axis, z)) for axis in basis.T], means @ basis
        residuals = [f"POWER({own} - {query.combination(row, u)}, 2)" for own, row in zip(z, basis, strict=True)]
        outside = query.named(total(residuals))
    for term in model.terms:
        for part, mean, own in zip(parts, means, itertools.cycle(term.covariances)):
            distance = _squared_distance(query, u, mean, own.whitening)
            distance = distance if basis is None else f"({distance} + {outside} / {number(own.rest)})"
            if term.tails:
                distance = f"{number(term.tails.df + term.tails.typical)} * LN({number(term.tails.df)} + {distance})"
            part.append(f"{number(-term.weight / 2)} * {distance}")
    return list(map(total, parts)), complete


def _limited(gap: str, reach: float) -> str:
    return case(
        [(f"ABS({gap}) <= {number(reach)}", gap), (f"ABS({gap}) < {INFINITY}", f"SIGN({gap}) * {number(reach)}")]
    )
