import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from pylda import PyldaError, calibration, cross_validate, dataset, lda


def forecasts(n=500, seed=0):
    rng = np.random.default_rng(seed)
    stated = np.round(rng.beta(1, 2, n), 2)
    return rng.random(n) < stated, stated


def test_against_scikit_learn_and_scipy():
    true, stated = forecasts()
    found = calibration(true, stated, bins=4)
    assert_allclose(found.table[["observed", "stated"]].T, calibration_curve(true, stated, n_bins=4))
    assert_allclose(
        [found.log_loss, found.brier], [metrics.log_loss(true, stated), metrics.brier_score_loss(true, stated)]
    )
    for row in found.table.itertuples():
        interval = stats.binomtest(round(row.n * row.observed), row.n).proportion_ci(method="wilson")
        assert_allclose([row.lower, row.upper], interval)
    assert_allclose(
        found.calibration_error, np.average((found.table.stated - found.table.observed).abs(), weights=found.table.n)
    )


def test_more_groups_judge_the_most_probable_or_the_one_named():
    fit = lda("type ~ .", dataset("fgl"), CV=True)
    found, codes, posterior = calibration(fit, bins=1), fit.grouping.cat.codes, fit.posterior.to_numpy()
    assert_allclose(found.table.iloc[0, :3], [214, posterior.max(axis=1).mean(), np.mean(fit.class_ == fit.grouping)])
    assert_allclose(
        [found.log_loss, found.brier], [metrics.log_loss(codes, posterior), metrics.brier_score_loss(codes, posterior)]
    )
    held_out, plain = calibration(fit, positive="Head").table, calibration(fit.grouping, fit.posterior.Head).table
    assert_allclose(held_out.iloc[:, :3], plain.iloc[:, :3])
    assert (held_out.upper - held_out.lower > plain.upper - plain.lower).all()
    assert "by leave-one-out" in repr(found)


@pytest.mark.parametrize("quantiles", [False, True])
def test_frequencies_equal_repeated_rows(quantiles):
    true, stated = forecasts()
    freq = np.random.default_rng(1).integers(0, 4, 500)
    found = calibration(true, stated, freq=freq, quantiles=quantiles)
    assert repr(found) == repr(calibration(true.repeat(freq), stated.repeat(freq), quantiles=quantiles))


def test_weights_and_units():
    true, stated = forecasts()
    weights = np.random.default_rng(1).exponential(size=500)
    assert_allclose(
        calibration(true, stated, weights=weights).log_loss, metrics.log_loss(true, stated, sample_weight=weights)
    )
    copied = calibration(true.repeat(3), stated.repeat(3), by=np.arange(500).repeat(3))
    assert_allclose(copied.table.drop(columns="n"), calibration(true, stated).table.drop(columns="n"), atol=1e-15)


def test_a_case_control_sample_is_weighted_to_the_prior():
    rng = np.random.default_rng(0)
    g = np.arange(20_000) % 2
    folds = cross_validate(lda(rng.normal(size=(20_000, 1)) + 2 * g[:, None], g, prior=[0.9, 0.1]), seed=0)
    found = calibration(folds)
    assert found.calibration_error < 0.01 < 0.2 < calibration(folds, prior=[0.5, 0.5]).calibration_error
    assert "weighted to the prior" in repr(found)
    assert_allclose([found.log_loss, found.brier], [folds.log_loss, folds.brier])


def test_bins():
    true, stated = forecasts()
    assert calibration(true, stated, bins=[0, 0.05, 1]).table.n.to_dict() == {
        "[0, 0.05]": np.sum(stated <= 0.05),
        "(0.05, 1]": np.sum(stated > 0.05),
    }
    assert calibration(true, np.random.default_rng(0).random(500), bins=5, quantiles=True).table.n.tolist() == [100] * 5
    assert calibration([0, 0, 0, 1], [0, 0, 0, 1], quantiles=True).table.n.tolist() == [3, 1]


def test_bad_input():
    true, stated = forecasts()
    for options, message in [
        ({"probability": 100 * stated}, "between 0 and 1"),
        ({"probability": np.column_stack([stated, stated])}, "sum to 1"),
        ({"bins": 0}, "bins"),
        ({"bins": [0.2, 1]}, "edges"),
        ({"bins": [0, 0.5, 1], "quantiles": True}, "number of bins"),
        ({"probability": np.full(500, np.nan)}, "no row"),
    ]:
        with pytest.raises(PyldaError, match=message):
            calibration(true, **{"probability": stated, **options})


def test_the_interval_under_a_prior_is_that_of_the_raw_share_moved_to_it():
    true, stated = forecasts()
    plain, found = calibration(true, stated).table, calibration(true, stated, prior=[0.95, 0.05]).table
    ratio = (0.05 / true.mean()) / (0.95 / (1 - true.mean()))
    shares = plain[["observed", "lower", "upper"]]
    assert_allclose(found[shares.columns], shares * ratio / (shares * ratio + 1 - shares), atol=1e-15)


def test_a_batch_without_events():
    stated = np.array([0.1, 0.3, 0.2])
    for found in [
        calibration([0, 0, 0], stated),
        calibration([False] * 3, stated),
        calibration(["no"] * 3, stated, positive="yes"),
        calibration(pd.Categorical(["no"] * 3, ["no", "yes"]), stated),
        calibration(pd.Categorical(["no"] * 3, ["no", "yes"]), pd.Series(1 - stated, name="no")),
        calibration(["no"] * 3, pd.DataFrame({"no": 1 - stated, "yes": stated})),
        calibration([0, 0, 0], np.column_stack([1 - stated, stated])),
    ]:
        assert_allclose([found.brier, found.log_loss], [np.mean(stated**2), -np.log(1 - stated).mean()])
    with pytest.raises(PyldaError, match="only one group"):
        calibration(["no"] * 3, stated)


def test_a_sum_of_probabilities_may_round_past_one():
    assert calibration([1, 0], [1 + 1e-15, -1e-17]).brier == 0
