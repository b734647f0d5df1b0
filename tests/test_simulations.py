"""The first twenty-fifth of each simulation. It fails on a result that would be rare if the goal were met."""

import math

import numpy as np
import pytest
from scipy import stats

from benchmarks.simulations import Simulation, simulations

RARE = 0.01
SIMULATIONS = [simulation for module in simulations().values() for simulation in module]


def meets_goal(simulation):
    runs = max(simulation.runs // 25, 3)
    if simulation.figure == "overconfidence":
        found = simulation.outcomes(runs)
        return simulation.shortfall(found.mean()) <= min(stats.t.isf(RARE, runs - 1) * stats.sem(found), 0.15)
    # Count the outcomes that go against the goal, in enough runs that the count can be too high.
    allowed = simulation.goal if simulation.figure == "size" else 1 - simulation.goal
    runs = max(runs, math.floor(math.log(RARE, allowed)) + 1)
    found = simulation.outcomes(runs)
    return (found if simulation.figure == "size" else 1 - found).sum() <= stats.binom.isf(RARE, runs, allowed)


@pytest.mark.parametrize("simulation", SIMULATIONS, ids=lambda each: f"{each.call}, {each.design}: {each.figure}")
def test_goal(simulation):
    assert meets_goal(simulation)


@pytest.mark.parametrize(
    ("figure", "goal", "rate"),
    [("size", 0.08, 0.5), ("power", 0.5, 0), ("coverage", 0.92, 0.5), ("size", 0.08, np.nan)],
)
def test_a_bad_method_fails(figure, goal, rate):
    assert not meets_goal(Simulation("", "", figure, goal, lambda rng: np.floor(rng.random() + rate), 500))


def test_a_rule_that_is_too_sure_fails():
    assert not meets_goal(Simulation("", "", "overconfidence", 0.05, lambda rng: rng.normal(0.3, 0.05), 20))
