"""ROC curves, calibration, cross-validations and the intervals of coefficients."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pylda.assessment import Calibration, Intervals, Roc
from pylda.assessment.printing import by_scheme
from pylda.plots import canvas
from pylda.plots.canvas import AS_TEXT, INK, MOST_GROUPS, Axes, Entry

if TYPE_CHECKING:
    from matplotlib.lines import Line2D

_MOST_PANELS = 4
_STEPS = 2000  # finer than any screen or page


def _unit_square(ax: Axes, x: str, y: str) -> None:
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    ax.grid(color="0.93")
    ax.set_axisbelow(True)
    canvas.name_axes(ax, x, y)


def _diagonal(ax: Axes, name: str) -> Entry:
    return name, ax.plot([0, 1], [0, 1], color="0.6", linewidth=1, linestyle="--", zorder=1, gid="diagonal")[0]


def _draw_curve(ax: Axes, curve: pd.DataFrame, best: pd.Series, look: canvas.Look) -> tuple["Line2D", "Line2D"]:
    """A curve, and a mark at its best threshold."""
    x, y = 1 - curve["specificity"].to_numpy(), curve["sensitivity"].to_numpy()
    # The points on either side of each small step along the curve draw it as all of them would.
    moved = np.diff(np.floor((x + y) * _STEPS)) != 0
    kept = np.append(moved, True) | np.append(True, moved)
    (line,) = ax.plot(x[kept], y[kept], color=look.colour, linewidth=1.8, gid="curve")
    style = {"color": look.colour, "markeredgecolor": INK, "markersize": 7, "zorder": 3, "gid": "best"}
    return line, ax.plot(1 - best["specificity"], best["sensitivity"], look.marker, **style)[0]


def plot_roc(found: Roc, *, ax: Axes = None, label: str | None = None) -> Axes:
    """Sensitivity against 1 - specificity, with the best threshold marked.

    A curve that is drawn on the Axes of others joins their legend, under its `label`.
    """
    if found.positive is None:
        return _plot_each_group(found, ax)
    ax = canvas.panel(ax, 7.5, 5)
    look = canvas.look(sum(line.get_gid() == "curve" for line in ax.lines))
    line, mark = _draw_curve(ax, found.curve, found.best, look)
    lower, upper = found.auc_interval
    names = [] if label is None else [canvas.wrapped(label)]
    names.append(f"AUC {found.auc:.3f}" + ("" if np.isnan(lower) else f" ({lower:.3f} to {upper:.3f})"))
    if found.scheme:
        names.append(canvas.wrapped(f"by {found.scheme}", 32))
    # The lines keep their entries, for the next curve's legend. The space lets a name start with "_".
    line.set_label(" " + "\n".join(names))
    mark.set_label(f" best threshold: {found.best['threshold']:.3g}")
    entries: list[Entry] = [(text[1:], each) for each in ax.lines if (text := str(each.get_label())).startswith(" ")]
    _unit_square(ax, "1 - specificity", "Sensitivity")
    canvas.titled(ax, f"Detecting {canvas.wrapped(found.positive)}")
    canvas.legend([ax], [*entries, _diagonal(ax, "chance")])
    return ax


def _plot_each_group(found: Roc, ax: Axes) -> Axes:
    levels = found.counts.index
    groups, ax = canvas.looks(levels, levels), canvas.panel(ax, 7.5, 5)
    for level, group in zip(levels, groups, strict=True):
        _draw_curve(ax, found.curve.loc[level], found.best.loc[level], group)
    entries: list[Entry] = [
        (group.name, canvas.key(group.marker, color=group.colour, linestyle="-")) for group in groups
    ]
    _unit_square(ax, "1 - specificity", "Sensitivity")
    canvas.titled(ax, f"Hand and Till's AUC {found.auc:.3f}{by_scheme(found.scheme)}")
    canvas.legend([ax], [*entries, _diagonal(ax, "chance")], "Against the rest", note="Marks: best thresholds")
    return ax


def plot_calibration(found: Calibration, *, ax: Axes = None) -> Axes:
    """The observed share in each bin, with its interval, against the stated probability."""
    ax, table, colour = canvas.panel(ax, 7.5, 5), found.table, canvas.look(0).colour
    bars = ax.vlines(table["stated"], table["lower"], table["upper"], color=colour, alpha=0.45, linewidth=1.5)
    ax.plot(table["stated"], table["observed"], color=colour, linewidth=1, gid="calibration")
    ax.scatter(table["stated"], table["observed"], 14 + 110 * table["n"] / table["n"].max(), color=colour, zorder=3)
    subject = "the most probable group" if found.positive is None else canvas.wrapped(found.positive)
    _unit_square(ax, f"Stated probability of {subject}", "Observed share")
    canvas.titled(ax, f"Calibration{by_scheme(found.scheme)}")
    entries: list[Entry] = [
        ("bin: larger with more cases", canvas.key("o", color=colour)),
        (f"{100 * found.level:g}% interval", bars),
        _diagonal(ax, "perfect calibration"),
    ]
    canvas.legend([ax], entries, note=f"Log loss {found.log_loss:.3g}\nBrier score {found.brier:.3g}")
    return ax


def plot_coefficients(found: Intervals, *, ax: Axes = None) -> Axes:
    """Each coefficient with its interval, in a panel for each of the first discriminants."""
    estimate = found.estimate.iloc[:MOST_GROUPS, :_MOST_PANELS]
    rows, colour = np.arange(len(estimate)), canvas.look(0).colour
    axes = canvas.panels(ax, estimate.shape[1], estimate.shape[1], (3.2, max(2.6, 1.2 + 0.24 * len(rows))), margin=1.5)
    for one, name in zip(axes, estimate, strict=True):
        one.axvline(0, color="0.6", linewidth=1, linestyle="--")
        one.hlines(rows, found.lower[name].iloc[rows], found.upper[name].iloc[rows], color=colour, gid="intervals")
        one.plot(estimate[name], rows, "o", color=colour, markersize=5)
        one.set_yticks(rows, [canvas.wrapped(variable, 40) for variable in estimate.index], **AS_TEXT)
        one.tick_params(labelleft=one is axes[0])
        one.set_ylim(len(rows) - 0.5, -0.5)
        one.grid(axis="y", color="0.93")
        one.set_axisbelow(True)
        intervals = "intervals withheld" if name in found.withheld else f"with {100 * found.level:g}% intervals"
        canvas.name_axes(one, f"{name}, {intervals}", "")
    if len(rows) < len(found.estimate):
        axes[0].set_ylabel(f"The first {len(rows)} of {len(found.estimate):,} variables")
    return canvas.one_or_all(axes)
