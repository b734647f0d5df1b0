"""A linear fit's log densities, as coefficients and constants."""

from pylda.core.scoring import ScoringForm
from pylda.fitting.rule import Rule

LinearFunctions = ScoringForm


def linear_functions(fit: Rule) -> ScoringForm | None:
    """The fit's scoring form, if it is linear."""
    return form if (form := fit.scoring_form()) and form.linear else None
