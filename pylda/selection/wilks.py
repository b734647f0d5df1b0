"""Selection of terms by Wilks' lambda, from the group moments alone.

A term is one column or several, and enters or leaves whole. Its partial lambda is the factor by which it lowers Wilks'
lambda of the other chosen terms: the share of its within-group scatter that they leave unexplained, over that of its
total scatter. The searches take a sample, or at once many samples that each lack one of its rows.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Literal, TypeAlias

import numpy as np

from pylda.core.manova import FTest, Numbers, between_root, wilks_test
from pylda.core.moments import Moments, stack_roots
from pylda.core.rank import dimensions, rounding
from pylda.selection.sweep import Sweep

Direction: TypeAlias = Literal["forward", "backward", "both"]
_Subsets: TypeAlias = frozenset[frozenset[int]]
# By default a column is collinear with others if they leave less than this of its sum of squares within groups.
COLLINEAR = 1e-8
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

    @cached_property
    def wide_sizes(self) -> set[int]:
        """The widths above 1."""
        return set(self.widths.tolist()) - {1}

    def columns(self, terms: Sequence[int]) -> list[int]:
        return [column for term in terms for column in range(self.starts[term], self.starts[term + 1])]


@dataclass(frozen=True)
class Thresholds:
    """When a term enters and when it leaves: by the p-value of its partial F, or by that F itself."""

    direction: Direction = "both"
    enter: float | None = None  # see `entry`
    remove: float = 0.15
    criterion: Literal["p_value", "F"] = "p_value"
    tolerance: float | None = None

    def entry(self, subset: "ChosenTerms") -> float:
        """The threshold to enter. Among more columns than degrees of freedom, noise would pass 0.15 to the end."""
        if self.enter is not None:
            return self.enter
        return 0.15 / len(subset.candidates) if len(subset.floors) > subset.within_dof else 0.15

    def passes(self, test: FTest, threshold: float) -> np.ndarray:
        if self.criterion == "F":
            return np.asarray(threshold <= test.F)
        return np.asarray((test.p_value < threshold) | (threshold >= 1))


@dataclass(frozen=True, eq=False)
class ChosenTerms:
    """Some chosen terms, with the within-group and the total scatter swept on their columns."""

    candidates: CandidateTerms
    sweep: Sweep
    between_dof: int
    within_dof: int
    floors: np.ndarray  # a column is collinear with others if they leave no more than this of it
    terms: tuple[int, ...] = ()

    @classmethod
    def empty(cls, moments: Moments, candidates: CandidateTerms, tolerance: float | None = None) -> "ChosenTerms":
        """No terms. Each column is scaled to a sum of squares of 1 within groups."""
        total = np.vstack([between_root(moments), stack_roots([moments.root])]).T * moments.unit[:, None]
        roots = np.array([total, total], order="C")
        roots[0, :, : len(moments.counts)] = 0
        dof, noise = moments.within_dof, moments.weights.sum() * (rounding(moments) * moments.unit) ** 2
        tolerance = _default_tolerance(moments, dof) if tolerance is None else tolerance
        groups = int(np.count_nonzero(moments.counts))
        sweep = Sweep.of(roots, np.zeros((*roots.shape[:2], 1)), error_dofs(moments, np.zeros(1, int), np.zeros(1)))
        return cls(candidates, sweep, groups - 1, dof, np.maximum(noise, tolerance))

    @cached_property
    def rank(self) -> int:
        return int(np.count_nonzero(self.sweep.swept))

    @cached_property
    def chosen(self) -> np.ndarray:
        """Whether each term is."""
        chosen = np.zeros(len(self.candidates), bool)
        chosen[list(self.terms)] = True
        return chosen

    @property
    def log_wilks(self) -> float:
        return float(np.subtract(*self.sweep.log_dets))

    @property
    def pillai(self) -> float:
        """Pillai's trace: the sum of the squared canonical correlations."""
        within, total = self.sweep.roots[:, self.sweep.swept]
        return float(np.vdot(total - within, self.sweep.vectors[1, self.sweep.swept]))

    def tolerances(self) -> np.ndarray:
        """1 - R² of each term on the other chosen ones, within groups and in total: the least of its columns'."""
        sweep = self.sweep
        whole = np.vecdot(sweep.roots, sweep.roots)
        shares = sweep.squares ** np.where(sweep.swept, -1, 1) / np.where(whole > 0, whole, 1)
        return np.minimum.reduceat(shares, self.candidates.starts[:-1], axis=1)

    def moved(self, term: int) -> "ChosenTerms":
        """Without this term if it is chosen, and otherwise with it."""
        sweep, columns, terms = self.sweep, self.candidates.columns([term]), (*self.terms, term)
        if term in self.terms:
            sweep = reduce(Sweep.toggled, [column for column in columns if sweep.swept[column]], sweep)
            terms = tuple(other for other in self.terms if other != term)
            # Others may have been collinear only with the term that left.
            columns = [column for column in self.candidates.columns(sorted(terms)) if not sweep.swept[column]]
        for column in columns:
            residual = sweep.vectors[0, column]
            if np.count_nonzero(sweep.swept) < self.within_dof and residual @ residual > self.floors[column]:
                sweep = sweep.toggled(column)
        return ChosenTerms(self.candidates, sweep, self.between_dof, self.within_dof, self.floors, terms)

    def ratios(self) -> tuple[np.ndarray, np.ndarray]:
        """The dimensions that each term adds to the other chosen ones, and how its move would change each sample.

        That change is a factor of Wilks' lambda: the partial lambda, or for a chosen term 1 over it.
        """
        sweep, starts, sizes = self.sweep, self.candidates.starts[:-1], self.candidates.widths
        first = slice(None) if len(starts) == len(self.floors) else starts
        widths = (sweep.swept | (sweep.squares[0] > self.floors))[first].astype(int)
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = sweep.column_ratios()[first]
            for size in self.candidates.wide_sizes:
                terms = np.flatnonzero(sizes == size)
                widths[terms], ratios[terms] = sweep.block_ratios(starts[terms, None] + np.arange(size), self.floors)
        if sizes @ self.chosen > self.rank:  # then a column of one term may stand in for those of another
            for term, rest in zip(self.terms, map(self.moved, self.terms), strict=True):
                change = np.divide(*rest.sweep.shares / sweep.shares) * np.exp(rest.log_wilks - self.log_wilks)
                widths[term], ratios[term] = self.rank - rest.rank, change
        widths[(widths > self.within_dof - self.rank) & ~self.chosen] = 0
        return widths, ratios

    def f_test(self, log_ratio: Numbers, width: Numbers, chosen: np.ndarray | bool) -> FTest:
        """The F to remove a term that is `chosen`, or else its F to enter."""
        (dofs, scales), drop = self.sweep.dofs, np.abs(log_ratio)
        drop = drop + np.log1p((1 - scales) * np.expm1(-drop))  # this multiplies 1/lambda - 1 by the scale
        return wilks_test(-drop, width, self.between_dof, dofs - self.rank + width * chosen)


def error_dofs(moments: Moments, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For samples that each lack a case of this group and weight, if not of 0: the `Sweep`'s `dofs`.

    Under relative weights the degrees of freedom are Satterthwaite's, and the scale of the scatter between groups is
    that which gives it the mean that the F test expects of noise (Rao and Scott's correction).
    """
    if moments.squared_weights is None:
        return np.array([moments.within_dof - (weights > 0), np.ones(len(codes))])
    present = np.flatnonzero(moments.counts)
    lost = (codes == present[:, None]) * weights
    sums, squares = moments.weights[present, None] - lost, moments.squared_weights[present, None] - lost**2
    typical = squares / sums
    within, between = sums - typical, typical.sum(axis=0) - squares.sum(axis=0) / sums.sum(axis=0)
    pooled = (within * typical).sum(axis=0) / within.sum(axis=0)
    return np.array([within.sum(axis=0) / pooled, pooled * (len(present) - 1) / between])


def _default_tolerance(moments: Moments, dof: int) -> float:
    """The usual tolerance, or one that admits the faint directions which the rule for rank counts."""
    if len(moments.unit) > dof or not dof:
        return COLLINEAR
    found = dimensions(moments, moments.unit * dof**0.5, dof, COLLINEAR**0.5)
    if found.faint == found.perfect:
        return COLLINEAR
    return float(found.variances[: len(found.variances) - found.perfect].min() / 2)


def _best(
    subset: ChosenTerms, terms: np.ndarray, widths: np.ndarray, ratios: np.ndarray, chosen: bool
) -> tuple[np.ndarray, FTest]:
    """Each sample's least significant of these `chosen` terms, or most significant of these others, and its test."""
    widths, ratios = widths[terms], ratios[terms]
    scores = ratios  # among terms of one width, these are in the order of the p-values
    if subset.candidates.wide_sizes and widths.min() < widths.max():
        log_p = subset.f_test(np.log(ratios), widths[:, None], chosen).log_p_value
        scores = -log_p if chosen else log_p
    least = scores.min(axis=0)
    best = (scores <= least + _TIE * np.abs(least)).argmax(axis=0)
    return terms[best], subset.f_test(np.log(ratios[best, np.arange(len(best))]), widths[best], chosen)


def _next_terms(subset: ChosenTerms, thresholds: Thresholds) -> np.ndarray:
    """For each sample, the term that leaves, or if none does the term that enters, or else -1."""
    (widths, ratios), chosen = subset.ratios(), subset.chosen
    moves, free = np.full(ratios.shape[1], -1), np.ones(len(chosen), bool)
    for term, margins in subset.candidates.margins.items():
        if chosen[term]:
            free[list(margins)] = False
        elif not chosen[list(margins)].all():
            free[term] = False
    if thresholds.direction != "forward" and len(terms := np.flatnonzero(chosen & free)):
        if not widths[terms].all():
            return np.full_like(moves, terms[widths[terms].argmin()])
        terms, test = _best(subset, terms, widths, ratios, chosen=True)
        moves = np.where(thresholds.passes(test, thresholds.remove), -1, terms)
    if thresholds.direction != "backward" and len(terms := np.flatnonzero(~chosen & free & (widths > 0))):
        terms, test = _best(subset, terms, widths, ratios, chosen=False)
        moves = np.where((moves < 0) & thresholds.passes(test, thresholds.entry(subset)), terms, moves)
    return moves


def _start(subset: ChosenTerms, thresholds: Thresholds) -> ChosenTerms:
    """No terms, or for a backward search every term that adds something to those before it."""
    if thresholds.direction == "backward":
        for term in range(len(subset.candidates)):
            larger = subset.moved(term)
            if larger.rank > subset.rank and subset.candidates.margins.get(term, frozenset()) <= set(subset.terms):
                subset = larger
    return subset


def search(empty: ChosenTerms, thresholds: Thresholds) -> Iterator[tuple[ChosenTerms, np.ndarray]]:
    """The subsets that the samples' searches pass through, each with the samples whose search ends there.

    Samples share a step's work if they stand at the same subset, as nearly all do when rows are many. A search never
    enters a subset from which it has removed a term, so it cannot cycle.
    """
    branches: dict[tuple[frozenset[int], bytes, _Subsets], tuple[ChosenTerms, np.ndarray]]
    branches = {(frozenset(), b"", frozenset()): (_start(empty, thresholds), np.arange(empty.sweep.shares.shape[1]))}
    while branches:
        standing, branches = branches, {}
        for (*_, given_up), (subset, samples) in standing.items():
            moves, terms = _next_terms(subset, thresholds), frozenset(subset.terms)
            for term in sorted(set(moves.tolist()) - {-1}):
                own, leaves = moves == term, term in terms and thresholds.direction == "both"
                if term not in terms and terms | {term} in given_up:
                    moves[own] = -1
                    continue
                moved = (subset if own.all() else replace(subset, sweep=subset.sweep.of_samples(own))).moved(term)
                key = terms ^ {term}, moved.sweep.swept.tobytes(), given_up | {terms} if leaves else given_up
                members = samples[own]
                if key in branches:
                    first, others = branches[key]
                    moved, members = replace(first, sweep=first.sweep.joined(moved.sweep)), np.append(others, members)
                branches[key] = moved, members
            yield subset, samples[moves < 0]


def ranking(empty: ChosenTerms) -> np.ndarray:
    """For each sample, a row of the terms in order of their own F test. Constant ones are left out.

    Terms of different widths are compared by their p-values. An interaction ranks no higher than its margins.
    """
    widths, scores = empty.ratios()
    if len(set(widths.tolist()) - {0}) > 1:
        with np.errstate(invalid="ignore"):
            scores = empty.f_test(np.log(scores), np.maximum(widths, 1)[:, None], chosen=False).log_p_value
    for term, margins in sorted(empty.candidates.margins.items()):
        scores[term] = np.fmax.reduce(scores[[term, *margins]])
    varies = np.flatnonzero(widths)
    return varies[np.argsort(scores[varies].T, axis=1, kind="stable")]
