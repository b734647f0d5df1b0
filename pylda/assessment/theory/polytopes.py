"""The probability that linear scores of a normal variable put each group first."""

from dataclasses import dataclass, field

import numpy as np

from pylda.core.blocks import in_parallel, row_blocks
from pylda.core.populations import even_uniforms, normal_mass

# A part of a unit vector shorter than this is rounding.
_FLAT = 1e-10
_POINTS = 2**11
# A table of K groups takes K^2 integrals. Past this many groups in a plane, or this value of K^3 times the
# dimensions in more, drawing is quicker.
_MOST_IN_A_PLANE, _MOST_STEPS = 64, 4000


@dataclass(frozen=True, eq=False)
class Sampling:
    """Random points for `replicates` independent estimates. The true groups share the normal `draws` of each."""

    replicates: int
    draws: int
    rng: np.random.Generator
    _normals: dict[int, np.ndarray] = field(default_factory=dict)

    def uniforms(self, dimension: int) -> np.ndarray:
        return np.vstack([even_uniforms(_POINTS, dimension, self.rng) for _ in range(self.replicates)])

    def normals(self, dimension: int) -> np.ndarray:
        """Standard normal draws, as replicates x draws x dimension."""
        from scipy.special import ndtri

        if dimension not in self._normals:
            points = (ndtri(even_uniforms(self.draws, dimension, self.rng)) for _ in range(self.replicates))
            self._normals[dimension] = np.array([each.astype(np.float32) for each in points])
        return self._normals[dimension]


def first_place(means: np.ndarray, loadings: np.ndarray, sampling: Sampling) -> np.ndarray:
    """For scores ``means + loadings @ z``, z standard normal: the probability that each is the first highest.

    One exact row if the differences of the scores span at most two dimensions; otherwise a row for each replicate.
    """
    possible = np.flatnonzero(np.isfinite(means))
    centred = loadings - loadings[possible[0]]
    _, lengths, axes = np.linalg.svd(centred[possible], full_matrices=False)
    least = 1e-12 * lengths.max(initial=0)
    loadings = centred @ axes[lengths > least].T
    rank, replicates = loadings.shape[1], sampling.replicates
    if len(possible) > _MOST_IN_A_PLANE if rank in (1, 2) else len(possible) ** 3 * rank > _MOST_STEPS:
        return _drawn(means, loadings, sampling)
    points = None if rank < 3 else sampling.uniforms(rank - 1)
    found = np.zeros((1 if points is None else replicates, len(means)))
    for j in possible:
        rivals = possible[possible != j]
        normals, bounds = loadings[rivals] - loadings[j], means[j] - means[rivals]
        size = np.linalg.norm(normals, axis=1)
        moves = size > least
        always_ahead = ~moves & (bounds < np.where(rivals < j, 1e-13, -1e-13))
        if not always_ahead.any():
            inside = _inside(normals[moves] / size[moves, None], bounds[moves] / size[moves], points)
            found[:, j] = inside.reshape(len(found), -1).mean(axis=1) if inside.size > 1 else inside
    # Small probabilities are integrated more accurately than large ones, so the largest is what they leave.
    found[:, found.mean(axis=0).argmax()] += 1 - found.sum(axis=1)
    return found


def _drawn(means: np.ndarray, loadings: np.ndarray, sampling: Sampling) -> np.ndarray:
    """How often each score is the highest, in each replicate's draws."""
    leader, rank = means.argmax(), loadings.shape[1]
    behind, loadings = means - means[leader], loadings - loadings[leader]
    rivals = np.flatnonzero(behind >= -7 * np.linalg.norm(loadings, axis=1))  # the others overtake once in 1e12 draws
    # Turned at random, the same draws give nearly independent estimates for each true group.
    turned = (loadings[rivals] @ np.linalg.qr(sampling.rng.standard_normal((rank, rank)))[0]).T

    def shares(z: np.ndarray) -> np.ndarray:
        blocks = row_blocks(len(z), 8 * len(rivals))
        winners = np.concatenate([(z[rows] @ turned + behind[rivals]).argmax(axis=1) for rows in blocks])
        return np.bincount(rivals[winners], minlength=len(means)) / len(z)

    return np.array(in_parallel(shares, list(sampling.normals(rank))))


def _inside(normals: np.ndarray, bounds: np.ndarray, points: np.ndarray | None) -> np.ndarray:
    """P(normals @ z <= bounds), for unit normals: one exact value, or one estimate from each of the points."""
    if not len(bounds):
        return np.ones(1)
    if normals.shape[1] == 2:
        return np.array([_polygon(normals, bounds)])
    return _separated(normals, bounds, np.empty((1, 0)) if points is None else points)


def _polygon(normals: np.ndarray, bounds: np.ndarray) -> float:
    """Add up the signed triangles between the origin and each edge, by Owen's (1956) T function."""
    from scipy.special import owens_t

    # A square with no probability outside it closes the polygon.
    normals, bounds = np.vstack([normals, np.eye(2), -np.eye(2)]), np.append(bounds, [40.0] * 4)
    # Edge i is bounds[i] * normals[i] + s * its tangent, for those s with slope[i, j] * s <= room[i, j] for every j.
    slope = normals[:, ::-1] * [-1, 1] @ normals.T
    room = bounds - bounds[:, None] * (normals @ normals.T)
    parallel = np.abs(slope) < _FLAT
    limit = room / np.where(parallel, 1, slope)
    start = np.where(slope <= -_FLAT, limit, -np.inf).max(axis=1)
    stop = np.where(slope >= _FLAT, limit, np.inf).min(axis=1)
    repeated = np.tril(normals @ normals.T > 0, -1) & (room < _FLAT)
    edges = (start < stop) & ~(parallel & (repeated | (room < -_FLAT))).any(axis=1) & (np.abs(bounds) > 1e-100)
    height, ends = bounds[edges], np.array([start, stop])[:, edges] / bounds[edges]
    turns = np.diff(np.arctan(ends), axis=0).sum() / (2 * np.pi)
    if abs(turns - round(turns)) < 1e-12:  # whole, unless the origin is on an edge; this keeps tiny results tiny
        turns = round(turns)
    return float(np.clip(turns - np.diff(owens_t(height, ends), axis=0).sum(), 0, 1))


def _separated(normals: np.ndarray, bounds: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Genz's (1992) separation of variables: on suitable axes, each coordinate is limited by the earlier ones alone."""
    from scipy.special import ndtr, ndtri

    rest, waiting = normals.copy(), np.ones(len(bounds), bool)
    room, weights = np.repeat(bounds[:, None], len(points), axis=1), np.ones(len(points))
    for step in range(normals.shape[1]):
        lengths = np.linalg.norm(rest, axis=1)
        tightest = np.flatnonzero(waiting)[(room[waiting].mean(axis=1) / lengths[waiting]).argmin()]
        axis = rest[tightest] / lengths[tightest]
        along = rest @ axis
        rest -= along[:, None] * axis
        settled = waiting & ((np.linalg.norm(rest, axis=1) < _FLAT) | (step == points.shape[1]))
        above, below = settled & (along > 0), settled & (along < 0)
        lower = (room[below] / along[below, None]).max(axis=0, initial=-np.inf)
        upper = (room[above] / along[above, None]).min(axis=0, initial=np.inf)
        mass = normal_mass(lower, upper).clip(0)
        weights *= mass
        waiting &= ~settled
        if not waiting.any():
            break
        room -= along[:, None] * ndtri((ndtr(lower) + points[:, step] * mass).clip(1e-300, 1 - 1e-16))
    return weights
