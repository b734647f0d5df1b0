"""A short list of terms that serves every pair of groups.

The terms of the highest F may all mark the one group that is easy to tell. So after the first, each term is the one
that most lowers Bhattacharyya's bound on the error: the sum over pairs of sqrt(n₁n₂) exp(-D²/8), in which the terms are
taken as independent.
"""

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
    groups = np.count_nonzero(moments.counts)
    if groups < 3 or count >= ranked.shape[1]:
        return ranked[:, :count]
    pairs = groups * (groups - 1) // 2
    ranked = ranked[:, : max(count, _MOST_DISTANCES // pairs)]
    blocks = row_blocks(len(ranked), pairs * ranked.shape[1], least=1)
    return np.vstack([_greedy(moments, candidates, cases.take(at), ranked[at], count) for at in blocks])


def _greedy(
    moments: Moments, candidates: CandidateTerms, cases: LeftOutCases, ranked: np.ndarray, count: int
) -> np.ndarray:
    terms, samples = np.flatnonzero(np.bincount(ranked.ravel())), np.arange(len(ranked))
    distances, log_bounds = _pair_distances(moments, candidates, cases, terms)
    places = np.searchsorted(terms, ranked)
    gains, waiting = -np.expm1(distances / -8), np.zeros((len(ranked), len(terms)), bool)
    waiting[samples[:, None], places] = True
    margins = {
        at: np.searchsorted(terms, list(candidates.margins[terms[at]]))
        for at in np.flatnonzero(np.isin(terms, list(candidates.margins))).tolist()
    }
    best = places[:, 0]
    waiting[samples, best] = False
    for _ in range(count - 1):
        log_bounds -= distances[samples, :, best] / 8
        bounds = np.exp(log_bounds - log_bounds.max(axis=1, keepdims=True))
        scores = np.where(waiting, (bounds[:, None] @ gains)[:, 0], -1)
        for at, needed in margins.items():
            scores[waiting[:, needed].any(axis=1), at] = -1
        best = (scores >= scores.max(axis=1, keepdims=True) * (1 - 1e-10)).argmax(axis=1)
        waiting[samples, best] = False
    return ranked[~np.take_along_axis(waiting, places, axis=1)].reshape(-1, count)


def _pair_distances(
    moments: Moments, candidates: CandidateTerms, cases: LeftOutCases, terms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """D² for each sample, pair and term, less what noise would give; and the log of each pair's sqrt(n₁n₂)."""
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
    first, second = np.triu_indices(len(present), 1)
    gaps = means[:, first] - means[:, second]
    by_term = partial(np.add.reduceat, indices=starts, axis=2) if len(columns) > len(terms) else np.asarray
    distances = by_term(gaps**2) + by_term(gaps * lost) ** 2 / (1 - by_term(lost**2))
    distances *= sizes.sum(axis=1)[:, None, None]
    distances -= (1 / counts[:, first] + 1 / counts[:, second])[:, :, None] * ranks
    return distances.clip(0), np.log(sizes[:, first] * sizes[:, second]) / 2
