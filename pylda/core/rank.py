"""The one rule for rank: which directions of the data count as dimensions.

A direction counts if the groups vary along it by more than `tol` and by more than the data's own rounding. A fainter
one counts too if the group means clearly differ along it, as they may in the gap between two timestamps.
"""

from typing import NamedTuple

import numpy as np

from pylda.core.moments import ROUNDING, Moments, triangular

# Below this ratio to the largest, an eigenvalue of a cross-product has too few right digits.
_WELL_CONDITIONED = 1e-6
# Chance alone rescues a faint direction less than once in exp(this) times.
_EVIDENCE = 7
# A direction with no variance within groups is given this much standard deviation, as a share of the means' spread.
_SHARPEST = 1e-3


class Dimensions(NamedTuple):
    """The principal axes of standardised columns, one a column, and the variance along each.

    The last `faint` of them count only because the means differ, and the last `perfect` of those have no variance.
    """

    variances: np.ndarray
    axes: np.ndarray
    faint: int = 0
    perfect: int = 0


def principal_axes(root: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of root'root above `floor`, in descending order, and their eigenvectors as columns."""
    wide = len(root) < root.shape[1]
    values, vectors = np.linalg.eigh(root @ root.T if wide else root.T @ root)
    values, vectors = values[::-1], vectors[:, ::-1]
    listed = values.tolist()
    top = max(listed, default=0)
    if any(floor - 4 * ROUNDING * top < value < _WELL_CONDITIONED * top for value in listed):
        _, singular, rows = np.linalg.svd(root, full_matrices=False)
        values, vectors, wide = singular**2, rows.T, False
    rank = np.count_nonzero(values > floor)
    values, vectors = values[:rank], vectors[:, :rank]
    return values, ((vectors / np.sqrt(values)).T @ root).T if wide else vectors.copy()


def rounding(moments: Moments) -> np.ndarray:
    """How far the last digits of each column's values may be off, in the precision that they were stored in."""
    spread = np.sqrt(moments.sums_of_squares / sum(moments.weights.tolist()))
    return moments.rounding + spread * np.maximum(moments.precision, ROUNDING)


def mean_gaps(moments: Moments) -> np.ndarray:
    """Each group's mean less the overall mean; 0 for a group without rows."""
    present = moments.counts > 0
    gaps = (moments.means - moments.means[present.argmax()]) * present[:, None]  # a common offset stays out of the sum
    return (gaps - moments.weights @ gaps / moments.weights.sum()) * present[:, None]


def marker_spread(moments: Moments) -> np.ndarray:
    """The spread that stands in for a column's if it is constant within groups: a tenth of that of its means."""
    return np.abs(mean_gaps(moments)).max(axis=0) / 10


def wholly_constant(moments: Moments) -> np.ndarray:
    """Which columns vary neither within groups nor between them."""
    if not np.count_nonzero(moments.constant):
        return moments.constant
    return moments.constant & (np.abs(mean_gaps(moments)).max(axis=0) <= rounding(moments))


def dimensions(moments: Moments, unit: np.ndarray, dof: float, tol: float) -> Dimensions:
    """The axes that count, of the covariance W/dof once each column is multiplied by its `unit`."""
    root, noise = moments.root * (unit / dof**0.5), rounding(moments) * unit
    variances, axes = principal_axes(root, max(tol, 1e-13) ** 2)
    if len(variances) and variances[-1] <= noise @ noise:
        real = variances > noise**2 @ axes**2
        variances, axes = variances[real], axes[:, real]
    columns, groups = np.count_nonzero(unit), np.count_nonzero(moments.counts)
    # With more columns than degrees of freedom, some direction always separates the groups, whatever the labels.
    if len(variances) == columns or groups == 1 or columns > moments.within_dof:
        return Dimensions(variances, axes)
    return _with_separating(Dimensions(variances, axes), root, noise, mean_gaps(moments) * unit, moments.counts)


def _with_separating(
    plain: Dimensions, root: np.ndarray, noise: np.ndarray, gaps: np.ndarray, counts: np.ndarray
) -> Dimensions:
    """Add those of the remaining directions on which the means differ by more than rounding and chance."""
    rest = np.linalg.qr(plain.axes, mode="complete")[0][:, len(plain.variances) :]
    _, lengths, turn = np.linalg.svd(triangular(root @ rest))
    rest, sds = rest @ turn.T, np.pad(lengths, (0, rest.shape[1] - len(lengths)))
    blur = np.maximum(np.sqrt(noise**2 @ rest**2), 1e-13)
    varies, weight = sds > blur, np.sqrt(counts)[:, None]

    # Wilks' partial lambda of each faint axis, given the plain ones, as a chi-square.
    q, dof = np.count_nonzero(counts) - 1, counts.sum() - np.count_nonzero(counts)
    known, new = weight * gaps @ plain.axes / np.sqrt(plain.variances), weight * gaps @ rest[:, varies] / sds[varies]
    shown, strengths, _ = np.linalg.svd(known, full_matrices=False)
    unexplained = (new**2).sum(axis=0) - strengths**2 / (dof + strengths**2) @ (shown.T @ new) ** 2
    chi_square = (dof - len(plain.variances)) * np.log1p(unexplained.clip(0) / dof)
    evidence = _EVIDENCE + np.log(np.count_nonzero(varies) or 1)
    faint = np.flatnonzero(varies)[chi_square > q + 2 * np.sqrt(q * evidence) + 2 * evidence]  # Laurent and Massart
    faint = faint[np.abs(gaps @ rest[:, faint]).max(axis=0) > 4 * blur[faint]]

    # Rounding tilts an axis toward the plain ones, so a gap must stand out from theirs too.
    _, spreads, directions = np.linalg.svd(gaps @ rest[:, ~varies], full_matrices=False)
    reach = 1 + np.abs(gaps @ plain.axes / np.sqrt(plain.variances)).max(initial=0)
    perfect = spreads > 100 * reach * np.sqrt(len(gaps)) * blur[~varies].max(initial=0)
    variances = np.concatenate([plain.variances, sds[faint] ** 2, (_SHARPEST * spreads[perfect]) ** 2])
    axes = np.hstack([plain.axes, rest[:, faint], rest[:, ~varies] @ directions[perfect].T])
    return Dimensions(variances, axes, len(variances) - len(plain.variances), int(perfect.sum()))


def collinear_columns(moments: Moments, tol: float) -> np.ndarray:
    """Which columns take part in a linear dependence within groups, other than one that is faint but used."""
    found = dimensions(moments, moments.unit * moments.total**0.5, moments.total, tol)
    outside = 1 - np.square(found.axes[:, : len(found.variances) - found.perfect]).sum(axis=1)
    return outside > min(1e-6, outside.max() / 2)
