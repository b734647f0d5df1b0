"""Gaussian kernel density estimates, and the same with each row left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pylda.core.blocks import in_parallel
from pylda.core.columns import Columns
from pylda.core.downdating import remaining_share
from pylda.core.model import Model
from pylda.core.moments import group_rows
from pylda.core.populations import Normal, Population, even_uniforms, normal_mass
from pylda.core.separate import Separate
from pylda.core.whitening import squared_norms
from pylda.methods.tuning import Tuning
from pylda.rules.kernel.bandwidth import MULTIPLES, BandwidthChoice

# Rows meet centres in tiles that stay in cache from the product to the sum.
_TILE_CELLS, _TILE_CENTRES = 2**16, 2**11
_TASK_CELLS, _MOST_TASKS = 2**18, 32
# exp is slow where its result is subnormal, and such terms count for nothing.
_FLOOR = -700.0


def bandwidth_factor(bandwidth: float | str, n: int, p: int) -> float:
    """The kernel's standard deviation over the group's, in every direction: as given, or Scott's or Silverman's."""
    if not isinstance(bandwidth, str):
        return bandwidth
    return (n if bandwidth == "scott" else n * (p + 2) / 4) ** (-1 / (p + 4))


@dataclass(frozen=True, eq=False)
class Kernel(Population):
    """The mean of normal kernels on a group's rows. `group` is the normal fitted to those rows, `whitened` by it."""

    group: Normal
    whitened: np.ndarray
    bandwidth: float | str
    multiple: float = 1.0  # of the factor that `bandwidth` gives

    @property
    def dimension(self) -> int:
        return self.group.dimension

    @property
    def factor(self) -> float:
        return self.multiple * bandwidth_factor(self.bandwidth, *self.whitened.shape)

    @cached_property
    def _centres(self) -> np.ndarray:
        """A column (c, -|c|^2/2, 1) for each centre, so that (z, 1, -|z|^2/2) times it is -|z - c|^2/2."""
        return np.vstack([self.whitened.T, squared_norms(self.whitened) / -2, np.ones(len(self.whitened))])

    def _lifted(self, x: np.ndarray) -> np.ndarray:
        z = self.group.whitening.apply(x - self.group.mean)
        return np.column_stack([z, np.ones(len(z)), squared_norms(z) / -2])

    def _log_constant(self, n: int, factor: float) -> float:
        return np.log(n) + self.group.whitening.log_det / 2 + self.dimension * np.log(factor * np.sqrt(2 * np.pi))

    def log_density(self, x: np.ndarray) -> np.ndarray:
        n, lifted = len(self.whitened), self._lifted(x) / self.factor**2
        sums, ones = np.zeros(len(x)), np.ones(min(n, _TILE_CENTRES))
        for centres in _spans(n, _TILE_CENTRES):
            for rows in _spans(len(x), _TILE_CELLS // len(ones)):
                tile = lifted[rows] @ self._centres[:, centres]
                sums[rows] += np.exp(np.maximum(tile, _FLOOR, out=tile), out=tile) @ ones[: tile.shape[1]]
        found = np.log(sums)
        far = np.flatnonzero(~(found > _FLOOR + 100))
        for rows in _spans(len(far), _TILE_CELLS // n):
            found[far[rows]] = _log_sum_exp(lifted[far[rows]] @ self._centres)
        return found - self._log_constant(n, self.factor)

    def under_each_multiple(self, x: np.ndarray) -> np.ndarray:
        """The log densities with each of `MULTIPLES` of its factor, a row each."""
        n, factors, found = len(self.whitened), self.factor * MULTIPLES, np.empty((len(MULTIPLES), len(x)))
        for rows in _spans(len(x), _TILE_CELLS // n):
            tile = self._lifted(x[rows]) @ self._centres
            top = tile.max(axis=1)
            terms = np.exp(np.maximum((tile - top[:, None]) / factors[0] ** 2, _FLOOR / 2))
            for at, factor in enumerate(factors):
                found[at, rows] = np.log(terms.sum(axis=1)) + top / factor**2 - self._log_constant(n, factor)
                np.maximum(np.square(terms, out=terms), 1e-150, out=terms)  # for the next, of half the variance
        return found

    def left_out(self, x: np.ndarray, tol: float) -> np.ndarray:
        """The log density at each of the group's own rows, as estimated without it: no kernel, covariance or count.

        Taking a*z*z' from the scatter adds a(d.z)^2 / ((n-1)(1-h)) to each squared distance |d|^2 (Sherman-Morrison).
        NaN marks a row without which the covariance may be singular.
        """
        (n, p), lifted = self.whitened.shape, self._lifted(x)
        factor = self.multiple * bandwidth_factor(self.bandwidth, n - 1, p) * np.sqrt((n - 1) / (n - 2))
        gain, lengths = n / (n - 1) ** 2, -2 * lifted[:, -1]
        remainder = remaining_share(gain * lengths, self.group.whitening.least_eigenvalue, tol)
        along = np.column_stack([lifted[:, :p], np.zeros(len(x)), -lengths])
        along *= np.sqrt(gain / (2 * remainder))[:, None] / factor
        lifted /= factor**2
        found = np.empty(len(x))
        for rows in _spans(len(x), _TILE_CELLS // n):
            tile, extra = lifted[rows] @ self._centres, along[rows] @ self._centres
            tile -= np.square(extra, out=extra)
            tile[np.arange(len(tile)), tile.argmax(axis=1)] = -np.inf  # the row itself, or one of its duplicates
            found[rows] = _log_sum_exp(tile)
        return found - np.log(remainder) / 2 - self._log_constant(n - 1, factor)

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        from scipy.special import ndtri

        points = even_uniforms(n, self.dimension + 1, rng)
        z = self.whitened[(points[:, 0] * len(self.whitened)).astype(int)] + self.factor * ndtri(points[:, 1:])
        return z @ self.group.root + self.group.mean

    def landmarks(self) -> np.ndarray:
        step = self.factor / 4
        near = np.unique(np.unique(np.round(self.whitened / step))[:, None] + np.arange(-24, 25))
        return self.group.mean + near * step * self.group.root.item()

    def mass(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        centres, width = self.group.mean + self.whitened[:, 0] * self.group.root.item(), self.factor * self.group.sd
        intervals = zip(lower, upper, strict=True)
        return np.array([normal_mass((a - centres) / width, (b - centres) / width).mean() for a, b in intervals])


@dataclass(frozen=True, eq=False)
class Kernels(Model):
    """Each group's kernel estimate, and the `normals` that give the kernels their shapes.

    The log densities are `weight` times the estimates', plus `offsets`. `choice` records the search, if there was one.
    """

    kernels: tuple[Kernel, ...]
    normals: Separate
    weight: float = 1.0
    offsets: np.ndarray | float = 0.0
    choice: BandwidthChoice | None = None

    gives_rows_away = True

    @classmethod
    def of(cls, normals: Separate, x: Columns, codes: np.ndarray, bandwidth: float | str) -> "Kernels":
        """From the rows to which `normals` was fitted."""
        groups = zip(normals.populations(), group_rows(codes, len(normals.counts)), strict=True)
        kernels = (Kernel(own, own.whitening.apply(x.block(rows) - own.mean), bandwidth) for own, rows in groups)
        return cls(tuple(kernels), normals)

    def under(self, choice: BandwidthChoice) -> Self:
        kernels = tuple(replace(kernel, multiple=MULTIPLES[choice.chosen]) for kernel in self.kernels)
        return replace(self, kernels=kernels, weight=choice.weight, offsets=choice.offsets, choice=choice)

    def under_each_multiple(self, x: np.ndarray) -> np.ndarray:
        """Log densities as multiples x rows x groups."""
        found = np.full((len(MULTIPLES), len(x), len(self.kernels)), -np.inf)
        for k in np.flatnonzero(self.normals.counts):
            found[..., k] = self.kernels[k].under_each_multiple(x)
        return found

    def tuning(self) -> Tuning | None:
        return self.choice.tuning(self.weight) if self.choice else None

    def tempered(self, factor: float, held_out: tuple[float, float] | None = None) -> Self:
        choice = replace(self.choice, held_out=held_out) if self.choice and held_out else self.choice
        return replace(self, weight=self.weight * factor, offsets=self.offsets * factor, choice=choice)

    def populations(self) -> Sequence[Population]:
        return self.kernels

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        return self.left_out(x, np.full(len(x), -1), 0)

    def left_out(self, x: np.ndarray, codes: np.ndarray, tol: float) -> np.ndarray:
        """The log densities of fitted rows, each left out of its group. A new row has the code -1."""
        found = np.full((len(self.kernels), len(x)), -np.inf)

        def fill(rows: slice) -> None:
            for k in np.flatnonzero(self.normals.counts):
                if (own := codes[rows] == k).any():
                    found[k, rows][own] = self.kernels[k].left_out(x[rows][own], tol)
                found[k, rows][~own] = self.kernels[k].log_density(x[rows][~own])

        size = max(64, -(-len(x) // _MOST_TASKS), _TASK_CELLS // self.normals.counts.sum())
        in_parallel(fill, _spans(len(x), size))
        return found.T * self.weight + self.offsets


def _spans(n: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, n, size)]


def _log_sum_exp(tile: np.ndarray) -> np.ndarray:
    """Along each row, overwriting it."""
    top = tile.max(axis=1)
    tile -= top[:, None]
    return top + np.log(np.exp(np.maximum(tile, _FLOOR, out=tile), out=tile).sum(axis=1))
