"""pca=, against scikit-learn's PCA followed by a plain fit."""

import numpy as np
import pytest
from sklearn.decomposition import PCA

from pylda import PyldaError, group_stats, lda, load, predict, qda, update


@pytest.mark.parametrize("rule", [lda, qda])
@pytest.mark.parametrize(
    ("p", "pca", "options"),
    [(8, 3, {}), (200, 5, {}), (8, 0.8, {}), (8, 1, {}), (8, 4, {"shrinkage": 0.3}), (8, 3, {"method": "t"})],
)
def test_it_is_the_fit_to_the_components(rule, p, pca, options, groups):
    x, g = groups([20, 30, 25], p, apart=0.4)
    fit, scores = rule(x, g, pca=pca, **options), PCA(pca, svd_solver="full").fit_transform(x)
    np.testing.assert_allclose(fit.posterior, rule(scores, g, **options).posterior, atol=1e-8)
    assert f"{scores.shape[1]} principal component" in str(fit) and fit.means.shape == (3, p)


def test_scaling_is_in_the_original_columns(iris, flowers):
    fit, components = lda("Species ~ .", iris, pca=2), PCA(2).fit(flowers[0])
    want = components.components_.T @ lda(components.transform(flowers[0]), iris.Species).scaling.to_numpy()
    np.testing.assert_allclose(fit.scaling.abs(), np.abs(want))
    np.testing.assert_allclose(fit.means, iris.groupby("Species", observed=True).mean())
    assert qda("Species ~ .", iris, pca=2).scaling["setosa"].shape == (4, 2)


@pytest.mark.parametrize("rule", [lda, qda])
def test_each_refit_finds_the_components_again(rule, groups):
    x, g = groups([10, 10], 30, apart=0.3)
    want = []
    for i in range(20):
        others = PCA(3, svd_solver="full").fit(np.delete(x, i, 0))
        fit = rule(others.transform(np.delete(x, i, 0)), np.delete(g, i), "equal")
        want.append(fit.predict(others.transform(x[[i]])).posterior)
    np.testing.assert_allclose(rule(x, g, pca=3, CV=True).posterior, np.vstack(want), atol=1e-8)


@pytest.mark.parametrize("rule", [lda, qda])
def test_every_form_of_the_data_gives_one_fit(rule, iris, tmp_path):
    fit = rule("Species ~ .", iris, pca=2)
    fit.save(tmp_path / "fit.json")
    others = [
        rule("Species ~ .", [iris[:70], iris[70:]], pca=2),
        rule(group_stats("Species ~ .", iris), pca=2),
        update(rule("Species ~ .", iris), pca=2),
        load(tmp_path / "fit.json"),
    ]
    for other in others:
        np.testing.assert_allclose(predict(other, iris).posterior, fit.posterior, atol=1e-10)
    assert update(fit, shrinkage="auto").tuning is not None


@pytest.mark.parametrize("pca", [0, 1.0, 2.5, -1, True, "all", 5])
def test_a_bad_number_is_refused(pca, iris):
    with pytest.raises(PyldaError, match="pca"):
        lda("Species ~ .", iris, pca=pca)


@pytest.mark.parametrize("rule", [lda, qda])
@pytest.mark.parametrize(
    ("pca", "options"), [(0.7, {}), (6, {}), (3, {"shrinkage": 0.3}), (2, {"weights": np.linspace(1, 4, 26)})]
)
def test_leave_one_out_in_closed_form_equals_refits(rule, pca, options, groups):
    x, g = groups([12, 14], 6)
    fit = rule(x, g, pca=pca, CV=True, **options)
    want = [update(fit, subset=np.arange(26) != i, CV=False).predict(x[[i]], fit.prior).posterior for i in range(26)]
    np.testing.assert_allclose(fit.posterior, np.vstack(want), atol=1e-8)


def test_leave_one_out_of_chunks_and_of_a_row_that_alone_has_a_direction(iris):
    iris["rare"] = 30.0 * (iris.index == 70)
    fit = lda("Species ~ .", iris, pca=5, CV=True)
    np.testing.assert_allclose(fit.posterior, update(fit, pca=None).posterior, atol=1e-8)
    chunked = lda("Species ~ .", [iris[:60], iris[60:]], pca=5, CV=True)
    np.testing.assert_allclose(chunked.posterior, fit.posterior, atol=1e-8)


@pytest.mark.parametrize(("kind", "offset"), [("float32", 0), ("float64", 1e6)])
def test_rounding_is_no_component(kind, offset, groups):
    x, g = groups([20, 20], 3)
    with pytest.raises(PyldaError, match="only 3 principal components"):
        lda(np.column_stack([x, x.sum(axis=1) + offset]).astype(kind), g, pca=4)


def test_rows_with_gaps_are_tempered_like_the_others():
    x, g = np.random.default_rng(0).normal(size=(30, 400)), np.arange(30) % 2
    fit = lda(x, g, select=8, pca=3)
    new = np.vstack([x[:5], np.where(np.arange(400) == fit.selected[0], np.nan, x[0])])
    assert fit.model.tempering < 0.9
    np.testing.assert_allclose(predict(fit, new, na_action="use").posterior[:5], fit.posterior[:5], atol=1e-8)
