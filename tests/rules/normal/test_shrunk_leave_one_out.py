"""CV=True with a fixed shrinkage equals refits, and does without them."""

import numpy as np
import pytest

from pylda import lda, qda
from pylda.methods import refits as resampling
from pylda.rules.normal import shrinkage


def agree(fn, x, g, rows, weights=None, **options):
    found = fn(x, g, "equal", CV=True, weights=weights, **options).posterior.to_numpy()
    for i in rows:
        others = None if weights is None else np.delete(weights, i)
        refit = fn(np.delete(x, i, 0), np.delete(g, i), "equal", weights=others, **options)
        np.testing.assert_allclose(found[i], refit.predict(x[[i]]).posterior.iloc[0], rtol=1e-7, atol=1e-200)


@pytest.fixture
def no_refits(monkeypatch):
    monkeypatch.setattr(resampling, "without_one_case", None)


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("fn", [lda, qda])
@pytest.mark.parametrize("amount", [0.001, 0.3, 1])
@pytest.mark.parametrize("p", [1, 12, 35, 150])
def test_any_width(groups, fn, amount, p):
    x, g = groups([9, 14, 7], p, apart=0.1)
    x[0, 0] += 30  # an outlier, which holds most of its column's variance
    agree(fn, x + 1e4, g, range(5), shrinkage=amount)


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("fn", [lda, qda])
@pytest.mark.parametrize("p", [5, 80])
def test_weights_and_mle(groups, fn, p):
    x, g = groups([9, 14, 7], p, apart=0.1)
    agree(fn, x, g, range(5), np.random.default_rng(1).uniform(1, 9, 30), shrinkage=0.4, method="mle")


@pytest.mark.usefixtures("no_refits")
def test_columns_that_are_constant_in_one_group(groups):
    x, g = groups([9, 14, 7], 6, apart=0.1)
    x[g == 0, :2] = 0.3
    x[g == 2] = 0.1
    agree(qda, x, g, range(30), shrinkage=0.5)


@pytest.mark.filterwarnings("ignore::pylda.PyldaWarning")
@pytest.mark.parametrize("fn", [lda, qda])
def test_a_column_that_only_one_row_moves(groups, fn):
    x, g = groups([9, 14], 30, apart=0.1)
    x[1:, 0] = 0
    agree(fn, x, g, range(3), shrinkage=0.5)


def test_large_groups_factor_nothing(groups, monkeypatch):
    monkeypatch.setattr(shrinkage._Shrunk, "_by_factoring", None)
    agree(qda, *groups([9000, 9000], 6, apart=0.2), range(3), shrinkage=0.2)


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::pylda.PyldaWarning")
def test_rows_that_settle_at_different_rounds():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = np.vstack([np.eye(2), np.eye(2), rng.random((16, 2)) > 0.85])
        agree(lda, x, np.arange(20) % 3, range(2), shrinkage=0.2)
