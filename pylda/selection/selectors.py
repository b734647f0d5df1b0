"""The ways to select terms that ``select=``, `stepwise` and `greedy_wilks` offer."""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from typing import TypeAlias

import numpy as np

from pylda.core.moments import Moments
from pylda.data import Blueprint
from pylda.errors import PyldaError, check_count
from pylda.formula.syntax import Expression
from pylda.formula.terms import Run
from pylda.selection.wilks import (
    CandidateTerms,
    ChosenTerms,
    Direction,
    LeftOut,
    Thresholds,
    ranking,
    search,
    search_each,
)

# Some rows, their groups and their weights -> each choice of columns, with the rows without which it is made.
Choices: TypeAlias = Callable[[np.ndarray, np.ndarray, np.ndarray], Iterator[tuple[list[int], np.ndarray]]]

_DIRECTIONS: dict[str, Direction] = {"forward": "forward", "backward": "backward", "stepwise": "both"}


class Selector(ABC):
    """A way to select terms from the group moments. No column is wholly constant."""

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

    def choose(self, moments: Moments, blueprint: Blueprint) -> np.ndarray:
        """The positions of the chosen columns."""
        candidates = candidates_of(blueprint)
        return np.array(candidates.columns(self.terms(moments, candidates)), np.intp)


@dataclass(frozen=True)
class ByWilks(Selector):
    """Terms enter or leave one at a time, by their partial F tests."""

    thresholds: Thresholds

    def __repr__(self) -> str:
        own = self.thresholds
        if own == Thresholds(own.direction):
            return repr(self._name)
        names = [option.name for option in fields(own)[1:]]
        changed = {name: value for name in names if (value := vars(own)[name]) != vars(Thresholds())[name]}
        return f"<{self._name}: {', '.join(f'{name} = {value!r}' for name, value in changed.items())}>"

    @property
    def _name(self) -> str:
        return "stepwise" if self.thresholds.direction == "both" else self.thresholds.direction

    @property
    def title(self) -> str:
        return f"{self._name} selection by Wilks' lambda"

    def path(self, moments: Moments, candidates: CandidateTerms) -> Iterator[ChosenTerms]:
        """The subsets that the search passes through."""
        empty = ChosenTerms.empty(moments, candidates, self.thresholds.tolerance)
        if self.thresholds.direction == "backward" and len(moments.unit) > empty.within_dof:
            raise PyldaError(
                f"backward selection starts from all {len(moments.unit):,} variables, but there are only "
                f"{empty.within_dof:,} degrees of freedom within groups: select forward or stepwise"
            )
        return search(empty, self.thresholds)

    def terms(self, moments: Moments, candidates: CandidateTerms) -> list[int]:
        chosen: tuple[int, ...] = ()
        for subset in self.path(moments, candidates):
            chosen = subset.terms
        return _after_perfect(list(chosen), moments, candidates)

    def choose_each(self, moments: Moments, blueprint: Blueprint) -> Choices | None:
        candidates = candidates_of(blueprint)
        empty = ChosenTerms.empty(moments, candidates, self.thresholds.tolerance)
        if moments.constant.any() or len(moments.unit) >= empty.within_dof:
            return None
        samples = LeftOut(moments, empty)

        def choices(x: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
            subset, covered = samples.subset(x, codes, weights, jointly=True)
            for terms, own in search_each(subset, self.thresholds):
                yield candidates.columns(terms), covered[own]

        return choices


@dataclass(frozen=True)
class HighestF(Selector):
    """The terms that best separate the groups, each taken alone."""

    count: int

    @property
    def title(self) -> str:
        return "highest F"

    def terms(self, moments: Moments, candidates: CandidateTerms) -> list[int]:
        best = ranking(ChosenTerms.empty(moments, candidates))[0, : self.count]
        return _after_perfect(best.tolist(), moments, candidates)[: self.count]

    def choose_each(self, moments: Moments, blueprint: Blueprint) -> Choices | None:
        candidates = candidates_of(blueprint)
        empty, jointly = ChosenTerms.empty(moments, candidates), len(candidates) < len(moments.unit)
        if moments.constant.any() or (jointly and len(moments.unit) >= empty.within_dof):
            return None
        samples = LeftOut(moments, empty)

        def choices(x: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
            subset, covered = samples.subset(x, codes, weights, jointly)
            best = np.sort(ranking(subset)[:, : self.count])
            while len(covered):
                same = (best == best[0]).all(axis=1)
                yield candidates.columns(best[0].tolist()), covered[same]
                best, covered = best[~same], covered[~same]

        return choices


def _after_perfect(terms: list[int], moments: Moments, candidates: CandidateTerms) -> list[int]:
    """Put first the terms that separate the groups perfectly. They have no F, and the method must judge them."""
    perfect = np.searchsorted(candidates.starts, np.flatnonzero(moments.constant), side="right") - 1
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
