"""Cross-validation, ROC curves, calibration, composition, intervals, and permutations of a qda or by unit."""

from functools import partial

import numpy as np
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GroupKFold, cross_val_predict

from benchmarks.cases.rules import arrays
from benchmarks.harness import Case, R, Race, groups_frame
from pylda import calibration, composition, confint, cross_validate, lda, permutation_test, qda, roc

FASTEST = LinearDiscriminantAnalysis(solver="lsqr")


def folds(n, p, unit=None):
    x, groups = arrays(n, p, 5)
    by, splitter = (None, 10) if unit is None else (np.arange(n) // unit, GroupKFold(10))

    def ours():
        found = cross_validate(lda(x, groups), by=by, seed=0)
        return found.class_, found.posterior, found.error, found.log_loss

    theirs = partial(cross_val_predict, FASTEST, x, groups, groups=by, cv=splitter, method="predict_proba")
    return Race(ours, {"cross_val_predict": theirs})


def scores(n):
    rng = np.random.default_rng(0)
    stated = rng.random(n)
    return rng.random(n) < stated, stated


def curve(n):
    true, stated = scores(n)

    def ours():
        found = roc(true, stated)
        return found.auc, found.auc_interval, found.curve, found.best

    return Race(ours, {"roc_curve": partial(metrics.roc_curve, true, stated)})


def hand_and_till(n):
    fit = lda(*arrays(n, 5, 5))
    true, posterior = fit.grouping.cat.codes.to_numpy(), fit.posterior.to_numpy()
    theirs = partial(metrics.roc_auc_score, true, posterior, multi_class="ovo")
    return Race(lambda: roc(true, posterior).auc_interval, {"roc_auc_score": theirs})


def calibrated(n):
    true, stated = scores(n)
    each = partial(calibration_curve, n_bins=10), metrics.log_loss, metrics.brier_score_loss
    return Race(lambda: calibration(true, stated), {"scikit-learn": lambda: [figure(true, stated) for figure in each]})


def shares(n, mixed, p):
    x, groups = arrays(n + mixed, p, 4)
    rng = np.random.default_rng(0)

    def theirs():
        """A refit and EM for each of the resamples."""
        for _ in range(199):
            rows, cases = rng.integers(n, size=n), n + rng.integers(mixed, size=mixed)
            fit = LinearDiscriminantAnalysis(solver="lsqr", priors=[0.25] * 4).fit(x[rows], groups[rows])
            likelihoods, found, before = fit.predict_proba(x[cases]), np.full(4, 0.25), 0
            while np.abs(found - before).max() > 1e-5:
                before, found = found, found * (1 / (likelihoods @ found) @ likelihoods) / mixed

    return Race(lambda: composition(lda(x[:n], groups[:n]), x[n:], n=199, seed=0), {"scikit-learn and EM": theirs})


def quadratic_permutations(n, p, count, CV=False):
    frame = groups_frame(n, p, 3)
    fit = "qda(x, g, CV = TRUE)" if CV else "predict(qda(x, g), x)"
    code = f"for (i in 1:10) {{ g <- sample(d$g); mean({fit}$class == g) }}"
    loop = R(code, {"d": frame}, setup=f"x <- as.matrix(d[1:{p}])", times=count / 10)
    return Race(lambda: permutation_test(qda("g ~ .", frame, CV=CV), count, seed=0).p_value, {"MASS": loop})


def unit_permutations():
    frame = groups_frame(400, 5, 2).sort_values("g").assign(subject=np.arange(400) // 20)
    code = """g <- sample(d$g[20 * 1:20])[d$subject + 1]
    for (s in 0:19) { out <- d$subject == s; predict(lda(x[!out, ], g[!out]), x[out, ])$class }"""
    loop = R(code, {"d": frame}, setup="x <- as.matrix(d[1:5])", times=999)
    fit = lda("g ~ . - subject", frame, CV=True)
    return Race(lambda: permutation_test(fit, 999, seed=0, by="subject").p_value, {"MASS": loop})


def intervals(n, p):
    frame = groups_frame(n, p, 3)
    code = "for (i in 1:20) { r <- sample(nrow(x), replace = TRUE); lda(x[r, ], d$g[r])$scaling }"
    loop = R(code, {"d": frame}, setup=f"x <- as.matrix(d[1:{p}])", times=999 / 20)
    return Race(lambda: confint(lda("g ~ .", frame), seed=0), {"MASS": loop})


CASES = [
    Case("cross_validate, 150 x 4", partial(folds, 150, 4)),
    Case("cross_validate, 1e6 x 20", partial(folds, 10**6, 20), goal=10),
    Case("cross_validate by unit, 1e6 x 20", partial(folds, 10**6, 20, 50), goal=10),
    Case("roc, 1e6", partial(curve, 10**6)),
    Case("Hand and Till's area, 1e5 x 5", partial(hand_and_till, 10**5)),
    Case("calibration, 1e6", partial(calibrated, 10**6)),
    Case("composition of 500 cases, from 300 x 10", partial(shares, 300, 500, 10)),
    Case("composition of 2e4 cases, from 1e4 x 20", partial(shares, 10**4, 2 * 10**4, 20)),
    Case("9,999 permutations of a qda, 150 x 4", partial(quadratic_permutations, 150, 4, 9999), goal=10),
    Case(
        "999 leave-one-out permutations of a qda, 1,000 x 10",
        partial(quadratic_permutations, 1000, 10, 999, True),
        goal=10,
    ),
    Case("299 permutations of a qda, 1e4 x 20", partial(quadratic_permutations, 10**4, 20, 299), goal=10),
    Case("999 permutations of a qda, 1,000 x 50", partial(quadratic_permutations, 1000, 50, 999), goal=10),
    Case("999 permutations by subject, each left out, 400 x 5", unit_permutations, goal=10),
    Case("confint, 150 x 4", partial(intervals, 150, 4)),
    Case("confint, 1e4 x 20", partial(intervals, 10**4, 20)),
]
