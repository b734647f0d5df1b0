"""The rows that a fit or a test is given, and the checks of them that come before any estimate."""

from typing import Any

import numpy as np

from pylda.chunks import open_rows
from pylda.core.moments import Moments, group_sums
from pylda.core.rank import wholly_constant
from pylda.data import Blueprint, Rows
from pylda.data.no_rows import Statistics
from pylda.errors import PyldaError, listing, warn
from pylda.fitting.call import options_of, row_options
from pylda.methods.method import Method


def read_data(first: Any, data: Any, **options: Any) -> Rows:
    """The rows behind a formula and its data, a matrix and its grouping, or summary statistics. See `open_rows`."""
    if isinstance(data, Statistics):
        raise PyldaError(
            "Summary statistics stand for both the formula and the data: write lda(stats), or "
            "lda(stats.only('a', 'b')) for some variables"
        )
    if not isinstance(first, Statistics):
        return open_rows(first, data, **options)
    given = {"data": data} | row_options(options) | {"na_action": None}
    if unusable := [name for name, value in given.items() if value is not None]:
        raise PyldaError(f"Summary statistics have no rows, so they cannot be given with {listing(unusable)}")
    return first.as_rows()


def warn_of_constant_columns(moments: Moments, blueprint: Blueprint) -> None:
    """Tell the user of the wholly constant columns, which every fit and test leaves out."""
    if not np.count_nonzero(constant := wholly_constant(moments)):
        return
    # A term that is constant as a whole goes by its own name, and not by those of its dummies.
    names = dict.fromkeys(
        blueprint.sources([j])[0] if constant[term.positions].all() else blueprint.columns[j]
        for term in blueprint.terms
        for j in term.positions
        if constant[j]
    )
    if constant.all():
        raise PyldaError(f"No predictor varies in the fitted rows: {listing(names)}")
    warn(f"{listing(names)} {'is' if len(names) == 1 else 'are'} constant in the fitted rows, and left out")


def check_gaps(method: Method, rows: Rows) -> None:
    """Refuse ``na_action="use"`` where the method or the rows cannot bear it."""
    if not method.takes_gaps:
        what = "pca" if options_of(method).get("pca") else method.title
        raise PyldaError(f"na_action='use' is for rda, flexda, and an lda or qda that is not robust, not for {what}")
    if not rows.origin.gaps or not rows.in_memory or method.tunes:
        return
    sample = rows.head()
    if len(sample.codes) > sample.x.shape[1]:  # Among more columns some group will lack one, and gets the overall mean.
        seen = group_sums(1.0 - np.isnan(sample.x.block()), sample.codes, len(sample.levels), None)
        groups, columns = np.nonzero(seen == 0)
        if len(groups):
            raise PyldaError(
                f"group {listing(sample.levels[groups[:1]])} has no value of "
                f"{listing(sample.blueprint.sources(columns[groups == groups[0]]))}, so its mean cannot be estimated. "
                "Leave out that column or that group"
            )
