"""lda under many permutations of the labels at once.

The total scatter does not depend on the labels. Whitened by it, the within scatter is W = I - M'NM, for group means
M and sizes N. Woodbury's identity gives M W^-1 = Q'M with Q = (I - N MM')^-1, so a permutation costs its group sums
and a K x K inverse.
"""

from dataclasses import dataclass

import numpy as np

from pylda.numerics.blocks import in_parallel
from pylda.numerics.columns import Columns
from pylda.numerics.leave_one_out import LEAST_REMAINDER, inflation
from pylda.numerics.moments import group_moments
from pylda.numerics.whitening import squared_norms, whitening

# Each later group is handicapped by more than rounding, so that an exact tie goes to the first.
_HANDICAP = 1e-11
# Several arrays of permutations x groups x rows must stay in cache together.
_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Relabelling:
    """Rows `z`, whitened by their total scatter, and the parts of an lda that no permutation changes.

    While W keeps more than the share `floor` of the total scatter in every direction, a refit would drop no axis.
    """

    z: np.ndarray
    counts: np.ndarray
    prior: np.ndarray
    dof: float
    floor: float

    @classmethod
    def of(cls, x: Columns, counts: np.ndarray, prior: np.ndarray, dof: float, tol: float) -> "Relabelling | None":
        """None if refits might drop an axis that is small but not nil, which would then depend on the labels."""
        total = group_moments(x, np.zeros(x.shape[0], np.int8), 1)
        metric = whitening(total, 1, min(tol, 1e-10))
        floor = max(2 * tol**2 / metric.least_eigenvalue, LEAST_REMAINDER)
        if floor > 0.5 or metric.rank >= x.shape[0] - len(counts):
            return None
        z = metric.apply(x.block() - total.means)
        return cls(z - z.mean(axis=0), counts, prior, dof, floor)

    def correct(self, labels: np.ndarray, leave_one_out: bool) -> np.ndarray:
        """How many rows lda allocates correctly under each row of `labels`; -1 where that needs a literal refit."""
        pieces = np.array_split(labels, min(len(labels), -(-labels.size * len(self.counts) // _CELLS)))
        return np.concatenate(in_parallel(lambda piece: self._correct(piece, leave_one_out), pieces))

    def _correct(self, labels: np.ndarray, leave_one_out: bool) -> np.ndarray:
        (batch, n), groups, z = labels.shape, len(self.counts), self.z
        members = labels[:, None] == np.arange(groups, dtype=labels.dtype)[:, None]
        means = (members.reshape(-1, n).astype(float) @ z).reshape(batch, groups, -1) / self.counts[:, None]
        inner = means @ means.transpose(0, 2, 1)
        # The slight ridge keeps an exactly singular W from raising; it is then sent to a refit.
        q = np.linalg.inv(np.eye(groups) * (1 + 1e-14) - inner * self.counts)  # this is Q'
        # Q's eigenvalues are those of W^-1, or 1, so this bounds W's least eigenvalue from below.
        least = 1 / (np.einsum("bkk->b", q) - groups + 1)
        between = q @ inner
        lengths = np.einsum("bkk->bk", between)[:, :, None]
        cross = ((q @ means).reshape(batch * groups, -1) @ z.T).reshape(batch, groups, n)
        with np.errstate(divide="ignore", invalid="ignore"):
            offsets = (np.log(self.prior) - _HANDICAP * np.arange(groups))[:, None]
            if leave_one_out:
                scores, remainder = self._left_out(labels, members, means, between, cross)
                scores += offsets * (2 / (self.dof - 1))
                least = np.minimum(least, least * remainder)
            else:
                scores = np.add(cross, offsets / self.dof - lengths / 2, out=cross)
        members &= scores == scores.max(axis=1, keepdims=True)
        return np.where(
            least > self.floor, np.bitwise_count(np.packbits(members.reshape(batch, -1), 1)).sum(1, int), -1
        )

    def _left_out(
        self, labels: np.ndarray, members: np.ndarray, means: np.ndarray, between: np.ndarray, cross: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Minus the squared distances in W without each row, as in `linear_left_out`, and each least 1 - h."""
        (batch, groups, _), z = cross.shape, self.z
        own = members.astype(float)
        plain = ((means * self.counts[:, None]).reshape(batch * groups, -1) @ z.T).reshape(cross.shape)
        distance = np.einsum("bkk->bk", between)[:, :, None] - 2 * cross
        row = squared_norms(z) + np.einsum("bkn,bkn->bn", plain, cross)  # z'W^-1 z
        distance += row[:, None]
        length = np.einsum("bkn,bkn->bn", own, distance)
        along = between @ own
        along -= cross
        along += (row - np.einsum("bkn,bkn->bn", own, cross))[:, None]
        a = inflation(self.counts)
        gain = a[labels]
        remainder = 1 - gain * length
        along *= along
        along *= (gain / remainder)[:, None]
        distance += along
        # The row's own mean moves away from it, by the factor a.
        own *= (1 - a * a)[:, None]
        own -= 1
        distance *= own
        return distance, remainder.min(axis=1)
