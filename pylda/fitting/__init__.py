"""What every fit and rule shares."""

from pylda.core.model import Model
from pylda.data import Sample
from pylda.fitting.fit import SampleRule
from pylda.fitting.prediction import Prediction
from pylda.fitting.rule import Rule, predict
from pylda.fitting.updating import update
from pylda.methods.method import Method
from pylda.methods.tuning import Tuning

__all__ = ["Method", "Model", "Prediction", "Rule", "Sample", "SampleRule", "Tuning", "predict", "update"]
