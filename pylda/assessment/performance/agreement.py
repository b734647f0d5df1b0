"""A confusion table, with the figures that caret's ``confusionMatrix`` reports."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd

from pylda.assessment.fitted import HasFit
from pylda.assessment.performance.count_tables import read_counts, square_counts
from pylda.assessment.printing import rate_text, square
from pylda.data import MatrixLike, VectorLike
from pylda.data.rows import row_weights
from pylda.data.subsets import read_weights
from pylda.display import Result, Section, Sentence, Table
from pylda.errors import PyldaError, counted
from pylda.fitting.fit import SampleRule
from pylda.fitting.prediction import ChunkedPrediction, Prediction
from pylda.fitting.rule import joined
from pylda.inputs.alignment import shared_index
from pylda.inputs.frames import as_value
from pylda.inputs.types import Weighting
from pylda.inputs.values import rows_of
from pylda.tables import count_table, named_indexes


@runtime_checkable
class Allocated(Protocol):
    """Rows with their true and their allocated groups, as a cross-validation has them."""

    @property
    def grouping(self) -> pd.Series: ...

    @property
    def class_(self) -> pd.Series: ...

    @property
    def scheme(self) -> str:
        """How the rows were allocated, in words that follow "by"."""

    @property
    def freq(self) -> VectorLike | None: ...

    @property
    def weights(self) -> VectorLike | None: ...

    @property
    def effective_size(self) -> float | None:
        """If the rows come in units: how many independent rows would estimate the accuracy as precisely."""


_FIGURES = (
    "Accuracy: {:.4g} (95% interval {:.4g} to {:.4g})\nNo-information rate: {:.4g} (p-value {})\n"
    "Kappa: {:.4g}\nMcNemar's p-value: {}{}"
)


def confusion(
    true: MatrixLike | SampleRule | Allocated | HasFit,
    predicted: VectorLike | Prediction | ChunkedPrediction | SampleRule | Allocated | None = None,
    *,
    freq: VectorLike | None = None,
    weights: VectorLike | None = None,
) -> "Confusion":
    """Count true against allocated groups, and measure their agreement.

    Parameters
    ----------
    true : vector, fit, cross-validation or table
        The true groups. A fit or a cross-validation alone stands for its own rows, with their frequencies or weights.
        A table of counts alone has the true groups in its rows, unless its titles say otherwise; margins are ignored.
    predicted : vector or Prediction
        Paired with `true` as in `table`.
    freq, weights : vector, optional
        For two vectors: how many cases each row stands for, or its relative weight.

    Examples
    --------
    >>> found = confusion(["a", "a", "b", "c"], ["a", "b", "b", "b"])
    >>> found.table
        allocated
    true a b c
       a 1 1 0
       b 0 1 0
       c 0 1 0
    >>> found.accuracy, found.by_class.sensitivity.tolist()
    (0.5, [0.5, 1.0, 0.0])
    """
    if freq is not None and weights is not None:
        raise PyldaError("Give freq or weights, not both")
    own_rows = isinstance(predicted, Result) and isinstance(predicted, SampleRule | Allocated)
    if (predicted is None or own_rows) and (freq is not None or weights is not None):
        raise PyldaError("freq and weights go with the true and the predicted groups. A fit brings its own")
    if predicted is None:
        return _of_one(true)
    if isinstance(true, Result):
        raise PyldaError(_NEEDS)
    if own_rows and isinstance(predicted, SampleRule | Allocated):
        return _of_own_rows(true, predicted)
    classes = predicted.class_ if isinstance(predicted, Prediction | ChunkedPrediction) else predicted
    return _of_vectors(true, classes, freq, weights)


_NEEDS = "confusion needs the true groups and then the predicted ones, their table, a fit, or a cross-validation"


def _of_one(given: MatrixLike | SampleRule | Allocated | HasFit) -> "Confusion":
    if isinstance(given, SampleRule):
        given.rows.require_second_pass("confusion")
    if isinstance(given, SampleRule) or (isinstance(given, Result) and isinstance(given, Allocated)):
        return _of_own_rows(given.grouping, given)
    if isinstance(given, Result) and isinstance(given, HasFit):
        return _of_one(given.fit)
    nested = isinstance(given, list) and all(isinstance(row, list) and len(row) == len(given) for row in given)
    if not nested and len(getattr(given, "shape", ())) != 2:
        raise PyldaError(_NEEDS)
    return _of_table(read_counts(given))


def _of_own_rows(true: object, result: SampleRule | Allocated) -> "Confusion":
    if not isinstance(result, SampleRule):
        found = _of_vectors(true, result.class_, result.freq, result.weights, result.scheme)
        return replace(found, effective_size=result.effective_size or found.effective_size)
    if (weighting := result.rows.origin.weighting) is None:
        return _of_vectors(true, result.class_, None, None, result.scheme)
    times = joined(result.rows.map("confusion", row_weights))
    return _of_weighted(true, result.class_, times, weighting == "freq", result.scheme)


def _of_vectors(
    true: object, predicted: object, freq: VectorLike | None, weights: VectorLike | None, scheme: str = ""
) -> "Confusion":
    if freq is None and weights is None:
        return _of_table(_count(true, predicted), scheme)
    name: Weighting = "weights" if freq is None else "freq"
    value = as_value(given := weights if freq is None else freq, name)
    times, _ = read_weights(value, name, None, n := len(rows_of(value)))
    shared_index(named_indexes([true, predicted, given], ["true", "predicted", name]), n)
    unknown = np.isnan(times)
    return _of_weighted(true, predicted, np.where(unknown, 0.0, times), name == "freq", scheme, int(unknown.sum()))


def _count(true: object, predicted: object, times: np.ndarray | pd.Series | None = None) -> pd.DataFrame:
    return count_table([true, predicted], ["true", "predicted"], "ifany", times)


def _of_table(table: pd.DataFrame, scheme: str = "", missing: int = 0) -> "Confusion":
    counts, levels = square_counts(table)
    if not (cases := int(counts.sum())):
        raise PyldaError("no row has both a true and a predicted group")
    return Confusion(counts.astype(np.int64), levels, cases, missing + int(table.to_numpy().sum()) - cases, scheme)


def _of_weighted(
    true: object, predicted: object, times: np.ndarray | pd.Series, frequencies: bool, scheme: str, missing: int = 0
) -> "Confusion":
    if frequencies:
        return _of_table(_count(true, predicted, times), scheme, missing)
    rows = _of_table(_count(true, predicted, (times > 0) * 1.0), scheme, missing)
    times = times / times.max()  # so that the squares neither overflow nor vanish
    (mass, levels), (squares, _) = (square_counts(_count(true, predicted, each)) for each in (times, times**2))
    # Kish's effective size: the number of equally weighted rows that would estimate a share as precisely.
    effective = float(mass.sum() ** 2 / squares.sum())
    return Confusion(mass * (rows.N / mass.sum()), levels, rows.N, rows.missing, scheme, effective)


@dataclass(frozen=True, eq=False, repr=False)
class Confusion(Result):
    """What `confusion` returns. A figure that is 0/0 is NaN.

    Attributes
    ----------
    N : int
        The number of cases counted.
    missing : int
        The rows that are not counted, as they lack a true or an allocated group.
    scheme : str
        How the rows were allocated, such as ``"resubstitution"`` or ``"leave-one-out"``. Empty if that is not known.
    effective_size : float or None
        With relative weights or with units, the sample size that the interval and the tests use.
    """

    _counts: np.ndarray
    _levels: pd.Index
    N: int
    missing: int
    scheme: str = ""
    effective_size: float | None = None

    @cached_property
    def table(self) -> Table:
        """The counts, true groups in rows and allocated groups in columns. Weights are scaled to add up to `N`."""
        return square(self._counts.copy(), self._levels)

    @cached_property
    def _evidence(self) -> np.ndarray:
        """The counts for the interval and the tests."""
        return self._counts if self.effective_size is None else self._counts * (self.effective_size / self.N)

    @property
    def _right_and_wrong(self) -> tuple[float, float]:
        off_diagonal = ~np.eye(len(self._levels), dtype=bool)
        return float(self._evidence.trace()), float(self._evidence.sum(where=off_diagonal))

    @property
    def accuracy(self) -> float:
        """The share of cases on the diagonal."""
        right, wrong = self._right_and_wrong
        return right / (right + wrong)

    @property
    def accuracy_interval(self) -> tuple[float, float]:
        """The exact (Clopper-Pearson) 95% interval."""
        from scipy.special import betaincinv

        right, wrong = self._right_and_wrong
        lower = float(betaincinv(right, wrong + 1, 0.025)) if right else 0.0
        return lower, float(betaincinv(right + 1, wrong, 0.975)) if wrong else 1.0

    @property
    def no_information_rate(self) -> float:
        """The accuracy of always choosing the largest group."""
        return float(self._counts.sum(axis=1).max() / self._counts.sum())

    @property
    def p_value(self) -> float:
        """Of the one-sided binomial test that the accuracy exceeds the no-information rate."""
        from scipy.special import betainc

        right, wrong = self._right_and_wrong
        return float(betainc(right, wrong + 1, self.no_information_rate)) if right else 1.0

    @property
    def kappa(self) -> float:
        """Cohen's kappa: the accuracy beyond chance, as a share of the most that there could be."""
        chance = float((self._counts.sum(axis=0) / self.N) @ (self._counts.sum(axis=1) / self.N))
        return (self.accuracy - chance) / (1 - chance) if chance < 1 else np.nan

    @property
    def mcnemar_p_value(self) -> float:
        """Of McNemar's test that the table is symmetric, with the continuity correction for two groups."""
        from scipy.special import chdtrc

        pairs = np.triu_indices(len(self._counts), 1)
        above, below = self._evidence[pairs].astype(float), self._evidence.T[pairs]
        if not len(above) or not (above + below).all():
            return np.nan
        gaps = (np.abs(above - below) - (len(above) == 1)).clip(0)
        return float(chdtrc(len(above), (gaps**2 / (above + below)).sum()))

    @cached_property
    def by_class(self) -> pd.DataFrame:
        """A row for each group, taken as the positive one against all the others."""
        hits, true, allocated = self._counts.diagonal(), self._counts.sum(axis=1), self._counts.sum(axis=0)
        rejections = self.N - true - allocated + hits
        with np.errstate(invalid="ignore"):
            sensitivity, specificity, precision = hits / true, rejections / (self.N - true), hits / allocated
            figures = {
                "sensitivity": sensitivity,
                "specificity": specificity,
                "precision": precision,
                "F1": 2 * precision * sensitivity / (precision + sensitivity),
                "negative_predictive_value": rejections / (self.N - allocated),
                "prevalence": true / self.N,
                "detection_rate": hits / self.N,
                "detection_prevalence": allocated / self.N,
                "balanced_accuracy": (sensitivity + specificity) / 2,
            }
        return pd.DataFrame(figures, self._levels.rename(None))

    def _sections(self) -> list[Section]:
        lines, weighted = [], self._counts.dtype.kind == "f"
        if self.effective_size is not None:
            why = "weighted" if weighted else "the rows of a unit are alike"
            lines.append(f"({why}; the interval and tests use an effective size of {self.effective_size:,.1f})")
        if self.missing:
            lines.append(f"({counted(self.missing, 'row')} with a missing group not counted)")
        title = f"Confusion table, by {self.scheme}:" if self.scheme else "Confusion table:"
        chance, symmetry = rate_text(self.p_value), rate_text(self.mcnemar_p_value)
        figures = self.accuracy, *self.accuracy_interval, self.no_information_rate, chance, self.kappa, symmetry
        by_class = Section("By class:", self.by_class.T.round(4))
        return [
            Section(title, self.table, 4 if weighted else 7),
            Section("", Sentence(_FIGURES, *figures, "".join(f"\n{line}" for line in lines))),
            by_class,
        ]
