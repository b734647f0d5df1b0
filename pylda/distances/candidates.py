"""Two ways to narrow a search down to a few candidates for each query: a k-d tree, and blocked products.

Both yield pieces: the positions of some queries, and for each a row of points, padded with -1. The row holds every
point within ``stretch * d + margin`` of the query, where d is the distance of its k-th nearest, and perhaps others.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import TypeAlias

import numpy as np

from pylda.core.blocks import in_parallel, row_blocks
from pylda.core.whitening import squared_norms

Pieces: TypeAlias = Iterator[tuple[np.ndarray, np.ndarray]]


def tree_is_faster(n: int, p: int, queries: int, k: int) -> bool:
    """Compare rough timings, in nanoseconds. The points that a tree visits multiply with each dimension."""
    if p > 16:
        return False
    tree = 25 * n * np.log2(n) + queries * (100 * k + 25 * (k ** (1 / p) + 1.5) ** p)
    return bool(tree < 8 * n * p + queries * (0.35 * n + 12 * np.sqrt(n * k)))


class Tree:
    def __init__(self, points: np.ndarray) -> None:
        from scipy.spatial import KDTree

        self.tree = KDTree(points, leafsize=24, balanced_tree=False, compact_nodes=False)

    def blocks(self, queries: int, k: int) -> list[slice]:
        return row_blocks(queries, max(4 * k, 512))

    def candidates(self, z: np.ndarray, k: int, stretch: np.ndarray, margin: np.ndarray) -> Pieces:
        waiting, count = np.arange(len(z)), k + 1 + k // 16
        while len(waiting):
            count, unfinished = min(count, self.tree.n), []
            for block in row_blocks(len(waiting), count):
                rows = waiting[block]
                distances, points = self.tree.query(z[rows], count)
                reach = distances[:, k - 1] * stretch[rows] + margin[rows]
                done = (distances[:, -1] > reach) | (count == self.tree.n)
                yield rows[done], points[done]
                unfinished.append(rows[~done])
            waiting, count = np.concatenate(unfinished), 2 * count


class Products:
    """Screens every point by |x|^2 - 2 x.q, in single precision, with a bound on the rounding so that none is lost.

    The scores of a query are folded into `layers`, and the minima across the layers stand in for them: the k-th
    least minimum is at or above the k-th least score, and close to it, at a fraction of the cost of a selection.
    """

    def __init__(self, points: np.ndarray, k: int) -> None:
        self.points = points
        self.layers = max(int(np.sqrt(len(points) / (2 * k))), 1)
        self.centre = np.median(points[:: -(-len(points) // 64)], axis=0)
        self.radius = max(points.max() - self.centre.min(), self.centre.max() - points.min()) or 1.0
        self.single = self._factors(np.float32)

    @cached_property
    def double(self) -> np.ndarray:
        return self._factors(np.float64)

    def _error(self, dtype: type[np.floating]) -> float:
        """A score's rounding error, as a share of |x|^2 + |q|^2."""
        return 2 * (self.points.shape[1] + 4) * float(np.finfo(dtype).eps)

    def _factors(self, dtype: type[np.floating]) -> np.ndarray:
        """A column for each point and its squared length. Padding fills the last layer with the worst scores."""
        n, p = self.points.shape
        factors = np.zeros((p + 1, n + -n % self.layers), dtype)
        factors[p, n:] = np.finfo(dtype).max

        def fill(rows: slice) -> None:
            x = self.points[rows] - self.centre
            x /= self.radius
            factors[:p, rows], factors[p, rows] = x.T, squared_norms(x) * (1 - self._error(dtype))

        in_parallel(fill, row_blocks(n, 2 * p))
        return factors

    def blocks(self, queries: int, k: int) -> list[slice]:
        # Every block reads all the points, so it takes many queries to keep the multiplication busy.
        n, p = self.points.shape
        return row_blocks(queries, n // 4, least=min(max(p, 64), 2**24 // n))

    def candidates(self, z: np.ndarray, k: int, stretch: np.ndarray, margin: np.ndarray) -> Pieces:
        q, margin = (z - self.centre) / self.radius, margin / self.radius
        found = self._screen(self.single, q, k, stretch, margin) if np.abs(q).max() < 1e6 else None
        # Tight clusters far apart, or a query far out, need more digits.
        if found is None or len(found[0]) > len(q) * (2 * k + len(self.points) // 64):
            found = self._screen(self.double, q, k, stretch, margin)
        query, point = found
        counts = np.bincount(query, minlength=len(q))
        usual = counts <= 4 * counts.mean()
        for chosen in (usual, ~usual):  # apart, so that a few long rows do not widen the rest
            filled = np.arange(counts[chosen].max(initial=0)) < counts[chosen, None]
            padded = np.full(filled.shape, -1)
            padded[filled] = point[chosen[query]]
            yield np.flatnonzero(chosen), padded

    def _screen(
        self, factors: np.ndarray, q: np.ndarray, k: int, stretch: np.ndarray, margin: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of query and point that may be within reach, in the order of the queries."""
        dtype, n = factors.dtype.type, factors.shape[1]
        width = n // self.layers
        scores = np.column_stack([-2 * q, np.ones(len(q))]).astype(dtype) @ factors
        minima = scores.reshape(len(q), self.layers, width).min(axis=1)
        # score + (1 - e)|q|^2 <= d^2 <= that + 2e(|x|^2 + |q|^2), and |x|^2 <= 2|q|^2 + 2d^2.
        error, length, underflow = self._error(dtype), squared_norms(q), float(np.finfo(dtype).tiny) * 1e4
        kth = np.partition(minima, k - 1, axis=1)[:, k - 1] + (1 + 5 * error) * length + underflow
        reach = np.sqrt(kth / max(1 - 4 * error, 1e-9)) * stretch + margin
        limit = reach**2 * (1 + error) - (1 - 2 * error) * length + underflow
        limit = np.minimum(limit, np.finfo(dtype).max / 2).astype(dtype)
        # Only a stack of layers whose minimum is within the limit can hold a score that is.
        stacks = np.flatnonzero(minima <= limit[:, None])
        query = stacks // width
        bottom = stacks + query * (n - width)
        within = scores.take(np.arange(0, n, width)[:, None] + bottom) <= limit.take(query)
        cells = np.flatnonzero(within.T)
        stack = cells // self.layers
        query = query.take(stack)
        return query, bottom.take(stack) - query * n + (cells - stack * self.layers) * width
