"""`knn_bootstrap`: synthetic series, resampled from a record."""

import math
from typing import Any

import numpy as np
import pandas as pd

from pylda.design.frames import open_frame
from pylda.errors import PyldaError, check_choice, check_count
from pylda.models.arguments import read_flag, read_seed
from pylda.neighbors.rows import read_rows
from pylda.neighbors.timeline import Timeline, is_dated, read_index, timeline
from pylda.numerics.metrics import METRICS, Metric
from pylda.numerics.resampling import Pool, in_window, resample, resample_perturbed
from pylda.numerics.search import Index

MOST_VALUES = 500_000_000
# With fewer, the default k is 1, and a replicate would only replay the record.
LEAST_CANDIDATES = 4


class SyntheticSeries(pd.DataFrame):
    """What `knn_bootstrap` returns: a DataFrame that remembers its record, for `plot`.

    `_record` is the record in time order, `_seasons` and `_record_seasons` the season of each step of one replicate
    and of the record, and `_period` their number. Whatever pandas derives from it is a plain DataFrame.
    """

    _metadata = ["_record", "_record_seasons", "_seasons", "_period"]
    _record: pd.DataFrame
    _record_seasons: np.ndarray
    _seasons: np.ndarray
    _period: int


def knn_bootstrap(
    series: Any,
    length: int | None = None,
    *,
    replicates: int = 1,
    k: int | None = None,
    period: int | None = None,
    window: int = 0,
    metric: str = "mahalanobis",
    perturb: bool = False,
    seed: int | np.random.Generator | None = None,
) -> SyntheticSeries:
    """Make synthetic series by the nearest-neighbour bootstrap.

    Each step finds the `k` historical states of the same season that are nearest to the current one, draws rank j
    with probability proportional to 1/j, and emits what followed that neighbour.

    Parameters
    ----------
    series : Series, frame, vector or matrix
        The record: a row for each step, with no gaps or missing values. Dates come from its index, or from its
        one column of dates.
    length : int, optional
        The steps in each replicate; by default as many as in the record.
    replicates : int
    k : int, optional
        By default the square root of the number of candidates, rounded down.
    period : int, optional
        The steps in a seasonal cycle; 1 for none. By default a dated record follows the calendar year, and an
        undated one has no seasons.
    window : int
        Candidates may be this many steps earlier or later in the cycle.
    metric : {"mahalanobis", "standardized", "euclidean"}
        Learnt from each season's candidates.
    perturb : bool
        Add noise, scaled by the neighbours' spread, so that values can leave the record. A variable that is never
        negative stays so, and keeps its zeros.
    seed : int or numpy Generator, optional

    Returns
    -------
    DataFrame
        The record's columns, indexed by ``replicate``, from 0, and ``step``: dates from the record's first, or
        else numbers from 0.

    Examples
    --------
    >>> from pylda import dataset
    >>> synthetic = knn_bootstrap(dataset("nottem"), 1200, replicates=50, seed=1)
    >>> synthetic.shape
    (60000, 1)
    >>> str(synthetic.loc[49].index[-1].date())
    '2019-12-01'
    """
    check_choice("metric", metric, METRICS)
    replicates, window = check_count("replicates", replicates), check_count("window", window, least=0)
    perturb, rng = read_flag("perturb", perturb), read_seed(seed)
    k = None if k is None else check_count("k", k)
    if perturb and k == 1:
        raise PyldaError("perturb scales its noise by the spread of the neighbours, so k must be at least 2")
    x, columns, index = _read_record(series)
    n, p = x.shape
    length = n if length is None else check_count("length", length)
    if replicates * length * p > MOST_VALUES:
        raise PyldaError(
            f"{replicates:,} replicates of length {length:,} would hold {replicates * length * p:,} values, over the "
            f"limit of {MOST_VALUES:,}. Make them in batches"
        )
    line = timeline(index, max(n, length), period)
    if window and line.period == 1:
        raise PyldaError("window counts steps around a season, but series has no seasons: give period= as well")
    seasons = line.seasons[:length].tolist()
    pools = {season: _pool(x, line, season, window, k, metric) for season in dict.fromkeys(seasons)}
    if perturb:
        values = resample_perturbed(x, pools, seasons, replicates, rng).reshape(p, -1)
    else:
        values = x.T.take(resample(x, pools, seasons, replicates, rng).ravel(), axis=1)

    # Codes in the types that pandas would narrow them to, which saves it a copy.
    replicate, step = (np.arange(size, dtype=np.min_scalar_type(-size - 2)) for size in (replicates, length))
    rows = pd.MultiIndex(
        [pd.RangeIndex(replicates), line.labels[:length]],
        [replicate.repeat(length), np.tile(step, replicates)],
        names=["replicate", "step"],
        verify_integrity=False,
    )
    result = SyntheticSeries(values.T, rows, columns, copy=False)
    result._record = pd.DataFrame(x, index, columns)
    result._record_seasons, result._seasons, result._period = line.seasons[:n], line.seasons[:length], line.period
    return result


def _indexed_by_date(series: Any) -> Any:
    """A frame with its one column of dates, if it has that in place of an index of them, made the index."""
    table = open_frame(series, "series")
    if table is None or (table.index is not None and is_dated(table.index)):
        return series
    columns = dict(zip(table.labels, map(table.column, table.names), strict=True))
    vectors = {
        name: pd.Index(np.asarray(column), name=name) for name, column in columns.items() if np.ndim(column) == 1
    }
    dates = [index for index in map(read_index, vectors.values()) if is_dated(index)]
    if len(dates) != 1 or len(vectors) < len(columns) or any(len(v) != len(dates[0]) for v in vectors.values()):
        return series
    del vectors[dates[0].name]
    return pd.DataFrame(vectors, dates[0])


def _read_record(series: Any) -> tuple[np.ndarray, pd.Index, pd.Index]:
    """The values in time order, their columns and their index."""
    rows = read_rows(_indexed_by_date(series), "series")
    index, n = rows.index, len(rows.index)
    if n <= LEAST_CANDIDATES:
        raise PyldaError(f"series is too short: it has {n} rows, and needs at least {LEAST_CANDIDATES + 1}")
    if len(rows.complete) < n:
        incomplete = index.delete(rows.complete).to_flat_index()
        raise PyldaError(
            f"series has missing values in {rows.missing_in()}, in {len(incomplete):,} of its rows, the first at "
            f"{incomplete[:1].astype(str)[0]}. Fill them, or use an unbroken stretch"
        )
    index = read_index(index)
    order = index.argsort() if is_dated(index) and not index.is_monotonic_increasing else slice(None)
    return np.ascontiguousarray(rows.x.block()[order]), rows.columns, index[order]


def _pool(x: np.ndarray, line: Timeline, season: int, window: int, k: int | None, metric: str) -> Pool:
    successors = in_window(line.seasons[: len(x)], season, line.period, min(window, line.period))
    count, needed = len(successors), LEAST_CANDIDATES if k is None else max(k, 2)
    place = f" for step {season + 1} of the period of {line.period}" if line.period > 1 else ""
    advice = "Use a longer record" + ", or a wider window" * (line.period > 1)
    if count < needed:
        raise PyldaError(
            f"series is too short{f' for k={k}' * (k is not None)}: it has {count} candidate{'s' * (count != 1)}"
            f"{place}, and needs {needed}. {advice}"
        )
    states = x[successors - 1]
    learnt = Metric.learn(metric, states)
    if learnt.equidistant:
        raise PyldaError(
            f"series is too short for the Mahalanobis distance of {x.shape[1]} variables: its {count} candidates"
            f"{place} are all equally far apart. {advice}, or metric='standardized'"
        )
    return Pool(Index(learnt, states), successors, k or math.isqrt(count))
