"""Rules that need no sample: known densities, and stated cut points."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pylda.design import Blueprint
from pylda.display import Section, format_numbers, label
from pylda.errors import PyldaError
from pylda.models.arguments import read_cost, read_prior
from pylda.models.prediction import Groups
from pylda.models.rule import Rule
from pylda.numerics.distributions import SUBNORMAL
from pylda.numerics.linear import Pooled
from pylda.numerics.populations import Normal, Population
from pylda.rules.densities import read_densities, read_levels
from pylda.tables import labelled_table


def ml_rule(densities: Mapping[Any, Any], *, variables: Sequence[str] | str | None = None) -> "DensityRule":
    """The maximum likelihood rule: allocate a case to the group whose known density is highest there.

    Parameters
    ----------
    densities : dict
        Each group's `scipy.stats` distribution: continuous or discrete, of one variable or several. The groups keep
        this order, and a tie goes to the first.
    variables : str or list of str, optional
        Names by which `predict` finds the variables in a frame. By default it takes the columns in order.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> ml_rule({"narrow": norm(0, 1), "wide": norm(1, 2)}).regions().round(3)
       lower  upper   group
    0   -inf -1.848    wide
    1 -1.848  1.181  narrow
    2  1.181    inf    wide
    """
    return _density_rule("Maximum likelihood rule", densities, None, None, variables)


def bayes_rule(
    densities: Mapping[Any, Any], prior: Any, cost: Any = None, *, variables: Sequence[str] | str | None = None
) -> "DensityRule":
    """The Bayes rule for known densities: allocate a case to the group of least expected cost.

    Parameters
    ----------
    densities, variables
        As for `ml_rule`.
    prior : sequence, dict or Series
        In the order of `densities`, or by name.
    cost : matrix, DataFrame or nested dict, optional
        The cost of allocating a case of the row's group to the column's. By default all errors cost the same.

    Examples
    --------
    >>> from scipy.stats import poisson
    >>> rule = bayes_rule({"well": poisson(2), "ill": poisson(6)}, [0.9, 0.1], cost=[[0, 1], [5, 0]])
    >>> rule.predict([4, 5]).class_.tolist()
    ['well', 'ill']
    """
    return _density_rule("Bayes rule", densities, prior, cost, variables)


def _density_rule(title: str, densities: Any, prior: Any, cost: Any, variables: Any) -> "DensityRule":
    levels, populations = read_densities(densities)
    return DensityRule(
        densities=dict(densities),
        _title=title,
        _known=populations,
        _blueprint=_blueprint(variables, populations[0].dimension),
        _groups=Groups(levels, levels),
        _prior=np.full(len(levels), 1 / len(levels)) if prior is None else read_prior(prior, levels, levels),
        _cost=None if cost is None else read_cost(cost, levels, levels),
    )


def _blueprint(variables: Any, count: int) -> Blueprint:
    if variables is None:
        return Blueprint.for_variables(count)
    names = list(variables) if pd.api.types.is_list_like(variables, allow_sets=False) else [variables]
    if not all(isinstance(name, str) for name in names) or not len(names) == len(set(names)) == count:
        raise PyldaError(f"variables must be {count} distinct name{'s' * (count > 1)}, not {variables!r}")
    return Blueprint.for_variables(names)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DensityRule(Rule):
    """A rule from `ml_rule` or `bayes_rule`.

    Attributes
    ----------
    densities : dict
    prior : Series
    cost : DataFrame or None
    lev : list
    """

    densities: dict[Any, Any]
    _title: str
    _known: tuple[Population, ...]

    @property
    def _populations(self) -> tuple[Population, ...]:
        return self._known

    @cached_property
    def _linear(self) -> Pooled | None:
        """For normals with one covariance, the model whose linear scores are this rule's log densities."""
        normals = [population for population in self._known if isinstance(population, Normal)]
        if len(normals) < len(self._known):
            return None
        common = normals[0].whitening
        if not all(np.array_equal(normal.whitening.matrix, common.matrix) for normal in normals):
            return None
        return Pooled(np.ones(len(normals)), np.array([normal.mean for normal in normals]), common, np.inf)

    def _log_densities(self, x: np.ndarray) -> np.ndarray:
        if self._linear:
            return self._linear.log_densities(x)
        found = np.array([population.log_density(x) for population in self._known])
        top = found.max(axis=0)
        # One infinite density wins outright; two cannot be compared.
        poles = np.flatnonzero(np.isposinf(top))
        found[:, poles[np.isposinf(found[:, poles]).sum(axis=0) > 1]] = np.nan
        found[:, poles] = np.minimum(found[:, poles], 1e300)
        # Where every density is minute, one that underflowed might be the highest.
        faint = np.flatnonzero(top < SUBNORMAL)
        for population, row in zip(self._known, found[:, faint], strict=True):
            found[:, faint[population.underflows(x[faint], row)]] = np.nan
        return found.T

    @property
    def cost(self) -> pd.DataFrame | None:
        """The cost of allocating a case of the row's group to the column's, if one was given."""
        if self._cost is None:
            return None
        return labelled_table(self._cost.copy(), [self._groups.levels] * 2, ["true", "allocated"])

    def _sections(self) -> list[Section]:
        densities = pd.DataFrame({"density": list(map(_describe, self.densities.values()))}, self._groups.levels)
        sections = [Section(self._title, densities.assign(prior=self._prior))]
        if self.cost is not None:
            sections.append(Section("Costs:", self.cost))
        return sections + (region_sections(self) if self._known[0].dimension == 1 else [])


def _describe(distribution: Any) -> str:
    """A distribution as it was typed, or for several variables its family."""
    if hasattr(distribution, "args") and hasattr(distribution, "dist"):
        given = [("", value) for value in distribution.args] + [(f"{k}=", v) for k, v in distribution.kwds.items()]
        return f"{distribution.dist.name}({', '.join(key + format_numbers([value])[0] for key, value in given)})"
    if hasattr(distribution, "icdf"):
        return " ".join(str(distribution).split())
    return type(distribution).__name__.removesuffix("_frozen").removesuffix("_gen")


def region_sections(rule: Rule) -> list[Section]:
    regions = rule.regions()
    return [Section("Regions:", regions.set_axis(regions.index + 1), most_rows=60)]


def cutpoint_rule(cuts: Any, groups: Sequence[Any], *, variable: str | None = None) -> "CutpointRule":
    """Allocate by stated intervals of one variable.

    Parameters
    ----------
    cuts : number or increasing sequence
        As in R's ``cut``, a value equal to a cut point belongs to the interval on its left.
    groups : sequence
        The group of each interval, from left to right: one more than there are cuts. A group may recur.
    variable : str, optional
        The name by which `predict` finds the variable in a frame.

    Examples
    --------
    >>> cutpoint_rule([-2, 2], ["wide", "narrow", "wide"]).predict([-3, 2, 2.1]).class_.tolist()
    ['wide', 'narrow', 'wide']
    """
    try:
        points = np.array(cuts, float, ndmin=1)
    except (TypeError, ValueError):
        points = np.array([np.nan])
    if points.ndim != 1 or not np.isfinite(points).all() or (np.diff(points) <= 0).any():
        raise PyldaError(f"cuts must be finite numbers in increasing order, not {cuts!r:.80}")
    if not pd.api.types.is_list_like(groups) or isinstance(groups, Set | Mapping):
        raise PyldaError(f"groups must list the group of each interval from left to right, not {groups!r:.80}")
    names = list(groups)
    if len(names) != len(points) + 1:
        raise PyldaError(f"groups must have {len(points) + 1} entries, one more than cuts, not {len(names)}")
    spelt = [label(name) for name in names]
    codes, _ = pd.factorize(np.array(spelt, object))
    levels = read_levels("groups", [names[i] for i in np.unique(codes, return_index=True)[1]])
    changes = np.diff(codes) != 0
    return CutpointRule(
        _cuts=points[changes],
        _codes=codes[np.append(changes, True)],
        _blueprint=_blueprint(variable, 1),
        _groups=Groups(levels, levels),
        _prior=np.full(len(levels), 1 / len(levels)),
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CutpointRule(Rule):
    """A rule from `cutpoint_rule`. It has no densities, so its posteriors are 0 and 1."""

    _cuts: np.ndarray
    _codes: np.ndarray

    def _log_densities(self, x: np.ndarray) -> np.ndarray:
        chosen = self._codes[np.searchsorted(self._cuts, x[:, 0])]
        return np.where(chosen == np.arange(len(self._prior))[:, None], 0, -np.inf).T

    def _landmarks(self) -> np.ndarray:
        return np.concatenate([self._cuts, np.nextafter(self._cuts, np.inf), [-1, 1]])

    def regions(self) -> pd.DataFrame:
        """The intervals as they were stated, neighbours of one group joined."""
        ends = np.concatenate([[-np.inf], self._cuts, [np.inf]])
        return pd.DataFrame({"lower": ends[:-1], "upper": ends[1:], "group": self._groups.categorical(self._codes)})

    def _sections(self) -> list[Section]:
        return [Section("Cut-point rule", ""), *region_sections(self)]
