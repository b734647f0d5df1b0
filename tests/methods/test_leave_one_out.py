"""CV=True against literal refits."""

import numpy as np
import pytest

from pylda import PyldaError, PyldaWarning, lda, predict, qda

pytestmark = pytest.mark.filterwarnings("ignore:variables are collinear")


def refits(fn, x, g, **options):
    """Posteriors from one new fit for each row, without the columns that are then constant."""
    g = np.asarray(g)
    prior = options.pop("prior", np.unique(g, return_counts=True)[1] / len(g))
    rows = []
    for i in range(len(x)):
        rest, labels = np.delete(x, i, axis=0), np.delete(g, i)
        varies = np.ptp(rest, axis=0) > 0
        fit = fn(rest[:, varies], labels, prior=prior, **options)
        rows.append(predict(fit, x[[i]][:, varies]).posterior.iloc[0])
    return np.array(rows)


def agree(fn, x, g, **options):
    fit, want = fn(x, g, CV=True, **options), refits(fn, x, g, **options)
    np.testing.assert_allclose(fit.posterior, want, atol=1e-7)
    assert (fit.class_.cat.codes == want.argmax(axis=1)).all()
    return fit


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("fn", [lda, qda])
def test_random_samples(groups, fn, seed):
    rng = np.random.default_rng(seed)
    k, p = rng.integers(2, 5), rng.integers(1, 5)
    x, g = groups(rng.integers(p + 2 if fn is qda else 2, 14, k) + (np.arange(k) == 0) * 4, p, seed)
    x = x * 10.0 ** rng.integers(-6, 6, p)
    agree(fn, x, g, method=["moment", "mle"][seed % 2], prior=rng.dirichlet(np.ones(k)))


@pytest.mark.parametrize("p", [11, 12, 13, 14, 40])
def test_as_many_variables_as_rows_or_more(groups, p):
    agree(lda, *groups([5, 5, 6], p, seed=p))


def test_duplicated_rows_in_wide_data(groups):
    x, g = groups([4, 5], 15)
    agree(lda, np.vstack([x, x[:3]]), np.append(g, g[:3]))


@pytest.mark.parametrize("value", [51, 5.1e4, 5.1e7])
@pytest.mark.parametrize("fn", [lda, qda])
def test_a_gross_outlier(flowers, fn, value):
    x, g = flowers[0][::3], flowers[1][::3]
    x[0, 0] = value
    agree(fn, x, g)


def test_a_column_that_marks_one_row(flowers):
    x, g = flowers
    fit = agree(lda, np.column_stack([x, np.arange(150) == 70]), g)
    np.testing.assert_allclose(fit.posterior.iloc[70], [0, 0.177, 0.823], atol=5e-4)


def test_collinear_columns(groups):
    x, g = groups([8, 9, 7], 3)
    agree(lda, np.column_stack([x, x[:, 0] - 2 * x[:, 1]]), g)


@pytest.mark.parametrize("options", [{}, {"method": "mle"}, {"shrinkage": 0.3}])
def test_a_group_of_one(groups, options):
    x, g = groups([9, 8, 1], 2)
    alone = np.flatnonzero(g == 2)[0]
    with pytest.warns(PyldaWarning, match="'2' has one row"):
        fit = lda(x, g, CV=True, **options)
    others = predict(lda(x[g < 2], g[g < 2], **options), x[[alone]]).posterior.iloc[0]
    np.testing.assert_allclose(fit.posterior.iloc[alone], [*others, 0], atol=1e-12)
    row = np.flatnonzero(g == 0)[0]
    refit = lda(np.delete(x, row, 0), np.delete(g, row), prior=fit.prior, **options)
    np.testing.assert_allclose(fit.posterior.iloc[row], predict(refit, x[[row]]).posterior.iloc[0], atol=1e-12)


@pytest.mark.parametrize("shrinkage", [0.3, 1])
@pytest.mark.parametrize("p", [1, 4, 12, 40])
@pytest.mark.parametrize("fn", [lda, qda])
def test_shrinkage_is_honest(groups, fn, p, shrinkage):
    agree(fn, *groups([7, 10, 5], p, apart=0.5), shrinkage=shrinkage)


@pytest.mark.parametrize("fn", [lda, qda])
def test_robust_fits(groups, fn):
    agree(fn, *groups([9, 10], 2), method="t")


def test_refits_are_limited(groups):
    with pytest.raises(PyldaError, match="limit is 5,000"):
        lda(*groups([3000, 3000], 2), method="t", CV=True)


def test_qda_with_a_group_of_p_plus_one(groups):
    x, g = groups([10, 4], 3)
    assert qda(x, g).N == 14
    with pytest.raises(PyldaError, match="needs 5 rows in each group, and '1' has fewer"):
        qda(x, g, CV=True)


def test_qda_when_one_row_holds_up_the_rank(groups):
    x, g = groups([10, 10], 3)
    x[np.flatnonzero(g == 1)[1:], 2] = 0
    with pytest.raises(PyldaError, match="with one row left out, group '1' is rank deficient"):
        qda(x, g, CV=True)


@pytest.mark.parametrize("fn", [lda, qda])
def test_a_cv_fit_still_predicts(iris, fn):
    plain, cv = fn("Species ~ .", iris), fn("Species ~ .", iris, CV=True)
    assert predict(cv).posterior.equals(predict(plain, iris).posterior)
    assert predict(plain, method="looCV").posterior.equals(cv.posterior)
    assert not np.allclose(cv.posterior, plain.posterior, atol=1e-3)
    with pytest.raises(PyldaError, match="takes no newdata"):
        predict(plain, iris, method="looCV")


@pytest.mark.parametrize("fn", [lda, qda])
def test_rows_of_later_blocks(groups, fn):
    x, g = groups([30_000, 20_000], 12, apart=0.3)
    x[-1, 0] = 1e7
    fit = fn(x, g, CV=True)
    for row in (0, 31_234, 49_999):
        refit = fn(np.delete(x, row, 0), np.delete(g, row), prior=fit.prior)
        np.testing.assert_allclose(fit.posterior.iloc[row], predict(refit, x[[row]]).posterior.iloc[0], atol=1e-9)
