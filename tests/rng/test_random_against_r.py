"""Every draw recorded by tests/reference/random.R, and the uniform that R drew next."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pylda
from pylda import set_seed

IRIS = pylda.dataset("iris")
RECORDED = json.loads((Path(__file__).parents[1] / "reference/random.json").read_text())


def weights(shape, n):
    i = np.arange(1, n + 1)
    shapes = {"equal": i * 0 + 1, "tied": i * 7 % 5 + 1, "zeros": i * i % 7, "distinct": 1 / (i * 37 % 100003)}
    return shapes.get(shape, 1 / i**2)


def outcome(name):
    values, levels = RECORDED["outcomes"][name].values()
    return pd.Categorical(values, levels) if levels else values


def holdout(r, method, CV):
    train = r.sample(range(150), 75)
    fit = method("Species ~ .", IRIS.iloc[train], CV=CV)
    return r.max_col((fit if CV else fit.predict(IRIS.drop(train))).posterior) + 1


def draw(r, call, args):
    match call:
        case "sample":
            return r.sample(range(int(args["n"])), args["size"], args["replace"])
        case "weighted":
            return r.sample(range(args["n"]), args["size"], args["replace"], weights(args["shape"], args["n"]))
        case "prob":
            return r.sample(range(len(args["prob"])), 150, True, args["prob"])
        case "max_col":
            return r.max_col(np.tile(np.array(args["m"], float), (20, 1))) + 1
        case "holdout":
            return np.concatenate([holdout(r, getattr(pylda, args["method"]), args["CV"]) for _ in range(5)])
        case "permutation_test":
            test = pylda.permutation_test(
                pylda.lda(IRIS.iloc[:, :2], IRIS.Species), args["n"], seed=r, method="resubstitution"
            )
            return np.round(150 * np.asarray(test.null))
        case "plain_split":
            return r.initial_split(np.zeros(args["n"]), 0.8).training
        case "initial_split":
            data = pd.DataFrame({"y": outcome(args["y"])})
            return r.initial_split(data, args["prop"], "y").training
    found = getattr(r, call)(**args | ({"y": outcome(args["y"])} if "y" in args else {}))
    return np.concatenate(found) if isinstance(found, list) else found


def check(case):
    r = set_seed(case["seed"], case["kind"])
    found, what = draw(r, case["call"], case["args"]), str(case)
    if isinstance(case["found"], dict):
        checksum = (found.astype(int) % 9973 * (np.arange(1, len(found) + 1) % 1009 + 1) % 99991).sum()
        assert {"length": len(found), "start": found[:4].tolist(), "checksum": checksum} == case["found"], what
    else:
        np.testing.assert_allclose(found, case["found"], rtol=1e-12, atol=1e-12, err_msg=what)
    assert r.runif(1)[0] * 2**32 == case["after"], what


@pytest.mark.parametrize("call", sorted({case["call"] for case in RECORDED["cases"]}))
def test_draws_equal_rs(call):
    for case in RECORDED["cases"]:
        if case["call"] == call:
            check(case)


def test_the_folds_of_carets_train():
    # set.seed(7); train(Species ~ ., iris, method = "lda", trControl = trainControl("repeatedcv", 10, repeats = 3))
    r = pylda.set_seed(pylda.set_seed(7).sample(range(1, 2**31), 1)[0])
    tests = [test + 1 for _ in range(3) for test in r.create_folds(IRIS.Species, 10)]
    assert tests[0].tolist() == [10, 12, 26, 30, 45, 53, 69, 74, 91, 98, 109, 130, 137, 140, 147]
    assert tests[-1].tolist() == [17, 20, 35, 36, 41, 55, 72, 85, 92, 100, 108, 110, 141, 145, 146]
