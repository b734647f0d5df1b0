"""Frequencies against repeated rows, and relative weights against numpy."""

import pickle

import numpy as np
import pandas as pd
import pytest

from pylda.chunks import Batches, open_rows
from pylda.errors import PyldaError


def make(n, p=2):
    rng = np.random.default_rng(n)
    data = pd.DataFrame(rng.normal(100, size=(n, p))).add_prefix("x")
    return data.assign(f=rng.choice(list("uv"), n), y=rng.choice(list("pqr"), n), w=rng.integers(0, 4, n))


def scatters(moments):
    return [root.T @ root for root in moments.roots]


def same(a, b):
    assert a.counts.tolist() == b.counts.tolist()
    np.testing.assert_allclose(a.weights, b.weights)
    np.testing.assert_allclose(a.means, b.means, atol=1e-10)
    np.testing.assert_allclose(scatters(a), scatters(b), atol=1e-7)


@pytest.mark.parametrize("separate", [False, True])
@pytest.mark.parametrize("shape", [(60, 2), (9000, 2), (40, 500)])
def test_frequencies_are_repeated_rows(shape, separate):
    data = make(*shape)
    expected = open_rows("y ~ .", data.loc[data.index.repeat(data.w)].drop(columns="w")).moments(separate)
    for rows in (
        open_rows("y ~ .", data, freq="w"),
        open_rows("y ~ . - w", data, freq=data.w.tolist()),
        open_rows("y ~ .", [data[:25], data[25:]], freq="w"),
    ):
        same(rows.moments(separate), expected)
        assert (rows.origin.weighting, rows.origin.dropped) == ("freq", 0)
    same(open_rows("y ~ .", data, freq="w").head().cases().moments(separate), expected)


@pytest.mark.parametrize("n", [60, 9000])
def test_relative_weights(n):
    data = make(n).eval("w = w / 7")
    x, used = data[["x0", "x1"]], data[data.w > 0]
    batches = Batches.start("y ~ x0 + x1", data[:30], True, data.w[:30].to_numpy()).add(
        data[30:], data.w[30:].to_numpy()
    )
    for rows in (
        open_rows(x, data.y, weights=data.w),
        open_rows(x.assign(w=data.w * 1e6), data.y, weights="w"),
        open_rows("y ~ x0 + x1", [data[:25], data[25:]], weights="w"),
        batches.rows(),
    ):
        moments = rows.moments(True).normalised().compact()
        for k, (_, own) in enumerate(used.groupby("y")):
            w = own.w / used.w.mean()
            assert (moments.counts[k], moments.weights[k]) == (len(own), pytest.approx(w.sum()))
            np.testing.assert_allclose(moments.means[k], np.average(own[x.columns], 0, w))
            np.testing.assert_allclose(scatters(moments)[k], np.cov(own[x.columns].T, aweights=w, ddof=0) * w.sum())


def test_zero_leaves_a_row_out_and_missing_follows_na_action(d):
    d["w"] = [0, np.nan, *[1] * 28]
    d.loc[0, ["x", "y"]] = np.nan, "other"
    for data in (d, [d[:1], d[1:]]):
        rows = open_rows("y ~ x", data, freq="w")
        assert (rows.origin.dropped, rows.moments(False).total, len(rows.groups.declared)) == (1, 28, 3)
        with pytest.raises(PyldaError, match="missing values .NaN. in 'w'\\."):
            open_rows("y ~ x", data, weights="w", na_action="fail")


def test_update_keeps_changes_or_drops_the_weights(d):
    rows = open_rows("y ~ x", d, freq="k")
    totals = [
        rows.revised(". ~ . + z", changed, False).moments(False).total
        for changed in ({}, {"freq": None}, {"weights": "k"}, {"freq": d.k * 2}, {"data": [d, d]})
    ]
    assert totals == [90, 30, 30, 180, 180]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "z"}, "weights must be finite and not negative"),
        ({"weights": [np.inf] * 30}, "weights must be finite"),
        ({"freq": "x"}, "freq must count cases.*use weights="),
        ({"freq": "k", "weights": "k"}, "not both"),
        ({"freq": "f"}, "freq must be numbers"),
        ({"freq": [1, 2]}, "freq has 2 values"),
        ({"freq": [0] * 30}, "freq is 0"),
        ({"freq": [1e18] * 30}, "limit"),
        ({"freq": "kk"}, "Did you mean 'k'"),
    ],
)
def test_refused(d, options, message):
    with pytest.raises(PyldaError, match=message):
        open_rows("y ~ x", d, **options)


def test_too_many_cases_are_not_spelt_out(d):
    with pytest.raises(PyldaError, match="freq adds up to 900,000,000"):
        open_rows("y ~ x", d, freq=d.k * 10**7).head().cases()


def test_calls_learn_from_the_repeated_rows():
    data, formula = make(80), "y ~ scale(x0) + ns(x1, 3) + I(x0 > median(x0))"
    expected = open_rows(formula, data.loc[data.index.repeat(data.w)]).moments(False)
    for source in (data, [data[:25], data[25:]]):
        same(open_rows(formula, source, freq="w").moments(False), expected)


@pytest.mark.parametrize("separate", [False, True])
def test_batches_take_frequencies_and_keep_no_rows(separate):
    data, formula = make(90).assign(same=1.0), "y ~ same + x0 + x1 + f"
    batches = Batches.start(formula, data[:30], separate).add(data[30:], data.w[30:].to_numpy(), frequencies=True)
    expected = open_rows(formula, data, freq=data.w.mask(data.index < 30, 1))
    same(batches.rows().moments(separate), expected.moments(separate))
    assert batches.rows().origin.weighting == "freq"
    assert batches.add(data, np.ones(90)).add(data).rows().origin.weighting == "weights"
    assert not any(value.tobytes() in pickle.dumps(batches) for value in data.x0.to_numpy())
