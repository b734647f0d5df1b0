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


NOT_ORDINARY = [
    {"shrinkage": 0.3},
    {"shrinkage": "auto"},
    {"method": "t"},
    {"pca": 2},
    {"weights": np.resize([1, 4], 600)},
]


@pytest.mark.parametrize("fn", [lda, qda])
@pytest.mark.parametrize("options", NOT_ORDINARY, ids=lambda options: str(*options))
def test_ranks_are_uniform_where_the_groups_are_not_normal(fn, options):
    rng, g = np.random.default_rng(1), np.arange(4600) % 2
    x = rng.standard_t(4, (4600, 4)) * (1 + g[:, None]) + g[:, None]
    fit = fn(x[:600], g[:600], **options)
    for found, own in (fit.typicality(x[600:]), g[600:]), (fit.typicality(), g[:600]):
        members = found.to_numpy()[np.arange(len(own)), own]
        for level in 0.05, 0.5:  # within three standard errors of 600 reference rows
            assert (members < level).mean() == pytest.approx(level, abs=3 * np.sqrt(level * (1 - level) / 600))
    assert fit.typicality([[300.0] * 4]).to_numpy().max() < 1e-6


def test_ranks_need_the_rows(iris):
    with pytest.raises(PyldaError, match="typicality.*keep_rows=False"):
        lda("Species ~ .", iris, shrinkage=0.3, keep_rows=False).typicality(iris)


@pytest.mark.parametrize(("p", "options"), [(600, {"select": 12, "shrinkage": 0.9}), (20, {"select": 4})])
def test_new_members_are_typical_in_columns_that_were_chosen_by_luck(p, options):
    rng, g, turned_away = np.random.default_rng(0), np.arange(24) % 2, []
    for _ in range(20):
        found = lda(rng.normal(size=(24, p)), g, **options).typicality(rng.normal(size=(100, p)))
        turned_away.append((found < 0.05).mean(axis=None))
    assert np.mean(turned_away) < 0.08
