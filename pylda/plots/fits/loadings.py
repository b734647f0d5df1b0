"""What each variable contributes to an lda fit's discriminants."""

import re
import textwrap
from collections.abc import Sequence
from typing import Literal

import numpy as np

from pylda.errors import PyldaError, check_choice, check_count
from pylda.fitting.rule import require_fit
from pylda.inference.coefficients import standardized_and_structure
from pylda.plots import canvas
from pylda.plots.canvas import AS_TEXT, INK, Axes
from pylda.plots.fits.projection import axis_titles
from pylda.plots.fits.scores import MOST_PAIRED, Dimen, read_dimen
from pylda.plots.style import apply_frame
from pylda.rules.normal.linear import LDA

MOST_BARS = 100
_USUAL_BARS = 30
_KINDS = {
    "structure": "Correlation within groups",
    "standardized": "Standardized coefficient",
    "raw": "Coefficient",
}


def plot_loadings(
    fit: LDA,
    *,
    type: Literal["structure", "standardized", "raw"] = "structure",
    dimen: Dimen = None,
    top: int | None = None,
    main: str | None = None,
    ax: Axes = None,
) -> Axes:
    """Draw each variable's loading on an lda fit's discriminants, with one panel for each discriminant.

    Up to 30 variables get a bar each, the strongest first. More are drawn as a curve if their names are a series of
    numbers, as the wavelengths of a spectrum are. Otherwise the strongest 30 are shown, in turns by term, so that one
    factor's indicators do not crowd out the rest.

    Parameters
    ----------
    fit : LDA
    type : {"structure", "standardized", "raw"}
        Each variable's correlation with the discriminant within groups; its coefficient times its standard deviation
        within groups; or its coefficient, as in `scaling`.
    dimen : int, str or sequence of str, optional
        How many discriminants to show, or their names. By default, the first two.
    top : int, optional
        Draw bars for this many of the strongest variables, up to 100.
    main : str, optional
        A title.
    ax : Axes or array of Axes, optional
        One for each panel.

    Returns
    -------
    Axes, or an array of them if there are several panels

    Examples
    --------
    >>> from pylda import dataset, lda
    >>> ax = plot_loadings(lda("Species ~ .", dataset("iris")), dimen=1, top=2)
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['Petal.Length', 'Petal.Width']
    """
    fit = require_fit("plot_loadings", fit, LDA)
    check_choice("type", type, _KINDS)
    if len(chosen := read_dimen(fit.axes, dimen, 2)) > MOST_PAIRED:
        raise PyldaError(f"plot_loadings can show {MOST_PAIRED} discriminants, not {len(chosen):,}: choose with dimen")
    values = fit.axes.scaling if type == "raw" else standardized_and_structure(fit)[type == "structure"]
    values, names = np.nan_to_num(values[:, chosen]), canvas.variable_names(fit.blueprint)
    whole = canvas.variable_names(fit.rows.blueprint)
    plain = not any(coding.levels for coding in fit.rows.blueprint.codings)  # A factor's levels are no series.
    if top is None and len(names) > _USUAL_BARS and plain and (at := _series(whole)) is not None:
        curves = np.full((len(whole), len(chosen)), np.nan)  # Variables that the fit left out are gaps.
        curves[slice(None) if fit.columns is None else fit.columns] = values
        axes = _draw_curves(at, curves, f"Variable ({whole[0]} to {whole[-1]})", _KINDS[type], ax)
    else:
        count = _USUAL_BARS if top is None else check_count("top", top, most=MOST_BARS)
        rows = canvas.strongest(fit.blueprint, np.linalg.norm(values * fit.axes.svd[chosen], axis=1), count)
        axes = _draw_bars([names[row] for row in rows], values[rows], _KINDS[type], ax)
        axes[0].set_ylabel(f"The strongest {count} of {len(names):,} variables" if count < len(names) else "")
    for one, title, axis in zip(axes, axis_titles(fit.axes, chosen), chosen, strict=True):
        order = np.argsort(fit.axes.centroids[:, axis])
        low, high = (canvas.wrapped(level) for level in fit.groups.levels[order[[0, -1]]])
        # matplotlib's own wrapping would read dollar signs as mathematics.
        room = max(int(one.bbox.width / one.figure.dpi * 14), 24)
        one.set_title(textwrap.fill(f"{title}: low for {low}, high for {high}", room), fontsize="medium", **AS_TEXT)
    apply_frame(axes, {"main": main})
    return canvas.one_or_all(axes)


def _series(names: Sequence[str]) -> np.ndarray | None:
    """The numbers in the names, if the names are otherwise alike and the numbers only rise or only fall."""
    parts = [re.split(r"(\d+(?:\.\d+)?)(?=\D*$)", name, maxsplit=1) for name in names]
    if any(part[::2] != parts[0][::2] or len(part) < 3 for part in parts):
        return None
    numbers = np.array([float(part[1]) for part in parts])
    return numbers if (np.diff(numbers) > 0).all() or (np.diff(numbers) < 0).all() else None


def _draw_curves(at: np.ndarray, curves: np.ndarray, variables: str, kind: str, ax: Axes) -> list[Axes]:
    axes = canvas.panels(ax, curves.shape[1], 1, (8, 2.7))
    for one, curve in zip(axes, curves.T, strict=True):
        gaps = {"marker": ".", "markersize": 2} if np.isnan(curve).any() else {}
        one.plot(at, curve, color=canvas.look(0).colour, linewidth=1, gid="loadings", **gaps)
        one.axhline(0, color=INK, linewidth=0.6)
        one.set(xlim=(at[0], at[-1]), ylabel=kind)
    axes[-1].set_xlabel(canvas.wrapped(variables, 80), **AS_TEXT)
    return axes


def _draw_bars(names: Sequence[str], values: np.ndarray, kind: str, ax: Axes) -> list[Axes]:
    count, rows = values.shape[1], range(len(names))
    axes = canvas.panels(ax, count, min(count, 3), (4.6, max(2.2, 1 + 0.21 * len(names))), margin=1.2)
    reach = 1.08 * np.abs(values).max() or 1
    for i, (one, column) in enumerate(zip(axes, values.T, strict=True)):
        one.barh(rows, column, 0.7, color=canvas.look(0).colour, gid="loadings")
        one.axvline(0, color=INK, linewidth=0.6)
        one.set_yticks(rows, [canvas.wrapped(name, 40) for name in names], **AS_TEXT)
        one.set(xlim=(-reach, reach), ylim=(len(names) - 0.5, -0.5), xlabel=kind, axisbelow=True)
        one.grid(axis="y", color="0.92")
        one.tick_params(labelleft=ax is not None or i % 3 == 0)
    return axes
