"""Mahalanobis distances and nearest neighbours."""

from pylda.distances.nearest import MetricComparison, compare_metrics, nearest_neighbors
from pylda.distances.whitened import mahalanobis, whiten

__all__ = ["MetricComparison", "compare_metrics", "mahalanobis", "nearest_neighbors", "whiten"]
