"""The additive part: a broken line in each column's rank, fitted by ridge regression on its ramps."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from pylda.core.blocks import row_blocks
from pylda.methods.splits import rows_of
from pylda.rules.flexda.ranks import Ramps
from pylda.rules.flexda.ridge import Points, best_ridge, regress


@dataclass(frozen=True, eq=False)
class Additive:
    """The `coefficients` of the ramps, and last of a constant, for each group."""

    ramps: Ramps
    ridge: float
    coefficients: np.ndarray

    def values(self, ranks: np.ndarray) -> np.ndarray:
        return _basis(self.ramps, ranks) @ self.coefficients


def _basis(ramps: Ramps, ranks: np.ndarray) -> np.ndarray:
    """Scaled so that one grid of ridges serves any number of columns."""
    return np.column_stack([ramps.apply(ranks) * np.sqrt(6 / max(ramps.widths.sum(), 1e-12)), np.ones(len(ranks))])


def fit_additive(ramps: Ramps, points: Points, ridge: float | None = None) -> tuple[Additive, np.ndarray]:
    """The regression, by default with the best ridge, and each row's held-out values."""

    def gram_of(ranks: np.ndarray) -> np.ndarray:
        basis = _basis(ramps, ranks)
        return basis @ basis.T

    ridge = ridge or best_ridge(gram_of, points)
    if len(points) > len(ramps.widths):
        coefficients, held_out = _by_normal_equations(ramps, points, ridge)
        return Additive(ramps, ridge, coefficients), held_out
    by_row, held_out = regress(gram_of(points.ranks), points, ridge, len(points))
    return Additive(ramps, ridge, _basis(ramps, points.ranks).T @ by_row), held_out


def _by_normal_equations(ramps: Ramps, points: Points, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """The same regression as `regress` gives, in time that grows only in proportion to the rows."""
    size, found = len(ramps.widths) + 1, np.empty(points.targets.shape)
    folds = rows_of(points.folds) if points.together else [np.arange(len(points))]
    blocks = [[rows[some] for some in row_blocks(len(rows), size, least=size)] for rows in folds]

    def products(rows: np.ndarray) -> np.ndarray:
        both = np.hstack([_basis(ramps, points.ranks[rows]), points.targets[rows]])
        both *= np.sqrt(points.weights[rows])[:, None]
        return (both.T @ both)[:size]

    by_fold = [reduce(np.add, map(products, own)) for own in blocks]
    total = reduce(np.add, by_fold) + ridge * np.eye(*by_fold[0].shape)
    inverse = np.linalg.inv(total[:, :size])
    coefficients = inverse @ total[:, size:]
    for own, lost in zip(blocks, by_fold, strict=True):
        used = np.linalg.solve(*np.hsplit(total - lost, [size])) if points.together else coefficients
        for rows in own:
            basis, targets = _basis(ramps, points.ranks[rows]), points.targets[rows]
            found[rows] = basis @ used
            if not points.together:
                leverages = np.vecdot(basis @ inverse, basis) * points.weights[rows] * points.removed[rows]
                found[rows] = targets - (targets - found[rows]) / (1 - leverages)[:, None]
    return coefficients, found
