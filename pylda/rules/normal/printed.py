"""Means, covariance matrices and group sizes, as people type them from a book."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np
import pandas as pd

from pylda.data import numeric_matrix
from pylda.errors import PyldaError, check_count, listing
from pylda.inputs.factors import index_of
from pylda.inputs.frames import open_frame
from pylda.inputs.labels import match_labels

# A correlation matrix with an eigenvalue below this is singular but for a float's rounding.
_SINGULAR = 1e-12


class Printed(NamedTuple):
    """Checked statistics. `covariances` has one matrix for each group, or a single pooled one."""

    groups: pd.Index
    variables: pd.Index | None
    means: np.ndarray
    covariances: list[np.ndarray]
    counts: np.ndarray | None


def read_printed(means: object, cov: object, n: object, variables: Sequence[str] | str | None) -> Printed:
    """Match what has names by its names, and the rest by position."""
    groups, names, centres = _read_means(means)
    if groups is None:
        keys = (index_of(list(given.keys())) for given in (cov, n) if isinstance(given, Mapping | pd.Series))
        groups = _distinct("means", "group", _borrowed(keys, len(centres)))
    if len(groups) < 2:
        raise PyldaError(f"means must have at least two groups, a row for each, not {len(groups)}")
    p = centres.shape[1]
    matrices = _matrices(cov, groups, p)
    if variables is not None:
        wanted = _distinct("variables", "variable", [variables] if isinstance(variables, str) else variables)
        if len(wanted) != p:
            raise PyldaError(f"variables has {len(wanted)} names, but the means have {p} variables")
        names, centres = wanted, centres if names is None else centres[:, _order("means", "variable", names, wanted)]
    if names is None:
        axes = (matrix.columns for matrix in matrices.values() if isinstance(matrix, pd.DataFrame))
        names = _names(_distinct("cov", "variable", _borrowed(axes, p)))
    columns = pd.RangeIndex(p) if names is None else names
    if len(gaps := np.argwhere(~np.isfinite(centres))):
        group, variable = listing([groups[gaps[0, 0]]]), listing([columns[gaps[0, 1]]])
        raise PyldaError(f"the mean of {variable} in group {group} is missing or infinite")
    covariances = [_read_covariance(matrix, what, columns) for what, matrix in matrices.items()]
    return Printed(groups, names, centres, covariances, None if n is None else _read_sizes(n, groups, p))


def _distinct(argument: str, kind: str, labels: Iterable[Hashable]) -> pd.Index:
    index = index_of(list(labels))
    if index.hasnans:
        raise PyldaError(f"{argument} has a {kind} whose name is missing")
    if len(set(match_labels(index.astype(str), index))) < len(index) or not index.is_unique:
        raise PyldaError(f"{argument} names a {kind} more than once: {listing(index)}")
    return index


def _names(axis: pd.Index) -> pd.Index | None:
    """An axis's labels, unless they only count its positions."""
    return None if axis.tolist() == list(range(len(axis))) else axis


def _borrowed(axes: Iterable[pd.Index], count: int) -> pd.Index:
    """Names for what has only positions, from the first of some axes that has `count` names of its own."""
    positions = pd.RangeIndex(count)
    return next((axis for axis in axes if len(axis) == count and set(axis) != set(positions)), positions)


def _order(argument: str, kind: str, given: Iterable[Hashable], wanted: pd.Index) -> np.ndarray:
    """Where each wanted name stands among those given."""
    labels = list(given)
    places = match_labels(labels, wanted)
    if unknown := [name for name, place in zip(labels, places, strict=True) if place < 0]:
        raise PyldaError(f"{argument} names {listing(unknown)}, but the {kind}s are {listing(wanted)}")
    if absent := wanted.delete(places).tolist():
        raise PyldaError(f"{argument} has no entry for {kind} {listing(absent)}")
    if len(places) > len(wanted):
        raise PyldaError(f"{argument} names a {kind} more than once")
    return np.argsort(places)


def _numbers(values: object, what: str) -> np.ndarray:
    """Floats, with NaN for a cell that was left blank."""
    try:
        cells = np.array(values, dtype=object)
        blank = pd.isna(cells)
        return np.where(blank | (np.where(blank, 0, cells) == ""), np.nan, cells).astype(float)
    except (TypeError, ValueError) as error:
        raise PyldaError(f"{what} must hold only numbers: {error}") from None


def _labelled(table: object, argument: str) -> object:
    """A frame of any library as a pandas frame, with its one column of text, if it has one, as the index."""
    if isinstance(table, pd.DataFrame):
        frame = table
    elif isinstance(table, np.ndarray | Mapping) or (opened := open_frame(table, argument)) is None:
        return table
    else:
        frame = pd.DataFrame(dict(zip(opened.labels, map(opened.column, opened.names), strict=True)))
    if frame.shape[1] < 2 or _names(frame.index) is not None:
        return frame
    first = frame.iloc[:, 0]
    is_text = pd.to_numeric(first.astype(object), "coerce").isna().all()
    return frame.iloc[:, 1:].set_axis(pd.Index(first)) if is_text else frame


def _read_means(means: object) -> tuple[pd.Index | None, pd.Index | None, np.ndarray]:
    """The groups' and the variables' names, where they have any, and a row of means for each group."""
    means = _labelled(means, "means")
    if isinstance(means, pd.DataFrame):
        groups = None if isinstance(means.index, pd.RangeIndex) and not means.index.start else means.index
        names = _names(_distinct("means", "variable", means.columns))
        return None if groups is None else _distinct("means", "group", groups), names, _numbers(means, "means")
    if not isinstance(means, Mapping | pd.Series):
        centres, _, _ = numeric_matrix(means, "means")
        return None, None, centres.block()
    groups = _distinct("means", "group", means.keys())
    vectors = [pd.Series(vector) if isinstance(vector, Mapping) else vector for _, vector in means.items()]
    labelled = (_names(vector.index) for vector in vectors if isinstance(vector, pd.Series))
    names = next((_distinct("means", "variable", own) for own in labelled if own is not None), None)
    rows: list[np.ndarray] = []
    for group, vector in zip(groups, vectors, strict=True):
        what = f"the mean of group {listing([group])}"
        row = np.atleast_1d(_numbers(vector, what).squeeze())
        if names is not None and isinstance(vector, pd.Series) and _names(vector.index) is not None:
            row = row[_order(what, "variable", vector.index, names)]
        if row.ndim > 1 or not row.size:
            raise PyldaError(f"{what} must be a vector, with a number for each variable")
        if rows and len(row) != len(rows[0]):
            raise PyldaError(f"{what} has {len(row)} values, but that of {listing(groups[:1])} has {len(rows[0])}")
        rows.append(row)
    return groups, names, np.array(rows)


def _by_group(argument: str, given: object, groups: pd.Index) -> list[object]:
    """An entry for each group, in their order."""
    if isinstance(given, Mapping) or (isinstance(given, pd.Series) and _names(given.index) is not None):
        entries = [entry for _, entry in given.items()]
        return [entries[i] for i in _order(argument, "group", given.keys(), groups)]
    if isinstance(given, pd.Series) and set(groups) == set(given.index):
        return given[groups].tolist()
    if isinstance(given, Set):
        raise PyldaError(f"{argument} is a set, which has no order: give a list or a dict")
    entries = list(given) if isinstance(given, Iterable) else [given]
    if len(entries) != len(groups):
        raise PyldaError(
            f"{argument} has {len(entries)} entries, but there are {len(groups)} groups: {listing(groups)}"
        )
    return entries


def _depth(value: object) -> int:
    """How many levels of brackets lead to the first number."""
    if isinstance(value, list | tuple):
        return 1 + (_depth(value[0]) if value else 0)
    return len(getattr(value, "shape", ()))


def _matrices(cov: object, groups: pd.Index, p: int) -> dict[str, object]:
    """The matrices as they were given, each under its name for messages."""
    if isinstance(cov, pd.DataFrame) and cov.index.nlevels == 2:  # as from groupby(...).cov()
        cov = {group: cov.xs(group) for group in cov.index.unique(0)}
    variances = p == 1 and _depth(cov) == 1 and np.size(np.asarray(cov, object)) > 1
    if not (isinstance(cov, Mapping) or _depth(cov) > 2 or variances):
        return {"the pooled covariance matrix": _labelled(cov, "cov")}
    entries = zip(groups, _by_group("cov", cov, groups), strict=True)
    return {f"the covariance matrix of group {listing([group])}": _labelled(entry, "cov") for group, entry in entries}


def _read_covariance(given: object, what: str, names: pd.Index) -> np.ndarray:
    matrix = _square(given, what, names)
    if not isinstance(given, pd.DataFrame):
        return _checked(_mirrored(matrix), what, names)
    rows, columns = (axis if set(axis) == set(names) else _names(axis) for axis in given.axes)
    if columns is None and rows is None:
        return _checked(_mirrored(matrix), what, names)
    # A triangle is one in the order in which it was typed, so it is filled before the variables are put in order.
    across = given.index if columns is None else columns
    if rows is not None:
        matrix = matrix[_order(f"the index of {what}", "variable", rows, across)]
    order = _order(what, "variable", across, names)
    return _checked(_mirrored(matrix)[np.ix_(order, order)], what, names)


def _square(given: object, what: str, names: pd.Index) -> np.ndarray:
    """A p x p matrix, with NaN in the cells that the short rows of a triangle leave out."""
    p = len(names)
    if isinstance(given, list | tuple) and given and any(_depth(row) for row in given):
        rows = [_numbers(row, what).ravel() for row in given]
        lengths, matrix = [len(row) for row in rows], np.full((p, p), np.nan)
        for full, cells in ((range(1, p + 1), np.tril_indices(p)), (range(p, 0, -1), np.triu_indices(p))):
            if lengths == list(full):
                matrix[cells] = np.concatenate(rows)
                return matrix
        if len(set(lengths)) > 1:
            raise PyldaError(f"{what} must be {p} x {p} or a triangle of that, but its rows have lengths {lengths}")
    matrix = np.atleast_2d(_numbers(given, what))
    if matrix.shape != (p, p):
        shape = " x ".join(map(str, matrix.shape))
        raise PyldaError(f"{what} must be {p} x {p}, not {shape}: the variables in means are {listing(names)}")
    return matrix


def _mirrored(matrix: np.ndarray) -> np.ndarray:
    """The whole matrix, if one side of its diagonal was left blank or as zeros."""
    upper = np.triu(np.ones(matrix.shape, bool), 1)
    for blank in (np.isnan(matrix), np.isnan(matrix) | (matrix == 0)):
        for side in (upper, upper.T):
            if blank[side].all():
                return np.where(side, matrix.T, matrix)
    return matrix


def _checked(matrix: np.ndarray, what: str, names: pd.Index) -> np.ndarray:
    """The matrix made exactly symmetric, if it is a covariance matrix."""

    def pair(cell: np.ndarray) -> str:
        return " and ".join(listing([name]) for name in names[cell].unique())

    if len(cells := np.argwhere(~np.isfinite(matrix))):
        raise PyldaError(f"{what} has a missing or infinite entry for {pair(cells[0])}")
    if (flat := matrix.diagonal() <= 0).any():
        raise PyldaError(f"{what} is not positive definite: the variance of {listing(names[flat])} is not above 0")
    scale = np.outer(np.sqrt(matrix.diagonal()), np.sqrt(matrix.diagonal()))
    # Two entries may have been rounded apart in their last digit, unless that digit is a large part of them.
    decimals = next((count for count in range(3) if (matrix.round(count) == matrix).all()), 3)
    slack = np.clip(1.001 * 10.0**-decimals, 1e-4 * scale, 0.05 * scale)
    if len(cells := np.argwhere(np.abs(matrix - matrix.T) > slack)):
        i, j = cells[0]
        raise PyldaError(f"{what} is not symmetric: for {pair(cells[0])} it has {matrix[i, j]:g} and {matrix[j, i]:g}")
    matrix = (matrix + matrix.T) / 2
    correlations = matrix / scale
    if len(cells := np.argwhere(np.triu(np.abs(correlations), 1) >= 1)):
        raise PyldaError(
            f"{what} is not positive definite: it gives {pair(cells[0])} a correlation of "
            f"{correlations[tuple(cells[0])]:.4g}. Its diagonal must hold variances, not standard deviations"
        )
    values, vectors = np.linalg.eigh(correlations)
    if values[0] < _SINGULAR:
        involved = names[np.abs(vectors[:, 0]) > 0.05 * np.abs(vectors[:, 0]).max()]
        raise PyldaError(
            f"{what} is not positive definite: a combination of {listing(involved)} has no variance, or a negative "
            "one. Check their entries and signs, type more digits, or leave one of them out"
        )
    return matrix


def _read_sizes(n: object, groups: pd.Index, p: int) -> np.ndarray:
    sizes = [n] * len(groups) if pd.api.types.is_scalar(n) else _by_group("n", n, groups)
    counts = [check_count(f"n of group {listing([g])}", size, 1, 10**12) for g, size in zip(groups, sizes, strict=True)]
    if sum(counts) < len(groups) + p:
        raise PyldaError(
            f"n adds up to {sum(counts)}, but a positive definite covariance of these groups and variables takes at "
            f"least {len(groups) + p} cases"
        )
    return np.array(counts)
