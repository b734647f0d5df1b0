import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.stats import expon, multivariate_normal, norm, poisson

from pylda import (
    PyldaError,
    admissible,
    bayes_rule,
    compare_rules,
    cutpoint_rule,
    dataset,
    fisher_rule,
    kernel_rule,
    knn_rule,
    lda,
    lr_rule,
    misclassification,
    ml_rule,
    qda,
)

TWO = {"a": norm(0, 1), "b": norm(2, 1)}
N = 100_000


def normals(groups, p, seed=0, common=True):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(groups, p + 2, p))[[0] * groups if common else slice(None)]
    return {k: multivariate_normal(rng.normal(size=p), root.T @ root) for k, root in enumerate(roots)}


def assert_near_simulation(found, rule, densities):
    draws = [d.rvs(size=N, random_state=k).reshape(N, -1) for k, d in enumerate(densities.values())]
    simulated = np.array([rule.predict(x).class_.value_counts(sort=False)[list(densities)] / N for x in draws])
    noise = np.sqrt(simulated * (1 - simulated) / N + found.standard_error.to_numpy() ** 2)
    assert (np.abs(found.to_numpy() - simulated) < 4.5 * noise + 5 / N).all()
    assert_allclose(found.sum(axis=1), 1, atol=1e-9)


@pytest.mark.parametrize("p", [1, 2, 5])
@pytest.mark.parametrize("stretch", [1, 30])
def test_two_normals_err_by_phi_of_half_their_distance(p, stretch):
    a, b = normals(2, p).values()
    gap = stretch * (b.mean - a.mean)
    error = norm.cdf(-np.sqrt(gap @ np.linalg.solve(a.cov, gap)) / 2)
    found = misclassification(ml_rule({"a": a, "b": multivariate_normal(a.mean + gap, a.cov)}))
    assert_allclose(found, [[1 - error, error], [error, 1 - error]], rtol=1e-9)
    assert found.exact
    assert not found.standard_error.to_numpy().any()


def test_two_exponentials():
    found = misclassification(ml_rule({"short": expon(), "long": expon(scale=2)}))
    assert_allclose(found, [[0.75, 0.25], [0.5, 0.5]], atol=1e-11)
    assert (found.index.name, found.columns.name, found.columns.tolist()) == ("true", "allocated", ["short", "long"])


def test_costs_move_a_linear_boundary_exactly():
    densities = {"a": multivariate_normal([0, 0]), "b": multivariate_normal([2, 0])}
    cut = 1 + np.log(0.7 * 2 / (0.3 * 9)) / 2
    found = misclassification(bayes_rule(densities, [0.7, 0.3], [[1, 3], [9, 0]]))
    assert_allclose(found["a"], norm.cdf([cut, cut - 2]), rtol=1e-12)


def test_groups_on_a_square_have_product_probabilities():
    # Parallel and coincident boundaries, and a population centred on a corner and on an edge.
    rule = ml_rule({k: multivariate_normal(mean) for k, mean in enumerate([[-1, -1], [-1, 1], [1, -1], [1, 1]])})
    means = np.array([[0, 0], [0, 0.7], [1, -1], [-3, 2]])
    left, low = norm.cdf(-means.T)
    found = misclassification(rule, dict(enumerate(map(multivariate_normal, means))))
    expected = np.array([left * low, left * (1 - low), (1 - left) * low, (1 - left) * (1 - low)]).T
    assert_allclose(found, expected, atol=1e-13)


@pytest.mark.parametrize("seed", range(3))
def test_groups_on_a_lattice_against_simulation(seed):
    # Repeated means, collinear ones, and many boundaries through one point.
    rule = ml_rule(dict(enumerate(map(multivariate_normal, np.random.default_rng(seed).integers(-1, 2, (7, 2))))))
    assert_near_simulation(misclassification(rule), rule, rule.densities)


def test_groups_on_a_cube_are_integrated_to_their_product_probabilities():
    corners = np.array(np.meshgrid(*[[-1, 1]] * 3)).reshape(3, -1).T
    found = misclassification(ml_rule(dict(enumerate(map(multivariate_normal, corners)))), seed=0)
    assert_allclose(found, norm.cdf(corners[:, None] * corners).prod(axis=2), atol=2e-5)


@pytest.mark.parametrize(("groups", "p", "exact"), [(3, 4, True), (6, 2, True), (4, 3, False), (6, 3, False)])
def test_linear_rules_against_simulation(groups, p, exact):
    rule = bayes_rule(normals(groups, p), np.arange(groups) / sum(range(groups)) / 2 + 0.5 / groups)
    other = normals(groups, p, seed=1, common=False)
    found = misclassification(rule, other, seed=0)
    assert found.exact == exact
    assert_near_simulation(found, rule, other)


def test_identical_groups_and_zero_priors():
    densities = dict(zip("abcd", map(multivariate_normal, [[0, 0], [0, 0], [2, 0], [0, 9]]), strict=True))
    found = misclassification(bayes_rule(densities, [1 / 3, 1 / 3, 1 / 3, 0]))
    assert_allclose(found.loc["b"], [norm.cdf(1), 0, norm.cdf(-1), 0])


@pytest.mark.parametrize(
    ("densities", "cost", "exact"),
    [
        ({0: norm(), 1: stats.gamma(2), 2: stats.t(3, 1)}, None, True),
        ({0: poisson(2), 1: stats.nbinom(3, 0.4), 2: stats.binom(9, 0.5)}, None, True),
        ({k: stats.multinomial(6, np.roll([0.5, 0.3, 0.2], k)) for k in range(3)}, None, True),
        (normals(3, 2, common=False), None, False),
        (normals(3, 2), [[0, 1, 5], [1, 0, 1], [3, 1, 0]], False),
        ({k: stats.multivariate_t([k, 0], [[1, 0.5], [0.5, 1 + k]], df=3) for k in range(3)}, None, False),
        ({k: stats.dirichlet(np.roll([4, 2, 2], k)) for k in range(3)}, None, False),
    ],
)
def test_three_groups_against_simulation(densities, cost, exact):
    rule = bayes_rule(densities, [0.2, 0.3, 0.5], cost)
    found = misclassification(rule, n=2**15, seed=0)
    assert found.exact == exact
    assert_near_simulation(found, rule, densities)


def test_standard_errors_are_calibrated_printed_and_repeatable():
    rule = ml_rule({"a": multivariate_normal([0, 0]), "b": multivariate_normal([0, 0], 4)})
    truth = stats.chi2(2).cdf(16 / 3 * np.log(2))
    runs = [misclassification(rule, n=2**10, seed=seed) for seed in range(20)]
    assert 0.5 < np.std([(run.iloc[0, 0] - truth) / run.standard_error.iloc[0, 0] for run in runs]) < 1.8
    assert runs[0].equals(misclassification(rule, n=2**10, seed=0))
    assert "Standard errors:" in repr(pickle.loads(pickle.dumps(runs[0])))
    assert "Standard errors:" not in repr(runs[0] * 100)
    assert isinstance(runs[0], pd.DataFrame)


@pytest.mark.parametrize("make", [lda, qda, fisher_rule, lr_rule, kernel_rule, knn_rule])
@pytest.mark.parametrize("p", [1, 2])
def test_fitted_rules_under_the_true_densities(make, p):
    densities = normals(3, p, common=False)
    x = np.vstack([d.rvs(8 + k, random_state=k).reshape(-1, p) for k, d in densities.items()])
    rule = make(x, np.repeat(range(3), [8, 9, 10]))
    assert_near_simulation(misclassification(rule, densities, n=2**14, seed=0), rule, densities)


@pytest.mark.parametrize("columns", [["Sepal.Width"], ["Sepal.Length", "Sepal.Width"]])
def test_plug_in_uses_the_fitted_densities(columns):
    iris = dataset("iris")
    x, groups = iris[columns], iris.groupby("Species", observed=True)[columns]
    fitted = {name: multivariate_normal(rows.mean(), rows.cov()) for name, rows in groups}
    assert_near_simulation(misclassification(qda(x, iris.Species), n=2**15, seed=0), qda(x, iris.Species), fitted)
    rule = kernel_rule(x, iris.Species, bandwidth="scott")
    draws = [stats.gaussian_kde(rows.T).resample(N // 4, seed=0).T for _, rows in groups]
    simulated = [rule.predict(rows).class_.value_counts(sort=False, normalize=True) for rows in draws]
    assert_allclose(misclassification(rule, n=2**14, seed=0), simulated, atol=0.015)


def test_the_plug_in_estimate_is_optimistic():
    densities = {0: multivariate_normal([0] * 5), 1: multivariate_normal([0.6] * 5)}
    best, rng = norm.cdf(0.3 * np.sqrt(5)), np.random.default_rng(0)
    fits = [lda(rng.normal(np.repeat([[0] * 5, [0.6] * 5], 10, 0)), np.repeat([0, 1], 10)) for _ in range(20)]
    estimated = [np.diag(misclassification(fit)).mean() for fit in fits]
    actual = [np.diag(misclassification(fit, densities)).mean() for fit in fits]
    assert_allclose(estimated, [norm.cdf(fit.group_distances().iloc[0, 1] / 2) for fit in fits])
    assert max(actual) < best < np.mean(estimated)


@pytest.mark.parametrize("cut", [3, 3.5, 3 - 1e-9])
def test_a_cut_on_a_discrete_variable(cut):
    found = misclassification(cutpoint_rule(cut, ["a", "b"]), {"b": poisson(5), "a": poisson(2)})
    assert_allclose(found.loc[["a", "b"], "a"], poisson.cdf(np.floor(cut), [2, 5]))


def test_cases_outside_the_rule_are_reported_as_unallocated():
    found = misclassification(ml_rule({"a": expon(), "b": expon(scale=2)}), TWO)
    assert_allclose(found.unallocated, norm.cdf([0, -2]))
    assert "no group" in repr(found)


def test_comparisons():
    best, scrambled = ml_rule(TWO), cutpoint_rule([0, 1, 2], list("abab"))
    assert compare_rules(best, cutpoint_rule(1, ["a", "b"])) == "equal"
    assert compare_rules(best, ml_rule(dict(reversed(TWO.items())))) == "equal"
    assert compare_rules(best, scrambled) == "better"
    assert compare_rules(scrambled, best) == "worse"
    assert compare_rules(best, bayes_rule(TWO, [0.5001, 0.4999])) == "incomparable"
    rules = {"ml": best, "scrambled": scrambled, "bayes": bayes_rule(TWO, [0.9, 0.1]), "a": cutpoint_rule([], ["a"])}
    assert admissible(rules) == ["ml", "bayes", "a"]


def test_simulation_noise_decides_no_comparison():
    densities = {"a": multivariate_normal([0, 0]), "b": multivariate_normal([1, 1]), "c": multivariate_normal([9, 9])}
    nearly = ml_rule(densities | {"b": multivariate_normal([1, 1], 1 + 1e-9)})
    assert {compare_rules(ml_rule(densities), nearly, densities, n=2**11, seed=seed) for seed in range(5)} == {"equal"}
    rings = {"a": multivariate_normal([0, 0]), "b": multivariate_normal([0.2, 0], 9)}
    assert admissible(
        {"line": ml_rule(rings | {"a": multivariate_normal([0, 0], 9)}), "ring": ml_rule(rings)}, rings, n=2**12, seed=0
    ) == ["ring"]


def test_bad_input():
    iris, cut = dataset("iris"), cutpoint_rule(1, ["a", "b"])
    for call, message in [
        (lambda: misclassification(cut), "no densities of its own"),
        (lambda: misclassification(TWO), "needs a fit or a rule"),
        (lambda: misclassification(cut, {"a": norm(), "B": norm()}), "no entry for 'b'"),
        (lambda: misclassification(cut, dict(zip("ab", normals(2, 2).values(), strict=True))), "dimension 2"),
        (lambda: misclassification(ml_rule({"a": poisson(1), "b": poisson(2)}), TWO), "discrete"),
        (lambda: misclassification(cut, TWO, n=0), "n must be"),
        (lambda: compare_rules(cut, cut), "no densities"),
        (lambda: compare_rules(lda("Species ~ .", iris), qda("Species ~ .", iris)), "different densities"),
        (lambda: compare_rules(lda("Species ~ Petal.Width", iris), lda("Species ~ Sepal.Width", iris)), "same columns"),
        (lambda: admissible([cut]), "dict of rules"),
    ]:
        with pytest.raises(PyldaError, match=message):
            call()


def test_compared_rules_agree_on_their_variables_wherever_they_name_them(iris):
    names, two = ["Petal.Length", "Petal.Width"], iris[50:].astype({"Species": str})
    known = {"versicolor": multivariate_normal([4.3, 1.3]), "virginica": multivariate_normal([5.6, 2.0])}
    fit = lda(two[names], two.Species)
    with pytest.raises(PyldaError, match="same columns in the same order"):
        compare_rules(fit, ml_rule(known, variables=names[::-1]))
    assert compare_rules(fit, lda(two[names].to_numpy(), two.Species)) == "equal"
