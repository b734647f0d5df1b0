"""A fit's rows on its discriminants."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, Unpack

import numpy as np
import pandas as pd

from pylda.core.columns import Columns
from pylda.core.decision import allocate, of_block
from pylda.core.moments import group_rows
from pylda.core.pooled import Discriminants
from pylda.data import NewData, RowLabels
from pylda.data.no_rows import is_sized
from pylda.errors import PyldaError, check_count, listing
from pylda.fitting.arguments import Cost
from pylda.fitting.fit import SampleRule
from pylda.fitting.regions import find_regions
from pylda.fitting.rule import joined, require_fit
from pylda.inputs.arguments import read_flag
from pylda.plots import canvas, points
from pylda.plots.canvas import INK, Axes, Colour, Entry, Look
from pylda.plots.fits import histograms
from pylda.plots.fits.histograms import Kind
from pylda.plots.fits.projection import Scores, View, view_of
from pylda.plots.fits.regions import covering, draw_regions, survey, with_cost
from pylda.plots.style import STYLE, Appearance, Style, apply_frame, check_options, read_appearance, read_window
from pylda.rules.normal.linear import axis_names

MOST_PAIRED = 8
_USUALLY_PAIRED = 5
_USUAL_ARROWS = 10
_MOST_NAMED_CASES = 12
_MOST_KEYED = 20

# How many discriminants, or which.
Dimen: TypeAlias = int | str | Sequence[str] | None


class _NewCases(NamedTuple):
    """The scores of new rows, the groups to which they are allocated, and their labels if they are few."""

    values: np.ndarray
    codes: np.ndarray
    names: list[str]
    total: int


@dataclass(frozen=True, eq=False)
class _Picture:
    """What there is to draw on the `chosen` discriminants."""

    fit: SampleRule
    view: View
    chosen: list[int]
    scores: Scores
    appearance: Appearance
    new: _NewCases | None

    @classmethod
    def of(cls, view: View, chosen: list[int], newdata: NewData | None, cost: Cost, style: Style) -> "_Picture":
        read_window(style)
        fit = with_cost(view.fit, cost)
        appearance = read_appearance(style, fit.groups, fit.rows)
        new = None if newdata is None else _new_cases(fit, view, chosen, newdata)
        return cls(fit, view, chosen, view.scores(chosen), appearance, new)

    @property
    def groups(self) -> list[Look]:
        return self.appearance.groups

    def shapes(self, axis: int, nbins: int, breaks: Sequence[float] | None, kind: Kind) -> list[histograms.Shape]:
        scores = self.scores
        if not len(scores.codes):
            sds = [float(np.linalg.norm(root[:, axis])) for root in points.covariance_roots(scores.moments)]
            return histograms.normal_shapes(scores.moments.means[:, axis], sds)
        members = group_rows(scores.codes, len(self.groups))
        weights = None if scores.weights is None else [scores.weights[rows] for rows in members]
        parts = [scores.values[rows, axis] for rows in members]
        return histograms.observed_shapes(parts, nbins, breaks, kind, weights, scores.moments.counts)

    def scatter(self, where: dict[tuple[int, int], Axes], level: float | None) -> tuple[list[Entry], str]:
        """Draw pairs of axes, each in its panel. Returns the legend's entries and its note."""
        scores, small = self.scores, len(where) > 1
        most = points.MOST_POINTS // (3 if small else 1)
        marks = points.Marks.of(scores.codes, scores.weights, self.appearance, most, small)
        for (i, j), ax in where.items():
            points.draw_points(ax, scores.values[marks.rows][:, [i, j]], marks)
            points.draw_groups(ax, scores.moments, [i, j], marks, level, scores.values)
            if self.new:
                self.draw_new(ax, self.new.values[:, [i, j]], self.new.codes)
        return [*marks.keys(), *points.group_outline_keys(level, self.appearance.hull), *self.new_keys()], marks.note()

    def draw_new(self, ax: Axes, xy: np.ndarray, codes: np.ndarray) -> None:
        """Stars, in the colours of the groups to which the new cases are allocated."""
        colours = [self.groups[code].colour for code in codes]
        size = float(np.clip(170 * (10 / len(xy)) ** 0.3, 35, 170)) * self.appearance.size**2
        style = {"marker": "*", "edgecolors": "black", "linewidths": size**0.5 / 18, "zorder": 4.5, "gid": "new"}
        ax.scatter(*xy.T, size, color=colours, **style)

    def new_keys(self) -> list[Entry]:
        if not self.new:
            return []
        name = f"new case, coloured\nas allocated\n{points.thinning_note(len(self.new.codes), self.new.total)}"
        return [(name.strip(), canvas.key("*", color="black", markerfacecolor="white", markersize=11))]


def plot_scores(
    fit: SampleRule,
    *,
    newdata: NewData | None = None,
    dimen: Dimen = None,
    level: float | None = 0.95,
    arrows: bool | Sequence[str] = False,
    regions: bool = False,
    cost: Cost = None,
    nbins: int | None = None,
    breaks: Sequence[float] | None = None,
    type: Kind | None = None,
    sep: bool | None = None,
    ax: Axes = None,
    **style: Unpack[Style],
) -> Axes:
    """Histograms of one discriminant, a scatter plot of two, or `pairs` of more."""
    check_options("plot", style, STYLE)
    view, level, regions = view_of(fit), points.read_level(level), read_flag("regions", regions)
    chosen = read_dimen(view.axes, dimen, 2)
    given = {"nbins": nbins, "breaks": breaks, "type": type, "sep": sep}
    if len(chosen) > 1 and (unused := [name for name, value in given.items() if value is not None]):
        raise PyldaError(f"{unused[0]} is for the histograms of one discriminant: add dimen=1, or leave it out")
    if len(chosen) != 2 and arrows is not False:
        raise PyldaError(f"arrows need a plot of two discriminants, and this one has {len(chosen)}: see plot_loadings")
    if len(chosen) > 2:
        if ax is not None or regions:
            raise PyldaError("more than two discriminants need several panels, so they take no ax and no regions")
        return pairs(fit, newdata=newdata, dimen=dimen, level=level, cost=cost, **style)
    picture = _Picture.of(view, chosen, newdata, cost, style)
    if len(chosen) == 2:
        return _plane(picture, level, arrows, regions, ax, style)
    if picture.appearance.colours is not None or picture.appearance.texts is not None:
        raise PyldaError("one discriminant is drawn as histograms, which take a col for each group and no labels")
    if picture.appearance.hull or not picture.appearance.points:
        raise PyldaError("one discriminant is drawn as histograms, which have no hull and no points to leave out")
    shapes = picture.shapes(0, 25 if nbins is None else nbins, breaks, type or "histogram")
    return _line(picture, shapes, sep is None or read_flag("sep", sep), regions, ax, style)


def _line(picture: _Picture, shapes: list[histograms.Shape], sep: bool, regions: bool, ax: Axes, style: Style) -> Axes:
    """One discriminant, with its cut-offs if it alone decides or if they are asked for."""
    fit, new, prior_and_cost = picture.fit, picture.new, picture.fit.prior_and_cost
    sizes = picture.scores.moments.counts.tolist() if is_sized(fit.rows) else None
    cuts = regions or len(picture.view.axes.svd) == 1
    densities = picture.view.log_densities(picture.chosen) if cuts else None
    ax, floors, entries = histograms.draw(
        shapes, picture.groups, sizes, picture.view.titles(picture.chosen)[0], sep, ax
    )
    if densities:
        landmarks = np.add.outer(picture.scores.moments.means[:, 0], np.linspace(-8, 8, 33)).ravel()
        found = find_regions(densities, prior_and_cost.prior, prior_and_cost.cost, landmarks, [], True)
        low, high = ax.dataLim.intervalx
        lines = []
        for cut in found.upper[:-1]:
            near = abs(cut - (low + high) / 2) < high - low  # A far one would shrink the histograms to nothing.
            line = ax.axvline(cut, color=INK, linestyle="--", linewidth=1, gid="cut") if near else canvas.key(lw=0)
            lines.append((f"cut-off {round(cut, 2) + 0:.2f}{'' if near else ', off the scale'}", line))
        entries += lines if len(lines) < 4 else [("cut-offs", lines[0][1])]
    if new:
        picture.draw_new(
            ax, np.column_stack([new.values[:, 0], floors[new.codes] + 0.04 * ax.get_ylim()[1]]), new.codes
        )
    ax.set_title(picture.scores.caption, fontsize="medium")
    apply_frame([ax], style)
    if entries := entries + picture.new_keys():
        canvas.legend([ax], entries)
    return ax


def _plane(
    picture: _Picture, level: float | None, arrows: bool | Sequence[str], regions: bool, ax: Axes, style: Style
) -> Axes:
    """Two discriminants, at equal scales, so that distances on the page are Mahalanobis distances."""
    fit, groups, new, window = picture.fit, picture.groups, picture.new, read_window(style)
    names, tips = _arrows(picture, arrows)
    densities, rank = picture.view.log_densities(picture.chosen) if regions else None, picture.view.axes.rank
    named, size = len(groups) > canvas.FEW_GROUPS, 1.3 if len(groups) > _MOST_KEYED else 1
    own_figure, ax = ax is None, canvas.panel(ax, 8 * size, 5.5 * size)
    entries, note = picture.scatter({(0, 1): ax}, level)
    if named:  # The legend alone would be hard work, so each name takes the place of its mean's marker.
        entries = [entry for entry in entries[len(groups) * (len(groups) > _MOST_KEYED) :] if entry[0] != "group mean"]
        note = f"names are at the\ngroups' means\n{note}".strip()
        for centre in ax.lines:
            if centre.get_gid() == "centroid":
                centre.set_markersize(1)
    canvas.name_axes(ax, *picture.view.titles(picture.chosen))
    if names:
        tips *= 0.45 * np.sqrt(ax.dataLim.size.prod()) / np.hypot(*tips.T).max()
        ax.update_datalim(1.3 * tips)
        shaft = {"arrowstyle": "-|>", "color": INK, "linewidth": 1, "shrinkA": 0, "shrinkB": 0}
        for tip in tips:
            ax.annotate("", tip, (0, 0), arrowprops=shaft, zorder=5, gid="arrow")
        entries.append(("correlation\nwith the axes", canvas.key(r"$\rightarrow$", color=INK, markersize=13, mew=0)))
    limits = covering(ax.dataLim.get_points(), window)
    if densities:
        axes, decide = axis_names(rank)[picture.chosen], of_block(densities)
        draw_regions(ax, survey(lambda xy: allocate(Columns.of(xy), decide, fit.prior_and_cost, axes), limits), groups)
        alone = f" by\n{axes[0]} and {axes[1]} alone" if rank > 2 else ""
        entries.append((f"boundary{alone}", canvas.key(color="0.35", linewidth=0.7)))
    ax.set_aspect("equal", adjustable="box" if regions or any(window) else "datalim")
    ax.set_title(picture.scores.caption, fontsize="medium")
    apply_frame([ax], style)
    if own_figure:  # at equal scales, a figure taller than the scores would be mostly blank
        width, height = np.ptp(limits, axis=1)
        ax.figure.set_layout_engine("compressed")  # Otherwise a panel of fixed shape pushes the legend off.
        least = 1.3 + 0.2 * sum(name.count("\n") + 1 for name in [note, *dict(entries)])  # for the legend
        ax.figure.set_figheight(size * min(max(0.6 + 6.2 * height / width, least) + 0.25 * bool(ax.get_title()), 5.7))
    canvas.legend([ax], entries, fit.rows.origin.response, note=note)
    colours: list[Colour | str] = [INK] * len(names)
    shafts = np.multiply.outer(np.linspace(0, 1, 20), tips).reshape(-1, 2)
    means = picture.scores.moments.means
    if named:
        tips, names = np.vstack([means, tips]), [group.name for group in groups] + names
        colours = [tuple(0.55 * np.array(group.colour)) for group in groups] + colours
    if new and new.names:
        tips, names, colours = np.vstack([tips, new.values]), names + new.names, colours + [INK] * len(new.names)
    if names:
        canvas.label_points(ax, tips, names, colours, shafts, None if named else means, len(groups) * named)
    return ax


def pairs(
    fit: SampleRule,
    *,
    newdata: NewData | None = None,
    dimen: Dimen = None,
    level: float | None = 0.95,
    cost: Cost = None,
    **style: Unpack[Style],
) -> np.ndarray:
    """Draw a fit's scores on each pair of discriminants, with their densities on the diagonal.

    Parameters
    ----------
    fit : SampleRule
        With ``CV=True``, its held-out scores are drawn.
    newdata : frame, dict or matrix, optional
        New cases to add, coloured by the groups to which they are allocated under `cost`.
    dimen : int or sequence of str, optional
        How many discriminants to show, or their names; at most 8. By default, up to the first 5.
    level : float or None
        The probability within each group's ellipse; None for no ellipses.
    cost : matrix, optional
        As in `predict`.
    col, pch, cex, labels, hull, points, xlim, ylim, main
        As in `plot`.

    Returns
    -------
    ndarray of Axes
        A square array. Those above the diagonal are hidden.

    Examples
    --------
    >>> from pylda import dataset, lda
    >>> pairs(lda("type ~ .", dataset("fgl")), dimen=3).shape
    (3, 3)
    """
    view, level = view_of(require_fit("pairs", fit, SampleRule)), points.read_level(level)
    chosen = read_dimen(view.axes, dimen, _USUALLY_PAIRED)
    count = len(chosen)
    if count > MOST_PAIRED:
        raise PyldaError(f"pairs can show {MOST_PAIRED} discriminants, not {count:,}: choose some with dimen")
    if count == 1:
        return np.array([[plot_scores(fit, newdata=newdata, dimen=dimen, cost=cost, **style)]], object)
    check_options("pairs", style, STYLE - {"xlab", "ylab"})
    picture, side = _Picture.of(view, chosen, newdata, cost, style), max(6, 1.9 * count)
    figure, titles = canvas.new_figure(side + 1.7, side), picture.view.titles(picture.chosen)
    grid = figure.subplots(count, count, sharex="col")
    below = {(j, i): grid[i, j] for i in range(count) for j in range(i)}
    entries, note = picture.scatter(below, level)
    for i in range(count):
        for shape, group in zip(picture.shapes(i, 25, None, "density"), picture.groups, strict=True):
            grid[i, i].plot(*shape.curve, color=group.colour, linewidth=1.1, gid="density")
        grid[i, i].set_ylim(bottom=0)
        grid[i, i].set_yticks([])
        grid[i, 0].set_ylabel(titles[i])
        grid[-1, i].set_xlabel(titles[i])
        for ax in grid[i, 1:i]:
            ax.tick_params(labelleft=False)
        for ax in grid[i, i + 1 :]:
            ax.set_visible(False)
    if heading := "\n".join(filter(None, [style.get("main"), picture.scores.caption])):
        figure.suptitle(heading, fontsize="medium", **canvas.AS_TEXT)
    apply_frame(list(below.values()), {"xlim": style.get("xlim"), "ylim": style.get("ylim")})
    canvas.legend(grid.ravel(), entries, fit.rows.origin.response, shared=True, note=note)
    return grid


def read_dimen(axes: Discriminants, dimen: Dimen, usual: int) -> list[int]:
    """The positions of the discriminants to show. As in MASS, a count beyond the last means all."""
    names = list(axis_names(axes.rank))
    if not isinstance(dimen, str | list | tuple):
        return list(range(min(usual if dimen is None else check_count("dimen", dimen), len(names))))
    wanted = [dimen] if isinstance(dimen, str) else dimen
    if not wanted or any(name not in names for name in wanted) or len(set(wanted)) < len(wanted):
        raise PyldaError(f"dimen must be a count, or different names among {listing(names)}, not {dimen!r}")
    return [names.index(name) for name in wanted]


def _new_cases(fit: SampleRule, view: View, chosen: list[int], newdata: NewData) -> _NewCases:
    def placed(x: Columns, labels: RowLabels) -> pd.DataFrame:
        return labels.frame(view.place(x), pd.RangeIndex(len(view.axes.svd)))

    found = fit.predict(newdata)
    scores: pd.DataFrame = found.x if hasattr(found, "x") else joined(fit.for_rows(newdata, placed, fit.uses_gaps))
    codes = fit.groups.levels.get_indexer(found.class_)
    if not len(complete := np.flatnonzero(codes >= 0)):
        raise PyldaError("newdata has no complete row to draw")
    shown = complete[points.thinned(codes[complete], len(fit.groups.levels))]
    labels = list(map(canvas.wrapped, scores.index[shown])) if 1 < len(codes) <= _MOST_NAMED_CASES else []
    return _NewCases(scores.to_numpy()[shown][:, chosen], codes[shown], labels, len(codes))


def _arrows(picture: _Picture, arrows: bool | Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The variables to draw, and their structure coefficients on the chosen axes."""
    if arrows is False:
        return [], np.zeros((0, 2))
    fit, names = picture.fit, canvas.variable_names(picture.fit.blueprint)
    # A column that is constant within groups has no correlation.
    structure = np.nan_to_num(picture.view.structure(picture.scores, picture.chosen))
    if arrows is True:
        rows = canvas.strongest(fit.blueprint, np.hypot(*structure.T), _USUAL_ARROWS)
    else:
        rows = np.array(canvas.positions("arrows", arrows, fit.blueprint.columns))
    return [canvas.wrapped(names[row]) for row in rows], structure[rows]
