"""How much surer than right the rules that tune themselves are, on new cases."""

from functools import partial

import numpy as np

from benchmarks.simulations import Simulation
from pylda import PyldaError, kernel_rule, knn_rule, lda, rda

NEW = 20  # times as many new cases as fitted ones


def overconfidence(make, x, groups, new, true, **options):
    try:
        posterior = make(x, groups, **options).predict(new).posterior.to_numpy()
    except PyldaError:  # nothing was selected, so nothing is claimed
        return 0.0
    return posterior.max(axis=1).mean() - np.mean(posterior.argmax(axis=1) == true)


def cases(rng, sizes, p, gap):
    """Neighbouring groups lie `gap` apart, along the first two columns."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    x = rng.normal(size=(len(groups), p))
    x[:, :2] += gap * groups[:, None] / 2**0.5
    return x, groups


def by_row(make, sizes, p, gap, rng):
    return overconfidence(make, *cases(rng, sizes, p, gap), *cases(rng, np.multiply(sizes, NEW), p, gap))


def by_subject(make, sizes, p, gap, rng):
    centres, groups = cases(rng, sizes, p, gap)
    subject = np.repeat(np.arange(len(groups)), rng.integers(3, 10, len(groups)))
    new, true = cases(rng, np.multiply(sizes, NEW), p, gap)
    x, new = (each + rng.normal(0, 0.5, each.shape) for each in (centres[subject], new))
    return overconfidence(make, x, groups[subject], new, true, by=subject)


def oversampled(rng):
    x, groups = cases(rng, [36, 12], 30, 1.5)
    rows = np.repeat(np.arange(48), np.where(groups, 3, 1))
    return overconfidence(rda, x[rows], groups[rows], *cases(rng, [400, 400], 30, 1.5))


SELECTING = partial(lda, select=3)
DESIGNS = [
    ("rda()", "8 and 5 rows of noise, 10 columns", partial(by_row, rda, [8, 5], 10, 0), 400),
    ("rda()", "30, 15 and 8 rows, 100 columns", partial(by_row, rda, [30, 15, 8], 100, 2), 200),
    ("rda()", "36 rows, and 12 repeated thrice", oversampled, 200),
    ("rda(by=)", "11 and 7 subjects, 12 columns", partial(by_subject, rda, [11, 7], 12, 1.5), 150),
    ("lda(select=5)", "25 and 15 rows, 300 columns", partial(by_row, partial(lda, select=5), [25, 15], 300, 1.5), 150),
    ("lda(select=3, by=)", "9 and 9 subjects, 40 columns", partial(by_subject, SELECTING, [9, 9], 40, 1.5), 150),
    ("lda(select=3, by=)", "11 and 7 subjects, 12 columns", partial(by_subject, SELECTING, [11, 7], 12, 1.5), 150),
    ("knn_rule(by=)", "11 and 7 subjects, 4 columns", partial(by_subject, knn_rule, [11, 7], 4, 1.5), 150),
    ("kernel_rule()", "30 and 18 rows, 8 columns", partial(by_row, kernel_rule, [30, 18], 8, 1.5), 200),
    ("kernel_rule(by=)", "11 and 7 subjects, 4 columns", partial(by_subject, kernel_rule, [11, 7], 4, 1.5), 150),
]

SIMULATIONS = [Simulation(call, design, "overconfidence", 0.05, run, runs) for call, design, run, runs in DESIGNS]
