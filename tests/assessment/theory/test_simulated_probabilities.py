import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from pylda import PyldaError, compare_rules, dataset, lda, misclassification, ml_rule, qda

IRIS = dataset("iris")


@pytest.mark.parametrize("groups", [12, 40])
def test_many_groups_at_the_corners_of_a_simplex(groups):
    # A group wins if its own coordinate, which is ahead by 2, beats all the others.
    correct = integrate.quad(lambda z: stats.norm.pdf(z) * stats.norm.cdf(z + 2) ** (groups - 1), -9, 9)[0]
    found = misclassification(
        ml_rule({k: stats.multivariate_normal(2 * row) for k, row in enumerate(np.eye(groups))}), seed=0
    )
    deviates = (np.diag(found) - correct) / np.diag(found.standard_error)
    assert 0.5 < np.sqrt(np.mean(deviates**2)) < 2 and abs(deviates.mean()) < 4 / np.sqrt(groups)
    assert_allclose(found.sum(axis=1), 1)
    assert_allclose(found.to_numpy()[0, 1:], (1 - correct) / (groups - 1), atol=0.003)


def test_too_many_groups_are_refused():
    with pytest.raises(PyldaError, match="1,000 groups"):
        misclassification(lda(np.random.default_rng(0).normal(size=(4000, 2)), np.arange(4000) % 2000))


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.random.PCG64(1).jumped(),
        lambda: np.random.Philox(key=3),
        lambda: np.random.SFC64(2),
    ],
)
@pytest.mark.parametrize("linear", [False, True])
def test_any_generator_works_by_its_state(make, linear):
    fit = lda("type ~ .", dataset("fgl")) if linear else qda("Species ~ .", IRIS)
    rng = np.random.Generator(make())
    first, same = (misclassification(fit, n=1024, seed=each) for each in (copy.deepcopy(rng), rng))
    assert first.equals(same) and first.equals(misclassification(fit, n=1024, seed=np.random.Generator(make())))
    assert not first.equals(misclassification(fit, n=1024, seed=rng))


@pytest.mark.parametrize("other", [0.02, 2])
def test_sparse_dirichlets_equal_the_betas_of_their_first_share(other):
    alphas = {"a": [0.05, 0.05], "b": [other, other]}
    found = misclassification(ml_rule({name: stats.dirichlet(alpha) for name, alpha in alphas.items()}), seed=0)
    a, b = (stats.beta(*alpha) for alpha in alphas.values())
    logs = np.linspace(-200, np.log(0.5), 400_001)
    cut = np.exp(logs[np.abs(a.logpdf(np.exp(logs)) - b.logpdf(np.exp(logs))).argmin()])
    outer = np.array([2 * a.cdf(cut), 2 * b.cdf(cut)])
    assert_allclose(found["a" if other > 1 else "b"], outer, atol=0.004)
    assert not found.unallocated.any()


def test_a_share_of_zero_goes_to_the_sparser_group():
    rule = ml_rule({"dense": stats.dirichlet([2] * 3), "sparse": stats.dirichlet([0.1] * 3)})
    assert rule.predict([[1, 0, 0], [0.3, 0.3, 0.4]]).class_.tolist() == ["sparse", "dense"]


@pytest.mark.parametrize(
    "cov",
    [
        stats.Covariance.from_diagonal([4, 1]),
        stats.Covariance.from_cholesky([[2, 0], [0, 1]]),
        stats.Covariance.from_precision([[0.25, 0], [0, 1]]),
        stats.Covariance.from_eigendecomposition(([1.0, 4.0], [[0, 1], [1, 0]])),
    ],
)
def test_covariance_objects(cov):
    rule = ml_rule({"a": stats.multivariate_normal([0, 0], cov), "b": stats.multivariate_normal([4, 0], cov)})
    assert_allclose(np.diag(misclassification(rule)), stats.norm.cdf(1))


def test_groups_are_matched_by_value():
    densities = [stats.norm(0), stats.norm(2)]
    rule, floats = (ml_rule(dict(zip(names, densities, strict=True))) for names in ([100000, 0], [1e5, 0.0]))
    assert_allclose(np.diag(misclassification(rule, floats.densities)), stats.norm.cdf(1))
    assert compare_rules(rule, floats) == "equal"
