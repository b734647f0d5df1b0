"""The folds of a cross-validation: drawn, given or one for each unit; and the rule's allocations without each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pylda.assessment.trial import Trial, decided, lone_group
from pylda.core.decision import PriorAndCost
from pylda.core.model import Model
from pylda.data import Factor, label
from pylda.errors import PyldaError, check_count, listing, warn
from pylda.methods.refits import MOST_REFITS_FROM_MOMENTS, by_own_model, outside_each, refits
from pylda.methods.splits import Generator, deal, memberships, rows_of
from pylda.progress import progress

DEFAULT_FOLDS, MOST_FOLDS, MOST_RESAMPLES = 10, 10_000, 100_000


class OutOfFold(NamedTuple):
    """Each row's fold, its allocated group and, if they were wanted, its posteriors, with groups in rows."""

    folds: Factor
    allocated: np.ndarray
    posterior: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Folding:
    """The `k` folds of a trial's rows in each of some `repeats`. `scheme` has them in words that follow "by"."""

    trial: Trial
    k: int
    repeats: int
    draw: Callable[[], Factor]
    scheme: str
    part: str = "fold"

    def allocations(self, prior_and_cost: PriorAndCost, posteriors: bool) -> Iterator[OutOfFold]:
        """Each repeat's allocation of every row, by the rule fitted without its fold."""
        sample, method = self.trial.sample, self.trial.fit.method

        def models(folds: Factor, rows: list[np.ndarray]) -> Iterator[Model]:
            fitted = refits(method, sample, outside_each(method, sample, rows))
            for name, (model, error) in zip(folds.levels, fitted, strict=True):
                if error:
                    raise PyldaError(f"the rule cannot be fitted without {self.part} {label(name)!r}: {error}")
                bar.update()
                yield model

        with progress(self.k * self.repeats, "fold") as bar:
            for _ in range(self.repeats):
                rows = rows_of((folds := self.draw()).codes)
                posterior = np.empty((len(sample.levels), len(sample.codes))) if posteriors else None
                allocated = decided(by_own_model(sample, rows, models(folds, rows)), prior_and_cost, posterior)
                yield OutOfFold(folds, allocated, posterior)


def read_folding(trial: Trial, k: int | None, repeats: int, rng: Generator) -> Folding:
    """The folds that the arguments of `cross_validate` ask for. Without `k` or given folds, each unit is one."""
    if trial.folds is None and k is not None:
        return _at_random(trial, k, repeats, rng)
    check_no_repeats(repeats, "k=None" if trial.folds is None else "folds")
    if trial.folds is None and trial.by is not None:
        trial.require_two_units("leaving it out leaves none to learn from")
        return replace(_fixed(trial, trial.by, "by"), scheme=f"leave-one-{trial.by.name}-out", part=trial.by.name)
    if k not in (None, DEFAULT_FOLDS, count := len(trial.folds.levels)):
        raise PyldaError(f"k is {k!r}, but folds has {count:,} folds. Give only one of the two")
    return _given(trial, trial.folds)


def _scheme(trial: Trial, k: int) -> str:
    return f"{k:,}-fold cross-validation" + ("" if trial.by is None else f" with each {trial.by.name} whole")


def _at_random(trial: Trial, k: int, repeats: int, rng: Generator) -> Folding:
    """Stratified folds. The default number is lowered if there are fewer rows, or units, than that."""
    k, repeats = check_count("k", k, 2, MOST_FOLDS), check_count("repeats", repeats, most=MOST_RESAMPLES)
    sample = (trial := trial.in_cases()).sample
    trial.require_two_units("the fold that takes it leaves none to learn from")
    count = len(sample.codes if trial.by is None else trial.by.levels)
    if k > count and k != DEFAULT_FOLDS:
        parts = "rows" if trial.by is None else "units in by"
        raise PyldaError(f"k must be at most the number of {parts}, {count:,}, not {k:,}")
    if alone := sample.levels[sample.counts == 1].tolist():
        warn(f"group {listing(alone)} has one row, which cross-validation can never allocate correctly")
    k = min(k, count)

    def draw() -> Factor:
        for _ in range(100):
            folds = Factor(deal(sample, k, rng), list(range(1, k + 1)), "number")
            # Only units with rows of several groups can bring a group's units into one fold.
            if trial.by is None or not (found := lone_group(sample, folds)):
                return folds
        raise PyldaError(f"the few units of group {found[0]!r} keep falling in one fold: use k=None, or give folds")

    return Folding(trial, k, repeats, draw, _scheme(trial, k))


def _given(trial: Trial, folds: Factor) -> Folding:
    if found := lone_group(trial.sample, folds):
        group, fold = found
        raise PyldaError(
            f"folds puts every row of group {group!r} in fold {fold!r}, which leaves none to learn from. "
            "Spread each group over several folds, or leave out folds to get stratified ones"
        )
    if trial.by is not None:
        units = memberships(folds.codes, trial.by.codes)[0]
        if len(parted := np.flatnonzero(np.bincount(units) > 1)):
            names = listing(label(trial.by.levels[unit]) for unit in parted)
            raise PyldaError(f"folds parts the rows of {names}, which by keeps together. Give only one of the two")
    return _fixed(trial, folds, "folds")


def _fixed(trial: Trial, folds: Factor, argument: str) -> Folding:
    limit = MOST_REFITS_FROM_MOMENTS if trial.fit.method.needs_only_moments else MOST_FOLDS
    if (k := len(folds.levels)) > limit:
        raise PyldaError(
            f"{argument} has {k:,} values, each of which needs a refit, and the limit is {limit:,}. "
            "Use cross_validate(fit, k=10, by=...)"
        )
    return Folding(trial, k, 1, lambda: folds, _scheme(trial, k))


def check_no_repeats(repeats: int, fixed: str) -> None:
    if check_count("repeats", repeats) > 1:
        raise PyldaError(f"repeats goes with folds that are drawn at random, not with {fixed}")
