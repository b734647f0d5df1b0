"""The local parts: kernel regressions in which near rows count most.

Many rows are parted into cells by a tree of cuts. Each cell has a regression of its own, on its rows and on the nearest
ones outside it, so that time and memory grow in proportion to the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pylda.core.blocks import in_parallel, row_blocks
from pylda.core.whitening import squared_norms
from pylda.rules.flexda.ridge import Points, regress

# Up to this many rows make one cell.
MOST_UNDIVIDED = 1000
# More are cut until no cell has more than the first number, and each is made up to the second.
_MOST_IN_CELL, _WITH_NEIGHBOURS = 550, 800


@dataclass(frozen=True, eq=False)
class Likeness:
    """A constant plus a likeness of two rows, which falls with their distance d.

    That is the sum of `scale` times the differences in rank, each squared and over its `span` if it has one.
    A sharp kernel is exp(-d) of the city-block distance. It can follow a threshold in one column, as a tree does.
    A `smooth` one is Matern's (1 + r) exp(-r) of the Euclidean distance r, and follows oblique boundaries.
    """

    scale: np.ndarray
    span: np.ndarray
    smooth: bool

    def __call__(self, ranks: np.ndarray, others: np.ndarray | None = None, dtype: type = float) -> np.ndarray:
        """Rows by `others`, or by themselves.

        Distances are always taken in double precision, so that the order of the columns leaves no trace in single.
        """
        from scipy.spatial.distance import cdist

        squared, pair = self.span > 0, (ranks, ranks if others is None else others)
        a, b = (np.multiply(each[:, ~squared], self.scale[~squared], order="C") for each in pair)
        u, v = (each[:, squared] * np.sqrt(self.scale[squared] / self.span[squared]) for each in pair)
        u = np.column_stack([u, squared_norms(u), np.ones(len(u))])
        v = np.column_stack([-2 * v, np.ones(len(v)), squared_norms(v)])
        found: np.ndarray = np.empty((len(a), len(b)), dtype)
        for rows in row_blocks(len(a), 16 * len(b)):  # so that the work stays in the cache
            columns = slice(rows.stop if others is None else None)
            d = u[rows] @ v[columns].T if squared.any() else 0
            d = np.abs(d if squared.all() else d + cdist(a[rows], b[columns], "cityblock"), dtype=dtype)
            block = (1 + np.sqrt(d, out=d)) * np.exp(-d) if self.smooth else np.exp(-d)
            block += 1
            found[rows, columns] = block
            if others is None:
                found[columns, rows] = block.T
        return found


def sharp_kernel(weights: np.ndarray, points: Points) -> Likeness:
    """The columns have these relative weights, and the mean distance between two rows is 2.

    In a column of two values, a difference equals its square over their span, which is many times quicker to sum.
    """
    n, steps = len(points), np.diff(np.sort(points.ranks, axis=0), axis=0)
    below = np.arange(1, n)
    mean_differences = below * (n - below) @ steps * (2 / max(n, 1) ** 2)
    span = np.where(np.count_nonzero(steps, axis=0) == 1, steps.sum(axis=0), 0)
    return Likeness(2 * weights / max(weights @ mean_differences, 1e-9), span, smooth=False)


def smooth_kernel(points: Points) -> Likeness:
    """All the columns count alike, and the mean squared distance between two rows is 6."""
    ones = np.ones(points.ranks.shape[1])
    return Likeness(ones * 3 / max(points.ranks.var(axis=0).sum(), 1e-18), ones, smooth=True)


@dataclass(frozen=True, eq=False)
class Cut:
    """A row goes `above` if its ranks times `direction` pass `at`. Each side is a later cut, or ~ a cell's number."""

    direction: np.ndarray
    at: float
    below: int
    above: int


@dataclass(frozen=True, eq=False)
class Local:
    """For each cell, the positions of the fitted rows that are its regression's `members`, and their coefficients."""

    kernel: Likeness
    ridge: float
    cuts: tuple[Cut, ...]
    members: tuple[np.ndarray, ...]
    coefficients: tuple[np.ndarray, ...]

    def values(self, ranks: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        """At some rows, given the ranks of the `fitted` ones."""
        found = np.empty((len(ranks), self.coefficients[0].shape[1]))
        waiting = [(0 if self.cuts else ~0, np.arange(len(ranks)))]
        while waiting:
            node, rows = waiting.pop()
            if node < 0:
                members = fitted[self.members[~node]]
                for some in row_blocks(len(rows), 4 * len(members)):
                    found[rows[some]] = self.kernel(ranks[rows[some]], members) @ self.coefficients[~node]
            elif len(rows):
                cut = self.cuts[node]
                above = ranks[rows] @ cut.direction > cut.at
                waiting += [(cut.below, rows[~above]), (cut.above, rows[above])]
        return found


def fit_local(
    kernel: Likeness,
    points: Points,
    ridge: float,
    wanted: np.ndarray | bool,
    advance: Callable[[int], object] = int,
) -> tuple[Local, np.ndarray]:
    """The regression, and the held-out values of the rows that are `wanted`.

    `advance` is told how many more rows are done.
    """
    cuts, cells = _cells(points.ranks, kernel)
    held_out, asked = np.zeros(points.targets.shape), np.broadcast_to(wanted, len(points))

    def work(cell: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        own, neighbours = cell
        last = own[asked[own]]
        members = np.concatenate([neighbours, own[~asked[own]], last])
        near = points.take(members)
        coefficients, held_out[last] = regress(kernel(near.ranks, dtype=near.precision(ridge)), near, ridge, len(last))
        advance(len(own))
        return members, coefficients

    members, coefficients = zip(*in_parallel(work, cells), strict=True)
    return Local(kernel, float(ridge), tuple(cuts), members, coefficients), held_out


def _cells(ranks: np.ndarray, kernel: Likeness) -> tuple[list[Cut], list[tuple[np.ndarray, np.ndarray]]]:
    """The cuts, and for each cell its own rows and its neighbours: those that lie least far beyond its cuts."""
    cuts: list[Cut] = []
    cells: list[tuple[np.ndarray, np.ndarray]] = []
    scale = np.sqrt(kernel.scale)

    def part(own: np.ndarray, others: np.ndarray, beyond: np.ndarray, most: int) -> int:
        nearest = beyond.round(12).argsort(kind="stable")
        direction = _widest_direction(ranks[own] * scale) * scale if len(own) > most else 0 * scale
        if not direction.any():
            cells.append((own, others[nearest[: max(_WITH_NEIGHBOURS - len(own), 0)]]))
            return -len(cells)
        nearest = nearest[: max(len(own), _WITH_NEIGHBOURS)]
        rows, beyond = np.append(own, others[nearest]), np.append(np.zeros(len(own)), beyond[nearest])
        along, inside = ranks[rows] @ direction, np.arange(len(rows)) < len(own)
        at, number, sides = float(along[inside].mean() + 1e-12), len(cuts), []
        cuts.append(Cut(direction, at, 0, 0))
        for side in along <= at, along > at:
            stays, further = inside & side, beyond + ~side * (along - at) ** 2
            sides.append(part(rows[stays], rows[~stays], further[~stays], _MOST_IN_CELL))
        cuts[number] = Cut(direction, at, *sides)
        return number

    part(np.arange(len(ranks)), np.arange(0), np.zeros(0), MOST_UNDIVIDED)
    return cuts, cells


def _widest_direction(z: np.ndarray) -> np.ndarray:
    """A unit vector near the rows' first principal axis, by a few steps of the power method. Zero if they are equal."""
    z -= z.mean(axis=0)
    lengths = squared_norms(z)
    if lengths.max() < 1e-16:
        return np.zeros(z.shape[1])
    direction = z[lengths.round(12).argmax()]
    for _ in range(5):
        direction = (z @ direction) @ z
        direction /= np.linalg.norm(direction)
    return direction
