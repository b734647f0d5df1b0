"""New rows in any shape (a frame, a dict, a matrix or one case), as a frame with the fitted variables' names."""

from typing import Any

import pandas as pd

from pylda.errors import PyldaError, listing
from pylda.inputs.alignment import shared_index
from pylda.inputs.factors import Factor, index_of
from pylda.inputs.frames import ArrayFrame, Frame, OneCase, as_array, is_dask, not_found, open_frame


def _by_position(newdata: object, names: tuple[str, ...], named: bool) -> tuple[Frame, pd.Index]:
    array = as_array([newdata] if pd.api.types.is_scalar(newdata) else newdata, "newdata")
    index = getattr(newdata, "index", None)
    if array.ndim == 1 and len(names) > 1:
        array, index = array[None], _case_index(newdata)
    array = array[:, None] if array.ndim == 1 else array
    _check_count(array.shape[1], names, named)
    index = index if isinstance(index, pd.Index) else pd.RangeIndex(len(array))
    return ArrayFrame(array, list(names), len(array)), index


def _check_count(count: int, names: tuple[str, ...], named: bool) -> None:
    if count != len(names):
        wanted = f": {listing(names)}" if named else ""
        raise PyldaError(f"newdata has {count:,} columns, but the fit has {len(names):,} variables{wanted}")


def _case_index(case: object) -> pd.Index:
    name = getattr(case, "name", None)
    return index_of([name]) if isinstance(case, pd.Series) and name is not None else pd.RangeIndex(1)


def _is_labelled_case(series: pd.Series, names: tuple[str, ...], named: bool) -> bool:
    """Whether a Series is one row with the variables as its index, rather than a vector."""
    if len(names) > 1:
        labels = set(map(str, series.index))
        if series.index.equals(pd.RangeIndex(len(series))):
            return named and not labels.isdisjoint(names)
        return named or labels == set(names)
    if not named or series.name is not None and str(series.name) == names[0].rpartition("$")[2]:
        return False
    if names[0] in series.index:
        return True
    if isinstance(series.name, str):
        raise PyldaError(f"newdata is a Series named {series.name!r}, but the fit's variable is {names[0]!r}")
    return False


def _aliases(frame: Frame, names: tuple[str, ...], layout: tuple[str, ...], named: bool) -> list[str]:
    """The frame's names, with those changed that stand for one of `names` in another way."""
    if not named or (frame.labels == list(range(len(frame.labels))) and frame.positions.keys().isdisjoint(layout)):
        _check_count(len(frame.names), layout, named)
        return list(layout)
    aliases = list(frame.names)
    for name in names:
        if name not in frame.positions:
            column = name.partition("$")[2]  # A variable fitted as d$x is the column x.
            if not column or column not in aliases or column in names:
                raise not_found(
                    column if column and column not in frame.names else name, frame.names, "a column of newdata"
                )
            aliases[frame.locate([column])[0]] = name
    return aliases


def _even(frame: Frame, names: tuple[str, ...]) -> tuple[Frame, pd.Index]:
    """A dict's columns at one length. A single value stands for every row."""
    columns = {name: frame.column(name) for name in names}
    sized = {
        name: column.codes if isinstance(column, Factor) else column
        for name, column in columns.items()
        if not pd.api.types.is_scalar(column)
    }
    if odd := [
        name for name, column in sized.items() if not hasattr(column, "__len__") or getattr(column, "ndim", 1) == 0
    ]:
        raise PyldaError(f"{listing(odd)} must be a vector or a single number or label")
    n = max(map(len, sized.values()), default=1)
    if short := [name for name, column in sized.items() if len(column) != n]:
        raise PyldaError(f"The columns have different lengths: {listing(short)} should have {n:,} values")
    indexes = [
        (repr(name), column.index) for name, column in sized.items() if isinstance(column, pd.Series | pd.DataFrame)
    ]
    even = [column if name in sized else [column] * n for name, column in columns.items()]
    return Frame(even, list(names)), shared_index(indexes if frame.index is None else [("newdata", frame.index)], n)


def open_newdata(newdata: Any, names: tuple[str, ...], layout: tuple[str, ...], named: bool) -> tuple[Frame, pd.Index]:
    """Find the variables by name where both sides have names, and otherwise by position."""
    newdata = newdata.compute() if is_dask(newdata) else newdata
    if isinstance(newdata, pd.Series) and _is_labelled_case(newdata, layout, named):
        if not newdata.index.is_unique:
            Frame([], newdata.index.tolist()).locate([name for name in names if name in newdata.index])
        case = dict(zip(newdata.index.tolist(), newdata.tolist(), strict=True))
        return open_newdata(case, names, layout, named)[0], _case_index(newdata)
    one_case = isinstance(newdata, pd.DataFrame) and len(newdata.index) == 1
    frame = OneCase(newdata) if one_case else open_frame(newdata, "newdata")
    if frame is None:
        return _by_position(newdata, layout, named)
    if names != frame.names and (
        not frame.positions.keys() >= set(names) or not named and len(frame.names) > len(layout)
    ):
        frame = frame.renamed(_aliases(frame, names, layout, named))
    if frame.length is None:
        return _even(frame, names)
    return frame, pd.RangeIndex(frame.length) if frame.index is None else frame.index
