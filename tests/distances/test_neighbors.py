import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from pylda import MetricComparison, PyldaError, PyldaWarning, ResultFrame, compare_metrics, dataset, nearest_neighbors

MPG = dataset("mpg")
CARS = MPG.loc[MPG.drv == "4", ["displ", "hwy"]]
JEEPS = CARS[MPG.manufacturer[CARS.index] == "jeep"]
METRICS = ["euclidean", "standardized", "mahalanobis"]


def by_cdist(queries, metric, data=CARS):
    if metric == "standardized":
        return cdist(queries, data, "seuclidean", V=data.var())
    return cdist(queries, data, metric, **({"VI": np.linalg.inv(data.cov())} if metric == "mahalanobis" else {}))


def in_order(distances):
    return distances.round(10).argsort(axis=1, kind="stable")


@pytest.mark.parametrize("metric", METRICS)
def test_equals_cdist(metric):
    found, distances = nearest_neighbors(CARS, JEEPS[["hwy", "displ"]], metric=metric), by_cdist(JEEPS, metric)
    assert found.columns.tolist() == ["query", "rank", "neighbor", "distance"]
    assert found["query"].tolist() == JEEPS.index.repeat(10).tolist()  # 103 cars, so k is 10
    assert found["rank"].tolist() == list(range(1, 11)) * len(JEEPS)
    assert found.neighbor.tolist() == CARS.index[in_order(distances)[:, :10].ravel()].tolist()
    assert_allclose(found.distance, np.sort(distances)[:, :10].ravel(), rtol=1e-10)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("k", [1, 4, 102])
def test_without_a_query_no_row_is_its_own_neighbour(metric, k):
    distances = by_cdist(CARS, metric)
    np.fill_diagonal(distances, np.inf)
    found = nearest_neighbors(CARS, k=k, metric=metric)
    assert found.neighbor.tolist() == CARS.index[in_order(distances)[:, :k].ravel()].tolist()


def test_feet_per_gallon_changes_only_the_euclidean_neighbours():
    def neighbours(units, metric):
        return nearest_neighbors(CARS * units, JEEPS.loc[124] * units, metric=metric).neighbor.tolist()

    assert set(neighbours([1, 1], "euclidean")) != set(neighbours([1, 5280], "euclidean"))
    assert neighbours([1, 1], "standardized") == neighbours([1, 5280], "standardized")
    assert neighbours([1, 1], "mahalanobis") == neighbours([1, 5280], "mahalanobis")


@pytest.mark.parametrize(
    "query", [[4.0, 20], {"hwy": 20, "displ": 4}, pd.Series({"hwy": 20, "displ": 4, "model": "x"}), np.array([[4, 20]])]
)
def test_one_case_in_any_form(query):
    expected = CARS.index[in_order(by_cdist([[4, 20]], "mahalanobis"))[0, :3]]
    assert nearest_neighbors(CARS, query, k=3).neighbor.tolist() == expected.tolist()


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(list("abca")),
        pd.Index([2**60 + 1, 5, 5, 7]),
        pd.date_range("2020-01-01", periods=4, tz="Europe/London"),
        pd.CategoricalIndex(list("wxyz")),
        pd.MultiIndex.from_product([["a", "b"], [1, 2]]),
    ],
)
def test_labels_keep_their_type_also_beside_a_missing_query(index):
    data = pd.DataFrame({"v": [0.0, 1, 3, 7]}, index)
    assert nearest_neighbors(data, k=1).neighbor.tolist() == index[[1, 0, 1, 2]].tolist()
    found = nearest_neighbors(data, [0.2, np.nan], k=2)
    assert found.neighbor[:2].tolist() == index[:2].tolist()
    assert found.loc[2:, ["neighbor", "distance"]].isna().all(axis=None)


def test_an_incomplete_row_is_no_neighbour():
    data = CARS.astype(float)
    data.iloc[0, 1] = np.nan
    with pytest.warns(PyldaWarning, match="1 of the rows.*'hwy'"):
        found = nearest_neighbors(data, k=3)
    assert found.distance[:3].isna().all()
    assert found.neighbor[3:].tolist() == nearest_neighbors(CARS[1:], k=3).neighbor.tolist()


def test_degenerate_data():
    with pytest.warns(PyldaWarning, match="constant"):
        assert nearest_neighbors(np.ones((5, 2)), k=2).neighbor.tolist() == [1, 2, 0, 2, 0, 1, 0, 1, 0, 1]
    assert nearest_neighbors(CARS, CARS[:0]).shape == (0, 4)
    with pytest.warns(PyldaWarning, match="^'blank' is constant in data"):
        found = nearest_neighbors(CARS.assign(blank=0.1, twice=2 * CARS.hwy))
    pd.testing.assert_frame_equal(found, nearest_neighbors(CARS))
    wide = np.random.default_rng(0).normal(size=(5, 9))
    with pytest.warns(PyldaWarning, match="'standardized' is used"):
        assert nearest_neighbors(wide).equals(nearest_neighbors(wide, metric="standardized"))


def test_a_redundant_column_in_float32_is_no_dimension():
    shares = np.random.default_rng(0).dirichlet([5, 4, 3, 6], 200)
    found, expected = nearest_neighbors(shares.astype("float32"), k=3), nearest_neighbors(shares[:, 1:], k=3)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 103}, "k must be.*102"),
        ({"k": 0}, "k must be"),
        ({"metric": "cosine"}, "metric must be"),
        ({"data": MPG}, "manufacturer"),
        ({"data": CARS[:1]}, "at least 2"),
        ({"data": CARS * 1e200, "metric": "euclidean"}, "too large"),
        ({"data": np.arange(250_000)}, "limit"),
        ({"query": {"displ": 4, "hwyy": 20}}, "'hwy' is not a column of query"),
        ({"query": [1, 2, 3]}, "query has 3 columns, but data has 2"),
        ({"query": [1, np.inf]}, "infinite.*'hwy'"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(PyldaError, match=message):
        nearest_neighbors(**{"data": CARS} | arguments)


@pytest.mark.parametrize("units", [[1, 1], [1, 5280]])
@pytest.mark.parametrize("metric", METRICS)
def test_compare_metrics(metric, units):
    cars, jeep = CARS * units, JEEPS[:1] * units
    found, distances = compare_metrics(cars, jeep), by_cdist(jeep, metric, cars)
    assert found.index.equals(CARS.index)
    assert_allclose(found[metric], distances[0], rtol=1e-10)
    assert found[f"{metric}_rank"].tolist() == (1 + in_order(distances)[0].argsort()).tolist()


def test_compare_metrics_with_missing_values():
    found = compare_metrics({"a": [1, None, 4, 2, 0], "b": [1, 2, 3, 9, 20]}, [4, 4])
    assert found.loc[1].isna().all()
    assert found.euclidean_rank.dropna().tolist() == [2, 1, 3, 4]
    with pytest.raises(PyldaError, match="missing values in 'hwy'"):
        compare_metrics(CARS, [4, np.nan])
    with pytest.raises(PyldaError, match="one case"):
        compare_metrics(CARS, JEEPS)


def test_a_comparison_carries_its_input_and_is_an_ordinary_frame():
    found = pickle.loads(pickle.dumps(compare_metrics(CARS, JEEPS.iloc[0])))
    assert isinstance(found, MetricComparison)
    pd.testing.assert_frame_equal(found.compared.points, CARS.astype(float))
    pd.testing.assert_series_equal(found.compared.query, JEEPS.iloc[0])
    assert type(pd.concat([found, found])) is type(found.join(MPG)) is ResultFrame
    pd.testing.assert_frame_equal(found, pd.read_parquet(io.BytesIO(found.to_parquet())))
