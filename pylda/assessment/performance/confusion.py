"""A confusion table, with the figures that caret's ``confusionMatrix`` reports."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pylda.assessment.performance.reading import Results, Truth, read_classes
from pylda.assessment.printing import by_scheme, rate_text, square
from pylda.data import VectorLike
from pylda.display import Result, Section, Sentence, Table
from pylda.errors import counted

_FIGURES = (
    "Accuracy: {:.4g} (95% interval {:.4g} to {:.4g})\nNo-information rate: {:.4g} (p-value {})\n"
    "Kappa: {:.4g}\nMcNemar's p-value: {}{}"
)


def confusion(
    true: Truth, predicted: Results = None, *, freq: VectorLike | None = None, weights: VectorLike | None = None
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
    found = read_classes(true, predicted, freq, weights)
    cases = round(found.cases.sum())
    return Confusion(found.table(), found.levels, cases, found.missing, found.scheme, found.effective_size)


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
        chance, symmetry = rate_text(self.p_value), rate_text(self.mcnemar_p_value)
        figures = self.accuracy, *self.accuracy_interval, self.no_information_rate, chance, self.kappa, symmetry
        by_class = Section("By class:", self.by_class.T.round(4))
        return [
            Section(f"Confusion table{by_scheme(self.scheme)}:", self.table, 4 if weighted else 7),
            Section("", Sentence(_FIGURES, *figures, "".join(f"\n{line}" for line in lines))),
            by_class,
        ]
