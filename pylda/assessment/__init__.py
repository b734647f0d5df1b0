"""How often a rule is wrong: exactly, by resampling, and against chance."""

from pylda.assessment.agreement import Confusion, confusion
from pylda.assessment.dominance import admissible, compare_rules
from pylda.assessment.error_rates import ErrorRate, error_rate
from pylda.assessment.permutations import PermutationTest, permutation_test
from pylda.assessment.probabilities import Misclassification, misclassification

__all__ = [
    "Confusion",
    "ErrorRate",
    "Misclassification",
    "PermutationTest",
    "admissible",
    "compare_rules",
    "confusion",
    "error_rate",
    "misclassification",
    "permutation_test",
]
