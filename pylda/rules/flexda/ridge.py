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
# A matrix of more rows than this is factorised in single precision, if this much noise keeps it well conditioned.
_SMALL, _AMPLE_NOISE = 400, 0.01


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

    @property
    def halves(self) -> np.ndarray:
        """0 or 1 for each row: in turn, or by its fold."""
        return (self.folds if self.together else np.arange(len(self))) % 2

    def take(self, rows: np.ndarray | slice) -> "Points":
        by_row = ("ranks", "targets", "weights", "removed", "folds")
        return replace(self, **{name: getattr(self, name)[rows] for name in by_row})

    def thinned(self, most: int) -> "Points":
        """Rows at even steps along their order, which are shorter in small groups."""
        if len(self) <= most:
            return self
        codes = self.targets.argmax(axis=1)
        ends = np.cumsum(np.bincount(codes)[codes] ** -0.5)
        # The start is irrational, so that no step lands just between two rows, where rounding would choose.
        return self.take(np.unique(ends.searchsorted((np.arange(most) + 0.5**0.5) * (ends[-1] / most))))

    def noise(self, ridge: float) -> np.ndarray:
        return (ridge / self.weights).clip(_LEAST_NOISE)

    def precision(self, ridge: float) -> type[np.floating]:
        """The type in which to factorise the kernel's matrix."""
        return np.float32 if len(self) > _SMALL and self.noise(ridge).min() >= _AMPLE_NOISE else np.float64


def inverse_root(a: np.ndarray) -> np.ndarray:
    """Overwrite a positive definite matrix with the inverse R of its lower Cholesky factor. Its own inverse is R'R.

    It works by halves, in products. scipy's routines are a little quicker, but let no other thread run meanwhile.
    """
    if (half := len(a) // 2) < 32:
        a[:] = np.linalg.inv(np.linalg.cholesky(a))
    else:
        first, cross, last = _by_halves(a, half)
        a[half:, :half], a[:half, half:] = last @ (cross @ -first), 0
    return a


def _by_halves(a: np.ndarray, split: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The blocks of the Cholesky factor, those on the diagonal inverted. They overwrite their places in `a`."""
    first = inverse_root(a[:split, :split])
    cross = a[split:, :split] @ first.T
    a[split:, split:] -= cross @ cross.T
    return first, cross, inverse_root(a[split:, split:])


def regress(gram: np.ndarray, points: Points, ridge: float, wanted: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows' coefficients, and the held-out values of the last `wanted` rows. It overwrites `gram`."""
    n, targets = len(points), points.targets.astype(gram.dtype)
    gram.flat[:: n + 1] += points.noise(ridge)
    # The last rows' block of A needs only their block of the factor. A fold needs that of all its rows.
    split = 0 if points.together and wanted else min(n - wanted, n // 2)
    first, cross, last = _by_halves(gram, split)
    explained = first @ targets[:split]
    of_last = last.T @ (last @ (targets[split:] - cross @ explained))
    held_out = points.targets[split:] - _held_out_residuals(last, of_last, points.take(slice(split, None)), ridge)
    return np.vstack([first.T @ (explained - cross.T @ of_last), of_last]), held_out[n - split - wanted :]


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
