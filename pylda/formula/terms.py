"""From a formula to its terms, in R's order. This is the one module that imports formulaic."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from pylda.errors import PyldaError
from pylda.formula.syntax import (
    DOT,
    Call,
    Chain,
    Constant,
    Expression,
    Selection,
    deparse,
    name_of,
    names_in,
    parse,
    substitute,
    title_of,
)

if TYPE_CHECKING:
    from formulaic.parser.types import Operator

MAX_TERMS = 10_000
# The variables that expanding one formula may handle, repeats included.
_MAX_WORK = 30 * MAX_TERMS
_TERM_OPERATORS = frozenset(["+", "-", "*", "/", ":", "^", "%in%"])
_KEEP_GROUPS = frozenset(["factor", "as.factor", "as.character", "ordered", "C", "("])

Members: TypeAlias = tuple[int, ...]  # A term, as the sorted positions of its variables.


class Run(NamedTuple):
    """Neighbouring terms that are each just a name, and so can be read and handled together."""

    names: tuple[str, ...]


class Interaction(NamedTuple):
    """Any other term. Where a variable `has_margin`, the model spans the term without it, and it gets contrasts."""

    variables: tuple[Expression, ...]
    has_margin: tuple[bool, ...]


@dataclass(frozen=True, eq=False)
class Plan:
    """An expanded formula. `dotted` holds the names that came from a dot."""

    response: Expression
    variables: tuple[Expression, ...]
    terms: tuple[Members, ...]
    intercept: bool
    dotted: frozenset[str]

    @cached_property
    def removed(self) -> list[Expression]:
        """The variables that the formula mentions, but that are in no term."""
        used = {member for term in self.terms for member in term}
        return [variable for i, variable in enumerate(self.variables) if i not in used]

    @cached_property
    def names(self) -> frozenset[str]:
        """The names that the response and the terms read."""
        used = (self.variables[member] for term in self.terms for member in term)
        return frozenset(name for tree in (self.response, *used) for name in names_in(tree))

    @cached_property
    def interacting(self) -> set[str]:
        """The variables that share a term with another."""
        return {title_of(self.variables[member]) for term in self.terms if len(term) > 1 for member in term}

    @cached_property
    def pieces(self) -> list[Run | Interaction]:
        pieces: list[Run | Interaction] = []
        holding: defaultdict[int, list[set[int]]] = defaultdict(list)

        def has_margin(term: Members, member: int) -> bool:
            rest = set(term) - {member}
            return not rest or any(rest <= earlier for earlier in holding[min(rest)])

        for plain, terms in groupby(self.terms, lambda term: len(term) == 1 and type(self.variables[term[0]]) is str):
            names = []
            for term in terms:
                if plain:
                    names.append(str(self.variables[term[0]]))
                else:
                    margins = tuple(has_margin(term, member) for member in term)
                    pieces.append(Interaction(tuple(self.variables[member] for member in term), margins))
                for member in term:
                    holding[member].append(set(term))
            if plain:
                pieces.append(Run(tuple(names)))
        return pieces

    def without(self, titles: Collection[str]) -> "Plan":
        """The plan less every term that holds one of these variables."""
        gone = {i for i, variable in enumerate(self.variables) if title_of(variable) in titles}
        return replace(self, terms=tuple(term for term in self.terms if gone.isdisjoint(term)))

    def __str__(self) -> str:
        terms = " + ".join(":".join(deparse(self.variables[member]) for member in term) for term in self.terms)
        return f"{deparse(self.response)} ~ {terms or 1}{'' if self.intercept else ' - 1'}"


class _Expander:
    def __init__(self, dot: Sequence[str] | None) -> None:
        self.dot = dot
        self.dotted: frozenset[str] = frozenset()
        self.variables: dict[Expression, int] = {}
        self.frame_columns: dict[int, list[str]] = {}
        self.intercept = True
        self.work = 0

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > _MAX_WORK:
            raise _too_many()

    def terms(self, tree: Expression, adding: bool = True) -> list[Members]:
        if isinstance(tree, Constant):
            if tree.value not in (0, 1):
                raise PyldaError(f"{tree.text} is not a term. Put a name in backticks, and arithmetic inside I()")
            self.intercept = bool(tree.value) == adding
            return []
        if tree == DOT:
            if self.dot is None:
                raise PyldaError("'.' in a formula stands for the other columns of the data, but no data was given")
            self.spend(len(self.dotted))  # The first dot is free, however wide the data.
            self.dotted = frozenset(self.dot)
            return [(self.variables.setdefault(name, len(self.variables)),) for name in self.dot]
        if isinstance(tree, Call) and tree.function in ("(", "+"):
            return self.terms(tree.arguments[0], adding)
        if isinstance(tree, Call) and tree.function == "-":
            self.terms(tree.arguments[0], not adding)
            return []
        if not isinstance(tree, Chain) or not _TERM_OPERATORS.issuperset(tree.operators):
            position = self.variables.setdefault(tree, len(self.variables))
            if isinstance(tree, Selection) or (isinstance(tree, Call) and tree.function == "$"):
                self.frame_columns[position] = [name.partition("$")[2] for name in names_in(tree)]
            return [(position,)]
        terms = dict.fromkeys(self.terms(tree.operands[0], adding))
        for operator, operand in zip(tree.operators, tree.operands[1:], strict=True):
            if operator == "+":
                terms.update(dict.fromkeys(self.terms(operand, adding)))
            elif operator == "-":
                for term in self.terms(operand, not adding):
                    for removed in [term] if term in terms else self.as_dotted(term):
                        terms.pop(removed, None)
            elif operator == "^":
                terms = dict.fromkeys(self.power(list(terms), operand))
            else:
                terms = dict.fromkeys(self.combine(operator, list(terms), self.terms(operand, adding)))
        return list(terms)

    def as_dotted(self, term: Members) -> list[Members]:
        """The terms from a dot that ``d$x`` or ``d[, 1]`` also stands for, so that ``. - d$x`` removes x."""
        if len(term) > 1 or not self.dotted:
            return []
        names = self.frame_columns.get(term[0], ())
        return [(self.variables[name],) for name in names if name in self.dotted]

    def power(self, base: list[Members], exponent: Expression) -> list[Members]:
        value = exponent.value if isinstance(exponent, Constant) else None
        if not isinstance(value, float) or value < 1 or not value.is_integer():
            raise PyldaError(f"^{deparse(exponent)} is not an order of interaction. For a power, write I(x^2)")
        order, mains = min(int(value), len(base)), sum(len(term) == 1 for term in base)
        if order > 1 and sum(math.comb(mains, size) for size in range(1, min(order, 20) + 1)) > MAX_TERMS:
            raise _too_many()
        terms = base
        for _ in range(order - 1):
            terms = self.combine(":", base, terms)
        return terms

    def combine(self, operator: str, left: list[Members], right: list[Members]) -> list[Members]:
        if not left or not right:
            raise PyldaError(f"{operator!r} in a formula needs terms on both sides. Put arithmetic inside I()")
        if operator == "%in%":
            operator, right = ":", [tuple({member for term in right for member in term})]
        self.spend(len(left) * sum(map(len, right)) + len(right) * sum(map(len, left)))
        from formulaic.parser.types import Factor, OrderedSet, Term

        # formulaic sees only aliases, so it never reads or runs the user's text.
        aliased = (OrderedSet(Term(Factor(str(i)) for i in term) for term in side) for side in (left, right))
        terms = _operators()[operator][0].to_terms(*aliased)
        if len(terms) > MAX_TERMS:
            raise _too_many()
        return [tuple(sorted(int(factor.expr) for factor in term.factors)) for term in terms]


@cache
def _operators() -> "Mapping[str, list[Operator]]":
    from formulaic.parser import DefaultOperatorResolver

    return DefaultOperatorResolver().operator_table


def _too_many() -> PyldaError:
    return PyldaError(f"The formula's interactions give too many terms: the limit is {MAX_TERMS:,}")


def sides(formula: str | Chain, implied: Expression | None = None) -> tuple[Expression, Expression]:
    """The response and the predictors. A formula may start with '~' if there is an `implied` response."""
    tree = parse(formula) if isinstance(formula, str) else formula
    if isinstance(tree, Chain) and tree.operators == ("~",):
        return tree.operands[0], tree.operands[1]
    if implied is not None and isinstance(tree, Call) and tree.function == "~":
        return implied, tree.arguments[0]
    raise PyldaError(f"A formula has the form 'group ~ x1 + x2', with one '~', unlike {formula[:200]!r}")


def grouping_name(response: Expression) -> str | None:
    """The variable whose values are the groups, for ``y`` or ``factor(y)``."""
    if isinstance(response, Call) and response.function in _KEEP_GROUPS:
        return name_of(response.arguments[0]) if response.arguments else None
    return name_of(response)


def _expand(response: Expression, predictors: Expression, columns: Sequence[str] | None) -> Plan:
    taken = {part for name in names_in(response) for part in (name, name.partition("$")[2] or name)}
    expander = _Expander(None if columns is None else [name for name in columns if name not in taken])
    terms = sorted(expander.terms(predictors), key=len)
    leaks = {expander.variables.get(response)}
    if (grouping := grouping_name(response)) is not None:  # d$y, d[, 5] and d[["y"]] are one variable.
        leaks |= {position for variable, position in expander.variables.items() if name_of(variable) == grouping}
    terms = [term for term in terms if leaks.isdisjoint(term)]
    return Plan(response, tuple(expander.variables), tuple(terms), expander.intercept, expander.dotted)


@lru_cache(maxsize=64)
def expand(formula: str | Chain, columns: tuple[str, ...] | None) -> Plan:
    """Expand a formula, in which a dot stands for those of `columns` that the response does not read.

    Examples
    --------
    >>> print(expand("y ~ .^2 - a:b", ("a", "b", "c", "y")))
    y ~ a + b + c + a:c + b:c
    """
    return _expand(*sides(formula), columns)


def revise(plan: Plan, change: str) -> Plan:
    """Apply a change such as ``. ~ . - x``, in which each dot stands for that side of the plan."""
    response, predictors = sides(change, implied=DOT)
    former = Call("(", (sides(str(plan))[1],))
    return _expand(substitute(response, plan.response), substitute(predictors, former), None)


def b_splines(x: np.ndarray, knots: np.ndarray, degree: int) -> np.ndarray:
    """The whole B-spline basis on these knots, of which the outer two are the boundary."""
    from formulaic.transforms import basis_spline

    bounds = {"lower_bound": knots[0], "upper_bound": knots[-1]}
    basis = basis_spline(x, knots=knots[1:-1], degree=degree, include_intercept=True, extrapolation="extend", **bounds)
    return np.array(list(basis.values())).T
