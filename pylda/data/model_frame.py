"""The one pipeline from a frame to a sample: evaluate the variables, choose the rows, learn the blueprint.

Data in memory takes these steps once. Each chunk takes the first two, and example rows of all chunks the last.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import cast

import numpy as np
import pandas as pd

from pylda.core.columns import Columns
from pylda.data.blueprint import Blueprint
from pylda.data.checks import Findings, check_response, check_spelling, is_partly_labelled
from pylda.data.identifiers import columns_repeating, row_counters
from pylda.data.privacy import fitted_only
from pylda.data.reader import Reader, check_length
from pylda.data.request import Request
from pylda.data.rows import Groups, Origin, RowLabels
from pylda.data.sample import Sample, each_case
from pylda.data.subsets import (
    RowChoice,
    choose_rows,
    constant_but_for_gaps,
    missing_counts,
    of_rows,
    read_subset,
    read_weights,
)
from pylda.data.variables import Variables, code_terms, evaluate_response, evaluate_terms, fix_levels
from pylda.errors import PyldaError, listing
from pylda.formula.functions import IgnoringGaps, evaluate, learning_calls
from pylda.formula.syntax import Expression, deparse, names_in, parse, title_of
from pylda.formula.terms import Plan
from pylda.inputs.alignment import shared_index
from pylda.inputs.factors import Factor, as_factor, in_order, index_of, used_levels
from pylda.inputs.frames import Frame, as_value
from pylda.inputs.values import Value, blank_rows, is_missing, not_numbers, rows_of


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """The variables of a model on all rows of the data, and the `choice` among those rows. A matrix has no `plan`.

    `required` marks the rows that lack their group, weight or unit, under the name of each.
    """

    request: Request
    plan: Plan | None
    reader: Reader
    index: pd.Index
    response: Factor
    variables: Variables
    weights: np.ndarray | None
    units: Factor | None
    required: dict[str, np.ndarray]
    choice: RowChoice

    @property
    def gaps(self) -> int:
        """How many of the kept rows lack a value."""
        return len(self.choice.partial) if self.request.na_action == "use" else 0

    @cached_property
    def kept_units(self) -> Factor | None:
        """The kept rows' units. They are numbered in the order of their labels, which no sorting of rows changes."""
        if self.units is None:
            return None
        units = self.of_kept(self.units)
        return in_order(units.keeping(used_levels(units)))

    def of_kept(self, factor: Factor) -> Factor:
        """A factor on the kept rows."""
        return factor if self.choice.kept is None else factor._replace(codes=factor.codes[self.choice.kept])

    def sample(self, x: Columns, codes: np.ndarray, levels: pd.Index, blueprint: Blueprint) -> Sample:
        """The kept rows, given their design and groups."""
        weights = None if self.weights is None else of_rows(self.weights, self.choice.kept)
        units = None if self.kept_units is None else self.kept_units.codes.astype(np.intp)
        return Sample(x, codes, levels, blueprint, weights, self.request.weighting == "freq", units, self.gaps > 0)

    def labels(self) -> RowLabels:
        """The index of results for each row. Only ``na_action="exclude"`` keeps places for the dropped rows."""
        selected, kept, complete, _ = self.choice
        if self.request.na_action != "exclude" or complete is None:
            return RowLabels(self.index if kept is None else self.index.take(kept))
        return RowLabels(self.index if selected is None else self.index.take(selected), np.flatnonzero(complete))

    def origin(self) -> Origin:
        notes = () if self.reader.frame is None else saved_index_notes(self.reader.frame, self.plan)
        name, dropped = self.response.name or None, len(self.choice.dropped)
        request, by = self.request, None if self.units is None else self.units.name or "unit"
        of_gaps = request.na_action, self.gaps, len(self.choice.partial) - self.gaps
        return Origin(request.formula, name, dropped, notes, request.weighting, request.unnamed, by, *of_gaps)

    @cached_property
    def unnamed(self) -> Collection[str]:
        """The columns that were taken without being named: those of a dot, or of a frame `x`."""
        frame, plan = self.reader.frame, self.plan
        if plan is None:
            return frame.positions if frame and frame.named else ()
        named = names_in(parse(str(self.request.formula))) if plan.dotted else ()
        return plan.dotted.difference(named) | self.request.unnamed

    def row_numbers(self) -> list[str]:
        """The unnamed predictors that seem to number the rows."""
        return row_counters(self.variables.numbers, self.unnamed, self.response.codes)

    def repeating(self, marks: Factor) -> list[str]:
        """The unnamed predictors that repeat `marks`, which has the kept rows' units or folds."""
        kept = of_rows(np.arange(len(self.index)), self.choice.kept)
        return columns_repeating(marks, self.variables, self.unnamed, kept) if len(kept) and self.unnamed else []

    def without_row_options(self) -> "ModelFrame":
        """The model less the columns that were given as vectors for the units or the weights, as if they were named."""
        titles = [] if self.kept_units is None else self.repeating(self.kept_units)
        if self.weights is not None and (name := str(getattr(self.request.weights, "name", None))) in self.unnamed:
            column = self.reader.columns().get(name)
            if isinstance(column, np.ndarray) and np.array_equal(column, self.weights, equal_nan=True):
                titles.append(name)
        if not titles:
            return self
        return replace(self, request=replace(self.request, set_aside=self.request.set_aside.union(titles))).without(
            titles
        )

    def costly_constants(self) -> list[str]:
        """The predictors that are constant but for their gaps, and are in no interaction."""
        if self.choice.complete is None and not self.gaps:
            return []
        usable, selected = ~reduce(np.logical_or, self.required.values()), self.choice.selected
        rows = np.flatnonzero(usable) if selected is None else selected[usable[selected]]
        found = list(constant_but_for_gaps(self.variables, rows)) if len(rows) else []
        return found if self.plan is None else [name for name in found if name not in self.plan.interacting]

    def without(self, titles: list[str]) -> "ModelFrame":
        """The model less these predictors, and its own choice of rows; itself, if it would have no others."""
        request, frame = replace(self.request, left_out=self.request.left_out.union(titles)), self.reader.frame
        plan = self.plan and self.plan.without(titles)
        if not (plan.terms if plan else frame and request.predictors(frame)):
            return self
        return model_frame(request, self.reader.on(frame), plan)

    def findings(self) -> Findings:
        """What the caller should be warned of."""
        found: Findings = Counter()
        if (plan := self.plan) is None:
            return found
        for variable, value in self.variables.values.items():
            if isinstance(variable, str) and isinstance(value, Factor) and is_partly_labelled(value):
                found["scale", variable] = 1
        removed = [tree for tree in plan.removed if title_of(tree) not in self.request.left_out]
        removed = [] if self.request.na_action == "use" else removed  # Then no row is meant to be dropped.
        for name in dict.fromkeys(name for tree in removed for name in names_in(tree)):
            if len(missing := self.reader.missing(name)) == len(self.index):
                found["removed", deparse(name)] = int(of_rows(missing, self.choice.kept).sum())
        if len(dropped := np.union1d(self.choice.dropped, self.choice.partial) if self.gaps else self.choice.dropped):
            model = {plan.response: self.response, **self.variables.values}
            inputs = [self.reader.read(name) for name in {name for variable in model for name in names_in(variable)}]
            for value in [*inputs, *(array for _, array in self.reader.numbers)]:
                if len(rows_of(value)) == len(self.index):
                    dropped = dropped[~is_missing(value, dropped)]
            for variable, value in model.items():
                kind = "gap" if self.gaps and variable != plan.response else "undefined"
                found[kind, deparse(variable)] = int(is_missing(value, dropped).sum())
        return found


def saved_index_notes(frame: Frame, plan: Plan | None) -> tuple[str, ...]:
    """A line for the printout about each saved index that would have been a predictor."""
    saved = frame.saved_index if plan is None or plan.dotted else []
    if saved and plan:
        named = {name for tree in (plan.response, *plan.variables) for name in names_in(tree)}
        saved = [name for name in saved if name not in named]
    return tuple(f"(column {name!r} is a saved index, and is left out)" for name in saved)


@np.errstate(all="ignore")  # What log(-1) and 1/0 give is found in choosing the rows, which can name the column.
def model_frame(request: Request, reader: Reader, plan: Plan | None) -> ModelFrame:
    """Evaluate the variables on all rows, as R does, and then choose the rows."""
    given = request.weights
    if request.na_action == "use":
        reader.states = IgnoringGaps(reader.states)
    weights_value = _weights_value(request, reader)
    if plan and request.weighting == "freq" and not reader.states:
        calls = [call for tree in (plan.response, *plan.variables) for call in learning_calls(tree)]
        learn_calls(calls, reader, weights_value)
    response = cast(Factor, request.grouping) if plan is None else evaluate_response(plan, reader)
    if (n := len(response.codes)) == 0:
        raise PyldaError("There are no rows")
    variables = _matrix_columns(request, reader, n) if plan is None else evaluate_terms(plan, reader, n)
    if plan and variables.values and request.na_action == "use":
        read = {name for tree in plan.variables if tree not in plan.removed for name in names_in(tree)}
        variables = variables._replace(blank=blank_rows(map(reader.missing, read), n))
    required = {response.name or "grouping": response.codes < 0}
    reader.indexes += request.indexes.items()
    selected = None if request.subset is None else read_subset(request.subset, reader, n)
    weights = None
    if request.weighting and weights_value is not None:
        if isinstance(given, pd.Series | pd.DataFrame):
            reader.indexes.append((request.weighting, given.index))
        weights, selected = read_weights(weights_value, request.weighting, selected, n)
        required[given if isinstance(given, str) else request.weighting] = np.isnan(weights)
    if (units := _units(request.by, reader, n)) is not None:
        required[units.name or "by"] = units.codes < 0
    for value in [*reader.values.values(), *([response] if plan is None else [])]:
        if isinstance(value, Factor):
            check_spelling(value)
    index = shared_index(reader.indexes, n)
    choice = choose_rows(selected, variables, required, request.na_action)
    return ModelFrame(request, plan, reader, index, response, variables, weights, units, required, choice)


def _units(by: str | Factor | None, reader: Reader, n: int) -> Factor | None:
    units = as_factor(reader.find_marks(by), by)._replace(name=by) if isinstance(by, str) else by
    if units is not None and len(units.codes) != n:
        raise PyldaError(f"by has {len(units.codes):,} values, but there are {n:,} rows")
    return units


def _weights_value(request: Request, reader: Reader) -> Value | None:
    if request.weights is None:
        return None
    if isinstance(request.weights, str):
        return reader.read(request.weights)
    return as_value(request.weights, str(request.weighting))


@np.errstate(all="ignore")
def learn_calls(calls: list[Expression], reader: Reader, freq: Value | None) -> None:
    """Let calls such as ``scale(x)`` learn from the cases: each row, as many times as its `freq` says."""
    rows = None
    if calls and freq is not None:
        n = len(rows_of(freq))
        rows = each_case(np.nan_to_num(read_weights(freq, "freq", None, n)[0]))

    def read(name: str) -> Value:
        value = reader.read(name)
        if rows is None or len(rows_of(value)) != n:
            return value
        if isinstance(value, Factor):
            return value._replace(codes=value.codes[rows])
        return value[rows] if isinstance(value, np.ndarray) else value._replace(numbers=value.numbers[rows])

    for call in calls:
        evaluate(call, read, reader.states)


def _matrix_columns(request: Request, reader: Reader, n: int) -> Variables:
    if reader.frame is None or not (names := request.predictors(reader.frame)):
        raise PyldaError("There are no predictors: x has no columns")
    if reader.frame.length not in (None, n):
        raise PyldaError(f"x has {reader.frame.length:,} rows, but the grouping has {n:,} values")
    found = Variables([reader.numbers], {}, reader.numbers, {})
    for item in reader.read_run(names, n, logicals=True):
        if isinstance(item, str):
            if not isinstance(value := reader.read(item), Factor):
                raise PyldaError(f"{item!r} must be one column")
            check_length(item, value, n)
            # `learn` refuses these labels, unless they turn out to be the units.
            found.values[item], found.gaps[item] = value, value.codes < 0
    return found


def learn(model: ModelFrame, cases: int | None = None) -> tuple[Sample, Groups]:
    """Settle the groups, the factors' levels and the columns of the design.

    Too many levels are judged against the number of `cases`, which example rows cannot tell by themselves.
    """
    if model.plan is None and (unread := list(model.variables.values.values())):
        raise not_numbers(cast(Factor, unread[0]), "Leave it out of x, or use a formula to code it as a factor")
    _check_rows_left(model)
    kept, n = model.choice.kept, len(model.index)
    if cases is None and model.request.weighting == "freq" and model.weights is not None:
        cases = int(of_rows(model.weights, kept).sum())
    cases = cases or (n if kept is None else len(kept))
    codes, groups = _groups(model, cases)
    if model.plan is not None:
        x, blueprint = code_terms(
            model.plan, model.variables, fix_levels(model.variables, kept, cases), model.reader, n
        )
        blueprint = fitted_only(blueprint, model.plan.response, model.reader, kept)
    else:
        frame = cast(Frame, model.reader.frame)
        x = Columns.join([array for _, array in model.variables.numbers], n)
        blueprint = Blueprint.for_variables(frame.labels, frame.named)
        if x.shape[1] < len(frame.labels):
            blueprint = blueprint.narrowed(frame.locate(model.request.predictors(frame)))
    return model.sample(x if kept is None else x.take(kept), codes, groups.levels, blueprint), groups


def _check_rows_left(model: ModelFrame) -> None:
    selected, kept, complete, _ = model.choice
    if (left := kept is None or len(kept) > 0) and not model.gaps:
        return
    if complete is None and not left:
        weightless = f"{model.request.weighting} is 0 for all that are selected"
        raise PyldaError(f"There are no rows: {weightless if model.request.weighting else 'subset selects none'}")
    rows = kept if left else selected
    counts = missing_counts(model.variables.numbers, model.variables.gaps | model.required, rows)
    if empty := [name for name, count in counts.items() if count == len(model.index if rows is None else rows)]:
        start = "In the fitted rows," if left else "No rows are left, since"
        raise PyldaError(f"{start} every value of {listing(empty)} is missing. Leave it out")
    if not left:
        advice = ". To fit to the values that they have, pass na_action='use'" if len(model.choice.partial) else ""
        raise PyldaError(f"No rows are left: each has a missing value in one of {listing(counts)}{advice}")


def _groups(model: ModelFrame, cases: int) -> tuple[np.ndarray, Groups]:
    response, selected = model.response, model.choice.selected
    if selected is not None and not response.declared:  # As in R, a label that the subset lacks is no group at all.
        response = response.keeping(used_levels(response._replace(codes=response.codes[selected])))
    rows = model.of_kept(response)
    used = used_levels(rows)
    check_response(rows.keeping(used), response.name or "grouping", cases)
    declared = in_order(rows)
    groups = declared if len(used) == len(rows.levels) else declared.keeping(used_levels(declared))
    levels = index_of(groups.levels, groups.dtype)
    return groups.codes, Groups(levels, levels if groups is declared else index_of(declared.levels, declared.dtype))
