"""Rows as points and groups as ellipses."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pylda.models.arguments import read_number
from pylda.numerics.moments import Moments, group_rows
from pylda.numerics.populations import Population
from pylda.plots.canvas import FEW_GROUPS, Axes, Look, key

# More points than this only hide each other.
MOST_POINTS = 5000
_ALWAYS_WHOLE = 2000


def read_level(level: Any) -> float | None:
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
    crowding = float(np.clip(np.log(count / 150) / np.log(MOST_POINTS / 150), 0, 1))
    return {"s": (26 - 19 * crowding) * (0.6 if small else 1), "alpha": 0.85 - 0.35 * crowding, "linewidths": 0}


def draw_points(ax: Axes, xy: np.ndarray, codes: np.ndarray, groups: Sequence[Look], small: bool = False) -> None:
    """One collection for each group. Smaller groups lie on top."""
    style = point_style(len(codes), small)
    for group, rows in zip(groups, group_rows(codes, len(groups)), strict=True):
        layer = 2 - len(rows) / len(codes) / 2
        ax.scatter(*xy[rows].T, color=group.colour, marker=group.marker, zorder=layer, gid="points", **style)


def draw_ellipses(ax: Axes, moments: Moments, pair: Sequence[int], groups: Sequence[Look], level: float | None) -> None:
    """For each group, the ellipse that holds `level` of a normal with its mean and covariance in two columns."""
    from matplotlib.patches import Ellipse

    if level is None:
        return
    weight = {"linewidth": 1.3} if len(groups) <= FEW_GROUPS else {"linewidth": 0.7, "alpha": 0.6}
    radius = np.sqrt(-2 * np.log1p(-level))  # chi-square on 2 degrees of freedom
    for group, n, mean, root in zip(groups, moments.counts, moments.means, moments.roots, strict=True):
        if n > 2:
            # From the root itself, so that the short axis is right when the two columns' units differ greatly.
            _, lengths, directions = np.linalg.svd(root[:, pair] / np.sqrt(n - 1), full_matrices=False)
            angle = np.degrees(np.arctan2(directions[0, 1], directions[0, 0]))
            width, height = 2 * radius * lengths
            style = {"fill": False, "edgecolor": group.colour, "zorder": 3, "gid": "ellipse", **weight}
            ax.add_patch(Ellipse(tuple(mean[pair]), width, height, angle=angle, **style))


def draw_centres(ax: Axes, centres: np.ndarray, groups: Sequence[Look], small: bool = False) -> None:
    """Each group's marker on a white disc, so that it cannot be taken for a row."""
    size = 8 if small else 13
    disc = {"markersize": size, "markerfacecolor": "white", "markeredgecolor": "0.3", "markeredgewidth": 0.6}
    for group, centre in zip(groups, centres, strict=True):
        ax.plot(*centre, "o", zorder=4, **disc)
        ax.plot(*centre, marker=group.marker, color=group.colour, markersize=0.52 * size, zorder=4, gid="centroid")


def mark_errors(
    ax: Axes, xy: np.ndarray, codes: np.ndarray, wrong: np.ndarray, groups: Sequence[Look], small: bool = False
) -> None:
    """Outline the misclassified points."""
    style: dict[str, Any] = point_style(len(codes), small)
    style |= {"s": 1.2 * style["s"], "edgecolors": "black", "linewidths": np.sqrt(style["s"]) / 5, "zorder": 2.5}
    for code in np.unique(codes[wrong]):
        group = groups[code]
        ax.scatter(*xy[wrong & (codes == code)].T, color=group.colour, marker=group.marker, gid="error", **style)


def error_key() -> tuple[str, Any]:
    return "misclassified", key("o", color="black", markerfacecolor="none")


def typical_rows(population: Population) -> np.ndarray:
    """Rows that cover a distribution evenly, and are the same every time."""
    return population.draw(4096, np.random.default_rng(0))
