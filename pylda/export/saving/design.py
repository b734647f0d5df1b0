"""A blueprint as JSON: its terms as text, their levels, and what calls such as ``scale(x)`` learnt."""

from collections.abc import Hashable, Mapping
from typing import get_args

import numpy as np

from pylda.data import Blueprint
from pylda.data.blueprint import Coding, Contrasts, width
from pylda.export.expressions import codings_of, expressions_of
from pylda.export.saving.fields import Fields, Object, matrix, number, vector
from pylda.export.saving.labels import index, labels
from pylda.formula.bases import State
from pylda.formula.syntax import INDEXING, Call, Constant, Expression, Selection, deparse, map_branches, parse
from pylda.formula.terms import MAX_TERMS, Run
from pylda.inputs.factors import Factor, Kind
from pylda.inputs.values import Matrix, Value

_NUMBER_TYPES = ("float64", "float32", "float16", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)))


def design_fields(blueprint: Blueprint) -> Object:
    codings, trees = codings_of(blueprint), expressions_of(blueprint)
    # The others belong to the response or to the subset.
    learnt = {tree: blueprint.states[tree] for tree in trees if blueprint.states.get(tree)}
    coded = {level for coding in codings for level in coding.levels or ()}
    coded.update(level for state in learnt.values() for level in _levels_in(state))
    return {
        "columns": index(blueprint.columns),
        "variables": labels(blueprint.variables),
        "named": blueprint.named,
        "terms": [
            {"numbers": list(piece.names)} if isinstance(piece, Run) else {"product": list(map(_coding_fields, piece))}
            for piece in blueprint.pieces
        ],
        "inputs": {name: _input_fields(value, coded) for name, value in sorted(blueprint.inputs.items())},
        "constants": {name: _constant_fields(value) for name, value in sorted(blueprint.constants.items())},
        "learnt": {_text(tree): _state_fields(state) for tree, state in learnt.items()},
        "indexing": {
            tree.text: {"frame": tree.frame, "variables": list(tree.columns)}
            for tree in trees
            if isinstance(tree, Selection)
        },
        "layout": None if blueprint.layout is None else labels(blueprint.layout),
        "selection": None if blueprint.selection is None else list(map(int, blueprint.selection)),
    }


def read_design(saved: Fields) -> Blueprint:
    indexing = {
        text: Selection(text, part.of_type("frame", str), part.texts("variables"))
        for text, part in _members(saved, "indexing")
    }
    pieces = tuple(
        Run(term.texts("numbers"))
        if "numbers" in term
        else tuple(_read_coding(each, indexing) for each in term.parts("product"))
        for term in saved.parts("terms")
    )
    columns = saved.index("columns")
    made = sum(len(piece.names) if isinstance(piece, Run) else width(piece) for piece in pieces)
    if sum(width(piece) for piece in pieces if not isinstance(piece, Run) and len(piece) > 1) > MAX_TERMS:
        raise saved.wrong("terms", f"interactions of at most {MAX_TERMS:,} columns")
    selection = tuple(saved.positions("selection", made).tolist()) if "selection" in saved else None
    if len(columns) != (made if selection is None else len(selection)):
        raise saved.wrong("columns", "the names of the columns that the terms give")
    return Blueprint(
        columns,
        tuple(saved.labels("variables")),
        pieces,
        saved.of_type("named", bool),
        {name: _read_input(part, name) for name, part in _members(saved, "inputs")},
        {name: _read_constant(part, name) for name, part in _members(saved, "constants")},
        {_read_tree(text, indexing): _read_state(part) for text, part in _members(saved, "learnt")},
        tuple(saved.labels("layout")) if "layout" in saved else None,
        selection,
    )


def _members(saved: Fields, name: str) -> list[tuple[str, Fields]]:
    part = saved.part(name)
    return [(key, part.part(key)) for key in part.names()]


def _text(tree: Expression) -> str:
    """An expression as it would be typed. R's names of columns keep only 15 digits of a number, and this keeps all."""

    def exact(tree: Expression) -> Expression:
        if isinstance(tree, Constant) and isinstance(tree.value, float) and float(tree.text) != tree.value:
            return tree._replace(text=f"{tree.value:.16e}")
        return map_branches(tree, exact)

    return deparse(exact(tree))


def _read_tree(text: str, indexing: Mapping[str, Selection]) -> Expression:
    def pinned(tree: Expression) -> Expression:
        is_index = isinstance(tree, Call) and tree.function in INDEXING
        return indexing[deparse(tree)] if is_index and deparse(tree) in indexing else map_branches(tree, pinned)

    return pinned(parse(text))


def _coding_fields(coding: Coding) -> Object:
    fields: Object = {"expression": _text(coding.variable), "label": coding.label, "suffixes": list(coding.suffixes)}
    return (
        fields if coding.levels is None else fields | {"levels": labels(coding.levels), "contrasts": coding.contrasts}
    )


def _read_coding(saved: Fields, indexing: Mapping[str, Selection]) -> Coding:
    tree = _read_tree(saved.of_type("expression", str), indexing)
    coding = Coding(tree, saved.of_type("label", str), saved.texts("suffixes"))
    if "levels" not in saved:
        return coding
    levels, contrasts = saved.labels("levels"), saved.choice("contrasts", get_args(Contrasts))
    if len(coding.suffixes) != max(len(levels) - (contrasts != "indicators"), 1):
        raise saved.wrong("suffixes", "one for each of the factor's columns")
    return coding._replace(levels=levels, contrasts=contrasts)


def _input_fields(value: Factor | Matrix, coded: set[Hashable]) -> Object:
    if isinstance(value, Matrix):
        return {"kind": "matrix", "suffixes": list(value.suffixes)}
    # For a term such as I(name == "Ann"), the levels would be every row's name.
    needed = value.kind in ("ordered", "logical") or (value.declared and str not in map(type, value.levels))
    return {"kind": value.kind, "levels": labels(level for level in value.levels if needed or level in coded)}


def _read_input(saved: Fields, name: str) -> Factor | Matrix:
    if "suffixes" in saved:
        return Matrix(np.empty(0), saved.texts("suffixes"))
    return Factor(np.empty(0, np.int8), saved.labels("levels"), saved.choice("kind", get_args(Kind)), name)


def _constant_fields(value: Value) -> Object:
    if isinstance(value, Matrix):
        return {"kind": "matrix", "suffixes": list(value.suffixes), "values": matrix(value.numbers)}
    if isinstance(value, Factor):
        return {"kind": value.kind, "levels": labels(value.levels), "codes": vector(value.codes)}
    return {"kind": value.dtype.name, "values": vector(value)}


def _read_constant(saved: Fields, name: str) -> Value:
    if "suffixes" in saved:
        return Matrix(saved.matrix("values", None, len(saved.texts("suffixes"))), saved.texts("suffixes"))
    if "levels" in saved:
        levels, codes = saved.labels("levels"), saved.vector("codes", dtype=np.int32)
        if ((codes < -1) | (codes >= len(levels))).any():
            raise saved.wrong("codes", "positions among the levels")
        return Factor(codes, levels, saved.choice("kind", get_args(Kind)), name)
    return saved.vector("values", dtype=np.dtype(saved.choice("kind", _NUMBER_TYPES)).type)


def _factors_in(state: State) -> list[State]:
    """The states of the factors that ``interaction`` or ``:`` joins."""
    return [state[key] for key in state if key.isdigit()]


def _levels_in(state: State) -> list[Hashable]:
    return [level for each in (state, *_factors_in(state)) for level in each.get("levels", ())]


def _state_fields(state: State) -> Object:
    match state:
        case {"value": value}:
            return {"value": number(value[0])}
        case {"levels": levels}:
            return {"levels": labels(levels)}
        case {"ends": ends, "names": names}:
            return {"breaks": vector(ends), "names": list(names)}
        case {"center": centre, "scale": scale}:
            return {"centre": vector(centre), "scale": vector(scale)}
        case {"center": centre, "range": span, "recurrence": {"alpha": shifts, "norms2": norms}}:
            recurrence = {"alpha": shifts, "squared_norms": norms}
            listed = {name: [number(each[k]) for k in range(len(each))] for name, each in recurrence.items()}
            return {"centre": number(centre), "range": number(span), **listed}
        case {"knots": knots, "weights": weights}:
            return {"knots": vector(knots), "weights": matrix(weights)}
        case {"knots": knots}:
            return {"knots": vector(knots)}
    assert len(_factors_in(state)) == len(state), "each function that learns needs a case here"
    return {"factors": list(map(_state_fields, _factors_in(state)))}


def _read_state(saved: Fields) -> State:
    if "value" in saved:
        return {"value": np.array([saved.number("value")])}
    if "levels" in saved:
        return {"levels": saved.labels("levels")}
    if "breaks" in saved:
        names = list(saved.texts("names"))
        return {"ends": saved.vector("breaks", len(names) + 1), "names": names}
    if "scale" in saved:
        return {"center": saved.vector("centre"), "scale": saved.vector("scale")}
    if "alpha" in saved:
        shifts = saved.vector("alpha")
        norms = saved.vector("squared_norms", len(shifts) + 1)
        recurrence = {"alpha": dict(enumerate(shifts)), "norms2": dict(enumerate(norms))}
        return {"center": saved.number("centre"), "range": saved.number("range"), "recurrence": recurrence}
    if "weights" in saved:
        knots = saved.vector("knots")
        return {"knots": knots, "weights": saved.matrix("weights", len(knots) - 4, None)}
    if "knots" in saved:
        return {"knots": saved.vector("knots")}
    return {str(i): {"levels": each.labels("levels")} for i, each in enumerate(saved.parts("factors"))}
