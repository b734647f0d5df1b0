"""Normal groups, each with a covariance of its own."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from pylda.core.gaps import observed_distances
from pylda.core.model import Model
from pylda.core.moments import Moments, triangular
from pylda.core.populations import Normal
from pylda.core.rank import rounding
from pylda.core.scoring import QuadraticTerm, ScoringForm
from pylda.core.whitening import Whitening


@dataclass(frozen=True, eq=False)
class Separate(Model):
    """Group sizes and means, and the whitening of each group's covariance, which has `dof` degrees of freedom.

    Once `tempered`, its squared distances are `tempering` times Mahalanobis's.
    """

    counts: np.ndarray
    means: np.ndarray
    whitenings: tuple[Whitening, ...]
    dof: np.ndarray
    tempering: float = field(default=1.0, kw_only=True)

    @cached_property
    def log_dets(self) -> np.ndarray:
        return np.array([w.log_det for w in self.whitenings])

    def squared_distances(self, x: np.ndarray) -> np.ndarray:
        """Squared Mahalanobis distances from each row to each group mean, under that group's covariance."""
        centred = np.empty_like(x)
        pairs = zip(self.whitenings, self.means, strict=True)
        return np.array([w.squared_lengths(np.subtract(x, mean, out=centred)) for w, mean in pairs]).T

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        return (self.squared_distances(x) + self.log_dets) / -2

    @property
    def rank(self) -> int:
        """How many dimensions the densities have."""
        return max(own.rank for own in self.whitenings)

    @property
    def invertible(self) -> bool:
        return all(own.invertible for own in self.whitenings)

    def _observed(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = [observed_distances(own, x, mean[None]) for own, mean in zip(self.whitenings, self.means, strict=True)]
        return np.hstack([distances for distances, _ in found]), np.column_stack([log_dets for _, log_dets in found])

    def observed_distances(self, x: np.ndarray) -> np.ndarray:
        """`squared_distances` on the columns that each row has."""
        return self._observed(x)[0]

    def log_densities_with_gaps(self, x: np.ndarray) -> np.ndarray:
        distances, log_dets = self._observed(x)
        # The whole covariance's log determinant is tempered already, but not what the gaps take from it.
        return (distances + self.log_dets + self.tempering * (log_dets - self.log_dets)) / -2

    def populations(self) -> list[Normal]:
        return list(map(Normal, self.means, self.whitenings))

    def scoring_form(self) -> ScoringForm:
        centre = self.counts @ self.means / self.counts.sum()
        quadratic = QuadraticTerm(1, self.means - centre, self.whitenings)
        return ScoringForm(centre, np.zeros_like(self.means), self.log_dets / -2, (quadratic,))

    def tempered(self, factor: float, held_out: tuple[float, float] | None = None) -> Self:
        whitenings = tuple(own.tempered(factor) for own in self.whitenings)
        return replace(self, whitenings=whitenings, tempering=self.tempering * factor)


def no_density(p: int) -> Whitening:
    """The whitening of a group without rows. Its infinite determinant gives it no density anywhere."""
    return Whitening(np.zeros((p, 1)), np.inf, 1)


def triangular_whitening(group: Moments, dof: float, tol: float) -> Whitening | None:
    """Whiten by the inverse of the covariance's triangular factor.

    None if the covariance is singular: some column, less its fit on the earlier ones, is under `tol` of its length,
    or is nothing but rounding.
    """
    if len(group.root) < group.root.shape[1] or group.constant.any():
        return None
    root = triangular(group.root)
    pivots = np.abs(root.diagonal())
    least = (pivots / np.sqrt(group.sums_of_squares)).min()
    if least < max(tol, 1e-13):
        return None
    matrix = np.linalg.inv(root) * dof**0.5
    if (rounding(group) ** 2 @ matrix**2).max() >= 1:
        return None
    return Whitening(matrix, 2 * np.log(pivots / dof**0.5).sum(), least**2, upper=True)


def triangular_scaling(metric: Whitening) -> np.ndarray:
    """A whitening, rotated to be upper triangular with a positive diagonal."""
    scaling = metric.matrix
    if not metric.upper:
        scaling = triangular(metric.coefficients(np.eye(metric.rank))[::-1].T).T[::-1, ::-1]  # an RQ factorisation
    return scaling * np.sign(scaling.diagonal()) + 0.0


def householder_signs(q: np.ndarray) -> np.ndarray:
    """The signs that R's QR of a group gives the columns of its `triangular_scaling`.

    They depend only on `q`, which is overwritten: the group's first p centred rows, whitened by that scaling and
    divided by the root of its degrees of freedom.
    """
    signs = np.ones(q.shape[1])
    if len(q) < len(signs):  # a shrunk group of so few rows has no such QR
        return signs
    # Doolittle's elimination in place, with each pivot first moved away from zero by its sign.
    for j in range(len(q)):
        q[j, j:] -= q[j, :j] @ q[:j, j:]
        signs[j] = -1 if q[j, j] >= 0 else 1
        q[j + 1 :, j] = (q[j + 1 :, j] - q[j + 1 :, :j] @ q[:j, j]) / (q[j, j] - signs[j])
    return signs
