"""Fisher's rule: distance along the first discriminant alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Unpack

import numpy as np
import pandas as pd

from pylda.core.blocks import row_blocks
from pylda.core.decision import BlockDensities
from pylda.core.downdating import inflation, remaining_share
from pylda.core.model import Model
from pylda.core.moments import Moments, residuals
from pylda.core.pooled import Pooled, discriminants
from pylda.core.populations import Population
from pylda.core.whitening import Whitening, squared_norms
from pylda.data import Blueprint, DataLike, MatrixLike, Sample
from pylda.data.no_rows import Statistics
from pylda.display import INTERNAL, Section
from pylda.fitting.call import FitOptions, explains_r_arguments
from pylda.fitting.fit import SampleRule
from pylda.methods.method import Method
from pylda.rules.normal.linear import review_as_lda
from pylda.rules.normal.methods import POOLED_TOL, Linear


def first_axis(model: Pooled, weights: np.ndarray, tol: float) -> Pooled:
    """The model as seen along its first discriminant, whose coefficients are the new whitening's one column."""
    axes = discriminants(model, weights / weights.sum(), 1, tol)
    return replace(model, whitening=Whitening(axes.scaling[:, :1].copy(), 0.0, 1.0))


def fisher_left_out(model: Pooled, x: np.ndarray, codes: np.ndarray, tol: float) -> np.ndarray:
    """Log densities on the first discriminant of all the other rows. NaN marks rows that need a refit.

    Each row's discriminant comes from a K x K eigenproblem in the inner products of the group means.
    """
    batches = row_blocks(len(x), 4 * len(model.counts) ** 2)
    return np.vstack([_left_out(model, x[rows], codes[rows], tol) for rows in batches])


def _left_out(model: Pooled, x: np.ndarray, codes: np.ndarray, tol: float) -> np.ndarray:
    own, counts = (np.arange(len(codes)), codes), np.tile(model.counts.astype(float), (len(codes), 1))
    counts[own] -= 1
    a = inflation(model.counts)[codes]
    u = model.whitening.apply(residuals(x, model.means, codes))
    remainder = remaining_share(a * squared_norms(u) / model.dof, model.whitening.least_eigenvalue, tol)
    refit = np.isnan(remainder) | (counts[own] == 0)
    gain = np.where(refit, 0, a / (model.dof * remainder))

    # Row i's means, less their centre, are mixing[i] @ (the present means, then u[i]): only inner products are needed.
    groups, means = len(model.counts), model.whitened_means
    inner = np.empty((len(codes), groups + 1, groups + 1))
    inner[:, :-1, :-1] = means @ means.T
    inner[:, -1] = inner[:, :, -1] = np.column_stack([u @ means.T, squared_norms(u)])
    inner += gain[:, None, None] * inner[:, -1, :, None] * inner[:, -1, None]  # Sherman-Morrison
    mixing = np.tile(np.eye(groups, groups + 1), (len(codes), 1, 1))
    mixing[*own, -1] = 1 - a
    mixing -= counts[:, None] @ mixing / (model.counts.sum() - 1)
    mixing *= np.sqrt(counts)[:, :, None]
    values, vectors = np.linalg.eigh(mixing @ inner @ mixing.transpose(0, 2, 1))
    refit |= ~(values[:, -1] > 1e-12)
    scores = (vectors[:, None, :, -1] @ mixing @ inner)[:, 0] / np.sqrt(np.where(refit, np.nan, values[:, -1]))[:, None]
    gaps = (scores[own] + scores[:, -1])[:, None] - scores[:, :-1]
    gaps[own] *= a
    return gaps**2 * (-(model.dof - 1) / (2 * model.dof))


@explains_r_arguments
def fisher_rule(
    formula: str | MatrixLike | Statistics | None = None,
    data: DataLike | None = None,
    **options: Unpack[FitOptions],
) -> "FisherRule":
    """Allocate a case to the group whose mean is nearest on the first linear discriminant.

    The rule has no prior. With two groups it is `lda` with equal priors.

    Parameters
    ----------
    formula, data, x, grouping, CV, subset, na_action, freq, weights, select
        As for `lda`.

    Examples
    --------
    >>> from pylda import dataset
    >>> rule = fisher_rule("Species ~ .", dataset("iris"))
    >>> int((rule.class_ != rule.grouping).sum())
    2
    """
    return FisherRule.learn(Fisher(), formula, data, **options)


@dataclass(frozen=True, eq=False)
class FirstAxis(Model):
    """Normal groups with one covariance, and the same as seen `along` their first discriminant."""

    normals: Pooled
    along: Pooled

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        return self.along.log_densities(x)

    def populations(self) -> Sequence[Population]:
        return self.normals.populations()

    def linear_form(self) -> Pooled:
        return self.along

    def tempered(self, factor: float, held_out: tuple[float, float] | None = None) -> "FirstAxis":
        return replace(self, along=self.along.tempered(factor))

    def saved(self) -> "FirstAxis":
        return replace(self, normals=self.normals.saved())


@dataclass(frozen=True)
class Fisher(Method):
    """The nearest mean on lda's first discriminant."""

    name = "fisher_rule"
    uses_prior = False

    @property
    def title(self) -> str:
        return "Fisher's rule"

    @property
    def needs_only_moments(self) -> bool:
        return True

    def fit(self, sample: Sample) -> FirstAxis:
        return self.from_moments(sample.moments(False), sample.levels, sample.blueprint)

    def from_moments(self, moments: Moments, levels: pd.Index, blueprint: Blueprint) -> FirstAxis:
        normals = Linear().from_moments(moments, levels, blueprint)
        return FirstAxis(normals, first_axis(normals, moments.weights, POOLED_TOL))

    def review(self, model: FirstAxis, moments: Moments, levels: pd.Index, blueprint: Blueprint) -> None:
        review_as_lda(model.normals, moments, levels, blueprint)

    def left_out(self, model: FirstAxis, sample: Sample, moments: Moments) -> BlockDensities | None:
        if sample.x.shape[1] >= moments.within_dof or (sample.weights is not None and not sample.frequencies):
            return None
        return lambda x, rows: fisher_left_out(model.normals, x, sample.codes[rows], POOLED_TOL)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FisherRule(SampleRule):
    """A rule from `fisher_rule`.

    Attributes
    ----------
    scaling, centroids, counts, class_, grouping : Series
    means, posterior : DataFrame
    """

    model: FirstAxis = field(metadata=INTERNAL)

    @property
    def scaling(self) -> pd.Series:
        """The coefficients of the first discriminant: lda's LD1."""
        return pd.Series(self.model.along.whitening.matrix[:, 0], self.blueprint.columns.view(), name="LD1", copy=True)

    @property
    def centroids(self) -> pd.Series:
        """Each group's mean score, ``means @ scaling``. A case x goes to the one nearest to ``x @ scaling``."""
        return (self.means @ self.scaling.to_numpy()).rename("LD1")

    def _estimate_sections(self) -> list[Section]:
        return [
            *super()._estimate_sections(),
            Section("Coefficients of the first discriminant:", self.scaling),
            Section("Mean scores:", self.centroids),
        ]
