import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

from pylda import (
    PyldaError,
    PyldaWarning,
    confint,
    confusion,
    cross_validate,
    error_rate,
    fisher_rule,
    kernel_rule,
    knn_rule,
    lda,
    lr_rule,
    permutation_test,
    qda,
    rda,
    roc,
    set_seed,
    update,
)

RULES = [lda, qda, partial(lda, method="t"), partial(lda, shrinkage=0.3), partial(qda, shrinkage="auto")]
RULES += [kernel_rule, partial(knn_rule, k=3), rda]


def subjects(count=12, seed=0, effect=1.0):
    """Repeated measurements, of which each subject has its own number."""
    rng = np.random.default_rng(seed)
    subject = rng.permutation(np.repeat(np.arange(count), rng.integers(4, 10, count)))
    x = rng.normal(size=(count, 3))[subject] + rng.normal(0, 0.5, (len(subject), 3))
    x[:, 0] += effect * (subject % 2)
    frame = pd.DataFrame(x, columns=["a", "b", "c"]).assign(g=np.array(["no", "yes"])[subject % 2], subject=subject)
    return frame.set_axis(100 + rng.permutation(len(frame)))


def by_hand(make, data, fold, prior):
    parts = [make("g ~ a + b + c", data[fold != f]).predict(data[fold == f], prior) for f in fold.unique()]
    return pd.concat([part.posterior for part in parts]).loc[data.index]


@pytest.mark.parametrize("make", RULES)
@pytest.mark.parametrize("options", [{"k": 3}, {"k": 3, "by": "subject"}, {"k": None, "by": "subject"}])
def test_equals_refits(make, options):
    data, make = subjects(), partial(make, by=options.get("by"))
    fit = make("g ~ a + b + c", data)
    found = cross_validate(fit, **options, seed=1)
    assert_allclose(
        found.posterior, by_hand(make, data, found.fold, None if "knn" in fit.call else fit.prior), atol=1e-7
    )
    assert found.grouping.equals(fit.grouping)
    assert found.error == pytest.approx(np.mean(found.class_ != found.grouping))
    assert found.log_loss == pytest.approx(metrics.log_loss(data.g, found.posterior))
    assert found.brier == pytest.approx(metrics.brier_score_loss(data.g == "yes", found.posterior.yes))
    if "by" in options:
        assert found.fold.groupby(data.subject).nunique().max() == 1


@pytest.mark.parametrize("make", [lda, qda, fisher_rule, lr_rule, partial(kernel_rule, bandwidth="scott"), knn_rule])
def test_error_rate_and_leave_one_out_are_views_of_it(make):
    data = subjects()
    fit = make("g ~ a + b + c", data)
    for by in [None, "subject"]:
        found, view = (
            cross_validate(fit, 4, repeats=3, by=by, seed=2),
            error_rate(fit, "kfold", k=4, repeats=3, by=by, seed=2),
        )
        assert (found.error, found.scheme) == (view.error, view.scheme)
        assert found.repeats.error.tolist() == view.details.tolist()
        assert found.spread.error == pytest.approx(view.details.std())
        assert cross_validate(fit, None, by=by).error == error_rate(fit, by=by).error
    left_out = make("g ~ a + b + c", data, CV=True).posterior
    assert_allclose(cross_validate(fit, None).posterior, left_out)
    assert_allclose(cross_validate(fit, None, by=np.arange(len(data))).posterior, left_out, atol=1e-9)


@pytest.mark.parametrize("by", [None, "subject"])
def test_repeated_holdouts(by):
    data = subjects(16)
    fit = lda("g ~ a + b + c", data, by=by)
    once, often = (cross_validate(fit, train=0.75, repeats=repeats, seed=0) for repeats in (1, 40))
    held = once.fold.notna()
    want = lda("g ~ a + b + c", data[~held]).predict(data[held], fit.prior).posterior
    assert_allclose(once.posterior[held], want)
    if by:
        assert data[held].groupby("g").subject.nunique().tolist() == [2, 2]
        assert set(data.subject[held]).isdisjoint(data.subject[~held])
    else:
        assert (data[held].g.value_counts() - data.g.value_counts() / 4).abs().max() <= 0.5
    assert (len(often.repeats), often.repeats.error[1], often.fold.notna().all()) == (40, once.error, True)
    assert often.error == pytest.approx(1 - confusion(often).accuracy)
    assert "holding out 25%" in repr(often)


@pytest.mark.parametrize("make", [lda, rda])
def test_every_judgement_inherits_the_fits_units_and_its_own_reach_the_refits(make):
    data = subjects(8)
    named, plain = make("g ~ .", data, by="subject"), make("g ~ a + b + c", data)
    judges = [partial(cross_validate, k=3), error_rate, partial(error_rate, method=".632+", n=8)]
    for judge in [*judges, partial(permutation_test, n=2), *[partial(confint, n=5)] * (make is lda)]:
        assert repr(judge(named, seed=0)) == repr(judge(plain, by="subject", seed=0))


def test_copies_of_a_row_share_a_fold():
    x, rows = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60).repeat(3)
    fit = knn_rule(x[rows], rows % 2, k=1)
    assert cross_validate(fit, seed=0).fold.groupby(rows).nunique().max() == 1
    assert min(cross_validate(fit, train=0.8, repeats=5, seed=0).error, error_rate(fit, "kfold", seed=0).error) > 0.35


@pytest.mark.parametrize("make", [lda, qda, rda])
@pytest.mark.parametrize("options", [{"k": 3}, {"k": None, "by": "subject"}])
def test_a_row_with_gaps_is_allocated_by_a_fit_without_it(make, options):
    data = subjects(8)
    data.iloc[::3, 0] = data.iloc[::4, 1] = np.nan
    make = partial(make, na_action="use", by=options.get("by"))
    found = cross_validate(fit := make("g ~ a + b + c", data), **options, seed=1)
    assert_allclose(found.posterior, by_hand(make, data, found.fold, fit.prior), atol=1e-6)


def test_many_rows_equal_refits():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(1e6, 1, (200_000, 3)), columns=list("abc")).assign(g=rng.integers(0, 3, 200_000))
    fit = lda("g ~ a + b + c", data)
    found = cross_validate(fit, 3, seed=0)
    assert_allclose(found.posterior, by_hand(lda, data, found.fold, fit.prior), atol=1e-8)


def test_own_folds_as_labels_a_column_or_positions(iris):
    fit, lists = lda("Species ~ .", iris), set_seed(1).create_folds(iris.Species, 5)
    found = cross_validate(fit, folds=lists)
    assert [np.flatnonzero(found.fold == i).tolist() for i in range(1, 6)] == [rows.tolist() for rows in lists]
    named = cross_validate(lda("Species ~ .", iris.assign(part=found.fold.map("f{}".format))), folds="part")
    assert_allclose(named.posterior, found.posterior)
    assert named.fold[lists[0]].unique().tolist() == ["f1"]


@pytest.mark.parametrize("formula", ["g ~ .", "g ~ .^2", None])
def test_the_unit_is_left_out_of_the_dot(formula):
    data = subjects()
    fits = [lda(formula, d) if formula else lda(d.drop(columns="g"), d.g) for d in (data, data.drop(columns="subject"))]
    for judge in [
        cross_validate,
        error_rate,
        partial(error_rate, method=".632+", n=10),
        partial(permutation_test, n=20),
    ]:
        found, clean = judge(fits[0], by="subject", seed=0), judge(fits[1], by=data.subject, seed=0)
        assert repr(found) == repr(clean) + "\n\n(column 'subject' marks the rows, so it is left out of the predictors)"
    assert "left out" not in repr(cross_validate(lda("g ~ a + subject", data), by="subject"))
    assert "left out" in repr(cross_validate(update(lda("g ~ .", data), ". ~ . - c"), by="subject"))


@pytest.mark.parametrize("na_action", ["omit", "exclude"])
def test_dropped_rows_and_subsets_keep_their_units(na_action):
    data = subjects()
    data.iloc[[3, 7], 0] = np.nan
    fit = lda("g ~ a + b + c", data, subset="b > -2", na_action=na_action)
    clean = data[data.b > -2].dropna()
    expected = cross_validate(lda("g ~ a + b + c", clean), None, by="subject")
    for by in ["subject", data.subject, data.subject.tolist(), clean.subject]:
        found = cross_validate(fit, None, by=by)
        assert found.posterior.index.equals(fit.posterior.index)
        assert_allclose(found.posterior.dropna(), expected.posterior)
        assert found.fold.dropna().tolist() == clean.subject.tolist()
        assert (roc(found).auc, confusion(found).accuracy) == (roc(expected).auc, confusion(expected).accuracy)


def test_row_order_changes_no_fold_of_units():
    data = subjects()
    found, turned = (cross_validate(lda("g ~ a + b", d), 3, by="subject", seed=0) for d in (data, data[::-1]))
    assert_allclose(turned.posterior[::-1], found.posterior)


def test_costs():
    data, cost = subjects(), np.array([[0, 1], [6, 0]])
    found = cross_validate(lda("g ~ a + b", data), cost=cost, seed=0)
    assert ((found.class_ == "yes") == (found.posterior.yes > 1 / 7)).all()
    assert found.repeats.cost[1] == pytest.approx(cost[found.grouping.cat.codes, found.class_.cat.codes].mean())


@pytest.mark.parametrize("make", [lda, qda, partial(lda, method="t")])
@pytest.mark.parametrize("by", [None, "subject"])
def test_frequencies_equal_repeated_rows(make, by):
    data = subjects()
    freq = np.random.default_rng(0).integers(0, 4, len(data))
    fits = make("g ~ a + b + c", data, freq=freq), make("g ~ a + b + c", data.loc[data.index.repeat(freq)])
    for judge in [
        partial(cross_validate, k=3),
        partial(cross_validate, k=None),
        lambda fit, **options: round(roc(cross_validate(fit, 3, **options)).auc, 3),
        lambda fit, **options: confusion(cross_validate(fit, 3, **options)),
        partial(error_rate, method=".632+", n=10),
        partial(permutation_test, n=5),
    ]:
        assert repr(judge(fits[0], by=by, seed=0)) == repr(judge(fits[1], by=by, seed=0))


@pytest.mark.parametrize("make", [lda, qda])
def test_weights_go_with_their_rows_and_their_scale_is_free(make):
    data = subjects()
    data["w"] = np.random.default_rng(0).exponential(size=len(data))
    fit = make("g ~ a + b + c", data, weights="w")
    found = cross_validate(fit, 4, seed=0)
    assert_allclose(found.posterior, by_hand(partial(make, weights="w"), data, found.fold, fit.prior))
    assert found.error == pytest.approx(np.average(found.class_ != data.g, weights=data.w))
    assert found.error == pytest.approx(1 - confusion(found).accuracy)
    assert found.log_loss == pytest.approx(metrics.log_loss(data.g, found.posterior, sample_weight=data.w))
    scaled = make("g ~ a + b + c", data, weights=1000 * data.w)
    for judge in [
        cross_validate,
        error_rate,
        partial(error_rate, method=".632+", n=10),
        partial(permutation_test, n=9),
    ]:
        assert repr(judge(scaled, seed=0)) == repr(judge(fit, seed=0))


def test_it_holds_no_predictors_and_edits_do_not_reach_it():
    data = subjects().assign(a=lambda d: d.a.where(d.index != 100, 1.23456789))
    found = cross_validate(lda("g ~ a + b", data), seed=0)
    before, posterior = repr(roc(found)), found.posterior
    posterior.iloc[:] = 0
    assert repr(roc(found)) == before
    assert np.float64(1.23456789).tobytes() not in pickle.dumps(found)


def test_a_group_of_one_row_is_warned_of(iris):
    with pytest.warns(PyldaWarning, match="one row"):
        found = cross_validate(lda("Species ~ .", iris.iloc[:101]), seed=0)
    assert found.matrix.loc["virginica", "virginica"] == 0


def test_bad_input():
    data = subjects()
    fit, n = lda("g ~ a + b", data), len(data)
    for options, message in [
        ({"by": np.arange(n - 1)}, f"by has {n - 1} values"),
        ({"folds": [1, 2]}, "folds has 2 values"),
        ({"by": data.subject.where(data.subject > 0)}, "by is missing"),
        ({"folds": [None, *np.arange(n - 1) % 3]}, "folds is missing"),
        ({"by": data.subject.sort_index()}, "another order"),
        ({"by": "subjcet"}, "subjcet"),
        ({"by": np.ones(n)}, "only one value"),
        ({"by": "g"}, "every row of group 'no' in one unit"),
        ({"by": "g", "k": None}, "every row of group 'no' in one unit"),
        ({"folds": np.where(data.g == "yes", 7, np.arange(n) % 2)}, "every row of group 'yes' in fold '7'"),
        ({"folds": np.arange(n) % 3, "by": "subject"}, "which by keeps together"),
        ({"folds": np.arange(n) % 3, "k": 5}, "only one of the two"),
        ({"folds": np.arange(n) % 3, "repeats": 2}, "repeats"),
        ({"folds": [[0, 1], [1, 2]]}, "exactly one fold"),
        ({"k": None, "repeats": 2}, "repeats"),
        ({"train": 75}, "between 0 and 1"),
        ({"train": 0.7, "k": 5}, "neither k nor folds"),
        ({"k": 1}, "k must be"),
        ({"k": 13, "by": "subject"}, "units in by, 12"),
        ({"cost": [1, 2]}, "cost"),
        ({"seed": "x"}, "seed"),
    ]:
        with pytest.raises(PyldaError, match=message):
            cross_validate(fit, **options)
    with pytest.raises(PyldaError, match="without fold '.': group"):
        cross_validate(qda("g ~ a + b + c", data.groupby("g").head(5)), 2)
    with pytest.raises(PyldaError, match="keep_rows"):
        cross_validate(lda("g ~ a", data, keep_rows=False))
    with pytest.raises(PyldaError, match="chunks"):
        cross_validate(lda("g ~ a", [data[:40], data[40:]]))
    with pytest.raises(PyldaError, match="by goes with"):
        error_rate(fit, "resubstitution", by="subject")


@pytest.mark.parametrize("fold", [np.arange(100_000) % 3, np.arange(100_000) // 40_000])
def test_very_many_rows_get_their_own_folds_posteriors(fold):
    g = np.arange(100_000) % 2
    x = np.random.default_rng(0).normal(size=(100_000, 12)) + 0.2 * g[:, None]
    found = cross_validate(lda(x, g), folds=fold).posterior.to_numpy()
    for held in fold == np.arange(3)[:, None]:
        assert_allclose(found[held], lda(x[~held], g[~held], "equal").predict(x[held]).posterior)
