"""Plots, drawn and saved as PNG. The large ones have twenty groups."""

import io
from functools import partial

from benchmarks.harness import Case, R, Race, groups_frame
from pylda import lda, ldahist, pairs, partimat, plot, qda


def saved(draw):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    draw()
    pyplot.savefig(io.BytesIO(), format="png")
    pyplot.close()


def in_r(code, frame, setup="", needs="MASS"):
    return R(f"png(tempfile(), 800, 550); {code}; dev.off()", {"d": frame}, setup, needs)


def scores(n, groups):
    frame = groups_frame(n, 6, groups)
    fit = lda("g ~ .", frame)

    def scatter():
        from matplotlib import pyplot

        pyplot.scatter(*fit.predict().x.iloc[:, :2].to_numpy().T, c=frame.g.cat.codes, s=4)

    return Race(partial(saved, lambda: plot(fit)), {"matplotlib": partial(saved, scatter)})


def all_pairs(n, groups):
    frame = groups_frame(n, 4, groups)
    fit = lda("g ~ .", frame)
    return Race(partial(saved, lambda: pairs(fit)), {"MASS": in_r("pairs(fit)", frame, "fit <- lda(g ~ ., d)")})


def histograms(n, groups):
    frame = groups_frame(n, 1, groups)
    mass = in_r("par(mar = c(0, 0, 0, 0)); ldahist(d$x1, d$g)", frame)
    return Race(partial(saved, lambda: ldahist(frame.x1, frame.g)), {"MASS": mass})


def partitions(n, p, groups):
    frame = groups_frame(n, p, groups)
    klar = in_r("partimat(g ~ ., d, method = 'qda')", frame, needs="klaR")
    return Race(partial(saved, lambda: partimat(qda("g ~ .", frame))), {"klaR": klar})


CASES = [
    # A small plot's time is matplotlib's own, so it has no goal.
    Case("plot of scores, 150 rows", partial(scores, 150, 3), goal=None, quick=True),
    Case("plot of scores, 1e6 rows", partial(scores, 1_000_000, 20)),
    Case("pairs, 150 rows", partial(all_pairs, 150, 4), goal=None),
    Case("pairs, 3e4 rows", partial(all_pairs, 30_000, 20)),
    Case("ldahist, 150 rows", partial(histograms, 150, 3), goal=None),
    Case("ldahist, 1e6 rows", partial(histograms, 1_000_000, 20)),
    Case("partimat, 150 x 4", partial(partitions, 150, 4, 3), goal=None),
    Case("partimat, 2e5 x 2", partial(partitions, 200_000, 2, 20)),
]
