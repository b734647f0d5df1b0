import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from pylda.core.columns import Columns
from pylda.distances import search
from pylda.distances.metrics import METRICS, Metric
from pylda.distances.ranks import nearest, tied_ranks
from pylda.distances.search import Index


@pytest.fixture(params=["tree", "products"], autouse=True)
def route(request, monkeypatch):
    monkeypatch.setattr(search, "tree_is_faster", lambda *sizes: request.param == "tree")


def index_of(x, metric="euclidean"):
    return Index(Metric.learn(metric, Columns.of(x)), x)


def by_cdist(x, queries, k, metric="euclidean"):
    options = {
        "euclidean": {},
        "standardized": {"metric": "seuclidean", "V": x.var(axis=0, ddof=1)},
        "mahalanobis": {"metric": "mahalanobis", "VI": np.linalg.pinv(np.atleast_2d(np.cov(x.T)))},
    }
    distances = cdist(queries, x, **options[metric])
    positions = distances.argsort(axis=1, kind="stable")[:, :k]
    return positions, np.take_along_axis(distances, positions, axis=1)


def assert_same(found, expected, rtol=1e-9):
    np.testing.assert_array_equal(found[0], expected[0])
    np.testing.assert_allclose(found[1], expected[1], rtol=rtol)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("p", "k"), [(1, 1), (3, 7), (6, 40), (30, 3), (2, 701)])
def test_equals_cdist(metric, p, k):
    rng = np.random.default_rng(p)
    rows = rng.normal(size=(821, p)) @ rng.normal(size=(p, p)) + 50
    x, queries = rows[:701], rows[701:]
    assert_same(nearest(index_of(x, metric), queries, k), by_cdist(x, queries, k, metric))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("values", "k"), [(3, 5), (7, 1), (7, 12), (30, 9)])
def test_ties_go_to_the_lowest_position_in_any_units(metric, values, k):
    # On whole numbers cdist's differences are exact, and so are its ties between mirror images.
    rng = np.random.default_rng(values)
    x = rng.integers(values, size=(900, 3)).astype(float)
    queries = rng.integers(2 * values, size=(150, 3)) / 2
    expected = by_cdist(x, queries, k, metric)
    for units, origin in [(1, 0), (0.1, 0), (5280 / 7, 1e7), (1e-9, 0), (1e12 / 7, 0)]:
        scale = units if metric == "euclidean" else np.array([units, 1, 0.3])
        positions, _ = nearest(index_of(x * scale + origin, metric), queries * scale + origin, k)
        np.testing.assert_array_equal(positions, expected[0])


def test_more_ties_at_the_last_place_than_any_first_guess():
    angles = np.random.default_rng(0).uniform(0, 7, 500)
    x = np.column_stack([np.cos(angles), np.sin(angles)])
    positions, distances = nearest(index_of(x), np.zeros((40, 2)), 3)
    assert (positions == [0, 1, 2]).all()
    np.testing.assert_allclose(distances, 1)


@pytest.mark.parametrize("trouble", ["clusters", "outlier", "far query", "offset", "tiny"])
def test_single_precision_loses_no_neighbour(trouble):
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(1100, 8))
    if trouble == "clusters":
        rows[::2] += 1e5
    elif trouble == "outlier":
        rows[5] = 1e30
    elif trouble == "far query":
        rows[-1] = 1e8
    else:
        rows = rows + 1e7 if trouble == "offset" else rows * 1e-60
    x, queries = rows[:1000], rows[1000:]
    assert_same(nearest(index_of(x), queries, 4), by_cdist(x, queries, 4))


@pytest.mark.parametrize("start", [0, 1.7e9, 1.7e18])
def test_a_large_column_of_whole_numbers_does_not_blur_a_small_one(start):
    rng = np.random.default_rng(4)
    x = np.column_stack([start + 4096 * rng.integers(30, size=600), rng.permutation(600) / 8])
    queries = x[:50] + [0, 1 / 32]
    assert_same(nearest(index_of(x), queries, 200), by_cdist(x, queries, 200))


def test_dense_values_are_not_chained_into_one_tie():
    x = (2.0**30 + np.arange(2000)[::-1] * 2.0**-22)[:, None]
    assert_same(nearest(index_of(x), x[-1:].repeat(20, axis=0) - 1, 50), by_cdist(x, x[-1:].repeat(20, axis=0) - 1, 50))


@pytest.mark.parametrize("duplicated", [False, True])
def test_memory_is_far_below_a_square_matrix(duplicated):
    x = np.random.default_rng(2).normal(size=(12_000, 2))
    x = np.sign(x) if duplicated else x
    tracemalloc.start()
    nearest(index_of(x), x, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(x) ** 2 * 8 / 8


def test_tied_ranks_hold_exactly_the_rows_at_each_ranks_distance():
    rng = np.random.default_rng(3)
    x, queries = rng.integers(14, size=(400, 2)).astype(float), rng.integers(14, size=(1500, 2)).astype(float)
    found = tied_ranks(index_of(x), queries, 9)
    for slots, distances in zip(found.slot, cdist(queries, x), strict=True):
        for slot, distance in zip(slots, np.sort(distances), strict=False):
            holders = found.rows[found.start[slot] :][: found.size[slot]]
            assert holders.tolist() == np.flatnonzero(distances == distance).tolist()
