"""select= under leave-one-out, stepwise, and summary statistics."""

from functools import partial

from benchmarks.harness import Case, R, Race, groups_frame
from pylda import group_stats, lda, stepwise


def left_out(n, p, count):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.feature_selection import SelectKBest
    from sklearn.model_selection import LeaveOneOut, cross_val_predict
    from sklearn.pipeline import make_pipeline

    frame = groups_frame(n, p, 2)
    x, g = frame.iloc[:, :p].to_numpy(), frame.g.cat.codes.to_numpy()
    pipeline = make_pipeline(SelectKBest(k=count), LinearDiscriminantAnalysis())
    peers = {"scikit-learn": lambda: cross_val_predict(pipeline, x, g, cv=LeaveOneOut())}
    return Race(lambda: lda("g ~ .", frame, select=count, CV=True).class_, peers)


def left_out_forward(n, p):
    frame = groups_frame(n, p, 3)
    code = "predict(lda(greedy.wilks(g ~ ., d[-1, ], niveau = 0.15)$formula, d[-1, ]), d[1, ])"
    klar = R(code, {"d": frame}, needs="klaR", times=n)
    return Race(lambda: lda("g ~ .", frame, select="forward", CV=True).class_, {"a loop over klaR": klar})


def left_out_stepwise(n, p):
    frame = groups_frame(n, p, 3)
    return Race(lambda: lda("g ~ .", frame, select="stepwise", CV=True).class_)


def search(n, p, direction):
    frame = groups_frame(n, p, 3)
    return Race(lambda: stepwise("g ~ .", frame, direction).steps)


def statistics(n, p):
    frame = groups_frame(n, p, 5)

    def pandas():
        groups = frame.groupby("g", observed=True)
        return groups.mean(), groups.cov(), groups.size()

    return Race(lambda: group_stats("g ~ .", frame).cov, {"pandas": pandas})


CASES = [
    Case("CV=True with select=50, 100 x 6,000", partial(left_out, 100, 6000, 50)),
    Case("CV=True with select=5, 500 x 20", partial(left_out, 500, 20, 5), goal=10),
    Case("CV=True with select='forward', 1,000 x 20", partial(left_out_forward, 1000, 20), goal=100),
    Case("CV=True with select='stepwise', 1e4 x 20", partial(left_out_stepwise, 10_000, 20), goal=None),
    Case("CV=True with select='stepwise', 2,000 x 150", partial(left_out_stepwise, 2000, 150), goal=None),
    Case("stepwise, 100 x 6,000", partial(search, 100, 6000, "both"), goal=None),
    Case("stepwise backward, 2,000 x 200", partial(search, 2000, 200, "backward"), goal=None),
    Case("group_stats, 1e6 x 20", partial(statistics, 1_000_000, 20)),
]
