"""Shrinkage, robust fits, and groups that qda cannot fit."""

import numpy as np
import pytest
from scipy import special, stats

from pylda import PyldaError, PyldaWarning, lda, qda
from pylda.rules.normal import robust

both = pytest.mark.parametrize("fn", [lda, qda])


def residuals(x, g):
    return x - np.array([x[g == k].mean(axis=0) for k in range(g.max() + 1)])[g]


@both
@pytest.mark.parametrize("p", [3, 14, 60])
def test_shrinkage_is_the_shrunk_covariance(groups, fn, p):
    x, g = groups([9, 12, 8], p, apart=0.3)
    r, logs = residuals(x, g), []
    for k in range(3):
        s = r.T @ r / 26 if fn is lda else np.cov(r[g == k].T)
        s = 0.75 * s + 0.25 * np.diag(s.diagonal())
        logs.append(np.log(np.mean(g == k)) + stats.multivariate_normal(x[g == k].mean(0), s).logpdf(x / 2))
    fit = fn(x, g, shrinkage=0.25)
    np.testing.assert_allclose(fit.predict(x / 2).posterior, special.softmax(np.transpose(logs), axis=1), atol=1e-9)
    scaling = (fit.scaling if fn is lda else fit.scaling[2]).to_numpy()
    np.testing.assert_allclose(scaling.T @ s @ scaling, np.eye(scaling.shape[1]), atol=1e-9)
    if fn is qda:
        assert fit.ldet[2] == pytest.approx(np.linalg.slogdet(s)[1])
        np.testing.assert_allclose(np.tril(scaling, -1), 0)


def test_wide_data_points_to_shrinkage(groups):
    with pytest.warns(PyldaWarning, match="shrinkage='auto'"):
        lda(*groups([5, 5], 20))


def test_qda_names_a_small_group(iris):
    with pytest.raises(PyldaError, match=r"'virginica' is too small.*4 rows for 4 variables.*shrinkage"):
        qda("Species ~ .", iris[:104])


def test_qda_names_a_rank_deficient_group(iris):
    iris.loc[:49, "Petal.Width"] = iris["Sepal.Width"] / 10
    with pytest.raises(PyldaError, match=r"'setosa' is rank deficient: 'Sepal.Width', 'Petal.Width'.*shrinkage"):
        qda("Species ~ .", iris)
    assert (qda("Species ~ .", iris, shrinkage=0.1).class_ == iris.Species).mean() > 0.95
    iris.loc[:49, "Petal.Width"] = 0.2
    with pytest.raises(PyldaError, match=r"'setosa' is rank deficient: it is constant in 'Petal.Width'"):
        qda("Species ~ .", iris)


@both
@pytest.mark.parametrize("p", [2, 25])
def test_mve_recovers_the_clean_rule(fn, p):
    g = np.repeat([0, 1], 1000)
    x = np.random.default_rng(p).normal(size=(2000, p)) + g[:, None] * 3 / np.sqrt(p)
    clean, dirty = fn(x, g).predict(x).class_, x.copy()
    dirty[::5] += np.where(g[::5, None] == 0, 15, -9)
    assert (fn(dirty, g).predict(x).class_ == clean).mean() < 0.8
    assert (fn(dirty, g, method="mve", seed=1).predict(x).class_ == clean).mean() > 0.93


def test_mve_is_seeded_and_free_of_units(flowers):
    x, g = flowers
    x = x + np.random.default_rng(0).normal(0, 0.01, x.shape)
    first = lda(x, g, method="mve", seed=5)
    assert lda(x, g, method="mve", seed=np.random.default_rng(5)).svd.equals(first.svd)
    np.testing.assert_allclose(lda(x * [1e-5, 1, 1e5, -3], g, method="mve", seed=5).svd, first.svd)


def test_t_is_silent_and_capped(flowers, capsys, monkeypatch):
    lda(*flowers, method="t")
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(robust, "MOST_ITERATIONS", 1)
    with pytest.warns(PyldaWarning, match="not settled"):
        lda(*flowers, method="t")


def test_robust_fits_take_no_shrinkage(flowers):
    with pytest.raises(PyldaError, match="shrinkage goes with"):
        lda(*flowers, method="t", shrinkage=0.1)
