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
