import pickle

import numpy as np
import pandas as pd
import pytest

from pylda import PyldaError, PyldaWarning, coef, dataset, lda, predict, qda, table, update

both = pytest.mark.parametrize("fn", [lda, qda])


def test_fields_are_labelled(iris):
    iris.index = iris.index * 2 + 10
    fit = lda("Species ~ .", iris, CV=True)
    assert fit.lev == list(fit.prior.index) == list(fit.means.index) == ["setosa", "versicolor", "virginica"]
    assert (fit.N, fit.counts.tolist()) == (150, [50, 50, 50])
    assert list(fit.scaling.index) == list(iris.columns[:4])
    assert fit["class"].equals(fit.class_)
    assert coef(fit).equals(fit["scaling"])
    pd.testing.assert_series_equal(fit.grouping, iris.Species)
    assert list(np.flatnonzero(fit.class_ != iris.Species) + 1) == [71, 84, 134]
    assert fit.posterior.index.equals(iris.index)


def test_call(iris, monkeypatch):
    x, species = iris.iloc[:, :4], iris.Species
    assert lda("Species ~ .", iris).call == "lda(Species ~ ., data = <DataFrame>)"  # a function's names are not read
    for name, value in {"iris": iris, "x": x, "species": species}.items():
        monkeypatch.setitem(globals(), name, value)
    assert lda("Species ~ .", iris).call == "lda(Species ~ ., data = iris)"
    assert qda(x, species, CV=True).call == "qda(x, grouping = species, CV = True)"
    assert lda(x=x * 2, grouping=species, prior=[0.2, 0.3, 0.5]).call == (
        "lda(<DataFrame>, grouping = species, prior = [0.2, 0.3, 0.5])"
    )


def test_dropped_rows_are_counted_and_can_keep_their_places(iris):
    iris.loc[[3, 77], "Petal.Width"] = np.nan
    omit, exclude = (lda("Species ~ .", iris, CV=True, na_action=action) for action in ("omit", "exclude"))
    assert "(2 observations deleted due to missingness)" in str(omit)
    assert exclude.class_.isna().to_numpy().nonzero()[0].tolist() == [3, 77]
    pd.testing.assert_frame_equal(exclude.posterior.dropna(), omit.posterior)
    pd.testing.assert_frame_equal(predict(exclude).x.dropna(), predict(omit).x)
    assert len(exclude.distances()) == len(exclude.grouping) == 150


def test_scores_have_unit_variance_and_svd_is_their_f_ratio(groups):
    x, g = groups([20, 30, 25, 10], 5)
    fit = lda(x, g)
    scores = predict(fit).x
    centroids = scores.groupby(g).transform("mean")
    within = (scores - centroids).T @ (scores - centroids) / (85 - 4)
    np.testing.assert_allclose(within, np.eye(3), atol=1e-12)
    np.testing.assert_allclose((centroids**2).sum() / 3, fit.svd**2)


def test_flip(iris):
    fit = lda("Species ~ .", iris, CV=True)
    flipped = fit.flip("LD2")
    np.testing.assert_allclose(predict(flipped).x, predict(fit).x * [1, -1])
    np.testing.assert_allclose(predict(flipped).posterior, predict(fit).posterior)
    assert flipped.posterior.equals(fit.posterior)
    with pytest.raises(PyldaError, match="'LD1', 'LD2', not 'LD3'"):
        fit.flip("LD3")


@both
@pytest.mark.parametrize("options", [{}, {"CV": True}, {"method": "t"}, {"shrinkage": "auto"}])
def test_units_order_and_labels_do_not_matter(groups, fn, options):
    x, g = groups([25, 30, 20], 4)
    want = fn(x, g, **options).posterior.to_numpy()
    np.testing.assert_allclose(fn(x * [1e-90, 1e-4, -7, 1e90], g, **options).posterior, want, atol=1e-10)
    order = np.argsort(g)
    np.testing.assert_allclose(fn(x[order][:, ::-1], g[order], **options).posterior, want[order], atol=1e-10)
    np.testing.assert_allclose(fn(x, np.array(["c", "b", "a"])[g], **options).posterior, want[:, ::-1], atol=1e-10)


@both
def test_a_large_offset(flowers, fn):
    x, g = flowers
    shifted = x + 1e9
    np.testing.assert_allclose(fn(shifted, g).posterior, fn(shifted - 1e9, g).posterior, atol=2e-6)
    np.testing.assert_allclose(lda(shifted, g).svd, lda(x, g).svd, rtol=3e-7)


def test_a_distant_group_does_not_hide_the_others(groups):
    x, g = groups([40, 40, 40], 2, apart=0)
    x += np.array([[0, 0], [0, 25], [1e6, 0]])[g]
    fit = lda(x, g)
    assert list(fit.svd.index) == ["LD1"]
    assert (predict(fit).class_ == g).all()


@both
@pytest.mark.parametrize("value", [0, 1, 1e13 + 0.1])
def test_a_wholly_constant_column_is_left_out(iris, fn, value):
    want = fn("Species ~ .", iris, CV=True)
    iris.insert(1, "flat", value * np.tile([1, 1 + 2e-16], 75))
    with pytest.warns(PyldaWarning, match="'flat' is constant"):
        fit = fn("Species ~ .", iris, CV=True)
    pd.testing.assert_frame_equal(fit.means, want.means)
    pd.testing.assert_frame_equal(fit.posterior, want.posterior)
    pd.testing.assert_frame_equal(predict(fit, iris.drop(columns="flat")).posterior, predict(want).posterior)


@both
@pytest.mark.parametrize("values", [[0.1, 0.7, 1e6], ["small", "large", "large"]])
def test_a_perfect_marker_is_named_by_its_column(iris, fn, values):
    with pytest.raises(PyldaError, match="'size' is constant within groups.*separates.*rda"):
        fn("Species ~ .", iris.assign(size=np.repeat(values, 50)))


def test_collinear_columns_are_named(iris):
    iris["Total"] = iris["Sepal.Length"] + iris["Petal.Length"]
    with pytest.warns(PyldaWarning, match=r"collinear: 'Sepal.Length', 'Petal.Length', 'Total'\. ") as caught:
        lda("Species ~ .", iris)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("offset", [0, 1e6])
def test_identical_means(offset):
    x = np.random.default_rng(0).normal(size=(30, 3)) + offset
    with pytest.raises(PyldaError, match="'a', 'b' are identical"):
        lda(np.vstack([x, x[::-1]]), ["a"] * 30 + ["b"] * 30)


def test_ties():
    fit = lda([0.1, 0.3, 0.5, 0.7], ["a", "a", "b", "b"])
    assert predict(fit, [0.4 - 1e-9, 0.4, 0.4 + 1e-9]).class_.tolist() == ["a", "a", "b"]


@both
def test_priors_are_matched_by_name(iris, fn):
    named = {"virginica": 0.5, "setosa": 0.2, "versicolor": 0.3}
    for prior in (named, pd.Series(named)):
        assert fn("Species ~ .", iris, prior=prior).prior.tolist() == [0.2, 0.3, 0.5]


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ([0.5, 0.5], "2 entries, but there are 3 groups"),
        ([1, 1, 1], "sum to 1, not 3"),
        ([-0.5, 1, 0.5], "negative"),
        ([np.nan, 0.5, 0.5], "missing"),
        ("even", "'equal' or a probability"),
        (0.5, "one probability for each group"),
        ([1, 0, 0], "at least two groups"),
        ({"setosa": 0.5, "versicolor": 0.5}, "no entry for 'virginica'"),
        ({"Setosa": 0.2, "versicolor": 0.3, "virginica": 0.5}, "names 'Setosa'"),
    ],
)
def test_bad_priors(iris, prior, message):
    with pytest.raises(PyldaError, match=message):
        lda("Species ~ .", iris, prior=prior)


def test_a_zero_prior_loses_nothing(iris):
    prior = [0.2, 0.3, 0.5]
    got = predict(lda("Species ~ .", iris, prior=[0, 0.5, 0.5]), iris, prior=prior)
    want = predict(lda("Species ~ .", iris, prior=prior), iris)
    pd.testing.assert_frame_equal(got.posterior, want.posterior)
    pd.testing.assert_frame_equal(got.x, want.x)


def test_an_empty_level(iris):
    with pytest.warns(PyldaWarning, match="setosa"):
        fit = lda("Species ~ .", iris[50:], prior=[0.5, 0.125, 0.375])
    assert fit.prior.to_dict() == {"versicolor": 0.25, "virginica": 0.75}
    assert fit.lev == ["setosa", "versicolor", "virginica"]
    assert np.trace(table(iris.Species[50:], fit.class_)) == (fit.class_ == fit.grouping).sum() > 90


def test_matrix_fits_match_columns_by_name(iris):
    x = iris.drop(columns="Species")
    fit = lda(x, iris.Species)
    assert predict(fit, x.iloc[:, ::-1]).posterior.equals(predict(fit, x).posterior)


def test_editing_small_data_changes_nothing(flowers):
    x, g = flowers
    fit, want = lda(x, g), predict(lda(x.copy(), g)).posterior
    x[:] = 0
    pd.testing.assert_frame_equal(predict(fit).posterior, want)


def test_editing_a_field_leaves_the_rule_alone(iris):
    fit = lda("Species ~ .", iris)
    want = predict(fit, iris).posterior
    for field in (fit.means, fit.scaling, fit.prior, fit.counts):
        field.iloc[:] = 0
    assert fit.N == 150
    assert predict(fit, iris).posterior.equals(want)


@both
def test_pickle(iris, fn):
    fit = fn("Species ~ log(Sepal.Length) + Petal.Width", iris, CV=True)
    copy = pickle.loads(pickle.dumps(fit))
    assert str(copy) == str(fit)
    assert copy.posterior.equals(fit.posterior)
    assert predict(copy, iris).posterior.equals(predict(fit).posterior)


@pytest.mark.parametrize(
    "options",
    [{"method": "robust"}, {"nu": 2}, {"tol": -1}, {"CV": "yes"}, {"shrinkage": 1.5}, {"seed": "a"}],
    ids=lambda options: next(iter(options)),
)
def test_bad_options_are_named(iris, options):
    with pytest.raises(PyldaError, match=f"^{next(iter(options))} must"):
        lda("Species ~ .", iris, **options)


def test_unknown_keywords(iris):
    with pytest.raises(TypeError, match="cv"):
        lda("Species ~ .", iris, cv=True)
    with pytest.raises(TypeError, match="cv"):
        update(lda("Species ~ .", iris), cv=True)


def test_values_too_large_to_square(flowers):
    with pytest.raises(PyldaError, match="too large"):
        lda(flowers[0] * 1e200, flowers[1])


@both
def test_update(fn):
    crabs = dataset("crabs")
    fit = fn("sp ~ FL + RW", crabs, prior=[0.4, 0.6], subset="index > 5")
    got = update(fit, ". ~ . - FL + log(CW)", CV=True)
    want = fn("sp ~ RW + log(CW)", crabs, prior=[0.4, 0.6], subset="index > 5", CV=True)
    assert got.posterior.equals(want.posterior)
    assert update(fit, subset=None, prior=None).posterior.equals(fn("sp ~ FL + RW", crabs).posterior)
    assert update(fit, data=crabs[::2]).N == 88
    assert update(fit, method="mle").call.endswith("subset = 'index > 5', method = 'mle')")


def test_update_takes_an_added_column_from_data_alone(iris):
    fit = lda("Species ~ Petal.Width", iris)
    iris["area"] = iris["Sepal.Length"] * iris["Sepal.Width"]
    with pytest.raises(PyldaError, match="'area'"):
        update(fit, ". ~ . + area")
    assert update(fit, ". ~ . + area", data=iris).scaling.equals(lda("Species ~ Petal.Width + area", iris).scaling)


def test_update_keeps_the_seed(iris):
    want = lda("Species ~ .", iris, method="mve", seed=1)
    assert update(want, CV=False).svd.equals(want.svd)
    assert update(lda("Species ~ .", iris, seed=1), method="mve").svd.equals(want.svd)


def test_a_mean_of_zero_prints_as_zero():
    assert lda([0.1, 0.2, -0.1, -0.2, 1, 2], [1, 1, 1, 1, 2, 2]).means[0].tolist() == [0, 1.5]
    x = np.concatenate([np.zeros(10_000), np.random.default_rng(0).gamma(2, size=30_000)])
    assert lda(x, np.minimum(np.arange(40_000) // 10_000, 1)).means.iloc[0, 0] == 0


@both
def test_the_prior_may_be_positional_or_equal(iris, fn):
    data = iris[10:]
    assert fn("Species ~ .", data, [0.2, 0.3, 0.5]).prior.tolist() == [0.2, 0.3, 0.5]
    assert (
        predict(fn("Species ~ .", data), data, "equal")
        .posterior.round(9)
        .equals(fn("Species ~ .", data, prior="equal").posterior.round(9))
    )


def test_a_positional_prior_stays_with_its_groups(iris):
    fit = lda("Species ~ .", iris.astype({"Species": str}), [0.9, 0.1], subset="Species != 'virginica'")
    with pytest.raises(PyldaError, match="give prior= again.*'setosa'"):
        update(fit, subset="Species != 'setosa'")


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda fit, data: predict(fit, data=data), "newdata="),
        (lambda fit, data: fit.predict(data, type="response"), "class_, posterior or x"),
        (lambda fit, data: qda("Species ~ .", data, **{"na.action": "omit"}), "na_action="),
        (lambda fit, data: lda("Species ~ .", data, family="binomial"), "belongs to glm"),
    ],
)
def test_an_argument_of_r_is_told_what_to_write(iris, call, advice):
    with pytest.raises(PyldaError, match=advice):
        call(lda("Species ~ .", iris), iris)


def test_a_prediction_is_not_compared_with_labels(iris):
    result = predict(lda("Species ~ .", iris))
    for labels in (iris.Species, iris.Species.to_numpy()):
        for a, b in [(result, labels), (labels, result)]:
            with pytest.raises(TypeError, match="class_"):
                np.mean(a == b)


def test_the_tables_of_a_fit_can_go_into_a_paper(iris):
    fit = lda(iris.iloc[:, :2].set_axis(["a_%", "b"], axis=1), iris.Species)
    assert r"a\_\%" in fit.scaling.to_latex(digits=2) and "5.01" in fit.means.to_markdown(digits=2, caption="Means")


@pytest.mark.skipif(pd.__version__.startswith("2."), reason="pandas 2 does not copy on write")
def test_editing_the_results_for_the_rows_leaves_the_fit_alone(iris):
    fit = lda("Species ~ .", iris, CV=True)
    classes, posterior = fit.class_, fit.posterior
    classes.iloc[:], posterior.iloc[:] = "setosa", 0
    assert (fit.class_ == iris.Species).sum() == 147 and fit.posterior.to_numpy().sum() == pytest.approx(150)
