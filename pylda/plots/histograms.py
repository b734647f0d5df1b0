"""One variable's histogram in each group."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from pylda.design import factorize, numeric_matrix
from pylda.errors import PyldaError, check_choice, check_count
from pylda.models.arguments import read_flag
from pylda.numerics.moments import group_rows
from pylda.plots.canvas import AS_TEXT, Axes, Look, key, legend, looks, name_axes, panel, swatch

MOST_BINS = 1000


def ldahist(
    values: Any = None,
    groups: Any = None,
    *,
    data: Any = None,
    g: Any = None,
    nbins: int = 25,
    breaks: Any = None,
    type: Literal["histogram", "density", "both"] = "histogram",
    sep: bool = True,
    xlab: str | None = None,
    ax: Axes = None,
) -> Axes:
    """Draw a histogram of one variable for each group, on common bins and a common density scale.

    Parameters
    ----------
    values, groups : vectors
        Paired by position. Rows with a missing value are left out.
    data, g : vectors
        The same, under MASS's names.
    nbins : int
        About how many bins to use. Their edges are round numbers.
    breaks : sequence, optional
        The edges themselves. They must cover the values.
    type : {"histogram", "density", "both"}
        Bars, a kernel density estimate, or both.
    sep : bool
        Stack the groups one above another, as MASS does, or else overlay them.
    xlab : str, optional
        By default, the name of `values`.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from pylda import dataset
    >>> iris = dataset("iris")
    >>> ldahist(iris["Petal.Width"], iris.Species, type="both").get_xlabel()
    'Petal.Width'
    """
    if (values is None) == (data is None) or (groups is None) == (g is None):
        raise TypeError("ldahist takes values and groups, or data and g")
    values, groups = data if values is None else values, g if groups is None else groups
    x, names, _ = numeric_matrix(values.to_frame() if isinstance(values, pd.Series) else values, "values")
    codes, declared = factorize(groups, "groups")
    if x.shape[1] != 1:
        raise PyldaError(f"values must be one variable, not {x.shape[1]:,}: for scores, pass predict(fit).x['LD1']")
    if x.shape[0] != len(codes):
        raise PyldaError(f"values has {x.shape[0]:,} rows and groups has {len(codes):,}; a fit's own are fit.grouping")
    labelled = isinstance(values, pd.Series | pd.DataFrame)
    if labelled and isinstance(groups, pd.Series) and not values.index.equals(groups.index):
        raise PyldaError("values and groups have different indexes: line them up with groups.loc[values.index]")
    column = x.block()[:, 0]
    complete = ~np.isnan(column) & (codes >= 0)
    if np.isinf(column).any() or not complete.any():
        raise PyldaError("values has infinite values" if complete.any() else "no row has both a value and a group")
    parts = [column[complete][rows] for rows in group_rows(codes[complete], len(declared))]
    used = [k for k, part in enumerate(parts) if len(part)]
    if xlab is None:
        xlab = names[0] if labelled and getattr(values, "name", "") is not None else ""
    return histograms([parts[k] for k in used], looks(declared[used], declared), xlab, nbins, breaks, type, sep, ax)


def histograms(
    parts: Sequence[np.ndarray],
    groups: Sequence[Look],
    name: Any,
    nbins: int = 25,
    breaks: Any = None,
    type: str = "histogram",
    sep: bool = True,
    ax: Axes = None,
) -> Axes:
    """`ldahist`, from each group's values."""
    check_choice("type", type, ("histogram", "density", "both"))
    sep, edges = read_flag("sep", sep), _bin_edges(parts, nbins, breaks)
    ax = panel(ax, height=min(max(4, 1 + 0.42 * len(parts)), 14) if sep else 4.5)
    bars = [np.histogram(part, edges, density=True)[0] if type != "density" else np.zeros(0) for part in parts]
    curves = [kernel_density(part) if type != "histogram" else np.zeros((2, 0)) for part in parts]
    step = 1.1 * (np.concatenate([*bars, *(curve[1] for curve in curves)]).max(initial=0) or 1)
    floors, opacity = step * np.arange(len(parts))[::-1] * sep, 0.8 if sep else 0.45
    for group, heights, (at, density), floor in zip(groups, bars, curves, floors, strict=True):
        if len(heights):
            filled = heights > 0
            style = {"color": group.colour, "alpha": opacity, "edgecolor": "white", "linewidth": 0.4}
            ax.bar(edges[:-1][filled], heights[filled], np.diff(edges)[filled], floor, align="edge", **style)
        if len(at):
            ax.plot(at, floor + density, color=np.multiply(group.colour, 0.7 if len(heights) else 1), gid="density")
        ax.axhline(floor, color="0.6", linewidth=0.6)
    ax.set_ylim(0, floors.max() + step)
    ax.use_sticky_edges = False
    name_axes(ax, name, "Density in each group" if sep else "Density")
    if sep:
        ax.set_yticks(floors + step / 2, [group.name for group in groups], **AS_TEXT)
        ax.tick_params(axis="y", length=0)
    else:
        keys = [key(color=group.colour) if type == "density" else swatch(group.colour, opacity) for group in groups]
        legend([ax], [(group.name, symbol) for group, symbol in zip(groups, keys, strict=True)])
    return ax


def _bin_edges(parts: Sequence[np.ndarray], nbins: int, breaks: Any) -> np.ndarray:
    """The given edges, checked, or multiples of a round width."""
    low, high = min(part.min() for part in parts), max(part.max() for part in parts)
    if breaks is not None:
        edges = pd.to_numeric(np.ravel(breaks), errors="coerce").astype(float)
        if not 2 <= len(edges) <= MOST_BINS + 1 or not np.isfinite(edges).all() or (np.diff(edges) <= 0).any():
            raise PyldaError(f"breaks must be from 2 to {MOST_BINS + 1:,} increasing numbers; for a count, use nbins")
        if edges[0] > low or edges[-1] < high:
            raise PyldaError(f"breaks must cover the values, which run from {low:.7g} to {high:.7g}")
        return edges
    wanted = max(high - low or 1, 1e-9 * abs(high)) / check_count("nbins", nbins, most=MOST_BINS)
    widths = 10 ** np.floor(np.log10(wanted)) * np.array([1, 2, 5, 10])
    width = widths[np.argmin(np.abs(np.log(widths / wanted)))]
    # Shifted a hair, so that rounded measurements which lie on the edges all fall to the same side.
    hair = 1e-4
    return (np.arange(np.floor(low / width + hair / 2), np.floor(high / width + 2 * hair) + 2) - hair) * width


def kernel_density(values: np.ndarray) -> np.ndarray:
    """Points of a Gaussian kernel estimate with Silverman's bandwidth, from binned values. Empty without spread."""
    sd = values.std(ddof=1) if np.ptp(values) else 0
    if not sd:
        return np.zeros((2, 0))
    lower, upper = np.quantile(values, [0.25, 0.75])
    bandwidth = 0.9 * min(sd, (upper - lower) / 1.34 or sd) * len(values) ** -0.2
    counts, edges = np.histogram(values, 1024, (values.min() - 3 * bandwidth, values.max() + 3 * bandwidth))
    kernel = np.exp(-0.5 * (np.arange(-1023, 1024) * (edges[1] - edges[0]) / bandwidth) ** 2)
    density = np.convolve(counts, kernel / kernel.sum(), "valid") / (len(values) * (edges[1] - edges[0]))
    return np.array([(edges[1:] + edges[:-1]) / 2, density])
