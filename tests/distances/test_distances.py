import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import hilbert, sqrtm
from scipy.spatial.distance import cdist, pdist

from pylda import PyldaError, PyldaWarning, dataset, lda, mahalanobis, qda, whiten

R = json.loads((Path(__file__).parents[1] / "reference" / "distances.json").read_text())
IRIS = dataset("iris")
X = IRIS.iloc[:, :4]
SETOSA = X[:50]
POOLED = sum(X[start : start + 50].cov() for start in (0, 50, 100)) / 3


def test_equals_r():
    assert_allclose(mahalanobis(X), R["iris"], rtol=1e-11)
    assert_allclose(mahalanobis(X, SETOSA.mean(), SETOSA.cov()), R["setosa"], rtol=1e-11)
    assert_allclose(mahalanobis(X, SETOSA.mean(), POOLED, inverted=True), R["inverted"], rtol=1e-11)
    assert_allclose(mahalanobis(X, False, X.cov()), R["uncentred"], rtol=1e-11)


def test_whatever_r_inverts_keeps_every_axis():
    close = X.assign(total=X.iloc[:, 0] + X.iloc[:, 1] + 1e-5 * np.sin(np.arange(1, 151)))
    assert_allclose(mahalanobis(close), R["close"], rtol=1e-4)
    assert_allclose(mahalanobis(close, close.mean(), close.cov()), R["close"], rtol=1e-4)
    assert_allclose(mahalanobis(np.eye(8), 0, hilbert(8)), R["hilbert"], rtol=1e-5)


def test_equals_cdist_over_several_blocks():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40_000, 12)) @ rng.normal(size=(12, 12))
    expected = cdist(x, x.mean(axis=0)[None], "mahalanobis", VI=np.linalg.inv(np.cov(x.T)))[:, 0] ** 2
    assert_allclose(mahalanobis(x), expected, rtol=1e-8)


CASE = dict(zip(X.columns, [6, 3, 4, 1], strict=True))


@pytest.mark.parametrize("case", [[6, 3, 4, 1], np.array([[6, 3, 4, 1]]), CASE, pd.Series(CASE)[::-1]])
def test_one_case(case):
    assert_allclose(mahalanobis(case, X.mean(), X.cov()), R["one_case"])


def test_a_row_of_a_frame_keeps_its_label():
    assert mahalanobis(X.loc[7], X.mean(), X.cov()).to_dict() == pytest.approx({7: R["iris"][7]})


def test_a_vector_is_otherwise_one_variable():
    v = X.iloc[:, 0]
    assert_allclose(mahalanobis(v), (v - v.mean()) ** 2 / v.var())
    assert_allclose(mahalanobis(v.tolist(), 5, 4), (v - 5) ** 2 / 4)


def test_labels_are_matched_by_name():
    center, cov = SETOSA.mean(), SETOSA.cov()
    for arguments in [
        (X, center[::-1], cov.iloc[[2, 0, 1, 3], [3, 1, 0, 2]]),
        (X, center[::-1].to_dict(), cov.to_numpy()),
        (X, center.to_frame().T, cov.iloc[::-1, ::-1].reset_index(drop=True)),
        (X.to_numpy(), center[::-1], cov),
        (pl.from_pandas(X.iloc[:, ::-1]), center, cov),
    ]:
        assert_allclose(mahalanobis(*arguments), R["setosa"])


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.filterwarnings("ignore:.*constant")
def test_a_singular_covariance_gets_a_pseudo_inverse_free_of_units(given):
    redundant = X.assign(total=X.sum(axis=1), constant=0.1)
    off_the_plane = redundant.mean() + [0, 0, 0, 0, 1, 0]
    found = []
    for units in (1, np.array([1e-8, 1, 5280, 1e9, 0.01, 3])):
        x = redundant * units
        assert_allclose(mahalanobis(x, cov=x.cov() if given else None), R["iris"], rtol=1e-8)
        found.append(mahalanobis(x, off_the_plane * units, x.cov() if given else None))
    assert_allclose(*found, rtol=1e-8)


def test_a_dependence_is_found_far_from_the_origin():
    x = X + 1e9
    assert_allclose(mahalanobis(x.assign(total=x.sum(axis=1))), R["iris"], rtol=1e-4)


def test_more_columns_than_rows():
    x = np.random.default_rng(0).normal(size=(6, 5000))
    with pytest.warns(PyldaWarning, match="equally far"):
        assert_allclose(mahalanobis(x), 25 / 6)
    assert_allclose(pdist(whiten(x)), np.sqrt(10))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("given", [False, True])
def test_a_constant_column_is_left_out_by_name(dtype, given):
    x = X.assign(blank=0.1).astype(dtype)
    for function in (mahalanobis, whiten):
        with pytest.warns(PyldaWarning, match="^'blank' is constant"):
            found = function(x, cov=x.cov() if given else None)
        assert_allclose(found if function is mahalanobis else found[X.columns], function(X), rtol=1e-4, atol=1e-4)
    with pytest.warns(PyldaWarning, match="'blank'"):
        assert not mahalanobis(x[["blank"]]).any()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("p", [3, 12, 40])
def test_rank_is_judged_at_the_precision_of_the_data_and_of_cov(p, seed):
    shares = np.random.default_rng(seed).dirichlet(np.full(p, 4), 300)
    x, expected = shares.astype("float32"), mahalanobis(shares[:, 1:])
    for cov in (None, np.cov(x.T), np.cov(x.T, dtype="float32"), np.cov(shares.T).astype("float32")):
        assert_allclose(mahalanobis(x, cov=cov), expected, rtol=1e-3)
    assert_allclose(mahalanobis(shares, cov=np.cov(x.T, dtype="float32")), expected, rtol=1e-3)


@pytest.mark.parametrize(("dtype", "noise"), [("float64", 1e-5), ("float32", 3e-2)])
def test_numpys_inverse_is_symmetric_enough(dtype, noise):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 3)) @ rng.normal(size=(3, 20)) + noise * rng.normal(size=(300, 20))
    inverse = np.linalg.inv(np.cov(x.T).astype(dtype))
    assert_allclose(mahalanobis(x, cov=inverse, inverted=True), mahalanobis(x), rtol=1e-2)


def test_integer_labels_are_names_too():
    x = pd.DataFrame(X.to_numpy())
    mixed = x[[2, 3, 0, 1]]
    for rows in (x, mixed):
        for center in (x.mean(), mixed.mean()):
            for cov in (x.cov(), mixed.cov(), mixed.cov().sort_index(), x.cov().iloc[::-1]):
                assert_allclose(mahalanobis(rows, center, cov), R["iris"])
                assert_allclose(mahalanobis(rows.loc[7], center, cov), R["iris"][7])
    assert_allclose(mahalanobis(mixed, mixed.mean().to_numpy(), mixed.cov().to_numpy()), R["iris"])


def test_a_missing_value_costs_only_its_row():
    x = X.set_axis([f"f{i % 70}" for i in range(150)]).astype("Float64")
    x.iloc[3, 1] = None
    before, found = x.copy(), mahalanobis(x)
    assert found.index.equals(x.index)
    assert np.flatnonzero(found.isna()).tolist() == [3]
    assert_allclose(found.dropna(), mahalanobis(X.drop(3)))
    assert_allclose(whiten(x).dropna(), whiten(X.drop(3)))
    pd.testing.assert_frame_equal(x, before)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": IRIS}, "Species"),
        ({"x": X.assign(big=np.inf)}, "infinite.*'big'"),
        ({"x": X.assign(empty=np.nan)}, "missing values in 'empty'"),
        ({"x": X[:1]}, "at least 2"),
        ({"center": [1, 2, 3]}, "center has 3"),
        ({"center": X.mean()[:3]}, "'Petal.Width' is not a column of center"),
        ({"center": [1, 2, 3, np.nan]}, "center has missing"),
        ({"center": X}, "one point"),
        ({"center": True}, "center must be a point"),
        ({"cov": np.eye(3)}, "4 x 4"),
        ({"cov": X.add_prefix("my").cov()}, "variables of cov"),
        ({"cov": X.cov().add_prefix("my")}, "rows of cov"),
        ({"cov": np.full((4, 4), np.nan)}, "cov has missing"),
        ({"cov": np.triu(X.cov())}, "not symmetric"),
        ({"cov": np.diag([1e12, 1, 1, -1e-12])}, "not positive"),
        ({"cov": 2 - np.eye(4), "inverted": True}, "not positive"),
        ({"cov": 1 - np.eye(4)}, "not positive"),
        ({"inverted": True}, "no cov"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(PyldaError, match=message):
        mahalanobis(**{"x": X} | arguments)


def test_whiten():
    z = whiten(X)
    assert z.columns.equals(X.columns)
    assert_allclose(z, ((X - X.mean()) / X.std()) @ np.linalg.inv(sqrtm(X.corr())), atol=1e-11)
    assert_allclose(pdist(z), pdist(X, "mahalanobis", VI=np.linalg.inv(X.cov())), atol=1e-11)
    assert_allclose(whiten(X * [1e-6, 1, 7, 1e6] + [0, 0, 3, 0]), z, atol=1e-11)
    assert_allclose(whiten(X[:3], X.mean(), X.cov()), z[:3], atol=1e-11)
    assert_allclose(pdist(whiten(X.assign(total=X.sum(axis=1)))), pdist(z), atol=1e-11)


@pytest.mark.parametrize("fitter", [lda, qda])
def test_a_fits_distances_equal_r_and_cdist(fitter):
    fit, name = fitter("Species ~ .", IRIS), fitter.__name__
    assert_allclose(fit.distances(squared=True), R[name], rtol=1e-10)
    assert_allclose(fit.group_distances(squared=True), R[f"{name}_groups"], atol=1e-10)
    new = (X[::7] + 0.3).iloc[:, ::-1]
    inverse = np.linalg.inv(POOLED if fitter is lda else SETOSA.cov())
    assert fit.distances(new).index.equals(new.index)
    assert_allclose(fit.distances(new)[["setosa"]], cdist(new[X.columns], [SETOSA.mean()], "mahalanobis", VI=inverse))
    assert_allclose(fit.group_distances() ** 2, fit.group_distances(squared=True))


def test_whitened_columns_keep_their_names_as_text():
    assert "<b>" not in whiten({"<b>": [1, 2, 4], "y": [3, 1, 2]}).to_markdown()
