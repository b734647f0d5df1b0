"""The arguments `by` and `folds`, which mark each row's unit or fold, and the predictors that merely repeat them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd

from pylda.data import ColumnLike, Factor, Sample, label
from pylda.errors import PyldaError, listing
from pylda.fitting.fit import SampleRule
from pylda.formula.syntax import names_in, parse
from pylda.inputs.factors import in_order, used_levels

Positions: TypeAlias = Sequence[int] | np.ndarray
Pair: TypeAlias = tuple[Positions, Positions]


@runtime_checkable
class Splitter(Protocol):
    """One of scikit-learn's, such as `StratifiedKFold`."""

    def split(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> Iterator[Pair]: ...

    def get_n_splits(self) -> int: ...


Folds: TypeAlias = ColumnLike | Iterable[Positions] | Iterable[Pair] | Splitter


def read_marks(fit: SampleRule, value: object, argument: str) -> Factor:
    """Units or folds, numbered in the order of their labels, so that the order of the rows changes nothing."""
    marks = fit.rows.vector(value, argument)
    marks = in_order(marks.keeping(used_levels(marks)))
    if len(marks.levels) < 2:
        raise PyldaError(f"{argument} has only one value, {listing(map(label, marks.levels))}, so it parts no rows")
    return marks._replace(name=value.name) if isinstance(value, pd.Series) and isinstance(value.name, str) else marks


def read_folds(fit: SampleRule, folds: object, sample: Sample, by: Factor | None) -> Factor:
    """Each fitted row's fold: from labels, from each fold's positions, from (train, test) pairs or from a splitter."""
    if isinstance(folds, Splitter):
        try:
            pairs = list(folds.split(np.empty((len(sample.codes), 0)), sample.codes, None if by is None else by.codes))
        except ValueError as error:
            raise PyldaError(f"folds cannot split these rows: {error} (a splitter gets by as its groups)") from None
        return Factor(_fold_of_each(_test_sets(pairs)), list(range(1, len(pairs) + 1)), "number", "folds")
    folds = list(folds) if isinstance(folds, Iterator) else folds
    if isinstance(folds, list | tuple) and folds:
        if all(isinstance(each, tuple | list) and len(each) == 2 and all(map(np.ndim, each)) for each in folds):
            folds = _test_sets(folds)
        if all(isinstance(each, list | range | np.ndarray) for each in folds):
            folds = _fold_of_each(folds) + 1
    return read_marks(fit, folds, "folds")


def _test_sets(pairs: Sequence[Pair]) -> list[np.ndarray]:
    tests = [np.asarray(test) for _, test in pairs]
    everything = np.arange(sum(map(len, tests)))
    if not all(np.array_equal(np.sort(np.concatenate(pair)), everything) for pair in pairs):
        raise PyldaError(
            "folds must test each row once, and train on all the other rows, as KFold does. "
            "To draw the folds several times, use k and repeats"
        )
    return tests


def _fold_of_each(folds: Sequence[Positions]) -> np.ndarray:
    positions = np.concatenate(folds, axis=None)
    if positions.dtype.kind not in "iu" or not np.array_equal(np.sort(positions), np.arange(len(positions))):
        raise PyldaError(
            "folds must list each row's position, from 0, in exactly one fold; or have a label for each row"
        )
    return np.repeat(np.arange(len(folds)), list(map(np.size, folds)))[np.argsort(positions)]


def marking_columns(fit: SampleRule, sample: Sample, marks: Factor) -> list[str]:
    """The columns with the name or the values of `marks` that are predictors only because the fit took them all."""
    blueprint = sample.blueprint
    written = () if fit.formula is None else names_in(parse(fit.formula))
    alike = [
        name
        for name, value in blueprint.inputs.items()
        if isinstance(value, Factor) and set(value.levels) >= set(marks.levels)
    ]
    if marks.kind == "number":  # The first rows rule out nearly every column, so that few are read whole.
        first = np.array(marks.levels, float)[marks.codes[:50], None]
        alike += blueprint.sources(np.flatnonzero((sample.x.block(slice(0, len(first))) == first).all(axis=0)))

    def has_the_values(name: str) -> bool:
        own = fit.rows.vector(name, name)
        return np.array_equal(in_order(own.keeping(used_levels(own))).codes, marks.codes)

    named = [] if marks.name in ("by", "folds") else [marks.name]  # A bare vector goes by its argument's name.
    return [
        name
        for name in dict.fromkeys(named + alike)
        if isinstance(name, str)
        and name in blueprint.variables
        and (name not in written or name in fit.rows.origin.unnamed)
        and (name in named or has_the_values(name))
    ]
