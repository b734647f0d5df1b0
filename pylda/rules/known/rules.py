"""Rules that need no sample: known densities, and stated cut points."""

from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pylda.core.decision import PriorAndCost
from pylda.core.model import Model
from pylda.core.pooled import Pooled
from pylda.core.populations import Normal, Population
from pylda.data import Blueprint, Groups
from pylda.display import INTERNAL, ResultFrame, Section, format_numbers, label
from pylda.errors import PyldaError, counted
from pylda.fitting.arguments import Cost, Prior, read_cost, read_prior
from pylda.fitting.rule import Rule
from pylda.rules.known.densities import Densities, read_densities, read_levels
from pylda.rules.known.distributions import SUBNORMAL
from pylda.tables import labelled_table


def ml_rule(densities: Densities, *, variables: Sequence[str] | str | None = None) -> "DensityRule":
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
    densities: Densities, prior: Prior, cost: Cost = None, *, variables: Sequence[str] | str | None = None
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


def _density_rule(
    title: str, densities: Densities, prior: Prior, cost: Cost, variables: Sequence[str] | None
) -> "DensityRule":
    levels, populations = read_densities(densities)
    return DensityRule(
        densities=dict(densities),
        title=title,
        model=Known(populations),
        blueprint=_blueprint(variables, populations[0].dimension),
        groups=Groups(levels, levels),
        prior_and_cost=PriorAndCost(
            read_prior("equal" if prior is None else prior, levels, levels),
            None if cost is None else read_cost(cost, levels, levels),
        ),
    )


def _blueprint(variables: Sequence[str] | None, count: int) -> Blueprint:
    if variables is None:
        return Blueprint.for_variables(count)
    names = list(variables) if pd.api.types.is_list_like(variables, allow_sets=False) else [variables]
    if not all(isinstance(name, str) for name in names) or not len(names) == len(set(names)) == count:
        raise PyldaError(f"variables must be {counted(count, 'distinct name')}, not {variables!r}")
    return Blueprint.for_variables(names)


@dataclass(frozen=True, eq=False)
class Known(Model):
    """Distributions that were given, not estimated."""

    known: tuple[Population, ...]

    def populations(self) -> tuple[Population, ...]:
        return self.known

    def linear_form(self) -> Pooled | None:
        return self._linear

    @cached_property
    def _linear(self) -> Pooled | None:
        """For normals with one covariance, the model whose linear scores are this rule's log densities."""
        normals = [population for population in self.known if isinstance(population, Normal)]
        if len(normals) < len(self.known):
            return None
        common = normals[0].whitening
        if not all(np.array_equal(normal.whitening.matrix, common.matrix) for normal in normals):
            return None
        return Pooled(np.ones(len(normals)), np.array([normal.mean for normal in normals]), common, np.inf)

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        if self._linear:
            return self._linear.log_densities(x)
        found = np.array([population.log_density(x) for population in self.known])
        top = found.max(axis=0)
        # One infinite density wins outright; two cannot be compared.
        poles = np.flatnonzero(np.isposinf(top))
        found[:, poles[np.isposinf(found[:, poles]).sum(axis=0) > 1]] = np.nan
        found[:, poles] = np.minimum(found[:, poles], 1e300)
        # Where every density is minute, one that underflowed might be the highest.
        faint = np.flatnonzero(top < SUBNORMAL)
        for population, row in zip(self.known, found[:, faint], strict=True):
            found[:, faint[population.underflows(x[faint], row)]] = np.nan
        return found.T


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

    densities: dict[Hashable, object]
    title: str = field(metadata=INTERNAL)

    @property
    def cost(self) -> pd.DataFrame | None:
        """The cost of allocating a case of the row's group to the column's, if one was given."""
        if self.prior_and_cost.cost is None:
            return None
        return labelled_table(self.prior_and_cost.cost.copy(), [self.groups.levels] * 2, ["true", "allocated"])

    def _sections(self) -> list[Section]:
        densities = pd.DataFrame({"density": list(map(_describe, self.densities.values()))}, self.groups.levels)
        sections = [Section(self.title, densities.assign(prior=self.prior_and_cost.prior))]
        if self.cost is not None:
            sections.append(Section("Costs:", self.cost))
        return sections + (region_sections(self) if len(self.blueprint.columns) == 1 else [])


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


def cutpoint_rule(
    cuts: float | Sequence[float] | np.ndarray, groups: Sequence[Hashable], *, variable: str | None = None
) -> "CutpointRule":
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
        model=Cuts(points[changes], codes[np.append(changes, True)]),
        blueprint=_blueprint(variable, 1),
        groups=Groups(levels, levels),
        prior_and_cost=PriorAndCost(read_prior("equal", levels, levels)),
    )


@dataclass(frozen=True, eq=False)
class Cuts(Model):
    """Increasing cut points, and the group of each interval."""

    points: np.ndarray
    codes: np.ndarray

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        chosen = self.codes[np.searchsorted(self.points, x[:, 0])]
        return np.where(chosen == np.arange(self.codes.max() + 1)[:, None], 0, -np.inf).T

    def landmarks(self) -> np.ndarray:
        return np.concatenate([self.points, np.nextafter(self.points, np.inf), [-1, 1]])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CutpointRule(Rule):
    """A rule from `cutpoint_rule`. It has no densities, so its posteriors are 0 and 1."""

    model: Cuts = field(metadata=INTERNAL)

    def regions(self) -> ResultFrame:
        """The intervals as they were stated, neighbours of one group joined."""
        ends = np.concatenate([[-np.inf], self.model.points, [np.inf]])
        return ResultFrame({"lower": ends[:-1], "upper": ends[1:], "group": self.groups.categorical(self.model.codes)})

    def _sections(self) -> list[Section]:
        return [Section("Cut-point rule", ""), *region_sections(self)]
