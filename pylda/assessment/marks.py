"""The arguments `by` and `folds`, which mark each row's unit or fold."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd

from pylda.core.moments import group_rows
from pylda.data import ColumnLike, Factor, Sample, label
from pylda.data.sample import MAX_CASES
from pylda.errors import PyldaError, listing
from pylda.fitting.fit import SampleRule
from pylda.inputs.factors import in_order, used_levels

Positions: TypeAlias = Sequence[int] | np.ndarray
Pair: TypeAlias = tuple[Positions, Positions]


@runtime_checkable
class Splitter(Protocol):
    """One of scikit-learn's, such as `StratifiedKFold`."""

    def split(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> Iterator[Pair]: ...


Folds: TypeAlias = ColumnLike | Iterable[Positions] | Iterable[Pair] | Splitter


class Split(NamedTuple):
    """The positions of the rows to `test`, and of those to `train` on: None for all the others."""

    name: Hashable
    test: np.ndarray
    train: np.ndarray | None = None


def splits_of(parts: Factor) -> list[Split]:
    """A split for each unit or fold."""
    return list(map(Split, parts.levels, group_rows(parts.codes, len(parts.levels))))


def read_marks(fit: SampleRule, value: object, argument: str) -> Factor:
    """Units or folds, numbered in the order of their labels, so that the order of the rows changes nothing."""
    marks = fit.rows.vector(value, argument)
    marks = in_order(marks.keeping(used_levels(marks)))
    if len(marks.levels) < 2:
        raise PyldaError(f"{argument} has only one value, {listing(map(label, marks.levels))}, so it parts no rows")
    return marks._replace(name=value.name) if isinstance(value, pd.Series) and isinstance(value.name, str) else marks


def read_folds(fit: SampleRule, folds: object, sample: Sample) -> Factor | list[Split]:
    """Each fitted row's fold, from labels or each fold's positions; or the splits of a splitter or of its pairs."""
    n = len(sample.codes)
    if isinstance(folds, Splitter) and not isinstance(folds, str):
        try:
            pairs = list(folds.split(sample.x.block(), sample.codes, sample.units))
        except ValueError as error:
            raise PyldaError(f"folds cannot split these rows: {error} (a splitter gets by as its groups)") from None
        return _splits([_positions(pair) for pair in pairs], n)
    folds = list(folds) if isinstance(folds, Iterator) else folds
    if isinstance(folds, list | tuple) and folds:
        if all(isinstance(each, tuple | list) and len(each) == 2 and all(map(np.ndim, each)) for each in folds):
            return _splits(_among_fitted(fit, [_positions(pair) for pair in folds], n), n)
        if all(isinstance(each, list | range | np.ndarray) for each in folds):
            folds = _fold_of_each(folds) + 1
    return read_marks(fit, folds, "folds")


def _positions(pair: Pair) -> list[np.ndarray]:
    sides = list(map(np.asarray, pair))
    if not all(side.ndim == 1 and side.size and side.dtype.kind in "iu" and side.min() >= 0 for side in sides):
        raise PyldaError("each pair in folds must have the positions, from 0, of some training and some test rows")
    return [side.astype(np.intp) for side in sides]


def _among_fitted(fit: SampleRule, pairs: list[list[np.ndarray]], n: int) -> list[list[np.ndarray]]:
    """Positions count the rows of the data or the fitted rows, whichever they reach the end of, as vectors do."""
    size = 1 + max(int(side.max()) for pair in pairs for side in pair)
    if size <= n and not (fit.rows.origin.dropped or "subset" in fit.asked.shown):
        return pairs
    try:
        marks = fit.rows.vector(range(min(size, MAX_CASES)), "folds")
    except PyldaError as error:
        raise PyldaError(f"the positions in folds must end at the last row, or give the splitter: {error}") from None
    fitted = np.full(size, -1)
    fitted[np.array(marks.levels)[marks.codes]] = np.arange(n)
    return [[rows[rows >= 0] for rows in (fitted[train], fitted[test])] for train, test in pairs]


def _splits(pairs: list[list[np.ndarray]], n: int) -> list[Split]:
    splits = []
    for number, (train, test) in enumerate(pairs, 1):
        trained, tested = np.bincount(train, minlength=n), np.bincount(test, minlength=n)
        if len(trained) > n or len(tested) > n or not (len(train) and len(test)):
            raise PyldaError(f"split {number} of folds must train on some of the {n:,} fitted rows, and test others")
        if tested.max() > 1 or trained[test].any():
            raise PyldaError(f"split {number} of folds tests a row that it trains on, or tests it twice")
        splits.append(Split(number, test, None if (trained + tested == 1).all() else train))
    if not splits:
        raise PyldaError("folds gives no split")
    return splits


def _fold_of_each(folds: Sequence[Positions]) -> np.ndarray:
    positions = np.concatenate(folds, axis=None)
    if positions.dtype.kind not in "iu" or not np.array_equal(np.sort(positions), np.arange(len(positions))):
        raise PyldaError(
            "folds must list each row's position, from 0, in exactly one fold; or have a label for each row"
        )
    return np.repeat(np.arange(len(folds)), list(map(np.size, folds)))[np.argsort(positions)]
