"""ROC curves and their areas, from one sort of the scores.

The area is the chance that a positive case scores above a negative one, a tie counting half. A row's placement is
that chance given the row. The area is the mean of either side's placements, and its variance follows from their
spread, which is DeLong's method.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class RankedScores:
    """The rows in rising `order` of their scores. `values` are the distinct scores, and `sizes` count their rows."""

    order: np.ndarray
    values: np.ndarray
    sizes: np.ndarray | None  # None if there are no ties

    @classmethod
    def of(cls, ranks: np.ndarray, scores: np.ndarray | None = None) -> "RankedScores":
        """Rank the rows by `ranks`, which are the `scores` or else tell apart some that tie."""
        order = np.argsort(ranks)
        values = ranks.take(order)
        rises = values[1:] != values[:-1]
        if scores is not None and scores is not ranks:
            values = np.maximum.accumulate(scores.take(order))
        if rises.all():
            return cls(order, values, None)
        starts = np.flatnonzero(np.concatenate([[True], rises]))
        return cls(order, values[starts], np.diff(starts, append=len(values)))

    def below(self, mass: np.ndarray) -> np.ndarray:
        """The share of a mass, given in sorted order, that lies below each threshold: from 0 up to 1."""
        total = np.zeros(len(mass) + 1)
        np.cumsum(mass, out=total[1:], dtype=float)
        if self.sizes is not None:
            total = total[np.concatenate([[0], np.cumsum(self.sizes)])]
        total /= total[-1]
        return total

    def placements(self, below: np.ndarray) -> np.ndarray:
        """For each row in sorted order, the share that lies below it, and half of the share that ties with it."""
        middle = below[:-1] + below[1:]
        middle /= 2
        return middle if self.sizes is None else np.repeat(middle, self.sizes)

    def thresholds(self) -> np.ndarray:
        """-inf, a point between each two neighbouring scores, and inf."""
        return np.concatenate([[-np.inf], _between(self.values), [np.inf]])

    def threshold(self, at: int) -> float:
        """One of the `thresholds`."""
        if 0 < at < len(self.values):
            return float(_between(self.values[at - 1 : at + 1])[0])
        return np.inf if at else -np.inf


def _between(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", under="ignore"):
        halves = values / 2
        middle = halves[:-1] + halves[1:]
    # Neighbouring floats have nothing between them, and "at or above the threshold" must still part them.
    np.copyto(middle, values[1:], where=~(middle > values[:-1]))
    return middle


def area_of_cases(positives: np.ndarray, negatives: np.ndarray, m: int, n: int) -> tuple[float, float]:
    """The area and its variance for m positive and n negative cases that are independent and weigh alike.

    It needs only each side's share below each threshold, and not the rows.
    """
    beaten, beating = negatives[1:] + negatives[:-1], positives[1:] + positives[:-1]  # twice the placements
    own, others = np.diff(positives), np.diff(negatives)
    area = float(own @ beaten) / 2
    if min(m, n) < 2:
        return area, np.nan
    beaten -= 2 * area
    beating -= 2 * (1 - area)
    spreads = own @ np.square(beaten, out=beaten), others @ np.square(beating, out=beating)
    return area, float(spreads[0] / (m - 1) + spreads[1] / (n - 1)) / 4


def pair_areas(scores: Sequence[np.ndarray], codes: np.ndarray, mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The area of group j against group k by the scores for group j, as a matrix; and each row's placement.

    Hand and Till's area is the mean off the diagonal. To first order, its error is the sum over the groups of
    the errors of their mean placements.
    """
    groups = len(scores)
    share = mass / np.bincount(codes, mass, groups)[codes]
    areas, placements = np.empty((groups, groups)), np.zeros(len(codes))
    for j in range(groups):
        ranking = RankedScores.of(scores[j])
        group, weight = codes[ranking.order], share[ranking.order]
        own = group == j
        outscored = 1 - ranking.placements(ranking.below(weight * own))
        outscores = (groups - 1) * ranking.placements(ranking.below(weight * ~own))
        areas[j] = np.bincount(group, weight * outscored, groups)
        placements[ranking.order] += np.where(own, outscores, outscored)
    np.fill_diagonal(areas, np.nan)
    return areas, placements / (groups * (groups - 1))


def variance_of_mean_sum(
    values: np.ndarray,
    codes: np.ndarray,
    mass: np.ndarray | None,
    frequencies: np.ndarray | None,
    units: np.ndarray | None,
) -> float:
    """The variance of the sum of the groups' means of `values`; NaN if a group has only one independent case.

    A row's `mass` is its weight times its frequency. The rows of a unit are not independent, so their errors are added
    before they are squared.
    """
    codes = codes.astype(np.intp)
    totals = np.bincount(codes, mass)
    errors = values - (np.bincount(codes, values if mass is None else values * mass) / totals)[codes]
    if mass is not None:
        errors *= mass
    if units is not None:
        independent = np.bincount(np.unique(units.astype(np.intp) * len(totals) + codes) % len(totals))
    else:
        independent = totals if mass is None else np.bincount(codes, frequencies)
    if independent.min() <= 1:
        return np.nan
    errors *= (np.sqrt(independent / (independent - 1)) / totals)[codes]
    if units is not None:
        errors = np.bincount(units, errors)
    elif frequencies is not None:
        errors /= np.sqrt(frequencies)
    return float(errors @ errors)


def newcombe_variance(area: float, sizes: np.ndarray) -> float:
    """The variance that an area should have in groups of these sizes: Newcombe's (2006) form of Hanley and McNeil's.

    More than two groups count as two that share their cases.
    """
    sizes = sizes * (len(sizes) / 2)
    each_case, each_pair = np.mean(1 / sizes), np.exp(-2 * np.log(sizes).mean())
    shape = (1 - area) / (2 - area) + area / (1 + area)
    return float(area * (1 - area) * (each_pair + (each_case - each_pair) * shape))


def newcombe_limit(area: float, end: float, sizes: np.ndarray, z: float) -> float:
    """The true area, on the way to `end`, from which this one lies `z` standard deviations."""
    from scipy.optimize import brentq

    if abs(end - area) < 1e-11:
        return float(end)
    start = np.clip(area, 1e-13, 1 - 1e-13)  # at 0 and 1 the variance vanishes
    return float(brentq(lambda at: abs(at - area) - z * newcombe_variance(at, sizes) ** 0.5, start, end))
