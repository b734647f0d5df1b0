"""Exact nearest-neighbour search.

Rows that are equal are searched as one point. Distances that differ only by rounding are made equal, so that what
is a tie on paper is a tie here, in any units and by either route.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from pylda.core.blocks import in_parallel, row_blocks
from pylda.distances.candidates import Products, Tree, tree_is_faster
from pylda.distances.metrics import Metric

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Found:
    """For the queries at `rows`: points in order of distance, through the k-th and all that tie with it.

    What follows those in a row means nothing.
    """

    rows: np.ndarray
    points: np.ndarray
    distances: np.ndarray


class Index:
    """Finite rows under a metric. Point u stands for the rows ``members[first[u] : first[u] + counts[u]]``.

    Rows of different `groups` are never one point.
    """

    def __init__(self, metric: Metric, x: np.ndarray, groups: np.ndarray | None = None) -> None:
        z = metric.coordinates(x)
        self.metric = metric
        self.members, self.first = equal_rows(z if groups is None else np.column_stack([z, groups]))
        self.counts = np.diff(self.first, append=len(z))
        self.leaders = self.members[self.first]
        self.points = z if len(self.first) == len(z) else z[self.leaders]
        self._routes: dict[int, Tree | Products] = {}

    def search(self, x: np.ndarray, k: int, use: Callable[[Found], T], influence: np.ndarray | None = None) -> list[T]:
        """Find the `k` nearest points to each finite row of `x`, and `use` them, some queries at a time.

        Given their `influence`, the queries are rows that the metric was learnt from, and each measures without itself.
        """
        (n, p), metric = self.points.shape, self.metric
        k = min(k, n)
        z, slack, relative = metric.coordinates(x), metric.rounding(x), metric.relative_rounding
        # Leaving a row out makes no distance shorter, and none longer by more than this.
        stretch = np.ones(len(z)) if influence is None else metric.remainder(influence) ** -0.5
        slack *= stretch
        route = None if n <= 2 * k + 16 or n * p * len(z) < 2**14 else self._route(len(z), k)

        def pieces(block: slice) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            if route is None:
                count = block.stop - block.start
                return iter([(np.arange(count), np.broadcast_to(np.arange(n), (count, n)))])
            return route.candidates(z[block], k, stretch[block] * (1 + 4 * relative), 3 * slack[block])

        def work(block: slice) -> list[T]:
            results = []
            for some, points in pieces(block):
                if len(some):
                    rows = block.start + some
                    points, distances = self._measure(z[rows], points, None if influence is None else influence[rows])
                    results.append(use(Found(rows, points, _settle_ties(distances, slack[rows], relative))))
            return results

        blocks = row_blocks(len(z), 4 * n) if route is None else route.blocks(len(z), k)
        return [result for results in in_parallel(work, blocks) for result in results]

    def _route(self, queries: int, k: int) -> Tree | Products:
        n, p = self.points.shape
        key = 0 if tree_is_faster(n, p, queries, k) else k  # one tree serves every k
        if key not in self._routes:
            self._routes[key] = Products(self.points, k) if key else Tree(self.points)
        return self._routes[key]

    def _measure(
        self, z: np.ndarray, points: np.ndarray, influence: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Sort candidates by their distances, which come from differences so that small ones stay exact."""
        distances = np.empty(points.shape)
        for rows in row_blocks(len(z), 2 * points.shape[1] * z.shape[1]):
            steps = self.points.take(points[rows], axis=0)
            steps -= z[rows, None]
            if influence is not None:
                distances[rows] = self.metric.left_out_squares(steps, influence[rows])
            else:
                np.einsum("ijk,ijk->ij", steps, steps, out=distances[rows])
        distances[points < 0] = np.finfo(float).max
        order = distances.argsort(axis=1)
        order += np.arange(0, order.size, order.shape[1])[:, None]
        return points.take(order), np.sqrt(distances.take(order))


def equal_rows(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions, with equal rows together and in order, and where each set starts.

    Equal rows that end up in different sets only cost time: they tie.
    """
    key = np.einsum("ij,j->i", z, np.sqrt(np.arange(z.shape[1]) + np.pi))
    if np.diff(np.sort(key)).all():
        return np.arange(len(z)), np.arange(len(z))
    order = key.argsort(kind="stable")
    repeats = np.flatnonzero(np.diff(key[order]) == 0)
    starts = np.ones(len(z), bool)
    starts[repeats + 1] = (z[order[repeats]] != z[order[repeats + 1]]).any(axis=1)
    return np.arange(len(z)) if starts.all() else order, np.flatnonzero(starts)


def _settle_ties(distances: np.ndarray, slack: np.ndarray, relative: float) -> np.ndarray:
    """Give each run of sorted distances that lie within rounding of each other its first value, in place."""
    distances[distances[:, 0] <= slack, 0] = 0
    allowed = distances * relative + slack[:, None]
    gaps = np.diff(distances, axis=1)
    close = gaps <= allowed[:, :-1]
    rows = np.flatnonzero((close & (gaps > 0)).any(axis=1))
    if len(rows):
        values = distances[rows].ravel()
        starts = np.flatnonzero(np.column_stack([np.ones(len(rows), bool), ~close[rows]]))
        lengths = np.diff(starts, append=len(values))
        # Values so dense that small gaps add up to a real difference are no tie.
        tied = values[starts + lengths - 1] - values[starts] <= allowed[rows].ravel()[starts]
        settled = np.where(np.repeat(tied, lengths), np.repeat(values[starts], lengths), values)
        distances[rows] = settled.reshape(len(rows), -1)
    return distances
