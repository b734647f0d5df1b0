"""Tests of samples that are not plain rows: units, weights, chosen columns, gaps and unequal covariances."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from pylda import (
    PyldaError,
    allocation_table,
    box_m,
    confint,
    dataset,
    lda,
    load,
    normality,
    qda,
    rda,
    stepwise,
    summary,
)

IRIS = dataset("iris")
X, G = IRIS.iloc[:, :4], IRIS.Species
PLANT = np.repeat(np.arange(39), [2, 3, 5, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4] * 3)
WEIGHTS = np.random.default_rng(0).lognormal(0, 0.7, 150)


def p_values(report):
    tables = report.manova, report.univariate, report.pairwise, report.canonical
    return np.concatenate([table.filter(like="p_").to_numpy().ravel() for table in tables])


@pytest.mark.parametrize("learn", [lda, qda])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_units_are_tested_by_their_means(learn, weights):
    w = pd.Series(np.ones(150) if weights is None else weights)
    means = X.mul(w, axis=0).groupby(PLANT).sum().div(w.groupby(PLANT).sum(), axis=0)
    of_means = {"x": means, "grouping": G.groupby(PLANT).first()}
    of_means["weights"] = None if weights is None else w.groupby(PLANT).mean()
    found, expected = summary(learn(X, G, by=PLANT, weights=weights)), summary(learn(**of_means))
    assert_allclose(np.log(p_values(found)), np.log(p_values(expected)), rtol=1e-8)
    assert_allclose(found.canonical.eigenvalue, summary(learn(X, G, weights=weights)).canonical.eigenvalue)
    assert_allclose(box_m(X, G, by=PLANT, weights=weights).p_value, expected.box_m.p_value)
    assert_allclose(stepwise(X, G, by=PLANT, weights=weights).steps.F, stepwise(**of_means).steps.F)
    assert "39 means" in str(found)


def uneven_units(seed):
    """Six units of one row, and twelve of 20."""
    rng, unit = np.random.default_rng(seed), np.repeat(np.arange(18), [1] * 6 + [20] * 12)
    return pd.DataFrame(rng.normal(size=(246, 2)) + rng.normal(0, 0.3, (18, 2))[unit]), unit >= 6, unit


def test_the_means_of_large_units_are_given_the_noise_of_small_ones():
    x, g, unit = uneven_units(0)
    means, report = x.groupby(unit).mean(), summary(lda(x, g, by=unit))
    within = ((x - x.groupby(unit).transform("mean")) ** 2).sum() / (12 * 19)
    noise = (1 / 6 + 1 / 20 / 12) / (1 / 6 + 1 / 12)
    variance = (5 * means[:6].var() + 11 * (means[6:].var() + (noise - 1 / 20) * within)) / 16
    assert_allclose(report.univariate.F, (means[:6].mean() - means[6:].mean()) ** 2 / variance / (1 / 6 + 1 / 12))
    assert "smaller units" in " ".join(report.notes) and "smaller units" in " ".join(report.box_m.notes)
    freq = 1 + g * (np.arange(246) % 3)
    rows = np.arange(246).repeat(freq)
    counted, repeated = lda(x, g, by=unit, freq=freq), lda(x.iloc[rows], g[rows], by=unit[rows])
    assert_allclose(p_values(summary(counted)), p_values(summary(repeated)))


def test_box_m_does_not_take_small_units_for_a_wider_group():
    assert np.mean([box_m(x, g, by=unit).p_value < 0.05 for x, g, unit in map(uneven_units, range(40))]) < 0.15


def test_selection_reads_the_units_means_of_the_values_that_they_have():
    x, units = X.mask(np.random.default_rng(0).random(X.shape) < 0.25), np.arange(150) // 10
    expected = stepwise(x.groupby(units).mean(), G[::10].to_numpy())
    assert_allclose(stepwise(x, G, by=units, na_action="use").steps.F, expected.steps.F)
    assert lda(x, G, by=units, na_action="use", select="stepwise").selected == expected.selected


def test_stepwise_chooses_among_gappy_noise_as_its_fit_does():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(150, 12))).add_prefix("noise")
    found = stepwise(X.join(noise.mask(rng.random(noise.shape) < 0.4)), G, na_action="use")
    assert set(found.selected) == set(found.fit.selected)


def test_few_units_and_a_column_that_is_the_same_in_each():
    few = summary(lda(X, G, by=np.arange(150) // 25))
    assert few.manova.p_value.isna().all() and few.univariate.df2.tolist() == [3] * 4
    assert few.canonical.eigenvalue.notna().all() and "only 3 degrees" in " ".join(few.notes)
    alone = summary(lda(X, G, by=G.cat.codes))
    assert np.isnan(p_values(alone)).all() and "only 0 degrees" in " ".join(str(alone).split())
    visits = summary(lda(X.assign(visit=np.arange(150) % 5), G, by=np.arange(150) // 5))
    assert_allclose(visits.manova, summary(lda(X, G, by=np.arange(150) // 5)).manova)
    assert np.isnan(visits.univariate.p_value["visit"])
    with pytest.raises(PyldaError, match="needs 5 units in each group"):
        box_m(X, G, by=np.arange(150) // 25)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"select": 2}, "chosen on these rows"),
        ({"select": "stepwise", "keep_rows": False}, "chosen on these rows"),
        ({"by": np.arange(150) % 10}, "several groups"),
        ({"by": PLANT, "keep_rows": False}, "not kept"),
        ({"na_action": "use"}, "missing values"),
    ],
)
@pytest.mark.parametrize("learn", [lda, qda])
def test_p_values_are_withheld_with_the_reason(learn, options, reason):
    x = X.mask(np.random.default_rng(0).random(X.shape) < 0.1) if "na_action" in options else X
    report = summary(learn(x, G, **options))
    assert np.isnan(p_values(report)).all() and report.manova.statistic.notna().all()
    assert reason in report.notes[0] and "permutation_test" in str(report)
    if "select" not in options and "keep_rows" not in options:
        assert np.isnan(report.box_m.p_value) and reason in report.box_m.notes[0]
        found = stepwise(x, G, **options)
        assert found.steps.filter(like="p_").isna().all(axis=None) and found.after().p_value.isna().all()


def test_weights_that_are_alike_in_each_group_change_no_test_of_its_own_covariance():
    found, plain = summary(qda(X, G, weights=10.0**G.cat.codes)), summary(qda(X, G))
    assert_allclose(found.pairwise.drop(columns="D2"), plain.pairwise.drop(columns="D2"), rtol=1e-8)
    assert_allclose(p_values(summary(lda(X, G, weights=np.full(150, 3.0)))), p_values(summary(lda(X, G))), rtol=1e-8)


def test_the_weighted_f_of_two_groups_is_a_squared_difference_over_its_variance():
    x, g, w = X.iloc[50:, 1].to_numpy(), G[50:].cat.remove_unused_categories(), WEIGHTS[50:]
    parts = [(x[own], w[own]) for own in (slice(50), slice(50, None))]
    means = [np.average(values, weights=own) for values, own in parts]
    scatter = sum(own @ (values - mean) ** 2 for (values, own), mean in zip(parts, means, strict=True))
    variance = scatter / sum(own.sum() - own @ own / own.sum() for _, own in parts)
    expected = np.subtract(*means) ** 2 / (variance * sum(own @ own / own.sum() ** 2 for _, own in parts))
    report, step = summary(lda(x, g, weights=w, keep_rows=False)), stepwise(x, g, weights=w).after(0).iloc[0]
    assert_allclose(
        [report.univariate.F.iloc[0], report.pairwise.F.iloc[0], report.manova.F["Wilks"], step.F], expected
    )
    assert step.p_value == pytest.approx(report.univariate.p_value.iloc[0])


def test_weighted_chunks_give_the_tests_of_the_whole():
    data = IRIS.assign(w=WEIGHTS)
    chunked, whole = (summary(lda("Species ~ .", rows, weights="w")) for rows in ([data[:70], data[70:]], data))
    assert_allclose(np.log(p_values(chunked)), np.log(p_values(whole)))


def test_the_pairwise_test_of_a_qda():
    x, g = X[40:130], G[40:130]
    welch = stats.ttest_ind(x.iloc[:10, 0], x.iloc[10:60, 0], equal_var=False)
    one = summary(qda(x.iloc[:, 0], g)).pairwise.iloc[0]
    assert_allclose([one.F, one.df2, one.p_value], [welch.statistic**2, welch.df, welch.pvalue])

    a, b = x[10:60].to_numpy(), x[60:].to_numpy()
    parts, gap = [np.cov(rows.T) / len(rows) for rows in (a, b)], a.mean(axis=0) - b.mean(axis=0)
    first, second = (part @ np.linalg.inv(sum(parts)) for part in parts)
    dof = 20 / sum(((part @ part).trace() + part.trace() ** 2) / n for part, n in ((first, 49), (second, 29)))
    found = summary(qda(x, g)).pairwise.iloc[2]
    assert_allclose([found.T2, found.df2], [gap @ np.linalg.solve(sum(parts), gap), dof - 3])
    assert "assuming one covariance" in str(summary(qda(x, g)))
    small = summary(qda(X[47:], G[47:], shrinkage=0.5)).pairwise
    assert small.p_value.isna().tolist() == [True, True, False] and small.p_adjusted.iloc[2] == small.p_value.iloc[2]


def test_holms_adjustment():
    rng = np.random.default_rng(0)
    table = summary(lda(rng.normal(size=(60, 2)) + np.arange(60)[:, None] % 5 / 3, np.arange(60) % 5)).pairwise
    p = table.p_value.to_numpy()
    expected = [min(1, max(other * (p >= other).sum() for other in p[p <= own])) for own in p]
    assert_allclose(table.p_adjusted, expected)


@pytest.mark.parametrize("options", [{}, {"prior": [0.9, 0.1]}, {"shrinkage": "auto"}, {"method": "t"}])
@pytest.mark.parametrize("flip", [False, True])
def test_the_printed_equation_and_its_sectioning_point_give_the_fits_classes(options, flip):
    data = IRIS[60:].set_axis([*"abcd", "g"], axis=1).astype({"g": str})
    fit = lda("g ~ .", data, **options)
    report = summary(fit.flip("LD1") if flip else fit)
    equation, rule = str(report).partition("LD1 = ")[2].split("\n\n")[:2]
    scores, words = data.eval(" ".join(equation.split())), rule.split()
    assert float(words[2].rstrip(".")) == pytest.approx(report.sectioning_point, rel=1e-6)
    assert np.where(scores > report.sectioning_point, words[7], words[12]).tolist() == fit.class_.tolist()
    odds, beyond = np.log(fit.posterior.virginica / fit.posterior.versicolor), scores - report.sectioning_point
    assert_allclose(odds, beyond * report.centroids.LD1.diff().iloc[1], atol=1e-4)
    assert "Classification functions" not in str(report)


def test_box_m_takes_the_measurements_on_the_left():
    expected = box_m("Species ~ Sepal.Length + log(Petal.Width)", IRIS)
    assert pytest.approx(expected.M) == box_m("cbind(Sepal.Length, log(Petal.Width)) ~ Species", IRIS).M


def test_labels_that_are_no_group_judge_nothing():
    found = allocation_table(lda(X, G.cat.codes.rename("Species")), IRIS)
    assert np.isnan(found.percent_correct) and not found.misclassified.any() and "no row is judged" in str(found)


@pytest.mark.parametrize("learn", [lda, qda])
def test_a_fit_to_principal_components_has_the_tests_of_their_scores(learn):
    rng, g = np.random.default_rng(0), np.arange(45) % 3
    x = rng.normal(size=(45, 80)) + rng.normal(0, 0.3, (3, 80))[g]
    scores = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)[0][:, :4]
    found, expected = summary(learn(x, g, pca=4)), summary(learn(scores, g))
    for field in ("manova", "canonical", "pairwise", "canonical_means"):
        assert_allclose(found[field].abs(), expected[field].abs(), rtol=1e-6, err_msg=field)
    assert_allclose(found.casewise.p_value, expected.casewise.p_value)
    assert found.box_m.p_value == pytest.approx(expected.box_m.p_value)
    assert len(found.univariate) == 80 and "first 4 principal components" in str(found)


def test_a_rule_that_screened_its_columns_has_no_p_values():
    x, g = np.random.default_rng(0).normal(size=(40, 400)), np.arange(40) % 2
    x[:, :3] += 3 * g[:, None]
    fit = rda(x, g)
    assert len(fit.selected) < 400 and np.isnan(p_values(summary(fit))).all()


@pytest.mark.parametrize("groups", [2, 3])
def test_a_file_without_its_scatter_still_prints_and_refuses_by_name(groups, tmp_path):
    x, g = np.random.default_rng(0).normal(size=(18, 40)), np.arange(18) % groups
    lda(x, g, shrinkage=0.5).save(tmp_path / "fit.json")
    report = summary(load(tmp_path / "fit.json"))
    assert "LD1" in str(report) and "allow_rows=True" in report.notes[0]
    for field in ("manova", "pairwise", "box_m", "structure"):
        with pytest.raises(PyldaError, match="allow_rows=True"):
            report[field]


def test_a_file_of_units_says_what_its_tables_are(tmp_path):
    lda(X, G, by=PLANT, CV=True).save(tmp_path / "fit.json")
    text = " ".join(str(summary(load(tmp_path / "fit.json"))).split())
    assert "count every row as a case" in text and "by leave-one-out" not in text


def test_a_file_of_a_selected_qda_keeps_its_tests(tmp_path):
    fit = qda(X, G, select=2)
    fit.save(tmp_path / "fit.json")
    assert str(summary(load(tmp_path / "fit.json"))) == str(summary(fit))


def test_selection_gives_the_means_of_large_units_the_noise_of_small_ones():
    x, g, unit = uneven_units(0)
    found = stepwise(x, g, by=unit)
    assert_allclose(found.after(0).F, summary(lda(x, g, by=unit)).univariate.F)
    assert "smaller units" in " ".join(str(found).split())


@pytest.mark.parametrize("missing", [0, 0.1])
def test_selection_does_not_take_small_units_for_a_difference(missing):
    entered = []
    for x, g, unit in map(uneven_units, range(40)):
        x[1] = x[1].mask(np.random.default_rng(0).random(246) < missing)
        found = stepwise(x, g, by=unit, enter=0.025, direction="forward", na_action="use")
        entered.append(bool(found.selected))
        if found.selected:
            assert found.fit.selected == found.selected
        else:
            with pytest.raises(PyldaError, match="finds no variable"):
                lda(x, g, by=unit, select=found.select, na_action="use")
    assert np.mean(entered) < 0.15


def test_confint_does_not_take_small_units_for_an_axis():
    fits = (lda(x, g, by=unit) for x, g, unit in map(uneven_units, range(40)))
    assert np.mean([not confint(fit, n=20, seed=0).withheld for fit in fits]) < 0.15


@pytest.mark.parametrize(
    ("sizes", "spread", "withheld"), [([1, 20], 0.3, True), ([1, 20], 5, False), ([4, 5], 0.3, False)]
)
def test_normality_does_not_take_units_of_mixed_sizes_for_long_tails(sizes, spread, withheld):
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(60), sizes * 30)
    x = rng.normal(size=(len(unit), 3)) + rng.normal(0, spread, (60, 3))[unit]
    found = normality(lda(x, unit >= 30, by=unit))
    assert found.tests.p_value.isna().tolist() == [withheld] * 6 and found.tests.statistic.notna().all()
