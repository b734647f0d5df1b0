"""`summary`: what is published about a fit, from the moments that the fit already has.

The tests and the canonical tables are about the sample, and stand in `sample_tables`. Those here are about the fit.
"""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import overload

import numpy as np
import pandas as pd

from pylda.assessment.printing import square
from pylda.data.no_rows import is_sized
from pylda.display import INTERNAL, ResultFrame, Section, Table, label
from pylda.errors import PyldaError
from pylda.inference.allocations import Allocations
from pylda.inference.box import BoxM, box_m, box_sections
from pylda.inference.coefficients import (
    ClassificationFunctions,
    classification_functions,
    log_prior,
    quadratic_functions,
    standardized_and_structure,
)
from pylda.inference.printing import section_of_tests
from pylda.inference.sample_tables import CONSTANT, SampleTables
from pylda.rules.normal.fit import GaussianFit
from pylda.rules.normal.linear import LDA
from pylda.rules.normal.quadratic import QDA
from pylda.rules.rda.fit import RDA

_BARTLETT = ["eigenvalue", "proportion", "correlation", "wilks", "chisq", "df", "p_value"]
_MOST_QUADRATIC_VARIABLES = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Summary(SampleTables):
    """The parts that every summary has. Each is computed when it is first read."""

    @cached_property
    def box_m(self) -> BoxM:
        """The test that the groups have one covariance matrix."""
        return box_m(self.fit)

    @cached_property
    def _allocations(self) -> Allocations:
        return Allocations.of(self.fit)

    @cached_property
    def confusion(self) -> Table:
        """True against allocated groups: leave-one-out for a ``CV=True`` fit. It needs the fit's rows."""
        if isinstance(saved := self.fit.saved_confusion, str):
            raise PyldaError(saved)
        return square(self._allocations.counts() if saved is None else saved.copy(), self._levels)

    @cached_property
    def error_rates(self) -> pd.DataFrame:
        """Each group's error rate and the total, by `count` and by posterior probability, `stratified` or not."""
        return self._allocations.error_rates()

    @cached_property
    def casewise(self) -> pd.DataFrame:
        """Each fitted row's true, allocated and second most probable group, its posteriors, and for lda its scores.

        Unless ``CV=True``, it has the squared distance ``D2`` to the allocated group, and its chi-square ``p_value``.
        """
        fit = self.fit
        if not isinstance(fit, LDA):
            return self._allocations.casewise(None, pd.Index([]))
        cases = self._allocations
        if self._estimates or not self._spectrum.defined:
            return cases.casewise(fit.axes.first(fit.axes.rank), fit.scaling.columns)
        return cases.casewise(self._variates, self.canonical_means.columns)

    @property
    def _estimates(self) -> str | None:
        """How the fit's estimates differ from the ordinary ones, if they do."""
        return "regularised"

    @property
    def _sized(self) -> bool:
        return is_sized(self.fit.rows)

    @property
    def notes(self) -> list[str]:
        """Why a test is missing, and what to know in reading the others."""
        if not self._sized:
            return ["There are no tests or canonical tables: they need the group sizes. Give n to GroupStats."]
        found, p = self._spectrum, len(self.fit.blueprint.columns)
        notes = []
        if not found.defined:
            cause = (
                f"there are {p:,} variables and only {found.within_dof:,} degrees of freedom within groups"
                if p > found.within_dof
                else "a combination of the variables differs between groups and is constant within them"
            )
            notes.append(f"There are no multivariate tests or canonical correlations: {cause}.")
        elif found.p < p:
            notes.append(f"The {p:,} variables are collinear, so the multivariate tests count them as {found.p:,}.")
        if found.defined and self.manova["F"].isna().any():
            notes.append("There are too few rows for the F approximation to the Hotelling-Lawley trace.")
        if found.defined and len(found.eigenvalues) > 1:
            notes.append("Roy's F is an upper bound, so its p-value is a lower bound.")
        if kind := self._estimates:
            notes.append(f"The tests use the ordinary means and covariance, not the fit's {kind} estimates.")
        if self.fit.method.selector is not None:
            notes.append("The variables were selected on these rows, so the p-values are too small.")
        if self.fit.rows.origin.weighting == "weights":
            notes.append("The tests count each row as one case, so with unequal weights their p-values are too small.")
        return notes

    def _test_sections(self) -> list[Section]:
        if not self._sized:
            return []
        univariate = section_of_tests("Univariate tests of equal means:", self.univariate)
        if not self._spectrum.defined:
            return [univariate]
        return [section_of_tests("Multivariate tests of equal means:", self.manova), univariate]

    def _closing_sections(self) -> list[Section]:
        title = f"Confusion table, by {self.fit.scheme}"

        def confusion() -> list[Section]:
            correct, n = np.trace(self.confusion), self.fit.N
            weighted = self.fit.rows.origin.weighting == "weights"
            share = (
                f"{correct / n:.1%} correct, weighted"
                if weighted
                else f"{correct:,} of {n:,} correct, {correct / n:.1%}"
            )
            return [Section(f"{title} ({share}):", self.confusion)]

        notes = "\n".join(textwrap.fill(f"- {note}", 80, subsequent_indent="  ") for note in self.notes)
        sections = _if_possible(f"{title}:", confusion)
        return [*sections, Section("Notes:", notes)] if notes else sections


def _if_possible(title: str, sections: Callable[[], list[Section]]) -> list[Section]:
    """Some sections, or one that says why they are left out."""
    try:
        return sections()
    except PyldaError as reason:
        return [Section(title, textwrap.fill(f"Left out: {reason}", 80))]


@dataclass(frozen=True, eq=False, repr=False)
class RDASummary(Summary):
    """What `summary` returns for an rda fit: the tables of `LDASummary` about the sample, and those about its rows."""

    fit: RDA = field(metadata=INTERNAL)

    def _sections(self) -> list[Section]:
        fit = self.fit
        amounts = Section("Regularisation:", pd.Series({"gamma": fit.gamma, "lambda_": fit.lambda_}))
        estimates = Section("Prior probabilities of groups:", fit.prior), Section("Group means:", fit.means), amounts
        opening = [Section("Call:", fit.call), *fit.notes_on_data(), *estimates]
        return [*opening, *self._test_sections(), *self._closing_sections()]


@dataclass(frozen=True, eq=False, repr=False)
class NormalSummary(Summary):
    """The parts that only lda and qda share."""

    fit: GaussianFit = field(metadata=INTERNAL)

    @property
    def _estimates(self) -> str | None:
        return "shrunk" if self.fit.options().shrinkage else "robust" if self.fit.options().robust else None

    @cached_property
    def generalized_distances(self) -> pd.DataFrame:
        """SAS's generalized squared distance from each row's group to each column's.

        It is D², less twice the log of the column's prior unless the priors are equal; for qda, plus its log
        determinant.
        """
        log_dets = self.fit.model.log_dets if isinstance(self.fit, QDA) else 0
        penalty = log_dets - 2 * log_prior(self.fit.prior_and_cost.prior, omit_equal=True)
        return ResultFrame(self.fit.group_distances(squared=True) + penalty)

    def _with_prior(self, functions: np.ndarray, terms: list[object], omit_equal: bool) -> pd.DataFrame:
        """A column of coefficients for each group, with the log of its prior added to the constant, which is last."""
        constants = functions[-1] + log_prior(self.fit.prior_and_cost.prior, omit_equal)
        return ResultFrame(np.vstack([functions[:-1], constants]), [*terms, CONSTANT], self._levels)


@dataclass(frozen=True, eq=False, repr=False)
class LDASummary(NormalSummary):
    """What `summary` returns for an lda fit. The printout has the main tables, and ``keys()`` lists them all.

    Attributes
    ----------
    stats : GroupStats
    box_m : BoxM
    canonical, manova, univariate, pairwise, within, between, total : DataFrame
    raw_coefficients, total_standardized, within_standardized, canonical_means : DataFrame
    total_structure, between_structure, within_structure : DataFrame
        About the sample, whatever the fit's prior, method or shrinkage.
    standardized, structure, centroids, classification_functions, linear_functions, generalized_distances : DataFrame
    constant : Series
    discriminant_vector : Series
    midpoint, cutoff : float
    confusion, error_rates, casewise : DataFrame
        About the fit, and in agreement with `predict`.
    notes : list of str
    """

    fit: LDA = field(metadata=INTERNAL)

    @cached_property
    def _bare(self) -> LDA:
        return replace(self.fit, moments=self._compact)

    @cached_property
    def _coefficients(self) -> list[pd.DataFrame]:
        axes = self.fit.scaling.columns
        return [ResultFrame(values, self._names, axes.view()) for values in standardized_and_structure(self._bare)]

    @property
    def standardized(self) -> pd.DataFrame:
        """The discriminants' coefficients for variables of unit variance within groups."""
        return self._coefficients[0]

    @property
    def structure(self) -> pd.DataFrame:
        """The correlation within groups of each variable with each discriminant."""
        return self._coefficients[1]

    @cached_property
    def centroids(self) -> pd.DataFrame:
        """The scores of the group means."""
        axes = self.fit.axes
        return ResultFrame(axes.centroids[:, : axes.rank], self._levels, self.fit.scaling.columns, copy=True)

    @cached_property
    def constant(self) -> pd.Series:
        """Each discriminant's intercept: the scores are ``x @ fit.scaling + constant``."""
        axes = self.fit.axes
        return pd.Series(-axes.centre @ axes.scaling[:, : axes.rank], self.fit.scaling.columns.view())

    @cached_property
    def _functions(self) -> ClassificationFunctions:
        return classification_functions(self._bare)

    @cached_property
    def classification_functions(self) -> pd.DataFrame:
        """A linear function for each group, its ``"(Constant)"`` last. A case goes to the group of the highest."""
        return self._with_prior(self._functions.table, self._names.tolist(), omit_equal=False)

    @cached_property
    def linear_functions(self) -> pd.DataFrame:
        """The classification functions as SAS prints them: their constants leave out priors that are equal."""
        return self._with_prior(self._functions.table, self._names.tolist(), omit_equal=True)

    @cached_property
    def discriminant_vector(self) -> pd.Series:
        """For two groups, Fisher's a = S⁻¹(m₁ - m₂). A case x goes to the first if a'x is at least the `cutoff`."""
        model = self.fit.model
        if len(model.means) != 2:
            raise PyldaError(
                f"This needs two groups, and the fit has {len(model.means):,}. The difference between two columns of "
                "classification_functions parts any pair"
            )
        gap = model.whitening.apply(model.means[:1] - model.means[1:])
        return pd.Series(model.whitening.coefficients(gap.T)[:, 0], self._names)

    @property
    def midpoint(self) -> float:
        """For two groups, a'(m₁ + m₂)/2: the value of the `discriminant_vector` halfway between their means."""
        return float(self.discriminant_vector.to_numpy() @ self.fit.model.means.mean(axis=0))

    @property
    def cutoff(self) -> float:
        """For two groups, the `midpoint` plus the log of the second's prior over the first's."""
        return self.midpoint + float(np.log(self.fit.prior_and_cost.prior[1] / self.fit.prior_and_cost.prior[0]))

    def _absent(self) -> tuple[str, ...]:
        return () if len(self._levels) == 2 else ("discriminant_vector", "midpoint", "cutoff")

    @property
    def notes(self) -> list[str]:
        """Why a test is missing, and what to know in reading the others."""
        notes = super().notes
        if self._has_canonical and not self._axes_are_canonical:
            notes.append(
                "The canonical variates belong to the sample. The discriminants belong to the fit, and differ from "
                "them through its prior, method, shrinkage or tol. SAS and SPSS print the variates' tables, such as "
                "raw_coefficients."
            )
        if self._functions.centred:
            notes.append(
                "The data lie far from 0, so to keep their precision the classification functions leave out a term "
                "that is the same for every group."
            )
        return notes

    @property
    def _has_canonical(self) -> bool:
        return self._sized and self._spectrum.defined

    def _sections(self) -> list[Section]:
        fit = self.fit
        sections = fit.opening_sections()
        if self._has_canonical:
            title = "Canonical variates, and sequential Wilks tests:"
            sections.append(section_of_tests(title, self.canonical[_BARTLETT]))
        raw = ResultFrame(np.vstack([fit.scaling, self.constant]), [*self._names, CONSTANT], fit.scaling.columns)
        sections += [*self._test_sections(), Section("Coefficients of linear discriminants:", raw)]
        if not (self._has_canonical and self._axes_are_canonical):
            sections += fit.trace_sections()
        return [
            *sections,
            Section("Standardized coefficients:", self.standardized),
            Section("Structure coefficients (correlations within groups):", self.structure),
            Section("Group centroids:", self.centroids),
            Section("Classification functions:", self.classification_functions, self._functions.digits),
            *fit.closing_sections(),
            *self._closing_sections(),
        ]


@dataclass(frozen=True, eq=False, repr=False)
class QDASummary(NormalSummary):
    """What `summary` returns for a qda fit, which has no discriminants and no linear functions.

    Attributes
    ----------
    quadratic_functions, generalized_distances, confusion, error_rates, casewise : DataFrame
        About the fit. The fields about the sample are those of `LDASummary`.
    notes : list of str
    """

    fit: QDA = field(metadata=INTERNAL)

    @cached_property
    def quadratic_functions(self) -> pd.DataFrame:
        """A polynomial for each group, with rows such as ``a^2``, ``a:b``, ``a`` and ``(Constant)``.

        A case goes to the group of the highest. As in SAS, the constants leave out priors that are equal.
        """
        names = [label(name) for name in self._names]
        if len(names) > _MOST_QUADRATIC_VARIABLES:
            raise PyldaError(f"quadratic_functions takes at most {_MOST_QUADRATIC_VARIABLES:,} variables")
        products = [f"{a}:{b}" if j else f"{a}^2" for i, a in enumerate(names) for j, b in enumerate(names[i:])]
        return self._with_prior(quadratic_functions(self.fit), [*products, *names], omit_equal=True)

    @property
    def notes(self) -> list[str]:
        """Why a test is missing, and what to know in reading the others."""
        caution = "Unlike the fit, the tests of equal means assume one covariance for all groups."
        return [*super().notes, caution] if self._sized else super().notes

    def _sections(self) -> list[Section]:
        box = _if_possible("Box's M test of equal covariance matrices:", lambda: box_sections(self.box_m))
        return [
            *self.fit.opening_sections(),
            *box,
            *self._test_sections(),
            *self.fit.closing_sections(),
            *self._closing_sections(),
        ]


@overload
def summary(fit: LDA) -> LDASummary: ...
@overload
def summary(fit: QDA) -> QDASummary: ...
@overload
def summary(fit: RDA) -> RDASummary: ...
def summary(fit: LDA | QDA | RDA) -> Summary:
    """The textbook report on a fit: tests, canonical correlations, coefficients and the confusion table.

    Parameters
    ----------
    fit : LDA, QDA or RDA

    Returns
    -------
    LDASummary, QDASummary or RDASummary
        Print it, read its fields, or export it with `to_text`, `to_markdown`, `to_latex` or `to_html`.

    Examples
    --------
    >>> from pylda import dataset, lda
    >>> report = summary(lda("Species ~ .", dataset("iris")))
    >>> report.canonical[["eigenvalue", "correlation", "wilks"]].round(4)
         eigenvalue  correlation   wilks
    LD1     32.1919       0.9848  0.0234
    LD2      0.2854       0.4712  0.7780
    """
    if isinstance(fit, RDA):
        return RDASummary(fit)
    if not isinstance(fit, LDA | QDA):
        raise PyldaError(f"summary needs an rda, lda or qda fit, not {type(fit).__name__}")
    return LDASummary(fit) if isinstance(fit, LDA) else QDASummary(fit)
