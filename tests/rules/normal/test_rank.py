"""Which directions count: faint ones that separate the groups do, and rounding does not."""

import numpy as np
import pandas as pd
import pytest

from pylda import PyldaWarning, fisher_rule, lda, lr_rule, predict, qda


def calls(n=200, unit=1.0, apart=200, seed=0):
    rng, g = np.random.default_rng(seed), np.arange(n) % 2
    start = 1.7e9 + rng.uniform(0, 3e7, n)
    return pd.DataFrame({"g": g, "start": start, "end": start + unit * rng.normal(100 + apart * g, 20)})


@pytest.mark.parametrize("fn", [lda, qda, fisher_rule, lr_rule])
@pytest.mark.parametrize("unit", [1, 1e-3])
@pytest.mark.parametrize("CV", [False, True])
def test_the_gap_between_two_timestamps_is_used(fn, unit, CV):
    data = calls(unit=unit, apart=50)
    want = fn("g ~ start + I(end - start)", data, CV=CV).posterior
    np.testing.assert_allclose(fn("g ~ start + end", data, CV=CV).posterior, want, atol=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_a_faint_direction_that_separates_nothing_is_dropped(seed):
    data = calls(apart=0, seed=seed)
    data[["start", "end"]] += 3e7 * data[["g"]].to_numpy()
    with pytest.warns(PyldaWarning, match="collinear: 'start', 'end'"):
        fit = lda("g ~ start + end", data)
    np.testing.assert_allclose(fit.posterior, lda("g ~ start", data).posterior, atol=1e-4)


def test_a_gap_that_is_fixed_in_each_group_decides():
    data = calls().round()
    data["end"] = data.start + 100 + 200 * data.g
    with pytest.warns(PyldaWarning, match="'start', 'end' separates groups perfectly"):
        fit = lda("g ~ start + end", data, CV=True)
    assert (fit.class_ == data.g).all() and (predict(fit, data + [0, 5e6, 5e6]).class_ == data.g).all()


@pytest.mark.parametrize("n", [60, 30_000])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("offset", [0, 1e3])
def test_rounding_is_no_dimension(groups, n, dtype, offset):
    x, g = groups([n, n, n], 3, apart=3)
    x = (x + offset).astype(dtype)
    with pytest.warns(PyldaWarning, match="collinear: '0', '1', '3'"):
        fit = lda(np.column_stack([x, x[:, 0] + x[:, 1]]), g, tol=0)
    np.testing.assert_allclose(fit.posterior, lda(x, g).posterior, atol=2e-3)


@pytest.mark.filterwarnings("ignore::pylda.PyldaWarning")
def test_leaving_out_the_only_row_of_a_level(groups):
    x, g = groups([30, 30, 30], 3)
    x = np.column_stack([x, np.eye(90)[:, :5]])
    prior = [1 / 3] * 3
    want = [predict(lda(np.delete(x, i, 0), np.delete(g, i), prior), x[i]).posterior for i in range(8)]
    np.testing.assert_allclose(lda(x, g, CV=True).posterior[:8], pd.concat(want), atol=1e-9)


@pytest.mark.parametrize("method", ["t", "mve"])
def test_robust_fits_use_the_gap_too(method):
    data = calls()
    assert (lda("g ~ start + end", data, method=method, seed=0).class_ == data.g).all()
