"""Which rules can be assessed."""

from typing import Protocol, TypeAlias, runtime_checkable

from pylda.display import Result
from pylda.errors import PyldaError
from pylda.fitting.fit import SampleRule
from pylda.fitting.rule import Rule


@runtime_checkable
class HasFit(Protocol):
    """A result that stands for a fit, as a selection of variables does."""

    @property
    def fit(self) -> SampleRule: ...


Judged: TypeAlias = SampleRule | HasFit


def check_rule(function: str, rule: object) -> Rule:
    """A rule, or the fit that a selection of variables stands for."""
    if not isinstance(rule, Rule) and isinstance(rule, Result) and isinstance(rule, HasFit):
        rule = rule.fit
    if not isinstance(rule, Rule):
        raise PyldaError(f"{function} needs a fit or a rule, not {type(rule).__name__}")
    return rule


def sample_rule(purpose: str, rule: object) -> SampleRule:
    rule = check_rule(purpose, rule)
    if not isinstance(rule, SampleRule):
        raise PyldaError(
            f"{purpose} needs a rule that was fitted to a sample; for this one, use misclassification(rule, densities)"
        )
    return rule
