from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pylda import PyldaError, cross_validate, importance, kernel_rule, knn_rule, lda, qda, rda
from pylda.assessment.importances import _changes


def cases(n=120, seed=0):
    rng, g = np.random.default_rng(seed), np.arange(n) % 2
    data = pd.DataFrame({"strong": rng.normal(size=n) + 2.5 * g, "odd name": rng.normal(size=n), "g": g})
    return data.assign(kind=np.array(list("abc"))[rng.binomial(2, 0.25 + 0.5 * g)])


@pytest.mark.parametrize("make", [lda, partial(qda, shrinkage=0.2), rda, kernel_rule, knn_rule, partial(lda, pca=3)])
def test_every_rule_ranks_its_terms(make):
    found = importance(make("g ~ .", cases()), seed=0)
    assert sorted(found.index) == ["kind", "odd name", "strong"]
    assert found.columns.tolist() == ["importance", "standard_error", "selected"]
    assert found.index[0] == "strong" and found.importance.is_monotonic_decreasing
    assert found.importance["odd name"] < 2 * found.standard_error["odd name"] + 0.01


@pytest.mark.parametrize("options", [{}, {"prior": [0.8, 0.2]}, {"weights": 1.0 + np.arange(400) % 3}])
def test_it_is_the_rise_in_held_out_log_loss(options):
    data, rng = cases(400), np.random.default_rng(0)
    fit = lda("g ~ .", data, **options)
    found, mass = importance(fit, seed=0), options.get("weights", np.ones(400))
    shares = mass * (fit.prior.to_numpy() / np.bincount(data.g, mass))[data.g]

    def loss(rows):
        return -shares @ np.log(fit.predict(rows).posterior.to_numpy()[np.arange(400), data.g])

    for term in ["strong", "kind"]:
        shuffled = [loss(data.assign(**{term: rng.choice(data[term], 400, p=shares)})) for _ in range(20)]
        assert found.importance[term] == pytest.approx(np.mean(shuffled) - loss(data), rel=0.25)
    assert cross_validate(fit, seed=0).log_loss == pytest.approx(loss(data), abs=0.03)


@pytest.mark.parametrize("p", [4, 90])
@pytest.mark.parametrize(
    "make", [partial(lda, shrinkage=0.2), partial(qda, shrinkage=0.3), rda, partial(rda, gamma=0.3, lambda_=0.5)]
)
def test_the_change_by_each_column_equals_predicting_again(make, p):
    rng, g = np.random.default_rng(0), np.arange(45) % 3
    x = np.exp(rng.standard_t(4, (45, p)) * (0.3 + 0.3 * g[:, None]))
    model = (fit := make(x, g)).model
    rows, other = np.split(fit.sample("").x.block()[:10], 2)
    changes = _changes(model.scoring_form(), rows, other)
    for j in range(0, rows.shape[1], 3):
        want = model.log_densities(np.where(np.arange(rows.shape[1]) == j, other, rows)) - model.log_densities(
            rows.copy()
        )
        assert_allclose(np.diff(changes[:, :, j].T), np.diff(want), rtol=1e-6, atol=1e-7)


def test_selected_is_the_share_of_refits_that_used_a_term():
    x, g = np.random.default_rng(0).normal(size=(40, 25)), np.arange(40) % 2
    x[:, 7] += 3 * g
    found = importance(lda(x, g, select=3), seed=0)
    assert (found.index[0], found.selected[7], len(found)) == (7, 1, 25)
    assert found.selected.sum() == pytest.approx(3) and found.selected.between(0, 1, "neither").any()
    assert (found[found.selected == 0] == 0).all(axis=None)


def test_a_column_that_only_tells_the_subject_matters_by_row_but_not_by_subject():
    rng, unit = np.random.default_rng(1), np.arange(96) // 8
    data = pd.DataFrame({"x": rng.normal(size=96) + unit % 2, "who": pd.Categorical(unit), "g": unit % 2})
    by_row, by_unit = (importance(lda("g ~ x + who", data, shrinkage=0.9, by=by), 0) for by in (None, unit))
    assert by_row.importance.who > 4 * by_row.standard_error.who
    assert by_unit.importance.who == pytest.approx(0)


def test_gaps_frequencies_and_units_of_measurement():
    data = cases(60)
    plain = importance(lda("g ~ .", data), 0)
    assert_allclose(importance(lda("g ~ .", data.assign(strong=1e6 * data.strong + 5)), 0), plain, atol=1e-9)
    assert importance(lda("g ~ .", data, freq=[5] * 60), 0).standard_error.strong > 0.7 * plain.standard_error.strong
    data.iloc[::5, 0] = data.iloc[::7, 1] = np.nan
    gappy = importance(lda("g ~ .", data, na_action="use"), 0)
    assert gappy.index[0] == "strong" and gappy.notna().all(axis=None)


def test_bad_input():
    x, g = np.random.default_rng(0).normal(size=(20, 3001)), np.arange(20) % 2
    with pytest.raises(PyldaError, match="select="):
        importance(knn_rule(x, g, k=3, metric="euclidean"))
    with pytest.raises(PyldaError, match="keep_rows"):
        importance(lda(x[:, :2], g, keep_rows=False))
    with pytest.raises(PyldaError, match="needs a fit"):
        importance(x)
