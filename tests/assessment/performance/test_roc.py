import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

from pylda import PyldaError, PyldaWarning, cross_validate, dataset, lda, predict, roc

RECORDED = json.loads((Path(__file__).parents[2] / "reference/roc.json").read_text())


def scored(n=80, seed=0, digits=1):
    rng = np.random.default_rng(seed)
    true = rng.random(n) < 0.4
    return true, np.round(rng.normal(size=n) + true, digits)


def several(n=120, groups=4, seed=0):
    rng = np.random.default_rng(seed)
    true = rng.permutation(np.arange(n) ** 2 % 7 % groups + np.arange(n) % 2) % groups
    votes = rng.poisson(2 + 2 * np.eye(groups)[true]) + 1.0
    return true, votes / votes.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("case", RECORDED["two"].values(), ids=RECORDED["two"])
def test_against_proc(case):
    found = roc(case["true"], case["score"])
    assert_allclose([found.auc, found.standard_error**2], [case["auc"], case["variance"]], rtol=1e-12)
    assert_allclose(found.auc_interval, case["interval"], rtol=1e-12)
    assert_allclose(roc(case["true"], case["score"], level=0.8).auc_interval, case["interval_80"], rtol=1e-12)
    assert_allclose(found.curve.threshold, [-np.inf, *case["thresholds"], np.inf], atol=1e-14)
    assert_allclose(
        found.curve[["sensitivity", "specificity"]].T, [case["sensitivity"], case["specificity"]], atol=1e-14
    )
    by_cost = roc(case["true"], case["score"], cost=[[0, 1], [3, 0]], prior=[0.8, 0.2])
    for best, expected in [(found.best, case["best"]), (by_cost.best, case["best_by_cost"])]:
        assert_allclose(best[["sensitivity", "specificity"]], [expected["sensitivity"], expected["specificity"]])
    assert found.missing == sum(None in pair for pair in zip(case["true"], case["score"], strict=True))


def test_fits_against_proc():
    fit, glass = lda("sex ~ FL + RW", dataset("crabs"), CV=True), lda("type ~ Mg + Al + Na", dataset("fgl"))
    plain, crabs = roc(fit.grouping, fit.posterior), roc(fit)
    assert_allclose([plain.auc_interval[0], plain.auc, plain.auc_interval[1]], RECORDED["crabs"], rtol=1e-12)
    assert_allclose([crabs.auc, crabs.standard_error**2], [plain.auc, 2 * plain.standard_error**2])
    assert (crabs.positive, crabs.scheme) == ("M", "leave-one-out")
    assert_allclose(roc(glass.grouping, glass.posterior).auc, RECORDED["glass"], rtol=1e-12)


@pytest.mark.parametrize(("m", "n", "gap"), [(6, 50, 1), (20, 9, -2), (40, 40, 20)])
def test_few_cases_or_no_overlap_get_newcombes_interval(m, n, gap):
    true = np.arange(m + n) < m
    found, half = roc(true, np.random.default_rng(0).normal(size=m + n) + gap * true), (m + n) / 2 - 1
    lower, upper = found.auc_interval
    assert 0 < lower < found.auc <= upper <= 1
    for end in (lower, upper):
        variance = end * (1 - end) * (1 + half * (1 - end) / (2 - end) + half * end / (1 + end)) / (m * n)
        assert_allclose(abs(end - found.auc), 1.959963985 * variance**0.5)


def test_posteriors_that_round_to_0_or_1_are_ranked_by_their_log_odds():
    rng, true = np.random.default_rng(0), np.arange(60) % 2
    fit, x = lda(1e-3 * rng.normal(size=60) + true, true), rng.normal(size=60) + true
    predicted = fit.predict(x[:, None])
    assert predicted.posterior.isin([0, 1]).all(axis=None)
    for positive in (0, 1):
        assert_allclose(roc(true, predicted, positive=positive).auc, roc(true, x).auc)
    assert roc(true, predicted).curve.threshold.is_monotonic_increasing
    odds = np.exp(-40 - x)
    assert_allclose(roc(true, np.column_stack([odds / (1 + odds), 1 / (1 + odds)])).auc, roc(true, x).auc)


def test_a_column_of_probabilities_is_that_of_the_group_it_is_named_for():
    true, score = scored()
    named, bad, area = np.where(true, "bad", "good"), pd.Series(1 / (1 + np.exp(-score))), roc(true, score).auc
    for found, positive in [
        (roc(named, bad.rename("bad")), "bad"),
        (roc(named, bad.to_frame("posterior.bad")), "bad"),
        (roc(named, pl.Series("bad", bad)), "bad"),
        (roc(named, bad.rename("bad"), positive="good"), "good"),
        (roc(1 - true, bad.rename(0)), 0),
        (roc(1 * true, pd.Series(score, name=0)), 1),  # a measurement in a frame's first column
    ]:
        assert (found.auc, found.positive) == (pytest.approx(area), positive)
    with pytest.raises(PyldaError, match="named for group '1', but positive is '2'"):
        roc(1 + true, bad.rename(1), positive=2)


def test_ordered_numbers_are_their_values():
    grades = [10, 20, 20, 50, 80]
    assert roc([0, 0, 0, 1, 1], pd.Categorical(grades, ordered=True)).best.threshold == 35


def test_hand_and_till_against_scikit_learn():
    true, scores = several()
    found = roc(true, scores)
    assert_allclose(found.auc, metrics.roc_auc_score(true, scores, multi_class="ovo"), rtol=1e-13)
    assert_allclose(np.nanmean(found.pairwise), found.auc)
    one = roc(true, scores, positive=2)
    assert_allclose(one.auc, metrics.roc_auc_score(true == 2, scores[:, 2]))
    assert_allclose(found.curve.loc[2], one.curve)
    assert_allclose(found.best.loc[2], one.best)


def test_hand_and_tills_error_is_the_jackknifes():
    true, scores = several(60, 3)
    without = np.array([roc(np.delete(true, i), np.delete(scores, i, 0)).auc for i in range(60)])
    variance = sum((np.sum(true == k) - 1) * without[true == k].var() for k in range(3))
    assert_allclose(roc(true, scores).standard_error ** 2, variance)


def test_weights_against_scikit_learn_and_their_scale_is_free():
    true, score = scored()
    weights = np.random.default_rng(1).exponential(size=80)
    found = roc(true, score, weights=weights)
    assert_allclose(found.auc, metrics.roc_auc_score(true, score, sample_weight=weights))
    assert_allclose(roc(true, score, weights=1e6 * weights).auc_interval, found.auc_interval)
    assert_allclose(roc(true, score, weights=np.full(80, 3)).auc_interval, roc(true, score).auc_interval)


@pytest.mark.parametrize("make", [scored, several])
def test_frequencies_equal_repeated_rows(make):
    true, score = make()
    freq = np.random.default_rng(1).integers(0, 4, len(true))
    found, repeated = roc(true, score, freq=freq), roc(true.repeat(freq), score.repeat(freq, axis=0))
    assert_allclose(found.auc_interval, repeated.auc_interval)
    assert_allclose(found.curve, repeated.curve, atol=1e-14)
    assert repr(found) == repr(repeated)


def test_copies_of_a_unit_add_no_precision():
    true, score = scored()
    copied = roc(true.repeat(5), score.repeat(5), by=np.arange(80).repeat(5))
    assert_allclose(copied.auc_interval, roc(true, score).auc_interval)


def test_each_threshold_gives_its_point_even_between_neighbouring_floats():
    score = np.array([1, np.nextafter(1, 2), np.nextafter(1, 0), 5e-324, 0, 1.7e308, 1.6e308, -np.inf])
    true = np.arange(8) % 2 == 1
    for threshold, sensitivity, specificity in roc(true, score).curve.to_numpy():
        assert_allclose(
            [np.mean(score[true] >= threshold), np.mean(score[~true] < threshold)], [sensitivity, specificity]
        )


@pytest.mark.parametrize("positive", [False, True])
def test_the_best_threshold_by_costs_is_the_cheapest(positive):
    true, score = scored(300)
    score, cost = score if positive else -score, np.array([[0.5, 2], [9, 1]])
    found = roc(true, score, cost=cost, positive=positive)
    spent = [cost[1 * true, 1 * ((score >= cut) == positive)].mean() for cut in found.curve.threshold]
    assert_allclose(found.best[["threshold", "cost"]], [found.curve.threshold[np.argmin(spent)], min(spent)])


def test_containers_row_order_and_column_order_change_nothing():
    true, score = scored()
    expected, order = roc(true, score).auc_interval, np.random.default_rng(0).permutation(80)
    named = np.where(true, "yes", "no")
    for found in [
        roc(true[order], score[order]),
        roc(pl.Series(named), pl.Series(score)),
        roc(named.tolist(), pd.DataFrame({"yes": score, "no": -score})),
        roc(named, pl.DataFrame({"yes": score, "no": -score})),
        roc(pd.Categorical(named, ["no", "unsure", "yes"]), pd.array(score, "Float64")),
        roc(pd.Categorical(1 * true, [1, 0]), pd.DataFrame({0: -score, 1: score}), positive=1),
        roc(1 + true, pd.DataFrame(np.column_stack([-score, score]))),
        roc(1.0 * true, -score, positive=0),
        roc(named, pd.Series(-score, name="no"), positive="no"),
        roc(named, pd.Categorical(score, ordered=True)),
    ]:
        assert_allclose(found.auc_interval, expected)


def test_results_bring_their_posteriors_and_say_how_they_were_found():
    data = dataset("Default").iloc[:2000]
    fit = lda("default ~ balance", data, prior=[0.9, 0.1])
    assert roc(data.default, predict(fit, data)).auc == roc(data.default, data.balance).auc
    assert roc(fit).auc == roc(data.default, predict(fit, method="looCV")).auc < roc(data.default, data.balance).auc
    assert "by leave-one-out" in repr(roc(fit))
    folds = cross_validate(fit, 5, seed=0)
    assert "by 5-fold cross-validation" in repr(roc(folds))
    cost = [[0, 1], [5, 0]]
    assert roc(folds, cost=cost).best.equals(roc(folds.grouping, folds.posterior, cost=cost, prior=[0.9, 0.1]).best)


def test_groups_without_rows_are_passed_over(iris):
    two = iris.iloc[50:]
    predicted = predict(lda("Species ~ .", iris), two)
    expected = roc(two.Species == "virginica", predicted.posterior.virginica, cost=[[0, 1], [4, 0]])
    cost = [[0, 9, 9], [9, 0, 1], [9, 4, 0]]
    assert roc(two.Species, predicted).auc == expected.auc
    assert roc(two.Species, predicted, positive="virginica", cost=cost).best.equals(expected.best)
    with pytest.warns(PyldaWarning):
        fit = lda("Species ~ .", two)
    assert roc(fit, cost=cost).best.equals(roc(fit, cost=[[0, 1], [4, 0]]).best)


def test_a_group_of_one_has_an_area_but_no_interval():
    found = roc([0, 0, 1], [1, 3, 2])
    assert found.auc == 0.5
    assert np.isnan(found.auc_interval).all()
    assert "interval" not in repr(found)


def test_a_later_edit_changes_nothing():
    true, scores = several()
    found, expected = roc(true, scores), roc(true, scores).curve
    scores[:] = 0
    assert found.curve.equals(expected)


def test_bad_input(iris):
    true, score = scored()
    fit = lda("Species ~ .", iris)
    for call, message in [
        (lambda: roc(true), "true groups and then"),
        (lambda: roc([0, 1], [[1, 2], [1]]), "score"),
        (lambda: roc(iris.Species[::-1].to_numpy(), fit), "differs from this result's own groups"),
        (lambda: roc(score, true), "true groups first"),
        (lambda: roc(true, score[1:]), "80 .*79"),
        (lambda: roc(pd.Series(true), pd.Series(score)[::-1]), "index"),
        (lambda: roc(np.ones(80), score), "one group"),
        (lambda: roc(true, np.where(true, "a", "b")), "must hold numbers"),
        (lambda: roc(true, np.where(true, np.nan, 1)), "no row of group 'TRUE'|no row of group 'True'"),
        (lambda: roc(true, score, positive="sick"), "positive must be one of"),
        (lambda: roc(true, score, level=95), "level"),
        (lambda: roc(true, score, weights=-np.ones(80)), "weights"),
        (lambda: roc(true, score, freq=np.full(80, 0.5)), "freq"),
        (lambda: roc(true, score, by=[None, *range(79)]), "by.*missing"),
        (lambda: roc(true, np.ones((80, 3))), "3 columns"),
        (lambda: roc(iris.Species, iris.iloc[:, 0]), "positive="),
        (lambda: roc(iris.Species, iris.iloc[:, :3]), "no column for"),
        (lambda: roc(fit, cost=1 - np.eye(3)), "one threshold"),
        (lambda: roc(fit, weights=np.ones(150)), "brings its own"),
        (lambda: roc(["yes", "Yes", "no", "no"], [1, 2, 3, 4], positive="yes"), "Yes"),
    ]:
        with pytest.raises(PyldaError, match=message):
            call()


def test_hand_and_tills_area_of_separate_groups_is_no_more_than_one():
    true = np.arange(150) // 50
    assert 1 - 1e-14 < roc(true, np.eye(3)[true] + np.linspace(0, 0.1, 150)[:, None]).auc <= 1
