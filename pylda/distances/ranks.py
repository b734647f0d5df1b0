"""From the points that a search found to the rows that hold ranks 1 to k.

Rows at one distance share their ranks. A list of neighbours gives those ranks to the lowest positions, and the
bootstrap gives them out at random.
"""

from dataclasses import dataclass

import numpy as np

from pylda.distances.search import Found, Index, equal_rows


def _ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The concatenation of ``arange(start, start + length)``."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def tie_counts(distances: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each point: whether it starts a new distance, how many rows are nearer, and how many are at its distance."""
    new = np.ones(distances.shape, bool)
    np.not_equal(distances[:, 1:], distances[:, :-1], out=new[:, 1:])
    starts = np.flatnonzero(new)
    lengths = np.diff(starts, append=new.size)
    nearer = (counts.cumsum(axis=1) - counts).take(starts)
    level = np.add.reduceat(counts.ravel(), starts)
    return new, np.repeat(nearer, lengths).reshape(new.shape), np.repeat(level, lengths).reshape(new.shape)


def nearest(index: Index, x: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions and distances of the `k` nearest rows to each row of `x`; at a tie, the lowest position first."""
    positions, distances = np.empty((len(x), k), np.intp), np.empty((len(x), k))

    def fill(found: Found) -> None:
        head, head_distances = found.points[:, : k + 1], found.distances[:, : k + 1]
        tied = (head_distances[:, 1:] == head_distances[:, :-1]).any(axis=1)
        if len(index.counts) < len(index.members):
            tied |= (index.counts[head] > 1).any(axis=1)
        if not tied.all():
            positions[found.rows], distances[found.rows] = index.leaders[head[:, :k]], head_distances[:, :k]
        if tied.any():
            rows = found.rows[tied]
            positions[rows], distances[rows] = _lowest_first(index, found.points[tied], found.distances[tied], k)

    index.search(x, k, fill)
    return positions, distances


def _lowest_first(index: Index, points: np.ndarray, distances: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    counts, n = index.counts[points], len(index.members)
    new, nearer, _ = tie_counts(distances, counts)
    wanted = np.clip(k - nearer, 0, counts)
    lengths, totals = wanted.ravel(), wanted.sum(axis=1)
    rows = index.members[_ranges(index.first[points].ravel(), lengths)]
    keys = np.sort(np.repeat(new.cumsum(), lengths) * n + rows)
    first_k = (totals.cumsum() - totals)[:, None] + np.arange(k)
    return keys[first_k] % n, np.repeat(distances.ravel(), lengths)[first_k]


@dataclass(frozen=True, eq=False)
class TiedRanks:
    """Query i's rank j belongs to any of ``rows[start[s] : start[s] + size[s]]``, where s is ``slot[i, j]``."""

    slot: np.ndarray
    start: np.ndarray
    size: np.ndarray
    rows: np.ndarray

    def draw(self, query: np.ndarray, rank: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        """The row that has each rank, from 0. `uniforms` is uniform on [0, 1)."""
        slot = self.slot[query, rank]
        return self.rows[self.start[slot] + (uniforms * self.size[slot]).astype(np.intp)]


def tied_ranks(index: Index, x: np.ndarray, k: int) -> TiedRanks:
    """The rows that can hold each of the first `k` ranks, for each row of `x`."""
    points = len(index.counts)

    def piece(found: Found) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        counts = index.counts[found.points]
        new, nearer, level = tie_counts(found.distances, counts)
        # Each point has a slot. Different points at one distance get a further one together.
        shared = (level > counts) & (nearer < k)
        slot = found.points.copy()
        slot[shared] = points + new[shared].cumsum() - 1
        ranks = np.clip(k - (counts.cumsum(axis=1) - counts), 0, counts)
        sizes = level[shared & new]
        rows = index.members[_ranges(index.first[found.points[shared]], counts[shared])]
        # In order of position, so that a seed's draws do not depend on which of them rounding put first.
        rows = rows[np.lexsort((rows, np.repeat(np.arange(len(sizes)), sizes)))]
        return found.rows, np.repeat(slot.ravel(), ranks.ravel()).reshape(-1, k), sizes, rows

    members, first = equal_rows(x)  # a record of rain is mostly zeros
    slots, sizes, rows, extra = np.empty((len(first), k), np.int32), [index.counts], [index.members], 0
    for queries, slot, more_sizes, more_rows in index.search(x[members[first]], k, piece):
        slots[queries] = np.where(slot < points, slot, slot + extra)
        extra += len(more_sizes)
        sizes.append(more_sizes)
        rows.append(more_rows)
    size = np.concatenate(sizes)
    distinct = np.empty(len(x), np.intp)
    distinct[members] = np.repeat(np.arange(len(first)), np.diff(first, append=len(x)))
    return TiedRanks(slots[distinct], size.cumsum() - size, size, np.concatenate(rows))
