"""scipy's distributions, read as populations."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from pylda.display import label
from pylda.errors import PyldaError, listing
from pylda.numerics.populations import Normal, Population, even_uniforms
from pylda.numerics.whitening import Whitening

MOST_OUTCOMES = 500_000
# Below this, a log density that was computed as log(pdf) has lost its digits.
SUBNORMAL = -730.0
_TAIL = np.logspace(-12, -3, 10)
_TOWARD = 2.0 ** -np.arange(1, 60)


def read_densities(densities: Any) -> tuple[pd.Index, tuple[Population, ...]]:
    """The groups, in the order given, and their populations."""
    if not isinstance(densities, Mapping | pd.Series):
        raise PyldaError(
            "densities must map each group to a scipy.stats distribution, as in {'a': norm(0, 1), 'b': norm(2, 1)}, "
            f"not be a {type(densities).__name__}"
        )
    levels = read_levels("densities", list(densities.keys()))
    if len(levels) < 2:
        raise PyldaError(f"densities must have at least two groups, not {len(levels)}")
    populations = tuple(_population(given, listing([name])) for name, given in densities.items())
    first = populations[0]
    for name, other in zip(levels, populations, strict=True):
        if other.dimension != first.dimension:
            raise PyldaError(
                f"the densities have different dimensions: {first.dimension} for {listing(levels[:1])}, "
                f"and {other.dimension} for {listing([name])}"
            )
        if other.discrete != first.discrete:
            raise PyldaError(
                f"of the densities for {listing([levels[0], name])}, one is discrete and one continuous: "
                "a probability cannot be compared with a density"
            )
    return levels, populations


def read_levels(argument: str, names: list[Any]) -> pd.Index:
    levels = pd.Index(names, tupleize_cols=False)
    if levels.hasnans:
        raise PyldaError(f"{argument} has a group whose name is missing")
    if len(set(map(label, levels))) < len(levels):
        raise PyldaError(f"{argument} has groups whose names read the same: {listing(levels)}")
    return levels


def _population(given: Any, name: str) -> Population:
    if not (hasattr(given, "logpdf") or hasattr(given, "logpmf")) or isinstance(given, type):
        raise PyldaError(f"the density of {name} must be a scipy.stats distribution, not a {type(given).__name__}")
    try:
        return _one_variable(given, name) if hasattr(given, "support") else _several_variables(given)
    except (TypeError, AttributeError):
        raise PyldaError(
            f"the density of {name} must be a distribution of a number or a vector, with its parameters given, "
            f"as in poisson(3), not a {type(given).__name__}"
        ) from None


def _one_variable(given: Any, name: str) -> Population:
    with np.errstate(all="ignore"):
        support = np.array(given.support(), float)
    if support.shape != (2,):
        raise PyldaError(f"the density of {name} has an array of parameters: give one distribution for each group")
    if not support[0] <= support[1]:
        raise PyldaError(f"the density of {name} has invalid parameters")
    family = getattr(given, "dist", given)
    if type(family).__name__ in ("norm_gen", "Normal", "StandardNormal"):
        sd = given.std() if hasattr(given, "std") else given.standard_deviation()
        return _normal(np.array([given.mean()], float), np.array([[sd]], float))
    if type(family).__name__ == "vonmises_gen" and np.isinf(support).all():
        scale = dict(zip(("kappa", "loc", "scale"), given.args, strict=False), **given.kwds).get("scale", 1)
        return Angle(given, -np.pi * scale, np.pi * scale)
    if hasattr(given, "icdf"):
        discrete = any(base.__name__ == "DiscreteDistribution" for base in type(given).__mro__)
        given = _Renamed(given)
    else:
        discrete = hasattr(given, "pmf")
    return (Counted if discrete else Measured)(given, *support)


def _several_variables(given: Any) -> Population:
    from scipy import stats

    kind = type(given).__name__
    if kind == "multivariate_normal_frozen" and given.cov_object.rank == given.dim:
        return _normal(given.mean, np.linalg.cholesky(given.cov))
    if kind == "multivariate_t_frozen" and given.dim == 1:
        return Measured(stats.t(given.df, given.loc.item(), np.sqrt(given.shape.item())), -np.inf, np.inf)
    if kind.endswith("_gen"):
        raise TypeError
    rows = given.rvs(size=2, random_state=0)
    if rows.ndim != 2 or rows.shape[1] < 2:
        raise TypeError
    return (Student if kind == "multivariate_t_frozen" else Joint)(given, rows[0])


def _normal(mean: np.ndarray, factor: np.ndarray) -> Normal:
    """From the covariance's lower triangular factor."""
    if not (np.isfinite(mean).all() and np.isfinite(factor).all()):
        raise PyldaError("densities has a normal distribution whose parameters are not finite")
    return Normal(mean.copy(), Whitening(np.linalg.inv(factor).T, 2 * np.log(factor.diagonal()).sum(), 1.0))


@dataclass(frozen=True)
class _Renamed:
    """One of scipy's random variables, such as ``Normal()``, under the method names of its frozen distributions."""

    variable: Any

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.variable, {"sf": "ccdf", "ppf": "icdf", "isf": "iccdf", "var": "variance"}.get(name, name))


@dataclass(frozen=True, eq=False)
class Measured(Population):
    """One continuous variable, whose support runs from `low` to `high`."""

    source: Any
    low: float
    high: float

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
        found += [_one_variable(part, "a component").landmarks() for part in getattr(self.source, "components", ())]
        return np.concatenate(found)

    def mass(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            below, above = self.source.cdf([lower, upper]), self.source.sf([lower, upper])
        return np.where(below[0] > 0.5, above[0] - above[1], below[1] - below[0])


class Angle(Measured):
    """A periodic density, on the one turn from `low` to `high`. Its cdf gains 1 with every turn."""

    def landmarks(self) -> np.ndarray:
        wrapped = self.low + (self.source.ppf(np.linspace(1e-4, 1 - 1e-4, 50)) - self.low) % (self.high - self.low)
        return np.append(wrapped, np.linspace(self.low, self.high, 1025))

    def mass(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        return super().mass(lower.clip(self.low, self.high), upper.clip(self.low, self.high))


class Counted(Measured):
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
        return np.full(len(x), self._listed is None)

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
        elif kind == "dirichlet_frozen":
            inside = ((x > 0) & (x <= 1) | (x == 0) & (self.source.alpha >= 1)).all(1) & (abs(x.sum(1) - 1) < 1e-9)
        elif kind == "vonmises_fisher_frozen":
            inside = np.isclose(np.linalg.norm(x, axis=1), 1)
        found, rows = np.full(len(x), -np.inf), x[inside]
        with np.errstate(all="ignore"):
            if len(rows) and self.discrete:
                found[inside] = self.source.logpmf(rows.astype(int))
            elif len(rows):
                found[inside] = self.source.logpdf(rows.T if kind == "dirichlet_frozen" else rows)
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


class Student(Joint):
    """The multivariate t, drawn evenly."""

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        from scipy.special import chdtri, ndtri

        points, (values, axes) = even_uniforms(n, self.dimension + 1, rng), np.linalg.eigh(self.source.shape)
        scale = np.sqrt(self.source.df / chdtri(self.source.df, points[:, :1]))
        return self.source.loc + (ndtri(points[:, 1:]) * scale * np.sqrt(values.clip(0))) @ axes.T
