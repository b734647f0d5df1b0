"""Time the bare steps that no implementation on numpy and pandas avoids: python -m benchmarks.floors"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.spatial import KDTree
from tabulate import tabulate

from benchmarks.__main__ import duration
from benchmarks.harness import seconds

rng = np.random.default_rng(0)


def labelled_result():
    values, codes, rows = np.ones((150, 3)), np.zeros(150, np.int8), pd.RangeIndex(150)
    groups = pd.CategoricalDtype(["a", "b", "c"])
    return lambda: (
        pd.Series(pd.Categorical.from_codes(codes, dtype=groups), rows),
        pd.DataFrame(values, rows, groups.categories),
    )


def dense_products():
    x, a = rng.normal(size=(10_000, 200)), rng.normal(size=(200, 200))
    out = np.empty_like(x)
    return lambda: [np.matmul(x, a, out=out) for _ in range(100)]


def exponentials(*shape):
    x = rng.normal(size=shape)
    return lambda: np.exp(x)


def tree_query():
    points, queries = rng.normal(size=(30_000, 6)), rng.normal(size=(5000, 6))
    return lambda: KDTree(points).query(queries, 173, workers=-1)


def ranks():
    distances = rng.random((3, 300_000))
    return lambda: distances.argsort(kind="stable")


def empty_figure():
    figure = Figure(layout="constrained")
    figure.subplots()
    figure.draw_without_rendering()


FLOORS = {
    "A categorical Series and a DataFrame of 150 rows": labelled_result(),
    "Ten dense products of 1e5 x 200 by 200 x 200": dense_products(),
    "exp of 1e6 x 2, on one thread": exponentials(1_000_000, 2),
    "exp of 1e5 x 500, on one thread": exponentials(100_000, 500),
    "Copying 1e5 x 200": rng.normal(size=(100_000, 200)).copy,
    "Copying 1e6 x 20": rng.normal(size=(1_000_000, 20)).copy,
    "scipy's k-d tree: 173 neighbours of 5,000 in 30,000 x 6": tree_query(),
    "Three stable sorts of 3e5 distances": ranks(),
    "Laying out an empty matplotlib figure": empty_figure,
}

if __name__ == "__main__":
    print(tabulate([(name, duration(seconds(work))) for name, work in FLOORS.items()], ["Step", "Time"], "github"))
