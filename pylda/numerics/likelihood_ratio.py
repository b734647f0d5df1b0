"""The highest log likelihood of the sample and one more case, were that case in each group.

A case at a squared distance q from the mean of a group of n, measured by the scatter W, multiplies |W| by
1 + q*n/(n+1). The maximised likelihood is a power of |W|, so nothing needs to be estimated again.
"""

import numpy as np

from pylda.numerics.leave_one_out import inflation, linear_left_out, remaining_share
from pylda.numerics.linear import Pooled
from pylda.numerics.quadratic import Separate


def pooled_likelihoods(model: Pooled, x: np.ndarray) -> np.ndarray:
    found = _pooled(model.counts, model.counts.sum(), model.squared_distances(x) / model.dof)
    found[:, model.counts == 0] = -np.inf
    return found


def pooled_left_out(model: Pooled, x: np.ndarray, codes: np.ndarray, tol: float) -> np.ndarray:
    counts = model.counts - (codes[:, None] == np.arange(len(model.counts)))
    return _pooled(counts, model.counts.sum() - 1, linear_left_out(model, x, codes, tol) * (-2 / (model.dof - 1)))


def _pooled(n: np.ndarray, total: int, q: np.ndarray) -> np.ndarray:
    return -(total + 1) / 2 * np.log1p(q * (n / (n + 1)))


def separate_likelihoods(model: Separate, x: np.ndarray) -> np.ndarray:
    p, q = x.shape[1], model.squared_distances(x) / model.dof
    return _separate(np.maximum(model.counts, 1), p, model.log_dets + p * np.log(model.dof), q)


def separate_left_out(model: Separate, x: np.ndarray, codes: np.ndarray, tol: float) -> np.ndarray:
    own, p, q = (np.arange(len(codes)), codes), x.shape[1], model.squared_distances(x) / model.dof
    log_dets, a = model.log_dets + p * np.log(model.dof), inflation(model.counts)[codes]
    found = _separate(model.counts, p, log_dets, q)
    remainder = remaining_share(a * q[own], np.array([w.least_eigenvalue for w in model.whitenings])[codes], tol)
    found[own] = _separate(model.counts[codes] - 1, p, log_dets[codes] + np.log(remainder), a * a * q[own] / remainder)
    return found


def _separate(n: np.ndarray, p: int, log_det_scatter: np.ndarray, q: np.ndarray) -> np.ndarray:
    """n/2 log|W/n| - (n+1)/2 log|W'/(n+1)|: the one group's gain, as the others' likelihoods do not change."""
    return (p * np.log(n) - log_det_scatter + (n + 1) * (p * np.log1p(1 / n) - np.log1p(q * (n / (n + 1))))) / 2
