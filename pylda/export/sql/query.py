"""Writing SQL: names, literals, and a query that works out its values in steps."""

import math
import re
from collections.abc import Iterable, Sequence

from pylda.errors import PyldaError

MAX_COLUMNS = 2_000  # SQLite's limit
MAX_STEPS = 150

IN_SQLITE = "CAST('Infinity' AS FLOAT8) = 0"
# PostgreSQL refuses 9e999, which is SQLite's only way to say it.
INFINITY = f"CAST(CASE WHEN {IN_SQLITE} THEN '9e999' ELSE 'Infinity' END AS FLOAT8)"
# What is under this is finite, and is not NaN, which DuckDB and PostgreSQL take to be the largest number.
LARGEST = "1.79e308"
# The engines limit how deeply an expression nests, and a chain of additions nests.
_LONGEST_SUM = 100
_LONGEST_INLINE = 80
_FEW_COEFFICIENTS = 2_000
# Without an OFFSET, SQLite pastes each step into the next, and so works a value out again for every use of it.
_FENCE = "LIMIT 9223372036854775807 OFFSET 0"
_VALUE = re.compile(r"\bv\d+\b")


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise PyldaError(f"SQL cannot hold the NUL character in {text!r}")
    return mark + text.replace(mark, 2 * mark) + mark


def identifier(name: str) -> str:
    """A name of a table or a column."""
    if not isinstance(name, str) or not name:
        raise PyldaError(f"The name of a table or a column must be text that is not empty, not {name!r:.60}")
    return _quoted(name, '"')


def string(text: str) -> str:
    return _quoted(text, "'")


def number(value: float) -> str:
    """A float, to its last digit. Without an exponent, DuckDB would take it for a decimal."""
    if math.isnan(value):
        return double("NULL")
    digits = INFINITY if math.isinf(value) else repr(abs(float(value)))
    digits += "" if "e" in digits or math.isinf(value) else "e0"
    return f"(-{digits})" if value < 0 else digits


def double(value: str) -> str:
    """A value as a float. PostgreSQL would keep literals, and whatever is chosen among them, as decimals."""
    return f"CAST({value} AS FLOAT8)"


def case(branches: Iterable[tuple[str, str]], otherwise: str | None = None) -> str:
    """The value of the first condition that holds."""
    whens = "".join(f" WHEN {condition} THEN {value}" for condition, value in branches)
    return f"CASE{whens}{'' if otherwise is None else f' ELSE {otherwise}'} END"


def switch(subject: str, branches: Iterable[tuple[str, str]]) -> str:
    """The value that goes with the literal that `subject` equals, or else NULL."""
    whens = "".join(f" WHEN {literal} THEN {value}" for literal, value in branches)
    return f"CASE {subject}{whens} END" if whens else "CAST(NULL AS INTEGER)"


def total(terms: Sequence[str]) -> str:
    """A sum of any length."""
    if len(terms) > _LONGEST_SUM:
        return total([total(terms[at : at + _LONGEST_SUM]) for at in range(0, len(terms), _LONGEST_SUM)])
    return f"({' + '.join(terms) or '0e0'})"


class Query:
    """A SELECT from one table. Each named value is worked out once, in the step after the last one that it needs."""

    def __init__(self, table: Sequence[str]) -> None:
        self._table = ".".join(map(identifier, table or [""]))
        self._stem = "stage" if table[-1].lower().startswith("step") else "step"  # so that no step hides the table
        self._names: dict[str, str] = {}
        self._steps: dict[str, int] = {}
        self._coefficients = 0

    def column(self, name: str) -> str:
        """A column of the table. It is qualified, as SQLite takes a bare name that it cannot find for a string."""
        return self._add(f"t.{identifier(name)}", 0)

    def named(self, expression: str) -> str:
        """A name for an expression, by which it can be used more than once."""
        if expression in self._steps:
            return expression
        return self._add(expression, 1 + max(map(self._steps.__getitem__, self._used(expression)), default=0))

    def short(self, expression: str) -> str:
        """The expression, or its name if it is too long to nest in another."""
        return expression if len(expression) <= _LONGEST_INLINE else self.named(expression)

    def combination(self, coefficients: Iterable[float], values: Iterable[str], constant: float = 0) -> str:
        """A linear function, without its terms that are 0."""
        pairs = [(number(factor), value) for factor, value in zip(coefficients, values, strict=True) if factor]
        self._coefficients += len(pairs)
        # SQLite compares each bare constant with all those before it, which in a large query takes a minute.
        form = "{0} * {1}" if self._coefficients <= _FEW_COEFFICIENTS else "COALESCE({0}, {1}) * {1}"
        terms = [form.format(*pair) for pair in pairs]
        return total([*terms, number(constant)] if constant else terms)

    def _add(self, expression: str, step: int) -> str:
        if expression not in self._names:
            if step >= MAX_STEPS:
                raise PyldaError(f"the query would have over {MAX_STEPS} steps, the limit")
            self._names[expression] = name = f"v{len(self._names) + 1}"
            self._steps[name] = step
        return self._names[expression]

    def _used(self, expression: str) -> set[str]:
        # A label that reads like a name may match too. That carries a value which is not needed, and does no harm.
        return {name for name in _VALUE.findall(expression) if name in self._steps}

    def select(self, outputs: Sequence[tuple[str, str]]) -> str:
        """The query that gives these expressions under these names."""
        expressions = {name: expression for expression, name in self._names.items()}
        needed = set().union(*(self._used(expression) for expression, _ in outputs))
        steps = [[f"{expression} AS {identifier(name)}" for expression, name in outputs]]
        for step in range(max(map(self._steps.__getitem__, needed)), -1, -1):
            names = sorted(needed, key=lambda name: int(name[1:]))
            new = {name for name in names if self._steps[name] == step}
            steps.insert(0, [f"{expressions[name]} AS {name}" if name in new else name for name in names])
            needed = (needed - new).union(*(self._used(expressions[name]) for name in new if step))
        if (widest := max(map(len, steps))) > MAX_COLUMNS:
            raise PyldaError(
                f"The query would hold {widest:,} values for each row, and SQLite's limit is {MAX_COLUMNS:,}. "
                "Fit fewer variables, as select= does"
            )
        sources = [f"{self._table} AS t", *(f"{self._stem}{i}" for i in range(1, len(steps)))]
        selects = [_select(items, source) for items, source in zip(steps, sources, strict=True)]
        earlier = [f"{name} AS (\n{select} {_FENCE}\n)" for name, select in zip(sources[1:], selects, strict=False)]
        return "WITH " + ", ".join(earlier) + "\n" + selects[-1]


def _select(items: Sequence[str], source: str) -> str:
    return "  SELECT\n    " + ",\n    ".join(items) + f"\n  FROM {source}"
