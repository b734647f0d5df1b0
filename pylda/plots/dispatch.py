"""`plot`: the picture that suits each kind of fit or result."""

from collections.abc import Callable
from functools import singledispatch
from inspect import signature
from typing import Any, cast

import numpy as np

from pylda import assessment
from pylda.assessment.importances import Importance
from pylda.diagnostics import Normality, Outliers
from pylda.display import Table
from pylda.distances.nearest import MetricComparison
from pylda.errors import PyldaError
from pylda.fitting.rule import Rule
from pylda.inference import BoxM, Stepwise
from pylda.inference.report import Summary
from pylda.methods.tuning import Tuning
from pylda.plots.canvas import Axes
from pylda.plots.fits.intervals import learnt
from pylda.plots.fits.partitions import MOST_VARIABLES, partimat
from pylda.plots.fits.projection import has_discriminants
from pylda.plots.fits.scores import plot_scores
from pylda.plots.results import tables as results
from pylda.plots.results import validation
from pylda.plots.results.diagnostics import plot_chi_square
from pylda.plots.results.metrics import plot_metrics
from pylda.plots.results.series import plot_series
from pylda.plots.results.tuning import plot_tuning
from pylda.plots.style import PanelStyle, apply_frame, check_options
from pylda.series.bootstrap import SyntheticSeries


@singledispatch
def plot(result: object, /, **options: object) -> Axes:
    """Draw a fit, a rule or a result. Nothing is shown: call ``pyplot.show()``, or save ``ax.figure``.

    Parameters
    ----------
    result
        An lda or a flexda gives histograms of one discriminant, or the scores on two. So does an rda of over two
        variables, any fit of over 10, or one with an option for scores, on the discriminants of its own log
        densities. Any other rule gives `partimat`. A two-way `table` is drawn too, as is `fit.tuning`, and the results
        of `confusion`, `error_rate`, `misclassification`, `cross_validate`, `roc`, `calibration`, `confint`,
        `permutation_test`, `composition`, `importance`, `compare_metrics`, `knn_bootstrap`, `summary`, `box_m`,
        `normality`, `outliers`, `stepwise` and `greedy_wilks`.
    ax : Axes or array of Axes, optional
        Where to draw: one for each panel.
    dimen : int, str or list of str, optional
        For scores: how many discriminants to show, or their names. More than two give `pairs`. A fit with ``CV=True``
        shows held-out scores.
    newdata : frame, dict or matrix, optional
        For scores: new cases to add, coloured by the groups to which they are allocated.
    regions : bool
        For scores: draw the regions that the plotted discriminants give to each group.
    arrows : bool or list of str
        For scores: draw the ten variables that correlate most with the axes, or those named.
    cost : matrix, optional
        For fits and rules: as in `predict`. It moves the regions and the cut-offs.
    level : float or None
        For fits and rules: the probability within each group's ellipse; None for no ellipses.
    hull, points : bool
        For fits: ``hull=True`` draws convex hulls in place of ellipses, and ``points=False`` leaves out the rows.
    col : colours, vector or column name, optional
        For fits and rules: a colour for each group or each row, or another variable to colour the rows by.
    pch, cex
        For fits and rules: a marker for each group, matplotlib's or R's number; and the points' relative size.
    labels : bool, vector or column name, optional
        For fits and rules: text in place of the points. True writes each row's group, as MASS does.
    xlim, ylim, xlab, ylab, main
        The limits, the names of the axes, and a title.
    nbins, breaks, type, sep
        For one discriminant: as in `ldahist`.
    variables : list of str, optional
        For rules, `compare_metrics` and `knn_bootstrap`: the variables to show.
    densities : dict, optional
        For a rule of one variable: as in `partimat`.
    k, top : int, optional
        For `compare_metrics`: how many neighbours to mark. For `importance`: how many terms to show; 20 by default.

    Returns
    -------
    Axes, or an array of them if there are several panels

    Examples
    --------
    >>> from pylda import dataset, lda
    >>> plot(lda("Species ~ .", dataset("iris")), arrows=True).get_xlabel()
    'LD1 (99.1%)'
    """
    raise PyldaError(
        f"plot cannot draw a {type(result).__name__}. It takes a fit, a rule, a two-way table, or the result of a "
        "test, an error rate, compare_metrics or knn_bootstrap, as it was returned"
    )


@plot.register(Rule)
def _plot_rule(rule: Rule, /, **options: Any) -> Axes:
    """Scores, if the fit has its own, if they are asked for, or if it has too many variables to pair."""
    if fit := learnt(rule):
        asked = options.keys() & {"dimen", "newdata", "arrows", "regions", "nbins", "breaks", "type", "sep"}
        most_paired = 2 if fit.asked.method.plots_scores else MOST_VARIABLES
        suits = fit.rows.in_memory and (fit.model.canonical() or len(fit.rows.blueprint.columns) > most_paired)
        if has_discriminants(fit) or asked or (suits and not options.keys() & {"variables", "densities"}):
            return plot_scores(fit, **options)
    return partimat(rule, **options)


plot.register(Summary, lambda report, **options: plot(report.fit, **options))


def _framed(draw: Callable[..., Axes]) -> Callable[..., Axes]:
    """A result's plot, taking limits and titles too."""

    def framed(result: object, /, **options: object) -> Axes:
        frame = {name: options.pop(name) for name in PanelStyle.__annotations__ if name in options}
        check_options("plot", options, signature(draw).parameters)
        axes = draw(result, **options)
        apply_frame(np.ravel(axes).tolist(), cast(PanelStyle, frame))
        return axes

    return framed


plot.register(Table, _framed(results.plot_table))
plot.register(assessment.CrossValidation, _framed(results.plot_confusion))
plot.register(assessment.Roc, _framed(validation.plot_roc))
plot.register(assessment.Calibration, _framed(validation.plot_calibration))
plot.register(assessment.Intervals, _framed(validation.plot_coefficients))
plot.register(assessment.Confusion, _framed(results.plot_confusion))
plot.register(assessment.ErrorRate, _framed(results.plot_error_rate))
plot.register(assessment.Misclassification, _framed(results.plot_misclassification))
plot.register(assessment.PermutationTest, _framed(results.plot_permutations))
plot.register(assessment.Composition, _framed(results.plot_composition))
plot.register(Importance, _framed(results.plot_importance))
plot.register(Stepwise, _framed(results.plot_steps))
plot.register(BoxM, _framed(results.plot_box_m))
plot.register(Normality, _framed(plot_chi_square))
plot.register(Outliers, _framed(plot_chi_square))
plot.register(MetricComparison, _framed(plot_metrics))
plot.register(SyntheticSeries, _framed(plot_series))
plot.register(Tuning, _framed(plot_tuning))
