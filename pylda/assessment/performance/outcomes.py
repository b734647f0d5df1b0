"""True groups beside a rule's classes and scores: what `confusion`, `roc`, `calibration` and `summary` judge."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pylda.data import Sample
from pylda.errors import PyldaError, listing
from pylda.fitting.fit import SampleRule
from pylda.inputs.arguments import read_number
from pylda.inputs.labels import match_labels
from pylda.tables import cross_counts

# A probability of 0 for the true group counts as this much, as in scikit-learn, so that the log loss is finite.
LEAST_PROBABILITY = float(np.finfo(float).eps)


def read_level(level: object) -> float:
    return read_number("level", level, 1e-9, 1 - 1e-15, "between 0 and 1, such as 0.95")


def for_few_units(count: float | np.integer) -> float:
    """(t/z)^2: the allowance on a variance that is told poorly by so few units."""
    from scipy.special import ndtri, stdtrit

    return float(stdtrit(count - 1, 0.975) / ndtri(0.975)) ** 2


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Each row's true and `allocated` group, as positions in `levels` or -1, and its `scores`, if it has any.

    `prior` is the mix of the groups in the population, or None if it is the rows' own. `scheme` says how the rows
    were allocated, in words that follow "by". `missing` counts the cases that were left out for a missing value.
    A prior or a cost may also have entries for the `declared` groups that have no rows.

    `log_joint` holds the logs of the posteriors, up to a constant in each row. A row that stands for several has their
    mean weight, and `spread` is their mean square over its square. `inflation` is the factor on every variance for
    the training rows that held-out rows share.
    """

    codes: np.ndarray
    levels: pd.Index
    allocated: np.ndarray
    scores: np.ndarray
    frequencies: np.ndarray | None = None
    weights: np.ndarray | None = None
    units: np.ndarray | None = None
    prior: np.ndarray | None = None
    scheme: str = ""
    missing: int = 0
    declared: pd.Index | None = None
    log_joint: np.ndarray | None = None
    spread: float = 1.0
    inflation: float = 1.0

    @classmethod
    def of(
        cls,
        fit: SampleRule,
        sample: Sample,
        posterior: np.ndarray,
        allocated: np.ndarray,
        scheme: str,
        rows: np.ndarray | None = None,
        log_joint: np.ndarray | None = None,
    ) -> "Outcomes":
        """Held-out results for these `rows` of a fit's sample, or for each in turn. A row may come often, or never."""
        at = slice(None) if rows is None else rows
        mass, units = (None if each is None else each[at] for each in (sample.weights, sample.units))
        frequencies, weights = (mass, None) if sample.frequencies else (None, mass)
        tested = len(sample.codes) if rows is None else np.count_nonzero(np.bincount(rows))
        if tested < len(allocated):
            # Testing a row again adds no case, so together the results count as many as the rows that were tested.
            frequencies = tested / len(allocated) * (np.ones(len(allocated)) if frequencies is None else frequencies)
        given = sample.codes[at], sample.levels, allocated, posterior, frequencies, weights, units, fit.mix(), scheme
        # As in Nadeau and Bengio (2003), the luck of the training rows adds 1/N to the 1/n of the tested ones.
        inflation = 1 + tested / len(sample.codes)
        return cls(*given, declared=fit.groups.declared, log_joint=log_joint, inflation=inflation)

    @classmethod
    def of_fit(cls, fit: SampleRule, purpose: str) -> "Outcomes":
        """The fitted rows, as the fit's `class_` and `posterior` have them."""
        sample, decision = fit.rows.sample(purpose), fit.decision()
        return cls.of(fit, sample, decision.posterior, decision.codes, fit.scheme)

    @cached_property
    def cases(self) -> np.ndarray:
        """How many cases each row stands for."""
        return np.ones(len(self.codes)) if self.frequencies is None else self.frequencies

    @cached_property
    def mass(self) -> np.ndarray | None:
        """Each row's frequency times its weight, the weights' mean being 1; None if the rows count alike."""
        if self.weights is None or not len(self.weights):
            return self.frequencies
        mass = self.weights / self.weights.max() * self.cases
        return mass * (self.cases.sum() / mass.sum())

    @property
    def total(self) -> float:
        """The sum of the frequencies and weights, as they were given."""
        return float(self.cases.sum() if self.weights is None else self.cases @ self.weights)

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of cases in each group."""
        return np.bincount(self.codes, self.frequencies, len(self.levels)).round().astype(np.int64)

    @cached_property
    def _totals(self) -> np.ndarray:
        return self.counts if self.weights is None else np.bincount(self.codes, self.mass, len(self.levels))

    @property
    def mix(self) -> np.ndarray:
        """Each group's share of the population."""
        mix = self._totals if self.prior is None else self.prior * (self._totals > 0)
        return mix / mix.sum()

    @property
    def reweighted(self) -> bool:
        """Whether the prior is other than the rows' own mix."""
        return not np.allclose(self.mix, self._totals / self._totals.sum(), rtol=1e-9, atol=0)

    @property
    def to_prior(self) -> np.ndarray:
        """The share of the population that a case of each group stands for."""
        return self.mix / np.where(self._totals > 0, self._totals, 1)

    @cached_property
    def shares(self) -> np.ndarray:
        """The share of the population that each row stands for."""
        shares = self.to_prior[self.codes]
        return shares if self.mass is None else shares * self.mass

    def table(self, times: np.ndarray | None = None) -> np.ndarray:
        """The cases in each true and allocated group, or the sums of `times` over them. Whole counts are integers."""
        if self.mass is not None:
            times = self.mass if times is None else times * self.mass
        table = cross_counts([self.codes, self.allocated], (len(self.levels),) * 2, times)
        return table if self.weights is not None or (table % 1).any() else table.astype(np.int64)

    def losses(self) -> tuple[float, float]:
        """The log loss and the Brier score of probabilities for every group.

        As in scikit-learn, the Brier score of two groups counts one group's squared error, and that of more their sum.
        """
        # A row where no group has any density has no posteriors, and so gave the true group no chance.
        stated = np.fmax(self.scores[np.arange(len(self.codes)), self.codes], 0)
        squares = np.fmax(np.einsum("ij,ij->i", self.scores, self.scores) - stated**2, 0) + (1 - stated) ** 2
        log_loss = 0.0 - self.shares @ np.log(stated.clip(LEAST_PROBABILITY))
        return float(log_loss), float(self.shares @ squares) / (2 if len(self.levels) == 2 else 1)

    @cached_property
    def effective_size(self) -> float | None:
        """With weights or units, how many independent rows would estimate the accuracy as precisely.

        For weights that is Kish's size. For units it is the binomial variance over the variance between units, and lies
        between the numbers of units and of cases.
        """
        if self.weights is None and self.units is None:
            return None
        mass = (self.cases if self.mass is None else self.mass) / self.cases.sum()
        most, right = 1 / float((mass**2 / self.cases).sum() * self.spread), self.allocated == self.codes
        if self.units is None:
            return most
        share, count = mass @ right, np.count_nonzero(np.bincount(self.units))
        if count == 1 or right.all() or not right.any():
            return float(count)
        gaps = np.bincount(self.units, mass * (right - share))
        variance = gaps @ gaps * count / (count - 1) * for_few_units(count)
        return float(max(min(share * (1 - share) / max(variance, 1e-300), most), count))

    def ranks(self, position: int) -> np.ndarray:
        """Numbers in the order of a group's scores. Posteriors that have rounded to 0 or 1 go by their log odds."""
        scores = self.scores if self.scores.ndim == 1 else self.scores[:, position]
        if self.log_joint is None:
            return scores
        from scipy.special import logsumexp

        far = np.flatnonzero((scores > 1 - 1e-6) | (scores < 1e-300))  # whose log odds lie outside 0 to 1
        ranks, logs = scores.copy(), self.log_joint[far]
        ranks[far] = logs[:, position] - logsumexp(np.delete(logs, position, axis=1), axis=1)
        return ranks

    def position(self, positive: object) -> int | None:
        """Where the positive group stands: the one named, or else the second of two. None among more."""
        if positive is None:
            if len(self.levels) > 2 and self.scores.ndim == 1:
                raise PyldaError(
                    f"true has {len(self.levels):,} groups, {listing(self.levels)}, but there is one score for each "
                    "row. Name the group that it scores with positive=, or give a column for each group, such as "
                    "the whole posterior"
                )
            return 1 if len(self.levels) == 2 else None
        if not isinstance(positive, Hashable) or (found := match_labels([positive], self.levels.tolist())[0]) < 0:
            raise PyldaError(f"positive must be one of the groups, {listing(self.levels)}, not {positive!r}")
        return found

    def of_present_groups(self) -> "Outcomes":
        """Without the groups that have no rows, as a test set may lack some."""
        present = self.counts > 0
        if present.all():
            return self
        return replace(
            self,
            codes=(np.cumsum(present) - 1)[self.codes],
            levels=self.levels[present],
            scores=self.scores if self.scores.ndim == 1 else self.scores[:, present],
            prior=None if self.prior is None else self.prior[present],
            declared=self.all_levels,
            # The absent groups still count among the others, against which a group has its odds.
            log_joint=None if self.log_joint is None else self.log_joint[:, np.argsort(~present, kind="stable")],
        )

    @property
    def all_levels(self) -> pd.Index:
        return self.levels if self.declared is None else self.declared

    def complete(self, lacking: np.ndarray) -> "Outcomes":
        """Without the rows that are `lacking` a result, or that have no true group or no weight."""
        lacking, idle = lacking | (self.codes < 0), np.zeros(len(lacking), bool)
        for values in (self.frequencies, self.weights):
            if values is not None:
                lacking |= np.isnan(values)
                idle |= values == 0
        if (kept := ~(lacking | idle)).all():
            return self
        names = "codes", "allocated", "scores", "log_joint", "frequencies", "weights", "units"
        by_row = {name: values[kept] for name in names if (values := getattr(self, name)) is not None}
        return replace(self, **by_row, missing=self.missing + round(np.nan_to_num(self.cases[lacking], nan=1).sum()))
