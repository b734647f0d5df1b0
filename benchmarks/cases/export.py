"""The estimators beside scikit-learn's own, saving beside a pickle, and SQL beside fetching the rows to predict."""

import pickle
import sqlite3
import tempfile
from functools import partial
from pathlib import Path

import duckdb
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

from benchmarks.harness import Case, Race, groups_frame
from pylda import lda, load, scoring_sql
from pylda.sklearn import LDAClassifier, QDAClassifier

PAIRS = {
    "LDAClassifier": (LDAClassifier, partial(LinearDiscriminantAnalysis, solver="lsqr")),
    "QDAClassifier": (QDAClassifier, QuadraticDiscriminantAnalysis),
}


def estimator(name, call, n, p, groups):
    frame = groups_frame(n, p, groups)
    x, y = frame.drop(columns="g").to_numpy(), frame.g.cat.codes.to_numpy()
    ours, theirs = (
        partial(getattr(kind().fit(x, y), call), *((x, y) if call == "fit" else (x,))) for kind in PAIRS[name]
    )
    return Race(ours, {"sklearn": theirs})


def saving(n, p):
    fit, folder = lda("g ~ .", groups_frame(n, p, 3)), tempfile.TemporaryDirectory()

    def as_json():
        fit.save(path := Path(folder.name, "fit.json"))
        return load(path)

    def as_pickle():
        (path := Path(folder.name, "fit.pickle")).write_bytes(pickle.dumps(fit))
        return pickle.loads(path.read_bytes())

    return Race(as_json, {"pickle, with the rows": as_pickle})


def scoring(engine, n, p):
    frame = groups_frame(n, p, 3)
    fit, rows = lda("g ~ .", frame), frame.drop(columns="g")
    if engine == "SQLite":
        rows.to_sql("t", database := sqlite3.connect(":memory:"), index=False)
        fetch = partial(pd.read_sql, "SELECT * FROM t", database)
    else:
        (database := duckdb.connect()).from_df(rows).create("t")
        fetch = lambda: database.execute("SELECT * FROM t").df()  # noqa: E731
    return Race(
        lambda: database.execute(f"SELECT class, count(*) FROM ({scoring_sql(fit, 't')}) GROUP BY class").fetchall(),
        {"fetch, then predict": lambda: fit.predict(fetch()).class_.value_counts()},
    )


CASES = [
    *(
        Case(f"{name}.{call}, 1e6 x 20, {groups} groups", partial(estimator, name, call, 10**6, 20, groups))
        for name, groups in [("LDAClassifier", 2), ("LDAClassifier", 5), ("QDAClassifier", 5)]
        for call in ("fit", "predict", "predict_proba")
    ),
    *(
        Case(f"LDAClassifier.{call}, 2e5 x 50, 2 groups", partial(estimator, "LDAClassifier", call, 200_000, 50, 2))
        for call in ("predict", "predict_proba")
    ),
    Case("save and load an lda of 1e6 x 20", partial(saving, 10**6, 20), goal=None),
    *(
        Case(f"scoring_sql on {name}, 1e5 x 20", partial(scoring, name, 10**5, 20), goal=None)
        for name in ("SQLite", "DuckDB")
    ),
]
