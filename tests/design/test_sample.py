"""Choosing rows, updating, pickling, and edits to the data after the fit."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from pylda.design import prepare
from pylda.errors import PyldaError, PyldaWarning

MOST = 4


@pytest.fixture(params=["formula", "matrix"])
def fit(request):
    if request.param == "formula":
        return lambda d, **options: prepare("y ~ x + z + k", d, **options)
    return lambda d, **options: prepare(d[["x", "z", "k"]], d.y, **options)


def test_every_form_of_subset(d, fit):
    mask = d.k < 4
    for subset in (mask, mask.tolist(), mask.to_numpy().nonzero()[0], d.index[mask], "k < 4", "!(k >= MOST)"):
        sample = fit(d, subset=subset)
        np.testing.assert_array_equal(sample.x.block(), d.loc[mask, ["x", "z", "k"]])
        assert sample.levels[sample.codes].tolist() == d.y[mask].tolist()
    assert fit(d, subset=[29, 0, 0]).index.tolist() == [29, 0, 0]
    assert fit(d, subset=range(15)).index.tolist() == list(range(15))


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
    np.testing.assert_array_equal(omitted.x.block(), d.loc[complete, ["x", "z", "k"]])
    assert omitted.dropped == 2
    pd.testing.assert_index_equal(omitted.result_rows()[0], d.index[complete])
    assert omitted.result_rows()[1] is None

    for subset in (range(20), np.arange(30) < 20):
        index, positions = fit(d, subset=subset, na_action="exclude").result_rows()
        assert index.equals(d.index[:20])
        assert positions.tolist() == [0, *range(2, 20)]
    with pytest.raises(PyldaError, match="missing values in 'z'"):
        fit(d, na_action="fail")
    assert fit(d, subset=complete, na_action="fail").dropped == 0
    with pytest.raises(PyldaError, match="na_action must be"):
        fit(d, na_action="drop")


def test_a_removed_variable_drops_rows_as_in_r(d):
    d.loc[0, "f"] = None
    with pytest.warns(PyldaWarning, match="f is missing in 1 of the rows"):
        assert prepare("y ~ . - f", d).dropped == 1
    assert prepare("y ~ .", d).updated(". ~ . - f").dropped == 0


def test_update_keeps_what_is_not_changed(d):
    least = 1
    first = prepare("y ~ x", d, subset="k > least", na_action="exclude")
    least = 3  # noqa: F841
    second = first.updated(". ~ . + f")
    assert (second.formula, second.x.shape) == ("y ~ x + f", (24, 3))
    assert second.updated(subset=None).x.shape == (30, 3)
    assert second.updated(subset="k > least").x.shape == (12, 3)
    assert second.updated(data=d.head(25)).x.shape == (10, 3)
    with pytest.raises(PyldaError, match="Did you mean 'z'"):
        first.updated(". ~ . - zz")
    with pytest.raises(PyldaError, match="cannot change 'x'"):
        first.updated(x=d)


def test_update_of_a_matrix(d):
    first = prepare(d[["x"]], d.y, subset=d.k > 1)
    assert first.updated(x=d[["z", "k"]]).x.shape == (24, 2)
    assert first.updated(grouping=d.f).levels.tolist() == ["a", "B", "c"]
    assert first.updated(subset=None).response == "y"
    with pytest.raises(PyldaError, match="no formula"):
        first.updated(". ~ . - x")


def test_a_pickle_holds_only_what_was_used(d):
    d = d.assign(SECRET_NAME="SECRET", ID=[f"SECRET{i}" for i in range(30)]).set_axis(range(100, 130))
    other, power = d.copy(), 2
    sample = prepare("y ~ x + poly(other$z, power) + f - ID", d, subset="k > 1")
    saved = pickle.dumps(sample)
    assert b"SECRET" not in saved
    del other, power
    loaded = pickle.loads(pickle.dumps(pickle.loads(saved)))
    np.testing.assert_array_equal(loaded.x.block(), sample.x.block())
    np.testing.assert_array_equal(loaded.blueprint.apply(d[d.k > 1])[0].block(), sample.x.block())
    assert loaded.updated(subset="k > 2").index.equals(d.index[d.k > 2])
    np.testing.assert_array_equal(loaded.updated(". ~ . - f").x.block(), sample.x.block()[:, :3])
    with pytest.raises(PyldaError, match="'ID' was not used"):
        loaded.updated(". ~ . + ID")


def test_a_pickled_sample_updates(d, fit):
    d.index = d.index[::-1]
    again = pickle.loads(pickle.dumps(fit(d, subset="k > 1"))).updated(subset=None)
    np.testing.assert_array_equal(again.x.block(), d[["x", "z", "k"]])
    assert again.index.equals(d.index)


def test_small_data_is_copied(d):
    x, y, subset = d[["x", "z"]].to_numpy(copy=True), pd.Categorical(d.y), np.arange(25)
    samples = [
        prepare(x, y, subset=subset),
        prepare("y ~ a + I(b)", {"y": y, "a": x[:, 0], "b": x[:, 1]}, subset=subset),
    ]
    x[:], y[:], subset[:] = 0, "q", 0
    for sample in samples:
        sample.verify()
        np.testing.assert_array_equal(sample.x.block(), d[["x", "z"]][:25])
        assert sample.levels[sample.codes].tolist() == d.y[:25].tolist()


@pytest.fixture
def large():
    x = np.random.default_rng(0).normal(size=(70_000, 20))
    x[5, 2] = np.nan
    return x, np.arange(len(x)) % 3


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("edit", ["swap", "nudge", "fill", "blank"])
def test_edits_to_a_large_array_are_caught(large, order, edit):
    x = np.array(large[0], order=order)
    sample = prepare(x, large[1])
    sample.verify()
    assert sample.dropped == 1
    rows, values = {
        "swap": ([0, 1], x[[1, 0], 2]),
        "nudge": (9, x[9, 2] + 1e-6),
        "fill": (5, 0),
        "blank": (-1, np.nan),
    }[edit]
    x[rows, 2] = values
    for action in (sample.verify, lambda: pickle.dumps(sample), lambda: sample.updated(subset=None)):
        with pytest.raises(PyldaError, match="changed after the fit, in column '2'"):
            action()


def test_edits_to_a_large_frame_are_harmless_or_caught(large):
    data = pd.DataFrame(large[0]).add_prefix("x").assign(y=large[1])
    sample = prepare("y ~ .", data)
    before = sample.x.block()
    data.loc[0, ["x7", "y"]] = 2
    data.index = data.index[::-1]
    assert (sample.codes[0], sample.index[0]) == (0, 0)
    if int(pd.__version__.split(".")[0]) >= 3:
        sample.verify()
        np.testing.assert_array_equal(sample.x.block(), before)
    else:
        with pytest.raises(PyldaError, match="'x7'"):
            sample.verify()


@pytest.mark.parametrize("layout", ["one block", "a block a column"])
def test_large_data_is_neither_copied_nor_pickled_twice(large, layout):
    x, y = large
    data = pd.DataFrame(x) if layout == "one block" else pd.concat([pd.Series(column) for column in x.T], axis=1)
    data["y"] = y
    prepare("y ~ .", data)
    tracemalloc.start()
    sample = prepare("y ~ .", data, subset="`0` > -2")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4
    assert len(pickle.dumps(sample)) < 1.25 * x.nbytes
