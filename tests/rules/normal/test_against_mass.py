"""The calls that tests/reference/mass.R recorded."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pylda

RECORDED = json.loads((Path(__file__).parents[2] / "reference" / "mass.json").read_text())


def describe(case):
    return f"{case['fn']}-{case['data']}-{case['args']}-{case['predict']}"


def close(got, want):
    want = np.asarray(want, dtype=float)
    np.testing.assert_allclose(np.squeeze(got), want.squeeze(), rtol=0, atol=1e-8 * max(1, np.abs(want).max()))


@pytest.mark.filterwarnings("ignore:variables are collinear", "ignore:method=.* gives MASS's numbers")
@pytest.mark.parametrize("case", RECORDED["cases"], ids=describe)
def test_numbers_and_printout(case):
    name, want = case["data"], case["want"]
    data = pd.DataFrame(RECORDED["data"][name]) if name in RECORDED["data"] else pylda.dataset(name)
    fit = getattr(pylda, case["fn"])(case["formula"], data, **dict(case["args"]))
    if "x" in want:  # signs depend on the LAPACK, in R as here
        scores = fit.predict(**dict(case["predict"])).x.iloc[want["rows"]]
        reversed_axes = scores.columns[(scores * np.array(want["x"])).sum() < 0]
        fit = fit.flip(*reversed_axes) if len(reversed_axes) else fit
    result = fit if fit.CV else fit.predict(**dict(case["predict"]))

    close(result.posterior.iloc[want["rows"]], want["posterior"])
    if "x" in want:
        close(result.x.iloc[want["rows"]], want["x"])
    for field in {"prior", "means", "svd", "ldet"} & want.keys():
        close(fit[field], want[field])
    if "scaling" in want:
        close(fit.scaling if case["fn"] == "lda" else np.dstack(list(fit.scaling.values())), want["scaling"])
        printed = [line.rstrip() for line in str(fit).splitlines()]
        assert printed[3:] == [line.rstrip() for line in want["print"]]


@pytest.mark.parametrize(("fn", "field"), [("lda", "svd"), ("qda", "ldet")])
def test_mve_lies_within_the_spread_of_mass(iris, fn, field):
    fits = [getattr(pylda, fn)("Species ~ .", iris, method="mve", seed=seed) for seed in range(7)]
    typical = np.median([[(fit.class_ == iris.Species).sum(), *fit[field]] for fit in fits], axis=0)
    low, high = RECORDED["mve"][fn]
    assert (np.array(low) - 1e-8 <= typical).all()
    assert (typical <= np.array(high) + 1e-8).all()
