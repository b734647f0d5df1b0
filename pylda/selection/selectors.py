"""The ways to select terms that ``select=``, `stepwise` and `greedy_wilks` offer."""

import numbers
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from pylda.core.manova import between_root
from pylda.core.moments import Moments
from pylda.core.rank import mean_gaps, wholly_constant
from pylda.core.whitening import squared_norms
from pylda.data import Blueprint, Sample
from pylda.errors import PyldaError, check_count
from pylda.formula.syntax import Expression
from pylda.formula.terms import Run
from pylda.selection.pairs import LeftOutCases, serving_every_pair
from pylda.selection.sweep import Sweep
from pylda.selection.units import evened_moments, steadied_moments
from pylda.selection.wilks import CandidateTerms, ChosenTerms, Direction, Thresholds, error_dofs, ranking, search

# Some rows, their groups and their weights -> each choice of columns, with the rows without which it is made.
Choices: TypeAlias = Callable[[np.ndarray, np.ndarray, np.ndarray], Iterator[tuple[list[int], np.ndarray]]]
_SearchEach: TypeAlias = Callable[[ChosenTerms, LeftOutCases], Iterator[tuple[Sequence[int], np.ndarray]]]

_MOST_LEVERAGE = 0.999
# Without each row, every pair of groups is weighed again in every column: rows x columns x groups^2 steps.
_MANY_GROUPS, _MUCH_WORK = 10, 1e8
_DIRECTIONS: dict[str, Direction] = {"forward": "forward", "backward": "backward", "stepwise": "both"}


class Selector(ABC):
    """A way to select terms from the group moments."""

    @property
    @abstractmethod
    def title(self) -> str:
        """How the terms are selected, for a printout."""

    @abstractmethod
    def terms(self, moments: Moments, candidates: CandidateTerms) -> list[int]:
        """The chosen terms, the first to be chosen first."""

    @abstractmethod
    def choose_each(self, moments: Moments, blueprint: Blueprint) -> Choices | None:
        """The choices without each row in turn, if there is a quicker way than to choose again. Rows may be missing."""

    def evidence(self, sample: Sample) -> Moments:
        """The moments from which to choose, for a sample with units or gaps."""
        return evened_moments(sample)

    def is_slow_for_each_row(self, moments: Moments) -> bool:
        """Whether `choose_each` would take so long that leave-one-out should choose without each fold instead."""
        return False

    def choose(self, moments: Moments, blueprint: Blueprint) -> np.ndarray:
        """The positions of the chosen columns."""
        candidates = candidates_of(blueprint)
        return np.array(candidates.columns(self.terms(moments, candidates)), np.intp)


@dataclass(frozen=True)
class ByWilks(Selector):
    """Terms enter or leave one at a time, by their partial F tests."""

    thresholds: Thresholds

    def __repr__(self) -> str:
        usual = vars(Thresholds(self.thresholds.direction))
        changed = [f"{name} = {value!r}" for name, value in vars(self.thresholds).items() if value != usual[name]]
        return f"<{self._name}: {', '.join(changed)}>" if changed else repr(self._name)

    @property
    def _name(self) -> str:
        return "stepwise" if self.thresholds.direction == "both" else self.thresholds.direction

    @property
    def title(self) -> str:
        return f"{self._name} selection by Wilks' lambda"

    def path(self, moments: Moments, candidates: CandidateTerms) -> Iterator[ChosenTerms]:
        """The subsets that the search passes through."""
        empty = ChosenTerms.empty(moments, candidates, self.thresholds.tolerance)
        if self.thresholds.direction == "backward" and len(moments.unit) > (
            dof := int(min(empty.within_dof, empty.sweep.dofs[0, 0] + 1e-6))
        ):
            raise PyldaError(
                f"backward selection starts from all {len(moments.unit):,} variables, but there are only "
                f"{dof:,} degrees of freedom within groups: select forward or stepwise"
            )
        return (subset for subset, _ in search(empty, self.thresholds))

    def terms(self, moments: Moments, candidates: CandidateTerms) -> list[int]:
        (last,) = deque(self.path(moments, candidates), maxlen=1)
        return _after_perfect(list(last.terms), moments, candidates)

    def choose_each(self, moments: Moments, blueprint: Blueprint) -> Choices | None:
        empty = ChosenTerms.empty(moments, candidates_of(blueprint), self.thresholds.tolerance)
        return _without_each_row(moments, empty, self._ends, jointly=True)

    def _ends(self, empty: ChosenTerms, _: LeftOutCases) -> Iterator[tuple[Sequence[int], np.ndarray]]:
        return ((subset.terms, ended) for subset, ended in search(empty, self.thresholds) if len(ended))


@dataclass(frozen=True)
class HighestF(Selector):
    """The terms that best separate the groups, each taken alone: by their F, or for more groups by `pairs`."""

    count: int

    @property
    def title(self) -> str:
        return "screening"

    def terms(self, moments: Moments, candidates: CandidateTerms) -> list[int]:
        whole = LeftOutCases(np.zeros((1, len(moments.unit))), np.zeros(1, int), np.zeros(1))
        if candidates.wide_sizes or candidates.margins:
            ranked = ranking(ChosenTerms.empty(moments, candidates))
        else:  # the same order, without a copy of a wide sample
            varies, ratios = np.flatnonzero(~moments.constant), squared_norms((between_root(moments) * moments.unit).T)
            ranked = varies[None, np.argsort(-ratios[varies], kind="stable")]
        best = serving_every_pair(moments, candidates, whole, ranked, self.count)[0]
        return _after_perfect(best.tolist(), moments, candidates)[: self.count]

    def evidence(self, sample: Sample) -> Moments:
        return steadied_moments(sample)

    def is_slow_for_each_row(self, moments: Moments) -> bool:
        groups, p = moments.means.shape
        return groups > _MANY_GROUPS and moments.total * p * groups**2 > _MUCH_WORK

    def choose_each(self, moments: Moments, blueprint: Blueprint) -> Choices | None:
        empty = ChosenTerms.empty(moments, candidates_of(blueprint))

        def best_each(subset: ChosenTerms, cases: LeftOutCases) -> Iterator[tuple[Sequence[int], np.ndarray]]:
            best = serving_every_pair(moments, subset.candidates, cases, ranking(subset), self.count)
            best = np.sort(best)
            order = np.lexsort(best.T)
            alike = np.split(order, np.flatnonzero(np.diff(best[order], axis=0).any(axis=1)) + 1)
            return ((best[samples[0]].tolist(), samples) for samples in alike)

        return _without_each_row(moments, empty, best_each, jointly=len(empty.candidates) < len(moments.unit))


def _without_each_row(moments: Moments, empty: ChosenTerms, search_all: _SearchEach, jointly: bool) -> Choices | None:
    """Make a search in many samples at once, each of which lacks one case of the sample with these moments.

    That leaves out a case that alone spans a column or, if columns are read `jointly`, a combination of them, and
    one that is all of its group. Without such a case the tests have other degrees of freedom.
    """
    if moments.constant.any() or (jointly and len(moments.unit) >= empty.within_dof):
        return None
    inverses = np.linalg.pinv(empty.sweep.roots, rcond=1e-12) if jointly else None

    def choices(x: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
        about_group = x - moments.means[codes]
        about_all = about_group + mean_gaps(moments)[codes]
        among = np.array([moments.weights[codes], np.full(len(codes), moments.weights.sum())])
        with np.errstate(divide="ignore", invalid="ignore"):
            # A case of weight w, among cases of weight m, adds rr' w m/(m - w) to their scatter.
            scales = np.sqrt(weights / (1 - weights / among))
            lacking = (np.array([about_group, about_all]) * moments.unit).mT * scales[:, None]
            leverages = lacking[0] ** 2 if inverses is None else np.square(inverses @ lacking).sum(axis=1)
        covered = np.flatnonzero((leverages.max(axis=0) < _MOST_LEVERAGE) & (moments.counts[codes] > 1))
        if not len(covered):
            return
        cases = LeftOutCases(about_group, codes, weights).take(covered)
        sweep = Sweep.of(
            empty.sweep.roots, lacking.take(covered, axis=2), error_dofs(moments, cases.codes, cases.weights)
        )
        for terms, own in search_all(replace(empty, sweep=sweep, within_dof=empty.within_dof - 1), cases):
            yield empty.candidates.columns(terms), covered[own]

    return choices


def _after_perfect(terms: list[int], moments: Moments, candidates: CandidateTerms) -> list[int]:
    """Put first the terms that separate the groups perfectly. They have no F, and the method must judge them."""
    perfect = candidates.starts.searchsorted(np.flatnonzero(moments.constant & ~wholly_constant(moments)), "right") - 1
    return list(dict.fromkeys([*perfect.tolist(), *terms]))


def read_selector(select: object) -> Selector:
    """What ``select=`` names."""
    if isinstance(select, Selector):
        return select
    if isinstance(select, str) and select in _DIRECTIONS:
        return ByWilks(Thresholds(_DIRECTIONS[select]))
    if isinstance(select, numbers.Real):
        return HighestF(check_count("select", select))
    raise PyldaError(
        f"select must be 'forward', 'backward', 'stepwise' or a number of terms, not {select!r:.60}. To choose the "
        "terms yourself, write them in the formula"
    )


def candidates_of(blueprint: Blueprint) -> CandidateTerms:
    """A design's terms, with the margins of its interactions."""
    if all(isinstance(piece, Run) for piece in blueprint.pieces):  # plain columns, of which there may be very many
        return CandidateTerms(np.arange(len(blueprint.columns) + 1))
    starts = np.array([0, *(term.positions.stop for term in blueprint.terms)])
    plain = all(isinstance(piece, Run) or len(piece) == 1 for piece in blueprint.pieces)
    return CandidateTerms(starts, {} if plain else _margins(term_variables(blueprint)))


def term_variables(blueprint: Blueprint) -> list[dict[Expression, bool]]:
    """Each term's variables, and whether they are coded by contrasts."""
    terms: list[dict[Expression, bool]] = []
    for piece in blueprint.pieces:
        if isinstance(piece, Run):
            terms += [{name: False} for name in piece.names]
        else:
            terms.append({coding.variable: coding.contrasts != "indicators" for coding in piece})
    return terms


def _margins(terms: list[dict[Expression, bool]]) -> dict[int, frozenset[int]]:
    """The earlier terms that give each interaction its contrasts. Without them, it would have other columns."""
    first_holder: dict[frozenset[Expression], int] = {frozenset(term): i for i, term in enumerate(terms)}

    def holder(rest: frozenset[Expression]) -> int:
        if rest not in first_holder:
            first_holder[rest] = next(i for i, term in enumerate(terms) if rest <= term.keys())
        return first_holder[rest]

    # A term holds its own margin if that was left out for being constant.
    return {
        i: frozenset(holder(frozenset(term) - {name}) for name, contrasted in term.items() if contrasted) - {i}
        for i, term in enumerate(terms)
        if len(term) > 1 and any(term.values())
    }
