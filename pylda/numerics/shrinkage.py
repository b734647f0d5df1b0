"""Shrinkage of a covariance toward its diagonal: Ledoit and Wolf's intensity, and honest leave-one-out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from pylda.numerics.blocks import in_parallel, row_blocks
from pylda.numerics.columns import Columns
from pylda.numerics.leave_one_out import LEAST_REMAINDER, inflation
from pylda.numerics.moments import Moments, group_rows, residuals
from pylda.numerics.whitening import squared_norms

Shrinkage: TypeAlias = float | Literal["auto"]


def _intensity(fourth: np.ndarray, frobenius: np.ndarray, n: int, p: int) -> np.ndarray:
    """The correlations' sampling variance over their sum of squares, from sum |z|^4 and |R|^2 with R = sum zz'."""
    off_diagonal = frobenius - p
    ratio = (fourth - frobenius / n) / np.where(off_diagonal > 1e-12, off_diagonal, np.inf)
    return np.clip(ratio, 0, 1)


def fourth_powers(x: Columns, codes: np.ndarray, moments: Moments) -> float:
    """The sum of |z|^4 over these rows' standardised residuals z."""
    unit = moments.unit

    def work(rows: slice) -> float:
        lengths = squared_norms(residuals(x.block(rows), moments.means, codes[rows]) * unit)
        return lengths @ lengths

    return sum(in_parallel(work, row_blocks(*x.shape)))


def ledoit_wolf(moments: Moments, fourth: float) -> float:
    """Ledoit and Wolf's (2004) intensity for the standardised residuals, given their `fourth_powers`."""
    root = moments.root * moments.unit
    frobenius = np.square(root @ root.T).sum()
    return float(_intensity(np.asarray(fourth), frobenius, moments.total, (~moments.constant).sum()))


@dataclass(frozen=True, eq=False)
class ShrunkLeaveOneOut:
    """One pooled covariance, as it is without each of its rows: the diagonal and the intensity change too.

    The change is not of low rank, so each row costs a p x p factorisation, but no pass over the data.
    """

    x: Columns
    codes: np.ndarray
    moments: Moments
    dof: float
    shrinkage: Shrinkage

    @cached_property
    def _correlation(self) -> np.ndarray:
        root = self.moments.root * self.moments.unit
        return root.T @ root

    @cached_property
    def _power_sums(self) -> np.ndarray:
        """For each group, the sums of z z', z^2 z' and z^2 z^2' over its standardised residuals."""

        def sums(rows: np.ndarray, mean: np.ndarray) -> np.ndarray:
            z = (self.x.block(rows) - mean) * self.moments.unit
            return np.array([z.T @ z, (z * z).T @ z, (z * z).T @ (z * z)])

        groups = zip(group_rows(self.codes, len(self.moments.counts)), self.moments.means, strict=True)
        width = self.x.shape[1]
        return np.array([sum(sums(rows[b], mean) for b in row_blocks(len(rows), width)) for rows, mean in groups])

    def _intensities(self, z: np.ndarray, codes: np.ndarray, a: np.ndarray, w: np.ndarray) -> np.ndarray:
        """Ledoit and Wolf's intensity without each row. `w` restandardises the squares of each column."""
        correlation, own = self._correlation, (w * z * z).sum(axis=1)
        frobenius = _forms(w, correlation**2, w) - 2 * a * _forms(w * z, correlation, w * z) + (a * own) ** 2
        fourth = _forms(w, self._power_sums[:, 2].sum(axis=0), w) - (a * a * own) ** 2
        for k in np.unique(codes):
            # The group's residuals all move by e = z/(n-1): expand the sum of |z + e|^4.
            at, n, (second, third, _) = codes == k, self.moments.counts[k], self._power_sums[k]
            we, ee = w[at] * z[at] / max(n - 1, 1), own[at] / max(n - 1, 1) ** 2
            fourth[at] += 4 * _forms(we, second, we) + 4 * _forms(w[at], third, we)
            fourth[at] += 2 * ee * (w[at] @ second.diagonal()) + n * ee**2
        return _intensity(fourth, frobenius, len(self.codes) - 1, z.shape[1])

    def deviances(self, x: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """D^2 + log determinant for each row and each of the pooled groups. NaN marks rows that need a refit."""
        groups, p = self.moments.means.shape
        batches = row_blocks(len(x), p * max(p, groups))
        return np.vstack([np.empty((0, groups)), *(self._deviances(x[rows], codes[rows]) for rows in batches)])

    def _deviances(self, x: np.ndarray, codes: np.ndarray) -> np.ndarray:
        unit, counts, dof = self.moments.unit, self.moments.counts, self.dof - 1
        own, diagonal = (np.arange(len(x)), codes), np.arange(len(unit))
        d = (x[:, None] - self.moments.means) * unit
        z, a = d[own], inflation(counts)[codes]
        d[own] *= a[:, None]
        variances = 1 - a[:, None] * z * z
        refit = (variances.min(axis=1) < LEAST_REMAINDER) | (counts[codes] == 1)
        z[refit], variances[refit] = 0, 1
        auto = self.shrinkage == "auto"
        kept = 1 - (self._intensities(z, codes, a, 1 / variances) if auto else np.full(len(x), self.shrinkage))
        scatter = self._correlation - (a[:, None] * z)[:, :, None] * z[:, None]
        scatter *= np.minimum(kept, 1 - 1e-12)[:, None, None]
        scatter[:, diagonal, diagonal] = variances
        factor = np.linalg.cholesky(scatter)
        for j in diagonal:  # forward substitution, for all rows at once
            d[:, :, j] -= np.einsum("ikl,il->ik", d[:, :, :j], factor[:, j, :j])
            d[:, :, j] /= factor[:, j, j, None]
        log_dets = 2 * np.log(factor[:, diagonal, diagonal] / (unit * np.sqrt(dof))).sum(axis=1)
        return np.where(refit[:, None], np.nan, dof * np.einsum("ikl,ikl->ik", d, d) + log_dets[:, None])


def _forms(left: np.ndarray, matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """u'Mv for each pair of rows u, v."""
    return np.einsum("ij,ij->i", left @ matrix, right)
