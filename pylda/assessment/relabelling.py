"""lda and qda under many permutations of the labels at once.

The total scatter does not depend on the labels, so the rows are whitened by it once.

lda: the within scatter is then W = I - M'NM, for group means M and sizes N. Woodbury's identity gives M W^-1 = Q'M
with Q = (I - N MM')^-1, so a permutation costs its group sums and a K x K inverse.

qda: a group's moments and its log density are both linear in the products of a row's columns. So one matrix product
gives every group's moments under a batch of permutations, and another gives every row's densities.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pylda.core.blocks import BLOCK_CELLS, in_parallel, row_blocks
from pylda.core.downdating import LEAST_REMAINDER, inflation
from pylda.core.whitening import squared_norms

# Each later group is handicapped by more than rounding, so that an exact tie goes to the first.
_HANDICAP = 1e-11
# Several arrays of permutations x groups x rows must stay in cache together.
_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Relabelling:
    """Rows `z`, whitened by their total scatter, and the parts of a normal rule that no permutation changes.

    A `prior` of None stands for the groups' shares under each permutation. A covariance loses `lost` degrees of freedom
    for each mean: 1 if it is unbiased. While a within scatter keeps more than the share `floor` of the total in every
    direction, a refit would drop no axis.
    """

    z: np.ndarray
    groups: int
    separate: bool
    prior: np.ndarray | None
    lost: int
    floor: float

    @classmethod
    def of(
        cls, x: np.ndarray, groups: int, separate: bool, prior: np.ndarray | None, lost: int, tol: float
    ) -> "Relabelling | None":
        """None if refits might drop an axis that is small but not nil, which would then depend on the labels."""
        x = x[:, np.ptp(x, axis=0) > 0]
        x -= x.mean(axis=0)
        x -= x.mean(axis=0)  # a large offset leaves its rounding in the first mean
        x /= np.sqrt(squared_norms(x.T))
        _, singular, axes = np.linalg.svd(np.linalg.qr(x, "r"), full_matrices=False)
        kept = singular > min(tol, 1e-10)
        if not kept.any() or kept.sum() >= len(x) - groups or (separate and not kept.all()):
            return None
        floor = max(2 * (tol / singular[kept][-1]) ** 2, LEAST_REMAINDER * groups / len(x) if separate else 0)
        if floor > 0.5:
            return None
        z = x @ (axes[kept].T / singular[kept])
        return cls(
            z - z.mean(axis=0), groups, separate, prior, lost, floor if separate else max(floor, LEAST_REMAINDER)
        )

    def rates(self, labels: np.ndarray, folds: Sequence[np.ndarray] | bool, balanced: bool) -> np.ndarray:
        """The share that is allocated correctly under each row of `labels`; negative where that needs a literal refit.

        `folds` are held out in turn, or say whether each row is. If `balanced`, the groups count equally.
        """
        if isinstance(folds, bool):
            correct = self._in_pieces(self.z, labels, None, folds, self.floor)
        else:
            correct = self._held_out(labels, folds)
        if not balanced:
            return correct.sum(axis=1) / labels.shape[1]
        return (correct / np.transpose([_count(labels == group) for group in range(self.groups)])).mean(axis=1)

    def _held_out(self, labels: np.ndarray, folds: Sequence[np.ndarray]) -> np.ndarray:
        """Each group's correct rows, where each fold is allocated by the rule that is fitted to the other rows."""
        correct, failed = np.zeros((len(labels), self.groups), int), np.zeros((len(labels), 1), bool)
        for rows in folds:
            z = self.z + self.z[rows].sum(axis=0) / (len(self.z) - len(rows))  # centred on the other rows
            others = np.delete(z, rows, axis=0)
            values, axes = np.linalg.eigh(others.T @ others)
            if values[0] < 2 * self.floor:
                return np.full_like(correct, -1)
            counts = self._in_pieces(z @ (axes / np.sqrt(values)), labels, rows, False, self.floor / values[0])
            correct += counts
            failed |= counts[:, :1] < 0
        return np.where(failed, -1, correct)

    def _in_pieces(
        self, z: np.ndarray, labels: np.ndarray, held: np.ndarray | None, leave_one_out: bool, floor: float
    ) -> np.ndarray:
        """`z` is whitened by the rows that are fitted: all but those `held` out, if there are any."""
        n, p = z.shape
        # qda's pieces are long enough to repay multiplying the columns, and it takes the rows in blocks.
        size = min(max(256, _CELLS // n), 4 * BLOCK_CELLS // p**2) if self.separate else _CELLS // n
        pieces = np.array_split(labels, -(-len(labels) // max(size // self.groups, 1)))
        rule = self._quadratic if self.separate else self._linear

        def count(piece: np.ndarray) -> np.ndarray:
            members = piece[:, None] == np.arange(self.groups, dtype=piece.dtype)[:, None]
            sizes = _count(members)
            with np.errstate(all="ignore"):  # what is not finite is sent to a refit
                offsets = np.log(sizes if self.prior is None else self.prior[None]) - _HANDICAP * np.arange(self.groups)
                tested = members if held is None else members[:, :, held]
                if held is not None:
                    members[:, :, held] = False
                    sizes = _count(members)
                correct, least = rule(z, members, sizes.clip(1), offsets, held, tested, leave_one_out)
            return np.where(((least > floor) & (sizes.min(axis=1) > leave_one_out))[:, None], correct, -1)

        return np.concatenate(in_parallel(count, pieces))

    def _linear(
        self,
        z: np.ndarray,
        members: np.ndarray,
        sizes: np.ndarray,
        offsets: np.ndarray,
        held: np.ndarray | None,
        tested: np.ndarray,
        leave_one_out: bool,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each permutation's counts of correct rows, and a lower bound on the least eigenvalue of its W."""
        batch, groups, n = members.shape
        dof = n - (0 if held is None else len(held)) - self.lost * groups
        own = members.astype(float)
        sums = (own.reshape(-1, n) @ z).reshape(batch, groups, -1)
        means = sums / sizes[:, :, None]
        inner = means @ means.transpose(0, 2, 1)
        # The slight ridge keeps an exactly singular W from raising; it is then sent to a refit.
        q = np.linalg.inv(np.eye(groups) * (1 + 1e-14) - inner * sizes[:, None])  # this is Q'
        # Q's eigenvalues are those of W^-1, or 1.
        least = 1 / (np.einsum("bkk->b", q) - groups + 1)
        between = q @ inner
        lengths = np.einsum("bkk->bk", between)
        cross = _each_row(q @ means, (z if held is None else z[held]).T)
        if not leave_one_out:
            return _hits(np.add(cross, (offsets / dof - lengths / 2)[:, :, None], out=cross), tested), least
        # The squared distances in W without each row, as in `linear_left_out`.
        row = squared_norms(z) + np.einsum("bkn,bkn->bn", _each_row(sums, z.T), cross)  # z'W^-1 z
        distance = lengths[:, :, None] - 2 * cross
        distance += row[:, None]
        along = between @ own
        along -= cross
        along += (row - np.einsum("bkn,bkn->bn", own, cross))[:, None]
        a = inflation(sizes)
        gain = (a[:, None] @ own)[:, 0]
        remainder = 1 - gain * np.einsum("bkn,bkn->bn", own, distance)
        along *= along
        along *= (gain / remainder)[:, None]
        distance += along
        # The row's own mean moves away from it, by the factor a.
        own *= (1 - a * a)[:, :, None]
        own -= 1
        distance *= own
        distance += offsets[:, :, None] * (2 / (dof - 1))
        return _hits(distance, tested), np.minimum(least, least * remainder.min(axis=1))

    def _quadratic(
        self,
        z: np.ndarray,
        members: np.ndarray,
        sizes: np.ndarray,
        offsets: np.ndarray,
        held: np.ndarray | None,
        tested: np.ndarray,
        leave_one_out: bool,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each permutation's counts of correct rows, and a lower bound on the least eigenvalue of its groups' W."""
        (batch, groups, n), p = members.shape, z.shape[1]
        upper = np.triu_indices(p + 1)
        width = 2 * batch * groups + len(upper[0])
        sums = np.zeros((batch * groups, len(upper[0])))
        for rows in row_blocks(n, width, least=64):
            sums += members[:, :, rows].reshape(batch * groups, -1).astype(float) @ _products(z[rows]).T
        square = np.empty((p + 1, p + 1), np.intp)
        square[upper] = square.T[upper] = range(len(upper[0]))
        moments = sums.take(square, axis=1).reshape(batch, groups, p + 1, p + 1)
        # With u = (1, z), u' moments^-1 u = 1/size + the squared distance in W, and |moments| = size |W|.
        moments += np.diag(np.r_[0, np.full(p, 1e-15)])
        moments[:, :, 0, 0] = sizes
        inverse = np.linalg.inv(moments)
        least = 1 / np.sqrt(np.einsum("bkij,bkij->bk", inverse[:, :, 1:, 1:], inverse[:, :, 1:, 1:]).max(axis=1))
        inverse[:, :, 0, 0] -= 1 / sizes
        form = inverse[:, :, *upper] * np.where(upper[0] == upper[1], 1, 2)
        dof = sizes - self.lost
        constant = np.log(sizes) + p * np.log(dof) - np.linalg.slogdet(moments)[1]
        correct, remainder, z = np.zeros((batch, groups), int), np.ones(batch), z if held is None else z[held]
        for rows in row_blocks(len(z), width, least=64):
            scores, own = _each_row(form, _products(z[rows])), tested[:, :, rows]
            if leave_one_out:  # as in `quadratic_left_out`; only the row's own group changes
                indicator, a = own.astype(float), inflation(sizes)
                parts = np.stack([a, a * (dof - 1), constant + p * np.log1p(-1 / dof)], axis=1) @ indicator
                leverage = parts[:, 0] * np.einsum("bkn,bkn->bn", indicator, scores)
                left_out = parts[:, 2] - parts[:, 1] * leverage / (1 - leverage) - np.log1p(-leverage)
                remainder = np.minimum(remainder, 1 - leverage.max(axis=1))
            scores *= -dof[:, :, None]
            scores += constant[:, :, None]
            if leave_one_out:
                scores = np.where(own, left_out[:, None], scores)
            scores += 2 * offsets[:, :, None]
            correct += _hits(scores, own)
        return correct, least * remainder


def _products(z: np.ndarray) -> np.ndarray:
    """For each row z, a column that holds the upper triangle of (1, z)'(1, z)."""
    columns = np.vstack([np.ones(len(z)), z.T])
    products, start = np.empty((len(columns) * (len(columns) + 1) // 2, len(z))), 0
    for j, column in enumerate(columns):
        np.multiply(columns[j:], column, out=products[start : start + len(columns) - j])
        start += len(columns) - j
    return products


def _each_row(coefficients: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``coefficients @ rows`` as one matrix product: permutations x groups x rows."""
    return (coefficients.reshape(-1, len(rows)) @ rows).reshape(*coefficients.shape[:2], -1)


def _count(marks: np.ndarray) -> np.ndarray:
    """The true values along the last axis."""
    return np.bitwise_count(np.packbits(marks, -1)).sum(-1, int)


def _hits(scores: np.ndarray, members: np.ndarray) -> np.ndarray:
    """How many rows of each group score highest for it, under each permutation."""
    return _count(members & (scores == scores.max(axis=1, keepdims=True)))
