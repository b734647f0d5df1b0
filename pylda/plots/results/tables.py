"""Confusion tables, permutation tests and other results of one panel."""

import numpy as np
import pandas as pd

from pylda.assessment import (
    Composition,
    Confusion,
    CrossValidation,
    ErrorRate,
    Misclassification,
    PermutationTest,
    confusion,
)
from pylda.assessment.printing import by_scheme
from pylda.errors import PyldaError, check_count
from pylda.inference import BoxM, Stepwise
from pylda.inference.printing import p_text
from pylda.plots import canvas
from pylda.plots.canvas import AS_TEXT, INK, MOST_GROUPS, Axes
from pylda.plots.fits.intervals import plot_intervals
from pylda.plots.style import read_appearance

_MOST_ANNOTATED = 30


def plot_table(table: pd.DataFrame, *, ax: Axes = None) -> Axes:
    """Write each cell on a shade that shows its share of its row."""
    if not 0 < min(table.shape) <= max(table.shape) <= MOST_GROUPS:
        raise PyldaError(f"a plot can show a table of 1 to {MOST_GROUPS} rows and columns, not {table.shape}")
    values, (rows, columns) = table.to_numpy(float), table.shape
    down, across = ([canvas.wrapped(level, 20) for level in axis] for axis in table.axes)
    # A margin of sums would otherwise halve every share.
    totals = values[:, -1:] if across[-1] == "Sum" else np.nansum(values, axis=1, keepdims=True)
    shares = np.divide(values, totals, out=np.zeros(values.shape), where=totals > 0)
    # Whole counts; counts that are means or weighted; or shares.
    decimals = 0 if (np.nan_to_num(values) % 1 == 0).all() else 1 if np.nanmax(values) > 5 else 2 if columns > 8 else 3
    pattern = f"{{:,.{decimals}f}}"
    digits = len(pattern.format(np.nan_to_num(values).max()))
    cell = float(np.clip(max(4 / max(rows, columns), 0.07 * digits + 0.1), 0, min(1.1, 11 / max(rows, columns))))
    ax = canvas.panel(ax, columns * cell + 3, rows * cell + 1.7)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="Share of the row", fraction=0.05)
    if max(rows, columns) <= _MOST_ANNOTATED:
        size = min(11, 72 * ax.bbox.width / ax.figure.dpi / columns * 1.35 / digits)
        for i, j in np.argwhere(np.isfinite(values) & ((values != 0) | (values.size <= 100))):
            colour = "white" if shares[i, j] > 0.55 else INK
            ax.text(j, i, pattern.format(values[i, j]), ha="center", va="center", color=colour, fontsize=size)
    crowded = 0.085 * max(map(len, across)) * columns > ax.bbox.width / ax.figure.dpi
    slant = {"rotation": 45 if columns <= _MOST_ANNOTATED else 90, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(columns), across, **AS_TEXT, **(slant if crowded else {}))
    ax.set_yticks(range(rows), down, **AS_TEXT)
    ax.tick_params(length=0)
    canvas.name_axes(ax, *("" if axis.name is None else axis.name for axis in table.axes[::-1]))
    return ax


def plot_confusion(judged: Confusion | CrossValidation, *, ax: Axes = None) -> Axes:
    found = judged if isinstance(judged, Confusion) else confusion(judged)
    title = f"{found.accuracy:.1%} of {found.N:,} correct{by_scheme(found.scheme)}" if found.N else "No case is called"
    title += "" if found.coverage == 1 else f"; coverage {found.coverage:.1%}"
    return canvas.titled(plot_table(found.table, ax=ax), title)


def plot_error_rate(found: ErrorRate, *, ax: Axes = None) -> Axes:
    return canvas.titled(plot_table(found.matrix, ax=ax), f"Error rate {found.error:.1%}, by {found.scheme}")


def plot_misclassification(found: Misclassification, *, ax: Axes = None) -> Axes:
    """For one variable the probabilities are areas under the densities, and otherwise a table."""
    if len(found.rule.blueprint.columns) == 1:
        return plot_intervals(found.rule, found.truth, read_appearance({}, found.rule.groups), None, ax)
    source = "by plug-in estimates" if found.truth.fitted else "under the true densities"
    return canvas.titled(plot_table(found, ax=ax), f"Probabilities of allocation, {source}")


def plot_permutations(test: PermutationTest, *, ax: Axes = None) -> Axes:
    """The null rates, and the observed one."""
    # Rates are multiples of 1/N. Bins that held unequal numbers of them would look like a comb.
    rates = np.unique(np.append(test.null, test.observed).round(9))
    step = np.diff(rates).min() if len(rates) > 1 else 0.01
    rate = "Groups' mean rate" if test.method == "balanced" else "Rate"
    width = step * max(np.ceil(np.ptp(test.null) / step / 40), np.ceil(np.ptp(rates) / step / 200), 1)
    edges = test.null.min() - step / 2 + width * np.arange((np.ptp(test.null) + step / 2) // width + 2)
    ax = canvas.panel(ax, 7.5, 4.2)
    bars = ax.bar(edges[:-1], np.histogram(test.null, edges)[0], width, align="edge", color="0.65", edgecolor="0.5")
    line = ax.axvline(test.observed, color=canvas.look(4).colour, linewidth=2, gid="observed")
    canvas.name_axes(ax, f"{rate} of correct allocation, by {test.scheme}", "Permutations")
    canvas.legend(
        [ax], [(canvas.wrapped(f"shuffling {test.shuffled}"), bars), (f"observed: {test.observed:.3f}", line)]
    )
    return canvas.titled(ax, f"p = {p_text(test.p_value)} from {len(test.null):,} permutations")


def plot_steps(found: Stepwise, *, ax: Axes = None) -> Axes:
    """Wilks' lambda as each term enters or leaves."""
    if found.steps.empty:
        raise PyldaError("there is nothing to draw: no term entered or left")
    steps = found.steps.iloc[:MOST_GROUPS]
    signs = steps["action"].map({"entered": "+ ", "removed": "− "}) if "action" in steps else [""] * len(steps)
    wilks = steps["wilks"]
    ax = _rows_panel(ax, [sign + canvas.wrapped(name, 40) for sign, name in zip(signs, steps.index, strict=True)])
    ax.plot(wilks.to_numpy(), range(len(wilks)), "o-", color=canvas.look(0).colour, clip_on=False)
    ax.set_xlim(left=0)
    first = f" (first {len(wilks)} of {len(found.steps):,})" * (len(wilks) < len(found.steps))
    canvas.name_axes(ax, "Wilks' lambda after each step", f"Step{first}")
    return ax


def plot_box_m(test: BoxM, *, ax: Axes = None) -> Axes:
    """Each group's log determinant, beside the pooled one."""
    groups = canvas.looks(test.ldet.index, test.groups.declared)
    ax = _rows_panel(ax, [group.name for group in groups])
    for row, (group, value) in enumerate(zip(groups, test.ldet, strict=True)):
        ax.plot(value, row, marker=group.marker, color=group.colour, markersize=8)
    canvas.legend([ax], [("pooled", ax.axvline(test.pooled_ldet, color=INK, linestyle="--", linewidth=1))])
    canvas.name_axes(ax, "Log determinant of the covariance", "")
    return canvas.titled(ax, "Box's M" + ("" if np.isnan(test.p_value) else f", p-value {p_text(test.p_value)}"))


def plot_composition(found: Composition, *, ax: Axes = None) -> Axes:
    """Each group's share with its interval, beside the share that plain counting gives."""
    groups = canvas.looks(found.estimate.index, found.estimate.index)
    ax, rows = _rows_panel(ax, [group.name for group in groups]), range(len(groups))
    colours = [group.colour for group in groups]
    ax.hlines(rows, found.lower, found.upper, colors=colours, linewidth=2, clip_on=False, gid="intervals")
    ax.scatter(found.estimate, rows, 45, color=colours, zorder=3, clip_on=False, gid="estimate")
    (counted,) = ax.plot(found.allocated, rows, "x", color="0.4", zorder=4, clip_on=False, gid="allocated")
    ax.set_xlim(0, min(1.15 * max(found.upper.max(), found.allocated.max()), 1))
    canvas.name_axes(ax, "Share of the mixture", "")
    estimate = f"estimate, and its\n{100 * found.level:g}% interval", canvas.key("o", color=INK, linestyle="-")
    canvas.legend([ax], [estimate, ("share allocated", counted)])
    return canvas.titled(
        ax, f"{found.N:,} cases" + (f", {found.atypical:,} of them atypical" if found.atypical else "")
    )


def plot_importance(found: pd.DataFrame, *, top: int = 20, ax: Axes = None) -> Axes:
    """The `top` terms' rises in held-out log loss, with two standard errors either side, and how often each is used."""
    shown = found.iloc[: check_count("top", top, most=100)]
    ax, rows = _rows_panel(ax, [canvas.wrapped(term, 40) for term in shown.index]), range(len(shown))
    bars = {"color": canvas.look(0).colour, "error_kw": {"ecolor": INK, "linewidth": 1}, "zorder": 2}
    ax.barh(rows, shown["importance"], 0.7, xerr=2 * shown["standard_error"], gid="importance", **bars)
    ax.axvline(0, color=INK, linewidth=0.6)
    if (shown["selected"] < 1).any():
        beside = ax.secondary_yaxis("right", ylabel="Refits that used it")
        beside.set_yticks(rows, [f"{share:.0%}" for share in shown["selected"]])
    first = f"The first {len(shown)} of {len(found):,} terms" * (len(shown) < len(found))
    canvas.name_axes(ax, "Rise in held-out log loss when shuffled, ± 2 standard errors", first)
    return ax


def _rows_panel(ax: Axes, names: list[str]) -> Axes:
    ax = canvas.panel(ax, 7, max(3, 1.2 + 0.22 * len(names)))
    ax.set_yticks(range(len(names)), names, **AS_TEXT)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.grid(axis="y", color="0.92")
    return ax
