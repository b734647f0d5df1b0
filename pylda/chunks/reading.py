"""How every chunk is to be read: settled once, before the pass, so that no chunk decides for the others."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from pylda.chunks.columns import Column, Kinds, columns_of, join, kinds_of, same_kinds
from pylda.chunks.sources import READ_AGAIN, Source, not_in_memory
from pylda.data.model_frame import ModelFrame, learn_calls, model_frame, saved_index_notes
from pylda.data.reader import Reader, parse_pinned
from pylda.data.request import Request
from pylda.errors import PyldaError, listing
from pylda.formula.functions import States, function_name, learning_calls
from pylda.formula.syntax import Call, Chain, Expression, deparse, names_in
from pylda.formula.terms import Plan
from pylda.inputs.copies import copied
from pylda.inputs.frames import Frame, not_found, open_matrix


@dataclass(frozen=True, eq=False)
class ChunkReader:
    """Reads chunks alike.

    Attributes
    ----------
    header : Frame
        The first chunk's columns, without rows.
    names : tuple of str
        The columns in use.
    outside, states : dict
        The caller's constants, and what a first pass learned.
    notes : tuple of str
        Lines for the printout.
    """

    request: Request
    plan: Plan
    header: Frame
    names: tuple[str, ...]
    outside: dict[str, object]
    states: States
    notes: tuple[str, ...]

    def variables(self, frame: Frame) -> Reader:
        return Reader(frame, self.outside, copy.deepcopy(self.states), only_data=True)

    def without(self, titles: list[str]) -> "ChunkReader":
        request = replace(self.request, left_out=self.request.left_out.union(titles))
        return replace(self, request=request, plan=self.plan.without(titles))

    def read(self, chunk: object) -> ModelFrame:
        frame = _open_chunk(chunk, self.names)
        if self.plan.dotted and (extra := {*self.request.predictors(frame)}.difference(self.header.names)):
            raise PyldaError(f"'.' stands for {listing(sorted(extra))} too, which the first chunk does not have")
        # The order of levels is settled at the end, and a chunk may well lack the reference level.
        plan = replace(
            self.plan, response=_plain(self.plan.response), variables=tuple(map(_plain, self.plan.variables))
        )
        return model_frame(self.request, self.variables(frame), plan)


def _open_chunk(chunk: object, names: tuple[str, ...]) -> Frame:
    frame = open_matrix(chunk, "the chunk")
    for name in names:
        if name not in frame.positions:
            raise not_found(name, frame.names, "one of its columns")
    return frame


def chunk_reader(request: Request, source: Source, outside: Mapping[str, object], only_data: bool) -> ChunkReader:
    """Settle how to read the chunks from the first of them, and from a first pass if the formula learns from data."""
    if not isinstance(request.subset, str | None):
        raise PyldaError("With data in chunks, subset must be a condition, such as 'Year < 2005'")
    if not isinstance(request.weights, str | None):
        raise PyldaError(f"With data in chunks, {request.weighting} must be the name of a column")
    if request.by is not None:
        raise not_in_memory("by=")
    if request.na_action == "use":
        raise not_in_memory("na_action='use'")
    frame = _open_chunk(source.first(), ())
    plan = request.plan(finder := Reader(frame, outside, only_data=only_data))
    trees = [plan.response, *plan.variables]
    trees += [parse_pinned(request.subset, finder)] if request.subset else []
    trees += [request.weights] if request.weights else []
    used = {name for tree in trees for name in names_in(tree)}
    for name in sorted(used - frame.positions.keys()):
        if name in trees:  # The caller's vectors cannot be lined up with chunks.
            raise not_found(name, frame.names, "a column of the data")
        finder.read(name)
    names = tuple(name for name in frame.names if name in used)
    for tree in trees:
        if columns := set(_looked_up(tree)).intersection(names):
            raise PyldaError(f"With data in chunks, %in% cannot look values up in the column {listing(columns)}")
    known = Request(None).predictors(frame)
    header = Frame([np.empty(0)] * len(known), [*known], 0)
    reader = ChunkReader(request, plan, header, names, finder.outside, {}, saved_index_notes(frame, plan))
    calls = [call for tree in trees for call in learning_calls(tree)]
    if calls and not source.rereadable:
        raise PyldaError(f"{deparse(calls[0])} {READ_AGAIN}")
    return _learn(reader, calls, source) if calls else reader


def _looked_up(tree: Expression) -> Iterator[str]:
    """The names on the right of an ``%in%``."""
    if isinstance(tree, Chain):
        for operator, operand in zip(("", *tree.operators), tree.operands, strict=True):
            yield from names_in(operand) if operator == "%in%" else _looked_up(operand)
    elif isinstance(tree, Call):
        for argument in tree.arguments:
            yield from _looked_up(argument)


def _plain(tree: Expression) -> Expression:
    if isinstance(tree, Call) and function_name(tree) == "relevel" and tree.keywords[:1] == ("",):
        return Call("as.factor", (_plain(tree.arguments[0]),), ("",))
    return tree


def _learn(reader: ChunkReader, calls: list[Expression], source: Source) -> ChunkReader:
    """Gather the columns that these calls read, and let them learn as they would in memory."""
    freq = str(reader.request.weights) if reader.request.weighting == "freq" else None
    wanted = {freq, *(name for call in calls for name in names_in(call))}
    names = tuple(name for name in reader.names if name in wanted)
    Gathered = tuple[list[dict[str, Column]], Kinds]

    def gather(chunk: object, where: str) -> Gathered:
        variables = reader.variables(_open_chunk(chunk, names))
        for name in names:
            variables.read(name)
        # A view would keep the whole chunk alive.
        columns = {name: copied(column) for name, column in columns_of(variables).items()}
        return [columns], kinds_of(columns, where)

    def combine(a: Gathered, b: Gathered) -> Gathered:
        return a[0] + b[0], same_kinds(a[1], b[1])

    if (gathered := source.reduce(gather, combine, names)) is None:
        raise PyldaError("There are no rows")
    whole = reader.variables(Frame([join(name, [chunk[name] for chunk in gathered[0]]) for name in names], [*names]))
    learn_calls(calls, whole, None if freq is None else whole.read(freq))
    return replace(reader, states=whole.states)
