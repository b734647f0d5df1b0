"""How much each column counts in the sharp kernel, so that irrelevant ones do not blur which rows are near.

The regression is the mean of a Gaussian process. The slope of its marginal likelihood in a column's weight is what the
column explains, less what it would be expected to. Each round multiplies the weight by the ratio of the two, as in
MacKay's automatic relevance determination. This finds a column that matters only together with another.
"""

from functools import partial

import numpy as np

from pylda.core.blocks import in_parallel
from pylda.rules.flexda.local import Likeness, sharp_kernel
from pylda.rules.flexda.ranks import Ramps
from pylda.rules.flexda.ridge import RIDGES, Points, inverse_root

_ROUNDS, _FIRST_RIDGE = 4, 0.3
# Many rows are taken in this many blocks of this size at most, as if the blocks were independent.
_MOST_BLOCKS, _BLOCK = 8, 250
# Added to both sides of a ratio, so that scant evidence moves no weight far.
_DOUBT = 0.3


def relevance(ramps: Ramps, points: Points) -> tuple[np.ndarray, float]:
    """Each column's weight, and the ridge, which is learnt in the same way."""
    points = points.thinned(_MOST_BLOCKS * _BLOCK)
    count, p = -(-len(points) // _BLOCK), points.ranks.shape[1]
    blocks = [points.take(slice(start, None, count)) for start in range(count)]
    kernel, ridge = sharp_kernel(np.ones(p), points), _FIRST_RIDGE
    doubt = _DOUBT / max(int(points.targets.any(axis=0).sum()) - 1, 1)
    for _ in range(_ROUNDS if count else 0):
        found, expected = np.sum(in_parallel(partial(_evidence, kernel, ridge, ramps), blocks), axis=0)
        ridge = np.clip(ridge * (found[-1] / expected[-1] * expected[-2] / found[-2]) ** 2, RIDGES[0], RIDGES[-1])
        found, expected = found[:p], expected[:p]
        # A wider kernel can lower either figure, so both are raised until they are positive.
        added = np.maximum(0, -np.minimum(found, expected)) + np.abs(expected) / 10 + doubt
        kernel = sharp_kernel(kernel.scale * ((found + added) / (expected + added)).clip(0.1, 10), points)
    return kernel.scale, ridge


def _evidence(kernel: Likeness, ridge: float, ramps: Ramps, points: Points) -> np.ndarray:
    """In two rows, what is explained and what would be expected: of each column, then of the signal and the noise."""
    likeness, noise, n = kernel(points.ranks), points.noise(ridge), len(points)
    root = inverse_root(likeness + np.diag(noise))
    inverse = root.T @ root
    coefficients = inverse @ points.targets
    outer = coefficients @ coefficients.T * (n / max(np.vdot(coefficients, points.targets), 1e-300))
    likeness -= 1
    basis, found = ramps.apply(points.ranks), []
    for matrix in outer, inverse:
        of_noise = matrix.diagonal() @ noise
        matrix *= likeness
        # The sum over pairs of the matrix times their distance in a column, by way of its ramps.
        by_ramp = np.einsum("ij,ij->j", basis, matrix @ basis) - matrix.sum(axis=1) @ basis**2
        by_column = np.bincount(ramps.columns, by_ramp, len(kernel.scale)) * kernel.scale
        found.append([*by_column, max(n - of_noise, 1e-9), max(of_noise, 1e-9)])
    return np.array(found)
