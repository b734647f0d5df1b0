"""Rows as points and groups as ellipses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pylda.core.moments import Moments, group_rows
from pylda.core.populations import Population
from pylda.inputs.arguments import read_number
from pylda.plots.canvas import AS_TEXT, FEW_GROUPS, INK, Axes, Colour, Entry, Look, group_keys, key, swatch, wrapped
from pylda.plots.style import Appearance

# More points than this only hide each other.
MOST_POINTS = 5000
_ALWAYS_WHOLE = 2000


class Marks(NamedTuple):
    """The `rows` that are drawn, by their positions among all the `codes` and `weights`, and how they look."""

    rows: np.ndarray
    codes: np.ndarray
    weights: np.ndarray | None
    appearance: Appearance
    small: bool = False

    @classmethod
    def of(
        cls, codes: np.ndarray, weights: np.ndarray | None, appearance: Appearance, most: int, small: bool = False
    ) -> "Marks":
        """About `most` of the rows, and every one that has a label."""
        rows = thinned(codes, len(appearance.groups), most) if appearance.points else np.zeros(0, int)
        if appearance.texts is not None:
            rows = np.union1d(rows, np.flatnonzero(appearance.texts != ""))
        return cls(rows, codes, weights if weights is not None and np.ptp(weights) else None, appearance, small)

    def sizes(self) -> np.ndarray:
        """The area of each drawn point."""
        size = point_style(len(self.rows), self.small)["s"] * self.appearance.size**2
        if self.weights is None:
            return np.full(len(self.rows), size)
        return size * np.sqrt(self.weights[self.rows] / self.weights.mean()).clip(0.25, 4)

    def keys(self) -> list[Entry]:
        """The legend's entries for the groups, and for the colours if those show something else."""
        colours = [(name, swatch(colour, 1)) for name, colour in self.appearance.colour_keys]
        return [*group_keys(self.appearance.groups), *colours]

    def note(self) -> str:
        if not self.appearance.points:
            return ""
        weighted = "" if self.weights is None else "larger points\nweigh more"
        return f"{weighted}\n{thinning_note(len(self.rows), len(self.codes))}".strip()


def read_level(level: float | None) -> float | None:
    if level is None:
        return None
    return read_number("level", level, 1e-9, 1 - 1e-9, "a probability between 0 and 1, or None for no ellipses")


def thinned(codes: np.ndarray, groups: int, most: int = MOST_POINTS) -> np.ndarray:
    """The positions of about `most` rows, evenly spaced within each group. A small group keeps up to 20."""
    if len(codes) <= max(most, _ALWAYS_WHOLE):
        return np.arange(len(codes))
    kept = []
    for rows in group_rows(codes, groups):
        count = min(max(len(rows) * most // len(codes), 20), len(rows))
        kept.append(rows[np.arange(count) * len(rows) // max(count, 1)])
    return np.sort(np.concatenate(kept))


def thinning_note(shown: int, n: int) -> str:
    return f"{shown:,} of {n:,}\nrows shown" if shown < n else ""


def point_style(count: int, small: bool = False) -> dict[str, float]:
    """Smaller and fainter points as they grow many."""
    crowding = float(np.clip(np.log(max(count, 1) / 150) / np.log(MOST_POINTS / 150), 0, 1))
    return {"s": (26 - 19 * crowding) * (0.6 if small else 1), "alpha": 0.85 - 0.35 * crowding, "linewidths": 0}


def draw_points(ax: Axes, xy: np.ndarray, marks: Marks) -> None:
    """One collection for each group, with smaller groups on top. A row with a label is drawn as that text."""
    if not len(xy):
        return
    look, sizes, alpha = marks.appearance, marks.sizes(), point_style(len(marks.rows))["alpha"]
    plain = np.ones(len(xy), bool) if look.texts is None else look.texts[marks.rows] == ""
    for group, own in zip(look.groups, group_rows(marks.codes[marks.rows], len(look.groups)), strict=True):
        colours = np.tile(group.colour, (len(own), 1)) if look.colours is None else look.colours[marks.rows[own]]
        dots, layer = plain[own], 2 - len(own) / len(xy) / 2
        style = {"marker": group.marker, "alpha": alpha, "linewidths": float(_is_stroke(group.marker)), "zorder": layer}
        colour = group.colour if look.colours is None else colours[dots]
        ax.scatter(*xy[own[dots]].T, sizes[own[dots]], color=colour, gid="points", **style)
        if look.texts is not None:
            font = {"fontsize": (7 if marks.small else 8.5) * look.size, "ha": "center", "va": "center", **AS_TEXT}
            for at, colour in zip(own[~dots], colours[~dots], strict=True):
                text = look.texts[marks.rows[at]]
                ax.text(*xy[at], text, color=tuple(0.8 * colour), clip_on=True, in_layout=False, gid="label", **font)
    ax.update_datalim(xy)
    ax.autoscale_view()


def _is_stroke(marker: str) -> bool:
    """Whether a marker is made of lines, as a cross is, and so has no inside to fill."""
    from matplotlib.markers import MarkerStyle

    return not MarkerStyle(marker).is_filled()


def mark_errors(ax: Axes, xy: np.ndarray, marks: Marks, wrong: np.ndarray) -> None:
    """Outline the misclassified points. A cross or a label gets a ring."""
    codes, sizes, look = marks.codes[marks.rows], 1.2 * marks.sizes(), marks.appearance
    for code in np.unique(codes[wrong]):
        own, marker = wrong & (codes == code), look.groups[code].marker
        ring = look.texts is not None or _is_stroke(marker)
        style = {"facecolors": "none", "edgecolors": "black", "linewidths": np.sqrt(sizes.mean()) / 5.5, "zorder": 2.5}
        ax.scatter(*xy[own].T, sizes[own] * (3 if ring else 1), marker="o" if ring else marker, gid="error", **style)


def error_key(scheme: str) -> Entry:
    return f"misclassified\n({wrapped(scheme, 20)})", key("o", color="black", markerfacecolor="none")


def covariance_roots(moments: Moments) -> list[np.ndarray]:
    """For each group, a matrix R whose R'R is its covariance: its own if that is known, or else the pooled one."""
    moments = moments.normalised()
    if len(moments.roots) < len(moments.counts):
        return [moments.root / np.sqrt(max(moments.total - len(moments.counts), 1))] * len(moments.counts)
    groups = [moments.group(k).normalised() for k in range(len(moments.counts))]
    return [group.root / np.sqrt(max(group.total - 1, 1)) for group in groups]


def ellipse_radius(level: float) -> float:
    """The Mahalanobis distance within which `level` of a normal in two dimensions lies."""
    return float(np.sqrt(-2 * np.log1p(-level)))


def draw_groups(
    ax: Axes, moments: Moments, pair: list[int], marks: Marks, level: float | None, rows: np.ndarray
) -> None:
    """Each group's mean in two columns, and its ellipse or else the hull of its `rows`, which may have gaps."""
    groups = marks.appearance.groups
    if marks.appearance.hull:
        for group, own in zip(groups, group_rows(marks.codes, len(groups)), strict=True):
            _draw_hull(ax, rows[own][:, pair], group.colour)
    else:
        _draw_ellipses(ax, moments, pair, groups, level)
    draw_centres(ax, moments.means[:, pair], groups, marks.small or len(groups) > FEW_GROUPS)


def _draw_hull(ax: Axes, xy: np.ndarray, colour: Colour) -> None:
    from scipy.spatial import ConvexHull

    if len(xy := xy[~np.isnan(xy).any(axis=1)]) > 3:
        # Joggled, so that rows on a line have a hull too, and standardised, so that units do not matter to that.
        xy = xy[ConvexHull((xy - xy[0]) / np.ptp(xy, axis=0).clip(1e-300), qhull_options="QJ").vertices]
    ax.fill(*xy.T, facecolor=(*colour, 0.12), edgecolor=colour, linewidth=1.1, zorder=1.2, gid="hull")


def _draw_ellipses(
    ax: Axes, moments: Moments, pair: Sequence[int], groups: Sequence[Look], level: float | None
) -> None:
    """For each group, the ellipse that holds `level` of a normal with its mean and covariance in two columns."""
    from matplotlib.patches import Ellipse

    if level is None:
        return
    weight = {"linewidth": 1.3} if len(groups) <= FEW_GROUPS else {"linewidth": 0.7, "alpha": 0.6}
    for group, n, mean, root in zip(groups, moments.counts, moments.means, covariance_roots(moments), strict=True):
        if len(root) > 1 and (n > 2 or len(moments.roots) == 1):
            # From the root itself, so that the short axis is right when the two columns' units differ greatly.
            _, lengths, directions = np.linalg.svd(root[:, pair], full_matrices=False)
            angle = np.degrees(np.arctan2(directions[0, 1], directions[0, 0]))
            width, height = 2 * ellipse_radius(level) * lengths
            style = {"fill": False, "edgecolor": group.colour, "zorder": 3, "gid": "ellipse", **weight}
            ax.add_patch(Ellipse(tuple(mean[pair]), width, height, angle=angle, **style))


def draw_centres(ax: Axes, centres: np.ndarray, groups: Sequence[Look], small: bool = False) -> None:
    """Each group's marker, large, dark and hollow, so that the rows show through it."""
    style = {"markersize": 9 if small else 14, "markerfacecolor": "none", "markeredgewidth": 1.1 if small else 1.5}
    for group, centre in zip(groups, centres, strict=True):
        ax.plot(*centre, marker=group.marker, color=np.multiply(group.colour, 0.5), zorder=4, gid="centroid", **style)


def group_outline_keys(level: float | None, hull: bool = False, centre: str = "group mean") -> list[Entry]:
    """The legend's entries for `draw_groups`."""
    from matplotlib.path import Path

    entries: list[Entry] = [(centre, key("o", color=INK, markerfacecolor="none", markersize=10, markeredgewidth=1.4))]
    if hull:
        entries.append(("convex hull", key("p", color="0.45", markerfacecolor="0.92", markersize=13)))
    elif level is not None:
        oval = Path(np.multiply(Path.unit_circle().vertices, [1, 0.5]), Path.unit_circle().codes)
        symbol = key("o", color="0.45", markerfacecolor="none", markersize=17)
        symbol.set_marker(oval)
        entries.append((f"{100 * level:g}% of a group", symbol))
    return entries


def typical_rows(population: Population) -> np.ndarray:
    """Rows that cover a distribution evenly, and are the same every time."""
    return population.draw(4096, np.random.default_rng(0))
