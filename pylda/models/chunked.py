"""Leave-one-out for a fit whose rows come in chunks: the few rows that have no closed form, and their refits."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pylda.design import Sample
from pylda.numerics.columns import Columns
from pylda.numerics.decision import LogDensities
from pylda.numerics.moments import Moments, group_moments, merge


@dataclass(frozen=True, eq=False)
class HeldRows:
    """The rows whose leaving out lowers the rank, and the moments of all the `others`."""

    x: np.ndarray
    codes: np.ndarray
    others: Moments

    @classmethod
    def of(cls, part: Sample, left_out: np.ndarray, separate: bool) -> "HeldRows":
        """From a chunk and its closed-form log densities."""
        unstable = np.isnan(left_out).any(axis=1)
        held, rest = np.flatnonzero(unstable), np.flatnonzero(~unstable)
        others = group_moments(part.x.take(rest), part.codes[rest], len(part.levels), separate=separate)
        return cls(part.x.block(held), part.codes[held], others)

    def merged(self, other: "HeldRows") -> "HeldRows":
        x, codes = np.vstack([self.x, other.x]), np.concatenate([self.codes, other.codes])
        return HeldRows(x, codes, merge(self.others, other.others))

    def refit(self, row: np.ndarray, code: int, separate: bool, learn: Callable[[Moments], LogDensities]) -> np.ndarray:
        """A held row's log densities without it. It is found by value, as Dask may number partitions anew."""
        itself = np.flatnonzero((self.x == row).all(axis=1) & (self.codes == code))[:1]
        x, codes = np.delete(self.x, itself, axis=0), np.delete(self.codes, itself)
        held = group_moments(Columns.of(x), codes, len(self.others.counts), separate=separate)
        return learn(merge(self.others, held))(row[None])[0]
