import tracemalloc
import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score

from pylda import (
    Method,
    PyldaError,
    PyldaWarning,
    SampleRule,
    fisher_rule,
    kernel_rule,
    knn_rule,
    lda,
    lr_rule,
    ml_rule,
    qda,
    set_seed,
)
from pylda import permutation_test as shuffled
from pylda.rules.normal.methods import Linear

METHODS = ["resubstitution", "loo"]


def sample(sizes=(7, 9, 14), p=3, seed=0):
    rng = np.random.default_rng(seed)
    groups = np.repeat(range(len(sizes)), sizes)
    return rng.normal(size=(len(groups), p)), groups


def assert_equals_refits(make, x, groups, loo, n):
    def rate(labels):
        return np.mean(make(x, labels).predict(method="looCV" if loo else "plug-in").class_ == labels)

    rng = np.random.default_rng(1)
    found = shuffled(make(x, groups), n, seed=1, method=METHODS[loo])
    null = [rate(rng.permutation(groups)) for _ in range(n)]
    assert found.null.tolist() == null
    assert found.observed == rate(groups)
    assert found.p_value == (1 + sum(value >= found.observed for value in null)) / (1 + n)


@pytest.mark.parametrize("loo", [False, True])
@pytest.mark.parametrize("options", [{}, {"prior": [0.6, 0.4, 0]}, {"method": "mle"}])
@pytest.mark.parametrize("make", [lda, qda])
def test_batches_equal_refits(make, options, loo):
    assert_equals_refits(partial(make, **options), *sample(), loo, n=30)


@pytest.mark.parametrize("loo", [False, True])
@pytest.mark.parametrize("oddity", ["offset", "outlier", "ties", "constant", "many rows"])
def test_awkward_samples_of_a_qda_equal_refits(oddity, loo):
    x, groups = sample((3000, 3000, 2000) if oddity == "many rows" else (12, 12, 12))
    if oddity == "offset":
        x = x * [1e-3, 1, 1e6] + 1e8
    if oddity == "outlier":
        x[0] *= 1e4
    if oddity == "ties":
        x = np.round(2 * x[:, :1])
    if oddity == "constant":
        x[:, 1] = 0.1
    with warnings.catch_warnings(action="ignore", category=PyldaWarning):
        assert_equals_refits(qda, x, groups, loo, n=25)


@pytest.mark.parametrize("loo", [False, True])
@pytest.mark.parametrize("make", [lda, qda, partial(lda, prior=[0.3, 0.7]), partial(lda, shrinkage=0.2)])
def test_shuffles_of_units_equal_refits(make, loo):
    rng = np.random.default_rng(0)
    units = rng.permutation(np.repeat(range(8), rng.integers(4, 12, 8)))
    x, of_units = rng.normal(size=(len(units), 2)), np.arange(8) % 2

    def rate(labels):
        fit = make(x, labels)
        if not loo:
            return np.mean(fit.class_ == labels)
        refits = [(units == u, make(x[units != u], labels[units != u])) for u in range(8)]
        return sum(np.sum(f.predict(x[rows], fit.prior).class_ == labels[rows]) for rows, f in refits) / len(x)

    found, rng = shuffled(make(x, of_units[units], by=units), 6, 1, method=METHODS[loo]), np.random.default_rng(1)
    assert found.null.tolist() == [rate(rng.permutation(of_units)[units]) for _ in range(6)]
    assert found.observed == rate(of_units[units])
    assert found.scheme == ("leave-one-unit-out" if loo else "resubstitution")


def test_any_generator_gives_its_own_permutations():
    x, groups = sample()
    for make in [lambda: np.random.Generator(np.random.Philox(3)), lambda: set_seed(3)]:
        rng = make()
        null = [np.mean(lda(x, g).class_ == g) for g in (groups[rng.permutation(30)] for _ in range(10))]
        assert shuffled(lda(x, groups), 10, make(), method="resubstitution").null.tolist() == null


@pytest.mark.parametrize("loo", [False, True])
@pytest.mark.parametrize("oddity", ["collinear", "nearly collinear", "one-row column", "ties", "wide", "singleton"])
def test_awkward_samples_equal_refits(oddity, loo):
    x, groups = sample((1, 9, 14) if oddity == "singleton" else (10, 10, 10), p=28 if oddity == "wide" else 3)
    if oddity.endswith("collinear"):
        x[:, 2] = x[:, 0] + x[:, 1] + x[:, 2] * (1e-4 if oddity.startswith("nearly") else 0)
    if oddity == "one-row column":
        x[:, 2] = np.arange(len(x)) == 4
    if oddity == "ties":
        x = np.round(2 * x[:, :1]) + 1000
    with warnings.catch_warnings(action="ignore", category=PyldaWarning):
        assert_equals_refits(lda, x, groups, loo, n=2 if oddity == "wide" else 25)


@pytest.mark.parametrize("loo", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        qda,
        fisher_rule,
        lr_rule,
        partial(lr_rule, covariance="separate"),
        partial(kernel_rule, bandwidth="scott"),
        knn_rule,
    ]
    + [partial(lda, shrinkage=0.3), partial(qda, shrinkage="auto")],
)
def test_every_rule_equals_refits(make, loo):
    assert_equals_refits(make, *sample(), loo, n=8)


@pytest.mark.parametrize("make", [lda, qda, partial(lda, shrinkage=0.3), partial(lda, prior=[0.9, 0.1, 0])])
@pytest.mark.parametrize("by", [None, np.arange(42) // 2])
def test_by_default_rows_are_held_out_and_groups_count_equally(make, by):
    (x, groups), rng = sample((10, 12, 20), p=2), np.random.default_rng(1)
    if by is not None:  # as few units as are left out one by one
        by, x, groups = by[:36], x[:36], groups[:36]

    def rate(labels):
        return balanced_accuracy_score(labels, make(x, labels, prior="equal", by=by, CV=True).class_.astype(int))

    found, step = shuffled(make(x, groups), 8, 1, by=by), 1 if by is None else 2
    if "leave-one" not in found.scheme:
        assert (make.keywords, found.scheme) == ({"shrinkage": 0.3}, "5-fold cross-validation with each unit whole")
        return
    assert found.observed == pytest.approx(rate(groups))
    assert found.null == pytest.approx([rate(rng.permutation(groups[::step]).repeat(step)) for _ in range(8)])


@pytest.mark.parametrize(("gap", "p_value"), [(0, None), (9, 1 / 250)])
def test_a_rule_without_a_closed_form_costs_under_2000_fits_and_stops_early_on_noise(gap, p_value):
    fits = []

    @dataclass(frozen=True)
    class Counted(Method):
        name = "counted"

        def fit(self, sample):
            fits.append(1)
            return Linear().fit(sample)

    x, groups = sample((8, 12), p=1, seed=2)
    found = shuffled(SampleRule.learn(Counted(), x + gap * groups[:, None], groups), seed=0)
    assert len(fits) < (2000 if gap else 1000)
    assert found.p_value == (p_value or 20 / len(found.null))
    assert gap or (np.sum(found.null >= found.observed - 1e-12), found.null[-1] >= found.observed - 1e-12) == (20, True)


def test_copies_of_a_row_are_shuffled_and_held_out_together():
    x, groups = sample((15, 15), p=10)
    found, plain = shuffled(lda(x, groups, freq=np.full(30, 4)), 99, 0), shuffled(lda(x, groups), 99, 0)
    assert found.shuffled == "the label of each set of copies"
    assert min(found.p_value, plain.p_value) > 0.05


@pytest.mark.parametrize("method", [None, *METHODS])
def test_p_values_are_uniform_under_the_null(method):
    rng, spread = np.random.default_rng(0), []
    for seed in range(120):
        found = shuffled(lda(*sample((20, 20, 20), seed=seed)), 49, seed, method=method)
        # Rates are discrete, so a p-value is uniform only once it is spread over its ties.
        spread.append(found.p_value - rng.random() * (1 + np.isclose(found.null, found.observed).sum()) / 50)
    assert stats.kstest(spread, "uniform").pvalue > 0.01


def test_permutations_that_qda_cannot_fit_are_set_aside():
    x, groups = sample((8, 8), p=2)
    x[:, 1] = np.isin(np.arange(16), [0, 8])
    found = shuffled(qda(x, groups), 40, seed=0, method="resubstitution")
    assert (len(found.null), found.null.min() > 0) == (40, True)
    assert 15 < found.redrawn < 70
    assert "set aside" in repr(found)


def test_memory_beyond_the_result_does_not_grow():
    fit, peaks = lda(*sample((30, 30))), []
    for n in [10_000, 100_000]:
        tracemalloc.start()
        found = shuffled(fit, n, seed=0)
        peaks.append(tracemalloc.get_traced_memory()[1] - found.null.nbytes)
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]


def test_bad_input():
    fit = lda(*sample())
    for call, message in [
        (lambda: shuffled(fit, by=fit.grouping), "only renames"),
        (lambda: shuffled(fit, by=[1, 2]), "by has 2 values"),
        (lambda: shuffled(fit, 0), "n must be"),
        (lambda: shuffled(fit, 10**12), "100,000,000"),
        (lambda: shuffled(fit, seed="x"), "seed"),
        (lambda: shuffled(fit, method="kfold"), "method must be"),
        (lambda: shuffled(ml_rule({0: stats.norm(), 1: stats.norm(1)})), "fitted to a sample"),
    ]:
        with pytest.raises(PyldaError, match=message):
            call()
