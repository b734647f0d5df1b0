"""The method that wraps every other: it chooses the columns, so that each refit chooses them again."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from pylda.core.decision import BlockDensities, of_block
from pylda.core.model import Model, Uninformed, unwrapped, widened
from pylda.core.moments import Moments
from pylda.core.rank import wholly_constant
from pylda.data import Blueprint, Sample
from pylda.errors import PyldaError, counted, listing, warn
from pylda.methods.method import Method, as_understood, fit_model
from pylda.methods.tempering import tempering
from pylda.selection.selectors import ByWilks, Selector, read_selector

_MOST_CHOICES_KEPT = 256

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

    def columns(self, moments: Moments, blueprint: Blueprint) -> np.ndarray | None:
        """The positions of the columns to fit; None for all."""
        columns = varying_columns(moments)
        if self.selector is None or (columns is not None and not len(columns)):
            return columns
        chosen = self.selector.choose(moments.narrowed(columns), blueprint.narrowed(columns))
        return chosen if columns is None else columns[chosen]

    def fit(self, sample: Sample) -> Model:
        moments = sample.moments(self.separate)
        if self.needs_only_moments:
            return self.from_moments(moments, sample.levels, sample.blueprint)
        if (columns := self.columns(moments, sample.blueprint)) is None:
            return fit_model(self.method, sample)
        model = fit_model(self.method, sample.narrowed(columns)) if len(columns) else Uninformed(moments.counts)
        needed = self._tempering(sample, columns)
        return widened((needed and model.tempered(*needed)) or model, columns)

    def _tempering(self, sample: Sample, columns: np.ndarray) -> tuple[float, tuple[float, float]] | None:
        if self.selector is None or not self.tempers or not self.tunes:
            return None
        return tempering(replace(self, tempers=False), sample, len(columns))

    def from_moments(self, moments: Moments, levels: pd.Index, blueprint: Blueprint) -> Model:
        if (columns := self.columns(moments, blueprint)) is not None and not len(columns):
            return widened(Uninformed(moments.counts), columns)
        model = self.method.from_moments(moments.narrowed(columns), levels, blueprint.narrowed(columns))
        return widened(model, columns)

    def review(self, model: Model, moments: Moments, levels: pd.Index, blueprint: Blueprint) -> None:
        """The method's review of the chosen columns, unless the search chose so many that no more could enter."""
        count, dof = len(blueprint.columns), moments.within_dof
        if isinstance(self.selector, ByWilks) and count >= dof > 1 and not moments.constant.any():
            warn(
                f"{self.selector.title} took {count:,} variables, as many as the rows allow. Among so many, noise "
                "passes its tests, and the posteriors are far too sure. Give select a number, or use rda"
            )
        else:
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
        """Select without each row, and give the rows that agree on the columns to the method's own closed form."""
        plain, varying = Choosing(self.method), np.flatnonzero(~wholly_constant(moments))
        choices = selector.choose_each(moments.narrowed(varying).normalised(), sample.blueprint.narrowed(varying))
        inner, used = unwrapped(model)
        if choices is None or used is None or not len(used):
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

        def densities(x: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
            at = np.arange(rows.start, rows.start + len(x)) if isinstance(rows, slice) else rows
            weights = np.ones(len(x))
            if sample.weights is not None and not sample.frequencies:
                weights = sample.weights[at] * (moments.total / moments.weights.sum())
            found = np.full((len(x), len(sample.levels)), np.nan)
            for chosen, members in choices(x[:, varying], sample.codes[at], weights):
                columns = np.sort(varying[chosen])
                if (left_out := closed_form(tuple(columns.tolist()))) is not None:
                    found[members] = left_out(x[np.ix_(members, columns)], at[members])
            return found * needed[0] if needed else found

        needed = self._tempering(sample, used)
        return densities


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
