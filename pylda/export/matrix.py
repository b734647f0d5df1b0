"""The design matrix, labelled."""

import pandas as pd

from pylda.assessment.fitted import HasFit, check_rule
from pylda.data import NewData
from pylda.fitting.rule import Rule, joined


def model_matrix(fit: Rule | HasFit, newdata: NewData | None = None) -> pd.DataFrame:
    """The numbers to which a fit's coefficients apply: factors as indicators, and every term worked out.

    The columns are those of the fit's `means`. Unlike R's ``model.matrix``, it has no intercept, and no column that
    the fit left out.

    Parameters
    ----------
    fit : Rule
    newdata : frame, dict, matrix or one case, optional
        As for `predict`. By default, the fitted rows. A missing value stays missing, in its row.

    Examples
    --------
    >>> from pylda import dataset, lda
    >>> crabs = dataset("crabs")
    >>> model_matrix(lda("sp ~ log(FL) * sex", crabs), crabs.iloc[[0, 50]]).round(3)
        log(FL)  sexM  log(FL):sexM
    0     2.092   1.0         2.092
    50    1.974   0.0         0.000
    """
    fit = check_rule("model_matrix", fit)
    names = fit.blueprint.columns
    return joined(fit.for_rows(newdata, lambda x, labels: labels.frame(x.block(), names)))
