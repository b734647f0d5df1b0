"""The rows of a fit, held in memory."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import pandas as pd

from pylda.core.moments import Moments
from pylda.data.blueprint import Blueprint
from pylda.data.checks import warn_of
from pylda.data.model_frame import ModelFrame, learn, model_frame
from pylda.data.reader import Reader
from pylda.data.request import Opener, Request
from pylda.data.rows import Groups, Origin, RowLabels, Rows
from pylda.data.sample import Sample
from pylda.data.subsets import of_rows
from pylda.errors import PyldaError, listing
from pylda.formula.syntax import names_in, parse
from pylda.formula.terms import Plan
from pylda.inputs.alignment import shared_index
from pylda.inputs.copies import copied
from pylda.inputs.factors import Factor, as_factor
from pylda.inputs.frames import Frame, PandasFrame
from pylda.inputs.types import ColumnLike

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class MemoryRows:
    """`Rows` that were read from one frame, matrix or set of variables.

    `_live` is the caller's pandas frame, which is looked at only for a column that has been added since.
    """

    groups: Groups
    origin: Origin
    _model: ModelFrame
    _sample: Sample
    _opener: Opener
    _live: Callable[[], pd.DataFrame | None] | None = None

    in_memory = True

    @classmethod
    def open(
        cls, request: Request, reader: Reader, opener: Opener, live: Callable[[], pd.DataFrame | None] | None
    ) -> Self:
        model = model_frame(request, reader, None if request.formula is None else request.plan(reader))
        findings = model.findings()
        sample, groups = learn(model)
        warn_of(findings, groups.empty, len(sample.codes))
        return cls(groups, model.origin(), model, sample, opener, live)

    @property
    def blueprint(self) -> Blueprint:
        return self._sample.blueprint

    def moments(self, separate: bool) -> Moments:
        return self._sample.moments(separate)

    def sample(self, purpose: str) -> Sample:
        return self._sample

    def units(self) -> Factor | None:
        return self._model.kept_units

    def head(self) -> Sample:
        return self._sample

    @cached_property
    def _labels(self) -> RowLabels:
        return self._model.labels()

    def labels(self) -> RowLabels:
        return self._labels

    def map(self, purpose: str, work: Callable[[Sample, RowLabels], T]) -> T:
        return work(self._sample, self._labels)

    def reduce(self, purpose: str, work: Callable[[Sample], T], combine: Callable[[T, T], T]) -> T:
        return work(self._sample)

    def require_second_pass(self, purpose: str) -> None:
        pass

    def _reader(self, names: set[str]) -> Reader:
        """A reader of the data as it was fitted, and of those of `names` that the caller has added as columns."""
        former = self._model.reader
        reader = Reader(former.frame, former.outside, only_data=former.only_data)
        reader.absence = former.absence
        if former.frame and self._live and (live := self._live()) is not None:
            now = PandasFrame(live)
            added = sorted((names & now.positions.keys()) - former.frame.positions.keys() - former.outside.keys())
            if added and not _same_rows(former.frame, now):
                raise PyldaError(f"The data has other rows than at the fit. To use {listing(added)}, pass it again")
            reader.outside |= {name: copied(now.column(name)) for name in added}
        return reader

    def revised(self, change: str | None, changed: Mapping[str, Any], separate: bool) -> Rows:
        former = self._model.request
        named = set(names_in(parse(change))) if isinstance(change, str) else set()
        fresh = (
            Request(None)
            .changed({key: changed.get(key) for key in ("subset", "freq", "weights", "by")})
            .row_variables()
        )
        request = former.revised(change, changed, reader := self._reader(named | fresh))
        if (source := "x" if former.formula is None else "data") not in changed:
            # The variables of a new condition are looked up afresh, unless the formula reads them too.
            of_formula = {*self.blueprint.variables, *self.blueprint.constants}
            for name in (fresh & self._model.reader.outside.keys()) - of_formula:
                del reader.outside[name]
            return self.open(request, reader, self._opener, self._live)
        vectors = [
            (request.grouping, former.grouping),
            (request.subset, former.subset),
            (request.weights, former.weights),
            (request.by, former.by),
        ]
        if self._model.reader.indexes and any(new is old and not isinstance(old, str | None) for new, old in vectors):
            request = replace(request, indexes={**request.indexes, "The fit's own data": self._model.index})
        return self._opener(request, changed[source], self.blueprint.constants, separate)

    def vector(self, value: ColumnLike, argument: str) -> Factor:
        given, name = (self._reader({value}).find_marks(value), value) if isinstance(value, str) else (value, argument)
        factor, labels, model = as_factor(given, name), self._labels, self._model
        fitted = labels.index if labels.positions is None else labels.index[labels.positions]
        # A vector may go with the data, with the results, or with the fitted rows. Its index decides before its length.
        layouts = [(model.index, model.choice.kept), (labels.index, labels.positions), (fitted, None)]
        if not (layouts := [layout for layout in layouts if len(layout[0]) == len(factor.codes)]):
            wanted = "" if len(fitted) == len(model.index) else f", of which {len(fitted):,} were fitted"
            raise PyldaError(
                f"{argument} has {len(factor.codes):,} values, but the data has {len(model.index):,} rows{wanted}"
            )
        index, rows = layouts[0]
        if isinstance(given, pd.Series | pd.DataFrame):
            index, rows = next((layout for layout in layouts if layout[0].equals(given.index)), layouts[0])
            shared_index([("the data", index), (argument, given.index)] if model.reader.indexes else [], len(index))
        if count := ((codes := of_rows(factor.codes, rows)) < 0).sum():
            raise PyldaError(f"{argument} is missing in {count:,} of the fitted rows. Fill it in, or fit without them")
        return factor._replace(codes=codes)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self

    def __reduce__(self) -> tuple[object, ...]:
        """Only the columns that were read. The design is made from them again, so that they are written once."""
        request, plan, reader = self._model.request, self._model.plan, self._model.reader
        frame = reader.frame
        if frame is not None and plan is not None:
            read = frame.positions.keys() & {*reader.columns(), *request.row_variables()}
            frame = frame.only(sorted(frame.locate(list(read))))
            if plan.removed:
                request = replace(request, formula=str(plan), unnamed=request.unnamed | plan.dotted)
        kept = Reader(frame, reader.outside, only_data=reader.only_data)
        kept.absence = " that the pickle kept. To use it, pass the data again"
        return _restore, (request, kept, plan, self.origin, self._opener)


def _restore(request: Request, reader: Reader, plan: Plan | None, origin: Origin, opener: Opener) -> MemoryRows:
    model = model_frame(request, reader, plan)
    sample, groups = learn(model)
    return MemoryRows(groups, origin, model, sample, opener)


def _same_rows(then: Frame, now: PandasFrame) -> bool:
    """Whether a frame still has its rows in their order. An edit changes few columns, and sorting nearly all."""
    if not now.data.index.equals(then.index):
        return False
    names = [name for name in then.names if name in now.positions][:32]
    columns = ([pd.Series(frame.at(frame.positions[name])) for frame in (then, now)] for name in names)
    return 2 * sum(a.equals(b) for a, b in columns) > len(names)
