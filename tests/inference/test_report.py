import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pylda
from pylda import PyldaError, PyldaWarning, dataset, lda, qda, summary, table

RECORDED = json.loads((Path(__file__).parents[1] / "reference" / "inference.json").read_text())["tests"]
IRIS, FGL = dataset("iris"), dataset("fgl")
X, G = IRIS.iloc[:, :4], IRIS.Species
OPTIONS = [
    {},
    {"prior": [0.7, 0.2, 0.1]},
    {"prior": [0, 0.5, 0.5]},
    {"method": "mle"},
    {"method": "t"},
    {"method": "mve", "seed": 1},
    {"shrinkage": 0.3},
    {"shrinkage": "auto"},
    {"tol": 0.2},
]


def noise(n, p, groups, seed=0, gap=1.0):
    rng = np.random.default_rng(seed)
    g = np.arange(n) % groups
    return rng.normal(size=(n, p)) + gap * rng.normal(size=(groups, p))[g], g


def printed_functions(report):
    """The classification functions, read back from the printout, whose columns may come in several blocks."""
    lines = str(report).split("Classification functions:\n")[1].split("\n\n")[0].split("\n")
    height = len(report.classification_functions) + 1
    blocks = [lines[start + 1 : start + height] for start in range(0, len(lines), height)]
    return np.hstack([[[float(cell) for cell in line.split()[1:]] for line in block] for block in blocks])


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["formula"])
def test_matches_r(case):
    report = summary(lda(case["formula"], dataset(case["data"])))
    assert_allclose(report.manova, case["manova"], rtol=1e-8)
    assert_allclose(report.canonical.eigenvalue, case["eigenvalue"], rtol=1e-8)
    assert_allclose(report.canonical.correlation, case["correlation"], rtol=1e-8)
    assert_allclose(report.univariate[["F", "p_value"]], case["univariate"], rtol=1e-8, atol=1e-25)
    assert_allclose(report.within, case["within"], rtol=1e-9, atol=1e-9)
    assert_allclose(report.between, case["between"], rtol=1e-9, atol=1e-9)


def test_matches_statsmodels():
    from statsmodels.multivariate.cancorr import CanCorr
    from statsmodels.multivariate.manova import MANOVA

    x, dummies = FGL.iloc[:, :9].to_numpy(), pd.get_dummies(FGL.type, drop_first=True).to_numpy(float)
    theirs = MANOVA(x, np.column_stack([np.ones(len(x)), dummies])).mv_test([("g", np.eye(6)[1:])])["g"]["stat"]
    theirs = theirs[["Value", "F Value", "Num DF", "Den DF", "Pr > F"]].to_numpy(float)
    report = summary(lda("type ~ .", FGL))
    assert_allclose(report.manova.statistic, theirs[:, 0], rtol=1e-7)
    # For the Hotelling-Lawley trace, statsmodels follows SAS's F and pylda R's.
    assert_allclose(report.manova.iloc[[0, 1, 3]], theirs[[0, 1, 3]], rtol=1e-6)
    sequential = CanCorr(x, dummies).corr_test().stats.to_numpy(float)
    assert_allclose(report.canonical[["correlation", "wilks"]], sequential[:, :2], rtol=1e-7)


def test_iris_as_published():
    report = summary(lda("Species ~ .", IRIS))
    assert_allclose(report.manova.loc["Wilks"][:4], [0.02343863, 199.145, 8, 288], rtol=2e-6)
    assert report.manova.statistic["Pillai"] == pytest.approx(1.191899, abs=1e-6)
    assert_allclose(report.canonical[["chisq", "df"]], [[546.115, 8], [36.530, 3]], atol=1e-3)
    assert_allclose(report.canonical.p_value, stats.chi2.sf(report.canonical.chisq, [8, 3]))
    assert_allclose(report.classification_functions.setosa, [23.544, 23.588, -16.431, -17.398, -86.308], atol=1e-3)


def test_eigenvalues_are_the_fits_at_the_default_priors():
    fit = lda("type ~ .", FGL)
    pd.testing.assert_series_equal(summary(fit).canonical.eigenvalue, fit.svd**2 * 5 / 208, check_names=False)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_no_option_changes_the_tests(options):
    plain, report = summary(lda(X, G)), summary(lda(X, G, **options))
    for field in ("canonical", "manova", "univariate", "within", "between"):
        assert_allclose(report[field], plain[field], rtol=1e-9)
    same_axes = options in ({}, {"method": "mle"})
    assert report.canonical.index[0] == ("LD1" if same_axes else "Can1")
    assert ("belong to the sample" in " ".join(report.notes)) != same_axes


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_coefficients_agree_with_predict(options):
    fit = lda(X, G, **options).flip("LD1")
    report, prediction = summary(fit), fit.predict()
    assert_allclose(X @ fit.scaling + report.constant, prediction.x, atol=1e-10)
    assert_allclose(report.centroids, fit.predict(fit.means).x, atol=1e-10)
    scores = X.assign(**{"(Constant)": 1}) @ report.classification_functions
    weights = np.exp(scores.sub(scores.max(axis=1), axis=0))
    assert_allclose(weights.div(weights.sum(axis=1), axis=0), prediction.posterior, atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"prior": [0.7, 0.2, 0.1]}, {"method": "mle"}, {"shrinkage": 0.3}], ids=str)
def test_structure_and_standardized_by_their_definitions(options):
    fit = lda(X, G, **options).flip("LD2")
    both = pd.concat([X, fit.predict().x], axis=1)
    residuals = both - both.groupby(G, observed=True).transform("mean")
    assert_allclose(summary(fit).structure, residuals.corr().iloc[:4, 4:], atol=1e-10)
    spread = np.sqrt((residuals.iloc[:, :4] ** 2).sum() / (150 if options == {"method": "mle"} else 147))
    assert_allclose(summary(fit).standardized, fit.scaling.mul(spread, axis=0))


def test_a_robust_fits_coefficients_resist_an_outlier():
    spoilt = X.copy()
    spoilt.iloc[0, 0] = 500
    clean, report = summary(lda(X, G, method="t")), summary(lda(spoilt, G, method="t"))
    assert_allclose(report.standardized.abs(), clean.standardized.abs(), atol=0.05)
    assert_allclose(report.structure.abs(), clean.structure.abs(), atol=0.05)
    assert "not the fit's robust" in " ".join(report.notes)


@pytest.mark.parametrize(
    ("x", "g"),
    [
        (X, G),
        (X + 1e4, G),
        (X + 1e9, G),
        (X * [1e-8, 1, 1e8, 1], G),
        (FGL.iloc[:, :9], FGL.type),
        noise(200_000, 3, 4, gap=0.02),
    ],
    ids=["iris", "offset", "huge offset", "units", "glass", "near ties"],
)
def test_functions_as_printed_give_predicts_classes(x, g):
    fit = lda(x, g)
    functions = printed_functions(summary(fit))
    assert ((np.asarray(x) @ functions[:-1] + functions[-1]).argmax(axis=1) == fit.class_.cat.codes).all()


def test_collinear_columns_count_for_their_span():
    with pytest.warns(PyldaWarning, match="collinear"):
        report = summary(lda(X.assign(total=X.sum(axis=1)), G))
    plain = summary(lda(X, G))
    assert_allclose(report.manova, plain.manova, rtol=1e-8)
    assert_allclose(report.canonical, plain.canonical, rtol=1e-8)
    assert "count them as 4" in report.notes[0]


@pytest.mark.filterwarnings("ignore:variables are collinear")
@pytest.mark.parametrize(
    ("x", "g", "options", "reason"),
    [
        (*noise(20, 60, 3), {}, "only 17 degrees of freedom"),
        (*noise(20, 60, 3), {"shrinkage": "auto"}, "only 17 degrees of freedom"),
        (*noise(20, 18, 3), {}, "only 17 degrees of freedom"),
        (X.assign(leak=X.sum(axis=1) + G.cat.codes), G, {}, "constant within them"),
    ],
)
def test_no_multivariate_test_where_the_groups_separate_perfectly(x, g, options, reason):
    fit = lda(x, g, **options)
    report = summary(fit)
    assert report.manova.isna().all().all() and report.canonical.isna().all().all()
    assert reason in report.notes[0] and "Multivariate tests" not in str(report)
    x = np.asarray(x)
    assert_allclose(report.univariate.F, stats.f_oneway(*(x[g == level] for level in fit.lev)).statistic)
    functions = printed_functions(report)
    assert ((x @ functions[:-1] + functions[-1]).argmax(axis=1) == fit.class_.cat.codes).all()


def test_an_f_without_degrees_of_freedom_is_missing():
    report = summary(lda(*noise(8, 5, 3)))
    assert report.manova.F.isna().tolist() == [False, False, True, False]
    assert report.manova.statistic.notna().all() and "too few rows" in report.notes[0]


def test_wilks_may_underflow_but_its_tests_do_not():
    fit = lda(*noise(600, 40, 41, gap=1e6))
    report, log_wilks = summary(fit), -np.log1p(summary(fit).canonical.eigenvalue).sum()
    assert log_wilks < -800 and report.manova.statistic["Wilks"] == 0
    assert report.canonical.chisq.iloc[0] == pytest.approx(-(599 - 81 / 2) * log_wilks)
    assert np.isfinite(report.manova.F).all() and "<1e-300" in str(report)


def test_one_variable_is_analysis_of_variance():
    report = summary(lda("Species ~ Sepal.Width", IRIS))
    assert_allclose(report.manova.iloc[:, 1:], np.tile(report.univariate.iloc[0, 1:], (4, 1)))


def test_units_offsets_and_row_order_change_nothing():
    order = np.random.default_rng(0).permutation(150)
    plain, moved = summary(lda(X, G)), summary(lda((X * [1e-6, 3, 1e7, 1] + [0, 1e6, 0, -5]).iloc[order], G[order]))
    for field in ("canonical", "manova", "univariate", "standardized", "structure", "centroids"):
        assert_allclose(moved[field].abs(), plain[field].abs(), rtol=1e-6)


def test_p_values_are_uniform_under_the_null():
    found = [summary(lda(*noise(24, 3, 3, seed, gap=0))).manova.p_value["Wilks"] for seed in range(150)]
    assert stats.kstest(found, "uniform").pvalue > 0.01


@pytest.mark.parametrize("CV", [False, True])
def test_confusion_is_the_fits(CV):
    gappy = FGL.assign(Mg=FGL.Mg.mask(FGL.index % 30 == 0))
    fit = lda("type ~ .", gappy, CV=CV, na_action="exclude")
    assert (summary(fit).confusion.to_numpy() == table(fit.grouping, fit.class_).to_numpy()).all()
    assert ("leave-one-out" in str(summary(fit))) == CV


@pytest.mark.parametrize("learn", [lda, qda])
def test_only_the_confusion_table_needs_the_rows(learn):
    report = summary(learn("Species ~ .", [IRIS[:70], IRIS[70:]]))
    assert "resubstitution:\nLeft out: " in str(report) and "199.145" in str(report)
    with pytest.raises(PyldaError, match="rows"):
        _ = report.confusion


def test_qda_has_the_parts_that_apply():
    report = summary(qda(X, G))
    assert_allclose(report.manova, summary(lda(X, G)).manova)
    assert report.box_m.df == 20 and np.trace(report.confusion) == 147
    assert not hasattr(report, "standardized") and "Classification functions" not in str(report)
    assert "Left out: Box's M needs 10 rows" in str(summary(qda(*noise(24, 9, 3), shrinkage=0.5)))


def test_exports_keep_labels_as_text():
    report = summary(lda(X.set_axis(["<b>", "a|b", "$x$", "a_b"], axis=1), G))
    assert "&lt;b&gt;" in report.to_html() and "<b>" not in report.to_html()
    assert r"a\|b" in report.to_markdown() and r"\$x\$" in report.to_latex()
    for text in (report.to_text(), report.to_html(), report.to_markdown(), report.to_latex()):
        assert re.search("Canonical.*Hotelling.*Standardized.*Classification.*Confusion", text, re.DOTALL)
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


def test_needs_a_fit():
    with pytest.raises(PyldaError, match="fitted to data, not DataFrame"):
        summary(IRIS)


@pytest.mark.parametrize("learn", [pylda.knn_rule, pylda.kernel_rule, pylda.fisher_rule, pylda.rda])
def test_any_rule_has_the_tables_about_its_sample_and_its_cases(learn):
    fit = learn("Species ~ .", IRIS)
    report = summary(fit)
    pd.testing.assert_frame_equal(report.manova, summary(lda("Species ~ .", IRIS)).manova)
    assert np.trace(report.confusion) == (fit.class_ == IRIS.Species).sum()
    assert report.casewise.allocated.tolist() == fit.class_.tolist()
    assert ("Chosen from" in str(report)) == (fit.tuning is not None)
