"""Running the search on a sample, for `rda` and for ``shrinkage="auto"``; and judging it without flattery."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pylda.core.blocks import in_parallel, row_blocks
from pylda.core.columns import Columns
from pylda.core.decision import BlockDensities
from pylda.core.moments import Moments
from pylda.core.rank import wholly_constant
from pylda.data import Sample
from pylda.errors import PyldaError
from pylda.methods.blending import case_weights, judged_rows
from pylda.methods.method import Method
from pylda.methods.refits import refits
from pylda.methods.splits import inner_folds
from pylda.methods.tempering import FOLDS
from pylda.rules.rda.candidates import Candidates, target_scale
from pylda.rules.rda.choice import Choice
from pylda.rules.rda.model import Regularised
from pylda.rules.rda.normal import TunedPooled, TunedSeparate, as_pooled, as_separate
from pylda.rules.rda.search import LAMBDAS, Scope, left_out_densities, search, terms_of
from pylda.rules.rda.space import JudgedRows, Space
from pylda.rules.rda.transformation import Transformation, choose_transformation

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

    def _cases(self, x: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> JudgedRows:
        removed = np.ones(len(rows)) if self.sample.frequencies else case_weights(self.sample)[rows]
        return JudgedRows(x, self.sample.codes[rows].astype(np.intp), weights, removed)

    @cached_property
    def judges(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions and weights of the rows that judge the settings."""
        require_variation(self.sample.moments(self.scope.separate))
        return self.given_judges or judged_rows(self.sample)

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

    def transformation(self) -> Transformation | None:
        return choose_transformation(self.judged.x, self.judged.weights) if self.scope.transforming else None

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

    def left_out(self, rows: np.ndarray, choice: Choice) -> np.ndarray:
        """These rows' log densities under a choice, each with the means and covariances of all the other rows."""
        found = np.empty((len(rows), len(self.sample.levels)))
        for some in row_blocks(len(rows), self.sample.x.shape[1] + 4 * found.shape[1], least=64):
            cases = self._cases(self.sample.x.block(rows[some]), rows[some], np.ones(len(rows[some])))
            found[some] = left_out_densities(self._candidates, cases, choice)
        return found


def _transformed(sample: Sample, transformation: Transformation | None) -> Sample:
    return replace(sample, x=Columns.of(transformation.apply(sample.x.block()))) if transformation else sample


def tuned_rda(sample: Sample, scope: Scope) -> Regularised:
    """The search on the columns as they are or, if a linear rule does better so, with the skewed ones transformed."""
    tuner = Tuner(sample, scope)
    if (transformation := tuner.transformation()) is None:
        return tuner.regularised()
    plain_loss, judges = tuner.linear_loss(), tuner.judges
    tuner = Tuner(_transformed(sample, transformation), scope, judges)  # one at a time, as each copies wide data
    if plain_loss - tuner.linear_loss() > _WORTH_OF_PLAIN_COLUMNS:
        return replace(tuner.regularised(), transformation=transformation)
    tuner = Tuner(sample, scope, judges)
    return tuner.regularised()


@dataclass(frozen=True)
class _Search(Method):
    """The search alone, as a method that can be repeated without each fold."""

    scope: Scope

    name = "rda"
    weighted = True

    def fit(self, sample: Sample) -> Regularised:
        if np.count_nonzero(sample.counts) < 2 or wholly_constant(sample.moments(self.scope.separate)).all():
            raise PyldaError("too few rows are left to choose a setting")
        return tuned_rda(sample, self.scope)


def honest_left_out(sample: Sample, scope: Scope) -> BlockDensities:
    """Leave-one-out in which a row has no say in its own setting: the search is repeated without the row's fold.

    The means and covariances are then those of all the other rows. NaN marks a row that is its whole group.
    """
    transformation = Tuner(sample, scope).transformation()
    (fold, rests), can_leave = inner_folds(sample, FOLDS), sample.counts[sample.codes] > 1
    choices: dict[bool, list[tuple[np.ndarray, Choice]]] = {}
    model: Any
    for number, (model, error) in enumerate(refits(_Search(scope), sample, rests)):
        if not error:  # Otherwise the prior decides.
            rows = np.flatnonzero((fold == number) & can_leave)
            choices.setdefault(model.transformation is not None, []).append((rows, model.choice))
        del model  # For wide data, it is as large as the rows.
    found = np.where(can_leave[:, None], np.zeros(len(sample.levels)), np.nan)
    for transformed, chosen in choices.items():
        tuner = Tuner(_transformed(sample, transformation if transformed else None), scope)
        for rows, choice in chosen:
            found[rows] = tuner.left_out(rows, choice)
    return lambda _, rows: found[rows].copy()
