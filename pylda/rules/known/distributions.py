"""Populations whose densities scipy computes."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from pylda.core.populations import Population, even_uniforms

MOST_OUTCOMES = 500_000
# Below this, a log density that was computed as log(pdf) has lost its digits.
SUBNORMAL = -730.0
_TAIL = np.logspace(-12, -3, 10)
_TOWARD = 2.0 ** -np.arange(1, 60)


@dataclass(frozen=True, eq=False)
class Continuous(Population):
    """One continuous variable, whose support runs from `low` to `high`. A mixture has `components`."""

    source: Any
    low: float
    high: float
    components: tuple[Population, ...] = ()

    @property
    def dimension(self) -> int:
        return 1

    def log_density(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.where((self.low <= x) & (x <= self.high), self.source.logpdf(x), -np.inf)[:, 0]

    def underflows(self, x: np.ndarray, log_density: np.ndarray) -> np.ndarray:
        lost = (log_density < SUBNORMAL) & (self.low < x[:, 0]) & (x[:, 0] < self.high)
        if self.discrete:
            lost &= self.snap(x[:, 0]) == x[:, 0]
        if len(at := x[lost, 0]):
            with np.errstate(all="ignore"):
                plain = np.log(self.source.pmf(at) if self.discrete else self.source.pdf(at)) == log_density[lost]
            lost[lost] = plain & self._in_tails(at)
        return lost

    def _in_tails(self, x: np.ndarray) -> np.ndarray:
        """As opposed to a gap in the support, where the density is truly 0."""
        return ~((self._tails[0, 0] <= x) & (x <= self._tails[1, 0]))

    @cached_property
    def _tails(self) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.array([self.source.ppf(_TAIL), self.source.isf(_TAIL)])

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return self.source.ppf(even_uniforms(n, 1, rng))

    def landmarks(self) -> np.ndarray:
        return self._landmarks

    @cached_property
    def _landmarks(self) -> np.ndarray:
        with np.errstate(all="ignore"):
            body = self.source.ppf(np.linspace(0.01, 0.99, 50))
            ends, width = np.array([self.low, self.high]), body[-1] - body[0]
            found = [body, np.linspace(body[0], body[-1], 1025), *self._tails]
            found += [ends, np.nextafter(ends, [-np.inf, np.inf]), self.low + width * _TOWARD]
            found += [self.high - width * _TOWARD, np.linspace(self.low, self.high, 1025)]
        return np.concatenate(found + [part.landmarks() for part in self.components])

    def mass(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            below, above = self.source.cdf([lower, upper]), self.source.sf([lower, upper])
        return np.where(below[0] > 0.5, above[0] - above[1], below[1] - below[0])


class Angle(Continuous):
    """A periodic density, on the one turn from `low` to `high`. Its cdf gains 1 with every turn."""

    def landmarks(self) -> np.ndarray:
        wrapped = self.low + (self.source.ppf(np.linspace(1e-4, 1 - 1e-4, 50)) - self.low) % (self.high - self.low)
        return np.append(wrapped, np.linspace(self.low, self.high, 1025))

    def mass(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        return super().mass(lower.clip(self.low, self.high), upper.clip(self.low, self.high))


class Discrete(Continuous):
    """One discrete variable."""

    @property
    def discrete(self) -> bool:
        return True

    def log_density(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.source.logpmf(x[:, 0])

    def snap(self, x: np.ndarray) -> np.ndarray:
        return self._anchor + np.floor(x - self._anchor)

    @property
    def _listed(self) -> np.ndarray | None:
        """The values of a distribution that was given as a table."""
        return getattr(getattr(self.source, "dist", self.source), "xk", None)

    def _in_tails(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.full(len(x), self._listed is None and self.source.var() != 0)

    @cached_property
    def _anchor(self) -> float:
        """The fraction by which the possible values miss the integers."""
        return (self.low if np.isfinite(self.low) else self.source.ppf(0.5)) % 1

    @cached_property
    def _landmarks(self) -> np.ndarray:
        if self._listed is not None:
            return self._listed + (self.low - self._listed.min())
        # Quantiles are avoided: scipy finds those of a heavy tail by adding up every term.
        with np.errstate(all="ignore"):
            mean, sd = self.source.mean(), np.sqrt(self.source.var())
            steps = np.append(np.arange(-200, 201), sd * np.linspace(-8, 8, 129))
        near = (mean if np.isfinite(mean) else self.low) + steps
        found = np.concatenate([near, [self.low - 1, self.low, self.high, self.high + 1]])
        return self.snap(found[np.isfinite(found)])

    def mass(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        # Not every cdf of scipy's is flat between the possible values.
        ends = np.array([lower, upper])
        if self._listed is None:
            ends = self.snap(ends)
        with np.errstate(all="ignore"):
            return super().mass(*ends) + np.where(np.isfinite(lower), self.source.pmf(lower), 0)


@dataclass(frozen=True, eq=False)
class Joint(Population):
    """Several variables. `example` is a row that they can take."""

    source: Any
    example: np.ndarray

    @property
    def dimension(self) -> int:
        return len(self.example)

    @property
    def discrete(self) -> bool:
        return hasattr(self.source, "logpmf")

    def log_density(self, x: np.ndarray) -> np.ndarray:
        # Off its support, scipy raises or rounds, depending on the family.
        kind, inside = type(self.source).__name__, np.ones(len(x), bool)
        if self.discrete:
            inside = ((x >= 0) & (x % 1 == 0)).all(axis=1) & (x.sum(axis=1) == self.example.sum())
        elif kind == "vonmises_fisher_frozen":
            inside = np.isclose(np.linalg.norm(x, axis=1), 1)
        found, rows = np.full(len(x), -np.inf), x[inside]
        with np.errstate(all="ignore"):
            if len(rows) and self.discrete:
                found[inside] = self.source.logpmf(rows.astype(int))
            elif len(rows):
                found[inside] = self.source.logpdf(rows)
        return found

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return self.source.rvs(size=n, random_state=rng).astype(float)

    def outcomes(self) -> np.ndarray | None:
        """scipy's discrete vectors are counts with a fixed total, so these are its compositions."""
        bars = self.dimension - 1
        if not self.discrete or math.comb(places := int(self.example.sum()) + bars, bars) > MOST_OUTCOMES:
            return None
        at = np.fromiter(combinations(range(places), bars), np.dtype((float, (bars,))))
        return np.diff(at, prepend=-1, append=places) - 1


class Dirichlet(Joint):
    """Shares. scipy refuses a share of 0 whose parameter is below 1, and draws many such where they are merely tiny."""

    def log_density(self, x: np.ndarray) -> np.ndarray:
        from scipy.special import gammaln, xlogy

        alpha = self.source.alpha
        inside = (x >= 0).all(axis=1) & (abs(x.sum(axis=1) - 1) < 1e-6)
        shares = np.maximum(x, np.where(alpha < 1, np.finfo(float).smallest_subnormal, 0))
        return np.where(
            inside, xlogy(alpha - 1, shares).sum(axis=1) + gammaln(alpha.sum()) - gammaln(alpha).sum(), -np.inf
        )

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        # A gamma variable of shape a is one of shape a + 1 times U^(1/a), which cannot underflow in logs.
        alpha, size = self.source.alpha, (n, self.dimension)
        logs = np.log(rng.gamma(alpha + 1, size=size)) - rng.standard_exponential(size) / alpha
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        return shares / shares.sum(axis=1, keepdims=True)


class Compound(Joint):
    """The Dirichlet-multinomial, which scipy cannot draw from."""

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return rng.multinomial(int(self.example.sum()), rng.dirichlet(self.source.alpha, n)).astype(float)


class Student(Joint):
    """The multivariate t, drawn evenly."""

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        from scipy.special import chdtri, ndtri

        points, (values, axes) = even_uniforms(n, self.dimension + 1, rng), np.linalg.eigh(self.source.shape)
        scale = np.sqrt(self.source.df / chdtri(self.source.df, points[:, :1]))
        return self.source.loc + (ndtri(points[:, 1:]) * scale * np.sqrt(values.clip(0))) @ axes.T
