import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from pylda import PyldaError, addmargins, confusion, cross_validate, dataset, lda, load, qda, table

CARET = json.loads((Path(__file__).parents[2] / "reference" / "confusion.json").read_text())
BY_CLASS = ["Sensitivity", "Specificity", "Precision", "F1", "Neg Pred Value", "Prevalence", "Detection Rate"]
BY_CLASS += ["Detection Prevalence", "Balanced Accuracy"]
OVERALL = ["Accuracy", "AccuracyLower", "AccuracyUpper", "Kappa", "AccuracyNull", "AccuracyPValue", "McnemarPValue"]


@pytest.mark.parametrize("case", CARET.values(), ids=CARET)
def test_figures_are_carets(case):
    counts = np.array(case["counts"])
    codes = np.repeat(np.indices(counts.shape).reshape(2, -1), counts.ravel(), axis=1)
    found = confusion(*(pd.Categorical.from_codes(each, case["levels"]) for each in codes))
    overall = [found.accuracy, *found.accuracy_interval, found.kappa, found.no_information_rate, found.p_value]
    assert_allclose([*overall, found.mcnemar_p_value], np.array([case["overall"][name] for name in OVERALL], float))
    expected = np.array([case["by_class"][name] for name in BY_CLASS], float).T
    # caret has no negative predictive value for a group without rows, though its counts define one.
    empty = counts.sum(axis=1) == 0
    expected[empty, 4] = 1
    assert_allclose(found.by_class, expected)
    assert "allocated" in repr(found)


def test_a_fit_gives_its_own_rows():
    iris = dataset("iris")
    fit = lda("Species ~ Sepal.Length + Sepal.Width", iris, CV=True)
    for found in [confusion(fit), confusion(iris.Species, fit.predict(method="looCV"))]:
        assert found.table.to_numpy().tolist() == CARET["iris"]["counts"]
    assert (found.table.index.name, found.table.columns.name) == ("true", "allocated")


def test_groups_are_matched_by_name_and_the_table_is_square():
    found = confusion(pd.Categorical([2, 1, 1, 3], [3, 2, 1]), [2.0, 1.0, 4.0, np.nan])
    assert found.table.index.tolist() == found.table.columns.tolist() == [3, 2, 1, 4]
    assert found.table.to_numpy().tolist() == [[0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 1], [0, 0, 0, 0]]
    assert (found.N, found.missing) == (3, 1)
    assert "1 row with a missing group" in repr(found)


def test_a_group_that_is_never_true_keeps_its_place():
    assert confusion(["b", "c"], pd.Categorical(["b", "b"], ["a", "b", "c"])).table.index.tolist() == ["a", "b", "c"]


def test_bad_input():
    for arguments, message in [
        (([1, 2],), "needs the true groups"),
        (([1, 2], [1, 2, 2]), "has 2 values"),
        ((pd.Series([1, 2]), pd.Series([1, 2], [1, 0])), "another order"),
        ((["a", "b"], [0, 1]), "none is in both"),
        ((["a", "b"], ["a", "b "]), "differ only in spaces"),
        ((["a", "b"], [0, 0]), "none is in both"),
        (([0, 1, 1], [0.0, 0.7, 1.0]), "threshold"),
        ((np.array([[5, 1, 6], [2, 8, 10], [7, 9, 16]]),), "If they are margins"),
        ((["a", None], [None, "a"]), "no row"),
        (([0, 1] * 3000, np.arange(6000)), "6,000 groups"),
    ]:
        with pytest.raises(PyldaError, match=message):
            confusion(*arguments)


def test_a_table_of_counts(iris):
    want = confusion(iris.Species, lda("Species ~ Sepal.Width", iris).class_)
    assert str(confusion(want.table)) == str(want)
    with pytest.raises(PyldaError, match="must hold counts"):
        confusion(want.table / 150)


def test_margins_are_not_groups_and_titles_say_which_axis_is_true(iris):
    fit = lda("Species ~ Sepal.Width", iris)
    want = confusion(fit.grouping, fit.class_)
    for given in [
        addmargins(want.table),
        addmargins(want.table, 1),
        addmargins(want.table, 2),
        pd.crosstab(fit.grouping, fit.class_, margins=True),
        pd.crosstab(fit.grouping, fit.class_, margins=True, margins_name="Total"),
        pd.crosstab(fit.grouping, fit.class_, margins=True, margins_name="Gesamt"),
        pd.DataFrame(want.table).assign(TOTAL=want.table.sum(axis=1)),
        want.table.astype("Int64"),
        want.table.T,
        want.table.T.rename_axis(index="Predicted Group", columns="Species"),
        want.table.T.rename_axis(index=None, columns="trueClass"),
        want.table.rename_axis(index="From Species", columns="Classified into"),
        addmargins(table(predicted=fit.class_, Species=fit.grouping)),
    ]:
        assert str(confusion(given)) == str(want)
    assert confusion(table(["A", "All", "All"], ["A", "A", "All"])).N == 3


def test_a_matrix_of_counts():
    assert confusion([[5, 1], [2, 8]]).accuracy == 13 / 16
    assert confusion(np.array([[5, 1], [2, 8]])).by_class.sensitivity.tolist() == [5 / 6, 0.8]
    with pytest.raises(PyldaError, match="must be square, not 3 x 2"):
        confusion(np.ones((3, 2)))


@pytest.mark.parametrize(
    ("true", "predicted", "accuracy"),
    [
        ([100000, 200000, 150000], [1e5, 2e5, 2e5], 2 / 3),
        ([True, False, True], [1, 1, 1], 2 / 3),
        ([0, 1, 1, 0], [False, True, False, False], 0.75),
        ([0.3, 0.5], [0.1 + 0.2, 0.5], 1),
        (np.float32([0.1, 0.2]), [0.1, 0.2], 1),
        ([1e15 + 1, 1e15 + 2], [1e15 + 2, 1e15 + 1], 0),
        ([1, "1", 2], ["1", "1", "2"], 1),
        (["True", "False"], [True, True], 0.5),
    ],
)
def test_groups_are_matched_by_value(true, predicted, accuracy):
    for found in [confusion(true, predicted), confusion(predicted, true), confusion(table(true, predicted))]:
        assert found.accuracy == accuracy
        assert found.table.index.is_unique and len(found.table) <= 3


def test_the_level_for_missing_values_is_no_group():
    found = confusion(table(["a", None, "b"], ["a", None, "a"], useNA="ifany"))
    assert (found.accuracy, found.missing) == (0.5, 1)


def test_it_says_how_the_rows_were_allocated(iris):
    assert "by leave-one-out:" in str(confusion(lda("Species ~ .", iris)))
    assert "by leave-one-out:" in str(confusion(iris.Species, lda("Species ~ .", iris, CV=True)))
    assert confusion(iris.Species, iris.Species).scheme == ""
    folds = cross_validate(lda("Species ~ .", iris), 3, seed=0)
    assert "by 3-fold cross-validation:" in str(confusion(iris.Species, folds))
    with pytest.raises(PyldaError, match="differs from this result's own groups"):
        confusion(iris.Species[::-1].to_numpy(), folds)


def test_frequencies_equal_repeated_rows():
    rng = np.random.default_rng(0)
    true, predicted, freq = rng.integers(3, size=(3, 40))
    assert str(confusion(true, predicted, freq=freq)) == str(confusion(true.repeat(freq), predicted.repeat(freq)))


def test_weights_are_relative():
    from sklearn.metrics import cohen_kappa_score, confusion_matrix

    rng = np.random.default_rng(0)
    (true, predicted), weights = rng.integers(3, size=(2, 40)), np.r_[0, rng.exponential(size=39)]
    want, size = confusion_matrix(true, predicted, sample_weight=weights), weights.sum() ** 2 / (weights**2).sum()
    for scale in [1, 1e-200, 1e200]:
        found = confusion(true, predicted, weights=weights * scale)
        assert_allclose(found.table, want * 39 / want.sum())
        assert_allclose(found.kappa, cohen_kappa_score(true, predicted, sample_weight=weights))
        right = found.accuracy * size
        assert_allclose(found.accuracy_interval[0], stats.beta.ppf(0.025, right, size - right + 1))
    equal, plain = confusion(true, predicted, weights=[0.1] * 40), confusion(true, predicted)
    for name in ["accuracy_interval", "p_value", "mcnemar_p_value", "by_class", "N"]:
        assert_allclose(equal[name], plain[name])


def test_bad_weights():
    pair = pd.Series(["a", "b", "b"]), ["a", "b", "a"]
    found = confusion(*pair, freq=[2, None, 1])
    assert (found.N, found.missing) == (3, 1)
    for options, message in [
        ({"freq": [1, 2]}, "has 2"),
        ({"freq": [1, 2, 0.5]}, "must count cases"),
        ({"weights": [1, 2, -1]}, "negative"),
        ({"weights": list("abc")}, "holds text"),
        ({"weights": [0, 0, 0]}, "no row"),
        ({"weights": pd.Series([1, 2, 3], [2, 1, 0])}, "Line them up"),
        ({"freq": [1] * 3, "weights": [1] * 3}, "not both"),
    ]:
        with pytest.raises(PyldaError, match=message):
            confusion(*pair, **options)
    with pytest.raises(PyldaError, match="brings its own"):
        confusion(table(*pair), freq=[1, 2])


@pytest.mark.parametrize("source", ["memory", "list", "dask"])
@pytest.mark.parametrize("fn", [lda, qda])
def test_a_fit_brings_its_frequencies_and_weights(iris, fn, source):
    import dask.dataframe as dd

    iris = iris.assign(n=np.arange(150) % 4)
    data = {"memory": iris, "list": [iris[:70], iris[70:]], "dask": dd.from_pandas(iris, npartitions=2)}[source]
    formula = "Species ~ Sepal.Length + Sepal.Width"
    repeated = iris.loc[iris.index.repeat(iris.n)]
    assert str(confusion(fn(formula, data, freq="n", CV=True))) == str(confusion(fn(formula, repeated, CV=True)))
    found, used = confusion(fn(formula, data, weights="n")), iris[iris.n > 0]
    right = fn(formula, used, weights="n", CV=True).class_ == used.Species
    assert_allclose([found.accuracy, found.N], [np.average(right, weights=used.n), len(used)])


def test_a_fit_is_judged_on_rows_that_it_has_not_seen():
    x, g = np.random.default_rng(0).normal(size=(30, 20)), np.arange(30) % 2
    fit = lda(x, g)
    held_out = [lda(np.delete(x, i, 0), np.delete(g, i), [0.5, 0.5]).predict(x[[i]]).class_[0] for i in range(30)]
    found, plain = confusion(fit), confusion(g, held_out)
    assert found.table.equals(plain.table)
    assert found.accuracy < 0.7 < 0.9 < confusion(g, fit.class_).accuracy
    right = found.accuracy * 15  # of half as many cases
    assert_allclose(found.accuracy_interval[0], stats.beta.ppf(0.025, right + 0.5, 15 - right + 0.5))
    assert_allclose(found.p_value, stats.beta.cdf(0.5, right + 0.5, 15 - right + 0.5))


def test_a_result_below_chance_does_not_rule_out_chance():
    found = confusion(lda(np.tile(np.linspace(-1, 1, 20), 2) + np.repeat([0, 1e-3], 20), np.repeat([0, 1], 20)))
    assert found.accuracy == 0
    assert found.accuracy_interval[1] > 0.5


def test_a_fit_without_rows_is_refused(iris, tmp_path):
    lda("Species ~ .", iris).save(tmp_path / "fit.json")
    for fit in [lda("Species ~ .", iris, keep_rows=False), load(tmp_path / "fit.json")]:
        with pytest.raises(PyldaError, match="confusion needs the fitted rows"):
            confusion(fit)


def test_a_fits_table_keeps_a_group_without_rows(iris):
    with pytest.warns(UserWarning, match="setosa"):
        found = confusion(lda("Species ~ .", iris[50:], prior=[0, 0.9, 0.1]))
    assert found.table.sum(axis=1).to_dict() == {"setosa": 0, "versicolor": 50, "virginica": 50}
    assert_allclose(found.by_class.prevalence, [0, 0.9, 0.1])


def test_units_on_the_fit_are_held_out_whole():
    rng, unit = np.random.default_rng(0), np.repeat(range(6), [30, 4, 9, 2, 14, 5])
    x = rng.normal(size=(6, 3))[unit] + 0.1 * rng.normal(size=(64, 3))
    found = confusion(lda(x, unit % 2, by=unit))
    assert str(found) == str(confusion(cross_validate(lda(x, unit % 2), None, by=unit)))
    assert 6 <= found.effective_size < 64


def test_every_repeat_counts_but_adds_no_case(iris):
    folds = cross_validate(lda("Species ~ Sepal.Width", iris), 3, repeats=7, seed=0)
    found = confusion(folds)
    assert_allclose(found.table, folds.matrix * 50)
    assert found.N == 150
    assert np.ptp(found.accuracy_interval) > np.ptp(confusion(folds.grouping, folds.class_).accuracy_interval)


def test_predictive_values_follow_the_prior():
    plain, found = confusion([[90, 10], [20, 80]]), confusion([[90, 10], [20, 80]], prior=[0.98, 0.02])
    ill = found.by_class.loc[1]
    assert_allclose(ill.precision, 0.8 * 0.02 / (0.8 * 0.02 + 0.1 * 0.98))
    assert_allclose(ill.negative_predictive_value, 0.9 * 0.98 / (0.9 * 0.98 + 0.2 * 0.02))
    assert_allclose([ill.sensitivity, ill.specificity, ill.prevalence], [0.8, 0.9, 0.02])
    assert (found.accuracy, found.p_value) == (plain.accuracy, plain.p_value)
    assert "under the prior" in str(found)
    assert "prior" not in str(plain)


@pytest.mark.parametrize("source", ["memory", "list", "dask"])
@pytest.mark.parametrize("weighting", [{}, {"freq": "n"}, {"weights": "n"}])
def test_a_threshold_counts_only_the_called_cases(iris, source, weighting):
    import dask.dataframe as dd

    iris = iris.assign(n=np.arange(150) % 3 + 1 if weighting else 1)
    data = {"memory": iris, "list": [iris[:70], iris[70:]], "dask": dd.from_pandas(iris, npartitions=2)}[source]
    formula, prior = "Species ~ Sepal.Length + Sepal.Width", [0.5, 0.3, 0.2]
    fit = lda(formula, iris, prior, CV=True, **weighting)
    sure, found = fit.posterior.max(axis=1) >= 0.8, confusion(lda(formula, data, prior, **weighting), threshold=0.8)
    assert_allclose(found.coverage, np.average(sure, weights=iris.n))
    assert_allclose(found.accuracy, np.average((fit.class_ == iris.Species)[sure], weights=iris.n[sure]))
    # A group that is seldom called is that much rarer among the called cases.
    called = prior * (sure * iris.n).groupby(iris.Species).sum() / iris.n.groupby(iris.Species).sum()
    assert_allclose(found.by_class.prevalence, called / called.sum())
    assert found.missing == 0
    assert "undetermined" in str(found)


def test_an_undetermined_case_is_not_a_missing_one(iris):
    fit = lda("Species ~ Sepal.Length", iris)
    iris.loc[:9, "Sepal.Length"] = np.nan
    predicted = fit.predict(iris)
    sure = int((predicted.posterior.max(axis=1) >= 0.7).sum())
    found = confusion(iris.Species, predicted, threshold=0.7)
    assert (found.N, found.missing, found.coverage) == (sure, 10, sure / 140)
    assert confusion(iris.Species, predicted).coverage == 1
    nobody = confusion(fit, threshold=1)
    assert (nobody.N, nobody.coverage, np.isnan(nobody.accuracy)) == (0, 0, True)
    assert "0.0% of cases" in str(nobody)
    with pytest.raises(PyldaError, match="threshold needs posteriors"):
        confusion(iris.Species, predicted.class_, threshold=0.7)
    with pytest.raises(PyldaError, match="threshold must be a probability"):
        confusion(fit, threshold=95)
