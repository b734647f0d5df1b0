"""A fit's coefficients in the forms that textbooks print."""

from typing import NamedTuple

import numpy as np

from pylda.core.manova import structure
from pylda.core.whitening import squared_norms
from pylda.rules.normal.linear import LDA
from pylda.rules.normal.quadratic import QDA


def standardized_and_structure(fit: LDA) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of standardised variables, and each variable's within-group correlation with each axis.

    The covariance is the robust one for a robust fit, and never a shrunk one.
    """
    if fit.options().method in ("moment", "mle"):
        root = fit.moments.root / np.sqrt(fit.model.dof)
    else:  # The whitening is a pseudo-inverse on standardised columns, so it is undone on them too.
        spread = np.sqrt(fit.moments.sums_of_squares)
        root = np.linalg.pinv(fit.model.whitening.matrix * spread[:, None]) * spread
    scaling = fit.axes.scaling[:, : fit.axes.rank]
    return scaling * np.sqrt(squared_norms(root.T))[:, None], structure(root, scaling)


def log_prior(prior: np.ndarray, omit_equal: bool) -> np.ndarray:
    """The prior's part in each group's constant. SAS leaves it out if it is the same for all."""
    with np.errstate(divide="ignore"):
        return np.zeros(len(prior)) if omit_equal and np.ptp(prior) < 1e-9 else np.log(prior)


class ClassificationFunctions(NamedTuple):
    """A column for each group: its coefficients, then its constant. `digits` of them reproduce the allocation."""

    table: np.ndarray
    digits: int
    centred: bool


def classification_functions(fit: LDA) -> ClassificationFunctions:
    """Fisher's functions m'S⁻¹x - m'S⁻¹m/2, without the prior.

    Each is what `predict` computes, about the overall mean, plus a function that all groups share. For data far
    from 0 the shared part would take up all of a float's digits, and is left out.
    """
    model, axes = fit.model, fit.axes
    slopes = axes.scaling @ axes.centroids.T
    own = np.vstack([slopes, -squared_norms(axes.centroids) / 2 - axes.centre @ slopes])
    whitened_centre = model.whitening.apply(axes.centre[None])
    shared = np.vstack([model.whitening.coefficients(whitened_centre.T), -squared_norms(whitened_centre) / 2])

    reach = np.append(np.abs(model.means).max(axis=0) + 4 * np.sqrt(fit.moments.sums_of_squares / model.dof), 1)
    # Rounding this small is likely to move none of N rows across a boundary, even between the two closest groups.
    gaps = model.squared_separations
    slack = 1e-3 * np.sqrt(gaps[gaps > 1e-8].min(initial=1)) / fit.moments.total
    whole, part = (np.ceil(np.log10(((reach @ np.abs(table)).max() + 1) / slack)) for table in (own + shared, own))
    centred = bool(whole > max(15, part))
    table = own if centred else own + shared
    return ClassificationFunctions(table, int(np.clip(part if centred else whole, 7, 17)), centred)


def quadratic_functions(fit: QDA) -> np.ndarray:
    """-(x - m)'S⁻¹(x - m)/2 - log|S|/2 as a polynomial, a column for each group.

    Its rows are the coefficients of the products, in the order of the upper triangle, then of x, then the constant.
    """
    model, p = fit.model, fit.model.means.shape[1]
    upper, columns = np.triu_indices(p), []
    for mean, metric in zip(model.means, model.whitenings, strict=True):
        inverse = metric.coefficients(metric.apply(np.eye(p)).T)
        products = (np.diag(inverse.diagonal()) / 2 - inverse)[upper]
        columns.append([*products, *(inverse @ mean), -(mean @ inverse @ mean + metric.log_det) / 2])
    return np.array(columns).T
