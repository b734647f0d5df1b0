"""Discriminant analysis for Python, as R's MASS does it."""

import importlib
from typing import Any

from pylda.assessment import (
    Confusion,
    ErrorRate,
    Misclassification,
    PermutationTest,
    admissible,
    compare_rules,
    confusion,
    error_rate,
    misclassification,
    permutation_test,
)
from pylda.datasets import dataset
from pylda.errors import PyldaError, PyldaWarning
from pylda.inference import BoxM, LDASummary, QDASummary, Stepwise, box_m, greedy_wilks, summary
from pylda.models import LDA, QDA, Prediction, Rule, SampleRule, coef, lda, predict, qda, update
from pylda.neighbors import (
    AllocationTable,
    MetricComparison,
    SyntheticSeries,
    allocation_table,
    compare_metrics,
    knn_bootstrap,
    mahalanobis,
    nearest_neighbors,
    whiten,
)
from pylda.plots import ldahist, pairs, partimat, plot
from pylda.rules import (
    CutpointRule,
    DensityRule,
    FisherRule,
    KernelRule,
    LikelihoodRatioRule,
    NearestNeighborRule,
    bayes_rule,
    cutpoint_rule,
    fisher_rule,
    kernel_rule,
    knn_rule,
    lr_rule,
    ml_rule,
)
from pylda.tables import addmargins, prop_table, table

__version__ = "0.1.0"

__all__ = [
    "LDA",
    "QDA",
    "AllocationTable",
    "BoxM",
    "Confusion",
    "CutpointRule",
    "DensityRule",
    "ErrorRate",
    "FisherRule",
    "KernelRule",
    "LDASummary",
    "LikelihoodRatioRule",
    "MetricComparison",
    "Misclassification",
    "NearestNeighborRule",
    "PermutationTest",
    "Prediction",
    "PyldaError",
    "PyldaWarning",
    "QDASummary",
    "Rule",
    "SampleRule",
    "Stepwise",
    "SyntheticSeries",
    "addmargins",
    "admissible",
    "allocation_table",
    "bayes_rule",
    "box_m",
    "coef",
    "compare_metrics",
    "compare_rules",
    "confusion",
    "cutpoint_rule",
    "dataset",
    "error_rate",
    "fisher_rule",
    "greedy_wilks",
    "kernel_rule",
    "knn_bootstrap",
    "knn_rule",
    "lda",
    "ldahist",
    "lr_rule",
    "mahalanobis",
    "misclassification",
    "ml_rule",
    "nearest_neighbors",
    "pairs",
    "partimat",
    "permutation_test",
    "plot",
    "predict",
    "prop_table",
    "qda",
    "summary",
    "table",
    "update",
    "whiten",
]


def __getattr__(name: str) -> Any:
    if name == "sklearn":  # an optional extra, and slow to import
        return importlib.import_module("pylda.sklearn")
    raise AttributeError(f"module 'pylda' has no attribute {name!r}")
