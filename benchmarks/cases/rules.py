"""Known densities, and the rules beside lda and qda. A peer is the same job, written directly on scipy or sklearn."""

from functools import partial

import numpy as np
from scipy import optimize, special, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

from benchmarks.harness import Case, Race, groups_frame
from pylda import bayes_rule, cutpoint_rule, fisher_rule, kernel_rule, lr_rule, ml_rule


def arrays(n, p, groups):
    frame = groups_frame(n, p, groups)
    return frame.drop(columns="g").to_numpy(), frame.g.cat.codes.to_numpy()


def read(prediction):
    return prediction.class_, prediction.posterior


def known(n, p):
    x, prior = arrays(n, p, 3)[0], [0.2, 0.3, 0.5]
    densities = {k: stats.multivariate_normal(np.full(p, k), 1 + k) for k in range(3)}

    def direct():
        joint = np.array([density.logpdf(x) for density in densities.values()]).T + np.log(prior)
        return joint.argmax(axis=1), special.softmax(joint, axis=1)

    return Race(lambda: read(bayes_rule(densities, prior).predict(x)), {"scipy.stats": direct})


def cutpoints(n):
    x = arrays(n, 1, 2)[0]
    return Race(lambda: cutpoint_rule([-1, 1], ["a", "b", "c"]).predict(x).class_)


def regions():
    a, b = stats.gamma(2), stats.lognorm(1)

    def by_hand():
        brackets = [(0.001, 0.5), (0.5, 3), (3, 50)]
        return [optimize.brentq(lambda x: a.logpdf(x) - b.logpdf(x), *bracket) for bracket in brackets]

    return Race(lambda: ml_rule({"a": a, "b": b}).regions(), {"brentq, given the brackets": by_hand})


def kernel(n, p):
    x, groups = arrays(n, p, 3)

    def direct():
        densities = np.array([stats.gaussian_kde(x[groups == k].T)(x.T) for k in range(3)])
        return densities.argmax(axis=0), densities / densities.sum(axis=0)

    return Race(lambda: read(kernel_rule(x, groups, "scott").predict(x)), {"gaussian_kde": direct})


def tuned_kernel(n, p):
    x, groups = arrays(n, p, 3)
    fold = np.arange(n) % 10

    def loss(factor):
        found = np.empty((n, 3))
        for number, k in np.ndindex(10, 3):
            estimate = stats.gaussian_kde(x[(groups == k) & (fold != number)].T, factor)
            found[fold == number, k] = estimate(x[fold == number].T)
        return -np.log(found[np.arange(n), groups] / found.sum(axis=1)).mean()

    factors = (n / 3) ** (-1 / (p + 4)) * np.geomspace(0.25, 4, 9)
    return Race(lambda: kernel_rule(x, groups), {"gaussian_kde in folds": lambda: min(factors, key=loss)})


def normal(make, peer, n, p):
    x, groups = arrays(n, p, 5)
    return Race(
        lambda: read(make(x, groups).predict(x)),
        {"scikit-learn's nearest": lambda: peer.fit(x, groups).predict_proba(x)},
    )


NORMAL = {
    "fisher_rule": (fisher_rule, LinearDiscriminantAnalysis(solver="eigen")),
    "lr_rule": (lr_rule, LinearDiscriminantAnalysis(solver="lsqr")),
    "lr_rule, separate": (partial(lr_rule, covariance="separate"), QuadraticDiscriminantAnalysis()),
}

CASES = [
    Case("bayes_rule and predict, 150 x 4", partial(known, 150, 4)),
    Case("bayes_rule and predict, 1e6 x 10", partial(known, 10**6, 10)),
    Case("cutpoint_rule and predict, 1e6", partial(cutpoints, 10**6)),
    Case("ml_rule and regions, gamma and lognormal", regions, goal=None),
    Case("kernel_rule(bandwidth='scott') and predict, 150 x 4", partial(kernel, 150, 4)),
    Case("kernel_rule(bandwidth='scott') and predict, 1e4 x 1", partial(kernel, 10**4, 1)),
    Case("kernel_rule(bandwidth='scott') and predict, 1e4 x 5", partial(kernel, 10**4, 5), quick=True),
    Case("kernel_rule, tuned, 1,000 x 5", partial(tuned_kernel, 1000, 5)),
    *(
        Case(f"{name} and predict, {size}", partial(normal, *pair, n, p))
        for name, pair in NORMAL.items()
        for size, n, p in [("150 x 4", 150, 4), ("1e6 x 20", 10**6, 20)]
    ),
]
