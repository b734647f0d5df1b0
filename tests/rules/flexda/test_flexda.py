"""flexda as users meet it."""

import numpy as np
import pandas as pd
import pytest

import pylda
from pylda import PyldaError, PyldaWarning, flexda, rda
from pylda.rules.flexda import search


def crossed(n, p=4, seed=0):
    """Two columns decide together, and neither alone. A third group lies past a threshold."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    return x, np.where(x[:, 2] > 1, 2, np.sin(3 * x[:, 0]) * x[:, 1] + rng.normal(0, 0.1, n) > 0)


def posterior(fit, x=None, **options):
    return fit.predict(x, **options).posterior.to_numpy()


def log_loss(fit, x, g):
    return -np.log(posterior(fit, x)[np.arange(len(g)), g]).mean()


@pytest.fixture(scope="module")
def fit():
    return flexda(*crossed(200))


def test_it_follows_what_rda_cannot_and_says_so(fit):
    new, true = crossed(1000, seed=1)
    assert log_loss(fit, new, true) < 0.6 * log_loss(rda(*crossed(200)), new, true)
    assert fit.shares.index.tolist() == ["normal", "additive", "local"] and fit.shares.sum() == pytest.approx(1)
    assert fit.shares.local > 0.7 and "It gains on rda" in str(fit)
    assert fit.tuning.chosen.part.iloc[0] == "local, sharp"
    assert fit.tuning.log_loss == pytest.approx(log_loss(fit, new, true), abs=0.1)


def test_normal_groups_cost_it_little(groups):
    x, g = groups([330, 330, 330], 6, apart=1.5)
    fit = flexda(x[:150], g[:150])
    assert fit.shares.idxmax() == "normal" and "no clear gain" in str(fit)
    assert log_loss(fit, x[150:], g[150:]) + 0.02 < 1.1 * (log_loss(rda(x[:150], g[:150]), x[150:], g[150:]) + 0.02)


def test_noise_leaves_it_near_the_prior():
    x, new = np.random.default_rng(0).normal(size=(2, 40, 200))
    fit = flexda(x, np.arange(40) % 2, CV=True)
    assert posterior(fit, new).max() < 0.6 and fit.posterior.to_numpy().max() < 0.75
    assert "tell little" in str(fit)


@pytest.mark.parametrize("n", [90, 1100])  # in one cell, and in several
def test_units_order_and_names_change_nothing(n):
    (x, g), new = crossed(n), crossed(30, seed=1)[0]
    x[:, 3] = x[:, 3].round()
    rows, units = np.random.default_rng(0).permutation(n), np.array([1e6, -1e-3, 1, -7])
    first = flexda(x, g).predict(new)
    second = flexda((x[rows] * units + 5)[:, ::-1], np.array(list("cba"))[g[rows]]).predict((new * units + 5)[:, ::-1])
    np.testing.assert_allclose(second.posterior[list("cba")], first.posterior, atol=1e-4 if n > 400 else 1e-8)
    np.testing.assert_allclose(second.x, first.x, atol=1e-3 if n > 400 else 1e-7)


def test_many_rows_report_their_progress(monkeypatch):
    steps = []

    class Bar:
        def __init__(self, total, unit):
            steps.append(-total)

        __enter__, __exit__ = (lambda self: self), (lambda self, *error: None)
        update = staticmethod(steps.append)

    monkeypatch.setattr(search, "progress", Bar)
    fit = flexda(*crossed(1500))
    assert len(steps) > 6 and sum(steps) == 0
    new, true = crossed(500, seed=1)
    assert (fit.predict(new).class_ != true).mean() < 0.12


@pytest.mark.parametrize("coarse", [False, True])  # copies of rows, and a table of counts
def test_frequencies_equal_repeated_rows(coarse):
    x, g = crossed(60)
    x, freq = np.sign(x[:, :3] - [0, 0, 1]) if coarse else x, np.arange(60) % 3 + 1
    counted, repeated = flexda(x, g, freq=freq), flexda(x.repeat(freq, axis=0), g.repeat(freq))
    np.testing.assert_allclose(
        counted.predict(x).to_frame().iloc[:, 1:], repeated.predict(x).to_frame().iloc[:, 1:], atol=1e-8
    )


def test_copies_of_every_row_are_no_further_evidence():
    x, g = crossed(60)
    np.testing.assert_allclose(
        posterior(flexda(np.tile(x, (3, 1)), np.tile(g, 3)), x), posterior(flexda(x, g), x), atol=1e-8
    )


def test_weights_decide_between_rows_that_disagree():
    x, g = crossed(200)
    both, labels, new = np.vstack([x, x + 1e-3]), np.append(g, (g + 1) % 3), crossed(200, seed=1)
    weights = np.repeat([1, 1e-3], 200)
    assert (flexda(both, labels, weights=weights).predict(new[0]).class_ == new[1]).mean() > 2 / 3
    assert (flexda(both, labels, weights=weights[::-1]).predict(new[0]).class_ == new[1]).mean() < 1 / 3


def test_subjects_are_held_out_whole():
    rng, subject = np.random.default_rng(1), np.arange(120) // 6
    x, new = rng.normal(size=(20, 5))[subject] + rng.normal(0, 0.1, (120, 5)), rng.normal(size=(200, 5))
    assert posterior(flexda(x, subject % 2), new).max(axis=1).mean() > 0.75
    fit = flexda(x, subject % 2, by=subject)
    assert posterior(fit, new).max(axis=1).mean() < 0.6 and "folds of units" in str(fit)


def test_a_rows_group_has_no_say_in_its_held_out_posterior(monkeypatch):
    x, g = crossed(45)
    folds = np.arange(45) % 3

    def fixed_folds(sample, k):
        return folds, (sample.take(np.flatnonzero(folds != number)) for number in range(3))

    monkeypatch.setattr(search, "inner_folds", fixed_folds)
    changed = np.where(np.arange(45) == 4, (g + 1) % 3, g)
    first, second = (flexda(x, each, prior="equal", CV=True).posterior.to_numpy() for each in (g, changed))
    assert np.abs(first - second).max() > 0.05
    # The groups' shares, and the scale of rda's shrinkage, are held fixed.
    np.testing.assert_allclose(first[4], second[4], atol=0.02)


def test_scores_are_canonical_axes_of_the_log_odds(fit):
    found = fit.predict(crossed(50, seed=1)[0])
    assert found.x.columns.tolist() == ["LD1", "LD2"]
    log_odds = np.log(found.posterior.to_numpy()[:, 1:] / found.posterior.to_numpy()[:, :1])
    assert np.linalg.lstsq(np.column_stack([found.x, np.ones(50)]), log_odds)[1].max() < 1e-12
    axes, held_out = fit.model.canonical()
    scores = pd.DataFrame((held_out - axes.centre) @ axes.scaling)
    within = scores - scores.groupby(crossed(200)[1]).transform("mean")
    np.testing.assert_allclose((within**2).sum() / 197, 1)


def test_a_prior_only_reweighs_the_posteriors(fit):
    new, prior = crossed(20, seed=1)[0], np.array([0.1, 0.2, 0.7])
    expected = posterior(fit, new) * prior / fit.prior.to_numpy()
    found = posterior(flexda(*crossed(200), prior=prior), new)
    np.testing.assert_allclose(found, expected / expected.sum(axis=1, keepdims=True))
    assert set(fit.predict(new, cost=[[0, 1, 1], [1e9, 0, 1e9], [1, 1, 0]]).class_[found[:, 1] > 1e-4]) == {1}


def test_a_gap_leaves_it_unsure_only_if_the_column_matters(fit):
    new = np.tile([0.5, 1.5, -1.0, 0.0], (4, 1))
    new[1, 3] = new[2, 1] = new[3] = np.nan
    found = posterior(fit, new, na_action="use")
    np.testing.assert_allclose(found[0], posterior(fit, new)[0])
    assert found[1, 1] > 0.9 and 0.25 < found[2, 1] < 0.75 and np.isnan(found[3]).all()
    assert np.isnan(posterior(fit, new)[1:]).all() and fit.predict(new, na_action="use").x[:3].notna().all(axis=None)


def test_filling_gaps_leaks_no_label():
    rng = np.random.default_rng(0)
    x = np.where(rng.random((80, 6)) < [0, *[0.5] * 5], np.nan, rng.normal(size=(80, 6)))
    fit = flexda(x, np.arange(80) % 2, na_action="use")
    assert fit.N == 80 and fit.tuning.log_loss > 0.64


def test_a_group_of_one_row(iris):
    with pytest.warns(PyldaWarning, match="one row"):
        fit = flexda("Species ~ .", iris[:101:5], CV=True)
    assert (fit.class_ != fit.grouping).tolist() == [False] * 20 + [True]
    assert fit.posterior.iloc[-1, -1] == 0


def test_tempering_keeps_the_scores(fit):
    x, model = crossed(9)[0], fit.model.tempered(0.5)
    densities = fit.model.log_densities(x.copy())
    np.testing.assert_allclose(model.log_densities(x.copy()), densities / 2)
    np.testing.assert_allclose((densities / 2 - model.axes.centre) @ model.axes.scaling, fit.predict(x).x)


def test_a_formula_with_factors_through_chunks_a_file_and_update(tmp_path):
    x, g = crossed(90)
    d = pd.DataFrame({"g": g, "a": x[:, 0], "b": x[:, 1], "f": np.where(x[:, 2] > 1, "high", "low")})
    fit = flexda("g ~ .", d)
    expected = fit.predict(d).to_frame()
    pd.testing.assert_frame_equal(fit.predict([d[:40], d[40:]]).to_frame(), expected)
    with pytest.raises(PyldaError, match="allow_rows"):
        fit.save(tmp_path / "fit.json")
    fit.save(tmp_path / "fit.json", allow_rows=True)
    pd.testing.assert_frame_equal(pylda.load(tmp_path / "fit.json").predict(d).to_frame(), expected)
    np.testing.assert_allclose(pylda.update(fit, ". ~ . - f").posterior, flexda("g ~ a + b", d).posterior)
    assert set(pylda.importance(fit, seed=1).query("importance > 0.05").index) == {"a", "b", "f"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: flexda("Species ~ .", d, keep_rows=False), "needs the rows"),
        (lambda d: flexda("Species ~ .", [d[:70], d[70:]]), "not in chunks"),
        (lambda d: flexda("Species ~ .", d, by=d.Species), "one unit"),
        (lambda d: flexda("Species ~ .", d[::5]).predict(dimen=1), "lda only"),
    ],
)
def test_refusals(iris, call, message):
    with pytest.raises(PyldaError, match=message):
        call(iris)
