"""What a fit learned about its predictors, as plain data, and how that turns variables into a design matrix."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from pylda.core.columns import Coded, Columns, Part, Product
from pylda.data.unusable import Unusable, example_of
from pylda.errors import PyldaError, listing, warn
from pylda.formula.bases import orthogonal_polynomials
from pylda.formula.functions import States, evaluate
from pylda.formula.syntax import Expression, deparse, names_in, subtrees
from pylda.formula.terms import Run
from pylda.inputs.factors import Factor, as_factor, index_of, recode
from pylda.inputs.frames import Frame, open_matrix
from pylda.inputs.labels import label
from pylda.inputs.newdata import open_newdata
from pylda.inputs.types import Label
from pylda.inputs.values import Matrix, Value, blank_rows, is_huge, is_missing, not_numbers, numbers, rises, rows_of

Contrasts = Literal["indicators", "treatment", "polynomial"]


class Term(NamedTuple):
    """A term as it would be pasted into a formula, and the positions of its columns."""

    label: str
    positions: range


class Coding(NamedTuple):
    """How one variable of a term becomes columns. Numbers have no `levels`."""

    variable: Expression
    label: str
    suffixes: tuple[str, ...]
    levels: list[Label] | None = None
    contrasts: Contrasts = "indicators"


def code_variable(variable: Expression, value: Value, has_margin: bool) -> Coding:
    text = deparse(variable)
    if not isinstance(value, Factor):
        return Coding(variable, text, value.suffixes if isinstance(value, Matrix) else ("",))
    names = tuple(map(label, value.levels))
    if not has_margin:
        return Coding(variable, text, names, value.levels)
    if len(names) == 1:  # A column of zeros, which the fit leaves out as it does any constant.
        return Coding(variable, text, names, value.levels, "treatment")
    if value.kind != "ordered":
        return Coding(variable, text, names[1:], value.levels, "treatment")
    degrees = (".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, len(names))))
    return Coding(variable, text, degrees[: len(names) - 1], value.levels, "polynomial")


def width(term: Sequence[Coding]) -> int:
    return math.prod(len(coding.suffixes) for coding in term)


def _width(term: str | tuple[Coding, ...]) -> int:
    return 1 if isinstance(term, str) else width(term)


def _term_label(term: str | tuple[Coding, ...]) -> str:
    return deparse(term) if isinstance(term, str) else ":".join(coding.label for coding in term)


def _source(term: str | tuple[Coding, ...]) -> str:
    """A term as its owner knows it: a column's name without backticks."""
    if isinstance(term, str):
        return term
    return term[0].variable if len(term) == 1 and isinstance(term[0].variable, str) else _term_label(term)


@lru_cache(maxsize=32)
def contrast_table(count: int, contrasts: Contrasts) -> np.ndarray:
    """A row for each level, and a last row of NaN for a missing one."""
    if count == 1:
        table = np.full((1, 1), float(contrasts == "indicators"))
    elif contrasts == "polynomial":
        table = orthogonal_polynomials(np.linspace(-1, 1, count), count - 1, {})
    else:
        table = np.eye(count)[:, int(contrasts == "treatment") :]
    table = np.asfortranarray(np.vstack([table, np.full(table.shape[1], np.nan)]))
    table.flags.writeable = False
    return table


def term_part(term: Sequence[Coding], value_of: Callable[[Expression], Value]) -> Part:
    """A term's columns, still unbuilt. A factor's value must have the levels of its coding."""
    parts: list[Part] = []
    for coding in term:
        value = value_of(coding.variable)
        if coding.levels is not None and isinstance(value, Factor):
            parts.append(Coded(value.codes, contrast_table(len(coding.levels), coding.contrasts)))
        else:
            parts.append(rows_of(value))
    return parts[0] if len(parts) == 1 else Product(tuple(parts))


@lru_cache(maxsize=64)
def _quoted(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(deparse, names))


def column_names(pieces: Sequence[Run | tuple[Coding, ...]]) -> pd.Index:
    names: list[str] = []
    for piece in pieces:
        if isinstance(piece, Run):
            names += _quoted(piece.names)
        else:
            own = [[coding.label + suffix for suffix in coding.suffixes] for coding in piece[::-1]]
            names += [":".join(combination[::-1]) for combination in itertools.product(*own)]
    return index_of(names)


def _numeric(value: Value) -> np.ndarray | Matrix:
    if isinstance(value, Factor) and not value.numeric:
        if (value.codes >= 0).any():
            raise not_numbers(value)
        return np.full(len(value.codes), np.nan)
    return numbers(value) if isinstance(value, Factor) else value


def numeric_parts(frame: Frame, names: tuple[str, ...]) -> list[Part]:
    parts: list[Part] = []
    for item in frame.numbers(names):
        part = _numeric(frame.value(item)) if isinstance(item, str) else item[1]
        if isinstance(part, Matrix):
            raise PyldaError(f"{item!r} must be one column, not {len(part.suffixes)}")
        parts.append(part)
    return parts


@dataclass(frozen=True, eq=False)
class Blueprint:
    """The recipe for a design matrix.

    Attributes
    ----------
    columns : Index
        The names of the design's columns: R's for a formula, and the caller's for a matrix.
    variables : tuple
        The columns of the data that the predictors read.
    pieces : tuple
        The terms in order, with neighbouring columns of plain numbers as one run.
    named : bool
        False if the variables have only positions.
    inputs : dict
        For each variable that was not one column of numbers, an empty value of its kind, with its levels.
    constants, states : dict
        The caller's constants that the formula used, and what calls such as ``scale(x)`` learned.
    layout : tuple or None
        After narrowing, the variables that there were before. A matrix still has a column for each.
    selection : tuple or None
        After narrowing to only part of a term, the design's positions among the columns that `pieces` give.
    """

    columns: pd.Index
    variables: tuple[Label, ...]
    pieces: tuple[Run | tuple[Coding, ...], ...]
    named: bool = True
    inputs: dict[str, Factor | Matrix] = field(default_factory=dict)
    constants: dict[str, Value] = field(default_factory=dict)
    states: States = field(default_factory=dict)
    layout: tuple[Label, ...] | None = None
    selection: tuple[int, ...] | None = None

    @classmethod
    def for_variables(cls, variables: Sequence[Label] | int, named: bool = True) -> "Blueprint":
        """Columns of numbers, found by these names or, given only their count, by position."""
        if isinstance(variables, int | np.integer):
            variables, named = range(variables), False
        labels = tuple(variables)
        return cls(index_of(labels), labels, (Run(tuple(map(str, labels))),), named)

    @cached_property
    def _makers(self) -> list[tuple[int, str | tuple[Coding, ...], int]]:
        """For each column: the number of its term, that term's name or codings, and the column's place in it."""
        terms: list[str | tuple[Coding, ...]] = []
        for piece in self.pieces:
            terms += piece.names if isinstance(piece, Run) else [piece]
        makers = [(i, term, j) for i, term in enumerate(terms) for j in range(_width(term))]
        return makers if self.selection is None else [makers[j] for j in self.selection]

    @cached_property
    def codings(self) -> list[Coding]:
        """One coding of each variable that is more than a plain term of numbers."""
        return list(
            {each.variable: each for piece in self.pieces if not isinstance(piece, Run) for each in piece}.values()
        )

    @property
    def selected(self) -> list[Label]:
        """The terms in use. One that is just a column has that column's own label, so that it indexes the frame."""
        own = dict(zip(self._names[0], self.variables, strict=True))
        return [own.get(name, name) for name in self.sources(range(len(self.columns)))]

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        terms: list[Term] = []
        for _, group in itertools.groupby(self._makers, itemgetter(0)):
            own, start = list(group), terms[-1].positions.stop if terms else 0
            terms.append(Term(_term_label(own[0][1]), range(start, start + len(own))))
        return tuple(terms)

    def sources(self, positions: Sequence[int] | np.ndarray) -> list[str]:
        """The caller's own columns or terms behind these columns of the design, each once."""
        terms = (self._makers[j][1] for j in positions)
        return list(dict.fromkeys(map(_source, terms)))

    def narrowed(self, positions: Sequence[int] | np.ndarray | None) -> "Blueprint":
        """The recipe for only these columns of the design, or for all. It reads only the variables that they need."""
        if positions is None:
            return self
        terms: list[str | tuple[Coding, ...]] = []
        selection: list[int] = []
        made = 0
        for _, group in itertools.groupby((self._makers[j] for j in positions), itemgetter(0)):
            own = list(group)
            terms.append(own[0][1])
            selection += [made + place for _, _, place in own]
            made += _width(own[0][1])
        pieces: list[Run | tuple[Coding, ...]] = []
        needed: set[Expression] = set()
        for plain, run in itertools.groupby(terms, lambda term: isinstance(term, str)):
            if plain:
                pieces.append(names := Run(tuple(map(str, run))))
                needed.update(names.names)
            else:
                pieces += (coded := [term for term in run if not isinstance(term, str)])
                needed.update(tree for term in coded for coding in term for tree in subtrees(coding.variable))
        needed.update([name for tree in needed if not isinstance(tree, str) for name in names_in(tree)])
        unused = {tree for coding in self.codings for tree in subtrees(coding.variable)} - needed
        return replace(
            self,
            columns=self.columns.take(np.asarray(positions, dtype=np.intp)),
            variables=tuple(variable for variable in self.variables if str(variable) in needed),
            pieces=tuple(pieces),
            inputs={name: value for name, value in self.inputs.items() if name in needed},
            constants={name: value for name, value in self.constants.items() if name not in unused},
            states={tree: state for tree, state in self.states.items() if tree not in unused},
            layout=self.layout or self.variables,
            selection=None if selection == list(range(made)) else tuple(selection),
        )

    @cached_property
    def _names(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The variables that are needed, and those that a matrix holds."""
        return tuple(map(str, self.variables)), tuple(map(str, self.layout or self.variables))

    def _read(self, frame: Frame, name: str) -> Value:
        """A variable of the new rows, as the kind that it was when fitted."""
        fitted = self.inputs.get(name)
        if isinstance(fitted, Factor):
            given = as_factor(frame.column(name), name)
            if fitted.kind == "ordered" and given.numeric and rises(fitted):  # Any number has its place in that order.
                given = recode(given, sorted({*fitted.levels, *given.levels}))
            elif fitted.kind in ("ordered", "logical"):
                given = recode(given, fitted.levels, strict=False)
            elif given.kind in ("number", "logical") and str in map(type, fitted.levels):
                given = recode(given, fitted.levels, strict=False)  # as for text of digits that is now read as numbers
            return given._replace(kind=fitted.kind)
        if is_huge(value := frame.value(name)) and fitted is None:
            return value
        value = _numeric(value)
        suffixes, wanted = (each.suffixes if isinstance(each, Matrix) else ("",) for each in (value, fitted))
        if len(suffixes) != len(wanted):
            raise PyldaError(f"{name!r} has {len(suffixes)} columns in newdata, but was fitted with {len(wanted)}")
        if suffixes != wanted and set(suffixes) == set(wanted):
            return Matrix(rows_of(value)[:, [suffixes.index(suffix) for suffix in wanted]], wanted)
        return value

    def apply(self, newdata: object, gaps: bool = False) -> tuple[Columns, pd.Index]:
        """The design for new rows, and their labels. A term is NaN where its value is missing or cannot be used.

        The second is reported, and is an error if that leaves no row, unless rows with `gaps` will be allocated.
        """
        x, index, unusable = self.design(newdata, gaps)
        unusable.report(gaps)
        return x, index

    def design(self, newdata: object, gaps: bool = False) -> tuple[Columns, pd.Index, Unusable]:
        """As `apply`, but it leaves the report to the caller."""
        frame, index = open_newdata(newdata, *self._names, self.named)
        values, unusable = self._values(frame, len(index)) if self.codings else ({}, Unusable(len(index)))
        if gaps and values:
            values = self._without_blank_rows(values, frame, len(index))
        parts: list[Part] = []
        for piece in self.pieces:
            parts += (
                numeric_parts(frame, piece.names) if isinstance(piece, Run) else [term_part(piece, values.__getitem__)]
            )
        if self.selection is not None:
            return Columns.join(parts, len(index)).narrowed(self.selection), index, unusable
        return Columns(tuple(parts), (len(index), len(self.columns))), index, unusable

    def _without_blank_rows(self, values: dict[Expression, Value], frame: Frame, n: int) -> dict[Expression, Value]:
        """In a row that lacks every column, ``is.na(x)`` is missing too, unless the fit has only such terms."""
        rows = blank_rows(map(frame.missing, self._names[0]), n)
        if not any(isinstance(piece, Run) for piece in self.pieces):
            rows = rows[np.any([is_missing(value, rows) for value in values.values()], axis=0)]
        if not len(rows):
            return values
        blank = np.isin(np.arange(n), rows)
        return {
            tree: value._replace(codes=np.where(blank, -1, value.codes))
            if isinstance(value, Factor)
            else np.where(blank, np.nan, rows_of(value).T).T
            for tree, value in values.items()
        }

    @np.errstate(all="ignore")
    def _values(self, frame: Frame, n: int) -> tuple[dict[Expression, Value], Unusable]:
        """The variables of the terms that need coding, and where they are missing although their columns are not."""
        known: dict[str, Value] = dict(self.constants)

        def read(name: str) -> Value:
            if name not in known:
                known[name] = self._read(frame, name)
            return known[name]

        values: dict[Expression, Value] = {}
        unusable, spoilt = Unusable(n), np.zeros(n, bool)
        for variable, _, _, levels, _ in self.codings:
            value = evaluate(variable, read, self.states)
            if levels is not None:
                value = recode(as_factor(value, ""), levels, strict=False)
            else:
                value = numbers(value) if isinstance(value, Factor) else rows_of(value)
                value = np.where(infinite, np.nan, value) if (infinite := np.isinf(value)).any() else value
            values[variable] = value
            if not np.count_nonzero(bad := is_missing(value)):
                continue
            names = [name for name in dict.fromkeys(names_in(variable)) if name not in self.constants]
            for name in names:
                bad &= ~frame.missing(name)
            if count := np.count_nonzero(bad):
                unusable.note(variable, int(count), example_of(variable, levels, frame, names, int(bad.argmax())))
                spoilt |= bad
        unusable.spoilt = int(np.count_nonzero(spoilt))
        return values, unusable


def numeric_matrix(x: object, argument: str) -> tuple[Columns, pd.Index, pd.Index]:
    """Read a frame, matrix or vector of numbers without copying it. A vector is one column.

    A saved index is left out, and missing and infinite values are passed on.
    Returns the numbers, the columns' labels and the rows' labels.
    """
    frame = open_matrix(x, argument)
    if 0 < len(saved := frame.saved_index) < len(frame.names):
        warn(f"column {listing(saved)} of {argument} is a saved index, and is left out")
        frame = frame.only([j for j, name in enumerate(frame.names) if name not in saved])
    if not frame.names:
        raise PyldaError(f"{argument} has no columns")
    even, index = open_newdata(frame, frame.names, frame.names, True)
    return Columns.join(numeric_parts(even, frame.names), len(index)), index_of(frame.labels), index
