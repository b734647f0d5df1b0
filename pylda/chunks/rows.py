"""The rows of a fit to chunks: their moments, and the way to read them again."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn, Self, TypeVar, cast

import numpy as np
import pandas as pd

from pylda.chunks.columns import columns_of, take
from pylda.chunks.reading import ChunkReader
from pylda.chunks.sources import READ_AGAIN, Source, not_in_memory
from pylda.chunks.tally import Tally, tally
from pylda.core.columns import Columns
from pylda.core.moments import Moments, merge
from pylda.core.rank import wholly_constant
from pylda.data import Blueprint, ColumnLike, Groups, Origin, RowLabels, Rows, Sample
from pylda.data.checks import warn_of
from pylda.data.identifiers import confirmed, report_counters
from pylda.data.model_frame import learn, model_frame
from pylda.data.reader import Reader
from pylda.data.request import Opener
from pylda.data.rows import Parts
from pylda.errors import PyldaError, listing
from pylda.inputs.factors import recode
from pylda.inputs.frames import Frame

T = TypeVar("T")

_CHANGED = "The chunks have changed since they were fitted. Fit again, to data that stays the same"


def _tally_chunk(reader: ChunkReader, separate: bool, chunk: object, where: str) -> Tally:
    return tally(reader.read(chunk), where, separate)


def _coded(reader: ChunkReader, like: Sample, data: object) -> tuple[Sample, RowLabels]:
    """A chunk's rows, in the groups and columns of the whole fit."""
    chunk, blueprint = reader.read(data), like.blueprint
    codes, kept = recode(chunk.of_kept(chunk.response), like.levels.tolist()).codes, chunk.choice.kept
    read = columns_of(chunk.reader)
    columns = {name: read[name] if kept is None else take(read[name], kept) for name in map(str, blueprint.variables)}
    x = blueprint.apply(columns)[0] if len(codes) else like.x
    return chunk.sample(x, codes, like.levels, blueprint), chunk.labels()


def _agree(a: Moments, b: Moments) -> bool:
    """Whether two passes found the same counts and means, to rounding."""
    spread = np.sqrt(a.sums_of_squares / a.weights.sum())
    return np.array_equal(a.counts, b.counts) and bool(
        (abs(a.means - b.means) <= 1e-9 * spread + 1e3 * a.rounding).all()
    )


@dataclass(eq=False)
class ChunkedRows:
    """`Rows` that are not in memory. `_head` has the example rows."""

    groups: Groups
    origin: Origin
    _head: Sample
    _moments: Moments
    _reader: ChunkReader
    _source: Source | None
    _opener: Opener

    in_memory = False

    @classmethod
    def open(cls, reader: ChunkReader, source: Source, separate: bool, opener: Opener) -> Self:
        """Make the pass over the chunks."""
        total = source.reduce(partial(_tally_chunk, reader, separate), Tally.merged, reader.names)
        if total is None:
            raise PyldaError("There are no rows")
        rows = cls.of(reader, total, source, opener)
        if not (constants := rows._costly_constants(total)):
            return rows
        if not source.rereadable:
            raise PyldaError(f"{listing(constants)} is constant, but its gaps cost rows. Leave it out of the formula")
        warn_of(Counter(("constant", name) for name in constants), [], 0)
        return cls.open(reader.without(constants), source, separate, opener)

    def _costly_constants(self, total: Tally) -> list[str]:
        """The predictors that turn out to be constant, but for whose gaps rows were dropped."""
        constant, blueprint = wholly_constant(self._moments), self.blueprint
        names = blueprint.sources([term.positions[0] for term in blueprint.terms if constant[term.positions].all()])
        costly = [
            name for name in names if total.findings["lacking", name] and name not in self._reader.plan.interacting
        ]
        return [] if constant.all() else costly

    @classmethod
    def of(cls, reader: ChunkReader, total: Tally, source: Source | None, opener: Opener) -> Self:
        """Settle the levels and the coding, now that every chunk has been seen."""
        columns, weights, request = total.examples.columns, total.examples.weights, reader.request
        chosen = replace(request, subset=weights != 0, weights=weights)
        frame = Frame(list(columns.values()), list(columns))
        model = model_frame(chosen, reader.variables(frame), reader.plan)
        head, groups = learn(model, total.moments.total)
        warn_of(total.findings, groups.empty, total.read - total.dropped)
        moments, notes = total.moments_of(groups.levels.tolist(), head.blueprint), reader.notes
        found = (
            name for (kind, name), rows in total.findings.items() if kind == "row number" and 2 * rows > total.read
        )
        counters = confirmed(found, total.read)
        if counters and (rest := set(reader.plan.without(counters).terms)):
            terms = zip(reader.plan.terms, head.blueprint.terms, strict=True)
            positions = np.array([j for members, term in terms if members in rest for j in term.positions])
            head, moments = head.narrowed(positions), moments.narrowed(positions)
            notes += report_counters(counters)
            reader = replace(reader, request=reader.without(counters).request)
        origin = replace(model.origin(), dropped=total.dropped, notes=notes, usable=0)
        return cls(groups, origin, head, moments, reader, source, opener)

    @property
    def blueprint(self) -> Blueprint:
        return self._head.blueprint

    def moments(self, separate: bool) -> Moments:
        if separate and len(self._moments.roots) == 1:
            self._moments = self.reduce("A covariance for each group", lambda part: part.moments(True), merge)
        return self._moments if separate else self._moments.pooled()

    def sample(self, purpose: str) -> NoReturn:
        raise not_in_memory(purpose)

    def labels(self) -> NoReturn:
        raise not_in_memory("This")

    def vector(self, value: ColumnLike, argument: str, complete: bool = True) -> NoReturn:
        raise not_in_memory(argument)

    def repeating(self, marks: object) -> NoReturn:
        raise not_in_memory("This")

    def units(self) -> None:
        return None

    def head(self) -> Sample:
        return self._head

    def require_second_pass(self, purpose: str) -> None:
        self._reopened(purpose)

    def _reopened(self, purpose: str) -> Source:
        if self._source is None:
            raise PyldaError(f"{purpose} needs the data, which a fit to chunks does not keep here. Pass it again")
        if not self._source.rereadable:
            raise PyldaError(f"{purpose} {READ_AGAIN}")
        return self._source

    def _no_rows(self) -> Sample:
        empty = self._head.take(np.empty(0, np.intp))
        return replace(empty, x=Columns.of(np.empty(empty.x.shape)))

    def _again(self, purpose: str, run: Callable[[Source, Callable[[object], tuple[Sample, RowLabels]]], T]) -> T:
        """Make another pass. A source that the fit does not own must give the moments that it gave before."""
        source, code = self._reopened(purpose), partial(_coded, self._reader, self._no_rows())
        if source.fixed:
            return run(source, code)
        seen = self._no_rows().moments(False)

        def watched(chunk: object) -> tuple[Sample, RowLabels]:
            nonlocal seen
            sample, labels = code(chunk)
            seen = merge(seen, sample.moments(False))
            return sample, labels

        result = run(source, watched)
        if not _agree(self._moments, seen):
            raise PyldaError(_CHANGED)
        return result

    def map(self, purpose: str, work: Callable[[Sample, RowLabels], T]) -> Parts[T]:
        empty, names = work(self._no_rows(), RowLabels(pd.RangeIndex(0))), self._reader.names
        return self._again(purpose, lambda source, code: source.map(lambda chunk: work(*code(chunk)), empty, names))

    def reduce(self, purpose: str, work: Callable[[Sample], T], combine: Callable[[T, T], T]) -> T:
        names = self._reader.names
        found = self._again(purpose, lambda source, code: source.reduce(lambda c, _: work(code(c)[0]), combine, names))
        return cast(T, found)

    def revised(self, change: str | None, changed: Mapping[str, Any], separate: bool) -> Rows:
        reader = self._reader
        request = reader.request.revised(change, changed, Reader(reader.header, reader.outside))
        outside = self.blueprint.constants if "subset" in changed else reader.outside
        if "data" in changed:
            return self._opener(request, changed["data"], outside, separate)
        source = self._reopened("This update")
        if not source.fixed:
            self.reduce("This update", lambda part: len(part.codes), max)  # for its check that nothing has changed
        return self._opener(request, source, outside, separate)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_source": None}
