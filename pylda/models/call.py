"""The call that made a fit: its checked options, and its text for the printout."""

import inspect
import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pylda.design import caller_variables
from pylda.errors import PyldaError, check_choice
from pylda.models.arguments import read_flag, read_number, read_seed
from pylda.numerics.shrinkage import Shrinkage


@dataclass(frozen=True)
class Options:
    """The arguments of `lda` and `qda` that say how to estimate."""

    CV: bool
    method: str
    nu: float
    tol: float
    shrinkage: Shrinkage
    seed: int | None

    @property
    def from_moments(self) -> bool:
        """Whether the group moments alone give the fit."""
        return self.method in ("moment", "mle") and self.shrinkage != "auto"


def read_options(CV: Any, method: Any, nu: Any, tol: Any, shrinkage: Any, seed: Any) -> Options:
    check_choice("method", method, ("moment", "mle", "t", "mve"))
    if not (isinstance(shrinkage, str) and shrinkage == "auto"):
        shrinkage = 0.0 if shrinkage is None else read_number("shrinkage", shrinkage, 0, 1, "from 0 to 1, or 'auto'")
    if shrinkage and method in ("t", "mve"):
        raise PyldaError(f"shrinkage goes with method 'moment' or 'mle', not {method!r}")
    if method == "mve" or seed is not None:  # one draw, so that every refit of this rule is repeatable
        seed = int(read_seed(seed).integers(2**63))
    return Options(
        read_flag("CV", CV),
        method,
        read_number("nu", nu, math.nextafter(2, 3), sys.float_info.max, "a finite number above 2"),
        # Below 1e-14, rounding noise would count as an axis.
        max(read_number("tol", tol, 0, math.nextafter(1, 0), "at least 0 and below 1"), 1e-14),
        shrinkage,
        seed,
    )


def given_data(function: str, formula: Any, data: Any, x: Any, grouping: Any) -> tuple[Any, Any]:
    """The formula and data, or else the predictors and grouping, under whichever names they were given."""
    if (formula is not None and x is not None) or (data is not None and grouping is not None):
        raise TypeError(f"{function} takes a formula and data, or x and grouping, but not both")
    if formula is None and x is None:
        raise PyldaError(f"{function} needs a formula, or x and grouping")
    return x if formula is None else formula, grouping if data is None else data


def defaults(function: Any) -> dict[str, Any]:
    """The keyword arguments that a call's text need not show."""
    return {name: parameter.default for name, parameter in inspect.signature(function).parameters.items()}


def describe(arguments: Mapping[str, Any], default: Mapping[str, Any]) -> dict[str, str]:
    """Text for each argument that is not at its default. Data goes by the caller's name for it."""
    return {
        name: _spell(name, value)
        for name, value in arguments.items()
        if not (value is None or (isinstance(value, str | int | float) and value == default[name]))
    }


def _spell(name: str, value: Any) -> str:
    if isinstance(value, str | int | float | np.generic):
        return repr(value.item() if isinstance(value, np.generic) else value)
    for scope in caller_variables().maps:
        for key, variable in list(scope.items()):
            if variable is value and key[:1].isalpha():
                return key
    if name == "prior":
        values = [v for _, v in value.items()] if isinstance(value, Mapping | pd.Series) else value
        text = [f"{float(v):.4g}" for v in values]
        if isinstance(value, Mapping | pd.Series):
            return "{" + ", ".join(f"{k!r}: {v}" for k, v in zip(value.keys(), text, strict=True)) + "}"
        return f"[{', '.join(text)}]"
    return f"<{type(value).__name__}>"


def call_text(function: str, formula: str | None, arguments: Mapping[str, str]) -> str:
    shown = dict(arguments)
    first = shown.pop("x", "x") if formula is None else " ".join(formula.split())
    return f"{function}({', '.join([first, *(f'{name} = {text}' for name, text in shown.items())])})"
