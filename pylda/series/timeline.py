"""The seasons of a record's steps, and the labels and seasons of a synthetic series that starts where it starts."""

import math
import numbers
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pylda.errors import PyldaError, check_count, counted

# Without dates, these periods are taken for a year: of weeks, of trading days, or of days on any calendar.
_YEARS = {52, 53, *range(248, 263), *range(360, 367)}
_UNDATED = "If the rows do follow each other, pass series.reset_index(drop=True), with period= for its seasons"


@dataclass(frozen=True, eq=False)
class Timeline:
    """The labels of a series' steps, and the season of each, from 0 to `period` - 1.

    `window` is the number of steps in a week if the cycle is a year, and otherwise 0.
    """

    labels: pd.Index
    seasons: np.ndarray
    period: int
    window: int = 0


def read_index(index: pd.Index) -> pd.Index:
    """Dates as a DatetimeIndex, also those that a file left as ISO text. Any other index as it is."""
    if index.inferred_type in ("date", "datetime", "string"):
        try:
            return pd.to_datetime(index, format="ISO8601")
        except ValueError:
            pass
    return index


def is_dated(index: pd.Index) -> bool:
    return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)


def timeline(index: pd.Index, steps: int, period: int | None) -> Timeline:
    """Check that a record's steps are even, and continue them to `steps` in all, which is at least their number."""
    if isinstance(index, pd.PeriodIndex):
        line = timeline(index.to_timestamp(), steps, period)
        return replace(line, labels=pd.DatetimeIndex(line.labels).to_period(index.freq))
    if isinstance(index, pd.DatetimeIndex):
        return _dated(index, steps, period)
    if index.dtype.kind in "iuf":
        gaps = np.diff(index.to_numpy(float, na_value=np.nan))
        if not (gaps > 0).all():
            raise PyldaError(f"the index of series does not increase. Sort it by time. {_UNDATED}")
        _refuse_gaps(index, gaps > 1.5 * gaps.min())
    elif period is None:
        raise PyldaError(
            f"the index of series holds labels such as {index[0]!r}, so its seasons are unknown. "
            "Convert it with pd.to_datetime, or give period= (1 for no seasons)"
        )
    line = _counted(pd.RangeIndex(steps), 1 if period is None else period)
    return replace(line, window=round(line.period / 52)) if line.period in _YEARS else line


def _counted(labels: pd.Index, period: int) -> Timeline:
    period = check_count("period", period, most=10**9)
    return Timeline(labels, np.arange(len(labels)) % period, period)


def _refuse_gaps(index: pd.Index, uneven: np.ndarray) -> None:
    if uneven.any():
        before, after = index[uneven.argmax() :][:2].astype(str)
        raise PyldaError(
            f"series has {counted(int(uneven.sum()), 'gap')}, the first between {before} and {after}. "
            f"Fill them, or use an unbroken stretch. {_UNDATED}"
        )


def _dated(dates: pd.DatetimeIndex, steps: int, period: int | None) -> Timeline:
    if dates.hasnans:
        raise PyldaError("the index of series has missing dates")
    if dates.has_duplicates:
        raise PyldaError(f"series has more than one row for {dates[dates.duplicated()][:1].astype(str)[0]}")
    clock = dates.tz_localize(None).to_numpy()
    strides = {unit: np.diff(clock.astype(f"M8[{unit}]")).astype(np.int64) for unit in "MD"}
    strides[dates.unit] = (dates[1:] - dates[:-1]).to_numpy().astype(np.int64)
    # The coarsest unit that the record is even in. Months come first, as they are not all of one length.
    usable = [unit for unit, stride in strides.items() if stride.min() > 0]
    unit = next((unit for unit in usable if np.ptp(strides[unit]) == 0), usable[0])
    stride = int(strides[unit].min())
    _refuse_gaps(dates, strides[unit] > stride)
    labels = _continued(dates, unit, stride, steps)

    if unit == "M":
        return _counted(labels, 12 // math.gcd(12, stride) if period is None else period)
    if unit != "D":
        if period is None:
            raise PyldaError("series has steps shorter than a day, so give period=: 24 for an hourly cycle, 1 for none")
        return _counted(labels, period)
    if period is not None and not (isinstance(period, numbers.Real) and abs(float(period) - 365.25 / stride) < 1):
        return _counted(labels, period)
    # 29 February shares the season of the 28th, so that every other date has the same season in every year.
    day = labels.day_of_year.to_numpy()
    day = day - 1 - (labels.is_leap_year & (day >= 60))
    period = max(365 // stride, 1)
    return Timeline(labels, day * period // 365, period, 7 // stride)


def _continued(dates: pd.DatetimeIndex, unit: str, stride: int, steps: int) -> pd.DatetimeIndex:
    """The record's dates, followed by more of their kind."""
    if steps == len(dates):
        return dates
    dates = dates.as_unit("us") if dates.unit == "ns" else dates  # nanoseconds run out in 2262
    if (steps - 1) * ((dates[1] - dates[0]) / pd.Timedelta(days=365)) > 200_000:
        raise PyldaError("length would take the dates past the limit of 200,000 years")
    if unit not in ("M", "D"):
        return pd.date_range(dates[0], periods=steps, freq=dates[1] - dates[0], unit=dates.unit)
    last = dates[-1:].tz_localize(None).to_numpy()[0]
    one, day = np.timedelta64(1, "M" if unit == "M" else "D"), np.timedelta64(1, "D")
    days = last.astype(f"M8[{unit}]") + np.arange(1, steps - len(dates) + 1) * stride * one
    if unit == "M":
        ends = (days + one).astype("M8[D]") - day
        days = (
            ends if dates.is_month_end.all() else np.minimum(days.astype("M8[D]") + (dates.day.max() - 1) * day, ends)
        )
    more = pd.DatetimeIndex(days + (last - last.astype("M8[D]")))
    return dates.append(more.tz_localize(dates.tz, ambiguous=np.ones(len(more), bool), nonexistent="shift_forward"))
