import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from pylda import PyldaError, dataset, greedy_wilks, lda, summary
from pylda.core.manova import FTest

RECORDED = json.loads((Path(__file__).parents[1] / "reference" / "inference.json").read_text())["stepwise"]
IRIS, MPG = dataset("iris"), dataset("mpg")
X, G = IRIS.iloc[:, :4], IRIS.Species


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: f"{case['formula']}, {case['niveau']}")
def test_matches_klar(case):
    theirs, found = case["steps"], greedy_wilks(case["formula"], dataset(case["data"]), case["niveau"])
    assert found.steps.index.tolist() == theirs["vars"]
    assert found.formula == f"{case['formula'].split()[0]} ~ {' + '.join(theirs['vars'])}"
    names = ["Wilks.lambda", "F.statistics.overall", "p.value.overall", "F.statistics.diff"]
    assert_allclose(found.steps.iloc[:, :4].T, [theirs[name] for name in names], rtol=1e-7)
    # After the first step, klaR refers its partial F to one degree of freedom too many.
    fit = lda(found.formula, dataset(case["data"]))
    df2 = fit.N - len(fit.lev) - np.arange(len(found.steps))
    as_klar = stats.f.sf(found.steps.F_to_enter, len(fit.lev) - 1, np.minimum(df2 + 1, df2[0]))
    assert_allclose(as_klar, theirs["p.value.diff"], rtol=1e-6, atol=1e-15)


def test_the_test_to_enter_is_the_analysis_of_covariance():
    from statsmodels.api import OLS

    steps, dummies = greedy_wilks(X, G).steps, pd.get_dummies(G).astype(float)
    for i, name in enumerate(steps.index):
        earlier = X[steps.index[:i]]
        full, reduced = OLS(X[name], earlier.assign(**dummies)).fit(), OLS(X[name], earlier.assign(one=1.0)).fit()
        assert_allclose(steps.loc[name, ["F_to_enter", "p_to_enter"]], full.compare_f_test(reduced)[:2], rtol=1e-7)


@pytest.mark.filterwarnings("ignore:variables are collinear")
@pytest.mark.parametrize(
    "formula",
    [
        "drv ~ poly(displ, 2) + fl + log(cty) + factor(cyl)",
        "factor(year) ~ drv * hwy + displ * cty",
        "drv ~ displ:cty + displ:factor(year) + hwy:factor(year)",
        "drv ~ factor(year):I(cyl > 4) + hwy",
        "drv ~ factor(year) * I(hwy > 22) + factor(cyl) - 1",
    ],
)
@pytest.mark.parametrize("niveau", [1e-8, 0.05, 1])
def test_the_formula_refits_to_the_last_step(formula, niveau):
    found = greedy_wilks(formula, MPG, niveau)
    if found.steps.empty:
        assert formula.startswith("factor(year)") and niveau < 1
        return
    refit = summary(lda(found.formula, MPG)).manova.loc["Wilks"]
    assert_allclose(found.steps.iloc[-1][["wilks", "F", "p_value"]], refit[["statistic", "F", "p_value"]], rtol=1e-7)


def test_an_interaction_waits_for_the_margin_of_its_contrasts():
    rng = np.random.default_rng(0)
    g, f = rng.integers(2, size=(2, 400))
    data = {"g": g, "f": np.array(["a", "b"])[f], "x": rng.normal(size=400) + 3 * g * f}
    assert greedy_wilks("g ~ x * f", data, 1).steps.index[0] == "x"


def test_awkward_names_paste():
    data = IRIS.set_axis(["a b", "if", 3, "x`y", "the group"], axis=1)
    for found in (greedy_wilks("`the group` ~ .", data), greedy_wilks(data.iloc[:, :4], data["the group"])):
        assert found.formula == r"`the group` ~ `3` + `if` + `x\`y` + `a b`"
        assert_allclose(lda(found.formula, data).svd, lda(X, G).svd)
    assert found.steps.index.tolist() == [3, "if", "x`y", "a b"]


def test_collinear_columns_never_enter_and_ties_go_to_the_first():
    steps = greedy_wilks(X.assign(copy=X["Petal.Length"] * 7, total=X.sum(axis=1)), G, 1).steps
    assert len(steps) == 4 and "copy" not in steps.index
    assert steps.wilks.iloc[-1] == pytest.approx(0.02343863)


def test_more_columns_than_rows():
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=(30, 500)), np.arange(30) % 3
    x[:, 77] += 4 * g
    steps = greedy_wilks(x, g, 1).steps
    assert steps.index[0] == 77 and len(steps) <= 27 and np.isfinite(steps).all().all()
    assert steps.wilks.iloc[4] == pytest.approx(summary(lda(x[:, steps.index[:5]], g)).manova.statistic["Wilks"])


def test_the_strongest_enters_first_when_every_p_value_underflows():
    rng = np.random.default_rng(0)
    g = np.arange(20_000) % 2
    steps = greedy_wilks(rng.normal(size=(20_000, 3)) + np.outer(g, [1, 3, 2]), g).steps
    assert steps.index.tolist() == [1, 2, 0] and (steps.p_value == 0).all()


@pytest.mark.parametrize(("F", "df1", "df2"), [(3, 4, 50), (2000, 1, 1e6), (40, 60, 5e4), (1e9, 3, 100)])
def test_log_p_value_against_integration(F, df1, df2):
    height = stats.f.logpdf(F, df1, df2)
    tail = integrate.quad(lambda u: np.exp(stats.f.logpdf(F * u, df1, df2) - height), 1, 50, points=[1.01, 1.1, 2])[0]
    assert FTest(F, df1, df2).log_p_value == pytest.approx(height + np.log(F * tail), rel=1e-6)


def test_units_and_row_order_change_nothing():
    order = np.random.default_rng(0).permutation(150)
    moved = greedy_wilks(x=(X * [1e-7, 1, 1e7, 1] + [0, 1e5, 0, 0]).iloc[order], grouping=G[order])
    pd.testing.assert_frame_equal(moved.steps, greedy_wilks("Species ~ .", IRIS).steps, rtol=1e-6)


def test_subset_and_missing_rows():
    gappy = IRIS.assign(**{"Sepal.Width": IRIS["Sepal.Width"].mask(IRIS.index == 60)})
    expected = greedy_wilks("Species ~ .", gappy.dropna().query("`Sepal.Length` > 5")).steps
    pd.testing.assert_frame_equal(greedy_wilks("Species ~ .", gappy, subset="Sepal.Length > 5").steps, expected)
    with pytest.raises(PyldaError, match="Sepal.Width"):
        greedy_wilks("Species ~ .", gappy, na_action="fail")


def test_nothing_selected():
    found = greedy_wilks("Direction ~ Lag3 + Lag4", dataset("Smarket"))
    assert found.steps.shape == (0, 5) and found.formula == "Direction ~ 1"
    assert str(found) == "No variable separates the groups at niveau = 0.2."


def test_refusals():
    for niveau in (0, 5, np.nan, "0.05"):
        with pytest.raises(PyldaError, match="niveau must be above 0 and at most 1"):
            greedy_wilks(X, G, niveau)
    with pytest.raises(PyldaError, match="'code' is constant within groups"):
        greedy_wilks(X.assign(code=G.cat.codes), G)
