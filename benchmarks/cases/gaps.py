"""Rows with gaps, principal components and ranked typicality, against scikit-learn's pipelines."""

from functools import partial

import numpy as np
from sklearn.decomposition import PCA
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.pipeline import make_pipeline

import pylda
from benchmarks.cases.models import SOLVERS, arrays, read_classes, read_fit
from benchmarks.harness import Case, Race, groups_frame

LDA = SOLVERS["lda"]["sklearn lsqr"]


def with_gaps(*shape):
    frame = groups_frame(*shape)
    gaps = np.random.default_rng(1).random(frame.shape) < 0.2
    return frame.mask(gaps & (frame.columns != "g"))


def fit(*shape):
    frame = with_gaps(*shape)
    peer = partial(make_pipeline(IterativeImputer(), LDA()).fit, *arrays(frame))
    return Race(lambda: read_fit(pylda.lda("g ~ .", frame, na_action="use")), {"IterativeImputer": peer})


def predict(*shape):
    frame = with_gaps(*shape)
    x, y = arrays(frame)
    ours, peer = pylda.lda("g ~ .", frame, na_action="use"), make_pipeline(IterativeImputer(), LDA()).fit(x, y)
    return Race(lambda: read_classes(ours.predict(frame)), {"IterativeImputer": partial(peer.predict_proba, x)})


def components(*shape):
    frame = groups_frame(*shape)
    peer = partial(make_pipeline(PCA(10), LDA()).fit, *arrays(frame))
    return Race(lambda: read_fit(pylda.lda("g ~ .", frame, pca=10)), {"sklearn PCA": peer})


def typicality(*shape):
    frame = groups_frame(*shape)
    return Race(lambda: pylda.lda("g ~ .", frame, shrinkage=0.3).typicality(frame))


CASES = [
    Case("lda fit with gaps, 1e5 x 20", partial(fit, 100_000, 20, 3), 15, quick=True),
    Case("lda posteriors with gaps, 1e5 x 20", partial(predict, 100_000, 20, 3), quick=True),
    Case("lda fit with gaps, 700 x 13", partial(fit, 700, 13, 2)),
    Case("lda pca=10, 1e5 x 50", partial(components, 100_000, 50, 3)),
    Case("lda pca=10, 200 x 3,000", partial(components, 200, 3000, 3)),
    Case("shrunk lda and its typicality, 1e5 x 20", partial(typicality, 100_000, 20, 3), None),
]
