"""A short list of terms that serves every pair of groups.

The terms of the highest F may all mark the one group that is easy to tell. So after the first, each term is the one
that most lowers Bhattacharyya's bound on the error: the sum over pairs of sqrt(n₁n₂) exp(-D²/8), in which the terms are
taken as independent.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from pylda.core.blocks import row_blocks
from pylda.core.moments import Moments
from pylda.core.rank import mean_gaps
from pylda.selection.wilks import COLLINEAR, CandidateTerms

# Where pairs times terms would be more than this, only the terms of the highest F are weighed.
_MOST_DISTANCES = 10_000_000


class LeftOutCases(NamedTuple):
    """For each of some samples, the case that it lacks. A weight of 0 leaves the sample whole."""

    residuals: np.ndarray
    codes: np.ndarray
    weights: np.ndarray

    def take(self, samples: np.ndarray | slice) -> "LeftOutCases":
        return LeftOutCases(*(each[samples] for each in self))


def serving_every_pair(
    moments: Moments, candidates: CandidateTerms, cases: LeftOutCases, ranked: np.ndarray, count: int
) -> np.ndarray:
    """For each sample, `count` of the terms in its row of `ranked`, in that order."""
    pairs = math.comb(np.count_nonzero(moments.counts), 2)
    if pairs < 2 or count >= min(ranked.shape[1], _MOST_DISTANCES // pairs):
        return ranked[:, :count]
    ranked = ranked[:, : _MOST_DISTANCES // pairs]
    blocks = row_blocks(len(ranked), 8 * pairs * ranked.shape[1], least=1)
    return np.vstack([_greedy(moments, candidates, cases.take(at), ranked[at], count) for at in blocks])


def _greedy(
    moments: Moments, candidates: CandidateTerms, cases: LeftOutCases, ranked: np.ndarray, count: int
) -> np.ndarray:
    terms, samples = np.flatnonzero(np.bincount(ranked.ravel())), np.arange(len(ranked))
    exponents, log_bounds = _bound_exponents(moments, candidates, cases, terms)
    places = np.searchsorted(terms, ranked)
    changes, waiting = np.expm1(exponents), np.zeros((len(ranked), len(terms)), bool)
    waiting[samples[:, None], places] = True
    margins = {
        at: np.searchsorted(terms, list(candidates.margins[terms[at]]))
        for at in np.flatnonzero(np.isin(terms, list(candidates.margins))).tolist()
    }
    best = places[:, 0]
    waiting[samples, best] = False
    for _ in range(count - 1):
        log_bounds += exponents[samples, :, best]
        bounds = np.exp(log_bounds - log_bounds.max(axis=1, keepdims=True))
        scores = np.where(waiting, -(bounds[:, None] @ changes)[:, 0], -1)
        for at, needed in margins.items():
            scores[waiting[:, needed].any(axis=1), at] = -1
        best = (scores >= scores.max(axis=1, keepdims=True) * (1 - 1e-10)).argmax(axis=1)
        waiting[samples, best] = False
    return ranked[~np.take_along_axis(waiting, places, axis=1)].reshape(-1, count)


def _bound_exponents(
    moments: Moments, candidates: CandidateTerms, cases: LeftOutCases, terms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """-D²/8 for each sample, pair and term, D² being less what noise would give; and each pair's log sqrt(n₁n₂)."""
    present, widths = np.flatnonzero(moments.counts), candidates.widths[terms]
    starts, own = widths.cumsum() - widths, cases.codes[:, None] == present
    columns = np.arange(widths.sum()) + np.repeat(candidates.starts[terms] - starts, widths)
    z = np.vstack([mean_gaps(moments)[present], cases.residuals])[:, columns] * moments.unit[columns]
    ranks = np.ones(len(terms))
    for at in np.flatnonzero(widths > 1).tolist():  # whiten the columns of a term together
        part = slice(starts[at], starts[at] + widths[at])
        root = moments.root[:, columns[part]] * moments.unit[columns[part]]
        values, axes = np.linalg.eigh(root.T @ root)
        z[:, part] = z[:, part] @ axes / np.sqrt(np.where(values > COLLINEAR, values, np.inf))
        ranks[at] = np.count_nonzero(values > COLLINEAR)

    # Without its case, a sample's group has another mean, and its scatter is less by rank one (Sherman and Morrison).
    weights, residuals = cases.weights[:, None], z[len(present) :, None]
    sizes, counts = moments.weights[present] - own * weights, moments.counts[present] - own * (weights > 0)
    means = z[: len(present)] - (own * weights / sizes)[:, :, None] * residuals
    lost = residuals * np.sqrt(weights * (1 + (own * weights / sizes).sum(axis=1, keepdims=True)))[:, None]
    by_term = partial(np.add.reduceat, indices=starts, axis=2) if len(columns) > len(terms) else np.asarray
    root = np.sqrt(1 - by_term(lost**2))
    means += (by_term(means * lost) / (root * (1 + root))).repeat(widths, axis=2) * lost  # whitened by what is left
    means *= np.sqrt(sizes.sum(axis=1) / 8)[:, None, None]

    first, second = np.triu_indices(len(present), 1)
    gaps = means.take(first, axis=1)
    gaps -= means.take(second, axis=1)
    noise = ((1 / counts[:, first] + 1 / counts[:, second]) / 8)[:, :, None] * (ranks if widths.max() > 1 else 1)
    exponents = np.subtract(noise, found := by_term(np.square(gaps, out=gaps)), out=found)
    return np.minimum(exponents, 0, out=exponents), np.log(sizes[:, first] * sizes[:, second]) / 2
