import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from pylda import PyldaError, confint, lda, qda, summary


def test_equals_a_loop_of_refits_with_their_signs_matched(iris):
    fit, rng, replicates = lda("Species ~ .", iris), np.random.default_rng(1), []
    for _ in range(30):
        rows = np.concatenate([rng.choice(np.arange(start, start + 50), 50) for start in (0, 50, 100)])
        refit = lda("Species ~ .", iris.iloc[rows])
        replicates.append(refit.scaling * np.sign(refit.predict(iris).x.corrwith(fit.predict().x)))
    found = confint(fit, 0.9, 30, seed=1)
    error = np.std(replicates, axis=0, ddof=1) * np.sqrt(150 / 147)
    assert_allclose(found.standard_error, error)
    assert_allclose(found.upper, fit.scaling + stats.t(147).ppf(0.95) * error)
    assert_allclose(found.table.loc["LD2", "lower"], found.lower.LD2)


def test_intervals_follow_flips_and_units_of_measurement(iris):
    fit = lda("Species ~ .", iris)
    found, flipped = confint(fit, n=20, seed=0), confint(fit.flip("LD2"), n=20, seed=0)
    assert_allclose(flipped.lower.LD2, -found.upper.LD2)
    scaled = confint(lda("Species ~ .", iris.assign(**{"Sepal.Width": 1e4 * iris["Sepal.Width"] + 1e7})), n=20, seed=0)
    assert_allclose(scaled.standard_error.T * [1, 1e4, 1, 1], found.standard_error.T, rtol=1e-6)


def test_copies_of_a_unit_add_no_precision(iris):
    copied = iris.loc[iris.index.repeat(6)]
    found, plain = confint(lda("Species ~ .", copied), n=30, seed=0, by=copied.index), lda("Species ~ .", iris)
    assert_allclose(found.standard_error, confint(plain, n=30, seed=0).standard_error, rtol=0.01)


def test_frequencies_equal_repeated_rows(iris):
    freq = np.arange(150) % 3
    fits = lda("Species ~ .", iris, freq=freq), lda("Species ~ .", iris.loc[iris.index.repeat(freq)])
    assert_allclose(*(confint(fit, n=20, seed=0).standard_error for fit in fits))


@pytest.mark.parametrize("options", [{"select": 3}, {"shrinkage": 0.3}, {"method": "t"}, {"prior": [0.5, 0.5, 0]}])
def test_every_kind_of_lda_has_them(iris, options):
    fit = lda("Species ~ .", iris, **options)
    found = confint(fit, n=20, seed=0)
    assert found.estimate.equals(fit.scaling)
    assert (found.standard_error.drop(columns=found.withheld) > 0.01).all(axis=None)
    assert (found.standard_error.LD1 < 1.5).all()


def test_an_axis_that_fails_bartletts_test_is_withheld():
    rng, g = np.random.default_rng(0), np.arange(60) % 3
    for gap in np.linspace(0, 1.2, 8):
        x = rng.normal(size=(60, 3)) + np.c_[1.5 * gap * g, gap * (g == 1), 0 * g]
        found, passes = confint(fit := lda(x, g), n=3, seed=0), summary(fit).canonical.p_value <= 0.05
        assert (
            found.withheld
            == passes.index[~passes.cummin()].tolist()
            == found.lower.columns[found.lower.isna().all()].tolist()
        )
        assert ("Bartlett" in str(found)) == bool(found.withheld)


@pytest.mark.parametrize("kind", ["units", "weights", "selected", "wide", "gaps"])
def test_noise_gets_no_intervals_and_a_clear_difference_does(kind):
    rng, unit = np.random.default_rng(0), np.arange(80) // (4 if kind == "units" else 1)
    options = {
        "units": {"by": unit},
        "weights": {"weights": rng.lognormal(size=80)},
        "selected": {"select": 3},
        "wide": {"shrinkage": 0.5},
        "gaps": {"na_action": "use"},
    }[kind]

    def withheld(gap):
        x = rng.normal(size=(80, {"selected": 30, "wide": 100}.get(kind, 3)))[unit] + gap * (unit % 2)[:, None]
        x[::3, 0] += np.nan if kind == "gaps" else 0
        return confint(lda(x, unit % 2, **options), n=2, seed=0).withheld == ["LD1"]

    assert sum(withheld(0) for _ in range(15)) >= 13
    assert not withheld(2)


def test_bad_input(iris):
    fit = lda("Species ~ .", iris)
    numbered = lda("Species ~ .", iris.assign(plant=pd.Series(range(150)) % 7))
    for call, message in [
        (lambda: confint(qda("Species ~ .", iris)), "needs an lda fit"),
        (lambda: confint(fit, 95), "level"),
        (lambda: confint(fit, n=1), "n must"),
        (lambda: confint(fit, by="Species"), "one unit"),
        (lambda: confint(numbered, by="plant"), "without that column"),
        (lambda: confint(lda("Species ~ .", iris.iloc[:101])), "one row"),
    ]:
        with pytest.raises(PyldaError, match=message):
            call()
