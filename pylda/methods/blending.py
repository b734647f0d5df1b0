"""Weights for a few candidates' log densities, such that their sum has the least leave-one-out log loss.

A weight under 1 tempers a model that is too sure of itself, so choosing and calibrating are one step.
Scores are laid out as candidates x groups x rows, each row's less that of its own group.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

# A further candidate must lower the summed loss by this much.
_LEAST_GAIN = 0.5
# The penalty on each group's squared offset.
_OFFSET_RIDGE = 3.0
# No weight falls below that at which a typical margin moves the log odds by this, so that noise still gives a rule.
_LEAST_EFFECT = 1e-3
# A blend that lowers the summed loss by this much is as likely as not to have found noise.
_GAIN_ON_NOISE = 4.0
# So few rows can all come out right by luck. By the rule of succession, n of them vouch for odds of n + 1 at most.
# With more rows, that limit on a typical row's log odds is eased in proportion.
_FEW_ROWS = 12


class Judged(NamedTuple):
    """The summed loss, the posteriors (groups x rows), and how much each row counts in the loss's derivatives."""

    loss: np.ndarray
    posterior: np.ndarray
    influence: np.ndarray


@dataclass(frozen=True, eq=False)
class Blend:
    """The `chosen` candidates' `weights`, an offset for each group, and the penalised loss that they reach."""

    chosen: list[int]
    weights: np.ndarray
    offsets: np.ndarray
    loss: float


class Judge:
    """The log loss of rows of groups `codes`, which count `weights` times, under the prior `shares`."""

    def __init__(
        self,
        scores: np.ndarray,
        codes: np.ndarray,
        weights: np.ndarray,
        shares: np.ndarray,
        units: np.ndarray | None = None,
    ) -> None:
        """`scores` are the candidates' log densities, which it overwrites. The rows of a unit count for less."""
        self.own = (codes, np.arange(len(codes)))
        with np.errstate(divide="ignore"):
            self.log_prior = np.log(shares)[:, None]
        scores -= scores[:, *self.own][:, None]
        scores[:, *self.own] = scores[:, shares == 0] = -np.inf
        rivals = scores.max(axis=1) if np.count_nonzero(shares) > 1 else np.zeros(scores.shape[::2])
        self.margins = geometric_mean(np.abs(rivals), weights) + 1e-9
        scores[:, *self.own] = scores[:, shares == 0] = 0
        self.scores = scores
        self.weights = weights if units is None else weights / _design_effect(rivals, codes, weights, units)
        # Added to each probability, so that one mislabelled row cannot decide.
        self._floor = 1 / (self.weights.sum() * np.count_nonzero(shares))
        # Where the groups do not overlap, the loss alone would raise a weight without end. So each unit of weight
        # costs 1, and a tenth of a row misallocated by the candidate's typical margin.
        self._costs = 1 + self.margins / 10

    def __call__(self, scores: np.ndarray) -> Judged:
        """Judge one set of log densities, or a stack of them."""
        posterior = scores + self.log_prior
        posterior -= posterior.max(axis=-2, keepdims=True)
        np.exp(posterior.clip(-50, None, out=posterior), out=posterior)  # underflow is slow
        posterior /= posterior.sum(axis=-2, keepdims=True)
        right = posterior[..., *self.own]
        floored = right + self._floor
        return Judged(-np.log(floored) @ self.weights, posterior, right / floored * self.weights)

    def figures(self, judged: Judged) -> tuple[np.ndarray, np.ndarray]:
        """The mean log loss and the error rate."""
        wrong = judged.posterior[..., *self.own] < judged.posterior.max(axis=-2)
        total = self.weights.sum()
        return judged.loss / total + np.log1p(self._floor), wrong @ self.weights / total

    def of_blend(self, blend: Blend) -> Judged:
        return self(np.tensordot(blend.weights, self.scores[blend.chosen], 1) + blend.offsets[:, None])

    def held_out(self, blend: Blend) -> tuple[float, float]:
        """A blend's mean log loss and error rate."""
        loss, error = self.figures(self.of_blend(blend))
        return float(loss), float(error)

    @property
    def prior_loss(self) -> float:
        """The mean log loss of knowing nothing but the groups' shares."""
        return float(self.figures(self(np.zeros(self.scores.shape[1:])))[0])

    def alone(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each candidate's best weight when it stands alone, roughly, with its mean log loss and error rate."""
        step = max(2**15 // self.scores[0].size, 1)  # so that the work stays in the cache
        found = [self._alone(slice(start, start + step)) for start in range(0, len(self.scores), step)]
        weights, losses, errors = map(np.concatenate, zip(*found, strict=True))
        return weights, losses, errors

    def _alone(self, some: slice) -> tuple[np.ndarray, ...]:
        scores, weights = self.scores[some], np.minimum(1, 2 / self.margins[some])
        judged = self(scores * weights[:, None, None])
        for _ in range(8):
            weighted = judged.posterior * scores
            mean = weighted.sum(axis=1)
            slope = np.vecdot(mean, judged.influence) + self._costs[some]
            curvature = np.vecdot(np.einsum("mkn,mkn->mn", weighted, scores) - mean * mean, judged.influence)
            change = (-slope / (curvature.clip(0) + 1e-9)).clip(-0.75 * weights, 2 * weights)
            if (np.abs(slope * change) < 0.05).all():
                break
            weights = weights + change
            judged = self(scores * weights[:, None, None])
        return weights, *self.figures(judged)

    def blend(
        self, among: np.ndarray, weights: np.ndarray, losses: np.ndarray, handicaps: np.ndarray, most: int
    ) -> Blend:
        """Start from the best of the candidates `among`, by the results of `alone`, and add others while it pays.

        A candidate's handicap is the further gain that it must bring.
        """
        penalised = losses * self.weights.sum() + weights * self._costs + handicaps
        first = int(among[penalised[among].round(6).argmin()])
        best = self._refined([first], weights[[first]])
        for _ in range(most):
            if len(best.chosen) == most or (added := self._most_promising(best, among, handicaps)) is None:
                break
            trial = self._refined([*best.chosen, added], np.append(best.weights, 0))
            if best.loss - trial.loss < _LEAST_GAIN + handicaps[added]:
                break
            best = trial
        return best

    def near_average(self, weights: np.ndarray, pull: float) -> Blend:
        """Blend all the candidates. Where the rows say little, it is their average at the `weights` from `alone`.

        `pull` is the precision of a normal prior on each one's share. This suits a few unlike candidates, all sound.
        """
        return self._refined(list(range(len(weights))), weights / len(weights), pull / weights**2)

    def _derivatives(self, scores: np.ndarray, judged: Judged, chosen: np.ndarray) -> tuple[np.ndarray, ...]:
        """The loss's slope and curvature in the weight of each of `scores`, and its cross terms with `chosen`."""
        _, posterior, influence = judged
        means, spread = np.einsum("mkn,kn->mn", scores, posterior), posterior * influence
        centred = (chosen - np.einsum("mkn,kn->mn", chosen, posterior)[:, None]) * spread
        cross = scores.reshape(len(scores), -1) @ centred.reshape(len(chosen), -1).T
        return means @ influence, np.einsum("mkn,mkn,kn->m", scores, scores, spread) - means**2 @ influence, cross

    def _most_promising(self, blend: Blend, among: np.ndarray, handicaps: np.ndarray) -> int | None:
        """The candidate whose entry would gain most, by one step of Newton's method."""
        slope, curvature, cross = self._derivatives(self.scores, self.of_blend(blend), self.scores[blend.chosen])
        explained = np.vecdot(cross, np.linalg.solve(_steadied(cross[blend.chosen]), cross.T).T)
        gains = (slope + self._costs).clip(None, 0) ** 2 / ((curvature - 0.999 * explained).clip(0) + 1e-9)
        gains -= handicaps / 2  # one step tends to understate a gain
        gains[blend.chosen] = 0
        best = int(among[gains[among].round(6).argmax()])
        return best if gains[best] > _LEAST_GAIN / 4 else None

    def _refined(self, chosen: list[int], weights: np.ndarray, pulls: np.ndarray | float = 0) -> Blend:
        """Newton's method for the weights, none below zero. Those that end at zero are dropped.

        `pulls` hold them toward where they start.
        """
        scores, costs, start = self.scores[chosen], self._costs[chosen], weights

        def penalty(weights: np.ndarray) -> float:
            return float(costs @ weights + (pulls * (weights - start) ** 2).sum() / 2)

        judged = self(np.tensordot(weights, scores, 1))
        for _ in range(30):
            slope, _, curvature = self._derivatives(scores, judged, scores)
            slope += costs + pulls * (weights - start)
            curvature.flat[:: len(weights) + 1] += pulls
            free = (weights > 0) | (slope < 0)
            step = np.zeros(len(weights))
            step[free] = -np.linalg.solve(_steadied(curvature[free][:, free]), slope[free])
            if -slope @ step < 1e-3:
                break
            for length in 0.3 ** np.arange(12):
                moved = (weights + length * step).clip(0)
                trial = self(np.tensordot(moved, scores, 1))
                if trial.loss + penalty(moved) < judged.loss + penalty(weights):
                    weights, judged = moved, trial
                    break
            else:
                break
        loss = float(judged.loss) + penalty(weights)
        kept = np.flatnonzero(weights) if weights.any() else np.arange(1)
        return Blend([chosen[at] for at in kept], weights[kept], np.zeros(len(self.log_prior)), loss)

    def with_offsets(self, blend: Blend) -> Blend:
        """Add a constant to each group's log density. Tempering alone would favour the large groups."""
        judged, members = self.of_blend(blend), self.own[0]
        for _ in range(3):
            spread, offsets = judged.posterior * judged.influence, blend.offsets
            expected = spread.sum(axis=1)
            slope = expected - np.bincount(members, judged.influence, len(offsets)) + _OFFSET_RIDGE * offsets
            curvature = np.diag(expected + _OFFSET_RIDGE) - spread @ judged.posterior.T
            blend = replace(blend, offsets=offsets - np.linalg.solve(curvature, slope).clip(-1, 1))
            judged = self.of_blend(blend)
        return blend

    def shrunk_toward_prior(self, blend: Blend) -> Blend:
        """Scale a blend by the probability that it has found anything, since the best of many gains even on noise."""
        gain = float(self(np.zeros(self.scores.shape[1:])).loss) - blend.loss
        belief = 1 / (1 + np.exp(min(_GAIN_ON_NOISE - gain, 50)))
        rows, margins = self.weights.sum(), self.margins[blend.chosen]
        belief = min(belief, np.log1p(rows) * max(rows / _FEW_ROWS, 1) / (blend.weights @ margins + 1e-300))
        weights = blend.weights * belief
        if gain < _LEAST_GAIN or (weights * margins).max() < _LEAST_EFFECT:
            least = np.minimum(_LEAST_EFFECT / margins[:1], _LEAST_EFFECT)
            return Blend(blend.chosen[:1], least, 0 * blend.offsets, blend.loss)
        return replace(blend, weights=weights, offsets=blend.offsets * belief)


def geometric_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Along the last axis, and of 1 + values, less 1: a typical size that neither zeros nor outliers decide."""
    return np.expm1(np.log1p(values) @ weights / weights.sum())


def _design_effect(margins: np.ndarray, codes: np.ndarray, weights: np.ndarray, units: np.ndarray) -> float:
    """How many rows are worth one independent row, from how alike a unit's margins are under the median candidate."""
    (_, units), (present, codes) = (np.unique(each, return_inverse=True) for each in (units, codes))
    count, effects = units.max() + 1, []
    for margin in margins:
        residuals = margin - (np.bincount(codes, weights * margin) / np.bincount(codes, weights))[codes]
        totals = np.bincount(units, weights * residuals)
        effects.append(totals @ totals / (weights @ residuals**2 + 1e-300))
    # The groups' means have taken up some of the differences between units.
    found = np.median(effects) * count / max(count - len(present), 1)
    return float(np.clip(found, 1, max(weights.sum() / count, 1)))


def _steadied(curvature: np.ndarray) -> np.ndarray:
    return curvature + np.diag(np.abs(curvature.diagonal()) * 1e-8 + 1e-9)
