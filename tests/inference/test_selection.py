"""`stepwise` and ``select=``, against searches that compute every determinant afresh."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from pylda import (
    PyldaError,
    PyldaWarning,
    box_m,
    dataset,
    error_rate,
    greedy_wilks,
    lda,
    permutation_test,
    qda,
    stepwise,
    summary,
    update,
)

IRIS, MPG = dataset("iris"), dataset("mpg")
X, G = IRIS.iloc[:, :4], IRIS.Species
SELECTS = ["forward", "backward", "stepwise", 3]


def correlated(seed, n=60, p=7):
    """Columns that overlap, so that one which enters early may later leave."""
    rng = np.random.default_rng(seed)
    g = np.arange(n) % 3
    x = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(3, p))[g]
    x[:, 1:3] += 0.8 * g[:, None]
    x[:, 0] = x[:, 1] + x[:, 2] + 0.7 * rng.normal(size=n)
    return x, g


def scatters(x, g):
    within = x - pd.DataFrame(x).groupby(np.asarray(g)).transform("mean").to_numpy()
    return within.T @ within, (x - x.mean(axis=0)).T @ (x - x.mean(axis=0))


def wilks(x, g, columns):
    within, total = scatters(x[:, list(columns)], g) if len(columns) else (np.eye(1), np.eye(1))
    return np.linalg.det(within) / np.linalg.det(total)


def partial_test(x, g, others, j):
    df2 = len(x) - 3 - len(others)
    f = (wilks(x, g, others) / wilks(x, g, [*others, j]) - 1) * df2 / 2
    return f, stats.f.sf(f, 2, df2)


def slow_search(x, g, direction, level):
    chosen, moves = list(range(x.shape[1])) if direction == "backward" else [], []
    while True:
        inside = {j: partial_test(x, g, [i for i in chosen if i != j], j) for j in chosen}
        outside = {j: partial_test(x, g, chosen, j) for j in range(x.shape[1]) if j not in chosen}
        if direction != "forward" and inside and inside[j := min(inside, key=inside.get)][1] >= level:
            chosen.remove(j)
            moves.append((j, "removed", *inside[j], wilks(x, g, chosen)))
        elif direction != "backward" and outside and outside[j := max(outside, key=outside.get)][1] < level:
            chosen.append(j)
            moves.append((j, "entered", *outside[j], wilks(x, g, chosen)))
        else:
            return chosen, moves


@pytest.mark.parametrize("direction", ["both", "forward", "backward"])
def test_steps_are_those_of_a_slow_search(direction):
    removals = 0
    for seed in range(12):
        x, g = correlated(seed)
        found, (chosen, moves) = stepwise(x, g, direction, 0.05, 0.05), slow_search(x, g, direction, 0.05)
        steps = found.steps
        assert found.selected == chosen and list(steps.action.items()) == [move[:2] for move in moves]
        f, p = steps.F_to_enter.fillna(steps.F_to_remove), steps.p_to_enter.fillna(steps.p_to_remove)
        assert_allclose(np.column_stack([f, p, steps.wilks]), np.reshape([move[2:] for move in moves], (-1, 3)))
        removals += (steps.action == "removed").sum()
    assert (removals > 0) == (direction != "forward")


def test_the_table_after_a_step_by_its_definitions():
    x, g = correlated(1)
    found = stepwise(x, g)
    table, chosen = found.after(2), found.steps.index[:2].tolist()
    assert table.index[table.chosen].tolist() == sorted(chosen)
    for j in range(7):
        others = [i for i in chosen if i != j]
        assert_allclose(table.loc[j, ["F", "p_value"]].astype(float), partial_test(x, g, others, j))
        assert table.wilks[j] == pytest.approx(wilks(x, g, others if j in chosen else [*others, j]))
        shares = [1 / np.linalg.inv(s)[0, 0] / s[0, 0] for s in scatters(x[:, [j, *others]], g)]
        assert_allclose(table.loc[j, ["tolerance", "total_tolerance"]].astype(float), shares)
    assert_allclose(found.after(0).F, summary(lda(x, g)).univariate.F)
    pillai = summary(found.fit).manova.statistic["Pillai"]
    assert found.steps.ascc.iloc[-1] == pytest.approx(pillai / 2)


def test_thresholds_as_f_and_a_stated_tolerance():
    assert stepwise(X, G, criterion="F").selected == stepwise(X, G).selected
    assert "Sepal.Length" not in stepwise(X, G, enter=5, criterion="F").selected  # its F to enter is 4.72
    strict = stepwise(X, G, tolerance=0.5)
    assert "Sepal.Length" not in strict.selected and (strict.steps.tolerance > 0.5).all()


def test_a_term_that_enters_only_to_leave_ends_the_search():
    found = stepwise(X, G, enter=0.5, remove=0.001)
    assert found.steps.action.tolist()[-2:] == ["entered", "removed"] and len(found.selected) == 3


@pytest.mark.filterwarnings("ignore:variables are collinear")
@pytest.mark.parametrize(
    "formula",
    [
        "drv ~ poly(displ, 2) + fl + log(cty) + factor(cyl) + factor(year)",
        "factor(year) ~ drv * hwy + displ * cty",
        "drv ~ I(cyl > 5) + factor(cyl) + hwy + factor(year)",
    ],
)
def test_whole_terms_leave_by_the_test_between_two_fits(formula):
    found, response = stepwise(formula, MPG, "backward", remove=0.01), formula.split(" ~")[0]

    def wilks_of(terms):
        return summary(lda(f"{response} ~ {' + '.join(terms)}", MPG)).manova.statistic["Wilks"]

    start = found.after(0)
    terms = start.index[start.chosen].tolist()
    for term in terms:
        if not any(term in other.split(":") for other in terms if other != term) and start.df1[term] > 0:
            assert start.wilks[term] == pytest.approx(wilks_of([other for other in terms if other != term]))
    assert len(found.steps) and found.steps.wilks.iloc[-1] == pytest.approx(wilks_of(found.selected))
    assert "drv:hwy" not in found.selected or {"drv", "hwy"} <= set(found.selected)


def test_wide_data():
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=(30, 400)), np.arange(30) % 2
    found = stepwise(x, g)
    assert len(found.selected) <= 28 and found.steps.wilks.notna().all()
    with pytest.raises(PyldaError, match="only 28 degrees of freedom within groups: select forward"):
        stepwise(x, g, "backward")


def test_a_faint_direction_counts_and_rounding_does_not():
    rng = np.random.default_rng(0)
    g, start = np.arange(200) % 2, 1.7e9 + 1e7 * rng.normal(size=200)
    data = {"g": g, "start": start, "end": start + 10 + 10 * g + rng.normal(size=200)}
    assert stepwise("g ~ .", data, "backward").selected == ["start", "end"]
    single = (X + 5000).astype("float32")
    assert len(greedy_wilks(single.assign(total=single.sum(axis=1)), G, 1).selected) == 4


@pytest.mark.parametrize("test", [stepwise, greedy_wilks, box_m])
def test_every_test_leaves_out_a_constant_column(test):
    with pytest.warns(PyldaWarning, match="'one' is constant"):
        found = test("Species ~ one + .", IRIS.assign(one=0.1))
    assert str(found) == str(test("Species ~ .", IRIS))


@pytest.mark.parametrize(
    ("select", "direction"), [("forward", "forward"), ("backward", "backward"), ("stepwise", "both")]
)
def test_select_is_stepwise_and_then_the_fit(select, direction):
    formula = "drv ~ displ + fl + cty + hwy + factor(year) + I(cty %% 2)"
    fit, found = lda(formula, MPG, select=select), stepwise(formula, MPG, direction)
    assert fit.selected == found.selected and len(fit.selected) < 6
    assert_allclose(fit.posterior, lda(found.formula, MPG).posterior, atol=1e-10)
    assert_allclose(found.fit.posterior, fit.posterior, atol=1e-10)
    assert f"{select} selection" in str(fit) and f"select = '{select}'" in found.fit.call


def test_a_number_keeps_the_terms_of_highest_f():
    x, g = correlated(3, p=30)
    g = g == 0
    best = np.argsort(-stats.f_oneway(x[g], x[~g]).statistic)
    fit = qda(x, g, select=4)
    assert fit.selected == best[:4].tolist() and len(lda(x, g, select=99).selected) == 30
    assert_allclose(fit.predict(x).posterior, qda(x[:, best[:4]], g).posterior, atol=1e-12)
    assert lda("Species ~ .", IRIS, select=1).predict(IRIS[["Petal.Length"]]).class_.notna().all()
    assert lda("drv ~ displ + class + factor(year)", MPG, select=2).selected == ["class", "displ"]


def test_selection_does_not_hide_the_label_in_disguise():
    for select in SELECTS:
        with pytest.raises(PyldaError, match="'code' is constant within groups"):
            lda(X.assign(code=G.cat.codes), G, select=select)


def refitted(learn, x, g, weights=None, **options):
    """Each row's posteriors from a fit without it, and the different selections that those fits made."""
    rows, choices = [], set()
    for i in range(len(x)):
        own = {} if weights is None else {"weights": np.delete(weights, i)}
        fit = learn(np.delete(x, i, 0), np.delete(g, i), **own, **options)
        rows.append(fit.predict(x[[i]]).posterior.to_numpy()[0])
        choices.add(frozenset(fit.selected))
    return rows, choices


@pytest.mark.parametrize("select", SELECTS)
@pytest.mark.parametrize(
    ("learn", "options"),
    [(lda, {}), (qda, {}), (lda, {"shrinkage": 0.3}), (lda, {"weights": np.linspace(0.2, 3, 36)})],
    ids=["lda", "qda", "shrunk", "weighted"],
)
def test_leave_one_out_selects_again(select, learn, options):
    x, g = correlated(6, n=36)
    expected, choices = refitted(learn, x, g, select=select, prior="equal", **options)
    assert len(choices) > 1 or (select == 3 and "weights" in options)
    assert_allclose(learn(x, g, select=select, prior="equal", CV=True, **options).posterior, expected, atol=1e-8)


@pytest.mark.parametrize("select", ["forward", 3])
def test_leave_one_out_selects_again_on_wide_data(select):
    x, g = correlated(0, n=15, p=40)
    x[:, 0] += 4 * g
    x[:, 5], x[4, 5] = 0, 1  # constant without one row
    with pytest.warns(PyldaWarning):
        expected, _ = refitted(lda, x, g, select=select, prior="equal", shrinkage=0.5)
    found = lda(x, g, select=select, prior="equal", shrinkage=0.5, CV=True).posterior
    # Each refit tempers by its own factor, so a row's log odds are compared up to that.
    found, expected = (np.diff(np.log(each)) for each in (found, expected))
    assert_allclose(found / found[:, :1], expected / expected[:, :1], rtol=1e-6)
    assert (found / expected > 0).all()


@pytest.mark.filterwarnings("ignore::pylda.PyldaWarning")
@pytest.mark.parametrize("select", SELECTS)
def test_leave_one_out_with_factors_and_interactions(select):
    data, formula = MPG.iloc[::5].astype({"fl": "category"}), "drv ~ poly(displ, 2) + cty * factor(year) + hwy + fl"
    data = data[data.fl.isin(["p", "r"])].assign(fl=lambda d: d.fl.cat.remove_unused_categories())
    fit = lda(formula, data, select=select, prior="equal", CV=True)
    design = fit.rows.sample("")
    expected = []
    for i in range(len(data)):
        densities = fit.method.fit(design.take(np.delete(np.arange(len(data)), i))).log_densities(design.x.block([i]))
        expected.append(np.exp(densities[0]) / np.exp(densities[0]).sum())
    assert_allclose(fit.posterior, expected, atol=1e-8)


@pytest.mark.parametrize("select", SELECTS)
def test_leave_one_out_with_frequencies_and_in_chunks(select):
    x, g = correlated(6, n=36)
    data = pd.DataFrame(x).add_prefix("x").assign(g=g)
    times = np.arange(36) % 2 + 1
    repeated = lda("g ~ .", data.loc[data.index.repeat(times)], select=select, CV=True)
    found = lda("g ~ .", data, freq=times, select=select, CV=True)
    assert_allclose(found.posterior.loc[data.index.repeat(times)], repeated.posterior, atol=1e-8)
    chunked = lda("g ~ .", [data[:20], data[20:]], select=select, CV=True)
    assert_allclose(chunked.posterior, lda("g ~ .", data, select=select, CV=True).posterior, atol=1e-8)


def test_selection_on_noise_scores_chance():
    flattered, honest = [], []
    for seed in range(6):
        x, g = np.random.default_rng(seed).normal(size=(24, 150)), np.arange(24) % 2
        fit = lda(x, g, select=5)
        flattered.append((lda(x[:, fit.selected[:5]], g, CV=True).class_ != g).mean())
        honest.append(error_rate(fit, "kfold", k=6, seed=seed).error)
    assert np.mean(flattered) < 0.2 and 0.38 < np.mean(honest) < 0.62


def test_permutations_select_again_and_hold_their_level():
    found = []
    for seed in range(20):
        x, g = np.random.default_rng(seed).normal(size=(20, 15)), np.arange(20) % 2
        found.append(permutation_test(lda(x, g, select=2), n=9, seed=seed).p_value)
    assert 0.4 < np.mean(found) < 0.8


def test_the_results_fit_repeats_its_own_thresholds():
    x, g = correlated(6, n=36)
    found = greedy_wilks(x, g, 0.6)
    expected = []
    for i in range(36):
        rest, labels = np.delete(x, i, 0), np.delete(g, i)
        columns = greedy_wilks(rest, labels, 0.6).selected
        expected.append(lda(rest[:, columns], labels, "equal").predict(x[[i]][:, columns]).posterior.to_numpy()[0])
    assert_allclose(update(found.fit, CV=True).posterior, expected, atol=1e-8)
    assert qda(x, g, select=found.select).selected == found.selected != lda(x, g, select="forward").selected
    assert "cross_validate(result)" in str(found) and "enter = 0.6" in found.fit.call
    assert str(pickle.loads(pickle.dumps(found))) == str(found)
    assert permutation_test(found.fit, n=19, seed=0).p_value == 0.05


def test_refusals():
    for options, message in [
        ({"direction": "up"}, "direction must be one of"),
        ({"enter": 3.84}, "add criterion='F'"),
        ({"remove": -1, "criterion": "F"}, "remove must be an F"),
        ({"tolerance": 1}, "tolerance must be"),
    ]:
        with pytest.raises(PyldaError, match=message):
            stepwise(X, G, **options)
    for select in (0, 1.5, True, "both", ["Sepal.Length"]):
        with pytest.raises(PyldaError, match="select must be"):
            lda(X, G, select=select)
    with pytest.raises(PyldaError, match="step must be a whole number from 0 to 4"):
        stepwise(X, G).after(5)


def test_selection_keeps_a_faint_direction_in_a_small_sample():
    rng, g = np.random.default_rng(0), np.arange(40) % 2
    start = 1.7e9 + rng.uniform(0, 3e7, 40)
    times = np.column_stack([start, start + rng.normal(100 + 200 * g, 20)])
    assert lda(times, g, select="backward").selected == [0, 1]
    assert summary(lda(times, g)).manova.p_value.max() < 1e-10


def test_among_more_columns_than_degrees_of_freedom_the_threshold_is_shared_out():
    x, g = np.random.default_rng(1).normal(size=(30, 100)), np.arange(30) % 2
    x[:, 7] += 3 * g
    found = stepwise(x, g)
    assert found.niveau == pytest.approx(0.0015) and found.selected == lda(x, g, select="forward").selected == [7]
    assert stepwise(x[:, :28], g).niveau == 0.15
    assert len(stepwise(x, g, enter=0.15).selected) > 20


def test_a_short_list_has_markers_for_the_pair_that_is_hard_to_tell():
    x, g = np.random.default_rng(0).normal(size=(120, 200)), np.repeat([0, 1, 2, 3], [40, 30, 30, 20])
    x[g == 2, :30] += 5
    x[g == 0, 50:53] += 2
    x[g == 3, 60:63] += 2
    chosen = lda(x, g, select=8).selected
    assert {50, 51, 52, 60, 61, 62} < set(chosen) and chosen[0] < 30
    order = np.random.default_rng(1).permutation(120)
    assert lda(x[order] * np.logspace(-4, 4, 200), 3 - g[order], select=8).selected == chosen


def test_a_short_list_does_not_depend_on_a_factors_first_level():
    formula = "drv ~ displ + cty + hwy + cyl + year + {}"
    fits = [
        lda(formula.format(term), MPG, select=3, prior="equal") for term in ("class", "relevel(factor(class), 'suv')")
    ]
    assert_allclose(fits[0].posterior, fits[1].posterior, atol=1e-9)


def test_selected_indexes_the_frame():
    data = IRIS.rename(columns={"Petal.Length": "mg/l", "Sepal.Width": "2nd"})
    found = stepwise("Species ~ .", data)
    assert data[found.selected].columns.tolist() == found.steps.index.tolist()
    assert lda(found.formula, data).N == 150
