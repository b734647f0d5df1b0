"""Normal groups with a common covariance, and their linear discriminants."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from pylda.core.columns import Columns
from pylda.core.gaps import observed_distances
from pylda.core.model import Model
from pylda.core.moments import Moments, group_moments
from pylda.core.populations import Normal
from pylda.core.scoring import ScoringForm
from pylda.core.whitening import Whitening, squared_norms, whitening
from pylda.errors import PyldaError


@dataclass(frozen=True, eq=False)
class Pooled(Model):
    """Group sizes and means, and the whitening of their common covariance, which has `dof` degrees of freedom.

    Once `tempered`, its squared distances are `tempering` times Mahalanobis's.
    """

    counts: np.ndarray
    means: np.ndarray
    whitening: Whitening
    dof: float
    tempering: float = field(default=1.0, kw_only=True)

    @cached_property
    def centre(self) -> np.ndarray:
        return self.counts @ self.means / self.counts.sum()

    @cached_property
    def whitened_means(self) -> np.ndarray:
        return self.whitening.apply(self.means - self.centre)

    @cached_property
    def squared_separations(self) -> np.ndarray:
        """Squared Mahalanobis distances between the group means."""
        return squared_distances_to(self.whitened_means, self.whitened_means)

    def squared_distances(self, x: np.ndarray) -> np.ndarray:
        """Squared Mahalanobis distances from each row to each group mean."""
        return squared_distances_to(self.whitening.apply(x - self.centre), self.whitened_means)

    @cached_property
    def classification_functions(self) -> tuple[np.ndarray, np.ndarray]:
        """Each group's log density, as coefficients (a row each) and a constant for rows less `centre`."""
        constants = np.where(self.counts > 0, -squared_norms(self.whitened_means) / 2, -np.inf)
        return self.whitening.coefficients(self.whitened_means.T).T, constants

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        coefficients, constants = self.classification_functions
        x -= self.centre
        return (coefficients @ x.T).T + constants

    @property
    def rank(self) -> int:
        """How many dimensions the densities have."""
        return self.whitening.rank

    @property
    def invertible(self) -> bool:
        return self.whitening.invertible

    def for_filling(self, moments: Callable[[], Moments]) -> Self:
        """With a covariance that has an inverse. What the whitening leaves out still tells one column from others."""
        return self if self.invertible else replace(self, whitening=whitening(moments(), self.dof, 0, shrinkage=1e-7))

    def observed_distances(self, x: np.ndarray) -> np.ndarray:
        """`squared_distances` on the columns that each row has."""
        return observed_distances(self.whitening, x, self.means)[0]

    def log_densities_with_gaps(self, x: np.ndarray) -> np.ndarray:
        return np.where(self.counts > 0, self.observed_distances(x) / -2, -np.inf)

    def populations(self) -> list[Normal]:
        return [Normal(mean, self.whitening) for mean in self.means]

    def linear_form(self) -> "Pooled":
        return self

    def narrowed(self, columns: np.ndarray) -> Self:
        """The same model of only these columns, if screening left the others no part in a diagonal metric."""
        own = self.whitening
        matrix = own.matrix[columns] if own.rest is None else np.diag(own.rest[columns])
        return replace(self, means=self.means[:, columns], whitening=replace(own, matrix=matrix, axes=None, rest=None))

    def scoring_form(self) -> ScoringForm:
        return ScoringForm(self.centre, *self.classification_functions)

    def tempered(self, factor: float, held_out: tuple[float, float] | None = None) -> Self:
        return replace(self, whitening=self.whitening.tempered(factor), tempering=self.tempering * factor)

    def saved(self) -> "Pooled":
        directions = np.linalg.qr((self.whitened_means[1:] - self.whitened_means[0]).T)[0]
        matrix = self.whitening.coefficients(directions)
        along = replace(self, whitening=replace(self.whitening, matrix=matrix, axes=None, rest=None, upper=False))
        return Projected(self.counts, self.means, self.dof, along=along, dimensions=self.rank)  # type: ignore[call-arg, arg-type]


def withheld(_: object) -> NoReturn:
    raise PyldaError(
        "This needs a covariance that was left out of the fit's file, as it would give rows away. "
        "Use the original fit, or save it with allow_rows=True"
    )


@dataclass(frozen=True, eq=False)
class Projected(Pooled):
    """Normal groups whose covariance is known only `along` the directions in which their means differ.

    That is all that allocation needs. Whatever asks for the `whitening` is refused.
    """

    whitening: ClassVar[Any] = property(withheld)  # type: ignore[misc]
    along: Pooled = field(kw_only=True)
    dimensions: int = field(kw_only=True)

    @property
    def rank(self) -> int:
        return self.dimensions

    @property
    def invertible(self) -> bool:
        return True  # so that only a row that does have a gap is refused

    @property
    def classification_functions(self) -> tuple[np.ndarray, np.ndarray]:
        return self.along.classification_functions

    def linear_form(self) -> Pooled:
        return self.along

    def narrowed(self, columns: np.ndarray) -> Self:
        return replace(self, means=self.means[:, columns], along=self.along.narrowed(columns))

    def tuning(self) -> Any:
        return self.along.tuning()

    def saved(self) -> Pooled:
        return self

    @property
    def gives_rows_away(self) -> bool:
        return self.along.whitening.rank == len(self.centre)  # nothing was left out


def squared_distances_to(z: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Squared Euclidean distances from rows to a few points, by differences, so that small ones stay exact."""
    return np.array([squared_norms(z - point) for point in points]).T


@dataclass(frozen=True, eq=False)
class Discriminants:
    """Fisher's discriminant axes. Scores are (x - centre) @ scaling, and `centroids` are the group means' scores.

    The first `rank` axes are the ones to report. Any further ones are negligible beside a huge first axis, yet
    still separate groups, so posteriors need them.
    """

    centre: np.ndarray
    scaling: np.ndarray
    svd: np.ndarray
    centroids: np.ndarray
    rank: int

    def log_densities(self, scores: np.ndarray) -> np.ndarray:
        densities = self.centroids @ scores.T
        densities -= squared_norms(self.centroids)[:, None] / 2
        return densities.T

    def first(self, count: int) -> "Discriminants":
        scaling, centroids = self.scaling[:, :count], self.centroids[:, :count]
        return Discriminants(self.centre, scaling, self.svd[:count], centroids, min(count, self.rank))

    def centred(self, means: np.ndarray, prior: np.ndarray) -> "Discriminants":
        """The same axes, with their origin at the mean under another prior."""
        centre = _weighted_mean(means, prior)
        return replace(self, centre=centre, centroids=(means - centre) @ self.scaling)

    def flipped(self, axis: int) -> "Discriminants":
        signs = np.where(np.arange(len(self.svd)) == axis, -1, 1)
        return replace(self, scaling=self.scaling * signs, centroids=self.centroids * signs)


def _weighted_mean(means: np.ndarray, prior: np.ndarray) -> np.ndarray:
    return means[0] + prior @ (means - means[0])  # a large common offset stays out of the sum


def discriminants(model: Pooled, prior: np.ndarray, between_dof: int, tol: float) -> Discriminants:
    """The directions that maximise the prior-weighted variance of the means against the within-group variance."""
    centre = _weighted_mean(model.means, prior)
    whitened = model.whitening.apply(model.means - centre)
    between = np.sqrt(prior * (sum(model.counts.tolist()) / between_dof))[:, None] * whitened
    # Whitening on principal axes, then this SVD of the untransposed matrix, gives the signs that R gives.
    _, svd, directions = np.linalg.svd(between, full_matrices=False)
    possible = svd[: np.count_nonzero(prior) - 1].tolist()
    top = max(possible, default=0)
    tol = max(tol, 1e-14)  # below this, rounding noise would count as an axis
    rank, needed = (sum(value > tol * scale for value in possible) for scale in (top, min(top, 1e4)))
    directions = directions[:needed].T
    axes = Discriminants(centre, model.whitening.coefficients(directions), svd[:needed], whitened @ directions, rank)
    return axes.flipped(0) if axes.scaling.shape == (1, 1) and axes.scaling[0, 0] < 0 else axes


def density_axes(
    log_densities: np.ndarray, codes: np.ndarray, weights: np.ndarray | None, prior: np.ndarray
) -> Discriminants:
    """Canonical axes for any rule: Fisher's discriminants of its log densities, which for an lda are its own.

    Scores are (log_densities - centre) @ scaling, in which a row's constant cancels. There are no axes if the
    densities do not vary. Each axis points to its longer tail, which owes nothing to the order of rows or groups.
    """
    groups = len(prior)
    least = np.where(np.isfinite(log_densities), log_densities, np.inf).min(axis=1, keepdims=True)
    z = np.maximum(log_densities, least)  # a group that was left without rows has no density
    z -= z.mean(axis=1, keepdims=True)
    moments = group_moments(Columns.of(z), codes, groups, weights=weights).normalised()
    dof = max(moments.total - groups, 1)
    metric = whitening(moments, dof, 1e-6)
    axes = discriminants(Pooled(moments.counts, moments.means, metric, dof), prior, groups - 1, 1e-6)
    cubes = ((z - axes.centre) @ axes.scaling) ** 3
    signs = np.where((cubes.sum(axis=0) if weights is None else weights @ cubes) < 0, -1, 1)
    return replace(axes, scaling=(axes.scaling - axes.scaling.mean(axis=0)) * signs, centroids=axes.centroids * signs)
