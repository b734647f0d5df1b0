"""What error rates and permutation tests share: which rules can be refitted, and progress."""

from typing import Any

from pylda.assessment.probabilities import check_rule
from pylda.errors import PyldaError
from pylda.models import SampleRule


def sample_rule(purpose: str, rule: Any) -> SampleRule:
    check_rule(purpose, rule)
    if not isinstance(rule, SampleRule):
        raise PyldaError(
            f"{purpose} needs a rule that was fitted to a sample; for this one, use misclassification(rule, densities)"
        )
    return rule
