import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn
from scipy.special import softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneOut, cross_val_predict, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from pylda import PyldaError, PyldaWarning, dataset, fisher_rule, flexda, lda, load, predict, qda, rda
from pylda.rules.fisher import Fisher
from pylda.sklearn import FlexDAClassifier, LDAClassifier, QDAClassifier, RDAClassifier, RuleClassifier

both = pytest.mark.parametrize(("adapter", "fn"), [(LDAClassifier, lda), (QDAClassifier, qda)])
all_three = pytest.mark.parametrize(
    ("adapter", "fn"), [(LDAClassifier, lda), (QDAClassifier, qda), (RDAClassifier, rda)]
)


@pytest.mark.filterwarnings("ignore::pylda.PyldaWarning", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [LDAClassifier(), QDAClassifier(), RDAClassifier(), FlexDAClassifier(), LDAClassifier(na_action="use")],
    ids=repr,
)
def test_check_estimator(estimator):
    check_estimator(estimator)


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


@pytest.mark.parametrize("sizes", [[30, 50], [30, 50, 20, 40]])
def test_attributes_are_scikit_learns(groups, sizes):
    x, y = groups(sizes, 5)
    ours, theirs = LDAClassifier(method="mle").fit(x, y), LinearDiscriminantAnalysis(solver="eigen").fit(x, y)
    for name in ("means_", "priors_", "explained_variance_ratio_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name))
    # For several classes, the functions are settled only up to one that they all share.
    for name in ("coef_", "intercept_"):
        a, b = (getattr(each, name) for each in (ours, theirs))
        np.testing.assert_allclose(*((a, b) if len(sizes) == 2 else (a - a[0], b - b[0])), atol=1e-9)
    np.testing.assert_allclose(ours.decision_function(x), (x @ ours.coef_.T + ours.intercept_).squeeze(), atol=1e-9)


@all_three
@pytest.mark.parametrize("sizes", [[30, 50], [30, 50, 20]])
def test_each_kind_of_output_is_the_fits(groups, adapter, fn, sizes):
    x, y = groups(sizes, 3)
    fitted, posterior = adapter().fit(x, y), fn(x, y).posterior
    np.testing.assert_allclose(fitted.predict_proba(x), posterior, atol=1e-12)
    np.testing.assert_allclose(np.exp(fitted.predict_log_proba(x)), posterior, atol=1e-12)
    scores = fitted.decision_function(x)
    np.testing.assert_allclose(
        softmax(np.c_[0 * scores, scores] if len(sizes) == 2 else scores, 1), posterior, atol=1e-12
    )
    assert np.isfinite(fitted.predict_log_proba(x * 1e4)).all()


def test_coefficients_cover_every_column(iris):
    x = iris.drop(columns="Species").assign(one=1.0)
    with pytest.warns(PyldaWarning, match="constant"):
        fitted = LDAClassifier(select=2).fit(x, iris.Species)
    assert fitted.coef_.any(axis=0).tolist() == [False, False, True, True, False]
    np.testing.assert_allclose(fitted.means_, x.groupby(iris.Species, observed=True).mean())
    np.testing.assert_allclose(fitted.decision_function(x), x @ fitted.coef_.T + fitted.intercept_, atol=1e-9)
    fitted = RDAClassifier("Petal.Width + Sepal.Width", gamma=0.1, lambda_=1).fit(x, iris.Species)
    np.testing.assert_allclose(fitted.decision_function(x), x @ fitted.coef_.T + fitted.intercept_, atol=1e-9)
    fitted = LDAClassifier("log(Petal.Width) + I(pi * Petal.Width * Sepal.Length)").fit(x, iris.Species)
    assert not hasattr(fitted, "coef_") and not hasattr(fitted, "intercept_")
    assert fitted.feature_importances_.argsort()[-2:].tolist() == [0, 3]
    assert np.count_nonzero(fitted.feature_importances_) == 2
    assert not hasattr(QDAClassifier().fit(x.iloc[:, :4], iris.Species), "coef_")


@all_three
@pytest.mark.parametrize("formula", [None, "."])
def test_sample_weight(iris, adapter, fn, formula):
    x, y, counts = iris.drop(columns="Species"), iris.Species, np.arange(150) % 4
    repeated = np.arange(150).repeat(counts)
    for weights, fit in (counts, fn(x.iloc[repeated], y.iloc[repeated])), (counts / 7, fn(x, y, weights=counts)):
        found = adapter(formula).fit(x, y, sample_weight=weights).predict_proba(x)
        np.testing.assert_allclose(found, fit.predict(x).posterior, atol=1e-7)
    with pytest.raises(PyldaError, match="Negative values in sample_weight"):
        adapter(formula).fit(x, y, sample_weight=-counts)


@pytest.mark.filterwarnings("ignore:group 'setosa' is empty")
@pytest.mark.parametrize("adapter", [LDAClassifier, QDAClassifier, lambda f: RDAClassifier(f, gamma=0.1, lambda_=0.5)])
@pytest.mark.parametrize("formula", [None, "."])
@pytest.mark.parametrize("unit", [1, 0.37])
@pytest.mark.parametrize("begin", ["fit", "partial_fit"])
def test_weighted_batches_are_the_whole_fit(iris, adapter, formula, unit, begin):
    iris = iris.sample(frac=1, random_state=0)
    x, y = iris.drop(columns="Species"), iris.Species
    weights = unit * (np.arange(150) % 4) * ((y != "setosa") | (np.arange(150) >= 60)).to_numpy()
    classes = {"classes": y.unique()} if begin == "partial_fit" else {}
    batches = getattr(adapter(formula), begin)(x[:60], y[:60], sample_weight=weights[:60], **classes)
    for rows in slice(60, 61), slice(61, 100), slice(100, 150):
        batches.partial_fit(x[rows], y[rows], sample_weight=weights[rows])
    whole = adapter(formula).fit(x, y, sample_weight=weights)
    np.testing.assert_allclose(batches.predict_proba(x), whole.predict_proba(x), atol=1e-9)


@all_three
def test_rfe_finds_the_columns_that_matter(adapter, fn):
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    x = rng.normal(size=(300, 5)) + np.outer(y == 1, [0, 2, 0, 0, 0]) + np.outer(y == 2, [0, 0, 0, 2, 0])
    assert RFE(adapter(), n_features_to_select=2).fit(x, y).get_support(indices=True).tolist() == [1, 3]
    importances = [adapter().fit(x * units, y).feature_importances_ for units in (1, np.logspace(-4, 4, 5))]
    np.testing.assert_allclose(*importances, atol=1e-6)


@all_three
def test_calibration_and_metadata_routing(groups, adapter, fn):
    (x, y), weights = groups([60, 60], 2), np.arange(120) % 3
    assert CalibratedClassifierCV(adapter(), cv=2).fit(x, y, sample_weight=weights).score(x, y) > 0.6
    with sklearn.config_context(enable_metadata_routing=True):
        asking = adapter().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        found = cross_validate(
            asking, x, y, cv=2, params={"sample_weight": weights}, return_estimator=True, return_indices=True
        )
    train = found["indices"]["train"][0]
    np.testing.assert_allclose(found["estimator"][0].means_, fn(x[train], y[train], freq=weights[train]).means)


@all_three
@pytest.mark.parametrize("formula", [None, "."])
def test_no_rows_are_kept(groups, adapter, fn, formula):
    x, y = groups([1500, 1500], 3)
    fitted = adapter(formula).fit(pd.DataFrame(x, columns=list("abc")), y)
    pickled = pickle.dumps(fitted)
    assert len(pickled) < 30_000
    assert not any(value.tobytes() in pickled for value in x.ravel())


@pytest.mark.parametrize("call", ["fit", "partial_fit"])
def test_a_failed_call_changes_nothing(iris, call):
    x, y = iris.drop(columns="Species"), iris.Species
    fitted, fresh = LDAClassifier().fit(x, y), LDAClassifier()
    before = dict(vars(fitted))
    for estimator in fitted, fresh:
        with pytest.raises(ValueError, match="missing values.*NaN"):
            getattr(estimator, call)(x * np.nan, y, **({"classes": y.unique()} if call == "partial_fit" else {}))
    with pytest.raises(PyldaError):
        fitted.fit(np.ones((6, 2)), list("uuuvvv"))
    assert vars(fitted).keys() == before.keys() and all(vars(fitted)[name] is before[name] for name in before)
    with pytest.raises(NotFittedError):
        fresh.predict(x)


def test_a_formula_reads_only_x(iris):
    z = np.arange(150.0)  # noqa: F841
    for name in ("z", "y", "X"):
        with pytest.raises(PyldaError, match="not a column"):
            make_pipeline(LDAClassifier(f"~ Petal.Width + {name}")).fit(iris, iris.Species)


def test_an_array_has_the_columns_of_the_fitted_frame():
    crabs = dataset("crabs")[["FL", "sex", "RW", "CW"]]
    fitted = LDAClassifier("~ CW + sex + log(FL)").fit(crabs, dataset("crabs").sp)
    for array in crabs.to_numpy(), crabs.to_numpy().tolist():
        with pytest.warns(UserWarning, match="feature names"):
            np.testing.assert_allclose(fitted.predict_proba(array), fitted.predict_proba(crabs))


def test_columns_with_numbers_for_names_are_matched_by_them(flowers):
    x, y = pd.DataFrame(flowers[0], columns=[2003, 2002, 2001, 2000]), flowers[1]
    fitted = LDAClassifier().fit(x, y)
    assert fitted.score(x.iloc[:, ::-1], y) == fitted.score(pd.DataFrame(flowers[0]), y) == 0.98
    with pytest.raises(PyldaError, match="was fitted to '2003'"):
        fitted.predict(x.rename(columns={2003: 2004}))
    with pytest.raises(PyldaError, match="150 rows, but y has 10"):
        fitted.fit(x, y[:10])


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_saved_index_is_no_predictor_and_keeps_its_place(iris):
    x, y = iris.drop(columns="Species").reset_index(names="Unnamed: 0"), iris.Species
    plain = LDAClassifier().fit(x.iloc[:, 1:], y)
    for fitted in LDAClassifier().fit(x, y), LDAClassifier().partial_fit(x, y, classes=y.unique()):
        np.testing.assert_allclose(fitted.coef_, np.c_[np.zeros(3), plain.coef_])
        np.testing.assert_allclose(fitted.means_[:, 1:], plain.means_)
        assert fitted.score(x, y) == fitted.score(x.to_numpy(), y) == 0.98


def test_impossible_n_components(flowers):
    with pytest.raises(PyldaError, match="n_components is 3.*at most 2"):
        LDAClassifier(n_components=3).fit(*flowers)
    with pytest.warns(PyldaWarning, match="only 1 discriminant"):
        assert LDAClassifier(n_components=2, select=1).fit_transform(*flowers).shape == (150, 1)


@pytest.mark.parametrize("formula", [None, "."])
def test_early_batches_show_in_a_notebook_and_say_why_they_cannot_predict(iris, formula):
    x, y = iris.drop(columns="Species"), iris.Species
    early = LDAClassifier(formula).partial_fit(x[:5], y[:5], classes=y.unique())
    assert "LDAClassifier" in early._repr_html_()
    with pytest.raises(NotFittedError, match="batches so far"):
        early.predict(x)


def test_it_shrinks_only_as_a_last_resort(groups):
    x, y = groups([3, 20], 4)
    with pytest.warns(PyldaWarning, match="used shrinkage=0.1.*too small"):
        np.testing.assert_allclose(QDAClassifier().fit(x, y).predict_proba(x), qda(x, y, shrinkage=0.1).posterior)
    with pytest.raises(PyldaError, match="too small"):
        QDAClassifier(shrinkage=0).fit(x, y)
    x, y = groups([3, 30], 4)
    with pytest.raises(PyldaError, match="too small"):
        QDAClassifier().fit(x, y)
    few = np.argsort(y)[:12]
    for adapter in LDAClassifier, QDAClassifier:
        with pytest.raises(PyldaError, match="label in disguise"):
            adapter().fit(np.c_[x, y], y)
        with pytest.warns(PyldaWarning, match="used shrinkage.*label in disguise"):
            assert adapter().fit(np.c_[x, y][few], y[few]).score(np.c_[x, y], y) == 1


def test_any_method_is_an_estimator(flowers):
    found = cross_val_predict(RuleClassifier(Fisher()), flowers[0][::3], flowers[1][::3], cv=LeaveOneOut())
    assert found.tolist() == fisher_rule(flowers[0][::3], flowers[1][::3], CV=True).class_.tolist()


@all_three
@pytest.mark.parametrize("formula", [None, "."])
def test_rows_with_gaps(flowers, adapter, fn, formula):
    x, y = np.where(np.random.default_rng(0).random((150, 4)) < 0.15, np.nan, flowers[0]), flowers[1]
    fitted, fit = adapter(formula, na_action="use", prior=[0.2, 0.5, 0.3]), fn(x, y, [0.2, 0.5, 0.3], na_action="use")
    expected = np.vstack([fit.predict(x).posterior, fit.prior])
    new = np.vstack([x, np.full(4, np.nan)])
    np.testing.assert_allclose(fitted.fit(x, y).predict_proba(new), expected, atol=1e-9)
    np.testing.assert_allclose(softmax(fitted.decision_function(new), 1), expected, atol=1e-9)
    assert fitted.predict(new).tolist() == fitted.classes_[expected.argmax(axis=1)].tolist()
    assert not hasattr(fitted, "partial_fit")
    with pytest.raises(PyldaError, match="na_action must be"):
        adapter(na_action="omit").fit(x, y)


@all_three
def test_an_unseen_level_leaves_the_row_its_other_columns(adapter, fn):
    crabs = dataset("crabs").astype({"sex": str})
    fitted, new = adapter("FL + CW + sex").fit(crabs, crabs.sp), crabs[::40].assign(sex=list("MF?M?"))
    with pytest.warns(PyldaWarning, match="'sex' has the level '\\?'"):
        found = fitted.predict_proba(new)
    gappy = new.assign(sex=new.sex.where(new.sex != "?"))
    np.testing.assert_allclose(found, fn("sp ~ FL + CW + sex", crabs).predict(gappy, na_action="use").posterior)
    with pytest.raises(PyldaError, match="missing values.*2 rows, the first at position 2"):
        fitted.predict(gappy)
    if fn is lda:
        with pytest.raises(PyldaError, match="partial_fit cannot use this batch: 'sex' has the level"):
            fitted.partial_fit(new, new.sp)


def test_groups_reach_the_tuning():
    rng, subject = np.random.default_rng(0), np.arange(72) // 6
    x, y = rng.normal(size=(12, 6))[subject] + rng.normal(0, 0.3, (72, 6)), subject % 2
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_validate(
            RDAClassifier(),
            x,
            y,
            cv=GroupKFold(3),
            params={"groups": subject},
            return_estimator=True,
            return_indices=True,
        )
    train, by_row = found["indices"]["train"][0], RDAClassifier().fit(x, y)
    expected = rda(x[train], y[train], by=subject[train]).predict(x).posterior
    np.testing.assert_allclose(found["estimator"][0].predict_proba(x), expected)
    assert RDAClassifier().fit(x, y, groups=subject).predict_proba(x).std() < by_row.predict_proba(x).std() / 2
    with pytest.raises(PyldaError, match="groups must have one label for each of 72"):
        by_row.fit(x, y, groups=subject[1:])


@both
def test_pca(groups, adapter, fn):
    x, y = groups([15, 15], 40)
    np.testing.assert_allclose(adapter(pca=3).fit(x, y).predict_proba(x), fn(x, y, pca=3).posterior, atol=1e-9)


def test_a_formula_in_a_wrapper_that_passes_arrays(iris):
    x, y = iris.drop(columns="Species"), iris.Species
    for wrap in RFE, lambda inner: BaggingClassifier(inner, 2, random_state=0):
        found, expected = (wrap(LDAClassifier(formula)).fit(x, y).predict_proba(x) for formula in ("~ .", None))
        np.testing.assert_allclose(found, expected)
    fitted = LDAClassifier("log(x3)").fit(x.to_numpy().tolist(), y)
    np.testing.assert_allclose(fitted.predict_proba(x.to_numpy()), lda("Species ~ log(Petal.Width)", iris).posterior)
    with pytest.raises(PyldaError, match="'Petal.Width' is not a column.*x0"):
        RFE(LDAClassifier("Petal.Width")).fit(x.to_numpy(), y)


@pytest.mark.parametrize("formula", [None, "."])
def test_its_fit_keeps_the_columns_labels(flowers, tmp_path, formula):
    x = pd.DataFrame(flowers[0], columns=[650, 550, 450, 350])
    (fitted := LDAClassifier(formula).fit(x, flowers[1])).fit_.save(tmp_path / "fit.json")
    np.testing.assert_allclose(load(tmp_path / "fit.json").predict(x.iloc[:, ::-1]).posterior, fitted.predict_proba(x))
    np.testing.assert_allclose(fitted.decision_function(x), x @ fitted.coef_.T + fitted.intercept_)


def test_flexda(groups, tmp_path):
    x, y = groups([20, 20, 20], 3)
    x[::7, 1], subject = np.nan, np.argsort(y).argsort() // 2
    fitted = FlexDAClassifier(na_action="use").fit(x, y, groups=subject)
    expected = flexda(x, y, by=subject, na_action="use").predict(x)
    np.testing.assert_allclose(fitted.predict_proba(x), expected.posterior, atol=1e-6)
    np.testing.assert_allclose(fitted.transform(x), expected.x, atol=1e-5)
    fitted.fit_.save(tmp_path / "fit.json", allow_rows=True)
    np.testing.assert_array_equal(load(tmp_path / "fit.json").predict(x).posterior, fitted.predict_proba(x))


@pytest.mark.parametrize("formula", [None, "."])
def test_a_column_that_numbers_the_rows(iris, formula):
    x = iris.iloc[:, :2].assign(id=range(150))
    with pytest.warns(PyldaWarning, match="'id' numbers the rows") as caught:
        assert not LDAClassifier(formula).fit(x, iris.Species).coef_[:, 2].any()
    assert len(caught) == 1
    matrix = x.to_numpy()
    np.testing.assert_allclose(
        LDAClassifier().fit(matrix, iris.Species).predict_proba(matrix), lda(matrix, iris.Species).posterior
    )
