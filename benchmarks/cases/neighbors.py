"""Distances, nearest neighbours and the bootstrap."""

import importlib.util
import math

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

import pylda
from benchmarks.harness import Case, R, Race, groups_frame


def numbers(n, p):
    return groups_frame(n, p, 2).drop(columns="g")


def whitened(x, *others):
    pca = PCA(whiten=True).fit(x)
    return [np.ascontiguousarray(pca.transform(rows)) for rows in (x, *others)]


def mahalanobis(n, p, given):
    frame = numbers(n, p)
    x = np.ascontiguousarray(frame)
    center, cov = x.mean(axis=0), np.cov(x.T)

    def scipy():
        m, s = (center, cov) if given else (x.mean(axis=0), np.cov(x.T))
        return cdist(x, m[None], "mahalanobis", VI=np.linalg.inv(s)) ** 2

    code = "mahalanobis(x, m, s)" if given else "mahalanobis(x, colMeans(x), cov(x))"
    r = R(code, {"d": frame}, "x <- as.matrix(d); m <- colMeans(x); s <- cov(x)")
    return Race(lambda: pylda.mahalanobis(x, *[center, cov] * given), {"scipy": scipy, "R": r})


def whiten(n, p):
    x = numbers(n, p)
    return Race(lambda: pylda.whiten(x), {"scikit-learn": lambda: PCA(whiten=True).fit_transform(x)})


def from_fit(n, p, job):
    frame = groups_frame(n, p, 5)
    fit, x = pylda.lda("g ~ .", frame), frame.drop(columns="g")
    inverse = np.linalg.inv((x - x.groupby(frame.g, observed=True).transform("mean")).cov())

    def scipy():
        rows = fit.means if job == "groups" else x
        found = pd.DataFrame(cdist(rows, fit.means, "mahalanobis", VI=inverse), rows.index, fit.means.index)
        return found.assign(true=frame.g, allocated=found.idxmin(axis=1)) if job == "table" else found

    ours = {
        "rows": lambda: fit.distances(frame),
        "groups": fit.group_distances,
        "table": lambda: pylda.allocation_table(fit, frame).table,
    }
    return Race(ours[job], {"scipy": scipy})


def search(n, p, queries, k, slow_peer=False):
    rows = numbers(n + queries, p)
    x, query = rows[:n], rows[n:]
    z, z_query = whitened(x, query)
    count = k or math.isqrt(n)

    def by_mahalanobis():
        options = {"metric": "mahalanobis", "metric_params": {"VI": np.linalg.inv(x.cov())}}
        return NearestNeighbors(n_neighbors=count, **options).fit(x).kneighbors(query)

    def by_euclid():
        return NearestNeighbors(n_neighbors=count).fit(z).kneighbors(z_query)

    peers = {"scikit-learn Mahalanobis": by_mahalanobis} if slow_peer else {"scikit-learn, whitened": by_euclid}
    return Race(lambda: pylda.nearest_neighbors(x, query, k), peers)


def compare(n, p):
    x = numbers(n, p)

    def scipy():
        options = {"euclidean": {}, "seuclidean": {"V": x.var()}, "mahalanobis": {"VI": np.linalg.inv(x.cov())}}
        found = {name: cdist(x, x[:1], name, **given)[:, 0] for name, given in options.items()}
        return pd.DataFrame(found | {f"{name}_rank": rankdata(values, "ordinal") for name, values in found.items()})

    return Race(lambda: pylda.compare_metrics(x, x[:1]), {"scipy": scipy})


def vote(n, p, left_out):
    frame = groups_frame(n, p, 3)
    x, new = frame.drop(columns="g"), None if left_out else frame[: n // 6].drop(columns="g") + 0.1

    def scikit_learn():  # Its leave-one-out keeps the left-out row in the whitening.
        z, *z_new = whitened(x, *[] if left_out else [new])
        return KNeighborsClassifier(math.isqrt(n)).fit(z, frame.g).predict_proba(z_new[0] if z_new else None)

    method = "looCV" if left_out else "plug-in"
    return Race(
        lambda: pylda.knn_rule("g ~ .", frame).predict(new, method=method).posterior, {"scikit-learn": scikit_learn}
    )


def bootstrap(replicates, with_synhydro):
    record, years = pylda.dataset("nottem"), 100

    def synhydro():
        from synhydro import KNNBootstrapGenerator

        generator = KNNBootstrapGenerator()
        generator.fit(record)
        return generator.generate(replicates, years, seed=0)

    def plain():
        x, rng, out = record.temperature.to_numpy(), np.random.default_rng(0), np.empty((replicates, 12 * years))
        pools = [np.arange(month, len(x) - 1, 12) for month in range(12)]
        weights = 1 / np.arange(1, math.isqrt(len(x) // 12) + 1)
        ranks = rng.choice(len(weights), out.shape, p=weights / weights.sum())
        for series, drawn in zip(out, ranks, strict=True):
            series[0] = rng.choice(x[::12])
            for step in range(1, len(series)):
                pool = pools[(step - 1) % 12]
                series[step] = x[pool[np.abs(x[pool] - series[step - 1]).argsort()[drawn[step]]] + 1]
        return out

    peers = {"numpy loop": plain}
    if with_synhydro and importlib.util.find_spec("synhydro"):
        peers["synhydro"] = synhydro
    return Race(lambda: pylda.knn_bootstrap(record, 12 * years, replicates=replicates, seed=0), peers)


def bootstrap_alone(name, **options):
    record = pylda.dataset(name)
    return Race(lambda: pylda.knn_bootstrap(record, seed=0, **options))


CASES = [
    Case("mahalanobis, 1e6 x 20", lambda: mahalanobis(10**6, 20, True), quick=True),
    Case("mahalanobis with its own mean and covariance, 1e6 x 20", lambda: mahalanobis(10**6, 20, False)),
    Case("mahalanobis with its own mean and covariance, 150 x 4", lambda: mahalanobis(150, 4, False)),
    Case("whiten, 1e6 x 20", lambda: whiten(10**6, 20)),
    Case("whiten, 150 x 4", lambda: whiten(150, 4)),
    Case("fit.distances, 3e5 x 20", lambda: from_fit(300_000, 20, "rows")),
    Case("fit.distances, 150 x 4", lambda: from_fit(150, 4, "rows")),
    Case("fit.group_distances, 20 columns", lambda: from_fit(1000, 20, "groups")),
    Case("allocation_table, 3e5 x 20", lambda: from_fit(300_000, 20, "table")),
    Case("allocation_table, 150 x 4", lambda: from_fit(150, 4, "table")),
    Case("5 neighbours of 5,000 in 30,000 x 6, same metric", lambda: search(30_000, 6, 5000, 5, True), goal=50),
    Case("173 neighbours of 5,000 in 30,000 x 6, same metric", lambda: search(30_000, 6, 5000, None, True), goal=50),
    Case("5 neighbours of 5,000 in 30,000 x 6", lambda: search(30_000, 6, 5000, 5), goal=1, quick=True),
    Case("173 neighbours of 5,000 in 30,000 x 6", lambda: search(30_000, 6, 5000, None), goal=1),
    Case("5 neighbours of 5,000 in 30,000 x 100", lambda: search(30_000, 100, 5000, 5), goal=1),
    Case("173 neighbours of 5,000 in 30,000 x 100", lambda: search(30_000, 100, 5000, None), goal=1),
    Case("12 neighbours of 10 in 150 x 4", lambda: search(150, 4, 10, None, True)),
    Case("compare_metrics, 3e5 x 6", lambda: compare(300_000, 6)),
    Case("compare_metrics, 100 x 2", lambda: compare(100, 2)),
    Case("knn_rule, 5,000 cases on 30,000 x 6", lambda: vote(30_000, 6, False)),
    Case("knn_rule, 25 cases on 150 x 4", lambda: vote(150, 4, False)),
    Case("knn_rule, leave-one-out on 10,000 x 6", lambda: vote(10_000, 6, True)),
    Case("knn_bootstrap, 1,000 x 100 monthly years", lambda: bootstrap(1000, False), goal=20),
    Case("knn_bootstrap, 10 x 100 monthly years", lambda: bootstrap(10, True)),
    Case(
        "knn_bootstrap, 1,000 x 20 years, perturbed", lambda: bootstrap_alone("nottem", replicates=1000, perturb=True)
    ),
    Case("knn_bootstrap, 100 x 20 daily years", lambda: bootstrap_alone("clemson_temps", replicates=100, window=7)),
]
