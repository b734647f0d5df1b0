"""Confusion tables, ROC curves, calibration and composition. A held-out figure's truth is the fit's on new rows."""

from functools import partial

import numpy as np
from scipy.special import expit, ndtr

from benchmarks.simulations import Simulation
from pylda import calibration, composition, confusion, lda, roc


def draw(rng, groups, p, gap):
    """Standard normal rows, whose first column rises by `gap` from each group to the next."""
    return rng.normal(size=(len(groups), p)) + gap * np.outer(groups, np.eye(p)[0])


def fitted(rng, gap, sizes=(14, 22), p=6):
    groups = np.arange(len(sizes)).repeat(sizes)
    return lda(draw(rng, groups, p, gap), groups)


def fitted_by_subject(rng, gap):
    """Twelve subjects with from two to dozens of rows each, which differ far less than the subjects do."""
    groups = np.repeat([0, 1], [5, 7])
    subject = np.arange(12).repeat(np.ceil(rng.lognormal(1.5, 0.8, 12)).astype(int) + 1)
    x = 0.9 * draw(rng, groups, 3, gap / 0.9)[subject] + rng.normal(0, 0.19**0.5, (len(subject), 3))
    return lda(x, groups[subject], by=subject)


def oversampled(rng, gap):
    groups, rows = np.repeat([0, 1], [36, 12]), np.append(np.arange(48), rng.integers(36, 48, 24))
    return lda(draw(rng, groups, 12, gap)[rows], groups[rows])


def finds_skill(make, gap, rng):
    return confusion(make(rng, gap)).p_value < 0.05


def direction(fit):
    """The unit vector along which the odds of the second group rise, and where on it the allocation changes."""
    p = fit.means.shape[1]
    posterior = fit.predict(np.vstack([np.zeros(p), 1e-3 * np.eye(p)])).posterior.to_numpy()
    log_odds = np.log(posterior[:, 1] / posterior[:, 0])
    slope = 1e3 * (log_odds[1:] - log_odds[0])
    return slope / np.linalg.norm(slope), -log_odds[0] / np.linalg.norm(slope)


def covers_accuracy(make, gap, rng):
    axis, cut = direction(fit := make(rng, gap))
    lower, upper = confusion(fit).accuracy_interval
    return lower <= fit.prior @ ndtr([cut, gap * axis[0] - cut]) <= upper


def covers_area(make, gap, rng):
    axis, _ = direction(fit := make(rng, gap))
    lower, upper = roc(fit).auc_interval
    return lower <= ndtr(gap * axis[0] / 2**0.5) <= upper


def covers_area_of_a_score(rng):
    groups = np.repeat([0, 1], [90, 7])
    lower, upper = roc(groups, draw(rng, groups, 1, 2.2)[:, 0]).auc_interval
    return lower <= ndtr(2.2 / 2**0.5) <= upper


def covers_stated(rng):
    groups = np.repeat([0, 1], [120, 60])
    stated = expit(1.5 * draw(rng, groups, 1, 1.5)[:, 0] - 1.5**2 / 2 + np.log(0.03 / 0.97))
    table = calibration(groups, stated, prior=[0.97, 0.03], bins=[0, 0.01, 0.03, 0.1, 1]).table
    return table.stated.between(table.lower, table.upper).mean()


def covers_share(share, rng):
    mixed = draw(rng, (rng.random(300) < share).astype(int), 4, 2.5)
    found = composition(fitted(rng, 2.5, (30, 18), 4), mixed, n=100, seed=rng)
    return found.lower[1] <= share <= found.upper[1]


ROWS, SUBJECTS, COPIES = "groups of 14 and 22, 6 columns", "12 unequal subjects", "36 rows, and 12 copied to 36"
SIMULATIONS = [
    Simulation("confusion(fit).p_value", ROWS, "size", 0.08, partial(finds_skill, fitted, 0), 1000),
    Simulation("confusion(fit).p_value", ROWS, "power", 0.8, partial(finds_skill, fitted, 2.5), 300),
    Simulation("confusion(fit).p_value", SUBJECTS, "size", 0.08, partial(finds_skill, fitted_by_subject, 0), 400),
    Simulation("confusion(fit).p_value", SUBJECTS, "power", 0.7, partial(finds_skill, fitted_by_subject, 4), 200),
    Simulation("confusion(fit).p_value", COPIES, "size", 0.08, partial(finds_skill, oversampled, 0), 200),
    Simulation("confusion(fit).p_value", COPIES, "power", 0.7, partial(finds_skill, oversampled, 3.5), 100),
    Simulation("confusion(fit).accuracy_interval", ROWS, "coverage", 0.92, partial(covers_accuracy, fitted, 1.5), 500),
    Simulation(
        "confusion(fit).accuracy_interval",
        SUBJECTS,
        "coverage",
        0.92,
        partial(covers_accuracy, fitted_by_subject, 1.5),
        400,
    ),
    Simulation("roc(fit).auc_interval", ROWS, "coverage", 0.92, partial(covers_area, fitted, 1.5), 500),
    Simulation("roc(fit).auc_interval", SUBJECTS, "coverage", 0.92, partial(covers_area, fitted_by_subject, 1.5), 400),
    Simulation("roc(true, score).auc_interval", "groups of 90 and 7", "coverage", 0.92, covers_area_of_a_score, 1000),
    Simulation(
        "calibration(prior=)", "3% of the population, a third of the rows", "coverage", 0.92, covers_stated, 400
    ),
    Simulation("composition", "a share of 0, from 48 fitted rows", "coverage", 0.9, partial(covers_share, 0), 200),
    Simulation("composition", "a share of 0.1, from 48 fitted rows", "coverage", 0.9, partial(covers_share, 0.1), 200),
]
