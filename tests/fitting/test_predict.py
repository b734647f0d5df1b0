import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special, stats

from pylda import PyldaError, PyldaWarning, lda, predict, qda
from pylda.rules.normal import predictive

both = pytest.mark.parametrize("fn", [lda, qda])


def covariances(fn, x, g):
    """Each group's unbiased covariance under the model, and its degrees of freedom."""
    dof = np.bincount(g) - 1
    own = np.array([np.cov(x[g == k].T) for k in range(len(dof))])
    if fn is qda:
        return own, dof
    return [np.average(own, axis=0, weights=dof)] * len(dof), [dof.sum()] * len(dof)


@both
def test_plug_in_is_the_normal_density(groups, fn):
    x, g = groups([12, 20, 9], 3)
    densities = [stats.multivariate_normal(x[g == k].mean(0), s) for k, s in enumerate(covariances(fn, x, g)[0])]
    want = special.softmax(np.log([0.5, 0.2, 0.3]) + np.transpose([d.logpdf(x) for d in densities]), axis=1)
    np.testing.assert_allclose(predict(fn(x, g), prior=[0.5, 0.2, 0.3]).posterior, want, atol=1e-12)


@both
@pytest.mark.parametrize("method", ["moment", "mle"])
def test_geisser_is_the_multivariate_t(groups, fn, method):
    x, g = groups([12, 20, 9], 3)
    logs = []
    for k, (s, dof) in enumerate(zip(*covariances(fn, x, g), strict=True)):
        n, df = (g == k).sum(), dof - 3 + 1
        logs.append(np.log(n) + stats.multivariate_t(x[g == k].mean(0), s * dof / df * (n + 1) / n, df).logpdf(x))
    got = predict(fn(x, g, method=method), method="geisser").posterior
    np.testing.assert_allclose(got, special.softmax(np.transpose(logs), axis=1), atol=1e-12)


@pytest.mark.parametrize(("fn", "scale"), [(lda, 1.0), (qda, 1.4)])
def test_unbiased_log_odds(fn, scale):
    rng, g, point = np.random.default_rng(3), np.repeat([0, 1], [11, 16]), np.array([[-0.5, 0.3, 0.0]])
    truth = stats.norm(0, 1).logpdf(point).sum() - stats.norm(1, scale).logpdf(point).sum()
    unbiased = predictive.linear_unbiased if fn is lda else predictive.quadratic_unbiased
    errors = []
    for _ in range(1500):
        fit = fn(rng.normal(g[:, None], np.where(g, scale, 1)[:, None], (27, 3)), g, prior=[0.5, 0.5])
        logs = np.vstack([unbiased(fit.model, point.copy()), fit.model.log_densities(point.copy())])
        errors.append(logs[:, 0] - logs[:, 1] - truth)
    z_unbiased, z_plug_in = np.mean(errors, axis=0) / stats.sem(errors)
    assert abs(z_unbiased) < 3 < 5 < abs(z_plug_in)
    np.testing.assert_allclose(predict(fit, point, method="unbiased").posterior.iloc[0], special.softmax(logs[0]))


@both
def test_unbiased_does_not_depend_on_the_divisor(groups, fn):
    moment, mle = (predict(fn(*groups([12, 20], 3), method=m), method="unbiased") for m in ("moment", "mle"))
    np.testing.assert_allclose(moment.posterior, mle.posterior, atol=1e-12)


@both
@pytest.mark.parametrize(("method", "exact"), [("predictive", "geisser"), ("debiased", "unbiased")])
def test_mass_approximations_name_the_exact_method(iris, fn, method, exact):
    with pytest.warns(PyldaWarning, match=exact):
        predict(fn("Species ~ .", iris), method=method)
    with pytest.raises(PyldaError, match="exact only"):
        predict(fn("Species ~ .", iris, shrinkage=0.2), method=exact)


def test_unbiased_needs_enough_rows(groups):
    with pytest.raises(PyldaError, match="'1' has fewer"):
        predict(qda(*groups([10, 5], 3)), method="unbiased")
    with pytest.raises(PyldaError, match="at least 7 rows"):
        predict(lda(*groups([3, 3], 3)), method="unbiased")


@both
def test_a_row_out_for_each_row_in(iris, fn):
    fit, new = fn("Species ~ .", iris), iris.iloc[[5, 60, 140]].set_axis(["a", "b", "a"])
    new.iloc[1, 2] = np.nan
    result = predict(fit, new)
    assert result.class_.isna().tolist() == result.posterior.isna().all(axis=1).tolist() == [False, True, False]
    assert list(result.class_.index) == ["a", "b", "a"]
    np.testing.assert_allclose(result.posterior.iloc[[0, 2]], fit.posterior.iloc[[5, 140]])
    assert predict(fit, iris[:0]).posterior.shape == (0, 3)
    new.iloc[0, 1] = np.inf
    with pytest.warns(PyldaWarning, match="'Sepal.Width' is infinite in 1 row, such as row a"):
        assert predict(fit, new).class_.isna().tolist() == [True, True, False]
    with pytest.raises(PyldaError, match="infinite values in 'Sepal.Width'"):
        predict(fit, new[:1])


@pytest.mark.parametrize("fn", [lda, qda])
def test_a_threshold_leaves_doubtful_rows_without_a_class(iris, fn):
    fit = fn("Species ~ .", iris)
    for options in {}, {"method": "looCV"}, {"cost": [[0, 1, 1], [1, 0, 9], [1, 1, 0]]}:
        plain, found = predict(fit, **options), predict(fit, threshold=0.95, **options)
        assert found.posterior.equals(plain.posterior) and found.class_.isna().any()
        assert found.class_.equals(plain.class_.where(plain.posterior.max(axis=1) >= 0.95))
    with pytest.raises(PyldaError, match="threshold must be a probability"):
        predict(fit, threshold=95)


def test_scores_of_incomplete_rows_are_missing(iris):
    fit = lda("Species ~ .", iris)
    iris.iloc[1, 0] = np.nan
    assert predict(fit, iris[:3]).x.isna().all(axis=1).tolist() == [False, True, False]


def test_far_rows_still_get_a_class(iris):
    assert predict(lda("Species ~ .", iris), [5, 3, 1e6, 1]).posterior.iloc[0].tolist() == [0, 0, 1]


@both
def test_least_expected_cost(groups, fn):
    fit = fn(*groups([30, 30, 30], 2, apart=0.5))
    cost = np.array([[0, 1, 5], [2, 0, 1], [9, 3, 0]])
    want = (fit.posterior.to_numpy() @ cost).argmin(axis=1)
    assert (want != fit.class_).any()
    labelled = pd.DataFrame(cost).iloc[[2, 0, 1], ::-1]
    for given in (cost, cost.tolist(), labelled, labelled.to_dict("index")):
        result = predict(fit, cost=given)
        assert (result.class_ == want).all()
        np.testing.assert_allclose(result.posterior, fit.posterior, atol=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost": np.ones((2, 3))}, "2 entries, but there are 3 groups"),
        ({"cost": [1, 2, 3]}, "must be a matrix"),
        ({"cost": np.eye(3) - 1}, "negative"),
        ({"cost": np.zeros((3, 3))}, "same whatever the allocation"),
        ({"cost": pd.DataFrame(1 - np.eye(3), list("abc"), list("abc"))}, "cost names 'a'"),
        ({"dimen": 0}, "dimen must"),
        ({"dimen": 1, "method": "geisser"}, "no dimen"),
        ({"method": "plugin"}, "method must be one of 'plug-in'"),
    ],
)
def test_bad_arguments(iris, options, message):
    with pytest.raises(PyldaError, match=message):
        predict(lda("Species ~ .", iris), **options)


def test_qda_has_no_scores(iris):
    fit = qda("Species ~ .", iris)
    assert not hasattr(predict(fit), "x")
    with pytest.raises(PyldaError, match="lda only"):
        predict(fit, dimen=1)


def test_printout_is_short(iris):
    lines = str(predict(lda("Species ~ .", iris))).splitlines()
    assert [line for line in lines if line.startswith("$")] == ["$class", "$posterior", "$x"]
    assert len(lines) < 60


def test_to_frame(iris):
    frame = predict(lda("Species ~ .", iris), iris.iloc[[0, 0, 149]], dimen=1).to_frame()
    assert list(frame) == ["class", "posterior.setosa", "posterior.versicolor", "posterior.virginica", "x.LD1"]
    assert frame["class"].tolist() == ["setosa", "setosa", "virginica"]


def test_a_plain_cost_follows_the_order_of_the_levels(groups):
    x, g = groups([30, 30], 1, apart=0.1)
    fit = lda(x, pd.Categorical(g, [1, 0]))
    assert set(predict(fit, cost=np.array([[0, 1000], [1, 0]])).class_) == {1}


@pytest.mark.parametrize("p", [3, 40])
def test_a_matrix_fit_takes_any_frame_by_position(groups, p):
    x, g = groups([50, 50], p)
    np.testing.assert_allclose(predict(lda(x, g), pl.DataFrame(x)).posterior, lda(x, g).posterior, atol=1e-12)


def test_an_infinite_row_costs_no_other_chunk_and_its_other_values_can_be_used(iris):
    fit = lda("Species ~ .", iris)
    iris.loc[0, "Petal.Width"] = np.inf
    with pytest.warns(PyldaWarning, match="infinite in 1 row"):
        found = predict(fit, [iris[:1], iris[1:]])
        assert found.class_.isna().tolist() == [True] + [False] * 149
        assert "1 row without results. na_action='use'" in str(found)
        assert predict(fit, iris[:1], na_action="use").class_.tolist() == ["setosa"]
