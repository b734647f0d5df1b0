"""Which rules can be assessed, and how a rule allocates the rows that it was fitted to."""

from typing import Any

import numpy as np

from pylda.errors import PyldaError
from pylda.models import Rule, SampleRule
from pylda.numerics.decision import allocate


def check_rule(function: str, rule: Any) -> None:
    if not isinstance(rule, Rule):
        raise PyldaError(f"{function} needs a fit or a rule, not {type(rule).__name__}")


def sample_rule(purpose: str, rule: Any) -> SampleRule:
    check_rule(purpose, rule)
    if not isinstance(rule, SampleRule):
        raise PyldaError(
            f"{purpose} needs a rule that was fitted to a sample; for this one, use misclassification(rule, densities)"
        )
    return rule


def fitted_codes(fit: SampleRule, leave_one_out: bool) -> np.ndarray:
    """The groups to which the fitted rows are allocated."""
    x = fit._verified().x
    if leave_one_out and fit.CV:
        return fit._fitted._decision.codes
    fit._check_method(method := "looCV" if leave_one_out else "plug-in")
    densities = fit._densities(method)
    return allocate(x, densities, fit._prior, fit._cost, fit._blueprint.columns)
