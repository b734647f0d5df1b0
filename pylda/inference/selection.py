"""`stepwise` and `greedy_wilks`: choose terms one at a time, and report each step."""

import math
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import pairwise
from typing import Literal, Unpack

import numpy as np
import pandas as pd

from pylda.data import DataLike, Label, MatrixLike, Rows
from pylda.data.no_rows import NoRows, Statistics
from pylda.display import INTERNAL, Result, ResultFrame, Section
from pylda.errors import check_choice, check_count
from pylda.fitting.call import FitCall, RowOptions, describe, explains_r_arguments, given_data, row_options
from pylda.fitting.reading import read_data
from pylda.formula.syntax import deparse
from pylda.formula.terms import sides
from pylda.inference.printing import note_sections, section_of_tests
from pylda.inference.tested import Tested
from pylda.inputs.arguments import read_number
from pylda.methods.choosing import varying_columns
from pylda.rules.normal.linear import LDA
from pylda.rules.normal.methods import Linear, check_pooled
from pylda.selection import wilks as selection
from pylda.selection.selectors import ByWilks, candidates_of, term_variables

_OVERALL = ["wilks", "F", "p_value"]
_TO_ENTER, _TO_REMOVE = ["F_to_enter", "p_to_enter"], ["F_to_remove", "p_to_remove"]
_P_VALUES = ["p_value", "p_to_enter", "p_to_remove"]
_MORE = ["partial_r2", "ascc", "tolerance"]


@dataclass(frozen=True, eq=False, repr=False)
class Stepwise(Result):
    """What `stepwise` and `greedy_wilks` return.

    Attributes
    ----------
    steps : DataFrame
        A row for each step, labelled by its term. ``wilks``, ``F`` and ``p_value`` test all the terms that are then
        chosen, and ``F_to_enter`` and ``p_to_enter`` what this one adds. `stepwise` adds ``F_to_remove``,
        ``p_to_remove``, ``partial_r2``, ``ascc``, ``tolerance`` and ``action``.
    selected : list
        The chosen terms, in order of entry. Those that are plain columns index the frame.
    formula : str
        The same, ready for `lda` or `qda`.
    fit : LDA
        The lda of the chosen terms. Its refits select again, so it can be cross-validated honestly.
    select
        This selection, to give as ``select=`` to any fit.
    niveau : float
        The threshold to enter.
    """

    steps: pd.DataFrame
    select: ByWilks
    tested: Tested = field(metadata=INTERNAL)
    path: list[tuple[int, ...]] = field(metadata=INTERNAL)  # the chosen terms, at the start and after each step
    rows: Rows = field(metadata=INTERNAL)
    asked: FitCall = field(metadata=INTERNAL)

    @property
    def niveau(self) -> float:
        return self.select.thresholds.entry(self._start)

    @property
    def _start(self) -> selection.ChosenTerms:
        candidates = candidates_of(self.tested.blueprint)
        return selection.ChosenTerms.empty(self.tested.moments, candidates, self.select.thresholds.tolerance)

    @property
    def selected(self) -> list[Label]:
        names = self.tested.blueprint.selected
        return [names[term] for term in self.path[-1]]

    @property
    def formula(self) -> str:
        blueprint = self.tested.blueprint
        variables = term_variables(blueprint)
        # How an interaction's factors are coded depends on the terms before it, so interactions keep their order.
        written = sorted(self.path[-1], key=lambda term: term if len(variables[term]) > 1 else -1)
        terms = " + ".join(blueprint.terms[term].label for term in written)
        origin = self.rows.origin
        response = (origin.formula and sides(origin.formula)[0]) or origin.response or "grouping"
        return f"{deparse(response)} ~ {terms or 1}"

    @cached_property
    def fit(self) -> LDA:
        return LDA.fitted_to(self.rows, self.asked)

    def after(self, step: int | None = None) -> pd.DataFrame:
        """Every term's test after a step: by default the last, and 0 for the start.

        Returns
        -------
        DataFrame
            For each term: whether it is ``chosen``; its ``F`` to remove if so, and otherwise to enter, with ``df1``,
            ``df2``, ``p_value`` and ``partial_r2``; the ``wilks`` that would follow that move; and its ``tolerance``
            within groups and ``total_tolerance``, which are 1 - R² on the other chosen terms.

        Examples
        --------
        >>> from pylda import dataset
        >>> stepwise("Species ~ .", dataset("iris")).after(1)[["chosen", "F", "tolerance"]].round(3)
                      chosen         F  tolerance
        Sepal.Length   False    34.323      0.428
        Sepal.Width    False    43.035      0.857
        Petal.Length    True  1180.161      1.000
        Petal.Width    False    24.766      0.765
        """
        terms = self.path[-1 if step is None else check_count("step", step, 0, len(self.steps))]
        subset = reduce(selection.ChosenTerms.moved, terms, self._start)
        widths, ratios = subset.ratios()
        ratios = np.where(widths > 0, ratios[:, 0], np.nan)
        test = subset.f_test(np.log(ratios), np.where(widths > 0, widths, np.nan), subset.chosen)
        columns = {
            "chosen": subset.chosen,
            **test._asdict(),
            "p_value": self.tested.shown(test.p_value),
            "partial_r2": 1 - np.minimum(ratios, 1 / ratios),
            "wilks": np.exp(subset.log_wilks) * ratios,
            **dict(zip(["tolerance", "total_tolerance"], subset.tolerances(), strict=True)),
        }
        return ResultFrame(columns, pd.Index(self.tested.blueprint.selected))

    def _sections(self) -> list[Section]:
        if self.path[-1]:
            sections = [Section("Selected formula:", self.formula)]
        else:
            threshold = f"niveau = {self.niveau:g}" if "action" not in self.steps else "these thresholds"
            sections = [Section("", f"No variable separates the groups at {threshold}.")]
        if not self.steps.empty:
            shown = self.steps[["action", *_TO_ENTER, *_TO_REMOVE, "wilks"]] if "action" in self.steps else self.steps
            sections.append(section_of_tests("Steps:", shown.dropna(axis=1, how="all")))
        if self.path[-1]:
            advice = "The p-values do not allow for the search, nor would CV=True on this formula."
            if not isinstance(self.rows, NoRows):
                advice += "\nTo judge the choice, select again in each fold: cross_validate(result)."
            sections.append(Section("", advice))
        return [*sections, *note_sections(self.tested.notes)]


@explains_r_arguments
def stepwise(
    formula: str | MatrixLike | Statistics | None = None,
    data: DataLike | None = None,
    direction: Literal["both", "forward", "backward"] = "both",
    enter: float | None = None,
    remove: float | None = None,
    *,
    criterion: Literal["p_value", "F"] = "p_value",
    tolerance: float | None = None,
    **options: Unpack[RowOptions],
) -> Stepwise:
    """Select terms by Wilks' lambda, as SAS's STEPDISC and SPSS's stepwise DISCRIMINANT do.

    At each step the weakest chosen term leaves if it fails the test to `remove`. Otherwise the strongest other term
    enters if it passes the test to `enter`. A factor, or another term of several columns, moves whole.

    Parameters
    ----------
    formula, data, **options
        As for `lda`.
    direction : {"both", "forward", "backward"}
        Forward, no term leaves. Backward, all are chosen at the start, and none enters.
    enter, remove : float
        The thresholds: by default p-values of 0.15, as in SAS. With more columns than degrees of freedom within
        groups, the default to enter is 0.15 over the number of terms.
    criterion : {"p_value", "F"}
        With ``"F"``, the thresholds are partial F statistics: by default 3.84 and 2.71, as in SPSS.
    tolerance : float, optional
        A column is left out if its 1 - R² on the chosen ones, within groups, is no more than this. By default only
        columns that `lda` would find collinear are.

    Returns
    -------
    Stepwise

    Examples
    --------
    >>> from pylda import dataset
    >>> stepwise("Species ~ .", dataset("iris"), "backward", remove=0.01).selected
    ['Sepal.Width', 'Petal.Length', 'Petal.Width']
    """
    check_choice("direction", direction, ("both", "forward", "backward"))
    check_choice("criterion", criterion, ("p_value", "F"))

    def threshold(argument: str, value: float | None, usual_f: float) -> float:
        if criterion == "F":
            return read_number(argument, usual_f if value is None else value, 0, math.inf, "an F of at least 0")
        meaning = "a p-value above 0 and at most 1 (for an F, add criterion='F')"
        return read_number(argument, 0.15 if value is None else value, 5e-324, 1, meaning)

    if tolerance is not None:
        tolerance = read_number("tolerance", tolerance, 0, math.nextafter(1, 0), "at least 0 and below 1")
    entry = None if enter is None and criterion == "p_value" else threshold("enter", enter, 3.84)
    thresholds = selection.Thresholds(direction, entry, threshold("remove", remove, 2.71), criterion, tolerance)
    return _select("stepwise", ByWilks(thresholds), formula, data, options)


@explains_r_arguments
def greedy_wilks(
    formula: str | MatrixLike | Statistics | None = None,
    data: DataLike | None = None,
    niveau: float = 0.2,
    **options: Unpack[RowOptions],
) -> Stepwise:
    """Select terms forward by Wilks' lambda, as klaR's ``greedy.wilks`` does.

    A factor, or another term of several columns, enters whole. A variable that is collinear with those already
    chosen never enters.

    Parameters
    ----------
    formula, data, **options
        As for `lda`.
    niveau : float
        Stop when no term's partial F test has a p-value below this.

    Returns
    -------
    Stepwise

    Examples
    --------
    >>> from pylda import dataset
    >>> greedy_wilks("Species ~ .", dataset("iris"), niveau=0.01).formula
    'Species ~ Petal.Length + Sepal.Width + Petal.Width'
    """
    thresholds = selection.Thresholds("forward", read_number("niveau", niveau, 5e-324, 1, "above 0 and at most 1"))
    return _select("greedy_wilks", ByWilks(thresholds), formula, data, options)


def _select(function: str, selector: ByWilks, formula: object, data: object, options: RowOptions) -> Stepwise:
    first, second = given_data(function, formula, data, options.get("x"), options.get("grouping"))
    rows = read_data(first, second, **row_options(options))
    tested = Tested.of_varying(rows, function, separate=False).evened(pooled=True)
    varying = varying_columns(rows.moments(False))
    check_pooled(rows.moments(False).narrowed(varying), tested.blueprint)
    if rows.origin.gaps:  # as select= reads them
        tested = tested._replace(moments=selector.evidence(rows.sample(function)).narrowed(varying).normalised())
    path: list[tuple[int, ...]] = []
    moved, found, before = [], [], None
    for subset in selector.path(tested.moments, candidates_of(tested.blueprint)):
        path.append(subset.terms)
        if before is not None:
            (term,) = set(before.terms) ^ set(subset.terms)
            moved.append(term)
            found.append(_step(before, subset, term))
        before = subset
    columns = [*_OVERALL, *_TO_ENTER, *_TO_REMOVE, *_MORE]
    steps = ResultFrame(np.reshape(found, (-1, len(columns))), pd.Index(tested.blueprint.selected)[moved], columns)
    steps[_P_VALUES] = tested.shown(steps[_P_VALUES].to_numpy())
    if function == "greedy_wilks":
        steps = steps[[*_OVERALL, *_TO_ENTER]]
    else:
        steps["action"] = ["entered" if len(new) > len(old) else "removed" for old, new in pairwise(path)]
    given = {"data": second} if isinstance(first, str) else {"x": first, "grouping": second}
    shown = describe(given | row_options(options), Linear()) | {"select": repr(selector)}
    return Stepwise(steps, selector, tested, path, rows, FitCall(Linear(), None, selector, True, shown))


def _step(before: selection.ChosenTerms, after: selection.ChosenTerms, term: int) -> np.ndarray:
    """The numbers in one row of the table of steps."""
    entered = term in after.terms
    smaller, larger = (before, after) if entered else (after, before)
    log_partial = min(larger.log_wilks - smaller.log_wilks, 0)
    partial = smaller.f_test(log_partial, larger.rank - smaller.rank or math.nan, chosen=False)
    overall = after.f_test(after.log_wilks, after.rank or math.nan, chosen=True)
    own, blank = [partial.F, partial.p_value], [math.nan] * 2
    more = -math.expm1(log_partial), after.pillai / after.between_dof, smaller.tolerances()[0, term]
    tests = [*own, *blank] if entered else [*blank, *own]
    return np.hstack([math.exp(after.log_wilks), overall.F, overall.p_value, *tests, *more])
