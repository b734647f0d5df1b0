"""flexda's fit and prediction, beside a random forest's on all cores."""

from functools import partial

from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

import pylda
from benchmarks.harness import Case, Race


def fit_and_predict(n, p):
    """Three groups of two clusters each, and a quarter as many new rows as fitted ones."""
    x, y = make_classification(n + n // 4, p, n_informative=min(8, p - 2), n_classes=3, random_state=0)
    x, y, new = x[:n], y[:n], x[n:]
    forest = RandomForestClassifier(200, n_jobs=-1, random_state=0)
    return Race(
        lambda: pylda.flexda(x, y).predict(new).posterior,
        {"sklearn forest of 200 trees": lambda: forest.fit(x, y).predict_proba(new)},
    )


CASES = [
    Case(f"flexda, fit and predict, {n:,} x {p}", partial(fit_and_predict, n, p), quick=n == 1000)
    for n, p in [(200, 20), (1000, 20), (5000, 8), (50_000, 20)]
]
