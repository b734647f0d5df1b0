"""The splits of a cross-validation, drawn or given, and the allocation of the rows that each holds out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pylda.assessment.marks import Split, splits_of
from pylda.assessment.trial import Trial, decided
from pylda.core.decision import Decision, PriorAndCost
from pylda.core.model import Model
from pylda.data import label
from pylda.errors import PyldaError, check_count, listing, warn
from pylda.inputs.arguments import read_number
from pylda.methods.refits import (
    DEFAULT_FOLDS,
    MOST_REFITS_FROM_MOMENTS,
    by_own_model,
    folds_scheme,
    in_one_pass,
    left_out_folds,
    left_out_scheme,
    outside_each,
    refits,
)
from pylda.methods.splits import COPIES, Generator, deal, deal_cases, hold_out, rows_of, whole_groups
from pylda.progress import progress

MOST_FOLDS, MOST_RESAMPLES = 10_000, 100_000
# From here, gathering each fold's rows from memory costs more than allocating them.
_MANY_ROWS = 100_000


class OutOfFold(NamedTuple):
    """One repeat: the `rows` that it tested, in order, with their `decision`; and its `splits`."""

    rows: np.ndarray
    decision: Decision
    splits: list[Split]


@dataclass(frozen=True, eq=False)
class Folding:
    """Some `repeats`, to be read once. Each is a list of splits that test no row twice, and there are `refits` in all.

    `scheme` has them in words that follow "by", and `part` is what one split holds out.
    """

    trial: Trial
    repeats: Iterable[list[Split]]
    refits: int
    scheme: str
    part: str = "fold"

    def fitted(self) -> Iterator[tuple[list[Split], Iterator[Model]]]:
        """Each repeat's splits, and the models that their training rows give."""
        sample, method = self.trial.sample, self.trial.fit.method

        def models(splits: list[Split]) -> Iterator[Model]:
            training = outside_each(method, sample, [split.test for split in splits])
            if any(split.train is not None for split in splits):
                rows = np.arange(len(sample.codes))
                training = (sample.take(np.delete(rows, test) if train is None else train) for _, test, train in splits)
            for split, (model, error) in zip(splits, refits(method, sample, training), strict=True):
                if error:
                    raise PyldaError(f"the rule cannot be fitted without {self.part} {label(split.name)!r}: {error}")
                bar.update()
                yield model

        with progress(self.refits, "fold") as bar:
            yield from ((splits, models(splits)) for splits in self.repeats)

    def results(self, prior_and_cost: PriorAndCost) -> Iterator[OutOfFold]:
        sample = self.trial.sample
        long = len(sample.codes) >= _MANY_ROWS and sample.x.shape[1] < 100 and self.trial.fit.method.needs_only_moments
        for splits, models in self.fitted():
            tests = [split.test for split in splits]
            everyone = sum(map(len, tests)) == len(sample.codes)
            allocator = in_one_pass if long and everyone and len(tests) <= 2 * DEFAULT_FOLDS else by_own_model
            densities = allocator(sample, tests, models)
            rows = np.arange(len(densities)) if everyone else np.sort(np.concatenate(tests))
            yield OutOfFold(rows, decided(densities if everyone else densities[rows], prior_and_cost), splits)


def numbered(folds: Iterable[np.ndarray]) -> list[Split]:
    return [Split(number, rows) for number, rows in enumerate(folds, 1)]


def read_folding(trial: Trial, k: int | None, repeats: int, train: float | None, rng: Generator) -> Folding | None:
    """The splits that the arguments of `cross_validate` ask for; None for the fit's own leave-one-out."""
    repeats = check_count("repeats", repeats, most=MOST_RESAMPLES)
    if train is not None and (trial.splits is not None or k != DEFAULT_FOLDS):
        raise PyldaError("train draws holdouts in place of folds, so it goes with neither k nor folds")
    if trial.splits is None and k is not None:
        return at_random(trial, k, repeats, rng) if train is None else _holdouts(trial, train, repeats, rng)
    if repeats > 1:
        fixed = "k=None" if trial.splits is None else "folds"
        raise PyldaError(f"repeats goes with folds that are drawn at random, not with {fixed}")
    if trial.splits is None:
        return each_unit(trial)
    if k not in (None, DEFAULT_FOLDS, len(trial.splits)):
        raise PyldaError(f"k is {k!r}, but folds has {len(trial.splits):,} folds. Give only one of the two")
    return _given(trial, trial.splits)


def _learnable(trial: Trial) -> Trial:
    """The trial with the rows that may be parted as its rows, and those that may not as its units."""
    trial = trial.with_copies().in_cases()
    trial.require_two_units("the fold that takes it leaves none to learn from")
    if alone := trial.sample.levels[trial.sample.counts == 1].tolist():
        warn(f"group {listing(alone)} has one row, which cross-validation can never allocate correctly")
    return trial


def each_unit(trial: Trial) -> Folding | None:
    """Leave-one-out by unit; None if there are no units."""
    if trial.by is None or (folds := left_out_folds(trial.fit.method, trial.sample)) is None:
        return None
    trial.require_two_units("leaving it out leaves none to learn from")
    scheme = left_out_scheme(trial.fit.method, trial.sample, trial.unit)
    if len(folds) == len(trial.by.levels):
        return Folding(trial, [splits_of(trial.by)], len(folds), scheme, trial.by.name)
    return Folding(trial, [numbered(folds)], len(folds), scheme)


def fixed_folds(trial: Trial) -> Folding:
    """Folds that neither a seed nor the order of the rows decides."""
    folds = rows_of(deal_cases((trial := _learnable(trial)).sample, DEFAULT_FOLDS))
    return Folding(trial, [numbered(folds)], len(folds), folds_scheme(len(folds), trial.unit))


def at_random(trial: Trial, k: int, repeats: int, rng: Generator) -> Folding:
    """Stratified folds. The default number is lowered if there are fewer rows, or units, than that."""
    trial = _learnable(trial)
    sample, k = trial.sample, check_count("k", k, 2, MOST_FOLDS)
    count = len(sample.codes if trial.by is None else trial.by.levels)
    if k > count and k != DEFAULT_FOLDS:
        parts = "rows" if trial.by is None else "distinct rows" if trial.unit == COPIES else "units in by"
        raise PyldaError(f"k must be at most the number of {parts}, {count:,}, not {k:,}")
    k = min(k, count)

    def draw() -> list[Split]:
        for _ in range(100):
            folds = deal(sample, k, rng)
            # Only units with rows of several groups can bring a group's units into one fold.
            if trial.by is None or not len(groups := whole_groups(sample.codes, folds)[1]):
                return numbered(rows_of(folds))
        names = listing(sample.levels[groups])
        raise PyldaError(f"the few units of group {names} keep falling in one fold: use k=None, or give folds")

    return Folding(trial, (draw() for _ in range(repeats)), k * repeats, folds_scheme(k, trial.unit))


def _holdouts(trial: Trial, train: float, repeats: int, rng: Generator) -> Folding:
    train = read_number("train", train, 1e-9, 1 - 1e-9, "the share to train on, between 0 and 1, such as 0.75")
    trial = _learnable(trial)
    whole = "" if trial.by is None else f", with each {trial.unit} whole"
    splits = ([Split(number, hold_out(trial.sample, train, rng))] for number in range(1, repeats + 1))
    return Folding(trial, splits, repeats, f"holding out {100 * (1 - train):.3g}%{whole}", "holdout")


def _given(trial: Trial, splits: list[Split]) -> Folding:
    """The user's own splits. A new repeat starts wherever a row would be tested again."""
    limit = MOST_REFITS_FROM_MOMENTS if trial.fit.method.needs_only_moments else MOST_FOLDS
    if len(splits) > limit:
        raise PyldaError(
            f"folds has {len(splits):,} values, each of which needs a refit, and the limit is {limit:,}. "
            "Use cross_validate(fit, k=10, by=...)"
        )
    _check_splits(trial, splits)
    repeats: list[list[Split]] = [[]]
    tested = np.zeros(len(trial.sample.codes), bool)
    for split in splits:
        if tested[split.test].any():
            repeats.append([])
            tested[:] = False
        repeats[-1].append(split)
        tested[split.test] = True
    plain = tested.all() and len(set(map(len, repeats))) == 1 and all(split.train is None for split in splits)
    scheme = folds_scheme(len(repeats[0]), trial.unit) if plain else "the given training and test rows"
    return Folding(trial, repeats, len(splits), scheme)


def _check_splits(trial: Trial, splits: list[Split]) -> None:
    sample, by = trial.sample, trial.by
    totals, sizes = np.bincount(sample.codes), np.bincount([] if by is None else by.codes)
    for name, test, train in splits:
        whole = np.bincount(sample.codes[test], minlength=len(totals)) == totals
        if whole.any():
            raise PyldaError(
                f"folds puts every row of group {label(sample.levels[whole][0])!r} in fold {label(name)!r}, which "
                "leaves none to learn from. Spread each group over several folds, or leave out folds to get "
                "stratified ones"
            )
        if by is not None:
            held, counts = np.unique(by.codes[test], return_counts=True)
            if len(parted := held[counts < sizes[held] if train is None else np.isin(held, by.codes[train])]):
                names = listing(label(by.levels[unit]) for unit in parted)
                raise PyldaError(f"folds parts the rows of {names}, which by keeps together. Give only one of the two")
