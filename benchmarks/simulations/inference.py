"""The tests of `summary`, `box_m`, `normality` and `outliers`, and selection among noise."""

from functools import partial

import numpy as np

from benchmarks.simulations import Simulation
from pylda import box_m, lda, normality, outliers, qda, stepwise, summary


def draw(rng, sizes, p, gap=0.0):
    """Normal rows, of which those of the first group are moved by `gap` in the first column."""
    g = np.repeat(np.arange(len(sizes)), sizes)
    x = rng.normal(size=(len(g), p))
    x[g == 0, 0] += gap
    return x, g


def wilks(fit):
    return summary(fit).manova.p_value["Wilks"] < 0.05


def weighted(rng, gap):
    x, g = draw(rng, (12, 20, 40), 3, gap)
    return wilks(lda(x, g, weights=rng.lognormal(g, 1)))


def weighted_box(rng, gap):
    x, g = draw(rng, (25, 40, 60), 3)
    x[g == 0] *= 1 + gap
    return box_m(x, g, weights=rng.lognormal(g, 0.8)).p_value < 0.05


def subjects(rng, gap):
    centres, g = draw(rng, (5, 9), 3, gap)
    subject = np.repeat(np.arange(len(g)), rng.integers(2, 12, len(g)))
    return wilks(lda(centres[subject] + rng.normal(0, 0.5, (len(subject), 3)), g[subject], by=subject))


def uneven_subjects(rng, gap):
    """The rarer group's subjects have about 2 rows each, and the other's about 30."""
    centres, g = draw(rng, (5, 15), 3, gap)
    subject = np.repeat(np.arange(len(g)), 1 + rng.poisson(np.where(g, 29, 1)))
    return wilks(lda(centres[subject] + rng.normal(0, 2, (len(subject), 3)), g[subject], by=subject))


def unequal_covariances(rng, gap):
    x, g = draw(rng, (10, 40), 3, gap)
    x[g == 0] *= 3
    return summary(qda(x, g)).pairwise.p_value.iloc[0] < 0.05


def any_pair(rng, gap):
    return (summary(lda(*draw(rng, (6, 8, 10, 15, 20, 30), 4, gap))).pairwise.p_adjusted < 0.05).any()


def noise_entered(rng, gap):
    """Under a null, the share of 30 columns of noise that enter; otherwise whether the one marker does."""
    selected = stepwise(*draw(rng, (8, 14), 30, gap)).selected
    return 0 in selected if gap else len(selected) / 30


def kurtosis(rng, gap):
    x = rng.normal(size=(60, 10))
    x[:6] *= 1 + gap
    return normality(x).tests.p_value["kurtosis"] < 0.05


def flagged(rng, gap, robust):
    """The share of normal rows that are flagged, or of two that were moved by `gap`."""
    x = rng.normal(size=(25, 5))
    x[:2, 0] += gap
    found = outliers(x, 0.95, robust).outlier
    return found[:2].mean() if gap else found.mean()


def size_and_power(call, design, run, gap, power, runs=1000):
    return [
        Simulation(call, design, "size", 0.08, partial(run, gap=0), runs),
        Simulation(call, design, "power", power, partial(run, gap=gap), runs // 2),
    ]


SIMULATIONS = [
    *size_and_power("summary(fit).manova", "Lognormal weights; groups of 12, 20, 40", weighted, 2, 0.6),
    *size_and_power("summary(fit).manova", "5 and 9 subjects, with `by=`", subjects, 2.5, 0.7),
    *size_and_power("summary(fit).manova", "5 subjects of 2 rows, and 15 of 30", uneven_subjects, 4, 0.6, 500),
    *size_and_power("summary(fit).pairwise", "qda; 10 and 40 rows; spreads 3 to 1", unequal_covariances, 1.3, 0.6),
    *size_and_power("summary(fit).pairwise", "Any `p_adjusted`; six groups of 6 to 30", any_pair, 2.5, 0.7, 500),
    *size_and_power("box_m", "Lognormal weights; groups of 25, 40, 60", weighted_box, 1.2, 0.6),
    *size_and_power("stepwise", "Share entering of 30 columns; 22 rows", noise_entered, 2, 0.7, 500),
    *size_and_power("normality", "Kurtosis; 60 rows, 10 columns", kurtosis, 1, 0.6, 500),
    *size_and_power("outliers", "25 rows, 5 columns", partial(flagged, robust=False), 6, 0.5, 500),
    *size_and_power("outliers(robust=True)", "25 rows, 5 columns", partial(flagged, robust=True), 6, 0.5, 200),
]
