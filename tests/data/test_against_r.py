"""Designs against those recorded from R's model.matrix by tests/reference/formulas.R."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pylda.chunks import open_rows
from pylda.data import factorize
from pylda.formula.syntax import deparse, names_in
from pylda.formula.terms import expand

FILE = os.environ.get("PYLDA_FORMULAS", Path(__file__).parents[1] / "reference" / "formulas.json")
R = json.loads(Path(FILE).read_text(encoding="utf-8"))
pytestmark = pytest.mark.filterwarnings("ignore::pylda.errors.PyldaWarning")


def frame(columns):
    data = pd.DataFrame({name: values for name, values in columns.items() if name != "_row"})
    data["g"] = pd.Categorical(data.g, ["v", "unused", "u"])
    data["o"] = pd.Categorical(data.o, ["lo", "mid", "hi", "top"], ordered=True)
    return data


DATA = frame(R["data"])


@pytest.mark.parametrize("case", R["chosen"] + R["learned"] + R["random"], ids=lambda case: case["formula"][:60])
def test_design_is_rs_and_replays(case):
    # R also drops the rows that lack a variable which the formula removes.
    removed = expand(case["formula"], tuple(DATA)).removed
    conditions = [f"({case['subset']})"] if case["subset"] else []
    for tree in removed:
        matrix = deparse(tree).startswith(("bs(", "ns(", "poly(", "cbind("))
        conditions += [f"!is.na({deparse(each)})" for each in (names_in(tree) if matrix else [tree])]
    # And those that lack a term which is otherwise constant, as this one is.
    if (constant := "log(abs(ifelse(!x < 4, ifelse(is.na(z), z, 0), 0)) + 2)") in case["columns"]:
        conditions.append(f"!is.na({constant})")
    opened = open_rows(case["formula"], DATA, subset=" & ".join(conditions) or None)
    sample, index = opened.head(), opened.labels().index
    x = sample.x.block()
    assert sample.blueprint.columns.tolist() == case["columns"]
    assert len(x) == case["N"]
    np.testing.assert_allclose(np.array(R["weights"])[index] @ x, case["sums"], rtol=1e-9, atol=1e-9)

    # Alone, a row has no other rows to learn a mean or levels from.
    rows = DATA.loc[index]
    for newdata, expected in [(rows, x), (rows.iloc[[2]], x[[2]]), (rows.iloc[-1].to_dict(), x[-1:])]:
        np.testing.assert_allclose(sample.blueprint.apply(newdata)[0].block(), expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("case", R["learned"], ids=lambda case: case["formula"])
def test_transforms_extrapolate_as_in_r(case):
    x, _ = open_rows(case["formula"], DATA).blueprint.apply(frame(R["beyond"]))
    np.testing.assert_allclose(x.block(), case["beyond"], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(("formula", "change", "expected"), R["changes"])
def test_update_is_rs(formula, change, expected):
    assert open_rows(formula, DATA).revised(change, {}, False).origin.formula == expected


def test_levels_sort_as_in_an_english_locale():
    assert factorize(sorted(R["sorted"]), "words")[1].tolist() == R["sorted"]
