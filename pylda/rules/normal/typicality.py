"""How typical a case is of each normal group: Hotelling's T-squared for a new observation, as a probability."""

import numpy as np

from pylda.core.downdating import linear_left_out, quadratic_distances_left_out
from pylda.core.pooled import Pooled
from pylda.core.separate import Separate


def _beyond(distance: np.ndarray, n: np.ndarray, dof: np.ndarray | int, p: int) -> np.ndarray:
    """The tail beyond a squared `distance` from the mean of `n`, in units of a scatter of `dof` degrees of freedom."""
    from scipy.special import fdtrc

    return fdtrc(p, dof - p + 1, distance * (n / (n + 1) * (dof - p + 1) / p))


def typicality(model: Pooled | Separate, x: np.ndarray) -> np.ndarray:
    """For each row and group, the probability that a new member lies farther out; 0 for a group without rows."""
    n, distances = model.counts, model.squared_distances(x) / model.dof
    if pooled := model.linear_form():
        found = _beyond(distances, n, n.sum() - np.count_nonzero(n), pooled.whitening.rank)
    else:
        found = _beyond(distances, n, n - 1, x.shape[1])
    return np.where(n > 0, found, 0)


def typicality_left_out(model: Pooled | Separate, x: np.ndarray, codes: np.ndarray, tol: float) -> np.ndarray:
    """The same for fitted rows, each left out. NaN marks rows that need a refit."""
    own = codes[:, None] == np.arange(len(model.counts))
    n = model.counts - own
    if isinstance(model, Separate):
        return _beyond(quadratic_distances_left_out(model, x, codes, tol)[0] / (model.dof - own), n, n - 1, x.shape[1])
    leverage = model.squared_distances(x)[own] / model.dof * (n[own] + 1) / np.maximum(n[own], 1)
    distances = linear_left_out(model, x, codes, tol) * (-2 / (model.dof - 1))
    distances[leverage > 1 - 1e-6] = np.nan  # without such a row there is a dimension fewer
    return _beyond(distances.clip(0), n, model.counts.sum() - len(model.counts) - 1, model.whitening.rank)
