"""Per-row results, on the caller's index."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pylda.chunks import Parts, is_dask
from pylda.core.decision import Decision
from pylda.data import Groups, RowLabels
from pylda.display import INTERNAL, Result, Section, internal, label
from pylda.errors import counted

# Rows' scores on some discriminant axes, and the axes' names.
AxisScores: TypeAlias = tuple[np.ndarray, pd.Index]


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Result):
    """What `predict` returns: one row for each row given. A row that cannot be allocated has missing results.

    Attributes
    ----------
    class_ : Series
        The allocated groups, as a categorical with the fit's levels.
    posterior : DataFrame
        The probability of each group.
    x : DataFrame
        The discriminant scores. Only lda and flexda have them.
    """

    decision: Decision = field(metadata=INTERNAL)
    _groups: Groups
    _rows: RowLabels
    _scores: AxisScores | None = None
    _skips_gaps: bool = False  # whether to say how incomplete rows can be allocated

    @cached_property
    def class_(self) -> pd.Series:
        return self._rows.classes(self.decision.codes, self._groups, None)

    @cached_property
    def posterior(self) -> pd.DataFrame:
        return self._rows.frame(self.decision.posterior, self._groups.levels)

    @cached_property
    def x(self) -> pd.DataFrame:
        if self._scores is None:
            raise AttributeError("only the predictions of lda and flexda have discriminant scores `x`")
        return self._rows.frame(self._scores[0].copy("K"), self._scores[1])  # posteriors may yet be read from them

    @internal
    def called_from(self, threshold: float) -> "Prediction":
        """The same, but with no class for a row whose highest posterior is under the threshold."""
        return replace(self, decision=self.decision.called_from(threshold))

    def _absent(self) -> tuple[str, ...]:
        return () if self._scores else ("x",)

    def to_frame(self) -> pd.DataFrame:
        """The fields side by side, named as by R's ``data.frame``: ``class``, ``posterior.a``, ``x.LD1`` and so on."""
        scores = [self.x.add_prefix("x.")] if self._scores else []
        posterior = self.posterior.rename(columns=lambda level: f"posterior.{label(level)}")
        return pd.concat([self.class_.rename("class"), posterior, *scores], axis=1)

    def __eq__(self, other: object) -> bool:
        if pd.api.types.is_list_like(other) or isinstance(other, str):
            raise TypeError("a prediction has several fields: compare its class_, as in predict(fit, d).class_ == y")
        return self is other

    __hash__ = object.__hash__
    __pandas_priority__ = 5000  # so that `y == prediction` asks too
    __array_ufunc__ = None

    @internal
    def skipped(self) -> pd.Series:
        """Which rows have no results, where ``na_action="use"`` could give some."""
        return pd.Series(np.isnan(self.decision.posterior[:, 0]) & self._skips_gaps)

    def _sections(self) -> list[Section]:
        return _sections(self, self.skipped())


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

    @internal
    def called_from(self, threshold: float) -> "ChunkedPrediction":
        join = self._parts.join
        return ChunkedPrediction(Parts(lambda read: join(lambda part: read(part.called_from(threshold)))))

    def to_frame(self) -> Any:
        """The fields side by side, as for a `Prediction`."""
        return self._parts.join(Prediction.to_frame)

    def _sections(self) -> list[Section]:
        if is_dask(self.class_):
            return [Section("", "A lazy prediction: call .compute() on a field, such as class_ or posterior.")]
        return _sections(self, self._parts.join(Prediction.skipped))


def _sections(result: Prediction | ChunkedPrediction, skipped: pd.Series) -> list[Section]:
    fields = {"$class": result.class_.to_frame("class"), "$posterior": result.posterior}
    if hasattr(result, "x"):
        fields["$x"] = result.x
    count = int(skipped.sum())
    note = f"({counted(count, 'row')} without results. na_action='use' allocates a row by any values that it has)"
    return [Section(title, body, most_rows=20) for title, body in fields.items()] + [Section("", note)] * (count > 0)
