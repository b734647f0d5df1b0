"""`outliers`: rows that lie far from the rest, by Mahalanobis distance."""

import numpy as np
import pandas as pd

from pylda.data import MatrixLike
from pylda.data.sample import each_case
from pylda.diagnostics.cases import ChiSquarePlot, Stratum, read_cases
from pylda.diagnostics.mcd import KEPT, robust_distances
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
    strata = cases.strata("outliers", spare=2 if robust else 1, pooled=bool(fit and fit.model.linear_form()))
    distances, tails, cutoffs = zip(*(_measure(stratum, level, robust) for stratum in strata), strict=True)
    p_values = cases.spread(strata, tails)
    columns = {"distance": cases.spread(strata, distances), "p_value": p_values, "outlier": p_values < 1 - level}
    result = Outliers(columns, cases.labels.index.view(), copy=False)
    panels = [
        cases.panel(stratum, own)._replace(cutoff=cutoff)
        for stratum, own, cutoff in zip(strata, distances, cutoffs, strict=True)
    ]
    result.chi_square_plot = ChiSquarePlot(panels, cases.groups, level, robust)
    return result


def _measure(stratum: Stratum, level: float, robust: bool) -> tuple[np.ndarray, np.ndarray, float]:
    """The squared distances, their p-values, and the distance at `level` for a row of the largest group.

    With n rows in its group and v degrees of freedom, a row that is part of the estimate has D² n/((n - 1) v) from
    Beta(p/2, (v - p)/2). A row that a robust estimate left out has Hotelling's T², as a new row would (Cerioli, 2010).
    """
    from scipy.special import betainc, betaincinv, fdtrc, fdtri

    x, codes, p, counts = stratum.x, stratum.codes, stratum.estimate.rank, stratum.estimate.moments.counts
    if robust:
        rows = np.arange(len(codes)) if stratum.freq is None else each_case(stratum.freq)
        distances, used = robust_distances(x if stratum.freq is None else x.take(rows), codes[rows], stratum.estimate)
        counts, first = np.bincount(codes[rows], used, len(counts)), np.searchsorted(rows, np.arange(len(codes)))
        distances, outside = distances[first], np.flatnonzero(~used[first])
    else:
        distances, outside = stratum.estimate.distances(x, codes), np.arange(0)
    dof, largest = counts.sum() - np.count_nonzero(counts), counts.argmax()
    with np.errstate(divide="ignore", invalid="ignore"):
        to_beta, to_f = counts / (counts - 1) / dof, counts / (counts + 1) * (dof - p + 1) / (dof * p)
        # The only row of a group is its mean, and has no p-value.
        shares = np.where(counts[codes] > 1, distances * to_beta[codes], np.nan)
    tails = betainc((dof - p) / 2, p / 2, (1 - shares).clip(0))
    tails[outside] = fdtrc(p, dof - p + 1, distances[outside] * to_f[codes[outside]])
    if robust and level > KEPT:
        return distances, tails, fdtri(p, dof - p + 1, level) / to_f[largest]
    return distances, tails, betaincinv(p / 2, (dof - p) / 2, level) / to_beta[largest]
