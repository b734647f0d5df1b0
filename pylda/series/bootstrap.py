"""`knn_bootstrap`: synthetic series, resampled from a record."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from pylda.core.columns import Columns
from pylda.data import MatrixLike
from pylda.display import ResultFrame
from pylda.distances.matrices import read_matrix
from pylda.distances.metrics import METRICS, Metric
from pylda.distances.search import Index
from pylda.errors import PyldaError, check_choice, check_count, counted
from pylda.inputs.arguments import read_flag, read_seed
from pylda.inputs.frames import open_frame
from pylda.series.resampling import Pool, in_window, resample, resample_perturbed
from pylda.series.timeline import Timeline, is_dated, read_index, timeline

MOST_VALUES = 500_000_000
# With fewer, the default k is 1, and a replicate would only replay the record.
LEAST_CANDIDATES = 4


class Resampled(NamedTuple):
    """A record in time order, the season of each of its steps and of each step of a replicate, and their number."""

    record: pd.DataFrame
    record_seasons: np.ndarray
    seasons: np.ndarray
    period: int


class SyntheticSeries(ResultFrame):
    """What `knn_bootstrap` returns: a DataFrame that remembers what it `resampled`, for `plot`.

    A frame derived from it does not.
    """

    _metadata = ["resampled"]
    resampled: Resampled


def knn_bootstrap(
    series: MatrixLike,
    length: int | None = None,
    *,
    replicates: int = 1,
    k: int | None = None,
    period: int | None = None,
    window: int | None = None,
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
    window : int, optional
        Candidates may be this many steps earlier or later in the cycle. By default a week, in a yearly cycle: 7 for
        daily steps, 1 for weekly ones and 0 for longer ones. In any other cycle, 0.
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
    replicates = check_count("replicates", replicates)
    perturb, rng = read_flag("perturb", perturb), read_seed(seed)
    k = None if k is None else check_count("k", k)
    if perturb and k == 1:
        raise PyldaError("perturb scales its noise by the spread of the neighbours, so k must be at least 2")
    record, columns, index = _read_record(series)
    x, (n, p) = np.ascontiguousarray(record.block()), record.shape
    length = n if length is None else check_count("length", length)
    if replicates * length * p > MOST_VALUES:
        raise PyldaError(
            f"{replicates:,} replicates of length {length:,} would hold {replicates * length * p:,} values, over the "
            f"limit of {MOST_VALUES:,}. Make them in batches"
        )
    line = timeline(index, max(n, length), period)
    window = line.window if window is None else check_count("window", window, least=0)
    if window and line.period == 1:
        raise PyldaError("window counts steps around a season, but series has no seasons: give period= as well")
    seasons = line.seasons[:length].tolist()
    pools = {season: _pool(record, line, season, window, k, metric) for season in dict.fromkeys(seasons)}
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
    result.resampled = Resampled(pd.DataFrame(x, index, columns), line.seasons[:n], line.seasons[:length], line.period)
    return result


def _indexed_by_date(series: MatrixLike) -> MatrixLike:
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


def _read_record(series: MatrixLike) -> tuple[Columns, pd.Index, pd.Index]:
    """The values in time order, their columns and their index."""
    rows = read_matrix(_indexed_by_date(series), "series")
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
    if is_dated(index) and not index.is_monotonic_increasing:
        order = index.argsort()
        return rows.x.take(order), rows.columns, index[order]
    return rows.x, rows.columns, index


def _pool(record: Columns, line: Timeline, season: int, window: int, k: int | None, metric: str) -> Pool:
    successors = in_window(line.seasons[: record.shape[0]], season, line.period, min(window, line.period))
    count, needed = len(successors), LEAST_CANDIDATES if k is None else max(k, 2)
    if count < needed:
        for_k = "" if k is None else f" for k={k}"
        place = f" for step {season + 1} of the period of {line.period}" if line.period > 1 else ""
        advice = "Use a longer record, or a wider window" if line.period > 1 else "Use a longer record"
        raise PyldaError(
            f"series is too short{for_k}: it has {counted(count, 'candidate')}{place}, and needs {needed}. {advice}"
        )
    states = record.take(successors - 1)
    return Pool(Index(Metric.learn(metric, states), states.block()), successors, k or math.isqrt(count))
