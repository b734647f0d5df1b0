"""Evaluate an expression with R's meaning. Only the functions in this table can be called, and nothing is `eval`ed."""

import inspect
import itertools
import math
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any, TypeAlias

import numpy as np

from pylda.design import bases
from pylda.design.bases import FALSE, State, entries, relabel
from pylda.design.factors import Factor, as_factor, code_type, in_order, label, logical, recode, used_levels
from pylda.design.syntax import DOT, Call, Chain, Constant, Expression, deparse, name_of
from pylda.design.terms import MAX_TERMS
from pylda.design.values import (
    PREFIX,
    Matrix,
    Value,
    common_length,
    elementwise,
    is_missing,
    labels,
    lookup,
    matrix,
    numbers,
    operate,
    scalar,
    single,
    vector,
)
from pylda.errors import PyldaError, listing

States: TypeAlias = dict[Expression, State]


def _log(x: Value, base: Value | None = None) -> Value:
    return elementwise(np.log, x) if base is None else elementwise(_log_to, x, base)


def _log_to(x: np.ndarray, base: np.ndarray) -> np.ndarray:
    exact = {2.0: np.log2, 10.0: np.log10}.get(base.item() if base.size == 1 else 0)
    return exact(x) if exact else np.log(x) / np.log(base)


def _round(x: Value, digits: Value = FALSE) -> Value:
    """As R documents it: the nearer of the two candidates as floats, so 0.15 gives 0.1, and at a tie the even one."""
    unit = 10.0 ** round(np.clip(scalar(digits, "digits"), -300, 300))

    def nearer(x: np.ndarray) -> np.ndarray:
        size = abs(x)
        steps = np.floor(size * unit)
        down, up = steps / unit, np.ceil(size * unit) / unit
        lower = (size - down < up - size) | ((size - down == up - size) & (steps % 2 == 0))
        return np.where(steps < 1e15, np.copysign(np.where(lower, down, up), x), x)

    return elementwise(nearer, x)


def _parallel(strict: np.ufunc, lenient: np.ufunc) -> Callable[..., Value]:
    def extreme(*values: Value, na_rm: Value = FALSE) -> Value:
        return reduce(partial(elementwise, lenient if scalar(na_rm, "na.rm") else strict), values)

    return extreme


def _summary(statistic: Callable[[np.ndarray], Any], most: float = math.inf) -> Callable[..., Value]:
    def summary(state: State, *values: Value, na_rm: Value = FALSE) -> Value:
        if not state:
            if len(values) > most:
                raise PyldaError("give one vector, and any other argument by name")
            x = np.concatenate([numbers(value).ravel() for value in values])
            if np.isnan(x).any() and not scalar(na_rm, "na.rm"):
                raise PyldaError("there are missing values, so every row would be dropped. Add na.rm = TRUE")
            x = x[~np.isnan(x)]
            state["value"] = np.array([statistic(x) if len(x) else np.nan])
        return state["value"]

    return summary


def _sd(x: np.ndarray) -> float:
    return x.std(ddof=1) if len(x) > 1 else np.nan


def _pool(values: tuple[Value, ...]) -> list[Value]:
    """Bring values to one type: text if any is, logical if all are, and otherwise numbers."""
    if all(isinstance(value, Factor) and value.kind == "logical" for value in values):
        return list(values)
    if not any(isinstance(value, Factor) and value.kind != "logical" for value in values):
        return [vector(value) for value in values]
    factors = [labels(value) for value in values]
    levels = list(dict.fromkeys(label(level) for factor in factors for level in factor.levels))
    return [recode(factor, levels)._replace(kind="text", dtype=None) for factor in factors]


def _c(*values: Value) -> Value:
    pooled: list[Any] = _pool(values)
    if isinstance(pooled[0], Factor):
        return pooled[0]._replace(codes=np.concatenate([factor.codes for factor in pooled]))
    return np.concatenate(pooled)


def _ifelse(test: Value, yes: Value, no: Value) -> Value:
    common_length(test, yes, no)
    condition, (a, b) = vector(test), _pool((yes, no))
    if isinstance(a, Factor) and isinstance(b, Factor):
        codes = np.where(np.isnan(condition), np.int8(-1), np.where(condition != 0, a.codes, b.codes))
        return a._replace(codes=codes, name="")
    return np.where(np.isnan(condition), np.nan, np.where(condition != 0, vector(a), vector(b)))


def _cbind(call: Call, *values: Value) -> Value:
    n, suffixes = common_length(*values), []
    for value, keyword, argument in zip(values, call.keywords, call.arguments, strict=False):
        own = keyword or (argument if isinstance(argument, str) else "")
        suffixes += list(value.suffixes) if isinstance(value, Matrix) else [own]
    if len(suffixes) > MAX_TERMS:
        raise PyldaError(f"there are too many columns: the limit is {MAX_TERMS:,}")
    columns = [np.atleast_2d(numbers(value).T) for value in values]
    return matrix(np.vstack([np.broadcast_to(each, (len(each), n)) for each in columns]).T, tuple(suffixes))


def _as_factor(state: State, x: Value) -> Factor:
    found = labels(x)
    if not state:
        found = in_order(found if found.kind in ("category", "ordered") else found.keeping(used_levels(found)))
        state["levels"] = found.levels
    return recode(found, state["levels"])._replace(kind="ordered" if found.kind == "ordered" else "category")


def _factor(
    state: State, x: Value, levels: Value | None = None, labels: Value | None = None, *, ordered: Value | None = None
) -> Factor:
    found = as_factor(single(x), "")
    if levels is None:
        result = _as_factor(state, found if state else found.keeping(used_levels(found)))
    else:
        wanted = entries(levels)
        if len(set(wanted)) < len(wanted):
            raise PyldaError("a level is repeated")
        # Typed numbers are floats, but the groups keep the column's own labels.
        own = {level: level for level in found.levels}
        result = recode(found, [own.get(level, level) for level in wanted], strict=False)._replace(dtype=None)
    ranked = found.kind == "ordered" if ordered is None else scalar(ordered, "ordered")
    result = result._replace(kind="ordered" if ranked else "category")
    return result if labels is None else relabel(result, labels)


def _ordered(state: State, x: Value, levels: Value | None = None, labels: Value | None = None) -> Factor:
    return _factor(state, x, levels, labels, ordered=bases.TRUE)


def _as_numeric(state: State, x: Value) -> Value:
    if not isinstance(x, Factor) or x.kind == "logical":
        return vector(x)
    if x.declared:
        return lookup(range(1, len((x := _as_factor(state, x)).levels) + 1), x)
    try:
        return lookup([float(level) for level in x.levels], x)
    except (TypeError, ValueError):
        return numbers(x)  # This raises the error that shows a value which is not a number.


def _relevel(state: State, x: Value, ref: Value) -> Factor:
    found = _as_factor(state, x)
    if found.kind == "ordered":
        raise PyldaError("an ordered factor has no reference level")
    if isinstance(ref, Factor):
        matches = recode(ref, found.levels, strict=False).codes.tolist()
    else:
        matches = [i for i in range(len(found.levels)) if i + 1 == scalar(ref, "ref")]
    if len(matches) != 1 or matches[0] < 0:
        raise PyldaError(f"ref must be a level in quotes, or its position. The levels are {listing(found.levels)}")
    return found.keeping(matches + [i for i in range(len(found.levels)) if i != matches[0]])


def _interaction(state: State, *values: Value, drop: Value = FALSE, sep: Value | None = None) -> Factor:
    common_length(*values)
    factors = [_as_factor(state.setdefault(str(i), {}), value) for i, value in enumerate(values)]
    sizes = [len(factor.levels) for factor in factors]
    if math.prod(sizes) > MAX_TERMS:
        raise PyldaError(f"there are {math.prod(sizes):,} combinations of levels: the limit is {MAX_TERMS:,}")
    codes = np.zeros(1, dtype=np.int32)
    for factor, size in zip(factors[::-1], sizes[::-1], strict=True):
        codes = np.where((codes < 0) | (factor.codes < 0), -1, codes * size + factor.codes)
    joint = "." if sep is None else "".join(map(label, entries(sep)[:1]))
    combinations = itertools.product(*(map(label, factor.levels) for factor in factors[::-1]))
    names = [joint.join(combination[::-1]) for combination in combinations]
    if len(set(names)) < len(names):
        raise PyldaError("two combinations of levels get the same name. Choose another sep")
    result = Factor(codes.astype(code_type(len(names))), names, "category")
    return result.keeping(used_levels(result)) if scalar(drop, "drop") else result


def _mathematical(operation: np.ufunc) -> Callable[..., Value]:
    return lambda x: elementwise(operation, x)


_SAME_IN_NUMPY = ("log2", "log10", "log1p", "exp", "sqrt", "abs", "floor", "sin", "cos", "tan")
FUNCTIONS: dict[str, Callable[..., Value]] = {
    "I": lambda x: x,
    "log": _log,
    **{name: _mathematical(getattr(np, name)) for name in _SAME_IN_NUMPY},
    "ceiling": _mathematical(np.ceil),
    "asin": _mathematical(np.arcsin),
    "round": _round,
    "pmin": _parallel(np.minimum, np.fmin),
    "pmax": _parallel(np.maximum, np.fmax),
    "mean": _summary(np.mean, most=1),
    "median": _summary(np.median, most=1),
    "sd": _summary(_sd, most=1),
    "min": _summary(np.min),
    "max": _summary(np.max),
    "ifelse": _ifelse,
    "c": _c,
    "cbind": _cbind,
    **{name: getattr(bases, name) for name in ("scale", "poly", "bs", "ns", "cut")},
    "factor": _factor,
    "as.factor": _as_factor,
    "ordered": _ordered,
    "as.numeric": _as_numeric,
    "relevel": _relevel,
    "interaction": _interaction,
    "is.na": lambda x: logical(is_missing(single(x))),
}
_ALIASES = {
    "C": "as.factor",
    **{f"np.{name}": name for name in ("log", "round", "mean", "median", "min", "max", *_SAME_IN_NUMPY)},
    "np.ceil": "ceiling",
    "np.arcsin": "asin",
    "np.minimum": "pmin",
    "np.maximum": "pmax",
    "np.where": "ifelse",
}


@cache
def _parameters(function: Callable[..., Value]) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(function).parameters)


def _apply(call: Call, function: Callable[..., Value], values: list[Value | None], states: States) -> Value:
    """Match arguments as R does: names first, which may be abbreviated, and then the rest in order. None is NULL."""
    parameters = _parameters(function)
    supplied: list[Any] = (
        [states.setdefault(call, {})] if "state" in parameters else [call] if "call" in parameters else []
    )
    names = [name for name in parameters if name not in ("state", "call", "values")]
    named, rest = {}, []
    for keyword, value in zip(call.keywords, values, strict=True):
        key = keyword.replace(".", "_")
        matches = [key] if key in names else [name for name in names if name.startswith(key)]
        if not keyword or function in (_c, _cbind):
            rest.append(value)
        elif len(matches) == 1 and matches[0] not in named:
            named[matches[0]] = value
        else:
            known = listing(name.replace("_", ".") for name in names) or "none"
            raise PyldaError(f"cannot use the argument {keyword!r}. The named arguments here are {known}")
    if "values" in parameters:
        supplied += [value for value in rest if value is not None]
        absent = [] if any(value is not None for value in rest) else ["x"]
    else:
        free = [name for name in names if name not in named and parameters[name].kind.name != "KEYWORD_ONLY"]
        if len(rest) > len(free):
            raise PyldaError("there are too many arguments")
        named.update(zip(free, rest, strict=False))
        absent = [
            name for name in names if named.get(name) is None and parameters[name].default is inspect.Parameter.empty
        ]
    if absent:
        raise PyldaError(f"the argument {absent[0]!r} is missing")
    return function(*supplied, **{name: value for name, value in named.items() if value is not None})


def _constant(constant: Constant) -> Value:
    if isinstance(constant.value, float):
        return np.array([constant.value])
    if isinstance(constant.value, str):
        return Factor(np.zeros(1, np.int8), [constant.value], "text", constant.value)
    return logical(np.array([bool(constant.value)]), np.array([constant.value is None]))


def function_name(call: Call) -> str:
    """The name in `FUNCTIONS` of what a call spells in any way."""
    spelled = call.function.rpartition("::")[2]
    return _ALIASES.get(spelled, spelled)


def evaluate(tree: Expression, read: Callable[[str], Value], states: States) -> Value:
    """Evaluate an expression on the variables that `read` gives.

    A call such as ``scale(x)`` replays its entry in `states`, and learns one if it has none. Numpy's floating-point
    warnings are left to the caller to silence.
    """
    if (name := name_of(tree)) is not None:
        return read(name)
    if isinstance(tree, Constant):
        return _constant(tree)
    if isinstance(tree, Chain):
        result = evaluate(tree.operands[0], read, states)
        for operator, operand in zip(tree.operators, tree.operands[1:], strict=True):
            result = _within(tree, operate, operator, result, evaluate(operand, read, states))
        return result
    assert isinstance(tree, Call)
    if tree.function in PREFIX:
        return _within(tree, PREFIX[tree.function], evaluate(tree.arguments[0], read, states))
    if tree == DOT or tree.function == "~":
        raise PyldaError(
            f"{tree.function!r} cannot be used there. For 'not', write '!'; and name each column in a call"
        )
    function = FUNCTIONS.get(function_name(tree))
    if function is None:
        raise PyldaError(
            f"A formula cannot call {tree.function!r}. Compute the values and add them to the data as a column. "
            f"The functions are {', '.join(FUNCTIONS)}"
        )
    null = Constant("NULL", None)
    values = [None if argument == null else evaluate(argument, read, states) for argument in tree.arguments]
    return _within(tree, _apply, tree, function, values, states)


def _within(tree: Expression, step: Callable[..., Value], *arguments: Any) -> Value:
    """Take a step, and say where it was if it fails."""
    try:
        return step(*arguments)
    except PyldaError as error:
        raise PyldaError(f"In {deparse(tree)[:200]}: {error}") from None
