"""Whitening: coordinates in which a covariance is the identity, so that Mahalanobis distance is Euclidean."""

from dataclasses import dataclass

import numpy as np

from pylda.numerics.moments import ROUNDING, Moments

# Below this ratio to the largest, an eigenvalue of a cross-product has too few right digits.
_WELL_CONDITIONED = 1e-6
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

    @property
    def rank(self) -> int:
        return self.matrix.shape[1 if self.axes is None else 0]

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


def squared_norms(z: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", z, z)


def principal_axes(root: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of root'root above `floor`, in descending order, and their eigenvectors as columns."""
    wide = len(root) < root.shape[1]
    values, vectors = np.linalg.eigh(root @ root.T if wide else root.T @ root)
    values, vectors = values[::-1], vectors[:, ::-1]
    listed = values.tolist()
    top = max(listed, default=0)
    if any(floor - 4 * ROUNDING * top < value < _WELL_CONDITIONED * top for value in listed):
        _, singular, rows = np.linalg.svd(root, full_matrices=False)
        values, vectors, wide = singular**2, rows.T, False
    rank = np.count_nonzero(values > floor)
    values, vectors = values[:rank], vectors[:, :rank]
    return values, ((vectors / np.sqrt(values)).T @ root).T if wide else vectors.copy()


def whitening(
    moments: Moments, dof: float, tol: float, *, shrinkage: float = 0.0, spread: np.ndarray | None = None
) -> Whitening:
    """Whiten the pooled covariance W/dof on its principal axes.

    Columns are first divided by their `spread`, by default their standard deviations, so units do not matter.
    Constant columns, and axes whose standard deviation is then below `tol`, are left out: a pseudo-inverse.
    `shrinkage` pulls the covariance toward its diagonal.
    """
    if spread is None or shrinkage:
        spread = np.sqrt(moments.sums_of_squares / dof)
    varies = ~moments.constant
    unit = varies / (spread + moments.constant)
    shrunk = shrinkage > tol**2
    values, axes = principal_axes(moments.root * (unit / dof**0.5), 1e-10 if shrunk else tol**2)
    if shrinkage:
        values = (1 - shrinkage) * values + shrinkage
    log_det = np.log(np.concatenate([values, spread[varies], spread[varies]])).sum()
    unspanned = np.count_nonzero(varies) - len(values) if shrunk else 0
    if not unspanned:
        axes *= unit[:, None]
        axes /= np.sqrt(values)
        return Whitening(axes, log_det, values[-1] if len(values) else 1, shrinkage)
    # Every direction outside the data's span has the variance `shrinkage`.
    matrix = axes * unit[:, None] * (values**-0.5 - shrinkage**-0.5)
    log_det += unspanned * np.log(shrinkage)
    return Whitening(matrix, log_det, shrinkage, shrinkage, axes, unit * shrinkage**-0.5)


def collinear_columns(moments: Moments, tol: float) -> np.ndarray:
    """Which columns take part in a linear dependence within groups."""
    _, axes = principal_axes(moments.root * moments.unit, tol**2)
    outside = 1 - squared_norms(axes)
    return outside > min(1e-6, outside.max() / 2)
