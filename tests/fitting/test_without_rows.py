import pickle

import numpy as np
import pytest

from pylda import PyldaError, error_rate, kernel_rule, lda, predict, qda, summary, update
from pylda.sklearn import LDAClassifier, QDAClassifier

both = pytest.mark.parametrize("fn", [lda, qda])


@both
def test_it_prints_predicts_and_summarises(iris, fn):
    whole, bare = fn("Species ~ .", iris), fn("Species ~ .", iris, keep_rows=False)
    assert str(bare).splitlines()[2:] == str(whole).splitlines()[2:]
    assert predict(bare, iris).posterior.equals(predict(whole, iris).posterior)
    np.testing.assert_allclose(summary(bare).manova, summary(whole).manova)
    assert "keep_rows=False" in str(summary(bare))
    changed = {"prior": [0.2, 0.3, 0.5], "shrinkage": 0.2}
    np.testing.assert_allclose(
        predict(update(bare, **changed), iris).posterior, update(whole, **changed).posterior, atol=1e-12
    )


def test_qda_keeps_rs_signs(iris):
    whole, bare = qda("Species ~ .", iris), qda("Species ~ .", iris, keep_rows=False)
    assert all(bare.scaling[level].equals(whole.scaling[level]) for level in whole.lev)


@pytest.mark.parametrize(
    "use",
    [
        lambda fit: fit.class_,
        predict,
        error_rate,
        lambda fit: update(fit, ". ~ . - Petal.Width"),
        lambda fit: update(fit, CV=True),
    ],
)
def test_what_needs_rows_says_so(iris, use):
    with pytest.raises(PyldaError, match="keep_rows=False"):
        use(lda("Species ~ .", iris, keep_rows=False))


def test_a_rule_made_of_rows_cannot_drop_them(iris):
    with pytest.raises(PyldaError, match="kernel_rule needs the rows"):
        update(kernel_rule("Species ~ .", iris), keep_rows=False)


@pytest.mark.parametrize("n", [500, 50_000])
@pytest.mark.parametrize("make", [LDAClassifier().fit, QDAClassifier().fit, lambda x, g: lda(x, g, keep_rows=False)])
def test_a_pickle_does_not_grow_with_the_rows(groups, make, n):
    assert len(pickle.dumps(make(*groups([n, n], 5)))) < 8000
