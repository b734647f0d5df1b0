"""A confusion table, with the figures that caret's ``confusionMatrix`` reports."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pylda.assessment.printing import rate_text, square
from pylda.design.checks import check_spelling
from pylda.design.factors import Factor
from pylda.display import Result, Section, Table, label
from pylda.errors import PyldaError, listing
from pylda.models import Prediction, SampleRule
from pylda.models.prediction import ChunkedPrediction
from pylda.tables import table

MOST_GROUPS = 5000
_MARGINS = ("Sum", "All")  # as addmargins and pandas.crosstab name them


def confusion(true: Any, predicted: Any = None) -> "Confusion":
    """Count true against allocated groups, and measure their agreement.

    Parameters
    ----------
    true : vector, fit or table
        The true groups; or a fit alone, for its own rows (left out in turn if it has ``CV=True``); or a table of
        counts alone, with the true groups in its rows unless its titles say otherwise. Margins are ignored.
    predicted : vector or Prediction
        Paired with `true` as in `table`.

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
    if isinstance(true, SampleRule) and predicted is None:
        true, predicted = true.grouping, true.class_
    if isinstance(predicted, Prediction | ChunkedPrediction | SampleRule):
        predicted = predicted.class_
    if predicted is None and len(getattr(true, "shape", ())) == 2:
        counted = _read_counts(true)
    elif predicted is None or isinstance(true, Result):
        raise PyldaError("confusion needs the true groups and then the predicted ones, their table, or a fit")
    else:
        counted = table(true=true, predicted=predicted)
    # 1, 1.0 and "1" are one group, as in R.
    rows, columns = ([label(level) for level in axis] for axis in counted.axes)
    if min(len(rows), len(columns)) > 1 and set(rows).isdisjoint(columns):
        raise PyldaError(f"true has the groups {listing(rows)}, but predicted has {listing(columns)}: none is in both")
    extra = ~pd.Index(columns, dtype=object).isin(rows)
    levels = counted.columns if extra.any() else counted.index
    if extra.any() and not set(rows) <= set(columns):
        levels = pd.Index([*counted.index, *counted.columns[extra]], tupleize_cols=False)
    if len(levels) > MOST_GROUPS:
        raise PyldaError(f"true and predicted have {len(levels):,} groups, over the limit of {MOST_GROUPS:,}")
    if extra.any():  # a misspelt group would count as an error
        check_spelling(Factor(np.empty(0, int), levels.tolist(), "text", "predicted"))
    where, counts = {label(level): i for i, level in enumerate(levels)}, np.zeros((len(levels),) * 2, np.int64)
    np.add.at(counts, np.ix_([where[name] for name in rows], [where[name] for name in columns]), counted.to_numpy())
    if not counts.any():
        raise PyldaError("no row has both a true and a predicted group")
    return Confusion(counts, levels, 0 if predicted is None else len(true) - int(counts.sum()))


def _read_counts(given: Any) -> pd.DataFrame:
    """A table without its margins, and with the true groups in its rows."""
    counts = given if isinstance(given, pd.DataFrame) else pd.DataFrame(np.asarray(given))
    values = counts.to_numpy()
    if values.dtype.kind not in "iuf" or not (np.isfinite(values) & (values >= 0)).all() or (values % 1).any():
        raise PyldaError("a table given to confusion must hold counts, with the true groups in its rows")
    if counts is not given and len(counts) != len(counts.columns):
        raise PyldaError(f"a matrix given to confusion must be square, not {len(counts):,} x {len(counts.columns):,}")
    counts = counts.astype(np.int64)
    for _ in counts.axes:
        if len(counts) > 1 and counts.index[-1] in _MARGINS and counts.iloc[-1].eq(counts.iloc[:-1].sum()).all():
            counts = counts.iloc[:-1]
        counts = counts.T
    down, across = (str(axis.name).lower() for axis in counts.axes)
    turned = down in ("allocated", "predicted", "prediction") or across in ("true", "actual", "reference")
    return counts.T if turned else counts


@dataclass(frozen=True, eq=False, repr=False)
class Confusion(Result):
    """What `confusion` returns. A figure that is 0/0 is NaN.

    Attributes
    ----------
    missing : int
        The rows that are not counted, as they lack a true or an allocated group.
    """

    _counts: np.ndarray
    _levels: pd.Index
    missing: int

    @cached_property
    def table(self) -> Table:
        """The counts, true groups in rows and allocated groups in columns. It is always square."""
        return square(self._counts.copy(), self._levels)

    @property
    def N(self) -> int:
        """The number of rows counted."""
        return int(self._counts.sum())

    @property
    def accuracy(self) -> float:
        """The share of rows on the diagonal."""
        return int(self._counts.trace()) / self.N

    @property
    def accuracy_interval(self) -> tuple[float, float]:
        """The exact (Clopper-Pearson) 95% interval."""
        from scipy.special import betaincinv

        right, wrong = self._counts.trace(), self.N - self._counts.trace()
        lower = float(betaincinv(right, wrong + 1, 0.025)) if right else 0.0
        return lower, float(betaincinv(right + 1, wrong, 0.975)) if wrong else 1.0

    @property
    def no_information_rate(self) -> float:
        """The accuracy of always choosing the largest group."""
        return int(self._counts.sum(axis=1).max()) / self.N

    @property
    def p_value(self) -> float:
        """Of the one-sided binomial test that the accuracy exceeds the no-information rate."""
        from scipy.special import betainc

        right = self._counts.trace()
        return float(betainc(right, self.N - right + 1, self.no_information_rate)) if right else 1.0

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
        above, below = self._counts[pairs].astype(float), self._counts.T[pairs]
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
        lower, upper = map(rate_text, self.accuracy_interval)
        lines = [
            f"Accuracy: {rate_text(self.accuracy)} (95% interval {lower} to {upper})",
            f"No-information rate: {rate_text(self.no_information_rate)} (p-value {rate_text(self.p_value)})",
            f"Kappa: {rate_text(self.kappa)}",
            f"McNemar's p-value: {rate_text(self.mcnemar_p_value)}",
        ]
        if self.missing:
            lines.append(f"({self.missing:,} row{'s' * (self.missing > 1)} with a missing group not counted)")
        by_class = Section("By class:", self.by_class.T.round(4))
        return [Section("Confusion table:", self.table), Section("", "\n".join(lines)), by_class]
