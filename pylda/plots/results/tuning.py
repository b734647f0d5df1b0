"""The search behind a tuned fit."""

import numpy as np
import pandas as pd

from pylda.display import label
from pylda.methods.tuning import Tuning
from pylda.plots import canvas
from pylda.plots.canvas import AS_TEXT, INK, Axes, Entry

_RING = {"markersize": 12, "markerfacecolor": "none", "color": INK}
_TITLES = {"gamma": "Shrinkage (gamma)", "variables": "Variables kept by screening"}


def plot_tuning(tuning: Tuning, *, ax: Axes = None) -> Axes:
    """The log loss against the setting of most values, with a line for each combination of the others.

    The settings that screened out some `variables` get a panel of their own.
    """
    table = tuning.table
    screened = table.variables < table.variables.max() if "gamma" in table and "variables" in table else None
    parts = [table] if screened is None or not screened.any() else [table[~screened], table[screened]]
    axes = canvas.panels(ax, len(parts), len(parts), (4.2, 4), margin=2)
    entries: list[Entry] = []
    for one, part in zip(axes, parts, strict=True):
        entries += _draw_losses(one, part, tuning, len(entries))
        one.axhline(tuning.log_loss, color=INK, linewidth=1, linestyle=":")
    axes[0].set_ylabel(f"Log loss, by {tuning.scheme}", **AS_TEXT)
    for one in axes[1:]:
        one.sharey(axes[0])
    entries = [entry for entry in entries if entry[0]]
    entries += [("Chosen", canvas.key("o", **_RING)), ("The fit's loss", canvas.key(color=INK, linestyle=":"))]
    canvas.legend(axes, entries, note=f"Shares alone: {tuning.prior_log_loss:.3f}")
    return canvas.one_or_all(axes)


def _draw_losses(ax: Axes, table: pd.DataFrame, tuning: Tuning, looks_taken: int) -> list[Entry]:
    counts = table[list(tuning.settings)].nunique(dropna=False)
    across = counts.idxmax()
    others = [name for name in counts.index if name != across and counts[name] > 1]
    # Evenly spaced, since settings run over many decades, or are words.
    places, values = pd.factorize(table[across], sort=True, use_na_sentinel=False)
    table = table.assign(_place=places).sort_values("_place")
    entries: list[Entry] = []
    for setting, rows in table.groupby(others, dropna=False) if others else [((), table)]:
        look = canvas.look(looks_taken + len(entries))
        style = {"marker": look.marker, "markersize": 3.5, "linestyle": "-" if values.dtype.kind in "iuf" else "none"}
        (line,) = ax.plot(rows._place, rows.log_loss, color=look.colour, **style)
        entries.append((", ".join(f"{name} = {_text(at)}" for name, at in zip(others, setting, strict=True)), line))
    chosen = table[table.index.isin(tuning.chosen.index)]
    ax.plot(chosen._place, chosen.log_loss, "o", gid="chosen", **_RING)
    ticks = np.arange(0, len(values), -(-len(values) // 20))
    ax.set_xticks(ticks, [_text(values[at]) for at in ticks], rotation=90, **AS_TEXT)
    ax.set_xlabel(_TITLES.get(across, canvas.wrapped(across)), **AS_TEXT)
    return entries


def _text(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else canvas.wrapped(label(value))
