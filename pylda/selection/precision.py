"""Allowing for units' means that are less precise in some groups than in others.

The mean of m rows has the covariance between units plus 1/m of that within them. So a group of small units has noisy
means, which a test that pools the groups' scatter would take for a difference.
"""

from dataclasses import replace

import numpy as np

from pylda.core.moments import Moments, group_moments, stack_roots
from pylda.core.whitening import whitening
from pylda.data import Sample

# Scatter that is short by less than this share leaves a 5% test rejecting under 8%, and the plain test stands.
_NEGLIGIBLE = 0.2


def _sizes(sample: Sample) -> tuple[np.ndarray, ...]:
    """Each unit's first row; each row's unit and weight; and each unit's total weight and its 1/m."""
    _, first, units = np.unique(np.asarray(sample.units), return_index=True, return_inverse=True)
    weights = np.ones(len(units)) if sample.weights is None else sample.weights
    totals = np.bincount(units, weights)
    return first, units, weights, totals, np.bincount(units, weights if sample.frequencies else weights**2) / totals**2


def lengthens_tails(sample: Sample, means: Moments) -> bool:
    """Whether units of one group differ so much in size that the `means` of normal rows would seem to have long tails.

    Variances that vary by a coefficient c raise Mardia's kurtosis by c² p(p + 2). Half its standard error is too much.
    """
    first, units, weights, totals, shares = _sizes(sample)
    if np.ptp(shares) < 1e-12 or means.within_dof < 1:
        return False
    within = group_moments(sample.x, units, len(first), weights=weights).root / np.sqrt(totals @ (1 - shares))
    metric = whitening(means.normalised(), means.within_dof, 1e-6)
    p, codes = max(metric.rank, 1), sample.codes[first]
    noise = shares * np.square(metric.apply(within)).sum() / p  # as a share of the means' pooled variance
    return any(noise[codes == k].var() * np.sqrt(n * p * (p + 2) / 8) > 0.5 for k, n in enumerate(means.counts))


def evened(sample: Sample, means: Moments, pooled: bool) -> Moments | None:
    """The moments of the units' `means`, with noise added to the scatter of groups whose units are large.

    For a `pooled` scatter they are brought up to the noisiest difference between two groups, and otherwise to the
    noisiest group. None if that would hardly matter. Each unit must have one group.
    """
    first, units, weights, totals, shares = _sizes(sample)
    if np.ptp(shares) < 1e-12 or means.within_dof < 1:
        return None
    noise, n = np.bincount(sample.codes[first], shares) / means.counts, means.counts
    differences = np.add.outer(noise / n, noise / n) / np.add.outer(1 / n, 1 / n)
    wanted = differences[np.triu_indices(len(n), 1)].max() if pooled else noise.max()
    dof = means.weights - (1 if means.squared_weights is None else means.squared_weights / means.weights)
    lacking = dof * (wanted - noise).clip(0)
    added = [np.zeros((0, sample.x.shape[1]))] * len(n)
    for k in np.flatnonzero(lacking):
        own, (rows,) = sample.codes[first] == k, np.nonzero(sample.codes == k)
        within = group_moments(sample.x.take(rows), (own.cumsum() - 1)[units[rows]], n[k], weights=weights[rows]).root
        added[k] = within * np.sqrt(lacking[k] / (totals[own] @ (1 - shares[own]) or np.inf))
    relative = whitening(means, 1, 1e-6).apply(stack_roots(added))
    # A test of covariances, unlike one of means, finds ever smaller differences as the units grow many.
    negligible = _NEGLIGIBLE if pooled else np.sqrt(relative.shape[1] / 2 / means.within_dof)
    if np.linalg.norm(relative.T @ relative) <= negligible:
        return None
    parts = [[*means.roots, *added]] if pooled else zip(means.roots, added, strict=True)
    return replace(means, roots=tuple(map(stack_roots, parts)))
