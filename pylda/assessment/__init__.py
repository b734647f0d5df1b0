"""How often a rule is wrong: exactly, by resampling, against chance, and at every threshold."""

from pylda.assessment.composition import Composition, composition
from pylda.assessment.cross_validation import CrossValidation, cross_validate
from pylda.assessment.error_rates import ErrorRate, error_rate
from pylda.assessment.importances import Importance, importance
from pylda.assessment.intervals import Intervals, confint
from pylda.assessment.performance.calibration import Calibration, calibration
from pylda.assessment.performance.confusion import Confusion, confusion
from pylda.assessment.performance.roc import Roc, roc
from pylda.assessment.permutations import PermutationTest, permutation_test
from pylda.assessment.theory.dominance import admissible, compare_rules
from pylda.assessment.theory.probabilities import Misclassification, misclassification

__all__ = [
    "Calibration",
    "Composition",
    "Confusion",
    "CrossValidation",
    "ErrorRate",
    "Importance",
    "Intervals",
    "Misclassification",
    "PermutationTest",
    "Roc",
    "admissible",
    "calibration",
    "compare_rules",
    "composition",
    "confint",
    "confusion",
    "cross_validate",
    "error_rate",
    "importance",
    "misclassification",
    "permutation_test",
    "roc",
]
