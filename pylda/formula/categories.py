"""R's functions that make a factor, or take one apart.

Those with a `state` keep in it the levels of the fitted rows, so that new rows are coded in the same way.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import TypedDict

import numpy as np

from pylda.core.decision import code_type
from pylda.errors import PyldaError, listing
from pylda.formula.bases import FALSE, TRUE, entries, relabel
from pylda.formula.terms import MAX_TERMS
from pylda.inputs.factors import Factor, as_factor, in_order, recode, used_levels
from pylda.inputs.labels import label, match_labels
from pylda.inputs.values import Value, common_length, labels, lookup, numbers, scalar, single, vector


class Levels(TypedDict, total=False):
    levels: list[Hashable]


class Crossed(TypedDict, total=False):
    factors: list[Levels]


def to_factor(state: Levels, x: Value) -> Factor:
    """R's ``as.factor``."""
    found = labels(x)
    if not state:
        found = in_order(found if found.kind in ("category", "ordered") else found.keeping(used_levels(found)))
        state["levels"] = found.levels
    return recode(found, state["levels"], strict=False)._replace(
        kind="ordered" if found.kind == "ordered" else "category"
    )


def factor(
    state: Levels, x: Value, levels: Value | None = None, labels: Value | None = None, *, ordered: Value | None = None
) -> Factor:
    found = as_factor(single(x), "")
    if levels is None:
        result = to_factor(state, found if state else found.keeping(used_levels(found)))
    else:
        wanted = entries(levels)
        if len(set(wanted)) < len(wanted):
            raise PyldaError("a level is repeated")
        # Typed numbers are floats, but the groups keep the column's own labels.
        positions = match_labels(wanted, found.levels)
        own = [
            level if position < 0 or isinstance(level, str) else found.levels[position]
            for level, position in zip(wanted, positions, strict=True)
        ]
        result = recode(found, own, strict=False)._replace(dtype=None)
    ranked = found.kind == "ordered" if ordered is None else scalar(ordered, "ordered")
    result = result._replace(kind="ordered" if ranked else "category")
    if labels is None:
        return result
    if len(stems := entries(labels)) == 1 and (count := len(result.levels)) > 1:  # R numbers a single label.
        return result._replace(levels=[f"{label(stems[0])}{i + 1}" for i in range(count)], dtype=None)
    return relabel(result, labels)


def ordered(state: Levels, x: Value, levels: Value | None = None, labels: Value | None = None) -> Factor:
    return factor(state, x, levels, labels, ordered=TRUE)


def as_numeric(state: Levels, x: Value) -> Value:
    """A categorical's codes, from 1, or the numbers that text spells."""
    if not isinstance(x, Factor) or x.kind == "logical":
        return vector(x)
    if x.declared:
        return lookup(range(1, len((x := to_factor(state, x)).levels) + 1), x)
    try:
        return lookup([float(level) for level in x.levels], x)
    except (TypeError, ValueError):
        return numbers(x)  # This raises the error that shows a value which is not a number.


def relevel(state: Levels, x: Value, ref: Value) -> Factor:
    found = to_factor(state, x)
    if found.kind == "ordered":
        raise PyldaError("an ordered factor has no reference level")
    if isinstance(ref, Factor):
        matches = recode(ref, found.levels, strict=False).codes.tolist()
    else:
        matches = [i for i in range(len(found.levels)) if i + 1 == scalar(ref, "ref")]
    if len(matches) != 1 or matches[0] < 0:
        raise PyldaError(f"ref must be a level in quotes, or its position. The levels are {listing(found.levels)}")
    return found.keeping(matches + [i for i in range(len(found.levels)) if i != matches[0]])


def as_integer(state: Levels, x: Value) -> Value:
    whole = np.trunc(vector(as_numeric(state, x)))
    return whole.astype(np.int64) if (abs(whole) <= 2**53).all() else whole


def _text_of(level: Hashable) -> str:
    # A column may be integers in the fitted rows and floats in new ones, so whole numbers have one spelling.
    if isinstance(level, float) and level.is_integer() and abs(level) <= 2**53:
        return str(int(level))
    return label(level)


def as_character(x: Value) -> Factor:
    found = labels(x)
    found = found.keeping(used_levels(found))
    return recode(found, list(dict.fromkeys(map(_text_of, found.levels))))._replace(kind="text", name="", dtype=None)


def _combinations(factors: list[Factor], name: Callable[[tuple[str, ...]], str]) -> Factor:
    """A level for each combination of the factors' levels, with the last factor's varying fastest."""
    common_length(*factors)
    if (count := math.prod(len(each.levels) for each in factors)) > MAX_TERMS:
        raise PyldaError(f"there are {count:,} combinations of levels: the limit is {MAX_TERMS:,}")
    codes = np.zeros(1, dtype=np.int32)
    for each in factors:
        codes = np.where((codes < 0) | (each.codes < 0), -1, codes * len(each.levels) + each.codes)
    names = list(map(name, itertools.product(*(map(label, each.levels) for each in factors))))
    if len(set(names)) < len(names):
        raise PyldaError("two combinations of levels get the same name. Use interaction() with another sep")
    return Factor(codes.astype(code_type(count)), names, "category")


def _each_as_factor(state: Crossed, values: Sequence[Value]) -> list[Factor]:
    return list(map(to_factor, state.setdefault("factors", [{} for _ in values]), values))


def interaction(state: Crossed, *values: Value, drop: Value = FALSE, sep: Value | None = None) -> Factor:
    joint = "." if sep is None else "".join(map(label, entries(sep)[:1]))
    result = _combinations(_each_as_factor(state, values)[::-1], lambda parts: joint.join(parts[::-1]))
    return result.keeping(used_levels(result)) if scalar(drop, "drop") else result


def cross(state: Crossed, *values: Value) -> Factor:
    """R's ``a:b`` of factors. Unlike in `interaction`, the first factor's levels vary slowest."""
    return _combinations(_each_as_factor(state, values), ":".join)
