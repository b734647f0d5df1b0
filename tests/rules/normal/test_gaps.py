"""na_action="use": against refits on each row's own columns, and against a general maximiser of the likelihood."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from pylda import PyldaError, PyldaWarning, cross_validate, fisher_rule, lda, predict, qda, update


def with_gaps(x, share=0.25, seed=0):
    return np.where(np.random.default_rng(seed).random(x.shape) < share, np.nan, x)


def refitted(rule, x, g, new, **options):
    """Each new row's posteriors, from a fit to only the columns that it has."""
    has = ~np.isnan(new)
    return np.vstack(
        [rule(x[:, own], g, **options).predict(row[own][None]).posterior for row, own in zip(new, has, strict=True)]
    )


@pytest.mark.parametrize(
    ("rule", "p", "options"),
    [
        (lda, 6, {}),
        (lda, 6, {"method": "mle", "prior": [0.6, 0.3, 0.1]}),
        (lda, 40, {}),
        (lda, 6, {"shrinkage": 0.3}),
        (lda, 200, {"shrinkage": 0.3}),
        (lda, 12, {"pca": 3}),
        (lda, 6, {"weights": np.linspace(1, 3, 75)}),
        (qda, 6, {}),
        (qda, 60, {"shrinkage": 0.3}),
        (qda, 12, {"pca": 3}),
    ],
)
def test_prediction_equals_the_refit_on_the_rows_own_columns(rule, p, options, groups):
    x, g = groups([20, 30, 25], p, apart=p**-0.5)
    x = x * np.logspace(-3, 3, p) + 100 if "pca" not in options else x
    new = with_gaps(x[:12] + 0.3 * (x[12:24] - x[24:36]))
    found = predict(rule(x, g, **options), new, na_action="use").posterior
    np.testing.assert_allclose(found, refitted(rule, x, g, new, **options), atol=1e-9)


def test_many_rows_equal_few(groups):
    x, g = groups([300, 400], 8)
    fit, new = qda(x, g), with_gaps(x)
    one_by_one = [predict(fit, new[[i]], na_action="use").posterior for i in range(20)]
    np.testing.assert_allclose(predict(fit, new, na_action="use").posterior[:20], np.vstack(one_by_one), atol=1e-12)


def test_a_total_stands_in_for_a_missing_part(groups):
    x, g = groups([30, 30], 3)
    x = np.column_stack([x, x.sum(axis=1)])
    with pytest.warns(PyldaWarning, match="collinear"):
        fit = lda(x, g)
    found, whole = predict(fit, np.where(np.arange(4) == 1, np.nan, x), na_action="use"), predict(fit)
    np.testing.assert_allclose(found.posterior, whole.posterior, atol=1e-9)
    np.testing.assert_allclose(found.x, whole.x, atol=1e-4)


def test_a_missing_level_drops_the_factor_and_scores_are_expected_values(iris):
    iris["site"] = np.resize(["north", "south", "west", "west"], 150)
    fit, new = lda("Species ~ Petal.Width + site", iris), iris.assign(site=None)
    without = lda("Species ~ Petal.Width", iris)
    np.testing.assert_allclose(predict(fit, new, na_action="use").posterior, without.posterior, atol=1e-10)

    x = iris[["Sepal.Length", "Petal.Width"]].to_numpy()
    fit = lda(x, iris.Species)
    found = predict(fit, [np.nan, 1.7], na_action="use")
    means, cov = fit.means.to_numpy(), np.cov(x - fit.means.loc[iris.Species].to_numpy(), rowvar=False)
    length = found.posterior.to_numpy() @ (means[:, 0] + cov[0, 1] / cov[1, 1] * (1.7 - means[:, 1]))
    np.testing.assert_allclose(found.x, predict(fit, [length[0], 1.7]).x)


def test_a_row_without_values_gets_no_class_and_the_default_stays_missing(flowers):
    new = np.array([[5, np.nan, 1.4, 0.2], [np.nan] * 4, [6, 3, 5, 2]])
    for rule in lda, qda:
        fit = rule(*flowers)
        assert predict(fit, new, na_action="use").class_.isna().tolist() == [False, True, False]
        assert predict(fit, new).class_.isna().tolist() == [True, True, False]
        assert predict(update(fit, na_action="use"), new).class_.isna().tolist() == [False, True, False]
        assert predict(update(fit, na_action="use"), new, na_action="omit").class_.isna().sum() == 2


def most_likely(x, g):
    """The means and the one covariance that maximise the likelihood of the observed values."""
    groups, p, lower = g.max() + 1, x.shape[1], np.tril_indices(x.shape[1])
    patterns = [(own, (~np.isnan(x) == own).all(axis=1)) for own in np.unique(~np.isnan(x), axis=0)]

    def unpacked(v):
        root = np.zeros((p, p))
        root[lower] = v[groups * p :]
        return v[: groups * p].reshape(groups, p), root @ root.T

    def loss(v):
        means, cov = unpacked(v)
        r = x - means[g]
        return -sum(
            multivariate_normal.logpdf(r[np.ix_(at, own)], cov=cov[np.ix_(own, own)]).sum() for own, at in patterns
        )

    return unpacked(minimize(loss, np.append(np.zeros(groups * p), np.eye(p)[lower])).x)


def test_estimates_maximise_the_likelihood(groups):
    x, g = groups([250, 350], 3)
    x[x[:, 0] > 0.3, 1] = np.nan  # at random, but not completely: the observed means are biased
    x[::5, 2] = np.nan
    fit, (means, cov) = lda(x, g, method="mle", na_action="use"), most_likely(x, g)
    np.testing.assert_allclose(fit.means, means, atol=2e-3)
    np.testing.assert_allclose(np.linalg.inv(fit.model.whitening.precision), cov, atol=2e-3)
    assert np.abs(np.nanmean(x[g == 0], axis=0) - means[0]).max() > 0.03

    fit, (means, cov) = qda(x, g, method="mle", na_action="use"), most_likely(x[g == 1], 0 * g[g == 1])
    np.testing.assert_allclose(fit.means.iloc[1], means[0], atol=2e-3)
    assert fit.ldet.iloc[1] == pytest.approx(np.linalg.slogdet(cov)[1], abs=5e-3)


@pytest.mark.parametrize("rule", [lda, qda])
def test_complete_data_gives_the_ordinary_fit(rule, iris):
    used, plain = (rule("Species ~ .", iris, CV=True, na_action=action) for action in ("use", "omit"))
    assert used.means.equals(plain.means) and used.posterior.equals(plain.posterior)
    np.testing.assert_allclose(used.typicality(iris), plain.typicality(iris))


@pytest.mark.parametrize("rule", [lda, qda])
def test_units_order_and_frequencies_change_nothing(rule, groups):
    x, g = groups([40, 50], 4)
    x, order, times = with_gaps(x, 0.2), np.random.default_rng(1).permutation(90), np.resize([1, 2, 3], 90)
    want = rule(x.repeat(times, axis=0), g.repeat(times), na_action="use").predict(x).posterior
    moved = x * [1e-4, 1, 50, 1e5] + [3, 0, -1e3, 1e8]
    for weights in {"freq": times[order]}, {"weights": times[order] / 7}:
        found = rule(moved[order], g[order], na_action="use", **weights).predict(moved).posterior
        np.testing.assert_allclose(found, want, atol=1e-7 if "freq" in weights else 0.03)


def test_leave_one_out_equals_refits(groups):
    x, g = groups([12, 14], 3)
    x = with_gaps(x, 0.15, seed=3)
    want = [
        lda(np.delete(x, i, 0), np.delete(g, i), [12 / 26, 14 / 26], na_action="use").predict(x[[i]]).posterior
        for i in range(26)
    ]
    np.testing.assert_allclose(lda(x, g, na_action="use", CV=True).posterior, np.vstack(want), atol=1e-9)


@pytest.mark.parametrize(("p", "options"), [(12, {}), (300, {"shrinkage": 0.5}), (40, {"select": 3})])
def test_no_label_leaks_into_held_out_results(p, options):
    rng, g, right = np.random.default_rng(0), np.arange(60) % 2, []
    for seed in range(4):
        fit = lda(with_gaps(rng.normal(size=(60, p)), 0.5, seed), g, na_action="use", **options)
        right.append(1 - cross_validate(fit, 5, seed=seed).error)
    assert np.mean(right) < 0.6


def test_the_gap_itself_can_be_a_term():
    rng, g = np.random.default_rng(0), np.arange(400) % 2
    d = pd.DataFrame({"g": g, "x": np.where(rng.random(400) < 0.1 + 0.7 * g, np.nan, rng.normal(size=400))})
    fit = lda("g ~ x + is.na(x)", d, na_action="use")
    assert fit.N == 400 and (fit.class_ == d.x.isna()).mean() > 0.99


def test_chunks_are_predicted(iris):
    dask = pytest.importorskip("dask.dataframe")
    iris.iloc[:, :4] = with_gaps(iris.iloc[:, :4].to_numpy(), 0.2)
    fit = lda("Species ~ .", iris, na_action="use")
    want = predict(fit, iris, threshold=0.9)
    assert 0 < want.class_.isna().sum() < 40
    found = predict(fit, [iris[:70], iris[70:]], threshold=0.9)
    assert found.class_.equals(want.class_) and np.allclose(found.x, want.x, equal_nan=True)
    assert predict(fit, dask.from_pandas(iris, 2), threshold=0.9).class_.compute().equals(want.class_)


def test_printouts_name_the_option(iris):
    iris.loc[[3, 77], "Petal.Width"] = np.nan
    fit = lda("Species ~ .", iris)
    assert "na_action='use' would keep 2" in str(fit) and "na_action='use'" in str(predict(fit, iris))
    assert "2 observations with gaps" in str(update(fit, na_action="use"))
    assert "na_action" not in str(predict(fit, iris, na_action="use"))


def test_refusals(iris):
    iris.loc[3, "Petal.Width"] = np.nan
    fit = lda("Species ~ .", iris, na_action="use")
    calls = {
        "method='t'": lambda: update(fit, method="t"),
        "pca": lambda: update(fit, pca=2),
        "Fisher": lambda: fisher_rule("Species ~ .", iris, na_action="use"),
        "dimen": lambda: predict(fit, iris, dimen=1),
        "plug-in": lambda: predict(update(fit, na_action="omit"), iris, method="geisser", na_action="use"),
        "group 'setosa' has no value of 'z'": lambda: update(
            fit, data=iris.assign(z=np.sin(iris.index).where(iris.index > 49))
        ),
        "na_action must": lambda: predict(fit, iris, na_action="impute"),
    }
    for message, call in calls.items():
        with pytest.raises(PyldaError, match=message), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            call()


@pytest.mark.parametrize("rule", [lda, qda])
def test_columns_that_are_seldom_seen_do_not_fit_their_own_fills(rule, groups):
    x, g = groups([1150, 1150], 10, apart=0.3)
    fitted = np.arange(2300) % 1150 < 150
    sparse = np.column_stack([x[fitted, :8], with_gaps(x[fitted, 8:], 0.94)])
    fits = rule(sparse, g[fitted], na_action="use"), rule(x[fitted], g[fitted])
    loss, least = (-np.log(fit.predict(x).posterior.to_numpy()[np.arange(2300), g])[~fitted].mean() for fit in fits)
    assert loss < least + 0.15


def test_one_value_in_each_group_does_not_separate_them(groups):
    x, g = groups([30, 30], 4, apart=0.3)
    first = np.unique(g, return_index=True)[1]
    x[np.delete(np.arange(60), first), 3] = np.nan
    new = np.column_stack([np.full((2, 3), np.nan), x[first, 3]])
    assert lda(x, g, na_action="use").predict(new).posterior.max(axis=None) < 0.9


def test_qda_refuses_a_singular_group_as_it_does_without_gaps(groups):
    x, g = groups([30, 30], 3)
    for column, message in (x[:, 0] + x[:, 1], "collinear"), (with_gaps(g * x[:, 0] ** 2), "constant"):
        with pytest.raises(PyldaError, match=f"rank deficient.*{message}"):
            qda(np.column_stack([x[:, :2], with_gaps(x[:, 2]), column]), g, na_action="use")


@pytest.mark.parametrize("rule", [lda, qda])
def test_a_tempered_fit_tempers_the_densities_of_the_rows_own_columns(rule):
    x, g = np.random.default_rng(1).normal(size=(30, 400)), np.arange(30) % 2
    fit = rule(x, g, select=5)
    x_left = np.where(np.isin(np.arange(400), fit.selected[:2]), np.nan, x)
    pair = predict(fit, x_left, na_action="use"), predict(rule(x[:, fit.selected[2:]], g))
    found, plain = (np.log(each.posterior[1] / each.posterior[0]) for each in pair)
    assert 0 < fit.model.tempering < 0.9
    np.testing.assert_allclose(found, fit.model.tempering * plain, atol=1e-9)


def test_the_faint_directions_of_closely_correlated_columns_are_the_most_likely_ones():
    rng, g = np.random.default_rng(0), np.arange(100) % 2
    x = with_gaps(rng.normal(size=(100, 3)) / 25 + rng.normal(size=(100, 1)), 0.15)
    x, g = x[some := ~np.isnan(x).all(axis=1)], g[some]
    precision = lda(x, g, method="mle", na_action="use").model.whitening.precision
    np.testing.assert_allclose(np.linalg.eigvals(precision @ most_likely(x, g)[1]), 1, atol=0.05)


def with_a_total(seed, noise=0.0):
    rng, g = np.random.default_rng(seed), np.arange(150) % 3
    x = pd.DataFrame(rng.normal(size=(150, 3)) + g[:, None], columns=["a", "b", "c"])
    x["total"] = x.a + x.b + rng.normal(0, noise, 150)
    return x.mask(rng.random(x.shape) < 0.15), g


@pytest.mark.parametrize("seed", range(3))
def test_gaps_do_not_hide_collinear_columns(seed):
    x, g = with_a_total(seed)
    for options in ({}, {"keep_rows": False}, {"CV": True}, {"by": np.arange(150) % 30}):
        with pytest.warns(PyldaWarning, match="collinear: 'a', 'b', 'total'"):
            lda(x, g, na_action="use", **options)
    with pytest.raises(PyldaError, match="'a', 'b', 'total' are collinear"):
        qda(x, g, na_action="use")
    assert qda(x, g, na_action="use", shrinkage=0.1).N == qda(*with_a_total(seed, 0.01), na_action="use").N


@pytest.mark.filterwarnings("error")
def test_columns_that_are_collinear_only_in_the_complete_rows_are_sound():
    x, g = with_a_total(0)
    x["total"] += x.c.isna() * np.random.default_rng(0).normal(size=150)
    assert lda(x, g, na_action="use").N == qda(x, g, na_action="use").N == x.notna().any(axis=1).sum()
