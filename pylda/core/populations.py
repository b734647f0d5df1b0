"""A group's distribution, known or fitted, as error rates, regions and plots need it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pylda.core.whitening import Whitening

# Beyond this many dimensions, Sobol points cost more than they gain.
_MOST_SOBOL = 64


class Population(ABC):
    """A distribution of rows of `dimension` numbers. `landmarks`, `mass` and `snap` are for one variable only."""

    @property
    @abstractmethod
    def dimension(self) -> int: ...

    @property
    def discrete(self) -> bool:
        return False

    @abstractmethod
    def log_density(self, x: np.ndarray) -> np.ndarray:
        """The normalised log density, or log probability if discrete, of each row. `x` is left as it is."""

    @abstractmethod
    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """`n` rows, a power of two. Each has this distribution, but together they may cover it evenly."""

    def landmarks(self) -> np.ndarray:
        """Points close enough together that the density has no feature between two of them."""
        raise NotImplementedError

    def mass(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """The probability of each closed interval."""
        raise NotImplementedError

    def snap(self, x: np.ndarray) -> np.ndarray:
        """For a discrete variable, the points of its lattice at or below these."""
        raise NotImplementedError

    def outcomes(self) -> np.ndarray | None:
        """Every row that several discrete variables can take, if there are few enough to list."""
        return None

    def underflows(self, x: np.ndarray, log_density: np.ndarray) -> np.ndarray:
        """Which rows have a density too small for `log_density` to have got right."""
        return np.zeros(len(x), bool)


def even_uniforms(n: int, dimension: int, rng: np.random.Generator) -> np.ndarray:
    """Scrambled Sobol points, strictly inside the unit cube."""
    from scipy.stats import qmc

    points = qmc.Sobol(dimension, seed=rng).random(n) if dimension <= _MOST_SOBOL else rng.random((n, dimension))
    return np.clip(points, 2.0**-32, 1 - 2.0**-32, out=points)


def normal_mass(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """The standard normal probability of each interval, accurate in both tails."""
    from scipy.special import ndtr

    side = np.where(lower > 0, -1, 1)
    return side * (ndtr(side * upper) - ndtr(side * lower))


@dataclass(frozen=True, eq=False)
class Normal(Population):
    """The normal distribution whose covariance `whitening` whitens."""

    mean: np.ndarray
    whitening: Whitening

    @property
    def dimension(self) -> int:
        return len(self.mean)

    @cached_property
    def root(self) -> np.ndarray:
        """A rank x p matrix that undoes the whitening: root'root is the covariance."""
        matrix = self.whitening.coefficients(np.eye(self.whitening.rank))
        unit = np.linalg.norm(matrix, axis=1)  # so that units do not decide the rank
        unit[unit == 0] = 1
        return np.linalg.pinv(matrix / unit[:, None]) / unit

    @property
    def sd(self) -> float:
        return 1 / abs(self.whitening.matrix.item())

    def log_density(self, x: np.ndarray) -> np.ndarray:
        constant = self.whitening.log_det + self.whitening.rank * np.log(2 * np.pi)
        return (self.whitening.squared_lengths(x - self.mean) + constant) / -2

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        from scipy.special import ndtri

        return ndtri(even_uniforms(n, len(self.root), rng)) @ self.root + self.mean

    def landmarks(self) -> np.ndarray:
        return self.mean + self.sd * np.linspace(-8, 8, 129)

    def mass(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        return normal_mass((lower - self.mean) / self.sd, (upper - self.mean) / self.sd)
