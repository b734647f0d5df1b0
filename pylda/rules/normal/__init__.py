"""lda and qda, and the summary statistics that can stand for their data."""

from pylda.rules.normal.linear import LDA, coef, lda
from pylda.rules.normal.quadratic import QDA, qda
from pylda.rules.normal.statistics import GroupStats, group_stats

__all__ = ["LDA", "QDA", "GroupStats", "coef", "group_stats", "lda", "qda"]
