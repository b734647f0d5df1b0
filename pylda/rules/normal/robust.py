"""Moments that resist outliers: the multivariate t, and the minimum volume ellipsoid."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pylda.core.blocks import in_parallel, row_blocks
from pylda.core.columns import Columns
from pylda.core.moments import Moments, group_moments, group_rows, residuals, triangular
from pylda.core.whitening import Whitening, whitening
from pylda.errors import PyldaError, listing, warn

MOST_ITERATIONS = 200
# MASS stops when no weight moved by this much; a tighter rule gives other numbers.
_SETTLED = 0.01
_MOST_SUBSETS = 3000
_SEARCH_ROWS = 1500


def _squared_distances(x: Columns, codes: np.ndarray, means: np.ndarray, metric: Whitening) -> np.ndarray:
    def work(rows: slice) -> np.ndarray:
        return metric.squared_lengths(residuals(x.block(rows), means, codes[rows]))

    return np.concatenate(in_parallel(work, row_blocks(*x.shape, least=256)))


def t_moments(x: Columns, codes: np.ndarray, start: Moments, nu: float, tol: float) -> Moments:
    """Reweight the ordinary moments `start` until the scatter over N is the scale matrix of a t distribution."""
    n, p = x.shape
    dof = n / (1 + p / nu)
    moments, weights = start, np.ones(n)
    for _ in range(MOST_ITERATIONS):
        previous = weights
        weights = 1 / (1 + _squared_distances(x, codes, moments.means, whitening(moments, dof, tol)) / nu)
        moments = group_moments(x, codes, len(start.counts), weights=weights)
        if np.abs(weights - previous).max() < _SETTLED:
            break
    else:
        warn(f"method='t' had not settled after {MOST_ITERATIONS} iterations; a larger nu settles sooner")
    return replace(start, means=moments.means, roots=(moments.root * np.sqrt(n / dof),))


def mve_moments(
    x: Columns,
    codes: np.ndarray,
    start: Moments,
    tol: float,
    rng: np.random.Generator,
    names_of: Callable[[np.ndarray], list[str]],
) -> Moments:
    """The ordinary moments of the rows inside the 97.5% contour of the minimum volume ellipsoid.

    Rows are centred on their group's medians, so that outliers move neither the means nor the covariance.
    `names_of` gives the names of the columns at some positions, for an error.
    """
    from scipy.special import chdtri

    n, groups = x.shape[0], len(start.counts)
    members = [rows for rows in group_rows(codes, groups) if len(rows)]
    medians = start.means.copy()
    medians[start.counts > 0] = [np.median(x.block(rows), axis=0) for rows in members]
    span = whitening(start, n, tol)  # searching in these coordinates removes units and collinearity
    p = span.rank
    if n < p + groups + 2:
        raise PyldaError(f"method='mve' needs at least {p + groups + 2} rows for {p} variables, not {n}")
    searched = np.sort(rng.choice(n, min(n, max(_SEARCH_ROWS, 5 * p)), replace=False))
    r = residuals(x.block(searched), medians, codes[searched])
    tied = np.flatnonzero((r == 0).mean(axis=0) >= 0.5)
    cause, remedy = (
        (f"are tied in {listing(names_of(tied))}", "leave that out, or ") if len(tied) else ("lie in one plane", "")
    )
    flat = PyldaError(f"method='mve' finds no ellipsoid, as half the rows {cause}; {remedy}use method='t'")
    z = span.apply(r)
    if (least := _least_ellipsoid(z, _inner_half(r, p), rng)) is None:
        raise flat
    core = whitening(group_moments(Columns.of(z[least]), np.zeros(len(least), np.int8), 1), len(least), tol)
    if core.rank < p:
        raise flat
    metric = replace(core, matrix=span.coefficients(core.matrix))
    distances = _squared_distances(x, codes, medians + r[least].mean(axis=0), metric)
    # Scale the distances to those of a normal sample, at the quantile that the ellipsoid covers.
    share = (n + p + 1) // 2 / n
    scale = np.quantile(distances, share) / chdtri(p, 1 - share)
    inside = distances <= scale * chdtri(p, 0.025)
    for rows in members:  # a widely spread group keeps its nearer half
        inside[rows] |= distances[rows] <= np.median(distances[rows])
    kept = np.flatnonzero(inside)
    found = group_moments(x.take(kept), codes[kept], groups)
    if (metric := whitening(found, found.total, tol)).rank - metric.perfect < p - span.perfect:
        raise flat
    return found


def with_trimmed_means(x: Columns, codes: np.ndarray, core: Moments, tol: float) -> Moments:
    """Replace the means of `mve_moments` by those of all but the gross outliers.

    MASS's lda keeps the ordinary means, which outliers ruin. These equal them when there are none.
    """
    from scipy.special import chdtri

    metric = whitening(core, core.total, tol)
    kept = np.flatnonzero(_squared_distances(x, codes, core.means, metric) <= chdtri(metric.rank, 1e-7))
    wide = group_moments(x.take(kept), codes[kept], len(core.counts))
    return replace(core, means=np.where(wide.counts[:, None] > 0, wide.means, core.means))


def _inner_half(r: np.ndarray, p: int) -> np.ndarray:
    """The half of the rows nearest to zero, in units of each column's median absolute value."""
    size = np.abs(r)
    typical = np.median(size, axis=0)
    size = np.divide(size, typical, out=np.zeros_like(size), where=typical > 0)
    return np.argsort(np.square(size).sum(axis=1), kind="stable")[: (len(r) + p + 1) // 2]


def _least_ellipsoid(z: np.ndarray, inner: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """The rows inside the least of the ellipsoids of random sets of p+1 rows, each grown to hold half the rows."""
    n, p = z.shape
    count = min(500 * (p + 1), _MOST_SUBSETS) // 2
    # In many dimensions hardly any set drawn from all rows is free of outliers, so half come from the inner rows.
    subsets = np.vstack(
        [rows[rng.random((count, len(rows))).argpartition(p, axis=1)[:, : p + 1]] for rows in (np.arange(n), inner)]
    )

    def ellipsoids(batch: slice) -> tuple[np.ndarray, np.ndarray]:
        """Each set's log volume, and every row's squared distance under it."""
        points = z[subsets[batch]]
        centres = points.mean(axis=1, keepdims=True)
        root = triangular(points - centres)
        pivots = np.abs(root.diagonal(axis1=1, axis2=2))
        flat = pivots.min(axis=1) <= 1e-8 * pivots.max(axis=1)
        root[flat], pivots[flat] = np.eye(p), np.inf
        w = (z - centres) @ np.linalg.inv(root)
        distances = np.einsum("sij,sij->si", w, w)
        radii = np.partition(distances, len(inner) - 1, axis=1)[:, len(inner) - 1]
        return np.log(pivots).sum(axis=1) + p / 2 * np.log(np.where(flat, 1, radii)), distances

    volumes = np.concatenate(in_parallel(lambda batch: ellipsoids(batch)[0], row_blocks(len(subsets), n * p)))
    if np.isinf(volumes.min()):
        return None
    # A stretched ellipsoid can win on volume by luck, so the covered rows' own volume decides between the two kinds.
    winners = volumes.reshape(2, count).argmin(axis=1) + [0, count]
    distances = [ellipsoids(slice(i, i + 1))[1][0] for i in winners]
    # A set's own rows are equally distant, so rounding must not split them.
    covered = [np.flatnonzero(each <= np.sort(each)[len(inner) - 1] * (1 + 1e-9)) for each in distances]
    return min(covered, key=lambda rows: np.linalg.slogdet(np.atleast_2d(np.cov(z[rows].T)))[1])
