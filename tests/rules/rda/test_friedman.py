"""rda with gamma and lambda_ given."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal

from pylda import PyldaError, dataset, lda, qda, rda, update

KLAR = json.loads((Path(__file__).parents[2] / "reference" / "rda.json").read_text())


@pytest.mark.parametrize("case", KLAR, ids=lambda case: f"{case['data']}-{case['gamma']}-{case['lambda']}")
def test_klar(case):
    data = dataset(case["data"])
    options = {"gamma": case["gamma"], "lambda_": case["lambda"], "subset": case["subset"] or None}
    fit = rda(case["formula"], data, case["prior"], **options)
    np.testing.assert_allclose(fit.predict(data.iloc[case["shown"]]).posterior, case["posterior"], atol=1e-9)
    assert (fit.gamma, fit.lambda_, fit.tuning) == (case["gamma"], case["lambda"], None)


@pytest.mark.parametrize("lambda_", [0, 0.4, 1])
def test_wide_data_by_the_definition(groups, lambda_):
    x, g = groups([5, 8, 6], 40, apart=0.1)
    new = groups([4, 4], 40, seed=1)[0] / 9
    own = [np.cov(x[g == k].T) for k in range(3)]
    pooled = (4 * own[0] + 7 * own[1] + 5 * own[2]) / 16
    mixed = [(1 - lambda_) * each + lambda_ * pooled for each in own]
    shrunk = [0.3 * each + 0.7 * np.trace(each) / 40 * np.eye(40) for each in mixed]
    densities = np.array([multivariate_normal(x[g == k].mean(axis=0), shrunk[k]).logpdf(new) for k in range(3)])
    found = rda(x, g, "equal", gamma=0.7, lambda_=lambda_).predict(new).posterior
    np.testing.assert_allclose(found, softmax(densities.T, axis=1), rtol=1e-8)


def test_the_corners_are_lda_and_qda_in_any_units(flowers):
    x, g = flowers
    x = x * [1e-9, 1, 1e9, 1] + [0, 1e6, 0, 0]
    for lambda_, plain in (1, lda), (0, qda):
        found = rda(x, g, gamma=0, lambda_=lambda_, CV=True)
        np.testing.assert_allclose(found.posterior, plain(x, g, CV=True).posterior, atol=1e-7)


@pytest.mark.filterwarnings("ignore::pylda.PyldaWarning")
@pytest.mark.parametrize(("gamma", "lambda_"), [(0.2, 0.5), (0.05, 0), (0.6, 1), (1, 0.3)])
@pytest.mark.parametrize("p", [3, 40])
def test_leave_one_out_equals_refits(groups, gamma, lambda_, p):
    x, g = groups([7, 2, 9], p, apart=0.2)
    x[:, 0] = np.arange(len(x)) == 4  # constant without that row
    options = {"gamma": gamma, "lambda_": lambda_, "prior": [0.2, 0.3, 0.5]}
    refits = [rda(np.delete(x, i, 0), np.delete(g, i), **options).predict(x[[i]]).posterior for i in range(len(x))]
    np.testing.assert_allclose(rda(x, g, CV=True, **options).posterior, pd.concat(refits), rtol=1e-6, atol=1e-12)


def test_chunks(iris):
    options = {"gamma": 0.1, "lambda_": 0.5, "CV": True}
    chunked = rda("Species ~ .", [iris.iloc[::2], iris.iloc[1::2]], **options)
    np.testing.assert_allclose(
        chunked.posterior.sort_index(), rda("Species ~ .", iris, **options).posterior, atol=1e-12
    )
    with pytest.raises(PyldaError, match=r"both gamma and lambda_.*memory"):
        update(chunked, gamma=None)


def test_a_singular_covariance_is_refused_with_advice_that_works():
    fgl = dataset("fgl")
    with pytest.raises(PyldaError, match=r"'Tabl' is singular: leave them out"):
        rda("type ~ .", fgl, gamma=0, lambda_=0)
    assert rda("type ~ .", fgl).N == 214


@pytest.mark.parametrize("options", [{"gamma": -0.1}, {"lambda_": 2}, {"gamma": "auto"}, {"lambda_": np.nan}])
def test_bad_amounts(flowers, options):
    with pytest.raises(PyldaError, match=f"{next(iter(options))} must be from 0 to 1"):
        rda(*flowers, **options)
