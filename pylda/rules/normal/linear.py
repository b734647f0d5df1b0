"""Linear discriminant analysis."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any, ClassVar, Self, Unpack

import numpy as np
import pandas as pd

from pylda.core.columns import Columns
from pylda.core.decision import Decision, LogDensities, classify, map_blocks, of_block
from pylda.core.gaps import filled
from pylda.core.moments import ROUNDING, Moments
from pylda.core.pooled import Discriminants, Pooled, discriminants
from pylda.core.scoring import ScoringForm
from pylda.core.whitening import squared_norms
from pylda.data import Blueprint, DataLike, MatrixLike, RowLabels
from pylda.data.no_rows import Statistics
from pylda.display import INTERNAL, ResultFrame, Section, internal
from pylda.errors import PyldaError, check_count, listing
from pylda.fitting.arguments import Prior
from pylda.fitting.call import FitOptions, explains_r_arguments
from pylda.fitting.prediction import AxisScores, Prediction
from pylda.fitting.rule import Estimator, PredictOptions, RowWork, Scorer, require_fit
from pylda.inputs.arguments import Seed
from pylda.rules.normal import predictive
from pylda.rules.normal.fit import GaussianFit, refuse_gaps
from pylda.rules.normal.methods import POOLED_TOL, Linear
from pylda.rules.normal.options import Estimate, NormalMethod, Shrinkage
from pylda.rules.normal.projection import nearest_centroid, project


@explains_r_arguments
def lda(
    formula: str | MatrixLike | Statistics | None = None,
    data: DataLike | None = None,
    prior: Prior = None,
    *,
    method: Estimate = "moment",
    nu: float = 5,
    tol: float = POOLED_TOL,
    shrinkage: Shrinkage = 0,
    seed: Seed = None,
    pca: float | None = None,
    **options: Unpack[FitOptions],
) -> "LDA":
    """Linear discriminant analysis: ``lda(formula, data)`` or ``lda(x, grouping)``.

    Parameters
    ----------
    formula : str
        An R formula, such as ``"Species ~ ."``. A frame or matrix in this place is `x`.
        `GroupStats` stand for both the formula and the data.
    data : frame, dict, Dask frame or iterable of frames, optional
        Names that it lacks are the caller's variables. After `x`, this place is `grouping`.
    x, grouping : frame or matrix, and vector
        The predictors and each row's group.
    prior : sequence, dict, Series or "equal", optional
        In level order, or by name. By default, the group proportions.
    CV : bool
        Make `class_` and `posterior` leave-one-out results. The fit still predicts.
    method : {"moment", "mle", "t", "mve"}
        The unbiased or the maximum likelihood covariance, or a robust estimate: from a t distribution with `nu`
        degrees of freedom, or from the minimum volume ellipsoid, which is searched at random from `seed`.
    nu : float
        The degrees of freedom for ``method="t"``.
    tol : float
        Combinations of standardised variables with a standard deviation below this are collinear. They are ignored,
        unless the group means clearly differ along them.
    subset : mask, positions or str, optional
        The rows to fit: a boolean mask, 0-based positions, or an R condition such as ``"Year < 2005"``.
    na_action : {"omit", "exclude", "fail", "use"}
        Drop rows with missing values; drop them but keep their places in per-row results; refuse them; or fit and
        allocate each row by the values that it has.
    shrinkage : float or "auto"
        Pull the covariance toward its diagonal, from 0 (not at all) to 1. ``"auto"`` is chosen as `rda` does.
    seed : int or Generator, optional
        For ``method="mve"``.
    pca : int or float, optional
        Fit to this many principal components, or to those with this share of the variance. The columns are not
        scaled. Every refit finds the components again.
    by : column name or vector, optional
        The unit, such as a subject, that each row belongs to. Tuning, `CV` and every judgement hold out whole units.
    freq, weights : column name or vector, optional
        How many cases each row stands for; or its relative weight, as in a survey.
    select : {"forward", "backward", "stepwise"} or int, optional
        Select terms by Wilks' lambda, or keep this many that best separate the groups. Every refit selects them again.
    keep_rows : bool
        If False, the fit holds no rows. It still prints, predicts and summarises.

    Returns
    -------
    LDA

    Examples
    --------
    >>> from pylda import dataset
    >>> fit = lda("Species ~ .", dataset("iris"), CV=True)
    >>> fit.svd.round(3).tolist()
    [48.643, 4.58]
    >>> int((fit.class_ != fit.grouping).sum())
    3
    """
    return LDA.learn(Linear(method, nu, tol, shrinkage, seed, pca), formula, data, prior=prior, **options)


@cache
def axis_names(count: int) -> pd.Index:
    return pd.Index([f"LD{i + 1}" for i in range(count)])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LDA(GaussianFit):
    """A fit from `lda`. ``fit["scaling"]`` stands for R's ``fit$scaling``.

    Attributes
    ----------
    prior, counts : Series
    means, scaling : DataFrame
    svd : Series
    lev : list
    N : int
    call : str
    class_, grouping : Series
    posterior : DataFrame
    CV : bool
    shrinkage : float
    """

    model: Pooled = field(metadata=INTERNAL)
    axes: Discriminants = field(metadata=INTERNAL)

    _kind: ClassVar[str] = "an lda fit"

    @classmethod
    def assembled(cls, **fields: Any) -> Self:
        prior = fields["prior_and_cost"].prior
        if np.count_nonzero(prior) < 2:
            raise PyldaError("prior must be above 0 for at least two groups")
        axes = _discriminants(fields["model"], prior, fields["asked"].method)
        _check_separated(axes, prior, fields["groups"].levels)
        return cls(axes=axes, **fields)

    def on_columns_in_use(self) -> "LDA":
        return (self._screened if self.options().tunes else None) or self

    @cached_property
    def _screened(self) -> "LDA | None":
        """The fit without the columns to which screening gave coefficients of 0, if there are any."""
        axes, metric = self.axes, self.model.linear_form().whitening
        used = np.flatnonzero(metric.matrix.any(axis=1) if metric.rest is None else metric.rest)
        if len(used) == len(axes.centre):
            return None
        model, axes = self.model.narrowed(used), replace(axes, centre=axes.centre[used], scaling=axes.scaling[used])
        columns = used if self.columns is None else self.columns[used]
        return replace(self, model=model, axes=axes, blueprint=self.blueprint.narrowed(used), columns=columns)

    def _axes_under(self, prior: np.ndarray) -> Discriminants:
        if prior is self.prior_and_cost.prior:
            return self.axes
        if (prior[self.prior_and_cost.prior == 0] > 0).any():  # the fitted axes ignore a group that now counts
            return _discriminants(self.model, prior, self.options())
        return self.axes.centred(self.model.means, prior)

    def _predictor(self, options: PredictOptions) -> RowWork[Prediction]:
        """Most estimators need only the scores, so complete rows are projected once and decided from those."""
        prior_and_cost, dimen, method, gaps = options
        self._check_estimator(method)
        if method in _IN_ALL_DIMENSIONS:
            return super()._predictor(options)
        axes, groups, names = self._axes_under(prior_and_cost.prior), self.groups, self.blueprint.columns
        model, shown = self.model, axes.rank
        if dimen is not None:
            shown = min(check_count("dimen", dimen), shown)
            axes = axes if method == "predictive" else axes.first(shown)  # as in MASS
        plain = method == "plug-in" and dimen is None
        with_gaps = super()._predictor(options) if gaps and plain else refuse_gaps

        def work(x: Columns, labels: RowLabels) -> Prediction:
            scores = project(x, axes.centre, axes.scaling, names)
            if gaps and np.isnan(scores[:, 0]).any():
                return with_gaps(x, labels)
            if method in _ON_SCORES:
                densities = of_block(partial(_ON_SCORES[method], model, axes))
                decision = classify(Columns.of(scores), densities, prior_and_cost, axis_names(len(axes.svd)))
            else:  # The scores are ours, so classes and posteriors can wait until they are read.
                decision = nearest_centroid(scores, axes.centroids, prior_and_cost)
            return Prediction(decision, groups, labels, (scores[:, :shown], axis_names(shown)), plain and not gaps)

        return work

    def _refuse_dimen(self, options: PredictOptions) -> None:
        if options.dimen is not None:
            raise PyldaError(f"method={options.method!r} uses every dimension, so it takes no dimen")

    def _densities(self, method: Estimator) -> LogDensities:
        if method == "unbiased" and (least := len(self.model.counts) + self.model.whitening.rank + 2) > self.N:
            raise PyldaError(f"method='unbiased' needs at least {least} rows, not {self.N}")
        return partial(_IN_ALL_DIMENSIONS[method], self.model) if method != "plug-in" else self.model.log_densities

    def _scorer(self, options: PredictOptions) -> Scorer:
        """An incomplete row gets the scores that it is expected to have, given its values and its posteriors."""
        axes, names = self._axes_under(options.prior_and_cost.prior), self.blueprint.columns
        centre, scaling, shown = axes.centre, axes.scaling[:, : axes.rank], axis_names(axes.rank)
        if not options.gaps:
            return lambda x, decision: (project(x, centre, scaling, names), shown)
        model = self.model.for_filling(lambda: self.moments)

        def scores(x: Columns, decision: Decision) -> AxisScores:
            def expected(block: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
                posterior = decision.posterior[rows]
                if np.isnan(block).any():
                    block = filled(model.whitening, block, np.nan_to_num(posterior) @ model.means)
                return np.where(np.isnan(posterior[:, :1]), np.nan, (block - centre) @ scaling)

            _ = decision.posterior  # now, and not on several threads at once
            return map_blocks(x, expected, len(shown), names), shown

        return scores

    def scoring_form(self) -> ScoringForm:
        """Centred under the prior, as scikit-learn's coefficients are."""
        axes = self.axes
        return ScoringForm(axes.centre, axes.centroids @ axes.scaling.T, -squared_norms(axes.centroids) / 2)

    @property
    def scaling(self) -> pd.DataFrame:
        """The coefficients of the linear discriminants, which have unit variance within groups."""
        rank = self.axes.rank
        return ResultFrame(
            self.axes.scaling[:, :rank], self.blueprint.columns.view(), axis_names(rank).view(), copy=True
        )

    @property
    def svd(self) -> pd.Series:
        """For each discriminant, the ratio of its between-group to its within-group standard deviation."""
        self.require_sizes("svd")
        return pd.Series(self.axes.svd[: self.axes.rank], axis_names(self.axes.rank).view(), copy=True)

    @property
    def shrinkage(self) -> float:
        """The shrinkage that was applied."""
        return self.model.linear_form().whitening.shrinkage

    def flip(self, *axes: str) -> "LDA":
        """The same fit with these discriminants reversed. Their signs are arbitrary, and books differ.

        Examples
        --------
        >>> from pylda import dataset
        >>> fit = lda("Species ~ .", dataset("iris"))
        >>> (fit.flip("LD2").scaling / fit.scaling).iloc[0].tolist()
        [1.0, -1.0]
        """
        names, flipped = list(axis_names(self.axes.rank)), self.axes
        for axis in axes or [""]:
            if not isinstance(axis, str) or axis not in names:
                raise PyldaError(f"flip takes the names of discriminants, {listing(names)}, not {axis!r}")
            flipped = flipped.flipped(names.index(axis))
        fit = replace(self, axes=flipped)
        if self.CV:
            vars(fit)["_fitted"] = self._fitted
        return fit

    @internal
    def trace_sections(self) -> list[Section]:
        """Each discriminant's share of the separation, if there are several."""
        squares = pd.Series(self.axes.svd[: self.axes.rank] ** 2, axis_names(self.axes.rank))
        return [Section("Proportion of trace:", (squares / squares.sum()).round(4))] if len(squares) > 1 else []

    def _sections(self) -> list[Section]:
        coefficients = Section("Coefficients of linear discriminants:", self.scaling)
        return [*self.opening_sections(), coefficients, *self.trace_sections(), *self.closing_sections()]


_IN_ALL_DIMENSIONS = {"geisser": predictive.linear_geisser, "unbiased": predictive.linear_unbiased}
_ON_SCORES = {"predictive": predictive.linear_predictive, "debiased": predictive.linear_debiased}


def _discriminants(model: Pooled, prior: np.ndarray, options: NormalMethod) -> Discriminants:
    return discriminants(model, prior, len(prior) - (options.method != "mle"), options.tol)


def _check_separated(axes: Discriminants, prior: np.ndarray, levels: pd.Index) -> None:
    """Refuse means that differ on the first discriminant by no more than their own rounding."""
    if axes.rank:
        scores = axes.centroids[:, 0].compress(prior > 0).tolist()
        if max(scores) - min(scores) > 1e-13 + ROUNDING / 4 * (np.abs(axes.centre) @ np.abs(axes.scaling[:, 0])):
            return
    raise PyldaError(f"the means of groups {listing(levels[prior > 0])} are identical")


def review_as_lda(model: Pooled, moments: Moments, levels: pd.Index, blueprint: Blueprint) -> None:
    """Give the warnings and errors that `lda` would give for these moments."""
    Linear().review(model, moments, levels, blueprint)
    shares = moments.weights / moments.weights.sum()
    _check_separated(_discriminants(model, shares, Linear()), shares, levels)


def coef(fit: LDA) -> pd.DataFrame:
    """The coefficients of an lda fit's discriminants: its `scaling`.

    Examples
    --------
    >>> from pylda import dataset
    >>> coef(lda("Species ~ Petal.Width", dataset("iris"))).round(3)
                   LD1
    Petal.Width  4.886
    """
    return require_fit("coef", fit, LDA).scaling
