"""``pca=``: normal groups in a few principal components, written in the original columns."""

import numbers
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pylda.core.decision import BlockDensities
from pylda.core.manova import total_root
from pylda.core.moments import Moments, stack_roots
from pylda.core.rank import mean_gaps, principal_axes, rounding
from pylda.core.whitening import Whitening
from pylda.data import Blueprint, Sample
from pylda.errors import PyldaError

# Components with over this share of the variance come from cross-products. Fainter ones need the slower SVD.
_CLEAR = 1e-6


def check_pca(pca: object) -> None:
    """Refuse what is neither a number of components nor a share of the variance. 1.0 could be either."""
    if isinstance(pca, numbers.Real) and not isinstance(pca, bool):
        whole = isinstance(pca, numbers.Integral) or (float(pca) > 1 and float(pca).is_integer())
        if 0 < float(pca) < 1 or (whole and float(pca) >= 1):
            return
    raise PyldaError(f"pca must be a whole number of components, or a share of the variance below 1, not {pca!r}")


def _spectrum(moments: Moments, least: float = 1e-24) -> tuple[np.ndarray, np.ndarray]:
    """The sum of squares along each principal axis that is over rounding and the `least` share, and those axes."""
    size = np.linalg.norm(root := total_root(moments))
    shares, axes = principal_axes(root / size, least)
    real = shares * size**2 > moments.weights.sum() * (rounding(moments) ** 2 @ axes**2)
    return shares[real] * size**2, axes[:, real]


def _count(squares: np.ndarray, total: float, pca: float) -> int:
    """How many components `pca` asks for, if the leading ones have these sums of squares."""
    return int(pca if pca >= 1 else np.searchsorted(squares.cumsum() / total, pca * (1 - 1e-12)) + 1)


def principal_components(moments: Moments, pca: float) -> np.ndarray:
    """The leading axes of all the rows' covariance, a column each, as `prcomp` finds them without scaling.

    They are as many as asked for and the rows allow, or the fewest that hold that share of the variance.
    """
    squares, axes = _spectrum(moments, _CLEAR)
    if (count := _count(squares, np.square(total_root(moments)).sum(), pca)) > len(squares):
        squares, axes = _spectrum(moments)
        count = _count(squares, squares.sum(), pca)
    axes = axes[:, :count]
    return axes * np.sign(axes[np.abs(axes).round(9).argmax(axis=0), np.arange(axes.shape[1])])


def on_components(moments: Moments, axes: np.ndarray) -> tuple[Moments, Blueprint]:
    """The moments of the components' scores, and their names."""
    roots = tuple(stack_roots([root @ axes]) for root in moments.roots)
    scores = replace(moments, means=moments.means @ axes, roots=roots, precision=None)  # type: ignore[arg-type]
    return scores, Blueprint.for_variables([f"PC{j + 1}" for j in range(axes.shape[1])])


def in_columns(metric: Whitening, axes: np.ndarray) -> Whitening:
    """The whitening of the components' scores, as one of the rows themselves."""
    return replace(metric, matrix=axes @ metric.coefficients(np.eye(metric.rank)), axes=None, rest=None, upper=False)


def components_left_out(
    closed_form: Callable[[Moments, Blueprint], BlockDensities | None], sample: Sample, moments: Moments, pca: float
) -> BlockDensities:
    """Leave-one-out: find the components without each row, and give its scores to the rule's `closed_form` for those.

    On all the principal axes the total scatter is diagonal, and leaving out a row takes a term of rank one from it.
    """
    (squares, axes), total = _spectrum(moments), moments.weights.sum()
    everyone, centre = on_components(moments, axes)[0], (moments.means - mean_gaps(moments))[0] @ axes
    weights = np.ones(len(sample.codes)) if sample.weights is None or sample.frequencies else sample.weights
    most = min(_count(squares, squares.sum(), pca) + (pca < 1), len(squares))

    def densities(x: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        found, positions = np.full((len(x), len(moments.counts)), np.nan), np.arange(len(weights))[rows]
        for i, (z, w) in enumerate(zip(x @ axes, weights[rows], strict=True)):
            lost = (z - centre) * np.sqrt(w * total / (total - w))
            left, turn = _downdated_axes(squares, lost, most)
            count = _count(left, squares.sum() - lost @ lost, pca)
            orthogonal = np.abs(turn.T @ turn - np.eye(most)).max() < 1e-10
            if count > most or left[count - 1] < 1e-9 * squares[0] or not orthogonal:
                continue  # too few digits are left, so the row is refitted
            if on_scores := closed_form(*on_components(everyone, turn[:, :count])):
                found[i] = on_scores(z[None] @ turn[:, :count], positions[[i]])[0]
        return found

    return densities


def _downdated_axes(values: np.ndarray, u: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenvalues and eigenvectors of diag(values) - uu', for descending `values`.

    The j-th lies below values[j] by the drop at which sum(u^2/(values - values[j] + drop)) is 1, found by bisection.
    """
    gaps, squares = values - values[:count, None], u * u
    room = values[:count] - np.append(values, 0)[1 : count + 1]
    logit, step = np.zeros(count), 32.0
    with np.errstate(all="ignore"):
        for _ in range(52):
            drops = room / (1 + np.exp(-logit))
            vectors = 1 / (gaps + drops[:, None])
            logit, step = logit + np.where(vectors @ squares > 1, step, -step), step / 2
        vectors *= u
        return values[:count] - drops, vectors.T / np.linalg.norm(vectors, axis=1)
