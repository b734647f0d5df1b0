"""Plots of held-out scores, of hulls and of loadings, drawn and saved as PNG."""

from functools import partial

from benchmarks.cases.plots import saved
from benchmarks.harness import Case, Race, groups_frame
from pylda import lda, plot, plot_loadings


def held_out(n, p):
    frame = groups_frame(n, p, 4)
    fit = lda("g ~ .", frame, CV=True)

    def refits():
        from matplotlib import pyplot
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
        from sklearn.model_selection import StratifiedKFold

        x, codes = frame.drop(columns="g").to_numpy(), frame.g.cat.codes.to_numpy()
        for learnt, held in StratifiedKFold(10).split(x, codes):
            scores = LinearDiscriminantAnalysis(solver="eigen").fit(x[learnt], codes[learnt]).transform(x[held])
            pyplot.scatter(*scores[:, :2].T, c=codes[held], s=4)

    return Race(partial(saved, lambda: plot(fit)), {"sklearn and matplotlib": partial(saved, refits)})


def hulls(n, groups):
    frame = groups_frame(n, 6, groups)
    fit = lda("g ~ .", frame)

    def by_hand():
        from matplotlib import pyplot
        from scipy.spatial import ConvexHull

        for _, rows in fit.predict().x.iloc[:, :2].groupby(frame.g, observed=True):
            pyplot.fill(*rows.to_numpy()[ConvexHull(rows).vertices].T, alpha=0.2)

    return Race(partial(saved, lambda: plot(fit, hull=True, points=False)), {"scipy": partial(saved, by_hand)})


def loadings(n, p):
    fit = lda("g ~ .", groups_frame(n, p, 3), shrinkage=0.5)
    return Race(partial(saved, lambda: plot_loadings(fit)))


CASES = [
    Case("plot of held-out scores, 2e5 x 20", partial(held_out, 200_000, 20)),
    Case("plot of hulls, 1e6 rows", partial(hulls, 1_000_000, 5), goal=None),
    Case("plot of loadings, 100 x 5000", partial(loadings, 100, 5000), goal=None),
]
