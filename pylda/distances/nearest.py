"""`nearest_neighbors` and `compare_metrics`."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from pylda.core.moments import Moments
from pylda.data import MatrixLike, NewData
from pylda.display import ResultFrame
from pylda.distances.matrices import read_matrix
from pylda.distances.metrics import METRICS, Metric
from pylda.distances.ranks import nearest
from pylda.distances.search import Index
from pylda.errors import PyldaError, check_choice, check_count, warn

MOST_PAIRS = 100_000_000


def _index(data: np.ndarray, metric: str, moments: Moments | None) -> Index:
    if moments is None or metric == "euclidean":
        return Index(Metric.euclidean(data), data)
    learnt = Metric.of_sample(metric, moments)
    if learnt.name != metric:
        warn(
            f"{len(data)} rows are too few for the covariance of {data.shape[1]:,} columns, which would set them all "
            "equally far apart; metric='standardized' is used instead"
        )
    return Index(learnt, data)


def nearest_neighbors(
    data: MatrixLike, query: NewData | None = None, k: int | None = None, metric: str = "mahalanobis"
) -> ResultFrame:
    """Find the rows of `data` that are nearest to each query. The search is exact.

    Parameters
    ----------
    data : frame, matrix or vector
        Numeric columns. A row with a missing value is nobody's neighbour, and brings a warning.
    query : frame, matrix or one case, optional
        Columns are matched by name where both sides have names. By default each row of `data` is a query, and is
        not its own neighbour.
    k : int, optional
        By default the square root of the number of rows, rounded down.
    metric : {"mahalanobis", "standardized", "euclidean"}
        The first two use the covariance, or the standard deviations, of `data`.

    Returns
    -------
    DataFrame
        `k` rows for each query: its index label ``query``, the ``rank`` from 1, the index label of the ``neighbor``
        and the ``distance``. At a tie the earlier row of `data` comes first. A query with a missing value has
        missing neighbours.

    Examples
    --------
    >>> from pylda import dataset
    >>> cars = dataset("mpg")[["displ", "hwy"]]
    >>> nearest_neighbors(cars, {"displ": 6.0, "hwy": 25}, k=2).round(3)
       query  rank  neighbor  distance
    0      0     1        23     0.233
    1      0     2        26     0.241
    """
    check_choice("metric", metric, METRICS)
    rows = read_matrix(data, "data")
    usable = rows.usable(least=2).block()
    queries = rows if query is None else rows.read_like(query, "query")
    n, m = len(rows.complete), len(queries.index)
    k = math.isqrt(n) if k is None else check_count("k", k, most=n - (query is None))
    if m * k > MOST_PAIRS:
        raise PyldaError(
            f"{m:,} queries with k={k:,} would give {m * k:,} rows, over the limit of {MOST_PAIRS:,}. "
            "Give a smaller k, or the queries in batches"
        )
    if dropped := len(rows.index) - n:
        warn(f"{dropped:,} of the rows of data cannot be neighbours, for missing values in {rows.missing_in()}")

    index = _index(usable, metric, None if metric == "euclidean" else rows.moments())
    positions, distances = nearest(index, queries.usable().block(), k + (query is None))
    if query is None:
        # A row with more than k earlier copies is not on its own list, and loses the last place instead.
        own = positions == np.arange(n)[:, None]
        own[:, -1] |= ~own.any(axis=1)
        positions, distances = positions[~own].reshape(n, k), distances[~own].reshape(n, k)
    labels = rows.index.to_flat_index()
    labels = labels[rows.complete] if dropped else labels
    if len(queries.complete) == m:
        neighbours = labels.take(positions.ravel())
    else:
        # pd.array makes whole numbers nullable, where a plain column would turn them into floats.
        neighbours = pd.array(labels.to_numpy() if labels.dtype.kind in "iub" else labels.array)
        neighbours = neighbours.take(queries.spread(positions, -1).ravel(), allow_fill=True)
    columns = {
        "query": queries.index.to_flat_index().repeat(k),
        "rank": np.tile(np.arange(1, k + 1), m),
        "neighbor": neighbours,
        "distance": queries.spread(distances, np.nan).ravel(),
    }
    return ResultFrame(columns, copy=False)


class Compared(NamedTuple):
    """The data of a comparison, row for row, and its query on the same columns."""

    points: pd.DataFrame
    query: pd.Series


class MetricComparison(ResultFrame):
    """What `compare_metrics` returns: a DataFrame that remembers what it `compared`, for `plot`.

    A frame derived from it does not.
    """

    _metadata = ["compared"]
    compared: Compared


def compare_metrics(data: MatrixLike, query: NewData) -> MetricComparison:
    """Give every row's distance from one query, and its rank, under each of the three metrics.

    Parameters
    ----------
    data : frame or matrix
    query : dict, Series, vector, or a frame of one row

    Returns
    -------
    DataFrame
        On the index of `data`: the distances ``euclidean``, ``standardized`` and ``mahalanobis``, then
        ``euclidean_rank`` and so on, as `nearest_neighbors` ranks them. A row with a missing value has neither.

    Examples
    --------
    >>> from pylda import dataset
    >>> cars = dataset("mpg")[["displ", "hwy"]]
    >>> compare_metrics(cars, {"displ": 6.0, "hwy": 25}).filter(like="rank").head(2)
       euclidean_rank  standardized_rank  mahalanobis_rank
    0             122                215               195
    1             123                216               196
    """
    rows = read_matrix(data, "data")
    usable = rows.usable(least=2).block()
    case = rows.read_like(query, "query")
    if len(case.index) != 1:
        raise PyldaError(f"query must be one case, not {len(case.index):,}; nearest_neighbors takes several")
    if not len(case.complete):
        raise PyldaError(f"query has missing values in {case.missing_in()}")
    n, point = len(rows.complete), case.x.block()
    distances, ranks, moments = {}, {}, rows.moments()
    for metric in METRICS:
        order, found = nearest(_index(usable, metric, moments), point, n)
        rank = np.empty(n, np.int64)
        rank[order[0]] = np.arange(1, n + 1)
        distances[metric] = rows.spread(found[0, rank - 1], np.nan)
        rank = rows.spread(rank, 0)
        ranks[f"{metric}_rank"] = rank if len(rank) == n else pd.arrays.IntegerArray(rank, rank == 0)
    result = MetricComparison(distances | ranks, rows.index.view(), copy=False)
    points = pd.DataFrame(rows.x.block(), rows.index.view(), rows.columns.view(), copy=False)
    result.compared = Compared(points, pd.Series(point[0], rows.columns.view(), name=case.index[0]))
    return result
