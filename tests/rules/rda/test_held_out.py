"""The search with units, with copies of rows, and with few rows."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax

from pylda import PyldaError, dataset, kernel_rule, lda, qda, rda, update
from pylda.methods.judged_rows import FOLDS
from pylda.methods.splits import deal
from pylda.rules.rda.candidates import Candidates
from pylda.rules.rda.choice import Choice, Setting, Tails, TriedSetting
from pylda.rules.rda.search import Scope, terms_of
from pylda.rules.rda.space import Space
from pylda.rules.rda.tuner import Tuner

TUNED = {"rda": rda, "lda": partial(lda, shrinkage="auto"), "qda": partial(qda, shrinkage="auto")}
each_tuned = pytest.mark.parametrize("fn", TUNED.values(), ids=TUNED)
or_kernel = pytest.mark.parametrize("fn", [*TUNED.values(), kernel_rule], ids=[*TUNED, "kernel"])


def subjects(count, p, gap=0.0, seed=0, rows=6):
    rng = np.random.default_rng(seed)
    unit = np.repeat(np.arange(count), rows)
    x = rng.normal(size=(count, p))[unit] + rng.normal(0, 0.3, (len(unit), p))
    x[:, 0] += gap * (unit % 2)
    return x, unit % 2, unit


def sureness(fit, x):
    return fit.predict(x).posterior.max(axis=1).mean()


@pytest.mark.parametrize("p", [5, 70])
def test_held_out_units_equal_refits(p):
    x, g, unit = subjects(12, p, gap=1, rows=3)
    sample = lda(x, g, by=unit, shrinkage=0.5).rows.sample("")
    tuner, fold = Tuner(sample, Scope()), deal(sample, FOLDS)
    tried = [(Setting(0.3, 0.1), Tails(12, 5)), (Setting(1, 0.01), None), (Setting(1, 1, 2), None)]
    trials = tuple(TriedSetting(*each, 1, 0, 0) for each in tried)
    choice = Choice(trials, (0, 1, 2), np.array([0.3, 0.5, 0.7]), np.zeros(2), 0, 0, 0, 0)
    found, scale = log_softmax(tuner.held_out(np.arange(36), choice), axis=1), tuner.regularised(choice).scale
    for number in range(FOLDS):
        others = Candidates(Space.of(sample.take(np.flatnonzero(fold != number)).moments(True), scale))
        model = others.space.model(*terms_of(others, choice), choice.offsets, np.full(p, np.inf))
        want = log_softmax(model.log_densities(x[fold == number]), axis=1)
        np.testing.assert_allclose(found[fold == number], want, rtol=1e-6, atol=1e-8)


@or_kernel
def test_subjects_are_not_mistaken_for_a_difference_between_groups(fn):
    samples, new = [subjects(14, 6, seed=seed) for seed in range(4)], subjects(200, 6, seed=9, rows=1)[0]
    assert np.mean([sureness(fn(x, g), new) for x, g, _ in samples]) > 0.75
    assert np.mean([sureness(fn(x, g, by=unit), new) for x, g, unit in samples]) < 0.6


@or_kernel
def test_a_real_difference_between_subjects_is_found_whatever_their_order(fn):
    (x, g, unit), (new, true, _) = subjects(30, 3, gap=4), subjects(300, 3, gap=4, seed=1, rows=1)
    fit = fn(x, g, by=unit)
    assert np.mean(fit.predict(new).class_ != true) < 0.12
    assert sureness(fit, new) > 0.75
    rows = np.random.default_rng(0).permutation(len(g))
    again = fn(x[rows] * [1e3, -1, 5], g[rows], by=-unit[rows])
    np.testing.assert_allclose(again.predict(new * [1e3, -1, 5]).posterior, fit.predict(new).posterior, atol=1e-6)


def test_units_of_one_row_are_no_units(flowers):
    np.testing.assert_allclose(rda(*flowers, by=np.arange(150)).posterior, rda(*flowers).posterior)


def test_a_group_in_one_unit_stays_in_every_fold(flowers):
    x, g = flowers
    fit = rda(x, g, by=np.maximum(np.arange(150) // 5, 9))
    assert np.mean(fit.class_ != fit.grouping) < 0.05
    assert "by folds of units" in str(fit)
    with pytest.raises(PyldaError, match="each group is one unit"):
        rda(x, g, by=np.arange(150) // 50)


@each_tuned
def test_copies_count_as_weights(groups, fn):
    x, g = groups([20, 14], 12, apart=0.5)
    times = np.where(g, 3, 1)
    copied = fn(x.repeat(times, axis=0), g.repeat(times))
    np.testing.assert_allclose(copied.predict(x).posterior, fn(x, g, weights=times).posterior, atol=1e-7)
    assert copied.counts.tolist() == [20, 42]


def test_copies_do_not_narrow_the_kernels(groups):
    x, g = groups([30, 30], 3, apart=0.3)
    assert kernel_rule(x, g, freq=np.full(60, 4)).tuning.chosen.times_scott.item() >= 1


@each_tuned
def test_a_table_of_counts_gives_back_its_shares(fn):
    cells = pd.DataFrame({"dose": list("abc") * 2, "g": np.repeat(["no", "yes"], 3), "n": [90, 50, 20, 10, 50, 80]})
    found = fn("g ~ dose", cells, freq="n").predict(cells[:3]).posterior.yes
    np.testing.assert_allclose(found, [0.1, 0.5, 0.8], atol=0.06)


def test_a_dozen_rows_do_not_vouch_for_certainty():
    rng, g = np.random.default_rng(0), np.arange(12) % 2
    x = rng.normal(size=(12, 3)) + 8 * g[:, None]
    few, many = rda(x, g), rda(rng.normal(size=(240, 3)) + 8 * np.tile(g, 20)[:, None], np.tile(g, 20))
    assert (few.class_ == g).all()
    assert 0.8 < sureness(few, x) < 13 / 14
    assert sureness(many, x) > 0.99


def test_a_screened_fit_needs_only_its_columns():
    rng, g = np.random.default_rng(0), np.arange(80) % 2
    x = rng.normal(size=(80, 300))
    x[:, :3] += 2 * g[:, None]
    data = pd.DataFrame(np.exp(x)).add_prefix("v").assign(g=g)
    fit = rda("g ~ .", data)
    assert 3 <= len(fit.selected) <= 16
    assert set() < set(fit.transformed) <= set(fit.selected)
    np.testing.assert_array_equal(fit.predict(data[fit.selected]).posterior, fit.posterior)
    assert np.mean(fit.class_ != g) < 0.1
    assert fit.tuning.table.variables.max() == 300
    assert update(fit, CV=True).selected == fit.selected


def test_the_bandwidth_follows_the_grain_of_the_groups():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 8, (600, 1))
    fine = kernel_rule(x, x[:, 0].astype(int) % 2, CV=True)
    assert fine.tuning.chosen.times_scott.item() < 0.5
    assert np.mean(fine.class_ != fine.grouping) < 0.06
    np.testing.assert_allclose(fine.bandwidth, fine.counts**-0.2 * fine.tuning.chosen.times_scott.item(), rtol=0.02)
    assert kernel_rule("Species ~ .", dataset("iris"), "scott").tuning is None


@each_tuned
def test_doubt_about_few_rows_does_not_hand_a_small_group_to_the_prior(fn):
    g = np.repeat([0, 1], [3, 9])
    assert (fn(np.column_stack([np.random.default_rng(0).normal(size=(12, 4)), g]), g).class_ == g).all()


def test_as_many_columns_as_degrees_of_freedom_are_no_lottery():
    # Hardly shrunk, one chance direction would put all the left-out rows right, or all wrong.
    x, g = np.random.default_rng(0).normal(size=(24, 200)), np.arange(24) % 2
    least = [rda(x[:, :p], g).tuning.table.gamma.min() for p in (10, 22, 200)]
    assert least[0] == least[2] == 0.001 < 0.03 <= least[1]
