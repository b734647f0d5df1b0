"""scipy's distributions, read as populations."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pylda.core.populations import Normal, Population
from pylda.core.whitening import Whitening
from pylda.display import label
from pylda.errors import PyldaError, listing
from pylda.rules.kernel.model import Kernel
from pylda.rules.known.distributions import Angle, Compound, Continuous, Dirichlet, Discrete, Joint, Student

# Each group's scipy distribution. Those share no base class.
Densities: TypeAlias = Mapping[Any, object]


def read_densities(densities: object) -> tuple[pd.Index, tuple[Population, ...]]:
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


def read_levels(argument: str, names: list[Hashable]) -> pd.Index:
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
    components = tuple(_one_variable(part, name) for part in getattr(given, "components", ()))
    return (Discrete if discrete else Continuous)(given, support[0], support[1], components)


def _several_variables(given: Any) -> Population:
    from scipy import stats

    kind = type(given).__name__
    if kind == "multivariate_normal_frozen" and given.cov_object.rank == given.dim:
        return _normal(given.mean, np.linalg.cholesky(given.cov))
    if kind == "multivariate_t_frozen" and given.dim == 1:
        return Continuous(stats.t(given.df, given.loc.item(), np.sqrt(given.shape.item())), -np.inf, np.inf)
    if kind == "gaussian_kde" and not np.ptp(given.weights):
        group = _normal(given.dataset.mean(axis=1), np.linalg.cholesky(given.covariance) / given.factor)
        return Kernel(group, group.whitening.apply(given.dataset.T - group.mean), float(given.factor))
    if kind == "dirichlet_multinomial_frozen" and np.ndim(given.alpha) == 1:
        return Compound(given, np.eye(len(given.alpha))[0] * given.n)
    if kind == "dirichlet_frozen":
        return Dirichlet(given, given.mean())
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
    return Normal(mean.astype(float), Whitening(np.linalg.inv(factor).T, 2 * np.log(factor.diagonal()).sum(), 1.0))


@dataclass(frozen=True)
class _Renamed:
    """One of scipy's random variables, such as ``Normal()``, under the method names of its frozen distributions."""

    variable: Any

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.variable, {"sf": "ccdf", "ppf": "icdf", "isf": "iccdf", "var": "variance"}.get(name, name))
