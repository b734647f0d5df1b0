"""The scores that a plot shows: an lda's discriminants, or for any other fit those of its own log densities."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from pylda.core.columns import Columns
from pylda.core.decision import PriorAndCost, classify, densities_of, map_blocks, of_block
from pylda.core.gaps import filled
from pylda.core.model import Model, unwrapped
from pylda.core.moments import Moments
from pylda.core.pooled import Discriminants, Pooled, density_axes, discriminants
from pylda.data import Sample
from pylda.errors import PyldaError
from pylda.fitting.fit import SampleRule
from pylda.inference.coefficients import standardized_and_structure
from pylda.methods.refits import DEFAULT_FOLDS, folds_scheme, left_out_folds, without_each, without_one_case
from pylda.methods.splits import deal, rows_of
from pylda.plots.canvas import wrapped
from pylda.plots.points import thinned
from pylda.rules.normal.linear import LDA, axis_names
from pylda.rules.normal.projection import project

# Up to this size, a refit without each row or unit takes well under a second.
_MOST_REFITS, _MOST_COLUMNS = 300, 60
# With this many cases for each group, the choice of axes adds only a few points to the share of variance between them.
_ENOUGH_CASES = 50


class Scores(NamedTuple):
    """The fitted rows' scores, their groups' `moments`, and a `caption` that says which scores they are.

    A fit without rows in memory has only the moments.
    """

    values: np.ndarray
    codes: np.ndarray
    weights: np.ndarray | None
    moments: Moments
    caption: str


class _Refit(NamedTuple):
    """A refit's axes, its prior, and the scores of the rows that it did not see."""

    axes: Discriminants
    prior: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True, eq=False)
class LinearView:
    """An lda's rows on its discriminants. Each method takes the positions of the `chosen` ones."""

    fit: LDA

    @property
    def axes(self) -> Discriminants:
        return self.fit.axes

    def titles(self, chosen: list[int]) -> list[str]:
        return axis_titles(self.axes, chosen)

    def place(self, x: Columns) -> np.ndarray:
        """The scores of any rows."""
        fit = self.fit
        return _projected(fit.model, self.axes, fit.prior_and_cost.prior, x, lambda: fit.moments)

    def log_densities(self, chosen: list[int]) -> Callable[[np.ndarray], np.ndarray]:
        """The densities of scores, by the chosen discriminants alone."""
        return replace(self.axes, centroids=self.axes.centroids[:, chosen]).log_densities

    def structure(self, scores: Scores, chosen: list[int]) -> np.ndarray:
        """Each column's correlation with each axis, within groups."""
        return standardized_and_structure(self.fit)[1][:, chosen]

    def scores(self, chosen: list[int]) -> Scores:
        fit, centroids = self.fit, self.axes.centroids[:, chosen]
        if not fit.rows.in_memory:
            roots = tuple(root @ self.axes.scaling[:, chosen] for root in fit.moments.roots)
            moments = Moments(fit.moments.counts, centroids, roots, fit.moments.weights)
            caption = "Normal groups with the fitted means and covariance"
            return Scores(np.empty((0, len(chosen))), np.empty(0, int), None, moments, caption)
        if fit.CV:
            return _held_out(self, chosen, fit.method.needs_only_moments)
        found = _of_rows(fit, self.place(fit.sample("A plot").x)[:, chosen])
        return found._replace(moments=replace(found.moments, means=centroids))  # A robust fit's are not the means.

    def refitted(self, model: Model, sample: Sample, rows: np.ndarray) -> _Refit | None:
        """The axes of a `model` that was fitted without these rows, and their scores."""
        inner, columns = unwrapped(model)
        if (pooled := inner.linear_form()) is None:  # No variable was selected.
            return None
        prior, x = _prior_among(self.fit, pooled.counts), sample.x.take(rows).narrowed(columns)
        axes = discriminants(pooled, prior, 1, self.fit.options().tol)
        scores = _projected(pooled, axes, prior, x, lambda: _without(sample, rows).narrowed(columns).moments(False))
        return _Refit(axes, prior, scores)


@dataclass(frozen=True, eq=False)
class DensityView:
    """The same for any other fit: the `axes` of its log densities, and the fitted rows' `densities`.

    Those were held out by the `scheme`, if there is one. For two groups the one axis may be the `log_odds`.
    """

    fit: SampleRule
    axes: Discriminants
    densities: np.ndarray
    scheme: str | None
    log_odds: bool = False

    @classmethod
    def of(cls, fit: SampleRule) -> "DensityView":
        sample, prior = fit.rows.sample("A plot of scores"), fit.prior_and_cost.prior
        own = fit.model.canonical()
        if own is None:
            densities = _densities(fit, fit.model, sample.x.narrowed(fit.columns))
            # Not from held-out densities, whose noise the axes would then pick out.
            axes = density_axes(densities, sample.codes, sample.weights, prior)
        else:
            axes, densities = own
        if fit.CV:
            densities = fit.decision().log_joint - np.log(np.where(prior > 0, prior, 1))
        scheme = fit.held_out_scheme() if fit.CV or own else None
        log_odds = own is None and np.count_nonzero(prior) == len(prior) == 2
        if not axes.rank:
            raise PyldaError("there are no scores to draw: this fit gives every row the same posteriors")
        if log_odds:
            axes = replace(axes, centre=-np.log(prior), scaling=np.array([[-1.0], [1.0]]))
        return cls(fit, axes, _finite(densities), scheme, log_odds)

    def titles(self, chosen: list[int]) -> list[str]:
        if self.log_odds:
            return [f"Log odds of {wrapped(self.fit.groups.levels[1])}"]
        return axis_titles(self.axes, chosen)

    def place(self, x: Columns) -> np.ndarray:
        return self._on_axes(_densities(self.fit, self.fit.model, x))

    def log_densities(self, chosen: list[int]) -> Callable[[np.ndarray], np.ndarray]:
        """The fit's own densities, which all the axes together determine."""
        if len(chosen) < len(self.axes.svd):
            raise PyldaError(
                f"this fit's regions need all its {len(self.axes.svd)} axes, so they cannot be drawn on {len(chosen)}. "
                "partimat draws those of two variables"
            )
        gaps, scores = self.densities - self.axes.centre, self._on_axes(self.densities)[:, chosen]
        slopes = np.linalg.lstsq(scores, gaps - gaps.mean(axis=1, keepdims=True))[0]
        return lambda at: at @ slopes + self.axes.centre

    def structure(self, scores: Scores, chosen: list[int]) -> np.ndarray:
        rows = thinned(scores.codes, len(scores.moments.counts))
        sample, p = self.fit.sample("A plot").filled().take(rows), len(self.fit.blueprint.columns)
        gaps = np.hstack([sample.x.block() - self.fit.moments.means[sample.codes], scores.values[rows]])
        gaps[:, p:] -= scores.moments.means[sample.codes]
        gaps *= 1 if sample.weights is None else np.sqrt(sample.weights)[:, None]
        gaps /= np.linalg.norm(gaps, axis=0).clip(1e-300)
        return gaps[:, :p].T @ gaps[:, p:]

    def scores(self, chosen: list[int]) -> Scores:
        fit = self.fit
        # Axes that have seen a small sample's labels pick out its noise, and each tuned refit has a scale of its own.
        few = _cases(fit) < _ENOUGH_CASES * len(fit.groups.levels)
        if self.scheme and few and self.axes.rank > (1 if fit.CV and fit.method.tunes else 2):
            return _held_out(self, chosen, quick=False)
        return _of_rows(fit, self._on_axes(self.densities)[:, chosen], self.scheme)

    def _on_axes(self, densities: np.ndarray) -> np.ndarray:
        return (densities - self.axes.centre) @ self.axes.scaling

    def refitted(self, model: Model, sample: Sample, rows: np.ndarray) -> _Refit | None:
        rest, own = _without(sample, rows), unwrapped(model)[0].canonical()
        densities = _densities(self.fit, model, rest.x) if own is None else _finite(own[1])
        prior = _prior_among(self.fit, rest.counts)
        axes = density_axes(densities, rest.codes, rest.weights, prior)
        return _Refit(axes, prior, (_densities(self.fit, model, sample.x.take(rows)) - axes.centre) @ axes.scaling)


View = LinearView | DensityView


def view_of(fit: SampleRule) -> View:
    return LinearView(cast(LDA, fit)) if has_discriminants(fit) else DensityView.of(fit)


def has_discriminants(fit: SampleRule) -> bool:
    """Whether a fit has `axes` in its own columns, as an lda has."""
    return hasattr(fit, "axes")


def axis_titles(axes: Discriminants, chosen: list[int]) -> list[str]:
    """The discriminants' names, with their proportions of trace if there are several."""
    names, squares = axis_names(axes.rank), axes.svd[: axes.rank] ** 2
    return [f"{names[j]} ({squares[j] / squares.sum():.1%})" if len(names) > 1 else names[j] for j in chosen]


def _held_out(view: View, chosen: list[int], quick: bool) -> Scores:
    """Each row's scores under a fit without it, in which any selection and tuning, and the axes, were found again.

    A refit's axes are turned or reflected so that its centroids lie nearest to the fit's.
    """
    fit, sample, count = view.fit, view.fit.rows.sample("A plot"), max(chosen) + 1
    (n, p), together = sample.x.shape, left_out_folds(fit.method, sample)
    refits = n if together is None else len(together)
    if (quick and refits <= _MOST_REFITS and p <= _MOST_COLUMNS) or refits <= 2 * DEFAULT_FOLDS:
        folds, scheme = together or rows_of(np.arange(n)), fit.held_out_scheme()
    else:
        folds = together = rows_of(deal(sample, DEFAULT_FOLDS))
        scheme = folds_scheme(len(folds), fit.rows.origin.by)
    models = without_each(fit.method, sample, folds) if together else without_one_case(fit.method, sample, np.arange(n))
    values, target = np.zeros((n, count)), view.axes.centroids[:, :count]
    try:
        for rows, model in zip(folds, models, strict=True):
            if refit := view.refitted(model, sample, rows):
                centroids = refit.axes.centroids[:, : min(count, refit.axes.rank)]
                left, _, right = np.linalg.svd(centroids.T * refit.prior @ target, full_matrices=False)
                values[rows] = refit.scores[:, : len(left)] @ left @ right + refit.prior @ target
    except PyldaError as error:
        advice = ". Plot update(fit, CV=False)" * fit.CV
        raise PyldaError(f"held-out scores need a refit, but {error}{advice}") from None
    return _of_rows(fit, values[:, chosen], scheme)


def _without(sample: Sample, rows: np.ndarray) -> Sample:
    return sample.take(np.delete(np.arange(len(sample.codes)), rows))


def _prior_among(fit: SampleRule, counts: np.ndarray) -> np.ndarray:
    """The fit's prior, over the groups that still have cases."""
    prior = fit.prior_and_cost.prior * (counts > 0)
    return prior / prior.sum()


def _cases(fit: SampleRule) -> int:
    units = fit.rows.sample("A plot").units
    return fit.moments.total if units is None else int(units.max()) + 1


def _projected(
    model: Pooled, axes: Discriminants, prior: np.ndarray, x: Columns, moments: Callable[[], Moments]
) -> np.ndarray:
    """Scores. A row with gaps gets those that it is expected to have, given its values and not its group."""
    names = range(x.shape[1])
    scores = project(x, axes.centre, axes.scaling, names) if axes.rank else np.zeros((x.shape[0], 0))
    if len(rows := np.flatnonzero(np.isnan(scores).any(axis=1))):
        model, block = model.for_filling(moments), x.take(rows).block()
        posterior = classify(Columns.of(block), densities_of(model), PriorAndCost(prior), ()).posterior
        block = filled(model.whitening, block, np.where(np.isnan(posterior), prior, posterior) @ model.means)
        scores[rows] = (block - axes.centre) @ axes.scaling
    return scores


def _densities(fit: SampleRule, model: Model, x: Columns) -> np.ndarray:
    densities = densities_of(model) if fit.uses_gaps else of_block(model.log_densities)
    return _finite(map_blocks(x, densities, len(fit.groups.levels), range(x.shape[1])))


def _finite(log_densities: np.ndarray) -> np.ndarray:
    """A group with no density at a row, as one without a vote, is put at a hundredth of the least of the others."""
    absent = np.isneginf(log_densities)
    return np.where(absent, np.where(absent, np.inf, log_densities).min(axis=1)[:, None] - np.log(100), log_densities)


def _of_rows(fit: SampleRule, values: np.ndarray, scheme: str | None = None) -> Scores:
    sample, caption = fit.rows.sample("A plot"), f"Held-out scores ({scheme})" if scheme else ""
    # With few rows or units for each variable, even noise looks separated.
    if not scheme and 5 * sample.x.shape[1] > _cases(fit):
        caption = "Training scores, which overstate the separation: CV=True shows held-out ones"
    moments = replace(sample, x=Columns.of(values), gaps=False).moments(True)
    return Scores(values, sample.codes, sample.weights, moments, caption)
