"""Log densities that allow for the estimation of means and covariances.

`predictive` and `debiased` reproduce MASS's numbers. `geisser` (the Bayesian predictive density under the usual
vague prior) and `unbiased` (the minimum-variance unbiased estimate of the log density) are the textbook estimators.
"""

from math import lgamma

import numpy as np

from pylda.core.pooled import Discriminants, Pooled, squared_distances_to
from pylda.core.separate import Separate


def linear_predictive(model: Pooled, axes: Discriminants, scores: np.ndarray) -> np.ndarray:
    n, total, (groups, p) = model.counts, model.counts.sum(), model.means.shape
    distances = squared_distances_to(scores * np.sqrt(total / (total - groups)), axes.centroids)
    return _student(n, p, total - groups, distances / total)


def linear_geisser(model: Pooled, x: np.ndarray) -> np.ndarray:
    n = model.counts
    return _student(n, model.whitening.rank, n.sum() - len(n), model.squared_distances(x) / model.dof)


def _student(n: np.ndarray, p: int, dof: float, distances: np.ndarray) -> np.ndarray:
    return p / 2 * np.log(n / (n + 1)) - (dof + 1) / 2 * np.log1p(n / (n + 1) * distances)


def linear_debiased(model: Pooled, axes: Discriminants, scores: np.ndarray) -> np.ndarray:
    n, q = model.counts, scores.shape[1]
    dof = n.sum() - len(n)
    return axes.log_densities(scores) * (dof - q - 1) / dof - q / n


def linear_unbiased(model: Pooled, x: np.ndarray) -> np.ndarray:
    n, p = model.counts, model.whitening.rank
    return model.log_densities(x) * (n.sum() - len(n) - p - 1) / model.dof + p / (2 * n)


def quadratic_predictive(model: Separate, x: np.ndarray) -> np.ndarray:
    return _group_student(model.counts, model.log_dets, model.squared_distances(x), x.shape[1])


def quadratic_geisser(model: Separate, x: np.ndarray) -> np.ndarray:
    n, p = model.counts, x.shape[1]
    constants = [lgamma(size / 2) - lgamma((size - p) / 2) for size in n]
    return _group_student(n, *_on_dof(model, x, n), p) + constants


def _group_student(n: np.ndarray, log_dets: np.ndarray, distances: np.ndarray, p: int) -> np.ndarray:
    return -log_dets / 2 - p / 2 * np.log(n + 1) - n / 2 * np.log1p(distances / (n + 1))


def quadratic_debiased(model: Separate, x: np.ndarray) -> np.ndarray:
    n, p = model.counts, x.shape[1]
    return _corrected(n, model.log_dets, model.squared_distances(x), p, shrink=n - p, terms=len(n))


def quadratic_unbiased(model: Separate, x: np.ndarray) -> np.ndarray:
    n, p = model.counts, x.shape[1]
    return _corrected(n, *_on_dof(model, x, n - 1), p, shrink=n - p - 2, terms=p)


def _corrected(
    n: np.ndarray, log_dets: np.ndarray, distances: np.ndarray, p: int, shrink: np.ndarray, terms: int
) -> np.ndarray:
    from scipy.special import digamma

    bias = p * np.log((n - 1) / 2) - digamma((n[:, None] - np.arange(1, terms + 1)) / 2).sum(axis=1)
    return -(log_dets + bias) / 2 - distances * shrink / (2 * (n - 1)) + p / (2 * n)


def _on_dof(model: Separate, x: np.ndarray, dof: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Log determinants and squared distances, had each scatter been divided by `dof`."""
    ratio = model.dof / dof
    return model.log_dets + x.shape[1] * np.log(ratio), model.squared_distances(x) / ratio
