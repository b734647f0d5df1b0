"""Which rows a fit uses: those in the subset, less those with no weight or with a missing value."""

from collections import Counter
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from pylda.core.blocks import in_parallel, row_blocks
from pylda.data.reader import Reader, each_column, parse_pinned
from pylda.data.variables import Variables
from pylda.errors import PyldaError, listing
from pylda.formula.functions import evaluate
from pylda.formula.syntax import Call, Expression, deparse, map_branches, title_of
from pylda.inputs.factors import Factor, logical
from pylda.inputs.frames import Numbers, as_value
from pylda.inputs.types import Subset, Weighting
from pylda.inputs.values import Value, is_missing, is_whole, not_numbers, numbers, rows_of


class RowChoice(NamedTuple):
    """The positions of the rows that were `selected`, and of those among them that are `kept`. None means all.

    `complete` is true for each selected row that is kept, or None if all are. `partial` has the positions of the
    selected rows that lack only some of their predictors: ``na_action="use"`` keeps those.
    """

    selected: np.ndarray | None
    kept: np.ndarray | None
    complete: np.ndarray | None = None
    partial: np.ndarray = np.empty(0, np.intp)

    @property
    def dropped(self) -> np.ndarray:
        """The positions of the selected rows that have a missing value."""
        if self.complete is None:
            return np.empty(0, np.intp)
        return np.flatnonzero(~self.complete) if self.selected is None else self.selected[~self.complete]


def of_rows(array: np.ndarray, rows: np.ndarray | None) -> np.ndarray:
    return array if rows is None else array[rows]


def _condition(text: str, reader: Reader) -> Value:
    """A condition's value. ``is.na(x)`` does not read x, so x may hold anything, such as free text."""
    gaps: dict[str, Value] = {}

    def unread(tree: Expression) -> Expression:
        if isinstance(tree, Call) and tree.function == "is.na" and len(tree.arguments) == 1:
            (name,) = tree.arguments
            if isinstance(name, str):
                gaps[deparse(tree)] = logical(reader.missing(name))
                return deparse(tree)
        return map_branches(tree, unread)

    tree = unread(parse_pinned(text, reader))
    return evaluate(tree, lambda name: gaps[name] if name in gaps else reader.read(name), reader.states)


def read_subset(subset: Subset, reader: Reader, n: int) -> np.ndarray:
    """The positions of the rows in a subset. A row whose condition is missing is left out."""
    value = _condition(subset, reader) if isinstance(subset, str) else as_value(subset, "subset")
    if isinstance(value, Factor) and value.kind == "logical":
        if len(value.codes) != n:
            raise PyldaError(f"subset has {len(value.codes):,} true or false values, but there are {n:,} rows")
        if isinstance(subset, pd.Series | pd.DataFrame):
            reader.indexes.append(("subset", subset.index))
        return np.flatnonzero(value.codes == 1)
    if isinstance(subset, str):
        raise PyldaError(f"subset={subset[:200]!r} is not a condition. Pass positions as a list, counting from 0")
    if isinstance(subset, pd.Index) and reader.indexes and not reader.indexes[0][1].equals(pd.RangeIndex(n)):
        raise PyldaError("subset takes positions, not index labels. To select by label, pass data.index.isin(labels)")
    positions = rows_of(value)
    if not isinstance(value, np.ndarray) or (positions != np.floor(positions)).any():
        raise PyldaError("subset must be a boolean mask, whole-number positions, or a condition such as 'Year < 2005'")
    if (outside := positions[(positions < 0) | (positions >= n)]).size:
        raise PyldaError(
            f"subset has the position {outside[0]}, but positions run from 0 to {n - 1}. To leave rows out, use a mask"
        )
    if n > 2 and len(positions) == n and positions.max() == 1:
        raise PyldaError("subset has a 0 or 1 for each row. If it is a mask, convert it with .astype(bool)")
    return positions.astype(np.intp)


def read_weights(
    value: Value, weighting: Weighting, selected: np.ndarray | None, n: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """Each row's weight, and the `selected` rows less those whose weight is 0."""
    if isinstance(value, Factor) and not value.numeric:
        raise PyldaError(f"{weighting} must be numbers. {not_numbers(value)}")
    if (weights := numbers(value)).shape != (n,):
        raise PyldaError(f"{weighting} has {weights.size:,} values, but there are {n:,} rows")
    used = of_rows(weights, selected)
    least, most = np.fmin.reduce(used, initial=np.inf), np.fmax.reduce(used, initial=0)
    if least < 0 or most == np.inf:
        raise PyldaError(
            f"{weighting} must be finite and not negative, but has the value {least if least < 0 else most:g}"
        )
    if weighting == "freq" and not is_whole(value) and (fractions := used[np.floor(used) < used]).size:
        raise PyldaError(f"freq must count cases, but has the value {fractions[0]}. For relative weights, use weights=")
    if weighting == "freq" and most * len(used) > 1e15 and np.nansum(used) > 1e15:
        raise PyldaError("freq adds up to more than 1e15 cases, which is the limit")
    if least == 0:
        selected = np.flatnonzero(used != 0) if selected is None else selected[used != 0]
    return weights, selected


def _not_finite(runs: list[Numbers], n: int) -> np.ndarray:
    """The positions of the rows that have a missing or infinite number."""
    floats = [array for _, array in runs if array.dtype.kind == "f"]

    @np.errstate(invalid="ignore")
    def scan(rows: slice) -> np.ndarray:
        # A product is the quickest pass over a matrix. Such small weights cannot make it overflow.
        sums = (a[rows] if a.ndim == 1 else a[rows] @ np.full(a.shape[1], 0.5 / a.shape[1], a.dtype) for a in floats)
        spoilt = [~finite for finite in map(np.isfinite, sums) if not finite.all()]
        return rows.start + np.flatnonzero(reduce(np.logical_or, spoilt)) if spoilt else np.empty(0, np.intp)

    widest = max([8, *(array.shape[1] // 8 for array in floats if array.ndim == 2)])
    return np.concatenate(in_parallel(scan, row_blocks(n, widest)))


def missing_counts(runs: list[Numbers], gaps: dict[str, np.ndarray], rows: np.ndarray | None) -> dict[str, int]:
    """How many of these rows lack each variable that some lack, the worst first."""
    counts = Counter({name: int(of_rows(mask, rows).sum()) for name, mask in gaps.items()})
    counts |= Counter({name: int(np.isnan(of_rows(column, rows)).sum()) for name, column in each_column(runs)})
    return dict(counts.most_common())


def choose_rows(
    selected: np.ndarray | None, variables: Variables, required: dict[str, np.ndarray], na_action: str
) -> RowChoice:
    """Drop the selected rows that lack a predictor, or that one of the masks of `required` values marks."""
    runs, gaps, unusable = variables.numbers, variables.gaps, reduce(np.logical_or, required.values())
    odd = reduce(np.logical_or, gaps.values(), np.zeros(len(unusable), bool))
    odd[_not_finite(runs, len(odd))] = True
    if not np.count_nonzero(of_rows(odd | unusable, selected)):
        return RowChoice(selected, selected)
    rows = np.flatnonzero(odd)
    blocks = [np.atleast_2d(array[rows].T) for _, array in runs]
    absent = np.vstack([*map(np.isnan, blocks), *(mask[rows] for mask in gaps.values())])
    lacking, empty, infinite = np.zeros((3, len(odd)), bool)
    lacking[rows], empty[rows] = absent.any(axis=0), absent.all(axis=0) | np.isin(rows, variables.blank)
    infinite[rows] = np.any([np.isinf(block).any(axis=0) for block in blocks], axis=0)
    unusable, missing = unusable | empty, unusable | (empty if na_action == "use" else lacking)

    def positions(mask: np.ndarray) -> np.ndarray:
        return np.flatnonzero(mask) if selected is None else selected[mask[selected]]

    complete, partial = of_rows(~missing, selected), positions(lacking & ~unusable)
    if len(spoilt := positions(infinite & ~missing)):
        names = [name for name, column in each_column(runs) if np.isinf(column[spoilt]).any()]
        raise PyldaError(f"There are infinite values in {listing(names)}. Correct them, or make them missing")
    if complete.all():
        return RowChoice(selected, selected, None, partial)
    if na_action == "fail":
        names = list(missing_counts(runs, gaps | required, selected))
        raise PyldaError(
            f"There are missing values (NaN) in {listing(names)}. Impute them, drop those rows, or change na_action"
        )
    return RowChoice(selected, positions(~missing), complete, partial)


def constant_but_for_gaps(variables: Variables, rows: np.ndarray) -> Iterator[str]:
    """The variables that some of these rows lack, and that have one value in the others."""
    columns: list[tuple[str, Value]] = [
        (title_of(tree), value)
        for tree, value in variables.values.items()
        if isinstance(value, Factor) and len(set(value.codes[rows[:100]].tolist()) - {-1}) < 2
    ]
    for names, array in variables.numbers:
        if len(set(names)) == len(names):  # Otherwise they are the columns of one variable.
            start = array[rows[:100]].reshape(-1, len(names))  # The first rows show that most columns vary.
            flat = np.flatnonzero(~(np.fmin.reduce(start) < np.fmax.reduce(start)))
            columns += [(names[j], np.atleast_2d(array.T)[j]) for j in flat]
    for name, value in columns:
        present = rows_of(value)[rows][~is_missing(value, rows)]
        if 0 < len(present) < len(rows) and present.min() == present.max():
            yield name
