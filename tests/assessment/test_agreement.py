import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pylda import PyldaError, addmargins, confusion, dataset, lda, table

CARET = json.loads((Path(__file__).parents[1] / "reference" / "confusion.json").read_text())
BY_CLASS = ["Sensitivity", "Specificity", "Precision", "F1", "Neg Pred Value", "Prevalence", "Detection Rate"]
BY_CLASS += ["Detection Prevalence", "Balanced Accuracy"]
OVERALL = ["Accuracy", "AccuracyLower", "AccuracyUpper", "Kappa", "AccuracyNull", "AccuracyPValue", "McnemarPValue"]


@pytest.mark.parametrize("case", CARET.values(), ids=CARET)
def test_figures_are_carets(case):
    counts = np.array(case["counts"])
    codes = np.repeat(np.indices(counts.shape).reshape(2, -1), counts.ravel(), axis=1)
    found = confusion(*(pd.Categorical.from_codes(each, case["levels"]) for each in codes))
    overall = [found.accuracy, *found.accuracy_interval, found.kappa, found.no_information_rate, found.p_value]
    assert_allclose([*overall, found.mcnemar_p_value], np.array([case["overall"][name] for name in OVERALL], float))
    expected = np.array([case["by_class"][name] for name in BY_CLASS], float).T
    # caret has no negative predictive value for a group without rows, though its counts define one.
    empty = counts.sum(axis=1) == 0
    expected[empty, 4] = 1
    assert_allclose(found.by_class, expected)
    assert "allocated" in repr(found)


def test_a_fit_gives_its_own_rows():
    iris = dataset("iris")
    fit = lda("Species ~ Sepal.Length + Sepal.Width", iris, CV=True)
    for found in [confusion(fit), confusion(iris.Species, fit.predict(method="looCV"))]:
        assert found.table.to_numpy().tolist() == CARET["iris"]["counts"]
    assert (found.table.index.name, found.table.columns.name) == ("true", "allocated")


def test_groups_are_matched_by_name_and_the_table_is_square():
    found = confusion(pd.Categorical([2, 1, 1, 3], [3, 2, 1]), [2.0, 1.0, 4.0, np.nan])
    assert found.table.index.tolist() == found.table.columns.tolist() == [3, 2, 1, 4]
    assert found.table.to_numpy().tolist() == [[0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 1], [0, 0, 0, 0]]
    assert (found.N, found.missing) == (3, 1)
    assert "1 row with a missing group" in repr(found)


def test_a_group_that_is_never_true_keeps_its_place():
    assert confusion(["b", "c"], pd.Categorical(["b", "b"], ["a", "b", "c"])).table.index.tolist() == ["a", "b", "c"]


def test_bad_input():
    for arguments, message in [
        (([1, 2],), "needs the true groups"),
        (([1, 2], [1, 2, 2]), "has 2 values"),
        ((pd.Series([1, 2]), pd.Series([1, 2], [5, 6])), "different indexes"),
        ((["a", "b"], [0, 1]), "none is in both"),
        ((["a", "b"], ["a", "b "]), "differ only in spaces"),
        ((["a", None], [None, "a"]), "no row"),
        (([0, 1] * 3000, np.arange(6000)), "6,000 groups"),
    ]:
        with pytest.raises(PyldaError, match=message):
            confusion(*arguments)


def test_a_table_of_counts(iris):
    want = confusion(lda("Species ~ Sepal.Width", iris))
    assert str(confusion(want.table)) == str(want)
    with pytest.raises(PyldaError, match="must hold counts"):
        confusion(want.table / 150)


def test_margins_are_not_groups_and_titles_say_which_axis_is_true(iris):
    fit = lda("Species ~ Sepal.Width", iris)
    want = confusion(fit)
    for given in [
        addmargins(want.table),
        addmargins(want.table, 1),
        addmargins(want.table, 2),
        pd.crosstab(fit.grouping, fit.class_, margins=True),
        want.table.T,
        addmargins(table(predicted=fit.class_, Species=fit.grouping)),
    ]:
        assert str(confusion(given)) == str(want)
    assert confusion(table(["A", "All", "All"], ["A", "A", "All"])).N == 3


def test_a_matrix_of_counts():
    assert confusion(np.array([[5, 1], [2, 8]])).by_class.sensitivity.tolist() == [5 / 6, 0.8]
    with pytest.raises(PyldaError, match="must be square, not 3 x 2"):
        confusion(np.ones((3, 2)))
