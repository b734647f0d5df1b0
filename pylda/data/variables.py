"""The steps from a plan to a design: evaluate its variables on all rows, fix the factors' levels, code the terms."""

from typing import NamedTuple

import numpy as np

from pylda.core.columns import Columns, Part
from pylda.data.blueprint import Blueprint, Coding, code_variable, column_names, term_part, width
from pylda.data.checks import check_predictor, check_scale, check_text
from pylda.data.reader import Reader, check_length
from pylda.errors import PyldaError
from pylda.formula.functions import evaluate, function_name
from pylda.formula.syntax import Call, Expression, deparse, name_of, names_in, title_of
from pylda.formula.terms import MAX_TERMS, Interaction, Plan, Run, grouping_name
from pylda.inputs.factors import Factor, as_factor, in_order, used_levels
from pylda.inputs.frames import Numbers
from pylda.inputs.values import Matrix, Value, is_huge, is_labels, numbers, rows_of

_FEW_LEVELS = 10


class Variables(NamedTuple):
    """A plan's predictors on all rows.

    `pieces` are the terms in order, with neighbouring columns of plain numbers as a list of arrays, and `values` the
    other terms' variables. For choosing rows, `numbers` lists every array and `gaps` where the rest are missing.
    `blank` has the positions of rows that lack every column, if a term such as ``is.na(x)`` could hide that.
    """

    pieces: list[list[Numbers] | Interaction]
    values: dict[Expression, Value]
    numbers: list[Numbers]
    gaps: dict[str, np.ndarray]
    blank: np.ndarray = np.empty(0, np.intp)


def evaluate_response(plan: Plan, reader: Reader) -> Factor:
    name = grouping_name(plan.response)
    if name is not None:
        labels = reader.read_labels(name)
        if name_of(plan.response) == name:
            return labels
    # Inside factor(), numbers go in as labels so that the groups keep their type.
    value = evaluate(plan.response, lambda each: labels if each == name else reader.read(each), reader.states)
    if isinstance(value, Matrix):
        raise PyldaError(
            f"The response {deparse(plan.response)} has several columns. The groups go on the left of a formula, and "
            f"the measurements on the right: {str(plan).partition(' ~ ')[2][:100]} ~ {_as_sum(plan.response)}. For "
            "groups that combine several columns, write interaction(a, b)"
        )
    return as_factor(value, "")._replace(name=deparse(plan.response))


def _as_sum(response: Expression) -> str:
    if isinstance(response, Call) and function_name(response) == "cbind":
        return " + ".join(map(deparse, response.arguments))
    return deparse(response)


def evaluate_terms(plan: Plan, reader: Reader, n: int) -> Variables:
    found = Variables([], {}, [], {})
    if not plan.terms:
        raise PyldaError(f"There are no predictors: the formula comes to '{plan}'")
    for piece in plan.pieces:
        for item in reader.read_run(piece.names, n) if isinstance(piece, Run) else [piece]:
            if isinstance(item, list):
                found.numbers.extend(item)
                found.pieces.append(item)
                continue
            term = Interaction((item,), (True,)) if isinstance(item, str) else item
            found.pieces.append(term)
            for variable in term.variables:
                if variable not in found.values:
                    _evaluate_into(found, variable, reader, n)
    return found


def _evaluate_into(found: Variables, variable: Expression, reader: Reader, n: int) -> None:
    text = title_of(variable)
    value = evaluate(variable, reader.read, reader.states)
    found.values[variable] = value = numbers(value) if is_huge(value) else value
    check_length(text, value, n)
    if isinstance(value, Factor):
        found.gaps[text] = value.codes < 0
    else:
        suffixes = value.suffixes if isinstance(value, Matrix) else ("",)
        found.numbers.append(((text,) * len(suffixes), rows_of(value)))


def fix_levels(variables: Variables, kept: np.ndarray | None, cases: int) -> dict[Expression, Value]:
    """The variables, each factor with just the levels that the kept rows have, in order."""
    values = dict(variables.values)
    for variable, value in values.items():
        if isinstance(value, Factor):
            check_text(value, text := title_of(variable))
            if isinstance(variable, str):
                check_scale(value, variable)
            value = value.keeping(used_levels(value if kept is None else value._replace(codes=value.codes[kept])))
            check_predictor(value, text, cases)
            values[variable] = in_order(value)
    return values


def code_terms(
    plan: Plan, variables: Variables, values: dict[Expression, Value], reader: Reader, n: int
) -> tuple[Columns, Blueprint]:
    pieces: list[Run | tuple[Coding, ...]] = []
    names: dict[str, None] = {}
    constant_spanned, made = plan.intercept, 0
    for piece in variables.pieces:
        if isinstance(piece, list):
            run = Run(tuple(name for own, _ in piece for name in own))
            pieces.append(run)
            names |= dict.fromkeys(run.names)
            continue
        term = []
        for variable, has_margin in zip(piece.variables, piece.has_margin, strict=True):
            # Without an intercept, the first factor keeps all its levels.
            first = not constant_spanned and isinstance(values[variable], Factor)
            constant_spanned |= first
            term.append(code_variable(variable, values[variable], has_margin and not first))
            names |= dict.fromkeys(names_in(variable))
        pieces.append(tuple(term))
        if not isinstance(reader.values.get(name_of(piece.variables[0]) or ""), Matrix) or len(term) > 1:
            made += width(term)
        if made > MAX_TERMS:
            raise PyldaError(
                f"With {':'.join(coding.label for coding in term)}, the formula's factors and interactions give "
                f"{made:,} columns: the limit is {MAX_TERMS:,}"
            )

    parts: list[Part] = []
    for piece, coded in zip(variables.pieces, pieces, strict=True):
        if isinstance(piece, list):
            parts += [array for _, array in piece]
        elif not isinstance(coded, Run):
            parts.append(term_part(coded, values.__getitem__))

    constants: dict[str, Value] = {}
    inputs: dict[str, Factor | Matrix] = {}
    by_level = {name for tree, value in values.items() if is_labels(value) for name in names_in(tree)}
    by_level.update(name for tree, state in reader.states.items() if state for name in names_in(tree))
    for name in names.keys() & reader.values.keys():
        value = reader.read(name)
        if len(rows_of(value)) != n:
            constants[name] = value
            del names[name]
        elif isinstance(value, Factor) and not is_huge(value):
            inputs[name] = _kind_of(value, name in by_level)
        elif isinstance(value, Matrix):
            inputs[name] = value._replace(numbers=np.empty(0))
    for name in reader.values.keys() & reader.outside.keys() & set(names_in(plan.response)):
        if len(rows_of(value := reader.read(name))) != n:  # such as the limit in I(x > limit) ~ .
            constants[name] = value
    own = {} if reader.frame is None else dict(zip(reader.frame.names, reader.frame.labels, strict=True))
    labelled = tuple(map(own.get, names, names))
    blueprint = Blueprint(column_names(pieces), labelled, tuple(pieces), True, inputs, constants, reader.states)
    return Columns(tuple(parts), (n, len(blueprint.columns))), blueprint


def _kind_of(factor: Factor, by_level: bool) -> Factor:
    """A factor without its rows. Many levels go too if no column needs them, as with ``I(name == "Ann")``."""
    texts = factor.kind == "category" and all(isinstance(level, str) for level in factor.levels)
    needed = by_level or (factor.declared and not texts) or len(factor.levels) <= _FEW_LEVELS
    return factor._replace(codes=np.empty(0, np.int8), levels=factor.levels if needed else [])
