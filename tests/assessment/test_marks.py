import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import GroupKFold, RepeatedKFold, ShuffleSplit, StratifiedKFold, TimeSeriesSplit

from pylda import PyldaError, confusion, cross_validate, dataset, error_rate, lda

IRIS = dataset("iris")
SUBJECT = np.arange(150) // 5


@pytest.mark.parametrize("splitter", [StratifiedKFold(4, shuffle=True, random_state=1), GroupKFold(3)])
def test_a_splitter_and_its_pairs_are_folds(splitter):
    fit, by = lda("Species ~ .", IRIS), SUBJECT if isinstance(splitter, GroupKFold) else None
    labels = np.empty(150, int)
    for number, (_, test) in enumerate(splitter.split(IRIS, IRIS.Species, by), 1):
        labels[test] = number
    want = cross_validate(fit, folds=labels)
    for folds in splitter, splitter.split(IRIS, IRIS.Species, by), list(splitter.split(IRIS, IRIS.Species, by)):
        found = cross_validate(fit, folds=folds, by=by)
        assert found.fold.tolist() == labels.tolist()
        pd.testing.assert_frame_equal(found.posterior, want.posterior)
    assert error_rate(fit, "kfold", folds=splitter, by=by).error == want.error


MIXED = IRIS.sample(frac=1, random_state=0).iloc[:, [0, 1, 4]].drop_duplicates().reset_index(drop=True)


@pytest.mark.parametrize(
    ("splitter", "repeats"),
    [
        (RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), 2),
        (ShuffleSplit(4, train_size=0.5, test_size=0.3, random_state=0), 4),
        (TimeSeriesSplit(3, gap=2), 1),
    ],
)
def test_any_splitter_equals_refits(splitter, repeats):
    fit, pairs = lda("Species ~ .", MIXED), list(splitter.split(MIXED))
    each = pd.concat(lda("Species ~ .", MIXED.iloc[a]).predict(MIXED.iloc[b], fit.prior).posterior for a, b in pairs)
    true, first = MIXED.Species[each.index], each[~each.index.duplicated()].reindex(MIXED.index)
    error = np.mean(each.idxmax(axis=1) != true)
    for folds in splitter, pairs:
        found = cross_validate(fit, folds=folds)
        np.testing.assert_allclose(found.posterior, first)
        assert found.fold.isna().equals(first.setosa.isna()) and found.class_.isna().equals(found.fold.isna())
        assert (len(found.repeats), found.error) == (repeats, pytest.approx(error))
        assert error_rate(fit, "kfold", folds=folds).error == found.error
        assert round(confusion(found).N) == each.index.nunique()


def test_pairs_count_the_rows_of_the_data_when_some_were_dropped():
    data = MIXED.copy()
    data.iloc[[2, 40], 0] = np.nan
    pairs = list(TimeSeriesSplit(2).split(data))
    found, (train, test) = cross_validate(fit := lda("Species ~ .", data), folds=pairs), pairs[1]
    want = lda("Species ~ .", data.iloc[train]).predict(data.iloc[test], fit.prior).posterior
    np.testing.assert_allclose(found.posterior.loc[test], want)
    with pytest.raises(PyldaError, match="must end at the last row"):
        cross_validate(fit, folds=pairs[:1])


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        (GroupKFold(), "by as its groups"),
        ([(range(100), range(99, 150, 2))], "that it trains on"),
        ([(range(0, 150, 2), [151])], "last row"),
        ([(range(0, 150, 2), [-1])], "positions, from 0"),
        ([(SUBJECT > 3, SUBJECT <= 3)], "positions, from 0"),
        ([(range(100), range(100, 150))], "every row of group 'virginica'"),
    ],
)
def test_splits_that_are_refused(folds, message):
    with pytest.raises(PyldaError, match=message):
        cross_validate(lda("Species ~ .", IRIS), folds=folds)


def test_splits_must_keep_the_fits_units_whole():
    with pytest.raises(PyldaError, match="which by keeps together"):
        cross_validate(lda("Species ~ .", IRIS, by=SUBJECT), folds=[(range(0, 148, 2), [1, 3])])


@pytest.mark.filterwarnings("ignore:variables are collinear")
@pytest.mark.parametrize("subject", [SUBJECT, SUBJECT / 3, np.char.add("s", SUBJECT.astype(str))])
@pytest.mark.parametrize("container", [np.asarray, list, pl.Series])
def test_a_column_with_the_values_of_by_is_no_predictor(subject, container):
    found = cross_validate(lda("Species ~ .", IRIS.assign(id=subject)), by=container(subject), seed=1)
    want = cross_validate(lda("Species ~ .", IRIS), by=subject, seed=1)
    np.testing.assert_allclose(found.posterior, want.posterior, atol=1e-12)
    assert "'id' marks the rows" in str(found)


def test_a_measurement_of_each_subject_stays_a_predictor():
    fit = lda("Species ~ .", IRIS.assign(age=np.sqrt(SUBJECT), folds=IRIS["Sepal.Width"] ** 2))
    assert "marks the rows" not in str(cross_validate(fit, by=SUBJECT, folds=SUBJECT % 3))


def test_confusion_allows_for_the_units_of_a_cross_validation():
    rng, subject = np.random.default_rng(0), np.repeat(range(20), 8)
    tests = []
    for _ in range(100):
        x = rng.normal(size=(20, 3))[subject] + rng.normal(0, 0.3, (160, 3))
        found = confusion(cross_validate(lda(x, subject % 2), 5, by=subject, seed=rng))
        tests.append(found.p_value)
        assert 20 - 1e-9 < found.effective_size < 160
    assert np.mean(np.array(tests) < 0.05) <= 0.1
    assert found.N == found.table.to_numpy().sum() == 160
    assert "rows are worth" in str(found)


def test_units_of_one_row_leave_the_size_alone():
    fit = lda("Species ~ Sepal.Width", IRIS)
    assert confusion(cross_validate(fit, by=np.arange(150), seed=1)).effective_size == pytest.approx(150)
    assert confusion(cross_validate(fit, seed=1)).effective_size is None
