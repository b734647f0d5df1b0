"""rda's search, and leave-one-out with a fixed shrinkage."""

from functools import partial

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import pylda
from benchmarks.harness import Case, R, Race, groups_frame

AMOUNTS = [0.001, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 1.0]


def grid_search(x, y, folds=5):
    """Twenty settings of shrunk LDA and QDA on standardised columns, by the log loss of five folds."""
    models = [LinearDiscriminantAnalysis(solver="lsqr"), QuadraticDiscriminantAnalysis(solver="eigen")]
    steps = Pipeline([("scale", StandardScaler()), ("model", models[0])])
    return GridSearchCV(steps, {"model": models, "model__shrinkage": AMOUNTS}, scoring="neg_log_loss", cv=folds).fit(
        x, y
    )


def tuned(n, p, groups):
    frame = groups_frame(n, p, groups)
    peers = {"sklearn grid search": partial(grid_search, frame.drop(columns="g").to_numpy(), frame.g.cat.codes)}
    if p <= 35:  # beyond, klaR takes many minutes
        peers["klaR"] = R("rda(g ~ ., d)", {"d": frame}, needs="klaR")
    return Race(lambda: pylda.rda("g ~ .", frame), peers)


def tuned_on_a_sample():
    frame = groups_frame(1_000_000, 20, 3)
    return Race(lambda: pylda.rda("g ~ .", frame), {"5 qda fits": lambda: fits(5, pylda.qda, frame)})


def tuned_by_subject(n, p):
    frame, subject = groups_frame(n, p, 3), np.arange(n) // 10
    x, y = frame.drop(columns="g").to_numpy(), frame.g.cat.codes
    folds = list(GroupKFold(5).split(x, y, subject))
    return Race(
        lambda: pylda.rda("g ~ .", frame, by=subject), {"sklearn grid search": partial(grid_search, x, y, folds)}
    )


def fits(count, model, frame, **options):
    for _ in range(count):
        model("g ~ .", frame, **options)


def left_out(model, n, p):
    frame = groups_frame(n, p, 3)
    twenty = partial(fits, 20, model, frame, shrinkage=0.3)
    return Race(lambda: model("g ~ .", frame, shrinkage=0.3, CV=True), {"20 fits": twenty})


CASES = [
    Case("rda, tuned, 1,000 x 20", partial(tuned, 1000, 20, 3), 20, quick=True),
    Case("rda, tuned, 500 x 300", partial(tuned, 500, 300, 3), 20),
    Case("rda, tuned by subject, 1,000 x 20", partial(tuned_by_subject, 1000, 20)),
    Case("rda, tuned, 1e6 x 20", tuned_on_a_sample, 1),
    *(
        Case(f"{model.__name__} CV=True, shrinkage=0.3, {n:,} x {p:,}", partial(left_out, model, n, p), 1)
        for model in (pylda.lda, pylda.qda)
        for n, p in [(2000, 300), (500, 1000), (100, 2000)]
    ),
]
