"""The rules that need no sample, as JSON: scipy's distributions by name and parameters, and cut points."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from pylda.core.decision import PriorAndCost
from pylda.data import Blueprint, Groups
from pylda.errors import PyldaError, listing
from pylda.export.saving.fields import Fields, Object, matrix, vector
from pylda.export.saving.plain import plain_fields, read_plain, read_plain_fields
from pylda.rules.known.densities import read_densities
from pylda.rules.known.rules import CutpointRule, Cuts, DensityRule, Known

TITLES = {"ml_rule": "Maximum likelihood rule", "bayes_rule": "Bayes rule"}
# The families of several variables, and the attributes that are their arguments.
_JOINT = {
    "multivariate_normal": ("mean", "cov"),
    "multivariate_t": ("loc", "shape", "df"),
    "multinomial": ("n", "p"),
    "dirichlet": ("alpha",),
    "dirichlet_multinomial": ("alpha", "n"),
}


def density_fields(rule: DensityRule) -> Object:
    cost = rule.prior_and_cost.cost
    return {
        "densities": [_distribution_fields(group, given) for group, given in rule.densities.items()],
        "cost": None if cost is None else matrix(cost),
    }


def _family(name: str) -> Any:
    """scipy's family of this name, or None. No other name of `scipy.stats` can be reached."""
    from scipy import stats

    found = vars(stats).get(name)
    return found if name in _JOINT or isinstance(found, stats.rv_continuous | stats.rv_discrete) else None


def _distribution_fields(group: Hashable, given: Any) -> Object:
    from scipy.stats.distributions import rv_frozen

    name = type(given).__name__.removesuffix("_frozen")
    if isinstance(given, rv_frozen) and type(given.dist) is type(_family(given.dist.name)):
        name, arguments, keywords = given.dist.name, list(given.args), given.kwds
    elif name in _JOINT and type(given).__module__.startswith("scipy."):
        arguments, keywords = [], {each: getattr(given, each) for each in _JOINT[name]}
        if name == "multivariate_normal" and given.cov_object.rank < given.dim:
            keywords["allow_singular"] = True
    else:
        raise PyldaError(
            f"Cannot save the density of {listing([group])}, a {name}. A file holds scipy.stats' named families with "
            f"their parameters: those of one variable, such as norm(0, 1), and {', '.join(_JOINT)}"
        )
    return {"family": name, **plain_fields({"arguments": arguments}), "keywords": plain_fields(keywords)}


def read_density_rule(
    saved: Fields, title: str, blueprint: Blueprint, groups: Groups, prior: np.ndarray
) -> DensityRule:
    densities, count = {}, len(groups.levels)
    for group, part in zip(groups.levels, saved.parts("densities", count), strict=True):
        if (family := _family(part.of_type("family", str))) is None:
            raise part.wrong("family", "a distribution that the installed scipy.stats has")
        densities[group] = family(
            *map(read_plain, part.of_type("arguments", list)), **read_plain_fields(part.part("keywords"))
        )
    populations = read_densities(densities)[1]
    if populations[0].dimension != len(blueprint.columns):
        raise saved.wrong("densities", "of as many variables as the design has")
    prior_and_cost = PriorAndCost(prior, saved.matrix("cost", count, count) if "cost" in saved else None)
    return DensityRule(
        densities=densities,
        title=title,
        model=Known(populations),
        blueprint=blueprint,
        groups=groups,
        prior_and_cost=prior_and_cost,
    )


def cutpoint_fields(rule: CutpointRule) -> Object:
    return {"cuts": vector(rule.model.points), "groups": vector(rule.model.codes)}


def read_cutpoint_rule(saved: Fields, blueprint: Blueprint, groups: Groups, prior: np.ndarray) -> CutpointRule:
    codes = saved.positions("groups", len(prior))
    model = Cuts(saved.vector("cuts", len(codes) - 1), codes)
    return CutpointRule(model=model, blueprint=blueprint, groups=groups, prior_and_cost=PriorAndCost(prior))
