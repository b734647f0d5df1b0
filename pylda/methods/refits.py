"""Refitting a method: the one loop behind folds, holdouts, leave-one-out, bootstraps and permutations."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from pylda.core.blocks import in_parallel
from pylda.core.columns import Columns
from pylda.core.decision import BlockDensities, densities_of, map_blocks
from pylda.core.model import Model, Uninformed
from pylda.core.moments import Moments, group_rows, merge
from pylda.data import Sample
from pylda.errors import PyldaError, listing
from pylda.methods.method import Method, fit_model
from pylda.methods.splits import COPIES, deal, inner_folds, rows_of, whole_groups, with_copies

DEFAULT_FOLDS = 10
# Units are left out one by one up to these numbers, unless refits are quick.
_MOST_UNITS, _MOST_TUNED_UNITS = 200, 20
# No closed form holds with gaps, and each refit runs EM.
_MOST_ROWS_WITH_GAPS = 300
# Leave-one-out with no closed form refits once a row. From the rows, its time then grows with their square.
MOST_REFITS, MOST_REFITS_FROM_MOMENTS = 5000, 100_000
# The folds' moments are kept while they hold no more numbers than this, and are otherwise computed as needed.
_MOST_KEPT = 2**22

# What to read from a refitted model, for some rows: by default its log densities.
Measure: TypeAlias = Callable[[Model, np.ndarray], np.ndarray]


class Refit(NamedTuple):
    """A refitted model; or the `error` that the fit raised, and a model under which the prior decides."""

    model: Model
    error: PyldaError | None = None


def refits(method: Method, sample: Sample, training: Iterable[Sample | Moments]) -> Iterator[Refit]:
    """Fit a method to each part, bootstrap or relabelling of a sample in turn, or to the moments that stand for it."""
    for each in training:
        try:
            if isinstance(each, Moments):
                refit = Refit(method.from_moments(each, sample.levels, sample.blueprint))
            else:
                refit = Refit(fit_model(method, each))
        except PyldaError as error:
            refit = Refit(Uninformed(sample.counts), error)
        yield refit


def without_each(
    method: Method, sample: Sample, folds: Sequence[np.ndarray], others: Moments | None = None
) -> Iterator[Model]:
    """The model without each of some disjoint sets of rows. A failed fit is an error."""
    return _models(method, sample, outside_each(method, sample, folds, others))


def _models(method: Method, sample: Sample, training: Iterable[Sample | Moments]) -> Iterator[Model]:
    for model, error in refits(method, sample, training):
        if error:
            raise error
        yield model


def outside_each(
    method: Method, sample: Sample, folds: Sequence[np.ndarray], others: Moments | None = None
) -> Iterator[Sample | Moments]:
    """What is left to learn from without each of some disjoint sets of rows.

    A method that needs only moments gets merged ones, to which `others` adds those of rows outside the sample.
    """
    n, p = sample.x.shape
    if others is None and (n <= p or not _from_moments(method, sample)):
        yield from (sample.take(np.delete(np.arange(n), rows)) for rows in folds)
        return

    def moments_of(rows: np.ndarray) -> Moments:
        return sample.take(rows).moments(method.separate)

    if sum(map(len, folds)) < n:
        rest = moments_of(np.delete(np.arange(n), np.concatenate(folds)))
        others = rest if others is None else merge(others, rest)
    size = len(folds) * p * (p * (len(sample.levels) if method.separate else 1) + len(sample.levels))
    kept = in_parallel(moments_of, folds) if size <= _MOST_KEPT and 50 * len(folds) < n else None

    def with_folds(moments: Moments | None, start: int, stop: int) -> Moments:
        added = reduce(merge, kept[start:stop]) if kept else moments_of(np.concatenate(folds[start:stop]))
        return added if moments is None else merge(moments, added)

    def halves(outside: Moments | None, start: int, stop: int) -> Iterator[Moments]:
        """Each half of the folds lies outside the other, so few moments are merged and few are held at once."""
        if stop - start == 1 and outside is not None:
            yield outside
            return
        middle = (start + stop) // 2
        yield from halves(with_folds(outside, middle, stop), start, middle)
        yield from halves(with_folds(outside, start, middle), middle, stop)

    yield from halves(others, 0, len(folds))


def without_one_case(
    method: Method, sample: Sample, rows: np.ndarray, others: Moments | None = None
) -> Iterator[Model]:
    """The model without each of these rows; with frequencies, without one case of it."""
    if sample.frequencies and sample.weights is not None:
        # One case of each row becomes a row of its own, at the end.
        weights = np.append(sample.weights, np.ones(len(rows)))
        weights[rows] -= 1
        positions, kept = np.append(np.arange(len(sample.codes)), rows), weights > 0
        sample = replace(sample.take(positions[kept]), weights=weights[kept])
        rows = np.arange(len(sample.codes) - len(rows), len(sample.codes))
    try:
        yield from without_each(method, sample, list(rows[:, None]), others)
    except PyldaError as error:
        raise PyldaError(f"with one row left out, {error}") from None


def log_densities(model: Model, x: np.ndarray) -> np.ndarray:
    return densities_of(model)(x, slice(None))


def by_own_model(
    sample: Sample, folds: Sequence[np.ndarray], models: Iterable[Model], measure: Measure = log_densities
) -> np.ndarray:
    """The log densities of each fold's rows by that fold's model. Rows in no fold get NaN."""
    groups, names = len(sample.levels), sample.blueprint.columns
    found = np.full((groups, len(sample.codes)), np.nan).T

    def work(model: Model, block: np.ndarray, _: object) -> np.ndarray:
        return measure(model, block)

    for rows, model in zip(folds, models, strict=True):
        found[rows] = map_blocks(sample.x.take(rows), partial(work, model), groups, names)
    return found


def in_one_pass(sample: Sample, folds: Sequence[np.ndarray], models: Iterable[Model]) -> np.ndarray:
    """`by_own_model` for a few folds that cover the sample. Its rows are read once and in order, which is quicker."""
    models, fold = list(models), np.empty(len(sample.codes), np.int8)
    for number, rows in enumerate(folds):
        fold[rows] = number

    def work(block: np.ndarray, at: slice | np.ndarray) -> np.ndarray:
        found = np.empty((len(block), len(sample.levels)))
        for rows, model in zip(group_rows(fold[at], len(folds)), models, strict=True):
            if len(rows):
                found[rows] = log_densities(model, Columns.of(block).block(rows))
        return found

    return map_blocks(sample.x, work, len(sample.levels), sample.blueprint.columns)


def left_out_folds(method: Method, sample: Sample) -> list[np.ndarray] | None:
    """What leave-one-out holds out in turn: each unit or, if that would take long, a few folds of whole units.

    None stands for each row. A method that tunes would learn from a row's copies, so they count as a unit.
    """
    if (sample := with_copies(sample) if method.tunes else sample).units is None:
        slow = sample.gaps and (method.tunes or len(sample.codes) > _MOST_ROWS_WITH_GAPS)
        return rows_of(deal(sample, DEFAULT_FOLDS)) if slow else None
    most = _MOST_TUNED_UNITS if method.tunes else MOST_REFITS if _is_quick(method, sample) else _MOST_UNITS
    few = np.count_nonzero(np.bincount(sample.units)) <= most
    return rows_of(sample.units if few else deal(sample, DEFAULT_FOLDS))


def left_out_scheme(method: Method, sample: Sample, unit: str | None) -> str:
    """`left_out_folds` in words that follow "by", given what a unit is called."""
    if (folds := left_out_folds(method, sample)) is None:
        return "leave-one-out"
    if sample.units is not None and len(folds) == np.count_nonzero(np.bincount(sample.units)):
        return units_scheme(unit)
    copies = sample.units is None and method.tunes and with_copies(sample) is not sample
    return folds_scheme(len(folds), COPIES if copies else unit)


def units_scheme(unit: str | None) -> str:
    return f"leave-one-out with each {unit} whole" if unit == COPIES else f"leave-one-{unit}-out"


def folds_scheme(k: int, unit: str | None) -> str:
    return f"{k:,}-fold cross-validation" + (f" with each {unit} whole" if unit else "")


def _is_quick(method: Method, sample: Sample) -> bool:
    return _from_moments(method, sample) and sample.x.shape[1] < min(len(sample.codes), 100)


def _from_moments(method: Method, sample: Sample) -> bool:
    if sample.gaps or not method.needs_only_moments:  # Expected moments owe something to every row, and do not merge.
        return False
    return not method.needs_rows(sample.moments(method.separate), sample.units is not None)


def left_out(
    method: Method,
    sample: Sample,
    closed_form: Callable[[Sample], BlockDensities | None],
    measure: Measure = log_densities,
) -> BlockDensities:
    """Leave-one-out for blocks of a sample. Rows go by the closed form where that gives a number, else by refits."""
    if (folds := left_out_folds(method, sample)) is not None:
        if sample.units is not None and len(alone := whole_groups(sample.codes, sample.units)[1]):
            raise PyldaError(
                f"by puts every row of group {listing(sample.levels[alone])} in one unit, so leaving it out leaves "
                "none to learn from. Each group needs at least two units; is by the grouping itself?"
            )
        training = outside_each(method, sample, folds)
        if sample.gaps and with_copies(sample).units is None:  # Equal rows share a fold, but just one case may go.
            training = inner_folds(sample, DEFAULT_FOLDS)[1]
        try:
            found = by_own_model(sample, folds, _models(method, sample, training), measure)
        except PyldaError as error:
            raise PyldaError(f"with {'a fold' if sample.units is None else 'whole units'} left out, {error}") from None
        return lambda _, rows: found[rows].copy()
    n, densities = len(sample.codes), None if sample.gaps else closed_form(sample)
    limit = MOST_REFITS_FROM_MOMENTS if _is_quick(method, sample) else MOST_REFITS
    if densities is None and n > limit:
        raise PyldaError(
            f"leave-one-out would refit this rule {n:,} times, and the limit is {limit:,}; use error_rate(fit, 'kfold')"
        )

    def refitted(rows: np.ndarray) -> np.ndarray:
        models = without_one_case(method, sample, rows)
        return np.vstack(
            [measure(model, sample.x.block(row)) for model, row in zip(models, rows[:, None], strict=True)]
        )

    return with_refits(densities, refitted, len(sample.levels))


def refitted_densities(method: Method, sample: Sample, leave_one_out: bool) -> BlockDensities:
    """Fit a method, for the log densities of the sample's own rows."""
    if not leave_one_out:
        return densities_of(fit_model(method, sample))
    return left_out(
        method, sample, lambda rows: method.left_out(fit_model(method, rows), rows, rows.moments(method.separate))
    )


def with_refits(
    closed_form: BlockDensities | None, refitted: Callable[[np.ndarray], np.ndarray], groups: int
) -> BlockDensities:
    """Fill in the rows that a closed form leaves as NaN. `refitted` takes their positions."""

    def densities(block: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        found = np.full((len(block), groups), np.nan) if closed_form is None else closed_form(block, rows)
        if len(unknown := np.flatnonzero(np.isnan(found.sum(axis=1)))):
            found[unknown] = refitted(rows.start + unknown if isinstance(rows, slice) else rows[unknown])
        return found

    return densities
