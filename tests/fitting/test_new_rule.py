"""The rule that the contributing page defines gets everything that a built-in one has."""

import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB

from pylda import PyldaError, error_rate, permutation_test, plot, predict, update

PAGE = (Path(__file__).parents[2] / "docs/contributing.md").read_text("utf-8")
CODE = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.fixture(scope="module")
def naive_bayes():
    names = {"__name__": __name__}
    exec(CODE, names)
    return names["naive_bayes"]


def test_it_is_short():
    assert len([line for line in CODE.splitlines() if line.strip()]) <= 30


def test_it_predicts_and_cross_validates_as_scikit_learn(naive_bayes, iris, flowers):
    fit, peer = naive_bayes("Species ~ .", iris, 0, CV=True), GaussianNB(priors=[1 / 3] * 3, var_smoothing=0)
    np.testing.assert_allclose(predict(fit, iris).posterior, peer.fit(*flowers).predict_proba(flowers[0]), atol=1e-12)
    left_out = cross_val_predict(peer, *flowers, cv=LeaveOneOut(), method="predict_proba")
    np.testing.assert_allclose(fit.posterior, left_out, atol=1e-12)
    assert error_rate(fit, "kfold", k=150).error == error_rate(fit).error


def test_it_prints_updates_permutes_and_plots(naive_bayes, iris):
    fit = naive_bayes("Species ~ .", iris)
    assert str(fit).startswith("naive_bayes: Species ~ .") and "Group means" in str(fit)
    changed = update(fit, ". ~ Petal.Width + Sepal.Width", smoothing=0.5)
    assert changed.posterior.equals(naive_bayes("Species ~ Petal.Width + Sepal.Width", iris, 0.5).posterior)
    assert permutation_test(fit, 19, seed=0).p_value == 0.05
    pyplot.switch_backend("agg")
    assert f"{(changed.class_ != iris.Species).mean():.1%}" in plot(changed).get_title()
    pyplot.close("all")
    with pytest.raises(PyldaError, match="naive_bayes needs the rows in memory"):
        naive_bayes("Species ~ .", [iris[:70], iris[70:]])
