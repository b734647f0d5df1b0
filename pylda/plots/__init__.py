"""Pictures of fits, rules and results. matplotlib is imported only when something is drawn."""

from pylda.plots.dispatch import plot
from pylda.plots.fits.histograms import ldahist
from pylda.plots.fits.loadings import plot_loadings
from pylda.plots.fits.partitions import partimat
from pylda.plots.fits.scores import pairs

__all__ = ["ldahist", "pairs", "partimat", "plot", "plot_loadings"]
