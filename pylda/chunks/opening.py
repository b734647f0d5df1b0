"""The one entry from any data to its rows, and from any new data to its design."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import Self, TypeVar

import numpy as np
import pandas as pd

from pylda.chunks.reading import ChunkReader, chunk_reader
from pylda.chunks.rows import ChunkedRows
from pylda.chunks.sources import READ_AGAIN, Chunks, not_in_memory, open_source
from pylda.chunks.tally import Tally, tally
from pylda.core.columns import Columns
from pylda.data import (
    Blueprint,
    ColumnLike,
    DataLike,
    FrameLike,
    MatrixLike,
    NaAction,
    NewData,
    RowLabels,
    Rows,
    Subset,
)
from pylda.data.memory import MemoryRows
from pylda.data.reader import Reader
from pylda.data.request import Request
from pylda.data.rows import Parts
from pylda.data.unusable import Unusable
from pylda.errors import PyldaError
from pylda.inputs.frames import is_dask, open_frame, open_matrix

T = TypeVar("T")


def open_rows(
    x: str | MatrixLike,
    data: DataLike | None = None,
    *,
    subset: Subset | None = None,
    na_action: NaAction = "omit",
    freq: ColumnLike | None = None,
    weights: ColumnLike | None = None,
    by: ColumnLike | None = None,
    separate: bool = False,
    own: bool = True,
    only_data: bool = False,
    needs_memory: str | None = None,
    needs_second_pass: str | None = None,
) -> Rows:
    """Check the caller's input, choose its rows and code its predictors.

    Parameters
    ----------
    x : str, frame, matrix or vector
        A formula, or the predictors.
    data : frame, chunks or vector, optional
        The formula's columns, or with predictors the grouping.
    subset, na_action, freq, weights, by
        As for `lda`.
    separate : bool
        Whether a pass over chunks should keep each group's scatter.
    own : bool
        False saves copying the data, for rows that are let go before the caller can edit it.
    only_data : bool
        True keeps the formula from reading the caller's variables.
    needs_memory, needs_second_pass : str, optional
        What is to be done, if chunks or an iterator cannot serve it. They are then refused before any pass.

    Examples
    --------
    >>> rows = open_rows("g ~ x * f", {"g": [1, 1, 2, 2], "x": [0.5, 1.5, None, 4], "f": ["u", "v", "u", "v"]})
    >>> rows.blueprint.columns.tolist(), rows.origin.dropped
    (['x', 'fv', 'x:fv'], 1)
    """
    arguments = {"subset": subset, "na_action": na_action, "freq": freq, "weights": weights, "by": by}
    if not isinstance(x, str):
        return _open(Request(None).changed({**arguments, "grouping": data}), x, {}, separate, own, only_data)
    if source := open_source(data):
        if needs_memory:
            raise not_in_memory(needs_memory)
        if needs_second_pass and not source.rereadable:
            raise PyldaError(f"{needs_second_pass} {READ_AGAIN}")
    return _open(Request(x).changed(arguments), source or data, {}, separate, own, only_data)


def _open(
    request: Request,
    data: object,
    outside: Mapping[str, object],
    separate: bool,
    own: bool = True,
    only_data: bool = False,
) -> Rows:
    """The rows that a request finds in `data`. `outside` has the caller's variables that are already settled."""
    if request.formula is not None and (source := open_source(data)):
        chunks = chunk_reader(request, source, outside, only_data)
        return ChunkedRows.open(chunks, source.owned(chunks.names) if own else source, separate, _open)
    frame = open_matrix(data, "x") if request.formula is None else open_frame(data, "data")
    if isinstance(data, str | PathLike):
        raise PyldaError("data must be a data frame, not a name or a path. Read the file first, as with pd.read_csv")
    if frame is None and data is not None:
        raise PyldaError(
            f"With a formula, data must be a data frame or a dict of columns, not a {type(data).__name__}. "
            "For a matrix, pass it and the grouping in place of the formula and data"
        )
    return MemoryRows.open(request, Reader(frame, outside, only_data=only_data), _open, own)


@dataclass(frozen=True, eq=False)
class Batches:
    """The moments of rows that arrive a frame at a time, with no missing values. The formula reads only their columns.

    A batch's `weights` are relative, unless they are `frequencies`. Without any, each of its rows has the weight 1.
    """

    _reader: ChunkReader
    _separate: bool
    _tally: Tally

    @classmethod
    def start(
        cls,
        formula: str,
        frame: FrameLike,
        separate: bool,
        weights: np.ndarray | None = None,
        frequencies: bool = False,
    ) -> Self:
        reader = chunk_reader(Request(formula, na_action="fail"), Chunks(iter([frame]), fixed=True), {}, only_data=True)
        reader = _weighted(reader, weights, frequencies)
        first = tally(reader.read(frame), "the first batch", separate, private=True)
        return cls(replace(reader, request=replace(reader.request, weights=None)), separate, first)

    def add(self, frame: FrameLike, weights: np.ndarray | None = None, frequencies: bool = False) -> Self:
        """These batches and one more."""
        reader = _weighted(self._reader, weights, frequencies)
        batch = tally(reader.read(frame), "this batch", self._separate, private=True)
        # Once one batch has had relative weights, the whole has.
        earlier = self._reader.request
        weighting = (
            earlier.weighting if earlier.weighting == "weights" else reader.request.weighting or earlier.weighting
        )
        reader = replace(reader, request=replace(earlier, weighting=weighting))
        return replace(self, _reader=reader, _tally=self._tally.merged(batch))

    def rows(self) -> Rows:
        return ChunkedRows.of(self._reader, self._tally, None, _open)


def _weighted(reader: ChunkReader, weights: np.ndarray | None, frequencies: bool) -> ChunkReader:
    request = replace(reader.request, weighting=None).changed({"freq" if frequencies else "weights": weights})
    return replace(reader, request=request)


def map_design(
    blueprint: Blueprint, newdata: NewData, work: Callable[[Columns, RowLabels], T], gaps: bool = False
) -> T | Parts[T]:
    """Apply `work` to the design of new rows: to all of them at once, or to each chunk. See `Blueprint.apply`."""
    if (source := open_source(newdata)) is None:
        x, index = blueprint.apply(newdata, gaps)
        return work(x, RowLabels(index))
    total, lazy = Unusable(), is_dask(newdata)

    def on(chunk: object) -> T:
        x, index, unusable = blueprint.design(chunk, gaps)
        if lazy:  # A partition is computed later, and knows nothing of the others.
            unusable.report(gaps, whole=False)
        else:
            total.add(unusable)
        return work(x, RowLabels(index))

    empty = work(Columns.of(np.empty((0, len(blueprint.columns)))), RowLabels(pd.RangeIndex(0)))
    found = source.map(on, empty, list(map(str, blueprint.variables)))
    total.report(gaps)
    return found
