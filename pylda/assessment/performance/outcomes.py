"""True groups beside a rule's scores or probabilities: what `roc` and `calibration` judge."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pylda.data import Sample
from pylda.errors import PyldaError, listing
from pylda.fitting.arguments import read_number
from pylda.fitting.fit import SampleRule
from pylda.inputs.labels import match_labels

# A probability of 0 for the true group counts as this much, as in scikit-learn, so that the log loss is finite.
LEAST_PROBABILITY = float(np.finfo(float).eps)


def read_level(level: object) -> float:
    return read_number("level", level, 1e-9, 1 - 1e-15, "between 0 and 1, such as 0.95")


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Each row's true group, as a position in `levels`, and its `scores`: one number, or one for each group.

    `prior` is the mix of the groups in the population, or None if it is the rows' own. `scheme` says how the scores
    were found, in words that follow "by". `missing` counts the rows that were left out for a missing value.
    A prior or a cost may also have entries for the `declared` groups that have no rows.
    """

    codes: np.ndarray
    levels: pd.Index
    scores: np.ndarray
    frequencies: np.ndarray | None = None
    weights: np.ndarray | None = None
    units: np.ndarray | None = None
    prior: np.ndarray | None = None
    scheme: str = ""
    missing: int = 0
    declared: pd.Index | None = None

    @classmethod
    def of(
        cls, fit: SampleRule, sample: Sample, posterior: np.ndarray, units: np.ndarray | None, scheme: str
    ) -> "Outcomes":
        """The outcomes of a fit's own rows."""
        frequencies, weights = (sample.weights, None) if sample.frequencies else (None, sample.weights)
        groups = fit.groups
        return cls(
            sample.codes, groups.levels, posterior, frequencies, weights, units, fit.mix(), scheme, 0, groups.declared
        )

    @cached_property
    def mass(self) -> np.ndarray | None:
        """Each row's weight times its frequency; None if the rows count alike."""
        if self.weights is None or self.frequencies is None:
            return self.frequencies if self.weights is None else self.weights
        return self.weights * self.frequencies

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

    @cached_property
    def shares(self) -> np.ndarray:
        """The share of the population that each row stands for."""
        shares = (self.mix / np.where(self._totals > 0, self._totals, 1))[self.codes]
        return shares if self.mass is None else shares * self.mass

    def losses(self) -> tuple[float, float]:
        """The log loss and the Brier score of probabilities for every group.

        As in scikit-learn, the Brier score of two groups counts one group's squared error, and that of more their sum.
        """
        # A row where no group has any density has no posteriors, and so gave the true group no chance.
        stated = np.fmax(self.scores[np.arange(len(self.codes)), self.codes], 0)
        squares = np.fmax(np.einsum("ij,ij->i", self.scores, self.scores) - stated**2, 0) + (1 - stated) ** 2
        log_loss = 0.0 - self.shares @ np.log(stated.clip(LEAST_PROBABILITY))
        return float(log_loss), float(self.shares @ squares) / (2 if len(self.levels) == 2 else 1)

    def effective_size(self, marked: np.ndarray) -> float:
        """How many independent rows would estimate the share that is `marked` as precisely as these `units` do.

        That is the binomial variance over the variance between units, discounted by (z/t)^2, as few units tell the
        latter poorly. It lies between the number of units and the number of cases, each allowing for weights.
        """
        from scipy.special import ndtri, stdtrit

        assert self.units is not None
        mass = np.ones(len(marked)) if self.mass is None else self.mass
        mass = mass / mass.sum()
        share, sizes = mass @ marked, np.bincount(self.units, mass)
        least, most = 1 / (sizes @ sizes), 1 / (mass**2 / (1 if self.frequencies is None else self.frequencies)).sum()
        count, gaps = len(sizes), np.bincount(self.units, mass * (marked - share))
        variance = gaps @ gaps * count / (count - 1) * (stdtrit(count - 1, 0.975) / ndtri(0.975)) ** 2
        if marked.all() or not marked.any():
            return float(least)
        return float(np.clip(share * (1 - share) / max(variance, 1e-300), least, most))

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
        )

    @property
    def all_levels(self) -> pd.Index:
        return self.levels if self.declared is None else self.declared

    def complete(self) -> "Outcomes":
        """Without the rows that lack a value, or that have no weight."""
        known = self.codes >= 0
        for values in (self.scores, self.frequencies, self.weights):
            if values is not None and np.isnan(values).any():
                known &= ~np.isnan(values).reshape(len(known), -1).any(axis=1)
        kept = known if self.mass is None else known & (self.mass > 0)
        if kept.all():
            return self
        frequencies, weights, units = (
            None if v is None else v[kept] for v in (self.frequencies, self.weights, self.units)
        )
        missing = self.missing + int((~known).sum())
        return replace(
            self,
            codes=self.codes[kept],
            scores=self.scores[kept],
            frequencies=frequencies,
            weights=weights,
            units=units,
            missing=missing,
        )
