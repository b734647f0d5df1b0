"""Bootstrap replicates against their record."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from pylda.errors import PyldaError, listing
from pylda.plots import canvas
from pylda.plots.canvas import Axes
from pylda.series.bootstrap import SyntheticSeries

MOST_VARIABLES = 8
_MOST_REPLICATES = 200
_TRACED = 3
_LAGS = 12
_COLOUR = canvas.look(0).colour


def plot_series(found: SyntheticSeries, *, variables: Sequence[Hashable] | None = None, ax: Axes = None) -> np.ndarray:
    """For each variable: the first steps, the seasonal cycle or the distribution, and the autocorrelation."""
    record, record_seasons, seasons, period = found.resampled
    names = record.columns
    chosen = range(len(names)) if variables is None else canvas.positions("variables", variables, names)
    if len(chosen) > MOST_VARIABLES:
        raise PyldaError(
            f"a plot can show {MOST_VARIABLES} variables, not {len(chosen):,}: give variables= some of {listing(names)}"
        )
    if len(found) % len(seasons) or not found.columns.equals(names) or not found.index.is_monotonic_increasing:
        raise PyldaError("this result has been changed in place; call knn_bootstrap again")
    axes = np.array(canvas.panels(ax, 3 * len(chosen), 3, (3.6, 2.7), margin=1.8), object).reshape(-1, 3)
    count = min(len(found) // len(seasons), _MOST_REPLICATES)
    for (first, second, third), j in zip(axes, chosen, strict=True):
        observed = record.iloc[:, j].to_numpy()[None]
        synthetic = found.iloc[: count * len(seasons), j].to_numpy().reshape(count, -1)
        _draw_steps(first, record.index, observed[0], synthetic, period)
        first.set_ylabel(canvas.wrapped(names[j]), **canvas.AS_TEXT)
        means, sds, anomalies = _by_season(observed, record_seasons, period)
        their_means, their_sds, their_anomalies = _by_season(synthetic, seasons, period)
        if period > 1:
            at = np.arange(1, period + 1)
            _compare(second, at, means, their_means)
            for side in (1, -1):
                _compare(second, at, means + side * sds, their_means + side * their_sds, "--")
            second.set(xlabel="Season", title="Mean ± standard deviation")
            second.xaxis.get_major_locator().set_params(integer=True)
        else:
            shares = np.linspace(0, 1, 101)
            ours, theirs = (np.quantile(rows, shares, axis=1).T for rows in (observed, synthetic))
            _compare(second, shares, ours, theirs)
            second.set(xlabel="Probability", title="Quantiles")
        lags = np.arange(1, min(_LAGS, observed.size // 2, len(seasons) // 2) + 1)
        _compare(third, lags, _autocorrelation(anomalies, lags), _autocorrelation(their_anomalies, lags), "o-")
        third.axhline(0, color="0.7", linewidth=0.6)
        third.set(xlabel="Lag", title="Autocorrelation" + " of anomalies" * (period > 1))
        third.xaxis.get_major_locator().set_params(integer=True)
    for one in axes[1:].flat:
        one.set_title("")
    entries = [("record", canvas.key(color="black")), ("replicates", canvas.key(color=_COLOUR, linewidth=1))]
    if count > 1:
        entries.append((f"middle 90% of\n{count} replicates", canvas.key(color=_COLOUR, alpha=0.25, linewidth=7)))
    canvas.legend(list(axes.flat), entries, shared=ax is None)
    return axes


def _draw_steps(ax: Axes, index: pd.Index, observed: np.ndarray, synthetic: np.ndarray, period: int) -> None:
    from matplotlib.dates import ConciseDateFormatter

    steps = min(len(observed), int(np.clip(4 * period, 48, max(period, 200))))
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    dated = isinstance(index, pd.DatetimeIndex)
    at = index[:steps].tz_localize(None).to_numpy() if dated else np.arange(steps)
    for replicate in synthetic[:_TRACED, :steps]:
        ax.plot(at[: len(replicate)], replicate, color=_COLOUR, linewidth=0.7, alpha=0.55, gid="replicate")
    ax.plot(at, observed[:steps], color="black", linewidth=1.2 if steps < 150 else 0.8, gid="record")
    ax.set(title=f"First {steps:,} steps", xlabel="" if dated else "Step")
    if dated:
        locator = ax.xaxis.get_major_locator()
        locator.minticks, locator.maxticks = 3, dict.fromkeys(locator.maxticks, 6)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))


@np.errstate(divide="ignore", invalid="ignore")
def _by_season(series: np.ndarray, seasons: np.ndarray, period: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's seasonal means and standard deviations, and its deviations from those means."""
    counts = np.bincount(seasons, minlength=period)
    means = np.array([np.bincount(seasons, row, period) for row in series]) / counts
    anomalies = series - means[:, seasons]
    squares = np.array([np.bincount(seasons, row**2, period) for row in anomalies])
    return means, np.sqrt(squares / (counts - 1)), anomalies


@np.errstate(divide="ignore", invalid="ignore")
def _autocorrelation(anomalies: np.ndarray, lags: np.ndarray) -> np.ndarray:
    steps = anomalies.shape[1]
    products = np.array([np.vecdot(anomalies[:, lag:], anomalies[:, : steps - lag]) for lag in (0, *lags)])
    return (products[1:] / products[0]).T


def _compare(ax: Axes, at: np.ndarray, observed: np.ndarray, synthetic: np.ndarray, style: str = "-") -> None:
    """The record's statistic, over the replicates' median and the band that holds 90% of them."""
    lower, middle, upper = np.quantile(synthetic, [0.05, 0.5, 0.95], axis=0)
    ax.fill_between(at, lower, upper, color=_COLOUR, alpha=0.25, linewidth=0, gid="band")
    ax.plot(at, middle, color=_COLOUR, linewidth=1, gid="replicate")
    ax.plot(at, observed[0], style, color="black", linewidth=1.1 if len(at) < 150 else 0.6, markersize=3, gid="record")
