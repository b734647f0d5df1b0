"""Making skewed and long-tailed columns more nearly normal, by Johnson's transformation asinh((x - origin)/width).

It is a straight line within a width of its origin and a logarithm far from it, and it takes every real number.
The groups play no part in choosing it, so it tells a row that is left out nothing about its own.
"""

from dataclasses import dataclass

import numpy as np

from pylda.core.blocks import row_blocks

# Widths to try, in standard deviations: with the origin just beyond the short tail, and with it at the mean.
_AT_THE_END, _AT_THE_MEAN = (1.0, 0.3), (1.0,)
# A transformation must lower a column's `_abnormality` by this much.
_LEAST_GAIN = 0.1
# No column is transformed unless this share of them gain more than chance would give one in a thousand.
_LEAST_SHARE, _CHI_SQUARE = 0.04, 13.8


@dataclass(frozen=True, eq=False)
class Transformation:
    """The `columns` to transform, by position, with the origin and the width of each."""

    columns: np.ndarray
    origins: np.ndarray
    widths: np.ndarray

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Transform rows, overwriting them."""
        for rows in row_blocks(*x.shape):
            x[rows, self.columns] = np.arcsinh((x[rows, self.columns] - self.origins) / self.widths)
        return x

    def narrowed(self, positions: np.ndarray) -> "Transformation | None":
        """The same, for rows that have only the columns at these increasing positions."""
        if not (kept := np.isin(self.columns, positions)).any():
            return None
        return Transformation(positions.searchsorted(self.columns[kept]), self.origins[kept], self.widths[kept])


def choose_transformation(x: np.ndarray, weights: np.ndarray) -> Transformation | None:
    """For each column, the transformation that leaves it most nearly normal. None if no column needs one."""
    (n, p), total = x.shape, weights.sum()
    origins, widths, gains = np.hstack([_best(x[:, some], weights / total) for some in row_blocks(p, 4 * n)])
    # In a normal column, total/6 times the abnormality is about chi-square on 2 degrees of freedom (Jarque and Bera).
    if np.mean(gains * total / 6 > _CHI_SQUARE) < _LEAST_SHARE:
        return None
    columns = np.flatnonzero(gains)
    return Transformation(columns, origins[columns], widths[columns])


def _best(x: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each column's origin, width and gain; zeros for a column that is best left as it is."""
    found = np.zeros((3, x.shape[1]))
    z, mean, sd = _standardised(x, shares)
    skewness, abnormality = _abnormality(z, shares)
    at = np.flatnonzero(abnormality > _LEAST_GAIN)
    z, side, to_beat = z[:, at], np.sign(skewness[at].round(9)), abnormality[at] - _LEAST_GAIN
    end = side * (side * z).min(axis=0)
    trials = [(end - side * width / 2, width) for width in _AT_THE_END] + [(0 * end, width) for width in _AT_THE_MEAN]
    for origin, width in trials:
        left = _abnormality(_standardised(np.arcsinh((z - origin) / width), shares)[0], shares)[1]
        better = left < to_beat - 1e-9
        found[:, at[better]] = np.array([mean[at] + sd[at] * origin, sd[at] * width, abnormality[at] - left])[:, better]
        to_beat = np.minimum(to_beat, left)
    return found


def _standardised(x: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns in standard deviations from their means, with those means and standard deviations."""
    z = x - x[0]  # exactly 0 in a constant column
    shift = shares @ z
    z -= shift
    sd = np.sqrt(shares @ (z * z))
    z /= np.where(sd > 0, sd, 1)
    return z, x[0] + shift, sd


def _abnormality(z: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The skewness, and its square plus a quarter of the squared excess kurtosis.

    Short tails do not count, as groups that lie apart cause them.
    """
    squares = z * z
    skewness, excess = shares @ (squares * z), shares @ (squares * squares) - 3
    return skewness, skewness**2 + excess.clip(0) ** 2 / 4
