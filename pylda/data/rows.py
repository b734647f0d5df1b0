"""The rows of a fit, wherever they are held, and the labels that go with them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import pandas as pd

from pylda.core.moments import Moments
from pylda.data.blueprint import Blueprint
from pylda.data.sample import Sample
from pylda.inputs.factors import Factor
from pylda.inputs.types import ColumnLike, Label, Weighting

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Groups:
    """The groups that a rule tells apart, and all the declared levels, some of which may have had no rows."""

    levels: pd.Index
    declared: pd.Index

    @cached_property
    def dtype(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(self.declared)

    @property
    def empty(self) -> list[Label]:
        """The declared levels that had no rows."""
        return [] if self.declared is self.levels else self.declared[~self.declared.isin(self.levels)].tolist()

    def categorical(self, codes: np.ndarray) -> pd.Categorical:
        """Empty levels stay, as in R, so that a table against the true groups is square."""
        if len(self.levels) < len(self.declared):
            codes = np.append(self.declared.get_indexer(self.levels), -1)[codes]
        return pd.Categorical.from_codes(codes, dtype=self.dtype, validate=False)


@dataclass(frozen=True, eq=False)
class RowLabels:
    """The index of a result, and where in it the computed rows go; None if they fill it."""

    index: pd.Index
    positions: np.ndarray | None = None

    def _spread(self, values: np.ndarray, missing: float) -> np.ndarray:
        if self.positions is None:
            return values
        spread = np.full((len(self.index), *values.shape[1:]), missing, values.dtype)
        spread[self.positions] = values
        return spread

    def frame(self, values: np.ndarray, columns: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(self._spread(values, np.nan), self.index.view(), columns.view(), copy=False)

    def classes(self, codes: np.ndarray, groups: Groups, name: str | None) -> pd.Series:
        values = groups.categorical(self._spread(codes, -1).copy())
        return pd.Series(values, self.index.view(), name=name, copy=False)


def row_weights(sample: Sample, labels: RowLabels) -> pd.Series:
    """How much each row of a result counts. A row that ``na_action="exclude"`` put back counts as one missing row."""
    weights = np.ones(len(sample.codes)) if sample.weights is None else sample.weights.astype(float)
    return labels.frame(weights[:, None], pd.Index(["weight"])).weight.fillna(1.0)


@dataclass(frozen=True)
class Origin:
    """What a fit says about its data, even when it keeps no rows.

    Attributes
    ----------
    formula : str or None
        As it was typed; None for a fit to a matrix.
    response : str or None
        The name of the grouping.
    dropped : int
        How many rows were dropped for a missing value.
    notes : tuple of str
        Lines for the printout.
    weighting : {"freq", "weights", None}
    unnamed : frozenset of str
        The columns that came from a dot before `update` wrote it out.
    by : str or None
        The name of the rows' unit, if they have one. A vector without a name is ``"unit"``.
    na_action : str
    gaps : int
        How many of the fitted rows lack a value.
    usable : int
        How many of the dropped rows ``na_action="use"`` would keep.
    """

    formula: str | None = None
    response: str | None = None
    dropped: int = 0
    notes: tuple[str, ...] = ()
    weighting: Weighting | None = None
    unnamed: frozenset[str] = frozenset()
    by: str | None = None
    na_action: str = "omit"
    gaps: int = 0
    usable: int = 0


@dataclass(frozen=True, eq=False)
class Parts(Generic[T]):
    """One result for each chunk. `join` takes a Series or frame from each and sets them end to end."""

    join: Callable[[Callable[[T], Any]], Any]


class Rows(Protocol):
    """The rows of a fit, in memory or in chunks. A `purpose` starts the message if they cannot serve it."""

    @property
    def groups(self) -> Groups: ...

    @property
    def blueprint(self) -> Blueprint: ...

    @property
    def origin(self) -> Origin: ...

    @property
    def in_memory(self) -> bool: ...

    def moments(self, separate: bool) -> Moments:
        """The group moments, with weights as given. They are remembered."""

    def sample(self, purpose: str) -> Sample:
        """All the rows at once."""

    def labels(self) -> RowLabels:
        """The index of results for the rows of `sample`."""

    def units(self) -> Factor | None:
        """The labels of `sample`'s units, with the same codes; None if the fit has no `by`."""

    def repeating(self, marks: Factor) -> list[str]:
        """The predictors that only repeat these units or folds of `sample`'s rows, and that no formula named."""

    def head(self) -> Sample:
        """At least the first p rows of each group, if separate moments were taken."""

    def map(self, purpose: str, work: Callable[[Sample, RowLabels], T]) -> T | Parts[T]:
        """Apply `work` to all the rows at once, or to each chunk."""

    def reduce(self, purpose: str, work: Callable[[Sample], T], combine: Callable[[T, T], T]) -> T:
        """Apply `work` to all the rows at once, or to each chunk and `combine` the results."""

    def require_second_pass(self, purpose: str) -> None:
        """Raise a `PyldaError` if the rows cannot be read again."""

    def revised(self, change: str | None, changed: Mapping[str, Any], separate: bool) -> "Rows":
        """The rows after a `change` such as ``". ~ . - x"``, or with other data or row options."""

    def vector(self, value: ColumnLike, argument: str, complete: bool = True) -> Factor:
        """The fitted rows' values of a column, or of a vector as long as the data or as the fitted rows.

        If they must be `complete`, a missing one is an error.
        """
