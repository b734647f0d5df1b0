"""Whitening: coordinates in which a covariance is the identity, so that Mahalanobis distance is Euclidean."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pylda.core.moments import Moments
from pylda.core.rank import Dimensions, dimensions, mean_gaps, principal_axes, wholly_constant

_PANEL = 48


@dataclass(frozen=True, eq=False)
class Whitening:
    """The p x rank map A = `matrix` with A'SA = I, for a covariance S of log determinant `log_det`.

    A shrunk covariance of very many columns would need a huge matrix. There A = matrix @ axes.T + diag(rest).
    """

    matrix: np.ndarray
    log_det: float
    least_eigenvalue: float
    shrinkage: float = 0.0
    axes: np.ndarray | None = None
    rest: np.ndarray | None = None
    upper: bool = False  # whether `matrix` is upper triangular
    perfect: int = 0  # how many of the last axes separate the groups with no variance within them

    @property
    def rank(self) -> int:
        return self.matrix.shape[1 if self.axes is None else 0]

    @property
    def invertible(self) -> bool:
        """Whether no direction was left out, other than whole columns."""
        return self.axes is not None or self.rank == np.count_nonzero(self.matrix.any(axis=1))

    @cached_property
    def precision(self) -> np.ndarray:
        """The inverse covariance AA'. Where columns or directions were left out, its diagonal keeps it invertible."""
        precision = self.matrix @ self.matrix.T
        diagonal = precision.diagonal()
        return precision + np.diag((diagonal == 0) + diagonal * (0 if self.invertible else 1e-10))

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Whiten centred rows: x @ A."""
        z = self.matrix.T @ x.T  # transposed, so that each coordinate is contiguous, as in a block
        return z.T if self.axes is None else (self.axes @ z).T + x * self.rest

    def coefficients(self, directions: np.ndarray) -> np.ndarray:
        """Express whitened directions, one a column, in the original variables: A @ directions."""
        if self.axes is None:
            return self.matrix @ directions
        return self.matrix @ (self.axes.T @ directions) + (directions.T * self.rest).T

    def squared_lengths(self, x: np.ndarray) -> np.ndarray:
        """The squared Mahalanobis length of each centred row."""
        if not self.upper or self.rank < 2 * _PANEL:
            return squared_norms(self.apply(x))
        lengths = np.zeros(len(x))
        for end in range(self.rank, 0, -_PANEL):  # by panels, to skip the zeros
            lengths += squared_norms((self.matrix[:end, max(end - _PANEL, 0) : end].T @ x.T[:end]).T)
        return lengths

    def tempered(self, factor: float) -> "Whitening":
        """The metric whose log densities are `factor` times this one's."""
        rest = None if self.rest is None else self.rest * factor**0.5
        return replace(self, matrix=self.matrix * factor**0.5, rest=rest, log_det=self.log_det * factor)


def squared_norms(z: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", z, z)


def whitening(
    moments: Moments, dof: float, tol: float, *, shrinkage: float = 0.0, spread: np.ndarray | None = None
) -> Whitening:
    """Whiten the pooled covariance W/dof on its principal axes.

    Columns are first divided by their `spread`, by default their standard deviations, so units do not matter.
    Directions that the rule for rank rejects are left out: a pseudo-inverse. `shrinkage` pulls the covariance toward
    the diagonal matrix of the squared spreads.
    """
    if spread is None:
        spread = np.sqrt(moments.sums_of_squares / dof) * ~moments.constant
    elif not shrinkage:
        spread = spread * ~moments.constant
    if not shrinkage and moments.constant.any():  # a column may still vary between the groups
        spread = spread + np.abs(mean_gaps(moments)).max(axis=0) * (moments.constant & ~wholly_constant(moments))
    varies = spread > 0
    unit = varies / (spread + ~varies)
    if shrunk := shrinkage > tol**2:
        found = Dimensions(*principal_axes(moments.root * (unit / dof**0.5), 1e-10))
    else:
        found = dimensions(moments, unit, dof, tol)
    values, axes = (1 - shrinkage) * found.variances + shrinkage, found.axes
    log_det = np.log(np.concatenate([values, spread[varies], spread[varies]])).sum()
    unspanned = np.count_nonzero(varies) - len(values) if shrunk else 0
    if not unspanned:
        axes *= unit[:, None]
        axes /= np.sqrt(values)
        plain = len(values) - found.faint
        return Whitening(axes, log_det, values[plain - 1] if plain else 1, shrinkage, perfect=found.perfect)
    # Every direction outside the data's span has the variance `shrinkage`.
    matrix = axes * unit[:, None] * (values**-0.5 - shrinkage**-0.5)
    log_det += unspanned * np.log(shrinkage)
    return Whitening(matrix, log_det, shrinkage, shrinkage, axes, unit * shrinkage**-0.5)
