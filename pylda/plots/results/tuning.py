"""The search behind a tuned fit."""

import numpy as np
import pandas as pd

from pylda.methods.tuning import Tuning
from pylda.plots import canvas
from pylda.plots.canvas import INK, Axes

_RING = {"markersize": 12, "markerfacecolor": "none", "color": INK}
_DASHES = {"normal": "-", "Student": "--"}


def plot_tuning(tuning: Tuning, *, ax: Axes = None) -> Axes:
    """The log loss against gamma, with a line for each lambda_; beside it, against the number of variables kept."""
    table = tuning.table
    screened = table.variables < tuning.width
    axes = canvas.panels(ax, 1 + int(screened.any()), 2, (4.2, 4), margin=2)
    full, entries = table[~screened], []
    gammas = np.unique(full.gamma)  # evenly spaced, since they run over many decades and also close to 1
    position = pd.Series(np.searchsorted(gammas, table.gamma), table.index)
    for number, (lambda_, rows) in enumerate(full.groupby("lambda_", sort=False)):
        look = canvas.look(number)
        for tails, line in rows.groupby("tails"):
            style = {"color": look.colour, "marker": look.marker, "markersize": 3.5, "linestyle": _DASHES[str(tails)]}
            axes[0].plot(position[line.index], line.log_loss, **style)
        entries.append((f"lambda_ = {lambda_:g}", canvas.key(look.marker, color=look.colour, linestyle="-")))
    axes[0].set_xticks(range(len(gammas)), [f"{gamma:g}" for gamma in gammas], rotation=90)
    canvas.name_axes(axes[0], "Shrinkage (gamma)", "Leave-one-out log loss")
    if screened.any():
        sizes = table.variables[screened]
        position[screened] = np.arange(len(sizes))
        axes[1].plot(
            position[screened], table.log_loss[screened], color=canvas.look(0).colour, marker="o", markersize=3.5
        )
        axes[1].set_xticks(range(len(sizes)), [f"{size:,}" for size in sizes], rotation=90)
        axes[1].sharey(axes[0])
        canvas.name_axes(axes[1], "Variables kept by screening", "")
    for row in tuning.chosen.index:
        axes[int(screened[row])].plot(position[row], table.log_loss[row], marker="o", **_RING)
    for panel in axes:
        panel.axhline(tuning.log_loss, color=INK, linewidth=1, linestyle=":")
    if (table.tails == "Student").any():
        entries.append(("Student's tails", canvas.key(color="0.45", linestyle="--")))
    entries += [("Chosen", canvas.key("o", **_RING)), ("The fit's loss", canvas.key(color=INK, linestyle=":"))]
    canvas.legend(axes, entries, note=f"Shares alone: {tuning.prior_log_loss:.3f}")
    return canvas.one_or_all(axes)
