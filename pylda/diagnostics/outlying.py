"""`outliers`: rows that lie far from the rest, by Mahalanobis distance."""

import numpy as np
import pandas as pd

from pylda.data import MatrixLike
from pylda.data.sample import each_case
from pylda.diagnostics.cases import ChiSquarePlot, Stratum, read_cases
from pylda.diagnostics.mcd import robust_distances
from pylda.display import ResultFrame
from pylda.errors import PyldaError, warn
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
        A row is an outlier if its distance is beyond this quantile of the chi-square distribution. By default about
        one normal row in 40 is.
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
    41    12.328    0.015     True
    43    12.310    0.015     True
    """
    from scipy.special import chdtrc, chdtri

    if isinstance(x, str) or pd.api.types.is_list_like(level):
        raise PyldaError(
            "outliers finds groups in a fit: write outliers(lda(formula, data)), or outliers(lda(x, grouping))"
        )
    level = read_number("level", level, 1e-12, 1 - 1e-15, "a probability between 0 and 1, such as 0.975")
    robust = read_flag("robust", robust)
    cases = read_cases("outliers", x)
    fit = fit_if_any(x, SampleRule)
    strata = cases.strata("outliers", spare=2 if robust else 1, pooled=bool(fit and fit.model.linear_form()))
    distances = [
        _robust(stratum) if robust else stratum.estimate.distances(stratum.x, stratum.codes) for stratum in strata
    ]
    # No row can lie farther out than the degrees of freedom of a covariance that it is a part of.
    if not robust and any(p.estimate.moments.within_dof < chdtri(p.estimate.rank, 1 - level) for p in strata):
        warn(f"with so few rows for the columns, none can be an outlier at level={level:g}; use robust=True")
    tails = [chdtrc(stratum.estimate.rank, own) for stratum, own in zip(strata, distances, strict=True)]
    p_values = cases.spread(strata, tails)
    columns = {"distance": cases.spread(strata, distances), "p_value": p_values, "outlier": p_values < 1 - level}
    result = Outliers(columns, cases.labels.index.view(), copy=False)
    panels = [cases.panel(stratum, own) for stratum, own in zip(strata, distances, strict=True)]
    result.chi_square_plot = ChiSquarePlot(panels, cases.groups, level, robust)
    return result


def _robust(stratum: Stratum) -> np.ndarray:
    if stratum.freq is None:
        return robust_distances(stratum.x, stratum.codes, stratum.estimate)
    rows, last_copies = each_case(stratum.freq), stratum.freq.astype(np.intp).cumsum() - 1
    return robust_distances(stratum.x.take(rows), stratum.codes[rows], stratum.estimate)[last_copies]
