"""One variable's histogram in each group."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias, Unpack

import numpy as np
import pandas as pd

from pylda.core.moments import group_rows
from pylda.data import Groups, MatrixLike, VectorLike, factorize, numeric_matrix
from pylda.errors import PyldaError, check_choice, check_count
from pylda.inputs.alignment import shared_index
from pylda.inputs.arguments import read_flag
from pylda.plots.canvas import AS_TEXT, Axes, Entry, Look, key, legend, name_axes, panel, swatch
from pylda.plots.style import STYLE, Style, apply_frame, check_options, read_appearance, read_window

MOST_BINS = 1000

Kind: TypeAlias = Literal["histogram", "density", "both"]


class Shape(NamedTuple):
    """One group's density: bars of these `heights` between the `edges`, and a `curve` of x and y. Each may be empty."""

    edges: np.ndarray
    heights: np.ndarray
    curve: np.ndarray


def ldahist(
    values: MatrixLike | None = None,
    groups: VectorLike | None = None,
    *,
    data: MatrixLike | None = None,
    g: VectorLike | None = None,
    nbins: int = 25,
    breaks: Sequence[float] | None = None,
    type: Kind = "histogram",
    sep: bool = True,
    ax: Axes = None,
    **style: Unpack[Style],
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
    ax : Axes, optional
    col, xlim, ylim, xlab, ylab, main
        As in `plot`. By default, `xlab` is the name of `values`.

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
    check_options("ldahist", style, STYLE - {"pch", "cex", "labels", "hull", "points"})
    read_window(style)
    values, groups = data if values is None else values, g if groups is None else groups
    x, names, _ = numeric_matrix(values.to_frame() if isinstance(values, pd.Series) else values, "values")
    codes, declared = factorize(groups, "groups")
    if x.shape[1] != 1:
        raise PyldaError(f"values must be one variable, not {x.shape[1]:,}: for scores, pass predict(fit).x['LD1']")
    if x.shape[0] != len(codes):
        raise PyldaError(f"values has {x.shape[0]:,} rows and groups has {len(codes):,}; a fit's own are fit.grouping")
    given = {"values": values, "groups": groups}.items()
    indexes = {name: each.index for name, each in given if isinstance(each, pd.Series | pd.DataFrame)}
    shared_index(indexes.items(), len(codes))
    column = x.block()[:, 0]
    complete = ~np.isnan(column) & (codes >= 0)
    if np.isinf(column).any() or not complete.any():
        raise PyldaError("values has infinite values" if complete.any() else "no row has both a value and a group")
    parts = [column[complete][rows] for rows in group_rows(codes[complete], len(declared))]
    used = [k for k, part in enumerate(parts) if len(part)]
    looks, parts = read_appearance(style, Groups(declared[used], declared)).groups, [parts[k] for k in used]
    name = names[0] if "values" in indexes and getattr(values, "name", "") is not None else ""
    shapes = observed_shapes(parts, nbins, breaks, type)
    ax, _, entries = draw(shapes, looks, list(map(len, parts)), name, read_flag("sep", sep), ax)
    apply_frame([ax], style)
    if entries:
        legend([ax], entries)
    return ax


def observed_shapes(
    parts: Sequence[np.ndarray],
    nbins: int,
    breaks: Sequence[float] | None,
    kind: Kind,
    weights: Sequence[np.ndarray] | None = None,
    counts: np.ndarray | None = None,
) -> list[Shape]:
    """The histogram or kernel estimate of each group's values. Where they have `weights`, `counts` are the cases."""
    check_choice("type", kind, ("histogram", "density", "both"))
    edges, shapes = _bin_edges(parts, nbins, breaks), []
    for k, part in enumerate(parts):
        own, count = None if weights is None else weights[k], len(part) if counts is None else counts[k]
        heights = np.histogram(part, edges, weights=own, density=True)[0] if kind != "density" else np.zeros(0)
        curve = kernel_density(part, own, count) if kind != "histogram" else np.zeros((2, 0))
        shapes.append(Shape(edges, heights, curve))
    return shapes


def normal_shapes(means: np.ndarray, sds: Sequence[float]) -> list[Shape]:
    z, none = np.linspace(-3.6, 3.6, 145), np.zeros(0)
    height = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    return [
        Shape(none, none, np.array([mean + sd * z, height / sd]) if sd else np.zeros((2, 0)))
        for mean, sd in zip(means, sds, strict=True)
    ]


def draw(
    shapes: Sequence[Shape], groups: Sequence[Look], sizes: Sequence[int] | None, name: object, sep: bool, ax: Axes
) -> tuple[Axes, np.ndarray, list[Entry]]:
    """Draw the groups' shapes, stacked or overlaid. Returns the Axes, the baselines and the legend's entries."""
    ax = panel(ax, height=min(max(4, 1 + 0.42 * len(shapes)), 14) if sep else 4.5)
    step = 1.15 * (max(np.append(shape.heights, shape.curve[1]).max(initial=0) for shape in shapes) or 1)
    floors, opacity = step * np.arange(len(shapes))[::-1] * sep, 0.8 if sep else 0.45
    entries: list[Entry] = []
    for k, (group, (edges, heights, (at, density)), floor) in enumerate(zip(groups, shapes, floors, strict=True)):
        if len(heights):
            filled = heights > 0
            style = {"color": group.colour, "alpha": opacity, "edgecolor": "white", "linewidth": 0.4}
            ax.bar(edges[:-1][filled], heights[filled], np.diff(edges)[filled], floor, align="edge", **style)
        if len(at):
            ax.plot(at, floor + density, color=np.multiply(group.colour, 0.7 if len(heights) else 1), gid="density")
        ax.axhline(floor, color="0.6", linewidth=0.6)
        size = "" if sizes is None else f"n = {sizes[k]:,}"
        if not sep:
            symbol = swatch(group.colour, opacity) if len(heights) else key(color=group.colour)
            entries.append((f"{group.name} ({size})" if size else group.name, symbol))
        elif size:
            corner = {"transform": ax.get_yaxis_transform(), "ha": "right", "va": "top"}
            ax.text(0.99, floor + 0.96 * step, size, fontsize="small", color="0.3", gid="size", **corner)
    ax.set_ylim(0, floors.max() + step)
    ax.use_sticky_edges = False
    name_axes(ax, name, "Density in each group" if sep else "Density")
    if sep:
        ax.set_yticks(floors + step / 2, [group.name for group in groups], **AS_TEXT)
        ax.tick_params(axis="y", length=0)
    return ax, floors, entries


def _bin_edges(parts: Sequence[np.ndarray], nbins: int, breaks: Sequence[float] | None) -> np.ndarray:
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


def kernel_density(values: np.ndarray, weights: np.ndarray | None, count: int) -> np.ndarray:
    """Points of a Gaussian kernel estimate with Silverman's bandwidth, from binned values. Empty without spread."""
    if not np.ptp(values):
        return np.zeros((2, 0))
    sd = np.sqrt(np.cov(values, aweights=weights, ddof=0) * count / (count - 1))
    method: Literal["linear", "inverted_cdf"] = "linear" if weights is None else "inverted_cdf"
    lower, upper = np.quantile(values, [0.25, 0.75], method=method, weights=weights)
    bandwidth = 0.9 * min(sd, (upper - lower) / 1.34 or sd) * count**-0.2
    span = values.min() - 3 * bandwidth, values.max() + 3 * bandwidth
    counts, edges = np.histogram(values, 1024, span, weights=weights)
    kernel = np.exp(-0.5 * (np.arange(-1023, 1024) * (edges[1] - edges[0]) / bandwidth) ** 2)
    density = np.convolve(counts, kernel / kernel.sum(), "valid") / (counts.sum() * (edges[1] - edges[0]))
    return np.array([(edges[1:] + edges[:-1]) / 2, density])
