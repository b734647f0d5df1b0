"""A whole rule as JSON: what it is, its groups and design, its sample's moments, and its estimates."""

from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass, replace
from typing import Any, get_args

import numpy as np

from pylda.core.decision import PriorAndCost
from pylda.core.model import Model
from pylda.core.moments import Moments
from pylda.core.whitening import Whitening
from pylda.data import Blueprint, Groups, Origin, Weighting
from pylda.data.no_rows import NoRows, is_sized
from pylda.errors import PyldaError, listing, warn
from pylda.export.saving import estimates, known
from pylda.export.saving.design import design_fields, read_design
from pylda.export.saving.fields import Fields, Object, matrix, vector
from pylda.export.saving.labels import index
from pylda.export.saving.plain import plain_fields, read_plain_fields
from pylda.fitting.call import FitCall, options_of
from pylda.fitting.fit import SampleRule
from pylda.fitting.rule import Rule
from pylda.inference import summary
from pylda.methods.choosing import Select, choosing
from pylda.methods.method import Method
from pylda.rules.fisher import FirstAxis, Fisher, FisherRule
from pylda.rules.known.rules import CutpointRule, DensityRule
from pylda.rules.likelihood_ratio import LikelihoodRatio, LikelihoodRatioRule, Likelihoods
from pylda.rules.normal.linear import LDA
from pylda.rules.normal.methods import Linear, Quadratic
from pylda.rules.normal.quadratic import QDA
from pylda.rules.rda.fit import RDA, Regularising
from pylda.selection.selectors import ByWilks, HighestF, Selector
from pylda.selection.wilks import Direction, Thresholds

_OWN = "own"
_FITS: dict[str, tuple[type[SampleRule], type[Method]]] = {
    "lda": (LDA, Linear),
    "qda": (QDA, Quadratic),
    "rda": (RDA, Regularising),
    "fisher_rule": (FisherRule, Fisher),
    "lr_rule": (LikelihoodRatioRule, LikelihoodRatio),
}


def rule_fields(rule: Rule) -> Object:
    if isinstance(rule, SampleRule):
        return _fit_fields(rule)
    if isinstance(rule, DensityRule):
        name = next(name for name, title in known.TITLES.items() if title == rule.title)
        return _common_fields(name, rule, rule.blueprint) | known.density_fields(rule)
    if isinstance(rule, CutpointRule):
        return _common_fields("cutpoint_rule", rule, rule.blueprint) | {"intervals": known.cutpoint_fields(rule)}
    raise PyldaError(f"Cannot save a {type(rule).__name__}")


def _common_fields(name: str, rule: Rule, blueprint: Blueprint) -> Object:
    levels, declared = rule.groups.levels, rule.groups.declared
    return {
        "rule": name,
        "groups": index(levels),
        "declared_groups": None if levels.equals(declared) else index(declared),
        "prior": vector(rule.prior_and_cost.prior),
        "design": design_fields(blueprint),
    }


def read_rule(saved: Fields, classes: Mapping[str, type]) -> Rule:
    name = saved.choice("rule", [*_FITS, *known.TITLES, "cutpoint_rule", _OWN])
    levels = saved.index("groups")
    groups = Groups(levels, saved.index("declared_groups") if "declared_groups" in saved else levels)
    if not (levels.is_unique and groups.declared.is_unique and levels.isin(groups.declared).all()):
        raise saved.wrong("groups", "distinct, and among those declared")
    common = read_design(saved.part("design")), groups, saved.vector("prior", len(levels))
    if name in known.TITLES:
        return known.read_density_rule(saved, known.TITLES[name], *common)
    if name == "cutpoint_rule":
        return known.read_cutpoint_rule(saved.part("intervals"), *common)
    return _read_fit(saved, name, classes, *common)


def _fit_fields(fit: SampleRule) -> Object:
    method = fit.asked.method
    if method.holds_rows:
        raise PyldaError(
            f"Cannot save a {method.name}: the rule is made of its rows, and a file holds none. "
            "Keep the data and fit it again, or save an lda, qda or rda"
        )
    name = method.name if _FITS.get(method.name) == (type(fit), type(method)) else _OWN
    confusion, fit = _confusion_fields(fit), fit.without_rows("")
    content = _common_fields(name, fit, fit.rows.blueprint) | {
        "columns_used": None if fit.columns is None else vector(fit.columns),
        "estimates": _own_fields(fit) if name == _OWN else _estimate_fields(fit),
        "sample": _sample_fields(fit) | confusion,
    }
    _warn_of_small_groups(fit)
    return {"rule": name, "call": _call_fields(fit), **content}


def _read_fit(
    saved: Fields, name: str, classes: Mapping[str, type], everything: Blueprint, groups: Groups, prior: np.ndarray
) -> SampleRule:
    found, sample, call = saved.part("estimates"), saved.part("sample"), saved.part("call")
    kind: type[SampleRule]
    if name == _OWN:
        kind = _given_class(found, "fit", SampleRule, {"SampleRule": SampleRule, **classes})
        options = _given_class(found, "method", Method, classes)
    else:
        kind, options = _FITS[name]
    asked = _read_call(call, options(**read_plain_fields(call.part("options"))), groups, prior)
    rows = _read_sample(sample, call.optional("formula", str), everything, groups)
    columns = saved.positions("columns_used", len(everything.columns)) if "columns_used" in saved else None
    blueprint = everything if columns is None else everything.narrowed(columns)
    method = choosing(asked.method, asked.select)
    moments, p = rows.moments(method.separate), len(blueprint.columns)
    common: dict[str, Any] = {
        "blueprint": blueprint,
        "groups": groups,
        "prior_and_cost": PriorAndCost(prior),
        "method": replace(method, method=method.method.settled(moments)),
        "rows": rows,
        "columns": columns,
        "moments": (moments if columns is None else moments.narrowed(columns)).normalised(),
        "asked": asked,
        "CV": call.of_type("CV", bool),
        "saved_confusion": _read_confusion(sample, len(prior)),
    }
    if name == _OWN:
        model = _given_class(found, "model", Model, classes)(**read_plain_fields(found.part("fields")))
        return kind.assembled(model=model, **common)
    return kind(**_read_estimates(found, name, method.separate, moments.counts, p), **common)


def _estimate_fields(fit: SampleRule) -> Object:
    if isinstance(fit, LDA):
        return {"discriminants": estimates.discriminant_fields(fit.axes), **estimates.normal_fields(fit.model)}
    if isinstance(fit, QDA):
        assert fit.signs is not None
        return estimates.normal_fields(fit.model) | {"signs": matrix(fit.signs)}
    if isinstance(fit, RDA):
        return estimates.regularised_fields(fit.model)
    if isinstance(fit, FisherRule):
        return {"scaling": matrix(fit.model.along.whitening.matrix), **estimates.normal_fields(fit.model.normals)}
    assert isinstance(fit.model, Likelihoods)
    return estimates.normal_fields(fit.model.normals)


def _read_estimates(saved: Fields, name: str, separate: bool, counts: np.ndarray, p: int) -> dict[str, Any]:
    """The model, and the further fields that its kind of fit has."""
    if name == "rda":
        return {"model": estimates.read_regularised(saved, len(counts), p)}
    if separate:
        own = estimates.read_separate(saved, counts, p)
        return (
            {"model": own, "signs": saved.matrix("signs", len(counts), p)}
            if name == "qda"
            else {"model": Likelihoods(own)}
        )
    pooled = estimates.read_pooled(saved, counts, p)
    if name == "lda":
        return {"model": pooled, "axes": estimates.read_discriminants(saved.part("discriminants"), len(counts), p)}
    if name == "fisher_rule":
        return {
            "model": FirstAxis(pooled, replace(pooled, whitening=Whitening(saved.matrix("scaling", p, 1), 0.0, 1.0)))
        }
    return {"model": Likelihoods(pooled)}


def _own_fields(fit: SampleRule) -> Object:
    model = fit.model
    if not is_dataclass(model):
        raise PyldaError(f"Cannot save {fit.asked.method.name}: its model must be a dataclass of arrays and numbers")
    values = {each.name: getattr(model, each.name) for each in fields(model) if each.init}
    names = {"fit": type(fit), "method": type(fit.asked.method), "model": type(model)}
    return {**{role: kind.__name__ for role, kind in names.items()}, "fields": plain_fields(values)}


def _given_class(saved: Fields, role: str, base: type, classes: Mapping[str, type]) -> type:
    """A file only names a class. The caller supplies it, so nothing is imported."""
    name = saved.of_type(role, str)
    if name not in classes or base not in classes[name].__mro__:
        wanted = [saved.of_type(each, str) for each in ("method", "model", "fit") if saved.raw(each) != "SampleRule"]
        raise PyldaError(
            f"it holds a rule that is not pylda's own. Pass its classes, {listing(wanted)}, as classes=[...]"
        )
    return classes[name]


def _call_fields(fit: SampleRule) -> Object:
    asked = fit.asked
    return {
        "formula": fit.formula,
        "arguments": [list(pair) for pair in asked.shown.items()],
        "options": plain_fields(options_of(asked.method)),
        "prior": "proportions" if asked.prior is None else "equal" if isinstance(asked.prior, str) else "given",
        "select": _select_fields(asked.select),
        "CV": fit.CV,
    }


def _read_call(saved: Fields, method: Method, groups: Groups, prior: np.ndarray) -> FitCall:
    how = saved.choice("prior", ("proportions", "equal", "given"))
    given = dict(zip(groups.levels, prior.tolist(), strict=True))
    shown = {str(name): str(text) for name, text in saved.of_type("arguments", list)}
    return FitCall(
        method, given if how == "given" else "equal" if how == "equal" else None, _read_select(saved), True, shown
    )


def _select_fields(select: Select) -> object:
    if isinstance(select, ByWilks):
        return plain_fields(asdict(select.thresholds))
    if isinstance(select, HighestF):
        return select.count
    if isinstance(select, Selector):
        raise PyldaError(f"Cannot save select={select!r}. Fit the terms that it chose, which are the fit's `selected`")
    return select if select is None or isinstance(select, str) else int(select)


def _read_select(call: Fields) -> Select:
    if isinstance(call.raw("select"), str):
        return call.choice("select", ("forward", "backward", "stepwise", "auto"))
    if not isinstance(call.raw("select"), dict):
        return call.optional("select", int)
    saved = call.part("select")
    saved.choice("direction", get_args(Direction))
    return ByWilks(Thresholds(**read_plain_fields(saved)))  # type: ignore[arg-type]


def _sample_fields(fit: SampleRule) -> Object:
    origin, moments = fit.rows.origin, fit.rows.moments(fit.method.separate)
    return {
        "response": origin.response,
        "rows_dropped": int(origin.dropped),
        "notes": list(origin.notes),
        "weighting": origin.weighting,
        "sizes_known": is_sized(fit.rows),
        "counts": vector(moments.counts),
        "weights": None if np.array_equal(moments.weights, moments.counts) else vector(moments.weights),
        "means": matrix(moments.means),
        "scatter_roots": list(map(matrix, moments.roots)),
        "precision": vector(moments.precision),
    }


def _read_sample(saved: Fields, formula: str | None, blueprint: Blueprint, groups: Groups) -> NoRows:
    count, p = len(groups.levels), len(blueprint.columns)
    roots = saved.parts("scatter_roots", 1 if len(saved.parts("scatter_roots")) == 1 else count)
    moments = Moments(
        saved.vector("counts", count, np.int64),
        saved.matrix("means", count, p),
        tuple(root.as_matrix(None, p) for root in roots),
        saved.vector("weights", count) if "weights" in saved else None,
        saved.vector("precision", p),
    )
    origin = Origin(
        formula,
        saved.optional("response", str),
        saved.of_type("rows_dropped", int),
        saved.texts("notes"),
        saved.choice("weighting", get_args(Weighting)) if "weighting" in saved else None,
    )
    reason = "this fit was loaded from a file, which holds none"
    return NoRows(groups, blueprint, origin, moments, reason, saved.of_type("sizes_known", bool))


def _confusion_fields(fit: SampleRule) -> Object:
    """The one table in a summary's printout that needs the rows, or what the printout says in its place."""
    if not isinstance(fit, LDA | QDA | RDA):
        return {}
    try:
        return {"confusion": matrix(summary(fit).confusion.to_numpy())}
    except PyldaError as reason:
        return {"no_confusion": str(reason)}


def _read_confusion(sample: Fields, groups: int) -> np.ndarray | str | None:
    if "confusion" not in sample:
        return sample.optional("no_confusion", str)
    return sample.matrix("confusion", groups, groups, float if sample.raw("weighting") == "weights" else np.int64)


def _warn_of_small_groups(fit: SampleRule) -> None:
    moments = fit.moments
    exposed = moments.counts <= (2 if len(moments.roots) > 1 else 1)
    if is_sized(fit.rows) and exposed.any():
        warn(
            f"group {listing(fit.groups.levels[exposed])} is so small that its rows can be worked out from the means "
            "and covariances in the file"
        )
