"""Distances that outliers cannot hide from: by the minimum covariance determinant, then reweighted.

The search starts from fixed guesses, as Hubert, Rousseeuw and Verdonck's (2012) does, so it needs no seed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pylda.core.blocks import in_parallel, row_blocks
from pylda.core.columns import Columns
from pylda.core.moments import Moments, group_moments, group_rows, residuals
from pylda.core.whitening import Whitening
from pylda.distances.metrics import sample_whitening

_SEARCH_ROWS = 5000
_MOST_STEPS = 30
# The share of a normal sample that the final estimate is to rest on.
KEPT = 0.99


class Estimate(NamedTuple):
    """Group means and one covariance."""

    moments: Moments
    whitening: Whitening

    @classmethod
    def of(cls, x: Columns, codes: np.ndarray, groups: int, freq: np.ndarray | None = None) -> "Estimate":
        moments = group_moments(x, codes, groups, weights=freq, frequencies=True)
        return cls(moments, sample_whitening(moments))

    @property
    def rank(self) -> int:
        """The dimensions in which rows vary about their groups' means."""
        return self.whitening.rank - self.whitening.perfect

    def distances(self, x: Columns, codes: np.ndarray) -> np.ndarray:
        """Each row's squared distance from its group's mean."""

        def work(rows: slice) -> np.ndarray:
            return self.whitening.squared_lengths(residuals(x.block(rows), self.moments.means, codes[rows]))

        return np.concatenate(in_parallel(work, row_blocks(*x.shape, least=256)))


def robust_distances(x: Columns, codes: np.ndarray, whole: Estimate) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances from the means and covariance of the rows that are no outliers, and which rows those are.

    `whole` is the estimate from all the rows.
    """
    from scipy.special import chdtr, chdtri, fdtri

    n, p, groups = len(codes), whole.rank, len(whole.moments.counts)
    rows = np.arange(n) if n <= _SEARCH_ROWS else _spread_over(whole.distances(x, codes), codes, groups)
    core = _least_determinant(x.take(rows), codes[rows], whole)
    distances = core.distances(x, codes)
    distances *= chdtri(p, 0.5) / np.median(distances)
    dof, used = core.moments.within_dof, np.zeros(n, bool)
    for _ in range(_MOST_STEPS):
        # Rows outside an estimate lie farther from it than those inside, by as much as Hotelling's T^2 allows.
        kept = distances <= dof * p / (dof - p + 1) * fdtri(p, dof - p + 1, KEPT) * (1 + groups / (dof + groups))
        if np.count_nonzero(used != kept) <= n // 10_000:
            break
        estimate = Estimate.of(x.take(np.flatnonzero(kept)), codes[kept], groups)
        if estimate.rank < p or not estimate.moments.counts.all():
            break
        share = max(kept.mean(), KEPT)
        trimmed = chdtr(p + 2, chdtri(p, 1 - share)) / share  # how leaving out its tails shrinks a normal's covariance
        distances, dof, used = estimate.distances(x, codes) * trimmed, estimate.moments.within_dof, kept
    return distances, used if used.any() else np.ones(n, bool)


def _spread_over(distances: np.ndarray, codes: np.ndarray, groups: int) -> np.ndarray:
    """Some rows of each group, evenly spaced by distance, so that the order of the rows does not matter."""
    step = -(-len(codes) // _SEARCH_ROWS)
    ordered = (rows[distances[rows].argsort()] for rows in group_rows(codes, groups))
    return np.concatenate([rows[:: max(min(step, len(rows) // 20), 1)] for rows in ordered])


def _least_determinant(x: Columns, codes: np.ndarray, whole: Estimate) -> Estimate:
    """The estimate from that half of each group whose pooled covariance has the least determinant found."""
    members = group_rows(codes, len(whole.moments.counts))
    r = x.block()[:, ~whole.moments.constant]
    for rows in members:
        r[rows] -= np.median(r[rows], axis=0)
    # Rows that are tied in a column would have a determinant of 0, so half of the others are covered too.
    tied = max(whole.rank + 1, np.count_nonzero(r == 0, axis=0).max())
    share = min((1 + tied / len(codes)) / 2, 1)

    def nearest(distances: np.ndarray) -> np.ndarray:
        kept = np.empty(len(codes), bool)
        for rows in members:
            kept[rows] = distances[rows] <= np.quantile(distances[rows], share, method="higher") * (1 + 1e-9)
        return kept

    best = None
    for distances in _first_guesses(r / _spreads(r)):
        kept = np.zeros(len(codes), bool)
        for _ in range(_MOST_STEPS):  # each step lowers the determinant (Rousseeuw and Van Driessen, 1999)
            before, kept = kept, nearest(distances)
            if (before == kept).all():
                break
            estimate = Estimate.of(x.take(np.flatnonzero(kept)), codes[kept], len(members))
            if estimate.rank < whole.rank:
                break
            if best is None or estimate.whitening.log_det < best.whitening.log_det:
                best = estimate
            distances = estimate.distances(x, codes)
    return whole if best is None else best


def _spreads(r: np.ndarray) -> np.ndarray:
    """Each column's median absolute value, or its mean one if most are 0."""
    median, mean = np.median(np.abs(r), axis=0), np.abs(r).mean(axis=0)
    return np.where(median > 1e-9 * mean, median, np.maximum(mean, 1e-300))


def _first_guesses(z: np.ndarray) -> Iterator[np.ndarray]:
    """Squared distances of standardised rows, on the axes of several resistant covariances."""
    from scipy.stats import rankdata

    lengths = np.linalg.norm(z, axis=1, keepdims=True)
    yield lengths[:, 0] ** 2
    signs, inner = z / np.where(lengths > 0, lengths, 1), z[lengths[:, 0] <= np.median(lengths)]
    for bounded in (np.tanh(z), rankdata(z, axis=0) - (len(z) + 1) / 2, signs, inner):
        variances, axes = np.linalg.eigh(bounded.T @ bounded)
        scores = z @ axes[:, variances > 1e-12 * variances[-1]]
        scores -= np.median(scores, axis=0)
        yield np.square(scores / _spreads(scores)).sum(axis=1)
