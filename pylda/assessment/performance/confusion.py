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
from pylda.fitting.arguments import Prior
from pylda.inputs.arguments import read_number

_FIGURES = (
    "Accuracy: {:.4g} (95% interval {:.4g} to {:.4g})\nNo-information rate: {:.4g} (p-value {})\n"
    "Kappa: {:.4g}\nMcNemar's p-value: {}{}"
)


def confusion(
    true: Truth,
    predicted: Results = None,
    *,
    threshold: float | None = None,
    prior: Prior = None,
    freq: VectorLike | None = None,
    weights: VectorLike | None = None,
) -> "Confusion":
    """Count true against allocated groups, and measure their agreement.

    Parameters
    ----------
    true : vector, fit, cross-validation or table
        The true groups. A fit or a cross-validation alone stands for its own rows, each held out.
        A table of counts alone has the true groups in its rows, unless its titles say otherwise; margins are ignored.
    predicted : vector or Prediction
        Paired with `true` as in `table`.
    threshold : float, optional
        Judge only the cases whose top posterior is at least this, and give their share as `coverage`.
    prior : vector or dict, optional
        The groups' shares of the population, for the predictive values. By default the fit's prior, or the rows' own.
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
    if threshold is not None:
        threshold = read_number("threshold", threshold, 0, 1, "a probability, such as 0.95")
    everyone, called = read_classes(true, predicted, freq, weights, prior, threshold)
    # The table has every declared group, as in R, even one that had no rows.
    levels, size = everyone.all_levels, called.effective_size if len(called.codes) else None
    places, table = levels.get_indexer(everyone.levels), called.table()
    counts, to_prior = np.zeros((len(levels),) * 2, table.dtype), np.zeros(len(levels))
    counts[np.ix_(places, places)], to_prior[places] = table, everyone.to_prior
    return Confusion(
        N=round(called.cases.sum()),
        missing=everyone.missing,
        scheme=everyone.scheme,
        effective_size=size,
        coverage=called.total / everyone.total,
        _counts=counts,
        _levels=levels,
        _to_prior=to_prior if everyone.reweighted else None,
        _inflation=everyone.inflation,
    )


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
        How the rows were allocated, such as ``"leave-one-out"``. Empty if that is not known.
    effective_size : float or None
        With relative weights or with units, the number of independent rows that these are worth.
    coverage : float
        The share of the cases that are called, and not left undetermined by a threshold. Only those are counted.
    """

    N: int
    missing: int
    scheme: str
    effective_size: float | None
    coverage: float
    _counts: np.ndarray
    _levels: pd.Index
    _to_prior: np.ndarray | None
    _inflation: float

    @cached_property
    def table(self) -> Table:
        """The counts, true groups in rows and allocated groups in columns. Weights and repeats are scaled to `N`."""
        return square(self._counts.copy(), self._levels)

    @cached_property
    def _evidence(self) -> np.ndarray:
        """The counts for the interval and the tests."""
        return self._counts * ((1 if self.effective_size is None else self.effective_size / self.N) / self._inflation)

    @cached_property
    def _shares(self) -> np.ndarray:
        return self._counts / (self._counts.sum() or np.nan)

    @property
    def _right_and_wrong(self) -> tuple[float, float]:
        off_diagonal = ~np.eye(len(self._levels), dtype=bool)
        return float(self._evidence.trace()), float(self._evidence.sum(where=off_diagonal))

    @property
    def _half_case(self) -> float:
        """Held-out counts are not binomial, so the margin that makes a binomial test exact would only cost power."""
        return 0.5 if self._inflation > 1 else 0

    @property
    def _chance(self) -> float:
        return float(self._shares.sum(axis=0) @ self._shares.sum(axis=1))

    @property
    def accuracy(self) -> float:
        """The share of cases on the diagonal."""
        right, wrong = self._right_and_wrong
        return right / (right + wrong or np.nan)

    @property
    def accuracy_interval(self) -> tuple[float, float]:
        """The exact (Clopper-Pearson) 95% interval; for held-out rows Jeffreys', with their variance inflated."""
        from scipy.special import betaincinv

        (right, wrong), half = self._right_and_wrong, self._half_case
        lower = float(betaincinv(right + half, wrong + 1 - half, 0.025)) if right else 0.0
        if half and self.accuracy < self._chance:
            # Holding a row out turns the rule against it, so a result below chance does not show a rule below chance.
            right, wrong = (right + wrong) * self._chance, (right + wrong) * (1 - self._chance)
        return lower, float(betaincinv(right + 1 - half, wrong + half, 0.975)) if wrong else 1.0

    @property
    def no_information_rate(self) -> float:
        """The accuracy of always choosing the largest group."""
        return float(self._shares.sum(axis=1).max())

    @property
    def p_value(self) -> float:
        """Of the one-sided binomial test that the accuracy exceeds the no-information rate."""
        from scipy.special import betainc

        (right, wrong), half = self._right_and_wrong, self._half_case
        return float(betainc(right + half, wrong + 1 - half, self.no_information_rate)) if right else 1.0

    @property
    def kappa(self) -> float:
        """Cohen's kappa: the accuracy beyond chance, as a share of the most that there could be."""
        return (self.accuracy - self._chance) / (1 - self._chance) if self._chance < 1 else np.nan

    @property
    def mcnemar_p_value(self) -> float:
        """Of McNemar's test that the table is symmetric, with the continuity correction for two groups."""
        from scipy.special import chdtrc

        pairs = np.triu_indices(len(self._counts), 1)
        above, below = self._evidence[pairs], self._evidence.T[pairs]
        if not len(above) or not (above + below).all():
            return np.nan
        gaps = (np.abs(above - below) - (len(above) == 1)).clip(0)
        return float(chdtrc(len(above), (gaps**2 / (above + below)).sum()))

    @cached_property
    def by_class(self) -> pd.DataFrame:
        """A row for each group, taken as the positive one against all the others, in a population with the prior."""
        counts = self._counts if self._to_prior is None else self._counts * self._to_prior[:, None]
        hits, true, allocated, total = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0), counts.sum()
        rejections = total - true - allocated + hits
        with np.errstate(invalid="ignore"):
            sensitivity, specificity, precision = hits / true, rejections / (total - true), hits / allocated
            figures = {
                "sensitivity": sensitivity,
                "specificity": specificity,
                "precision": precision,
                "F1": 2 * precision * sensitivity / (precision + sensitivity),
                "negative_predictive_value": rejections / (total - allocated),
                "prevalence": true / total,
                "detection_rate": hits / total,
                "detection_prevalence": allocated / total,
                "balanced_accuracy": (sensitivity + specificity) / 2,
            }
        return pd.DataFrame(figures, self._levels.rename(None))

    def _sections(self) -> list[Section]:
        notes, digits = [], 4 if self._counts.dtype.kind == "f" else 7
        if self.coverage < 1:
            notes.append(f"of the {self.coverage:.1%} of cases that are called; the others are undetermined")
        if self.effective_size is not None:
            notes.append(f"with their weights or units, the rows are worth {self.effective_size:,.1f} independent ones")
        if self._inflation > 1:
            notes.append("the interval and the tests allow for the training rows that held-out rows share")
        if self.missing:
            notes.append(f"{counted(self.missing, 'row')} with a missing group not counted")
        chance, symmetry = rate_text(self.p_value), rate_text(self.mcnemar_p_value)
        if np.isnan(self.mcnemar_p_value):
            symmetry += ", as some pair of groups is never confused"
        figures = self.accuracy, *self.accuracy_interval, self.no_information_rate, chance, self.kappa, symmetry
        return [
            Section(f"Confusion table{by_scheme(self.scheme)}:", self.table, digits),
            Section("", Sentence(_FIGURES, *figures, "".join(f"\n({note})" for note in notes))),
            Section("By class:" if self._to_prior is None else "By class, under the prior:", self.by_class.T.round(4)),
        ]
