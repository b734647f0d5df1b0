"""Files of format 1, which pylda 0.2 wrote with a layout of its own for each rule, as today's fits."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pylda.core.decision import PriorAndCost
from pylda.core.moments import Moments
from pylda.core.pooled import Discriminants, Pooled
from pylda.core.separate import Separate
from pylda.core.whitening import Whitening
from pylda.data import Blueprint, Groups, Origin
from pylda.data.blueprint import Coding
from pylda.data.no_rows import NoRows
from pylda.export.saving.codec import Json, read_array, require_classes
from pylda.export.saving.distributions import read_distribution
from pylda.export.saving.labels import read_index, read_label
from pylda.fitting.call import FitCall
from pylda.fitting.fit import SampleRule
from pylda.fitting.rule import Rule
from pylda.formula.syntax import INDEXING, Call, Expression, Selection, deparse, map_branches, parse
from pylda.formula.terms import Run
from pylda.inputs.factors import Factor
from pylda.inputs.values import Matrix, Value
from pylda.methods.choosing import choosing
from pylda.rules.fisher import FirstAxis, Fisher, FisherRule
from pylda.rules.known.densities import read_densities
from pylda.rules.known.rules import CutpointRule, Cuts, DensityRule, Known
from pylda.rules.likelihood_ratio import LikelihoodRatio, LikelihoodRatioRule, Likelihoods
from pylda.rules.normal.linear import LDA
from pylda.rules.normal.methods import Linear, Quadratic
from pylda.rules.normal.quadratic import QDA
from pylda.rules.rda.choice import Choice, Setting, Tails, TriedSetting
from pylda.rules.rda.fit import RDA, Regularising
from pylda.rules.rda.model import Covariance, DistanceTerm, Regularised
from pylda.rules.rda.normal import TunedPooled, TunedSeparate
from pylda.rules.rda.transformation import Transformation
from pylda.selection.selectors import ByWilks
from pylda.selection.wilks import Thresholds

LOADED = "this fit was loaded from a file, which holds none"

_TITLES = {"ml_rule": "Maximum likelihood rule", "bayes_rule": "Bayes rule"}
_FITS: dict[str, tuple[type[SampleRule], type]] = {
    "lda": (LDA, Linear),
    "qda": (QDA, Quadratic),
    "rda": (RDA, Regularising),
    "fisher_rule": (FisherRule, Fisher),
    "lr_rule": (LikelihoodRatioRule, LikelihoodRatio),
}


def migrated(saved: Json, own: Mapping[str, Any]) -> Rule:
    levels = read_index(saved["groups"], _value)
    groups = Groups(levels, read_index(saved["declared_groups"], _value) if saved["declared_groups"] else levels)
    stakes = PriorAndCost(_array(saved["prior"]), _array(saved.get("cost")))
    common: dict[str, Any] = {"blueprint": _blueprint(saved["design"]), "groups": groups, "prior_and_cost": stakes}
    if saved["rule"] == "cutpoint_rule":
        cuts = Cuts(_array(saved["intervals"]["cuts"]), _array(saved["intervals"]["groups"], np.intp))
        return CutpointRule(model=cuts, **common)
    if saved["rule"] in _TITLES:
        densities = {
            group: read_distribution(part["family"], _value(part["arguments"]), _values(part["keywords"]))
            for group, part in zip(levels, saved["densities"], strict=True)
        }
        model = Known(read_densities(densities)[1])
        return DensityRule(densities=densities, title=_TITLES[saved["rule"]], model=model, **common)
    return _fit(saved, own, common)


def _array(saved: Json, kind: Any = float) -> Any:
    """A list, a matrix by rows or by columns, or None."""
    if isinstance(saved, dict):
        return np.array(saved["rows"], kind) if "rows" in saved else np.array(saved["columns"], kind).T
    return None if saved is None else np.array(saved, kind)


def _arrays(saved: Json, names: str) -> list[Any]:
    return [_array(saved.get(name)) for name in names.split()]


def _floats(saved: Json, names: str) -> list[Any]:
    return [float(saved[name]) for name in names.split()]


def _value(saved: Json) -> Any:
    """A label, an option, or a field of a user's model. Format 1 told 5 from 5.0."""
    match saved:
        case float():
            return saved
        case list():
            return list(map(_value, saved))
        case {"tuple": parts}:
            return tuple(map(_value, parts))
        case {"array": values}:
            return read_array(saved | {"array": saved["type"], "values": values})
        case {"seed": entropy, "spawn_key": key}:
            return np.random.SeedSequence(entropy, spawn_key=key)
    return read_label(saved, _value)


def _values(saved: Json) -> dict[str, Any]:
    return {name: _value(each) for name, each in saved.items()}


def _blueprint(saved: Json) -> Blueprint:
    def pinned(tree: Expression) -> Expression:
        if isinstance(tree, Call) and tree.function in INDEXING and (part := saved["indexing"].get(deparse(tree))):
            return Selection(deparse(tree), part["frame"], tuple(part["variables"]))
        return map_branches(tree, pinned)

    def coding(part: Json) -> Coding:
        named = pinned(parse(part["expression"])), part["label"], tuple(part["suffixes"])
        return Coding(*named, _value(part.get("levels")), part.get("contrasts", "indicators"))

    def variable(name: str, part: Json) -> Value:
        if "levels" in part:
            return Factor(_array(part.get("codes", []), np.int32), _value(part["levels"]), part["kind"], name)
        if "suffixes" in part:
            return Matrix(_array(part.get("values", [])), tuple(part["suffixes"]))
        return np.array(part["values"], part["kind"])

    def learnt(name: str, part: Json) -> object:
        if name == "factors":
            return list(map(_values, part))
        return _value(part) if name in ("levels", "names") else _array(part)[()]

    terms = [Run(tuple(t["numbers"])) if "numbers" in t else tuple(map(coding, t["product"])) for t in saved["terms"]]
    given: dict[str, Any] = {
        kind: {name: variable(name, part) for name, part in saved[kind].items()} for kind in ("inputs", "constants")
    }
    given |= {name: tuple(_value(saved[name])) for name in ("variables", "layout", "selection") if saved[name]}
    given["states"] = {
        pinned(parse(text)): {name: learnt(name, part) for name, part in state.items()}
        for text, state in saved["learnt"].items()
    }
    return Blueprint(read_index(saved["columns"], _value), pieces=tuple(terms), named=saved["named"], **given)


def _fit(saved: Json, own: Mapping[str, Any], common: dict[str, Any]) -> SampleRule:
    name, found, sample, call = saved["rule"], saved["estimates"], saved["sample"], saved["call"]
    if name == "own":
        require_classes([found[role] for role in ("method", "model", "fit") if found[role] != "SampleRule"], own)
    kind, options = _FITS.get(name) or (own.get(found["fit"], SampleRule), own[found["method"]])
    groups, blueprint, columns = common["groups"], common["blueprint"], _array(saved["columns_used"], np.intp)
    given = dict(zip(groups.levels, saved["prior"], strict=True))
    asked = FitCall(
        options(**_values(call["options"])),
        {"proportions": None, "equal": "equal", "given": given}[call["prior"]],
        ByWilks(Thresholds(**_values(select))) if isinstance(select := call["select"], dict) else select,
        True,
        dict(call["arguments"]),
    )
    counts, roots = _array(sample["counts"], np.int64), tuple(map(_array, sample["scatter_roots"]))
    moments = Moments(counts, _array(sample["means"]), roots, *_arrays(sample, "weights precision"))
    about = call["formula"], sample["response"], sample["rows_dropped"], tuple(sample["notes"]), sample["weighting"]
    method, confusion = choosing(asked.method, asked.select), sample.get("no_confusion")
    if "confusion" in sample:
        confusion = _array(sample["confusion"], float if sample["weighting"] == "weights" else np.int64)
    fields: dict[str, Any] = common | {
        "blueprint": blueprint if columns is None else blueprint.narrowed(columns),
        "method": replace(method, method=method.method.settled(moments)),
        "rows": NoRows(groups, blueprint, Origin(*about), moments, LOADED, sample["sizes_known"]),
        "columns": columns,
        "moments": moments.narrowed(columns).normalised(),
        "asked": asked,
        "CV": call["CV"],
        "saved_confusion": confusion,
    }
    if name == "own":
        return kind.assembled(model=own[found["model"]](**_values(found["fields"])), **fields)
    return kind(**_estimates(name, found, counts), **fields)


def _estimates(name: str, saved: Json, counts: np.ndarray) -> dict[str, Any]:
    """The model, and the further fields that its kind of fit has."""
    if name == "rda":
        return {"model": _regularised(saved)}
    model, parts = _normals(saved, counts), saved.get("discriminants")
    if name == "lda":
        arrays = _arrays(parts, "centre scaling svd centroids")
        return {"model": model, "axes": Discriminants(*arrays, rank=parts["shown"])}  # type: ignore[misc]
    if name == "fisher_rule":
        return {"model": FirstAxis(model, replace(model, whitening=Whitening(_array(saved["scaling"]), 0.0, 1.0)))}
    return {"model": model, "signs": _array(saved["signs"])} if name == "qda" else {"model": Likelihoods(model)}


def _normals(saved: Json, counts: np.ndarray) -> Any:
    parts = saved.get("covariances") or [saved["covariance"]]
    whitenings, dof = tuple(map(_whitening, parts)), _array([part["degrees_of_freedom"] for part in parts])
    means, choice = _array(saved["means"]), _choice(saved.get("tuning"))
    if "covariance" in saved:
        pooled = counts, means, whitenings[0], dof.item()
        return TunedPooled(*pooled, choice=choice) if choice else Pooled(*pooled)
    separate = counts, means, whitenings, dof
    return TunedSeparate(*separate, choice=choice) if choice else Separate(*separate)


def _whitening(saved: Json) -> Whitening:
    sizes, wide = _floats(saved, "log_determinant least_eigenvalue shrinkage"), _arrays(saved, "axes diagonal")
    fields = _array(saved["whitening"]), *sizes, *wide, saved["triangular"], saved["perfect_axes"]
    return Whitening(*fields)


def _regularised(saved: Json) -> Regularised:
    def term(part: Json) -> DistanceTerm:
        own: list[Any] = [
            (*_arrays(each, "axes variances"), float(each["other_variance"])) for each in part["covariances"]
        ]
        return DistanceTerm(float(part["weight"]), tuple(Covariance(*each) for each in own), _tails(part))

    bends = saved["bends"]
    fields: Any = (
        *_arrays(saved, "means centre scale reach coefficients constants basis"),
        tuple(map(term, saved["distances"])),
        _choice(saved["tuning"]),
        bends and Transformation(_array(bends["columns"], np.intp), *_arrays(bends, "origins widths")),
    )
    return Regularised(*fields)


def _tails(saved: Json) -> Tails | None:
    return Tails(*map(float, saved["tails"])) if saved["tails"] else None


def _choice(saved: Json) -> Choice | None:
    def trial(part: Json) -> TriedSetting:
        setting = Setting(float(part["lambda"]), float(part["gamma"]), part["variables"])
        return TriedSetting(setting, _tails(part), *_floats(part, "weight log_loss error"))

    if saved is None:
        return None
    figures = *_arrays(saved, "weights offsets"), *_floats(saved, "log_loss error prior_log_loss"), saved["rows_judged"]
    return Choice(tuple(map(trial, saved["trials"])), tuple(saved["chosen"]), *figures)
