"""Ways to part and to shuffle a sample's rows: folds, bootstrap samples and permutations, by row or by unit.

A unit, such as a subject, is a set of rows that stay together. Whatever is dealt or drawn is spread over the groups.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from pylda.core.blocks import in_parallel, row_blocks
from pylda.core.moments import group_rows
from pylda.core.rank import mean_gaps, wholly_constant
from pylda.core.whitening import squared_norms
from pylda.data import Sample
from pylda.inputs.arguments import Seed, read_seed
from pylda.rng import RRandom

Generator: TypeAlias = np.random.Generator | RRandom
RandomSeed: TypeAlias = Seed | RRandom

COPIES = "set of copies"  # what a unit of `with_copies` is called
# Copies in no more than this share of the cases cannot flatter a rule by more than that.
_FEW_COPIES = 0.02
# Columns that are correlated make equal rows commoner than independent ones would.
_BEYOND_CHANCE = 5


def read_generator(seed: RandomSeed) -> Generator:
    return seed if isinstance(seed, RRandom) else read_seed(seed)


def _permutations(count: int, n: int, rng: Generator) -> np.ndarray:
    """In each row, the next of the generator's permutations of range(n)."""
    if isinstance(rng, RRandom):
        return np.array([rng.permutation(n) for _ in range(count)])
    rows = np.tile(np.arange(n), (count, 1))
    return rng.permuted(rows, axis=1, out=rows)


def _resampled(items: np.ndarray, rng: Generator) -> np.ndarray:
    return (
        np.asarray(rng.sample(items, replace=True))
        if isinstance(rng, RRandom)
        else items[rng.integers(len(items), size=len(items))]
    )


def memberships(codes: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of a part (a unit or a fold) and a group that share a row: the parts, and the groups."""
    groups = int(codes.max()) + 1
    return np.divmod(np.sort(pd.unique(parts.astype(np.intp) * groups + codes)), groups)


def whole_groups(codes: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the `memberships`, those of a group whose rows all lie in one part."""
    part, group = memberships(codes, parts)
    alone = np.bincount(group)[group] == 1
    return part[alone], group[alone]


def unit_strata(codes: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Each unit's group. A unit with rows of several counts for the one that the fewest units have."""
    unit, group = memberships(codes, units)
    commonest_first = np.argsort(-np.bincount(group), kind="stable")
    rarest = np.zeros(unit[-1] + 1, np.intp)
    np.maximum.at(rarest, unit, np.argsort(commonest_first)[group])
    return commonest_first[rarest]


def unit_numbers(sample: Sample) -> np.ndarray | None:
    """Each row's unit, numbered without the gaps that `Sample.take` leaves."""
    return None if sample.units is None else (np.cumsum(np.bincount(sample.units) > 0) - 1)[sample.units]


def strata(sample: Sample) -> tuple[np.ndarray, np.ndarray | None]:
    """The group of each row, or of each unit; and the rows' units."""
    units = unit_numbers(sample)
    return sample.codes if units is None else unit_strata(sample.codes, units), units


def deal(sample: Sample, k: int, rng: Generator | None = None) -> np.ndarray:
    """Each row's fold, from 0, with units whole. The folds' rows, or units, differ by at most one, in all and by group.

    Without a generator, the folds owe nothing to the rows' order, the columns' units or the groups' names. Rows that
    nothing tells apart then share a fold, and count as one.
    """
    if rng is None:
        return _places(sample) % k
    groups, units = strata(sample)
    folds, dealt = np.empty(len(groups), np.min_scalar_type(-k)), 0
    for members in rows_of(groups):
        folds[members] = (rng.permutation(len(members)) + dealt) % k
        dealt += len(members)
    return folds if units is None else folds[units]


def deal_cases(sample: Sample, k: int) -> np.ndarray:
    """`deal` without a generator, but with equal rows parted, so that a table of counts keeps its cells."""
    places = _places(sample)
    if sample.units is None:
        places = np.lexsort([places] if sample.weights is None else [sample.weights, places]).argsort()
    return places % k


def hold_out(sample: Sample, train: float, rng: Generator) -> np.ndarray:
    """The rows to test, once the share `train` of each group's rows or units is drawn. Neither side gets them all."""
    groups, units = strata(sample)
    held = np.zeros(len(groups), bool)
    for members in rows_of(groups):
        held[members] = rng.permutation(len(members)) >= max(min(round(train * len(members)), len(members) - 1), 1)
    return np.flatnonzero(held if units is None else held[units])


def rows_of(parts: np.ndarray) -> list[np.ndarray]:
    """The positions of the rows of each fold, or unit, that has any."""
    return [rows for rows in group_rows(parts, int(parts.max()) + 1) if len(rows)]


def remoteness(sample: Sample) -> np.ndarray:
    """Each row's squared distance from the mean in standard units; and, in a second row, a number to break its ties."""
    moments = sample.moments(False)
    gaps, total = mean_gaps(moments), moments.weights.sum()
    variances = (moments.sums_of_squares + moments.weights @ gaps**2) / total
    centre, scale = moments.weights @ moments.means / total, np.where(wholly_constant(moments), np.inf, variances**0.5)
    mixture = np.cos(np.arange(len(scale)))  # no whole multiples of these cancel

    def work(rows: slice) -> np.ndarray:
        z = sample.x.block(rows)
        z -= centre
        z /= scale
        z[np.isnan(z)] = 0
        return np.array([squared_norms(z), z @ mixture])

    return np.hstack(in_parallel(work, row_blocks(*sample.x.shape)))


def _places(sample: Sample) -> np.ndarray:
    """Each row's place, or its unit's, in a queue of one group after another, each in the order of `remoteness`."""
    keys, units = remoteness(sample), unit_numbers(sample)
    farthest = np.zeros(len(sample.levels))
    np.maximum.at(farthest, sample.codes, keys[0])
    groups = np.lexsort((sample.counts, _ranks(farthest))).argsort()[sample.codes]
    if units is not None:
        mass = np.ones(len(units)) if sample.weights is None else sample.weights
        keys = np.array([np.bincount(units, mass * key) for key in keys]) / np.bincount(units, mass)
        groups = unit_strata(groups, units)
    places = _ranks(groups)
    for key in keys:
        places = _ranks(places * len(places) + _ranks(key))
    return places if units is None else places[units]


def _ranks(values: np.ndarray) -> np.ndarray:
    """Ranks from 0 and without gaps, which values share if they differ by no more than rounding."""
    order, ranks = values.argsort(), np.zeros(len(values), np.int64)
    ranks[order[1:]] = np.cumsum(np.diff(values[order]) > 1e-9)
    return ranks


def inner_folds(sample: Sample, k: int) -> tuple[np.ndarray, Iterator[Sample]]:
    """For a method that judges itself: each row's fold, with nothing random, and the sample without each fold.

    Units go whole. Without them just one case goes of rows that are equal, so that a table of counts keeps its cells.
    """
    places = _places(sample)
    mass = np.ones(len(places)) if sample.weights is None else sample.weights
    taken = mass
    if sample.units is None and (sample.weights is None or sample.frequencies):
        taken = np.zeros(len(places))
        taken[np.unique(places, return_index=True)[1]] = 1

    def without(fold: int) -> Sample:
        left = mass - taken * (places % k == fold)
        return (sample if sample.weights is None else replace(sample, weights=left)).take(np.flatnonzero(left))

    return places % k, map(without, range(min(k, places.max() + 1)))


def with_copies(sample: Sample) -> Sample:
    """The sample with the copies of each row as a unit, whether they are repeated rows or a frequency.

    Left as it is if it has units, next to no copies, a group of just one row's, or columns of so few values that
    independent cases would be equal about as often. Such cases are no leak: a new case may equal a fitted one too.
    """
    (n, p), cases = sample.x.shape, sample.counts.sum()
    if sample.units is not None or not p:
        return sample
    # One column of many values usually settles it, and the first rows show which column that is.
    first = np.sort(sample.x.narrowed(range(min(p, 32))).block(slice(0, 256)), axis=0)
    varied = sample.x.narrowed([int((first[1:] > first[:-1]).sum(axis=0).argmax())])
    if len(np.unique(varied.block())) >= (1 - _FEW_COPIES) * cases:
        return sample
    multipliers = np.random.default_rng(0).integers(2**63, size=p, dtype=np.uint64) * 2 + 1

    def hashes(rows: slice) -> np.ndarray:
        bits = (sample.x.block(rows) + 0.0).view(np.uint64)  # -0.0 becomes 0.0
        return np.einsum("ij,j->i", bits ^ (bits >> 32), multipliers) + sample.codes[rows].astype(np.uint64)

    units, distinct = pd.factorize(np.concatenate(in_parallel(hashes, row_blocks(n, p))))
    if (surplus := cases - len(distinct) - _FEW_COPIES * cases) <= 0 or len(whole_groups(sample.codes, units)[0]):
        return sample
    values = sample.x.take(np.unique(units, return_index=True)[1]).block()
    pairs_by_chance = float(cases) ** 2 / 2
    for column in values.T:
        pairs_by_chance *= np.square(np.unique(column, return_counts=True)[1] / len(column)).sum()
        if _BEYOND_CHANCE * pairs_by_chance < surplus:
            return replace(sample, units=units)
    return sample


def bootstrap_draws(sample: Sample, rng: Generator) -> Iterator[np.ndarray]:
    """How often each row is drawn, in one bootstrap sample after another. Rows, or units, are drawn within groups."""
    groups, units = strata(sample)
    members = rows_of(groups)
    while True:
        times = np.bincount(np.concatenate([_resampled(each, rng) for each in members]), minlength=len(groups))
        yield times if units is None else times[units]


def shuffler(sample: Sample, rng: Generator) -> Callable[[int], np.ndarray]:
    """A function that gives so many shuffles of the labels, one in each row.

    Units of one group exchange their labels. A unit of several groups exchanges those among its own parts, whole.
    """
    if sample.units is None:
        return lambda count: sample.codes[_permutations(count, len(sample.codes), rng)]
    groups = len(sample.levels)
    cells, cell_of = np.unique(sample.units * groups + sample.codes, return_inverse=True)
    unit, labels = cells // groups, (cells % groups).astype(sample.codes.dtype)
    # Labels move within a block: a mixed unit, or all the others. numpy sorts narrow integers in linear time.
    block = np.where(np.bincount(unit)[unit] > 1, unit + 1, 0).astype(np.min_scalar_type(unit[-1] + 1))
    place = np.argsort(np.argsort(block, kind="stable"))[cell_of]

    def shuffles(count: int) -> np.ndarray:
        # A shuffle of all the cells, sorted by block again, leaves each block in random order.
        order = _permutations(count, len(cells), rng)
        order = np.take_along_axis(order, np.argsort(block[order], axis=1, kind="stable"), axis=1)
        return labels[order].take(place, axis=1)

    return shuffles
