"""Ways to part and to shuffle a sample's rows: folds, bootstrap samples and permutations, by row or by unit.

A unit, such as a subject, is a set of rows that stay together. `units` numbers each row's unit from 0, without gaps.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
import pandas as pd

from pylda.core.moments import group_rows
from pylda.fitting.arguments import Seed, read_seed
from pylda.rng import RRandom

Generator: TypeAlias = np.random.Generator | RRandom
RandomSeed: TypeAlias = Seed | RRandom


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


def unit_strata(codes: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Each unit's group. A unit with rows of several counts for the one that the fewest units have."""
    unit, group = memberships(codes, units)
    commonest_first = np.argsort(-np.bincount(group), kind="stable")
    rarest = np.zeros(unit[-1] + 1, np.intp)
    np.maximum.at(rarest, unit, np.argsort(commonest_first)[group])
    return commonest_first[rarest]


def draw_folds(codes: np.ndarray, units: np.ndarray | None, k: int, rng: Generator) -> np.ndarray:
    """Each row's fold, from 0. The folds' numbers of rows, or of units, differ by at most one, in all and by group."""
    if units is not None:
        return draw_folds(unit_strata(codes, units), None, k, rng)[units]
    folds, dealt = np.empty(len(codes), np.min_scalar_type(-k)), 0
    for rows in group_rows(codes, int(codes.max()) + 1):
        folds[rows] = (rng.permutation(len(rows)) + dealt) % k
        dealt += len(rows)
    return folds


def bootstrap_draws(codes: np.ndarray, units: np.ndarray | None, rng: Generator) -> Iterator[np.ndarray]:
    """How often each row is drawn, in one bootstrap sample after another. Rows, or units, are drawn within groups."""
    strata = codes if units is None else unit_strata(codes, units)
    members = [each for each in group_rows(strata, int(strata.max()) + 1) if len(each)]
    while True:
        times = np.bincount(np.concatenate([_resampled(each, rng) for each in members]), minlength=len(strata))
        yield times if units is None else times[units]


def one_group_each(codes: np.ndarray, units: np.ndarray) -> bool:
    """Whether all the rows of each unit are in one group."""
    return len(memberships(codes, units)[0]) == units.max() + 1


def shuffler(codes: np.ndarray, units: np.ndarray | None, rng: Generator) -> Callable[[int], np.ndarray]:
    """A function that gives so many shuffles of the labels, one in each row.

    Where each unit has one group, the units' labels are shuffled. Otherwise the labels are shuffled within units.
    """
    if units is None:
        return lambda count: codes[_permutations(count, len(codes), rng)]
    if one_group_each(codes, units):
        labels = unit_strata(codes, units).astype(codes.dtype)
        return lambda count: labels[_permutations(count, len(labels), rng)].take(units, axis=1)
    narrow = units.astype(np.min_scalar_type(units.max()))  # which numpy sorts in linear time
    place = np.argsort(np.argsort(narrow, kind="stable"))

    def within_units(count: int) -> np.ndarray:
        # A shuffle of all the rows, sorted by unit again, leaves each unit's rows in random order.
        rows = _permutations(count, len(codes), rng)
        rows = np.take_along_axis(rows, np.argsort(narrow[rows], axis=1, kind="stable"), axis=1)
        return codes[rows].take(place, axis=1)

    return within_units
