"""The summary of any rule that was fitted to a sample: its tables, its notes and its printout."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pylda.display import Section
from pylda.errors import PyldaError, counted
from pylda.inference.allocations import Allocations
from pylda.inference.box import BoxM, box_m
from pylda.inference.printing import note_sections, section_of_tests
from pylda.inference.sample_tables import SampleTables


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Allocations, SampleTables):
    """The tables about the sample and about its cases, which every summary has. Each is computed when first read."""

    @cached_property
    def box_m(self) -> BoxM:
        """The test that the groups have one covariance matrix."""
        return box_m(self.fit)

    @property
    def _estimates(self) -> str | None:
        """How the fit's estimates differ from the ordinary ones, if they do."""
        return "own"

    @cached_property
    def _no_tests(self) -> str | None:
        """Why there are none: the groups' sizes are unknown, or the fit's file left out their scatter."""
        try:
            _ = self._moments.root
        except PyldaError as reason:
            return f"There are no tests or canonical tables. {reason}."
        return None

    @property
    def notes(self) -> list[str]:
        """Why a test is missing, and what to know in reading the others."""
        if self._no_tests:
            return [self._no_tests]
        found, p, notes = self._spectrum_of_cases, len(self.fit.blueprint.columns), self._evened.notes
        if self._tested.unit and self._spectrum.defined:
            notes.append("The canonical eigenvalues, correlations and coefficients are of the rows.")
        if self.fit.components is not None:
            p = self.fit.components.shape[1]
            notes.append(f"The multivariate tests are of the first {counted(p, 'principal component')}.")
        if self._tested.withheld:
            notes[0] += " To test whether the groups differ, use permutation_test."
        if not found.defined:
            cause = (
                f"there are {p:,} variables and only {found.within_dof:,.0f} degrees of freedom within groups"
                if p > found.within_dof
                else "a combination of the variables differs between groups and is constant within them"
            )
            lost = "multivariate tests" if self._spectrum.defined else "multivariate tests or canonical correlations"
            notes.append(f"There are no {lost}: {cause}.")
        elif found.p < p:
            notes.append(f"The {p:,} variables are collinear, so the multivariate tests count them as {found.p:,}.")
        if found.defined and self.manova["F"].isna().any():
            notes.append("There are too few rows for the F approximation to the Hotelling-Lawley trace.")
        if found.defined and len(found.eigenvalues) > 1 and not self._tested.withheld:
            notes.append("Roy's F is an upper bound, so its p-value is a lower bound.")
        if kind := self._estimates:
            notes.append(f"The tests use the ordinary means and covariance, not the fit's {kind} estimates.")
        return notes

    def _sections(self) -> list[Section]:
        fit = self.fit
        prior = [Section("Prior probabilities of groups:", fit.prior)] if fit.asked.method.uses_prior else []
        opening = [Section("Call:", fit.call), *fit.notes_on_data(), *prior, Section("Group means:", fit.means)]
        return [*opening, *self._test_sections(), *self._closing_sections()]

    def _test_sections(self) -> list[Section]:
        if self._no_tests:
            return []
        title = (
            "tests of equal means, assuming one covariance:" if self.fit.method.separate else "tests of equal means:"
        )
        univariate = section_of_tests(f"Univariate {title}", self.univariate)
        if not self._spectrum_of_cases.defined:
            return [univariate]
        return [section_of_tests(f"Multivariate {title}", self.manova), univariate]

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

        closing = [*self.fit.closing_sections(), *if_possible(f"{title}:", confusion)]
        return [*closing, *note_sections(self.notes, "Notes:")]


def if_possible(title: str, sections: Callable[[], list[Section]]) -> list[Section]:
    """Some sections, or one that says why they are left out."""
    try:
        return sections()
    except PyldaError as reason:
        return [Section(title, textwrap.fill(f"Left out: {reason}", 80))]
