"""The coordinates in which covariances are shrunk, the groups' moments in them, and the rows that judge."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pylda.core.blocks import row_blocks
from pylda.core.moments import Moments
from pylda.core.whitening import squared_norms
from pylda.rules.rda.model import Covariance, DistanceTerm, Gathered, Regularised

# An eigenvalue of a cross-product is wrong by about 1e-16 of the largest, so it keeps 6 digits down to this share.
_ACCURATE = 1e-10
# In the cross-products of rows of length 1, eigenvalues under this share of the largest are rounding.
_UNSPANNED = 1e-13
# Under this share, their axes are not quite at right angles, and a second round squares them up.
_SQUARE = 1e-3


@dataclass(frozen=True, eq=False)
class Space:
    """Columns less their `centre` and over their `scale`; for wide data, then taken onto a `basis` of the rows' span.

    `means` and `roots` are the groups' means and the roots of their scatter matrices, in these coordinates.
    """

    moments: Moments
    centre: np.ndarray
    scale: np.ndarray
    basis: np.ndarray | None
    means: np.ndarray
    roots: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, moments: Moments, scale: np.ndarray, basis: np.ndarray | None = None) -> "Space":
        """A `basis` that is given must span the rows."""
        centre = grand_mean(moments)
        means = np.where(moments.counts[:, None] > 0, moments.means - centre, 0) / scale
        if basis is None and sum(map(len, moments.roots)) + len(means) >= len(scale):
            return cls(moments, centre, scale, None, means, tuple(root / scale for root in moments.roots))
        basis = _span([*moments.roots, means * scale], scale) if basis is None else basis
        roots = tuple(_projected(root, 0, scale, basis) for root in moments.roots)
        return cls(moments, centre, scale, basis, means @ basis, roots)

    @property
    def counts(self) -> np.ndarray:
        """Each group's cases, or its total weight."""
        return self.moments.weights

    @property
    def own_dof(self) -> np.ndarray:
        """What each group's scatter is divided by to give its covariance."""
        return self.counts * (1 - 1 / self.moments.counts.clip(1))

    @property
    def dof(self) -> float:
        """The pooled covariance's degrees of freedom."""
        return float(self.moments.total - np.count_nonzero(self.counts))

    @property
    def left_out(self) -> int:
        """How many directions the coordinates leave out."""
        return len(self.scale) - self.means.shape[1]

    def coordinates(self, x: np.ndarray) -> np.ndarray:
        if self.basis is None:
            return (x - self.centre) / self.scale
        return _projected(x, self.centre, self.scale, self.basis)

    def model(
        self, terms: Sequence[DistanceTerm], precision: np.ndarray, offsets: np.ndarray, reach: np.ndarray
    ) -> Regularised:
        """The model whose log densities are the sum of `offsets`, these normal or Student `terms`, and a normal term
        with independent columns, of this `precision`. Whatever is linear among them is gathered in one function."""
        means = np.where(self.counts[:, None] > 0, self.moments.means, self.centre)
        z = (means - self.centre) / self.scale
        offsets = np.where(self.counts > 0, offsets, -np.inf)
        linear = tuple(term for term in terms if len(term.covariances) == 1 and not term.tails)
        curved = tuple(term for term in terms if term not in linear)
        coefficients, constants = z * precision, offsets - (z * z) @ precision / 2
        for term in linear:
            whitening = term.covariances[0].whitening * term.weight**0.5
            white = self.means @ whitening
            slopes = white @ whitening.T
            coefficients += slopes if self.basis is None else slopes @ self.basis.T
            constants -= squared_norms(white) / 2
        for term in curved:
            constants -= term.weight / 2 * np.array([own.log_det(self.left_out) for own in term.covariances])
        gathered = Gathered(linear, self.basis if linear else None, precision, offsets)
        columns, basis = (means, self.centre, self.scale, reach), self.basis if curved else None
        return Regularised(*columns, coefficients, constants, basis, curved, gathered=gathered)


@dataclass(frozen=True, eq=False)
class JudgedRows:
    """Rows `x` of groups `codes`. Leaving one out takes `removed` cases: none, if it was not fitted."""

    x: np.ndarray
    codes: np.ndarray
    removed: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "JudgedRows":
        return JudgedRows(self.x[rows], self.codes[rows], self.removed[rows])

    @property
    def lost_dof(self) -> int:
        return int(self.removed.any())

    def inflation(self, counts: np.ndarray) -> np.ndarray:
        """How much farther each row lies from its group's mean once it is left out."""
        return counts[self.codes] / (counts[self.codes] - self.removed)


def grand_mean(moments: Moments) -> np.ndarray:
    origin = moments.means[moments.counts.argmax()]  # a large common offset stays out of the sum
    return origin + moments.weights @ (moments.means - origin) / moments.weights.sum()


def within_squares(moments: Moments) -> np.ndarray:
    """Each column's sum of squares within groups, without joining the groups' roots."""
    return np.sum([squared_norms(root.T) for root in moments.roots], axis=0)


def between_squares(moments: Moments) -> np.ndarray:
    return moments.weights @ (moments.means - grand_mean(moments)) ** 2


def _projected(x: np.ndarray, centre: np.ndarray | float, scale: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """((x - centre)/scale) @ basis, a few columns at a time."""
    found, centre = np.zeros((len(x), basis.shape[1])), np.broadcast_to(centre, scale.shape)
    for some in row_blocks(len(scale), len(x), least=len(x)):
        found += ((x[:, some] - centre[some]) / scale[some]) @ basis[some]
    return found


def _span(parts: Sequence[np.ndarray], scale: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span these few long rows, once divided by `scale`."""
    rows = np.vstack(parts)
    rows /= scale
    lengths = np.sqrt(squared_norms(rows))
    rows /= np.where(lengths > 0, lengths, 1)[:, None]
    values, vectors = np.linalg.eigh(rows @ rows.T)
    kept = values > _UNSPANNED * values[-1]
    rows = (vectors[:, kept] / np.sqrt(values[kept])).T @ rows
    if values[kept][0] > _SQUARE * values[-1]:
        return rows.T
    return (np.linalg.inv(np.linalg.cholesky(rows @ rows.T)) @ rows).T


@dataclass(frozen=True, eq=False)
class Scatter:
    """A scatter matrix by its eigenvalues and its eigenvectors, a column each."""

    values: np.ndarray
    axes: np.ndarray

    def covariance(self, factor: float, ridge: float) -> Covariance:
        """`factor` times the scatter, plus `ridge` times the identity."""
        return Covariance(self.axes, factor * self.values + ridge, ridge)


class Scatters:
    """Decomposes weighted sums of one group's scatter and the pooled scatter."""

    def __init__(self, roots: Sequence[np.ndarray]) -> None:
        self._roots = roots
        self._root = np.vstack(roots)
        self._cross = self._root.T @ self._root

    def mixed(self, k: int, own: float, pooled: float, ridge: float) -> Scatter:
        """own W_k + pooled W. Its eigenvalues are accurate once `ridge` is added to them."""
        root = self._roots[k] if own else self._root[:0]
        values, axes = np.linalg.eigh(own * (root.T @ root) + pooled * self._cross)
        if values[0] + ridge > _ACCURATE * values[-1]:
            return Scatter(values.clip(0), axes)
        square = np.zeros((max(len(values) - len(self._root), 0), len(values)))
        stacked = np.vstack([own**0.5 * root, pooled**0.5 * self._root, square])
        _, singular, rows = np.linalg.svd(stacked, full_matrices=False)
        return Scatter(singular[::-1] ** 2, rows[::-1].T)
