"""Where chunks come from. A source can reduce its chunks to one value, or map them to per-row results."""

import copy
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from functools import partial, reduce
from typing import Any, TypeAlias, TypeVar

import pandas as pd

from pylda.data.rows import Parts
from pylda.errors import PyldaError
from pylda.inputs.frames import Frame, is_dask, open_frame
from pylda.progress import progress

T = TypeVar("T")

_FAN_IN = 8

READ_AGAIN = (
    "needs a second pass over the data, but an iterator can be read only once. Pass a list of frames, a Dask frame, "
    "or a function that starts the chunks afresh, such as lambda: pd.read_csv(path, chunksize=100_000)"
)


# Iterators that a call began but did not finish: the chunk that it had looked at, or None if it lost others too.
_BEGUN: deque[tuple[object, list[object] | None]] = deque(maxlen=8)


def not_in_memory(purpose: str) -> PyldaError:
    return PyldaError(
        f"{purpose} needs the rows in memory, not in chunks. Pass one frame of them all, or of a sample: "
        "pd.concat(chunks) joins chunks, and .compute() a Dask frame"
    )


def _is_frame(value: object) -> bool:
    """Whether a value is a table with a number of rows, which a dict or a row is not."""
    return isinstance(value, Frame) or (hasattr(type(value), "columns") and hasattr(value, "__len__"))


def _resumable(iterator: Iterator[object]) -> Iterator[object]:
    """An iterator's chunks. If the call fails, the next one gets the first chunk back, or is refused."""

    def note(held: list[object] | None, ended: bool = False) -> None:
        others = [entry for entry in _BEGUN if entry[0] is not iterator]
        _BEGUN.clear()
        _BEGUN.extend(others if ended else [*others, (iterator, held)])

    held = next((chunks for begun, chunks in list(_BEGUN) if begun is iterator), [])
    if held is None:
        raise PyldaError("An earlier call failed after reading some of these chunks. Start the iterator afresh")
    number = -1
    for number, chunk in enumerate(itertools.chain(held, iterator)):
        note(None if number else [chunk])
        yield chunk
    note(None, ended=True)
    if number < 0:
        raise PyldaError("There are no rows: the iterator gave no chunks. If it was already used up, start it afresh")


def _concatenate(results: Sequence[T], field: Callable[[T], Any]) -> Any:
    return pd.concat([field(result) for result in results])


class Chunks:
    """An iterable of frames, or a function that returns one. They are `fixed` if nobody else can change them."""

    def __init__(self, data: Iterable[object] | Callable[[], Iterable[object]], fixed: bool = False) -> None:
        self.data, self.rereadable, self.fixed = data, not isinstance(data, Iterator), fixed
        self._started: Iterator[tuple[object, str]] | None = None

    def owned(self, names: Sequence[str]) -> "Chunks":
        """For a list, the same chunks with these columns out of reach of the caller's edits."""
        if not isinstance(self.data, list | tuple):
            return self
        frames = ((open_frame(chunk, "the chunk"), chunk) for chunk in self.data)
        return Chunks([frame.owned(names) if frame else chunk for frame, chunk in frames], fixed=True)

    def _numbered(self) -> Iterator[tuple[object, str]]:
        if self._started is not None:
            started, self._started = self._started, None
            return started
        chunks = self.data if isinstance(self.data, Iterable) else self.data()
        if _is_frame(chunks) or not isinstance(chunks, Iterable):
            raise PyldaError(f"The function given as data must return chunks, not a {type(chunks).__name__}")
        chunks = chunks if self.rereadable or self.fixed else _resumable(iter(chunks))
        return filter(_has_rows, ((chunk, f"chunk {number}") for number, chunk in enumerate(chunks, 1)))

    def first(self) -> object:
        """The first chunk that has rows. The next pass starts with it, without reading it again."""
        chunks = self._numbered()
        if (first := next(chunks, None)) is None:
            raise PyldaError("There are no rows")
        self._started = itertools.chain(iter([first]), chunks)
        return first[0]

    def _results(self, work: Callable[[object, str], T]) -> Iterator[T]:
        with progress(len(self.data) if isinstance(self.data, Sequence) else None, "chunk") as bar:
            for chunk, where in self._numbered():
                yield _located(work, chunk, where)
                bar.update()

    def reduce(self, work: Callable[[object, str], T], combine: Callable[[T, T], T], names: Sequence[str]) -> T | None:
        results = self._results(work)
        first = next(results, None)
        return None if first is None else reduce(combine, results, first)

    def map(self, work: Callable[[object], T], empty: T, names: Sequence[str]) -> Parts[T]:
        count = 0

        def numbered(chunk: object, _: str) -> T:
            """Rows without labels are numbered on from the chunk before."""
            nonlocal count
            frame = copy.copy(open_frame(chunk, "the chunk"))
            if frame and frame.index is None and (length := _length(frame)):
                frame.index = pd.RangeIndex(count, count + length)
                count += length
            return work(frame)

        return Parts(partial(_concatenate, list(self._results(numbered)) or [empty]))


def _length(frame: Frame) -> int:
    if frame.length is not None:
        return frame.length
    return max((len(column) for column in frame.data if pd.api.types.is_list_like(column)), default=-1)


def _has_rows(numbered: tuple[object, str]) -> bool:
    chunk, where = numbered
    if _is_frame(chunk) and isinstance(chunk, Sized):
        return len(chunk) > 0
    if (frame := open_frame(chunk, where)) is None:
        raise PyldaError(f"Each chunk must be a data frame, but {where} is a {type(chunk).__name__}")
    if (length := _length(frame)) < 0 < len(frame.names):
        raise PyldaError(f"Each chunk must be a data frame, but {where} is one row. Collect rows with list() first")
    return length > 0


def _located(work: Callable[[object, str], T], chunk: object, where: str) -> T:
    try:
        return work(chunk, where)
    except PyldaError as error:
        raise PyldaError(f"In {where}: {error}") from None


class Partitions:
    """A Dask DataFrame. Its work runs on whatever scheduler is active."""

    rereadable = fixed = True

    def __init__(self, data: Any) -> None:
        self.data = data.copy()

    def owned(self, names: Sequence[str]) -> "Partitions":
        return self

    def first(self) -> Any:
        from dask.dataframe.utils import make_meta

        return make_meta(self.data)

    def _columns(self, names: Sequence[str]) -> Any:
        """Only these columns, so that Dask need not read the others. All, if the names alone do not find them."""
        wanted = set(names)
        used = [label for label in self.data.columns if str(label) in wanted]
        return self.data[used] if len(wanted) == len(used) < len(self.data.columns) else self.data

    def reduce(self, work: Callable[[object, str], T], combine: Callable[[T, T], T], names: Sequence[str]) -> T | None:
        from dask import delayed

        def start(chunk: Any, where: str) -> T | None:
            return _located(work, chunk, where) if len(chunk) else None

        def gather(*results: T | None) -> T | None:
            found = [result for result in results if result is not None]
            return reduce(combine, found) if found else None

        starting, gathering = delayed(start), delayed(gather)
        level = [starting(part, f"partition {i}") for i, part in enumerate(self._columns(names).to_delayed())]
        while len(level) > 1:
            level = [gathering(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        return level[0].compute()

    def map(self, work: Callable[[object], T], empty: T, names: Sequence[str]) -> Parts[T]:
        data, index = self._columns(names), self.first().index

        def join(field: Callable[[T], Any]) -> Any:
            meta = field(empty).set_axis(index)
            return data.map_partitions(lambda chunk: field(work(chunk)) if len(chunk) else meta, meta=meta)

        return Parts(join)


Source: TypeAlias = Chunks | Partitions


def open_source(data: Any) -> Source | None:
    """The source of `data`'s chunks, or None if it does not come in chunks."""
    if data is None or isinstance(data, pd.DataFrame | Mapping | str | Frame):
        return None
    if isinstance(data, Chunks | Partitions):
        return data
    if is_dask(data):
        return Partitions(data if data.ndim == 2 else data.to_frame())
    if isinstance(data, Sequence):
        return Chunks(data) if data and _is_frame(data[0]) else None
    sized = hasattr(data, "__len__") or hasattr(data, "shape")
    return Chunks(data) if not sized and (isinstance(data, Iterable) or callable(data)) else None
