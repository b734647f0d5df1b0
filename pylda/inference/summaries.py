"""`summary`, and the tables about the fit itself that it has for lda and qda."""

from dataclasses import dataclass, field, replace
from functools import cached_property, singledispatch
from itertools import chain
from typing import overload

import numpy as np
import pandas as pd

from pylda.core.decision import map_rows
from pylda.core.manova import FTest, effective, unpooled_hotelling
from pylda.core.pooled import Discriminants
from pylda.core.whitening import squared_norms
from pylda.display import INTERNAL, ResultFrame, Section, Sentence, label
from pylda.errors import PyldaError
from pylda.fitting.fit import SampleRule
from pylda.fitting.rule import require_fit
from pylda.inference import coefficients
from pylda.inference.box import box_sections
from pylda.inference.printing import section_of_tests
from pylda.inference.report import Summary, if_possible
from pylda.inference.sample_tables import CONSTANT
from pylda.rules.normal.fit import GaussianFit
from pylda.rules.normal.linear import LDA, axis_names
from pylda.rules.normal.projection import project
from pylda.rules.normal.quadratic import QDA

_BARTLETT = ["eigenvalue", "proportion", "correlation", "wilks", "chisq", "df", "p_value"]
_MOST_QUADRATIC_VARIABLES = 1000
_MOST_TERMS_IN_EQUATION = 20  # more are listed as a table


@dataclass(frozen=True, eq=False, repr=False)
class NormalSummary(Summary):
    """The parts that only lda and qda share."""

    fit: GaussianFit = field(metadata=INTERNAL)

    @property
    def _estimates(self) -> str | None:
        options, tempered = self.fit.options(), self.fit.model.tempering != 1
        return "shrunk" if options.shrinkage else "robust" if options.robust else "tempered" if tempered else None

    @property
    def _tol(self) -> float:
        return min(self.fit.options().tol, super()._tol)

    def _distance_columns(self, squared: np.ndarray, df: int) -> dict[str, np.ndarray]:
        """Each row's distance to its allocated group, unless that group is by leave-one-out, which this is not."""
        from scipy.special import chdtrc

        squared = squared / self.fit.model.tempering
        tails = chdtrc(df if self._estimates in (None, "robust") else np.nan, squared)  # otherwise they are too short
        return {} if self.fit.CV else {"D2": squared, "p_value": tails}

    @cached_property
    def generalized_distances(self) -> pd.DataFrame:
        """SAS's generalized squared distance from each row's group to each column's.

        It is D², less twice the log of the column's prior unless the priors are equal; for qda, plus its log
        determinant.
        """
        penalty = self._log_dets() - 2 * coefficients.log_prior(self.fit.prior_and_cost.prior, omit_equal=True)
        return ResultFrame(self.fit.group_distances(squared=True) + penalty)

    def _log_dets(self) -> np.ndarray | float:
        return 0

    def _with_prior(self, functions: np.ndarray, terms: list[object], omit_equal: bool) -> pd.DataFrame:
        """A column of coefficients for each group, with the log of its prior added to the constant, which is last."""
        constants = functions[-1] + coefficients.log_prior(self.fit.prior_and_cost.prior, omit_equal)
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
    midpoint, cutoff, sectioning_point : float
    confusion, error_rates, casewise : DataFrame
        About the fit, and in agreement with `predict`.
    notes : list of str
    """

    fit: LDA = field(metadata=INTERNAL)

    @cached_property
    def _axes_are_canonical(self) -> bool:
        """Whether the fit's discriminants are the canonical variates."""
        fit, found = self.fit, self._spectrum
        if self._estimates:
            return False
        whole = fit.model.whitening.rank == found.p and fit.axes.rank == len(found.eigenvalues)
        # A single axis does not depend on the prior.
        return whole and (len(found.eigenvalues) == 1 or np.allclose(fit.prior_and_cost.prior, self._shares, 1e-9, 0))

    def _variate_names(self, count: int) -> pd.Index:
        return axis_names(count).view() if self._axes_are_canonical else super()._variate_names(count)

    @cached_property
    def _variates(self) -> Discriminants:
        axes = super()._variates
        if self._spectrum.defined and self._axes_are_canonical:  # then the fit's signs, which `flip` sets
            agreement = (axes.centroids * self.fit.axes.centroids[:, : axes.rank]).T @ self._shares
            for axis in np.flatnonzero(agreement < 0).tolist():
                axes = axes.flipped(axis)
        return axes

    def _more_about_cases(self) -> dict[str, np.ndarray]:
        own = self._estimates or not self._spectrum.defined
        axes = self.fit.axes.first(self.fit.axes.rank) if own else self._variates
        scores = project(self.fit.sample("casewise").x, axes.centre, axes.scaling, self._names)
        names = (axis_names if own else self._variate_names)(axes.rank)
        distances = self._distance_columns(squared_norms(scores - axes.centroids[self._outcomes.allocated]), axes.rank)
        return distances | dict(zip(names, scores.T, strict=True))

    @cached_property
    def _bare(self) -> LDA:
        return replace(self.fit, moments=self._compact)

    def _by_axis(self, values: np.ndarray, index: pd.Index) -> pd.DataFrame:
        return ResultFrame(values, index, self.fit.scaling.columns, copy=True)

    @cached_property
    def standardized(self) -> pd.DataFrame:
        """The discriminants' coefficients for variables of unit variance within groups."""
        return self._by_axis(coefficients.standardized_and_structure(self._bare)[0], self._names)

    @cached_property
    def structure(self) -> pd.DataFrame:
        """The correlation within groups of each variable with each discriminant."""
        return self._by_axis(coefficients.standardized_and_structure(self._bare)[1], self._names)

    @cached_property
    def centroids(self) -> pd.DataFrame:
        """The scores of the group means."""
        return self._by_axis(self.fit.axes.centroids[:, : self.fit.axes.rank], self._levels)

    @cached_property
    def constant(self) -> pd.Series:
        """Each discriminant's intercept: the scores are ``x @ fit.scaling + constant``."""
        axes = self.fit.axes
        return pd.Series(-axes.centre @ axes.scaling[:, : axes.rank], self.fit.scaling.columns.view())

    @cached_property
    def _functions(self) -> coefficients.ClassificationFunctions:
        return coefficients.classification_functions(self._bare)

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
        self._require_two_groups()
        model = self.fit.model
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

    @property
    def sectioning_point(self) -> float:
        """For two groups, the score on LD1 at which the allocation changes. It allows for the prior."""
        self._require_two_groups()
        (first, second), prior = self.fit.axes.centroids[:, 0], self.fit.prior_and_cost.prior
        point = float((first + second) / 2 + np.log(prior[0] / prior[1]) / (second - first))
        return point if abs(point) > 1e-12 * abs(second - first) else 0.0  # rounding would print as 2e-16

    def _require_two_groups(self) -> None:
        if len(self._levels) != 2:
            raise PyldaError(
                f"This needs two groups, and the fit has {len(self._levels):,}. The difference between two columns of "
                "classification_functions parts any pair"
            )

    def _absent(self) -> tuple[str, ...]:
        return () if len(self._levels) == 2 else ("discriminant_vector", "midpoint", "cutoff", "sectioning_point")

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
        if len(self._levels) > 2 and not self._no_tests and self._functions.centred:
            notes.append(
                "The data lie far from 0, so to keep their precision the classification functions leave out a term "
                "that is the same for every group."
            )
        return notes

    @property
    def _has_canonical(self) -> bool:
        return not self._no_tests and self._spectrum.defined

    def _coefficient_sections(self) -> list[Section]:
        """The discriminants. For two groups that is one equation, with the point on its scale that parts them."""
        raw = self._by_axis(np.vstack([self.fit.scaling, self.constant]), pd.Index([*self._names, CONSTANT]))
        if len(self._levels) > 2:
            return [Section("Coefficients of linear discriminants:", raw)]
        # The terms cancel down to a score of about 1, which is to keep five decimals.
        largest = np.abs(self.fit.model.means).max(axis=0) @ np.abs(self.fit.axes.scaling[:, 0])
        digits = int(np.clip(np.log10(largest + 1) + 6, 7, 17))
        low, high = self._levels[self.fit.axes.centroids[:, 0].argsort()]
        rule = "Sectioning point: {:.7g}\nA case goes to {} above it, and to {} below."
        point = Section("", Sentence(rule, self.sectioning_point, label(high), label(low)))
        if len(self._names) > _MOST_TERMS_IN_EQUATION:
            return [Section("Discriminant function:", raw, digits), point]
        *slopes, constant = raw["LD1"].tolist()
        terms = [f"{'-' if slope < 0 else '+'} {{:.{digits}g}} * {{}}" for slope in slopes]
        lines = "\n      ".join(" ".join(terms[at : at + 2]) for at in range(0, len(terms), 2))
        values = chain.from_iterable(zip(map(abs, slopes), map(label, self._names), strict=True))
        return [Section("Discriminant function:", Sentence(f"LD1 = {{:.{digits}g}} {lines}", constant, *values)), point]

    def _sections(self) -> list[Section]:
        fit = self.fit
        sections = fit.opening_sections()
        if self._has_canonical:
            title = "Canonical variates, and sequential Wilks tests:"
            sections.append(section_of_tests(title, self.canonical[_BARTLETT]))
        sections += [*self._test_sections(), *self._coefficient_sections()]
        if not (self._has_canonical and self._axes_are_canonical):
            sections += fit.trace_sections()
        return [*sections, *if_possible("Other coefficients:", self._other_coefficients), *self._closing_sections()]

    def _other_coefficients(self) -> list[Section]:
        sections = [
            Section("Standardized coefficients:", self.standardized),
            Section("Structure coefficients (correlations within groups):", self.structure),
            Section("Group centroids:", self.centroids),
        ]
        if len(self._levels) > 2:
            sections.append(Section("Classification functions:", self.classification_functions, self._functions.digits))
        return sections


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

    def _pairwise_tests(self, pairs: np.ndarray) -> tuple[np.ndarray, FTest]:
        return unpooled_hotelling(effective(self._reduced(self._tested.moments)), pairs)

    def _log_dets(self) -> np.ndarray:
        return self.fit.model.log_dets

    def _more_about_cases(self) -> dict[str, np.ndarray]:
        x = self.fit.sample("casewise").x
        distances = map_rows(x, self.fit.model.squared_distances, len(self._levels), self._names)
        return self._distance_columns(
            distances[np.arange(len(distances)), self._outcomes.allocated], self.fit.model.rank
        )

    @cached_property
    def quadratic_functions(self) -> pd.DataFrame:
        """A polynomial for each group, with rows such as ``a^2``, ``a:b``, ``a`` and ``(Constant)``.

        A case goes to the group of the highest. As in SAS, the constants leave out priors that are equal.
        """
        names = [label(name) for name in self._names]
        if len(names) > _MOST_QUADRATIC_VARIABLES:
            raise PyldaError(f"quadratic_functions takes at most {_MOST_QUADRATIC_VARIABLES:,} variables")
        products = [f"{a}:{b}" if j else f"{a}^2" for i, a in enumerate(names) for j, b in enumerate(names[i:])]
        return self._with_prior(coefficients.quadratic_functions(self.fit), [*products, *names], omit_equal=True)

    @property
    def notes(self) -> list[str]:
        """Why a test is missing, and what to know in reading the others."""
        caution = (
            "Unlike the fit, the multivariate and univariate tests assume one covariance; the pairwise ones do not."
        )
        return super().notes if self._no_tests else [*super().notes, caution]

    def _sections(self) -> list[Section]:
        box = if_possible("Box's M test of equal covariance matrices:", lambda: box_sections(self.box_m))
        title = "Pairwise tests of equal means, by Krishnamoorthy and Yu:"
        pairwise = [] if self._no_tests else [section_of_tests(title, self.pairwise.drop(columns="D2"))]
        return [*self.fit.opening_sections(), *box, *self._test_sections(), *pairwise, *self._closing_sections()]


_summary_of = singledispatch(lambda fit: Summary(require_fit("summary", fit, SampleRule)))
_summary_of.register(LDA, LDASummary)
_summary_of.register(QDA, QDASummary)


@overload
def summary(fit: LDA) -> LDASummary: ...
@overload
def summary(fit: QDA) -> QDASummary: ...
@overload
def summary(fit: SampleRule) -> Summary: ...
def summary(fit: SampleRule) -> Summary:
    """The textbook report on a fit: tests, canonical correlations, coefficients and the confusion table.

    Parameters
    ----------
    fit : SampleRule
        From `lda`, `qda`, `rda` or any other rule that was fitted to a sample.

    Returns
    -------
    Summary
        For lda and qda, an `LDASummary` or a `QDASummary`, which add the tables about the fit.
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
    return _summary_of(fit)
