"""Group moments: the one summary of the data that every normal-theory fit starts from."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import pairwise

import numpy as np

from pylda.errors import PyldaError
from pylda.numerics.blocks import in_parallel, row_blocks
from pylda.numerics.columns import Columns

# Cross-products lose as many digits as a column's unexplained share of its sum of squares has leading zeros.
_LEAST_UNEXPLAINED = 1e-5
# Up to this size, the number of numpy calls is what costs time.
_FEW_CELLS = 2**14
# Beyond this, a step for each group in each block costs more than picking out rows one by one.
_FEW_GROUPS = 32
# Variation within this many units in the last place of a column's values is rounding.
ROUNDING = 16 * sys.float_info.epsilon


@dataclass(frozen=True, eq=False)
class Moments:
    """Counts, means and within-group scatter of K groups. An empty group has a count of 0 and an arbitrary mean.

    A scatter matrix W is held as a root R with R'R = W, of at most p rows unless the sample is small.
    A root keeps the accuracy that W would lose when columns are nearly collinear, and stays small when there are
    more columns than rows. `roots` has one for each group, or a single pooled one.
    """

    counts: np.ndarray
    means: np.ndarray
    roots: tuple[np.ndarray, ...]

    @cached_property
    def total(self) -> int:
        return sum(self.counts.tolist())

    @cached_property
    def root(self) -> np.ndarray:
        """A root of the pooled scatter."""
        return self.roots[0] if len(self.roots) == 1 else stack_roots(self.roots)

    @cached_property
    def sums_of_squares(self) -> np.ndarray:
        """The diagonal of the pooled scatter."""
        return np.vecdot(self.root.T, self.root.T)

    @cached_property
    def constant(self) -> np.ndarray:
        """Which columns vary within groups by no more than rounding."""
        magnitude = np.abs(self.means.compress(self.counts > 0, axis=0)).max(axis=0)
        return np.sqrt(self.sums_of_squares) <= magnitude * (ROUNDING * self.total**0.5)

    @cached_property
    def unit(self) -> np.ndarray:
        """The factors that give each column a within-group sum of squares of 1, or 0 if it is constant."""
        return np.divide(1, np.sqrt(self.sums_of_squares), out=np.zeros(len(self.constant)), where=~self.constant)

    def group(self, k: int) -> "Moments":
        """One group's moments, from moments that were kept separate."""
        return Moments(self.counts[k : k + 1], self.means[k : k + 1], self.roots[k : k + 1])


def triangular(root: np.ndarray) -> np.ndarray:
    """The upper triangular root of the same scatter."""
    square = root.ndim == 2 and len(root) == root.shape[1]
    return root if square and not np.tril(root, -1).any() else np.asarray(np.linalg.qr(root, mode="r"))


def stack_roots(roots: Sequence[np.ndarray]) -> np.ndarray:
    """A root of the sum of several scatter matrices."""
    stacked = roots[0] if len(roots) == 1 else np.vstack(roots)
    return triangular(stacked) if len(stacked) > stacked.shape[1] else stacked


def merge(a: Moments, b: Moments) -> Moments:
    """The moments of two sets of rows together (Chan, Golub and LeVeque)."""
    counts = a.counts + b.counts
    share = np.divide(b.counts, counts, out=np.zeros(len(counts)), where=counts > 0)[:, None]
    gap = b.means - a.means
    means = np.where(share == 1, b.means, a.means + share * gap)
    bridges = np.split(np.sqrt(a.counts[:, None] * share) * gap, len(a.roots))
    return Moments(counts, means, tuple(map(stack_roots, zip(a.roots, b.roots, bridges, strict=True))))


def group_rows(codes: np.ndarray, groups: int) -> list[np.ndarray]:
    """The positions of each group's rows, in order."""
    order, ends = codes.argsort(kind="stable"), np.bincount(codes, minlength=groups).cumsum().tolist()
    return [order[start:end] for start, end in pairwise([0, *ends])]


def group_moments(
    x: Columns, codes: np.ndarray, groups: int, *, separate: bool = False, weights: np.ndarray | None = None
) -> Moments:
    """Summarise finite rows by group. With `weights`, counts are sums of weights."""
    n, p = x.shape
    if n == 0 or (weights is None and (n * p <= _FEW_CELLS or n <= p)):
        return _small(x.block(), codes, groups, separate)
    if not separate:
        return _pooled(x, codes, groups, weights)

    members = cache(lambda: group_rows(codes, groups))

    def one_group(k: int) -> Moments:
        rows = members()[k]
        return group_moments(
            x.take(rows), np.zeros(len(rows), np.int8), 1, weights=None if weights is None else weights[rows]
        )

    together = weights is None and groups <= _FEW_GROUPS and n > groups * p
    found = _each_group(x, codes, groups) if together else [None] * groups
    return _side_by_side([own or one_group(k) for k, own in enumerate(found)])


def _each_group(x: Columns, codes: np.ndarray, groups: int) -> list[Moments | None]:
    """Each group's moments from one pass, sorting within blocks; None where cross-products are not accurate enough."""
    centre, p = _typical_row(x), x.shape[1]

    def work(rows: slice) -> list[np.ndarray]:
        block, sums, cross = x.block(rows).T, np.empty((groups, p)), np.empty((groups, p, p))
        with np.errstate(over="ignore", invalid="ignore"):
            block -= centre.T
            for k, own in enumerate(group_rows(codes[rows], groups)):
                r = block.take(own, axis=1) if block.flags.c_contiguous else block.T[own].T
                sums[k], cross[k] = r @ np.ones(len(own)), r @ r.T
        return [np.bincount(codes[rows], minlength=groups), sums, cross]

    counts, sums, cross = in_parallel(work, row_blocks(x.shape[0], p, least=2 * p * groups), _add_up)
    _check_squares(np.einsum("kjj->", cross))
    drift = sums / np.maximum(counts, 1)[:, None]
    roots = [_accurate_cholesky(c - np.outer(d, s), c.diagonal()) for c, d, s in zip(cross, drift, sums, strict=True)]
    return [
        None if root is None else Moments(counts[[k]], _corrected(centre, drift[[k]]), (root,))
        for k, root in enumerate(roots)
    ]


def _typical_row(x: Columns) -> np.ndarray:
    """A centre for one pass. Made of the data's own values, it keeps sums of whole numbers exact."""
    probe = np.sort(x.block(np.arange(0, x.shape[0], -(-x.shape[0] // 9))), axis=0)
    return probe[len(probe) // 2][None]


def _side_by_side(groups: Sequence[Moments]) -> Moments:
    """Join the moments of single groups, keeping their scatters separate."""
    counts, means = np.concatenate([m.counts for m in groups]), np.vstack([m.means for m in groups])
    return Moments(counts, means, tuple(m.root for m in groups))


def residuals(block: np.ndarray, means: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Subtract from each row its group's mean, in place."""
    block -= means if len(means) == 1 else means.T.take(codes, axis=1).T
    return block


def _small(r: np.ndarray, codes: np.ndarray, groups: int, separate: bool) -> Moments:
    """For few rows or few cells, the residuals are their own root.

    Centring twice gets the means' last bit, and so R's last printed digit."""
    counts = np.bincount(codes, minlength=groups)
    sizes = np.maximum(counts, 1)[:, None]
    _check_squares(np.vdot(r.T, r.T))
    means = _group_sums(r, codes, groups, None) / sizes
    drift = _group_sums(residuals(r, means, codes), codes, groups, None) / sizes
    r, means = residuals(r, drift, codes), means + drift
    means[means * means < np.vecdot(r.T, r.T) * (1e-30 / max(len(r), 1))] = 0  # noise would print as 1e-17
    return Moments(counts, means, tuple(r[rows] for rows in group_rows(codes, groups)) if separate else (r,))


def _check_squares(total: float) -> None:
    if not total < np.inf:
        raise PyldaError("the predictors are too large to square: rescale those beyond 1e150")


def _pooled(x: Columns, codes: np.ndarray, groups: int, weights: np.ndarray | None) -> Moments:
    def about(centres: np.ndarray, axes: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        """Counts, mean residuals, scatter and raw sums of squares about these centres, on these axes."""

        def work(rows: slice) -> list[np.ndarray]:
            w = None if weights is None else weights[rows]
            with np.errstate(over="ignore", invalid="ignore"):
                r = residuals(x.block(rows), centres, codes[rows])
                r = r if axes is None else (axes.T @ r.T).T
                found = [np.bincount(codes[rows], w, groups), _group_sums(r, codes[rows], groups, w)]
                return [*found, _weighted(r, w).T @ r]

        # Adding up a block's p x p result must cost little beside computing it.
        counts, sums, cross = in_parallel(work, row_blocks(*x.shape, least=2 * x.shape[1]), _add_up)
        _check_squares(cross.trace())
        drift = sums / np.where(counts > 0, counts, 1)[:, None]
        return counts, drift, cross - drift.T @ sums, cross.diagonal()

    means = _typical_row(x)
    for _ in range(2):  # the second time only if the groups lie far apart, which costs the first its digits
        counts, drift, scatter, squares = about(means)
        means = _corrected(means, drift)
        if (root := _accurate_cholesky(scatter, squares)) is not None:
            return Moments(counts, means, (root,))
        if (squares <= 1e3 * scatter.diagonal()).all():
            break
    # Nearly collinear columns. On their principal axes they no longer are, so cross-products are accurate again.
    scale, _, axes = _scaled_eigh(scatter)
    varies = scatter.diagonal() > 0
    lengths, values, turn = _scaled_eigh(about(means, axes * (varies / scale)[:, None])[2])
    return Moments(counts, means, (((turn * np.sqrt(values.clip(0))).T * lengths) @ axes.T * (scale * varies),))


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


def _group_sums(r: np.ndarray, codes: np.ndarray, groups: int, weights: np.ndarray | None) -> np.ndarray:
    if groups > _FEW_GROUPS:
        at = codes.astype(np.intp)
        return np.column_stack([np.bincount(at, v if weights is None else v * weights, groups) for v in r.T])
    members = codes == np.arange(groups, dtype=codes.dtype)[:, None]
    return (members.astype(float) if weights is None else members * weights) @ r


def _add_up(results: Iterable[list[np.ndarray]]) -> list[np.ndarray]:
    return reduce(lambda a, b: [np.add(u, v, out=u) for u, v in zip(a, b, strict=True)], results)


def _accurate_cholesky(scatter: np.ndarray, sums_of_squares: np.ndarray) -> np.ndarray | None:
    """The scatter's triangular root, or None if rounding in the cross-products would show in it."""
    try:
        root = np.linalg.cholesky(scatter).T
    except np.linalg.LinAlgError:
        return None
    return root if (root.diagonal() ** 2 > _LEAST_UNEXPLAINED * sums_of_squares).all() else None
