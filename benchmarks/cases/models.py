"""lda and qda through the formula interface, on a DataFrame."""

from functools import partial

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

import pylda
from benchmarks.harness import Case, R, Race, groups_frame

SOLVERS = {
    "lda": {
        f"sklearn {solver}": partial(LinearDiscriminantAnalysis, solver=solver) for solver in ("lsqr", "eigen", "svd")
    },
    "qda": {f"sklearn {solver}": partial(QuadraticDiscriminantAnalysis, solver=solver) for solver in ("eigen", "svd")},
}


def arrays(frame):
    """What scikit-learn is fastest on, prepared outside its time: a C-ordered matrix and integer labels."""
    return np.ascontiguousarray(frame.drop(columns="g"), dtype=float), frame.g.cat.codes.to_numpy(int)


def read_fit(fit):
    """Results are built on first use, so reading them is part of the job."""
    return fit.prior, fit.means, fit.scaling


def read_classes(result):
    return result.class_, result.posterior


def fit(model, *shape, **options):
    frame = groups_frame(*shape)
    x, y = arrays(frame)
    rivals = {name: lambda make=make: make().fit(x, y) for name, make in SOLVERS[model].items()}
    rivals["MASS"] = R(f"{model}(g ~ ., d)", {"d": frame})
    return Race(lambda: read_fit(getattr(pylda, model)("g ~ .", frame, **options)), rivals, lambda: x.T @ x)


def wide_fit():
    frame = groups_frame(200, 5000, 5)
    x, y = arrays(frame)
    peers = {"sklearn svd": lambda: LinearDiscriminantAnalysis().fit(x, y)}
    return Race(lambda: read_fit(pylda.lda("g ~ .", frame)), peers)


def cross_validate(model, *shape):
    frame = groups_frame(*shape)
    # MASS is quickest through its matrix interface.
    mass = R(f"{model}(x, d$g, CV = TRUE)", {"d": frame}, "x <- as.matrix(d[, -ncol(d)])")
    return Race(lambda: read_classes(getattr(pylda, model)("g ~ .", frame, CV=True)), {"MASS": mass})


def posteriors(model, *shape):
    frame = groups_frame(*shape)
    x, y = arrays(frame)
    ours, rivals = (
        getattr(pylda, model)("g ~ .", frame),
        {name: make().fit(x, y) for name, make in SOLVERS[model].items()},
    )
    peers = {name: partial(rival.predict_proba, x) for name, rival in rivals.items()}
    return Race(lambda: read_classes(ours.predict(frame)), peers)


def robust(model, method, *shape):
    frame = groups_frame(*shape)
    mass = R(f"capture.output({model}(g ~ ., d, method = '{method}'))", {"d": frame})
    return Race(lambda: read_fit(getattr(pylda, model)("g ~ .", frame, method=method)), {"MASS": mass})


def shrunk(model, *shape):
    frame = groups_frame(*shape)
    x, y = arrays(frame)
    name = "sklearn lsqr" if model == "lda" else "sklearn eigen"
    peers = {name: lambda: SOLVERS[model][name](shrinkage="auto").fit(x, y)}
    return Race(lambda: read_fit(getattr(pylda, model)("g ~ .", frame, shrinkage="auto")), peers)


def other_method(model, method):
    frame = groups_frame(100_000, 20, 5)
    ours = getattr(pylda, model)("g ~ .", frame)
    mass = R(f"predict(fit, d, method = '{method}')", {"d": frame}, f"fit <- {model}(g ~ ., d)")
    return Race(lambda: read_classes(ours.predict(frame, method=method)), {"MASS": mass})


def iris_race(ours, code, setup=""):
    return Race(ours, {"MASS": R(code, {}, setup)})


def iris_fit(model, **options):
    iris, read = pylda.dataset("iris"), read_classes if options else read_fit
    code = f"{model}(Species ~ ., iris{', CV = TRUE' if options else ''})"
    return iris_race(lambda: read(getattr(pylda, model)("Species ~ .", iris, **options)), code)


def iris_row():
    iris = pylda.dataset("iris")
    ours, row = pylda.lda("Species ~ .", iris), iris.iloc[[70]]
    setup = "fit <- lda(Species ~ ., iris); row <- iris[71, ]"
    return iris_race(lambda: read_classes(ours.predict(row)), "predict(fit, row)", setup)


def iris_update():
    ours = pylda.lda("Species ~ .", pylda.dataset("iris"))
    code, setup = "update(fit, . ~ . - Sepal.Width)", "fit <- lda(Species ~ ., iris)"
    return iris_race(lambda: read_fit(pylda.update(ours, ". ~ . - Sepal.Width")), code, setup)


def iris_print():
    ours = pylda.lda("Species ~ .", pylda.dataset("iris"))
    return iris_race(lambda: str(ours), "capture.output(print(fit))", "fit <- lda(Species ~ ., iris)")


TALL, BROAD = (1_000_000, 20, 5), (100_000, 200, 10)
SHAPES = {"1e6 x 20": TALL, "1e5 x 200": BROAD}

CASES = [
    Case("lda fit, 1e6 x 20, 5 groups", partial(fit, "lda", *TALL), 8, quick=True),
    Case("lda fit, 1e6 x 20, keep_rows=False", partial(fit, "lda", *TALL, keep_rows=False), 10, quick=True),
    Case("lda fit, 1e5 x 200, 10 groups", partial(fit, "lda", *BROAD), 4, quick=True),
    Case("lda fit, 200 x 5000", wide_fit, 5, quick=True),
    Case("lda CV=True, 1e6 x 20", partial(cross_validate, "lda", *TALL), 50, quick=True),
    Case("lda posteriors, 1e6 x 20", partial(posteriors, "lda", *TALL), quick=True),
    Case("lda fit, iris", partial(iris_fit, "lda"), quick=True),
    Case("lda predict, one row of iris", iris_row, quick=True),
    Case("lda CV=True, iris", partial(iris_fit, "lda", CV=True)),
    Case("qda fit, iris", partial(iris_fit, "qda")),
    Case("update, iris", iris_update),
    Case("print a fit, iris", iris_print),
    *(Case(f"qda fit, {name}", partial(fit, "qda", *shape)) for name, shape in SHAPES.items()),
    *(Case(f"qda posteriors, {name}", partial(posteriors, "qda", *shape), 3) for name, shape in SHAPES.items()),
    *(Case(f"qda CV=True, {name}", partial(cross_validate, "qda", *shape), 10) for name, shape in SHAPES.items()),
    *(
        Case(f"{model} method='t', {name}", partial(robust, model, "t", *shape), 10)
        for model in SOLVERS
        for name, shape in SHAPES.items()
    ),
    Case("lda method='mve', 5,000 x 6", partial(robust, "lda", "mve", 5000, 6, 3)),
    *(Case(f"{model} shrinkage='auto', 1e5 x 50", partial(shrunk, model, 100_000, 50, 5)) for model in SOLVERS),
    Case("lda predict method='predictive', 1e5 x 20", partial(other_method, "lda", "predictive")),
    Case("qda predict method='debiased', 1e5 x 20", partial(other_method, "qda", "debiased")),
]
