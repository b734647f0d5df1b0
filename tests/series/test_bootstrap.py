import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.spatial.distance import cdist
from scipy.stats import chisquare

from pylda import PyldaError, ResultFrame, SyntheticSeries, dataset, knn_bootstrap
from pylda.series import resampling

NOTTEM, DAILY = dataset("nottem"), dataset("clemson_temps")
MONTHLY = DAILY.resample("MS").mean()


def noise(index, columns=1):
    """A record whose values are all different, so that each synthetic row can be traced."""
    return pd.DataFrame(np.random.default_rng(0).normal(size=(len(index), columns)), index)


def traced(synthetic, record):
    positions = pd.Index(record.iloc[:, 0]).get_indexer(synthetic.iloc[:, 0])
    np.testing.assert_array_equal(record.to_numpy()[positions], synthetic)
    return positions.reshape(synthetic.index.levshape)


def statistics(frame):
    months = frame.groupby(frame.index.get_level_values(-1).month)
    anomalies = (frame - months.transform("mean")) / months.transform("std")
    lag_one = anomalies.corrwith(anomalies.shift())
    return months.mean().to_numpy(), months.std(ddof=0).to_numpy(), lag_one, anomalies.corr()


@pytest.mark.parametrize("perturb", [False, True])
@pytest.mark.parametrize(
    ("record", "options"),
    [(NOTTEM, {"replicates": 300}), (MONTHLY, {"replicates": 300}), (DAILY, {"replicates": 60, "window": 7})],
)
def test_replicates_keep_the_records_statistics(record, options, perturb):
    synthetic = knn_bootstrap(record, min(len(record), 731), perturb=perturb, seed=0, **options)
    (mean, sd, lag_one, cross), found = statistics(record), statistics(synthetic)
    # Twenty years fix a monthly mean to 0.22 standard deviations, and a standard deviation to 16%.
    assert (np.abs(found[0] - mean) < 0.2 * sd).all()
    assert_allclose(found[1], sd, rtol=0.15)
    assert_allclose((found[1] / sd).mean(), 1, atol=0.05)
    assert_allclose(found[2], lag_one, atol=0.07)
    assert_allclose(found[3], cross, atol=0.04)


@pytest.mark.parametrize(("period", "window", "k"), [(None, 0, None), (12, 0, None), (12, 1, None), (12, 2, 3)])
def test_ranks_are_drawn_as_one_over_j(period, window, k):
    x = noise(range(480), 2).to_numpy() @ [[1, 5], [0, 2]]
    record, cycle = pd.DataFrame(x), period or 1
    positions = traced(knn_bootstrap(record, 13, replicates=800, period=period, window=window, k=k, seed=1), record)
    for step in (1, 11, 12):
        candidates = np.array([t for t in range(479) if min((t - step + 1) % cycle, (step - 1 - t) % cycle) <= window])
        inverse = np.linalg.inv(np.cov(x[candidates].T))
        order = cdist(x[positions[:, step - 1]], x[candidates], "mahalanobis", VI=inverse).argsort(axis=1)
        rows, ranks = np.nonzero(candidates[order] + 1 == positions[:, step, None])
        weights = 1 / np.arange(1, (k or int(len(candidates) ** 0.5)) + 1)
        assert len(rows) == 800
        assert ranks.max() == len(weights) - 1
        assert chisquare(np.bincount(ranks), 800 * weights / weights.sum()).pvalue > 1e-3


def test_equal_states_have_equal_chances():
    # After a dry step comes a wet one, and the later in the record the wetter.
    record = np.column_stack([np.zeros(100), np.arange(1, 101)]).ravel()
    values = knn_bootstrap(record, 200, replicates=100, period=2, seed=0)[0]
    assert chisquare(np.bincount(values.astype(int), minlength=101)[1:]).pvalue > 1e-3


@pytest.mark.parametrize("perturb", [False, True])
def test_the_seed_decides_and_the_units_do_not(perturb):
    def run(record, seed):
        return knn_bootstrap(record, 60, replicates=20, window=1, perturb=perturb, seed=seed)

    record = MONTHLY.round()
    assert_frame_equal(run(record, 5), run(record, np.random.default_rng(5)))
    assert_allclose(run(record * [0.1, 5280], 5), run(record, 5) * [0.1, 5280])
    assert not run(record, 5).equals(run(record, 6))


def test_tables_and_searches_give_the_same_series(monkeypatch):
    tabulated = knn_bootstrap(NOTTEM, replicates=30, window=1, seed=0)
    monkeypatch.setattr(resampling, "_MOST_TABULATED", 0)
    assert_frame_equal(knn_bootstrap(NOTTEM, replicates=30, window=1, seed=0), tabulated)


def test_perturbed_rain_is_new_but_never_negative_and_as_often_dry():
    rng = np.random.default_rng(0)
    record = pd.DataFrame({"rain": rng.gamma(0.6, 8, 3000) * (rng.random(3000) < 0.3), "t": rng.normal(size=3000)})
    synthetic = knn_bootstrap(record.assign(fixed=-2.0), 50, replicates=300, k=20, perturb=True, seed=0)
    assert synthetic.rain.min() == 0
    assert synthetic.rain[synthetic.rain > 0].isin(record.rain).mean() < 0.01  # a lone wet neighbour has no spread
    assert not synthetic.t.isin(record.t).any()
    assert (synthetic.fixed == -2).all()
    assert (synthetic.rain == 0).mean() == pytest.approx((record.rain == 0).mean(), abs=0.02)
    assert synthetic.rain.mean() == pytest.approx(record.rain.mean(), rel=0.08)


def test_perturbed_values_leave_the_range_of_the_record():
    synthetic = knn_bootstrap(NOTTEM, 24, replicates=500, perturb=True, seed=0).temperature
    assert synthetic.min() < NOTTEM.temperature.min() < NOTTEM.temperature.max() < synthetic.max()


def test_a_perturbation_keeps_the_neighbours_moments():
    rng, weights = np.random.default_rng(0), resampling.rank_weights(4)
    successors = np.array([[0.1, -3], [5, 1], [0.4, 0], [9, 7]])
    chosen, repeated = successors[rng.choice(4, 200_000, p=weights)].T, successors.T[:, None].repeat(200_000, axis=1)
    found = resampling.perturbed(chosen, repeated, weights, np.array([True, False]), rng)
    assert_allclose(found.mean(axis=1), weights @ successors, atol=0.03)
    assert_allclose(found.var(axis=1), np.cov(successors.T, aweights=weights, ddof=0).diagonal(), rtol=0.02)
    assert 0 < found[0].min() < 9 < found[0].max() < 45


def test_days_follow_the_calendar_through_leap_years():
    record = noise(pd.date_range("1895-03-10", "1903-12-31"))  # 1896 is its one leap year
    synthetic = knn_bootstrap(record, 4000, replicates=20, window=0, seed=0)
    dates, sources = synthetic.loc[19].index, traced(synthetic, record)
    assert (dates == pd.date_range("1895-03-10", periods=4000)).all()
    day = [np.where(d.strftime("%m%d") == "0229", "0228", d.strftime("%m%d")) for d in (record.index, dates)]
    assert (day[0][sources] == day[1]).all()


def test_a_window_wraps_around_the_new_year():
    record = noise(pd.date_range("2001-01-01", "2003-12-31"))
    sources = traced(knn_bootstrap(record, 1, replicates=500, window=2, seed=0), record)
    assert set(record.index[sources[:, 0]].strftime("%m%d")) == {"1230", "1231", "0101", "0102", "0103"}


@pytest.mark.parametrize(
    ("freq", "tz", "period", "cycle"),
    [
        ("MS", None, None, 12),
        ("ME", "Europe/London", None, 12),
        ("QE", None, None, 4),
        ("YS-OCT", None, None, 1),
        ("MS", None, 1, 1),
        ("D", "America/New_York", 7, 7),
        ("h", "America/New_York", 24, 24),
        ("h", None, 24, 24),
    ],
)
def test_dates_continue_at_the_records_step(freq, tz, period, cycle):
    dates = pd.date_range("1990-03-25", periods=400, freq=freq, tz=tz, unit="s")
    record = noise(pd.DatetimeIndex(dates[:130].tolist()))
    synthetic = knn_bootstrap(record, 400, replicates=2, period=period, seed=0)
    assert (synthetic.loc[1].index == dates).all()
    assert synthetic.resampled.period == cycle
    assert (traced(synthetic, record) % cycle == np.arange(400) % cycle).all()


def test_weeks_do_not_drift_from_the_calendar():
    record = noise(pd.date_range("1990-01-01", periods=500, freq="W"))
    synthetic = knn_bootstrap(record, 2600, window=0, seed=0)
    apart = np.abs(record.index.day_of_year[traced(synthetic, record)[0]] - synthetic.loc[0].index.day_of_year)
    assert apart.max() <= 8


def test_mid_month_dates_periods_and_long_runs():
    assert set(knn_bootstrap(NOTTEM.shift(14, "D"), 300).loc[0].index.day) == {15}
    assert knn_bootstrap(NOTTEM.to_period(), 300).loc[0].index.equals(pd.period_range("1920-01", periods=300, freq="M"))
    assert knn_bootstrap(NOTTEM.set_axis(NOTTEM.index.as_unit("ns")), 12_000).index[-1][1].year == 2919


@pytest.mark.parametrize(
    "saved",
    [
        NOTTEM[::-1],
        NOTTEM.temperature,
        NOTTEM.reset_index(),
        pl.from_pandas(NOTTEM.reset_index()),
        pd.read_csv(io.StringIO(NOTTEM.to_csv())),
        NOTTEM.set_axis(NOTTEM.index.date),
        pd.read_csv(io.StringIO(NOTTEM.to_csv()), index_col=0),
    ],
)
def test_a_record_as_people_hold_it(saved):
    assert_frame_equal(
        knn_bootstrap(saved, seed=0), knn_bootstrap(NOTTEM, seed=0), check_index_type=False, check_freq=False
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"series": NOTTEM.drop(NOTTEM.index[5])}, "1 gap, the first between 1920-05-01 and 1920-07-01"),
        ({"series": DAILY[DAILY.index.strftime("%m%d") != "0229"]}, "5 gaps.*1980-02-28 and 1980-03-01"),
        ({"series": noise([1901, 1902, 1903, 1905, 1906, 1907])}, "between 1903 and 1905"),
        ({"series": noise(range(20))[::-1]}, "does not increase"),
        ({"series": pd.concat([NOTTEM, NOTTEM[3:4]])}, "more than one row for 1920-04-01"),
        ({"series": NOTTEM.set_axis([pd.NaT, *NOTTEM.index[1:]])}, "missing dates"),
        ({"series": NOTTEM.mask(NOTTEM == 40.8)}, "missing values in 'temperature'.*1920-02-01"),
        ({"series": NOTTEM.set_axis(NOTTEM.index.strftime("%d/%m/%Y"))}, "pd.to_datetime"),
        ({"series": NOTTEM.assign(site="a")}, "'site'"),
        ({"series": noise(pd.date_range("2000", periods=99, freq="h"))}, "give period"),
        ({"series": NOTTEM[:3]}, "too short"),
        ({"series": NOTTEM[:48]}, "too short: it has 3 candidates.*wider window"),
        ({"k": 20}, "too short for k=20"),
        ({"k": 1, "perturb": True}, "at least 2"),
        ({"series": np.arange(50.0), "window": 2}, "give period"),
        ({"period": 2.5}, "period must be"),
        ({"window": -1}, "window must be"),
        ({"length": 0}, "length must be"),
        ({"length": 10**7}, "200,000 years"),
        ({"replicates": 10**9}, "limit"),
        ({"metric": "manhattan"}, "metric must be"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(PyldaError, match=message):
        knn_bootstrap(**{"series": NOTTEM} | arguments)


def test_the_result_carries_its_record_and_is_an_ordinary_frame():
    found = pickle.loads(pickle.dumps(knn_bootstrap(MONTHLY, 30, replicates=3)))
    assert isinstance(found, SyntheticSeries)
    assert found.index.names == ["replicate", "step"]
    assert_frame_equal(found.resampled.record, MONTHLY)
    assert (
        found.resampled.seasons.tolist() == found.resampled.record_seasons[:30].tolist() == [i % 12 for i in range(30)]
    )
    assert type(pd.concat([found, found])) is ResultFrame
    assert found.groupby("replicate").size().tolist() == [30] * 3
    assert found.tmax.unstack("replicate").shape == (30, 3)
    assert_frame_equal(found, pd.read_parquet(io.BytesIO(found.to_parquet())), check_index_type=False)


@pytest.mark.parametrize(
    ("record", "options", "window"),
    [
        (lambda daily: daily, {}, 7),
        (lambda daily: daily.to_period("D"), {}, 7),
        (lambda daily: daily.resample("W").mean(), {}, 1),
        (lambda daily: daily.resample("MS").mean(), {}, 0),
        (lambda daily: daily, {"period": 7}, 0),
        (lambda daily: daily.reset_index(drop=True), {"period": 365}, 7),
        (lambda daily: daily.reset_index(drop=True), {"period": 168}, 0),
    ],
)
def test_the_default_window_is_a_week_of_a_yearly_cycle(record, options, window):
    series = record(dataset("clemson_temps"))
    found = knn_bootstrap(series, 20, seed=0, **options)
    assert found.equals(knn_bootstrap(series, 20, seed=0, window=window, **options))
    assert not found.equals(knn_bootstrap(series, 20, seed=0, window=window + 1, **options))


def test_more_variables_than_candidates_keep_their_persistence():
    rng = np.random.default_rng(0)
    level = np.sin(np.arange(240) / 9)
    sites = level[:, None] + 0.3 * rng.normal(size=(240, 40))
    made = knn_bootstrap(sites, 2400, period=12, seed=0).mean(axis=1)
    assert made.autocorr() > 0.7
