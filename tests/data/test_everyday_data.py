"""Untidy but ordinary data, through the public functions."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pylda import PyldaError, PyldaWarning, allocation_table, cross_validate, lda, update


def with_first_label(iris, label):
    return iris.assign(Species=[label, *iris.Species[1:]])


@pytest.mark.parametrize(
    "label", ["setosa?", "**setosa**", "`setosa`", "“setosa”", "<b>setosa</b>", "set\tosa", "\x1b[1msetosa\x1b[0m"]
)
def test_a_label_with_stray_marks_is_no_new_group(iris, label):
    with pytest.raises(PyldaError, match="stray marks"):
        lda("Species ~ .", with_first_label(iris, label))


@pytest.mark.parametrize(
    "labels", [["AAA", "AAA+", "AAA-"], ["<50k", ">50k", "50k"], ["a1 10", "a11 0", "a110"], ["x<a>", "x<c>", "x<d>"]]
)
def test_marks_with_a_meaning_tell_groups_apart(iris, labels):
    assert len(lda("Species ~ .", iris.assign(Species=np.repeat(labels, 50))).counts) == 3


def test_every_librarys_categorical_is_meant(iris):
    data = with_first_label(iris, "Setosa")
    in_polars = pl.from_pandas(data).cast({"Species": pl.Categorical})
    in_arrow = data.astype({"Species": pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))})
    for each in (in_polars, in_arrow, [in_polars[:70], in_polars[70:]]):
        assert lda("Species ~ .", each).counts.tolist() == [49, 1, 50, 50]


@pytest.mark.parametrize(
    ("term", "value"), [("k", pd.Timestamp("2020-01-01")), ("k", "2020-01-01"), ("k", "1.0"), ("scale(k)", 0.1)]
)
def test_a_constant_is_left_out_whatever_it_holds(iris, term, value):
    data = iris.assign(k=value)
    with pytest.warns(PyldaWarning, match="k.* is constant"):
        fit = lda(f"Species ~ Sepal.Width + {term}", data)
    np.testing.assert_allclose(fit.predict(data).posterior, lda("Species ~ Sepal.Width", iris).posterior)


def test_a_column_of_weights_never_becomes_a_predictor(iris):
    fit = lda("Species ~ .", iris.assign(n=[1, 2] * 75), freq="n")
    np.testing.assert_allclose(update(fit, freq=None).scaling, lda("Species ~ .", iris).scaling)
    assert len(update(fit, weights=np.ones(150)).scaling) == 4


def test_units_can_be_a_level_of_the_index(iris):
    subject = np.arange(150) // 5
    fit = lda("Species ~ .", iris.set_index([subject, iris.index]).rename_axis(["subject", "row"]), subset=range(140))
    assert cross_validate(fit, by="subject", seed=1).fold.equals(cross_validate(fit, by=subject, seed=1).fold)


@pytest.mark.parametrize("container", [pa.table, pl.DataFrame, lambda columns: pd.DataFrame(columns, copy=False)])
@pytest.mark.parametrize("holder", [dict, SimpleNamespace])
def test_a_large_frame_on_arrays_that_are_held_elsewhere(container, holder):
    rng, groups = np.random.default_rng(0), np.arange(140_000) % 2
    held = holder(a=rng.normal(groups), b=rng.normal(groups))
    fit = lda(container(held if holder is dict else vars(held)), groups)
    (held["a"] if holder is dict else held.a)[:] *= 100
    np.testing.assert_allclose(update(fit, subset=range(140_000)).means, fit.means)


def test_a_path_is_not_data():
    with pytest.raises(PyldaError, match="read_csv"):
        lda("Species ~ .", "iris.csv")


def test_a_nested_cost_may_leave_out_its_diagonal(iris):
    fit = lda(iris[["Sepal.Width"]], iris.Species == "virginica")
    short = fit.predict(cost={True: {False: 9}, False: {True: 1}})
    assert short.class_.equals(fit.predict(cost=[[0, 1], [9, 0]]).class_)


@pytest.mark.parametrize("dtype", [str, "category"])
def test_a_fit_without_rows_holds_no_names(iris, dtype):
    data = iris.assign(name=pd.Series([f"person {i}" for i in range(150)], dtype=dtype))
    fit = lda("Species ~ Sepal.Width + I(name %in% c('person 1', 'person 60'))", data, keep_rows=False)
    assert b"person 149" not in pickle.dumps(fit)
    by_hand = lda(np.column_stack([iris["Sepal.Width"], iris.index.isin([1, 60])]), iris.Species)
    np.testing.assert_allclose(fit.predict(data).posterior, by_hand.posterior)


def test_dates_are_groups_if_they_are_categorical(iris):
    days = pd.date_range("2020-01-01", periods=3).repeat(50)
    with pytest.raises(PyldaError, match="'grouping' holds dates.*categorical"):
        lda(iris.iloc[:, :4], days)
    assert lda(iris.iloc[:, :4], pd.Categorical(days)).counts.tolist() == [50, 50, 50]


def test_an_inner_function_sees_the_variables_around_it(iris):
    least = 3.0

    def fitted():
        return lda("Species ~ .", iris, subset="Sepal.Width > least")

    assert (iris["Sepal.Width"] > least).sum() == fitted().N


def test_a_fit_keeps_the_constants_of_its_response(iris):
    limit = [6.0]
    fit = lda("I(Sepal.Length > limit) ~ Petal.Length", iris)
    limit[0] = 5.0
    assert update(fit, data=iris).counts.tolist() == fit.counts.tolist() == [89, 61]
    assert allocation_table(fit, iris).percent_correct == allocation_table(fit).percent_correct
