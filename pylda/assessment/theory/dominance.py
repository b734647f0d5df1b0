"""Which of several rules is better, whatever the priors and costs."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeVar

import numpy as np

from pylda.assessment.fitted import check_rule
from pylda.assessment.theory.probabilities import allocation_probabilities, read_draws
from pylda.assessment.theory.truth import read_truth
from pylda.errors import PyldaError, listing
from pylda.fitting.rule import Rule
from pylda.inputs.arguments import Seed, read_seed
from pylda.rules.known.densities import Densities

Name = TypeVar("Name")
Verdict = Literal["better", "worse", "equal", "incomparable"]

# A difference counts if it exceeds rounding, and this many of its standard errors.
_ROUNDING, _STANDARD_ERRORS = 1e-10, 5


def compare_rules(
    a: Rule, b: Rule, densities: Densities | None = None, *, n: int | None = None, seed: Seed = None
) -> Verdict:
    """Say whether `a` is ``"better"`` than `b`, ``"worse"``, ``"equal"`` or ``"incomparable"``.

    A rule is better if no group's probability of correct allocation is lower under it, and one is higher.

    Parameters
    ----------
    a, b : Rule
    densities : dict, optional
        The true densities. By default the rules' own, which must then agree; known ones go before fitted ones.
    n, seed
        As for `misclassification`. Simulated probabilities within five standard errors count as equal.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> from pylda import cutpoint_rule, ml_rule
    >>> best = ml_rule({"a": norm(0, 1), "b": norm(2, 1)})
    >>> compare_rules(best, cutpoint_rule(1.5, ["a", "b"]))
    'incomparable'
    >>> compare_rules(best, cutpoint_rule([0, 1, 2], ["a", "b", "a", "b"]))
    'better'
    """
    (first, second), n = _correct("compare_rules", [a, b], densities, n, seed)
    return _verdict(first, second, n)


def admissible(
    rules: Mapping[Name, Rule], densities: Densities | None = None, *, n: int | None = None, seed: Seed = None
) -> list[Name]:
    """The names of the rules than which no other one given is better, in the order given.

    Parameters
    ----------
    rules : dict
        Rules by name.
    densities, n, seed
        As for `compare_rules`.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> from pylda import cutpoint_rule, ml_rule
    >>> best = ml_rule({"a": norm(0, 1), "b": norm(2, 1)})
    >>> admissible({"ml": best, "shifted": cutpoint_rule(0, ["a", "b"]), "reversed": cutpoint_rule(1, ["b", "a"])})
    ['ml', 'shifted']
    """
    if not isinstance(rules, Mapping) or not rules:
        raise PyldaError("admissible needs a dict of rules by name, as in {'linear': fit, 'kernel': rule}")
    correct, n = _correct("admissible", list(rules.values()), densities, n, seed)
    beaten = [any(_verdict(other, own, n) == "better" for other in correct) for own in correct]
    return [name for name, lost in zip(rules, beaten, strict=True) if not lost]


def _correct(
    function: str, rules: Sequence[Rule], densities: Densities | None, n: int | None, seed: Seed
) -> tuple[list[np.ndarray], int]:
    """Each rule's replicates of the diagonal, and their draws. All rules meet the same, so differences are precise."""
    rules = [check_rule(function, rule) for rule in rules]
    named = [list(rule.blueprint.columns) for rule in rules if rule.blueprint.named]
    if other := next((names for names in named if names != named[0]), None):
        raise PyldaError(
            f"the rules must use the same columns in the same order, not {listing(named[0])} and {listing(other)}. "
            "To compare two fits on their data, give each to cross_validate with one seed"
        )
    truth = read_truth(densities, *rules)
    n, stream = read_draws(n, truth), read_seed(seed).integers(2**63)
    found = [allocation_probabilities(rule, truth, n, np.random.default_rng(stream)) for rule in rules]
    return [replicates.diagonal(axis1=1, axis2=2) for replicates in found], n


def _verdict(a: np.ndarray, b: np.ndarray, n: int) -> Verdict:
    variance = _variance(a - b) if len(a) == len(b) else _variance(a) + _variance(b)
    if max(len(a), len(b)) > 1:
        variance += 1 / n**2  # an event too rare for any of n draws to show
    gap, noise = a.mean(axis=0) - b.mean(axis=0), _ROUNDING + _STANDARD_ERRORS * np.sqrt(variance)
    if (gap > noise).any():
        return "incomparable" if (gap < -noise).any() else "better"
    return "worse" if (gap < -noise).any() else "equal"


def _variance(replicates: np.ndarray) -> np.ndarray:
    """Of the mean of the replicates; 0 for an exact result."""
    return replicates.var(axis=0) / max(len(replicates) - 1, 1)
