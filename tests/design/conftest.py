import numpy as np
import pandas as pd
import pytest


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
