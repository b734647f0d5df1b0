"""Running the search on a sample, for `rda` and for ``shrinkage="auto"``; and judging it without flattery."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pylda.core.blocks import in_parallel, row_blocks
from pylda.core.columns import Columns
from pylda.core.decision import BlockDensities
from pylda.core.moments import Moments
from pylda.core.rank import wholly_constant
from pylda.core.whitening import squared_norms
from pylda.data import Sample
from pylda.errors import PyldaError
from pylda.rules.rda.candidates import Candidates, target_scale
from pylda.rules.rda.choice import Choice
from pylda.rules.rda.judged_rows import JudgedRows, dealt, thinned
from pylda.rules.rda.model import Regularised
from pylda.rules.rda.normal import TunedPooled, TunedSeparate, as_pooled, as_separate
from pylda.rules.rda.search import LAMBDAS, Scope, left_out_densities, search, terms_of
from pylda.rules.rda.space import Space
from pylda.rules.rda.transformation import Transformation, choose_transformation

# The settings are judged on at most this many rows, and this many rows times groups.
_MOST_ROWS, _MOST_CELLS = 4000, 100_000
_FOLDS = 10
# How many ranges from its mean a value may lie, in a column that mostly has one value.
_REACH = 1.5
# Transformed columns are preferred only if they lower the summed log loss by this much.
_WORTH_OF_PLAIN_COLUMNS = 2.0

LINEAR = Scope(lambdas=(1.0,), student=False, offsets=False)


def quadratic_scope(sample: Sample) -> Scope:
    """Partial pooling would give each group of a wide sample a matrix as large as the data."""
    n, p = sample.counts.sum(), sample.x.shape[1]
    return Scope(lambdas=LAMBDAS[-1:] if p > n else LAMBDAS[1:], screening=False, student=False, offsets=False)


def require_variation(moments: Moments) -> None:
    if not moments.within_dof:
        raise PyldaError("every group has a single row, so nothing varies within groups")


@dataclass(frozen=True, eq=False)
class Tuner:
    """The search within `scope` on one sample, and the models that it leads to.

    `given_judges` are the `judges` of another search, so that the two losses can be compared.
    """

    sample: Sample
    scope: Scope
    given_judges: tuple[np.ndarray, np.ndarray] | None = None

    @cached_property
    def _extremes(self) -> tuple[np.ndarray, np.ndarray]:
        def work(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            block = self.sample.x.block(rows)
            return block.min(axis=0), block.max(axis=0)

        lows, highs = zip(*in_parallel(work, row_blocks(*self.sample.x.shape, least=16)), strict=True)
        return np.min(lows, axis=0), np.max(highs, axis=0)

    @cached_property
    def _candidates(self) -> Candidates:
        moments = self.sample.moments(self.scope.separate).normalised()
        require_variation(moments)
        low, high = self._extremes
        return Candidates(Space.of(moments, target_scale(moments, high - low)), self.scope.gamma)

    @cached_property
    def _remoteness(self) -> np.ndarray:
        """Each row's squared distance from the mean: an order of the rows that owes nothing to theirs, or to units."""
        space, x = self._candidates.space, self.sample.x

        def work(rows: slice) -> np.ndarray:
            block = x.block(rows)
            block -= space.centre
            return squared_norms(np.divide(block, space.scale, out=block))

        return np.concatenate(in_parallel(work, row_blocks(*x.shape)))

    @cached_property
    def _weights(self) -> np.ndarray:
        """Each row's frequency, or its weight on a scale on which they average 1."""
        weights = self.sample.weights
        if weights is None:
            return np.ones(len(self.sample.codes))
        return weights if self.sample.frequencies else weights / weights.mean()

    def _cases(self, x: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> JudgedRows:
        removed = np.ones(len(rows)) if self.sample.frequencies else self._weights[rows]
        return JudgedRows(x, self.sample.codes[rows].astype(np.intp), weights, removed)

    @cached_property
    def can_leave(self) -> np.ndarray:
        """Which rows can be left out without taking their whole group along."""
        sizes = self._candidates.space.counts[self.sample.codes]
        return sizes > (1 if self.sample.frequencies else self._weights) * (1 + 1e-9)

    @cached_property
    def judges(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that judge the settings, with their weights: all that can be left out, or a sample of very many."""
        if self.given_judges:
            return self.given_judges
        sample, counts = self.sample, self._candidates.space.counts
        rows = np.flatnonzero(self.can_leave)
        if not len(rows):
            raise PyldaError("one row holds nearly all the weight of each group, so nothing varies within groups")
        weights, size = self._weights[rows], min(_MOST_ROWS, _MOST_CELLS // len(counts) + 1)
        if weights.sum() > size + 0.5:
            at, weights = thinned(self._remoteness[rows], sample.codes[rows], weights, counts, size)
            rows, weights = rows[at], weights * (size / weights.sum())
        return rows, weights

    @cached_property
    def judged(self) -> JudgedRows:
        (rows, weights), p = self.judges, self.sample.x.shape[1]
        x = np.empty((len(rows), p), order="F")
        for some in row_blocks(len(rows), p, least=16):  # All at once, wide data would be copied twice.
            x[some] = self.sample.x.block(rows[some])
        return self._cases(x, rows, weights)

    @cached_property
    def choice(self) -> Choice:
        return search(self._candidates, self.judged, self.scope)

    def linear_loss(self) -> float:
        """The summed log loss of the best single linear setting, which is quick to find."""
        found = search(self._candidates, self.judged, replace(LINEAR, most=1))
        return found.log_loss * found.judged

    def _reach(self) -> np.ndarray:
        """A column that mostly has one value gets its scale from a few rows, so a new value can dwarf the rest."""
        cases, (low, high) = self.judged, self._extremes
        share = np.maximum(*(np.einsum("i,ij->j", cases.weights, cases.x == end) for end in (low, high)))
        return np.where(share > (0.5 + 1e-9) * cases.weights.sum(), _REACH * (high - low), np.inf)

    def regularised(self) -> Regularised:
        choice = self.choice
        model = self._candidates.space.model(*terms_of(self._candidates, choice), choice.offsets, self._reach())
        return replace(model, choice=choice)

    def pooled(self) -> TunedPooled:
        return as_pooled(self._candidates.space, *terms_of(self._candidates, self.choice), self.choice)

    def separate(self) -> TunedSeparate:
        return as_separate(self._candidates.space, terms_of(self._candidates, self.choice)[0], self.choice)

    def folds(self) -> tuple[np.ndarray, Iterator[Sample]]:
        """A fold for each row, and the sample without each fold. Of rows that are equal, just one case is taken out."""
        sample = self.sample
        fold, first = dealt(self._remoteness, sample.codes, _FOLDS)

        def without(held: np.ndarray) -> Sample:
            if sample.weights is None:
                return sample.take(np.flatnonzero(~(held & first)))
            if not sample.frequencies:
                return sample.take(np.flatnonzero(~held))
            weights = sample.weights - (held & first)
            return replace(sample, weights=weights).take(np.flatnonzero(weights))

        return fold, (without(fold == number) for number in range(fold.max() + 1))

    def left_out(self, rows: np.ndarray, choice: Choice) -> np.ndarray:
        """These rows' log densities under a choice, each with the means and covariances of all the other rows."""
        found = np.empty((len(rows), len(self.sample.levels)))
        for some in row_blocks(len(rows), self.sample.x.shape[1] + 4 * found.shape[1], least=64):
            cases = self._cases(self.sample.x.block(rows[some]), rows[some], np.ones(len(rows[some])))
            found[some] = left_out_densities(self._candidates, cases, choice)
        return found


def _bent(sample: Sample, bends: Transformation) -> Sample:
    return replace(sample, x=Columns.of(bends.apply(sample.x.block())))


def _best_tuner(sample: Sample, scope: Scope) -> tuple[Tuner, Transformation | None]:
    """The search on the columns as they are or, if a linear rule does better so, with the skewed ones transformed."""
    tuner = Tuner(sample, scope)
    if not scope.bending or (bends := choose_transformation(tuner.judged)) is None:
        return tuner, None
    plain_loss, judges = tuner.linear_loss(), tuner.judges
    del tuner  # one at a time, as each holds copies of wide data
    bent = Tuner(_bent(sample, bends), scope, judges)
    if plain_loss - bent.linear_loss() > _WORTH_OF_PLAIN_COLUMNS:
        return bent, bends
    return Tuner(sample, scope, judges), None


def tuned_rda(sample: Sample, scope: Scope) -> Regularised:
    tuner, bends = _best_tuner(sample, scope)
    return replace(tuner.regularised(), bends=bends)


def honest_left_out(sample: Sample, scope: Scope) -> BlockDensities:
    """Leave-one-out in which a row has no say in its own setting: the search is repeated without the row's fold.

    The means and covariances are then those of all the other rows. NaN marks a row that is its whole group.
    """
    tuner = Tuner(sample, scope)
    bends = choose_transformation(tuner.judged) if scope.bending else None
    (fold, rests), can_leave = tuner.folds(), tuner.can_leave
    del tuner  # It holds copies of wide data, and so does each fold's.
    choices: dict[bool, list[tuple[np.ndarray, Choice]]] = {}
    for number, others in enumerate(rests):
        if len(rows := np.flatnonzero((fold == number) & can_leave)) and not _shows_nothing(others, scope):
            choice, bent = _choice(others, scope)
            choices.setdefault(bent, []).append((rows, choice))
    found = np.where(can_leave[:, None], np.zeros(len(sample.levels)), np.nan)
    for bent, chosen in choices.items():
        tuner = Tuner(_bent(sample, bends) if bent and bends else sample, scope)
        for rows, choice in chosen:
            found[rows] = tuner.left_out(rows, choice)
    return lambda _, rows: found[rows].copy()


def _choice(sample: Sample, scope: Scope) -> tuple[Choice, bool]:
    """What the search chooses for a sample, and whether that is for transformed columns."""
    tuner, bends = _best_tuner(sample, scope)
    return tuner.choice, bends is not None


def _shows_nothing(sample: Sample, scope: Scope) -> bool:
    """Whether a sample is too small to choose a setting, so that the prior alone must decide."""
    too_few = sample.counts.max() < 2 or np.count_nonzero(sample.counts) < 2
    return bool(too_few or wholly_constant(sample.moments(scope.separate)).all())
