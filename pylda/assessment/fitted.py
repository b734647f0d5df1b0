"""Which rules can be assessed."""

from typing import Protocol, TypeAlias, runtime_checkable

from pylda.display import Result
from pylda.errors import PyldaError
from pylda.fitting.fit import SampleRule
from pylda.fitting.rule import Rule, fit_if_any, require_fit


@runtime_checkable
class HasFit(Protocol):
    """A result that stands for a fit, as a selection of variables does."""

    @property
    def fit(self) -> SampleRule: ...


Judged: TypeAlias = SampleRule | HasFit


def check_rule(function: str, rule: object) -> Rule:
    """A rule, or the fit that a selection of variables stands for."""
    if fit_if_any(rule, Rule) is None and isinstance(rule, Result) and isinstance(rule, HasFit):
        rule = rule.fit
    return require_fit(function, rule, Rule)


def sample_rule(purpose: str, rule: object) -> SampleRule:
    if (fit := fit_if_any(check_rule(purpose, rule), SampleRule)) is None:
        raise PyldaError(
            f"{purpose} needs a rule that was fitted to a sample; for this one, use misclassification(rule, densities)"
        )
    return fit
