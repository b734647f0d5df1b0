"""pylda's rules as scikit-learn estimators (extra ``sklearn``)."""

from pylda.sklearn.classifiers import FlexDAClassifier, LDAClassifier, QDAClassifier, RDAClassifier, RuleClassifier

__all__ = ["FlexDAClassifier", "LDAClassifier", "QDAClassifier", "RDAClassifier", "RuleClassifier"]
