"""R's graphical arguments: the colours, symbols and labels of points, and the limits and titles of a panel."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import NamedTuple, TypedDict, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pylda.data import ColumnLike, Groups, Rows, factorize
from pylda.display import label
from pylda.errors import PyldaError, listing
from pylda.fitting.call import UnknownArgument
from pylda.inputs.arguments import read_flag
from pylda.plots import canvas
from pylda.plots.canvas import AS_TEXT, Axes, Colour, Look
from pylda.plots.fits.regions import Window

MOST_LABELS = 2000

_R_PALETTE = ["black", "#DF536B", "#61D04F", "#2297E6", "#28E2E5", "#CD0BBC", "#F5C710", "#9E9E9E"]
_R_SYMBOLS = "so^+xDvX*dP*P8sso^Do.osD^v"  # The nearest in matplotlib to each of R's 0 to 25.
_INSTEAD = {
    "abbrev": "Write labels= with a short text for each group",
    "asp": "The scores are drawn at equal scales; ax.set_aspect changes that",
    "bg": "Write col=",
    "color": "Write col=",
    "colour": "Write col=",
    "gs": "Write pch= for symbols, or labels= for text",
    "image_colors": "Write col=, which colours each group's region and its points",
    "lambda": "Write lambda_=",
    "na_action": "Write na_action=, with a formula",
    "nplots_hor": "Pass your own panels as ax=",
    "nplots_vert": "Pass your own panels as ax=",
    "panel": "Write col=, pch= or labels=, or draw on the Axes that the plot returns",
    "plot_matrix": "Pass your own panels as ax=",
    "prec": "Leave it out: the grid is refined along the boundaries",
}


class PanelStyle(TypedDict, total=False):
    """The limits and titles of a plot."""

    xlim: Sequence[float] | None
    ylim: Sequence[float] | None
    xlab: str | None
    ylab: str | None
    main: str | None


class Style(PanelStyle, total=False):
    """Those, and how its points look: by a value for each group or for each row, or by a column's name."""

    col: ArrayLike | Mapping[object, object] | None
    pch: ArrayLike | Mapping[object, object] | None
    labels: bool | ArrayLike | Mapping[object, object] | None
    cex: float
    hull: bool
    points: bool


STYLE = frozenset(Style.__annotations__)


@dataclass(frozen=True, eq=False)
class Appearance:
    """How to draw the rows: as their groups look, unless they have `colours` or `texts` of their own."""

    groups: list[Look]
    size: float = 1
    colours: np.ndarray | None = None
    texts: np.ndarray | None = None
    colour_keys: list[tuple[str, Colour]] = field(default_factory=list)
    hull: bool = False
    points: bool = True


class _Values(NamedTuple):
    """An argument's `distinct` values, and the place among them of each group's or, where those vary, each row's."""

    distinct: pd.Index
    places: np.ndarray
    given_by_row: bool


def _values(name: str, distinct: pd.Index, places: np.ndarray, given_by_row: bool) -> _Values:
    """A missing label is an empty one, as in R. Any other missing value is refused."""
    if (missing := places < 0).any():
        if name != "labels":
            raise PyldaError(f"{name} has a missing value")
        distinct, places = pd.Index([*distinct, ""], object), np.where(missing, len(distinct), places)
    return _Values(distinct, places, given_by_row)


def check_options(call: str, options: Collection[str], known: Collection[str]) -> None:
    """Refuse an option that a plot lacks. Where it draws points, one that R has is told what to write."""
    instead = _INSTEAD if "col" in known else {}
    for name in options:
        if name not in known:
            advice = instead.get(name.replace(".", "_"), "Set what else you want on the Axes that it returns")
            raise UnknownArgument(f"{call}() got an unexpected keyword argument {name!r}. {advice}")


def read_limits(argument: str, limits: Sequence[float] | None) -> tuple[float, float] | None:
    if limits is None:
        return None
    ends = pd.to_numeric(np.ravel(limits), errors="coerce").astype(float)
    if len(ends) != 2 or not np.isfinite(ends).all() or ends[0] >= ends[1]:
        raise PyldaError(f"{argument} must be two increasing numbers, not {limits!r}")
    return ends[0], ends[1]


def read_window(style: PanelStyle) -> Window:
    return read_limits("xlim", style.get("xlim")), read_limits("ylim", style.get("ylim"))


def apply_frame(axes: Sequence[Axes], style: PanelStyle, pad: float | None = None) -> None:
    """Set the limits and titles that were given. `main` goes above whatever the plot says of itself."""
    xlim, ylim = read_window(style)
    for ax in axes:
        if xlim:
            ax.set_xlim(xlim)
        if ylim:
            ax.set_ylim(ylim)
        if (xlab := style.get("xlab")) is not None:
            ax.set_xlabel(xlab, **AS_TEXT)
        if (ylab := style.get("ylab")) is not None:
            ax.set_ylabel(ylab, **AS_TEXT)
    if (main := style.get("main")) and len(axes) == 1:
        axes[0].set_title(f"{main}\n{axes[0].get_title()}".strip(), pad=pad, fontsize="medium", **AS_TEXT)
    elif main:
        axes[0].figure.suptitle(main, **AS_TEXT)


def read_appearance(style: Style, of: Groups, rows: Rows | None = None) -> Appearance:
    """Read how the points and outlines look, for some groups and, if they are in memory, their rows."""
    canvas.require_matplotlib()
    levels, declared, size = of.levels, of.declared, style.get("cex", 1)
    groups = canvas.looks(levels, declared)
    codes = rows.sample("A plot").codes if rows is not None and rows.in_memory else np.zeros(0, int)
    if not isinstance(size, Real) or not 0 < size <= 20:
        raise PyldaError(f"cex must be a number above 0 and at most 20, not {size!r}")
    hull, points = read_flag("hull", style.get("hull", False)), read_flag("points", style.get("points", True))
    if hull and not len(codes):
        raise PyldaError("hull needs the fitted rows, and this rule has none in memory")

    def read(name: str, value: object, column: bool = False) -> _Values:
        if isinstance(value, Mapping):
            named = {label(key): item for key, item in value.items()}
            if absent := [level for level in map(label, levels) if level not in named]:
                raise PyldaError(f"{name} has no entry for the group {listing(absent)}")
            value = [named[label(level)] for level in levels]
        elif not column and not pd.api.types.is_list_like(value):
            value = [value] * len(levels)
        if not column:
            places, distinct = factorize(_spelt(value) if name == "col" else value, name)
            if len(places) in (len(levels), len(declared)):
                used = declared.get_indexer(levels) if len(places) == len(declared) else slice(None)
                return _values(name, distinct, places[used], False)
        if rows is None or not len(codes) or (not column and len(places) < len(codes)):
            if column:
                raise PyldaError(f"{name}={value!r} is {'not a colour, and ' * (name == 'col')}no column is at hand")
            each_row = f", or for each of the {len(codes):,} rows" if len(codes) else ""
            raise PyldaError(f"{name} needs a value for each of the {len(levels)} groups{each_row}")
        try:
            places, distinct = factorize(rows.vector(cast(ColumnLike, _spelt(value)), name, complete=False), name)
        except PyldaError as error:
            raise PyldaError(f"{value!r} is not a colour. {error}") if column and name == "col" else error from None
        by_group = np.zeros(len(levels), int)
        by_group[codes] = places
        return _values(name, distinct, by_group if (by_group[codes] == places).all() else places, True)

    colours, texts, keys = None, None, []
    if (pch := style.get("pch")) is not None:
        symbols, places, _ = read("pch", pch)
        if len(places) != len(groups):
            raise PyldaError("pch must give each group one symbol. To tell rows apart in a group, use col or labels")
        groups = [group._replace(marker=_marker(symbols[i])) for group, i in zip(groups, places, strict=True)]
    if (col := style.get("col")) is not None:
        distinct, places, by_row = read("col", col, isinstance(col, str) and not _colour(col))
        palette, keys = _palette(distinct, by_row)
        colours = np.array(palette)[places]
        if len(places) == len(groups):
            groups = [group._replace(colour=tuple(own)) for group, own in zip(groups, colours.tolist(), strict=True)]
            colours, keys = None, keys if len(keys) < len(groups) else []  # Or the keys would repeat the groups'.
        else:
            groups = [group._replace(colour=(0.4, 0.4, 0.4)) for group in groups]
    if (labels := style.get("labels")) is not None and labels is not False:
        distinct, places, _ = read("labels", list(levels) if labels is True else labels, isinstance(labels, str))
        places = places[codes] if len(places) == len(groups) else places
        if (count := np.count_nonzero((distinct != "")[places])) > MOST_LABELS:
            raise PyldaError(f"labels can name {MOST_LABELS:,} rows, not {count:,}. Give the others an empty label")
        texts = np.array([canvas.wrapped(text) for text in distinct], object)[places]
    return Appearance(groups, float(size), colours, texts, keys, hull, points)


def _palette(values: pd.Index, by_row: bool) -> tuple[list[Colour], list[tuple[str, Colour]]]:
    """A colour for each value. The rows' values may be categories, which then need a legend."""
    whole = values.dtype.kind in "iuf" and (values % 1 == 0).all() and values.min() >= 0
    if whole and (not by_row or values.max() <= len(_R_PALETTE) - (values.min() == 0)):
        first = min(values.min(), 1)  # R's codes count from 1, and pandas' from 0.
        palette = [cast(Colour, _colour(_R_PALETTE[int(value - first) % len(_R_PALETTE)])) for value in values]
        return palette, list(zip(map(label, values), palette, strict=True)) if by_row else []
    found = [colour for value in values if (colour := _colour(value))]
    # A category may happen to be a colour's one-letter name.
    if len(found) == len(values) and not (by_row and all(len(value) == 1 for value in values)):
        return found, []
    if not by_row:
        raise PyldaError(f"col has {listing(value for value in values if not _colour(value))}, which is not a colour")
    if len(values) > 20:
        raise PyldaError(f"col must be colours, or at most 20 categories, but has {len(values):,} different values")
    looks = canvas.looks(values, values)
    return [look.colour for look in looks], [(look.name, look.colour) for look in looks]


def _spelt(value: object) -> object:
    """A vector with its RGB colours, such as a colour map gives, spelt as text."""
    from matplotlib.colors import is_color_like, to_hex

    if not isinstance(value, list | tuple | np.ndarray) or not len(value) or not np.ndim(value[0]):
        return value
    if not all(map(is_color_like, value)):
        raise PyldaError("col must be a vector of colours, each a name or RGB numbers from 0 to 1")
    return list(map(to_hex, value))


def _colour(name: object) -> Colour | None:
    """One of matplotlib's colours, or something near one of R's numbered shades, such as "green4" or "grey60"."""
    from matplotlib.colors import CSS4_COLORS, is_color_like, to_rgb

    if not isinstance(name, str):
        return None
    if is_color_like(name):
        return to_rgb(name)
    name = "".join(name.lower().split())  # R heeds neither spaces nor case.
    name = re.sub("^navyblue", "navy", name)
    if name in CSS4_COLORS:
        return to_rgb(name)
    if grey := re.fullmatch(r"gr[ae]y(\d\d?|100)", name):
        return (int(grey[1]) / 100,) * 3
    if name[:-1] in CSS4_COLORS and name[-1] in "1234" and any(base := to_rgb(name[:-1])):
        return tuple(part / max(base) * (1, 0.932, 0.804, 0.548)[int(name[-1]) - 1] for part in base)
    return None


def _marker(symbol: object) -> str:
    from matplotlib.markers import MarkerStyle

    if isinstance(symbol, Real) and symbol in range(len(_R_SYMBOLS)):
        return _R_SYMBOLS[int(float(symbol))]
    if isinstance(symbol, str) and len(symbol) == 1 and symbol.strip() and symbol in MarkerStyle.markers:
        return symbol
    raise PyldaError(f"pch must be matplotlib's markers or R's 0 to 25, not {symbol!r}. For letters, write labels=")
