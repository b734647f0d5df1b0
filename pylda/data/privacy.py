"""Functions learn from all rows, as in R. But a blueprint may be shared, so it keeps only the fitted rows' labels."""

from dataclasses import replace

import numpy as np

from pylda.data.blueprint import Blueprint
from pylda.data.reader import Reader
from pylda.data.subsets import of_rows
from pylda.formula.bases import State
from pylda.formula.functions import States, evaluate, function_name, learning_calls, match_arguments, reads_labels
from pylda.formula.syntax import Call, Chain, Constant, Expression, names_in, subtrees
from pylda.inputs.factors import Factor, used_levels
from pylda.inputs.labels import match_labels
from pylda.inputs.types import Label
from pylda.inputs.values import labels


@np.errstate(all="ignore")
def fitted_only(blueprint: Blueprint, response: Expression, reader: Reader, kept: np.ndarray | None) -> Blueprint:
    """The blueprint without what the subset learnt, and without labels that none of the `kept` rows has.

    Only a scale stays whole, since a new row may have any of its steps: as in ``as.numeric(f)`` or ``grade > "B"``.
    """
    variables = [coding.variable for coding in blueprint.codings]
    learning = [call for tree in (response, *variables) for call in learning_calls(tree)]
    scales = {tree for call in learning if not reads_labels(call) for tree in subtrees(call)}
    trees = [tree for variable in (response, *variables) for tree in subtrees(variable) if tree in reader.states]
    by_position = {tree for call in (*learning, *filter(_is_relevel, trees)) for tree in subtrees(call)}
    # A reference level must stay. If it was typed or is one of the caller's constants, the fit names it anyway.
    typed: list[Label] = [tree.value for tree in by_position if isinstance(tree, Constant) and type(tree.value) is str]
    typed += [level for value in blueprint.constants.values() if isinstance(value, Factor) for level in value.levels]

    def pruned(levels: list[Label], source: Expression, placed: bool = False) -> list[Label]:
        """Where levels are `placed`, that is known by position, the others leave a blank."""
        factor = labels(evaluate(source, reader.read, reader.states))
        fitted = used_levels(factor._replace(codes=of_rows(factor.codes, kept if len(factor.codes) > 1 else None)))
        known = set(match_labels([factor.levels[i] for i in fitted] + typed * placed, levels))
        return [level if i in known else f"(level {i + 1})" for i, level in enumerate(levels) if placed or i in known]

    def state_of(tree: Call | Chain, state: State) -> State:
        if tree in scales or not state.keys() & {"levels", "factors"}:
            return state
        rest, named = (tree.operands, {}) if isinstance(tree, Chain) else match_arguments(tree, tree.arguments)
        placed = tree in by_position
        if "levels" in state:
            return {"levels": pruned(state["levels"], named["x"], placed)}
        pairs = zip(state["factors"], rest, strict=True)
        return {"factors": [{"levels": pruned(own["levels"], source, placed)} for own, source in pairs]}

    states: States = {tree: state_of(tree, reader.states[tree]) for tree in trees if isinstance(tree, Call | Chain)}
    compared = {name for tree in variables if not reads_labels(tree) for name in names_in(tree)}
    inputs = dict(blueprint.inputs)
    for name, value in inputs.items():
        if isinstance(value, Factor) and value.kind != "logical" and not (value.kind == "ordered" and name in compared):
            inputs[name] = value._replace(levels=value.levels and pruned(value.levels, name))
    return replace(blueprint, inputs=inputs, states=states)


def _is_relevel(tree: Expression) -> bool:
    return isinstance(tree, Call) and function_name(tree) == "relevel"
