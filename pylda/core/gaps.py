"""Normal distributions on the values that a row has, with no refit for each pattern of gaps.

Let P be the inverse covariance, m a row's missing columns, and r its residual with zeros there. The missing residuals
have the mean -inv(P_mm) (P r)_m and the covariance inv(P_mm). With that mean filled in, the row's squared distance is
the one on its observed columns, whose log determinant is the whole one plus that of P_mm.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pylda.core.blocks import row_blocks
from pylda.core.whitening import Whitening

# Up to this size, many matrices are inverted quicker side by side than one after another.
_SMALL = 10


class Batch(NamedTuple):
    """The `rows` that have equally many gaps, and the `columns` of those, as gaps x rows."""

    rows: np.ndarray
    columns: np.ndarray


def batches(missing: np.ndarray) -> Iterator[Batch]:
    counts = missing.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        yield Batch(rows, np.nonzero(missing[rows])[1].reshape(len(rows), count).T.copy())


def _inverses(blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverses and log determinants of positive definite matrices, given as m x m x rows and overwritten."""
    if len(blocks) > _SMALL or blocks.shape[2] < 8 * len(blocks):
        return np.linalg.inv(blocks.T).T, np.linalg.slogdet(blocks.T)[1]
    log_dets = np.zeros(blocks.shape[2])
    for j in range(len(blocks)):  # Gauss and Jordan's elimination
        pivot, column = blocks[j, j].copy(), blocks[:, j].copy()
        blocks[:, j], blocks[j, j] = 0, 1
        row = blocks[j] / pivot
        blocks -= column[:, None] * row
        blocks[j] = row
        log_dets += np.log(pivot)
    return blocks, log_dets


def fill_batch(r: np.ndarray, pulls: np.ndarray, precision: np.ndarray, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Fill some rows of `r`, given that ``pulls = r @ precision``. Returns inv(P_mm) and log det P_mm for each."""
    rows, columns = batch
    covariances, log_dets = _inverses(precision.take(columns[:, None] * len(precision) + columns))
    r[..., rows, columns] = -np.einsum("ijn,...jn->...in", covariances, pulls[..., rows, columns])
    return covariances, log_dets


def fill(metric: Whitening, r: np.ndarray) -> np.ndarray:
    """Put its expected value in each gap of the residuals `r` (means x rows x columns). Returns each log det P_mm."""
    missing = np.isnan(r[0])
    np.copyto(r, 0, where=missing)
    if metric.axes is not None and metric.rest is not None:
        return _fill_wide(metric.axes, metric.matrix, metric.rest, r, missing & (metric.rest > 0))
    pulls, log_dets = r @ metric.precision, np.zeros(len(missing))
    for batch in batches(missing):
        log_dets[batch.rows] = fill_batch(r, pulls, metric.precision, batch)[1]
    return log_dets


def _fill_wide(
    axes: np.ndarray, matrix: np.ndarray, rest: np.ndarray, r: np.ndarray, missing: np.ndarray
) -> np.ndarray:
    """In units of 1/rest, the precision is I + axes diag(d) axes', so that Woodbury's identity keeps the work small."""
    d = (1 + np.vecdot(matrix.T, axes.T * rest) / np.vecdot(axes.T * rest, axes.T * rest)) ** 2 - 1
    pulls, log_dets = (r * rest) @ axes * d, np.zeros(len(missing))
    for i in np.flatnonzero(missing.any(axis=1)):
        own, units = axes[missing[i]], rest[missing[i]]
        inner = np.eye(len(d)) + d[:, None] * (own.T @ own)
        r[:, i, missing[i]] = -(own @ np.linalg.solve(inner, pulls[:, i].T)).T / units
        log_dets[i] = np.linalg.slogdet(inner)[1] + 2 * np.log(units).sum()
    return log_dets


def _blocks(x: np.ndarray, metric: Whitening, means: int) -> list[slice]:
    """Blocks of rows whose residuals from so many means, and whose matrices P_mm, fit in the cache."""
    most = int(np.isnan(x).sum(axis=1).max(initial=0)) if metric.axes is None else 0
    return row_blocks(len(x), means * x.shape[1] + most**2 // 4)


def observed_distances(metric: Whitening, x: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances to each of the means (rows x means), and log determinants, on each row's observed columns."""
    distances, log_dets = np.empty((len(means), len(x))), np.empty(len(x))
    for rows in _blocks(x, metric, len(means)):
        r = x[rows] - means[:, None]
        log_dets[rows] = metric.log_det + fill(metric, r)
        distances[:, rows] = [metric.squared_lengths(own) for own in r]
    return distances.T, log_dets


def filled(metric: Whitening, x: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The rows with each gap at its expected value, were each row normal about its own row of `centres`."""
    r = x - centres
    for rows in _blocks(x, metric, 1):
        fill(metric, r[None, rows])
    return np.where(np.isnan(x), r + centres, x)
