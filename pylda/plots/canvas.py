"""What every plot shares: figures, each group's colour and marker, legends, and users' text kept as text."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, cast

import numpy as np
import pandas as pd

from pylda.data import Blueprint
from pylda.display import label
from pylda.display.cells import visible
from pylda.errors import PyldaError, counted, listing

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.typing import ColorType

Axes: TypeAlias = Any  # matplotlib's, which is imported only when something is drawn
Colour: TypeAlias = tuple[float, ...]
Entry: TypeAlias = tuple[str, "Artist"]  # of a legend

MOST_GROUPS = 60
FEW_GROUPS = 7  # with more, hues repeat and outlines crowd each other
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
INK = "0.15"

# Okabe and Ito's colour-blind-safe palette, with grey for its yellow, which is faint on white. Further groups
# get darker and then lighter shades, since lightness is seen by everyone.
_HUES = [(0, 114, 178), (230, 159, 0), (0, 158, 115), (204, 121, 167), (213, 94, 0), (86, 180, 233), (110, 110, 110)]
_SHADES = np.array(_HUES) / 255
_COLOURS = np.vstack([_SHADES, 0.55 * _SHADES, 0.6 * _SHADES + 0.4])
# 10 markers and 21 colours: no pair repeats in 210 groups. Stars are kept for new cases.
_MARKERS = "o^sDvP<>pX"


class Look(NamedTuple):
    name: str
    colour: Colour
    marker: str


def look(position: int, name: object = "") -> Look:
    colour = tuple(_COLOURS[position % len(_COLOURS)].tolist())
    return Look(wrapped(name), colour, _MARKERS[position % len(_MARKERS)])


def looks(levels: pd.Index, declared: pd.Index) -> list[Look]:
    """Each group's look, by its place among the declared levels, so that it keeps it when others have no rows."""
    if len(levels) > MOST_GROUPS:
        raise PyldaError(f"a plot can show {MOST_GROUPS} groups, and there are {len(levels):,}")
    return [look(position, level) for position, level in zip(declared.get_indexer(levels), levels, strict=True)]


def wrapped(name: object, width: int = 28) -> str:
    """A label on at most three lines."""
    text = visible(label(name))
    return text if len(text) <= width else textwrap.fill(text, width, max_lines=3, placeholder="...")


def require_matplotlib() -> None:
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise ImportError("pylda's plots need matplotlib: pip install 'pylda[plot]'") from error


def new_figure(width: float, height: float) -> "Figure":
    require_matplotlib()
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained")


def panel(ax: Axes, width: float = 7.5, height: float = 5) -> Axes:
    """The caller's Axes, or those of a new figure."""
    if ax is None:
        return new_figure(width, height).subplots()
    if not hasattr(ax, "transData"):
        raise PyldaError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    return ax


def panels(ax: Axes, count: int, columns: int, size: tuple[float, float], margin: float = 0) -> list[Axes]:
    """`count` panels: the caller's, or new ones in rows of `columns`, with `margin` inches for a legend."""
    if ax is not None:
        given = np.ravel(ax).tolist()
        if len(given) != count:
            raise PyldaError(f"this plot has {counted(count, 'panel')}, and ax holds {len(given)}")
        return [panel(one) for one in given]
    rows = -(-count // columns)
    figure = new_figure(columns * size[0] + margin, rows * size[1] + 0.3)
    grid = figure.add_gridspec(rows, columns)
    return [figure.add_subplot(grid[i]) for i in range(count)]


def one_or_all(axes: list[Axes]) -> Axes:
    return axes[0] if len(axes) == 1 else np.array(axes, object)


def name_axes(ax: Axes, x: object, y: object) -> None:
    ax.set_xlabel(wrapped(x, 60), **AS_TEXT)
    ax.set_ylabel(wrapped(y, 40), **AS_TEXT)


def titled(ax: Axes, title: str) -> Axes:
    ax.set_title(wrapped(title, 56), fontsize="medium", **AS_TEXT)
    return ax


def key(marker: str = "", **style: Any) -> "Line2D":
    """A legend's symbol."""
    from matplotlib.lines import Line2D

    return Line2D([], [], **{"marker": marker, "linestyle": "none" if marker else "-", **style})


def swatch(colour: Colour | str, alpha: float) -> "Artist":
    """A legend's symbol for an area."""
    from matplotlib.patches import Patch

    return Patch(facecolor=cast("ColorType", colour), alpha=alpha)


def group_keys(groups: Sequence[Look]) -> list[Entry]:
    return [(group.name, key(group.marker, color=group.colour)) for group in groups]


def legend(
    axes: Sequence[Axes], entries: Sequence[Entry], title: object = None, *, shared: bool = False, note: str = ""
) -> None:
    """One legend beside the panels, or inside the last if the figure cannot make room.

    If `shared`, the figure holds only these panels, and the legend is the figure's.
    """
    ax, figure = axes[-1], axes[-1].figure
    names, handles = zip(*entries, *[(note, key(linestyle="none"))] * bool(note), strict=True)
    lines = sum(name.count("\n") + 1 for name in names)
    room = max(int((figure.bbox.height if shared else ax.bbox.height * 1.15) / figure.dpi * 5) - 1, 4)
    style = {"ncols": -(-lines // room), "fontsize": "small", "title_fontsize": "small", "alignment": "left"}
    blanks = [" "] * len(names)  # matplotlib would drop a name that starts with "_"
    if shared and len(axes) > 1:
        box = figure.legend(handles, blanks, loc="outside right upper", frameon=False, **style)
    elif figure.get_layout_engine() is not None:
        box = ax.legend(handles, blanks, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, **style)
    else:
        box = ax.legend(handles, blanks, loc="best", **style)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, **AS_TEXT)
    if title is not None:
        box.set_title(wrapped(title))
        box.get_title().set(**AS_TEXT)


def label_points(
    ax: Axes,
    points: np.ndarray,
    names: Sequence[str],
    colours: Sequence[Colour | str],
    avoid: np.ndarray,
    marks: np.ndarray | None = None,
    on_point: int = 0,
) -> None:
    """Write each name near its point, clear of the others, of the dots in `avoid` and of the larger `marks`.

    The first `on_point` names go on their points, if there is room. Call this last: it needs the final layout.
    """
    from matplotlib.patheffects import withStroke
    from matplotlib.transforms import Bbox

    ax.figure.canvas.figure.draw_without_rendering()
    scale = ax.figure.dpi / 72
    pixels = ax.transData.transform(points)
    taken = [Bbox([at - 6 * scale, at + 6 * scale]) for at in pixels[on_point:]]
    taken += [Bbox([at - scale, at + scale]) for at in ax.transData.transform(avoid)]
    if marks is not None:
        taken += [Bbox([at - 8 * scale, at + 8 * scale]) for at in ax.transData.transform(marks)]
    for i, (point, at, name, colour) in enumerate(zip(points, pixels, names, colours, strict=True)):
        text = ax.annotate(name, point, (0, 0), textcoords="offset points", ha="center", va="center", **AS_TEXT)
        text.set(fontsize="small", color=colour, zorder=6, in_layout=False)
        text.set_path_effects([withStroke(linewidth=2.5, foreground="white")])  # A box would hide the points.
        half = text.get_window_extent().size / 2 + 1.5 * scale
        # Outward from the origin first, which is along an arrow; then ever farther round and away.
        outward = np.arctan2(*(at - ax.transData.transform((0, 0)))[::-1])
        turns = outward + np.pi / 6 * np.array([0, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5, 6])
        around = np.column_stack([np.cos(turns), np.sin(turns)])
        around /= np.abs(around).max(axis=1, keepdims=True)
        offsets = np.vstack([around * (half + gap * scale) for gap in (6.5, 15, 25, 36, 50)])
        if i < on_point:
            offsets = np.vstack([[0, 0], half * [0, 1], half * [0, -1], offsets])
        boxes = [Bbox([at + offset - half, at + offset + half]) for offset in offsets]
        inside = [ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max) for box in boxes]
        best = int(np.argmin([box.count_overlaps(taken) + 3 * (not ok) for box, ok in zip(boxes, inside, strict=True)]))
        text.set_position(offsets[best] / scale)
        taken.append(boxes[best])
        if best >= (3 if i < on_point else len(around)):
            line = {"arrowstyle": "-", "color": colour, "linewidth": 0.5}
            ax.annotate("", point, offsets[best] / scale, textcoords="offset points", arrowprops=line, zorder=5)


def positions(argument: str, wanted: object, names: pd.Index) -> list[int]:
    """Where one name, or each of several, stands among the variables."""
    wanted = [wanted] if isinstance(wanted, str) or not isinstance(wanted, Iterable) else wanted
    wanted = [_unquoted(name) for name in wanted]
    known = [_unquoted(name) for name in names]
    if not wanted or not set(wanted) <= set(known) or len(set(wanted)) < len(wanted):
        raise PyldaError(f"{argument} must name different variables among {listing(known)}, not {listing(wanted)}")
    return [known.index(name) for name in wanted]


def strongest(blueprint: Blueprint, strengths: np.ndarray, count: int) -> np.ndarray:
    """The positions of so many columns, the strongest first. No term gets a second before every other has one."""
    turns = np.zeros(len(strengths), int)
    for term in blueprint.terms:
        if len(own := term.positions) > 1:
            turns[own] = np.argsort(np.argsort(-strengths[own], kind="stable"))
    rows = np.lexsort((-strengths, turns))[:count]
    return rows[np.argsort(-strengths[rows], kind="stable")]


def _unquoted(name: object) -> str:
    """A column's name without the backticks that a formula gave it."""
    return re.sub(r"^`([^`]*)`$", r"\1", label(name))


def variable_names(blueprint: Blueprint) -> list[str]:
    """The columns' names; x, or x0, x1... where they have only positions."""
    if blueprint.named:
        return [_unquoted(name) for name in blueprint.columns]
    return ["x"] if len(blueprint.columns) == 1 else [f"x{j}" for j in blueprint.columns]
