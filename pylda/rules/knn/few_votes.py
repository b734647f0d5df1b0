"""Leave-one-out votes under a shrunk covariance, without a refit for each row.

Without row i, the pooled scatter loses a r r', as in `leave_one_out`. Shrunk with intensity g, it is then B - E, where
B is the whole sample's shrunk scatter less (1 - g) a r r', and E is the diagonal of g a r r'. B's inverse is known
(Sherman and Morrison), and E is at most a share e = max(a r^2 / diagonal) of it. So with u = inv(B) s, the squared
length of a step s lies between s'u + u'Eu and s'u + u'Eu / (1 - e). Those bounds nearly always settle the vote.
"""

import numpy as np

from pylda.core.blocks import row_blocks
from pylda.core.downdating import inflation
from pylda.core.moments import Moments
from pylda.core.whitening import Whitening, squared_norms
from pylda.distances.metrics import ENOUGH_ROWS, shrinkage_intensity, shrunk_whitening
from pylda.rules.knn.votes import with_casting_vote

# A row that holds more of a column's scatter than this is refitted.
_MOST_SHARE = 0.99
_ROUNDING = 1e-9


def left_out_shares(x: np.ndarray, codes: np.ndarray, moments: Moments, k: int) -> np.ndarray:
    """Each group's share of each row's `k` votes, as a refit without that row would give; NaN where it needs one."""
    (n, p), groups, dof = x.shape, len(moments.counts), moments.within_dof
    shares = np.full((n, groups), np.nan)
    if moments.constant.any() or not 1 < dof <= ENOUGH_ROWS * p or k >= n - 1 or p > n * n:
        return shares
    r = x - moments.means[codes]
    pulled = r * np.sqrt(inflation(moments.counts))[codes, None]
    scaled = pulled * moments.unit
    rows = np.flatnonzero((np.square(scaled).max(axis=1) < _MOST_SHARE) & (moments.counts[codes] > 1))
    intensities = shrinkage_intensity(_squared_correlations(moments, scaled[rows]), p, dof - 1)
    for intensity in np.unique(intensities):
        metric, some = shrunk_whitening(moments, intensity), rows[intensities == intensity]
        z = metric.apply(x - moments.means[0])
        solved = metric.coefficients(z.T).T
        for block in row_blocks(len(some), 8 * n, least=64):
            own = some[block]
            lower, first_order = _bounds(metric, z, solved, own, pulled[own] / np.sqrt(dof))
            share = np.square(scaled[own]).max(axis=1, keepdims=True)
            upper = lower + first_order * (share / (1 - share))
            blur = _ROUNDING * (lower + squared_norms(z[own])[:, None])
            lower[np.arange(len(own)), own] = upper[np.arange(len(own)), own] = np.inf
            shares[own] = _certain_shares(np.sqrt((lower - blur).clip(0)), np.sqrt(upper + blur), codes, groups, k)
    return shares


def _squared_correlations(moments: Moments, scaled: np.ndarray) -> np.ndarray:
    """The sum of all the squared correlations within groups, without each of some rows."""
    root, restore = moments.root * moments.unit, 1 / (1 - scaled**2)
    pulls = restore * scaled
    total = np.vecdot(pulls, scaled) ** 2 - 2 * squared_norms(pulls @ root.T)
    for columns in row_blocks(root.shape[1], root.shape[1], least=128):
        total += np.vecdot(restore @ np.square(root.T @ root[:, columns]), restore[:, columns])
    return total


def _bounds(
    metric: Whitening, z: np.ndarray, solved: np.ndarray, own: np.ndarray, r: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From the rows at `own` to every row: s'u + u'Eu, and u'Eu. `solved` has the rows times the inverse covariance."""
    diagonal, v = metric.shrinkage * r * r, metric.apply(r) * np.sqrt(1 - metric.shrinkage)
    along = v @ z.T - np.vecdot(v, z[own])[:, None]
    pull = along / (1 - squared_norms(v))[:, None]
    squares = squared_norms(z) - 2 * z[own] @ z.T + squared_norms(z[own])[:, None] + along * pull
    # u = solved[j] - solved[i] + pull[i, j] * h[i]
    h, start = metric.coefficients(v.T).T, solved[own]
    first_order = diagonal @ np.square(solved).T - 2 * (diagonal * start) @ solved.T
    first_order += np.vecdot(diagonal, start * start)[:, None]
    across = (diagonal * h) @ solved.T - np.vecdot(diagonal, h * start)[:, None]
    first_order += pull * (2 * across + pull * np.vecdot(diagonal, h * h)[:, None])
    return squares + first_order, first_order.clip(0)


def _certain_shares(lower: np.ndarray, upper: np.ndarray, codes: np.ndarray, groups: int, k: int) -> np.ndarray:
    """The shares of the vote wherever bounds on the distances decide it, and NaN elsewhere."""
    order = lower.argpartition(k, axis=1)
    lower, upper = np.take_along_axis(lower, order, axis=1), np.take_along_axis(upper, order, axis=1)
    voters = codes[order].astype(np.intp)
    # Rows that could lie on either side of the k-th place do no harm if they are all of one group.
    doubtful = np.hstack([upper[:, :k] >= lower[:, k, None], lower[:, k:] <= upper[:, :k].max(axis=1, keepdims=True)])
    certain = np.where(doubtful, voters, -1).max(axis=1) <= np.where(doubtful, voters, groups).min(axis=1)
    cells = (voters[:, :k] + groups * np.arange(len(order))[:, None]).ravel()
    votes, least, most = (
        np.bincount(cells, values, groups * len(order)).reshape(-1, groups)
        for values in (None, lower[:, :k].ravel(), upper[:, :k].ravel())
    )
    leading = votes == votes.max(axis=1, keepdims=True)
    contending = leading & (least <= np.where(leading, most, np.inf).min(axis=1, keepdims=True) * (1 + _ROUNDING))
    certain &= contending.sum(axis=1) == 1
    return np.where(certain[:, None], with_casting_vote(votes / k, least), np.nan)
