"""Choosing rows, updating, pickling, and edits to the data after the fit."""

import copy
import pickle
import statistics
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pylda.chunks import open_rows
from pylda.errors import PyldaError, PyldaWarning

MOST = 4


@pytest.fixture(params=["formula", "matrix"])
def fit(request):
    if request.param == "formula":
        return lambda d, **options: open_rows("y ~ x + z + k", d, **options)
    return lambda d, **options: open_rows(d[["x", "z", "k"]], d.y, **options)


def test_every_form_of_subset(d, fit):
    mask = d.k < 4
    for subset in (mask, mask.tolist(), mask.to_numpy().nonzero()[0], d.index[mask], "k < 4", "!(k >= 4)"):
        sample = fit(d, subset=subset).head()
        np.testing.assert_array_equal(sample.x.block(), d.loc[mask, ["x", "z", "k"]])
        assert sample.levels[sample.codes].tolist() == d.y[mask].tolist()
    assert fit(d, subset=[29, 0, 0]).labels().index.tolist() == [29, 0, 0]
    assert fit(d, subset=range(15)).labels().index.tolist() == list(range(15))


@pytest.mark.parametrize(
    ("subset", "message"),
    [
        ([True, False], "2 true or false"),
        ([0, 30], "position 30"),
        ([-1], "position -1"),
        ([0.5], "whole-number"),
        (["a", "b"], "whole-number"),
        ([0, 1] * 15, "astype"),
        ([], "no rows"),
        ("k > 9", "no rows"),
        ("1:10", "not a condition"),
        ("kk > 1", "Did you mean 'k'"),
        ("k > 1 and k < 3", "Write &"),
        (pd.Series([True] * 30, range(29, -1, -1)), "another order"),
    ],
)
def test_subset_refused(d, fit, subset, message):
    with pytest.raises(PyldaError, match=message):
        fit(d, subset=subset)


def test_index_labels_are_not_taken_for_positions(d, fit):
    d = d[::-1]
    with pytest.raises(PyldaError, match="not index labels"):
        fit(d, subset=d.index[:20])


def test_missing_rows_go_by_position(d, fit):
    d.index = pd.Index(list("abc") * 10, name="row")
    d.iloc[[1, 25], 2] = np.nan
    d.iloc[1, 1] = np.inf
    complete = d.z.notna().to_numpy()
    omitted = fit(d)
    np.testing.assert_array_equal(omitted.head().x.block(), d.loc[complete, ["x", "z", "k"]])
    assert omitted.origin.dropped == 2
    pd.testing.assert_index_equal(omitted.labels().index, d.index[complete])
    assert omitted.labels().positions is None

    for subset in (range(20), np.arange(30) < 20):
        labels = fit(d, subset=subset, na_action="na.exclude").labels()
        assert labels.index.equals(d.index[:20])
        assert labels.positions.tolist() == [0, *range(2, 20)]
    with pytest.raises(PyldaError, match="missing values .NaN. in 'z'"):
        fit(d, na_action="fail")
    assert fit(d, subset=complete, na_action="fail").origin.dropped == 0
    with pytest.raises(PyldaError, match="na_action must be"):
        fit(d, na_action="drop")
    with pytest.raises(PyldaError, match="or 'exclude'"):
        fit(d, na_action="na.pass")


def updated(rows, change=None, **changed):
    return rows.revised(change, changed, False)


def design(rows):
    return rows.head().x.block()


def test_a_removed_variable_costs_no_rows(d):
    d.loc[0, "f"] = None
    with pytest.warns(PyldaWarning, match=r'f is missing in 1 of the rows.*subset="!is.na\(f\)"'):
        assert len(design(open_rows("y ~ . - f", d))) == 30
    assert len(design(open_rows("y ~ . - f", d, subset="!is.na(f)"))) == 29
    assert len(design(updated(open_rows("y ~ .", d), ". ~ . - f"))) == 30
    notes = d.assign(f=["check", "Check ", None] * 10)
    for data in (notes, pl.from_pandas(notes), [notes[:9], notes[9:]]):
        rows = pickle.loads(pickle.dumps(open_rows("y ~ . - f", data, subset="!is.na(f)")))
        assert rows.moments(False).total == 20


def test_update_keeps_what_is_not_changed(d):
    least = 1
    first = open_rows("y ~ x", d, subset="k > least", na_action="exclude")
    least = 3  # noqa: F841
    second = updated(first, ". ~ . + f")
    assert (second.origin.formula, design(second).shape) == ("y ~ x + f", (24, 3))
    assert design(updated(second, subset=None)).shape == (30, 3)
    assert design(second.revised(None, {"subset": "k > least"}, False)).shape == (12, 3)
    assert design(second.revised(None, {"data": d.head(25)}, False)).shape == (20, 3)
    with pytest.raises(PyldaError, match="Did you mean 'z'"):
        updated(first, ". ~ . - zz")
    with pytest.raises(PyldaError, match="cannot change 'x'"):
        updated(first, x=d)


def test_update_of_a_matrix(d):
    first = open_rows(d[["x"]], d.y, subset=d.k > 1)
    assert design(updated(first, x=d[["z", "k"]])).shape == (24, 2)
    assert updated(first, grouping=d.f).groups.levels.tolist() == ["a", "B", "c"]
    assert updated(first, subset=None).origin.response == "y"
    with pytest.raises(PyldaError, match="no formula"):
        updated(first, ". ~ . - x")


def test_update_reads_the_frame_as_it_was_fitted(d):
    rows, before = open_rows("y ~ x", d), d[["x", "z"]].to_numpy(copy=True)
    d.loc[:, ["x", "z"]] *= 100
    d["new"] = d.z**2
    np.testing.assert_array_equal(design(updated(rows, ". ~ . + z")), before)
    with pytest.raises(PyldaError, match="'new' is not a column .* pass data= again"):
        updated(rows, ". ~ . + new")


def test_vectors_in_another_order_are_refused(d):
    other, rows = d.sample(frac=1, random_state=0), open_rows(d[["x"]], d.y.tolist())
    w = other.z  # noqa: F841
    for call in (
        lambda: open_rows("y ~ x", d, subset="w > 0"),
        lambda: open_rows("y ~ x", d, weights=other.k),
        lambda: open_rows("y ~ x", d, weights=other[["k"]]),
        lambda: open_rows("y ~ x", d, subset=other[["k"]] > 1),
        lambda: open_rows(d[["x"]].drop(index=0), other.y.drop(index=5)),
        lambda: open_rows(d[["x"]].drop(index=2), d.y.drop(index=20)),
        lambda: updated(rows, x=other[["x"]]),
        lambda: updated(rows, grouping=other.y),
        lambda: updated(open_rows("y ~ x", d, subset=[True, False] * 15), data=other),
        lambda: rows.vector(other.k, "by"),
    ):
        with pytest.raises(PyldaError, match="another order"):
            call()


def test_a_reset_index_and_a_lag_pair_by_position(d):
    train = d.sample(frac=0.75, random_state=0)
    for x, y in [(train[["x"]].reset_index(drop=True), train.y), (d[["x"]][1:-1], d.y[2:])]:
        sample = open_rows(x, y).head()
        assert sample.levels[sample.codes].tolist() == y.tolist()


def test_variables_are_those_of_the_line_that_wrote_the_call(d):
    count, func = 3, 2  # noqa: F841 - also the names of locals in statistics.mean and DataFrame.pipe
    assert statistics.mean(len(design(open_rows("y ~ x", each, subset="k > count"))) for each in [d]) == 12
    assert len(design(d.pipe((open_rows, "data"), "y ~ x", subset="k > func"))) == 18
    with pytest.raises(PyldaError, match="'count' is not a column"):
        open_rows("y ~ I(x * count)", d, only_data=True)


def test_vector_goes_with_the_data_or_the_fitted_rows(d):
    d.loc[3, "x"] = np.nan
    rows, fitted = open_rows("y ~ x", d, subset="k > 1", na_action="exclude"), d[d.k > 1].dropna()
    for value in ("f", d.f, d.f.tolist(), d.f[d.k > 1], fitted.f.to_numpy()):
        found = rows.vector(value, "by")
        assert [found.levels[code] for code in found.codes] == fitted.f.tolist()
    with pytest.raises(PyldaError, match="by has 5 values, but the data has 30 rows, of which 23"):
        rows.vector(range(5), "by")
    with pytest.raises(PyldaError, match="folds is missing in 1 of"):
        rows.vector(d.k.mask(d.index == 1), "folds")


def test_a_pickle_holds_only_what_was_used(d):
    d = d.assign(SECRET_NAME="SECRET", ID=[f"SECRET{i}" for i in range(30)]).set_axis(range(100, 130))
    other, power = d.copy(), 2
    rows = open_rows("y ~ x + poly(other$z, power) + f - ID", d, subset="k > 1")
    saved = pickle.dumps(rows)
    assert b"SECRET" not in saved
    del other, power
    loaded = pickle.loads(pickle.dumps(pickle.loads(saved)))
    np.testing.assert_array_equal(design(loaded), design(rows))
    np.testing.assert_array_equal(loaded.blueprint.apply(d[d.k > 1])[0].block(), design(rows))
    assert updated(loaded, subset="k > 2").labels().index.equals(d.index[d.k > 2])
    np.testing.assert_array_equal(design(updated(loaded, ". ~ . - f")), design(rows)[:, :3])
    with pytest.raises(PyldaError, match="'ID' is not a column.*pickle"):
        updated(loaded, ". ~ . + ID")


def test_a_pickled_sample_updates(d, fit):
    d.index = d.index[::-1]
    again = updated(pickle.loads(pickle.dumps(fit(d, subset="k > 1"))), subset=None)
    np.testing.assert_array_equal(design(again), d[["x", "z", "k"]])
    assert again.labels().index.equals(d.index)


NAMES = list("abcdefghij")
WRAPPERS = {
    "dict": lambda x: dict(zip(NAMES, x.T, strict=True)),
    "dict of Series": lambda x: {name: pd.Series(x[:, j], copy=False) for j, name in enumerate(NAMES)},
    "pandas": lambda x: pd.DataFrame(x, columns=NAMES, copy=False),
    "polars": lambda x: pl.DataFrame(dict(zip(NAMES, x.T, strict=True))),
    "arrow": lambda x: pa.table(dict(zip(NAMES, x.T, strict=True))),
    "matrix": lambda x: x,
}


@pytest.mark.parametrize("n", [30, 30_000])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_no_edit_of_an_array_reaches_the_rows(wrapper, order, n):
    x, y, subset = np.array(np.random.default_rng(0).normal(size=(n, 10)), order=order), np.arange(n) % 3, np.arange(n)
    before, data = x.copy(), WRAPPERS[wrapper](x)
    rows = open_rows(data, y, subset=subset) if wrapper == "matrix" else open_rows("y ~ . - j", data, subset=subset)
    rows = rows if wrapper == "matrix" else updated(rows, ". ~ . + j")
    x[:], y[:], subset[:] = 0, 0, 0
    for each in (rows, copy.deepcopy(rows), pickle.loads(pickle.dumps(rows))):
        np.testing.assert_array_equal(design(each), before)
        assert each.head().counts.tolist() == [n // 3] * 3
    np.testing.assert_array_equal(design(updated(copy.deepcopy(rows), na_action="fail")), before)


@pytest.fixture
def large():
    x = np.random.default_rng(0).normal(size=(70_000, 20))
    x[5, 2] = np.nan
    return x, np.arange(len(x)) % 3


@pytest.mark.parametrize("shape", [(70_000, 20), (200, 7000), (7000, 200)])
def test_a_sample_outlives_its_rows_and_an_edit_of_the_frame(large, shape):
    data = pd.DataFrame(large[0].reshape(shape)).add_prefix("x").assign(y=large[1][: shape[0]])
    sample = open_rows("y ~ .", data).head()
    before = sample.x.block()
    data.loc[9, ["x7", "y"]] = 2
    np.testing.assert_array_equal(sample.x.block(), before)


@pytest.mark.parametrize("layout", ["one block", "a block a column", "polars"])
def test_a_large_frame_is_copied_and_pickled_once(large, layout):
    x, y = large
    data = pd.DataFrame(x) if layout == "one block" else pd.concat([pd.Series(column) for column in x.T], axis=1)
    data["y"] = y.copy()
    data = pl.from_pandas(data, nan_to_null=False) if layout == "polars" else data
    open_rows("y ~ .", data)
    tracemalloc.start()
    rows = open_rows("y ~ .", data, subset="`0` > -2")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert x.nbytes < peak < 1.3 * x.nbytes
    assert len(pickle.dumps(rows)) < 1.25 * x.nbytes


@pytest.mark.skipif(pd.__version__.startswith("2."), reason="needs copy-on-write")
def test_unread_columns_are_not_copied(large):
    data = pd.DataFrame(large[0]).assign(y=large[1])
    tracemalloc.start()
    open_rows("y ~ `0`", data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < large[0].nbytes / 4


def test_arrow_columns_that_view_an_array_are_copied():
    x = np.arange(1.0, 31)
    column = pd.Series(pd.arrays.ArrowExtensionArray(pa.array(x)))
    rows = open_rows("y ~ x", pd.DataFrame({"x": column, "y": x > 9}, copy=False), weights=pl.Series(x))
    x[:] = 1
    assert design(rows).sum() == updated(rows, na_action="fail").head().weights.sum() == 465


def test_a_variable_is_read_only_where_the_call_was_written(d):
    def rows():
        return open_rows("y ~ x", d, subset="k < MOST")

    def made(MOST):
        return lambda: open_rows("y ~ x", d, subset="k < MOST")

    assert len(design(rows())) == len(design(d.pipe((open_rows, "data"), "y ~ x", subset="k < MOST"))) == 18
    with ThreadPoolExecutor(1) as pool:
        for call in (made(2), pool.submit(rows).result, pool.submit(open_rows, "y ~ x", d, subset="k < MOST").result):
            with pytest.raises(PyldaError, match="'MOST' is not .* f-string"):
                call()


def test_rows_that_are_not_owned_are_not_copied(large):
    assert np.shares_memory(open_rows(*large, own=False).head().x.parts[0], large[0])


@pytest.mark.parametrize("n", [20, 3000])
@pytest.mark.parametrize("wrap", [pd.DataFrame, pl.DataFrame, dict])
def test_precision_is_that_of_each_column(wrap, n):
    a = np.random.default_rng(0).normal(size=n)
    data = wrap({"y": np.arange(n) % 2, "a": a, "b": a.astype("float32"), "c": (a > 0) * 1})
    expected = [np.finfo(dtype).eps for dtype in ("float64", "float32", "float64", "float32")]
    assert open_rows("y ~ . + a:b", data).moments(False).precision.tolist() == expected
