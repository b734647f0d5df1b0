"""Selection of terms by Wilks' lambda, from the group moments alone.

A term is one column or several, and enters or leaves whole. Its partial lambda is the factor by which it lowers Wilks'
lambda of the other chosen terms: the share of its within-group scatter that they leave unexplained, over that of its
total scatter. The searches take a sample, or at once many samples that each lack one of its rows.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from pylda.core.manova import FTest, Numbers, between_root, wilks_test
from pylda.core.moments import Moments, stack_roots
from pylda.core.rank import dimensions, rounding
from pylda.selection.sweep import Sweep, orthogonalised

Direction: TypeAlias = Literal["forward", "backward", "both"]
_Subsets: TypeAlias = frozenset[frozenset[int]]
# By default a column is collinear with others if they leave less than this of its sum of squares within groups.
_TOLERANCE = 1e-8
# Terms that agree this closely add the same information, and the first of them is taken.
_TIE = 1e-10


@dataclass(frozen=True, eq=False)
class CandidateTerms:
    """The terms to choose from. Term i has the columns ``starts[i]:starts[i + 1]``, and needs ``margins[i]``."""

    starts: np.ndarray
    margins: Mapping[int, frozenset[int]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def widths(self) -> np.ndarray:
        return np.diff(self.starts)

    def columns(self, terms: Sequence[int]) -> list[int]:
        return [column for term in terms for column in range(self.starts[term], self.starts[term + 1])]


@dataclass(frozen=True)
class Thresholds:
    """When a term enters and when it leaves: by the p-value of its partial F, or by that F itself."""

    direction: Direction = "both"
    enter: float = 0.15
    remove: float = 0.15
    criterion: Literal["p_value", "F"] = "p_value"
    tolerance: float | None = None

    def passes(self, test: FTest, threshold: float) -> np.ndarray:
        if self.criterion == "F":
            return np.asarray(threshold <= test.F)
        return np.asarray((test.p_value < threshold) | (threshold >= 1))


class PartialTests(NamedTuple):
    """For some terms, the dimensions that each adds, and the logs of their partial lambdas, a row for each sample."""

    terms: np.ndarray
    widths: np.ndarray
    log_partials: np.ndarray

    def where(self, kept: np.ndarray) -> "PartialTests":
        return self if kept.all() else PartialTests(self.terms[kept], self.widths[kept], self.log_partials[:, kept])


@dataclass(frozen=True, eq=False)
class ChosenTerms:
    """Some chosen terms, with the within-group and the total scatter swept on their columns."""

    candidates: CandidateTerms
    within: Sweep
    total: Sweep
    between_dof: int
    within_dof: int
    floors: np.ndarray  # a column is collinear with others if they leave no more than this of it
    terms: tuple[int, ...] = ()

    @classmethod
    def empty(cls, moments: Moments, candidates: CandidateTerms, tolerance: float | None = None) -> "ChosenTerms":
        """No terms. Each column is scaled to a sum of squares of 1 within groups."""
        within = stack_roots([moments.root])
        total = np.vstack([within, between_root(moments)]) * moments.unit
        groups = int(np.count_nonzero(moments.counts))
        sweeps = Sweep.of(total[: len(within)]), Sweep.of(total)
        dof, noise = moments.within_dof, moments.weights.sum() * (rounding(moments) * moments.unit) ** 2
        tolerance = _default_tolerance(moments, dof) if tolerance is None else tolerance
        return cls(candidates, *sweeps, groups - 1, dof, np.maximum(noise, tolerance))

    @property
    def rank(self) -> int:
        return len(self.within.columns)

    @property
    def log_wilks(self) -> float:
        return self.within.log_det - self.total.log_det

    @property
    def pillai(self) -> float:
        """Pillai's trace: the sum of the squared canonical correlations."""
        between = slice(len(self.within.root), None)
        return float(np.vdot(self.total.swept[between], self.total.duals[between]))

    def tolerances(self, term: int) -> tuple[float, float]:
        """1 - R² of a term on the other chosen ones, within groups and in total: the least of its columns'."""

        def share(sweep: Sweep, column: int) -> float:
            if column not in sweep.columns:
                return float(sweep.unexplained[column] / (sweep.sums_of_squares[column] or 1))
            dual = sweep.duals[:, sweep.columns.index(column)]
            return float(1 / (dual @ dual) / sweep.sums_of_squares[column])

        columns = self.candidates.columns([term])
        return min(share(self.within, j) for j in columns), min(share(self.total, j) for j in columns)

    def lacking(self, within: np.ndarray, total: np.ndarray) -> "ChosenTerms":
        """The same terms in some samples that each lack a row, given as the sweeps' `left_out`."""
        return replace(self, within=replace(self.within, left_out=within), total=replace(self.total, left_out=total))

    def entering(self, term: int) -> "ChosenTerms":
        return replace(self, terms=(*self.terms, term))._swept_on(self.candidates.columns([term]))

    def removing(self, term: int) -> "ChosenTerms":
        within, total = self.within, self.total
        for column in set(self.candidates.columns([term])) & set(within.columns):
            within, total = within.without(column), total.without(column)
        rest = replace(self, within=within, total=total, terms=tuple(other for other in self.terms if other != term))
        return rest._swept_on(rest._aliased)  # they may have been collinear only with the term that left

    def _swept_on(self, columns: list[int]) -> "ChosenTerms":
        within, total = self.within, self.total
        for column in columns:
            if len(within.columns) < self.within_dof and within.unexplained[column] > self.floors[column]:
                within, total = within.on(column), total.on(column)
        return replace(self, within=within, total=total)

    @cached_property
    def _aliased(self) -> list[int]:
        """The columns of chosen terms that are collinear with earlier ones."""
        if self.candidates.widths[list(self.terms)].sum() == self.rank:
            return []
        return sorted(set(self.candidates.columns(self.terms)) - set(self.within.columns))

    def to_enter(self) -> PartialTests:
        """The test of each term that is not chosen. One that would add nothing has a width of 0."""
        starts, sizes = self.candidates.starts[:-1], self.candidates.widths
        first = slice(None) if len(starts) == len(self.within.unexplained) else starts
        widths = (self.within.unexplained > self.floors)[first].astype(int)
        outside = np.ones(len(starts), bool)
        outside[list(self.terms)] = False
        with np.errstate(divide="ignore", invalid="ignore"):
            log_partials = np.log(self.within.unexplained_in_each() / self.total.unexplained_in_each())[:, first]
        for size in set(sizes[outside & (sizes > 1)].tolist()):
            terms = np.flatnonzero(outside & (sizes == size))
            columns = self.candidates.columns(terms.tolist())
            within, total = (sweep.residuals(sweep.root[:, columns]) for sweep in (self.within, self.total))
            widths[terms], log_partials[:, terms] = self._block_changes(within, total, size, self.floors[columns])
        widths[widths > self.within_dof - self.rank] = 0
        return PartialTests(np.arange(len(starts)), widths, np.minimum(log_partials, 0)).where(outside)

    def to_remove(self) -> PartialTests:
        """The test of each chosen term, given the others."""
        terms = np.array(self.terms, int)
        widths = self.candidates.widths[terms]
        log_partials = np.empty((len(self.within.shares_kept), len(terms)))
        if self._aliased:
            for i, rest in enumerate(map(self.removing, self.terms)):
                widths[i], log_partials[:, i] = self.rank - rest.rank, self._log_wilks_each - rest._log_wilks_each
        else:
            places = np.empty(len(self.within.unexplained), int)
            places[self.within.columns] = np.arange(self.rank)
            for size in set(widths.tolist()):
                own = places[(self.candidates.starts[terms[widths == size], None] + np.arange(size)).ravel()]
                _, changes = self._block_changes(self.within.duals[:, own], self.total.duals[:, own], size, None)
                log_partials[:, widths == size] = -changes
        return PartialTests(terms, widths, np.minimum(log_partials, 0))

    @property
    def _log_wilks_each(self) -> np.ndarray:
        return self.log_wilks + np.log(self.within.shares_kept / self.total.shares_kept)

    def _block_changes(
        self, within: np.ndarray, total: np.ndarray, size: int, floors: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rank of each run of `size` columns, and how it changes each sample's log of Wilks' lambda.

        The columns are residuals that enter, with their `floors`, or else duals that leave.
        """
        within, total = (vectors.reshape(len(vectors), -1, size) for vectors in (within, total))
        sign, floors = (-1, np.zeros(within.shape[1:])) if floors is None else (1, floors.reshape(-1, size))
        used = orthogonalised(within, total, floors)
        changes = self.within.log_det_changes(within, used, sign) - self.total.log_det_changes(total, used, sign)
        return used.sum(axis=1), changes

    def f_test(self, log_partial: Numbers, width: Numbers, chosen: np.ndarray | bool) -> FTest:
        """The F to remove a term that is `chosen`, or else its F to enter."""
        return wilks_test(log_partial, width, self.between_dof, self.within_dof - self.rank + width * chosen)


def _default_tolerance(moments: Moments, dof: int) -> float:
    """The usual tolerance, or one that admits the faint directions which the rule for rank counts."""
    if len(moments.unit) > dof or not dof:
        return _TOLERANCE
    found = dimensions(moments, moments.unit * dof**0.5, dof, _TOLERANCE**0.5)
    if found.faint == found.perfect:
        return _TOLERANCE
    return float(found.variances[: len(found.variances) - found.perfect].min() / 2)


def _extreme(subset: ChosenTerms, tests: PartialTests, weakest: bool) -> tuple[np.ndarray, FTest]:
    """Each sample's most significant term to enter, or least significant to remove, and its test."""
    sign, samples = -1 if weakest else 1, np.arange(len(tests.log_partials))
    if tests.widths.min() == tests.widths.max():  # then the partial lambdas are in the order of their p-values
        scores = sign * tests.log_partials
    else:
        scores = sign * subset.f_test(tests.log_partials, tests.widths, weakest).log_p_value
    least = scores.min(axis=1, keepdims=True)
    best = np.argmax(scores <= least + _TIE * np.abs(least), axis=1)
    return tests.terms[best], subset.f_test(tests.log_partials[samples, best], tests.widths[best], weakest)


def _next_terms(subset: ChosenTerms, thresholds: Thresholds) -> np.ndarray:
    """For each sample, the term that leaves, or if none does the term that enters, or else -1."""
    margins, chosen = subset.candidates.margins, set(subset.terms)
    moves = np.full(len(subset.within.shares_kept), -1)
    if thresholds.direction != "forward" and chosen:
        tests = subset.to_remove()
        tests = tests.where(~np.isin(tests.terms, [margin for term in chosen for margin in margins.get(term, ())]))
        if not tests.widths.all():
            return np.full_like(moves, tests.terms[tests.widths.argmin()])
        terms, test = _extreme(subset, tests, weakest=True)
        moves = np.where(thresholds.passes(test, thresholds.remove), -1, terms)
    if thresholds.direction != "backward" and (moves < 0).any():
        tests = subset.to_enter()
        waiting = [term for term, needed in margins.items() if not needed <= chosen]
        tests = tests.where((tests.widths > 0) & ~np.isin(tests.terms, waiting))
        if len(tests.terms):
            terms, test = _extreme(subset, tests, weakest=False)
            moves = np.where((moves < 0) & thresholds.passes(test, thresholds.enter), terms, moves)
    return moves


def _start(subset: ChosenTerms, thresholds: Thresholds) -> ChosenTerms:
    """No terms, or for a backward search every term that adds something to those before it."""
    if thresholds.direction == "backward":
        for term in range(len(subset.candidates)):
            larger = subset.entering(term)
            if larger.rank > subset.rank and subset.candidates.margins.get(term, frozenset()) <= set(subset.terms):
                subset = larger
    return subset


def _is_over(subset: ChosenTerms, term: int, given_up: _Subsets) -> bool:
    """Whether no term moves. To enter a subset that was `given_up` before would start a cycle."""
    return term < 0 or (term not in subset.terms and frozenset([*subset.terms, term]) in given_up)


def _moved(subset: ChosenTerms, term: int) -> ChosenTerms:
    return subset.removing(term) if term in subset.terms else subset.entering(term)


def _given_up(earlier: _Subsets, subset: ChosenTerms, term: int, thresholds: Thresholds) -> _Subsets:
    """The subsets that have lost a term, once this term has moved. Only a search in both directions can return."""
    return earlier | {frozenset(subset.terms)} if thresholds.direction == "both" and term in subset.terms else earlier


def search(subset: ChosenTerms, thresholds: Thresholds) -> Iterator[ChosenTerms]:
    """The subsets that a search passes through, given the empty one. The last is its choice."""
    given_up: _Subsets = frozenset()
    subset = _start(subset, thresholds)
    yield subset
    while not _is_over(subset, term := int(_next_terms(subset, thresholds)[0]), given_up):
        given_up = _given_up(given_up, subset, term, thresholds)
        subset = _moved(subset, term)
        yield subset


def search_each(empty: ChosenTerms, thresholds: Thresholds) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
    """The choices in the samples that lack a row, each with the samples that make it.

    Samples share a step's work if they stand at the same subset, as nearly all do when rows are many.
    """
    everyone = np.arange(len(empty.within.shares_kept))
    branches: dict[tuple[frozenset[int], _Subsets], tuple[ChosenTerms, np.ndarray]]
    branches = {(frozenset(), frozenset()): (_start(empty, thresholds), everyone)}
    while branches:
        standing, branches = branches, {}
        for (_, given_up), (subset, samples) in standing.items():
            moves = _next_terms(
                subset.lacking(empty.within.left_out[samples], empty.total.left_out[samples]), thresholds
            )
            for term in np.unique(moves).tolist():
                own = samples[moves == term]
                key = frozenset(subset.terms) ^ {term}, _given_up(given_up, subset, term, thresholds)
                if _is_over(subset, term, given_up):
                    yield subset.terms, own
                elif key in branches:
                    branches[key] = branches[key][0], np.append(branches[key][1], own)
                else:
                    branches[key] = _moved(subset, term), own


def ranking(subset: ChosenTerms) -> np.ndarray:
    """For each sample, the terms in order of their own F test, given the empty subset. Constant ones are left out.

    Terms of different widths are compared by their p-values. An interaction ranks no higher than its margins.
    """
    tests = subset.to_enter()
    scores = tests.log_partials
    if len(set(tests.widths.tolist()) - {0}) > 1:
        scores = subset.f_test(scores, np.maximum(tests.widths, 1), chosen=False).log_p_value
    for term, margins in sorted(subset.candidates.margins.items()):
        scores[:, term] = np.fmax.reduce(scores[:, [term, *margins]], axis=1)
    varies = np.flatnonzero(tests.widths)
    return varies[np.argsort(scores[:, varies], axis=1, kind="stable")]
