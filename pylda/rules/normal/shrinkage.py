"""Exact leave-one-out for a covariance that is shrunk toward its diagonal.

Give each column a sum of squares of 1, so that the scatter is a correlation matrix R, and let A = (1 - s) R + s I.
Leaving out a row with residual z and pull c takes c z z' from R. The shrunk scatter then loses (1 - s) c z z', which
is of rank one, and E = s c diag(z^2), which is small. Conjugate gradients take care of E, for many rows at once.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pylda.core.blocks import in_parallel, row_blocks
from pylda.core.downdating import LEAST_REMAINDER, weighted_inflation
from pylda.core.moments import Moments, group_rows
from pylda.core.pooled import Pooled
from pylda.core.separate import Separate
from pylda.core.whitening import squared_norms

# The most by which a squared distance or a log determinant may be wrong, by bounds that are far from tight.
_DISTANCE_ERROR, _LOG_DET_ERROR = 1e-10, 1e-7
_MOST_ROUNDS = 50
# Work space for one batch of rows, in cells: small enough for the cache, as most steps are elementwise.
_BATCH = 2**16


@dataclass(frozen=True, eq=False)
class _Removal:
    """For each row: the factor `a` by which it then lies farther from its mean, its `pull`, and the new `divisor`."""

    a: np.ndarray
    pull: np.ndarray
    divisor: np.ndarray

    @classmethod
    def of(cls, moments: Moments, dof: float, codes: np.ndarray, weights: np.ndarray) -> "_Removal":
        """NaN marks a row that is nearly all of its group. The other rows' weights are scaled to average 1 again."""
        a = weighted_inflation(moments, codes, weights)
        return cls(a, a * weights, (dof - 1) * (moments.weights.sum() - weights) / (moments.total - 1))


class _Shrunk:
    """A = (1 - s) R + s I, for R = root'root."""

    def __init__(self, root: np.ndarray, s: float) -> None:
        self.root, self.s, self.wide = root, s, len(root) < root.shape[1] / 2
        cross = (1 - s) * (root @ root.T if self.wide else root.T @ root)
        self.cross = cross + s * np.eye(len(cross))

    @cached_property
    def _inverse(self) -> np.ndarray:
        """The inverse of A; if it is wide, the H for which that is (I - H'H)/s."""
        if not self.wide:
            return np.linalg.inv(self.cross)
        return (np.linalg.inv(np.linalg.cholesky(self.cross)) * (1 - self.s) ** 0.5) @ self.root

    def solve(self, rows: np.ndarray) -> np.ndarray:
        flat = rows.reshape(-1, rows.shape[-1])
        found = (flat - (flat @ self._inverse.T) @ self._inverse) / self.s if self.wide else flat @ self._inverse
        return found.reshape(rows.shape)

    def forms(self, d: np.ndarray, solved: np.ndarray, z: np.ndarray, pull: np.ndarray) -> np.ndarray:
        """d'M^-1 d for each row's shrunk scatter M and each of its steps d, given `solved`, which is A^-1 d.

        Steps are laid out as groups x rows x columns, and `solved` is overwritten. NaN marks rows without an answer.
        """
        s, pulled = self.s, self.solve(z)
        remainder = 1 - (1 - s) * pull * np.vecdot(pulled, z)
        gain = (1 - s) * pull / np.where(remainder > LEAST_REMAINDER / 100, remainder, np.nan)

        def downdated(vectors: np.ndarray, solved: np.ndarray) -> np.ndarray:
            """From A^-1 v to P^-1 v, for P = M + E (Sherman and Morrison)."""
            solved += (np.vecdot(vectors, pulled) * gain)[..., None] * pulled
            return solved

        # With F^2 = E and b = F P^-1 d, the form is d'P^-1 d + b'(I - F P^-1 F)^-1 b. The eigenvalues of
        # F P^-1 F are at most `top`, the largest share of a column's sum of squares that the row holds.
        f = z * np.sqrt(s * pull)[:, None]
        top = np.square(f).max(axis=1) / s
        slack = top / np.where(1 - top > LEAST_REMAINDER, 1 - top, np.nan)
        found = np.vecdot(d, downdated(d, solved)) + 0 * slack
        residual = np.multiply(solved, f, out=solved)
        direction, length = residual.copy(), np.vecdot(residual, residual)
        allowed = _DISTANCE_ERROR * found
        for _ in range(_MOST_ROUNDS):
            if not (unsettled := length * slack > allowed).any():
                break
            spread = f * direction
            image = downdated(spread, self.solve(spread))
            image *= f
            np.subtract(direction, image, out=image)
            step = length / np.where(unsettled, np.vecdot(direction, image), np.inf)
            found += step * length
            residual -= np.multiply(image, step[..., None], out=image)
            previous, length = length, np.vecdot(residual, residual)
            direction *= (length / np.where(unsettled, previous, np.inf))[..., None]
            direction += residual
        return np.where(length * slack > allowed, np.nan, found + length)

    def own_deviances(self, z: np.ndarray, pull: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """z'M^-1 z and log det M, for each row's shrunk scatter M. NaN marks rows without an answer."""
        lost = pull[:, None] * z * z
        usable = lost.max(axis=1) < 1 - LEAST_REMAINDER
        forms, log_dets = np.full((2, len(z)), np.nan)
        if not self.wide and usable.any():
            forms[usable], log_dets[usable] = self._by_series(z[usable], pull[usable], self.s * lost[usable])
        if len(rest := np.flatnonzero(usable & np.isnan(forms + log_dets))):
            found = in_parallel(lambda i: self._by_factoring(z[i], 1 - lost[i]), rest.tolist())
            forms[rest], log_dets[rest] = np.transpose(found)
        # So far M was A - E. The term of rank one follows by Sherman and Morrison.
        remainder = 1 - (1 - self.s) * pull * forms
        remainder[remainder < LEAST_REMAINDER / 100] = np.nan
        return forms / remainder, log_dets + np.log(remainder)

    @cached_property
    def _off_diagonal(self) -> tuple[np.ndarray, float]:
        """Of the inverse without its diagonal: the squares, and the spectral norm."""
        off = self._inverse - np.diag(self._inverse.diagonal())
        return off * off, np.abs(np.linalg.eigvalsh(off)).max()

    @cached_property
    def _log_det(self) -> float:
        return np.linalg.slogdet(self.cross).logabsdet

    def _by_series(self, z: np.ndarray, pull: np.ndarray, e: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For A - E. In a large group, the log determinant's series in E is exact after two terms; else NaN."""
        left = 1 - e * self._inverse.diagonal()
        scaled, (squares, norm) = e / left, self._off_diagonal
        second, top = np.vecdot(scaled @ squares, scaled), scaled.max(axis=1) * norm
        exact = second * top < 3 * _LOG_DET_ERROR * (1 - top)
        forms = np.full(len(z), np.nan)
        if exact.any():
            own, gain = z[exact], (1 - self.s) * pull[exact]
            full = self.forms(own[None], self.solve(own)[None], own, pull[exact])[0]
            forms[exact] = full / (1 + gain * full)
        return forms, self._log_det + np.log(left).sum(axis=1) - second / 2

    def _by_factoring(self, z: np.ndarray, variances: np.ndarray) -> tuple[float, float]:
        """For A - E, of one row, whose leaving out gives the columns these sums of squares."""
        s = self.s
        if self.wide:  # by Woodbury, with a matrix as small as the group
            scaled, y = self.root / np.sqrt(variances), z / np.sqrt(variances)
            matrix, vector = (1 - s) / s * (scaled @ scaled.T), scaled @ y
            matrix.flat[:: len(matrix) + 1] += 1
        else:
            matrix, vector = self.cross.copy(), z
            matrix.flat[:: len(matrix) + 1] -= s * (1 - variances)
        # With the vector as a border, the factor's last row is the solution. scipy could solve it, but its own BLAS
        # threads would fight with numpy's.
        bordered = np.full((len(matrix) + 1,) * 2, 1e300)
        bordered[:-1, :-1], bordered[-1, :-1], bordered[:-1, -1] = matrix, vector, vector
        factor = np.linalg.cholesky(bordered)
        form, log_det = np.square(factor[-1, :-1]).sum(), 2 * np.log(factor.diagonal()[:-1]).sum()
        if self.wide:
            return (y @ y - (1 - s) / s * form) / s, log_det + np.log(s * variances).sum()
        return form, log_det


def _batches(n: int, width: int) -> list[slice]:
    size = max(_BATCH // width, 16)
    return [slice(start, start + size) for start in range(0, n, size)]


class PooledLeftOut:
    """Leave-one-out log densities of a shrunk lda, whose `moments` have no column that is constant within groups."""

    def __init__(self, model: Pooled, moments: Moments) -> None:
        self._model, self._moments = model, moments
        self._shrunk = _Shrunk(moments.root * moments.unit, model.whitening.shrinkage)
        self._means = (moments.means - model.centre) * moments.unit
        self._solved_means = self._shrunk.solve(self._means)

    def __call__(self, x: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Rows by groups. `weights` are what each row takes with it. NaN marks the rows that need a refit."""
        found = np.empty((len(x), len(self._means)))
        for rows in _batches(len(x), self._means.size):
            own = codes[rows], np.arange(len(codes[rows]))
            removal = _Removal.of(self._moments, self._model.dof, codes[rows], weights[rows])
            z = np.ascontiguousarray((x[rows] - self._moments.means[own[0]]) * self._moments.unit)
            steps = (z + self._means[own[0]]) - self._means[:, None]
            solved = (self._shrunk.solve(z) + self._solved_means[own[0]]) - self._solved_means[:, None]
            forms = self._shrunk.forms(steps, solved, z, removal.pull)
            forms[own] *= removal.a**2
            found[rows] = (forms * removal.divisor).T / -2
        return found


class SeparateLeftOut:
    """Leave-one-out log densities of a shrunk qda, whose `moments` have no column that is constant within groups.

    In a group in which a column is constant, its variance is s times the pooled one, which every row moves.
    """

    def __init__(self, model: Separate, moments: Moments) -> None:
        self._model, self._moments, self._s = model, moments, model.whitenings[0].shrinkage
        self._groups = [moments.group(k) for k in range(len(moments.counts))]
        self._shrunk = [_Shrunk((own.root * own.unit)[:, ~own.constant], self._s) for own in self._groups]

    def __call__(self, x: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Rows by groups. `weights` are what each row takes with it. NaN marks the rows that need a refit."""
        model, moments = self._model, self._moments
        deviances = model.squared_distances(x) + model.log_dets
        if borrows := any(group.constant.any() for group in self._groups):
            dof = moments.total - len(moments.counts)
            removal = _Removal.of(moments, dof, codes, weights)
            left = moments.sums_of_squares - removal.pull[:, None] * (x - moments.means[codes]) ** 2
            left[~(left > LEAST_REMAINDER * moments.sums_of_squares)] = np.nan
            before, after = moments.normalised().sums_of_squares / dof, left / removal.divisor[:, None]
        for k, rows in enumerate(group_rows(codes, len(self._groups))):
            constant, borrowed = self._groups[k].constant, np.zeros(len(x))
            if borrows and constant.any():
                gaps = x[:, constant] - model.means[k, constant]
                borrowed = _independent(gaps, self._s * after[:, constant])
                deviances[:, k] += borrowed - _independent(gaps, self._s * before[constant])
            deviances[rows, k] = borrowed[rows]
            if not constant.all():
                for some in row_blocks(len(rows), 8 * x.shape[1]):
                    deviances[rows[some], k] += self._own(k, x[rows[some]], weights[rows[some]])
        return deviances / -2

    def _own(self, k: int, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """D^2 + log determinant of group k's own rows, in the columns that vary in it."""
        group = self._groups[k]
        removal = _Removal.of(group, self._model.dof[k], np.zeros(len(x), int), weights)
        z = np.ascontiguousarray(((x - group.means) * group.unit)[:, ~group.constant])
        forms, log_dets = self._shrunk[k].own_deviances(z, removal.pull)
        log_dets += np.log(group.sums_of_squares[~group.constant]).sum() - z.shape[1] * np.log(removal.divisor)
        return removal.a**2 * removal.divisor * forms + log_dets


def _independent(gaps: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """D^2 + log determinant, for independent columns."""
    return squared_norms(gaps / np.sqrt(variances)) + np.log(variances).sum(axis=-1)
