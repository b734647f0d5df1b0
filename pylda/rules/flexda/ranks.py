"""Each column on the scale of its ranks, on which units, skewness and outliers do not matter."""

from dataclasses import dataclass

import numpy as np

# A column of very many values keeps those at this many steps. It is a prime, so that steps seldom land on a rank.
_STEPS = 1021
# Many columns get fewer ramps each, down to two, so as to have about this many in all.
_ALL_RAMPS = 400


@dataclass(frozen=True, eq=False)
class Ranks:
    """For each column, some of its `values` in order, and their mid-`ranks` on a scale from -1/2 to 1/2."""

    values: tuple[np.ndarray, ...]
    ranks: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, x: np.ndarray, weights: np.ndarray) -> "Ranks":
        values, ranks = zip(*(_knots(column, weights) for column in x.T), strict=True)
        return cls(values, ranks)

    def apply(self, x: np.ndarray) -> np.ndarray:
        """A value beyond the fitted ones counts as the last of them. Gaps stay."""
        return np.array([np.interp(*each) for each in zip(x.T, self.values, self.ranks, strict=True)]).T


def _knots(column: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = column.argsort()[: np.count_nonzero(column == column)]  # NaN sorts last
    if not len(order):
        return np.zeros(1), np.zeros(1)
    values = column[order]
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    mass = np.add.reduceat(weights[order], starts)
    ranks = (mass.cumsum() - mass / 2) / mass.sum() - 0.5
    if len(ranks) <= 2 * _STEPS:
        return values[starts], ranks
    # The values on both sides of each mark are kept, so that a column and its negative get the same knots.
    after = ranks.searchsorted(np.linspace(ranks[0], ranks[-1], _STEPS + 1)[1:-1])
    kept = np.unique([0, *(after - 1), *after, len(ranks) - 1])
    return values[starts[kept]], ranks[kept]


@dataclass(frozen=True, eq=False)
class Ramps:
    """Functions of one column's rank each, that rise from a `start` over a `width`.

    A column's ramps cover its ranks end to end. Each rises by the root of its width, so that the squared distance
    between two rows' ramps is close to the city-block distance between their ranks.
    """

    columns: np.ndarray
    starts: np.ndarray
    widths: np.ndarray

    @classmethod
    def of(cls, ranks: Ranks, most: int) -> "Ramps":
        """Up to `most` for each column; for a column of few values, one from each value to the next."""
        most = min(most, max(_ALL_RAMPS // max(sum(len(own) > 2 for own in ranks.ranks), 1), 2))
        ends = [own if len(own) <= most else np.linspace(own[0], own[-1], most + 1) for own in ranks.ranks]
        columns = np.repeat(np.arange(len(ends)), [len(own) - 1 for own in ends])
        starts, stops = np.concatenate([own[:-1] for own in ends]), np.concatenate([own[1:] for own in ends])
        return cls(columns, starts, (stops - starts).clip(1e-12))

    def apply(self, ranks: np.ndarray) -> np.ndarray:
        found = ranks[:, self.columns]
        found -= self.starts + self.widths / 2
        found /= self.widths
        return np.multiply(found.clip(-0.5, 0.5, out=found), np.sqrt(self.widths), out=found)
