"""Quadratic discriminant analysis."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self, Unpack

import numpy as np
import pandas as pd

from pylda.core.decision import LogDensities
from pylda.core.moments import group_rows
from pylda.core.separate import Separate, householder_signs, triangular_scaling
from pylda.data import DataLike, MatrixLike
from pylda.data.no_rows import NoRows, Statistics
from pylda.display import INTERNAL
from pylda.fitting.arguments import Prior
from pylda.fitting.call import FitOptions, explains_r_arguments
from pylda.fitting.rule import Estimator
from pylda.inputs.arguments import Seed
from pylda.rules.normal import predictive
from pylda.rules.normal.fit import GaussianFit
from pylda.rules.normal.methods import SEPARATE_TOL, Quadratic
from pylda.rules.normal.options import Estimate, Shrinkage


@explains_r_arguments
def qda(
    formula: str | MatrixLike | Statistics | None = None,
    data: DataLike | None = None,
    prior: Prior = None,
    *,
    method: Estimate = "moment",
    nu: float = 5,
    tol: float = SEPARATE_TOL,
    shrinkage: Shrinkage = 0,
    seed: Seed = None,
    pca: float | None = None,
    **options: Unpack[FitOptions],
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
    return QDA.learn(Quadratic(method, nu, tol, shrinkage, seed, pca), formula, data, prior=prior, **options)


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

    model: Separate = field(metadata=INTERNAL)
    # R's signs of each group's scaling depend on its first rows, so they are noted when the rows are let go.
    signs: np.ndarray | None = field(default=None, metadata=INTERNAL)

    def _densities(self, method: Estimator) -> LogDensities:
        self._check_estimator(method)
        if method not in _ESTIMATORS:
            return super()._densities(method)
        groups, p = self.model.means.shape
        least = {"unbiased": p + 3, "debiased": groups + 1}.get(method, 0)
        self.options().require_rows(self.model, self.groups.levels, least, f"method={method!r}")
        return partial(_ESTIMATORS[method], self.model)

    @property
    def ldet(self) -> pd.Series:
        """The log determinant of each group's covariance."""
        return pd.Series(self.model.log_dets, self.groups.levels.view(), copy=True)

    @property
    def shrinkage(self) -> pd.Series:
        """The shrinkage that was applied in each group."""
        return pd.Series([w.shrinkage for w in self.model.whitenings], self.groups.levels.view())

    def _signs(self) -> np.ndarray:
        model, (groups, p) = self.model, self.model.means.shape
        if self.signs is not None:
            return self.signs
        signs = np.ones((groups, p))
        if isinstance(self.rows, NoRows) or self.rows.origin.gaps or self.options().pca:
            return signs
        head = self.rows.head().narrowed(self.columns)
        for k, rows in enumerate(group_rows(head.codes, groups)):
            first = rows[:p]
            if head.frequencies and head.weights is not None:
                first = np.repeat(first, head.weights[first].clip(max=p).astype(int))[:p]
            if len(first) == p:
                leading = (head.x.block(first) - model.means[k]) / np.sqrt(model.dof[k])
                signs[k] = householder_signs(leading @ triangular_scaling(model.whitenings[k]))
        return signs

    def without_rows(self, reason: str) -> Self:
        return replace(super().without_rows(reason), signs=self._signs())

    @cached_property
    def scaling(self) -> dict[Hashable, pd.DataFrame]:
        """For each group, the matrix that whitens it: R's ``scaling[, , k]``. It is triangular, except with `pca`."""
        found = {}
        for level, metric, signs in zip(self.groups.levels.tolist(), self.model.whitenings, self._signs(), strict=True):
            matrix = metric.matrix.copy() if self.options().pca else triangular_scaling(metric) * signs + 0.0
            found[level] = pd.DataFrame(matrix, self.blueprint.columns.view(), pd.RangeIndex(1, matrix.shape[1] + 1))
        return found


_ESTIMATORS = {
    "predictive": predictive.quadratic_predictive,
    "debiased": predictive.quadratic_debiased,
    "geisser": predictive.quadratic_geisser,
    "unbiased": predictive.quadratic_unbiased,
}
