"""What a call asks of its data: the formula or grouping, the rows, their weights and their units."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import pandas as pd

from pylda.data.reader import Reader, pin_columns
from pylda.data.rows import Rows
from pylda.errors import PyldaError, check_choice, listing
from pylda.formula.syntax import names_in, parse
from pylda.formula.terms import Plan, expand, revise
from pylda.inputs.copies import copied
from pylda.inputs.factors import Factor, as_factor
from pylda.inputs.frames import Frame, is_dask
from pylda.inputs.types import ColumnLike, Subset, Weighting


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments that say how to read the data. A fit to a matrix has a `grouping`, and no `formula`.

    Vectors are copies. `indexes` names the pandas indexes that they must line up with, and `unnamed` the columns
    that came from a dot which has since been written out. The columns `set_aside` hold the weights or the units, or
    did before an update. The variables `left_out` were found to number the rows, or to be constant but for gaps.
    """

    formula: str | None
    grouping: Factor | None = None
    subset: Subset | None = None
    na_action: str = "omit"
    weighting: Weighting | None = None
    weights: ColumnLike | None = None
    by: str | Factor | None = None
    indexes: dict[str, pd.Index] = field(default_factory=dict)
    unnamed: frozenset[str] = frozenset()
    set_aside: frozenset[str] = frozenset()
    left_out: frozenset[str] = frozenset()

    def changed(self, arguments: Mapping[str, Any]) -> "Request":
        """The request with the caller's values of grouping, subset, na_action, freq, weights or by."""
        fields: dict[str, Any] = {}
        indexes = dict(self.indexes)
        for argument, title, read in (("grouping", "the grouping", _read_grouping), ("by", "by", _read_by)):
            if argument in arguments:
                vector = arguments[argument].compute() if is_dask(arguments[argument]) else arguments[argument]
                fields[argument] = read(vector)
                indexes.pop(title, None)
                if isinstance(vector, pd.Series | pd.DataFrame):
                    indexes[title] = copied(vector.index)
        if "subset" in arguments:
            fields["subset"] = copied(arguments["subset"])
        if "na_action" in arguments:
            fields["na_action"] = _read_na_action(arguments["na_action"])
        given = [name for name in ("freq", "weights") if arguments.get(name) is not None]
        if len(given) == 2:
            raise PyldaError("Give freq or weights, not both")
        if given:
            fields |= {"weighting": given[0], "weights": copied(arguments[given[0]])}
        elif self.weighting in arguments:
            fields |= {"weighting": None, "weights": None}
        named = {column for column in (fields.get("weights"), fields.get("by")) if isinstance(column, str)}
        return replace(self, indexes=indexes, set_aside=self.set_aside | named, left_out=frozenset(), **fields)

    def revised(self, change: str | None, arguments: Mapping[str, Any], reader: Reader) -> "Request":
        """The request that `update` makes. `reader` has the data of the fit."""
        sources = ("x", "grouping") if self.formula is None else ("data",)
        if unknown := arguments.keys() - {*sources, "subset", "na_action", "freq", "weights", "by"}:
            raise PyldaError(f"This fit's data is in {listing(sources)}, so update cannot change {listing(unknown)}")
        if change is None:
            return self.changed(arguments)
        if self.formula is None:
            raise PyldaError("This fit has no formula to change. Pass other columns as x")
        if not isinstance(change, str):
            raise PyldaError(f"The change must be a formula such as '. ~ . - x', not a {type(change).__name__}")
        former = self.plan(reader)
        plan = revise(former, change)
        for variable in plan.removed:
            if isinstance(variable, str) and variable not in former.variables:
                reader.missing(variable)  # The new formula will not mention it, so a misspelling must be caught here.
        unnamed = (self.unnamed | former.dotted).difference(names_in(parse(change)))
        return replace(self.changed(arguments), formula=str(plan), unnamed=unnamed)

    def predictors(self, frame: Frame) -> tuple[str, ...]:
        """The columns that count as predictors without being named: those that have no other part to play."""
        others = {*frame.saved_index, *frame.padding, *self.set_aside, *self.left_out}
        return tuple(name for name in frame.names if name not in others) if others else frame.names

    def plan(self, reader: Reader) -> Plan:
        columns = None if reader.frame is None else self.predictors(reader.frame)
        return expand(pin_columns(str(self.formula), reader), columns)

    def row_variables(self) -> set[str]:
        """The names that the subset, the weights and the units read."""
        names = set(names_in(parse(self.subset))) if isinstance(self.subset, str) else set()
        return names | {column for column in (self.weights, self.by) if isinstance(column, str)}


# Opens other data for `update`, in memory or in chunks: given the request, the data, the caller's variables that are
# already settled, and whether to keep each group's scatter.
Opener: TypeAlias = Callable[[Request, object, Mapping[str, object], bool], Rows]


def _read_grouping(grouping: object) -> Factor:
    if grouping is None or isinstance(grouping, str):
        raise PyldaError("Give either a formula and then its data, or the predictors and then a vector of their groups")
    return _named_factor(grouping, "grouping")


def _read_by(by: object) -> str | Factor | None:
    return by if isinstance(by, str | None) else _named_factor(by, "by")


def _named_factor(vector: object, argument: str) -> Factor:
    name = "" if (own := getattr(vector, "name", None)) is None else str(own)
    return as_factor(vector, name or argument)._replace(name=name)


def _read_na_action(na_action: object) -> str:
    plain = na_action.removeprefix("na.") if isinstance(na_action, str) else na_action
    if plain == "pass":
        raise PyldaError(
            "na_action cannot be 'na.pass'. Write 'use' to fit to the values that each row has, or 'exclude' to leave "
            "incomplete rows out of the fit but keep their places in the results"
        )
    check_choice("na_action", plain, ("omit", "exclude", "fail", "use"))
    return str(plain)
