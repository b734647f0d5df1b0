import numpy as np
import pandas as pd
import pytest

import pylda


@pytest.fixture
def iris():
    return pylda.dataset("iris")


@pytest.fixture
def groups():
    """Make a matrix and its labels: correlated normal groups of the given sizes, in random order."""

    def make(sizes, p, seed=0, apart=1.0):
        rng = np.random.default_rng(seed)
        g = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
        mixing = np.eye(p) + rng.normal(0, 0.3, (p, p))
        x = rng.normal(size=(len(g), p)) @ mixing + rng.normal(0, apart, (len(sizes), p))[g]
        return x, g

    return make


@pytest.fixture
def flowers(iris):
    """iris as a matrix and labels."""
    return iris.drop(columns="Species").to_numpy(copy=True), pd.Series(iris.Species)


@pytest.fixture
def d():
    rng = np.random.default_rng(3)
    return pd.DataFrame(
        {
            "y": np.repeat(["p", "q", "r"], 10),
            "x": rng.uniform(1, 9, 30).round(2),
            "z": rng.normal(size=30).round(2),
            "k": np.tile([1, 2, 3, 4, 5], 6),
            "f": np.tile(["c", "B", "a"], 10),
        }
    )
