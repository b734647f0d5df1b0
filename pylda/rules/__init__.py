"""Rules beside lda and qda: from known densities, from stated cut points, and from samples."""

from pylda.rules.fisher import FisherRule, fisher_rule
from pylda.rules.kernel import KernelRule, kernel_rule
from pylda.rules.known import CutpointRule, DensityRule, bayes_rule, cutpoint_rule, ml_rule
from pylda.rules.likelihood_ratio import LikelihoodRatioRule, lr_rule
from pylda.rules.nearest import NearestNeighborRule, knn_rule

__all__ = [
    "CutpointRule",
    "DensityRule",
    "FisherRule",
    "KernelRule",
    "LikelihoodRatioRule",
    "NearestNeighborRule",
    "bayes_rule",
    "cutpoint_rule",
    "fisher_rule",
    "kernel_rule",
    "knn_rule",
    "lr_rule",
    "ml_rule",
]
