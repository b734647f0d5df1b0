import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.stats import expon, multivariate_normal, norm, poisson, uniform

from pylda import PyldaError, bayes_rule, cutpoint_rule, ml_rule, predict

TWO = {"a": norm(0, 1), "b": norm(2, 1)}
SPREAD = [[2, 0.5], [0.5, 1]]


@pytest.mark.parametrize(
    ("densities", "x"),
    [
        ({"a": norm(0, 1), "b": norm(1, 2), "c": expon(-1)}, np.linspace(-3, 4, 9)),
        (TWO, np.linspace(-3, 4, 9)),
        ({"a": poisson(2), "b": stats.binom(8, 0.5)}, np.arange(11)),
        ({"a": multivariate_normal([0, 0], SPREAD), "b": stats.multivariate_t([1, 1], df=3)}, [[0, 1], [4, -2]]),
        ({"a": multivariate_normal([0, 0], SPREAD), "b": multivariate_normal([1, 1], SPREAD)}, [[0, 1], [4, -2]]),
        ({"a": stats.multinomial(4, [0.2, 0.8]), "b": stats.multinomial(4, [0.6, 0.4])}, [[1, 3], [4, 0]]),
        ({"a": stats.gaussian_kde([0, 1, 1.5, 4]), "b": norm()}, [0, 1, 3]),
        ({"a": stats.dirichlet_multinomial([1, 2], 4), "b": stats.multinomial(4, [0.6, 0.4])}, [[1, 3], [4, 0]]),
        ({"a": stats.multivariate_t([0], [[4]], df=3), "b": multivariate_normal([1], [[2]])}, [0, 1, 9]),
    ],
)
def test_posteriors_follow_bayes_theorem(densities, x):
    prior = np.arange(1, len(densities) + 1) / sum(range(len(densities) + 1))
    joint = np.array([(d.pmf if hasattr(d, "pmf") else d.pdf)(x) for d in densities.values()]).T * prior
    found = predict(bayes_rule(densities, prior), np.array(x))
    assert_allclose(found.posterior, joint / joint.sum(axis=1, keepdims=True), rtol=1e-12)
    assert found.class_.tolist() == [list(densities)[k] for k in joint.argmax(axis=1)]


def test_costs_have_the_true_group_in_rows():
    rule = bayes_rule(TWO, {"b": 0.2, "a": 0.8}, cost={"b": {"a": 12, "b": 0}, "a": {"a": 0, "b": 1}})
    assert_allclose(rule.regions().upper[0], 1 + np.log(0.8 / (0.2 * 12)) / 2, atol=1e-11)
    assert rule.cost.loc["b", "a"] == 12


def test_a_point_that_no_density_supports_has_no_class():
    found = ml_rule({"a": uniform(0, 1), "b": uniform(2, 1)}).predict([0.5, 1.5, np.nan, 2.5])
    assert found.class_.isna().tolist() == found.posterior.isna().all(axis=1).tolist() == [False, True, True, False]
    assert ml_rule({"a": poisson(1), "b": poisson(2)}).predict([1.5, -1]).class_.isna().all()


@pytest.mark.parametrize(
    ("a", "b", "inside", "outside"),
    [
        (stats.dirichlet([5, 1, 1]), stats.dirichlet([1, 1, 5]), [0.1, 0.1, 0.8], [0.5, 0.5, 0.5]),
        (stats.multinomial(3, [0.8, 0.2]), stats.multinomial(3, [0.2, 0.8]), [0, 3], [0.5, 2.5]),
        (stats.vonmises_fisher([1, 0], 2), stats.vonmises_fisher([0, 1], 2), [0, 1], [3, 3]),
    ],
)
def test_a_vector_off_the_support_has_no_class(a, b, inside, outside):
    found = ml_rule({"a": a, "b": b}).predict(np.array([inside, outside]))
    assert found.class_.cat.codes.tolist() == [1, -1]


def test_an_underflow_never_hands_a_case_to_the_wrong_group():
    found = ml_rule({"normal": norm(), "laplace": stats.laplace()}).predict([30, 2000]).class_
    assert found[0] == "laplace"
    assert found[1] != "normal"


def test_far_cases_and_infinite_densities():
    assert ml_rule(TWO).predict([1e30, -1e30]).class_.tolist() == ["b", "a"]
    assert ml_rule({"a": expon(), "b": stats.gamma(0.5)}).predict([0]).class_.tolist() == ["b"]


def test_variables_are_found_by_name():
    densities = {1: multivariate_normal([0, 0]), 2: multivariate_normal([5, 0])}
    frame = pd.DataFrame({"y": [5, 0], "x": [0, 5], "other": "text"}, index=["p", "q"])
    assert ml_rule(densities, variables=["x", "y"]).predict(frame).class_.to_dict() == {"p": 1, "q": 2}


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="needs a newer scipy")
def test_random_variable_objects_equal_frozen_distributions():
    for new, old in [
        ((stats.Normal(), stats.exp(stats.Normal())), (norm(), stats.lognorm(1))),
        ((stats.Binomial(n=9, p=0.3), stats.Binomial(n=9, p=0.6)), (stats.binom(9, 0.3), stats.binom(9, 0.6))),
    ]:
        pd.testing.assert_frame_equal(*(ml_rule(dict(enumerate(pair))).regions() for pair in (new, old)))


@pytest.mark.skipif(not hasattr(stats, "Mixture"), reason="needs a newer scipy")
def test_a_spike_in_a_mixture_has_its_region():
    spiked = stats.Mixture([stats.Normal(), stats.Normal(mu=3.3, sigma=1e-6)], weights=[0.9999, 0.0001])
    found = ml_rule({"a": spiked, "b": stats.Normal(mu=2)}).regions()
    assert found.group.tolist() == ["a", "b", "a", "b"]
    assert_allclose(found.upper[1:3], 3.3, atol=1e-5)


def test_cutpoints():
    rule = cutpoint_rule([-1, 0, 1 / 3], ["b", "a", "a", "b"])
    assert rule.predict([-1, -0.5, 1 / 3, 0.34, np.nan]).class_.cat.codes.tolist() == [0, 1, 1, 0, -1]
    assert rule.regions().to_numpy().tolist() == [[-np.inf, -1, "b"], [-1, 1 / 3, "a"], [1 / 3, np.inf, "b"]]


def test_printout_and_pickle():
    rule = pickle.loads(pickle.dumps(bayes_rule({"a": norm(0, 1), "b": expon(scale=2)}, [0.3, 0.7], [[0, 1], [2, 0]])))
    for text in ["Bayes rule", "expon(scale=2)", "allocated", "Regions:"]:
        assert text in repr(rule)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ml_rule({"a": norm(), "b": multivariate_normal([0, 0])}), "dimensions: 1 for 'a', and 2 for 'b'"),
        (lambda: ml_rule({"a": norm(), "b": poisson(1)}), "one is discrete"),
        (lambda: ml_rule({"a": norm()}), "at least two"),
        (lambda: ml_rule([norm(), norm()]), "must map"),
        (lambda: ml_rule({"a": norm(), "b": norm(0, -1)}), "'b' has invalid"),
        (lambda: ml_rule({"a": norm(), "b": norm([0, 1])}), "'b' has an array"),
        (lambda: ml_rule({"a": norm(), "b": norm().pdf}), "'b' must be a scipy"),
        (lambda: ml_rule({"a": poisson(1), "b": poisson}), "'b'.*parameters given"),
        (lambda: ml_rule({"a": norm(), "b": stats.wishart(3, np.eye(2))}), "'b'.*a number or a vector"),
        (lambda: ml_rule({1: norm(), "1": norm()}), "read the same"),
        (lambda: ml_rule(TWO, variables=["x", "y"]), "variables must be 1"),
        (lambda: ml_rule(TWO).predict(), "newdata is needed"),
        (lambda: ml_rule(TWO).predict([0], method="looCV"), "method must be"),
        (lambda: bayes_rule(TWO, [0.5, 0.6]), "sum to 1"),
        (lambda: bayes_rule(TWO, [0.5, 0.5], [[0, -1], [1, 0]]), "negative"),
        (lambda: cutpoint_rule([2, 1], list("abc")), "increasing"),
        (lambda: cutpoint_rule([1, 2], list("ab")), "3 entries"),
        (lambda: cutpoint_rule(1, "ab"), "groups must list"),
        (lambda: cutpoint_rule(1, ["a", None]), "missing"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(PyldaError, match=message):
        call()
