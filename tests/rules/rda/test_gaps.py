"""rda on rows with gaps."""

import numpy as np
import pytest
from scipy.special import log_softmax
from scipy.stats import multivariate_normal

from pylda import PyldaError, dataset, kernel_rule, knn_rule, lda, qda, rda
from pylda.rules.rda.choice import Choice, Setting, Tails, TriedSetting
from pylda.rules.rda.search import Scope
from pylda.rules.rda.tuner import Tuner


def holed(x, share=0.2, seed=0):
    return np.where(np.random.default_rng(seed).random(x.shape) < share, np.nan, x)


def blend(x, g, *tried):
    trials = tuple(TriedSetting(*each, 1, 0, 0) for each in tried)
    weights = np.linspace(0.4, 0.9, len(trials))
    choice = Choice(trials, tuple(range(len(trials))), weights, np.array([0.1, -0.2, 0.1]), 0, 0, 0, 0)
    return Tuner(lda(x, g, shrinkage=0.5).rows.sample(""), Scope()).regularised(choice)


@pytest.mark.parametrize("p", [6, 40])
def test_each_normal_term_is_its_marginal(groups, p):
    (x, g), new = groups([8, 11, 6], p), holed(groups([5], p, seed=1)[0])
    model = blend(x, g, (Setting(1, 0.1), None), (Setting(0, 0.4), None))
    z, new_z = x / model.scale, new / model.scale
    own = [np.cov(z[g == k].T) for k in range(3)]
    pooled = np.tensordot(np.bincount(g) - 1, own, 1) / 22
    want = np.tile([0.1, -0.2, 0.1], (5, 1))
    for (i, k), _ in np.ndenumerate(want):
        seen = ~np.isnan(new[i])
        for weight, covariance in (0.4, 0.9 * pooled + 0.1 * np.eye(p)), (0.9, 0.6 * own[k] + 0.4 * np.eye(p)):
            normal = multivariate_normal(z[g == k].mean(axis=0)[seen], covariance[seen][:, seen])
            want[i, k] += weight * normal.logpdf(new_z[i, seen])
    found = model.log_densities_with_gaps(new.copy())
    np.testing.assert_allclose(log_softmax(found, axis=1), log_softmax(want, axis=1), atol=1e-8)


@pytest.mark.parametrize("p", [6, 40])
def test_a_complete_row_gets_its_ordinary_densities(groups, p):
    x, g = groups([8, 11, 6], p)
    tried = (Setting(1, 0.1), None), (Setting(0.3, 0.4), Tails(12, 5)), (Setting(1, 1, 4), None)
    model = blend(x, g, *tried).tempered(0.7)
    found, want = model.log_densities_with_gaps(x + 0.5), model.log_densities(x + 0.5)
    np.testing.assert_allclose(log_softmax(found, axis=1), log_softmax(want, axis=1), atol=1e-8)


@pytest.mark.parametrize("lambda_", [0, 0.5, 1])
def test_without_shrinkage_it_equals_the_refit_on_the_rows_own_columns(flowers, lambda_):
    x, g = np.asarray(flowers[0]), flowers[1]
    found = rda(x, g, gamma=0, lambda_=lambda_).predict(x * [1, np.nan, 1, np.nan], na_action="use")
    np.testing.assert_allclose(found.posterior, rda(x[:, ::2], g, gamma=0, lambda_=lambda_).posterior, atol=1e-8)


def test_a_fit_to_gaps_loses_little_and_complete_rows_nothing(flowers):
    x, g = np.asarray(flowers[0]), flowers[1]
    fit = rda(holed(x), g, na_action="use")
    assert np.mean(fit.predict(x).class_.to_numpy() != np.asarray(g)) < 0.06
    np.testing.assert_array_equal(rda(x, g, na_action="use").posterior, rda(x, g).posterior)


@pytest.mark.parametrize("p", [12, 150])
def test_gaps_in_noise_leak_no_labels(p):
    rng, g = np.random.default_rng(p), np.arange(40) % 2
    fits = [rda(holed(rng.normal(size=(40, p)), 0.35, seed), g, na_action="use") for seed in range(4)]
    assert np.mean([fit.predict(rng.normal(size=(50, p))).posterior.max(axis=1).mean() for fit in fits]) < 0.58
    assert np.mean([fit.tuning.error for fit in fits]) > 0.3


@pytest.mark.parametrize("make", [kernel_rule, knn_rule])
def test_rules_made_of_rows_refuse_gaps(flowers, make):
    x, g = np.asarray(flowers[0]), flowers[1]
    with pytest.raises(PyldaError, match="na_action='use'"):
        make(holed(x), g, na_action="use")
    with pytest.raises(PyldaError, match="na_action='use'"):
        make(x, g).predict(holed(x), na_action="use")


def test_wide_correlated_columns_fill_each_others_gaps():
    rng, g = np.random.default_rng(0), np.arange(360) % 2
    x = 5 * rng.normal(size=(360, 2)) @ rng.normal(size=(2, 90)) + rng.normal(size=(360, 90)) + 0.5 * g[:, None]
    x = holed(x)
    by_means = np.where(np.isnan(x), np.nanmean(x[:60], axis=0), x)
    found = rda(x[:60], g[:60], na_action="use").predict(x[60:])
    assert np.mean(found.class_ != g[60:]) < 0.6 * np.mean(
        rda(by_means[:60], g[:60]).predict(by_means[60:]).class_ != g[60:]
    )
    units = 10.0 ** rng.integers(-3, 4, 90)
    again = rda(x[59::-1] * units, g[59::-1], na_action="use").predict(x[60:] * units)
    np.testing.assert_allclose(again.posterior, found.posterior, atol=1e-6)


def test_an_indicator_with_gaps_is_not_taken_for_a_skewed_column():
    rng, g = np.random.default_rng(0), np.arange(400) % 2
    x = np.column_stack([np.exp(1.5 * rng.normal(size=(400, 2)) + 2 * g[:, None]), rng.random(400) < 0.05])
    x[::9, 2] = np.nan
    assert rda(x, g, na_action="use").transformed == [0, 1]


def test_the_weight_of_an_auto_qda_scales_the_log_odds_of_rows_with_gaps():
    model = qda("Species ~ .", dataset("iris"), shrinkage="auto").model
    x = np.array([[6.0, np.nan, 4.8, np.nan], [np.nan, 3.0, np.nan, 1.7]])
    whole, tenth = (np.diff(each.log_densities_with_gaps(x.copy())) for each in (model, model.tempered(0.1)))
    np.testing.assert_allclose(tenth, whole / 10)
