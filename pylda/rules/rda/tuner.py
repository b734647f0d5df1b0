"""Running the search on a sample, for `rda` and for ``shrinkage="auto"``; and judging it without flattery."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pylda.core.blocks import in_parallel, row_blocks
from pylda.core.columns import Columns
from pylda.core.decision import BlockDensities
from pylda.core.model import Model
from pylda.core.moments import Moments
from pylda.core.rank import wholly_constant
from pylda.data import Sample
from pylda.errors import PyldaError
from pylda.methods.judged_rows import FOLDS, can_leave, case_weights, distinct_rows, judged_rows
from pylda.methods.method import Method
from pylda.methods.refits import refits
from pylda.methods.splits import deal, inner_folds
from pylda.rules.rda.candidates import Candidates, target_scale
from pylda.rules.rda.choice import Choice, Setting
from pylda.rules.rda.filling import filled_blindly, has_room_for_em
from pylda.rules.rda.model import Regularised
from pylda.rules.rda.normal import as_pooled, as_separate
from pylda.rules.rda.search import LAMBDAS, Scope, blended, search, terms_of
from pylda.rules.rda.space import JudgedRows, Space
from pylda.rules.rda.transformation import Transformation, choose_transformation

# How many ranges from its mean a value may lie, in a column that mostly has one value.
_REACH = 1.5
# Transformed columns are preferred only if they lower the summed log loss by this much.
_WORTH_OF_PLAIN_COLUMNS = 2.0

LINEAR = Scope(lambdas=(1.0,), student=False, offsets=False, form="lda")


def quadratic_scope(sample: Sample) -> Scope:
    """Partial pooling would give each group of a wide sample a matrix as large as the data."""
    n, p = sample.counts.sum(), sample.x.shape[1]
    return replace(LINEAR, lambdas=LAMBDAS[-1:] if p > n else LAMBDAS[1:], screening=False, form="qda")


def require_variation(moments: Moments) -> None:
    if not moments.within_dof:
        raise PyldaError("every group has a single row, so nothing varies within groups")


@dataclass(frozen=True, eq=False)
class Tuner:
    """The search within `scope` on one sample, after any `transformation`, and the models that it leads to.

    `given_judges` are the `judges` of another search, so that the two losses can be compared.
    """

    untransformed: Sample
    scope: Scope
    transformation: Transformation | None = None
    given_judges: tuple[np.ndarray, np.ndarray] | None = None

    @cached_property
    def sample(self) -> Sample:
        sample, transformation = self.untransformed, self.transformation
        return replace(sample, x=Columns.of(transformation.apply(sample.x.block()))) if transformation else sample

    @cached_property
    def _extremes(self) -> tuple[np.ndarray, np.ndarray]:
        def work(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            block = self.sample.x.block(rows)
            return np.fmin.reduce(block), np.fmax.reduce(block)

        lows, highs = zip(*in_parallel(work, row_blocks(*self.sample.x.shape, least=16)), strict=True)
        return np.fmin.reduce(lows), np.fmax.reduce(highs)

    @cached_property
    def _candidates(self) -> Candidates:
        moments = self.sample.moments(self.scope.separate).normalised()
        require_variation(moments)
        low, high = self._extremes
        return Candidates(Space.of(moments, target_scale(moments, high - low)), self.scope.gamma)

    @cached_property
    def judges(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions and weights of the rows that judge the settings."""
        require_variation(self.sample.moments(self.scope.separate))
        return self.given_judges or judged_rows(self.sample)

    def _cases(self, rows: np.ndarray) -> JudgedRows:
        x = np.empty((len(rows), self.sample.x.shape[1]), order="F")
        for some in row_blocks(*x.shape, least=16):  # All at once, wide data would be copied twice.
            x[some] = self.sample.x.block(rows[some])
        removed = np.ones(len(rows)) if self.sample.frequencies else self._weights[rows]
        return JudgedRows(x, self.sample.codes[rows].astype(np.intp), removed)

    @cached_property
    def _weights(self) -> np.ndarray:
        return case_weights(self.sample)

    @cached_property
    def judged(self) -> JudgedRows:
        return self._cases(self.judges[0])

    def _without_units(self, rows: np.ndarray, settings: Sequence[Setting]) -> tuple[np.ndarray, np.ndarray]:
        """`Candidates.left_out`, with each row's whole fold of units held out. A group's last rows always stay."""
        sample, space = self.sample, self._candidates.space
        fold = np.where(can_leave(sample), deal(sample, FOLDS), -1)
        found = np.zeros((2, len(settings), len(sample.levels), len(rows)))
        for number in np.unique(fold[rows]):
            moments = sample.take(np.flatnonzero((fold != number) | (fold < 0))).moments(self.scope.separate)
            others = Candidates(Space.of(moments.normalised(), space.scale, space.basis), self.scope.gamma)
            at = np.flatnonzero(fold[rows] == number)
            found[..., at] = others.left_out(replace(self._cases(rows[at]), removed=np.zeros(len(at))), settings)
        return found[0], found[1]

    def _search(self, scope: Scope) -> Choice:
        (rows, weights), units = self.judges, self.sample.units
        held_out = (
            partial(self._candidates.left_out, self.judged) if units is None else partial(self._without_units, rows)
        )
        return search(
            self._candidates, held_out, self.judged.codes, weights, None if units is None else units[rows], scope
        )

    @cached_property
    def choice(self) -> Choice:
        return self._search(self.scope)

    def linear_loss(self) -> float:
        """The summed log loss of the best single linear setting, which is quick to find."""
        found = self._search(replace(LINEAR, most=1))
        return found.log_loss * found.judged

    def skewed(self, unfilled: Sample) -> Transformation | None:
        """The transformation to try. A column of two values needs none, whatever has since filled its gaps."""
        if not self.scope.transforming:
            return None
        x, (rows, weights) = self.judged.x, self.judges
        if unfilled.gaps:
            seen = unfilled.x.block(rows)
            x = x * ((seen > np.fmin.reduce(seen)) & (seen < np.fmax.reduce(seen))).any(axis=0)
        return choose_transformation(x, weights)

    def held_out(self, rows: np.ndarray, choice: Choice | None = None) -> np.ndarray:
        """Rows by groups: fitted rows' log densities under a choice, each held out alone or with its fold of units."""
        choice, counts = choice or self.choice, self._candidates.space.moments.counts
        settings, absent = [trial.setting for trial, _ in choice.parts], np.where(counts > 0, 0, -np.inf)
        if self.sample.units is not None:
            return blended(*self._without_units(rows, settings), choice) + absent
        found = np.empty((len(rows), len(counts)))
        for some in row_blocks(len(rows), self.sample.x.shape[1] + 4 * len(counts), least=64):
            cases = self._cases(rows[some])
            distances, log_dets = self._candidates.left_out(cases, settings)
            # A mean of n rows adds a share 1/n to a new row's squared distance, and only the row's own group is one
            # short. With thousands of columns, that alone would misallocate most rows of pure noise.
            distances[:, cases.codes, np.arange(len(cases.codes))] *= 1 - counts[cases.codes] ** -2.0
            found[some] = blended(distances, log_dets, choice)
        return found + absent

    def _reach(self) -> np.ndarray:
        """A column that mostly has one value gets its scale from a few rows, so a new value can dwarf the rest."""
        weights, (low, high) = self.judges[1], self._extremes
        share = np.maximum(*(np.einsum("i,ij->j", weights, self.judged.x == end) for end in (low, high)))
        return np.where(share > (0.5 + 1e-9) * weights.sum(), _REACH * (high - low), np.inf)

    def regularised(self, choice: Choice | None = None) -> Regularised:
        choice = choice or self.choice
        model = self._candidates.space.model(*terms_of(self._candidates, choice), choice.offsets, self._reach())
        return replace(model, choice=choice, transformation=self.transformation)

    def model(self, choice: Choice, counts: np.ndarray) -> Model:
        """The scope's form of a choice, for groups of so many cases."""
        if self.scope.form == "rda":
            return self.regularised(choice).on_columns_in_use()
        space, (terms, precision) = self._candidates.space, terms_of(self._candidates, choice)
        if self.scope.form == "lda":
            return replace(as_pooled(space, terms, precision, choice), counts=counts)
        return replace(as_separate(space, terms, choice), counts=counts)


def best_tuner(sample: Sample, scope: Scope) -> Tuner:
    """The search on the columns as they are or, if a linear rule does better so, with the skewed ones transformed."""
    tuner = Tuner(filled := filled_blindly(sample), scope)
    if (transformation := tuner.skewed(sample)) is None:
        return tuner
    plain_loss, judges = tuner.linear_loss(), tuner.judges
    tuner = Tuner(filled, scope, transformation, judges)  # one at a time, as each holds copies of wide data
    return tuner if plain_loss - tuner.linear_loss() > _WORTH_OF_PLAIN_COLUMNS else Tuner(filled, scope, None, judges)


def tuned(sample: Sample, scope: Scope) -> Any:
    """The model that the search chooses, in the scope's form.

    With gaps the estimates are EM's, unless the columns are too many for that. They are then those of the search:
    filling from each row's own group would part the groups further than the search allowed for.
    """
    distinct = distinct_rows(sample)[0]
    tuner = best_tuner(distinct, scope)
    if sample.gaps and has_room_for_em(distinct):
        return Tuner(distinct, scope, tuner.transformation).model(tuner.choice, sample.counts)
    return tuner.model(tuner.choice, sample.counts)


@dataclass(frozen=True)
class _Search(Method):
    """The search alone, as a method that can be repeated without each fold."""

    scope: Scope

    name = "rda"
    weighted = True

    def fit(self, sample: Sample) -> Regularised:
        if np.count_nonzero(sample.counts) < 2 or wholly_constant(sample.moments(self.scope.separate)).all():
            raise PyldaError("too few rows are left to choose a setting")
        return best_tuner(sample, self.scope).regularised()


def honest_left_out(sample: Sample, scope: Scope) -> BlockDensities:
    """Leave-one-out in which a row has no say in its own setting: the search is repeated without the row's fold.

    The means and covariances are then those of all the other rows. NaN marks a row that is its whole group.
    """
    transformation = Tuner(sample, scope).skewed(sample)
    (fold, rests), eligible = inner_folds(sample, FOLDS), can_leave(sample)
    choices: dict[bool, list[tuple[np.ndarray, Choice]]] = {}
    model: Any
    for number, (model, error) in enumerate(refits(_Search(scope), sample, rests)):
        if not error:  # Otherwise the prior decides.
            rows = np.flatnonzero((fold == number) & eligible)
            choices.setdefault(model.transformation is not None, []).append((rows, model.choice))
        del model  # For wide data, it is as large as the rows.
    found = np.where(eligible[:, None], np.zeros(len(sample.levels)), np.nan)
    for transformed, chosen in choices.items():
        tuner = Tuner(sample, scope, transformation if transformed else None)
        for rows, choice in chosen:
            found[rows] = tuner.held_out(rows, choice)
    return lambda _, rows: found[rows].copy()
