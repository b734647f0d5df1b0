"""The rows of a fit, held in memory."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import pandas as pd

from pylda.core.moments import Moments
from pylda.data.blueprint import Blueprint
from pylda.data.checks import warn_of
from pylda.data.identifiers import confirmed, report_counters
from pylda.data.model_frame import ModelFrame, learn, model_frame
from pylda.data.reader import Reader
from pylda.data.request import Opener, Request
from pylda.data.rows import Groups, Origin, RowLabels, Rows
from pylda.data.sample import Sample
from pylda.data.subsets import of_rows
from pylda.errors import PyldaError
from pylda.formula.terms import Plan
from pylda.inputs.alignment import shared_index
from pylda.inputs.factors import Factor, as_factor
from pylda.inputs.types import ColumnLike

T = TypeVar("T")

_AS_FITTED = " that was fitted, nor one of your variables. For a column that was added since, pass data= again"


@dataclass(frozen=True, eq=False)
class MemoryRows:
    """`Rows` that were read from one frame, matrix or set of variables."""

    groups: Groups
    origin: Origin
    _model: ModelFrame
    _sample: Sample
    _opener: Opener

    in_memory = True

    @classmethod
    def open(cls, request: Request, reader: Reader, opener: Opener, own: bool = True) -> Self:
        """Read the rows: if they are to be our `own`, from copies of the columns."""
        plan = None if request.formula is None else request.plan(reader)
        if own and (frame := reader.frame):
            reader = reader.on(frame.owned(frame.names if plan is None else plan.names | request.row_variables()))
        model = model_frame(request, reader, plan).without_row_options()
        counters, constants = confirmed(model.row_numbers(), len(model.index)), model.costly_constants()
        for titles in filter(None, (constants, counters)):
            model = model.without(titles)
        findings, left_out = model.findings(), model.request.left_out
        findings.update(("constant", name) for name in constants if name in left_out)
        sample, groups = learn(model)
        warn_of(findings, groups.empty, len(sample.codes))
        origin = model.origin()
        if left_out:
            origin = replace(
                origin, notes=origin.notes + report_counters([name for name in counters if name in left_out])
            )
        return cls(groups, origin, model, sample, opener)

    @property
    def blueprint(self) -> Blueprint:
        return self._sample.blueprint

    def moments(self, separate: bool) -> Moments:
        return self._sample.moments(separate)

    def sample(self, purpose: str) -> Sample:
        return self._sample

    def units(self) -> Factor | None:
        return self._model.kept_units

    def repeating(self, marks: Factor) -> list[str]:
        return self._model.repeating(marks)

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

    def _reader(self) -> Reader:
        """A reader of the data, and of the caller's variables, as they were fitted."""
        former = self._model.reader
        return former.on(former.frame, _AS_FITTED)

    def revised(self, change: str | None, changed: Mapping[str, Any], separate: bool) -> Rows:
        former = self._model.request
        request = former.revised(change, changed, reader := self._reader())
        # The variables of a new condition are looked up afresh, unless the formula reads them too.
        fresh = Request(None).changed({key: changed.get(key) for key in ("subset", "freq", "weights", "by")})
        for name in fresh.row_variables() - {*map(str, self.blueprint.variables), *self.blueprint.constants}:
            reader.outside.pop(name, None)
        if (source := "x" if former.formula is None else "data") not in changed:
            return self.open(request, reader, self._opener)
        vectors = [
            (request.grouping, former.grouping),
            (request.subset, former.subset),
            (request.weights, former.weights),
            (request.by, former.by),
        ]
        if self._model.reader.indexes and any(new is old and not isinstance(old, str | None) for new, old in vectors):
            request = replace(request, indexes={**request.indexes, "The fit's own data": self._model.index})
        return self._opener(request, changed[source], reader.outside, separate)

    def vector(self, value: ColumnLike, argument: str, complete: bool = True) -> Factor:
        given, name = (self._reader().find_marks(value), value) if isinstance(value, str) else (value, argument)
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
        codes = of_rows(factor.codes, rows)
        if complete and (count := (codes < 0).sum()):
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
        kept = reader.on(frame, " that the pickle kept. To use it, pass the data again")
        return _restore, (request, kept, plan, self.origin, self._opener)


def _restore(request: Request, reader: Reader, plan: Plan | None, origin: Origin, opener: Opener) -> MemoryRows:
    model = model_frame(request, reader, plan)
    sample, groups = learn(model)
    return MemoryRows(groups, origin, model, sample, opener)
