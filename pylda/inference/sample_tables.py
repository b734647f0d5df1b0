"""The tables of a summary that are about the sample. No prior, method or shrinkage changes their numbers."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pylda.core.manova import (
    FTest,
    Numbers,
    Spectrum,
    between_root,
    effective,
    holm,
    hotelling,
    spectrum,
    structure,
    total_root,
)
from pylda.core.moments import Moments
from pylda.core.pooled import Discriminants, Pooled, discriminants
from pylda.core.rank import wholly_constant
from pylda.core.whitening import squared_norms
from pylda.display import INTERNAL, Result, ResultFrame
from pylda.errors import PyldaError
from pylda.fitting.fit import SampleRule
from pylda.inference.tested import Tested
from pylda.rules.normal.components import in_columns, on_components
from pylda.rules.normal.methods import POOLED_TOL, Linear
from pylda.rules.normal.statistics import GroupStats, group_stats

CONSTANT = "(Constant)"
_SELECTED = "the variables were chosen on these rows, so even noise would look significant"


@dataclass(frozen=True, eq=False, repr=False)
class SampleTables(Result):
    """The tests of equal means and the canonical analysis. Each table is computed when it is first read."""

    fit: SampleRule = field(metadata=INTERNAL)

    @cached_property
    def _compact(self) -> Moments:
        """The moments as a saved fit keeps them, so that its summary is the same to the last bit."""
        return self.fit.without_rows("").moments

    @property
    def _moments(self) -> Moments:
        self.fit.require_sizes("This table")
        return self._compact

    @property
    def _names(self) -> pd.Index:
        return self.fit.blueprint.columns.view()

    @property
    def _levels(self) -> pd.Index:
        return self.fit.groups.levels.view()

    @property
    def _tol(self) -> float:
        return POOLED_TOL

    def _reduced(self, moments: Moments) -> Moments:
        """The multivariate tables of a fit to principal components are those of the components."""
        return moments if self.fit.components is None else on_components(moments, self.fit.components)[0]

    @cached_property
    def _spectrum(self) -> Spectrum:
        return spectrum(self._reduced(self._moments), self._tol)

    def _pooled(self, moments: Moments) -> Pooled:
        model = Linear(tol=self._tol).from_moments(self._reduced(moments), self._levels, self.fit.blueprint)
        if self.fit.components is None:
            return model
        return replace(model, means=moments.means, whitening=in_columns(model.whitening, self.fit.components))

    @cached_property
    def _tested(self) -> Tested:
        fit = self.fit
        tested = Tested.of(fit.rows, fit.columns, fit.method.separate, self._moments)
        try:
            offered = sum(~wholly_constant(fit.rows.moments(fit.method.separate)))
        except PyldaError:  # a file has only the columns in use
            offered = len(fit.rows.blueprint.columns)
        chosen = fit.method.selector is not None or len(self._names) < offered  # the latter by a rule's own screening
        return tested._replace(withheld=_SELECTED) if chosen else tested

    @cached_property
    def _evened(self) -> Tested:
        return self._tested.evened(pooled=True)

    @cached_property
    def _cases(self) -> Moments:
        """The independent cases on which the tests rest: the rows, their effective number, or their units."""
        moments = self._evened.moments
        return moments if moments.squared_weights is None else effective(moments.pooled())

    @cached_property
    def _spectrum_of_cases(self) -> Spectrum:
        ordinary = self._tested.unit is None and self._tested.moments.squared_weights is None
        return self._spectrum if ordinary else spectrum(self._reduced(self._cases), self._tol)

    def _columns(self, tests: FTest) -> dict[str, Numbers]:
        return tests._asdict() | {"p_value": self._tested.shown(tests.p_value)}

    @cached_property
    def stats(self) -> GroupStats:
        """The groups' means, standard deviations, covariances and correlations."""
        return group_stats(self.fit)

    def _scatter(self, root: np.ndarray) -> pd.DataFrame:
        return ResultFrame(root.T @ root, self._names, self._names, copy=False)

    @cached_property
    def within(self) -> pd.DataFrame:
        """W: the sums of squares and products within groups. W / (N - K) is the pooled covariance."""
        return self._scatter(self._moments.root)

    @cached_property
    def between(self) -> pd.DataFrame:
        """B: the sums of squares and products between groups."""
        return self._scatter(between_root(self._moments))

    @cached_property
    def total(self) -> pd.DataFrame:
        """W + B: the sums of squares and products about the overall mean."""
        return self._scatter(total_root(self._moments))

    @cached_property
    def manova(self) -> pd.DataFrame:
        """The four tests that the group means are equal, as R's ``summary.manova`` gives them."""
        statistics, tests = self._spectrum_of_cases.manova()
        names = ["Wilks", "Pillai", "Hotelling-Lawley", "Roy"]
        return ResultFrame({"statistic": statistics, **self._columns(tests)}, names)

    @cached_property
    def univariate(self) -> pd.DataFrame:
        """Each variable's one-way analysis of variance."""
        moments, df1, df2 = self._cases, len(self._levels) - 1, self._cases.within_dof
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = squared_norms(between_root(moments).T) / moments.sums_of_squares
            tests = FTest(np.where(wholly_constant(moments), np.nan, ratio) * df2 / df1, df1, df2)
        return ResultFrame({"wilks": 1 / (1 + ratio), **self._columns(tests)}, self._names)

    @cached_property
    def pairwise(self) -> pd.DataFrame:
        """For each pair of groups: Mahalanobis's D² under the pooled covariance, Hotelling's T² and its F test.

        ``p_adjusted`` allows for the number of pairs, by Holm's method. For qda, the test pools no covariances.
        """
        pairs = np.column_stack(np.triu_indices(len(self._levels), 1))
        t2, tests = self._pairwise_tests(pairs)
        columns = {"D2": self._separations(self._moments, self._spectrum, pairs), "T2": t2, **self._columns(tests)}
        index = pd.MultiIndex.from_arrays([self._levels[side] for side in pairs.T], names=["first", "second"])
        return ResultFrame(columns | {"p_adjusted": holm(columns["p_value"])}, index)

    def _separations(self, moments: Moments, found: Spectrum, pairs: np.ndarray) -> np.ndarray:
        return self._pooled(moments).squared_separations[*pairs.T] if found.defined else np.full(len(pairs), np.nan)

    def _pairwise_tests(self, pairs: np.ndarray) -> tuple[np.ndarray, FTest]:
        cases, found = self._cases, self._spectrum_of_cases
        return hotelling(self._separations(cases, found, pairs), cases.weights[pairs], found.p, found.within_dof)

    @property
    def _shares(self) -> np.ndarray:
        return np.asarray(self._moments.weights / self._moments.weights.sum())

    def _variate_names(self, count: int) -> pd.Index:
        return pd.Index([f"Can{i + 1}" for i in range(count)])

    @cached_property
    def canonical(self) -> pd.DataFrame:
        """The canonical variates, with Bartlett's and Rao's tests that each and all after it separate nothing.

        They are labelled LD1, LD2... where they are the fit's discriminants, and otherwise Can1, Can2...
        """
        values = self._spectrum.eigenvalues
        tests = pd.DataFrame(self._spectrum_of_cases.sequential_tests()).reindex(range(len(values)))
        tests[["p_value", "F_p_value"]] = self._tested.shown(tests[["p_value", "F_p_value"]].to_numpy())
        columns = {
            "eigenvalue": values,
            "proportion": values / values.sum(),
            "correlation": np.sqrt(values / (1 + values)),
            **{name: column.to_numpy() for name, column in tests.items()},
            "cumulative": values.cumsum() / values.sum(),
            "standard_error": 1 / (1 + values) / np.sqrt(self._cases.total - 1),
        }
        return ResultFrame(columns, self._variate_names(len(values)))

    @cached_property
    def _variates(self) -> Discriminants:
        """The canonical variates, of mean 0 and pooled variance 1, with the signs of `lda` at its default prior."""
        axes = discriminants(self._pooled(self._moments), self._shares, len(self._levels) - 1, self._tol)
        axes = axes.first(axes.rank)
        return (
            axes
            if self._spectrum.defined
            else replace(axes, scaling=axes.scaling * np.nan, centroids=axes.centroids * np.nan)
        )

    def _by_variate(self, values: np.ndarray, index: pd.Index) -> pd.DataFrame:
        return ResultFrame(values, index, self._variate_names(values.shape[1]), copy=True)

    @cached_property
    def raw_coefficients(self) -> pd.DataFrame:
        """The canonical variates' coefficients, and last the ``"(Constant)"`` that gives them a mean of 0."""
        axes = self._variates
        return self._by_variate(
            np.vstack([axes.scaling, -axes.centre @ axes.scaling]), pd.Index([*self._names, CONSTANT])
        )

    def _standardized(self, root: np.ndarray, dof: int) -> pd.DataFrame:
        return self._by_variate(self._variates.scaling * np.sqrt(squared_norms(root.T) / dof)[:, None], self._names)

    @cached_property
    def total_standardized(self) -> pd.DataFrame:
        """The canonical coefficients for variables of unit variance in the whole sample."""
        return self._standardized(total_root(self._moments), self._moments.total - 1)

    @cached_property
    def within_standardized(self) -> pd.DataFrame:
        """The canonical coefficients for variables of unit variance within groups."""
        return self._standardized(self._moments.root, self._moments.within_dof)

    @cached_property
    def total_structure(self) -> pd.DataFrame:
        """The correlation in the whole sample of each variable with each canonical variate."""
        return self._by_variate(structure(total_root(self._moments), self._variates.scaling), self._names)

    @cached_property
    def between_structure(self) -> pd.DataFrame:
        """The correlation of the group means, weighted by size, on each variable and each canonical variate."""
        return self._by_variate(structure(between_root(self._moments), self._variates.scaling), self._names)

    @cached_property
    def within_structure(self) -> pd.DataFrame:
        """The correlation within groups of each variable with each canonical variate."""
        return self._by_variate(structure(self._moments.root, self._variates.scaling), self._names)

    @cached_property
    def canonical_means(self) -> pd.DataFrame:
        """The group means on the canonical variates."""
        return self._by_variate(self._variates.centroids, self._levels)
