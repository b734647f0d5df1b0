"""A file gives no row away unless it is asked to."""

import json

import numpy as np
import pandas as pd
import pytest

import pylda
from pylda import PyldaError, fisher_rule, lda, load, lr_rule, qda, rda, summary, update

pytestmark = pytest.mark.filterwarnings("ignore:variables are collinear")


def matrices_in(value):
    if isinstance(value, dict) and len(value.get("shape", ())) == 2 and "at" not in value:
        yield np.array(value["values"], float).reshape(value["shape"], order=value["order"])
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from matrices_in(each)


def closest_recovery(path, x):
    """The least relative distance of a row from the span of every vector in the file that is as long as it."""
    found = matrices_in(json.loads(path.read_text()))
    span = np.hstack([each for matrix in found for each in (matrix, matrix.T) if len(each) == x.shape[1]])
    missed = x.T - span @ np.linalg.lstsq(span, x.T, rcond=1e-10)[0]
    return (np.linalg.norm(missed, axis=0) / np.linalg.norm(x - x.mean(axis=0), axis=1)).min()


def assert_predicts_alike(path, fit, rows):
    np.testing.assert_allclose(load(path).predict(rows).posterior, fit.predict(rows).posterior, atol=1e-10)


@pytest.mark.parametrize("keep_rows", [True, False])
@pytest.mark.parametrize("copies", [1, 30])
@pytest.mark.parametrize(
    ("fn", "options"),
    [(lda, {}), (lda, {"shrinkage": 0.3}), (lda, {"pca": 17}), (fisher_rule, {}), (rda, {"gamma": 0.5, "lambda_": 1})],
)
def test_a_wide_linear_fit_leaves_its_covariance_out(path, groups, fn, options, copies, keep_rows):
    x, g = groups([6, 7, 8], 200, apart=0.3)
    fit = fn(x.repeat(copies, axis=0), g.repeat(copies), keep_rows=keep_rows, **options)
    fit.save(path, allow_rows=True)
    assert closest_recovery(path, x) < 1e-6
    fit.save(path)
    assert closest_recovery(path, x) > 0.3
    assert_predicts_alike(path, fit, x * 1.1)
    assert str(load(path)) == str(fit)
    load(path).save(path)
    assert_predicts_alike(path, fit, x)


def test_what_was_left_out_is_refused_by_name(path, groups):
    x, g = groups([6, 7, 8], 60)
    (fit := lda(x, g, shrinkage="auto")).save(path)
    loaded, gappy = load(path), np.where(np.arange(60) == 3, np.nan, x)
    for call in (
        lambda: loaded.distances(x),
        lambda: loaded.predict(gappy, na_action="use"),
        lambda: update(loaded, shrinkage=0.1),
        lambda: summary(loaded).manova,
    ):
        with pytest.raises(PyldaError, match="left out of the fit's file.*allow_rows=True"):
            call()
    pd.testing.assert_frame_equal(summary(loaded).univariate, summary(fit).univariate)
    assert "Confusion table" in str(summary(loaded))
    assert pylda.scoring_sql(loaded, "t") == pylda.scoring_sql(fit, "t")


@pytest.mark.parametrize("keep_rows", [True, False])
@pytest.mark.parametrize("level", ["Aaa", "Zzz"])
def test_the_only_row_with_some_level(path, people, level, keep_rows):
    """Its residuals are its cross-products with that level's indicator."""
    people.loc[0, "town"] = level
    (fit := lda("g ~ a + c + town", people, keep_rows=keep_rows)).save(path)
    assert_predicts_alike(path, fit, people)
    assert not [matrix for matrix in matrices_in(json.loads(path.read_text())) if min(matrix.shape) > 3]
    with pytest.raises(PyldaError, match="only one row has.*allow_rows=True"):
        rda("g ~ a + c + town", people, gamma=0.1, lambda_=0.5, keep_rows=keep_rows).save(path)


def test_a_small_group_costs_only_its_own_covariance(path, groups):
    x, g = groups([3, 30, 30], 4)
    (fit := rda(x, g, gamma=0.1)).save(path, allow_rows=True)
    assert len(load(path).moments.roots) == 3
    linear = rda(x, g, gamma=0.1, lambda_=1)
    type(fit)(**{**vars(linear), "rows": fit.rows, "method": fit.method, "moments": fit.moments}).save(path)
    assert len(load(path).moments.roots) == 1
    pd.testing.assert_frame_equal(summary(load(path)).manova, summary(linear).manova)


@pytest.mark.parametrize(
    ("make", "sizes", "p", "reason"),
    [
        (lda, [1, 9, 9], 2, "group '0' is its only row"),
        (lambda x, g: lda(x, g, freq=np.arange(19) % 3 + 4), [1, 9, 9], 5, "group '0' is its only row"),
        (lambda x, g: qda(x, g, shrinkage=0.5), [8, 9], 40, "a covariance"),
        (lambda x, g: qda(x, g, shrinkage=0.5), [3, 30], 4, "covariance of group '0'"),
        (qda, [2, 9], 1, "covariance of group '0'"),
        (lambda x, g: rda(x, g, gamma=0.2, lambda_=0.5), [8, 9], 40, "a covariance"),
        (lr_rule, [8, 9], 40, "a covariance"),
        (lambda x, g: lda(x, g, shrinkage=0.5, na_action="use"), [8, 9], 40, "a covariance"),
        (pylda.knn_rule, [20, 20], 3, "made of them"),
        (lambda x, g: pylda.knn_rule(x, g, k=3, metric="euclidean", select=2), [20, 20], 3, "made of them"),
        (pylda.kernel_rule, [20, 20], 3, "made of them"),
        (pylda.flexda, [20, 20], 3, "made of them"),
    ],
)
def test_what_needs_allow_rows(path, groups, make, sizes, p, reason):
    x, g = groups(sizes, p)
    fit = make(x, g)
    with pytest.raises(PyldaError, match=f"{reason}.*allow_rows=True"):
        fit.save(path)
    assert not path.exists()
    fit.save(path, allow_rows=True)
    assert_predicts_alike(path, fit, x * 1.1)
    assert str(load(path)) == str(fit)


def test_a_few_principal_components_are_no_rows(path, groups):
    x, g = groups([10, 11], 200, apart=0.3)
    (fit := qda(x, g, pca=3)).save(path)
    assert closest_recovery(path, x) > 0.3
    assert_predicts_alike(path, fit, x)


@pytest.mark.filterwarnings("ignore:group .* is empty")
@pytest.mark.parametrize("subset", ["g != 'top' & town != \"Bath\"", 'g != "top" & town != "Bath"', None])
def test_labels_of_rows_that_were_not_fitted(path, people, subset):
    people = people.astype({"g": "category", "town": "category"})
    subset = subset or (people.g != "top") & (people.town != "Bath")
    fit = lda("g ~ a + town + size", people, {"low": 0.3, "mid": 0.7, "top": 0}, subset=subset)
    fit.save(path, allow_rows=True)
    assert "top" not in path.read_text() and "Bath" not in path.read_text()
    assert_predicts_alike(path, fit, people[people.town != "Bath"])
    assert update(load(path), shrinkage=0.1).prior.tolist() == [0.3, 0.7]


def test_a_table_of_counts_gives_nobody_away(path):
    cells = pd.DataFrame({"g": list("aabb"), "smoker": ["no", "yes"] * 2, "n": [30, 5, 12, 20]})
    (fit := qda("g ~ smoker", cells, freq="n")).save(path)
    assert str(summary(load(path))) == str(summary(fit))


def test_a_file_has_estimates_only_of_the_columns_in_use(path, groups):
    x, g = groups([150, 150], 100)
    x = pd.DataFrame(x).add_prefix("x")
    (fit := lda(x, g, select=3)).save(path)
    assert max(max(matrix.shape) for matrix in matrices_in(json.loads(path.read_text()))) == 3
    assert_predicts_alike(path, fit, x[fit.selected])
    assert_predicts_alike(path, fit, x.to_numpy())
    with pytest.raises(PyldaError, match="all the formula's columns.*allow_rows=True"):
        update(load(path), select=4)
    fit.save(path, allow_rows=True)
    assert update(load(path), select=4).selected == update(fit, select=4).selected


def test_the_size_grows_as_the_estimates_do(path, groups):
    def size(sizes, p):
        lda(*groups(sizes, p), shrinkage=0.5).save(path)
        return path.stat().st_size

    assert size([40, 40], 500) < 1.05 * size([10, 10], 500) < 500 * 170
    assert size([4] * 400, 3) < 11 * size([4] * 40, 3)
