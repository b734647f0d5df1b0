"""The scores that a plot of an lda fit shows: those of its rows, or held-out ones if it was cross-validated."""

from dataclasses import dataclass, replace

import numpy as np

from pylda.core.columns import Columns
from pylda.core.model import Model, unwrapped
from pylda.core.moments import Moments, group_moments
from pylda.core.pooled import discriminants
from pylda.data import Sample
from pylda.errors import PyldaError
from pylda.methods.refits import without_each, without_one_case
from pylda.methods.splits import deal, rows_of
from pylda.rules.normal.linear import LDA
from pylda.rules.normal.projection import project

_FOLDS = 10
# Up to this size, a refit without each row takes well under a second.
_MOST_ROWS, _MOST_COLUMNS = 300, 60


@dataclass(frozen=True, eq=False)
class Scores:
    """Scores on some of the discriminants, their groups' `moments`, and a `caption` that says which scores they are.

    A fit without rows in memory has only the moments.
    """

    values: np.ndarray
    codes: np.ndarray
    weights: np.ndarray | None
    moments: Moments
    caption: str


def scores_of(fit: LDA, chosen: list[int]) -> Scores:
    axes, groups = fit.axes, len(fit.groups.levels)
    if not fit.rows.in_memory:
        known = fit.moments
        roots = tuple(root @ axes.scaling[:, chosen] for root in known.roots)
        moments = Moments(known.counts, axes.centroids[:, chosen], roots, known.weights)
        caption = "Normal groups with the fitted means and covariance"
        return Scores(np.empty((0, len(chosen))), np.empty(0, int), None, moments, caption)
    sample = fit.sample("A plot")
    if fit.CV:
        values, scheme = _held_out(fit, max(chosen) + 1)
        values, caption = values[:, chosen], f"Held-out scores ({scheme})"
    else:
        values = project(sample.x, axes.centre, axes.scaling[:, chosen], fit.blueprint.columns)
        # With few rows for each variable, even noise looks separated.
        crowded = 5 * len(fit.rows.blueprint.columns) > fit.moments.total
        caption = "Training scores, which overstate the separation: CV=True shows held-out ones" if crowded else ""
    moments = group_moments(
        Columns.of(values), sample.codes, groups, separate=True, weights=sample.weights, frequencies=sample.frequencies
    )
    if not fit.CV:  # A robust fit's centroids are not the scores' means.
        moments = replace(moments, means=axes.centroids[:, chosen])
    return Scores(values, sample.codes, sample.weights, moments, caption)


def _held_out(fit: LDA, count: int) -> tuple[np.ndarray, str]:
    """Each row's first `count` scores under a fit without it, in which any selection and tuning were repeated."""
    sample = fit.rows.sample("A plot")
    n, p = sample.x.shape
    if n <= _FOLDS or (fit.method.needs_only_moments and n <= _MOST_ROWS and p <= _MOST_COLUMNS):
        folds, scheme = rows_of(np.arange(n)), "leave-one-out"
        models = without_one_case(fit.method, sample, np.arange(n))
    else:
        folds = rows_of(deal(sample, _FOLDS))
        models, scheme = without_each(fit.method, sample, folds), f"{len(folds)} folds"
    values = np.empty((n, count))
    try:
        for rows, model in zip(folds, models, strict=True):
            values[rows] = _aligned_scores(fit, model, sample.take(rows), count)
    except PyldaError as error:
        raise PyldaError(f"held-out scores need a refit, but {error}. Plot update(fit, CV=False)") from None
    return values, scheme


def _aligned_scores(fit: LDA, refitted: Model, held: Sample, count: int) -> np.ndarray:
    """Scores on a refit's first axes, turned or reflected so that its centroids lie nearest to the fit's."""
    inner, columns = unwrapped(refitted)
    if (model := inner.linear_form()) is None:  # No variable was selected.
        return np.zeros((len(held.codes), count))
    prior = fit.prior_and_cost.prior * (model.counts > 0)
    prior /= prior.sum()
    axes, target = discriminants(model, prior, 1, fit.options().tol).first(count), fit.axes.centroids[:, :count]
    left, _, right = np.linalg.svd(axes.centroids.T * prior @ target, full_matrices=False)
    turn, x = left @ right, held.x if columns is None else held.x.narrowed(columns)
    return project(x, axes.centre, axes.scaling @ turn, held.blueprint.columns) + prior @ target
