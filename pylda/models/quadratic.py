"""Quadratic discriminant analysis."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from pylda.design import Sample
from pylda.errors import PyldaError, listing
from pylda.models.call import Options, defaults
from pylda.models.gaussian import GaussianFit
from pylda.numerics import predictive
from pylda.numerics.blocks import BLOCK_CELLS, in_parallel
from pylda.numerics.columns import Columns
from pylda.numerics.decision import BlockDensities
from pylda.numerics.leave_one_out import quadratic_left_out
from pylda.numerics.moments import Moments, group_rows
from pylda.numerics.quadratic import Separate, no_density, triangular_scaling, triangular_whitening
from pylda.numerics.robust import mve_moments, t_moments
from pylda.numerics.shrinkage import ShrunkLeaveOneOut, fourth_powers, ledoit_wolf
from pylda.numerics.whitening import Whitening, collinear_columns, whitening
from pylda.streaming import Stream


def qda(
    formula: Any = None,
    data: Any = None,
    *,
    x: Any = None,
    grouping: Any = None,
    prior: Any = None,
    CV: bool = False,
    method: Literal["moment", "mle", "t", "mve"] = "moment",
    nu: float = 5,
    tol: float = 1e-7,
    subset: Any = None,
    na_action: Literal["omit", "exclude", "fail"] = "omit",
    shrinkage: float | Literal["auto"] | None = 0,
    seed: int | np.random.Generator | None = None,
) -> "QDA":
    """Quadratic discriminant analysis: ``qda(formula, data)`` or ``qda(x, grouping)``.

    Each group has its own covariance, and so needs more rows than there are variables, or `shrinkage`.
    The arguments are those of `lda`, except that a group with variables collinear to within `tol` is an error.

    Returns
    -------
    QDA

    Examples
    --------
    >>> from pylda import dataset
    >>> fit = qda("Species ~ .", dataset("iris"), CV=True)
    >>> fit.ldet.round(2).tolist()
    [-13.07, -10.87, -8.93]
    >>> int((fit.class_ != fit.grouping).sum())
    4
    """
    return QDA._from_call(**locals())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class QDA(GaussianFit):
    """A fit from `qda`. ``fit["ldet"]`` stands for R's ``fit$ldet``.

    Attributes
    ----------
    prior, counts, ldet, shrinkage : Series
    means : DataFrame
    scaling : dict of DataFrame
    lev : list
    N : int
    call : str
    class_, grouping : Series
    posterior : DataFrame
    CV : bool
    """

    _model: Separate

    _separate = True
    _function = "qda"
    _defaults = defaults(qda)

    @classmethod
    def _estimate(
        cls, moments: Moments, rows: tuple[Columns, np.ndarray] | None, options: Options, sample: Sample
    ) -> Separate:
        members = group_rows(rows[1], len(moments.counts)) if rows and not options.from_moments else None

        def name(k: int) -> str:
            refit = not isinstance(sample, Stream) and moments.total < len(sample.codes)
            return f"group {listing([sample.levels[k]])}{', with some rows left out,' * refit}"

        def estimate(k: int) -> tuple[np.ndarray, Whitening, float]:
            if (count := moments.counts[k]) == 0:
                return moments.means[k], no_density(moments.means.shape[1]), 1
            # Robust fits pass over a group again and again, so its rows are gathered once.
            own = (Columns.of(rows[0].block(members[k])), np.zeros(count, np.int8)) if rows and members else None
            return _one_group(moments.group(k), own, options, sample.blueprint.columns, partial(name, k))

        groups, large = range(len(moments.counts)), moments.total * moments.means.shape[1] > BLOCK_CELLS
        means, whitenings, dofs = zip(*(in_parallel(estimate, groups) if large else map(estimate, groups)), strict=True)
        return Separate(moments.counts, np.array(means), whitenings, np.array(dofs, dtype=float))

    @classmethod
    def _model_fields(cls, moments: Moments, sample: Sample, prior: np.ndarray, options: Options) -> dict[str, Any]:
        rows = None if options.from_moments else (sample.x, sample.codes)
        return {"_model": cls._estimate(moments, rows, options, sample)}

    def _require_rows(self, least: int, purpose: str) -> None:
        if small := self._groups.levels[self._model.counts < least].tolist():
            remedy = "" if self._options.shrinkage else ": use fewer variables, lda or shrinkage"
            raise PyldaError(f"{purpose} needs {least} rows in each group, and {listing(small)} has fewer{remedy}")

    def _closed_form(self, sample: Sample) -> Callable[[np.ndarray, np.ndarray], np.ndarray] | None:
        options, model, p = self._options, self._model, self._model.means.shape[1]
        self._require_rows(3 if options.shrinkage else p + 2, "leave-one-out for qda")
        if options.method in ("t", "mve") or p >= self.N:
            return None
        if not options.shrinkage:
            return partial(quadratic_left_out, model, tol=options.tol)
        shrunk = [
            ShrunkLeaveOneOut(
                sample.x.take(rows), np.zeros(len(rows), np.int8), self._moments.group(k), dof, options.shrinkage
            )
            for k, (rows, dof) in enumerate(zip(group_rows(sample.codes, len(model.dof)), model.dof, strict=True))
        ]

        def left_out(x: np.ndarray, codes: np.ndarray) -> np.ndarray:
            densities = model.log_densities(x)
            for k, rows in enumerate(group_rows(codes, len(shrunk))):
                densities[rows, k] = shrunk[k].deviances(x[rows], np.zeros(len(rows), np.int8))[:, 0] / -2
            return densities

        return left_out

    def _densities(self, method: str) -> BlockDensities:
        if method not in _ESTIMATORS:
            return super()._densities(method)
        groups, p = self._model.means.shape
        self._require_rows({"unbiased": p + 3, "debiased": groups + 1}.get(method, 0), f"method={method!r}")
        return lambda block, _: _ESTIMATORS[method](self._model, block)

    @cached_property
    def ldet(self) -> pd.Series:
        """The log determinant of each group's covariance."""
        return pd.Series(self._model.log_dets, self._groups.levels, copy=True)

    @cached_property
    def shrinkage(self) -> pd.Series:
        """The shrinkage that was applied in each group."""
        return pd.Series([w.shrinkage for w in self._model.whitenings], self._groups.levels)

    @cached_property
    def scaling(self) -> dict[Any, pd.DataFrame]:
        """For each group, the upper triangular matrix that whitens it: R's ``scaling[, , k]``."""
        model, names = self._model, self._blueprint.columns
        sample = self._sample.head if isinstance(self._sample, Stream) else self._verified()
        scaling, levels, columns = {}, self._groups.levels.tolist(), pd.RangeIndex(1, len(names) + 1)
        for k, rows in enumerate(group_rows(sample.codes, len(model.dof))):
            leading = (sample.x.block(rows[: len(names)]) - model.means[k]) / np.sqrt(model.dof[k])
            matrix = triangular_scaling(model.whitenings[k], leading)
            scaling[levels[k]] = pd.DataFrame(matrix, names, columns, copy=False)
        return scaling


_ESTIMATORS = {
    "predictive": predictive.quadratic_predictive,
    "debiased": predictive.quadratic_debiased,
    "geisser": predictive.quadratic_geisser,
    "unbiased": predictive.quadratic_unbiased,
}


def _one_group(
    moments: Moments,
    rows: tuple[Columns, np.ndarray] | None,
    options: Options,
    names: pd.Index,
    group: Callable[[], str],
) -> tuple[np.ndarray, Whitening, float]:
    """One group's mean, whitening and degrees of freedom. `group` gives its name, for an error."""
    n, shrinkage = int(moments.counts[0]), options.shrinkage
    if n < 2 or (n <= len(names) and not shrinkage):
        remedy = "use lda" if n < 2 else "use fewer variables, lda, or shrinkage='auto'"
        raise PyldaError(
            f"{group()} is too small for qda: it has {n} row{'s' * (n > 1)} for {len(names)} variables, "
            f"and needs {len(names) + 1}, or 2 with shrinkage; {remedy}"
        )
    dof = n - (options.method != "mle")
    if rows and not moments.constant.any():
        if options.method == "t":
            moments, dof = t_moments(*rows, moments, options.nu, options.tol), n
        elif options.method == "mve":
            try:
                moments = mve_moments(*rows, moments, options.tol, np.random.default_rng(options.seed))
            except PyldaError as error:
                raise PyldaError(f"in {group()}: {error}") from None
            dof = moments.counts[0] - 1
        else:
            shrinkage = ledoit_wolf(moments, fourth_powers(*rows, moments))
    if moments.constant.any():
        raise PyldaError(
            f"{group()} is rank deficient: it is constant in {listing(names[moments.constant])}, "
            "which shrinkage cannot mend; remove from the predictors, or use lda"
        )
    assert shrinkage != "auto"
    metric: Whitening | None
    if shrinkage:
        metric = whitening(moments, dof, options.tol, shrinkage=shrinkage)
    else:
        metric = triangular_whitening(moments, dof, options.tol)
    if metric is None or metric.rank < len(names):
        raise PyldaError(
            f"{group()} is rank deficient: {listing(names[collinear_columns(moments, options.tol)])} are collinear "
            "in it; remove one, or use lda or shrinkage=0.1"
        )
    return moments.means[0], metric, dof
