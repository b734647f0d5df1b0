"""A blueprint's columns in SQL.

What depends only on constants, or on factors of known levels, is not translated. The formula language evaluates it for
every level, and the SQL looks the result up.
"""

import copy
import itertools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial, reduce
from typing import cast

import numpy as np

from pylda.data import Blueprint
from pylda.data.blueprint import Coding, contrast_table
from pylda.errors import PyldaError
from pylda.export.sql import arithmetic
from pylda.export.sql.query import Query, case, double, number, string, switch
from pylda.export.sql.values import (
    Codes,
    Labels,
    Numbers,
    SqlValue,
    as_number,
    as_typed,
    coded,
    columns_of,
    is_constant,
    is_numeric,
    known_number,
    refuse_times,
    same_text,
    truth,
)
from pylda.formula.bases import State, entries
from pylda.formula.functions import evaluate, function_name, match_arguments
from pylda.formula.operators import RELATIONS
from pylda.formula.syntax import INDEXING, Call, Chain, Constant, Expression, Selection, name_of, names_in
from pylda.formula.terms import Run
from pylda.inputs.factors import Factor
from pylda.inputs.labels import label
from pylda.inputs.values import Matrix, Value, is_labels, is_missing, is_whole, numbers, rows_of, scalar

MAX_LOOKUP = 20_000

_NULL = Constant("NULL", None)
_SUMMARIES = ("mean", "median", "sd", "min", "max")
_FACTOR_MAKERS = ("factor", "as.factor", "ordered", "relevel")
_SQL_OPERATORS = {"==": "=", "!=": "<>", "&": "AND", "|": "OR"}


def design_columns(query: Query, blueprint: Blueprint, sources: Mapping[str, str]) -> list[str]:
    """An expression for each column of the design. `sources` has the table's column for each variable."""
    translator, columns = _Translator(query, blueprint, sources), []
    for piece in blueprint.pieces:
        for term in ([Coding(name, name, ("",))] for name in piece.names) if isinstance(piece, Run) else [piece]:
            try:
                # The first variable's columns vary fastest.
                products = itertools.product(*map(translator.columns, term[::-1]))
                # A factor's columns lie between -1 and 1, so only several numbers can overflow.
                several = sum(coding.levels is None for coding in term) > 1
                columns += [reduce(translator.times, each) if several else " * ".join(each) for each in products]
            except PyldaError as reason:
                raise PyldaError(
                    f"SQL cannot express the term {':'.join(coding.label for coding in term)!r}: {reason}. "
                    "Compute it as a column of the data and of the table, and fit that"
                ) from None
    return columns if blueprint.selection is None else [columns[j] for j in blueprint.selection]


class _Translator:
    def __init__(self, query: Query, blueprint: Blueprint, sources: Mapping[str, str]) -> None:
        self.query, self.blueprint, self.sources = query, blueprint, sources

    def columns(self, coding: Coding) -> list[str]:
        """One variable of a term."""
        value = self.value(coding.variable)
        if coding.levels is None:
            return [self.query.short(column) for column in columns_of(value)]
        code = coded(self.query, value, coding.levels).sql
        table = contrast_table(len(coding.levels), coding.contrasts)[:-1]
        return [self.query.short(_looked_up(code, column)) for column in table.T]

    def times(self, a: str, b: str) -> str:
        return arithmetic.times(self.query.named(a), self.query.named(b))

    def value(self, tree: Expression) -> SqlValue:
        if self._is_fixed(tree):
            return self._evaluated(tree, {})
        if (name := name_of(tree)) is not None:
            return self._variable(name)
        if isinstance(tree, Selection):
            return Numbers([column for name in tree.variables for column in columns_of(self._variable(name))])
        found = self._call(tree) if isinstance(tree, Call) else self._chain(cast(Chain, tree))
        return found._replace(columns=list(map(self.query.short, found.columns))) if type(found) is Numbers else found

    def _is_fixed(self, tree: Expression) -> bool:
        """Whether no row changes an expression: it reads only the caller's constants, and what was learnt."""
        if (name := name_of(tree)) is not None:
            return name in self.blueprint.constants
        if isinstance(tree, Call):
            return function_name(tree) in _SUMMARIES or all(map(self._is_fixed, tree.arguments))
        return all(map(self._is_fixed, tree.operands)) if isinstance(tree, Chain) else isinstance(tree, Constant)

    def _evaluated(self, tree: Expression, given: Mapping[str, Value], state: State | None = None) -> Value:
        """Evaluate with `given` values. Any other variable is read only by a call such as mean, which ignores it."""
        known = {**self.blueprint.constants, **given}
        states = {**self.blueprint.states, tree: copy.deepcopy(state)} if state else dict(self.blueprint.states)
        with np.errstate(all="ignore"):
            return evaluate(tree, lambda name: known.get(name, self.blueprint.inputs.get(name, np.empty(0))), states)

    def _applied(self, tree: Call | Chain, values: Sequence[SqlValue | None], state: State | None = None) -> Value:
        """Evaluate a call or a chain on these constants, in place of its own branches."""
        given = {f"\0{i}": _constant(value) for i, value in enumerate(values) if value is not None}
        branches = tuple(_NULL if value is None else f"\0{i}" for i, value in enumerate(values))
        stand_in = tree._replace(arguments=branches) if isinstance(tree, Call) else tree._replace(operands=branches)
        return self._evaluated(stand_in, given, state)

    def _variable(self, name: str) -> SqlValue:
        fitted, column = self.blueprint.inputs.get(name), self.query.column(self.sources[name])
        if isinstance(fitted, Matrix):
            raise PyldaError(f"{name!r} is a matrix, and a table's column holds one number")
        as_numbers = Numbers([self.query.named(as_number(column))], column)
        if fitted is None:
            return as_numbers
        refuse_times(fitted.levels, fitted.kind)
        numeric = bool(fitted.levels) and all(type(level) in (int, float) for level in fitted.levels)
        labels = Labels(as_numbers if numeric else self.query.named(f"CAST({column} AS TEXT)"), fitted.kind)
        return coded(self.query, labels, fitted.levels) if fitted.kind in ("ordered", "logical") else labels

    def _tabulated(self, tree: Call | Chain, values: Sequence[SqlValue | None], state: State | None = None) -> SqlValue:
        """Evaluate for every combination of the factors' levels and of missing values, and look the result up."""
        factors = {i: value for i, value in enumerate(values) if isinstance(value, Codes)}
        sizes = [len(factor.levels) + 1 for factor in factors.values()]
        if math.prod(sizes) > MAX_LOOKUP:
            raise PyldaError(f"it has over {MAX_LOOKUP:,} combinations of levels")
        grid = np.indices(sizes).reshape(len(sizes), -1) - 1
        listed = {i: Factor(codes, f.levels, f.kind) for (i, f), codes in zip(factors.items(), grid, strict=True)}
        table = self._applied(tree, [listed.get(i, value) for i, value in enumerate(values)], state)
        strides = [math.prod(sizes[i + 1 :]) for i in range(len(sizes))]
        places = (f"COALESCE({f.sql} + 1, 0) * {stride}" for f, stride in zip(factors.values(), strides, strict=True))
        return self._lookup(self.query.named(" + ".join(places)), table)

    def _lookup(self, row: str, table: Value) -> SqlValue:
        if not isinstance(table, Factor):
            return Numbers([_looked_up(row, column) for column in np.atleast_2d(numbers(table).T)])
        sql = switch(row, ((str(i), str(code)) for i, code in enumerate(table.codes.tolist()) if code >= 0))
        return Codes(self.query.named(sql), table.levels, table.kind)

    def _learnt_levels(self, value: SqlValue | None, state: State) -> SqlValue | None:
        return value if value is None or is_constant(value) else coded(self.query, value, state["levels"])

    def _chain(self, tree: Chain) -> SqlValue:
        values = list(map(self.value, tree.operands))
        if tree.operators[0] == ":":
            return self._crossed(tree, values)
        if tree.operators[0] in RELATIONS:
            tests = map(self._operate, tree.operators, values, values[1:])
            return reduce(lambda a, b: self._operate("&", a, b), tests)
        result = values[0]
        for operator, value in zip(tree.operators, values[1:], strict=True):
            result = self._operate(operator, result, value)
        return result

    def _crossed(self, tree: Call | Chain, values: Sequence[SqlValue | None]) -> SqlValue:
        """Factors joined by ``:`` or by ``interaction``, whose state has each one's levels."""
        state = self.blueprint.states[tree]
        factors = iter(state["factors"])
        pairs = zip(tree.keywords if isinstance(tree, Call) else ("",) * len(values), values, strict=True)
        closed = [value if key or value is None else self._learnt_levels(value, next(factors)) for key, value in pairs]
        return self._tabulated(tree, closed, state)

    def _operate(self, operator: str, left: SqlValue, right: SqlValue) -> SqlValue:
        query, sides = self.query, (left, right)
        if operator == "%in%" and not is_constant(right):
            raise PyldaError("the right side of %in% depends on the other rows")
        if not any(isinstance(side, Numbers | Labels) for side in sides):
            chain = Chain(("a", "b"), (operator,))
            return self._applied(chain, sides) if all(map(is_constant, sides)) else self._tabulated(chain, sides)
        if operator == "%in%":
            right = cast(np.ndarray | Factor, right)
            listed = f"{coded(query, left, entries(right)).sql} IS NOT NULL"
            return truth(query, f"{listed} OR {self._missing(left)}" if is_missing(right).any() else listed)
        if operator in ("==", "!=") and any(map(_is_labelled, sides)):
            same = self._equal(*((right, left) if is_constant(left) else sides))
            return truth(query, same if operator == "==" else f"NOT ({same})")
        if operator in RELATIONS:
            a, b = _exact_integers(left, right) or [self._compared(left, right), self._compared(right, left)]
            return truth(query, f"{a} {_SQL_OPERATORS.get(operator, operator)} {b}")
        if operator in ("&", "|"):
            a, b = (f"{known_number(query, side)} <> 0" for side in sides)
            return truth(query, f"{a} {_SQL_OPERATORS[operator]} {b}")
        if operator in ("+", "-"):
            return Numbers([query.short(f"({a} {operator} {b})") for a, b in _side_by_side(*map(columns_of, sides))])
        operations: dict[str, Callable[[str, str], str]] = {
            "*": arithmetic.times,
            "/": arithmetic.divide,
            "^": arithmetic.power,
            "%%": partial(arithmetic.remainder, query),
            "%/%": partial(arithmetic.quotient, query),
        }
        return Numbers([query.short(operations[operator](a, b)) for a, b in _side_by_side(*map(self._named, sides))])

    def _compared(self, value: SqlValue, other: SqlValue) -> str:
        x = known_number(self.query, value)
        return as_typed(self.query, x, numbers(_constant(other))) if is_constant(other) else x

    def _named(self, value: SqlValue) -> list[str]:
        return list(map(double if is_constant(value) else self.query.named, columns_of(value)))

    def _missing(self, value: SqlValue) -> str:
        held = value.held if isinstance(value, Labels) else value.sql if isinstance(value, Codes) else value
        return f"{held if isinstance(held, str) else known_number(self.query, held)} IS NULL"

    def _equal(self, value: SqlValue, other: SqlValue) -> str:
        if isinstance(other, np.ndarray | Factor):
            unknown = "TRUE" if is_missing(other).any() else self._missing(value)
            return case([(unknown, "NULL")], f"{coded(self.query, value, entries(other)).sql} IS NOT NULL")
        a, b = (side.held if isinstance(side, Labels) else side for side in (value, other))
        if isinstance(a, Numbers) and isinstance(b, Numbers):
            return f"{known_number(self.query, a)} = {known_number(self.query, b)}"
        return same_text(*(self.query.named(_text(side)) for side in (value, other)))

    def _call(self, tree: Call) -> SqlValue:
        query, name = self.query, function_name(tree)
        if name in INDEXING:
            raise PyldaError(f"{next(names_in(tree))!r} is a matrix, and a table's column holds one number")
        values = [None if argument == _NULL else self.value(argument) for argument in tree.arguments]
        state, first = self.blueprint.states.get(tree, {}), values[0]
        if first is not None and name in ("(", "I", "+", "-", "!"):
            if name == "!":
                return truth(query, f"{known_number(query, first)} = 0")
            return first if name in ("(", "I") else Numbers([f"({name}{x})" for x in columns_of(first)])
        if name == "interaction":
            return self._crossed(tree, values)
        if name == "c":
            raise PyldaError("c() joins the values of different rows")
        rest, named = match_arguments(tree, values)
        if state.get("levels") is not None:
            values = [self._learnt_levels(value, state) for value in values]
        elif name in _FACTOR_MAKERS and not isinstance(x := named["x"], Codes):
            values = [coded(query, x, entries(_constant(named["levels"]))) if value is x else value for value in values]
        if not any(isinstance(value, Numbers | Labels) for value in values):
            return self._tabulated(tree, values, state)
        if name == "cut":
            return self._cut(tree, values, named["x"], state)
        if name in ("ifelse", "is.na", "as.character", "as.numeric", "as.integer"):
            return self._of_any_values(name, named)
        return Numbers(self._of_numbers(name, rest, named, state))

    def _cut(self, tree: Call, values: Sequence[SqlValue | None], x: SqlValue, state: State) -> SqlValue:
        """Each break, and each stretch between two, has one result, which `cut` itself gives."""
        ends = state["breaks"]
        column = as_typed(self.query, known_number(self.query, x), ends)
        points = np.column_stack([np.nextafter(ends, -np.inf), ends]).ravel()
        tests = [f"{column} {relation} {number(end)}" for end in ends for relation in ("<", "=")]
        place = self.query.named(case((test, str(i)) for i, test in enumerate(tests)))
        return self._lookup(place, self._applied(tree, [points if value is x else value for value in values], state))

    def _of_any_values(self, name: str, named: Mapping[str, SqlValue]) -> SqlValue:
        query = self.query
        if name == "ifelse":
            test, sides = known_number(query, named["test"]), (named["yes"], named["no"])
            conditions = f"{test} <> 0", f"{test} = 0"
            if any(map(_is_labelled, sides)):
                return Labels(query.named(case(zip(conditions, map(_text, sides), strict=True))), "text")
            chosen = case(zip(conditions, (columns_of(side)[0] for side in sides), strict=True))
            logical = all(isinstance(side, Codes | Factor) and side.kind == "logical" for side in sides)
            return truth(query, chosen) if logical else Numbers([double(chosen)])
        x = named["x"]
        if name == "is.na":
            return truth(query, self._missing(x))
        held = x.held if isinstance(x, Labels) else cast(Numbers, x)
        if name == "as.character":
            return Labels(held, "text")
        if isinstance(held, str):
            raise PyldaError("it reads numbers from text, which engines do differently")
        return Numbers([f"TRUNC({column})" for column in held.columns]) if name == "as.integer" else held

    def _of_numbers(
        self, name: str, rest: Sequence[SqlValue], named: Mapping[str, SqlValue], state: State
    ) -> list[str]:
        query = self.query

        def option(argument: str, default: float) -> float:
            return scalar(_constant(named[argument]), argument) if argument in named else default

        if name == "cbind":
            return [column for value in rest for column in columns_of(value)]
        if name in ("pmin", "pmax"):
            relation, lenient = "<=" if name == "pmin" else ">=", bool(option("na_rm", False))
            sides = [[query.named(arithmetic.known(x)) for x in self._named(value)] for value in rest]
            return [
                reduce(lambda a, b: query.named(arithmetic.extreme(relation, a, b, lenient)), row)
                for row in _side_by_side(*sides)
            ]
        columns = self._named(named["x"])
        if name in arithmetic.OF_ONE_NUMBER:
            return list(map(arithmetic.OF_ONE_NUMBER[name], columns))
        match name:
            case "as.matrix":
                return columns
            case "log" if "base" in named:
                return [
                    arithmetic.logarithm(query, *pair) for pair in _side_by_side(columns, self._named(named["base"]))
                ]
            case "log" | "log2" | "log10":
                return [arithmetic.logarithm(query, x, number(float(name[3:])) if name[3:] else None) for x in columns]
            case "round":
                return [arithmetic.rounded(query, x, option("digits", 0)) for x in columns]
            case "scale":
                settings = zip(columns, state["centre"], state["scale"], strict=True)
                return [arithmetic.divide(query.named(f"{x} - {number(at)}"), number(sd)) for x, at, sd in settings]
            case "poly" if state:
                return arithmetic.polynomials(query, columns[0], state)
            case "poly":
                return [arithmetic.power(columns[0], number(power + 1)) for power in range(int(option("degree", 1)))]
            case "ns":
                return arithmetic.splines(query, columns[0], state["knots"], state["weights"], 3, natural=True)
            case "bs":
                degree = int(option("degree", 3))
                knots = np.pad(state["knots"], degree, mode="edge")
                weights = np.eye(len(knots) - degree - 1)[:, 0 if option("intercept", False) else 1 :]
                return arithmetic.splines(query, columns[0], knots, weights, degree, natural=False)
        raise PyldaError(f"it has no {name}()")


def _constant(value: SqlValue) -> Value:
    if isinstance(value, Numbers | Codes | Labels):
        raise PyldaError("an argument that must be the same for all rows is read from them")
    return value


def _looked_up(row: str, values: np.ndarray) -> str:
    """The number at a position. NULL stays NULL."""
    if np.isnan(values).any():
        return double(switch(row, ((str(i), number(value)) for i, value in enumerate(values.tolist()))))
    rows = np.flatnonzero(values).tolist()
    return double(case([*((f"{row} = {i}", number(values[i])) for i in rows), (f"{row} >= 0", "0e0")]))


def _side_by_side(*sides: list[str]) -> list[tuple[str, ...]]:
    """The columns of some matrices, with a single column standing beside each of the others'."""
    width = max(map(len, sides))
    return list(zip(*(side * width if len(side) == 1 else side for side in sides), strict=True))


def _is_labelled(value: SqlValue) -> bool:
    if isinstance(value, Codes):
        return not is_numeric(value)
    if isinstance(value, Numbers | Labels):
        return isinstance(value, Labels) and value.kind != "logical"
    return is_labels(value)


def _exact_integers(left: SqlValue, right: SqlValue) -> list[str] | None:
    """A column and an integer that is too large for a float, as they are."""
    for column, constant, order in ((left, right, 1), (right, left, -1)):
        whole = int(rows_of(constant)[0]) if isinstance(constant, np.ndarray) and is_whole(constant) else 0
        if isinstance(column, Numbers) and column.whole and abs(whole) >= 2**53:
            return [case([(f"{column.columns[0]} IS NOT NULL", column.whole)]), f"({whole})"][::order]
    return None


def _text(value: SqlValue) -> str:
    """Labels as text."""
    if isinstance(value, Labels) and isinstance(value.held, str):
        return value.held
    if isinstance(value, Codes):
        return switch(value.sql, ((str(code), string(label(level))) for code, level in enumerate(value.levels)))
    if isinstance(value, Numbers | Labels):
        raise PyldaError("it spells numbers as text, which engines do differently")
    found: list[Hashable] = entries(value)
    return string(label(found[0])) if found else "NULL"
