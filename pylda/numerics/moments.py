"""Group moments: the one summary of the data that every normal-theory fit starts from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from pylda.errors import PyldaError
from pylda.numerics.blocks import in_parallel, row_blocks
from pylda.numerics.columns import Columns

# Cross-products lose as many digits as a column's unexplained share of its sum of squares has leading zeros.
_LEAST_UNEXPLAINED = 1e-5
# A small sample's means get a second pass. Their last bit then is R's, and it can decide the last digit printed.
_FEW_CELLS = 2**14
# Variation within this many units in the last place of a column's values is rounding.
ROUNDING = 16 * np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class Moments:
    """Counts, means and within-group scatter of K groups. An empty group has a count of 0 and an arbitrary mean.

    A scatter matrix W is held as a root R with R'R = W and at most p rows. A root keeps the accuracy that W
    would lose when columns are nearly collinear, and stays small when there are more columns than rows.
    `roots` has one for each group, or a single pooled one.
    """

    counts: np.ndarray
    means: np.ndarray
    roots: tuple[np.ndarray, ...]

    @cached_property
    def root(self) -> np.ndarray:
        """A root of the pooled scatter."""
        return stack_roots(self.roots)

    @cached_property
    def sums_of_squares(self) -> np.ndarray:
        """The diagonal of the pooled scatter."""
        return np.einsum("ij,ij->j", self.root, self.root)

    @cached_property
    def constant(self) -> np.ndarray:
        """Which columns vary within groups by no more than rounding."""
        magnitude = np.abs(self.means[self.counts > 0]).max(axis=0)
        return np.sqrt(self.sums_of_squares / self.counts.sum()) <= ROUNDING * magnitude

    @cached_property
    def unit(self) -> np.ndarray:
        """The factors that give each column a within-group sum of squares of 1, or 0 if it is constant."""
        return np.divide(1, np.sqrt(self.sums_of_squares), out=np.zeros(len(self.constant)), where=~self.constant)

    def group(self, k: int) -> "Moments":
        """One group's moments, from moments that were kept separate."""
        return Moments(self.counts[k : k + 1], self.means[k : k + 1], self.roots[k : k + 1])


def triangular(root: np.ndarray) -> np.ndarray:
    """The upper triangular root of the same scatter."""
    return np.asarray(np.linalg.qr(root, mode="r"))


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
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes, minlength=groups))[:-1])


def group_moments(
    x: Columns, codes: np.ndarray, groups: int, *, separate: bool = False, weights: np.ndarray | None = None
) -> Moments:
    """Summarise finite rows by group. With `weights`, counts are sums of weights."""
    if not separate:
        return _pooled(x, codes, groups, weights)

    def one_group(rows: np.ndarray) -> Moments:
        return _pooled(x.take(rows), np.zeros(len(rows), np.int8), 1, None if weights is None else weights[rows])

    return side_by_side([one_group(rows) for rows in group_rows(codes, groups)])


def side_by_side(groups: Sequence[Moments]) -> Moments:
    """Join the moments of single groups, keeping their scatters separate."""
    counts, means = np.concatenate([m.counts for m in groups]), np.vstack([m.means for m in groups])
    return Moments(counts, means, tuple(m.root for m in groups))


def residuals(block: np.ndarray, means: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Subtract from each row its group's mean, in place."""
    block -= means if len(means) == 1 else means.T.take(codes, axis=1).T
    return block


def _pooled(x: Columns, codes: np.ndarray, groups: int, weights: np.ndarray | None) -> Moments:
    n, p = x.shape
    if n == 0:
        return Moments(np.zeros(groups, int), np.zeros((groups, p)), (np.zeros((0, p)),))
    # Adding up a block's p x p result must cost little beside computing it.
    blocks = row_blocks(n, p, least=8 * p)
    tall = n > p

    def totals(centres: np.ndarray, cross: bool) -> list[np.ndarray]:
        def work(rows: slice) -> list[np.ndarray]:
            w = None if weights is None else weights[rows]
            with np.errstate(over="ignore", invalid="ignore"):
                r = residuals(x.block(rows), centres, codes[rows])
                found = [np.bincount(codes[rows], w, groups), _group_sums(r, codes[rows], groups, w)]
                return [*found, _weighted(r, w).T @ r] if cross else found

        return in_parallel(work, blocks, _add_up)

    def deviations(rows: slice) -> np.ndarray:
        r = residuals(x.block(rows), means, codes[rows])
        return stack_roots([_weighted(r, None if weights is None else weights[rows])])

    # One pass, about a typical row. Made of the data's own values, it keeps sums of whole numbers exact.
    probe = np.sort(x.block(np.arange(0, n, -(-n // 9))), axis=0)
    centre = probe[len(probe) // 2][None]
    counts, sums, *cross = totals(centre, cross=tall)
    if not np.isfinite((cross or [sums])[0]).all():
        raise PyldaError("the predictors are too large to square: rescale those beyond 1e150")
    sizes = np.where(counts > 0, counts, 1)[:, None]
    means = _corrected(centre, sums / sizes)
    root = _accurate_cholesky(cross[0] - (sums / sizes).T @ sums, cross[0].diagonal()) if tall else None
    if root is None or n * p <= _FEW_CELLS:
        means = _corrected(means, totals(means, cross=False)[1] / sizes)
    if root is None:  # collinear columns, or groups far apart: factor the residuals themselves
        root = in_parallel(deviations, blocks, lambda roots: reduce(lambda a, b: stack_roots([a, b]), roots))
    return Moments(counts, means, (root,))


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
    if groups > 32:  # beyond this, multiplying by the indicators costs more than scattered adding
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
