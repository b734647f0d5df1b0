"""A sample: the design, groups and weights of some rows, ready for the numerics."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pylda.core.columns import Columns
from pylda.core.expectation import completed, expected_moments
from pylda.core.moments import Moments, group_moments
from pylda.data.blueprint import Blueprint
from pylda.errors import PyldaError

MAX_CASES = 100_000_000


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of known groups.

    Attributes
    ----------
    x : Columns
        The design, all finite but for any `gaps`.
    codes : ndarray
        Each row's group, as a position in `levels`.
    levels : Index
    blueprint : Blueprint
    weights : ndarray or None
        A positive float for each row.
    frequencies : bool
        Whether the weights count cases. Otherwise they are relative.
    units : ndarray or None
        Each row's unit, such as a subject, as a number from 0. The rows of a unit are held out together.
    gaps : bool
        Whether `x` may hold NaN, as after ``na_action="use"``.
    """

    x: Columns
    codes: np.ndarray
    levels: pd.Index
    blueprint: Blueprint
    weights: np.ndarray | None = None
    frequencies: bool = False
    units: np.ndarray | None = None
    gaps: bool = False
    _known: dict[bool, Moments] = field(default_factory=dict, init=False, repr=False)

    def take(self, rows: np.ndarray) -> "Sample":
        """The rows at these positions. Every level stays, even if it is left without rows."""
        weights, units = (None if each is None else each[rows] for each in (self.weights, self.units))
        return replace(self, x=self.x.take(rows), codes=self.codes[rows], weights=weights, units=units)

    def relabelled(self, codes: np.ndarray) -> "Sample":
        """The same rows in other groups."""
        return replace(self, codes=codes)

    def narrowed(self, positions: Sequence[int] | np.ndarray | None) -> "Sample":
        """The same rows with only these columns of the design. None stands for all."""
        if positions is None:
            return self
        sample = replace(self, x=self.x.narrowed(positions), blueprint=self.blueprint.narrowed(positions))
        sample._known.update({separate: moments.narrowed(positions) for separate, moments in self._known.items()})
        return sample

    def moments(self, separate: bool) -> Moments:
        """The group moments, with a scatter for each group or a pooled one. Weights are as given, not normalised."""
        if separate not in self._known:
            self._known[separate] = (
                self._known[True].pooled()
                if True in self._known and not self.gaps
                else (expected_moments if self.gaps else group_moments)(
                    self.x,
                    self.codes,
                    len(self.levels),
                    separate=separate,
                    weights=self.weights,
                    frequencies=self.frequencies,
                )
            )
        return self._known[separate]

    def filled(self) -> "Sample":
        """The sample with each gap filled from its row's own group. That is for estimates: never judge such a row."""
        return replace(self, x=completed(self.x, self.codes, self.moments(False)), gaps=False) if self.gaps else self

    @cached_property
    def counts(self) -> np.ndarray:
        """The cases in each group."""
        return np.bincount(self.codes, self.weights if self.frequencies else None, len(self.levels)).astype(np.int64)

    def cases(self) -> "Sample":
        """The sample with a row for each case, so that it has no frequencies."""
        if self.weights is None or not self.frequencies:
            return self
        return replace(self.take(each_case(self.weights)), weights=None, frequencies=False)


def each_case(freq: np.ndarray) -> np.ndarray:
    """The position of each row, as many times as its frequency."""
    if (total := int(freq.sum())) > MAX_CASES:
        raise PyldaError(f"This needs a row for each case, but freq adds up to {total:,}: the limit is {MAX_CASES:,}")
    return np.arange(len(freq)).repeat(freq.astype(np.intp))
