"""A condition picks the rows that pandas would, from any kind of frame."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pylda import PyldaError, lda

pytestmark = pytest.mark.filterwarnings("ignore::pylda.PyldaWarning")

N = 120
ROW = np.arange(N)
D = pd.DataFrame(
    {
        "g": ROW % 2,
        "x": np.random.default_rng(0).normal(size=N),
        "a": (ROW % 23 + 45) / 10,
        "f": ((ROW % 23 + 45) / 10).astype("float32"),
        "gappy": pd.array(np.where(ROW % 7 == 0, np.nan, (ROW % 23 + 45) / 10), "Float32"),
        "flag": ROW % 3 == 0,
        "said": np.where(ROW % 3 == 0, "True", "False"),
        "word": np.where(ROW % 3 == 0, "yes", "no"),
        "zoned": pd.date_range("2020-10-30", periods=N, freq="h", tz="America/New_York"),
        "naive": pd.date_range("2020-10-30", periods=N, freq="h"),
        "fine": pd.Timestamp("2020-01-01").as_unit("ns") + pd.to_timedelta(ROW, "ns"),
        "day": [datetime.date(2020, 1, 1) + datetime.timedelta(int(i)) for i in ROW],
        "wait": pd.to_timedelta(ROW, "min"),
        "clock": [datetime.time(int(i) % 24) for i in ROW],
        "key": 2**60 + ROW // 10,
    }
)
start = pd.Timestamp("2020-11-01 06:00", tz="UTC")  # The clocks of New York go back at this instant.
hour = datetime.timedelta(hours=1)
keys = [2**60 + 1, 2**60 + 2]

FRAMES = {
    "pandas": D,
    "polars": pl.from_pandas(D),
    "Arrow": pa.table(D),
    "Arrow in pandas": pa.table(D).to_pandas(types_mapper=pd.ArrowDtype),
}
CONDITIONS = {
    "5 < a < 6": (D.a > 5) & (D.a < 6),
    "6 >= a > 5 > x": (D.a > 5) & (D.a <= 6),
    "!(5 <= a <= 6)": ~D.a.between(5, 6),
    "f >= 5.1": D.a >= 5.1,
    "f != 5.1": D.a != 5.1,
    "5.1 <= gappy <= 5.9": D.a.between(5.1, 5.9) & D.gappy.notna(),
    "-f <= -5.1": D.a >= 5.1,
    "f * 2 >= 10.2": D.a >= 5.1,
    "f %in% c(5.1, 5.2, 5.3)": D.a.isin([5.1, 5.2, 5.3]),
    "cut(f, c(0, 5.3, 9), c('lo', 'hi')) == 'lo'": D.a <= 5.3,
    "flag != 'True'": ~D.flag,
    "flag == 'FALSE'": ~D.flag,
    "flag %in% c('true')": D.flag,
    "said == TRUE": D.flag,
    "said == flag": D.g >= 0,
    "zoned >= start": D.zoned >= start,
    "start > zoned": D.zoned < start,
    "zoned > '2020-10-31 12:00'": D.zoned > "2020-10-31 12:00",
    "zoned > '2020-10-31T12:00+09:00'": D.zoned > pd.Timestamp("2020-10-31T12:00+09:00"),
    "'2020-10-31' <= naive < '2020-11-02'": (D.naive >= "2020-10-31") & (D.naive < "2020-11-02"),
    "fine > '2020-01-01 00:00:00.000000050'": ROW > 50,
    "day >= '2020-02-01'": ROW >= 31,
    "wait > hour": ROW > 60,
    "wait <= '30min'": ROW <= 30,
    "clock >= '12:00'": ROW % 24 >= 12,
    f"key != {2**60 + 1}": ROW // 10 != 1,
    "key %in% keys": D.key.isin(keys),
    f"key %in% c({2**60 + 1}, 5)": ROW // 10 == 1,
}


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_condition_means_what_it_says(condition):
    want = D[np.asarray(CONDITIONS[condition], bool)].groupby("g").x.mean()
    for kind, frame in FRAMES.items():
        np.testing.assert_allclose(lda("g ~ x", frame, subset=condition).means.x, want, err_msg=kind)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("flag != 'yes'", "never equal"),
        ("word != TRUE", "never equal"),
        ("naive != 2020", "compare a date"),
        ("naive > 'soon'", "compare a date"),
        ("wait > start", "compare a date"),
    ],
)
def test_a_comparison_that_cannot_hold_is_refused(condition, message):
    for frame in FRAMES.values():
        with pytest.raises(PyldaError, match=message):
            lda("g ~ x", frame, subset=condition)


def test_a_comparison_in_a_term_is_the_same_for_one_row_and_in_chunks():
    formula = "g ~ x + I(5.1 <= f < 6)"
    fit, chunked = lda(formula, D), lda(formula, [D[:50], D[50:]])
    np.testing.assert_allclose(fit.means, lda("g ~ x + I(a >= 5.1 & a < 6)", D).means)
    np.testing.assert_allclose(chunked.means, fit.means)
    np.testing.assert_allclose(fit.predict(D.iloc[[6]]).posterior, fit.posterior.iloc[[6]])
