import copy
import json
import pickle
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pylda import PyldaError, addmargins, prop_table, table
from pylda.display import Result, Section, to_text
from pylda.tables import labelled_table

RECORDED = json.loads((Path(__file__).parent / "reference" / "tables.json").read_text("utf-8"))
TRUE, PREDICTED = list("aabbbc"), list("abbbcc")
COUNTS = [[1, 1, 0], [0, 2, 1], [0, 0, 1]]


@pytest.fixture
def t():
    return table(true=TRUE, predicted=PREDICTED)


def printouts(case):
    vectors = [pd.Categorical(v["values"], v["levels"]) if v["levels"] else v["values"] for v in case["vectors"]]
    t = table(*vectors, dnn=case["titles"], useNA=case["useNA"])
    return {
        "table": t,
        "proportions": prop_table(t),
        "by_margin": prop_table(t, case["margin"]),
        "rounded": round(prop_table(t, case["margin"]), 3),
        "sums": addmargins(t),
        "margin_sums": addmargins(t, case["margin"]),
    }


def test_prints_as_r_does():
    assert {len(case["vectors"]) for case in RECORDED} == {1, 2, 3, 4}
    for case in RECORDED:
        for name, result in printouts(case).items():
            assert str(result) == case[name].removesuffix("\n"), name


@pytest.mark.parametrize("ways", [1, 2, 3, 5])
def test_counts_equal_a_plain_tally_in_any_row_order(ways):
    rng = np.random.default_rng(ways)
    rows = rng.choice([0, 1, 2, np.nan], (500, ways), p=[0.4, 0.3, 0.25, 0.05])
    expected = np.zeros([3] * ways, int)
    for cell, count in Counter(tuple(map(int, row)) for row in rows if not np.isnan(row).any()).items():
        expected[cell] = count
    np.testing.assert_array_equal(table(*rows.T), expected)
    np.testing.assert_array_equal(table(*rng.permutation(rows).T), expected)


def test_small_codes_do_not_overflow():
    many = pd.Categorical(range(127))
    np.testing.assert_array_equal(table(many, many), np.eye(127))
    assert table(pd.Categorical([126, None], range(127)), useNA="ifany").tolist()[-2:] == [1, 1]


@pytest.mark.parametrize(
    "kind", [list, tuple, np.array, pd.Series, pd.Index, pd.Categorical, pl.Series, pa.array, pd.array]
)
def test_vectors_of_every_kind(kind):
    t = table(kind(TRUE), kind(PREDICTED))
    assert t.to_numpy().tolist() == COUNTS
    assert list(t.index) == list(t.columns) == ["a", "b", "c"]
    assert t.index.name is None


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_stands_for_its_columns(kind, t):
    pd.testing.assert_frame_equal(table(kind({"true": TRUE, "predicted": PREDICTED})), t)


def test_titles():
    first, second = pd.Series(TRUE, name="x"), pl.Series("y", PREDICTED)
    assert [axis.name for axis in table(first, second).axes] == ["x", "y"]
    assert [axis.name for axis in table(first, other=first).axes] == ["x", "other"]
    assert table(first, dnn="z").index.name == "z"


def test_levels_keep_their_order_and_type():
    assert list(table(["c", "B", "a"]).index) == ["a", "B", "c"]
    assert list(table([10, 9, 2]).index) == [2, 9, 10]
    assert table(pd.Categorical(["z"], ["z", "y"])).to_dict() == {"z": 1, "y": 0}
    assert table([True, False, True], [1, 1, 1]).loc[True, 1] == 2
    assert addmargins(table([1, 2], [1, 2])).loc[1, "Sum"] == 1


def test_the_callers_data_is_left_alone():
    codes = np.array([0, 1, 1])
    groups = pd.Series(pd.Categorical(TRUE))
    t = table(codes, codes)
    table(title=groups)
    addmargins(t), prop_table(t)
    assert codes.tolist() == [0, 1, 1]
    assert groups.cat.categories.name is None
    assert t.to_numpy().tolist() == [[1, 0], [0, 2]]


def test_works_as_a_dataframe(t):
    assert isinstance(t, pd.DataFrame)
    assert np.diag(t).tolist() == [1, 2, 1]
    assert t.sum().to_dict() == {"a": 1, "b": 3, "c": 2}
    assert t.loc["b", "c"] == 1
    assert str(t / t.sum()) == str(prop_table(t, 2))
    assert str(t.T) == str(table(predicted=PREDICTED, true=TRUE))
    assert t.stack()["b", "b"] == 2
    assert str(t.assign(rate=0.5)).endswith("c 0 0 1  0.5")
    for derived in (t.reset_index(), t > 0, t.astype("Int64"), pd.concat([t, t]), t.melt()):
        assert len(str(derived).splitlines()) == len(derived) + 2


def test_works_as_a_series():
    t = table(group=TRUE)
    assert isinstance(t, pd.Series)
    assert (t["b"], t.sum(), t.idxmax()) == (3, 6, "b")
    assert str(t / t.sum()) == str(prop_table(t))
    assert str(t.sort_values()) == "group\nc a b \n1 2 3 "


def test_three_ways():
    t = table(x=TRUE, y=PREDICTED, z=[1, 1, 1, 2, 2, 2])
    assert (t.shape, t.sum(), t.loc["b", "c", 2]) == ((3, 3, 2), 6, 1)
    assert t.sum(axis=2).tolist() == COUNTS
    assert t.to_series().index.names == ["x", "y", "z"]
    assert t.to_html().count("<table>") == 2


@pytest.mark.parametrize("ways", [1, 2, 3])
def test_pickles_and_copies(ways):
    t = table(*[TRUE] * ways, dnn=list("xyz")[:ways])
    for twin in (pickle.loads(pickle.dumps(t)), copy.deepcopy(t)):
        assert type(twin) is type(t)
        assert str(twin) == str(t)


@pytest.mark.parametrize("ways", [1, 2, 3])
def test_exports_escape_labels_and_need_no_jinja2(ways, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    t = table(*[["<b>", "a|b", "$x$", "a_b"]] * ways, dnn=["<i>_"] * ways)
    for markup in (t.to_html(), t._repr_html_(), t.to_markdown(), t.to_latex()):
        assert "<b>" not in markup and "<i>" not in markup
    assert r"a\|b" in t.to_markdown()
    assert r"\$x\$" in t.to_latex() and "a_b" not in t.to_latex()


def test_exports_take_pandas_options(tmp_path):
    t = table(a_b=["007", "1e5"], c=["<b>", "x|y"])
    assert 'class="dataframe wide"' in t.to_html(classes="wide") and "<b>" not in t.to_html(classes="wide")
    t.to_markdown(tmp_path / "t.md")
    assert all(text in (tmp_path / "t.md").read_text() for text in ("007", "1e5", r"x\|y"))
    pytest.importorskip("jinja2")
    assert all(text in t.to_latex(caption="Counts") for text in (r"\caption{Counts}", r"a\_b", r"\textless{}b"))


def test_prints_as_a_table_inside_a_result(t):
    class Holder(Result):
        def _sections(self):
            return [Section("Counts:", t * 10)]

    assert str(Holder()) == f"Counts:\n{t * 10}" == "Counts:\n" + to_text(t * 10)


def test_labelled_table(t):
    pd.testing.assert_frame_equal(labelled_table(np.array(COUNTS), [list("abc")] * 2, ["true", "predicted"]), t)


def test_margins_of_other_objects(t):
    crosstab = pd.crosstab(pd.Series(TRUE, name="true"), pd.Series(PREDICTED, name="predicted"))
    assert str(addmargins(crosstab)) == str(addmargins(t))
    assert str(prop_table(t, "predicted")) == str(prop_table(t, 2))
    assert str(addmargins(t.astype("Int64"))) == str(addmargins(t))
    assert prop_table([1, 3]).tolist() == [0.25, 0.75]


def test_empty_tables():
    assert str(table([])) == "< table of extent 0 >"
    assert str(table([None, None], [1, 2])) == "< table of extent 0 x 2 >"
    assert str(table([], [], [])) == "< table of extent 0 x 0 x 0 >"
    assert "tabular" in table([], []).to_latex()


def test_large_tables_print_their_ends():
    assert str(table(range(1000), range(1000))).endswith("[1,000 rows x 1,000 columns]")
    assert str(table(*[range(60)] * 3)).endswith("[216,000 rows x 4 columns]")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: table(), "from 1 to 32 vectors"),
        (lambda: table(*[[1]] * 33), "from 1 to 32 vectors"),
        (lambda: table(x=[1, 2], y=[1]), "'x' has 2 values and 'y' has 1. Line them up"),
        (lambda: table(pd.Series([1, 2]), pd.Series([1, 2], [1, 0])), "another order. Line them up"),
        (lambda: table([1, 2], pd.Series([1, 2]), pd.Series([1, 2], [1, 0])), "'vector 3' has .* as 'vector 2'"),
        (lambda: table([1, 2], pd.Series([1, 2]), pd.Series([1, 2], [5, 6])), "'vector 2' and 'vector 3'"),
        (lambda: table(x=np.arange(6000), y=np.arange(6000)), "6,000 x 6,000 cells, over the limit"),
        (lambda: table(TRUE, exclude="a"), "exclude"),
        (lambda: table(TRUE, scores=np.ones((6, 2))), "scores"),
        (lambda: table(TRUE, useNA=True), "useNA"),
        (lambda: table(TRUE, dnn=["a", "b"]), "dnn"),
        (lambda: prop_table(table(TRUE, TRUE), 0), "1 for rows and 2 for columns"),
        (lambda: addmargins(table(TRUE, TRUE), "typo"), "margin"),
        (lambda: prop_table(TRUE), "call table first"),
        (lambda: prop_table(pd.Series(["1", "2"])), "call table first"),
        (lambda: prop_table(pd.Series([1, 2], dtype="category")), "call table first"),
        (lambda: addmargins([[1, 2], [3]]), "must be a table"),
        (lambda: addmargins(3), "must be a table"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(PyldaError, match=message):
        call()


@pytest.mark.parametrize("groups", [[1, 2, 3], ["a", "b", "c"], [False, True, True]])
def test_a_table_iterates_as_its_pandas_class_does(groups):
    t = table(groups * 5, groups * 5)
    assert (list(t), t.values.sum()) == (t.columns.tolist(), 15)
    assert sum(table(groups)) == sum(table(groups, groups, groups)) == 3
    plain = pd.DataFrame(t)
    assert t.to_string() == plain.to_string()
    assert t.apply([sum]).equals(plain.apply([sum]))
    assert list(dict(t)) == list(plain)


def test_dask_series_alone_or_with_other_partitions():
    import dask.dataframe as dd

    data = pd.DataFrame({"a": list("xyz") * 10, "b": [1, 2] * 15})
    three, four = (dd.from_pandas(data, npartitions=count) for count in (3, 4))
    assert str(table(three.a)) == str(table(data.a))
    assert str(table(three.a, four.b)) == str(table(data.a, data.b))
    with pytest.raises(PyldaError, match="different partitions"):
        table(three.a.clear_divisions(), four.b)
    with pytest.raises(PyldaError, match="Line them up"):
        table(three.a, dd.from_pandas(data[5:], npartitions=2).b)
