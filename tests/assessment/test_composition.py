import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pylda
from pylda import PyldaError, composition, lda, qda
from pylda.assessment.theory.mixtures import likeliest_shares


def sample(sizes, seed=0, gap=2.0):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    x = np.random.default_rng(seed).normal(size=(len(groups), 3)) + gap * np.eye(3)[groups]
    return pd.DataFrame(x, columns=list("xyz")).assign(g=np.array(list("abc"))[groups])


REFERENCE, MIXED = sample([40, 25, 30]), sample([120, 60, 20], 1)


def by_em(likelihoods, rounds=3000):
    shares = np.ones(likelihoods.shape[1])
    for _ in range(rounds):
        shares = (likelihoods * shares / (likelihoods @ shares)[:, None]).mean(axis=0)
    return shares


def width(found):
    return (found.upper - found.lower).sum()


@pytest.mark.parametrize(
    "make",
    [
        lambda: lda("g ~ .", REFERENCE, [0.1, 0.1, 0.8]),
        lambda: lda("g ~ .", REFERENCE, select=2),
        lambda: lda("g ~ .", REFERENCE, pca=2, weights=np.arange(95) + 10),
        lambda: qda("g ~ .", REFERENCE, CV=True),
        lambda: pylda.rda("g ~ .", REFERENCE, gamma=0.2, lambda_=0.5),
        lambda: pylda.knn_rule("g ~ .", REFERENCE, k=7),
        lambda: pylda.stepwise("g ~ .", REFERENCE).fit,
    ],
)
def test_the_estimate_is_the_limit_of_em(make):
    fit = make()
    found, likelihoods = composition(fit, MIXED, n=20, seed=0), fit.predict(MIXED, "equal").posterior
    assert_allclose(found.estimate, by_em(likelihoods.to_numpy(), 500), atol=1e-7)
    assert ((found.lower < found.estimate) & (found.estimate < found.upper)).all()
    assert_allclose(found.allocated, fit.predict(MIXED).class_.value_counts(normalize=True, sort=False))


@pytest.mark.parametrize(("groups", "cases", "gap"), [(2, 200, 0.2), (3, 1, 2), (12, 80, 2), (4, 30, 0), (3, 50, 40)])
def test_no_group_would_gain_likelihood_from_a_greater_share(groups, cases, gap):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20, groups, cases)) + gap * (rng.integers(2, size=cases) == np.arange(groups)[:, None])
    likelihoods, weights = np.exp(gap * (x - x.max(axis=1, keepdims=True))), rng.exponential(size=(20, cases))
    shares = likeliest_shares(likelihoods, weights)
    gains = np.einsum("bkn,bn->bk", likelihoods / (shares[:, None] @ likelihoods), weights) / weights.sum(1)[:, None]
    assert gains.max() < 1 + 1e-6
    assert_allclose(gains[shares > 0], 1, atol=1e-4)


def test_groups_that_never_overlap_get_clopper_and_pearsons_limits():
    rule = pylda.ml_rule({name: stats.norm(50 * k) for k, name in enumerate("abc")})
    found = composition(rule, np.repeat([0.0, 50.0], [27, 3])[:, None], level=0.9, n=20_000, seed=0)
    exact = [stats.binomtest(count, 30).proportion_ci(0.9) for count in (27, 3, 0)]
    assert_allclose(np.column_stack([found.lower, found.upper]), exact, atol=0.005)
    assert (found.estimate.c, found.lower.c, found.atypical) == (0, 0, None)


def test_a_small_reference_widens_the_interval_even_without_its_rows(tmp_path):
    mixed, small = sample([1200, 600, 200], 1), lda("g ~ .", sample([12, 12, 12]))
    small.save(tmp_path / "fit.json")
    large = composition(lda("g ~ .", sample([1000] * 3)), mixed, n=60, seed=0)
    found, loaded = (composition(fit, mixed, n=60, seed=0) for fit in (small, pylda.load(tmp_path / "fit.json")))
    assert_allclose(loaded.estimate, found.estimate)
    assert min(width(found), width(loaded)) > 2 * width(large)
    assert "mixed sample alone" not in str(loaded)


def test_a_fit_that_cannot_be_refitted_says_what_its_interval_is_for():
    fit = lda("g ~ .", REFERENCE, by=np.arange(95) // 2, keep_rows=False)
    assert "mixed sample alone" in str(composition(fit, MIXED, n=20))


def test_copies_within_a_unit_add_no_precision():
    def copied(frame):
        frame = frame.assign(fish=frame.index * 1.5).loc[frame.index.repeat(6)]
        return frame.assign(x=frame.x + 1e-6 * np.arange(len(frame)))

    plain = width(composition(lda("g ~ .", REFERENCE), MIXED, n=200, seed=0))
    fit = lda("g ~ .", copied(REFERENCE), by="fish")
    assert 0.85 * plain < width(composition(fit, copied(MIXED), n=200, seed=0)) < 1.4 * plain
    assert width(composition(lda("g ~ . - fish", copied(REFERENCE)), copied(MIXED), n=200, seed=0)) < 0.6 * plain


def test_frequencies_count_as_repeated_rows():
    freq = np.arange(95) % 7 + 1
    found = composition(lda("g ~ .", REFERENCE, freq=freq), MIXED, n=300, seed=0)
    repeated = composition(lda("g ~ .", REFERENCE.loc[REFERENCE.index.repeat(freq)]), MIXED, n=300, seed=0)
    assert_allclose(found.estimate, repeated.estimate)
    assert_allclose(width(found), width(repeated), rtol=0.15)


def test_incomplete_cases_count_if_the_fit_allocates_them():
    mixed = MIXED.assign(x=MIXED.x.mask(MIXED.index % 4 == 0))
    mixed.loc[1, list("xyz")] = np.nan
    plain, fit = lda("g ~ .", REFERENCE), lda("g ~ .", REFERENCE, na_action="use")
    dropped, used = composition(plain, mixed, n=20), composition(fit, mixed, n=20)
    assert (dropped.N, dropped.missing, used.N, used.missing) == (149, 51, 199, 1)
    assert_allclose(dropped.estimate, composition(plain, mixed.dropna(), n=2).estimate)
    assert_allclose(used.estimate, by_em(fit.predict(mixed, "equal").posterior.dropna().to_numpy(), 500), atol=1e-7)
    assert "na_action='use'" in str(dropped)


def test_strangers_are_counted():
    fit, mixed = lda("g ~ .", REFERENCE), pd.concat([MIXED[:20], MIXED[:4].assign(x=-9.0)])
    found = composition(fit, mixed, n=20)
    assert found.atypical == 4 + (fit.typicality(MIXED[:20]).max(axis=1) < 0.01).sum()
    assert "typical of no group" in str(found)


def test_a_seed_repeats_the_interval_and_row_order_leaves_the_estimate():
    fit = lda("g ~ .", REFERENCE)
    found = composition(fit, MIXED, n=20, seed=3)
    assert str(found) == str(composition(fit, MIXED, n=20, seed=3)) != str(composition(fit, MIXED, n=20, seed=4))
    assert_allclose(composition(fit, MIXED[::-1], n=2).estimate, found.estimate)


def test_a_mixed_sample_in_chunks_is_the_same_sample():
    mixed = MIXED.assign(haul=MIXED.index % 9, x=MIXED.x.mask(MIXED.index == 3))
    chunks = [mixed[:70], mixed[70:]]
    by_haul = lda("g ~ .", REFERENCE.assign(haul=REFERENCE.index % 8), by="haul")
    assert str(composition(by_haul, iter(chunks), n=20, seed=0)) == str(composition(by_haul, mixed, n=20, seed=0))
    matrix = lda(REFERENCE[list("xyz")].to_numpy(), REFERENCE.g)
    found = composition(matrix, lambda: (chunk[list("xyz")] for chunk in chunks), n=2)
    assert_allclose(found.estimate, composition(by_haul, mixed, n=2).estimate)


def test_few_units_that_each_hold_several_groups_can_still_rule_one_out():
    reference, mixed = sample([200] * 3), sample([100, 100, 0], 1)
    fit = lda("g ~ .", reference.assign(haul=reference.index % 20), by="haul")
    found = composition(fit, mixed.assign(haul=mixed.index % 6), n=200, seed=0)
    assert found.upper.c < 0.3
    assert "6 units of 'haul'" in str(found)


def test_bad_input():
    fit = lda("g ~ .", REFERENCE)
    for call, message in [
        (lambda: composition(MIXED, fit), "needs a fit"),
        (lambda: composition(fit, None), "needs the mixed sample"),
        (lambda: composition(fit, [MIXED, MIXED.drop(columns="y")]), "'y'"),
        (lambda: composition(fit, MIXED[:0]), "no row"),
        (lambda: composition(fit, MIXED.assign(x=np.nan)), "no row"),
        (lambda: composition(fit, MIXED, level=95), "level"),
        (lambda: composition(fit, MIXED, n=0), "n must"),
    ]:
        with pytest.raises(PyldaError, match=message):
            call()
