"""`partimat`: the regions that a rule gives to each group, for each pair of variables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from inspect import signature
from itertools import combinations
from typing import Any, Literal, NamedTuple, Unpack, cast

import numpy as np

from pylda.assessment.theory.truth import read_truth
from pylda.core import decision
from pylda.core.columns import Columns
from pylda.core.model import Model
from pylda.core.moments import Moments
from pylda.core.populations import Normal, Population
from pylda.data import Blueprint, DataLike, MatrixLike, NaAction, Subset, VectorLike
from pylda.errors import PyldaError, check_choice, listing
from pylda.fitting.arguments import Cost, Prior
from pylda.fitting.fit import SampleRule
from pylda.fitting.rule import Rule, fit_if_any
from pylda.methods.choosing import Choosing
from pylda.methods.method import fit_model
from pylda.methods.refits import left_out_scheme, refitted_densities
from pylda.plots import canvas, points
from pylda.plots.canvas import Axes, Entry, Look
from pylda.plots.fits.intervals import learnt, plot_intervals
from pylda.plots.fits.regions import Map, Window, covering, draw_regions, survey, with_cost
from pylda.plots.style import STYLE, Appearance, Style, apply_frame, check_options, read_appearance, read_window
from pylda.rules.knn.fit import knn_rule
from pylda.rules.known.distributions import Student
from pylda.rules.known.rules import bayes_rule
from pylda.rules.normal.linear import lda
from pylda.rules.normal.quadratic import qda
from pylda.rules.rda.fit import rda

MOST_VARIABLES = 10
# A rule that consults its rows at every point of the plane learns from about this many.
MOST_LEARNT = 10_000
_MOST_POINTS = 1500  # more would hide the regions

# klaR's names for them.
_METHODS: dict[str, Callable[..., SampleRule]] = {
    "lda": lda,
    "qda": qda,
    "rda": rda,
    "naiveBayes": partial(qda, shrinkage=1),
    "sknn": partial(knn_rule, k=3, metric="euclidean"),
}


class _Panel(NamedTuple):
    """A map of the regions, and a function that draws what lies on it."""

    regions: Map
    overlay: Callable[[Axes], None]


class _Layout(NamedTuple):
    """What all the panels share: the ellipses' `level`, the limits, and whether there are several."""

    level: float | None
    window: Window
    small: bool


def partimat(
    rule: Rule | str | MatrixLike,
    variables: Sequence[object] | DataLike | None = None,
    *,
    data: DataLike | None = None,
    grouping: VectorLike | None = None,
    method: Literal["lda", "qda", "rda", "naiveBayes", "sknn"] | None = None,
    prior: Prior = None,
    subset: Subset | None = None,
    na_action: NaAction | None = None,
    gamma: float | None = None,
    lambda_: float | None = None,
    k: int | None = None,
    cost: Cost = None,
    level: float | None = 0.95,
    densities: Mapping[Any, object] | Rule | None = None,
    ax: Axes = None,
    **style: Unpack[Style],
) -> Axes:
    """Draw the regions that a rule gives to each group, with one panel for each pair of variables.

    Call it as ``partimat(rule, variables)``, or as in klaR: ``partimat(formula, data, method="qda")``.

    As in klaR, a rule from a sample is fitted again to each pair alone. Its misclassified rows are outlined: by
    leave-one-out if it was fitted with ``CV=True``, and otherwise by resubstitution. Known normal or t densities are
    reduced to each pair's marginal ones. A rule of one variable is drawn with its densities, its cut points and its
    errors shaded.

    Parameters
    ----------
    rule : Rule, formula or matrix
        Any fit or rule, or what to fit one to.
    variables : list, optional
        From 2 to 10 of the rule's columns; all by default. After a formula or a matrix, this place is `data` or
        `grouping`.
    data, grouping, prior, subset, na_action
        With a formula or a matrix: as in `lda`.
    method : {"lda", "qda", "rda", "naiveBayes", "sknn"}
        With a formula or a matrix: the rule to fit; lda by default.
    gamma, lambda_, k
        The amounts for ``method="rda"``, and the number of neighbours for ``"sknn"``.
    cost : matrix, DataFrame or nested dict, optional
        As in `predict`: the regions are then those of least expected cost.
    level : float or None
        The probability within each group's ellipse, or density contour; None for none.
    densities : dict, optional
        For one variable: the true distributions, in place of the rule's own, as in `misclassification`.
    ax : Axes or array of Axes, optional
        One for each panel.
    col, pch, cex, labels, hull, points, main
        As in `plot`. A single panel also takes `xlim`, `ylim`, `xlab` and `ylab`.

    Returns
    -------
    Axes, or a flat array of them if there are several panels

    Examples
    --------
    >>> from pylda import dataset
    >>> [ax.get_title() for ax in partimat("Species ~ . - Sepal.Length", dataset("iris"), method="qda")]
    ['Apparent error 4.7%', 'Apparent error 4.7%', 'Apparent error 2.0%']
    """
    check_options("partimat", style, STYLE)
    fitting = {"data": data, "grouping": grouping, "method": method, "prior": prior, "subset": subset}
    fitting |= {"na_action": na_action, "gamma": gamma, "lambda_": lambda_, "k": k}
    given = {name: value for name, value in fitting.items() if value is not None}
    if (fit := fit_if_any(rule, Rule)) is None:
        fit, variables = _fitted(rule, variables, given)
    elif given:
        raise PyldaError(f"{listing(given)} can be given with a formula, not with a fit. To change a fit, use update")
    rule = with_cost(fit, cost)
    columns, appearance = rule.blueprint.columns, read_appearance(style, rule.groups, getattr(rule, "rows", None))
    chosen = list(range(len(columns))) if variables is None else canvas.positions("variables", variables, columns)
    layout = _Layout(points.read_level(level), read_window(style), len(chosen) > 2)
    if len(columns) == 1:
        if appearance.hull:
            raise PyldaError("hull is for two variables, and this rule has one")
        ax = plot_intervals(
            rule, None if densities is None else read_truth(densities), appearance, layout.window[0], ax
        )
        apply_frame([ax], style, pad=18)  # The cut points are written above the panel.
        return ax
    if densities is not None:
        raise PyldaError(f"densities are for a rule of one variable, and this one has {len(columns):,}")
    if not 2 <= len(chosen) <= MOST_VARIABLES:
        raise PyldaError(
            f"partimat draws the pairs of 2 to {MOST_VARIABLES} variables, not of {len(chosen):,}: give variables= "
            f"some of {listing(columns)}. To see many at once, plot an lda fit, with shrinkage='auto' if they are wide"
        )
    if layout.small and (single := [name for name in ("xlim", "ylim", "xlab", "ylab") if style.get(name) is not None]):
        raise PyldaError(f"{single[0]} is for a single panel: choose two variables with variables=")
    axes = _draw(rule, chosen, appearance, layout, ax)
    apply_frame(axes, style)
    return canvas.one_or_all(axes)


def _fitted(first: object, second: object, given: dict[str, object]) -> tuple[SampleRule, Sequence[object] | None]:
    """The fit that klaR's call describes, and the variables, if the second place was left for them."""
    method = given.pop("method", "lda")
    check_choice("method", method, _METHODS)
    if unused := [name for name in given if name not in signature(_METHODS[str(method)]).parameters]:
        raise PyldaError(f"method={method!r} takes no {listing(unused)}")
    if given.keys() & {"data", "grouping"}:
        return _METHODS[str(method)](first, **given), cast(Sequence[object] | None, second)
    return _METHODS[str(method)](first, second, **given), None


def _draw(rule: Rule, chosen: list[int], appearance: Appearance, layout: _Layout, ax: Axes) -> list[Axes]:
    groups, pairs = appearance.groups, [list(pair) for pair in combinations(chosen, 2)]
    entries, note = [*canvas.group_keys(groups), *points.group_outline_keys(layout.level)], ""
    if (fit := learnt(rule)) and fit.rows.in_memory:
        panels, entries, note = _panels_of_rows(fit, chosen, appearance, layout)
    elif fit and (fit.method.needs_only_moments or not fit.model.populations()):
        panels = [_panel_of_moments(fit, pair, appearance, layout) for pair in pairs]
    else:
        panels = [_known_panel(rule, pair, groups, layout) for pair in pairs]
        entries = [*canvas.group_keys(groups), *points.group_outline_keys(layout.level, centre="group median")]
    if rule.prior_and_cost.cost is not None:
        note = f"regions of least\nexpected cost\n{note}".strip()
    columns = len(pairs) if len(pairs) <= 3 else int(np.ceil(np.sqrt(len(pairs))))
    size = (6.2, 5) if len(pairs) == 1 else (3.3, 3) if len(pairs) <= 10 else (2.5, 2.3)
    axes = canvas.panels(ax, len(pairs), columns, size, margin=1.7 + (len(groups) > 8 and len(pairs) <= 3))
    names = canvas.variable_names(rule.blueprint)
    for one, panel, (i, j) in zip(axes, panels, pairs, strict=True):
        draw_regions(one, panel.regions, groups)
        panel.overlay(one)
        canvas.name_axes(one, names[i], names[j])
    canvas.legend(axes, entries, fit.rows.origin.response if fit else None, shared=ax is None, note=note)
    return axes


def _panels_of_rows(
    rule: SampleRule, chosen: list[int], appearance: Appearance, layout: _Layout
) -> tuple[list[_Panel], list[Entry], str]:
    """A refit to each pair of variables, under the rows. Also returns the legend's entries and its note."""
    sample, groups, names = rule.sample("A plot"), appearance.groups, rule.blueprint.columns
    most = _MOST_POINTS // (3 if layout.small or len(groups) > canvas.FEW_GROUPS else 1)
    marks, n = points.Marks.of(sample.codes, sample.weights, appearance, most, layout.small), len(sample.codes)
    method, used = _for_pairs(rule), np.arange(n)
    if not method.needs_only_moments and (rule.CV or len(names) > 2 or rule.asked.method.holds_rows):
        used = np.union1d(points.thinned(sample.codes, len(groups), MOST_LEARNT), marks.rows if rule.CV else used[:0])
    scheme = left_out_scheme(method, sample.take(used), rule.rows.origin.by) if rule.CV else "resubstitution"
    kind = {"resubstitution": "Apparent", "leave-one-out": "Leave-one-out"}.get(scheme, "Held-out")

    def panel(pair: list[int]) -> _Panel:
        whole = replace(sample, x=sample.x.narrowed(pair), blueprint=Blueprint.for_variables(list(names[pair])))
        values, kept, shown = whole.x.block(), used, marks
        if sample.gaps:  # A row needs one of the two values to be judged, and both to be drawn.
            gaps = np.isnan(values).sum(axis=1)
            kept, shown = used[gaps[used] < 2], marks._replace(rows=marks.rows[gaps[marks.rows] == 0])
        part, xy, moments = whole if len(kept) == n else whole.take(kept), values[shown.rows], whole.moments(True)
        itself = pair == list(range(len(names))) and len(used) == n
        model = rule.model if itself else fit_model(method, part)
        if rule.CV:
            densities = refitted_densities(method, part, leave_one_out=True)
            wrong = decision.allocate(part.x, densities, rule.prior_and_cost, part.blueprint.columns) != part.codes
            outlined = wrong[kept.searchsorted(shown.rows)]
        else:
            wrong = rule.allocate(part.x, model) != part.codes
            outlined = rule.allocate(Columns.of(xy), model) != sample.codes[shown.rows]

        def overlay(ax: Axes) -> None:
            points.draw_points(ax, xy, shown)
            points.mark_errors(ax, xy, shown, outlined)
            points.draw_groups(ax, moments, [0, 1], shown, layout.level, values)
            ax.set_title(f"{kind} error {np.average(wrong, weights=part.weights):.1%}", fontsize="medium")

        # The ellipses are covered too, but not the huge ones of tiny groups.
        corners = _corners(moments, 0 if appearance.hull else layout.level or 0)[moments.counts >= 10]
        covered = xy if appearance.points and len(xy) and not appearance.hull else values
        return _Panel(_regions(rule, model, np.vstack([covered, *corners]), layout), overlay)

    entries = [*marks.keys(), *points.group_outline_keys(layout.level, appearance.hull)]
    entries += [points.error_key(scheme)] * appearance.points
    note = marks.note() + (f"\n{len(used):,} rows fitted" if len(used) < n else "")
    note += "\nrows with a gap\nare not drawn" * sample.gaps
    return [panel(list(pair)) for pair in combinations(chosen, 2)], entries, note.strip()


def _for_pairs(rule: SampleRule) -> Choosing:
    """The fit's method, less its selection of variables or components."""
    method = rule.method.method
    return Choosing(replace(method, pca=None) if getattr(method, "pca", None) else method)  # type: ignore[type-var]


def _panel_of_moments(rule: SampleRule, pair: list[int], appearance: Appearance, layout: _Layout) -> _Panel:
    """A refit to a pair of variables, for a fit that has no rows to draw."""
    moments, blueprint = rule.moments.narrowed(pair), Blueprint.for_variables(list(rule.blueprint.columns[pair]))
    model = rule.model
    if pair != list(range(len(rule.blueprint.columns))):
        if not rule.method.needs_only_moments:
            rule.rows.sample("A refit to each pair of variables")  # This refuses, and says why there are no rows.
        model = _for_pairs(rule).from_moments(moments, rule.groups.levels, blueprint)
    corners = np.vstack(list(_corners(moments, max(layout.level or 0, 0.98))))
    marks = points.Marks(np.zeros(0, int), np.zeros(0, int), None, appearance, layout.small)
    regions = _regions(rule, model, corners, layout)
    return _Panel(regions, lambda ax: points.draw_groups(ax, moments, [0, 1], marks, layout.level, corners))


def _corners(moments: Moments, level: float) -> np.ndarray:
    """For each group, two opposite corners of the box round its ellipse."""
    sds = np.array([np.linalg.norm(root, axis=0) for root in points.covariance_roots(moments)])
    reach = points.ellipse_radius(level) * sds
    return np.stack([moments.means - reach, moments.means + reach], axis=1)


def _regions(rule: Rule, model: Model, covered: np.ndarray, layout: _Layout) -> Map:
    return survey(lambda xy: rule.allocate(Columns.of(xy), model), covering(covered, layout.window), layout.small)


def _known_panel(rule: Rule, pair: list[int], groups: list[Look], layout: _Layout) -> _Panel:
    level = layout.level
    if pair != list(range(len(rule.blueprint.columns))):
        marginals = {k: _marginal(population, pair) for k, population in enumerate(rule.model.populations() or ())}
        rule = bayes_rule(marginals, rule.prior_and_cost.prior, rule.prior_and_cost.cost)
    populations = rule.model.populations() or ()
    typical = [points.typical_rows(population) for population in populations]
    heights = [population.log_density(rows) for population, rows in zip(populations, typical, strict=True)]
    # Where each group is densest. The rest of a long tail would shrink the picture to a dot.
    cores = [rows[at >= np.quantile(at, 1 - max(level or 0, 0.98))] for rows, at in zip(typical, heights, strict=True)]
    regions = _regions(rule, rule.model, np.vstack(cores), layout)
    if populations[0].discrete or np.mean(regions.codes >= 0) < 0.01:
        raise PyldaError(
            "partimat cannot draw these densities: their values lie on a line or a curve, not over a plane"
        )

    def overlay(ax: Axes) -> None:
        for population, core, at, group in zip(populations, cores, heights, groups, strict=True):
            if level is not None:
                height = np.quantile(at, 1 - level)  # the density that `level` of the group's cases exceed
                across, up = np.meshgrid(*(np.linspace(low, high, 150) for low, high in covering(core)))
                surface = population.log_density(np.column_stack([across.ravel(), up.ravel()])).clip(height - 50)
                style = {"colors": [group.colour], "linewidths": 1.3, "linestyles": "solid"}
                ax.contour(across, up, surface.reshape(up.shape), [height], **style).set_gid("ellipse")
        points.draw_centres(ax, np.array([np.median(rows, axis=0) for rows in typical]), groups, layout.small)

    return _Panel(regions, overlay)


def _marginal(population: Population, pair: list[int]) -> object:
    from scipy import stats

    if isinstance(population, Normal):
        root = population.root[:, pair]
        return stats.multivariate_normal(population.mean[pair], root.T @ root)
    if isinstance(population, Student):
        source = population.source
        return stats.multivariate_t(source.loc[pair], source.shape[np.ix_(pair, pair)], source.df)
    raise PyldaError("partimat needs each pair's marginal densities, and knows only those of the normal and the t")
