"""The statistics of Mardia (1970) and of Henze and Zirkler (1990).

Each takes rows `z` that are centred and whitened by their covariance with divisor n, and the number of cases `freq`
that each row stands for. Sums over pairs of rows are taken a tile at a time.
"""

from collections.abc import Callable
from math import log, log1p, sqrt

import numpy as np

from pylda.core.blocks import in_parallel, row_blocks
from pylda.core.whitening import squared_norms

_TILE = 256  # rows and columns of a tile, which then stays in cache


def _pair_sum(left: np.ndarray, right: np.ndarray, freq: np.ndarray, of: Callable[[np.ndarray], np.ndarray]) -> float:
    """The sum over all pairs of cases of ``of(left[i] @ right[j])``, which must be symmetric in i and j."""

    def strip(start: int) -> float:
        rows, total = slice(start, start + _TILE), 0.0
        for other in range(start, len(freq), _TILE):
            columns = slice(other, other + _TILE)
            total += (1 if other == start else 2) * (freq[rows] @ of(left[rows] @ right[columns].T) @ freq[columns])
        return total

    return float(sum(in_parallel(strip, range(0, len(freq), _TILE))))


def skewness_work(rows: int, p: int) -> float:
    """The multiplications that `skewness` needs."""
    return rows * p * min(p * p / 3, rows / 2)


def skewness(z: np.ndarray, freq: np.ndarray) -> float:
    """Mardia's b1: the mean of (z_i . z_j)^3, which is also the sum of the squares of all the third moments."""
    (rows, p), n = z.shape, freq.sum()
    if p * p / 3 > rows / 2:
        return _pair_sum(z, z, freq, lambda products: products * products * products) / n**2

    def squares(j: int) -> float:
        """Of the third moments whose first variable is j, each as often as its variables can be ordered."""
        blocks = row_blocks(rows, 2 * p)
        moments = np.square(sum((z[at, j:].T * (z[at, j] * freq[at])) @ z[at, j:] for at in blocks) / n)
        return moments[0, 0] + 3 * moments[0, 1:].sum() + 3 * moments[1:, 1:].sum()

    return float(sum(in_parallel(squares, range(p))))


def kurtosis(z: np.ndarray, freq: np.ndarray) -> float:
    """Mardia's b2: the mean of |z|^4."""
    return float(freq @ squared_norms(z) ** 2 / freq.sum())


def mardia_tests(b1: float, b2: float, n: float, p: int, corrected: bool) -> list[tuple[float, float]]:
    """The statistics and p-values of skewness, a chi-square, and of kurtosis, a standard normal.

    If `corrected`, they use the exact mean of b1, and the exact mean and variance of b2 (Mardia, 1974).
    """
    from scipy.special import chdtrc, ndtr

    scale, mean, variance = n / 6, float(p * (p + 2)), 8 * p * (p + 2) / n
    if corrected:
        scale = (p + 1) * (n + 1) * (n + 3) / (6 * ((n + 1) * (p + 1) - 6))
        mean *= (n - 1) / (n + 1)
        variance *= n * (n - 3) * (n - p - 1) * (n - p + 1) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    deviate = (b2 - mean) / sqrt(variance)
    return [(scale * b1, chdtrc(p * (p + 1) * (p + 2) / 6, scale * b1)), (deviate, 2 * ndtr(-abs(deviate)))]


def henze_zirkler(z: np.ndarray, freq: np.ndarray) -> tuple[float, float]:
    """The statistic, and its p-value by the lognormal with its limiting mean and variance."""
    from scipy.special import ndtr

    n, p = float(freq.sum()), z.shape[1]
    b2 = (n * (2 * p + 1) / 4) ** (2 / (p + 4)) / 2  # the square of the smoothing parameter
    lengths, ones = squared_norms(z), np.ones(len(z))
    # left[i] . right[j] = -b2 |z_i - z_j|^2 / 2. Below -700, exp is slow and adds nothing.
    left, right = np.column_stack([z, lengths / -2, ones]) * b2, np.column_stack([z, ones, lengths / -2])
    pairs = _pair_sum(left, right, freq, lambda tile: np.exp(np.maximum(tile, -700, out=tile), out=tile))
    a, w = 1 + 2 * b2, (1 + b2) * (1 + 3 * b2)
    singles = freq @ np.exp(lengths * (-b2 / (2 + 2 * b2)))
    statistic = pairs / n - 2 * (1 + b2) ** (-p / 2) * singles + n * a ** (-p / 2)

    mean = 1 - a ** (-p / 2) * (1 + p * b2 / a + p * (p + 2) * b2**2 / (2 * a**2))
    variance = 2 * (1 + 4 * b2) ** (-p / 2)
    variance += 2 * a**-p * (1 + 2 * p * b2**2 / a**2 + 3 * p * (p + 2) * b2**4 / (4 * a**4))
    variance -= 4 * w ** (-p / 2) * (1 + 3 * p * b2**2 / (2 * w) + p * (p + 2) * b2**4 / (2 * w**2))
    spread = sqrt(log1p(variance / mean**2))
    return statistic, ndtr((log(mean) - spread**2 / 2 - log(statistic)) / spread)
