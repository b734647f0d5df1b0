"""`update`: a fit again, with something changed."""

from dataclasses import replace
from typing import Any, TypeVar

from pylda.errors import PyldaError
from pylda.fitting.arguments import read_prior
from pylda.fitting.call import FitCall, FitOptions, RowOptions, describe, options_of, unknown_argument
from pylda.fitting.fit import SampleRule
from pylda.fitting.rule import require_fit
from pylda.inputs.arguments import read_flag

_ABOUT_ROWS = ("data", *RowOptions.__annotations__)
Fit = TypeVar("Fit", bound=SampleRule)


def update(fit: Fit, formula: str | None = None, **changed: Any) -> Fit:
    """Refit with a changed formula or changed arguments.

    Parameters
    ----------
    fit : SampleRule
        From `lda`, `qda`, `rda` or any other rule that was fitted to rows.
    formula : str, optional
        A dot on either side stands for what was there: ``". ~ . - x"`` drops a term.
    **changed
        Any arguments of the function that made the fit. The others stay as they were.

    Examples
    --------
    >>> from pylda import dataset, lda
    >>> iris = dataset("iris")
    >>> update(lda("Species ~ .", iris), ". ~ . - Sepal.Length - Sepal.Width", CV=True).call
    'lda(Species ~ Petal.Length + Petal.Width, data = iris, CV = True)'
    """
    require_fit("update", fit, SampleRule)
    asked, options = fit.asked, options_of(fit.asked.method)
    if unknown := changed.keys() - {*options, *FitOptions.__annotations__, "data", "prior"}:
        raise unknown_argument("update", min(unknown))
    method = replace(asked.method, **{name: changed[name] for name in options.keys() & changed.keys()})  # type: ignore[type-var]
    rows, about_rows = fit.rows, {name: changed[name] for name in _ABOUT_ROWS if name in changed}
    if formula is not None or about_rows:
        rows = rows.revised(formula, about_rows, method.separate)
    prior, CV = changed.get("prior", asked.prior), read_flag("CV", changed.get("CV", fit.CV))
    try:
        if prior is not None:
            read_prior(prior, rows.groups.levels, rows.groups.declared)
    except PyldaError as error:
        if "prior" in changed:
            raise
        raise PyldaError(f"The fit's prior is for other groups, so give prior= again, or prior=None: {error}") from None
    shown = {name: text for name, text in asked.shown.items() if name not in changed} | describe(changed, method)
    keep_rows = read_flag("keep_rows", changed.get("keep_rows", asked.keep_rows))
    return fit.fitted_to(rows, FitCall(method, prior, changed.get("select", asked.select), keep_rows, shown), CV)
