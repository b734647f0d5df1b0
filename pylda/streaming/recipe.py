"""How every chunk is to be read: settled once, before the pass, so that no chunk decides for the others."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pylda.design.frames import Table, not_found, open_frame
from pylda.design.functions import States, evaluate, function_name
from pylda.design.reader import Reader
from pylda.design.syntax import Call, Chain, Constant, Expression, deparse, names_in, parse
from pylda.design.terms import Plan, expand
from pylda.errors import PyldaError, check_choice, listing
from pylda.streaming.columns import Column, Kinds, join, kinds_of, same_kinds
from pylda.streaming.sources import READ_AGAIN, Source

_LEARNING = {"mean", "median", "sd", "min", "max", "scale", "poly", "bs", "ns", "cut"}
_LABELLING = {"factor", "as.factor", "ordered", "interaction", "relevel"}


@dataclass(frozen=True, eq=False)
class Recipe:
    """`names` are the columns in use, `outside` the caller's constants, and `states` what a first pass learned."""

    formula: str
    subset: str | None
    na_action: str
    plan: Plan
    names: tuple[str, ...]
    outside: dict[str, Any]
    states: States

    def reader(self, chunk: Any) -> Reader:
        table = chunk if isinstance(chunk, Table) else open_frame(chunk, "the chunk")
        assert table is not None
        for name in self.names:
            if name not in table.positions:
                raise not_found(name, table.names, "one of its columns")
        if self.plan.dotted and (extra := table.positions.keys() - self.names):
            raise PyldaError(f"'.' stands for {listing(sorted(extra))} too, which the first chunk does not have")
        return Reader(table, self.outside, copy.deepcopy(self.states))


def read_recipe(formula: str, source: Source, subset: Any, na_action: str) -> Recipe:
    check_choice("na_action", na_action, ("omit", "exclude", "fail"))
    if not isinstance(subset, str | None):
        raise PyldaError("With data in chunks, subset must be a condition, such as 'Year < 2005'")
    table = open_frame(source.first(), "the first chunk")
    assert table is not None
    plan = expand(formula, table.names)
    trees = [plan.response, *plan.variables, *([] if subset is None else [parse(subset)])]
    used, finder = {name for tree in trees for name in names_in(tree)}, Reader(table, {})
    for name in sorted(used - table.positions.keys()):
        if name in trees:  # the caller's vectors cannot be lined up with chunks
            raise not_found(name, table.names, "a column of the data")
        finder.read(name)
    names = tuple(name for name in table.names if name in used)
    for tree in trees:
        if columns := set(_looked_up(tree)).intersection(names):
            raise PyldaError(f"With data in chunks, %in% cannot look values up in the column {listing(columns)}")
    # The order of levels is settled at the end, and a chunk may well lack the reference level.
    unordered = replace(plan, response=_plain(plan.response), variables=tuple(map(_plain, plan.variables)))
    recipe = Recipe(formula, subset, na_action, unordered, names, finder.outside, {})
    calls = [call for tree in trees for call in _learners(tree, as_labels=True)]
    if calls and not source.rereadable:
        raise PyldaError(f"{deparse(calls[0])} {READ_AGAIN}")
    return _learn(recipe, calls, source) if calls else recipe


def _looked_up(tree: Expression) -> Iterator[str]:
    """The names on the right of an ``%in%``."""
    if isinstance(tree, Chain):
        for operator, operand in zip(("", *tree.operators), tree.operands, strict=True):
            yield from names_in(operand) if operator == "%in%" else _looked_up(operand)
    elif isinstance(tree, Call):
        for argument in tree.arguments:
            yield from _looked_up(argument)


def _plain(tree: Expression) -> Expression:
    if isinstance(tree, Call) and function_name(tree) == "relevel" and tree.keywords[:1] == ("",):
        return Call("as.factor", (_plain(tree.arguments[0]),), ("",))
    return tree


def _is_fixed(call: Call) -> bool:
    """Whether a call that could learn from the data has been told all that it needs."""
    name, given = function_name(call), dict(zip(call.keywords, call.arguments, strict=True))
    if name == "poly":
        return given.get("raw") in (Constant("TRUE", True), "T", "True")
    if name == "cut" and len(call.arguments) > 1:
        breaks = given.get("breaks", call.arguments[1])
        return isinstance(breaks, Call) and breaks.function == "c" and len(breaks.arguments) > 1
    return False


def _learners(tree: Expression, as_labels: bool) -> Iterator[Call]:
    """The outermost calls whose value in one row depends on the other rows.

    A factor's levels do, but that is harmless where only its labels are used: `as_labels`.
    """
    if isinstance(tree, Chain):
        for operand in tree.operands:
            yield from _learners(operand, as_labels=set(tree.operators) <= {"==", "!=", "%in%"})
    if not isinstance(tree, Call):
        return
    name = function_name(tree)
    if name in _LABELLING:
        renames = name in ("factor", "ordered") and len(tree.arguments) > 1 and "levels" not in tree.keywords
        learns = not as_labels or (renames and any(key.startswith("la") for key in tree.keywords))
    elif name == "as.numeric":
        learns = not all(isinstance(argument, Chain) for argument in tree.arguments)
    else:
        learns = name in _LEARNING and not _is_fixed(tree)
    if learns:
        yield tree
    else:
        for argument in tree.arguments:
            yield from _learners(argument, as_labels=name in _LABELLING)


def _learn(recipe: Recipe, calls: list[Call], source: Source) -> Recipe:
    """Gather the columns that these calls read, and let them learn as they would in memory."""
    names = tuple(name for name in recipe.names if any(name in names_in(call) for call in calls))
    narrow = replace(recipe, names=names, plan=replace(recipe.plan, dotted=frozenset()))
    Gathered = tuple[list[dict[str, Column]], Kinds]

    def gather(chunk: Any, where: str) -> Gathered:
        reader = narrow.reader(chunk)
        reader.copying = True  # a view would keep the whole chunk alive
        columns: dict[str, Any] = {name: reader.read(name) for name in names}
        return [columns], kinds_of(columns, where)

    def combine(a: Gathered, b: Gathered) -> Gathered:
        return a[0] + b[0], same_kinds(a[1], b[1])

    if (gathered := source.reduce(gather, combine, names)) is None:
        raise PyldaError("There are no rows")
    whole = narrow.reader({name: join(name, [chunk[name] for chunk in gathered[0]]) for name in names})
    with np.errstate(all="ignore"):
        for call in calls:
            evaluate(call, whole.read, whole.states)
    return replace(recipe, states=whole.states)
