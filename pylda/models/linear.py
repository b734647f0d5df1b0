"""Linear discriminant analysis."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from pylda.design import Sample
from pylda.display import Section
from pylda.errors import PyldaError, check_count, listing, warn
from pylda.models.call import Options, defaults
from pylda.models.gaussian import GaussianFit
from pylda.models.prediction import Prediction, RowLabels
from pylda.numerics import predictive
from pylda.numerics.columns import Columns
from pylda.numerics.decision import BlockDensities, classify
from pylda.numerics.leave_one_out import linear_left_out
from pylda.numerics.linear import Discriminants, Pooled, discriminants
from pylda.numerics.moments import ROUNDING, Moments
from pylda.numerics.robust import mve_moments, t_moments, with_trimmed_means
from pylda.numerics.shrinkage import ShrunkLeaveOneOut, fourth_powers, ledoit_wolf
from pylda.numerics.whitening import collinear_columns, whitening


def lda(
    formula: Any = None,
    data: Any = None,
    *,
    x: Any = None,
    grouping: Any = None,
    prior: Any = None,
    CV: bool = False,
    method: Literal["moment", "mle", "t", "mve"] = "moment",
    nu: float = 5,
    tol: float = 1e-4,
    subset: Any = None,
    na_action: Literal["omit", "exclude", "fail"] = "omit",
    shrinkage: float | Literal["auto"] | None = 0,
    seed: int | np.random.Generator | None = None,
) -> "LDA":
    """Linear discriminant analysis: ``lda(formula, data)`` or ``lda(x, grouping)``.

    Parameters
    ----------
    formula : str
        An R formula, such as ``"Species ~ ."``. A frame or matrix in this place is `x`.
    data : frame, dict, Dask frame or iterable of frames, optional
        Names that it lacks are the caller's variables. After `x`, this place is `grouping`.
    x, grouping : frame or matrix, and vector
        The predictors and each row's group.
    prior : sequence, dict or Series, optional
        In level order, or by name. By default, the group proportions.
    CV : bool
        Make `class_` and `posterior` leave-one-out results. The fit still predicts.
    method : {"moment", "mle", "t", "mve"}
        The unbiased or the maximum likelihood covariance, or a robust estimate: from a t distribution with `nu`
        degrees of freedom, or from the minimum volume ellipsoid, which is searched at random from `seed`.
    nu : float
        The degrees of freedom for ``method="t"``.
    tol : float
        Combinations of standardised variables with a standard deviation below this are collinear, and ignored.
    subset : mask, positions or str, optional
        The rows to fit: a boolean mask, 0-based positions, or an R condition such as ``"Year < 2005"``.
    na_action : {"omit", "exclude", "fail"}
        Drop rows with missing values; drop them but keep their places in per-row results; or refuse them.
    shrinkage : float or "auto"
        Pull the covariance toward its diagonal, from 0 (not at all) to 1. ``"auto"`` is Ledoit and Wolf's choice.
    seed : int or Generator, optional
        For ``method="mve"``.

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
    return LDA._from_call(**locals())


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

    _model: Pooled
    _axes: Discriminants

    _separate = False
    _function = "lda"
    _defaults = defaults(lda)

    @classmethod
    def _estimate(
        cls, moments: Moments, rows: tuple[Columns, np.ndarray] | None, options: Options, sample: Sample
    ) -> Pooled:
        counts, total = moments.counts, moments.total
        spread = np.sqrt(moments.sums_of_squares / max(total - 1, 1))
        dof: float = total if options.method == "mle" else total - int(np.count_nonzero(counts))
        if rows and options.method == "t":
            moments, dof = t_moments(*rows, moments, options.nu, options.tol), total * (1 - 2 / options.nu)
        elif rows and options.method == "mve":
            moments = mve_moments(*rows, moments, options.tol, np.random.default_rng(options.seed))
            dof = moments.total - int(np.count_nonzero(counts))
            moments = with_trimmed_means(*rows, moments, options.tol)
        shrinkage = options.shrinkage
        if shrinkage == "auto":
            assert rows
            shrinkage = ledoit_wolf(moments, fourth_powers(*rows, moments))
        metric = whitening(moments, max(dof, 1), options.tol, shrinkage=shrinkage, spread=spread)
        return Pooled(counts, moments.means, metric, dof)

    @classmethod
    def _model_fields(cls, moments: Moments, sample: Sample, prior: np.ndarray, options: Options) -> dict[str, Any]:
        names = sample.blueprint.columns
        check_pooled(moments, names)
        model = cls._estimate(moments, None if options.from_moments else (sample.x, sample.codes), options, sample)
        if model.whitening.rank < len(names):
            _warn_collinear(moments, names, options.tol)
        if np.count_nonzero(prior) < 2:
            raise PyldaError("prior must be above 0 for at least two groups")
        axes = _discriminants(model, prior, options)
        if _indistinguishable(axes, prior):
            raise PyldaError(f"the means of groups {listing(sample.levels[prior > 0])} are identical")
        return {"_model": model, "_axes": axes}

    def _closed_form(self, sample: Sample) -> Callable[[np.ndarray, np.ndarray], np.ndarray] | None:
        options, model = self._options, self._model
        if options.method in ("t", "mve") or model.means.shape[1] >= self.N - len(model.counts):
            return None
        if not options.shrinkage:
            return partial(linear_left_out, model, tol=options.tol)
        shrunk = ShrunkLeaveOneOut(sample.x, sample.codes, self._moments, model.dof, options.shrinkage)
        return lambda x, codes: shrunk.deviances(x, codes) / -2

    def _axes_under(self, prior: np.ndarray) -> Discriminants:
        if prior is self._prior:
            return self._axes
        if (prior[self._prior == 0] > 0).any():  # the fitted axes ignore a group that now counts
            return _discriminants(self._model, prior, self._options)
        return self._axes.centred(self._model.means, prior)

    def _predictor(
        self, prior: np.ndarray, cost: np.ndarray | None, dimen: int | None, method: str
    ) -> Callable[[Columns, RowLabels], Prediction]:
        axes = self._axes_under(prior)
        shown = axes.rank
        if dimen is not None:
            if method in _ALL_DIMENSIONS:
                raise PyldaError(f"method={method!r} uses every dimension, so it takes no dimen")
            shown = min(check_count("dimen", dimen), shown)
            axes = axes if method == "predictive" else axes.first(shown)  # as in MASS
        from_rows = self._densities(method) if method in _ALL_DIMENSIONS else None
        from_scores = partial(_ON_SCORES[method], self._model, axes) if method in _ON_SCORES else axes.log_densities

        def predict(x: Columns, labels: RowLabels) -> Prediction:
            scores = np.empty((shown, x.shape[0])).T

            def densities(block: np.ndarray, rows: slice) -> np.ndarray:
                found = axes.scores(block.copy("K") if from_rows else block)
                scores[rows] = found[:, :shown]
                return from_rows(block, rows) if from_rows else from_scores(found)

            decision = classify(x, densities, prior, cost, self._blueprint.columns)
            if (missing := decision.codes < 0).any():
                scores[missing] = np.nan
            return Prediction(decision, self._groups, labels, (scores, axis_names(shown)))

        return predict

    def _densities(self, method: str) -> BlockDensities:
        model = self._model
        if method == "geisser":
            return lambda block, _: predictive.linear_geisser(model, block)
        if method == "unbiased":
            least = len(model.counts) + model.whitening.rank + 2
            if least > self.N:
                raise PyldaError(f"method='unbiased' needs at least {least} rows, not {self.N}")
            return lambda block, _: predictive.linear_unbiased(model, block)
        return super()._densities(method)

    @cached_property
    def scaling(self) -> pd.DataFrame:
        """The coefficients of the linear discriminants, which have unit variance within groups."""
        rank = self._axes.rank
        return pd.DataFrame(self._axes.scaling[:, :rank], self._blueprint.columns, axis_names(rank).view(), copy=True)

    @cached_property
    def svd(self) -> pd.Series:
        """For each discriminant, the ratio of its between-group to its within-group standard deviation."""
        rank = self._axes.rank
        return pd.Series(self._axes.svd[:rank], axis_names(rank).view(), copy=True)

    @property
    def shrinkage(self) -> float:
        """The shrinkage that was applied."""
        return self._model.whitening.shrinkage

    def flip(self, *axes: str) -> "LDA":
        """The same fit with these discriminants reversed. Their signs are arbitrary, and books differ.

        Examples
        --------
        >>> from pylda import dataset
        >>> fit = lda("Species ~ .", dataset("iris"))
        >>> (fit.flip("LD2").scaling / fit.scaling).iloc[0].tolist()
        [1.0, -1.0]
        """
        names, flipped = list(axis_names(self._axes.rank)), self._axes
        for axis in axes or [""]:
            if not isinstance(axis, str) or axis not in names:
                raise PyldaError(f"flip takes the names of discriminants, {listing(names)}, not {axis!r}")
            flipped = flipped.flipped(names.index(axis))
        fit = replace(self, _axes=flipped)
        if self.CV:
            fit.__dict__["_fitted"] = self._fitted
        return fit

    def _sections(self) -> list[Section]:
        sections = [*super()._sections(), Section("Coefficients of linear discriminants:", self.scaling)]
        if len(self.svd) > 1:
            sections.append(Section("Proportion of trace:", (self.svd**2 / (self.svd**2).sum()).round(4)))
        return sections


_ALL_DIMENSIONS = ("looCV", "geisser", "unbiased")
_ON_SCORES = {"predictive": predictive.linear_predictive, "debiased": predictive.linear_debiased}


def _discriminants(model: Pooled, prior: np.ndarray, options: Options) -> Discriminants:
    return discriminants(model, prior, len(prior) - (options.method != "mle"), options.tol)


def _indistinguishable(axes: Discriminants, prior: np.ndarray) -> bool:
    """Whether the means differ on the first discriminant by no more than their own rounding."""
    if not axes.rank:
        return True
    scores = axes.centroids[:, 0].compress(prior > 0).tolist()
    return max(scores) - min(scores) <= 1e-13 + ROUNDING / 4 * (np.abs(axes.centre) @ np.abs(axes.scaling[:, 0]))


def check_pooled(moments: Moments, names: pd.Index) -> None:
    """Refuse a sample in which some column has no within-group variance."""
    if moments.total == len(moments.counts):
        raise PyldaError("every group has a single row, so nothing varies within groups")
    if np.count_nonzero(moments.constant):
        raise PyldaError(
            f"{listing(names[moments.constant])} {'is' if moments.constant.sum() == 1 else 'are'} "
            "constant within groups: remove from the predictors"
        )


def _warn_collinear(moments: Moments, names: pd.Index, tol: float) -> None:
    dof = moments.total - len(moments.counts)
    if len(names) > dof:
        warn(
            f"variables are collinear: there are {len(names):,} of them and only {dof:,} degrees of freedom "
            "within groups; shrinkage='auto' suits such data"
        )
    else:
        warn(f"variables are collinear: {listing(names[collinear_columns(moments, tol)])}")


def coef(fit: LDA) -> pd.DataFrame:
    """The coefficients of an lda fit's discriminants: its `scaling`.

    Examples
    --------
    >>> from pylda import dataset
    >>> coef(lda("Species ~ Petal.Width", dataset("iris"))).round(3)
                   LD1
    Petal.Width  4.886
    """
    if not isinstance(fit, LDA):
        raise PyldaError(f"coef needs an lda fit, not {type(fit).__name__}")
    return fit.scaling
