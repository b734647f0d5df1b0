"""A linear fit's log densities, as coefficients and constants."""

from typing import NamedTuple

import numpy as np

from pylda.core.whitening import squared_norms
from pylda.fitting.rule import Rule
from pylda.rules.normal.linear import LDA
from pylda.rules.rda.model import Regularised


class LinearFunctions(NamedTuple):
    """Group k's log density at x is ``coefficients[k] @ (x - centre) + constants[k]``, but for a shared term.

    That holds `everywhere`, or else as far out as an rda's `reach`.
    """

    centre: np.ndarray
    coefficients: np.ndarray
    constants: np.ndarray
    everywhere: bool = True


def linear_functions(fit: Rule) -> LinearFunctions | None:
    """The functions that give a fit's posteriors, if they are linear."""
    if isinstance(fit, LDA):
        axes = fit.axes
        return LinearFunctions(axes.centre, axes.centroids @ axes.scaling.T, -squared_norms(axes.centroids) / 2)
    if isinstance(model := fit.model, Regularised) and not model.terms and not model.bends:
        unlimited = bool(np.isinf(model.reach).all())
        return LinearFunctions(model.centre, model.coefficients / model.scale, model.constants, unlimited)
    return None
