"""The rows by which settings are judged, and what leaving one out removes."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class JudgedRows:
    """Rows `x` of groups `codes`. Each counts `weights` times in a loss; leaving it out takes `removed` cases."""

    x: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    removed: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "JudgedRows":
        return JudgedRows(self.x[rows], self.codes[rows], self.weights[rows], self.removed[rows])

    def inflation(self, counts: np.ndarray) -> np.ndarray:
        """How much farther each row lies from its group's mean once it is left out."""
        return counts[self.codes] / (counts[self.codes] - self.removed)
