"""The folds of a cross-validation: drawn, given or one for each unit; and the rule's allocations without each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pylda.assessment.trial import Trial, held_out, whole_groups
from pylda.core.decision import PriorAndCost
from pylda.core.model import Model
from pylda.core.moments import group_rows
from pylda.data import Factor, label
from pylda.errors import PyldaError, check_count, listing, warn
from pylda.methods.refits import MOST_REFITS_FROM_MOMENTS, without_each
from pylda.methods.splits import Generator, deal
from pylda.progress import progress

DEFAULT_FOLDS, MOST_FOLDS, MOST_RESAMPLES = 10, 10_000, 100_000


@dataclass(frozen=True, eq=False)
class Folding:
    """A way to part a trial's rows into `k` folds: the `fixed` ones, or else at random, `repeats` times."""

    trial: Trial
    k: int
    repeats: int = 1
    fixed: Factor | None = None

    @classmethod
    def of(cls, trial: Trial, k: int | None, repeats: int) -> "Folding":
        """The folds that the arguments of `cross_validate` ask for. Without `k` or given folds, each unit is one."""
        if trial.folds is None and k is not None:
            return cls._at_random(trial, k, repeats)
        check_no_repeats(repeats, "k=None" if trial.folds is None else "folds")
        if trial.folds is None:
            return cls.each_unit(trial)
        if k not in (None, DEFAULT_FOLDS, count := len(trial.folds.levels)):
            raise PyldaError(f"k is {k!r}, but folds has {count:,} folds. Give only one of the two")
        return cls._given(trial, trial.folds)

    @classmethod
    def _at_random(cls, trial: Trial, k: int, repeats: int) -> "Folding":
        """Stratified folds. The default number is lowered if there are fewer rows, or units, than that."""
        k, repeats = check_count("k", k, 2, MOST_FOLDS), check_count("repeats", repeats, most=MOST_RESAMPLES)
        trial = trial.in_cases()
        trial.require_two_units("the fold that takes it leaves none to learn from")
        count = len(trial.sample.codes if trial.by is None else trial.by.levels)
        if k > count and k != DEFAULT_FOLDS:
            parts = "rows" if trial.by is None else "units in by"
            raise PyldaError(f"k must be at most the number of {parts}, {count:,}, not {k:,}")
        if alone := trial.sample.levels[trial.sample.counts == 1].tolist():
            warn(f"group {listing(alone)} has one row, which cross-validation can never allocate correctly")
        return cls(trial, min(k, count), repeats)

    @classmethod
    def each_unit(cls, trial: Trial) -> "Folding":
        assert trial.by is not None
        trial.require_two_units("leaving it out leaves none to learn from")
        return cls._fixed(trial, trial.by, "by")

    @classmethod
    def _given(cls, trial: Trial, folds: Factor) -> "Folding":
        """The user's own folds."""
        if found := whole_groups(trial.sample, folds):
            group, fold = found[0]
            raise PyldaError(
                f"folds puts every row of group {group!r} in fold {fold!r}, which leaves none to learn from. "
                "Spread each group over several folds, or leave out folds to get stratified ones"
            )
        if trial.by is not None:
            fold_of = np.empty(len(trial.by.levels), folds.codes.dtype)
            fold_of[trial.by.codes] = folds.codes
            if len(parted := np.unique(trial.by.codes[fold_of[trial.by.codes] != folds.codes])):
                names = listing(label(trial.by.levels[unit]) for unit in parted)
                raise PyldaError(f"folds parts the rows of {names}, which by keeps together. Give only one of the two")
        return cls._fixed(trial, folds, "folds")

    @classmethod
    def _fixed(cls, trial: Trial, folds: Factor, argument: str) -> "Folding":
        limit = MOST_REFITS_FROM_MOMENTS if trial.fit.method.needs_only_moments else MOST_FOLDS
        if len(folds.levels) > limit:
            raise PyldaError(
                f"{argument} has {len(folds.levels):,} values, each of which needs a refit, and the limit is "
                f"{limit:,}. Use cross_validate(fit, k=10, by=...)"
            )
        return cls(trial, len(folds.levels), 1, folds)

    @property
    def leaves_out_units(self) -> bool:
        """Whether each unit is a fold."""
        return self.fixed is not None and self.fixed is self.trial.by

    @property
    def scheme(self) -> str:
        """The folds in words that follow "by"."""
        if self.leaves_out_units:
            return f"leave-one-{self.trial.unit}-out"
        whole = "" if self.trial.by is None else f" with each {self.trial.unit} whole"
        return f"{self.k:,}-fold cross-validation{whole}"

    def allocations(self, prior_and_cost: PriorAndCost, rng: Generator, posteriors: bool) -> Iterator["OutOfFold"]:
        """Each repeat's allocation of every row, by the rule fitted without its fold."""
        sample, method = self.trial.sample, self.trial.fit.method

        def models(folds: Factor, rows: list[np.ndarray]) -> Iterator[Model]:
            refits = without_each(method, sample, rows)
            for name in folds.levels:
                try:
                    model = next(refits)
                except PyldaError as error:
                    part = self.trial.unit if self.leaves_out_units else "fold"
                    raise PyldaError(f"the rule cannot be fitted without {part} {label(name)!r}: {error}") from None
                bar.update()
                yield model

        with progress(self.k * self.repeats, "fold") as bar:
            for _ in range(self.repeats):
                folds = self._draw(rng) if self.fixed is None else self.fixed
                rows = group_rows(folds.codes, self.k)
                posterior = np.empty((len(sample.levels), len(sample.codes))) if posteriors else None
                yield OutOfFold(
                    folds, held_out(sample, rows, models(folds, rows), prior_and_cost, posterior), posterior
                )

    def _draw(self, rng: Generator) -> Factor:
        sample, names = self.trial.sample, list(range(1, self.k + 1))
        for _ in range(100):
            folds = Factor(deal(replace(sample, units=self.trial.units), self.k, rng), names, "number")
            # Only units with rows of several groups can bring a group's units into one fold.
            if self.trial.by is None or not (found := whole_groups(sample, folds)):
                return folds
        raise PyldaError(f"the few units of group {found[0][0]!r} keep falling in one fold: use k=None, or give folds")


def check_no_repeats(repeats: int, fixed: str) -> None:
    if check_count("repeats", repeats) > 1:
        raise PyldaError(f"repeats goes with folds that are drawn at random, not with {fixed}")


class OutOfFold(NamedTuple):
    """Each row's fold, its allocated group and, if they were wanted, its posteriors, with groups in rows."""

    folds: Factor
    allocated: np.ndarray
    posterior: np.ndarray | None
