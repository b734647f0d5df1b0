import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from pylda import PyldaError, dataset, lda, predict, qda
from pylda.sklearn import LDAClassifier, QDAClassifier

both = pytest.mark.parametrize(("adapter", "fn"), [(LDAClassifier, lda), (QDAClassifier, qda)])


@pytest.mark.filterwarnings("ignore::pylda.PyldaWarning", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("adapter", [LDAClassifier, QDAClassifier])
def test_check_estimator(adapter):
    check_estimator(adapter())


@both
def test_leave_one_out_in_a_pipeline_is_cv(iris, adapter, fn):
    iris = iris[::3]
    pipeline = make_pipeline(StandardScaler(), adapter(prior=[0.2, 0.3, 0.5]))
    got = cross_val_predict(pipeline, iris.iloc[:, :4], iris.Species, cv=LeaveOneOut(), method="predict_proba")
    np.testing.assert_allclose(got, fn("Species ~ .", iris, prior=[0.2, 0.3, 0.5], CV=True).posterior, atol=1e-9)


def test_a_formula_never_takes_its_response_as_a_predictor():
    crabs = dataset("crabs")
    got = LDAClassifier("sp ~ . - index").fit(crabs, crabs.sp)
    assert list(got.feature_names_in_) == list(crabs.columns)
    np.testing.assert_allclose(got.predict_proba(crabs.drop(columns="sp")), lda("sp ~ . - index", crabs).posterior)


def test_grid_search_over_formulas():
    crabs = dataset("crabs")
    search = GridSearchCV(QDAClassifier(), {"formula": ["FL", "~ log(FL) + CW + sex"], "shrinkage": [0, 0.9]}, cv=2)
    crabs = crabs.sample(frac=1, random_state=0)
    assert search.fit(crabs, crabs.sp).best_params_ == {"formula": "~ log(FL) + CW + sex", "shrinkage": 0}


def test_transform(iris):
    x = iris.drop(columns="Species")
    scores = LDAClassifier().set_output(transform="pandas").fit_transform(x, iris.Species)
    pd.testing.assert_frame_equal(scores, predict(lda("Species ~ .", iris)).x, check_column_type=False)
    pipeline = make_pipeline(LDAClassifier(n_components=1), KNeighborsClassifier(1)).fit(x, iris.Species)
    assert pipeline[-1].n_features_in_ == 1


def test_classes_are_in_scikit_learns_order(flowers):
    x, y = flowers[0], np.repeat(["b", "a", "C"], 50)
    fitted = LDAClassifier(prior={"a": 0.2, "b": 0.3, "C": 0.5}).fit(x, y)
    assert fitted.classes_.tolist() == ["C", "a", "b"]
    assert fitted.fit_.prior.tolist() == [0.5, 0.2, 0.3]
    assert (fitted.classes_[fitted.predict_proba(x).argmax(axis=1)] == fitted.predict(x)).all()


@both
@pytest.mark.parametrize("formula", [None, "log(Sepal.Length) + Petal.Width + I(Sepal.Width > 3)"])
@pytest.mark.parametrize("start", [0, 130])
def test_partial_fit_is_the_whole_fit(iris, adapter, fn, formula, start):
    x, y = iris.drop(columns="Species"), iris.Species
    batches = pickle.loads(pickle.dumps(adapter(formula).fit(x[:start], y[:start]))) if start else adapter(formula)
    for i in range(start, 150, 7):
        batches.partial_fit(x[i : i + 7], y[i : i + 7], classes=y.cat.categories)
    np.testing.assert_allclose(batches.predict_proba(x), fn(f"Species ~ {formula or '.'}", iris).posterior, atol=1e-9)


@pytest.mark.filterwarnings("ignore:group 'setosa' is empty")
def test_a_class_not_yet_seen_has_probability_zero(flowers):
    x, y = flowers
    batches = LDAClassifier().partial_fit(x[50:], y[50:], classes=y.cat.categories)
    assert batches.predict_proba(x).sum(axis=0)[0] == 0
    assert batches.predict(x[[60, 149]]).tolist() == ["versicolor", "virginica"]


def test_bad_input(iris):
    with pytest.raises(PyldaError, match="second pass"):
        LDAClassifier("scale(Petal.Width)").partial_fit(iris, iris.Species, classes=iris.Species.unique())
    with pytest.raises(PyldaError, match="not in classes"):
        LDAClassifier("Petal.Width").partial_fit(iris, iris.Species, classes=["setosa", "virginica"])
    fitted = LDAClassifier("Petal.Width").fit(iris, iris.Species)
    with pytest.raises(PyldaError, match="missing values"):
        fitted.predict(iris.assign(**{"Petal.Width": np.nan}))


def test_batches_are_matched_by_name(iris):
    x, y = iris.drop(columns="Species"), iris.Species
    batches = LDAClassifier(".").fit(pa.Table.from_pandas(x[::2]), y[::2]).partial_fit(x.iloc[1::2, ::-1], y[1::2])
    np.testing.assert_allclose(batches.fit_.means, lda(x, y).means)
