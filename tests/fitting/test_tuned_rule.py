"""A rule that tunes itself, and whose model has nested dataclasses, needs no code but this file's."""

from dataclasses import dataclass

import numpy as np
import pytest
from matplotlib import pyplot
from scipy.special import log_softmax

from pylda import Method, Model, PyldaError, SampleRule, Tuning, cross_validate, load, plot, summary


@dataclass(frozen=True)
class Spread:
    centre: np.ndarray
    sd: np.ndarray


@dataclass(frozen=True)
class Search:
    smoothings: tuple[float, ...]
    losses: np.ndarray
    errors: np.ndarray
    rows: int


@dataclass(frozen=True)
class Independent(Model):
    groups: tuple[Spread, ...]
    search: Search | None = None

    def log_densities(self, x):
        return np.array([-(((x - g.centre) / g.sd) ** 2 / 2 + np.log(g.sd)).sum(axis=1) for g in self.groups]).T

    def tuning(self):
        tried = {"smoothing": self.search.smoothings, "log_loss": self.search.losses, "error": self.search.errors}
        return Tuning.of(tried, np.log(len(self.groups)), self.search.rows)


def spreads(x, codes, smoothing):
    groups = (x[codes == k] for k in range(codes.max() + 1))
    return tuple(Spread(rows.mean(axis=0), np.sqrt(rows.var(axis=0) + smoothing * x.var(axis=0))) for rows in groups)


@dataclass(frozen=True)
class Smoothed(Method):
    smoothings: tuple[float, ...] = (10.0, 0.01, 1.0)

    name = "smoothed"

    def fit(self, sample):
        x, codes = sample.x.block(), sample.codes
        held_out = np.array(
            [Independent(spreads(x[::2], codes[::2], each)).log_densities(x[1::2]) for each in self.smoothings]
        )
        losses = -log_softmax(held_out, axis=2)[:, np.arange(len(x) // 2), codes[1::2]].mean(axis=1)
        search = Search(self.smoothings, losses, (held_out.argmax(axis=2) != codes[1::2]).mean(axis=1), len(x) // 2)
        return Independent(spreads(x, codes, self.smoothings[losses.argmin()]), search)


@pytest.fixture
def fit(iris):
    return SampleRule.learn(Smoothed(), "Species ~ .", iris)


def test_it_is_tuned(fit):
    assert fit.tuning.chosen.smoothing.tolist() == [0.01] and len(fit.tuning.table) == 3
    assert "Chosen from 3 settings" in str(fit)
    assert cross_validate(fit, 5, seed=0).error < 0.07


def test_it_is_saved(fit, iris, tmp_path):
    fit.save(tmp_path / "fit.json")
    loaded = load(tmp_path / "fit.json", classes=[Smoothed, Independent])
    assert loaded.predict(iris).posterior.equals(fit.predict(iris).posterior)
    assert str(loaded) == str(fit) and loaded.tuning.table.equals(fit.tuning.table)


def test_it_is_summarised(fit):
    report = summary(fit)
    assert report.manova.statistic["Wilks"] == pytest.approx(0.023439, abs=1e-6)  # R's manova
    assert np.trace(report.confusion) == (fit.class_ == fit.grouping).sum()
    assert "Chosen from 3 settings" in str(report)


def test_it_is_plotted(fit):
    pyplot.switch_backend("agg")
    assert np.size(plot(fit)) == 6  # a panel for each pair of variables
    drawn = np.ravel(plot(fit.tuning))[0].lines[0].get_ydata()
    assert sorted(drawn) == sorted(fit.tuning.table.log_loss)
    pyplot.close("all")


@dataclass(frozen=True)
class WithMarginals(Independent):
    def marginal(self, columns):
        return Independent(tuple(Spread(g.centre[columns], g.sd[columns]) for g in self.groups))


class Declaring(Smoothed):
    def fit(self, sample):
        return WithMarginals(**vars(super().fit(sample)))


def test_a_model_that_declares_its_marginals_allocates_rows_with_gaps(fit, iris):
    new, method = iris.assign(**{"Petal.Width": np.nan}), Declaring((0.1,))
    found = SampleRule.learn(method, "Species ~ .", iris).predict(new, na_action="use").posterior
    np.testing.assert_allclose(found, SampleRule.learn(method, "Species ~ . - Petal.Width", iris).posterior)
    with pytest.raises(PyldaError, match="cannot allocate a row with gaps"):
        fit.predict(new, na_action="use")
