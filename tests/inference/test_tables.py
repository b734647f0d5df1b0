"""The tables of SAS and SPSS, each against its definition on the rows."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

from pylda import PyldaError, box_m, dataset, greedy_wilks, group_stats, lda, qda, rda, stepwise, summary

IRIS = dataset("iris").iloc[25:140]
X, G = IRIS.iloc[:, :4], IRIS.Species
BY = X.groupby(G, observed=True)
MEANS, COUNTS, RESIDUALS = BY.mean(), BY.size(), X - BY.transform("mean")
POOLED = RESIDUALS.T @ RESIDUALS / (len(X) - 3)
PRIOR = np.array([0.2, 0.5, 0.3])
CANONICAL = ["raw_coefficients", "total_standardized", "within_standardized", "canonical_means"]
CANONICAL += ["total_structure", "between_structure", "within_structure"]
ABOUT_THE_SAMPLE = [*CANONICAL, "canonical", "manova", "univariate", "pairwise", "within", "between", "total"]


def test_pairwise():
    found = summary(lda(X, G)).pairwise
    assert found.index.tolist() == list(itertools.combinations(MEANS.index, 2))
    assert found.columns.tolist() == ["D2", "T2", "F", "df1", "df2", "p_value", "p_adjusted"]
    for (a, b), row in found.iterrows():
        gap = MEANS.loc[a] - MEANS.loc[b]
        d2 = gap @ np.linalg.solve(POOLED, gap)
        t2 = d2 * COUNTS[a] * COUNTS[b] / (COUNTS[a] + COUNTS[b])
        f = t2 * 109 / (112 * 4)
        assert_allclose(row[:-1], [d2, t2, f, 4, 109, stats.f.sf(f, 4, 109)])
    two = summary(lda(X[25:], G[25:].astype(str)))
    assert two.pairwise.F.iloc[0] == pytest.approx(two.manova.F["Wilks"])


def test_raos_f():
    report = summary(lda("type ~ .", dataset("fgl")))
    found = report.canonical[["F", "df1", "df2", "F_p_value"]]
    assert_allclose(found.iloc[0], report.manova.loc["Wilks"].iloc[1:])
    # The last test is that of one regression: of the last variate on what is left of the variables.
    f = report.canonical.eigenvalue.iloc[-1] * 204 / 5
    assert_allclose(found.iloc[-1], [f, 5, 204, stats.f.sf(f, 5, 204)])
    assert found.df1.tolist() == [45, 32, 21, 12, 5]
    assert_allclose(report.canonical.cumulative, report.canonical.proportion.cumsum())


def test_canonical_tables():
    report = summary(lda(X, G, prior="equal"))
    raw = report.raw_coefficients.iloc[:-1]
    scores = X @ raw + report.raw_coefficients.iloc[-1]
    both = pd.concat([X, scores], axis=1)
    between = both.groupby(G, observed=True).transform("mean")
    assert_allclose(scores.mean(), 0, atol=1e-12)
    assert_allclose(raw.T @ POOLED @ raw, np.eye(2), atol=1e-12)
    assert_allclose(between.iloc[:, 4:].cov() * 114 / 112, np.diag(report.canonical.eigenvalue), atol=1e-10)
    assert_allclose(report.canonical_means, scores.groupby(G, observed=True).mean())
    for field, rows in {"total": both, "between": between, "within": both - between}.items():
        assert_allclose(report[f"{field}_structure"], rows.corr().iloc[:4, 4:])
    assert_allclose(report.total_standardized, raw.mul(X.std(), axis=0))
    assert_allclose(report.within_standardized, raw.mul(np.sqrt(np.diag(POOLED)), axis=0))
    assert_allclose(report.casewise[["Can1", "Can2"]], scores)
    assert_allclose(report.total, X.cov() * 114)


@pytest.mark.parametrize(
    ("learn", "options"),
    [
        (lda, {"prior": "equal"}),
        (lda, {"prior": [0, 0.5, 0.5]}),
        (lda, {"method": "mle"}),
        (lda, {"method": "t"}),
        (lda, {"shrinkage": 0.5}),
        (lda, {"shrinkage": "auto"}),
        (lda, {"keep_rows": False}),
        (qda, {}),
        (rda, {}),
    ],
)
def test_no_option_changes_a_table_about_the_sample(learn, options):
    plain, report = summary(lda(X, G)), summary(learn(X, G, **options))
    for field in ABOUT_THE_SAMPLE:
        same = "D2" if (learn, field) == (qda, "pairwise") else slice(None)
        assert_allclose(report[field][same], plain[field][same], rtol=1e-8, err_msg=field)
    assert "Univariate" in str(report)


def test_at_the_default_prior_they_are_the_fits_own_and_follow_flip():
    report = summary(lda(X, G).flip("LD2"))
    for ours, fits in [
        ("within_standardized", "standardized"),
        ("within_structure", "structure"),
        ("canonical_means", "centroids"),
    ]:
        pd.testing.assert_frame_equal(report[ours], report[fits])


@pytest.mark.parametrize("prior", ["equal", PRIOR])
def test_constants_and_generalized_distances_leave_out_equal_priors(prior):
    penalty = np.zeros(3) if isinstance(prior, str) else np.log(PRIOR)
    report, slopes = summary(lda(X, G, prior)), np.linalg.solve(POOLED, MEANS.T)
    assert_allclose(report.linear_functions, np.vstack([slopes, penalty - np.diag(MEANS @ slopes) / 2]))
    curved = summary(qda(X, G, prior))
    for found, covs in ((report, [POOLED] * 3), (curved, [rows.cov() for _, rows in BY])):
        for k, cov in enumerate(covs):
            gaps = (MEANS - MEANS.iloc[k]).to_numpy()
            expected = np.diag(gaps @ np.linalg.solve(cov, gaps.T)) + (found is curved) * np.log(np.linalg.det(cov))
            assert_allclose(found.generalized_distances.iloc[:, k], expected - 2 * penalty[k], atol=1e-10)
    terms = {f"{a}:{b}" if a != b else f"{a}^2": X[a] * X[b] for a in X for b in X} | dict(X) | {"(Constant)": 1}
    values = pd.DataFrame(terms)[curved.quadratic_functions.index] @ curved.quadratic_functions
    densities = [stats.multivariate_normal(rows.mean(), rows.cov()).logpdf(X) for _, rows in BY]
    assert_allclose(values, np.transpose(densities) + 2 * np.log(2 * np.pi) + penalty, atol=1e-8)


def test_two_groups():
    x, g = X[25:], G[25:].astype(str)
    fit = lda(x, g, [0.1, 0.9])
    report, means = summary(fit), fit.means.to_numpy()
    a = np.linalg.solve(report.stats.pooled, means[0] - means[1])
    assert_allclose(report.discriminant_vector, a)
    assert report.midpoint == pytest.approx(a @ means.mean(axis=0))
    assert_allclose(x @ a - report.cutoff, np.log(fit.posterior.versicolor / fit.posterior.virginica), atol=1e-8)
    with pytest.raises(PyldaError, match="needs two groups"):
        _ = summary(lda(X, G)).midpoint


@pytest.mark.parametrize("learn", [lda, qda])
@pytest.mark.parametrize("CV", [False, True])
def test_error_rates(learn, CV):
    fit = learn(X.iloc[:, :2], G, PRIOR, CV=CV)
    found, sure = summary(fit).error_rates, fit.posterior.max(axis=1)
    for prior, group in zip(PRIOR, MEANS.index, strict=True):
        inside = sure * (fit.class_ == group)
        stratified = PRIOR @ inside.groupby(G, observed=True).mean()
        count = (fit.class_[group == G] != group).mean()
        assert_allclose(found.loc[group], [prior, count, 1 - stratified / prior, 1 - inside.mean() / prior], atol=1e-12)
    assert_allclose(found.loc["Total"], [1, *(PRIOR @ found.iloc[:3, 1:])])


def test_casewise():
    gappy = IRIS.assign(**{"Sepal.Width": IRIS["Sepal.Width"].mask(IRIS.index == 60)}).set_axis(["a"] * len(IRIS))
    fit = lda("Species ~ .", gappy, na_action="exclude")
    found, scores = summary(fit).casewise, fit.predict().x
    assert found.index.equals(gappy.index) and found.iloc[35].isna().all()
    assert found.allocated.equals(fit.class_) and found.true.equals(fit.grouping)
    assert_allclose(found.filter(like="P("), fit.posterior)
    assert_allclose(found[["LD1", "LD2"]], scores)
    kept = found.dropna()
    centroids = summary(fit).centroids.loc[kept.allocated].to_numpy()
    assert_allclose(kept.D2, ((kept[["LD1", "LD2"]] - centroids) ** 2).sum(axis=1))
    assert_allclose(kept.p_value, stats.chi2.sf(kept.D2, 2))
    assert (kept.second.cat.codes == fit.posterior.dropna().to_numpy().argsort(axis=1)[:, 1]).all()
    curved = qda(X, G)
    assert_allclose(summary(curved).casewise.D2.iloc[:25], curved.distances(squared=True).setosa.iloc[:25])
    held_out = lda(X, G, CV=True)
    assert_allclose(summary(held_out).casewise.filter(like="P("), held_out.posterior)
    assert "D2" not in summary(held_out).casewise


def test_wide_data_has_no_canonical_numbers_but_keeps_its_cases():
    rng = np.random.default_rng(0)
    fit = lda(rng.normal(size=(20, 50)), np.arange(20) % 3, shrinkage=0.5)
    report = summary(fit)
    assert all(report[field].isna().all().all() for field in CANONICAL) and report.pairwise.p_value.isna().all()
    assert_allclose(report.casewise[["LD1", "LD2"]], fit.predict().x)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("learn", [lda, qda])
def test_frequencies_equal_repeated_rows(learn, seed):
    times = np.random.default_rng(seed).integers(0, 4, len(IRIS))
    counted, repeated = IRIS.assign(n=times), IRIS.iloc[np.arange(len(IRIS)).repeat(times)]
    found = summary(learn("Species ~ .", counted, freq="n", CV=seed > 0))
    expected = summary(learn("Species ~ .", repeated, CV=seed > 0))
    for field in [*ABOUT_THE_SAMPLE, "confusion", "error_rates", "generalized_distances"]:
        assert_allclose(found[field].abs(), expected[field].abs(), rtol=1e-7, atol=1e-12, err_msg=field)
    for test in (box_m, stepwise, greedy_wilks, group_stats):
        assert str(test("Species ~ .", counted, freq="n").to_text()) == str(test("Species ~ .", repeated).to_text())


def test_relative_weights():
    w = np.random.default_rng(0).uniform(0.2, 3, len(X))
    found, scaled = (summary(lda(X, G, weights=weights)) for weights in (w, w * 1e4))
    for field in [*ABOUT_THE_SAMPLE, "confusion", "error_rates"]:
        assert_allclose(found[field].abs(), scaled[field].abs(), rtol=1e-7, atol=1e-12, err_msg=field)
    assert_allclose(found.total, np.cov(X.T, aweights=w, ddof=0) * len(X))
    assert found.confusion.to_numpy().sum() == pytest.approx(len(X))
    assert stepwise(X, G, enter=1, remove=1, weights=w).steps.wilks.iloc[-1] == pytest.approx(
        np.linalg.det(found.within) / np.linalg.det(found.total)
    )
    assert_allclose(found.stats.cov["setosa"], np.cov(X[:25].T, aweights=w[:25], ddof=0) * 25 / 24)
    # Weights that are the same within each group leave each group's covariance as it is.
    assert pytest.approx(box_m(X, G).M) == box_m(X, G, weights=G.cat.codes + 1).M
    assert "effective size" in " ".join(found.notes)


@pytest.mark.parametrize("learn", [lda, qda])
def test_a_tuned_fits_functions_give_its_posteriors(learn):
    fit = learn(X, G, shrinkage="auto")
    functions = summary(fit).linear_functions if learn is lda else summary(fit).quadratic_functions
    terms = {f"{a}:{b}" if a != b else f"{a}^2": X[a] * X[b] for a in X for b in X} | dict(X) | {"(Constant)": 1}
    assert_allclose(softmax(pd.DataFrame(terms)[functions.index] @ functions, axis=1), fit.posterior, atol=1e-8)


def test_rda_with_a_perfect_marker():
    fit = rda(X.assign(marker=G.cat.codes), G)
    report = summary(fit)
    assert report.univariate.F["marker"] == np.inf and report.manova.isna().all().all()
    assert_allclose(report.casewise.filter(like="P("), fit.posterior)
    assert "own estimates" in " ".join(report.notes) and "115 of 115 correct" in str(report)
    assert "Left out" in str(summary(rda(X, G, keep_rows=False)))


def test_every_field_can_be_read_and_exported():
    names = ["<b>", "a|b", "$x$", "a_b"]
    for fit in (lda(X[25:].set_axis(names, axis=1), G[25:].astype(str)), qda(X.set_axis(names, axis=1), G)):
        report = summary(fit)
        for result in (report, report.stats):
            tables = [table for key in result.keys() if isinstance(table := result[key], pd.DataFrame)]  # noqa: SIM118
            assert len(tables) > 9
            for table in tables:
                assert "<b>" not in table.to_html(digits=2) and "Mine" in table.to_latex(digits=2, caption="Mine")
    assert "M = 146.7\n" in box_m("Species ~ .", dataset("iris")).to_text(digits=1)
