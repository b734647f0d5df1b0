"""The stratified splits of caret, caTools and rsample. Each has its own strata, and visits them in its own order."""

import math

import numpy as np

from pylda.core.moments import group_rows
from pylda.errors import PyldaError
from pylda.formula.bases import interval_names
from pylda.inputs.factors import Factor, collation, label, used_levels
from pylda.rng.sampling import without_replacement
from pylda.rng.stream import Stream


def caret_partitions(stream: Stream, y: Factor, p: float, times: int, groups: int) -> list[np.ndarray]:
    """The share `p` of each stratum, rounded up, `times` over."""
    if y.kind == "number":
        y = _by_quantiles(y, max(groups, 2))
    elif len(used_levels(y)) < len(y.levels):
        y = _sorted_as_text(y)  # An unused level makes caret forget the declared order.
    strata = rows_by_code(y.codes)
    return [
        np.sort(
            np.concatenate(
                [rows if len(rows) == 1 else _some(stream, rows, math.ceil(len(rows) * p)) for rows in strata]
            )
        )
        for _ in range(times)
    ]


def caret_folds(stream: Stream, y: Factor, k: int) -> np.ndarray:
    """Each row's fold. Every stratum fills the folds evenly, and its spare rows go to folds chosen at random."""
    n = len(y.codes)
    if y.kind == "number":
        y = _by_quantiles(y, min(max(n // k, 2), 5))
    if k >= n:
        return np.arange(n)
    fold = np.empty(n, np.int64)
    for rows in rows_by_code(_sorted_as_text(y).codes):
        each, spare = divmod(len(rows), k)
        folds = np.concatenate([np.tile(np.arange(k), each), without_replacement(stream, k, spare)])
        fold[rows] = _some(stream, folds, len(folds)) if each else folds
    return fold


def catools_split(stream: Stream, y: Factor, ratio: float) -> np.ndarray:
    """A mask of the rows with the least uniforms in each stratum. A `ratio` of 1 or more is a number of rows."""
    n = len(y.codes)
    chosen = np.zeros(n, bool)

    def choose(rows: np.ndarray, count: int) -> None:
        uniforms, count = stream.uniforms(len(rows)), max(count, 1)
        cut = np.partition(uniforms, count - 1)[count - 1]
        least = uniforms < cut
        least[(uniforms == cut).nonzero()[0][: count - np.count_nonzero(least)]] = True  # Earlier rows win ties.
        chosen[rows] = least

    strata = sorted(rows_by_code(y.codes), key=lambda rows: rows[0])
    if len(strata) == 1 or 2 * len(strata) > n:
        choose(np.arange(n), int(ratio if ratio >= 1 else ratio * n))
        return chosen
    for rows in strata:
        choose(rows, round(len(rows) * (ratio / n if ratio >= 1 else ratio)))
    if ratio >= 1 and (excess := int(chosen.sum() - ratio)):
        rows = (chosen if excess > 0 else ~chosen).nonzero()[0]
        chosen[_some(stream, rows, abs(excess))] = excess < 0
    return chosen


def rsample_training(stream: Stream, y: Factor, prop: float, breaks: int, pool: float) -> np.ndarray:
    """The share `prop` of each stratum, rounded down. Rows of a rare level are first dealt among the other levels."""
    n = len(y.codes)
    if y.kind == "number" and len(y.levels) > 5:
        breaks = min(breaks, n // 20)
        codes = _by_quantiles(y, breaks + 1).codes if breaks > 1 else np.zeros(n, np.int8)
    else:
        y = _sorted_as_text(y)
        counts = np.bincount(y.codes)
        common = (counts / n >= pool).nonzero()[0]
        codes = y.codes.copy() if len(common) else np.zeros(n, np.int8)
        if len(common):
            rare = ~np.isin(codes, common)
            codes[rare] = common[stream.below(len(common), int(rare.sum()))]
    return np.concatenate([np.sort(_some(stream, rows, int(len(rows) * prop))) for rows in rows_by_code(codes)])


def _some(stream: Stream, items: np.ndarray, size: int) -> np.ndarray:
    return items[without_replacement(stream, len(items), size)]


def rows_by_code(codes: np.ndarray) -> list[np.ndarray]:
    """The rows that have each code, for the codes that some row has."""
    return [rows for rows in group_rows(codes, int(codes.max()) + 1) if len(rows)]


def _sorted_as_text(y: Factor) -> Factor:
    """Put the levels in the order of their labels, whatever order was declared."""
    return y.keeping(sorted(range(len(y.levels)), key=lambda code: collation(label(y.levels[code]))))


def _by_quantiles(y: Factor, count: int) -> Factor:
    """Cut numbers at `count` evenly spaced quantiles, from the least to the greatest."""
    values = np.array(y.levels, float)
    if len(values) < 2 or not np.isfinite(values).all():
        raise PyldaError(f"{y.name!r} must have at least two different numbers, all finite, to be cut at its quantiles")
    ordered = np.repeat(values, np.bincount(y.codes))
    # numpy's quantile interpolates by another formula, whose rounding can move a row across a cut.
    place = 1 + (len(ordered) - 1) * np.linspace(0, 1, count)
    low, high, part = ordered[np.floor(place).astype(int) - 1], ordered[np.ceil(place).astype(int) - 1], place % 1
    ends = np.unique(np.where(low == high, low, (1 - part) * low + part * high))
    return y.mapped(np.maximum(ends.searchsorted(values) - 1, 0), interval_names(ends, 3, True, True))
