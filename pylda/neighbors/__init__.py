"""Mahalanobis distances, nearest neighbours, and the nearest-neighbour bootstrap."""

from pylda.neighbors.allocation import AllocationTable, allocation_table
from pylda.neighbors.bootstrap import SyntheticSeries, knn_bootstrap
from pylda.neighbors.distances import mahalanobis, whiten
from pylda.neighbors.nearest import MetricComparison, compare_metrics, nearest_neighbors

__all__ = [
    "AllocationTable",
    "MetricComparison",
    "SyntheticSeries",
    "allocation_table",
    "compare_metrics",
    "knn_bootstrap",
    "mahalanobis",
    "nearest_neighbors",
    "whiten",
]
