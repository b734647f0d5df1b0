"""Permutation tests, intervals for coefficients, and importance. Each design takes the `gap` between the groups."""

from functools import partial

import numpy as np

from benchmarks.simulations import Simulation
from pylda import confint, importance, lda, permutation_test


def rows(rng, sizes, p, gap):
    g = np.repeat(np.arange(len(sizes)), sizes)
    x = rng.normal(size=(len(g), p))
    x[:, 0] += gap * g
    return x, g


def subjects(rng, sizes, gap):
    x, g = rows(rng, sizes, 3, gap)
    unit = np.repeat(np.arange(len(g)), rng.integers(2, 12, len(g)))
    return x[unit] + rng.normal(0, 0.4, (len(unit), 3)), g[unit], unit


def rare_group(rng, gap):
    return lda(*rows(rng, (90, 8), 3, gap))


def stray_label(rng, gap):
    x, g, unit = subjects(rng, (8, 5), gap)
    g[0] = 1
    return lda(x, g, by=unit)


def crossed(rng, gap):
    """Each subject's two conditions differ in a direction of its own, besides the gap."""
    cell = np.repeat(np.arange(18), rng.integers(2, 10, 18))
    x = rng.normal(size=(18, 3))[cell] + rng.normal(0, 0.6, (len(cell), 3))
    x[:, 0] += gap * (cell % 2)
    return lda(x, cell % 2, by=cell // 2)


def oversampled(rng, gap):
    x, g = rows(rng, (36, 12), 6, gap)
    drawn = np.append(np.arange(48), rng.integers(36, 48, 24))
    return lda(x[drawn], g[drawn])


def selected(rng, gap):
    return lda(*rows(rng, (18, 10), 12, gap), select=2)


def shrunk(rng, gap):
    """It is refitted for each shuffle, so that the default test stops early."""
    return lda(*rows(rng, (14, 7), 3, gap), shrinkage=0.3)


def rejects(design, gap, n, rng):
    return permutation_test(design(rng, gap), n, rng).p_value <= 0.05


def second_axis_has_intervals(gap, rng):
    x, g = rows(rng, (20, 12, 8), 4, 2)
    x[:, 1] += gap * (g == 1)
    return "LD2" not in confint(lda(x, g), n=2, seed=rng).withheld


def coefficients_covered(rng):
    x, g, unit = subjects(rng, (18, 10), 3)
    found = confint(lda(x, g, by=unit), n=50, seed=rng)
    true = np.array([[np.sign(found.estimate.LD1[0]) / np.hypot(1, 0.4)], [0], [0]])
    return ((found.lower < true) & (true < found.upper)).to_numpy().mean()


def stands_out(gap, rng):
    """Whether the second column, beside a first that matters, is 1.96 standard errors above 0."""
    x, g = rows(rng, (40, 20), 4, 1.5)
    x[:, 1] += gap * g
    found = importance(lda(x, g), rng).loc[1]
    return found.importance > 1.96 * found.standard_error


def importance_covered(by_subject, rng):
    """Whether 1.96 standard errors reach the fitted rule's importance for very many new rows."""
    x, g, *unit = subjects(rng, (10, 6), 1.5) if by_subject else rows(rng, (40, 20), 3, 1.5)
    fit, (x, g) = lda(x, g, by=unit[0] if unit else None), rows(rng, np.bincount(g) * 6000 // len(g), 3, 1.5)
    x += rng.normal(0, 0.4 * by_subject, x.shape)
    found = importance(fit, rng).loc[0]
    before, after = (
        -np.log(fit.predict(new).posterior.to_numpy()[np.arange(len(g)), g]).mean()
        for new in (x, np.c_[rng.permutation(x[:, 0]), x[:, 1:]])
    )
    return abs(found.importance - (after - before)) < 1.96 * found.standard_error


def size_and_power(call, design, run, gap, power, runs):
    return [
        Simulation(call, design, "size", 0.08, partial(run, 0), runs),
        Simulation(call, design, "power", power, partial(run, gap), runs // 4),
    ]


def permutations(text, design, gap, power, runs, n=99):
    return size_and_power("permutation_test", text, lambda gap, rng: rejects(design, gap, n, rng), gap, power, runs)


SIMULATIONS = [
    *permutations("90 and 8 rows", rare_group, 1.2, 0.5, 600),
    *permutations("8 and 5 subjects, one stray label", stray_label, 2.5, 0.65, 400),
    *permutations("9 subjects in both groups", crossed, 2, 0.65, 400),
    *permutations("36 rows, and 12 copied to 36", oversampled, 1.5, 0.45, 400),
    *permutations("18 and 10 rows, 2 of 12 columns selected", selected, 2, 0.5, 160, n=19),
    *permutations("14 and 7 rows, shrunk; stopping early", shrunk, 2, 0.7, 200, n=None),
    *size_and_power("confint", "second axis; 20, 12 and 8 rows", second_axis_has_intervals, 1.5, 0.85, 600),
    Simulation("confint", "18 and 10 subjects", "coverage", 0.92, coefficients_covered, 160),
    *size_and_power("importance", "40 and 20 rows; 1.96 standard errors", stands_out, 2, 0.9, 160),
    Simulation("importance", "40 and 20 rows", "coverage", 0.92, partial(importance_covered, False), 200),
    Simulation("importance", "10 and 6 subjects", "coverage", 0.92, partial(importance_covered, True), 300),
]
