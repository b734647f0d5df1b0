"""The fitted model of `flexda`: a weighted sum of rda's log densities and of three regressions' values."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pylda.core.columns import Columns
from pylda.core.gaps import filled
from pylda.core.model import Model
from pylda.core.moments import group_moments
from pylda.core.pooled import Discriminants
from pylda.core.whitening import Whitening, whitening
from pylda.methods.tuning import Tuning, little_evidence
from pylda.rules.flexda.additive import Additive
from pylda.rules.flexda.local import Local
from pylda.rules.flexda.ranks import Ranks
from pylda.rules.rda.model import Regularised

PARTS = ("normal", "additive", "local, sharp", "local, smooth")
# A new row's gaps are filled in so many ways, from the ranks' covariance with this shrinkage.
_FILLINGS, _FOR_FILLING = 16, 0.05


@dataclass(frozen=True, eq=False)
class Verdict:
    """What the `judged` rows said, when held out.

    `shares` are the parts' of the blend, and `alone` has each one's log loss and error rate. `blended` is the blend's.
    `standard_error` is that of the difference between its log loss and the normal part's.
    """

    shares: np.ndarray
    alone: np.ndarray
    blended: tuple[float, float]
    standard_error: float
    prior_loss: float
    judged: int
    scheme: str

    def in_words(self) -> str:
        """Whether the blend has gained anything over rda."""
        loss = self.blended[0]
        gain = self.alone[0, 0] - loss
        if line := little_evidence(loss, self.prior_loss, self.judged):
            return line
        verb = "gains" if gain > max(2 * self.standard_error, 5e-4) else "has no clear gain"
        return f"It {verb} on rda: {gain:.3f} in log loss, with a standard error of {self.standard_error:.3f}."


@dataclass(frozen=True, eq=False)
class Flexible(Model):
    """Log densities: `offsets` plus each of the `PARTS` times its weight. `fitted` are the distinct rows' ranks.

    `mix` has the groups' shares of the sample.
    `held_out` are the fitted rows' log densities, each from the other rows, and `axes` are their discriminants.
    """

    normal: Regularised
    ranks: Ranks
    fitted: np.ndarray
    additive: Additive
    local: tuple[Local, ...]
    weights: np.ndarray
    offsets: np.ndarray
    mix: np.ndarray
    verdict: Verdict
    axes: Discriminants
    held_out: np.ndarray

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        ranks = self.ranks.apply(x)
        return self._blended(self.normal.log_densities(x), ranks)

    def log_densities_with_gaps(self, x: np.ndarray) -> np.ndarray:
        """The normal part is its marginal. The posteriors are averaged over several ways to fill the missing ranks.

        Each way takes a fitted row's ranks, and moves them by regression on how far the observed ones differ.
        One best guess would leave the rule as sure as if it had seen the values.
        """
        gaps, found = np.isnan(x).any(axis=1), np.empty((len(x), len(self.mix)))
        found[~gaps], x = self.log_densities(x[~gaps]), x[gaps]
        ranks = np.where(np.isnan(x), np.nan, self.ranks.apply(x))
        normal, ratios = self.normal.log_densities_with_gaps(x), np.zeros((len(x), len(self.mix)))
        for donor in self.fitted[(2 * np.arange(_FILLINGS) + 1) * len(self.fitted) // (2 * _FILLINGS)]:
            densities = self._blended(normal, filled(self._metric, ranks, donor))
            densities = np.exp(densities - densities.max(axis=1, keepdims=True))
            ratios += densities / (densities @ self.mix)[:, None]
        found[gaps] = np.log(ratios.clip(1e-300)) + np.where(self.mix > 0, 0, -np.inf)
        return found

    @cached_property
    def _metric(self) -> Whitening:
        n = len(self.fitted)
        return whitening(group_moments(Columns.of(self.fitted), np.zeros(n, int), 1), n, 0, shrinkage=_FOR_FILLING)

    def _blended(self, normal: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        found = self.weights[0] * np.where(np.isfinite(self.offsets), normal, 0) + self.offsets
        if self.weights[1]:
            found += self.weights[1] * self.additive.values(ranks)
        for weight, part in zip(self.weights[2:], self.local, strict=True):
            if weight:
                found += weight * part.values(ranks, self.fitted)
        return found

    def canonical(self) -> tuple[Discriminants, np.ndarray]:
        """The axes of the log densities, and the fitted rows' held-out log densities."""
        return self.axes, self.held_out

    @property
    def gives_rows_away(self) -> bool:
        return True

    def tempered(self, factor: float, held_out: tuple[float, float] | None = None) -> "Flexible":
        return replace(
            self,
            weights=self.weights * factor,
            offsets=self.offsets * factor,
            verdict=replace(self.verdict, blended=held_out or self.verdict.blended),
            axes=replace(self.axes, centre=self.axes.centre * factor, scaling=self.axes.scaling / factor),
            held_out=self.held_out * factor,
        )

    def tuning(self) -> Tuning:
        verdict = self.verdict
        table = pd.DataFrame({"part": PARTS, "weight": verdict.shares})
        table[["log_loss", "error"]] = verdict.alone
        chosen = table[table.weight > 0].sort_values("weight", ascending=False)
        reasons = (verdict.in_words(),)
        return Tuning(table, chosen, *verdict.blended, verdict.prior_loss, verdict.judged, verdict.scheme, reasons)
