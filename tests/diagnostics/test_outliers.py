import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import f, t

from pylda import PyldaError, PyldaWarning, dataset, lda, mahalanobis, outliers, qda

R = json.loads((Path(__file__).parents[1] / "reference" / "diagnostics.json").read_text())
IRIS = dataset("iris")
X = IRIS.iloc[:, :4]


def test_p_values_are_those_of_hotellings_test_of_each_row_against_the_others():
    found = outliers(X[:50], level=0.9)
    expected = np.square(R["mardia"]["setosa"]["d"])
    assert found.columns.tolist() == ["distance", "p_value", "outlier"]
    assert_allclose(found.distance, expected)
    rows = X[:50].to_numpy()
    gaps = [
        (row - rest.mean(axis=0), np.cov(rest.T)) for row, rest in ((rows[i], np.delete(rows, i, 0)) for i in range(50))
    ]
    t2 = np.array([gap @ np.linalg.solve(cov, gap) for gap, cov in gaps]) * 49 / 50
    assert_allclose(found.p_value, f.sf(t2 * 45 / (48 * 4), 4, 45))
    assert found.outlier.equals(found.p_value < 0.1)
    assert found.outlier.equals(found.distance > found.chi_square_plot.panels[0].law.quantiles(0.9))


def test_pooled_p_values_of_one_column_are_those_of_studentized_residuals():
    x, g = np.random.default_rng(0).normal(size=13), np.repeat([0, 1, 2], [3, 9, 1])
    n = np.bincount(g)[g][:-1]
    scaled = (x - (np.bincount(g, x) / np.bincount(g))[g])[:-1]
    total, scaled = scaled @ scaled, scaled / np.sqrt(1 - 1 / n)
    found = outliers(lda(x, g)).p_value
    assert_allclose(found[:-1], 2 * t.sf(np.abs(scaled) / np.sqrt((total - scaled**2) / 9), 9))
    assert np.isnan(found[12])


def test_a_fit_with_gaps_has_its_complete_rows_measured():
    data = IRIS.copy()
    data.iloc[[3, 70], 1] = np.nan
    found, expected = (outliers(lda("Species ~ .", data, na_action=action)) for action in ("use", "exclude"))
    assert_allclose(found.p_value, expected.p_value)


@pytest.mark.parametrize("make", [lda, qda])
def test_a_fits_rows_are_measured_from_their_own_group(make):
    data = IRIS.sample(frac=1, random_state=0)
    fit = make("Species ~ .", data)
    found = outliers(fit)
    assert found.index.equals(data.index)
    assert_allclose(found.distance, fit.distances(squared=True).to_numpy()[np.arange(150), data.Species.cat.codes])


def test_robust_distances_find_what_robustbase_finds():
    assert outliers(R["stackloss"]).outlier.sum() < len(R["farthest"]) / 2
    found = outliers(R["stackloss"], robust=True)
    assert sorted(found.distance.nlargest(4).index) == R["farthest"] and found.outlier[R["farthest"]].all()


@pytest.mark.parametrize(("n", "p", "bad"), [(60, 3, 20), (200, 10, 50), (12_000, 4, 3000)])
def test_a_cluster_cannot_hide_and_the_rest_are_marked_at_the_level(n, p, bad):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, p))
    x[:bad] += 6
    x = x @ rng.normal(size=(p, p))
    assert outliers(x).outlier[:bad].mean() < 0.2
    found = outliers(x, robust=True)
    assert found.outlier[:bad].all() and found.outlier[bad:].mean() < 0.06
    assert_allclose(found.distance[bad:].median(), mahalanobis(x[bad:]).median(), rtol=0.15)
    order = rng.permutation(n)
    assert_allclose(outliers(x[order, ::-1] * np.logspace(-5, 5, p), robust=True).distance, found.distance[order])


@pytest.mark.parametrize("make", [lda, qda])
def test_robust_distances_find_mislabelled_rows(make):
    data = IRIS.copy()
    data.loc[:9, "Species"] = "virginica"
    assert outliers(make("Species ~ .", data), robust=True).outlier[:10].all()


def test_ties_in_most_rows_do_not_make_outliers_of_the_others():
    assert (X["Petal.Width"][:50] == 0.2).mean() > 0.5
    assert outliers(X[:50], robust=True).outlier.sum() < 8
    rng = np.random.default_rng(0)
    flagged = outliers(np.column_stack([rng.normal(size=(300, 3)), rng.random(300) < 0.3]), robust=True).outlier
    assert flagged.mean() < 0.05


@pytest.mark.parametrize("make", [lda, qda])
@pytest.mark.parametrize("robust", [False, True])
def test_frequencies_equal_repeated_rows(make, robust):
    freq = np.random.default_rng(0).integers(1, 4, 150)
    found = outliers(make("Species ~ .", IRIS, freq=freq), robust=robust)
    expected = outliers(make("Species ~ .", IRIS.loc[IRIS.index.repeat(freq)]), robust=robust)
    assert_allclose(found.distance.repeat(freq), expected.distance)
    with pytest.raises(PyldaError, match="outliers cannot use weights"):
        outliers(make("Species ~ .", IRIS, weights=freq), robust=robust)


@pytest.mark.parametrize("robust", [False, True])
def test_missing_rows_and_useless_columns(robust):
    x = X.assign(blank=1.0, total=X.sum(axis=1))
    x.iloc[3, 0] = np.nan
    with pytest.warns(PyldaWarning, match="'blank' is constant"):
        found = outliers(x, robust=robust)
    assert np.isnan(found.distance[3]) and not found.outlier[3]
    assert found.chi_square_plot.panels[0].law.p == 4
    excluded = outliers(lda(x[X.columns], IRIS.Species, na_action="exclude"), robust=robust)
    assert np.flatnonzero(excluded.distance.isna()).tolist() == [3]


def test_an_outlier_is_found_among_few_rows():
    x = np.random.default_rng(0).normal(size=(9, 4))
    x[0] += 20
    assert outliers(x).outlier[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"level": IRIS.Species}, "groups in a fit"),
        ({"level": 97.5}, "level"),
        ({"level": 1}, "level"),
        ({"robust": "yes"}, "robust"),
        ({"x": X[::40]}, "needs 6"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(PyldaError, match=message):
        outliers(**{"x": X} | arguments)


def test_a_robust_search_is_refused_for_units():
    fit = lda("Species ~ .", dataset("iris").assign(plant=np.arange(150) // 5), by="plant")
    with pytest.raises(PyldaError, match="mean of each plant"):
        outliers(fit, robust=True)
