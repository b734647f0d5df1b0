"""The call that made a fit: what `update` repeats, and its text for the printout."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, fields
from functools import wraps
from inspect import Parameter, signature
from typing import Any, ParamSpec, TypedDict, TypeVar, get_args

import numpy as np
import pandas as pd

from pylda.data import ColumnLike, MatrixLike, NaAction, Subset, VectorLike, caller_globals
from pylda.errors import PyldaError
from pylda.fitting.arguments import Prior
from pylda.methods.choosing import Select
from pylda.methods.method import Method

P = ParamSpec("P")
T = TypeVar("T")


class RowOptions(TypedDict, total=False):
    """The arguments that say which rows to read, and how. `lda` describes them."""

    x: MatrixLike | None
    grouping: VectorLike | None
    subset: Subset | None
    na_action: NaAction
    freq: ColumnLike | None
    weights: ColumnLike | None
    by: ColumnLike | None


class FitOptions(RowOptions, total=False):
    """The arguments of every rule that is fitted to a sample."""

    CV: bool
    select: Select
    keep_rows: bool


# Every other option is None by default.
_DEFAULTS = {"CV": False, "na_action": "omit", "keep_rows": True}
# Arguments that R scripts pass, often to no effect, and what to write instead.
_FROM_R = {
    "data": "new rows are newdata=; R ignores data= and predicts the fitted rows",
    "new_data": "write newdata=",
    "new": "write newdata=",
    "object": "give the fit first, without a name",
    "type": "leave it out, and read class_, posterior or x from the result",
    "interval": "leave it out; R ignores it",
    "family": "leave it out; it belongs to glm, and R ignores it",
    "na_rm": "rows with missing values are dropped by default; see na_action=",
    "scale": "leave it out; the result does not depend on the columns' units, and R ignores it",
    "center": "leave it out; the result does not depend on the columns' origins, and R ignores it",
    "contrasts": "make the column an ordered or unordered categorical, or use relevel() in the formula",
    "cv": "write CV=",
    "priors": "write prior=",
    "group": "write grouping=",
    "groups": "write grouping=",
    "y": "write grouping=",
    "lambda": "write lambda_=",
    "crossval": "leave it out; for held-out results, write CV=True or call cross_validate(fit)",
}


class UnknownArgument(PyldaError, TypeError):
    """An argument that the function does not have."""


def explains_r_arguments(function: Callable[P, T]) -> Callable[P, T]:
    """Make an argument that has no meaning here an error that says what to write.

    A last parameter such as ``**options: Unpack[RowOptions]`` is spelt out in the signature, so that `help` shows it.
    """
    written = signature(function)
    *named, last = written.parameters.values()
    shared = [last]
    if last.kind is Parameter.VAR_KEYWORD:
        shared = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=_DEFAULTS.get(name), annotation=kind)
            for name, kind in get_args(last.annotation)[0].__annotations__.items()
        ]
    whole = written.replace(parameters=[*named, *shared])

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        for name in kwargs:
            if name not in whole.parameters:
                raise unknown_argument(function.__name__, name)
        return function(*args, **kwargs)

    vars(checked)["__signature__"] = whole
    return checked


def unknown_argument(function: str, name: str) -> UnknownArgument:
    advice = f"write {name.replace('.', '_')}=" if "." in name else _FROM_R.get(name)
    return UnknownArgument(
        f"{function}() got an unexpected keyword argument {name!r}" + (f": {advice}" if advice else "")
    )


@dataclass(frozen=True, eq=False)
class FitCall:
    """What the user asked for, apart from the data. `shown` is the text of each argument that is not at its default."""

    method: Method
    prior: Prior
    select: Select
    keep_rows: bool
    shown: dict[str, str]

    def text(self, formula: str | None) -> str:
        shown = dict(self.shown)
        first = shown.pop("x", "x") if formula is None else " ".join(formula.split())
        return f"{self.method.name}({', '.join([first, *(f'{name} = {text}' for name, text in shown.items())])})"


def options_of(method: Any) -> dict[str, object]:
    """A method's fields."""
    return {option.name: getattr(method, option.name) for option in fields(method)}


def given_data(function: str, formula: object, data: object, x: object, grouping: object) -> tuple[Any, Any]:
    """The formula and data, or else the predictors and grouping, under whichever names they were given."""
    if (formula is not None and x is not None) or (data is not None and grouping is not None):
        raise TypeError(f"{function} takes a formula and data, or x and grouping, but not both")
    if formula is None and x is None:
        raise PyldaError(f"{function} needs a formula, or x and grouping")
    return x if formula is None else formula, grouping if data is None else data


def row_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the `options` that choose, weigh or mark rows, in the order in which a call is printed."""
    return {name: options[name] for name in list(RowOptions.__annotations__)[2:] if name in options}


def refuse_data_with_fit(function: str, given: Mapping[str, object]) -> None:
    """Refuse arguments about rows, where a fit brings its own."""
    if any(value is not None and (name != "na_action" or value != "omit") for name, value in given.items()):
        raise PyldaError(
            f"{function}(fit) reads the fitted rows, so it takes no data, subset, na_action, weights or by"
        )


def describe(arguments: Mapping[str, object], method: Any) -> dict[str, str]:
    """Text for each argument that is not at its default. Data goes by the caller's name for it."""
    defaults = _DEFAULTS | {option.name: option.default for option in fields(method)}
    return {
        name: _spell(name, value)
        for name, value in arguments.items()
        if not (value is None or isinstance(value, np.random.SeedSequence))
        and not (isinstance(value, str | int | float) and value == defaults.get(name, MISSING))
    }


def _spell(name: str, value: Any) -> str:
    if isinstance(value, str | int | float | np.generic):
        return repr(value.item() if isinstance(value, np.generic) else value)
    # Only the globals: reading a function's variables would keep alive those that it then deletes.
    for key, variable in list(caller_globals().items()):
        if variable is value and key[:1].isalpha():
            return key
    if name != "prior":
        return f"<{type(value).__name__}>"
    if isinstance(value, Mapping | pd.Series):
        return "{" + ", ".join(f"{group!r}: {float(share):.4g}" for group, share in value.items()) + "}"
    return f"[{', '.join(f'{float(share):.4g}' for share in value)}]"
