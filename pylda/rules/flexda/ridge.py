"""Kernel ridge regression of the groups' indicators, and its held-out values in closed form.

With G the kernel's matrix and A the inverse of G + ridge/weights, the coefficients are A Y. Held out, the rows f have
the residuals inv(A_ff) (A Y)_f.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pylda.methods.splits import rows_of

RIDGES = 10 ** np.arange(-3, 2.1, 0.5)
# A ridge is the ratio of noise to signal, which does not depend on the number of rows. So a few can choose it.
_ROWS_FOR_RIDGE = 256
# Keeps the matrix invertible where rows are equal and stand for millions of cases.
_LEAST_NOISE = 1e-9


@dataclass(frozen=True, eq=False)
class Points:
    """Distinct rows, by their `ranks`, with their groups' indicators less the groups' shares as `targets`.

    A row is held out by removing the share `removed` of its weight; or, if `together`, with all of its fold.
    """

    ranks: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    removed: np.ndarray
    folds: np.ndarray
    together: bool

    def __len__(self) -> int:
        return len(self.ranks)

    def take(self, rows: np.ndarray | slice) -> "Points":
        by_row = ("ranks", "targets", "weights", "removed", "folds")
        return replace(self, **{name: getattr(self, name)[rows] for name in by_row})

    def thinned(self, most: int) -> "Points":
        """Rows at even steps. As they lie in order of their groups, each group keeps its share."""
        return self if len(self) <= most else self.take((2 * np.arange(most) + 1) * len(self) // (2 * most))

    def noise(self, ridge: float) -> np.ndarray:
        return (ridge / self.weights).clip(_LEAST_NOISE)


def cholesky(gram: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The lower Cholesky factor of `gram` with `noise` added to its diagonal. It overwrites `gram`."""
    from scipy.linalg import cholesky

    gram.flat[:: len(gram) + 1] += noise
    return cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)


def regress(gram: np.ndarray, points: Points, ridge: float, wanted: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows' coefficients, and the held-out values of the last `wanted` rows. It overwrites `gram`."""
    from scipy.linalg import lapack

    factor = cholesky(gram, points.noise(ridge))
    coefficients = lapack.dpotrs(factor, points.targets, lower=True)[0]
    if not wanted:
        return coefficients, coefficients[:0]
    # The last rows' block of A needs only their block of the factor, which for half of them is an eighth of the work.
    last = slice(0 if points.together else -wanted, None)
    root = lapack.dtrtri(factor[last, last], lower=True, overwrite_c=True)[0]
    residuals = _held_out_residuals(root, coefficients[last], points.take(last), ridge)
    return coefficients, (points.targets[last] - residuals)[-wanted:]


def _held_out_residuals(root: np.ndarray, coefficients: np.ndarray, points: Points, ridge: float) -> np.ndarray:
    """From a `root` of A, such that A = root' root."""
    if not points.together:
        diagonal = np.einsum("ij,ij->j", root, root)
        return coefficients / (points.removed * diagonal + (1 - points.removed) / points.noise(ridge))[:, None]
    found = np.empty(coefficients.shape)
    for rows in rows_of(points.folds):
        own = root[:, rows]
        found[rows] = np.linalg.solve(own.T @ own, coefficients[rows])
    return found


def best_ridge(gram_of: Callable[[np.ndarray], np.ndarray], points: Points) -> float:
    """The ridge with the least held-out squared error. `gram_of` gives the kernel's matrix of some ranks."""
    points = points.thinned(_ROWS_FOR_RIDGE)
    roots = np.sqrt(points.weights)
    values, vectors = np.linalg.eigh(roots[:, None] * gram_of(points.ranks) * roots)
    errors = []
    for ridge in RIDGES:
        root = (vectors / np.sqrt(values.clip(0) + ridge)).T * roots
        residuals = _held_out_residuals(root, root.T @ (root @ points.targets), points, ridge)
        errors.append(points.weights @ np.square(residuals).sum(axis=1))
    return float(RIDGES[np.flatnonzero(errors <= np.min(errors) * (1 + 1e-7))[-1]])
