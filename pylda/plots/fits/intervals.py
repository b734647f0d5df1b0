"""A rule of one variable: its densities, its cut points and the areas that are its errors."""

from typing import NamedTuple, cast

import numpy as np

from pylda.assessment.theory.truth import Truth, match_groups, read_truth
from pylda.core.columns import Columns
from pylda.core.populations import Population
from pylda.display import label
from pylda.fitting.fit import SampleRule
from pylda.fitting.regions import Regions
from pylda.fitting.rule import Rule
from pylda.plots import canvas
from pylda.plots.canvas import AS_TEXT, INK, Axes, Look
from pylda.plots.points import MOST_POINTS, Marks, draw_points, error_key, mark_errors, typical_rows
from pylda.plots.style import Appearance

_MOST_BARS = 60
_MOST_CUT_LINES = 20
_MOST_SEARCHED = 2000


class _Curve(NamedTuple):
    """A true group: its distribution, its look, the weight of its density, and its code in the rule or -1."""

    population: Population
    group: Look
    weight: float
    code: int


def learnt(rule: Rule) -> SampleRule | None:
    """The rule, if it was fitted to a sample."""
    return cast(SampleRule, rule) if rule.learnt else None


def plot_intervals(
    rule: Rule, truth: Truth | None, appearance: Appearance, window: tuple[float, float] | None, ax: Axes
) -> Axes:
    """Draw the regions under the densities of `truth`, by default the rule's own; without any, under its rows."""
    if truth is None and rule.model.populations() is not None:
        truth = read_truth(None, rule)
    own, fit = appearance.groups, learnt(rule)
    if truth:
        match_groups(rule, truth)  # refuses densities that do not suit the rule
    if fit and fit.asked.method.holds_rows and fit.N > _MOST_SEARCHED:
        regions = _regions_on_a_grid(rule, [*_limits(rule, truth, np.zeros(0)), *(window or ())])
    else:
        regions = rule.intervals(truth.populations if truth else ())
    # A discrete variable's regions end at its values, and are drawn as meeting halfway between them.
    lower, upper = regions.lower.copy(), regions.upper.copy()
    if truth and truth.populations[0].discrete:
        lower[1:] = upper[:-1] = (upper[:-1] + lower[1:]) / 2
        lower[0], upper[-1] = -np.inf, np.inf
    cuts = np.unique([lower, upper])
    cuts = cuts[np.isfinite(cuts)]
    low, high = window or _limits(rule, truth, cuts)
    ax = canvas.panel(ax, 8.5, 4.5 if truth or fit else 2)
    for start, end, code in zip(lower.clip(low, high), upper.clip(low, high), regions.codes, strict=True):
        if start < end:
            ax.axvspan(start, end, color=own[code].colour, alpha=0.1, linewidth=0, zorder=0, gid="region")
    _draw_cuts(ax, cuts[(low <= cuts) & (cuts <= high)], high - low)
    ax.set_xlim(low, high)
    if truth:
        _draw_densities(ax, regions, _curves(rule, truth, own), truth.fitted)
    elif fit:
        _draw_rows(ax, fit, appearance)
    else:
        ax.set_yticks([])
        canvas.legend([ax], [(group.name, canvas.swatch(group.colour, 0.3)) for group in own], "Allocated to")
    ax.set_xlabel(canvas.wrapped(canvas.variable_names(rule.blueprint)[0], 60), **AS_TEXT)
    return ax


def _regions_on_a_grid(rule: Rule, ends: list[float]) -> Regions:
    """The regions to about a pixel, for a rule that consults very many rows at every point."""
    x = np.linspace(min(ends), max(ends), 500)
    codes = rule.allocate(Columns.of(x))
    last = np.flatnonzero(np.diff(codes))
    cuts = (x[last] + x[last + 1]) / 2
    return Regions(np.append(-np.inf, cuts), np.append(cuts, np.inf), codes[np.append(last, -1)])


def _curves(rule: Rule, truth: Truth, own: list[Look]) -> list[_Curve]:
    where = {label(level): code for code, level in enumerate(rule.groups.levels)}
    codes = [where.get(label(level), -1) for level in truth.levels]
    further = iter(range(len(rule.groups.declared), len(rule.groups.declared) + len(codes)))
    groups = [
        own[code] if code >= 0 else canvas.look(next(further), level)
        for code, level in zip(codes, truth.levels, strict=True)
    ]
    # Weighted by an unequal prior, the curves still cross at the cut points.
    weighted = min(codes) >= 0 and np.ptp(rule.prior_and_cost.prior) > 1e-12
    weights = rule.prior_and_cost.prior[codes] if weighted else np.ones(len(codes))
    return list(map(_Curve, truth.populations, groups, weights, codes))


def _draw_densities(ax: Axes, regions: Regions, curves: list[_Curve], fitted: bool) -> None:
    discrete = curves[0].population.discrete
    (_draw_masses if discrete else _draw_curves)(ax, regions, curves)
    kind = "probability" if discrete else "density"
    ax.set_ylabel(kind.capitalize() if all(curve.weight == 1 for curve in curves) else f"Prior × {kind}")
    entries = []
    for population, group, _, code in curves:
        correct = population.mass(regions.lower, regions.upper)[regions.codes == code].sum()
        entries.append((f"{group.name} ({max(1 - correct, 0):.1%})", canvas.key(color=group.colour)))
    canvas.legend(
        [ax], entries, "Misallocated (shaded)", note="plug-in estimates,\nfrom these curves" if fitted else ""
    )


def _limits(rule: Rule, truth: Truth | None, cuts: np.ndarray) -> tuple[float, float]:
    """Where nearly all cases fall, and any cut points near there."""
    if truth:
        ends = np.ravel([_span(population) for population in truth.populations])
    elif fit := learnt(rule):
        ends = fit.sample("A plot of the rows").x.block()[:, 0]
    else:
        ends = np.add.outer(
            cuts if len(cuts) else [0], np.array([-1, 1]) * (0.3 * np.ptp(cuts) if len(cuts) > 1 else 1)
        )
    low, high = ends.min(), ends.max()
    near = cuts[np.abs(cuts - (low + high) / 2) < 0.7 * (high - low)]
    low, high = near.min(initial=low), near.max(initial=high)
    margin = max(0.04 * (high - low), 0.6 if truth and truth.populations[0].discrete else 0) or 1
    return low - margin, high + margin


def _span(population: Population) -> np.ndarray:
    """Where nearly all of a group's cases fall, less any very long tail."""
    shares = [0.0007, 0.25, 0.75, 0.9993]
    if population.discrete:
        values = np.unique(population.landmarks())
        below = population.mass(np.full(len(values), -np.inf), values)
        least, lower, upper, most = values[np.searchsorted(below, shares).clip(0, len(values) - 1)]
    else:
        least, lower, upper, most = np.quantile(typical_rows(population), shares)
    reach = 5 * max(upper - lower, 2 * population.discrete)
    return np.clip([least, most], lower - reach, upper + reach)


def _draw_cuts(ax: Axes, cuts: np.ndarray, span: float) -> None:
    """A line at each cut point, and its value wherever there is room."""
    if len(cuts) > _MOST_CUT_LINES:
        return
    decimals, last = int(3 - np.floor(np.log10(span))), -np.inf
    for cut in cuts:
        ax.axvline(cut, color=INK, linestyle="--", linewidth=0.9 if len(cuts) < 7 else 0.4, gid="cut")
        text = f"{round(cut, decimals) + 0:.15g}"
        if cut - last > span * (len(text) + 2) / 75:
            ax.text(cut, 1.01, text, transform=ax.get_xaxis_transform(), ha="center", va="bottom", fontsize="small")
            last = cut


def _misallocated(x: np.ndarray, regions: Regions, code: int) -> np.ndarray:
    own = regions.codes == code
    return ~((regions.lower[own] <= x[:, None]) & (x[:, None] <= regions.upper[own])).any(axis=1)


def _draw_curves(ax: Axes, regions: Regions, curves: list[_Curve]) -> None:
    (low, high), top, few = ax.get_xlim(), 0.0, len(curves) <= canvas.FEW_GROUPS
    # Points on both sides of each cut, so that the shading stops there exactly.
    beside = np.add.outer(np.append(regions.lower, regions.upper), np.array([-1e-7, 1e-7]) * (high - low)).ravel()
    for population, group, weight, code in curves:
        typical = np.sort(typical_rows(population)[:, 0])[::32]
        x = np.unique(np.concatenate([np.linspace(low, high, 400), beside, typical]))
        x = x[(low <= x) & (x <= high)]
        y = weight * np.exp(population.log_density(x[:, None]))
        # Near a pole the density has no top, so the scale is set by where most cases are.
        usual = np.median(np.interp(typical, x, y)) or y.max()
        y = np.minimum(y, 1e3 * usual)
        top = max(top, y.max() if y.max() < 20 * usual else 2 * usual)
        ax.plot(x, y, color=group.colour, linewidth=1.8 if few else 1, gid="density")
        wrong = _misallocated(x, regions, code)
        ax.fill_between(x, y, where=wrong, color=group.colour, alpha=min(0.5, 1.5 / len(curves)), lw=0, gid="error")
    ax.set_ylim(0, 1.06 * top or 1)


def _draw_masses(ax: Axes, regions: Regions, curves: list[_Curve]) -> None:
    low, high = ax.get_xlim()
    masses = []
    for population, _, weight, _ in curves:
        x = np.unique(np.append(population.snap(np.linspace(low, high, 600)), population.landmarks()))
        x = x[(low <= x) & (x <= high)]
        y = weight * np.exp(population.log_density(x[:, None]))
        masses.append((x[y > 0], y[y > 0]))
    values = np.unique(np.concatenate([x for x, _ in masses]))
    width = 0.8 * np.diff(values).min(initial=1) / len(curves)
    for i, ((x, y), (_, group, _, code)) in enumerate(zip(masses, curves, strict=True)):
        wrong = _misallocated(x, regions, code)
        if len(values) > _MOST_BARS:
            ax.plot(x, y, color=group.colour, drawstyle="steps-mid", gid="density")
            ax.fill_between(x, y, where=wrong, step="mid", color=group.colour, alpha=0.5, linewidth=0, gid="error")
            continue
        x = x + width * (i - (len(curves) - 1) / 2)
        ax.bar(x[~wrong], y[~wrong], width, facecolor="white", edgecolor=group.colour, linewidth=1.2, gid="density")
        ax.bar(x[wrong], y[wrong], width, color=group.colour, edgecolor=group.colour, linewidth=1.2, gid="error")
    ax.xaxis.get_major_locator().set_params(integer=bool((values % 1 == 0).all()))
    ax.set_ylim(bottom=0)


def _draw_rows(ax: Axes, rule: SampleRule, appearance: Appearance) -> None:
    sample, groups = rule.sample("A plot of the rows"), appearance.groups
    marks = Marks.of(sample.codes, sample.weights, appearance, MOST_POINTS)
    x, codes = sample.x.block(marks.rows), sample.codes[marks.rows]
    # Multiples of the golden ratio spread equal values evenly over their group's band.
    xy = np.column_stack([x, codes + 0.6 * (np.arange(len(x)) * 0.618034 % 1 - 0.5)])
    draw_points(ax, xy, marks)
    allocated = rule.allocated(True)[marks.rows] if rule.CV else rule.allocate(Columns.of(x))
    mark_errors(ax, xy, marks, allocated != codes)
    ax.set_yticks(range(len(groups)), [group.name for group in groups], **AS_TEXT)
    ax.set_ylim(len(groups) - 0.5, -0.5)
    canvas.legend([ax], [*marks.keys(), error_key(rule.scheme)], note=marks.note())
