import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pylda import PyldaError, lda, qda

both = pytest.mark.parametrize("fn", [lda, qda])


@both
@pytest.mark.parametrize("method", ["moment", "mle"])
def test_it_is_uniform_for_new_members_of_small_groups(fn, method):
    rng, g = np.random.default_rng(0), np.repeat([0, 1], [6, 9])
    found = [
        fn(rng.normal(size=(15, 3)) + g[:, None], g, method=method).typicality(rng.normal(size=3)).iloc[0, 0]
        for _ in range(400)
    ]
    assert stats.kstest(found, "uniform").pvalue > 0.01


def test_one_variable_gives_the_t_prediction_interval(groups):
    x, g = groups([7, 12], 1)
    own = x[g == 0, 0]
    t = (2.5 - own.mean()) / (own.std(ddof=1) * np.sqrt(1 + 1 / 7))
    assert qda(x, g).typicality([2.5]).iloc[0, 0] == pytest.approx(2 * stats.t.sf(abs(t), 6))


@pytest.mark.filterwarnings("ignore::pylda.PyldaWarning")
@pytest.mark.parametrize(("fn", "marked"), [(lda, False), (lda, True), (qda, False)])
@pytest.mark.parametrize("method", ["moment", "mle"])
def test_fitted_rows_are_left_out(groups, fn, marked, method):
    x, g = groups([8, 9, 10], 3)
    x = np.column_stack([x, marked * (np.arange(27) == 2)])
    want = pd.concat([fn(np.delete(x, i, 0), np.delete(g, i), method=method).typicality(x[i]) for i in range(27)])
    np.testing.assert_allclose(fn(x, g, method=method).typicality(), want, atol=1e-9)
    data = pd.DataFrame(x, columns=list("abcd")).assign(g=g)
    np.testing.assert_allclose(fn("g ~ .", [data[:11], data[11:]], method=method).typicality(), want, atol=1e-9)


def test_it_is_refused_where_it_would_not_be_exact(iris):
    with pytest.raises(PyldaError, match="typicality is exact only"):
        lda("Species ~ .", iris, shrinkage=0.3).typicality()
