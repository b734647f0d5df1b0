import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, special, stats

from pylda import PyldaError, PyldaWarning, dataset, fisher_rule, kernel_rule, lda, lr_rule

RULES = {
    "fisher": fisher_rule,
    "pooled": lr_rule,
    "separate": partial(lr_rule, covariance="separate"),
    "kernel": partial(kernel_rule, bandwidth="scott", prior=[0.2, 0.3, 0.5]),
    "fixed kernel": partial(kernel_rule, bandwidth=0.05, prior=[0.2, 0.3, 0.5]),
}
every_rule = pytest.mark.parametrize("make", RULES.values(), ids=RULES)


def sample(sizes=(6, 9, 15), p=3, seed=0):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(range(len(sizes)), sizes))
    x = rng.normal(size=(len(groups), p)) * (1 + groups[:, None] / 2) + rng.normal(size=(len(sizes), p))[groups]
    return x @ rng.normal(size=(p, p)), groups, rng.normal(0, 2, (12, p))


def joint_likelihood(x, groups, pooled):
    residuals = [x[groups == k] - x[groups == k].mean(axis=0) for k in np.unique(groups)]
    parts = [np.vstack(residuals)] if pooled else residuals
    return sum(stats.multivariate_normal(cov=r.T @ r / len(r)).logpdf(r).sum() for r in parts)


@pytest.mark.parametrize("covariance", ["pooled", "separate"])
def test_likelihood_ratio_equals_literal_re_estimation(covariance):
    x, groups, new = sample()
    literal = [
        [joint_likelihood(np.vstack([x, case]), np.append(groups, k), covariance == "pooled") for k in range(3)]
        for case in new
    ]
    assert_allclose(lr_rule(x, groups, covariance).predict(new).posterior, special.softmax(literal, axis=1), rtol=1e-8)


def test_likelihood_ratio_differs_from_lda_only_in_unequal_samples():
    unequal = {"x": [-1, 1, 3, 4, 5, 3, 4, 5], "g": list("aabbbbbb")}
    assert lda("g ~ x", unequal, prior=[0.5, 0.5]).predict([2.1]).class_[0] == "b"
    assert lr_rule("g ~ x", unequal).predict([2.1]).class_[0] == "a"
    x, groups, new = sample((5, 5, 5))
    assert lr_rule(x, groups).predict(new).class_.equals(lda(x, groups).predict(new).class_)


def test_fisher_takes_the_nearest_mean_on_the_leading_eigenvector():
    x, groups, new = sample()
    means = np.array([x[groups == k].mean(axis=0) for k in range(3)])
    within, between = x - means[groups], means[groups] - x.mean(axis=0)
    axis = linalg.eigh(between.T @ between, within.T @ within)[1][:, -1]
    rule = fisher_rule(x, groups)
    assert rule.predict(new).class_.tolist() == np.abs((new @ axis)[:, None] - means @ axis).argmin(axis=1).tolist()
    assert_allclose(rule.scaling, lda(x, groups).scaling["LD1"])
    assert_allclose(rule.centroids, means @ rule.scaling)


def test_fisher_with_two_groups_is_lda_with_equal_priors():
    x, groups, _ = sample((8, 20))
    assert_allclose(fisher_rule(x, groups, CV=True).posterior, lda(x, groups, prior=[0.5, 0.5], CV=True).posterior)


@pytest.mark.parametrize("bandwidth", ["scott", "silverman", 0.3])
@pytest.mark.parametrize(("sizes", "p"), [((6, 9, 15), 3), ((2500, 40), 1)])
def test_kernel_equals_gaussian_kde(bandwidth, sizes, p):
    x, groups, new = sample(sizes, p)
    new[0] *= 100
    estimates = [stats.gaussian_kde(x[groups == k].T, bandwidth) for k in range(len(sizes))]
    expected = special.softmax(np.array([e.logpdf(new.T) for e in estimates]).T + np.log(sizes), axis=1)
    rule = kernel_rule(x, groups, bandwidth)
    assert_allclose(rule.predict(new).posterior, expected, rtol=1e-8, atol=1e-300)
    assert_allclose(rule.bandwidth, [e.factor for e in estimates])


@every_rule
@pytest.mark.parametrize("oddity", ["none", "duplicate", "outlier", "one variable"])
def test_leave_one_out_equals_refits(make, oddity):
    x, groups, _ = sample(p=1 if oddity == "one variable" else 3)
    if oddity == "duplicate":
        x, groups = np.vstack([x, x[:2]]), np.append(groups, groups[:2])
    if oddity == "outlier":
        x[0, 0] = 1e5
    refits = [make(np.delete(x, i, 0), np.delete(groups, i)).predict(x[[i]]).posterior for i in range(len(x))]
    assert_allclose(make(x, groups, CV=True).posterior, pd.concat(refits), atol=1e-7)


@pytest.mark.parametrize("make", [fisher_rule, lr_rule])
def test_a_group_of_one_is_never_its_own_left_out_class(make):
    x, groups, _ = sample((1, 9, 15))
    with pytest.warns(PyldaWarning, match="one row"):
        found = make(x, groups, CV=True).posterior[groups == 0].to_numpy()[0]
    assert_allclose(found, [0, *make(x[groups > 0], groups[groups > 0]).predict(x[groups == 0]).posterior.iloc[0]])


@every_rule
def test_units_and_row_order_do_not_matter(make):
    x, groups, new = sample()
    unit = np.array([1e-6, 1, 1e6])
    moved = pickle.loads(pickle.dumps(make((x[::-1] + 1e4) * unit, groups[::-1])))
    assert_allclose(moved.predict((new + 1e4) * unit).posterior, make(x, groups).predict(new).posterior, atol=1e-6)


@every_rule
def test_formula_and_matrix_interfaces_agree(make):
    iris = dataset("iris")
    iris.iloc[60, 0] = np.nan
    by_formula = make("Species ~ .", iris, subset="Sepal.Width < 4", na_action="exclude")
    by_matrix = make(x=iris.iloc[:, :4], grouping=iris.Species, subset=iris["Sepal.Width"] < 4, na_action="exclude")
    pd.testing.assert_frame_equal(by_formula.posterior, by_matrix.posterior)
    assert by_formula.class_.isna().sum() == 1
    assert "rule" in repr(by_formula)
    assert "1 observation deleted" in repr(by_formula)


@pytest.mark.parametrize("make", [kernel_rule, RULES["separate"]])
def test_a_group_without_a_covariance_is_named(make):
    with pytest.raises(PyldaError, match="group '0'.*needs 4 rows"):
        make(*sample((3, 9, 9))[:2])
    with pytest.raises(PyldaError, match="leave-one-out needs 5 rows in each group, and '0'"):
        make(*sample((4, 9, 9))[:2], CV=True)
    x, groups, _ = sample()
    x[groups == 1, 2] = 7
    with pytest.raises(PyldaError, match="group '1'.*constant in '2'"):
        make(x, groups)


def test_bad_options():
    x, groups, _ = sample()
    for bandwidth in [0, -1, np.nan, "wide", [1, 2]]:
        with pytest.raises(PyldaError, match="bandwidth"):
            kernel_rule(x, groups, bandwidth)
    with pytest.raises(PyldaError, match="covariance"):
        lr_rule(x, groups, "equal")
    with pytest.raises(PyldaError, match="dimen"):
        fisher_rule(x, groups).predict(dimen=1)
