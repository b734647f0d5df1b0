"""Chunks, Dask, the scikit-learn adapters, and a whole script from start to exit."""

import subprocess
import sys
from collections import deque
from functools import partial

import dask.dataframe as dd
import pandas as pd
from sklearn.metrics import confusion_matrix

import pylda
from benchmarks.cases.models import SOLVERS, arrays, read_fit
from benchmarks.harness import Case, R, Race, groups_frame
from pylda.sklearn import LDAClassifier, QDAClassifier


def generated(rows):
    def chunks():
        return (groups_frame(200_000, 20, 5, seed) for seed in range(rows // 200_000))

    return Race(lambda: read_fit(pylda.lda("g ~ .", chunks())), {"producing the chunks": lambda: deque(chunks(), 0)})


def dask_fit():
    frame = dd.from_pandas(groups_frame(4_000_000, 20, 5), npartitions=16).persist()
    peers = {"compute, then sklearn": lambda: SOLVERS["lda"]["sklearn lsqr"]().fit(*arrays(frame.compute()))}
    return Race(lambda: read_fit(pylda.lda("g ~ .", frame)), peers)


def adapter(ours, model, *shape):
    x, y = arrays(groups_frame(*shape))
    peers = {name: lambda make=make: make().fit(x, y).predict(x) for name, make in SOLVERS[model].items()}
    return Race(lambda: ours().fit(x, y).predict(x), peers)


def counting(n, margins=False):
    true, predicted = (groups_frame(n, 1, 5, seed).g for seed in (0, 1))
    if margins:
        mass = R("addmargins(prop.table(table(d), 1))", {"d": pd.DataFrame({"a": true, "b": predicted})})
        peers = {"crosstab": lambda: pd.crosstab(true, predicted, margins=True, normalize="index"), "R": mass}
        return Race(lambda: pylda.addmargins(pylda.prop_table(pylda.table(true, predicted), 1)), peers)
    peers = {
        "crosstab": lambda: pd.crosstab(true, predicted),
        "sklearn": lambda: confusion_matrix(true.cat.codes, predicted.cat.codes),
        "R": R("table(d)", {"d": pd.DataFrame({"a": true, "b": predicted})}),
    }
    return Race(lambda: pylda.table(true, predicted), peers)


OUR_SCRIPT = """
from pylda import dataset, lda, predict, table
iris = dataset("iris")
fit = lda("Species ~ .", iris)
print(fit, table(iris.Species, predict(fit).class_))
"""
SKLEARN_SCRIPT = """
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import confusion_matrix
x, y = load_iris(return_X_y=True, as_frame=True)
fit = LinearDiscriminantAnalysis().fit(x, y)
print(fit.priors_, fit.means_, fit.scalings_, confusion_matrix(y, fit.predict(x)))
"""


def script():
    run = partial(subprocess.run, check=True, capture_output=True)
    return Race(
        partial(run, [sys.executable, "-c", OUR_SCRIPT]),
        {"sklearn": partial(run, [sys.executable, "-c", SKLEARN_SCRIPT])},
    )


CASES = [
    Case("iris script, from start to exit", script, quick=True),
    Case("generate and fit 5e6 x 20 in chunks", partial(generated, 5_000_000), 0.67),
    Case("generate and fit 5e7 x 20 in chunks", partial(generated, 50_000_000), 0.67),
    Case("fit a Dask frame, 4e6 x 20", dask_fit),
    Case("LDAClassifier fit and predict, 150 x 4", partial(adapter, LDAClassifier, "lda", 150, 4, 3)),
    Case("LDAClassifier fit and predict, 1e6 x 20", partial(adapter, LDAClassifier, "lda", 1_000_000, 20, 5)),
    Case("QDAClassifier fit and predict, 1e6 x 20", partial(adapter, QDAClassifier, "qda", 1_000_000, 20, 5)),
    Case("table, 150 rows", partial(counting, 150)),
    Case("table, 1e6 rows", partial(counting, 1_000_000)),
    Case("table, prop_table and addmargins, 1e6 rows", partial(counting, 1_000_000, margins=True)),
]
