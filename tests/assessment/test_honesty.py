"""Seeded simulations: tests hold their level, noise scores chance, and intervals cover."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

from pylda import (
    confint,
    confusion,
    cross_validate,
    error_rate,
    importance,
    knn_rule,
    lda,
    permutation_test,
    qda,
    roc,
    stepwise,
)
from pylda.fitting.fit import SampleRule
from pylda.methods.method import Method
from pylda.rules.normal.linear import Linear


@dataclass(frozen=True)
class NoClosedForm(Method):
    name = "refitted"

    def fit(self, sample):
        return Linear().fit(sample)


def subjects(rng, count=10, effect=0.0, p=3):
    """Subjects that differ from each other, with 4 to 15 rows each. Half are in each group."""
    subject = np.repeat(np.arange(count), rng.integers(4, 16, count))
    x = 0.9 * rng.normal(size=(count, p))[subject] + np.sqrt(0.19) * rng.normal(size=(len(subject), p))
    x[:, 0] += effect * (subject % 2)
    return x, subject % 2, subject


def rejections_with_weights(runs, by_group):
    rng, g, rejected = np.random.default_rng(0), np.arange(40) % 2, []
    for _ in range(runs):
        weights = rng.exponential(size=40) * (1 + by_group * g)
        rejected.append(permutation_test(lda(rng.normal(size=(40, 2)), g, weights=weights), 19, rng).p_value <= 0.05)
    return np.mean(rejected)


def errors_of_subjects(runs):
    """With no effect: by rows, and then by subject in three ways."""
    rng, errors = np.random.default_rng(0), []
    for _ in range(runs):
        x, g, subject = subjects(rng)
        fit = lda(x, g, prior="equal")
        ways = [("loo", {}), ("kfold", {"k": 5, "seed": rng}), (".632+", {"n": 20, "seed": rng})]
        errors.append([error_rate(fit).error, *(error_rate(fit, m, by=subject, **more).error for m, more in ways)])
    return np.mean(errors, axis=0)


def errors_of_selection(runs):
    """Of the best 5 of 200 columns of noise: chosen beforehand, and then chosen in each refit."""
    rng, g, errors = np.random.default_rng(0), np.arange(40) % 2, []
    for _ in range(runs):
        fit = lda(x := rng.normal(size=(40, 200)), g, select=5)
        honest = error_rate(fit), cross_validate(fit, seed=rng), error_rate(fit, ".632+", n=10, seed=rng)
        errors.append([error_rate(lda(x[:, fit.selected], g)).error, *(each.error for each in honest)])
    return np.mean(errors, axis=0)


def typicalities(runs, make):
    """Of a new member of a group, and of a fitted one, in small samples."""
    rng, g, found = np.random.default_rng(0), np.arange(16) % 2, []
    for _ in range(runs):
        fit = make(rng.normal(size=(16, 3)) + g[:, None], g)
        found.append([fit.typicality(rng.normal(size=(1, 3))).iloc[0, 0], fit.typicality().iloc[0, 0]])
    return np.transpose(found)


def coverage_of_areas(runs, by=None):
    rng, covered = np.random.default_rng(0), []
    for _ in range(runs):
        x, g, subject = subjects(rng, 60, effect=1.0)
        rows = slice(None) if by is not None else np.unique(subject, return_index=True)[1]
        lower, upper = roc(g[rows], x[rows, 0], by=subject if by else None).auc_interval
        covered.append(lower < stats.norm.cdf(0.5**0.5) < upper)
    return np.mean(covered)


def test_weights_that_go_with_the_groups_are_no_evidence():
    assert rejections_with_weights(25, by_group=20) < 0.2


def test_subjects_without_an_effect_score_chance():
    by_rows, *by_subject = errors_of_subjects(25)
    assert by_rows < 0.36 < 0.42 < min(by_subject) <= max(by_subject) < 0.6


def test_selection_on_noise_scores_chance():
    beforehand, *honest = errors_of_selection(3)
    assert beforehand < 0.25 < 0.4 < min(honest) <= max(honest) < 0.65


def test_a_selections_result_is_judged_as_its_fit():
    rng = np.random.default_rng(0)
    found = stepwise(rng.normal(size=(60, 30)), np.arange(60) % 2)
    assert cross_validate(found, seed=0).error == cross_validate(found.fit, seed=0).error > 0.35
    assert error_rate(found).error > 0.35 > error_rate(found, "resubstitution").error
    assert permutation_test(found, 19, seed=0).p_value > 0.05
    assert roc(found).auc == roc(found.fit).auc
    assert confint(found, n=5, seed=0).estimate.equals(found.fit.scaling)


@pytest.mark.parametrize("CV", [False, True])
@pytest.mark.parametrize("make", [lda, knn_rule])
def test_copies_of_noise_score_chance(make, CV):
    x, g = np.random.default_rng(0).normal(size=(60, 25)), np.repeat([0, 1], [48, 12])
    freq = 1 + 3 * g
    counted, repeated = make(x, g, freq=freq, CV=CV), make(x.repeat(freq, 0), g.repeat(freq), CV=CV)
    left_out = [make(np.delete(x, i, 0), np.delete(g, i), freq=np.delete(freq, i)) for i in range(60) if make is lda]
    for fit in (counted, repeated):
        found = confusion(fit)
        assert found.p_value > 0.05 and roc(fit).auc_interval[0] < 0.5 and "copies" in found.scheme
        assert error_rate(fit).error == pytest.approx(1 - found.accuracy) == error_rate(counted).error
        assert error_rate(fit, "loo").error < error_rate(fit).error - 0.1
    if left_out:
        wrong = [each.predict(x[[i]], counted.prior).class_[0] != g[i] for i, each in enumerate(left_out)]
        assert error_rate(counted).error == pytest.approx(np.average(wrong, weights=freq))


def test_a_few_copies_and_tables_of_counts_keep_the_textbook_leave_one_out():
    rng, g = np.random.default_rng(0), np.arange(100) % 2
    few = np.r_[:100, :6]
    for fit in (lda(rng.normal(size=(100, 4))[few], g[few]), lda(rng.integers(3, size=(100, 2)), g)):
        assert confusion(fit).scheme == error_rate(fit).scheme == "leave-one-out"


def test_folds_that_stand_for_leave_one_out_ignore_the_order_and_keep_a_tables_cells():
    rng, g = np.random.default_rng(0), np.arange(1200) % 2
    order, binary = rng.permutation(1200), (rng.random((1200, 2)) < 0.35 + 0.3 * g[:, None]) * 1.0
    for x in (rng.normal(size=(1200, 2)) + g[:, None], binary):
        found, other = (roc(SampleRule.learn(NoClosedForm(), x[rows], g[rows])) for rows in (slice(None), order))
        assert found.scheme == "10-fold cross-validation"
        assert found.auc == pytest.approx(other.auc, abs=1e-3 if x is binary else 1e-9)
        assert found.auc == pytest.approx(roc(g, lda(x, g).posterior).auc, abs=0.02)
    binary[rng.random(1200) < 0.2, 0] = np.nan
    held, own = (lda(binary, g, na_action="use", CV=CV).posterior for CV in (True, False))
    assert np.abs(held - own).max(axis=None) < 0.01


def test_a_permutation_tests_folds_ignore_the_order():
    rng = np.random.default_rng(0)
    x, g, unit = subjects(rng, 30, 0.5)
    order = rng.permutation(len(g))
    for make in (lambda at: lda(x[at], g[at], select=2), lambda at: lda(x[at], g[at], by=np.argsort(order)[unit[at]])):
        found, other = (permutation_test(make(rows), 1) for rows in (slice(None), order))
        assert found.scheme.startswith("5-fold") and found.observed == pytest.approx(other.observed)


def test_importance_of_noise_is_within_its_standard_errors_of_nothing():
    rng, g = np.random.default_rng(0), np.arange(200) % 2
    found = [importance(lda(rng.normal(size=(200, 6)), g), rng) for _ in range(15)]
    assert np.mean([each.importance.abs() < 1.96 * each.standard_error for each in found]) > 0.93


def test_typicality_is_uniform():
    for make in (lda, qda):
        assert min(stats.kstest(each, "uniform").pvalue for each in typicalities(150, make)) > 0.01


def test_intervals_cover():
    assert 0.89 < coverage_of_areas(200) < 0.99
    assert 0.89 < coverage_of_areas(200, by=True) < 0.99
