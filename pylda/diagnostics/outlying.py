"""`outliers`: rows that lie far from the rest, by Mahalanobis distance."""

import numpy as np
import pandas as pd

from pylda.data import MatrixLike
from pylda.data.sample import each_case
from pylda.diagnostics.cases import ChiSquarePlot, Law, Stratum, read_cases
from pylda.diagnostics.mcd import robust_distances
from pylda.display import ResultFrame
from pylda.errors import PyldaError
from pylda.fitting.fit import SampleRule
from pylda.fitting.rule import fit_if_any
from pylda.inputs.arguments import read_flag, read_number


class Outliers(ResultFrame):
    """What `outliers` returns: a DataFrame that remembers its `chi_square_plot`. A frame derived from it does not."""

    _metadata = ["chi_square_plot"]
    chi_square_plot: ChiSquarePlot


def outliers(x: MatrixLike | SampleRule, level: float = 0.975, robust: bool = False) -> Outliers:
    """Find the rows that lie far from the mean. `plot` draws the result's chi-square plot.

    Parameters
    ----------
    x : frame, matrix, vector or fit
        For a fit, each row is measured from the mean of its own group: under the pooled covariance if the rule
        assumes one, as lda does, and otherwise under the group's own.
    level : float
        A row is an outlier if its distance is beyond this quantile for normal rows in a sample of this size. By
        default one normal row in 40 is.
    robust : bool
        Measure from the mean and covariance of the rows that are no outliers, so that several cannot hide each other.
        It is refused for a fit with ``by=``.

    Returns
    -------
    DataFrame
        On the rows' index: the squared ``distance``, its ``p_value``, and whether the row is an ``outlier``. A row
        with a missing value has no distance, and is no outlier.

    Examples
    --------
    >>> from pylda import dataset
    >>> found = outliers(dataset("iris").iloc[:50, :4])
    >>> found[found.outlier].round(3)
        distance  p_value  outlier
    22    11.044    0.017     True
    41    12.328    0.009     True
    43    12.310    0.009     True
    """
    if isinstance(x, str) or pd.api.types.is_list_like(level):
        raise PyldaError(
            "outliers finds groups in a fit: write outliers(lda(formula, data)), or outliers(lda(x, grouping))"
        )
    level = read_number("level", level, 1e-12, 1 - 1e-15, "a probability between 0 and 1, such as 0.975")
    robust = read_flag("robust", robust)
    cases = read_cases("outliers", x)
    fit = fit_if_any(x, SampleRule)
    unit = fit.rows.origin.by if fit else None
    if robust and unit:
        raise PyldaError(
            f"robust=True needs independent rows: with by=, it would take all the rows of an ordinary {unit} for "
            f"outliers. Leave it out, or give the mean of each {unit} in place of its rows"
        )
    strata = cases.strata("outliers", spare=2 if robust else 1, pooled=bool(fit and fit.model.linear_form()))
    distances, tails, laws = zip(*(_measure(stratum, robust) for stratum in strata), strict=True)
    p_values = cases.spread(strata, tails)
    columns = {"distance": cases.spread(strata, distances), "p_value": p_values, "outlier": p_values < 1 - level}
    result = Outliers(columns, cases.labels.index.view(), copy=False)
    panels = list(map(cases.panel, strata, distances, laws))
    result.chi_square_plot = ChiSquarePlot(panels, cases.groups, unit is None, level)
    return result


def _measure(stratum: Stratum, robust: bool) -> tuple[np.ndarray, np.ndarray, Law]:
    """The squared distances, their p-values, and their law."""
    x, codes, counts = stratum.x, stratum.codes, stratum.estimate.moments.counts
    if robust:
        rows = np.arange(len(codes)) if stratum.freq is None else each_case(stratum.freq)
        distances, used = robust_distances(x if stratum.freq is None else x.take(rows), codes[rows], stratum.estimate)
        counts, first = np.bincount(codes[rows], used, len(counts)), np.searchsorted(rows, np.arange(len(codes)))
        distances, outside = distances[first], np.flatnonzero(~used[first])
    else:
        distances, outside = stratum.estimate.distances(x, codes), np.arange(0)
    law = Law(stratum.estimate.rank, counts, robust)
    return distances, law.tails(distances, codes, outside), law
