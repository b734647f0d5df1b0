import numpy as np
import pandas as pd
import polars as pl
import pytest

from pylda import PyldaError, allocation_table, dataset, lda, qda

IRIS = dataset("iris")
FIT = lda("Species ~ .", IRIS)


def test_iris_has_its_three_known_errors():
    found = allocation_table(FIT)
    assert np.flatnonzero(found.misclassified).tolist() == [70, 83, 133]
    assert found.percent_correct == 98
    assert found.table.columns.tolist() == [*FIT.lev, "true", "allocated", "typicality"]
    assert found.distances.idxmin(axis=1).tolist() == found.allocated.tolist()
    assert [line.split()[0] for line in str(found).splitlines() if "*" in line] == ["70", "83", "133"]
    assert str(found).endswith("Correct by resubstitution: 147 of 150 (98.0%)")
    assert sum("color" in row.replace("versicolor", "") for row in found.to_html().split("<tr")) == 3


def test_a_cross_validated_fit_says_so():
    assert "Correct by leave-one-out: 146 of 150" in str(allocation_table(qda("Species ~ .", IRIS, CV=True)))


@pytest.mark.parametrize("formula", ["Species ~ .", "factor(Species) ~ ."])
@pytest.mark.parametrize("form", [lambda d: d, lambda d: d.to_dict("list"), pl.from_pandas])
def test_new_rows_bring_their_groups(formula, form):
    new = IRIS.iloc[[70, 0, 1, 2, 3]].assign(Species=["versicolor", "setosa", None, "unheard of", "setosa"])
    new.iloc[4, 0] = np.nan
    found = allocation_table(lda(formula, IRIS), form(new))
    assert found.misclassified.tolist() == [True, False, False, True, False]
    assert found.percent_correct == pytest.approx(100 / 3)


def test_one_case():
    assert allocation_table(FIT, IRIS.loc[70]).misclassified.to_dict() == {70: True}


@pytest.mark.parametrize("new", [IRIS.iloc[:3, :4], IRIS.iloc[:3, :4].to_numpy()])
def test_without_true_groups_nothing_is_judged(new):
    found = allocation_table(FIT, new)
    assert found.table.columns.tolist() == [*FIT.lev, "allocated", "typicality"]
    assert np.isnan(found.percent_correct)
    assert "Correct" not in str(found)


def test_excluded_rows_and_a_repeated_index():
    data = IRIS.set_axis(pd.Index(np.arange(150) // 2)).copy()
    data.iloc[0, 0] = np.nan
    found = allocation_table(lda("Species ~ .", data, na_action="exclude"))
    assert found.table.index.equals(data.index)
    assert "146 of 149" in str(found)


def test_needs_a_fit():
    with pytest.raises(PyldaError, match="lda or qda"):
        allocation_table(IRIS)


def test_chunks_are_refused_rather_than_listed_without_their_groups():
    import dask.dataframe as dd

    chunks, lazy = [IRIS[:70], IRIS[70:]], lda("Species ~ .", dd.from_pandas(IRIS, npartitions=2))
    for arguments in [(FIT, chunks), (FIT, iter(chunks)), (lazy,)]:
        with pytest.raises(PyldaError, match="one frame of them as newdata"):
            allocation_table(*arguments)
    assert allocation_table(lazy, IRIS).percent_correct == 98
    assert allocation_table(lda("Species ~ .", chunks)).percent_correct == 98


@pytest.mark.parametrize(
    "response",
    [
        "factor(k, levels = c(0, 1), labels = c('x', 'y'))",
        "factor(k, labels = c('x', 'y'))",
        "sp:sex",
        "CW > median(CW)",
    ]
    + ["cut(CW, 3)", "crabs$sp", "crabs[, 1]"],
)
def test_a_response_that_is_worked_out_is_worked_out_for_new_rows(response):
    crabs = dataset("crabs")
    crabs["k"] = crabs.sex.cat.codes
    fit = lda(f"{response} ~ FL + RW", crabs)
    assert allocation_table(fit, crabs.tail(7)).true.tolist() == fit.grouping.tail(7).tolist()
    assert allocation_table(fit, crabs.iloc[-1]).true.tolist() == fit.grouping.tail(1).tolist()
    assert allocation_table(fit, crabs[["FL", "RW"]]).true.isna().all()


def test_typicality_is_that_of_the_allocated_group(iris):
    fit = lda("Species ~ .", iris)
    found = allocation_table(fit)
    assert found.typicality.equals(fit.typicality())
    assert found.table.typicality.tolist() == [found.typicality.loc[row, group] for row, group in fit.class_.items()]
    assert "by resubstitution" in repr(found)
    assert allocation_table(fit, [4.0, 4.0, 6.0, 0.2]).table.typicality.item() < 1e-10
    for options in ({"shrinkage": 0.5}, {"shrinkage": "auto"}, {"method": "t"}, {"weights": np.linspace(1, 2, 150)}):
        fit = lda("Species ~ .", iris, **options)
        assert allocation_table(fit, iris[:5]).typicality.equals(fit.typicality(iris[:5]))
    assert "typicality" not in allocation_table(lda("Species ~ .", iris, shrinkage=0.5, keep_rows=False), iris).table


def test_frequencies_and_weights_count():
    freq = np.where(np.arange(150) == 70, 9, 1)
    repeated = allocation_table(lda("Species ~ .", IRIS.loc[IRIS.index.repeat(freq)]))
    counted = allocation_table(lda("Species ~ .", IRIS, freq=freq))
    assert str(counted).splitlines()[-1] == str(repeated).splitlines()[-1]
    weighted = allocation_table(lda("Species ~ .", IRIS, weights=freq / 7))
    assert weighted.percent_correct == pytest.approx(100 * np.average(~weighted.misclassified, weights=freq))
    assert str(weighted).endswith("% by weight")


def test_its_frames_keep_labels_as_text():
    found = allocation_table(lda(IRIS.iloc[:, :4], IRIS.Species.cat.rename_categories(["<b>", "v", "w"])))
    assert "<b>" not in found.distances.to_markdown() + found.typicality.to_markdown(digits=2)
