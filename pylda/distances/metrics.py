"""The metrics of nearest neighbours, each as a map to coordinates in which it is Euclidean distance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pylda.core.blocks import in_parallel, row_blocks
from pylda.core.columns import Columns
from pylda.core.downdating import inflation
from pylda.core.moments import Moments, group_moments
from pylda.core.rank import marker_spread, wholly_constant
from pylda.core.whitening import Whitening, squared_norms, whitening
from pylda.errors import PyldaError

METRICS = ("euclidean", "standardized", "mahalanobis")
# A covariance within groups is shrunk if it has fewer degrees of freedom than this for each column.
ENOUGH_ROWS = 5

_EPS = float(np.finfo(float).eps)
# Unlike lda, distances leave out no axis for being small, but only for being rounding.
_TOL = 1e-8


def sample_moments(x: Columns, freq: np.ndarray | None = None) -> Moments:
    """The moments of finite rows taken as one group."""
    return group_moments(x, np.zeros(x.shape[0], np.int8), 1, weights=freq, frequencies=True)


def sample_whitening(moments: Moments) -> Whitening:
    """Whiten the unbiased covariance, pooled if there are groups."""
    return whitening(moments, max(moments.within_dof, 1), _TOL)


def shrinkage_intensity(squares: np.ndarray, p: int, dof: int) -> np.ndarray:
    """How far to shrink p columns' correlations, whose `squares` have that sum with the diagonal's.

    It is the sampling variance of a typical correlation over its square, so strong correlations are left nearly alone.
    Rounded to a power of 2, it is mostly the same without any one row, which keeps leave-one-out quick.
    """
    mean_square = np.maximum((squares - p) / max(p * (p - 1), 1), 1e-12)
    ratio = (1 - mean_square) ** 2 / (dof * mean_square) if dof > 1 else np.ones_like(mean_square)
    return 2 ** np.round(np.log2(np.clip(ratio, 1e-6, 1)))


def shrunk_whitening(moments: Moments, intensity: float | None = None) -> Whitening:
    """Whiten the pooled covariance, shrunk toward its diagonal."""
    dof = max(moments.within_dof, 1)
    if intensity is None:
        root = moments.root * moments.unit
        squares = np.square(root @ root.T).sum()
        intensity = float(shrinkage_intensity(squares, int(np.count_nonzero(~moments.constant)), dof))
    # With few rows, a column may be constant within groups by chance. It counts for much, but not for everything.
    markers = marker_spread(moments) * ~wholly_constant(moments)
    spread = np.where(moments.constant, markers, np.sqrt(moments.sums_of_squares / dof))
    return whitening(moments, dof, _TOL, shrinkage=intensity, spread=spread)


def symmetric_root(matrix: np.ndarray, precision: float, inverse: bool) -> np.ndarray:
    """A root R of a covariance or its `inverse`, with R'R = `matrix` and as many rows as its rank.

    `precision` is the machine epsilon of the type in which the matrix was stored.
    """
    spread = np.sqrt(np.abs(matrix.diagonal()))
    divisor = np.where(spread > 0, spread, 1)
    scaled = matrix / divisor / divisor[:, None]
    values, axes = np.linalg.eigh((scaled + scaled.T) / 2)
    # Inverting a matrix loses as many digits of its symmetry as its condition number has.
    condition = values[-1] / max(np.abs(values).min(), _EPS)
    if np.abs(scaled - scaled.T).max() > np.clip(100 * precision * condition, 1e-6, 1e-2):
        raise PyldaError("cov is not symmetric")
    if values[0] < -max(1e-8, 30 * precision) * values[-1] or matrix[spread == 0].any():
        raise PyldaError(
            "cov is not positive semi-definite: it gives some combination of the columns a negative variance. "
            "Was it rounded, or computed from different rows for each pair?"
        )
    # Only in a covariance does an eigenvalue that is all rounding do harm, as the distance divides by it.
    kept = values > max(len(values) * _EPS, 0 if inverse else 4 * precision) * values[-1]
    return (axes[:, kept] * np.sqrt(values[kept])).T * spread


@dataclass(frozen=True, eq=False)
class Metric:
    """A metric learnt from rows, which fall in groups of these `counts` and `means`, or in one.

    Coordinates are ``(x - centre) * scale``, or else those of `whitening`. The columns marked `exact` hold whole
    numbers, which reach the coordinates with no rounding.
    """

    name: str
    counts: np.ndarray
    means: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    exact: np.ndarray
    whitening: Whitening | None = None

    @classmethod
    def euclidean(cls, x: np.ndarray) -> "Metric":
        p = x.shape[1]
        whole = (x == np.rint(x)).all(axis=0)
        return cls("euclidean", np.array([len(x)]), np.zeros((1, p)), np.zeros(p), np.ones(p), whole)

    @classmethod
    def of_sample(cls, name: str, moments: Moments) -> "Metric":
        """By the standard deviations or the covariance of rows taken as one group.

        Whitening n rows in n - 1 dimensions would set them all equally far apart, so those are only standardized.
        """
        axes = sample_whitening(moments) if name == "mahalanobis" else None
        if axes is None or axes.rank >= moments.total - 1 > 1:
            return cls._of("standardized", moments, None)
        return cls._of(name, moments, axes)

    @classmethod
    def within_groups(cls, moments: Moments) -> "Metric":
        """By the pooled covariance, shrunk if the rows are few."""
        few = moments.within_dof < ENOUGH_ROWS * max(int(np.count_nonzero(~moments.constant)), 1)
        return cls._of("mahalanobis", moments, shrunk_whitening(moments) if few else sample_whitening(moments))

    @classmethod
    def _of(cls, name: str, moments: Moments, axes: Whitening | None) -> "Metric":
        centre, scale = moments.means[moments.counts.argmax()], moments.unit * np.sqrt(moments.within_dof)
        return cls(name, moments.counts, moments.means, centre, scale, np.zeros(len(centre), bool), axes)

    @classmethod
    def learn(cls, name: str, x: Columns, freq: np.ndarray | None = None) -> "Metric":
        """One of `METRICS`, from finite rows taken as one group."""
        return cls.euclidean(x.block()) if name == "euclidean" else cls.of_sample(name, sample_moments(x, freq))

    def _mapped(self, steps: np.ndarray) -> np.ndarray:
        return steps * self.scale if self.whitening is None else self.whitening.apply(steps)

    def coordinates(self, x: np.ndarray) -> np.ndarray:
        """A new array, with contiguous rows."""
        z = np.empty((len(x), x.shape[1] if self.whitening is None else self.whitening.rank))

        def fill(rows: slice) -> None:
            if self.whitening is None or self.whitening.axes is not None:
                z[rows] = self._mapped(x[rows] - self.centre)
            else:
                np.matmul(x[rows] - self.centre, self.whitening.matrix, out=z[rows])
            if np.abs(z[rows]).max(initial=0) > 1e150:
                raise PyldaError("the distances are too large to square: rescale values beyond 1e150")

        # Small blocks: a lone block would wake BLAS's threads, which then spin beside the search.
        in_parallel(fill, row_blocks(len(x), 2 * x.shape[1] ** 2, least=1024))
        return z

    @cached_property
    def _gain(self) -> np.ndarray:
        """The farthest that a step of 1 in each column moves a row."""
        if self.whitening is None:
            return self.scale
        return np.sqrt(squared_norms(self.whitening.matrix)) + (0 if (rest := self.whitening.rest) is None else rest)

    def rounding(self, x: np.ndarray) -> np.ndarray:
        """By how much the last digits of the values can move the distances from each row to those around it."""
        magnitude = np.abs(x) + np.abs(self.centre)
        magnitude[self.exact & (x == np.rint(x))] = 0
        return magnitude @ self._gain * (4 * _EPS)

    @property
    def relative_rounding(self) -> float:
        """The share of a distance that its arithmetic can add, with that of learning the metric."""
        return (8 + len(self.centre) ** 0.5) * _EPS if self.name == "euclidean" else 1e-12

    def influence(self, x: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """For rows that an unshrunk metric was learnt from, in groups `codes`: the vector v of each.

        Without that row, the covariance of the coordinates is I - vv', up to a factor.
        """
        if self.name == "euclidean":
            return np.zeros(x.shape)
        codes = codes if len(self.counts) > 1 else np.zeros_like(codes)
        pull = inflation(self.counts) / max(self.counts.sum() - np.count_nonzero(self.counts), 1)
        return np.multiply(self._mapped(x - self.means[codes]), np.sqrt(pull)[codes, None], order="C")

    def remainder(self, influence: np.ndarray) -> np.ndarray:
        """The least share of a direction's variance that is left without each row."""
        return 1 - (np.square(influence).max(axis=1) if self.whitening is None else squared_norms(influence))

    def left_out_squares(self, steps: np.ndarray, influence: np.ndarray) -> np.ndarray:
        """The squared lengths of ``steps[i]``, under the metric learnt without the row of ``influence[i]``."""
        if self.whitening is None:
            return np.einsum("ijk,ijk,ik->ij", steps, steps, 1 / (1 - influence**2))
        along = np.einsum("ijk,ik->ij", steps, influence)
        return np.einsum("ijk,ijk->ij", steps, steps) + along**2 / self.remainder(influence)[:, None]
