"""Error rates, permutation tests and confusion tables."""

from functools import partial

import numpy as np
from scipy import stats
from sklearn import metrics
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.inspection import permutation_importance
from sklearn.model_selection import (
    LeaveOneGroupOut,
    StratifiedKFold,
    StratifiedShuffleSplit,
    cross_val_predict,
    cross_val_score,
)

from benchmarks.cases.rules import arrays
from benchmarks.harness import Case, R, Race, groups_frame
from pylda import (
    admissible,
    bayes_rule,
    compare_rules,
    confusion,
    cross_validate,
    error_rate,
    importance,
    kernel_rule,
    lda,
    misclassification,
)
from pylda import permutation_test as shuffled

FASTEST = LinearDiscriminantAnalysis(solver="lsqr")


def small_permutations(CV):
    frame = groups_frame(80, 2, 5)
    fit = "lda(x, g, CV = TRUE)" if CV else "predict(lda(x, g), x)"
    loop = R(
        f"for (i in 1:100) {{ g <- sample(d$g); mean({fit}$class == g) }}",
        {"d": frame},
        setup="x <- as.matrix(d[1:2])",
        times=99.99,
    )
    return Race(
        lambda: shuffled(lda("g ~ .", frame), seed=0, method="loo" if CV else "resubstitution").p_value, {"MASS": loop}
    )


def large_permutations():
    x, groups = arrays(10**4, 20, 5)

    def loop():
        rng = np.random.default_rng(0)
        return [FASTEST.fit(x, labels).score(x, labels) for labels in map(rng.permutation, [groups] * 299)]

    return Race(lambda: shuffled(lda(x, groups), 299, seed=0, method="resubstitution").p_value, {"scikit-learn": loop})


def importances(n, p):
    x, groups = arrays(n, p, 5)

    def loop():
        for train, test in StratifiedKFold(10).split(x, groups):
            fit = FASTEST.fit(x[train], groups[train])
            permutation_importance(fit, x[test], groups[test], scoring="neg_log_loss", n_repeats=1)

    return Race(lambda: importance(lda(x, groups), seed=0), {"permutation_importance": loop})


def holdouts(n, p):
    x, groups = arrays(n, p, 5)
    peer = {
        "cross_val_score": lambda: cross_val_score(FASTEST, x, groups, cv=StratifiedShuffleSplit(100, train_size=0.75))
    }
    return Race(lambda: cross_validate(lda(x, groups), train=0.75, repeats=100, seed=0).error, peer)


def subjects(n, p):
    x, groups = arrays(n, p, 5)
    units = np.arange(n) % 100
    peer = {"cross_val_predict": lambda: cross_val_predict(FASTEST, x, groups, groups=units, cv=LeaveOneGroupOut())}
    return Race(lambda: lda(x, groups, by=units, CV=True).class_, peer)


def folds(n, p):
    x, groups = arrays(n, p, 5)
    peer = {"cross_val_score": lambda: cross_val_score(FASTEST, x, groups, cv=10)}
    return Race(lambda: error_rate(lda(x, groups), "kfold", seed=0).error, peer)


def bootstrap(n, p):
    x, groups = arrays(n, p, 5)

    def loop():
        drawn = np.random.default_rng(0).integers(n, size=(50, n))
        return [FASTEST.fit(x[rows], groups[rows]).predict(np.delete(x, rows, 0)) for rows in drawn]

    return Race(lambda: error_rate(lda(x, groups), ".632+", n=50, seed=0).error, {"scikit-learn": loop})


def kernel_left_out(n):
    x, groups = arrays(n, 5, 3)

    def loop():
        for i in range(n):
            others, labels = np.delete(x, i, 0), np.delete(groups, i)
            [stats.gaussian_kde(others[labels == k].T)(x[i]) for k in range(3)]

    return Race(lambda: error_rate(kernel_rule(x, groups)).error, {"gaussian_kde refits": loop})


def normals(groups, p, common):
    rng = np.random.default_rng(0)
    return {k: stats.multivariate_normal(rng.normal(size=p), 1 if common else 1 + k) for k in range(groups)}


def probabilities(groups, p, common):
    densities = normals(groups, p, common)

    def simulate():
        draws = [density.rvs(2**18, random_state=0) for density in densities.values()]
        return [np.bincount(np.argmax([d.logpdf(x) for d in densities.values()], axis=0)) for x in draws]

    return Race(lambda: misclassification(bayes_rule(densities, None), seed=0), {"simulation in scipy": simulate})


def comparisons(count):
    rules = {w: bayes_rule(normals(2, 1, False), [w, 1 - w]) for w in np.linspace(0.1, 0.9, count)}
    return Race(lambda: compare_rules(*rules.values()) if count == 2 else admissible(rules))


def agreement(n):
    frame = groups_frame(n, 2, 5)
    frame["h"] = lda("g ~ .", frame).class_
    true, allocated = frame.g.cat.codes.to_numpy(), frame.h.cat.codes.to_numpy()

    def ours():
        found = confusion(frame.g, frame.h)
        return found.table, found.accuracy_interval, found.kappa, found.by_class

    def theirs():
        each = metrics.confusion_matrix, metrics.cohen_kappa_score, metrics.precision_recall_fscore_support
        return [figures(true, allocated) for figures in each]

    caret = R("confusionMatrix(d$h, d$g)", {"d": frame[["g", "h"]]}, needs="caret")
    return Race(ours, {"scikit-learn": theirs, "caret": caret})


CASES = [
    Case("9,999 permutations, 80 x 2", partial(small_permutations, False), goal=100, quick=True),
    Case("9,999 leave-one-out permutations, 80 x 2", partial(small_permutations, True)),
    Case("299 permutations, 1e4 x 20", large_permutations, goal=10),
    Case("10-fold error rate, 150 x 4", partial(folds, 150, 4)),
    Case("10-fold error rate, 1e6 x 20", partial(folds, 10**6, 20), goal=10),
    Case("100 holdouts, 2,000 x 20", partial(holdouts, 2000, 20), goal=2),
    Case("leave-one-subject-out, 100 subjects, 1e4 x 20", partial(subjects, 10**4, 20), goal=2),
    Case("importance, 1e4 x 20", partial(importances, 10**4, 20), goal=2),
    Case(".632+ error rate, 150 x 4", partial(bootstrap, 150, 4)),
    Case(".632+ error rate, 1e5 x 20", partial(bootstrap, 10**5, 20)),
    Case("leave-one-out kernel_rule, 2,000 x 5", partial(kernel_left_out, 2000)),
    Case("misclassification, 3 groups, linear", partial(probabilities, 3, 4, True)),
    Case("misclassification, 6 groups, linear", partial(probabilities, 6, 10, True)),
    Case("misclassification, 3 groups, quadratic", partial(probabilities, 3, 4, False)),
    Case("compare_rules, one variable", partial(comparisons, 2)),
    Case("admissible, 50 rules", partial(comparisons, 50)),
    Case("confusion, 150", partial(agreement, 150)),
    Case("confusion, 1e6", partial(agreement, 10**6)),
]
