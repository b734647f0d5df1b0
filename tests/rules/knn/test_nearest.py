import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.neighbors import KNeighborsClassifier

from pylda import PyldaError, dataset, error_rate, knn_rule, misclassification, predict, update
from pylda.distances import search
from pylda.rules.knn import few_votes

IRIS = dataset("iris")
METRICS = ["euclidean", "standardized", "mahalanobis", "total"]


def sample(n, p, seed=0):
    rng = np.random.default_rng(seed)
    groups = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    return rng.standard_t(3, size=(n, p)) @ rng.normal(size=(p, p)) + groups[:, None], groups


def pooled(x, groups):
    return np.cov((x - pd.DataFrame(x).groupby(groups).transform("mean").to_numpy()).T)


def refits(x, groups, k, metric="mahalanobis"):
    """Leave-one-out by brute force."""
    found = [knn_rule(np.delete(x, i, 0), np.delete(groups, i), k, metric).predict(x[i]) for i in range(len(x))]
    return pd.concat([one.posterior for one in found]).fillna(0), [one.class_[0] for one in found]


@pytest.mark.parametrize("metric", METRICS)
def test_posteriors_are_scikit_learns_vote_shares(metric):
    (x, groups), new = sample(400, 4), sample(100, 4, seed=1)[0]
    options = {
        "euclidean": {},
        "standardized": {"metric": "seuclidean", "metric_params": {"V": x.var(axis=0)}},
        "total": {"metric": "mahalanobis", "metric_params": {"VI": np.linalg.inv(np.cov(x.T))}},
        "mahalanobis": {"metric": "mahalanobis", "metric_params": {"VI": np.linalg.inv(pooled(x, groups))}},
    }
    expected = KNeighborsClassifier(20, algorithm="brute", **options[metric]).fit(x, groups).predict_proba(new)
    rule = pickle.loads(pickle.dumps(knn_rule(x, groups, metric=metric)))
    assert rule.k == 20
    assert_allclose(predict(rule, new).posterior, expected, atol=1e-11)


@pytest.mark.filterwarnings("ignore:'3' is constant")
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("rounded", [False, True])
@pytest.mark.filterwarnings("ignore:.*constant")
def test_leave_one_out_equals_refits(metric, rounded, monkeypatch):
    x, groups = sample(110, 3)
    x = np.column_stack([x.round() if rounded else x, np.arange(110) == 7])  # without row 7, a constant column
    x[3, 0] = 300
    posterior, classes = refits(x, groups, 4, metric)
    for tree in (False, True):
        monkeypatch.setattr(search, "tree_is_faster", lambda *sizes, tree=tree: tree)
        found = knn_rule(x, groups, 4, metric).predict(method="looCV")
        assert_allclose(found.posterior, posterior, atol=1e-11)
        assert found.class_.tolist() == classes


@pytest.mark.parametrize(("n", "p"), [(40, 200), (40, 39), (41, 39), (60, 20), (52, 10), (53, 10), (54, 10), (12, 300)])
@pytest.mark.parametrize("kind", ["plain", "rounded", "marker", "total"])
@pytest.mark.filterwarnings("ignore:.*constant")
def test_leave_one_out_equals_refits_when_rows_are_few(n, p, kind):
    x, groups = sample(n, p, seed=n + p)[0], np.arange(n) % 3
    if kind == "rounded":
        x = np.sign(x)
        x[5] = x[0]
    if kind == "marker":
        x[:, 0] = groups == 1
    metric = "total" if kind == "total" else "mahalanobis"
    posterior, classes = refits(x, groups, 4, metric)
    found = knn_rule(x, groups, 4, metric, CV=True)
    assert_allclose(found.posterior, posterior, atol=1e-11)
    assert found.class_.tolist() == classes


def test_bounds_spare_nearly_every_refit():
    x, groups = sample(300, 100)
    rule = knn_rule(x, groups)
    assert np.isnan(few_votes.left_out_shares(x, groups, rule.moments, rule.k)[:, 0]).mean() < 0.1


def test_a_shrunk_metric_is_that_of_the_shrunk_covariance():
    (x, groups), new = sample(40, 60), sample(50, 60, seed=1)[0]
    rule, within = knn_rule(x, groups, 5), pooled(x, groups)
    shrunk = (1 - rule.shrinkage) * within + rule.shrinkage * np.diag(within.diagonal())
    peer = KNeighborsClassifier(5, metric="mahalanobis", metric_params={"VI": np.linalg.inv(shrunk)})
    assert 0 < rule.shrinkage < 1 and "shrunk" in str(rule)
    assert_allclose(rule.predict(new).posterior, peer.fit(x, groups).predict_proba(new), atol=1e-11)
    assert_allclose(knn_rule(x * np.logspace(-6, 6, 60), groups, 5).posterior, rule.posterior, atol=1e-11)


def test_the_default_metric_finds_the_signal_and_nothing_in_noise():
    assert error_rate(knn_rule("Species ~ .", IRIS, k=5)).error < 0.05
    rng, groups = np.random.default_rng(0), np.arange(60) % 2
    noise = [error_rate(knn_rule(rng.normal(size=(60, 100)), groups)).error for _ in range(10)]
    assert np.mean(noise) == pytest.approx(0.5, abs=0.06)
    x = rng.normal(size=(60, 100))
    x[:, 0] += 15 * groups
    assert error_rate(knn_rule(x, groups)).error == 0


@pytest.mark.parametrize("n", [12, 200])
def test_a_perfect_marker_is_used(n):
    groups = np.arange(n) % 2
    x = np.column_stack([np.random.default_rng(0).normal(size=(n, 3)), groups])
    assert (knn_rule(x, groups, 3, CV=True).class_ == groups).all()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("p", [2, 30])
def test_frequencies_equal_repeated_rows(metric, p):
    (x, groups), freq = sample(40, p), np.random.default_rng(1).integers(1, 4, 40)
    found = knn_rule(x, groups, metric=metric, freq=freq, CV=True)
    repeated = knn_rule(x.repeat(freq, axis=0), groups.repeat(freq), metric=metric, CV=True)
    assert (found.k, found.N) == (repeated.k, repeated.N)
    assert_allclose(found.posterior.to_numpy().repeat(freq, axis=0), repeated.posterior, atol=1e-11)
    assert_allclose(found.predict(x + 0.3).posterior, repeated.predict(x + 0.3).posterior, atol=1e-11)


def test_large_frequencies_cost_nothing_and_weights_are_refused():
    rule = knn_rule([0.0, 0, 1, 1], list("abab"), freq=[3e9, 1e9, 1e9, 4e9], CV=True)
    assert_allclose(rule.posterior.a, [0.75, 0.75, 0.2, 0.2])
    assert rule.regions().group.tolist() == ["a", "b"]
    with pytest.raises(PyldaError, match="knn_rule cannot use weights"):
        knn_rule("Species ~ .", IRIS, weights=np.linspace(1, 2, 150))


def test_update_changes_the_metric():
    assert update(knn_rule("Species ~ .", IRIS), metric="total").metric == "total"


def test_leave_one_out_finds_nothing_in_noise():
    # With k = 2 half the votes are tied, so the least favour to a row's own group would score 75%.
    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=6000)
    found = knn_rule(rng.normal(size=(6000, 2)), groups, k=2).predict(method="looCV").class_
    assert (found == groups).mean() == pytest.approx(0.5, abs=0.03)


def test_error_rate():
    x, groups = sample(60, 3)
    refits = [knn_rule(np.delete(x, i, 0), np.delete(groups, i), 4).predict(x[i]).class_[0] for i in range(60)]
    rule, expected = knn_rule(x, groups, 4), np.mean(refits != groups)
    assert error_rate(rule).error == pytest.approx(expected)
    assert error_rate(rule, "kfold", k=60, seed=0).error == pytest.approx(expected)
    assert error_rate(knn_rule(x, groups, 1), "resubstitution").error == 0


def test_a_tied_vote_goes_to_the_nearer_voters():
    rule = knn_rule([0.0, 1, 10, 11], ["a", "b", "b", "a"], k=2)
    found = rule.predict([0.4, 0.6, 10.4, 10.6, 0.5])
    assert found.class_.tolist() == ["a", "b", "b", "a", "a"]
    assert_allclose(found.posterior, 0.5)


def test_rows_at_one_distance_split_the_votes():
    data = pd.DataFrame({"f": ["u"] * 100 + ["v"] * 100, "g": ["a"] * 30 + ["b"] * 70 + ["a"] * 90 + ["b"] * 10})
    assert_allclose(knn_rule("g ~ f", data).predict({"f": ["u", "v"]}).posterior, [[0.3, 0.7], [0.9, 0.1]])


def test_row_order_labels_and_units_do_not_matter():
    def left_out(data):
        return knn_rule("Species ~ Sepal.Length + Sepal.Width", data, k=6).predict(method="looCV")

    changed = IRIS.sample(frac=1, random_state=0)
    changed["Species"] = changed.Species.cat.reorder_categories(["virginica", "setosa", "versicolor"])
    changed["Sepal.Width"] = changed["Sepal.Width"] / 2.54 + 100
    found, expected = left_out(changed), left_out(IRIS)
    assert_allclose(found.posterior.loc[IRIS.index, expected.posterior.columns], expected.posterior, atol=1e-11)


def test_priors_and_costs():
    rule = knn_rule([0.0, 1, 2, 3, 50, 60, 70, 80], list("aaabaaab"), k=4)
    assert_allclose(rule.predict([1.0]).posterior, [[0.75, 0.25]])
    assert_allclose(rule.predict([1.0], prior={"b": 0.6, "a": 0.4}).posterior, [[0.4, 0.6]])
    assert rule.predict([1.0], cost=[[0, 1], [4, 0]]).class_.tolist() == ["b"]


def test_missing_values_and_subsets():
    data = IRIS.copy()
    data.iloc[0, 0] = np.nan
    rule = knn_rule("Species ~ .", data, k=1, subset=np.arange(120), na_action="exclude")
    assert rule.N == 119
    assert rule.class_.isna().tolist() == [True] + [False] * 119
    assert rule.class_[1:].equals(rule.grouping[1:].rename(None))
    assert rule.predict(data[:2]).class_.isna().tolist() == [True, False]
    assert "k = 1, by mahalanobis distance" in str(rule)


@pytest.mark.parametrize("arguments", [{"k": 151}, {"k": 0}, {"k": 2.5}, {"metric": "l1"}])
def test_bad_input(arguments):
    with pytest.raises(PyldaError, match=f"{next(iter(arguments))} must be"):
        knn_rule("Species ~ .", IRIS, **arguments)


def test_cv_and_keywords_as_for_the_other_rules(iris):
    rule = knn_rule(x=iris.iloc[:, :4], grouping=iris.Species, k=3, CV=True)
    assert rule.posterior.equals(knn_rule("Species ~ .", iris, k=3).predict(method="looCV").posterior)


def test_regions_of_many_rows_agree_with_predict():
    rng = np.random.default_rng(0)
    g = rng.integers(0, 2, 4000)
    rule, at = knn_rule(rng.normal(g * 0.2), g, k=61), np.linspace(-1, 1, 50_001)
    regions = rule.regions()
    assert (regions.group.to_numpy()[np.searchsorted(regions.upper, at)] == rule.predict(at).class_).all()


@pytest.mark.parametrize("k", [1, 2, 4, 7, 59, 60])
@pytest.mark.parametrize(("decimals", "offset"), [(0, 0), (1, 1e6), (8, 0)])
def test_regions_follow_split_and_tied_votes(k, decimals, offset):
    rng = np.random.default_rng(k)
    x, groups = rng.normal(0, 2, 30).round(decimals) + offset, rng.integers(5, size=30)
    rule = knn_rule(x, groups, k, "euclidean", freq=[1, 2, 3] * 10)
    regions, at = rule.regions(), rng.uniform(-8, 8, 5000) + offset
    assert (regions.group.to_numpy()[np.searchsorted(regions.upper, at)] == rule.predict(at).class_).all()
    assert (regions.upper - regions.lower > 1e-7).all()


def test_regions_take_memory_in_proportion_to_the_rows():
    from scipy.stats import norm

    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=50_000)
    rule = knn_rule(rng.normal(2 * groups), groups)
    tracemalloc.start()
    rule.regions()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
    assert_allclose(np.diag(misclassification(rule, {0: norm(0), 1: norm(2)})), norm.cdf(1), atol=0.02)


def test_the_printout_counts_the_dropped_rows():
    shown = str(knn_rule("Species ~ .", IRIS.assign(Species=IRIS.Species.mask(IRIS.index < 2))))
    assert "(2 observations deleted due to missingness)" in shown and "48" in shown.partition("Counts:")[2]


def test_the_default_k_grows_as_far_as_the_rows_of_a_unit_are_alike():
    rng, unit = np.random.default_rng(0), np.arange(16).repeat(25)
    alike, apart = rng.normal(size=(16, 3))[unit] + rng.normal(0, 0.01, (400, 3)), rng.normal(size=(400, 3))
    rule = knn_rule(alike, unit % 2, by=unit)
    assert 98 <= rule.k <= 100  # the rows of four of the sixteen units
    assert f"k = {rule.k}," in str(rule)
    assert knn_rule(alike, unit % 2).k == 20 <= knn_rule(apart, unit % 2, by=unit).k < 28
    assert knn_rule(alike, unit % 2, k=5, by=unit).k == 5
