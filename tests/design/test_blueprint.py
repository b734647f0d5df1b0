"""New rows are checked against what was fitted."""

import numpy as np
import pandas as pd
import pytest

from pylda.design import Blueprint, prepare
from pylda.errors import PyldaError


def applied(blueprint, newdata):
    x, index = blueprint.apply(newdata)
    return x.block().tolist(), index.tolist()


def test_one_case_in_any_form(d):
    blueprint = prepare("y ~ x + f + factor(k)", d).blueprint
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
        prepare("y ~ x", d).blueprint,
        prepare(d.x.to_numpy(), d.y).blueprint,
        Blueprint.for_variables(1),
    ):
        assert applied(blueprint, [1, 2]) == ([[1], [2]], [0, 1])
        assert applied(blueprint, 3) == ([[3]], [0])
        assert applied(blueprint, pd.Series([1, 2], [0, 7], name="x")) == ([[1], [2]], [0, 7])
    assert applied(prepare("y ~ x", d).blueprint, d.loc[4]) == ([[d.x[4]]], [4])
    with pytest.raises(PyldaError, match="named 'z'"):
        prepare("y ~ x", d).blueprint.apply(d.z)


def test_named_columns_match_by_name_and_others_by_position(d):
    new = pd.DataFrame({"z": [1], "x": [2]}, index=["a"])
    for named in (prepare(d[["x", "z"]], d.y).blueprint, Blueprint.for_variables(["x", "z"])):
        assert applied(named, new) == ([[2, 1]], ["a"])
        assert applied(named, new.to_numpy()) == ([[1, 2]], [0])
    for unnamed in (prepare(d[["x", "z"]].to_numpy(), d.y).blueprint, Blueprint.for_variables(2)):
        assert applied(unnamed, new) == applied(unnamed, new.iloc[0]) == ([[1, 2]], ["a"])
        for wide in (np.ones((1, 3)), pd.DataFrame(np.ones((1, 3)))):
            with pytest.raises(PyldaError, match="3 columns, but the fit has 2"):
                unnamed.apply(wide)


def test_a_matrix_variable_matches_by_name(d):
    both = d[["x", "z"]]
    blueprint = prepare("y ~ both", d).blueprint
    assert applied(blueprint, {"both": both[["z", "x"]]})[0] == both.to_numpy().tolist()
    with pytest.raises(PyldaError, match="fitted with 2"):
        blueprint.apply({"both": d.x})


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
@pytest.mark.parametrize("column", ["x", "f", "k"])
def test_a_row_with_a_missing_value_stays(d, column, gap):
    blueprint = prepare("y ~ log(x) * f + factor(k)", d).blueprint
    new = d.head(3).astype({column: object})
    new.loc[1, column] = gap
    assert np.isnan(blueprint.apply(new)[0].block()).any(axis=1).tolist() == [False, True, False]
    assert np.isnan(blueprint.apply(new.loc[1].to_dict())[0].block()).any()


def test_levels_match_by_label_not_by_code(d):
    d["o"] = pd.Categorical(d.f, ["c", "a", "B"], ordered=True)
    sample = prepare("y ~ f + o + as.numeric(o) + I(o > 'c')", d)
    reordered = pd.Categorical(d.f, ["unused", "B", "c", "a"])
    assert applied(sample.blueprint, {"f": reordered, "o": reordered})[0] == sample.x.block().tolist()


def test_a_new_label_is_fine_where_its_level_is_not_needed(d):
    assert applied(prepare("y ~ I(f == 'a')", d).blueprint, {"f": ["new", "a"]})[0] == [[0], [1]]


@pytest.mark.parametrize(
    ("terms", "new", "message"),
    [
        ("f", {"f": ["a", "new"]}, "'f' has the level 'new'"),
        ("x:f", {"x": 1, "f": "new"}, "'f' has the level 'new'"),
        ("factor(k)", {"k": [1, 9]}, r"factor\(k\).* level '9'"),
        ("as.numeric(factor(f))", {"f": "new"}, "'f' has the level 'new'"),
        ("f", {"f": [0, 1]}, "'f' has the level '0', '1'"),
        ("I(f == 'a')", {"f": [0, 1]}, "'f' has the level"),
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
        prepare(f"y ~ {terms}", d).blueprint.apply(new)


def test_a_level_outside_the_subset_is_unseen(d):
    with pytest.raises(PyldaError, match="'f' has the level 'c'"):
        prepare("y ~ f", d, subset="f != 'c'").blueprint.apply(d)
