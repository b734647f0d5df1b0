"""lda and qda, and what every classification rule shares with them."""

from pylda.models.gaussian import update
from pylda.models.linear import LDA, coef, lda
from pylda.models.prediction import Prediction
from pylda.models.quadratic import QDA, qda
from pylda.models.rule import Rule, SampleRule, predict

__all__ = ["LDA", "QDA", "Prediction", "Rule", "SampleRule", "coef", "lda", "predict", "qda", "update"]
