"""lda's classes and posteriors for new rows, each read alone, from a frame and from a row-major matrix."""

from functools import partial

import pylda
from benchmarks.cases.models import SOLVERS, arrays
from benchmarks.cases.shapes import named
from benchmarks.harness import Case, Race, groups_frame

SHAPES = [
    (1_000_000, 20, 2),
    (1_000_000, 20, 5),
    (1_000_000, 2, 2),
    (100_000, 20, 2),
    (100_000, 200, 2),
    (100_000, 200, 10),
    (100_000, 20, 500),
    (370_000, 47, 3),
    (230_000, 35, 2),
]
FIELDS = {"classes": ("class_", "predict"), "posteriors": ("posterior", "predict_proba")}


def race(shape, field, method, matrix):
    frame = groups_frame(*shape)
    x, y = arrays(frame)
    ours, rival = pylda.lda("g ~ .", frame), SOLVERS["lda"]["sklearn lsqr"]().fit(x, y)
    return Race(lambda: ours.predict(x if matrix else frame)[field], {"sklearn": partial(getattr(rival, method), x)})


CASES = [
    Case(named(what, *shape) + (", matrix" if matrix else ""), partial(race, shape, *names, matrix))
    for shape in SHAPES
    for what, names in FIELDS.items()
    for matrix in (False, True)
]
