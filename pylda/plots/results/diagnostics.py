"""The chi-square plot: sorted squared distances against the quantiles that normal rows would have."""

import math

import numpy as np

from pylda.diagnostics import Normality, Outliers
from pylda.diagnostics.cases import Panel
from pylda.errors import check_count
from pylda.plots import canvas
from pylda.plots.canvas import INK, Axes, Look
from pylda.plots.points import MOST_POINTS, point_style

_ALWAYS_DRAWN = 500  # of the farthest rows


def plot_chi_square(found: Normality | Outliers, *, labels: int = 5, ax: Axes = None) -> Axes | np.ndarray:
    """One panel for each covariance. Up to `labels` of the outliers in each are named, the farthest first."""
    panels, groups, independent, level = found.chi_square_plot
    labels = check_count("labels", labels, least=0, most=100)
    looks = [canvas.look(0)] if groups is None else canvas.looks(groups.levels, groups.declared)
    columns = len(panels) if len(panels) <= 3 else math.ceil(len(panels) ** 0.5)
    axes = canvas.panels(ax, len(panels), columns, (5.2, 4.4) if len(panels) == 1 else (3.3, 3.1), margin=1.7)
    drawn = [_draw(one, panel, looks, independent) for one, panel in zip(axes, panels, strict=True)]
    for one, panel in zip(axes, panels, strict=True):
        one.set_xlabel(f"Chi-square quantile, {panel.law.p} df")
        if panel.group is not None:
            one.set_title(looks[panel.group].name, **canvas.AS_TEXT)
        if level is not None:
            one.axhline(panel.law.quantiles(level).item(), color=INK, linewidth=0.8, linestyle="--", gid="cutoff")
    for one in axes[::columns]:
        one.set_ylabel("Squared robust distance" if panels[0].law.robust else "Squared Mahalanobis distance")
    entries = canvas.group_keys(looks) if groups is not None and panels[0].group is None else []
    entries += [("normal rows", canvas.key(color=INK, linewidth=0.8))]
    entries += [("95% at each point", canvas.swatch(INK, 0.12))] * independent
    if level is not None:
        entries.append((f"{100 * level:g}% cut-off", canvas.key(color=INK, linewidth=0.8, linestyle="--")))
    canvas.legend(axes, entries, shared=ax is None)
    if level is not None and labels:
        for one, panel, (rows, xy) in zip(axes, panels, drawn, strict=True):
            far = np.flatnonzero(xy[:, 1] > panel.law.quantiles(level))[::-1][:labels]
            if len(far):
                names = [canvas.wrapped(name) for name in panel.distances.index[rows[far]]]
                canvas.label_points(one, xy[far], names, [INK] * len(far), xy[-_ALWAYS_DRAWN:])
    return canvas.one_or_all(axes)


def _draw(ax: Axes, panel: Panel, looks: list[Look], band: bool) -> tuple[np.ndarray, np.ndarray]:
    """Draw the points, the line and the band. Returns the drawn rows' positions and their points, nearest first."""
    from scipy.special import betaincinv, chdtri

    distances = panel.distances.to_numpy()
    order = distances.argsort(kind="stable")
    freq = np.ones(len(order)) if panel.freq is None else panel.freq[order]
    n, above = freq.sum(), freq.sum() - freq.cumsum() + freq / 2  # a row stands at the middle of its cases
    shown = np.union1d(
        np.linspace(0, len(order) - 1, min(len(order), MOST_POINTS)).round().astype(np.intp),
        np.arange(max(len(order) - _ALWAYS_DRAWN, 0), len(order)),
    )
    rows, above = order[shown], above[shown]
    xy = np.column_stack([chdtri(panel.law.p, above / n), distances[rows]])
    ax.plot(xy[:, 0], panel.law.quantiles(1 - above / n), color=INK, linewidth=0.8, gid="normal")
    if band:  # The share of a distribution that lies above its j-th largest of n draws is Beta(j, n + 1 - j).
        limits = (panel.law.quantiles(1 - betaincinv(above + 0.5, n + 0.5 - above, tail)) for tail in (0.025, 0.975))
        ax.fill_between(xy[:, 0], *limits, color=INK, alpha=0.12, linewidth=0, gid="band")
    for code in np.unique(codes := panel.codes[rows]):
        look = looks[code]
        ax.scatter(*xy[codes == code].T, color=look.colour, marker=look.marker, gid="points", **point_style(len(rows)))
    ax.set(xlim=(0, 1.12 * xy[:, 0].max()), ylim=(0, 1.08 * ax.get_ylim()[1]))
    return rows, xy
