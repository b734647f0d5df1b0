import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from functools import partial
from glob import glob
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest

from pylda import PyldaError, PyldaWarning, fisher_rule, lda, qda, rda, scoring_sql
from pylda.formula.functions import FUNCTIONS
from pylda.rules.flexda.fit import flexda

pytestmark = pytest.mark.filterwarnings("ignore:variables are collinear")
each_fit = pytest.mark.parametrize("fn", [lda, qda, rda])


def fetched(cursor):
    return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description], dtype=object)


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def on_sqlite(query, frame, table="t", collations=()):
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql(table, database, index=False, dtype=dict.fromkeys(collations, "TEXT COLLATE NOCASE"))
        return fetched(database.execute(query))


def on_duckdb(query, frame, table="t", collations=()):
    with duckdb.connect(config={"threads": 1}) as database:
        database.register("given", frame.astype(dict.fromkeys(frame.select_dtypes(["string", object]), object)))
        columns = ", ".join(
            f"{name} COLLATE NOCASE.NOACCENT AS {name}" if name in collations else quoted(name) for name in frame
        )
        database.execute(f"CREATE TABLE {quoted(table)} AS SELECT {columns} FROM given")
        return fetched(database.execute(query))


def on_postgres(database, query, frame, table="t", collations=()):
    def kind(column):
        found = pd.api.types.infer_dtype(column.astype(object).dropna())
        kinds = {"floating": "FLOAT8", "integer": "INT8", "boolean": "BOOLEAN", "bytes": "BYTEA"}
        return "REAL" if column.dtype == "float32" else kinds.get(found, "TEXT")

    with database.transaction(force_rollback=True), database.cursor() as cursor:
        cursor.execute("CREATE SCHEMA main; SET LOCAL search_path = main")
        if collations:
            cursor.execute("CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)")
        columns = (f"{quoted(name)} {kind(frame[name])}" + " COLLATE loose" * (name in collations) for name in frame)
        cursor.execute(f"CREATE TABLE {quoted(table)} ({', '.join(columns)})")
        with cursor.copy(f"COPY {quoted(table)} FROM STDIN") as copy:
            for row in frame.astype(object).where(frame.notna(), None).itertuples(index=False):
                copy.write_row(row)
        return fetched(cursor.execute(query))


@pytest.fixture(scope="session")
def postgres():
    """A connection to a server of our own, which listens only on a socket in a temporary folder."""
    found = [*glob("/usr/lib/postgresql/*/bin/initdb"), shutil.which("initdb")]
    if not (initdb := next(filter(None, found), None)):
        (pytest.fail if os.environ.get("PYLDA_REQUIRE_POSTGRES") else pytest.skip)("PostgreSQL's initdb is not found")
    with tempfile.TemporaryDirectory(prefix="pg") as folder:
        user = {}
        if hasattr(os, "geteuid") and os.geteuid() == 0:  # PostgreSQL does not run as root.
            shutil.chown(folder, "nobody")
            user = {"user": "nobody", "group": 65534, "extra_groups": []}
        call = partial(subprocess.run, check=True, cwd=folder, stdout=subprocess.DEVNULL, **user)
        control = [Path(initdb).resolve().with_name("pg_ctl"), "--pgdata=data", "--log=log", "--wait"]
        call([initdb, "data", "--username=test", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"])
        call([*control, "start", f"--options=-k {folder} -c listen_addresses= -p 5432"])
        try:
            with psycopg.connect(host=folder, port=5432, user="test", dbname="postgres", autocommit=True) as database:
                yield database
        finally:
            call([*control, "stop", "--mode=immediate"])


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def run(request):
    if request.param == "postgres":
        return partial(on_postgres, request.getfixturevalue("postgres"))
    return on_sqlite if request.param == "sqlite" else on_duckdb


def assert_scored_as(found, expected, atol=1e-9):
    assert list(found.columns) == ["class", *map(str, expected.posterior.columns)]
    np.testing.assert_allclose(found.iloc[:, 1:].to_numpy(float), expected.posterior, atol=atol, rtol=0)
    assert found["class"].tolist() == [None if pd.isna(each) else each for each in expected.class_]
    assert found[expected.class_.isna().to_numpy()].map(lambda value: value is None).all(axis=None)


@pytest.mark.filterwarnings("ignore:The fit cannot use a value")
def test_every_kind_of_term(run, formula, people, others):
    fit = lda(formula, people)
    expected = fit.predict(others)
    assert 0 < expected.class_.isna().sum() < 30
    assert_scored_as(run(scoring_sql(fit, "t"), others), expected)


def test_the_terms_cover_the_language(formulas):
    assert not [name for name in FUNCTIONS if f"{name}(" not in " ".join(formulas)]


OPTIONS = [(fn, each) for fn in (lda, qda, rda) for each in ({"prior": [0.5, 0, 0.5]}, {"freq": "k"}, {"select": 2})]
OPTIONS += [
    (fn, each) for fn in (lda, qda) for each in ({"method": "t"}, {"shrinkage": 0.3}, {"shrinkage": "auto"}, {"pca": 2})
]
OPTIONS += [(rda, {"gamma": 0.1, "lambda_": 0.5}), (rda, {"gamma": 0.1, "lambda_": 1}), (rda, {"lambda_": 1})]


@pytest.mark.parametrize(("fn", "options"), OPTIONS)
def test_options(run, fn, options, people, others):
    fit = fn("g ~ a + log(b) + c + town", people, **options)
    assert_scored_as(run(scoring_sql(fit, "t"), others), fit.predict(others))


@each_fit
def test_costs(run, fn, people, others):
    fit = fn("g ~ a + c", people)
    for cost in ([[0, 1, 4], [5, 0, 1], [9, 2, 0]], [[0, 1, 0], [5, 0, 0], [9, 2, 0]]):
        assert_scored_as(run(scoring_sql(fit, "t", cost=cost), others), fit.predict(others, cost=cost))


def test_a_tie_goes_to_the_first_group(run):
    fit = lda("g ~ x", {"x": [0.1, 0.3, 0.5, 0.7], "g": list("aabb")})
    assert run(scoring_sql(fit, "t"), pd.DataFrame({"x": [0.4, 0.4001]}))["class"].tolist() == ["a", "b"]


@each_fit
def test_extreme_rows_go_where_their_direction_points(run, fn, people):
    fit = fn("g ~ a + c", people)
    directions = pd.DataFrame({"a": [1, -1, 0, 0.5], "c": [0, 0.1, 1, -1]})
    for size in (1e4, 1e30, 1e200, 1e306):
        assert_scored_as(run(scoring_sql(fit, "t"), directions * size), fit.predict(directions * min(size, 1e30)))


@each_fit
def test_a_large_offset_and_small_units_cost_no_digits(run, fn, people):
    shifted = people.assign(a=people.a + 1.7e9, c=people.c * 1e-120)
    fit = fn("g ~ a + c", shifted)
    assert_scored_as(run(scoring_sql(fit, "t"), shifted), fit.predict(shifted), atol=1e-6)


@each_fit
def test_what_cannot_be_scored_is_null(run, fn, people):
    fit = fn("g ~ log(b) + sqrt(k) + I(1/a) + town + factor(tenth)", people[people.a != 0])
    spoilt = [("b", 0), ("b", -1), ("k", -1), ("a", 0), ("b", np.inf), ("town", "ayr"), ("tenth", 0.25)]
    frame = people[: len(spoilt) + 1].astype({"k": float})
    for row, (name, value) in enumerate(spoilt):
        frame.loc[row, name] = value
    found = run(scoring_sql(fit, "t"), frame).map(lambda value: value is None)
    assert found[:-1].all(axis=None) and not found.iloc[-1].any()


def test_text_in_a_numeric_column_is_a_number_or_null(run, people):
    fit = lda("g ~ a", people)
    junk = ["NA", "", " ", ".", "-", "1,5", "n/a", "1-2", "1.2.2020", "2020-01-02", "E5", "1 2", "5%", "NaN", None]
    numerals = ["1.5", "-2", " +.5 ", "1e-3", "2.5E+1", "3."]
    found = run(scoring_sql(fit, "t"), pd.DataFrame({"a": junk + numerals}))
    assert_scored_as(found, fit.predict({"a": [np.nan] * len(junk) + list(map(float, numerals))}))


@pytest.mark.parametrize("stored", [[False, True], [0, 1], [0.0, 1.0], ["FALSE", "TRUE"], ["False", "True"]])
def test_logicals_however_they_are_stored(run, stored, people):
    fit = lda("g ~ a + flag + I(flag & c > 0)", people)
    table = people.assign(flag=np.array(stored)[people.flag.astype(int)])
    assert_scored_as(run(scoring_sql(fit, "t"), table), fit.predict(people))


@pytest.mark.parametrize("engine", [on_sqlite, on_duckdb])
def test_numbers_that_the_table_holds_as_logicals(engine, people):
    fit = lda("g ~ a + flag", people.astype({"flag": int}))
    assert_scored_as(engine(scoring_sql(fit, "t"), people), fit.predict())


def test_text_that_the_table_holds_as_logicals(run, people):
    fit = lda("g ~ a + flag", people.assign(flag=np.where(people.flag, "TRUE", "FALSE")))
    assert_scored_as(run(scoring_sql(fit, "t"), people), fit.predict())


def test_no_collation_merges_labels(run, people):
    rng, labels = np.random.default_rng(0), ["u", "U", "Alaska", "alaska", "été", "eté", "éte", "v"]
    frame = people.assign(town=rng.choice(labels, 240), home=rng.choice(labels[:4], 240))
    formula = "g ~ a + town + I(home == 'u') + I(home == town) + I(home %in% c('alaska', 'U'))"
    fit = lda(formula, frame.astype({"town": "category", "home": "category"}))
    found = run(scoring_sql(fit, "t"), frame.replace({"town": {"v": "ALASKA"}}), collations=["town", "home"])
    known = (frame.town != "v").to_numpy()
    assert_scored_as(found[known], fit.predict(frame[known]))
    assert found["class"][~known].isna().all()


def test_bytes_are_text(run, people):
    frame = people.replace({"town": {"Ayr": "Zoë"}})
    fit = lda("g ~ a + town", frame)
    assert_scored_as(run(scoring_sql(fit, "t"), frame.assign(town=frame.town.map(str.encode))), fit.predict())


def test_single_precision(run, people):
    frame = people.astype({"tenth": "float32", "a": "float32"})
    fit = lda("g ~ c + factor(tenth) + I(tenth > 0.1):b + I(tenth %in% 0.2):c + cut(a, c(-9, 0.31, 1.1, 9)) + a", frame)
    assert_scored_as(run(scoring_sql(fit, "t"), frame), fit.predict(frame))


def test_no_value_makes_a_term_raise_an_error(run, formula, people):
    fit, rows = lda(formula, people), []
    for name in "abc":
        rows += [
            people[:1].assign(**{name: sign * size})
            for sign in (1, -1)
            for size in (0.0, 1e-300, 800.0, 1e200, 1e306, np.inf)
        ]
    found = run(scoring_sql(fit, "t"), pd.concat([people[:1], *rows]))
    assert_scored_as(found[:1], fit.predict(people[:1]))
    scored = found[found["class"].notna()].iloc[:, 1:].to_numpy(float)
    np.testing.assert_allclose(scored.sum(axis=1), 1)


def test_a_column_that_sqlite_lacks_is_an_error(people):
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        on_sqlite(scoring_sql(lda("g ~ a + b", people), "t"), people[["a"]])


def test_names_and_labels_stay_text(run, people):
    groups = {"low": "x'); DROP TABLE t; --", "mid": 'say "v1" \\', "top": "Zoë\n/* ? {0} %s"}
    frame = people.assign(g=people.g.map(groups), town=people.town.replace({"Ayr": "v2' OR '1"}))
    frame = frame[["g", "a", "b", "c", "town"]].set_axis(["g", 'a" + 1 --', "v1", "US$x", "select"], axis=1)
    fit = lda("g ~ .", frame)
    for table in ('my "odd"; table', "step1", "a.b"):
        assert_scored_as(run(scoring_sql(fit, table), frame, table), fit.predict(frame))


@pytest.mark.parametrize("labels", [[-1, 7, 2**60], [0.1, 2.0, 1e30], [False, True, True]])
def test_labels_keep_their_type(run, labels, people):
    frame = people.assign(g=people.g.map(dict(zip(["low", "mid", "top"], labels, strict=True))))
    fit = lda("g ~ a + c", frame)
    assert_scored_as(run(scoring_sql(fit, "t"), frame), fit.predict(frame))


def test_keep_columns_prefix_and_schema(run, people):
    fit = lda(people[["a", "c"]].to_numpy(), people.g.replace({"low": "class"}))
    with pytest.raises(PyldaError, match="'class'.*prefix"):
        scoring_sql(fit, "t")
    found = run(scoring_sql(fit, ("main", "t"), keep=["id", "a"], columns={0: "a", 1: "c"}, prefix="p_"), people)
    assert list(found.columns) == ["id", "a", "class", "p_class", "p_mid", "p_top"]
    assert found.id.tolist() == people.id.tolist()
    np.testing.assert_allclose(found.p_mid.astype(float), fit.posterior["mid"], atol=1e-12)


def test_variables_of_the_caller(run, people, others):
    d, limit, towns = people, 0.5, ["Ayr", "Bath"]  # noqa: F841
    fit = lda("d$g ~ d[, 2:3] + I(d$c > limit) + I(d$town %in% towns)")
    assert_scored_as(run(scoring_sql(fit, "t"), others), fit.predict(others))


def test_groups_that_differ_in_case(run, people):
    fit = lda(people[["a"]], people.g.map({"low": "B", "mid": "b", "top": "c"}))
    with pytest.warns(PyldaWarning, match="by position"):
        assert_scored_as(run(scoring_sql(fit, "t"), people), fit.predict(people))


@pytest.mark.parametrize(("fn", "sizes", "p"), [(lda, [6] * 50, 3), (lda, [20, 20], 700), (qda, [10, 10], 30)])
def test_many_groups_and_many_columns(run, groups, fn, sizes, p):
    x, g = groups(sizes, p, apart=0.2)
    frame = pd.DataFrame(x).add_prefix("x")
    fit = fn(frame, g, shrinkage=0.5)
    assert_scored_as(run(scoring_sql(fit, "t"), frame[:9]), fit.predict(frame[:9]))


@pytest.mark.parametrize("options", [{}, {"lambda_": 0.3}, {"gamma": 0.01, "lambda_": 0.5}])
def test_rda_of_wide_data_with_rare_values(run, groups, options):
    x, g = groups([8, 8, 8], 40, apart=0.4)
    x[2:, :3] = 0
    frame = pd.DataFrame(x).add_prefix("x")
    fit, new = rda(frame, g, **options), pd.concat([frame[:5], frame[:5] * 9, frame[5:9].assign(x1=[50, -50, 0, None])])
    assert_scored_as(run(scoring_sql(fit, "t"), new), fit.predict(new))


def test_rda_of_skewed_columns(run, people, others):
    fit = rda("g ~ exp(a) + I(b^3) + c", people)
    assert fit.transformed
    assert_scored_as(run(scoring_sql(fit, "t"), others), fit.predict(others))


def test_a_deep_term(run, people):
    fit = lda(f"g ~ I({' + '.join(['a', 'c'] * 200)}) + {'sqrt(1 + ' * 20}b{')' * 20}", people)
    assert_scored_as(run(scoring_sql(fit, "t"), people), fit.predict(people), atol=1e-4)


@pytest.mark.parametrize(
    "term", ["I(day > '2020-03-01')", "I(town < 'B')", "as.numeric(digits)", "m", "I(k %in% grade)"]
)
def test_a_term_that_sql_cannot_express_is_named(term, people):
    m = people[["b", "c"]].to_numpy()  # noqa: F841
    frame = people.assign(day=pd.date_range("2020-01-01", periods=240), digits=people.k.astype(str), grade=people.k % 3)
    fit = lda(f"g ~ a + {term}", frame)
    with pytest.raises(PyldaError) as error:
        scoring_sql(fit, "t")
    assert f"cannot express the term {fit.selected[1]!r}" in str(error.value)


def test_what_is_past_a_limit_is_refused(groups):
    with pytest.raises(PyldaError, match="2,000"):
        scoring_sql(lda(*groups([5, 5], 2000), shrinkage=0.5), "t")
    with pytest.raises(PyldaError, match="coefficients.*select"):
        scoring_sql(qda(*groups([5, 5], 300), shrinkage=0.5), "t")


def test_bad_arguments(people):
    fit = lda("g ~ a + A", people.assign(A=people.c))
    for arguments, message in [
        ({}, "cannot tell the variables 'a', 'A' apart"),
        ({"columns": {"z": "c"}}, "names 'z'"),
        ({"columns": ["a", "c"]}, "must be a dict"),
        ({"table": people}, "must be text"),
        ({"table": "t\0"}, "NUL"),
    ]:
        with pytest.raises(PyldaError, match=message):
            scoring_sql(fit, **{"table": "t", "columns": {"A": "c"} if arguments else None, **arguments})
    with pytest.raises(PyldaError, match="not fisher_rule"):
        scoring_sql(fisher_rule("g ~ a", people), "t")


def test_a_fit_that_allocates_incomplete_rows_is_refused(people):
    with pytest.raises(PyldaError, match="na_action='use'"):
        scoring_sql(lda("g ~ a + c", people, na_action="use"), "t")


def test_ordered_numbers_are_their_values(run, people):
    frame = people.assign(dose=pd.Categorical(people.k * 5, ordered=True))
    fit = lda("g ~ I(a * dose) + log(dose) + I(dose > 7 * b) + ifelse(a > 0, dose, 0) + I(dose == 5)", frame)
    assert_scored_as(run(scoring_sql(fit, "t"), frame), fit.predict(frame))


@pytest.mark.parametrize(("fn", "options"), [(rda, {}), (lda, {"select": 5}), (qda, {"select": 3})])
def test_only_the_columns_in_use_are_read(run, fn, options):
    x, g = np.random.default_rng(0).normal(size=(40, 2100)), np.repeat([0, 1], 20)
    x[20:, :8] += 1.5
    frame = pd.DataFrame(x).add_prefix("x")
    fit = fn(frame, g, **options)
    assert_scored_as(run(scoring_sql(fit, "t"), frame[fit.selected]), fit.predict(frame))


def test_flexda_is_refused(people):
    with pytest.raises(PyldaError, match="not flexda"):
        scoring_sql(flexda("g ~ a + c", people), "t")
