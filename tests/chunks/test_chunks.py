"""Each source against the fit to the same rows in memory."""

import io
import pickle
import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster

import pylda
from pylda import PyldaError, PyldaWarning, box_m, lda, predict, qda, summary, table, update

both = pytest.mark.parametrize("fn", [lda, qda])


def make(order=None, n=600, missing=True):
    rng = np.random.default_rng(0)
    g = rng.integers(0, 3, n)
    data = pd.DataFrame(
        {
            "g": np.array(["b", "A", "c"])[g],
            "x": rng.normal(g, 1) + 1000,
            "z": rng.gamma(3 + g),
            "k": rng.choice([10, 2, 7], n),
            "f": rng.choice(["v", "U", "w"], n),
            "o": pd.Categorical(rng.choice(["low", "mid", "top"], n), ["top", "mid", "low"], ordered=True),
            "b": rng.random(n) < 0.4,
        }
    )
    if missing:
        for name in ("g", "x", "f"):
            data[name] = data[name].mask(rng.random(n) < 0.04)
    return data if order is None else data.sort_values(order, kind="stable", ignore_index=True)


def chunks(data, size=70):
    return [data[:0], *(data[start : start + size] for start in range(0, len(data), size))]


SOURCES = {
    "list": chunks,
    "iterator": lambda data: iter(chunks(data)),
    "function": lambda data: lambda: (chunk for chunk in chunks(data, 251)),
    "dask": lambda data: dd.from_pandas(data, npartitions=11),
}


def same_fit(got, want):
    assert got.lev == want.lev
    assert (got.rows.origin.dropped, got.rows.origin.notes) == (want.rows.origin.dropped, want.rows.origin.notes)
    pd.testing.assert_series_equal(got.counts, want.counts, check_index_type=False)
    pd.testing.assert_frame_equal(got.means, want.means, rtol=1e-9, atol=1e-9, check_index_type=False)
    for a, b in zip(
        *(fit.scaling.values() if hasattr(fit, "ldet") else [fit.scaling] for fit in (got, want)), strict=True
    ):
        np.testing.assert_allclose(a, b, atol=1e-9)


def computed(result):
    return result.compute() if hasattr(result, "compute") else result


@pytest.mark.parametrize("order", [None, "g", "f", "x"])
@pytest.mark.parametrize("source", SOURCES)
@both
def test_each_source(fn, source, order):
    data = make(order)
    got, want = fn("g ~ .", SOURCES[source](data)), fn("g ~ .", data)
    same_fit(got, want)
    np.testing.assert_allclose(predict(got, data).posterior, predict(want, data).posterior, atol=1e-9)


@pytest.mark.parametrize(
    "formula",
    [
        "g ~ z * f + z:o:b - z:f - z",
        "g ~ f/z + factor(k) * o",
        "factor(k) ~ log(z) + I(f == 'v') + cut(z, c(0, 3, 5, 99))",
        "interaction(g, b) ~ poly(z, 2, raw = TRUE) + relevel(factor(f), ref = 'w')",
        "interaction(f, b) ~ x + z",
        "I(z > 4) ~ . - f - o",
    ],
)
@pytest.mark.filterwarnings("ignore:f is missing")
def test_formulas_in_one_pass(formula):
    data = make(["f", "k", "o", "g"])
    same_fit(lda(formula, iter(chunks(data, 15)), subset="z < 9"), lda(formula, data, subset="z < 9"))


@pytest.mark.parametrize(
    ("formula", "subset"),
    [
        ("g ~ scale(x) + poly(z, 3)", None),
        ("g ~ ns(z, 3) + as.numeric(factor(f))", None),
        ("cut(z, 3) ~ x + factor(k, labels = c('p', 'q', 'r'))", None),
        ("g ~ x", "z > mean(z)"),
    ],
)
def test_formulas_that_need_a_first_pass(formula, subset):
    data = make(["k", "f", "z"])
    for source in ("list", "function", "dask"):
        same_fit(lda(formula, SOURCES[source](data), subset=subset), lda(formula, data, subset=subset))
    with pytest.raises(PyldaError, match="needs a second pass"):
        lda(formula, iter(chunks(data)), subset=subset)


@both
def test_csv_chunks_with_changing_dtypes(fn):
    data = make("f").drop(columns="o")
    data.loc[590, "k"] = np.nan
    text = data.astype({"k": "Int64"}).to_csv(index=False)
    for options in ({}, {"dtype": {"f": "category"}}):
        with pd.read_csv(io.StringIO(text), chunksize=10, **options) as reader:
            got = fn("g ~ x + z + f + factor(k) + b", reader)
        same_fit(got, fn("g ~ x + z + f + factor(k) + b", data.astype(options.get("dtype", {}))))


def test_polars_and_arrow_chunks():
    data = make("g").drop(columns="o")
    want = lda("g ~ .", data)
    same_fit(lda("g ~ .", pl.from_pandas(data).iter_slices(90)), want)
    same_fit(lda("g ~ .", pa.Table.from_pandas(data).to_batches(90)), want)
    again = lda("g ~ .", list(pl.from_pandas(data).iter_slices(90)), CV=True)
    pd.testing.assert_frame_equal(again.posterior, lda("g ~ .", data, CV=True).posterior, atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"CV": True}, {"CV": True, "na_action": "exclude", "shrinkage": 0.2}])
@pytest.mark.parametrize("source", ["list", "dask"])
@both
def test_per_row_results(fn, source, options):
    data = make("x")
    data.loc[300, "z"] = 1e7  # leaving this row out needs a refit
    got, want = (fn("g ~ x + z + f", each, subset="k != 7", **options) for each in (SOURCES[source](data), data))
    assert isinstance(got.class_, dd.Series if source == "dask" else pd.Series)
    for read in (lambda fit: fit.posterior, lambda fit: predict(fit).posterior, lambda fit: fit.distances()):
        np.testing.assert_allclose(computed(read(got)), read(want), atol=1e-8, rtol=1e-8)
    assert computed(got.class_).equals(want.class_)
    assert str(table(got.grouping, got.class_)) == str(table(want.grouping, want.class_))


@pytest.mark.parametrize("source", SOURCES)
def test_new_rows_in_chunks(source):
    data = make()
    fit = lda("g ~ x + log(z) + f", data)
    got, want = predict(fit, SOURCES[source](data), dimen=1), predict(fit, data, dimen=1)
    pd.testing.assert_frame_equal(computed(got.x), want.x, check_index_type=False)
    assert computed(got.class_).equals(want.class_)


def test_dask_results_are_lazy_and_table_counts_them():
    data, calls = make("g"), []
    frame = dd.from_pandas(data, npartitions=5).map_partitions(lambda part: calls.append(1) or part, meta=data[:0])
    frame = frame[frame.x != 0]
    fit = lda("g ~ x + z", data)
    result = predict(fit, frame)
    classes, printed = result.class_, str(result)
    assert not calls
    assert "lazy" in printed
    for use in ("no", "ifany"):
        want = table(data.g, predict(fit, data).class_, useNA=use)
        assert str(table(frame.g, classes, useNA=use)) == str(want)
    with pytest.raises(PyldaError, match="Line them up"):
        table(frame.g, lda("g ~ x + z", frame).class_)
    with pytest.raises(PyldaError, match="Dask"):
        table(data.g, classes)


def test_empty_partitions():
    data = make("z")
    frame = dd.from_pandas(data, npartitions=10)
    got, want = lda("g ~ x + f", frame[frame.z > 5], CV=True), lda("g ~ x + f", data[data.z > 5], CV=True)
    same_fit(got, want)
    assert got.class_.compute().equals(want.class_)


@pytest.mark.parametrize("source", ["list", "dask"])
@both
def test_inference(fn, source):
    data = make("g")
    got, want = fn("g ~ x + z", SOURCES[source](data)), fn("g ~ x + z", data)
    pd.testing.assert_frame_equal(summary(got).manova, summary(want).manova)
    assert "Wilks" in str(summary(got))
    for test in (box_m(got), box_m("g ~ x + z", SOURCES[source](data))):
        assert test.statistic == pytest.approx(box_m(want).statistic, rel=1e-9)


def test_update():
    data = make()
    want = lda("g ~ x + f", data, method="mle")
    same_fit(update(lda("g ~ x + z", chunks(data)), ". ~ . - z + f", method="mle"), want)
    same_fit(update(lda("g ~ x + f", data[:99]), data=iter(chunks(data)), method="mle"), want)
    same_fit(update(lda("g ~ x + f", iter(chunks(data))), method="mle"), want)


@pytest.mark.parametrize("source", SOURCES)
def test_pickles_hold_no_source(source):
    data = make(n=5000)
    fit = lda("g ~ x + f", SOURCES[source](data))
    assert len(stored := pickle.dumps(fit)) < 20_000
    assert predict(pickle.loads(stored), data).posterior.equals(predict(fit, data).posterior)


def test_what_needs_rows_says_so():
    data = make()
    once = lda("g ~ x + z", iter(chunks(data)))
    for read in (lambda: once.class_, lambda: predict(once), lambda: lda("g ~ x", iter(chunks(data)), CV=True)):
        with pytest.raises(PyldaError, match="second pass"):
            read()
    for job in (pylda.cross_validate, pylda.permutation_test, lambda fit: update(fit, method="t")):
        with pytest.raises(PyldaError, match="in memory"):
            job(lda("g ~ x + z", chunks(data)))


def test_a_list_of_chunks_is_owned():
    data = make()
    parts = [part.copy() for part in chunks(data)]
    fit = lda("g ~ x + z", parts)
    parts[3]["z"] += 1
    parts.pop()
    np.testing.assert_allclose(predict(fit).posterior, lda("g ~ x + z", data).posterior, atol=1e-9)
    same_fit(update(fit, ". ~ . + k"), lda("g ~ x + z + k", data))


def test_a_function_whose_chunks_change_is_refused():
    parts = [part.copy() for part in chunks(make())]
    fit = lda("g ~ x + z", lambda: iter(parts))
    parts[3]["z"] += 1e-3
    for again in (predict, box_m, lambda fit: update(fit, ". ~ . + k")):
        with pytest.raises(PyldaError, match="changed"):
            again(fit)


def test_an_iterator_loses_no_rows_to_a_failed_call():
    data = make()
    source = iter(chunks(data)[1:])
    with pytest.raises(PyldaError, match="typo"):
        lda("g ~ typo", source)
    same_fit(lda("g ~ x", source), lda("g ~ x", data))
    source = iter(chunks(data.assign(z=data.z.mask(data.index == 200, np.inf))))
    with pytest.raises(PyldaError, match="infinite"):
        lda("g ~ z", source)
    with pytest.raises(PyldaError, match="Start the iterator afresh"):
        lda("g ~ x", source)


def test_text_is_judged_over_all_chunks():
    mpg = pylda.dataset("mpg").astype({"drv": str})  # In some chunks, drv is always "4".
    same_fit(lda("class ~ displ + drv", chunks(mpg, 10)), lda("class ~ displ + drv", mpg))


def test_a_saved_index_is_left_out_of_chunks():
    data = make().drop(columns="o")
    fit = lda("g ~ .", pd.read_csv(io.StringIO(data.to_csv()), chunksize=100))
    assert "'Unnamed: 0' is a saved index" in str(fit)
    np.testing.assert_allclose(fit.svd, lda("g ~ .", data).svd)


def test_a_chunk_of_one_row_keeps_its_categories():
    data = make(n=71).astype({"k": "category"})
    same_fit(lda("g ~ x + k", chunks(data)), lda("g ~ x + k", data))


def test_rows_are_not_chunks():
    with pytest.raises(PyldaError, match="chunk 1 is one row"):
        lda("g ~ x", (row for row in make().to_dict("records")))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda part: part.drop(columns="z"), "chunk 4: 'z' is not one of its columns"),
        (lambda part: part.assign(z="?"), "'z' holds numbers in chunk 2, but labels in chunk 4"),
        (lambda part: part.assign(z=part.z.astype(str)), "'z' holds numbers in chunk 2, but labels in chunk 4"),
        (lambda part: part.assign(f=1), "'f' holds labels in chunk 2, but numbers in chunk 4"),
        (lambda part: part.assign(z=np.inf), "chunk 4: .*infinite values in 'z'"),
        (lambda part: part.assign(late=1.0), "chunk 4: '.' stands for 'late'"),
        (lambda part: part.assign(f="v "), "differ only in spaces"),
        (lambda part: part.to_numpy(), "chunk 4 is a ndarray"),
    ],
)
def test_bad_chunks(spoil, message):
    parts, z = chunks(make()), 1.0  # noqa: F841 - a caller's variable must not stand in for the column
    parts[3] = spoil(parts[3])
    with pytest.raises(PyldaError, match=message):
        lda("g ~ .", parts)


def test_checks_see_the_whole_data():
    data = make(missing=False)
    with pytest.raises(PyldaError, match="only one group"):
        lda("g ~ x", chunks(data[data.g == "c"]))
    with pytest.raises(PyldaError, match="every value of 'x' is missing"):
        lda("g ~ x", chunks(data.assign(x=np.nan)))
    with pytest.raises(PyldaError, match="continuous"):
        lda("z ~ x", chunks(data))
    with pytest.raises(PyldaError, match="no rows"):
        lda("g ~ x", iter([]))
    with pytest.raises(PyldaError, match="subset must be a condition"):
        lda("g ~ x", chunks(data), subset=[1, 2, 3])
    with pytest.raises(PyldaError, match="look values up in the column 'z'"):
        lda("g ~ x + I(k %in% round(z))", chunks(data))
    with pytest.warns(PyldaWarning, match=f"undefined in {(data.z < 2).sum()} of the rows"):
        lda("g ~ log(z - 2)", chunks(data))
    with pytest.warns(PyldaWarning, match="numbers the rows"):
        numbered = lda("g ~ .", chunks(data.reset_index(names="line")), CV=True)
    assert "'line' numbers the rows" in str(numbered)
    np.testing.assert_allclose(numbered.posterior, lda("g ~ .", data, CV=True).posterior, atol=1e-10)
    assert "line" not in update(numbered, ". ~ . - x").formula


def test_memory_does_not_grow_with_the_rows():
    data = make(n=5000).assign(note=[f"row {i}" for i in range(5000)])

    def peak(count):
        tracemalloc.start()
        lda("g ~ . - note", (data.copy() for _ in range(count)))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(40) < 1.5 * peak(5)


def test_a_cluster_of_two_processes():
    data = make("g", n=3000)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster):
        got = lda("g ~ scale(x) + z + f", dd.from_pandas(data, npartitions=12), CV=True)
        counted = table(got.grouping, got.class_)
    want = lda("g ~ scale(x) + z + f", data, CV=True)
    same_fit(got, want)
    assert str(counted) == str(table(want.grouping, want.class_))
