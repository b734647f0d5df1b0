"""Labels that a blueprint keeps, and labels as other packages' files give them."""

import pickle

import numpy as np
import pandas as pd
import pytest

from pylda import PyldaError, PyldaWarning, lda
from pylda.chunks import open_rows


def design(rows):
    return rows.head().x.block()


@pytest.mark.parametrize("dtype", [object, "category", pd.CategoricalDtype(["a", "B", "SECRET", "c"], True)])
@pytest.mark.parametrize(
    "term",
    [
        "f",
        "factor(f)",
        "as.factor(f):x",
        "interaction(f, k > 2)",
        "relevel(factor(f, ordered = FALSE), 'c')",
        "relevel(factor(f, ordered = FALSE), 3)",
        "factor(f, labels = c('w', 'x', 'y', 'z'))",
    ],
)
def test_a_blueprint_has_no_label_of_an_unfitted_row(d, term, dtype):
    d["f"] = d.f.mask(d.index < 3, "SECRET").astype(dtype)
    rows = open_rows(f"y ~ {term}", d, subset="factor(f) != 'SECRET'")
    assert b"SECRET" not in pickle.dumps(rows.blueprint)
    np.testing.assert_allclose(rows.blueprint.apply(d[3:])[0].block(), design(rows))


def test_a_narrowed_blueprint_keeps_only_what_it_reads(d):
    limit = 2  # noqa: F841
    whole = open_rows("y ~ scale(x) + I(k > limit) + factor(f)", d).blueprint
    part = whole.narrowed([0])
    assert (part.variables, len(part.states), part.constants, part.inputs) == (("x",), 1, {}, {})
    assert list(whole.narrowed([1]).constants) == ["limit"]


def test_selected_indexes_the_frame(d):
    d = d.rename(columns={"x": "Mg/Ca", "z": 210})
    assert open_rows("y ~ . + log(k)", d).blueprint.selected == ["Mg/Ca", 210, "k", "f", "log(k)"]


@pytest.mark.parametrize("wrap", [list, np.array, pd.Categorical])
def test_bytes_are_text(d, wrap):
    raw = d.assign(**{name: wrap([text.encode() for text in d[name]]) for name in "yf"})
    fit, plain = (lda("y ~ x + f", each, subset="f != 'a'") for each in (raw, d))
    assert (fit.N, fit.lev) == (20, ["p", "q", "r"])
    np.testing.assert_allclose(fit.predict(raw[d.f != "a"]).posterior, plain.posterior)


def test_ordered_numbers_are_their_values(d):
    graded = d.assign(k=pd.Categorical(10 * d.k, ordered=True))
    plain = d.assign(k=10 * d.k)
    for each in (lambda e: open_rows("y ~ log(k)", e, subset="k > 15", freq="k"), lambda e: open_rows(e[["k"]], e.y)):
        np.testing.assert_array_equal(design(each(graded)), design(each(plain)))
        np.testing.assert_array_equal(each(graded).head().counts, each(plain).head().counts)
    assert open_rows("y ~ log(k)", graded).blueprint.apply({"k": 25})[0].block() == pytest.approx(np.log(25))
    assert open_rows("y ~ k", graded).blueprint.columns[0] == "k.L"


def test_a_scale_with_labelled_ends_is_not_silently_a_factor(d):
    def scale(top):
        return d.assign(q=pd.Categorical(np.resize(np.array(["Low", *range(2, top), "High"], object), 30)))

    with pytest.warns(PyldaWarning, match="'q' is a scale of numbers"):
        open_rows("y ~ q", scale(5))
    with pytest.raises(PyldaError, match="convert_categoricals=False"):
        open_rows("y ~ q", scale(15))
    assert len(open_rows("y ~ factor(q)", scale(15)).blueprint.columns) == 14


def test_measurements_on_the_left_get_the_formula_to_write(d):
    with pytest.raises(PyldaError, match=r"on the right: y ~ x \+ z\."):
        open_rows("cbind(x, z) ~ y", d)
