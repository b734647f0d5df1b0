"""The true densities against which rules are judged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pylda.core.populations import Population
from pylda.errors import PyldaError, listing
from pylda.fitting.rule import Rule
from pylda.inputs.labels import match_labels
from pylda.rules.known.densities import read_densities


@dataclass(frozen=True, eq=False)
class Truth:
    """The groups that cases come from, and their populations. If `fitted`, those are a rule's own estimates."""

    levels: pd.Index
    populations: Sequence[Population]
    fitted: bool = False


def read_truth(densities: object, *rules: Rule) -> Truth:
    """The given densities, or else the rules' own, which must agree. Known ones go before fitted ones."""
    if densities is not None:
        return Truth(*read_densities(densities))
    having = [rule for rule in rules if rule.model.populations() is not None]
    known = [rule for rule in having if not rule.learnt]
    truths = [Truth(rule.groups.levels, rule.model.populations() or (), not known) for rule in known or having]
    if not truths:
        raise PyldaError(
            "these rules have no densities of their own: give the true ones as densities"
            if len(rules) > 1
            else "this rule has no densities of its own: give the true ones, as in misclassification(rule, densities)"
        )
    if not all(_same(truths[0], other) for other in truths[1:]):
        raise PyldaError("the rules have different densities of their own: give the true ones as densities")
    return truths[0]


def _same(a: Truth, b: Truth) -> bool:
    """Whether the densities agree, as judged on points from both."""
    positions = match_labels(a.levels, b.levels)
    if sorted(positions) != list(range(len(b.levels))) or a.populations[0].dimension != b.populations[0].dimension:
        return False
    rng = np.random.default_rng(0)
    for one, other in zip(a.populations, (b.populations[position] for position in positions), strict=True):
        points = np.vstack([one.draw(64, rng), other.draw(64, rng)])
        if not np.allclose(one.log_density(points), other.log_density(points), rtol=0, atol=1e-8):
            return False
    return True


def match_groups(rule: Rule, truth: Truth) -> list[int]:
    """Check that the rule applies to cases from these populations, and find its groups among theirs."""
    positions, first = match_labels(rule.groups.levels, truth.levels), truth.populations[0]
    if len(absent := rule.groups.levels[np.less(positions, 0)]):
        raise PyldaError(f"densities has no entry for {listing(absent)}: its groups are {listing(truth.levels)}")
    if first.dimension != len(names := rule.blueprint.columns):
        raise PyldaError(
            f"the densities have dimension {first.dimension}, but the rule has {len(names)}: {listing(names)}"
        )
    if (own := rule.model.populations()) and own[0].discrete and not first.discrete:
        raise PyldaError("the rule is for discrete variables, so it allocates no case from continuous densities")
    return positions
