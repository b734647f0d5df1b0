"""Collinear columns among gaps. EM's covariance hides them, as its fills do not keep to the dependence exactly."""

from dataclasses import replace

import numpy as np

from pylda.core.rank import collinear_columns
from pylda.core.whitening import whitening
from pylda.data import Sample
from pylda.rules.normal.options import NormalMethod


def review_complete_rows(sample: Sample, method: NormalMethod) -> None:
    """Warn of collinear columns, or refuse them, as the method does in the rows that have them all."""
    # The second round has the rows that lack only other columns, and so clears those that were collinear by chance.
    for _ in range(2):
        complete = replace(sample.take(np.flatnonzero(~np.isnan(sample.x.block()).any(axis=1))), gaps=False)
        if len(complete.codes) < 2 * sample.x.shape[1] + len(sample.levels):
            return
        moments = complete.moments(False).normalised()
        metric, varies = whitening(moments, moments.within_dof, method.tol), ~moments.constant
        if metric.rank - metric.perfect >= varies.sum():
            return
        suspects = np.flatnonzero(collinear_columns(moments, method.tol) & varies)
        sample = sample.narrowed(suspects)
    moments, names = complete.narrowed(suspects).moments(method.separate), (sample.levels, sample.blueprint)
    method.review(method.from_moments(moments, *names), moments, *names)
