"""Typicality, and the posteriors of rows with gaps."""

from functools import partial

import numpy as np

from benchmarks.simulations import Simulation
from pylda import lda, rda

FITTED, NEW = np.repeat([0, 1], [12, 30]), np.repeat([0, 1], 50)


def rows(rng, g, p, tails=np.inf, gaps=0.0):
    x = rng.normal(size=(len(g), p)) + rng.normal(size=(len(g), 1))
    x /= 1 if tails == np.inf else np.sqrt(rng.chisquare(tails, (len(g), 1)) / tails)
    x[:, :2] += 1.5 * g[:, None]
    x[:, 1:][rng.random((len(g), p - 1)) < gaps] = np.nan
    return x


def turned_away(rule, draw, rng, outsider=0.0):
    """The share of new members, or of outsiders, whose typicality for their group is under 0.05."""
    new = draw(rng, NEW)
    new[:, ::2] += outsider
    return (rule(draw(rng, FITTED), FITTED).typicality(new).to_numpy()[np.arange(len(NEW)), NEW] < 0.05).mean()


TYPICALITY = [
    ("lda().typicality", "12 and 30 normal rows x 4", lda, partial(rows, p=4), 0.7),
    ("rda().typicality", "12 and 30 long-tailed rows x 60", rda, partial(rows, p=60, tails=5), 0.4),
    (
        'lda(na_action="use").typicality',
        "12 and 30 rows x 4, 30% gaps",
        partial(lda, na_action="use"),
        partial(rows, p=4, gaps=0.3),
        0.5,
    ),
]
SIMULATIONS = [
    Simulation(call, design, figure, goal, partial(turned_away, rule, draw, outsider=outsider), 100)
    for call, design, rule, draw, power in TYPICALITY
    for figure, goal, outsider in [("size", 0.08, 0.0), ("power", power, 4.0)]
]
