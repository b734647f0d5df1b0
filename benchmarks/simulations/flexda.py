"""How much surer than right `flexda` is, on new cases."""

from functools import partial

import numpy as np

from benchmarks.simulations import Simulation
from benchmarks.simulations.tuning import by_row, by_subject, cases, overconfidence
from pylda import flexda


def copied_noise(rng):
    x, groups = cases(rng, [24, 16], 6, 0)
    rows = np.repeat(np.arange(40), rng.integers(1, 6, 40))
    return overconfidence(flexda, x[rows], groups[rows], *cases(rng, [300, 200], 6, 0))


def with_gaps(fitted_share, rng):
    """A third of the new rows' values are missing, and this share of the fitted rows'."""

    def draw(n, share):
        x = rng.normal(size=(n, 5))
        groups = (3 * x[:, 0] * x[:, 1] + 3 * np.abs(x[:, 2]) + rng.logistic(size=n) > 3).astype(int)
        x[:, :4][rng.random((n, 4)) < share * 5 / 4] = np.nan
        return x, groups

    return overconfidence(flexda, *draw(150, fitted_share), *draw(400, 1 / 3), na_action="use")


DESIGNS = [
    ("flexda()", "8 and 5 rows of noise, 10 columns", partial(by_row, flexda, [8, 5], 10, 0), 200),
    ("flexda()", "30, 15 and 8 rows, 100 columns", partial(by_row, flexda, [30, 15, 8], 100, 2), 75),
    ("flexda()", "40 rows of noise, in up to 5 copies", copied_noise, 150),
    ("flexda(by=)", "11 and 7 subjects, 12 columns", partial(by_subject, flexda, [11, 7], 12, 1.5), 100),
    ('flexda(na_action="use")', "150 complete rows; new ones lack a third", partial(with_gaps, 0), 75),
]

SIMULATIONS = [Simulation(call, design, "overconfidence", 0.05, run, runs) for call, design, run, runs in DESIGNS]
