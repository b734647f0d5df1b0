"""Group moments: the one summary of the data that every normal-theory fit starts from."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from pylda.core.blocks import in_parallel, row_blocks
from pylda.core.columns import Columns
from pylda.errors import PyldaError

# Cross-products lose as many digits as a column's unexplained share of its sum of squares has leading zeros.
_LEAST_UNEXPLAINED = 1e-5
# Up to this size, the number of numpy calls is what costs time.
_FEW_CELLS = 2**14
# Beyond this, a step for each group in each block costs more than picking out rows one by one.
_FEW_GROUPS = 32
# numpy lets other threads run during a matrix product whose result has more numbers than this.
_UNLOCKED_CELLS = 500
# Variation within this many units in the last place of a column's values is rounding.
ROUNDING = 16 * sys.float_info.epsilon

# Each group's total weight, the means, and the roots.
_Found: TypeAlias = tuple[np.ndarray, np.ndarray, tuple[np.ndarray, ...]]


@dataclass(frozen=True, eq=False, init=False)
class Moments:
    """Counts, means and within-group scatter of K groups. An empty group has a count of 0 and an arbitrary mean.

    Attributes
    ----------
    counts : ndarray of int
        The cases in each group: its rows, or the sum of their frequencies.
    means : ndarray
    roots : tuple of ndarray
        One for each group, or a single pooled one. A weighted scatter matrix W is held as a root R with R'R = W, of
        at most p rows unless the sample is small. A root keeps the accuracy that W would lose when columns are
        nearly collinear, and stays small when there are more columns than rows.
    weights : ndarray
        Each group's total weight. It differs from `counts` only under relative weights.
    precision : ndarray
        Each column's machine epsilon, as it was stored.
    squared_weights : ndarray or None
        Each group's sum of squared relative weights, from which tests get their effective sizes.
    """

    counts: np.ndarray
    means: np.ndarray
    roots: tuple[np.ndarray, ...]
    weights: np.ndarray
    precision: np.ndarray
    squared_weights: np.ndarray | None = None

    def __init__(
        self,
        counts: np.ndarray,
        means: np.ndarray,
        roots: tuple[np.ndarray, ...],
        weights: np.ndarray | None = None,
        precision: np.ndarray | None = None,
        squared_weights: np.ndarray | None = None,
    ) -> None:
        weights = counts if weights is None else weights
        precision = np.full(means.shape[1], sys.float_info.epsilon) if precision is None else precision
        vars(self).update(counts=counts, means=means, roots=roots, weights=weights, precision=precision)
        vars(self).update(squared_weights=squared_weights)

    @cached_property
    def total(self) -> int:
        return sum(self.counts.tolist())

    @property
    def within_dof(self) -> int:
        """The degrees of freedom within groups: the cases, less the groups that have any."""
        return self.total - int(np.count_nonzero(self.counts))

    @cached_property
    def root(self) -> np.ndarray:
        """A root of the pooled scatter."""
        return self.roots[0] if len(self.roots) == 1 else stack_roots(self.roots)

    @cached_property
    def sums_of_squares(self) -> np.ndarray:
        """The diagonal of the pooled scatter."""
        return np.vecdot(self.root.T, self.root.T)

    @cached_property
    def rounding(self) -> np.ndarray:
        """The standard deviation that rounding alone can give each column."""
        magnitude = np.abs(self.means.compress(self.counts > 0, axis=0)).max(axis=0)
        return magnitude * np.maximum(self.precision, ROUNDING)

    @cached_property
    def constant(self) -> np.ndarray:
        """Which columns vary within groups by no more than rounding."""
        return np.sqrt(self.sums_of_squares) <= self.rounding * sum(self.weights.tolist()) ** 0.5

    @cached_property
    def unit(self) -> np.ndarray:
        """The factors that give each column a within-group sum of squares of 1, or 0 if it is constant."""
        return np.divide(1, np.sqrt(self.sums_of_squares), out=np.zeros(len(self.constant)), where=~self.constant)

    def group(self, k: int) -> "Moments":
        """One group's moments, from moments that were kept separate."""
        own = slice(k, k + 1)
        squared = None if self.squared_weights is None else self.squared_weights[own]
        return Moments(self.counts[own], self.means[own], self.roots[own], self.weights[own], self.precision, squared)

    def pooled(self) -> "Moments":
        """The same moments with a single root."""
        return self if len(self.roots) == 1 else replace(self, roots=(self.root,))

    def narrowed(self, positions: Sequence[int] | np.ndarray | None) -> "Moments":
        """The moments of the columns at these positions. None stands for all."""
        if positions is None:
            return self
        at = np.asarray(positions, dtype=np.intp)
        roots = tuple(stack_roots([root[:, at]]) for root in self.roots)
        return Moments(self.counts, self.means[:, at], roots, self.weights, self.precision[at], self.squared_weights)

    def compact(self) -> "Moments":
        """The same moments with roots that tell nothing but the scatter, and so hold no row's residuals."""
        return replace(self, roots=tuple(map(_without_rows, self.roots)))

    def normalised(self) -> "Moments":
        """The moments with relative weights rescaled to average 1."""
        if self.weights is self.counts or (scale := self.total / (self.weights.sum() or 1)) in (0, 1):
            return self
        roots = tuple(root * scale**0.5 for root in self.roots)
        squared = None if self.squared_weights is None else self.squared_weights * scale**2
        return replace(self, roots=roots, weights=self.weights * scale, squared_weights=squared)


def triangular(root: np.ndarray) -> np.ndarray:
    """The upper triangular root of the same scatter."""
    square = root.ndim == 2 and len(root) == root.shape[1]
    return root if square and not np.tril(root, -1).any() else np.asarray(np.linalg.qr(root, mode="r"))


def stack_roots(roots: Sequence[np.ndarray]) -> np.ndarray:
    """A root of the sum of several scatter matrices."""
    stacked = roots[0] if len(roots) == 1 else np.vstack(roots)
    return triangular(stacked) if len(stacked) > stacked.shape[1] else stacked


def _without_rows(root: np.ndarray) -> np.ndarray:
    root = stack_roots([root])
    lengths = np.sqrt(np.vecdot(root.T, root.T))
    if len(root) == len(lengths) and (np.abs((square := triangular(root)).diagonal()) > 1e-6 * lengths).all():
        return square
    # A triangular root is not unique here: where a column is constant, QR leaves a row as it was.
    scaled = root / np.where(lengths > 0, lengths, 1)
    return np.linalg.eigh(scaled @ scaled.T)[1].T @ root


def merge(a: Moments, b: Moments) -> Moments:
    """The moments of two sets of rows together (Chan, Golub and LeVeque)."""
    weights = a.weights + b.weights
    share = np.divide(b.weights, weights, out=np.zeros(len(weights)), where=weights > 0)[:, None]
    gap = b.means - a.means
    means = np.where(share == 1, b.means, a.means + share * gap)
    bridges = np.split(np.sqrt(a.weights[:, None] * share) * gap, len(a.roots))
    roots = tuple(map(stack_roots, zip(a.roots, b.roots, bridges, strict=True)))
    squared = [each.squared_weights for each in (a, b) if each.squared_weights is not None]
    precision = np.maximum(a.precision, b.precision)
    return Moments(a.counts + b.counts, means, roots, weights, precision, np.sum(squared, axis=0) if squared else None)


def group_rows(codes: np.ndarray, groups: int) -> list[np.ndarray]:
    """The positions of each group's rows, in order."""
    order, ends = codes.argsort(kind="stable"), np.bincount(codes, minlength=groups).cumsum().tolist()
    return [order[start:end] for start, end in pairwise([0, *ends])]


def group_moments(
    x: Columns,
    codes: np.ndarray,
    groups: int,
    *,
    separate: bool = False,
    weights: np.ndarray | None = None,
    frequencies: bool = False,
) -> Moments:
    """Summarise finite rows by group. `weights` are relative, unless they are `frequencies`."""
    totals, means, roots = _summarise(x, codes, groups, separate, weights)
    if weights is None:
        return Moments(totals, means, roots, None, x.precision)
    if frequencies:
        return Moments(totals.round().astype(np.int64), means, roots, None, x.precision)
    counts, squared = np.bincount(codes, minlength=groups), np.bincount(codes, weights**2, groups)
    return Moments(counts, means, roots, totals, x.precision, squared)


def _summarise(x: Columns, codes: np.ndarray, groups: int, separate: bool, weights: np.ndarray | None) -> _Found:
    n, p = x.shape
    if n * p <= _FEW_CELLS or n <= p:
        return _small(x.block(), codes, groups, separate, weights)
    if not separate:
        return _pooled(x, codes, groups, weights)

    members = cache(lambda: group_rows(codes, groups))

    def one_group(k: int) -> _Found:
        rows = members()[k]
        return _summarise(x.take(rows), np.zeros(len(rows), np.int8), 1, False, _of_rows(weights, rows))

    together = groups <= _FEW_GROUPS and n > groups * p
    found = _each_group(x, codes, groups, weights) if together else [None] * groups
    totals, means, roots = zip(*(own or one_group(k) for k, own in enumerate(found)), strict=True)
    return np.concatenate(totals), np.vstack(means), tuple(root for (root,) in roots)


def _of_rows(weights: np.ndarray | None, rows: np.ndarray | slice) -> np.ndarray | None:
    return None if weights is None else weights[rows]


def _each_group(x: Columns, codes: np.ndarray, groups: int, weights: np.ndarray | None) -> list[_Found | None]:
    """Each group's moments from one pass, sorting within blocks; None where cross-products are not accurate enough."""
    centre, p = _typical_row(x), x.shape[1]

    def work(rows: slice) -> list[np.ndarray]:
        block, sums, cross = x.block(rows).T, np.empty((groups, p)), np.empty((groups, p, p))
        w = _of_rows(weights, rows)
        with np.errstate(over="ignore", invalid="ignore"):
            block -= centre.T
            for k, own in enumerate(group_rows(codes[rows], groups)):
                r = block.take(own, axis=1) if block.flags.c_contiguous else block.T[own].T
                sums[k] = np.dot(r, np.ones(len(own)) if w is None else w[own])  # dot, unlike @, lets threads run
                cross[k] = np.dot(_weighted(r.T, _of_rows(w, own)).T, r.T)
        return [np.bincount(codes[rows], w, groups), sums, cross]

    totals, sums, cross = in_parallel(work, row_blocks(x.shape[0], p, least=2 * p * groups), _add_up)
    _check_squares(np.einsum("kjj->", cross))
    drift = sums / _divisors(totals)
    roots = [_accurate_cholesky(c - np.outer(d, s), c.diagonal()) for c, d, s in zip(cross, drift, sums, strict=True)]
    return [
        None if root is None else (totals[[k]], _corrected(centre, drift[[k]]), (root,)) for k, root in enumerate(roots)
    ]


def _divisors(totals: np.ndarray) -> np.ndarray:
    """The groups' totals as a column, with 1 for an empty group."""
    return (totals + (totals == 0))[:, None]


def _typical_row(x: Columns) -> np.ndarray:
    """A centre for one pass. Made of the data's own values, it keeps sums of whole numbers exact.

    It is the origin if every column lies within a few of its spreads of that, as then the rows need no copy.
    """
    probe = np.sort(x.block(np.arange(0, x.shape[0], -(-x.shape[0] // 9))), axis=0)
    middle = probe[len(probe) // 2][None]
    return middle * (np.abs(middle) > 5 * (probe[-2] - probe[1])).any() if len(probe) > 3 else middle


def residuals(block: np.ndarray, means: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Subtract from each row its group's mean, in place."""
    if len(means) > 1:  # gathered in the block's own layout
        means = means.take(codes, axis=0) if block.flags.c_contiguous else means.T.take(codes, axis=1).T
    block -= means
    return block


def _small(r: np.ndarray, codes: np.ndarray, groups: int, separate: bool, weights: np.ndarray | None) -> _Found:
    """For few rows or few cells, the residuals are their own root.

    Centring twice gets the means' last bit, and so R's last printed digit."""
    totals = np.bincount(codes, weights, groups)
    sizes = _divisors(totals)
    _check_squares(np.vdot(r.T, r.T))
    means = group_sums(r, codes, groups, weights) / sizes
    drift = group_sums(residuals(r, means, codes), codes, groups, weights) / sizes
    r, means = residuals(r, drift, codes), means + drift
    means[means * means < np.vecdot(r.T, r.T) * (1e-30 / max(len(r), 1))] = 0  # noise would print as 1e-17
    r = _weighted(r, weights)
    return totals, means, tuple(r[rows] for rows in group_rows(codes, groups)) if separate else (r,)


def _check_squares(total: float) -> None:
    if not total < np.inf:
        raise PyldaError("the predictors are too large to square: rescale those beyond 1e150")


def _pooled(x: Columns, codes: np.ndarray, groups: int, weights: np.ndarray | None) -> _Found:
    def about(centres: np.ndarray, axes: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        """Counts, mean residuals, scatter and raw sums of squares about these centres, on these axes."""
        view = None if centres.any() else x.viewer()

        def work(rows: slice) -> list[np.ndarray]:
            w = _of_rows(weights, rows)
            with np.errstate(over="ignore", invalid="ignore"):
                r = view(rows) if view else residuals(x.block(rows), centres, codes[rows])
                r = r if axes is None else (axes.T @ r.T).T
                found = [np.bincount(codes[rows], w, groups), group_sums(r, codes[rows], groups, w)]
                r = r if w is None else r * np.sqrt(w)[:, None]
                return [*found, _cross(r, r)]

        # Adding up a block's p x p result must cost little beside computing it.
        counts, sums, cross = in_parallel(work, row_blocks(*x.shape, least=2 * x.shape[1]), _add_up)
        _check_squares(cross.trace())
        drift = sums / _divisors(counts)
        return counts, drift, cross - drift.T @ sums, cross.diagonal()

    means = _typical_row(x)
    for _ in range(2):  # the second time only if the groups lie far apart, which costs the first its digits
        counts, drift, scatter, squares = about(means)
        means = _corrected(means, drift)
        if (root := _accurate_cholesky(scatter, squares)) is not None:
            return counts, means, (root,)
        if (squares <= 1e3 * scatter.diagonal()).all():
            break
    # Nearly collinear columns. On their principal axes they no longer are, so cross-products are accurate again.
    scale, _, axes = _scaled_eigh(scatter)
    varies = scatter.diagonal() > 0
    lengths, values, turn = _scaled_eigh(about(means, axes * (varies / scale)[:, None])[2])
    return counts, means, (((turn * np.sqrt(values.clip(0))).T * lengths) @ axes.T * (scale * varies),)


def _scaled_eigh(scatter: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's length, and the eigenvalues and eigenvectors of their correlations."""
    lengths = np.sqrt(scatter.diagonal().clip(0))
    lengths[lengths == 0] = 1
    values, vectors = np.linalg.eigh(scatter / lengths / lengths[:, None])
    return lengths, values, vectors


def _corrected(centres: np.ndarray, mean_residuals: np.ndarray) -> np.ndarray:
    """Their sum, without the rounding noise that a group of zeros would otherwise print as its mean."""
    means = centres + mean_residuals
    means[np.abs(means) < 1e-13 * np.abs(centres)] = 0
    return means


def _weighted(r: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    if weights is not None:
        r *= np.sqrt(weights)[:, None]
    return r


def group_sums(r: np.ndarray, codes: np.ndarray, groups: int, weights: np.ndarray | None) -> np.ndarray:
    if groups > _FEW_GROUPS:
        at = codes.astype(np.intp)
        return np.column_stack([np.bincount(at, v if weights is None else v * weights, groups) for v in r.T])
    members = codes == np.arange(groups, dtype=codes.dtype)[:, None]
    return _cross((members.astype(float) if weights is None else members * weights).T, r)


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """``a.T @ b``, in a way that lets other threads run.

    numpy keeps Python's lock during a product with few numbers in its result, however long it takes. So the rows are
    cut into slabs, whose results together are many.
    """
    slabs = _UNLOCKED_CELLS // max(a.shape[1] * b.shape[1], 1) + 1
    if slabs == 1 or a.size + b.size <= 4 * _FEW_CELLS:
        return a.T @ b
    even = len(a) - len(a) % slabs
    left, right = (each[:even].reshape(slabs, -1, each.shape[1]) for each in (a, b))
    return (left.mT @ right).sum(axis=0) + a[even:].T @ b[even:]


def _add_up(results: Iterable[list[np.ndarray]]) -> list[np.ndarray]:
    return reduce(lambda a, b: [np.add(u, v, out=u) for u, v in zip(a, b, strict=True)], results)


def _accurate_cholesky(scatter: np.ndarray, sums_of_squares: np.ndarray) -> np.ndarray | None:
    """The scatter's triangular root, or None if rounding in the cross-products would show in it."""
    try:
        root = np.linalg.cholesky(scatter).T
    except np.linalg.LinAlgError:
        return None
    return root if (root.diagonal() ** 2 > _LEAST_UNEXPLAINED * sums_of_squares).all() else None
