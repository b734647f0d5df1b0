"""summary, box_m and greedy_wilks."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import Case, R, Race, groups_frame
from pylda import box_m, greedy_wilks, lda, summary


def fields(fit):
    """Every field but the confusion table, which alone goes back to the rows."""
    report = summary(fit)
    tests = report.canonical, report.manova, report.univariate, report.within, report.between
    return (
        tests,
        report.standardized,
        report.structure,
        report.centroids,
        report.constant,
        report.classification_functions,
    )


def beside_the_fit(read):
    frame = groups_frame(1_000_000, 20, 5)
    fit = lda("g ~ .", frame)
    # A copy, so that nothing which the fit has cached is reused.
    return Race(lambda: read(replace(fit)), {"lda": lambda: lda("g ~ .", frame)})


def manova(n, p, groups):
    from statsmodels.multivariate.manova import MANOVA

    frame = groups_frame(n, p, groups)

    def statsmodels():
        design = pd.get_dummies(frame.g, drop_first=True).assign(one=1).to_numpy(float)
        return MANOVA(frame.iloc[:, :p], design).mv_test([("g", np.eye(groups)[:-1])])

    r = R("summary(manova(as.matrix(d[-ncol(d)]) ~ d$g))", {"d": frame})
    return Race(lambda: summary(lda("g ~ .", frame)).manova, {"statsmodels": statsmodels, "R": r})


def box(n, p, groups):
    from statsmodels.stats.multivariate import test_cov_oneway

    frame = groups_frame(n, p, groups)

    def statsmodels():
        parts = [part.to_numpy() for _, part in frame.iloc[:, :p].groupby(frame.g, observed=True)]
        return test_cov_oneway([np.cov(part.T) for part in parts], [len(part) for part in parts]).pvalue

    return Race(lambda: box_m("g ~ .", frame).p_value, {"statsmodels": statsmodels})


def stepwise(n, p, groups):
    frame = groups_frame(n, p, groups)
    klar = R("greedy.wilks(g ~ ., d)", {"d": frame}, needs="klaR")
    return Race(lambda: greedy_wilks("g ~ .", frame).steps, {"klaR": klar})


CASES = [
    Case("summary's fields, 1e6 x 20", partial(beside_the_fit, fields), goal=1, quick=True),
    Case("summary printed, 1e6 x 20", partial(beside_the_fit, lambda fit: str(summary(fit))), goal=1),
    Case("fit and MANOVA, 150 x 4", partial(manova, 150, 4, 3)),
    Case("fit and MANOVA, 2e5 x 20", partial(manova, 200_000, 20, 5)),
    Case("box_m, 150 x 4", partial(box, 150, 4, 3)),
    Case("box_m, 1e6 x 20", partial(box, 1_000_000, 20, 5)),
    Case("greedy_wilks, 150 x 4", partial(stepwise, 150, 4, 3)),
    Case("greedy_wilks, 1e4 x 50", partial(stepwise, 10_000, 50, 3), goal=50),
]
