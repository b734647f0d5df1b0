"""A blend of normal log densities is itself normal, with the weighted sum of their precisions: an lda or a qda."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pylda.core.moments import triangular
from pylda.core.pooled import Pooled
from pylda.core.separate import Separate, no_density
from pylda.core.whitening import Whitening
from pylda.methods.tuning import Tuning
from pylda.rules.rda.choice import Choice
from pylda.rules.rda.model import Covariance, DistanceTerm
from pylda.rules.rda.space import Space


@dataclass(frozen=True, eq=False)
class TunedPooled(Pooled):
    """The model of an lda, with the search that led to it."""

    choice: Choice

    def tuning(self) -> Tuning:
        return self.choice.tuning(self.means.shape[1])

    def tempered(self, factor: float, held_out: tuple[float, float] | None = None) -> "TunedPooled":
        return replace(self, whitening=self.whitening.tempered(factor), choice=self.choice.tempered(factor, held_out))


@dataclass(frozen=True, eq=False)
class TunedSeparate(Separate):
    """The model of a qda, with the search that led to it."""

    choice: Choice

    def tuning(self) -> Tuning:
        return self.choice.tuning(self.means.shape[1])

    def log_densities_with_gaps(self, x: np.ndarray) -> np.ndarray:
        """The blend's weight tempers what the gaps take from each log determinant too."""
        return Separate.log_densities_with_gaps(replace(self, tempering=self.choice.weights.sum()), x)

    def tempered(self, factor: float, held_out: tuple[float, float] | None = None) -> "TunedSeparate":
        whitenings = tuple(own.tempered(factor) for own in self.whitenings)
        return replace(self, whitenings=whitenings, choice=self.choice.tempered(factor, held_out))


def as_pooled(space: Space, terms: Sequence[DistanceTerm], precision: np.ndarray, choice: Choice) -> TunedPooled:
    """From terms with one covariance each, and the `precision` that screening gives each column."""
    metric = _whitening(space, [(term.weight, term.covariances[0]) for term in terms], precision, choice)
    return TunedPooled(space.moments.counts, space.moments.means, metric, space.dof, choice)


def as_separate(space: Space, terms: Sequence[DistanceTerm], choice: Choice) -> TunedSeparate:
    """From terms with a covariance for each group."""
    counts, p = space.moments.counts, len(space.scale)
    whitenings = tuple(
        _whitening(space, [(term.weight, term.covariances[k]) for term in terms], np.zeros(p), choice)
        if count
        else no_density(p)
        for k, count in enumerate(counts)
    )
    return TunedSeparate(counts, space.moments.means, whitenings, (counts - 1.0).clip(1), choice)


def _whitening(
    space: Space, parts: Sequence[tuple[float, Covariance]], precision: np.ndarray, choice: Choice
) -> Whitening:
    """Its log determinant is the weighted sum of the parts', as the blend's densities need."""
    scale, gamma = space.scale, choice.leading.gamma
    log_det = float(sum(weight * own.log_det(space.left_out) for weight, own in parts) + 2 * np.log(scale).sum())
    if space.basis is None:
        roots = [weight**0.5 * own.whitening.T for weight, own in parts]
        root = triangular(np.vstack([*roots, np.diag(np.sqrt(precision))]))
        root = root[root.diagonal() != 0] if parts else np.diag(np.sqrt(precision))[precision > 0]
        return Whitening((root.T * np.where(root.sum(axis=1) < 0, -1, 1)) / scale[:, None], log_det, gamma, gamma)

    # The precision is a diagonal matrix, less a matrix of low rank within the rows' span.
    diagonal = np.sqrt(precision + sum(weight / own.rest for weight, own in parts))
    if not parts:
        return Whitening(np.zeros((len(scale), 0)), log_det, gamma, gamma, np.zeros((len(scale), 0)), diagonal / scale)
    less = np.sum([weight * (own.axes * (1 / own.rest - 1 / own.variances)) @ own.axes.T for weight, own in parts], 0)
    if precision.any():
        basis, turn = np.linalg.qr(space.basis / diagonal[:, None])
        less = turn @ less @ turn.T
    else:
        basis, less = space.basis, less / diagonal[0] ** 2
    shares, vectors = np.linalg.eigh(less)
    kept = shares > 1e-8 * shares[-1]
    axes = basis @ vectors[:, kept]
    matrix = axes * (np.sqrt((1 - shares[kept]).clip(1e-16)) - 1)
    matrix *= (diagonal / scale)[:, None]
    return Whitening(matrix, log_det, gamma, gamma, axes, diagonal / scale)
