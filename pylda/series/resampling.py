"""The nearest-neighbour bootstrap of a time series (Lall and Sharma, 1996). All replicates advance together."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pylda.distances.ranks import TiedRanks, tied_ranks
from pylda.distances.search import Index

# The ranks that the neighbour tables may hold, at 4 bytes each. Past that, states are searched as they arise.
_MOST_TABULATED = 2**27
# Starting a search takes about as long as this many of its queries.
_SEARCH_OVERHEAD = 50


@dataclass(frozen=True, eq=False)
class Pool:
    """The candidates that lead into one season: an index of their states, their successors' positions, and k."""

    index: Index
    successors: np.ndarray
    k: int


def in_window(seasons: np.ndarray, season: int, period: int, window: int) -> np.ndarray:
    """The positions of the steps that have a predecessor and lie within `window` of a season, around the cycle."""
    return 1 + np.flatnonzero((seasons[1:] - season + window) % period <= 2 * window)


def rank_weights(k: int) -> np.ndarray:
    weights = 1 / np.arange(1, k + 1)
    return weights / weights.sum()


def resample(
    x: np.ndarray, pools: dict[int, Pool], seasons: list[int], replicates: int, rng: np.random.Generator
) -> np.ndarray:
    """Positions in the record `x`, replicates by steps. `seasons` has the season of each step."""
    # A state is one of the previous pool's successors, so the neighbours of them all can be found once.
    tables: dict[tuple[int, int], TiedRanks] = {}
    room = _MOST_TABULATED
    for (before, now), uses in Counter(pairwise(seasons)).items():
        states, pool = pools[before].successors, pools[now]
        if len(states) <= uses * (replicates + _SEARCH_OVERHEAD) and len(states) * pool.k <= room:
            tables[before, now] = tied_ranks(pool.index, x[states], pool.k)
            room -= len(states) * pool.k
    bounds = {season: rank_weights(pool.k).cumsum()[:-1] for season, pool in pools.items()}

    positions, everyone = np.empty((len(seasons), replicates), np.intp), np.arange(replicates)
    chosen = rng.integers(len(pools[seasons[0]].successors), size=replicates)
    positions[0] = pools[seasons[0]].successors[chosen]
    for step, (before, now) in enumerate(pairwise(seasons), 1):
        pool, table = pools[now], tables.get((before, now))
        if table is None:
            table, chosen = tied_ranks(pool.index, x[positions[step - 1]], pool.k), everyone
        for_rank, for_tie = rng.random((2, replicates))
        chosen = table.draw(chosen, bounds[now].searchsorted(for_rank), for_tie)
        positions[step] = pool.successors[chosen]
    return positions.T


def resample_perturbed(
    x: np.ndarray, pools: dict[int, Pool], seasons: list[int], replicates: int, rng: np.random.Generator
) -> np.ndarray:
    """Values, as variables by replicates by steps. States leave the record, so each is searched as it arises."""
    values, everyone = np.empty((x.shape[1], replicates, len(seasons))), np.arange(replicates)
    variables, non_negative = x.T.copy(), x.min(axis=0) >= 0
    # The first step is perturbed too, so it follows from a historical state.
    state = x[rng.choice(pools[seasons[0]].successors, replicates) - 1]
    for step, season in enumerate(seasons):
        pool = pools[season]
        weights = rank_weights(pool.k)
        uniforms = rng.random((replicates, pool.k))
        neighbours = tied_ranks(pool.index, state, pool.k).draw(everyone[:, None], np.arange(pool.k), uniforms)
        successors = variables.take(pool.successors[neighbours], axis=1)
        chosen = successors[:, everyone, weights.cumsum()[:-1].searchsorted(rng.random(replicates))]
        values[:, :, step] = perturbed(chosen, successors, weights, non_negative, rng)
        state = values[:, :, step].T
    return values


def perturbed(
    chosen: np.ndarray, successors: np.ndarray, weights: np.ndarray, non_negative: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Add kernel noise to the values `chosen`, keeping the weighted mean and variance of each one's `successors`.

    The axes are variables, replicates and, for `successors`, ranks.
    """
    bandwidth = 1.06 * len(weights) ** -0.2  # Silverman's rule
    tiny = np.finfo(float).tiny
    # The zeros of a non-negative variable, such as dry days, are a class of their own: they stay, and do not count.
    shares = weights * ((successors > 0) | ~non_negative[:, None, None])
    shares /= np.maximum(shares.sum(axis=2, keepdims=True), tiny)
    offsets = successors - chosen[..., None]
    to_mean = np.vecdot(shares, offsets)
    spread = (offsets - to_mean[..., None]) * np.sqrt(shares)
    sd = np.maximum(np.sqrt(np.vecdot(spread, spread)), tiny)
    # Standard normal, and correlated as the successors are.
    normal = np.vecdot(spread, rng.standard_normal(spread.shape[1:])) / sd
    noise, added = bandwidth * sd * normal, np.full(sd.shape, bandwidth**2)

    # A lognormal factor of mean 1 keeps a value above zero, where clipping or reflecting would add to the mean.
    # Its standard deviation is at most 1/2, or small values would now and then turn into huge ones.
    value, full = chosen[non_negative], bandwidth * sd[non_negative]
    log_variance = np.log1p((full / np.maximum(value, 2 * full)) ** 2)
    noise[non_negative] = value * np.expm1(normal[non_negative] * np.sqrt(log_variance) - log_variance / 2)
    each = np.minimum(successors[non_negative] / 2, full[..., None]) / sd[non_negative][..., None]
    added[non_negative] = np.vecdot(shares[non_negative], each**2)

    # The noise multiplies the variance by 1 + added, so shrink toward the mean by as much.
    moved = chosen + noise + (1 - (1 + added) ** -0.5) * (to_mean - noise)
    return np.where(non_negative[:, None] & (chosen == 0), 0, moved)
