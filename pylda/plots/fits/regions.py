"""The regions of a plane that a rule gives to each group."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from pylda.fitting.arguments import Cost, read_cost
from pylda.fitting.rule import Rule
from pylda.plots.canvas import Axes, Look

R = TypeVar("R", bound=Rule)

_REFINEMENT = 4

# The limits across and up, where they are given.
Window: TypeAlias = tuple[tuple[float, float] | None, tuple[float, float] | None]


class Map(NamedTuple):
    """The allocation over a rectangle: a row of `codes` for each y."""

    x: np.ndarray
    y: np.ndarray
    codes: np.ndarray


def with_cost(rule: R, cost: Cost) -> R:
    """The rule, allocating by these costs if any are given."""
    if cost is None:
        return rule
    costs = read_cost(cost, rule.groups.levels, rule.groups.declared)
    return replace(rule, prior_and_cost=replace(rule.prior_and_cost, cost=costs))


def covering(rows: np.ndarray, window: Window = (None, None)) -> np.ndarray:
    """The limits of each of two columns: those of the `window`, or else a little beyond the rows."""
    low, high = np.nanmin(rows, axis=0), np.nanmax(rows, axis=0)
    margin = 0.06 * np.where(high > low, high - low, 1)
    return np.array([window[j] or (low[j] - margin[j], high[j] + margin[j]) for j in range(2)])


def survey(allocate: Callable[[np.ndarray], np.ndarray], limits: np.ndarray, small: bool = False) -> Map:
    """Allocate the points of a grid: coarsely, and then finely wherever neighbouring cells differ."""
    cells = 60 if small else 110
    x, y = np.linspace(limits[:, 0], limits[:, 1], cells * _REFINEMENT).T

    def codes_at(i: np.ndarray, j: np.ndarray) -> np.ndarray:
        return allocate(np.column_stack([x[j], y[i]]))

    def refined(coarse: np.ndarray) -> np.ndarray:
        return coarse.repeat(_REFINEMENT, axis=0).repeat(_REFINEMENT, axis=1)

    centres = np.indices((cells, cells)).reshape(2, -1) * _REFINEMENT + _REFINEMENT // 2
    coarse = codes_at(*centres).reshape(cells, cells)
    codes, mixed = refined(coarse), refined(np.any([other != coarse for other in _neighbours(coarse)], axis=0))
    if mixed.any():
        codes[mixed] = codes_at(*np.nonzero(mixed))
    return Map(x, y, codes)


def _neighbours(grid: np.ndarray) -> list[np.ndarray]:
    """The grid, and its eight shifts by one cell."""
    padded, (rows, columns) = np.pad(grid, 1, mode="edge"), grid.shape
    return [padded[i : i + rows, j : j + columns] for i in range(3) for j in range(3)]


def draw_regions(ax: Axes, found: Map, groups: Sequence[Look]) -> None:
    """Tint each group's region and outline it. The panel's limits become those of the map."""
    from matplotlib.colors import ListedColormap

    x, y, codes = found
    tints = ListedColormap([0.8 + 0.2 * np.array(group.colour) for group in groups])
    style = {"origin": "lower", "aspect": "auto", "interpolation": "nearest", "vmin": -0.5, "vmax": len(groups) - 0.5}
    ax.imshow(np.ma.masked_less(codes, 0), tints, extent=(x[0], x[-1], y[0], y[-1]), zorder=0, gid="regions", **style)
    for code in np.unique(codes)[1:]:
        # Averaging over neighbours takes the steps out of the line.
        inside = np.sum(_neighbours((codes == code).view(np.int8)), axis=0, dtype=np.int8)
        ax.contour(x, y, inside, [4.5], colors="0.35", linewidths=0.7, zorder=3.5).set_gid("boundary")
    ax.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))
