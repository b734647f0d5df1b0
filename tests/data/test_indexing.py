"""Indexing, conversions and a:b of factors, against what tests/reference/labels.R recorded."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from pylda import PyldaError, dataset, lda, predict, update
from pylda.chunks import open_rows
from pylda.data import label
from pylda.formula.functions import learning_calls
from pylda.formula.syntax import deparse, parse

R = json.loads((Path(__file__).parents[1] / "reference" / "labels.json").read_text(encoding="utf-8"))
pytestmark = pytest.mark.filterwarnings("ignore::pylda.PyldaWarning")

d = pd.DataFrame(R["data"]).astype({"f": pd.CategoricalDtype(["b", "a"])})
m = d.iloc[:, :3].to_numpy()
wanted = ["v", "u"]


@pytest.mark.parametrize("case", R["designs"], ids=lambda case: case["formula"])
def test_design_and_groups_are_rs(case):
    sample = open_rows(case["formula"], d).sample("")
    x = sample.x.block()
    assert sample.blueprint.columns.tolist() == case["columns"]
    assert_allclose(np.sqrt(np.arange(1, len(d) + 1)) @ x, case["sums"], rtol=1e-9)
    assert list(map(label, sample.levels)) == case["levels"]
    assert (sample.codes + 1).tolist() == case["codes"]
    # One row, with its columns in another order, is coded as it was among the others.
    row = {name: d[name].iloc[[7]].to_numpy() for name in d.columns[::-1]} | {"m": m[[7]]}
    assert_allclose(sample.blueprint.apply(row)[0].block(), x[[7]])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table, lambda frame: frame.to_dict("list")])
def test_any_frame_can_be_indexed(convert):
    want = lda("Species ~ .", dataset("iris"))
    flowers = convert(dataset("iris").astype({"Species": str}))
    for fit in [lda("flowers[, 5] ~ flowers[, -5]"), lda("flowers[[5]] ~ .", flowers)]:
        assert_allclose(fit.scaling, want.scaling)
        assert_allclose(predict(fit, dataset("iris").iloc[:, ::-1]).posterior, want.posterior, atol=1e-12)


def test_an_indexed_fit_updates_and_pickles_without_its_frame():
    def fitted():
        flowers, j = dataset("iris"), 2  # noqa: F841
        return lda("flowers[, 5] ~ flowers[, 1] + flowers[, j] + flowers[, 3]", subset="flowers[, 1] > 5")

    want = lda("Species ~ Sepal.Length + Sepal.Width", dataset("iris"), subset="Sepal.Length > 5", CV=True)
    for fit in [fitted(), pickle.loads(pickle.dumps(fitted()))]:
        assert_allclose(update(fit, ". ~ . - flowers[, 3]", CV=True).posterior, want.posterior)


def test_the_response_is_no_predictor_by_another_spelling():
    assert open_rows("d[, 4] ~ d$k + d[['k']] + u", d).blueprint.columns.tolist() == ["u"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ d[, 0]", "count from 1 to 7"),
        ("y ~ d[, 0:2]", "count from 1 to 7"),
        ("y ~ d[, 8]", "no column 8"),
        ("y ~ d[, 1.5]", "no column 1.5"),
        ("y ~ d[, c(-1, 2)]", "all positive"),
        ("y ~ d[, c(1, 1)]", "twice"),
        ("y ~ d[, NA]", "missing"),
        ("y ~ d[, -(1:7)]", "no column is chosen"),
        ("y ~ d[, 'uu']", "no column 'uu'. The columns are 'u'"),
        ("y ~ d[1:10, 1]", "subset"),
        ("y ~ d[[1:2]]", "takes one column"),
        ("y ~ as.matrix(d[, 4:5])", "'d.y' holds text"),
        ("y ~ u[, 1]", "only the columns of a frame"),
        ("y ~ m[, 4]", "count from 1 to 3"),
        ("y ~ absent[, 1]", "'absent' is not"),
        ("y ~ d[, 1", "ends early"),
        ("d[, 4:5] ~ u", "text|several columns"),
        ("k:u ~ v", r"factor\(a\):factor\(b\)"),
        ("y ~ as.integer(y)", "holds text"),
    ],
)
def test_refused(formula, message):
    with pytest.raises(PyldaError, match=message):
        lda(formula, d)


@pytest.mark.parametrize(
    "formula",
    [
        "f:factor(k) ~ u",
        "as.character(k) ~ u + as.integer(v)",
        "y ~ as.character(k) + as.integer(f)",
        "y ~ u + I(f:as.character(k))",
        "y ~ u + as.integer(factor(k):f)",
        "factor(k, labels = 'L') ~ u",
    ],
)
def test_chunks_agree_with_memory(formula):
    rows = d.sort_values("k", ascending=False)
    want, found = lda(formula, rows), lda(formula, [rows[:5], rows[5:20], rows[20:]])
    pd.testing.assert_frame_equal(found.means, want.means)


@pytest.mark.parametrize(
    ("expression", "learners"),
    [
        ("log(x) + poly(x, 2, raw = TRUE) + cut(x, c(0, 1, 2))", []),
        ("sqrt(scale(x - mean(x))) + cut(x, 3)", ["scale(x - mean(x))", "cut(x, 3)"]),
        ("factor(k) == 2", []),
        ("factor(k, labels = 'L')", ['factor(k, labels = "L")']),
        ("as.integer(f)", ["as.integer(f)"]),
        ("as.numeric(as.character(factor(k)))", []),
        ("a:b", []),
        ("I(a:b)", ["a:b"]),
        ("I(x %in% 1:k)", []),
    ],
)
def test_the_calls_that_learn_from_the_data(expression, learners):
    assert list(map(deparse, learning_calls(parse(expression)))) == learners


@pytest.mark.parametrize("removed", ["d[, 3:7]", "d$k - d[['w w']] - d[, c('f', 'l')]"])
def test_indexed_columns_can_be_removed_from_a_dot(removed):
    assert lda(f"y ~ . - {removed}", d).selected == ["u", "v"]
