"""What error rates and permutation tests share: which rules can be refitted, and progress."""

import sys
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


def progress(total: int, unit: str) -> Any:
    """A bar that appears once a run has lasted a while, in a terminal or notebook but never in a log."""
    from tqdm import tqdm

    return tqdm(total=total, unit=unit, delay=2, leave=False, disable=False if "ipykernel" in sys.modules else None)
