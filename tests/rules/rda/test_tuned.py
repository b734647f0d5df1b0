"""rda when it tunes itself, and shrinkage="auto"."""

import pickle
import re
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from pylda import PyldaError, PyldaWarning, dataset, lda, load, plot, qda, rda, scoring_sql, summary, update
from pylda.methods import judged_rows

TUNED = {"rda": rda, "lda": partial(lda, shrinkage="auto"), "qda": partial(qda, shrinkage="auto")}
each_tuned = pytest.mark.parametrize("fn", TUNED.values(), ids=TUNED)


def sparse(n, p, seed=0, shift=1.5):
    """Two groups that differ in the first five of many independent columns."""
    x, g = np.random.default_rng(seed).normal(size=(n, p)), np.arange(n) % 2
    x[:, :5] += shift * g[:, None]
    return x, g


def error(fit, x, g):
    return np.mean(fit.predict(x).class_.to_numpy() != g)


@each_tuned
@pytest.mark.parametrize(("sizes", "p"), [([30, 20, 25], 6), ([9, 14, 2], 70)])
def test_units_order_and_names_change_nothing(groups, fn, sizes, p):
    x, g = groups(sizes, p, apart=0.8)
    rng = np.random.default_rng(1)
    rows, columns, units = rng.permutation(len(x)), rng.permutation(p), rng.choice([-1e-6, 3, 1e8], p)
    other = ((x + 50) * units)[rows][:, columns]
    fit, again = fn(x, g, CV=True), fn(other, 2 - g[rows], CV=True)
    np.testing.assert_allclose(again.posterior.to_numpy()[:, ::-1], fit.posterior.iloc[rows], atol=1e-6)
    np.testing.assert_allclose(again.predict().posterior.to_numpy()[:, ::-1], fit.predict(x[rows]).posterior, atol=1e-6)


@each_tuned
@pytest.mark.parametrize("p", [5, 60])
def test_frequencies_equal_repeated_rows(groups, fn, p):
    x, g = groups([12, 15], p, apart=0.5)
    freq = np.random.default_rng(2).integers(1, 4, len(g))
    counted, repeated = fn(x, g, freq=freq, CV=True), fn(x.repeat(freq, axis=0), g.repeat(freq), CV=True)
    np.testing.assert_allclose(counted.posterior.to_numpy().repeat(freq, axis=0), repeated.posterior, atol=1e-6)
    np.testing.assert_allclose(counted.predict(x + 0.3).posterior, repeated.predict(x + 0.3).posterior, atol=1e-6)


@each_tuned
def test_weights_count_but_their_scale_does_not(groups, fn):
    x, g = groups([30, 30], 4)
    plain, weights = fn(x, g, CV=True), np.random.default_rng(0).uniform(0.2, 5, 60)
    np.testing.assert_allclose(fn(x, g, weights=np.full(60, 7.0), CV=True).posterior, plain.posterior, atol=1e-7)
    weighted = fn(x, g, weights=weights, CV=True)
    np.testing.assert_allclose(fn(x, g, weights=weights / 1e3, CV=True).posterior, weighted.posterior, atol=1e-7)
    np.testing.assert_allclose(weighted.means.iloc[0], np.average(x[g == 0], axis=0, weights=weights[g == 0]))


@each_tuned
def test_noise_scores_chance_with_posteriors_near_the_prior(fn):
    fits = [fn(*sparse(30, 600, seed, shift=0), CV=True) for seed in range(6)]
    assert 0.38 < np.mean([(fit.class_ != fit.grouping).mean() for fit in fits]) < 0.7
    assert np.mean([fit.posterior.max(axis=1).mean() for fit in fits]) < 0.6


def test_screening_finds_the_few_columns_that_matter():
    x, g = sparse(80, 2000)
    fit = rda(x, g, select="auto")
    assert set(range(5)) <= set(fit.selected)
    assert len(fit.selected) <= 64
    new, true = sparse(400, 2000, seed=1)
    assert error(fit, new, true) < 0.1  # Bayes' rule has 0.047
    new[:, np.setdiff1d(np.arange(2000), fit.selected)] = 0
    assert error(fit, new, true) < 0.1
    assert error(lda(x, g, shrinkage="auto"), new, true) < 0.1
    assert "variables that separate the groups best, of 2,000" in str(fit)


def test_posteriors_are_calibrated_with_unequal_groups():
    rng = np.random.default_rng(0)
    g = rng.choice(3, 4200, p=[0.7, 0.2, 0.1])
    x = rng.standard_t(5, (4200, 150)) + rng.normal(0, 0.2, (3, 150))[g]
    found = rda(x[:200], g[:200]).predict(x[200:])
    assert found.posterior.max(axis=1).mean() == pytest.approx(np.mean(found.class_ == g[200:]), abs=0.04)
    np.testing.assert_allclose(found.posterior.mean(), [0.7, 0.2, 0.1], atol=0.06)


def test_it_pools_equal_covariances_and_not_others(groups):
    x, g = groups([200, 200], 6, apart=0.5)
    assert rda(x, g).lambda_ == 1
    x[g == 1, :3] *= 3
    assert rda(x, g).lambda_ < 0.5


@each_tuned
def test_the_gap_between_two_timestamps(fn):
    rng = np.random.default_rng(0)
    g, start = np.arange(200) % 2, 1.7e9 + rng.uniform(0, 3e7, 200)
    start[100:] += 9e7  # the new rows come years later
    x = np.column_stack([start, start + 60 + 20 * g + rng.normal(0, 2, 200)])
    assert error(fn(x[:100], g[:100]), x[100:], g[100:]) < 0.02


@each_tuned
def test_constant_columns_a_perfect_marker_and_groups_of_two(fn):
    g = np.arange(12) // 2
    x = np.column_stack([np.ones(12), g, np.random.default_rng(0).normal(size=(12, 3))])
    with pytest.warns(PyldaWarning, match="constant"):
        fit = fn(x, g, CV=True)
    assert (fit.class_ == g).all()
    assert ("label in disguise" in str(fit)) == (fn is rda)


@each_tuned
@pytest.mark.parametrize("g", [[0, 0, 1], [0, 0, 1, 1], [0, 0, 0, 1, 1, 2]])
@pytest.mark.parametrize("p", [1, 9])
@pytest.mark.filterwarnings("ignore::pylda.PyldaWarning")
def test_the_smallest_samples(fn, g, p):
    fit = fn(np.random.default_rng(0).normal(size=(len(g), p)), g, CV=True)
    np.testing.assert_allclose(fit.posterior.sum(axis=1), 1)
    np.testing.assert_allclose(fit.predict().posterior.sum(axis=1), 1)


def test_skewed_columns_are_transformed_where_that_pays(groups):
    x, g = groups([1000, 1000], 4, apart=1.0)
    assert rda(x[:300], g[:300]).transformed == []
    skewed = np.column_stack([np.exp(x[:, :2]), -np.exp(x[:, 2]), x[:, 3]])
    fit = rda(skewed[:300], g[:300], CV=True)
    assert fit.transformed == [0, 1, 2]
    assert "transformed" in str(fit)
    assert error(fit, skewed[300:], g[300:]) < error(rda(skewed[:300], g[:300], gamma=0.001), skewed[300:], g[300:])
    other = rda(7 - 1e5 * skewed[299::-1], g[299::-1], CV=True)
    np.testing.assert_allclose(other.posterior[::-1], fit.posterior, atol=1e-6)
    assert np.isfinite(fit.predict([[-1e9, 1e9, 1e9, 0]]).posterior).all(axis=None)


def test_a_new_value_in_a_nearly_constant_column_does_not_decide(groups):
    x, g = groups([150, 150], 4, apart=1.5)
    x = np.column_stack([x, np.where(np.arange(300) < 3, 1e-4, 0)])
    new = x.copy()
    new[:, -1] = 2
    assert error(rda(x, g, lambda_=1, gamma=0.5), new, g) < 0.15


@pytest.mark.parametrize("p", [4, 90])
def test_auto_lda_is_still_an_lda(groups, p):
    x, g = groups([15, 20, 12], p)
    fit = lda(x, g, shrinkage="auto")
    scores, centroids = fit.predict().x.to_numpy(), fit.predict(fit.means.to_numpy()).x.to_numpy()
    distances = ((scores[:, None] - centroids) ** 2).sum(axis=2)
    np.testing.assert_allclose(fit.posterior, softmax(np.log(fit.prior.to_numpy()) - distances / 2, axis=1), atol=1e-9)
    assert fit.scaling.shape == (p, 2)
    assert fit.shrinkage == fit.tuning.chosen.gamma.iloc[0]
    assert (fit.tuning.table.lambda_ == 1).all()
    assert "Chosen from" in str(fit)
    assert "LD1" in str(summary(fit))


def test_auto_qda_takes_groups_in_which_a_column_is_constant():
    fit = qda("type ~ .", dataset("fgl"), shrinkage="auto")
    assert (fit.tuning.table.lambda_ < 1).all()
    assert (fit.class_ == fit.grouping).mean() > 0.6


def test_one_amount_given(flowers):
    assert set(rda(*flowers, gamma=0.25).tuning.table.gamma) == {0.25}
    assert set(rda(*flowers, lambda_=0.6).tuning.table.lambda_) == {0.6}
    assert rda(*flowers, gamma=0).gamma == 0
    with pytest.raises(PyldaError, match="leave gamma out"):
        rda(*sparse(20, 50), gamma=0)
    with pytest.raises(PyldaError, match="select='auto'"):
        rda(*flowers, gamma=0.1, lambda_=0.1, select="auto")


def test_a_prior_acts_by_bayes_rule(iris):
    fit = rda("Species ~ Sepal.Width", iris)
    joint = fit.posterior * [0.1, 0.2, 0.7]
    np.testing.assert_allclose(update(fit, prior=[0.1, 0.2, 0.7]).posterior, joint.div(joint.sum(axis=1), axis=0))


def test_without_rows_it_is_small_and_predicts_the_same():
    x, g = sparse(20_000, 6)
    fit = rda(x, g, keep_rows=False)
    saved = pickle.dumps(fit)
    assert len(saved) < 30_000
    pd.testing.assert_frame_equal(pickle.loads(saved).predict(x[:9]).posterior, rda(x, g).predict(x[:9]).posterior)
    assert "on 4,000 rows" in str(fit)


def test_a_sample_of_many_rows_ignores_their_order_and_keeps_rare_groups(groups, monkeypatch):
    monkeypatch.setattr(judged_rows, "_MOST_CELLS", 1500)
    x, g = groups([9000, 3000, 60], 4)
    fit = rda(x, g)
    np.testing.assert_allclose(rda(x[::-1], g[::-1]).predict(x).posterior, fit.posterior, atol=1e-6)
    np.testing.assert_allclose(fit.posterior.mean(), fit.prior, rtol=0.25)


@each_tuned
def test_memory_is_a_few_times_the_data(fn):
    x, g = sparse(40, 50_000)
    x[g == 1] *= 1.1
    tracemalloc.start()
    fn(x, g)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * x.nbytes


def test_the_plot_of_the_search(iris):
    from matplotlib import pyplot

    tuning = rda("Species ~ .", iris).tuning
    drawn = np.concatenate([line.get_ydata() for ax in plot(tuning) for line in ax.lines])
    assert np.isin(tuning.table.log_loss, drawn).all()
    assert plot(qda("Species ~ .", iris, shrinkage="auto").tuning).get_xlabel() == "Shrinkage (gamma)"
    pyplot.close("all")


@pytest.mark.parametrize("shape", [(15, 30), (16, 2)])
def test_frequencies_equal_repeated_rows_in_tiny_samples(shape):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = rng.random(shape) if shape[1] > 2 else np.tile([[1.0, 3], [2, 1], [3, 3], [4, 1]], (4, 1))
        g, freq = np.arange(len(x)) % (3 if shape[1] > 2 else 2), rng.integers(1, 5, len(x))
        order = rng.permutation(len(x))
        counted, repeated = rda(x[order], g[order], freq=freq[order]), rda(x.repeat(freq, axis=0), g.repeat(freq))
        new = x + rng.normal(0, 0.3, shape)
        np.testing.assert_allclose(counted.predict(new).posterior, repeated.predict(new).posterior, atol=1e-8)


@pytest.mark.parametrize("p", [30, 200])
def test_auto_lda_that_screened_keeps_its_zeros_and_needs_only_the_other_columns(p, tmp_path):
    rng, g = np.random.default_rng(0), np.arange(60) % 3
    x = pd.DataFrame(rng.normal(size=(60, p))).add_prefix("v")
    x[["v3", "v7"]] += 3 * np.eye(3)[g, :2]
    fit = lda(x, g, shrinkage="auto")
    assert fit.scaling.shape == fit.means.T.iloc[:, :2].shape == (p, 2)
    assert fit.selected == x.columns[fit.scaling.any(axis=1)].tolist()
    assert len(fit.selected) < 20
    fit.save(tmp_path / "fit.json")
    gappy = x.assign(**dict.fromkeys(x.columns.difference(fit.selected), np.nan))
    for rule in fit, load(tmp_path / "fit.json"):
        assert set(re.findall(r'"(v\d+)"', str(scoring_sql(rule, "t")))) == set(fit.selected)
        for new in gappy, gappy.to_numpy(), x[fit.selected]:
            np.testing.assert_allclose(rule.predict(new).posterior, fit.posterior, atol=1e-12)
            np.testing.assert_allclose(rule.predict(new).x, fit.predict().x, atol=1e-10)
    without_v3 = fit.predict(gappy.assign(v3=np.nan), na_action="use").posterior
    z, means = x.assign(v3=0), fit.means.assign(v3=0)
    weights = np.diag(fit.model.whitening.coefficients(fit.model.whitening.apply(np.eye(p)).T))
    want = np.column_stack([(z - mean) ** 2 @ weights for mean in means.to_numpy()]) / -2
    np.testing.assert_allclose(without_v3, softmax(want, axis=1), atol=1e-9)
