"""Evaluate an expression with R's meaning. Only the functions in this table can be called, and nothing is `eval`ed."""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial, reduce
from typing import NamedTuple, ParamSpec, TypeAlias, TypedDict, TypeVar, cast

import numpy as np

from pylda.errors import PyldaError, listing
from pylda.formula import bases, categories
from pylda.formula.bases import FALSE, TRUE, State
from pylda.formula.operators import PREFIX, RELATIONS, compare_chain, operate, pick_columns
from pylda.formula.syntax import (
    DOT,
    EMPTY,
    INDEXING,
    Call,
    Chain,
    Constant,
    Expression,
    Selection,
    deparse,
    name_of,
    names_in,
)
from pylda.formula.terms import MAX_TERMS
from pylda.inputs.factors import Factor, logical, recode
from pylda.inputs.labels import label
from pylda.inputs.values import (
    Matrix,
    Value,
    common_length,
    elementwise,
    is_float32,
    is_labels,
    is_missing,
    is_whole,
    labels,
    matrix,
    numbers,
    rows_of,
    scalar,
    single,
    vector,
)

Arguments = ParamSpec("Arguments")
T = TypeVar("T")
States: TypeAlias = dict[Expression, State]


class IgnoringGaps(dict[Expression, State]):
    """The states of a fit to rows with gaps, for which ``mean(x)`` and its like have ``na.rm = TRUE``."""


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


class Statistic(TypedDict, total=False):
    value: float


def _summary(statistic: Callable[[np.ndarray], float], most: float = math.inf) -> Callable[..., Value]:
    def summary(state: Statistic, *values: Value, na_rm: Value = FALSE) -> Value:
        if not state:
            if len(values) > most:
                raise PyldaError("give one vector, and any other argument by name")
            x = np.concatenate([numbers(value).ravel() for value in values])
            if np.isnan(x).any() and not scalar(na_rm, "na.rm"):
                raise PyldaError("there are missing values, so every row would be dropped. Add na.rm = TRUE")
            x = x[~np.isnan(x)]
            state["value"] = float(statistic(x)) if len(x) else np.nan
        return np.array([state["value"]])

    return summary


def _sd(x: np.ndarray) -> float:
    return x.std(ddof=1) if len(x) > 1 else np.nan


def _pool(values: tuple[Value, ...]) -> list[Value]:
    """Bring values to one type: text if any is, logical if all are, and otherwise numbers."""
    if all(isinstance(value, Factor) and value.kind == "logical" for value in values):
        return list(values)
    if not any(map(is_labels, values)):
        return [vector(value) for value in values]
    factors = [labels(value) for value in values]
    levels = list(dict.fromkeys(label(level) for factor in factors for level in factor.levels))
    return [recode(factor, levels)._replace(kind="text", dtype=None) for factor in factors]


def _is_exact(value: Value) -> bool:
    return isinstance(value, np.ndarray) and bool(((value % 1 == 0) & (abs(value) <= 2**53)).all())


def _c(*values: Value) -> Value:
    # Typed numbers are floats unless they are too large for that, so beside such a one they must be integers too.
    if any(map(is_whole, values)) and all(is_whole(x) or _is_exact(x) for x in values):
        return np.concatenate([rows_of(value).astype(np.int64) for value in values])
    pooled = _pool(values)
    joined = np.concatenate(list(map(rows_of, pooled)))
    return pooled[0]._replace(codes=joined) if isinstance(pooled[0], Factor) else joined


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


def _mathematical(operation: np.ufunc) -> Callable[..., Value]:
    return lambda x: elementwise(operation, x)


def _as_matrix(x: Value) -> Value:
    return numbers(x) if is_labels(x) else x


def _unless_raw(call: Call, as_labels: bool) -> bool:
    return dict(zip(call.keywords, call.arguments, strict=True)).get("raw") not in (Constant("TRUE", True), "T", "True")


def _unless_breaks_are_listed(call: Call, as_labels: bool) -> bool:
    if len(call.arguments) < 2:
        return True
    breaks = dict(zip(call.keywords, call.arguments, strict=True)).get("breaks", call.arguments[1])
    return not (isinstance(breaks, Call) and breaks.function == "c" and len(breaks.arguments) > 1)


def _if_codes_matter(call: Call, as_labels: bool) -> bool:
    """A factor's levels come from all the rows. That shows in its codes, and in new names given in their order."""
    return not as_labels or ("levels" not in call.keywords and any(key.startswith("la") for key in call.keywords))


def _if_given_a_factor(call: Call, as_labels: bool) -> bool:
    def is_no_factor(tree: Expression) -> bool:
        if isinstance(tree, Chain):
            return ":" not in tree.operators
        return isinstance(tree, Call) and function_name(tree) == "as.character"

    return not all(map(is_no_factor, call.arguments))


class Function(NamedTuple):
    """A function that a formula can call.

    Attributes
    ----------
    compute : callable
        If its first parameter is ``state``, it gets a dict in which to keep what it learns from the fitted rows.
        That parameter's type, a TypedDict of numbers, arrays and lists of labels, declares what is saved.
    learns : bool or callable
        Whether a call's value in one row depends on the other rows. A callable is given the call, and whether only
        the labels of the result are used.
    reads_labels : bool
        Whether it uses only the labels of its arguments, and not their codes.
    """

    compute: Callable[..., Value]
    learns: bool | Callable[[Call, bool], bool] = False
    reads_labels: bool = False


_SAME_IN_NUMPY = ("log2", "log10", "log1p", "exp", "sqrt", "abs", "floor", "sin", "cos", "tan")
FUNCTIONS: dict[str, Function] = {
    "I": Function(lambda x: x),
    "log": Function(_log),
    **{name: Function(_mathematical(getattr(np, name))) for name in _SAME_IN_NUMPY},
    "ceiling": Function(_mathematical(np.ceil)),
    "asin": Function(_mathematical(np.arcsin)),
    "round": Function(_round),
    "pmin": Function(_parallel(np.minimum, np.fmin)),
    "pmax": Function(_parallel(np.maximum, np.fmax)),
    "mean": Function(_summary(np.mean, most=1), learns=True),
    "median": Function(_summary(np.median, most=1), learns=True),
    "sd": Function(_summary(_sd, most=1), learns=True),
    "min": Function(_summary(np.min), learns=True),
    "max": Function(_summary(np.max), learns=True),
    "ifelse": Function(_ifelse),
    "c": Function(_c),
    "cbind": Function(_cbind),
    "scale": Function(bases.scale, learns=True),
    "poly": Function(bases.poly, _unless_raw),
    "bs": Function(bases.bs, learns=True),
    "ns": Function(bases.ns, learns=True),
    "cut": Function(bases.cut, _unless_breaks_are_listed),
    "factor": Function(categories.factor, _if_codes_matter, reads_labels=True),
    "as.factor": Function(categories.to_factor, _if_codes_matter, reads_labels=True),
    "ordered": Function(categories.ordered, _if_codes_matter, reads_labels=True),
    "relevel": Function(categories.relevel, _if_codes_matter, reads_labels=True),
    "interaction": Function(categories.interaction, _if_codes_matter, reads_labels=True),
    "as.numeric": Function(categories.as_numeric, _if_given_a_factor),
    "as.integer": Function(categories.as_integer, _if_given_a_factor),
    "as.character": Function(categories.as_character, reads_labels=True),
    "as.matrix": Function(_as_matrix),
    "is.na": Function(lambda x: logical(is_missing(single(x)))),
}
_ALIASES = {
    "C": "as.factor",
    "as.double": "as.numeric",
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


def match_arguments(call: Call, values: Sequence[T | None]) -> tuple[list[T], dict[str, T]]:
    """Match arguments as R does: names first, which may be abbreviated, and then the rest in order. None is NULL.

    Returns what goes to the function's ``*values``, and the other arguments by the names of its parameters.
    """
    function = FUNCTIONS[function_name(call)].compute
    parameters = _parameters(function)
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
        unnamed = [value for value in rest if value is not None]
        absent = [] if unnamed else ["x"]
    else:
        unnamed = []
        free = [name for name in names if name not in named and parameters[name].kind.name != "KEYWORD_ONLY"]
        if len(rest) > len(free):
            raise PyldaError("there are too many arguments")
        named.update(zip(free, rest, strict=False))
        absent = [
            name for name in names if named.get(name) is None and parameters[name].default is inspect.Parameter.empty
        ]
    if absent:
        raise PyldaError(f"the argument {absent[0]!r} is missing")
    return unnamed, {name: value for name, value in named.items() if value is not None}


def _apply(call: Call, function: Callable[..., Value], values: list[Value | None], states: States) -> Value:
    unnamed, named = match_arguments(call, values)
    parameters = _parameters(function)
    if "state" in parameters:
        if "na_rm" in parameters and isinstance(states, IgnoringGaps):
            named["na_rm"] = TRUE
        return function(states.setdefault(call, {}), *unnamed, **named)
    return function(call, *unnamed, **named) if "call" in parameters else function(*unnamed, **named)


def _constant(constant: Constant) -> Value:
    if type(constant.value) in (float, int):
        return np.array([constant.value])
    if isinstance(constant.value, str):
        return Factor(np.zeros(1, np.int8), [constant.value], "text", constant.value)
    return logical(np.array([bool(constant.value)]), np.array([constant.value is None]))


def function_name(call: Call) -> str:
    """The name in `FUNCTIONS` of what a call spells in any way."""
    spelled = call.function.rpartition("::")[2]
    return _ALIASES.get(spelled, spelled)


def reads_labels(tree: Expression) -> bool:
    """Whether an expression is a name, or a call such as ``factor(k)`` that keeps its argument's labels."""
    function = FUNCTIONS.get(function_name(tree)) if isinstance(tree, Call) else None
    return function.reads_labels if function else name_of(tree) is not None


def evaluate(tree: Expression, read: Callable[[str], Value], states: States) -> Value:
    """Evaluate an expression on the variables that `read` gives.

    A call such as ``scale(x)`` replays its entry in `states`, and learns one if it has none. Numpy's floating-point
    warnings are left to the caller to silence.
    """
    if isinstance(tree, str):
        return read(tree)
    if (name := name_of(tree)) is not None:
        return read(name)
    if isinstance(tree, Constant):
        return _constant(tree)
    if isinstance(tree, Selection):
        columns = [_within(tree, vector, read(name)) for name in tree.variables]
        _within(tree, common_length, *columns)
        return Matrix(np.array(columns).T, tree.columns)
    if isinstance(tree, Chain):
        return _evaluate_chain(tree, read, states)
    if tree.function in INDEXING:
        return _evaluate_index(tree, read, states)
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
    return _within(tree, _apply, tree, function.compute, values, states)


def _evaluate_chain(tree: Chain, read: Callable[[str], Value], states: States) -> Value:
    if tree.operators[0] in RELATIONS:
        sides = [_at_own_precision(operand, read, states) for operand in tree.operands]
        return _within(tree, compare_chain, tree.operators, sides)
    if tree.operators[0] == ":":
        parts = [evaluate(operand, read, states) for operand in tree.operands]
        if any(isinstance(part, Factor) for part in parts):
            return _within(tree, categories.cross, cast(categories.Crossed, states.setdefault(tree, {})), *parts)
    result = evaluate(tree.operands[0], read, states)
    for operator, operand in zip(tree.operators, tree.operands[1:], strict=True):
        result = _within(tree, operate, operator, result, evaluate(operand, read, states))
    return result


def _at_own_precision(tree: Expression, read: Callable[[str], Value], states: States) -> Value:
    """Evaluate one side of a comparison. What is computed from float32 alone has no more digits than float32."""
    value, names = evaluate(tree, read, states), list(names_in(tree))
    if isinstance(value, np.ndarray) and names and all(is_float32(read(name)) for name in names):
        return value.astype(np.float32, copy=False)
    return value


def split_index(tree: Call) -> tuple[str, Expression]:
    """The variable that ``d[, j]``, ``d[j]`` or ``d[[j]]`` indexes, and the expression for its columns."""
    name, *indexes = tree.arguments
    if len(indexes) == 2 and indexes[0] != EMPTY:
        raise PyldaError(
            f"In {deparse(tree)[:200]}: a formula can index columns, but not rows. Leave the place before the comma "
            "empty, and choose the rows with subset"
        )
    return str(name), indexes[-1]


def evaluate_columns(tree: Call, names: tuple[str, ...], read: Callable[[str], Value], states: States) -> list[int]:
    """The positions, from 0, of those of `names` that some indexing picks."""
    index = split_index(tree)[1]
    if index == EMPTY:
        return list(range(len(names)))
    return _within(tree, pick_columns, evaluate(index, read, states), names)


def _evaluate_index(tree: Call, read: Callable[[str], Value], states: States) -> Value:
    """Columns of a matrix. Those of a frame have become a `Selection` by now."""
    name, _ = split_index(tree)
    whole = read(name)
    if not isinstance(whole, Matrix) or len(tree.arguments) < 3:
        raise PyldaError(
            f"In {deparse(tree)[:200]}: a formula can index only the columns of a frame or a matrix, as in "
            f"{name}[, 1]. To choose rows, use subset"
        )
    positions = evaluate_columns(tree, whole.suffixes, read, states)
    numbered = whole.suffixes == tuple(str(j + 1) for j in range(len(whole.suffixes)))
    return matrix(whole.numbers[:, positions], () if numbered else tuple(whole.suffixes[j] for j in positions))


def _within(
    tree: Expression, step: Callable[Arguments, T], *arguments: Arguments.args, **options: Arguments.kwargs
) -> T:
    """Take a step, and say where it was if it fails."""
    try:
        return step(*arguments, **options)
    except PyldaError as error:
        raise PyldaError(f"In {deparse(tree)[:200]}: {error}") from None


def learning_calls(tree: Expression, as_labels: bool = True) -> Iterator[Expression]:
    """The outermost parts of an expression whose value in one row depends on the other rows.

    A factor's levels do, but that is harmless if only its labels are used, which is what `as_labels` says.

    Examples
    --------
    >>> from pylda.formula.syntax import parse
    >>> [deparse(call) for call in learning_calls(parse("log(x - mean(x)) * (factor(k) == 2)"))]
    ['mean(x)']
    """
    branches: tuple[Expression, ...] = ()
    if isinstance(tree, Chain):
        # With a typed number at one end, a:b is a sequence. Otherwise it may join factors.
        joins = tree.operators[0] == ":" and not any(isinstance(operand, Constant) for operand in tree.operands)
        learns = joins and not as_labels
        branches, as_labels = tree.operands, joins or set(tree.operators) <= {"==", "!=", "%in%"}
    elif isinstance(tree, Call):
        function = FUNCTIONS.get(function_name(tree), FUNCTIONS["I"])
        learns = function.learns(tree, as_labels) if callable(function.learns) else function.learns
        branches = tree.arguments
        as_labels = (as_labels and tree.function == "(") or function.reads_labels
    if branches and learns:
        yield tree
    else:
        for branch in branches:
            yield from learning_calls(branch, as_labels)
