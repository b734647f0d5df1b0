"""What a file leaves out, so that it gives no row away.

A mean gives a row away if its group has no other. A covariance does if some direction is spanned by that row alone,
as its cross-products with that direction are then the row. So it is with every row of wide data, and with the only row
that has some level of a factor.
"""

import re
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pandas as pd

from pylda.core.decision import map_blocks
from pylda.core.model import Model
from pylda.core.moments import Moments, group_rows, residuals
from pylda.core.pooled import withheld
from pylda.core.rank import principal_axes, wholly_constant
from pylda.core.whitening import squared_norms
from pylda.data import Blueprint, Groups, Sample
from pylda.data.no_rows import NoRows, is_sized
from pylda.errors import PyldaError, listing
from pylda.export.saving.format1 import LOADED
from pylda.fitting.fit import SampleRule
from pylda.formula.syntax import subtrees
from pylda.inputs.factors import Factor
from pylda.methods.splits import with_copies

# Whether a row is given away by each group's mean, by each group's covariance, and by the pooled covariance.
Exposure: TypeAlias = tuple[list[bool], list[bool], bool]

# A leverage of 1, but for rounding.
_ALONE = 1 - 1e-6
_WHY = "too few rows for its columns, or a level or value that only one row has"


@dataclass(frozen=True, eq=False)
class Variances(Moments):
    """Moments without their cross-products."""

    roots: ClassVar[Any] = property(withheld)  # type: ignore[misc]
    squares: np.ndarray = field(kw_only=True)

    @property
    def sums_of_squares(self) -> np.ndarray:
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
    """`bare`, which is the fit without its rows, less its unused columns and whatever would give a row away."""
    moments, model, levels = bare.moments, bare.model, fit.groups.levels
    if fit.asked.method.holds_rows:
        raise _refusal(fit, "the rule is made of them")
    if not is_sized(fit.rows) or isinstance(moments, Variances):
        return bare
    single, own, pooled = _exposure_of_rows(fit) if fit.rows.in_memory else _exposure_of_moments(fit)
    if any(single):
        raise _refusal(fit, f"the mean of group {listing(levels[single])} is its only row")
    if pooled or model.gives_rows_away:
        model = model if fit.uses_gaps else model.saved()
        if model.gives_rows_away or fit.uses_gaps or _covariances(fit, model):
            raise _refusal(fit, f"they follow from a covariance that has {_WHY}" if pooled else "its model holds them")
        moments = Variances(**_fields(moments, Variances, squares=moments.sums_of_squares))
    elif any(own):
        if _covariances(fit, model) > 1:
            raise _refusal(fit, f"they follow from the covariance of group {listing(levels[own])}, which has {_WHY}")
        moments = moments.pooled().compact()
    elif isinstance(fit.rows, NoMoments) or len(fit.blueprint.columns) >= _varying(bare.rows.moments(False)):
        return bare
    return replace(bare, model=model, moments=moments, rows=NoMoments(**_fields(bare.rows, NoRows, known=moments)))


def _fields(source: object, kind: Any, **given: object) -> dict[str, Any]:
    return {each.name: getattr(source, each.name, None) for each in fields(kind)} | given


def _varying(moments: Moments) -> int:
    return int(np.count_nonzero(~wholly_constant(moments)))


def anonymous(fit: SampleRule) -> SampleRule:
    """A fit without rows, less the labels that only unfitted rows may have had, and those that no term needs."""
    rows, asked, groups = fit.rows, fit.asked, Groups(fit.groups.levels, fit.groups.levels)
    shown = dict(asked.shown)
    if "subset" in shown:  # Its text is in quotes, and so is any label in it.
        shown["subset"] = shown["subset"][0] + re.sub(r"""(\\?['"]).*?\1""", r"\1...\1", shown["subset"][1:])
    if fit.groups.empty and isinstance(asked.prior, dict):
        asked = replace(asked, prior=dict(fit.prior.items()))
        shown["prior"] = str(fit.prior.round(4).tolist())
    everything = _needed(rows.blueprint)
    return replace(
        fit,
        groups=groups,
        blueprint=everything if fit.columns is None else _needed(fit.blueprint),
        rows=replace(rows, groups=groups, blueprint=everything, reason=LOADED),  # type: ignore[type-var]
        asked=replace(asked, shown=shown),
    )


def _needed(blueprint: Blueprint) -> Blueprint:
    """Without the response's states, or the levels that only a test such as ``I(name == "Ann")`` reads."""
    trees = [tree for coding in blueprint.codings for tree in subtrees(coding.variable)]
    states = {tree: blueprint.states[tree] for tree in trees if blueprint.states.get(tree)}
    learnt = [each for state in states.values() for each in (state, *state.get("factors", ()))]
    coded = {level for each in learnt for level in each.get("levels", ())}
    coded.update(level for coding in blueprint.codings for level in coding.levels or ())

    def plain(value: Any, fitted: bool) -> Any:
        if not isinstance(value, Factor):
            return value
        scale = value.kind in ("ordered", "logical") or (value.declared and str not in map(type, value.levels))
        return value._replace(levels=[x for x in value.levels if scale or not fitted or x in coded], dtype=None)

    inputs = {name: plain(value, fitted=True) for name, value in blueprint.inputs.items()}
    constants = {name: plain(value, fitted=False) for name, value in blueprint.constants.items()}
    return replace(blueprint, inputs=inputs, constants=constants, states=states)


def _refusal(fit: SampleRule, reason: str) -> PyldaError:
    return PyldaError(
        f"A file of this {fit.asked.method.name} would give rows away: {reason}. If whoever gets the file may see "
        "them, save it with allow_rows=True"
    )


def _covariances(fit: SampleRule, model: Model) -> int:
    """The most covariances that one part of the densities needs. Those of a few principal components do not count."""
    if (form := model.scoring_form()) is not None:
        needed: list[set[Any]] = [set(term.whitenings) for term in form.quadratics]
    else:
        try:
            needed = [{vars(group).get("whitening") for group in model.populations() or ()} - {None}]
        except PyldaError:  # as it has been left out
            return 0
    few = min(len(fit.blueprint.columns), fit.moments.within_dof) // 2 if getattr(fit.asked.method, "pca", 0) else 0
    return max((sum(whitening.rank > few for whitening in each) for each in needed), default=0)


def _exposure_of_rows(fit: SampleRule) -> Exposure:
    sample = _cases(fit.sample("save"))
    groups = [sample.take(rows) for rows in group_rows(sample.codes, len(sample.levels))]
    single = [not np.ptp(group.x.block(), axis=0).any() for group in groups]
    return single, [fit.method.separate and _has_lone_row(group) for group in groups], _has_lone_row(sample)


def _exposure_of_moments(fit: SampleRule) -> Exposure:
    moments = fit.moments
    groups = map(moments.group, range(len(moments.roots)) if len(moments.roots) > 1 else ())
    own = [_has_lone_value(group, fit.blueprint) for group in groups]
    return (moments.counts == 1).tolist(), own, _has_lone_value(moments, fit.blueprint)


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
