"""Box's M test that the groups have one covariance matrix."""

from dataclasses import dataclass, field
from typing import Unpack

import numpy as np
import pandas as pd

from pylda.core.manova import FTest, effective
from pylda.core.moments import triangular
from pylda.data import DataLike, Groups, MatrixLike
from pylda.data.no_rows import Statistics
from pylda.display import INTERNAL, Result, Section, Sentence
from pylda.errors import PyldaError, listing
from pylda.fitting.call import RowOptions, explains_r_arguments, given_data, refuse_data_with_fit, row_options
from pylda.fitting.fit import SampleRule
from pylda.fitting.reading import read_data
from pylda.fitting.rule import fit_if_any
from pylda.formula.syntax import Call, Chain, deparse
from pylda.formula.terms import sides
from pylda.inference.printing import note_sections, p_text
from pylda.inference.tested import Tested
from pylda.rules.normal.components import on_components
from pylda.rules.normal.methods import Quadratic


@dataclass(frozen=True, eq=False, repr=False)
class BoxM(Result):
    """What `box_m` returns.

    Attributes
    ----------
    M : float
    statistic, df, p_value
        The chi-square approximation.
    F, df2, F_p_value
        The F approximation, on `df` and `df2` degrees of freedom. It is closer when groups are small.
    ldet : Series
        The log determinant of each group's covariance.
    pooled_ldet : float
    notes : list of str
        How the test allows for units or weights, or why its p-values are withheld.
    """

    M: float
    statistic: float
    df: int
    p_value: float
    F: float
    df2: float
    F_p_value: float
    ldet: pd.Series
    pooled_ldet: float
    notes: list[str]
    groups: Groups = field(metadata=INTERNAL)

    def _sections(self) -> list[Section]:
        return [*box_sections(self), *note_sections(self.notes)]


def box_sections(test: BoxM) -> list[Section]:
    """The printout of the test, which a qda's summary has too."""
    lines = Sentence(
        "M = {:.7g}\nChi-square = {:.7g}, df = {}, p-value: {}\nF = {:.7g}, df = {} and {:.7g}, p-value: {}",
        *(test.M, test.statistic, test.df, p_text(test.p_value)),
        *(test.F, test.df, test.df2, p_text(test.F_p_value)),
    )
    return [
        Section("Box's M test of equal covariance matrices, for normal groups:", lines),
        Section("Log determinants:", pd.concat([test.ldet, pd.Series({"(Pooled)": test.pooled_ldet})])),
    ]


@explains_r_arguments
def box_m(
    formula: str | MatrixLike | Statistics | SampleRule | None = None,
    data: DataLike | None = None,
    **options: Unpack[RowOptions],
) -> BoxM:
    """Test that the groups have one covariance matrix, as `lda` assumes and `qda` does not.

    Call it as ``box_m(formula, data)``, ``box_m(x, grouping)``, ``box_m(stats)`` or ``box_m(fit)``. The arguments
    are those of `lda`, and the formula may also be ``cbind(a, b) ~ group``. The test assumes normal groups,
    and long tails alone can make it reject.

    Returns
    -------
    BoxM

    Examples
    --------
    >>> from pylda import dataset
    >>> test = box_m("Species ~ .", dataset("iris"))
    >>> round(test.statistic, 2), test.df
    (140.94, 20)
    """
    if fit := fit_if_any(formula, SampleRule):
        refuse_data_with_fit("box_m", {"data": data, **options})
        fit.require_sizes("Box's M")
        known = fit.without_rows("").moments if len(fit.moments.roots) > 1 else None
        if known is None:
            fit.rows.require_second_pass("To find each group's covariance, Box's M")
        tested = Tested.of(fit.rows, fit.columns, True, known).evened(pooled=False)
        if fit.components is not None:
            moments, blueprint = on_components(tested.moments, fit.components)
            tested = tested._replace(moments=moments, blueprint=blueprint)
        return _box_test(tested, fit.groups)
    given = given_data(
        "box_m",
        _groups_first(formula) if isinstance(formula, str) else formula,
        data,
        options.get("x"),
        options.get("grouping"),
    )
    rows = read_data(*given, separate=True, own=False, **row_options(options))
    return _box_test(Tested.of_varying(rows, "Box's M", separate=True).evened(pooled=False), rows.groups)


def _groups_first(formula: str) -> str:
    """R's tests of several responses write ``cbind(a, b) ~ g`` for ``g ~ cbind(a, b)``."""
    left, right = sides(formula)
    swapped = isinstance(left, Call) and left.function == "cbind" and not isinstance(right, Chain)
    return f"{deparse(right)} ~ {deparse(left)}" if swapped else formula


def _box_test(tested: Tested, labels: Groups) -> BoxM:
    """The test, from moments that were kept separate. The approximations are those of Box (1949)."""
    from scipy.special import chdtrc

    moments = effective(tested.moments)
    levels, (groups, p) = labels.levels, moments.means.shape
    if small := levels[moments.counts < p + 1 - 1e-9].tolist():
        cases = "effective cases" if tested.moments.squared_weights is not None else "units" if tested.unit else "rows"
        raise PyldaError(f"Box's M needs {p + 1:,} {cases} in each group, and {listing(small)} has fewer")
    dof = moments.counts - 1.0
    ldet = Quadratic().from_moments(moments, levels, tested.blueprint).log_dets
    # The pooled covariance has full rank, as each group's has.
    root = triangular(moments.root)
    pooled = float(2 * np.log(np.abs(root.diagonal()) / np.sqrt(dof.sum())).sum())
    m = max(float(dof @ (pooled - ldet)), 0.0)
    df = p * (p + 1) * (groups - 1) // 2
    c1 = ((1 / dof).sum() - 1 / dof.sum()) * (2 * p**2 + 3 * p - 1) / (6 * (p + 1) * (groups - 1))
    c2 = ((1 / dof**2).sum() - 1 / dof.sum() ** 2) * (p - 1) * (p + 2) / (6 * (groups - 1))
    chisq, df2 = float(m * (1 - c1)), float((df + 2) / abs(c2 - c1**2))
    if c2 > c1**2:
        f = m * (1 - c1 - df / df2) / df
    else:
        bound = df2 / (1 - c1 + 2 / df2)
        f = df2 * m / (df * (bound - m)) if m < bound else np.inf
    p_value, f_p_value = (float(tested.shown(each)) for each in (chdtrc(df, chisq), FTest(f, df, df2).p_value))
    return BoxM(m, chisq, df, p_value, float(f), df2, f_p_value, pd.Series(ldet, levels), pooled, tested.notes, labels)
