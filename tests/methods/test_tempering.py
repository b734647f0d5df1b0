from functools import partial

import numpy as np
import pytest

from pylda import dataset, fisher_rule, kernel_rule, lda, load, lr_rule, qda, rda
from pylda.methods.splits import deal

TUNED = [rda, partial(lda, shrinkage="auto"), partial(qda, shrinkage="auto")]


@pytest.mark.parametrize("make", TUNED)
def test_columns_selected_from_noise_leave_posteriors_near_the_prior(make, tmp_path):
    x, new = np.random.default_rng(0).normal(size=(2, 30, 200))
    g = np.arange(30) % 2
    fit = make(x, g, select=4, CV=True)
    beforehand = make(x[:, sorted(fit.selected)], g).predict(new[:, sorted(fit.selected)])
    found = fit.predict(new)
    assert beforehand.posterior.max(axis=1).mean() > 0.7
    assert found.posterior.max(axis=1).mean() < 0.6
    assert fit.posterior.max(axis=1).mean() < 0.6
    assert found.class_.tolist() == beforehand.class_.tolist()
    fit.save(tmp_path / "fit.json")
    np.testing.assert_array_equal(load(tmp_path / "fit.json").predict(new).posterior, found.posterior)


@pytest.mark.parametrize("make", TUNED)
def test_a_sound_selection_is_left_alone(make):
    iris = dataset("iris")
    want = make("Species ~ Petal.Length + Petal.Width", iris).posterior
    np.testing.assert_allclose(make("Species ~ .", iris, select=2).posterior, want, atol=1e-10)


def test_frequencies_and_units_change_nothing():
    rng = np.random.default_rng(1)
    x, g, freq = rng.normal(size=(30, 60)), np.arange(30) % 2, rng.integers(1, 3, 30)
    units = 10.0 ** rng.integers(-3, 4, 60)
    repeated = rda(x.repeat(freq, axis=0) * units, g.repeat(freq), select=3).predict(x * units)
    np.testing.assert_allclose(rda(x, g, freq=freq, select=3).predict(x).posterior, repeated.posterior, atol=1e-8)


@pytest.mark.parametrize("make", [lda, qda])
def test_a_plain_fit_is_tempered_only_among_more_columns_than_degrees_of_freedom(make):
    x, new = np.random.default_rng(0).normal(size=(2, 30, 200))
    g = np.arange(30) % 2
    fit = make(x, g, select=4, CV=True)
    assert fit.predict(new).posterior.max(axis=1).mean() < 0.6
    assert fit.posterior.max(axis=1).mean() < 0.6
    narrow = make(x[:, :20], g, select=4)
    np.testing.assert_allclose(narrow.posterior, make(x[:, narrow.selected], g).posterior, atol=1e-10)


def test_with_units_a_column_is_selected_by_their_means():
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(12), 20)
    steady = np.array([0, 1, 1, 2, 2, 3] * 2)[unit] + rng.normal(0, 0.01, 240)  # a mark of the subject
    noisy = rng.normal(size=240) + 0.8 * (unit % 2)
    x = np.column_stack([steady, noisy])
    assert lda(x, unit % 2, select=1).selected == [0]
    assert lda(x, unit % 2, select=1, by=unit).selected == [1]


@pytest.mark.parametrize("rule", [fisher_rule, lr_rule])
def test_other_rules_are_not_sure_of_selected_noise(rule):
    rng, g = np.random.default_rng(0), np.arange(40) % 2
    sureness = [
        rule(rng.normal(size=(40, 200)), g, select=5).predict(rng.normal(size=(100, 200))).posterior.max(axis=1).mean()
        for _ in range(8)
    ]
    assert np.mean(sureness) < 0.58


def test_folds_do_not_clear_a_column_that_is_lucky_in_all_of_them():
    g, sureness = np.arange(18) % 2, []
    for seed in range(40):
        x, new = np.random.default_rng(seed).normal(size=(2, 18, 40))
        sureness.append(lda(x, g, select=3).predict(new).posterior.max(axis=1).mean())
    assert np.mean(sureness) < 0.54
    assert max(sureness) < 0.85


@pytest.mark.parametrize("select", ["forward", 3])
def test_gaps_do_not_favour_a_column_of_noise(select):
    g, chosen = np.arange(60) % 2, []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(60, 9))
        x[:, 0] += 2 * g
        x[:, 5:][rng.random((60, 4)) < 0.6] = np.nan
        chosen += lda(x, g, select=select, na_action="use").selected
    times = np.bincount(chosen)
    assert times[5:].sum() < 1.5 * times[1:5].sum()


def test_among_very_many_groups_a_row_is_left_out_of_the_selection_with_its_fold():
    rng, g = np.random.default_rng(0), np.arange(1200) % 60
    x = rng.normal(size=(1200, 30))
    fit = lda(x, g, select=4, CV=True)
    fold = deal(fit.rows.sample("test"), 10)
    for number in 0, 7:
        columns = lda(x[fold != number], g[fold != number], select=4).selected
        want = lda(x[:, columns], g, CV=True).posterior
        np.testing.assert_allclose(fit.posterior[fold == number], want[fold == number], atol=1e-10)


def test_a_few_units_that_agree_by_chance_do_not_decide_a_selection():
    rng, unit = np.random.default_rng(0), np.arange(4).repeat(20)
    x = rng.normal(size=(80, 200))
    x[:, :5] += 1.5 * (unit[:, None] % 2)
    assert sorted(lda(x, unit % 2, select=5, by=unit).selected) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("make", [rda, kernel_rule, partial(lda, select=2)])
def test_each_of_two_studies_is_judged_by_a_fit_to_the_rows_of_the_other(make):
    g, first = np.arange(80) % 2, np.arange(80) < 40
    x = np.random.default_rng(0).normal(size=(80, 6)) + g[:, None]
    want = make(x[~first], g[~first]).predict(x[first]).posterior
    np.testing.assert_allclose(make(x, g, by=first, CV=True).posterior[first], want, atol=1e-9)
