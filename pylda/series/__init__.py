"""Synthetic series, by the nearest-neighbour bootstrap."""

from pylda.series.bootstrap import SyntheticSeries, knn_bootstrap

__all__ = ["SyntheticSeries", "knn_bootstrap"]
