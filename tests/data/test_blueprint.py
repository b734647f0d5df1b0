"""New rows are checked against what was fitted."""

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest

from pylda.chunks import open_rows
from pylda.data import Blueprint
from pylda.errors import PyldaError, PyldaWarning


def applied(blueprint, newdata):
    x, index = blueprint.apply(newdata)
    return x.block().tolist(), index.tolist()


def test_one_case_in_any_form(d):
    blueprint = open_rows("y ~ x + f + factor(k)", d).blueprint
    case = {"k": 2, "f": "c", "x": 1.5, "other": [1, 2]}
    forms = [
        case,
        pd.Series(case),
        pd.DataFrame([case]),
        [1.5, "c", 2.0],
        [case],
        [[1.5, "c", 2]],
        pd.Series([1.5, "c", 2]),
    ]
    for form in forms:
        assert applied(blueprint, form) == ([[1.5, 0, 1, 1, 0, 0, 0]], [0])
    assert applied(blueprint, pd.Series(case, name="new"))[1] == ["new"]
    assert [row[:3] for row in applied(blueprint, {**case, "x": [1, 2]})[0]] == [[1, 0, 1], [2, 0, 1]]
    assert blueprint.apply(d.head(0))[0].block().shape == (0, 7)


def test_with_one_predictor_a_vector_is_many_cases(d):
    for blueprint in (
        open_rows("y ~ x", d).blueprint,
        open_rows(d.x.to_numpy(), d.y).blueprint,
        Blueprint.for_variables(1),
    ):
        assert applied(blueprint, [1, 2]) == ([[1], [2]], [0, 1])
        assert applied(blueprint, 3) == ([[3]], [0])
        assert applied(blueprint, pd.Series([1, 2], [0, 7], name="x")) == ([[1], [2]], [0, 7])
    assert applied(open_rows("y ~ x", d).blueprint, d.loc[4]) == ([[d.x[4]]], [4])
    with pytest.raises(PyldaError, match="named 'z'"):
        open_rows("y ~ x", d).blueprint.apply(d.z)


def test_named_columns_match_by_name_and_others_by_position(d):
    new = pd.DataFrame({"z": [1], "x": [2]}, index=["a"])
    for named in (open_rows(d[["x", "z"]], d.y).blueprint, Blueprint.for_variables(["x", "z"])):
        assert applied(named, new) == ([[2, 1]], ["a"])
        assert applied(named, new.to_numpy()) == ([[1, 2]], [0])
    for unnamed in (open_rows(d[["x", "z"]].to_numpy(), d.y).blueprint, Blueprint.for_variables(2)):
        assert applied(unnamed, new) == applied(unnamed, new.iloc[0]) == ([[1, 2]], ["a"])
        for wide in (np.ones((1, 3)), pd.DataFrame(np.ones((1, 3)))):
            with pytest.raises(PyldaError, match="3 columns, but the fit has 2"):
                unnamed.apply(wide)


def test_a_matrix_variable_matches_by_name(d):
    both = d[["x", "z"]]
    blueprint = open_rows("y ~ both", d).blueprint
    assert applied(blueprint, {"both": both[["z", "x"]]})[0] == both.to_numpy().tolist()
    with pytest.raises(PyldaError, match="fitted with 2"):
        blueprint.apply({"both": d.x})


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
@pytest.mark.parametrize("column", ["x", "f", "k"])
def test_a_row_with_a_missing_value_stays(d, column, gap):
    blueprint = open_rows("y ~ log(x) * f + factor(k)", d).blueprint
    new = d.head(3).astype({column: object})
    new.loc[1, column] = gap
    assert np.isnan(blueprint.apply(new)[0].block()).any(axis=1).tolist() == [False, True, False]
    assert np.isnan(blueprint.apply(new.loc[1].to_dict())[0].block()).any()


def test_levels_match_by_label_not_by_code(d):
    d["o"] = pd.Categorical(d.f, ["c", "a", "B"], ordered=True)
    sample = open_rows("y ~ f + o + as.numeric(o) + I(o > 'c')", d).head()
    reordered = pd.Categorical(d.f, ["unused", "B", "c", "a"])
    assert applied(sample.blueprint, {"f": reordered, "o": reordered})[0] == sample.x.block().tolist()


def test_a_new_label_is_fine_where_its_level_is_not_needed(d):
    assert applied(open_rows("y ~ I(f == 'a')", d).blueprint, {"f": ["new", "a"]})[0] == [[0], [1]]


@pytest.mark.parametrize(
    ("terms", "new", "message"),
    [
        ("f", {"f": ["new", "other"]}, "2 rows of newdata: 'f' has the level 'new'"),
        ("x:f", {"x": 1, "f": "new"}, "'f' has the level 'new'"),
        ("factor(k)", {"k": 9}, "'k' has the level '9'"),
        ("as.numeric(factor(f))", {"f": "new"}, "no usable value where 'f' is 'new'"),
        ("f", {"f": [0, 1]}, "'f' has the level '0'"),
        ("I(f == 'a')", {"f": [0, 1]}, "where 'f' is '0'"),
        ("x", {"x": ["1.5", "2"]}, "'x' holds text"),
        ("I(k == 2)", {"k": "2"}, "'k' holds text"),
        ("x + z", {"x": [1, 2, 3], "z": [1]}, "different lengths"),
        ("x + z", {"x": 1}, "'z' is not a column of newdata"),
        ("x + scale(z)", pd.DataFrame({"x": [1]}), "'z' is not a column of newdata"),
        ("x + z", pd.DataFrame([[1, 2, 3]], columns=["x", "z", "z"]), "More than one column is named 'z'"),
        ("x + z", pd.Series([1, 2, 3], ["x", "z", "z"]), "More than one column is named 'z'"),
        ("x + z", [1, 2, 3], "3 columns"),
        ("x + z", object(), "must be a data frame"),
    ],
)
def test_refused(d, terms, new, message):
    z = d.z  # noqa: F841
    with pytest.raises(PyldaError, match=message):
        open_rows(f"y ~ {terms}", d).blueprint.apply(new)


def test_a_level_outside_the_subset_is_unseen(d):
    with pytest.warns(PyldaWarning, match="10 rows of newdata: 'f' has the level 'c'"):
        open_rows("y ~ f", d, subset="f != 'c'").blueprint.apply(d)


@pytest.mark.parametrize("positions", [[0], [1, 2], [2], [5, 0, 1, 4], [3, 4, 5]])
def test_a_narrowed_blueprint_gives_those_columns(d, positions):
    whole = open_rows("y ~ x + f * z", d).head()
    whole.moments(separate=True)
    part = whole.narrowed(positions)
    expected, needed = whole.x.block()[:, positions], list(part.blueprint.variables)
    np.testing.assert_array_equal(part.x.block(), expected)
    np.testing.assert_allclose(part.moments(separate=False).means, pd.DataFrame(expected).groupby(d.y).mean())
    for newdata in (d[needed], d[["x", "f", "z"]].to_numpy()):
        np.testing.assert_array_equal(part.blueprint.apply(newdata)[0].block(), expected)
    assert part.blueprint.columns.equals(whole.blueprint.columns[positions])
    assert [j for term in part.blueprint.terms for j in term.positions] == list(range(len(positions)))


def test_sources_are_the_callers_own_names(d):
    blueprint = open_rows("y ~ `my f` * x", d.rename(columns={"f": "my f"})).blueprint
    assert blueprint.sources(range(5)) == ["my f", "x", "`my f`:x"]


def test_whatever_has_names_is_matched_by_them(d):
    class Own(pl.DataFrame):
        pass

    blueprint, backwards = open_rows("y ~ x + z", d).blueprint, d[["z", "x"]]
    foreign, tuples = pl.from_pandas(backwards), list(backwards.itertuples(index=False))
    records, series = backwards.to_records(index=False), [row for _, row in backwards.iterrows()]
    for newdata in (
        Own(foreign),
        foreign.to_struct(),
        nw.from_native(foreign),
        nw.from_native(backwards),
        tuples,
        records,
        series,
    ):
        assert applied(blueprint, newdata)[0] == d[["x", "z"]].to_numpy().tolist()
    for case in (tuples[0], records[0], series[0]):
        assert applied(blueprint, case)[0] == [[d.x[0], d.z[0]]]


def test_integer_labels_are_names(d):
    frame = pd.DataFrame(d[["x", "z", "k"]].to_numpy())
    blueprint = open_rows(frame[[2, 1]], d.y).blueprint
    assert applied(blueprint, frame.iloc[0])[0] == [[d.k[0], d.z[0]]]
    with pytest.raises(PyldaError, match="'2' is not a column"):
        blueprint.apply(frame[[0, 1]])
