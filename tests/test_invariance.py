"""No result depends on the container, the order of columns or rows, the dtype, a constant column, or a later edit."""

import copy
import io
import pickle
import sqlite3
import tempfile
from contextlib import closing
from functools import cache

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pylda
from pylda import PyldaWarning, lda, predict, qda
from pylda.sklearn import LDAClassifier, QDAClassifier, RDAClassifier

NAMES = ["a", "b", "c"]


def make(seed=0):
    """Whole numbers below 2^15, so that every dtype holds the same values."""
    rng = np.random.default_rng(seed)
    g = rng.permutation(np.arange(60) % 3)
    x = (rng.normal(size=(60, 3)) @ rng.normal(size=(3, 3)) + g[:, None] * [1, -1, 0.5]) * 1000
    return pd.DataFrame(x.round(), columns=NAMES).assign(g=np.array(["p", "q", "r"])[g])


NEW = make(1)[NAMES].assign(same=7.0)[:9]


def chosen(result):
    return [NAMES.index(name) for name in result.selected]


def ordered(values):
    return np.sort(np.asarray(values, dtype=float), axis=0)


def from_a_file(fit):
    with tempfile.TemporaryDirectory() as folder:
        fit.save(path := f"{folder}/fit.json")
        return predict(pylda.load(path), NEW[fit.selected]).posterior


def by_sql(fit):
    with closing(sqlite3.connect(":memory:")) as database:
        NEW[fit.selected].to_sql("t", database, index=False)
        return pd.read_sql(pylda.scoring_sql(fit, "t"), database).iloc[:, 1:]


# Each job is two steps, so that the data can be edited between the call and the reading of its result.
RULES = {
    "lda": lda,
    "lda t": lambda *data: lda(*data, method="t"),
    "lda shrunk": lambda *data: lda(*data, shrinkage=0.3),
    "lda tuned": lambda *data: lda(*data, shrinkage="auto"),
    "lda selected": lambda *data: lda(*data, select=2),
    "qda": qda,
    "rda": pylda.rda,
    "flexda": pylda.flexda,
    "fisher_rule": pylda.fisher_rule,
    "kernel_rule": pylda.kernel_rule,
    "knn_rule": lambda *data: pylda.knn_rule(*data, k=5),
    "lr_rule": pylda.lr_rule,
}
READINGS = {
    "summary": lambda fit: pylda.summary(fit).manova.select_dtypes("number"),
    "coef": lambda fit: abs(pylda.coef(fit).loc[NAMES]),
    "error_rate": lambda fit: pylda.error_rate(fit).error,
    "confusion": lambda fit: pylda.confusion(fit).accuracy,
    "cross_validate": lambda fit: pylda.cross_validate(fit, k=None).log_loss,
    "roc": lambda fit: pylda.roc(fit).auc,
    "calibration": lambda fit: pylda.calibration(fit).brier,
    "normality of a fit": lambda fit: pylda.normality(fit).tests["statistic"],
    "outliers of a fit": lambda fit: ordered(pylda.outliers(fit)["distance"]),
    "table": lambda fit: pylda.table(fit.grouping, fit.class_),
    "allocation_table": lambda fit: pylda.allocation_table(fit).percent_correct,
    "distances": lambda fit: ordered(fit.distances()),
    "typicality": lambda fit: ordered(fit.typicality()),
    "box_m of a fit": lambda fit: pylda.box_m(fit).statistic,
    "update": lambda fit: predict(pylda.update(fit, subset="a > -2000"), NEW).posterior,
    "deepcopy": lambda fit: ordered(pylda.update(copy.deepcopy(fit), subset="a > -2000").posterior),
    "pickle": lambda fit: ordered(pickle.loads(pickle.dumps(fit)).posterior),
}
GROUPED = {
    **{
        name: (rule, lambda fit: np.vstack([predict(fit, NEW).posterior, ordered(fit.posterior)]))
        for name, rule in RULES.items()
    },
    **{name: (lda, read) for name, read in READINGS.items()},
    **{
        f"{read.__name__} {name}": (RULES[name], read)
        for read in (from_a_file, by_sql)
        for name in ("lda", "qda", "rda")
    },
    "CV": (lambda *data: qda(*data, CV=True), lambda fit: ordered(fit.posterior)),
    "box_m": (pylda.box_m, lambda test: test.statistic),
    "greedy_wilks": (pylda.greedy_wilks, chosen),
    "stepwise": (pylda.stepwise, chosen),
    "group_stats": (pylda.group_stats, lambda stats: stats.pooled.loc[NAMES, NAMES]),
}
# These draw at random, so the order of the rows matters, but nothing else does.
SEEDED = {
    "kfold": (lda, lambda fit: pylda.error_rate(fit, "kfold", seed=1).error),
    "confint": (lda, lambda fit: pylda.confint(fit, n=99, seed=1).standard_error.loc[NAMES]),
    "permutation_test": (lda, lambda fit: pylda.permutation_test(fit, n=19, seed=1).p_value),
}
UNGROUPED = {
    "mahalanobis": (pylda.mahalanobis, ordered),
    "normality": (pylda.normality, lambda result: result.tests["statistic"]),
    "outliers": (pylda.outliers, lambda found: ordered(found["distance"])),
    "whiten": (pylda.whiten, lambda z: ordered((np.asarray(z) ** 2).sum(axis=1))),
    "nearest_neighbors": (lambda x: pylda.nearest_neighbors(x, k=2), lambda found: ordered(found["distance"])),
}
JOBS = GROUPED | SEEDED | UNGROUPED

FORMS = {
    "polars": pl.from_pandas,
    "arrow": lambda d: pa.table(d),
    "narwhals": lambda d: nw.from_native(pl.from_pandas(d)),
    "dict": lambda d: d.to_dict("list"),
    "records": lambda d: d.to_records(index=False),
    "named tuples": lambda d: list(d.itertuples(index=False)),
    "column order": lambda d: d[d.columns[::-1]],
    "row order": lambda d: d.sample(frac=1, random_state=0),
    "index": lambda d: d.set_axis(["same"] * len(d)),
    "float32": lambda d: d.astype(dict.fromkeys(NAMES, "float32")),
    "int16": lambda d: d.astype(dict.fromkeys(NAMES, "int16")),
    "nullable": lambda d: d.convert_dtypes(),
    "arrow dtypes": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda d: d.astype(object),
    "saved index": lambda d: pd.read_csv(io.StringIO(d.to_csv())),
}


def start(job, data, form=lambda d: d, matrix=False):
    call = JOBS[job][0]
    if job in UNGROUPED:
        return call(form(data.drop(columns="g")))
    return call(form(data.drop(columns="g")), form(data)["g"]) if matrix else call("g ~ .", form(data))


@cache
def expected(job):
    return np.asarray(JOBS[job][1](start(job, make())), dtype=float)


def check(job, result):
    np.testing.assert_allclose(np.asarray(JOBS[job][1](result), dtype=float), expected(job), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.filterwarnings("ignore:column 'Unnamed. 0' of .* is a saved index")
def test_the_form_of_the_data(job):
    for name, form in FORMS.items():
        if not (name == "row order" and job in SEEDED):
            try:
                check(job, start(job, make(), form))
            except Exception as error:
                error.add_note(f"form: {name}")
                raise


@pytest.mark.parametrize("form", ["polars", "column order", "float32", "saved index"])
@pytest.mark.parametrize("job", GROUPED | SEEDED)
def test_predictors_and_a_grouping(job, form):
    check(job, start(job, make(), FORMS[form], matrix=True))


@pytest.mark.parametrize("job", GROUPED | SEEDED)
@pytest.mark.filterwarnings("ignore:'same.*constant")
def test_a_constant_column(job):
    for value in (7.0, "text"):
        check(job, start(job, make().assign(same=value)[["same", *NAMES, "g"]]))


@pytest.mark.parametrize("job", [*RULES, "box_m", "greedy_wilks", "stepwise"])
def test_a_constant_column_is_named(job):
    with pytest.warns(PyldaWarning, match="'same"):
        start(job, make().assign(same=7.0))


@pytest.mark.parametrize("container", [dict, pl.DataFrame, lambda columns: pd.DataFrame(columns, copy=False)])
@pytest.mark.parametrize("job", JOBS)
def test_a_later_edit(job, container):
    columns = {name: column.to_numpy(copy=True) for name, column in make().items()}
    if job in UNGROUPED:
        del columns["g"]
        result = JOBS[job][0](container(columns))
    else:
        result = JOBS[job][0]("g ~ .", container(columns))
    for column in columns.values():
        column.sort()
    check(job, result)


@pytest.mark.parametrize("formula", [None, "a + b + c"])
@pytest.mark.parametrize(("name", "kind"), [("lda", LDAClassifier), ("qda", QDAClassifier), ("rda", RDAClassifier)])
@pytest.mark.filterwarnings("ignore:column 'Unnamed. 0' of .* is a saved index")
def test_the_form_of_an_estimators_data(name, kind, formula):
    data, posterior = make(), expected(name)[: len(NEW)]
    # Without a formula, X is whatever scikit-learn takes for a matrix.
    for form in FORMS.keys() - (() if formula else ("dict", "records", "narwhals")):
        rows = FORMS[form](data) if form == "row order" else data
        x, new = (rows[NAMES], NEW[NAMES]) if form == "row order" else map(FORMS[form], (rows[NAMES], NEW[NAMES]))
        found = kind(formula).fit(x, rows.g).predict_proba(new)
        np.testing.assert_allclose(found, posterior, rtol=1e-6, atol=1e-8, err_msg=form)
