"""The likelihood ratio rule: the highest log likelihood of the sample and one more case, were that case in each group.

A case at a squared distance q from the mean of a group of n, measured by the scatter W, multiplies |W| by
1 + q*n/(n+1). The maximised likelihood is a power of |W|, so nothing needs to be estimated again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Unpack, cast

import numpy as np
import pandas as pd

from pylda.core.decision import BlockDensities
from pylda.core.downdating import inflation, linear_left_out, remaining_share
from pylda.core.model import Model
from pylda.core.moments import Moments
from pylda.core.pooled import Pooled
from pylda.core.populations import Population
from pylda.core.separate import Separate
from pylda.data import Blueprint, DataLike, MatrixLike, Sample
from pylda.data.no_rows import Statistics
from pylda.errors import PyldaError, check_choice
from pylda.fitting.call import FitOptions, explains_r_arguments
from pylda.fitting.fit import SampleRule
from pylda.methods.method import Method
from pylda.rules.normal.linear import review_as_lda
from pylda.rules.normal.methods import POOLED_TOL, SEPARATE_TOL, Linear, Quadratic


def pooled_likelihoods(model: Pooled, x: np.ndarray) -> np.ndarray:
    found = _pooled(model.counts, model.counts.sum(), model.squared_distances(x) / model.dof)
    found[:, model.counts == 0] = -np.inf
    return found


def pooled_left_out(model: Pooled, x: np.ndarray, codes: np.ndarray, tol: float) -> np.ndarray:
    counts = model.counts - (codes[:, None] == np.arange(len(model.counts)))
    return _pooled(counts, model.counts.sum() - 1, linear_left_out(model, x, codes, tol) * (-2 / (model.dof - 1)))


def _pooled(n: np.ndarray, total: int, q: np.ndarray) -> np.ndarray:
    return -(total + 1) / 2 * np.log1p(q * (n / (n + 1)))


def separate_likelihoods(model: Separate, x: np.ndarray) -> np.ndarray:
    p, q = x.shape[1], model.squared_distances(x) / model.dof
    return _separate(np.maximum(model.counts, 1), p, model.log_dets + p * np.log(model.dof), q)


def separate_left_out(model: Separate, x: np.ndarray, codes: np.ndarray, tol: float) -> np.ndarray:
    own, p, q = (np.arange(len(codes)), codes), x.shape[1], model.squared_distances(x) / model.dof
    log_dets, a = model.log_dets + p * np.log(model.dof), inflation(model.counts)[codes]
    found = _separate(model.counts, p, log_dets, q)
    remainder = remaining_share(a * q[own], np.array([w.least_eigenvalue for w in model.whitenings])[codes], tol)
    found[own] = _separate(model.counts[codes] - 1, p, log_dets[codes] + np.log(remainder), a * a * q[own] / remainder)
    return found


def _separate(n: np.ndarray, p: int, log_det_scatter: np.ndarray, q: np.ndarray) -> np.ndarray:
    """n/2 log|W/n| - (n+1)/2 log|W'/(n+1)|: the one group's gain, as the others' likelihoods do not change."""
    return (p * np.log(n) - log_det_scatter + (n + 1) * (p * np.log1p(1 / n) - np.log1p(q * (n / (n + 1))))) / 2


@explains_r_arguments
def lr_rule(
    formula: str | MatrixLike | Statistics | None = None,
    data: DataLike | None = None,
    covariance: Literal["pooled", "separate"] = "pooled",
    **options: Unpack[FitOptions],
) -> "LikelihoodRatioRule":
    """Add a case to each normal group in turn, re-estimate, and choose the group that gives the highest likelihood.

    The rule has no prior. Its `posterior` is those likelihoods, scaled to sum to one.

    Parameters
    ----------
    covariance : {"pooled", "separate"}
        One covariance for all groups, as in `lda`, or one for each, as in `qda`.
    formula, data, x, grouping, CV, subset, na_action, freq, weights, select
        As for `lda`.

    Examples
    --------
    The mean of a small group is uncertain, so that group claims more than its half of the gap:

    >>> rule = lr_rule("g ~ x", {"x": [-1, 1, 3, 4, 5, 3, 4, 5], "g": list("aabbbbbb")})
    >>> rule.regions().round(2).head(2)
       lower  upper group
    0   -inf   2.13     a
    1   2.13  33.87     b
    """
    return LikelihoodRatioRule.learn(LikelihoodRatio(covariance), formula, data, **options)


@dataclass(frozen=True, eq=False)
class Likelihoods(Model):
    """The highest likelihood of the sample behind some `normals` and one more case, were that case in each group."""

    normals: Pooled | Separate
    tempering: float = 1.0

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        pooled = self.normals.linear_form()
        found = pooled_likelihoods(pooled, x) if pooled else separate_likelihoods(cast(Separate, self.normals), x)
        return found * self.tempering

    def tempered(self, factor: float, held_out: tuple[float, float] | None = None) -> "Likelihoods":
        return replace(self, tempering=self.tempering * factor)

    def populations(self) -> Sequence[Population]:
        return self.normals.populations()

    def linear_form(self) -> Pooled | None:
        """With one covariance and equal sizes, the likelihoods rank the groups as lda's scores do."""
        return None if np.ptp(self.normals.counts) else self.normals.linear_form()


@dataclass(frozen=True)
class LikelihoodRatio(Method):
    """The likelihood ratio rule, with a pooled covariance or separate ones."""

    covariance: Literal["pooled", "separate"] = "pooled"

    name = "lr_rule"
    uses_prior = False

    def __post_init__(self) -> None:
        check_choice("covariance", self.covariance, ("pooled", "separate"))

    @property
    def title(self) -> str:
        return f"Likelihood ratio rule, {self.covariance} covariance"

    @property
    def needs_only_moments(self) -> bool:
        return True

    @property
    def separate(self) -> bool:
        return self.covariance == "separate"

    def fit(self, sample: Sample) -> Likelihoods:
        return self.from_moments(sample.moments(self.separate), sample.levels, sample.blueprint)

    def from_moments(self, moments: Moments, levels: pd.Index, blueprint: Blueprint) -> Likelihoods:
        if not np.array_equal(moments.weights, moments.counts):
            raise PyldaError("lr_rule cannot use weights, as a likelihood counts cases. For those, use freq")
        return Likelihoods((Quadratic() if self.separate else Linear()).from_moments(moments, levels, blueprint))

    def review(self, model: Likelihoods, moments: Moments, levels: pd.Index, blueprint: Blueprint) -> None:
        if pooled := model.normals.linear_form():
            review_as_lda(pooled, moments, levels, blueprint)

    def left_out(self, model: Likelihoods, sample: Sample, moments: Moments) -> BlockDensities | None:
        pooled, codes = model.normals.linear_form(), sample.codes
        if pooled is None:
            Quadratic().check_left_out(normals := cast(Separate, model.normals), sample.levels)
            return lambda x, rows: separate_left_out(normals, x, codes[rows], SEPARATE_TOL)
        if sample.x.shape[1] >= moments.within_dof:
            return None
        return lambda x, rows: pooled_left_out(pooled, x, codes[rows], POOLED_TOL)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LikelihoodRatioRule(SampleRule):
    """A rule from `lr_rule`.

    Attributes
    ----------
    covariance : str
    counts, class_, grouping : Series
    means, posterior : DataFrame
    """

    @property
    def covariance(self) -> str:
        """``"pooled"`` or ``"separate"``."""
        return "separate" if self.method.separate else "pooled"
