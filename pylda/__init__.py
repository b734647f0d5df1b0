"""Discriminant analysis for Python, as R's MASS does it."""

import importlib
from types import ModuleType

from pylda import (
    assessment,
    datasets,
    diagnostics,
    distances,
    errors,
    export,
    fitting,
    inference,
    plots,
    rng,
    series,
    tables,
)
from pylda.assessment import *
from pylda.datasets import *
from pylda.diagnostics import *
from pylda.display import ResultFrame
from pylda.distances import *
from pylda.errors import *
from pylda.export import *
from pylda.fitting import *
from pylda.inference import *
from pylda.plots import *
from pylda.rng import *
from pylda.rules import normal
from pylda.rules.fisher import FisherRule, fisher_rule
from pylda.rules.flexda.fit import FlexDA, flexda
from pylda.rules.kernel.fit import KernelRule, kernel_rule
from pylda.rules.knn.fit import NearestNeighborRule, knn_rule
from pylda.rules.known.rules import CutpointRule, DensityRule, bayes_rule, cutpoint_rule, ml_rule
from pylda.rules.likelihood_ratio import LikelihoodRatioRule, lr_rule
from pylda.rules.normal import *
from pylda.rules.rda.fit import RDA, rda
from pylda.series import *
from pylda.tables import *

__version__ = "0.3.0"

__all__ = ["RDA", "FlexDA", "ResultFrame", "flexda", "rda"]
__all__ += ["CutpointRule", "DensityRule", "FisherRule", "KernelRule", "LikelihoodRatioRule", "NearestNeighborRule"]
__all__ += ["bayes_rule", "cutpoint_rule", "fisher_rule", "kernel_rule", "knn_rule", "lr_rule", "ml_rule"]
# These parts list their own public names.
__all__ += assessment.__all__
__all__ += datasets.__all__
__all__ += diagnostics.__all__
__all__ += distances.__all__
__all__ += errors.__all__
__all__ += export.__all__
__all__ += fitting.__all__
__all__ += inference.__all__
__all__ += normal.__all__
__all__ += plots.__all__
__all__ += rng.__all__
__all__ += series.__all__
__all__ += tables.__all__


def __getattr__(name: str) -> ModuleType:
    if name == "sklearn":  # an optional extra, and slow to import
        return importlib.import_module("pylda.sklearn")
    raise AttributeError(f"module 'pylda' has no attribute {name!r}")
