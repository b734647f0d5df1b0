"""Leave-one-out log densities in closed form.

Leaving out a row of a group of n, with residual r, moves the mean by r/(n-1) and takes a*r*r' from the scatter,
a = n/(n-1). A row's leverage h is the share of the scatter that it holds in its own direction. Where h is nearly 1,
leaving the row out lowers the rank: these functions give NaN there, and `refit_rows` takes over.
"""

from collections.abc import Callable, Iterable

import numpy as np

from pylda.numerics.columns import Columns
from pylda.numerics.decision import LogDensities
from pylda.numerics.linear import Pooled
from pylda.numerics.moments import residuals
from pylda.numerics.quadratic import Separate
from pylda.numerics.whitening import squared_norms

# With less of the scatter than this left over, the closed form has too few right digits.
LEAST_REMAINDER = 1e-6


def inflation(counts: np.ndarray) -> np.ndarray:
    """Each group's a. A group of one has a zero residual, so any value serves."""
    return counts / np.maximum(counts - 1, 1)


def remaining_share(leverage: np.ndarray, least_eigenvalue: float | np.ndarray, tol: float) -> np.ndarray:
    """1 - h, or NaN where a refit might find an axis below `tol`."""
    least = np.clip(tol**2 / least_eigenvalue, LEAST_REMAINDER, 0.9)
    return np.where(1 - leverage > least, 1 - leverage, np.nan)


def linear_left_out(model: Pooled, x: np.ndarray, codes: np.ndarray, tol: float) -> np.ndarray:
    """Rows of groups of one get NaN too, as their group vanishes."""
    own = codes, np.arange(len(codes))
    a = np.where(model.counts > 1, inflation(model.counts), np.nan)[codes]
    u = model.whitening.apply(residuals(x, model.means, codes))
    length = squared_norms(u)
    # With d = u + (own mean - group k's mean), or a*u for the own group: d.u and |d|^2, groups in rows.
    along = model.whitened_means @ u.T
    along = along[own] - along
    distance = model.squared_separations.take(codes, axis=1)
    distance += along
    along += length
    distance += along
    along[own], distance[own] = a * length, a * a * length
    along *= along
    along *= a / (model.dof * remaining_share(a * length / model.dof, model.whitening.least_eigenvalue, tol))
    distance += along
    distance *= -(model.dof - 1) / (2 * model.dof)
    return distance.T


def quadratic_left_out(model: Separate, x: np.ndarray, codes: np.ndarray, tol: float) -> np.ndarray:
    own = np.arange(len(codes)), codes
    a, dof, p = inflation(model.counts)[codes], model.dof[codes], x.shape[1]
    least = np.array([w.least_eigenvalue for w in model.whitenings])[codes]
    deviance = model.squared_distances(x)
    leverage = a * deviance[own] / dof
    remainder = remaining_share(leverage, least, tol)
    deviance[own] = a * (dof - 1) * leverage / remainder + np.log(remainder) + p * np.log(dof / (dof - 1))
    return (deviance + model.log_dets) / -2


def refit_rows(
    learn: Callable[[Columns, np.ndarray], LogDensities], x: Columns, codes: np.ndarray, rows: Iterable[int]
) -> np.ndarray:
    """The log densities of each of these rows, under the rule learnt from all the other rows."""
    everyone = np.arange(len(codes))

    def left_out(row: int) -> np.ndarray:
        others = np.delete(everyone, row)
        return learn(x.take(others), codes[others])(x.block(slice(row, row + 1)))[0]

    return np.array([left_out(row) for row in rows])
