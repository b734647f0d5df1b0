"""Friedman's regularised covariances for given amounts of pooling and shrinkage, as klaR's `rda` has them.

Group k's covariance is first pooled, (1 - lambda) S_k + lambda S, and then shrunk by gamma toward the identity times
its own mean variance. A group of one row has no S_k, and takes S.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pylda.core.downdating import LEAST_REMAINDER, inflation
from pylda.core.moments import Moments
from pylda.core.rank import rounding
from pylda.core.whitening import squared_norms
from pylda.rules.rda.model import Covariance, DistanceTerm, Regularised
from pylda.rules.rda.space import Scatter, Scatters, Space, between_squares, within_squares


@dataclass(frozen=True, eq=False)
class Friedman:
    """The estimates from `moments`, which have each group's scatter unless `lambda_` is 1."""

    moments: Moments
    gamma: float
    lambda_: float

    @cached_property
    def _space(self) -> Space:
        # Without shrinkage the units do not matter, and standardised ones keep more digits.
        spread = np.sqrt(within_squares(self.moments))
        return Space.of(self.moments, np.ones(len(spread)) if self.gamma else np.where(spread > 0, spread, 1))

    @cached_property
    def _scatters(self) -> Scatters:
        return Scatters(self._space.roots)

    @cached_property
    def _traces(self) -> np.ndarray:
        return np.array([np.vdot(root, root) for root in self._space.roots])

    def _pooled(self, k: int, own_dof: float, dof: float) -> tuple[Scatter, float, float]:
        """Group k's covariance before shrinkage, and the factors of W_k and W in it."""
        own = (1 - self.lambda_) / own_dof if own_dof > 0 else 0
        pooled = (self.lambda_ if own else 1) / dof
        trace = pooled * self._traces.sum() + (own * self._traces[k] if own else 0)
        return self._scatters.mixed(k, own, pooled, self.gamma * trace / len(self._space.scale)), own, pooled

    @cached_property
    def covariances(self) -> tuple[Covariance, ...]:
        """Each group's covariance, or the one that they share."""
        space, found = self._space, []
        for k in range(1 if self.lambda_ == 1 else len(space.counts)):
            scatter, *_ = self._pooled(k, space.own_dof[k], space.dof)
            found.append(scatter.covariance(1 - self.gamma, self.gamma * scatter.values.sum() / len(space.scale)))
        return tuple(found)

    def singular(self) -> np.ndarray:
        """Which of the `covariances` have a direction in which they are no more than rounding."""
        space = self._space
        noise = (rounding(self.moments) / space.scale) ** 2

        def lacking(own: Covariance) -> bool:
            if self.gamma:
                return own.rest <= self.gamma * noise.mean()
            return space.left_out > 0 or bool(
                (own.variances <= noise @ own.axes**2 + 1e-26 * own.variances.max()).any()
            )

        return np.array([lacking(own) for own in self.covariances])

    def model(self) -> Regularised:
        groups, p = self.moments.means.shape
        return self._space.model(
            [DistanceTerm(1.0, self.covariances)], np.zeros(p), np.zeros(groups), np.full(p, np.inf)
        )

    @cached_property
    def _without_a_row(self) -> list[list[tuple[Scatter, float, float]]]:
        """For each group, `_pooled` when one of its own rows is left out, and when another group's is."""
        space = self._space
        if self.lambda_ == 1:
            return [[self._pooled(0, 0, space.dof - 1)] * 2] * len(space.counts)
        return [
            [self._pooled(k, dof - 1, space.dof - 1), self._pooled(k, dof, space.dof - 1)]
            for k, dof in enumerate(self.moments.counts - 1)
        ]

    def left_out(self, x: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Exact leave-one-out log densities, rows by groups. NaN marks the rows that need a refit."""
        space, counts, n = self._space, self.moments.counts, self.moments.total
        u, a = space.coordinates(x), inflation(counts)[codes]
        residuals, found = u - space.means[codes], np.empty((len(x), len(counts)))
        for k, variants in enumerate(self._without_a_row):
            for members, (scatter, own, pooled) in zip((True, False), variants, strict=True):
                rows = np.flatnonzero((codes == k) == members)
                r = residuals[rows] @ scatter.axes
                gaps = r * a[rows, None] if members else (u[rows] - space.means[k]) @ scatter.axes
                found[rows, k] = self._deviances(scatter, gaps, r, (own * members + pooled) * a[rows])
        # A column that only one row moves is constant without it, and so no longer counts in the mean variance.
        squares = within_squares(self.moments) + between_squares(self.moments)
        alone = ((x - space.centre) ** 2 * (n / (n - 1)) > (1 - LEAST_REMAINDER) * squares).any(axis=1)
        found[alone | (counts[codes] == 1)] = np.nan
        return found / -2

    def _deviances(self, scatter: Scatter, gaps: np.ndarray, r: np.ndarray, lost: np.ndarray) -> np.ndarray:
        """D^2 + log determinant, once the covariance before shrinkage has lost `lost` r r'."""
        trace = scatter.values.sum()
        left = trace - lost * squared_norms(r)
        ridge = self.gamma * np.where(left > LEAST_REMAINDER * trace, left, np.nan) / len(self._space.scale)
        variances, lost = (1 - self.gamma) * scatter.values + ridge[:, None], (1 - self.gamma) * lost
        pulled = r / variances
        remainder = 1 - lost * np.vecdot(pulled, r)
        remainder[remainder < LEAST_REMAINDER / 100] = np.nan
        found = np.vecdot(gaps / variances, gaps) + lost * np.vecdot(pulled, gaps) ** 2 / remainder
        found += np.log(variances).sum(axis=1) + np.log(remainder)
        return found + self._space.left_out * np.log(ridge) if self._space.left_out else found
