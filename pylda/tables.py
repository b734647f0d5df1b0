"""R's `table`, `prop.table` and `addmargins`."""

import math
from collections.abc import Hashable, Mapping, Sequence, Sized
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pylda.data import factorize
from pylda.display import MultiwayTable, OneWayTable, Table
from pylda.errors import PyldaError, check_choice, check_count, listing
from pylda.inputs.alignment import shared_index
from pylda.inputs.frames import is_dask, open_frame

if TYPE_CHECKING:
    import dask.dataframe as dd

__all__ = ["addmargins", "prop_table", "table"]

MOST_CELLS = 25_000_000
MOST_VECTORS = 32

Margin: TypeAlias = int | str | Sequence[int | str] | None
UseNA: TypeAlias = Literal["no", "ifany", "always"]
AnyTable: TypeAlias = OneWayTable | Table | MultiwayTable


def table(
    *vectors: object, useNA: UseNA = "no", dnn: Sequence[str] | str | None = None, **named_vectors: object
) -> AnyTable:
    """Count each combination of the levels of one or more vectors, as R's ``table`` does.

    Parameters
    ----------
    *vectors, **named_vectors
        Lists, arrays, Series or categoricals of one length, paired by position. pandas Series that have the same rows
        in another order are refused. A keyword or a Series' name titles the axis.
        One frame or dict stands for its columns.
    useNA : {"no", "ifany", "always"}
        Whether missing values get a level. By default a row with a missing value is not counted.
    dnn : sequence of str, optional
        Titles for all the axes.

    Returns
    -------
    Series, DataFrame or MultiwayTable
        For one, two or more vectors. Each prints as in R. Unused levels of a categorical are kept.

    Examples
    --------
    >>> table(true=["a", "a", "b"], predicted=["a", "b", "b"])
        predicted
    true a b
       a 1 1
       b 0 1
    """
    check_choice("useNA", useNA, ("no", "ifany", "always"))
    titles, columns = _titled(vectors, named_vectors)
    if dnn is not None:
        titles = [dnn] if isinstance(dnn, str) else list(dnn)
        if len(titles) != len(columns):
            raise PyldaError(f"dnn must have one title for each of the {len(columns)} vectors, not {len(titles)}")
    return count_table(columns, titles, useNA)


def count_table(columns: list[Any], titles: list[Hashable], useNA: UseNA, times: Any = None) -> AnyTable:
    """The table of these vectors, in memory or in Dask. `times` is a vector of how much each row counts."""
    names = [f"vector {number}" if title is None else str(title) for number, title in enumerate(titles, 1)]
    if any(map(is_dask, columns)):
        return _count_partitions(columns, names, titles, useNA, times)
    return _count(columns, names, titles, useNA, None if times is None else np.asarray(times))


def _count_partitions(
    columns: list["dd.Series"], names: list[str], titles: list[Hashable], useNA: UseNA, times: "dd.Series | None"
) -> AnyTable:
    """Count each partition where it lies, and add up the combinations that occur."""
    import dask.dataframe as dd

    keys = [str(i) for i in range(len(columns))]
    series, series_names = (columns, names) if times is None else ([*columns, times], [*names, "the weights"])
    if eager := [name for name, each in zip(series_names, series, strict=True) if not is_dask(each)]:
        raise PyldaError(f"{listing(eager)} is not a Dask Series, as the others are. Compute them all, or none")
    if len({each.divisions for each in series}) > 1:
        series = _partitioned_alike(series, series_names)

    def combinations(*parts: pd.Series) -> pd.DataFrame:
        _check_paired(parts, parts, series_names)
        frame = pd.DataFrame({key: part.array for key, part in zip(keys, parts, strict=False)})
        frame["n"] = parts[-1].array if len(parts) > len(keys) else 1
        return frame.groupby(keys, dropna=False, observed=True).n.sum().reset_index()

    meta = combinations(*map(dd.utils.make_meta, series))
    found = dd.map_partitions(combinations, *series, meta=meta, enforce_metadata=False).compute()
    return _count([found[key] for key in keys], names, titles, useNA, found.n.to_numpy())


def _partitioned_alike(columns: list["dd.Series"], names: list[str]) -> list["dd.Series"]:
    """Dask Series with the same partitions, so that those can be counted side by side."""
    if all(column.known_divisions for column in columns):
        divisions = tuple(sorted({division for column in columns for division in column.divisions}))
        return [column.repartition(divisions=divisions, force=True) for column in columns]
    if len({column.npartitions for column in columns}) > 1:
        raise PyldaError(
            f"{listing(names)} have different partitions, and Dask does not know their rows. Take them from one "
            "Dask frame, or call .compute() on each"
        )
    return columns


def _count(
    columns: list[object], names: list[str], titles: list[Hashable], useNA: UseNA, times: np.ndarray | None = None
) -> AnyTable:
    factors = [_factor(column, name, useNA) for column, name in zip(columns, names, strict=True)]
    codes, levels = zip(*factors, strict=True)
    _check_paired(columns, codes, names)
    if times is not None and len(times) != len(codes[0]):
        raise PyldaError(f"{names[0]!r} has {len(codes[0]):,} values, but freq or weights has {len(times):,}")
    shape = tuple(map(len, levels))
    if math.prod(shape) > MOST_CELLS:
        raise PyldaError(
            f"a table of {listing(names)} would have {' x '.join(f'{size:,}' for size in shape)} cells, over the limit "
            f"of {MOST_CELLS:,}. Is one of them a measurement or an identifier? pd.cut makes groups of a measurement"
        )
    return labelled_table(cross_counts(codes, shape, times), levels, titles)


def prop_table(t: ArrayLike, margin: Margin = None) -> AnyTable:
    """Divide a table by its total, or by its totals along a margin, as R's ``prop.table`` does.

    Parameters
    ----------
    t : table, DataFrame, Series or array
    margin : int, str or a sequence of them, optional
        As in R, 1 makes each row sum to one, and 2 each column. An axis's title also names it.

    Returns
    -------
    A table of the same shape. Where a total is 0 the cells are NaN, and print blank.

    Examples
    --------
    >>> prop_table(table(true=["a", "a", "b"], predicted=["a", "b", "b"]), 1)
        predicted
    true   a   b
       a 0.5 0.5
       b 0.0 1.0
    """
    values, axes = _unlabelled(t)
    kept = [] if margin is None else _margins(margin, axes)
    totals = values.sum(axis=tuple(axis for axis in range(values.ndim) if axis not in kept), keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        return labelled_table(values / totals, axes, [axis.name for axis in axes])


def addmargins(t: ArrayLike, margin: Margin = None) -> AnyTable:
    """Add a level ``"Sum"`` to a table's axes, as R's ``addmargins`` does.

    Parameters
    ----------
    t : table, DataFrame, Series or array
    margin : int, str or a sequence of them, optional
        The axes to extend; all by default. As in R, 1 adds a row of sums and 2 a column.

    Returns
    -------
    The extended table.

    Examples
    --------
    >>> addmargins(table(["a", "a", "b"]))
    <BLANKLINE>
      a   b Sum
      2   1   3
    """
    values, axes = _unlabelled(t)
    titles = [axis.name for axis in axes]
    for axis in range(values.ndim) if margin is None else _margins(margin, axes):
        values = np.concatenate([values, values.sum(axis, keepdims=True)], axis)
        axes[axis] = pd.Index([*axes[axis], "Sum"], dtype=object, tupleize_cols=False)
    return labelled_table(values, axes, titles)


def cross_counts(codes: Sequence[np.ndarray], shape: tuple[int, ...], times: np.ndarray | None = None) -> np.ndarray:
    """Count each combination of codes, leaving out rows with a -1.

    `times` says how much each row counts. The counts are integers unless it holds floats.
    """
    cell = codes[0].astype(np.intp)
    for code, size in zip(codes[1:], shape[1:], strict=True):
        cell *= size
        cell += code
    missing = [code < 0 for code in codes if code.min(initial=0) < 0]
    if missing:
        cell[np.logical_or.reduce(missing)] = math.prod(shape)
    counts = np.bincount(cell, times, math.prod(shape) + 1)[:-1].reshape(shape)
    return counts if times is not None and times.dtype.kind == "f" else counts.astype(int, copy=False)


def labelled_table(values: np.ndarray, levels_per_axis: Sequence[Any], titles: Sequence[Hashable]) -> Any:
    """Label an array, without copying it, as a table of as many ways as it has axes. A title may be None."""
    axes = [
        levels.rename(title) if isinstance(levels, pd.Index) else pd.Index(levels, name=title, tupleize_cols=False)
        for levels, title in zip(levels_per_axis, titles, strict=True)
    ]
    if len(axes) == 1:
        return OneWayTable(values, *axes, name="Freq", copy=False)
    return Table(values, *axes, copy=False) if len(axes) == 2 else MultiwayTable(values, axes)


def _titled(vectors: tuple[object, ...], named_vectors: dict[str, object]) -> tuple[list[Hashable], list[object]]:
    """The titles and the vectors. A lone frame or dict gives its columns."""
    pairs = [(getattr(vector, "name", None), vector) for vector in vectors] + list(named_vectors.items())
    if len(pairs) == 1:
        columns = _columns(pairs[0][1])
        pairs = pairs if columns is None else columns
    if not 1 <= len(pairs) <= MOST_VECTORS:
        raise PyldaError(f"table takes from 1 to {MOST_VECTORS} vectors, not {len(pairs):,}")
    return [None if title == "" else title for title, _ in pairs], [vector for _, vector in pairs]


def _columns(given: Any) -> list[tuple[Hashable, object]] | None:
    """Each column of a frame or dict, with its name. None for a vector."""
    if isinstance(given, pd.DataFrame | Mapping) or (is_dask(given) and given.ndim == 2):
        return list(given.items())
    frame = None if is_dask(given) else open_frame(given, "the frame")
    return None if frame is None else [(name, frame.column(name)) for name in frame.names]


def _factor(vector: object, name: str, useNA: UseNA) -> tuple[np.ndarray, pd.Index]:
    codes, levels = factorize(vector, name)
    if useNA == "always" or (useNA == "ifany" and (codes < 0).any()):
        with_missing = pd.Index([*levels, np.nan], dtype=object, tupleize_cols=False)
        return np.where(codes < 0, np.intp(len(levels)), codes), with_missing
    return codes, levels


def _check_paired(vectors: Sequence[object], codes: Sequence[Sized], names: list[str]) -> None:
    """Refuse vectors whose rows may not be the same cases."""
    for name, code in zip(names, codes, strict=True):
        if len(code) != len(codes[0]):
            raise PyldaError(
                f"{names[0]!r} has {len(codes[0]):,} values and {name!r} has {len(code):,}. Line them up on the same "
                "rows, as in table(a.loc[b.index], b); if a fit dropped rows, its own groups are fit.grouping"
            )
    indexes = named_indexes(vectors, names)
    shared_index(indexes, len(codes[0]))
    # Unlike the columns of a fit, these are often results for different rows, such as a training and a test set.
    for name, index in indexes[1:]:
        if not index.equals(indexes[0][1]):
            raise PyldaError(
                f"{indexes[0][0]} and {name} have different indexes. Line them up by label with "
                "table(a.loc[b.index], b), or by position with table(a, b.set_axis(a.index))"
            )


def named_indexes(vectors: Sequence[object], names: list[str]) -> list[tuple[str, pd.Index]]:
    """The indexes of those vectors that are pandas Series, for the alignment check."""
    return [(repr(name), each.index) for name, each in zip(names, vectors, strict=True) if isinstance(each, pd.Series)]


def _unlabelled(t: ArrayLike) -> tuple[np.ndarray, list[pd.Index]]:
    """The cells and the axes of a table, or of anything like one."""
    values = np.array(t, object) if isinstance(t, list | tuple) else np.asarray(t)
    if values.dtype == object:
        values = np.asarray(pd.Series(values.ravel(), dtype=object).infer_objects()).reshape(values.shape)
    if not values.ndim or values.dtype.kind not in "biuf" or isinstance(getattr(t, "dtype", None), pd.CategoricalDtype):
        raise PyldaError("t must be a table or an array of numbers. To count labels, call table first")
    if not isinstance(t, pd.Series | pd.DataFrame | MultiwayTable):
        return values, [pd.RangeIndex(size) for size in values.shape]
    return values, [axis.to_flat_index() for axis in t.axes]


def _margins(margin: int | str | Sequence[int | str], axes: list[pd.Index]) -> list[int]:
    """The positions, from 0, of the axes that R's margins name."""
    titles = [axis.name for axis in axes]
    positions = set()
    for one in np.atleast_1d(np.array(margin, dtype=object)):
        if isinstance(one, str) and one in titles:
            positions.add(titles.index(one))
        else:
            positions.add(
                check_count("margin (an axis's title, or 1 for rows and 2 for columns)", one, most=len(axes)) - 1
            )
    return sorted(positions)
