"""The three metrics, each as a map to coordinates in which it is Euclidean distance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pylda.errors import PyldaError
from pylda.numerics.blocks import in_parallel, row_blocks
from pylda.numerics.columns import Columns
from pylda.numerics.moments import ROUNDING, Moments, group_moments
from pylda.numerics.whitening import Whitening, squared_norms, whitening

METRICS = ("euclidean", "standardized", "mahalanobis")

_EPS = float(np.finfo(float).eps)


def sample_moments(x: Columns) -> Moments:
    """The moments of finite rows taken as one group."""
    return group_moments(x, np.zeros(x.shape[0], np.int8), 1)


def sample_whitening(moments: Moments) -> Whitening:
    """Whiten a sample's covariance. Only axes that are nothing but rounding are left out."""
    n = moments.total
    # A column far from zero holds few digits of its variation, and so an exact dependence is met less exactly.
    noise = ROUNDING * np.sqrt(n) * (np.abs(moments.means[0]) * moments.unit).max()
    return whitening(moments, max(n - 1, 1), float(np.clip(noise, 1e-8, 1e-4)))


def symmetric_root(matrix: np.ndarray, argument: str) -> np.ndarray:
    """A root R of a covariance or its inverse, with R'R = `matrix` and as many rows as its rank."""
    spread = np.sqrt(np.abs(matrix.diagonal()))
    divisor = np.where(spread > 0, spread, 1)
    scaled = matrix / divisor / divisor[:, None]
    if np.abs(scaled - scaled.T).max() > 1e-6:
        raise PyldaError(f"{argument} is not symmetric")
    values, axes = np.linalg.eigh((scaled + scaled.T) / 2)
    if values[0] < -1e-8 * values[-1] or matrix[spread == 0].any():
        raise PyldaError(
            f"{argument} is not positive semi-definite: it gives some combination of the columns a negative variance. "
            "Was it rounded, or computed from different rows for each pair?"
        )
    kept = values > len(values) * _EPS * values[-1]
    return (axes[:, kept] * np.sqrt(values[kept])).T * spread


@dataclass(frozen=True, eq=False)
class Metric:
    """A metric learnt from `n` rows. Coordinates are ``(x - centre) * scale``, or else those of `whitening`.

    The columns marked `exact` hold whole numbers, which reach the coordinates with no rounding.
    """

    name: str
    n: int
    centre: np.ndarray
    scale: np.ndarray
    exact: np.ndarray
    whitening: Whitening | None = None

    @classmethod
    def learn(cls, name: str, x: np.ndarray) -> "Metric":
        n, p = x.shape
        if name == "euclidean":
            return cls(name, n, np.zeros(p), np.ones(p), (x == np.rint(x)).all(axis=0))
        moments = sample_moments(Columns.of(x))
        axes = sample_whitening(moments) if name == "mahalanobis" else None
        return cls(name, n, moments.means[0], moments.unit * np.sqrt(n - 1), np.zeros(p, bool), axes)

    @property
    def equidistant(self) -> bool:
        """Whether there were so few rows for their columns that whitening made them a regular simplex."""
        return self.whitening is not None and self.whitening.rank >= self.n - 1 > 1

    def coordinates(self, x: np.ndarray) -> np.ndarray:
        """A new array, with contiguous rows."""
        z = np.empty((len(x), x.shape[1] if self.whitening is None else self.whitening.rank))

        def fill(rows: slice) -> None:
            if self.whitening is None:
                z[rows] = (x[rows] - self.centre) * self.scale
            else:
                np.matmul(x[rows] - self.centre, self.whitening.matrix, out=z[rows])
            if np.abs(z[rows]).max(initial=0) > 1e150:
                raise PyldaError("the distances are too large to square: rescale values beyond 1e150")

        # Small blocks: a lone block would wake BLAS's threads, which then spin beside the search.
        in_parallel(fill, row_blocks(len(x), 2 * x.shape[1] ** 2, least=1024))
        return z

    @cached_property
    def _gain(self) -> np.ndarray:
        """How far a step of 1 in each column moves a row."""
        return self.scale if self.whitening is None else np.sqrt(squared_norms(self.whitening.matrix))

    def rounding(self, x: np.ndarray) -> np.ndarray:
        """By how much the last digits of the values can move the distances from each row to those around it."""
        magnitude = np.abs(x) + np.abs(self.centre)
        magnitude[self.exact & (x == np.rint(x))] = 0
        return magnitude @ self._gain * (4 * _EPS)

    @property
    def relative_rounding(self) -> float:
        """The share of a distance that its arithmetic can add, with that of learning the metric."""
        return (8 + len(self.centre) ** 0.5) * _EPS if self.name == "euclidean" else 1e-12

    # Leaving out the row at z takes n/(n-1)^2 * zz' from the coordinates' covariance, up to a common factor.

    def remainder(self, z: np.ndarray) -> np.ndarray:
        """For rows that the metric was learnt from: the least share of a direction's variance that the others hold."""
        if self.name == "euclidean":
            return np.ones(len(z))
        return 1 - self._pull * ((z * z).max(axis=1) if self.whitening is None else squared_norms(z))

    def left_out_squares(self, steps: np.ndarray, z: np.ndarray) -> np.ndarray:
        """The squared lengths of ``steps[i]``, under the metric learnt without the row at ``z[i]``."""
        if self.whitening is None:
            pull = 0 if self.name == "euclidean" else self._pull
            return np.einsum("ijk,ijk,ik->ij", steps, steps, 1 / (1 - pull * z * z))
        along = np.einsum("ijk,ik->ij", steps, z)
        return np.einsum("ijk,ijk->ij", steps, steps) + along**2 * (self._pull / self.remainder(z))[:, None]

    @property
    def _pull(self) -> float:
        return self.n / (self.n - 1) ** 2
