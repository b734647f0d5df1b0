from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from pylda import (
    PyldaError,
    PyldaWarning,
    dataset,
    error_rate,
    fisher_rule,
    kernel_rule,
    knn_rule,
    lda,
    lr_rule,
    ml_rule,
    qda,
)
from pylda.methods.splits import deal

SIZES = np.array([12, 16, 22])
PRIOR = SIZES / SIZES.sum()
RULES = {
    "lda": partial(lda, prior=PRIOR),
    "qda": partial(qda, prior=PRIOR),
    "shrunk": partial(lda, prior=PRIOR, shrinkage="auto"),
    "fisher": fisher_rule,
    "pooled": lr_rule,
    "separate": partial(lr_rule, covariance="separate"),
    "kernel": partial(kernel_rule, prior=PRIOR, bandwidth="scott"),
    "knn": partial(knn_rule, k=5),
}
every_rule = pytest.mark.parametrize("make", RULES.values(), ids=RULES)


def sample(sizes=SIZES, p=2, gap=1.0, seed=0):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(range(len(sizes)), sizes))
    return rng.normal(size=(len(groups), p)) + gap * np.eye(len(sizes), p)[groups], groups


def shares(groups, allocated):
    return np.array([np.bincount(allocated[groups == k], minlength=3) / SIZES[k] for k in range(3)])


def held_out(make, x, groups, folds):
    allocated = np.empty(len(x), int)
    for rows in folds:
        allocated[rows] = make(np.delete(x, rows, 0), np.delete(groups, rows)).predict(x[rows]).class_
    return allocated


@every_rule
def test_each_estimate_equals_literal_refits(make):
    x, groups = sample()
    fit, rng = make(x, groups), np.random.default_rng(3)
    allocations = {
        "resubstitution": fit.predict(x).class_.to_numpy(int),
        "loo": held_out(make, x, groups, np.arange(len(x))[:, None]),
    }
    for method, allocated in allocations.items():
        found = error_rate(fit, method)
        assert_allclose(found.error, np.mean(allocated != groups))
        assert_allclose(found.matrix, shares(groups, allocated))
    repeats = [held_out(make, x, groups, stratified_folds(groups, 4, rng)) for _ in range(2)]
    found = error_rate(fit, "kfold", k=4, repeats=2, seed=3)
    assert_allclose(found.matrix, np.mean([shares(groups, each) for each in repeats], axis=0))
    assert_allclose(found.details, [np.mean(each != groups) for each in repeats])
    assert error_rate(fit, "kfold", k=len(x)).error == error_rate(fit).error


def stratified_folds(groups, k, rng):
    folds = deal(lda(np.arange(len(groups)) % 7, groups).rows.sample(""), k, rng)
    return [np.flatnonzero(folds == i) for i in range(k)]


def test_folds_are_even_within_each_group():
    _, groups = sample()
    folds = stratified_folds(groups, 7, np.random.default_rng(0))
    counts = np.array([np.bincount(groups[rows]) for rows in folds])
    assert np.ptp(counts, axis=0).max() == np.ptp(counts.sum(axis=1)) == 1
    assert sorted(np.concatenate(folds)) == list(range(len(groups)))


@pytest.mark.parametrize(("make", "gap"), [(RULES["lda"], 1), (RULES["kernel"], 1), (partial(knn_rule, k=1), 0)])
def test_632_plus_follows_efron_and_tibshirani(make, gap):
    x, groups = sample(gap=gap)
    fit, rng, wrong = make(x, groups), np.random.default_rng(5), np.full((30, len(x)), np.nan)
    for row in wrong:
        drawn = np.concatenate([rng.choice(np.flatnonzero(groups == k), SIZES[k]) for k in range(3)])
        row[:] = make(x[drawn], groups[drawn]).predict(x).class_.to_numpy(int) != groups
        row[drawn] = np.nan
    allocated = fit.class_.to_numpy(int)
    apparent, bootstrap = np.mean(allocated != groups), np.nanmean(wrong, axis=0).mean()
    chance = np.mean(allocated[:, None] != groups)
    capped = min(bootstrap, chance)
    overfitting = (capped - apparent) / (chance - apparent)
    expected = 0.368 * apparent + 0.632 * bootstrap
    expected += (capped - apparent) * 0.368 * 0.632 * overfitting / (1 - 0.368 * overfitting)
    found = error_rate(fit, ".632+", n=30, seed=5)
    assert_allclose([found.error, *found.details[:3]], [expected, apparent, bootstrap, chance])
    assert_allclose(found.matrix.sum(axis=1), 1)


def test_bootstrap_samples_that_qda_cannot_fit():
    with pytest.warns(PyldaWarning, match="could not be fitted to"):
        found = error_rate(qda(*sample([5, 20], gap=30)), ".632+", n=60, seed=0)
    assert found.details["redrawn"] > 0
    assert "redrawn" in repr(found)
    with pytest.raises(PyldaError, match="most bootstrap samples.*group '0'"):
        error_rate(qda(*sample([7, 20], p=6)), ".632+", n=20, seed=0)


def test_the_prior_weights_the_error():
    found = error_rate(lda(*sample(), prior=[0.8, 0.1, 0.1]))
    assert_allclose(found.error, 1 - np.diag(found.matrix) @ [0.8, 0.1, 0.1])
    assert found.weights.tolist() == [0.8, 0.1, 0.1]
    assert all(word in repr(found) for word in ["Leave-one-out error rate", "true", "allocated"])


@pytest.mark.parametrize("gap", [1, 15])
def test_plug_in(gap):
    fit = lda(*sample([20, 20], gap=gap))
    assert_allclose(error_rate(fit, "plug-in").error, norm.cdf(-fit.group_distances().iloc[0, 1] / 2), rtol=1e-9)
    assert_allclose(error_rate(ml_rule({0: norm(), 1: norm(gap)}), "plug-in").error, norm.cdf(-gap / 2), rtol=1e-9)


def test_plug_in_with_collinear_or_shrunk_columns():
    x, groups = sample()
    with pytest.warns(PyldaWarning, match="collinear"):
        padded = fisher_rule(np.column_stack([x, 1e9 * x.sum(axis=1)]), groups)
    assert_allclose(error_rate(padded, "plug-in").matrix, error_rate(fisher_rule(x, groups), "plug-in").matrix)
    wide = lda(*sample([6, 6], p=40), shrinkage=0.5)
    assert_allclose(error_rate(wide, "plug-in").error, norm.cdf(-wide.group_distances().iloc[0, 1] / 2))


def test_the_cv_flag_changes_no_estimate():
    for method in ["resubstitution", "loo"]:
        assert error_rate(lda(*sample(), CV=True), method).error == error_rate(lda(*sample()), method).error


def test_a_group_of_one():
    fit = lda(*sample([1, 9, 9], gap=9))
    with pytest.warns(PyldaWarning, match="'0' has one row"):
        assert error_rate(fit, "kfold", seed=0).matrix.iloc[0, 0] == 0
    with pytest.raises(PyldaError, match="'0' has one row"):
        error_rate(fit, ".632+")


def test_bad_input():
    fit = lda(*sample())
    for call, message in [
        (lambda: error_rate(fit, "bootstrap"), "method must be"),
        (lambda: error_rate(fit, k=5), "k goes with method 'kfold'"),
        (lambda: error_rate(fit, "kfold", k=1), "k must be"),
        (lambda: error_rate(fit, "kfold", k=51), "number of rows, 50"),
        (lambda: error_rate(fit.predict()), "needs a fit"),
        (lambda: error_rate(qda(*sample([4, 9])), "kfold", k=2), "without fold '1': group '0'"),
        (lambda: error_rate(knn_rule(*sample()), "plug-in"), "no densities"),
        (lambda: error_rate(ml_rule({0: norm(), 1: norm(1)})), "fitted to a sample"),
    ]:
        with pytest.raises(PyldaError, match=message):
            call()


@pytest.mark.parametrize("method", ["loo", "resubstitution"])
@pytest.mark.parametrize("options", [{}, {"select": 2, "freq": "n"}])
def test_chunks_that_can_be_read_again_have_the_error_rates_of_their_rows(method, options):
    d = dataset("iris").assign(n=np.arange(150) % 3 + 1)
    want = error_rate(lda("Species ~ .", d, **options), method)
    found = error_rate(lda("Species ~ .", [d[:40], d[40:]], **options), method)
    np.testing.assert_allclose(found.matrix, want.matrix)
    assert (found.error, found.scheme) == (want.error, want.scheme)
