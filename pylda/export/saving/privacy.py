"""What a file leaves out, so that it gives no row away.

A mean gives a row away if its group has no other. A covariance does if some direction is spanned by that row alone,
as its cross-products with that direction are then the row. So it is with every row of wide data, and with the only row
that has some level of a factor.
"""

from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pylda.core.decision import map_blocks
from pylda.core.model import Model
from pylda.core.moments import Moments, group_rows, residuals
from pylda.core.pooled import withheld
from pylda.core.rank import principal_axes, wholly_constant
from pylda.core.whitening import squared_norms
from pylda.data import Blueprint, Sample
from pylda.data.no_rows import NoRows, is_sized
from pylda.errors import PyldaError, listing
from pylda.fitting.fit import SampleRule
from pylda.methods.splits import with_copies

# A leverage of 1, but for rounding.
_ALONE = 1 - 1e-6
_WHY = "too few rows for its columns, or a level or value that only one row has"


@dataclass(frozen=True, eq=False)
class Variances(Moments):
    """Moments without their cross-products."""

    roots: ClassVar[Any] = property(withheld)  # type: ignore[misc]
    squares: np.ndarray = field(kw_only=True)

    @property
    def sums_of_squares(self) -> np.ndarray:  # type: ignore[override]
        return self.squares


@dataclass(frozen=True, eq=False)
class NoMoments(NoRows):
    """Rows that are not known well enough to fit them again."""

    def moments(self, separate: bool) -> Moments:
        raise PyldaError(
            "This needs the covariances of all the formula's columns, which were left out of the fit's file. "
            "Use the original fit, or save it with allow_rows=True"
        )


def discreet(fit: SampleRule, bare: SampleRule) -> SampleRule:
    """`bare`, which is the fit without its rows, less whatever would give one away, and less its unused columns."""
    if fit.asked.method.holds_rows or fit.model.gives_rows_away:
        raise _refusal(fit, "the rule is made of them")
    moments, model, levels = bare.moments, bare.model, fit.groups.levels
    if not is_sized(fit.rows) or isinstance(fit.rows, NoMoments):
        return bare
    sample, separate = _cases(fit.sample("save")) if fit.rows.in_memory else None, len(moments.roots) > 1
    if (single := (sample or moments).counts == 1).any():
        raise _refusal(fit, f"group {listing(levels[single])} has one row, which is its mean")
    if sample is None:
        exposed = [_has_lone_value(moments.group(k), fit.blueprint) for k in range(len(levels) * separate)]
    else:
        exposed = [_has_lone_row(sample.take(rows)) for rows in group_rows(sample.codes, len(levels)) if separate]
    if (any(exposed) or not separate) and (
        _has_lone_row(sample) if sample else _has_lone_value(moments, fit.blueprint)
    ):
        model = model.saved()
        if fit.rows.origin.na_action == "use" or model.gives_rows_away or _covariances(model):
            raise _refusal(fit, f"they follow from its covariance, which has {_WHY}")
        kept = {each.name: getattr(moments, each.name) for each in fields(Moments) if each.name != "roots"}
        moments = Variances(**kept, squares=moments.sums_of_squares)
    elif any(exposed):
        if _covariances(model) > 1:
            raise _refusal(fit, f"they follow from the covariance of {listing(levels[exposed])}, which has {_WHY}")
        moments = moments.pooled().compact()
    elif len(fit.blueprint.columns) >= np.count_nonzero(~wholly_constant(bare.rows.moments(False))):
        return bare
    rows = NoMoments(**{each.name: getattr(bare.rows, each.name) for each in fields(NoRows)} | {"known": moments})
    return replace(bare, model=model, moments=moments, rows=rows)


def _refusal(fit: SampleRule, reason: str) -> PyldaError:
    return PyldaError(
        f"A file of this {fit.asked.method.name} would give rows away: {reason}. If whoever gets the file may see "
        "them, save it with allow_rows=True"
    )


def _covariances(model: Model) -> int:
    """The most covariances that any one part of the log densities needs."""
    if (form := model.scoring_form()) is not None:
        return max((len(set(term.whitenings)) for term in form.quadratics), default=0)
    return len({getattr(group, "whitening", None) for group in model.populations() or ()} - {None})


def _cases(sample: Sample) -> Sample:
    """An unweighted row for each case that is no mere copy. Of a row that stands for many cases, two are enough."""
    sample = replace(sample.filled(), units=None)
    if (copies := with_copies(sample).units) is not None:
        times = ~pd.Index(copies).duplicated()
    elif sample.weights is None:
        return sample
    else:
        times = sample.weights.clip(max=2) if sample.frequencies else np.ones(len(sample.codes))
    return replace(sample, weights=None, frequencies=False).take(np.arange(len(times)).repeat(times.astype(np.intp)))


def _has_lone_row(sample: Sample) -> bool:
    """Whether some row has a leverage of 1, and so spans a direction alone."""
    moments = sample.moments(False)
    variances, axes = principal_axes(moments.root * moments.unit, 1e-12)
    whitening = axes * moments.unit[:, None] / np.sqrt(variances)

    def leverages(x: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        codes = sample.codes[rows]
        return (squared_norms(residuals(x, moments.means, codes) @ whitening) + 1 / moments.counts[codes])[:, None]

    return bool(map_blocks(sample.x, leverages, 1, sample.blueprint.columns).max() > _ALONE)


def _has_lone_value(moments: Moments, blueprint: Blueprint) -> bool:
    """As much of `_has_lone_row` as moments can tell: too few rows, or a column or factor in which one stands alone."""
    varying = np.count_nonzero(~moments.constant)
    rank = len(principal_axes(moments.root * moments.unit, 1e-12)[0])
    if rank >= moments.within_dof or 2 * rank + 10 < varying:  # the second, for copies of few rows
        return True
    # A factor's first level has no column. Its rows are those in which the others add up to 0.
    starts, n = [term.positions.start for term in blueprint.terms], moments.counts[:, None]
    means = np.hstack([moments.means, 1 - np.add.reduceat(moments.means, starts, axis=1)])
    squares = squared_norms(np.hstack([moments.root, np.add.reduceat(moments.root, starts, axis=1)]).T)
    # If one value of a group's n is not 0, their sum of squares is n (n - 1) times the square of their mean.
    return bool((np.isclose(n * (n - 1.0) * means**2, squares, 1e-6, 0) & (squares > 1e-12)).any())
