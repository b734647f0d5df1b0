"""Summary statistics give what their rows give, however they are typed."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy.stats import norm

from pylda import (
    GroupStats,
    PyldaError,
    PyldaWarning,
    box_m,
    dataset,
    error_rate,
    greedy_wilks,
    group_stats,
    lda,
    partimat,
    qda,
    stepwise,
    summary,
    update,
)

IRIS = dataset("iris").iloc[15:140]
X, G = IRIS.iloc[:, :4], IRIS.Species
BY = X.groupby(G, observed=True)
MEANS, COUNTS, COVS = BY.mean(), BY.size(), {group: rows.cov() for group, rows in BY}
POOLED = sum((COUNTS[group] - 1) * cov for group, cov in COVS.items()) / (len(X) - 3)
AB, S = {"a": [3, 6], "b": [5, 8]}, [[1, 0.5], [0.5, 2]]


def random_groups(seed):
    rng = np.random.default_rng(seed)
    p, groups = rng.integers(1, 6), rng.integers(2, 5)
    g = np.repeat(np.arange(groups), rng.integers(10, 30, groups))
    x = (rng.normal(size=(len(g), p)) + rng.normal(size=(groups, p))[g]) @ rng.normal(size=(p, p))
    return pd.DataFrame(x * 10.0 ** rng.integers(-4, 5, p)).add_prefix("x"), g


def test_fields_are_those_of_pandas():
    for found in (group_stats("Species ~ .", IRIS), group_stats(lda(X, G)), GroupStats(MEANS, COVS, COUNTS)):
        for field, expected in [
            ("means", MEANS),
            ("sd", BY.std()),
            ("counts", COUNTS),
            ("pooled", POOLED),
            ("total", X.cov()),
            ("total_correlation", X.corr()),
            ("between_correlation", BY.transform("mean").corr()),
            ("pooled_correlation", (X - BY.transform("mean")).corr()),
            ("between", BY.transform("mean").cov(ddof=0) * 3 / 2),
            ("total_standardized_means", (MEANS - X.mean()) / X.std()),
            ("pooled_standardized_means", (MEANS - X.mean()) / np.sqrt(np.diag(POOLED))),
        ]:
            assert_allclose(found[field], expected, err_msg=field)
            assert found[field].index.tolist() == expected.index.tolist()
        assert_allclose(found.cov["virginica"], COVS["virginica"])
        assert_allclose(found.correlation["setosa"], X[G == "setosa"].corr())
        assert_allclose(found.overall["mean"], X.mean())
        assert_allclose(found.overall.r_squared, BY.transform("mean").var() / X.var())


@pytest.mark.parametrize("seed", range(8))
def test_statistics_equal_their_rows(seed):
    x, g = random_groups(seed)
    by = x.groupby(g)
    for found in (GroupStats(by.mean(), by.cov(), by.size()), group_stats(x, g)):
        for learn in (lda, qda):
            for options in ({}, {"prior": "equal"}, {"method": "mle"}, {"shrinkage": 0.2}, {"select": 1}):
                fit, whole = learn(found, **options), learn(x, g, **options)
                assert_allclose(fit.predict(x).posterior, whole.posterior, atol=1e-7)
            fit, whole = learn(found), learn(x, g)
            assert_allclose(fit.distances(x), whole.distances(), rtol=1e-6)
            assert_allclose(fit.typicality(x), whole.typicality(x), atol=1e-7)
            assert_allclose(
                fit.predict(x, method="geisser").posterior, whole.predict(method="geisser").posterior, atol=1e-7
            )
            for field in ("manova", "canonical", "pairwise", "univariate", "generalized_distances"):
                assert_allclose(summary(fit)[field], summary(whole)[field], rtol=1e-5, atol=1e-12)
        assert_allclose(lda(found).scaling.abs(), lda(x, g).scaling.abs(), rtol=1e-5)
        assert pytest.approx(box_m(x, g).M, rel=1e-6) == box_m(found).M
        for select in (greedy_wilks, stepwise):
            pd.testing.assert_frame_equal(select(found).steps, select(x, g).steps, rtol=1e-5)


def test_from_chunks_terms_and_fits_without_rows():
    formula = "Species ~ log(Petal.Width) + poly(Sepal.Width, 2)"
    found = group_stats(formula, [IRIS[:50], IRIS[50:]])
    assert_allclose(qda(found).predict(IRIS).posterior, qda(formula, IRIS).posterior, atol=1e-9)
    assert greedy_wilks(found).formula == greedy_wilks(formula, IRIS).formula
    bare = group_stats(lda(X, G, keep_rows=False))
    assert bare.cov is None and bare.sd is None
    assert_allclose(bare.pooled, POOLED)
    assert group_stats(lda(X, G, select=1)).means.columns.tolist() == ["Petal.Length"]


def test_it_holds_no_rows_and_keeps_constant_columns_and_single_rows():
    assert len(pickle.dumps(group_stats(np.tile(X, (20, 1)), np.tile(G, 20)))) < 3000
    found = group_stats(X.assign(one=1.0).iloc[:86], G.iloc[:86])
    assert found.sd.one.iloc[0] == 0 and found.sd.loc["virginica"].isna().all() and "NaN" in str(found)
    with pytest.warns(PyldaWarning, match="'one' is constant"):
        assert len(lda(found).scaling) == 4


LOWER = np.tril(POOLED)
BLANK = np.where(np.tri(4) > 0, POOLED, np.nan)
BACKWARDS = POOLED.iloc[::-1, ::-1]


@pytest.mark.parametrize(
    "cov",
    [
        POOLED.to_numpy().tolist(),
        LOWER,
        LOWER.T,
        BLANK,
        BLANK.T,
        [row[: i + 1] for i, row in enumerate(LOWER.tolist())],
        [row[i:] for i, row in enumerate(POOLED.to_numpy())],
        [[None if np.isnan(cell) else cell for cell in row] for row in BLANK],
        BACKWARDS,
        POOLED.iloc[[2, 0, 3, 1]],
        BACKWARDS.where(np.tri(4) > 0),
        BACKWARDS.reset_index(drop=True),
        BACKWARDS.reset_index(),
        pl.from_pandas(BACKWARDS),
        dict.fromkeys(MEANS.index[::-1], BACKWARDS),
        [LOWER] * 3,
        np.array([POOLED] * 3),
    ],
)
def test_ways_to_type_a_matrix(cov):
    assert_allclose(GroupStats(MEANS, cov, COUNTS).pooled, POOLED)


@pytest.mark.parametrize(
    "means",
    [
        MEANS.reset_index(),
        pl.from_pandas(MEANS.reset_index()),
        {group: row.tolist() for group, row in MEANS.iterrows()},
        {group: row.to_numpy()[:, None] for group, row in MEANS.iterrows()},
        {group: row.iloc[:: -1 if group == "virginica" else 1].to_dict() for group, row in MEANS.iterrows()},
        MEANS.to_numpy(),
    ],
)
def test_ways_to_type_the_means(means):
    found = GroupStats(means, COVS, COUNTS.iloc[::-1])
    assert found.means.columns.tolist() == X.columns.tolist() and found.counts.to_dict() == COUNTS.to_dict()
    assert_allclose(lda(found).predict(X.iloc[:, ::-1]).posterior, lda(X, G).posterior, atol=1e-9)


def test_groups_keep_their_order_and_match_by_value():
    found = GroupStats({2: [0], 1: [3]}, {1.0: 4, "2": 1}, [10, 20], variables="dose")
    assert found.counts.to_dict() == {2: 10, 1: 20} and found.sd.dose.tolist() == pytest.approx([1, 2])
    assert lda(found, prior=[0.9, 0.1]).prior[2] == 0.9
    one = GroupStats(pd.Series({"a": 0, "b": 3}), pd.Series({"b": 4, "a": 1}), 5)
    assert one.sd[0].tolist() == pytest.approx([1, 2])


def test_numbers_as_names_come_before_positions():
    means, swapped = pd.DataFrame([[0, 1], [5, 7]]), pd.DataFrame([[2, 0.5], [0.5, 1]], [1, 0], [1, 0])
    found = GroupStats(means, {1: swapped, 0: np.eye(2)}, {1: 10, 0: 20})
    assert found.counts.to_dict() == {0: 20, 1: 10} and found.means.loc[1].tolist() == [5, 7]
    assert_allclose(found.cov[1], S)
    assert_allclose(GroupStats(means[[1, 0]], pd.DataFrame(S)).pooled, swapped)
    assert GroupStats(means.to_numpy(), S, pd.Series({"b": 5, "a": 6})).means.index.tolist() == ["b", "a"]


def test_three_decimals_are_enough():
    typed = {group: cov.round(3) for group, cov in COVS.items()}
    typed["virginica"].iloc[0, 1] += 0.001
    found = GroupStats(MEANS.round(3), typed, COUNTS)
    assert (qda(found).predict(X).class_.astype(str) == qda(X, G).class_.astype(str)).all()


def test_the_callers_numbers_are_copied():
    means, cov = np.array([[0.0, 0], [1, 2]]), np.tril(S)
    found = GroupStats(means, cov, 9)
    means += 5
    assert found.means.iloc[1, 1] == 2 and cov[0, 1] == 0


def test_some_of_the_variables():
    found = group_stats(X, G).only("Petal.Width", "Sepal.Width")
    columns = X[["Petal.Width", "Sepal.Width"]]
    assert_allclose(qda(found).predict(columns.to_numpy()).posterior, qda(columns, G).posterior, atol=1e-10)
    with pytest.raises(PyldaError, match="only takes some of the variables 'Petal.Width', 'Sepal.Width'"):
        found.only("Petal.Length")


@pytest.mark.parametrize(
    ("means", "cov", "n", "message"),
    [
        (AB, {"a": S, "b": [[1, 0.5], [0.4, 2]]}, 9, "group 'b' is not symmetric.*0.5 and 0.4"),
        (AB, {"a": [[1, 2], [2, 1]], "b": S}, 9, "group 'a' is not positive definite.*correlation of 2"),
        (AB, {"a": S, "b": [[1, 0], [0, -1]]}, 9, "group 'b' is not positive definite"),
        (AB, {"a": S, "b": np.eye(3)}, 9, "group 'b' must be 2 x 2.* not 3 x 3"),
        (AB, {"a": S, "b": [[1], [1, 2, 3]]}, 9, r"group 'b' must be 2 x 2.*lengths \[1, 3\]"),
        (AB, {"a": S, "b": [[1, np.nan], [np.nan, 2]]}, 9, "group 'b' has a missing"),
        (AB, {"a": S, "b": [[1, "O.5"], [0.5, 2]]}, 9, "group 'b' must hold only numbers"),
        (AB, {"a": S}, 9, "cov has no entry for group 'b'"),
        (AB, {"a": S, "B": S}, 9, "cov names 'B', but the groups are 'a', 'b'"),
        (AB, [1, 2], 9, "pooled covariance matrix must be 2 x 2"),
        (AB, None, 9, "pooled covariance matrix must be 2 x 2"),
        (AB, S, [9, 9, 9], "n has 3 entries, but there are 2 groups"),
        (AB, S, {"a": 9, "b": 0}, "n of group 'b' must be a whole number"),
        (AB, S, [9, 2.5], "n of group 'b'"),
        (AB, S, [1, 2], "n adds up to 3.* at least 4 cases"),
        (AB, S, {5, 6}, "n is a set"),
        ({"a": [1, 2]}, S, 9, "at least two groups"),
        ({}, S, 9, "at least two groups"),
        ({"a": [1, 2], "b": [1]}, S, 9, "group 'b' has 1 values"),
        ({"a": [1, 2], "b": [1, np.nan]}, S, 9, "group 'b' is missing"),
        ({1: [1, 2], "1": [3, 4]}, S, 9, "names a group more than once"),
        (MEANS, POOLED.rename(columns=str.lower, index=str.lower), 9, "names 'sepal.length'"),
        (MEANS.iloc[:, :3], [[1], [0.9, 1], [0.9, -0.9, 1]], 9, "not positive definite: a combination of 'Sepal"),
    ],
)
def test_errors_name_the_cause(means, cov, n, message):
    with pytest.raises(PyldaError, match=message):
        GroupStats(means, cov, n)


def test_without_sizes():
    found = GroupStats(AB, S)
    fit, sized = lda(found), lda(GroupStats(AB, S, 7))
    report = summary(fit)
    assert found.counts is None and fit.prior.tolist() == [0.5, 0.5] and "taken as equal" in str(fit)
    assert_allclose(fit.predict([4, 6]).posterior, sized.predict([4, 6]).posterior)
    assert_allclose(report.classification_functions, summary(sized).classification_functions)
    assert "give n to groupstats" in " ".join(str(report).lower().split()) and "1002" not in str(report) + str(found)
    separate = GroupStats(AB, {"a": S, "b": np.eye(2)})
    assert "Left out: Box's M needs the group sizes" in str(summary(qda(separate)))
    for needs in [
        lambda: fit.N,
        lambda: fit.svd,
        lambda: found.total,
        lambda: report.manova,
        lambda: report.pairwise,
        lambda: report.total_structure,
        lambda: box_m(separate),
        lambda: stepwise(found),
        lambda: fit.typicality([4, 6]),
        lambda: fit.predict([4, 6], method="geisser"),
        lambda: group_stats(fit).overall,
        lambda: lda(found, method="mle"),
        lambda: update(lda(found), select="stepwise"),
    ]:
        with pytest.raises(PyldaError, match="needs the group sizes: give n"):
            needs()


@pytest.mark.parametrize("n", [None, 12])
def test_error_rates_and_regions(n):
    fit = lda(GroupStats(AB, S, n))
    distance = np.sqrt([2, 2] @ np.linalg.solve(S, [2, 2]))
    assert error_rate(fit, "plug-in").error == pytest.approx(norm.cdf(-distance / 2))
    assert fit.group_distances().loc["a", "b"] == pytest.approx(distance)
    assert lda(GroupStats({"a": 0, "b": 3}, 4, n)).regions().upper[0] == pytest.approx(1.5)
    for rule in (fit, qda(GroupStats(AB, {"a": S, "b": np.eye(2)}, n))):
        ax = np.ravel(partimat(rule))[0]
        assert ax.get_xlim()[0] < 3 < 5 < ax.get_xlim()[1]
        pyplot.close(ax.figure)


def test_what_needs_rows_says_so():
    found = GroupStats(AB, S, 9)
    for needs in [
        lambda: lda(found, CV=True),
        lambda: lda(found).class_,
        lambda: lda(found, method="t"),
        lambda: summary(lda(found)).casewise,
        lambda: error_rate(lda(found), "kfold"),
    ]:
        with pytest.raises(PyldaError, match="summary statistics"):
            needs()
    for needs in (qda, box_m):
        with pytest.raises(PyldaError, match="only the pooled one is known"):
            needs(found)
    with pytest.raises(PyldaError, match="takes no data"):
        group_stats(lda(X, G), freq="n")
