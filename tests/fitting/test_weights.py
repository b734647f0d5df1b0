"""Frequencies equal repeated rows, and leave-one-out under weights equals refits."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from pylda import PyldaError, fisher_rule, kernel_rule, lda, lr_rule, predict, qda, update

WEIGHTED = {
    "lda": lda,
    "lda mle": partial(lda, method="mle"),
    "lda shrunk": partial(lda, shrinkage=0.3),
    "lda select": partial(lda, select=2),
    "qda": qda,
    "qda mle": partial(qda, method="mle"),
    "qda shrunk": partial(qda, shrinkage=0.3),
    "fisher": fisher_rule,
}
COUNTED = WEIGHTED | {
    "lda t": partial(lda, method="t"),
    "qda t": partial(qda, method="t"),
    "lr": lr_rule,
    "lr separate": partial(lr_rule, covariance="separate"),
    "kernel": kernel_rule,
}
pytestmark = pytest.mark.filterwarnings("ignore::pylda.PyldaWarning")


def each(rules):
    return pytest.mark.parametrize("fn", rules.values(), ids=rules)


@pytest.fixture
def data(groups):
    x, g = groups([9, 12, 10], 3)
    rng = np.random.default_rng(1)
    return pd.DataFrame(x, columns=list("abc")).assign(g=g, n=rng.integers(1, 4, 31), w=rng.gamma(2, size=31))


@each(COUNTED)
@pytest.mark.parametrize("CV", [False, True])
def test_frequencies_equal_repeated_rows(data, fn, CV):
    got, want = (
        fn("g ~ a + b + c", data, freq="n", CV=CV),
        fn("g ~ a + b + c", data.loc[data.index.repeat(data.n)], CV=CV),
    )
    assert got.counts.equals(want.counts)
    np.testing.assert_allclose(got.posterior, want.posterior.groupby(level=0).first(), atol=1e-9)


@pytest.mark.parametrize("fn", [lda, qda])
def test_frequencies_give_the_same_printout_and_typicality(data, fn):
    got, want = fn("g ~ a + b + c", data, freq="n"), fn("g ~ a + b + c", data.loc[data.index.repeat(data.n)])
    assert str(got).splitlines()[2:] == str(want).splitlines()[2:]
    np.testing.assert_allclose(got.typicality(), want.typicality().groupby(level=0).first(), atol=1e-9)
    if fn is qda:
        np.testing.assert_allclose(got.scaling[0], want.scaling[0], atol=1e-9)


@each(WEIGHTED)
def test_the_scale_of_weights_does_not_matter(data, fn):
    fit = fn("g ~ a + b + c", data, weights="w", CV=True)
    assert fit.N == 31
    np.testing.assert_allclose(update(fit, weights=data.w * 1e6).posterior, fit.posterior, atol=1e-9)
    np.testing.assert_allclose(
        update(fit, weights=[0.01] * 31).posterior, update(fit, weights=None).posterior, atol=1e-9
    )


def test_weighted_estimates(data):
    x, fit = data[list("abc")], qda("g ~ a + b + c", data, weights="w")
    np.testing.assert_allclose(fit.prior, data.groupby("g").w.sum() / data.w.sum())
    own = data.g == 0
    np.testing.assert_allclose(fit.means.loc[0], np.average(x[own], 0, data.w[own]))
    assert fit.ldet[0] == pytest.approx(np.linalg.slogdet(np.cov(x[own].T, aweights=data.w[own], ddof=0) * 9 / 8)[1])


@each(WEIGHTED)
def test_leave_one_out_drops_the_weighted_row(data, fn):
    prior = {} if fn is fisher_rule else {"prior": [0.2, 0.3, 0.5]}
    fit = partial(fn, "g ~ a + b + c", weights="w", **prior)
    want = pd.concat([predict(fit(data.drop(i)), data.loc[[i]]).posterior for i in data.index])
    np.testing.assert_allclose(fit(data, CV=True).posterior, want, atol=1e-8)


@pytest.mark.parametrize("fn", [lda, qda, partial(lda, shrinkage=0.3), partial(qda, select=2)])
@pytest.mark.parametrize("weighting", [{"freq": "n"}, {"weights": "w"}])
def test_chunks(data, fn, weighting):
    want = fn("g ~ a + b + c", data, CV=True, **weighting).posterior
    np.testing.assert_allclose(
        fn("g ~ a + b + c", [data[:10], data[10:]], CV=True, **weighting).posterior, want, atol=1e-9
    )


@pytest.mark.parametrize("fn", [kernel_rule, lr_rule, partial(lda, method="t"), partial(qda, method="mve")])
def test_a_rule_that_cannot_honour_weights_refuses_them(data, fn):
    with pytest.raises(PyldaError, match="cannot use weights"):
        fn("g ~ a + b + c", data, weights="w")
