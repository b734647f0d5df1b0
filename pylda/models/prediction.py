"""Per-row results, on the caller's index."""

from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from pylda.display import Result, Section, label
from pylda.numerics.decision import Decision
from pylda.streaming import Parts, is_dask


@dataclass(frozen=True, eq=False)
class Groups:
    """The groups that a rule tells apart, and all the declared levels, some of which may have had no rows."""

    levels: pd.Index
    declared: pd.Index

    @cached_property
    def dtype(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(self.declared)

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


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Result):
    """What `predict` returns: one row for each row given. A row with a missing value has missing results.

    Attributes
    ----------
    class_ : Series
        The allocated groups, as a categorical with the fit's levels.
    posterior : DataFrame
        The probability of each group.
    x : DataFrame
        The discriminant scores. Only lda has them.
    """

    _decision: Decision
    _groups: Groups
    _rows: RowLabels
    _scores: tuple[np.ndarray, pd.Index] | None = None

    @cached_property
    def class_(self) -> pd.Series:
        return self._rows.classes(self._decision.codes, self._groups, None)

    @cached_property
    def posterior(self) -> pd.DataFrame:
        return self._rows.frame(self._decision.posterior, self._groups.levels)

    @cached_property
    def x(self) -> pd.DataFrame:
        if self._scores is None:
            raise AttributeError("only the predictions of lda have discriminant scores `x`")
        return self._rows.frame(*self._scores)

    def to_frame(self) -> pd.DataFrame:
        """The fields side by side, named as by R's ``data.frame``: ``class``, ``posterior.a``, ``x.LD1`` and so on."""
        scores = [self.x.add_prefix("x.")] if self._scores else []
        posterior = self.posterior.rename(columns=lambda level: f"posterior.{label(level)}")
        return pd.concat([self.class_.rename("class"), posterior, *scores], axis=1)

    def _sections(self) -> list[Section]:
        return _sections(self)


@dataclass(frozen=True, eq=False, repr=False)
class ChunkedPrediction(Result):
    """A `Prediction` for data in chunks. For a Dask frame, its fields are lazy Dask collections."""

    _parts: Parts[Prediction]

    @cached_property
    def class_(self) -> Any:
        return self._parts.join(attrgetter("class_"))

    @cached_property
    def posterior(self) -> Any:
        return self._parts.join(attrgetter("posterior"))

    @cached_property
    def x(self) -> Any:
        return self._parts.join(attrgetter("x"))

    def _sections(self) -> list[Section]:
        if is_dask(self.class_):
            return [Section("", "A lazy prediction: call .compute() on a field, such as class_ or posterior.")]
        return _sections(self)


def _sections(result: Prediction | ChunkedPrediction) -> list[Section]:
    fields = {"$class": result.class_.to_frame("class"), "$posterior": result.posterior}
    if hasattr(result, "x"):
        fields["$x"] = result.x
    return [Section(title, body, most_rows=20) for title, body in fields.items()]
