"""The expressions that a blueprint evaluates."""

from collections.abc import Iterator

from pylda.data import Blueprint
from pylda.data.blueprint import Coding
from pylda.formula.syntax import Call, Chain, Expression
from pylda.formula.terms import Run


def codings_of(blueprint: Blueprint) -> list[Coding]:
    """The variables of all the terms that are more than a column of numbers."""
    return [coding for piece in blueprint.pieces if not isinstance(piece, Run) for coding in piece]


def expressions_of(blueprint: Blueprint) -> list[Expression]:
    """Those variables, and every expression inside them, each once."""
    return list(dict.fromkeys(tree for coding in codings_of(blueprint) for tree in _subtrees(coding.variable)))


def _subtrees(tree: Expression) -> Iterator[Expression]:
    yield tree
    for branch in tree.arguments if isinstance(tree, Call) else tree.operands if isinstance(tree, Chain) else ():
        yield from _subtrees(branch)
