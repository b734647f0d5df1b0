"""Leave-one-out in closed form.

Leaving out a row of a group of n, with residual r, moves the mean by r/(n-1) and takes a*r*r' from the scatter,
a = n/(n-1). A row's leverage h is the share of the scatter that it holds in its own direction. Where h is nearly 1,
leaving the row out lowers the rank: these functions give NaN there, and the row is refitted.

A row of weight w in a group of weight m has a = m/(m-w), and takes w*a*r*r'.
"""

import numpy as np

from pylda.core.moments import Moments, residuals
from pylda.core.pooled import Pooled, squared_distances_to
from pylda.core.separate import Separate
from pylda.core.whitening import squared_norms

# With less of the scatter than this left over, the closed form has too few right digits.
LEAST_REMAINDER = 1e-6


def inflation(counts: np.ndarray) -> np.ndarray:
    """Each group's a. A group of one has a zero residual, so any value serves."""
    return counts / np.maximum(counts - 1, 1)


def remaining_share(leverage: np.ndarray, least_eigenvalue: float | np.ndarray, tol: float) -> np.ndarray:
    """1 - h, or NaN where a refit might find an axis below `tol`."""
    least = np.clip(tol**2 / least_eigenvalue, LEAST_REMAINDER, 0.9)
    return np.where(1 - leverage > least, 1 - leverage, np.nan)


def weighted_inflation(moments: Moments, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's a; NaN if it holds nearly all of its group's weight."""
    rest = 1 - weights / moments.weights[codes]
    return 1 / np.where(rest > LEAST_REMAINDER, rest, np.nan)


def linear_left_out(
    model: Pooled, x: np.ndarray, codes: np.ndarray, tol: float, weighted: tuple[Moments, np.ndarray] | None = None
) -> np.ndarray:
    """Minus half of each row's squared distance to each group. Rows of groups of one get NaN, as their group vanishes.

    `weighted` holds the moments of all the rows, and the relative weights of these.
    """
    own, dof = (codes, np.arange(len(codes))), model.dof - 1
    a = pull = np.where(model.counts > 1, inflation(model.counts), np.nan)[codes]
    if weighted:
        moments, weights = weighted
        a, n, share = weighted_inflation(moments, codes, weights), moments.total, weights / moments.weights.sum()
        pull, dof = a * n * share, dof * (1 - share) * n / (n - 1)  # the other weights are scaled to average 1 again
    r = residuals(x, model.means, codes)
    u = model.whitening.apply(r)
    length = squared_norms(u)
    remainder = remaining_share(pull * length / model.dof, model.whitening.least_eigenvalue, tol)
    # With d = u + (own mean - group k's mean), or a*u for the own group: d.u and |d|^2, groups in rows.
    along = model.whitened_means @ u.T
    along = along[own] - along
    if len(model.counts) <= len(codes):
        distance = model.squared_separations.T.take(codes, axis=1)
    else:  # a table of all pairs of groups would outgrow the block
        distance = squared_distances_to(model.whitened_means, model.whitened_means[codes])
    distance += along
    along += length
    distance += along
    along[own], distance[own] = a * length, a * a * length
    along *= along
    along *= pull / (model.dof * remainder)
    distance += along
    if (lost := np.isnan(remainder)).any():
        for i in np.flatnonzero(lost & (np.abs(pull * length / model.dof - 1) < 1e-9)):
            distance[:, i] = _without_own_column(model, r[i], u[i], codes[i], a[i])
    distance *= -dof / (2 * model.dof)
    return distance.T


def _without_own_column(model: Pooled, r: np.ndarray, u: np.ndarray, code: int, a: float) -> np.ndarray | float:
    """Squared distances of a row without which one column is constant, as for a level that only it has; else NaN.

    With that column set to 0, the row's steps to the means lie where the scatter is the same with it and without.
    """
    direction = model.whitening.coefficients(u[:, None])[:, 0]
    j = np.abs(direction * r).argmax()
    steps = r + model.means[code] - model.means
    steps[code] = a * r
    if np.ptp(steps[:, j]) > 1e-9 * abs(r[j]):
        return np.nan
    steps[:, j] = 0
    whitened = model.whitening.apply(steps)
    found = squared_norms(whitened)
    return found if ((whitened @ u) ** 2 <= 1e-14 * (1 + found) * (u @ u)).all() else np.nan


def quadratic_left_out(
    model: Separate, x: np.ndarray, codes: np.ndarray, tol: float, weighted: tuple[Moments, np.ndarray] | None = None
) -> np.ndarray:
    """Log densities. `weighted` is as for `linear_left_out`."""
    distances, change = quadratic_distances_left_out(model, x, codes, tol, weighted)
    distances[np.arange(len(codes)), codes] += change
    return (distances + model.log_dets) / -2


def quadratic_distances_left_out(
    model: Separate, x: np.ndarray, codes: np.ndarray, tol: float, weighted: tuple[Moments, np.ndarray] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances to each group, and the change in the log determinant of the row's own."""
    own, dof = (np.arange(len(codes)), codes), model.dof[codes]
    a, new_dof = inflation(model.counts)[codes], dof - 1
    pull = a
    if weighted:
        a, n = weighted_inflation(weighted[0], codes, weighted[1]), model.counts[codes]
        pull, new_dof = n * (a - 1), new_dof * n / (a * (n - 1))
    least = np.array([w.least_eigenvalue for w in model.whitenings])[codes]
    distances = model.squared_distances(x)
    length = distances[own] / dof
    remainder = remaining_share(pull * length, least, tol)
    distances[own] = a * a * new_dof * length / remainder
    return distances, np.log(remainder) + x.shape[1] * np.log(dof / new_dof)
