import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from pylda import PyldaError, PyldaWarning, dataset, knn_rule, lda, mahalanobis, normality, qda
from pylda.diagnostics import normal_tests

REFERENCE = Path(__file__).parents[1] / "reference"
PSYCH = json.loads((REFERENCE / "diagnostics.json").read_text())["mardia"]
PINGOUIN = json.loads((REFERENCE / "henze_zirkler.json").read_text())
IRIS = dataset("iris")
X = IRIS.iloc[:, :4]
SAMPLES = {
    "setosa": X[:50],
    "crabs": dataset("crabs")[["FL", "RW", "CL", "CW", "BD"]],
    "fgl": dataset("fgl").iloc[:, :8],
}


@pytest.mark.parametrize("name", SAMPLES)
def test_equals_psych_and_pingouin(name):
    found, psych, n = normality(SAMPLES[name]), PSYCH[name], len(SAMPLES[name])
    ratio = n / (n - 1)  # psych's covariance has the divisor n - 1
    assert_allclose(found.mardia.coefficient, [psych["b1p"] * ratio**3, psych["b2p"] * ratio**2], rtol=1e-9)
    assert_allclose(found.tests.statistic["skewness"], psych["skew"] * ratio**3, rtol=1e-9)
    assert_allclose(found.mardia.statistic["skewness"], psych["small.skew"] * ratio**3, rtol=1e-9)
    assert_allclose(found.tests.loc["Henze-Zirkler"], PINGOUIN[name], rtol=1e-6, atol=1e-300)
    assert_allclose(found.distances, np.square(psych["d"]), rtol=1e-8)


@pytest.mark.parametrize(("n", "p"), [(700, 3), (300, 30), (40, 1)])
def test_tiles_and_third_moments_equal_the_whole_matrix(n, p):
    from scipy.stats import norm

    x = np.random.default_rng(0).gamma(4, size=(n, p))
    z = np.linalg.qr(x - x.mean(axis=0))[0] * np.sqrt(n)
    products, found = z @ z.T, normality(x)
    lengths, b2 = products.diagonal(), (n * (2 * p + 1) / 4) ** (2 / (p + 4)) / 2
    pairs = np.exp(-b2 / 2 * (lengths + lengths[:, None] - 2 * products)).mean()
    singles = np.exp(-b2 / (2 + 2 * b2) * lengths).mean()
    deviate = (np.mean(lengths**2) - p * (p + 2)) / np.sqrt(8 * p * (p + 2) / n)
    if 2 * p * (p + 2) > n:
        deviate = found.mardia.statistic["kurtosis"]
    statistic = n * (pairs - 2 * (1 + b2) ** (-p / 2) * singles + (1 + 2 * b2) ** (-p / 2))
    assert_allclose(found.tests.statistic, [n * np.mean(products**3) / 6, deviate, statistic], rtol=1e-8)
    assert found.tests.p_value["kurtosis"] == pytest.approx(2 * norm.sf(abs(deviate)))


@pytest.mark.parametrize(("n", "p"), [(150, 3), (60, 20)])
def test_normal_samples_are_rejected_at_about_the_level(n, p):
    rng = np.random.default_rng(0)
    found = [normality(rng.normal(size=(n, p))) for _ in range(150)]
    assert (np.mean([one.tests.p_value < 0.05 for one in found], axis=0) < 0.11).all()
    deviates = [one.mardia.statistic["kurtosis"] for one in found]
    assert abs(np.mean(deviates)) < 0.25 and 0.8 < np.std(deviates) < 1.2


@pytest.mark.filterwarnings("ignore:'blank' is constant")
def test_container_order_units_and_redundant_columns_change_nothing():
    expected, mixing = normality(X).tests, np.random.default_rng(0).normal(size=(4, 4))
    redundant = X.assign(blank=3.0, total=X.sum(axis=1))
    for x in (pl.from_pandas(X), X.iloc[::-1, ::-1], X @ mixing + 1e5, redundant, redundant.astype("float32")):
        assert_allclose(normality(x).tests.statistic, expected.statistic, rtol=1e-3)


def test_groups_are_tested_one_by_one():
    alone = pd.concat({name: normality(rows).tests for name, rows in X.groupby(IRIS.Species, observed=True)})
    fits = [make("Species ~ .", IRIS) for make in (lda, qda, knn_rule)]
    for found in [*map(normality, fits), normality("Species ~ .", IRIS), normality(X, IRIS.Species)]:
        assert found.tests.index.tolist() == alone.index.tolist()
        assert_allclose(found.tests, alone)
        assert_allclose(found.distances[:50], mahalanobis(X[:50]))
    assert found.keys() == ["tests", "mardia", "sizes", "distances", "notes"]


def test_frequencies_equal_repeated_rows_and_weights_are_refused():
    freq = np.random.default_rng(0).integers(1, 4, 150)
    found = normality(lda("Species ~ .", IRIS, freq=freq))
    expected = normality("Species ~ .", IRIS.loc[IRIS.index.repeat(freq)])
    for table in ("tests", "mardia", "sizes"):
        assert_allclose(found[table], expected[table], rtol=1e-7)
    with pytest.raises(PyldaError, match="normality cannot use weights"):
        normality(lda("Species ~ .", IRIS, weights=freq))


def test_a_small_group_has_no_result():
    with pytest.warns(PyldaWarning, match="no result for 'virginica'"):
        found = normality(lda("Species ~ .", IRIS[:104]))
    assert found.tests.p_value.isna().tolist() == [False] * 6 + [True] * 3
    assert found.distances.isna().sum() == found.sizes.n["virginica"] == 4


def test_missing_values_cost_only_their_rows():
    x = X.copy()
    x.iloc[3, 1] = np.nan
    found = normality(x)
    assert_allclose(found.tests, normality(X.drop(3)).tests)
    assert np.flatnonzero(found.distances.isna()).tolist() == [3] and "1 observation deleted" in str(found)


def test_memory_and_limits(monkeypatch):
    x = np.random.default_rng(0).normal(size=(6000, 4))
    expected = normality(x).tests
    tracemalloc.start()
    normality(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6  # a square matrix would take 288 MB
    monkeypatch.setattr(normal_tests, "MOST_PAIRED_ROWS", 5000)
    found = normality(x)
    assert found.tests[:2].equals(expected[:2]) and found.tests[2:].isna().all(axis=None) and "5,000" in str(found)
    monkeypatch.setattr(normal_tests, "MOST_WORK", 1e4)
    with pytest.raises(PyldaError, match="limit"):
        normality(x)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: normality(IRIS), "Species"),
        (lambda: normality(X.iloc[::30]), "needs 7 distinct rows"),
        (lambda: normality(X.assign(big=np.inf)), "infinite.*'big'"),
        (lambda: normality(lda("Species ~ .", IRIS, keep_rows=False)), "keep_rows"),
        (lambda: normality(lda("Species ~ .", IRIS), IRIS), "no data"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(PyldaError, match=message):
        make()


def test_henze_and_zirklers_test_is_left_out_where_it_would_reject_normal_rows():
    found = normality(np.random.default_rng(0).normal(size=(16, 12)))
    assert found.tests.p_value.isna().tolist() == [False, False, True] and "3 cases for each" in found.notes[-1]


def test_units_are_tested_by_their_means():
    data = dataset("iris").assign(plant=np.arange(150) // 2)
    means = data.groupby(["plant", "Species"], observed=True).mean().reset_index("Species")
    found, expected = normality(lda("Species ~ .", data, by="plant")), normality("Species ~ .", means)
    assert_allclose(found.tests, expected.tests)
    assert found.distances.index.equals(means.index)
    crossed = normality(lda("Species ~ .", dataset("iris"), by=np.arange(150) % 10))
    assert crossed.tests.p_value.isna().all() and "several groups" in str(crossed).replace("\n ", "")
