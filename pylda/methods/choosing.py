"""The method that wraps every other: it chooses the columns, so that each refit chooses them again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from pylda.core.decision import BlockDensities, of_block
from pylda.core.model import Model, Uninformed, unwrapped, widened
from pylda.core.moments import Moments, group_rows
from pylda.core.rank import wholly_constant
from pylda.data import Blueprint, Sample
from pylda.errors import PyldaError, counted, listing
from pylda.methods.judged_rows import FOLDS
from pylda.methods.method import Method, as_understood, fit_model
from pylda.methods.splits import inner_folds
from pylda.methods.tempering import Tempering, tempering
from pylda.selection.selectors import Selector, read_selector
from pylda.selection.units import unit_moments

_MOST_CHOICES_KEPT = 256

# With this many degrees of freedom among units for each candidate column, selection needs no tempering.
_UNITS_FOR_A_COLUMN = 5

Select: TypeAlias = Literal["forward", "backward", "stepwise", "auto"] | int | Selector | None


@dataclass(frozen=True)
class Choosing(Method):
    """A method, fitted to the columns that are not wholly constant and that the `selector`, if any, chooses."""

    method: Method
    selector: Selector | None = None
    tempers: bool = True  # False in the refits that find how far to temper

    name = "select"
    weighted = True

    @property
    def title(self) -> str:
        return self.method.title

    @property
    def needs_only_moments(self) -> bool:
        return self.method.needs_only_moments

    @property
    def tunes(self) -> bool:
        return self.method.tunes

    @property
    def takes_gaps(self) -> bool:
        return self.method.takes_gaps

    @property
    def separate(self) -> bool:
        return self.method.separate

    def plain_normal(self) -> tuple[int, float] | None:
        return None if self.selector else self.method.plain_normal()

    def notes(self, everything: Blueprint, chosen: Blueprint) -> list[str]:
        """The line of a printout that says what was selected."""
        if self.selector is None:
            return []
        terms = chosen.sources(range(len(chosen.columns)))
        return [
            f"{len(terms):,} of {counted(len(everything.terms), 'term')}, by {self.selector.title}: {listing(terms)}"
        ]

    def columns(self, moments: Moments, blueprint: Blueprint, sample: Sample | None = None) -> np.ndarray | None:
        """The positions of the columns to fit; None for all. A `sample` adds what it has of units and gaps."""
        columns = varying_columns(moments)
        if self.selector is None or (columns is not None and not len(columns)):
            return columns
        evidence = self.selector.evidence(sample) if sample is not None and _irregular(sample) else moments
        chosen = self.selector.choose(evidence.narrowed(columns), blueprint.narrowed(columns))
        return chosen if columns is None else columns[chosen]

    def needs_rows(self, moments: Moments, irregular: bool) -> bool:
        selects_by_rows = self.selector is not None and (irregular or (self.tempers and _wide(moments)))
        return selects_by_rows or self.method.needs_rows(moments, irregular)

    def fit(self, sample: Sample) -> Model:
        if sample.units is not None and not np.ptp(sample.units):  # One of two studies has only rows to hold out.
            sample = replace(sample, units=None)
        moments = sample.moments(self.separate)
        if not self.needs_rows(moments, _irregular(sample)):
            return self.from_moments(moments, sample.levels, sample.blueprint)
        if (columns := self.columns(moments, sample.blueprint, sample)) is None:
            return fit_model(self.method, sample)
        model = fit_model(self.method, sample.narrowed(columns)) if len(columns) else Uninformed(moments.counts)
        needed = self._tempering(model, sample, len(columns))
        return widened((needed and model.tempered(*needed)) or model, columns)

    def _tempering(self, model: Model, sample: Sample, chosen: int) -> Tempering | None:
        """A rule that tunes would believe in lucky columns. So would any, among too many for the rows or units.

        A rule counts the rows of a unit as independent, so with units far fewer columns are too many.
        """
        if self.selector is None or not self.tempers or model.tempered(1) is None:
            return None
        if not self.tunes and not _wide(unit_moments(sample), 1 if sample.units is None else _UNITS_FOR_A_COLUMN):
            return None
        return tempering(replace(self, tempers=False), sample, chosen)

    def from_moments(self, moments: Moments, levels: pd.Index, blueprint: Blueprint) -> Model:
        if (columns := self.columns(moments, blueprint)) is not None and not len(columns):
            return widened(Uninformed(moments.counts), columns)
        model = self.method.from_moments(moments.narrowed(columns), levels, blueprint.narrowed(columns))
        return widened(model, columns)

    def review(self, model: Model, moments: Moments, levels: pd.Index, blueprint: Blueprint) -> None:
        self.method.review(model, moments, levels, blueprint)

    def left_out(self, model: Model, sample: Sample, moments: Moments) -> BlockDensities | None:
        if self.selector is not None:
            return self._left_out_selecting(self.selector, model, sample, moments)
        inner, used = unwrapped(model)
        if (columns := varying_columns(moments)) is not None:
            if used is None or not len(columns):
                return None
            model = widened(inner, None if len(used) == len(columns) else np.searchsorted(columns, used))
            sample, moments = sample.narrowed(columns), moments.narrowed(columns)
        cases = as_understood(self.method, sample)
        if (densities := self.method.left_out(model, cases, moments)) is None:
            return None
        if cases is sample and columns is None:
            return densities
        # Where rows were repeated, each one's last copy stands for it.
        at = None if cases is sample or sample.weights is None else sample.weights.astype(np.intp).cumsum() - 1
        return lambda x, rows: densities(x if columns is None else x[:, columns], rows if at is None else at[rows])

    def _left_out_selecting(
        self, selector: Selector, model: Model, sample: Sample, moments: Moments
    ) -> BlockDensities | None:
        """Select without each row, or its fold. The rows that agree on the columns share the method's closed form."""
        plain, varying = Choosing(self.method), np.flatnonzero(~wholly_constant(moments))
        without_each = selector.choose_each(moments.narrowed(varying).normalised(), sample.blueprint.narrowed(varying))
        inner, used = unwrapped(model)
        if without_each is None or used is None or not len(used):
            return None
        if plain.left_out(inner, sample.narrowed(used), moments.narrowed(used)) is None:
            return None

        @lru_cache(maxsize=_MOST_CHOICES_KEPT)
        def closed_form(columns: tuple[int, ...]) -> BlockDensities | None:
            if not columns:
                return of_block(Uninformed(moments.counts).log_densities)
            own, summary = sample.narrowed(columns), moments.narrowed(columns)
            try:
                quick = plain.needs_only_moments
                fitted = plain.from_moments(summary, own.levels, own.blueprint) if quick else plain.fit(own)
                return plain.left_out(fitted, own, summary)
            except PyldaError:  # the refit will say why
                return None

        whole = sample.counts.sum() == moments.total  # and not one chunk, whose rows are too many to need tempering
        needed, of_folds = self._tempering(inner, sample, len(used)) if whole else None, []
        if whole and selector.is_slow_for_each_row(moments):
            fold, rests = inner_folds(sample.narrowed(varying), FOLDS)
            of_folds = [selector.choose(rest.moments(False), rest.blueprint) for rest in rests]

        def choices(x: np.ndarray, at: np.ndarray) -> Iterable[tuple[Sequence[int] | np.ndarray, np.ndarray]]:
            if of_folds:
                return zip(of_folds, group_rows(fold[at], len(of_folds)), strict=True)
            weights = np.ones(len(x))
            if sample.weights is not None and not sample.frequencies:
                weights = sample.weights[at] * (moments.total / moments.weights.sum())
            return without_each(x[:, varying], sample.codes[at], weights)

        def densities(x: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
            at = np.arange(rows.start, rows.start + len(x)) if isinstance(rows, slice) else rows
            found = np.full((len(x), len(sample.levels)), np.nan)
            for chosen, members in choices(x, at):
                columns = np.sort(varying[chosen])
                if len(members) and (left_out := closed_form(tuple(columns.tolist()))) is not None:
                    found[members] = left_out(x[np.ix_(members, columns)], at[members])
            return found * needed.factor if needed else found

        return densities


def _irregular(sample: Sample) -> bool:
    return sample.units is not None or sample.gaps


def _wide(moments: Moments, for_each_column: int = 1) -> bool:
    return bool(for_each_column * np.count_nonzero(~wholly_constant(moments)) > moments.within_dof)


def varying_columns(moments: Moments) -> np.ndarray | None:
    """The positions of the columns that are not wholly constant; None if that is all of them."""
    constant = wholly_constant(moments)
    return np.flatnonzero(~constant) if constant.any() else None


def choosing(method: Method, select: Select) -> Choosing:
    """The whole method that `select=` asks for."""
    if select is None:
        return Choosing(method)
    if isinstance(select, str) and select == "auto":
        return Choosing(method.screened())
    return Choosing(method, read_selector(select))
