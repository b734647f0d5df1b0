"""Frames as people really have them."""

import datetime
import decimal
import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pylda.chunks import open_rows
from pylda.data import factorize, label, numeric_matrix
from pylda.errors import PyldaError, PyldaWarning


def prepare(*arguments, **options):
    return open_rows(*arguments, **options).sample("A test")


def same(a, b):
    assert a.blueprint.columns.tolist() == b.blueprint.columns.tolist()
    assert a.levels.tolist() == b.levels.tolist()
    np.testing.assert_array_equal(a.codes, b.codes)
    np.testing.assert_array_equal(a.x.block(), b.x.block())


@pytest.mark.parametrize(
    ("values", "codes", "levels"),
    [
        ([10, 9, None, 10], [1, 0, -1, 1], [9, 10]),
        (np.array([127, -128, 0], "int8"), [2, 0, 1], [-128, 0, 127]),
        (np.array([2**64 - 1, 2**64 - 3], "uint64"), [1, 0], [2**64 - 3, 2**64 - 1]),
        (np.array([2**60 + 1, 5, 2**60]), [2, 0, 1], [5, 2**60, 2**60 + 1]),
        (["b", np.nan, "A"], [1, -1, 0], ["A", "b"]),
        (np.ma.array([3, 1, 2], mask=[0, 1, 0]), [1, -1, 0], [2, 3]),
        (pd.array([True, None, False]), [1, -1, 0], [False, True]),
        (pd.Categorical(["a"], ["z", "a"]), [1], ["z", "a"]),
        (pd.DataFrame({"g": ["b", "a"]}), [1, 0], ["a", "b"]),
        (pl.Series([2, None, 1]), [1, -1, 0], [1, 2]),
        (pl.Series(["a", None], dtype=pl.Enum(["z", "a"])), [1, -1], ["z", "a"]),
        (pa.array([2, None, 1]), [1, -1, 0], [1, 2]),
        (pa.array([2.5, np.nan, None]), [0, -1, -1], [2.5]),
        (pa.chunked_array([["b"], [None, "a"]]), [1, -1, 0], ["a", "b"]),
    ],
)
def test_factorize(values, codes, levels):
    found, index = factorize(values, "g")
    assert (found.tolist(), index.tolist()) == (codes, levels)
    assert list(map(type, index.tolist())) == list(map(type, levels))


def test_a_rare_level_is_found_in_a_long_vector():
    values = np.zeros(100_000, int)
    values[77_777] = 5
    codes, levels = factorize(values, "g")
    assert levels.tolist() == [0, 5]
    assert codes.nonzero()[0].tolist() == [77_777]


@pytest.mark.parametrize("values", ["abc", 3, {"a": 1}, np.eye(2), [[1], [2, 3]], [1j, 2j]])
def test_factorize_needs_a_vector(values):
    with pytest.raises(PyldaError, match="'g'"):
        factorize(values, "g")


def test_label():
    values = [np.True_, np.float32(0.1), -0.0, 123456.0, 1e-4, -np.inf, pd.Timestamp("2020-01-02")]
    assert list(map(label, values)) == ["TRUE", "0.1", "0", "123456", "1e-04", "-Inf", "2020-01-02"]


DICTIONARY = pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))
KINDS = {
    "object": lambda d: d.astype(object),
    "nullable": lambda d: d.convert_dtypes(),
    "arrow": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "dictionary": lambda d: d.astype({"f": DICTIONARY, "y": DICTIONARY}),
    "decimal": lambda d: d.assign(x=[decimal.Decimal(str(x)) for x in d.x]),
    "sparse": lambda d: d.astype({"k": "Sparse[int]"}),
    "lists": lambda d: d.to_dict("list"),
    "records": lambda d: d.to_dict("records"),
    "structured": lambda d: d.to_records(index=False),
    "polars": pl.from_pandas,
    "polars categorical": lambda d: pl.from_pandas(d).cast({"f": pl.Categorical}),
    "pyarrow": pa.Table.from_pandas,
    "record batch": pa.RecordBatch.from_pandas,
}


@pytest.mark.parametrize("extra", [0, 15], ids=["narrow", "wide"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_frame_gives_the_same_design(d, kind, extra):
    d = d.assign(l=(d.x > 5).astype(object), **{f"w{j}": d.x * j for j in range(extra)})
    d.loc[1, "z"], d.loc[2, "f"], d.loc[3, "y"], d.loc[4, "l"] = np.nan, None, None, None
    formula = "y ~ . + log(x):f + factor(k)"
    plain, other = prepare(formula, d, subset="x > 1.5"), prepare(formula, KINDS[kind](d), subset="x > 1.5")
    same(plain, other)
    assert plain.blueprint.columns[3:6].tolist() == ["fB", "fc", "lTRUE"]
    x, index = plain.blueprint.apply(KINDS[kind](d))
    np.testing.assert_array_equal(x.block(), other.blueprint.apply(d)[0].block())
    assert index.tolist() == list(range(30))


@pytest.mark.parametrize("rows", [30, 2100], ids=["short", "long"])
def test_wide_frames_in_any_order_and_dtype(rows):
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.integers(0, 99, (rows, 30))).add_prefix("x").astype({"x3": "float32", "x4": float})
    wide.insert(10, "y", np.arange(rows) % 2)
    for names in (wide.columns.drop("y"), rng.permutation(wide.columns.drop("y"))):
        np.testing.assert_array_equal(prepare("y ~ " + " + ".join(names), wide).x.block(), wide[names])


def test_columns_out_of_use_are_not_read(d):
    d = d.assign(lists=[[1]] * 30, day=pd.Timestamp("2020"), empty=np.nan, twice=1j)
    assert prepare("y ~ . - lists - day - empty - twice", d).x.shape == (30, 5)
    assert prepare("y ~ x", pd.concat([d, d.z], axis=1)).x.shape == (30, 1)
    assert prepare("y ~ x", pl.DataFrame({"y": [1, 2], "x": [1, 2], "lists": [[1], [2]]})).x.shape == (2, 1)


def test_unused_levels_are_dropped(d):
    d["f"] = pd.Categorical(d.f, ["none", "c", "a", "B"])
    d["y"] = pd.Categorical(d.y, ["r", "none", "p", "q"])
    with pytest.warns(PyldaWarning, match="group 'none' is empty"):
        rows = open_rows("y ~ f", d)
    sample = rows.head()
    assert sample.blueprint.columns.tolist() == ["fa", "fB"]
    assert (sample.levels.tolist(), rows.groups.declared.tolist()) == (["r", "p", "q"], ["r", "none", "p", "q"])
    assert sample.levels[sample.codes].tolist() == d.y.tolist()


def test_a_group_lost_to_missing_values_is_reported(d):
    with pytest.warns(PyldaWarning, match="group 'q' is empty"):
        prepare("y ~ x", d.assign(x=d.x.mask(d.y == "q")))
    assert open_rows("y ~ x", d, subset="y != 'q'").groups.declared.tolist() == ["p", "r"]


def spoil(column, value):
    return lambda d: d.assign(**{column: [value, *d[column][1:]]})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(x=d.x.astype(str).str.replace(".", ",")), r"'x' holds text.*'\d,\d+'.*factor\(x\)"),
        (lambda d: spoil("x", "?")(d.astype({"x": str})), r"'x' holds text.*'\?'"),
        (spoil("x", "1 200"), "'x' holds text.*'1 200'"),
        (lambda d: spoil("y", None)(spoil("x", "cm")(d.astype({"x": str}))), "'x' holds text.*'cm'"),
        (lambda d: d.astype({"k": str}), r"'k' holds text.*factor\(k\)"),
        (lambda d: d.assign(x=[f"{x} cm" for x in d.x]), "'x' holds text"),
        (lambda d: d.assign(x=[f"${x}" for x in d.x]), "'x' holds text"),
        (lambda d: d.assign(z=np.nan), "every value of 'z' is missing"),
        (lambda d: d.assign(z=None), "every value of 'z' is missing"),
        (lambda d: d.assign(z=d.z.mask(d.k > 2), x=d.x.mask(d.k <= 2)), "one of 'z', 'x'"),
        (spoil("y", "p "), "'y' has the labels 'p ' and 'p'"),
        (spoil("f", "\xa0a"), "'f' has the labels"),
        (spoil("f", " "), "'f' has blank labels"),
        (lambda d: d.assign(y=[1, "1", 2] * 10), "'y' has the labels 1 and '1'"),
        (spoil("z", np.inf), "infinite values in 'z'"),
        (lambda d: d.assign(z=pd.date_range("2020", periods=30)), "'z' holds dates"),
        (lambda d: d.assign(z=pd.to_timedelta(d.k, "s")), "'z' holds dates"),
        (lambda d: d.assign(z=[datetime.date(2020, 1, k) for k in d.k]), "'z' holds dates"),
        (lambda d: d.assign(z=[f"2020-01-0{k}" for k in d.k]), "'z' holds dates as text"),
        (lambda d: d.assign(z=1j), "'z' holds complex"),
        (lambda d: d.assign(z=[[1]] * 30), "'z' holds lists"),
        (lambda d: pd.concat([d, d.z], axis=1), "More than one column is named 'z'"),
        (lambda d: d.assign(f=[f"id{i}" for i in range(30)]), "'f' has 30 levels.*limit"),
        (lambda d: d.assign(y="p"), "only one group"),
        (lambda d: d.assign(y=d.x), "'y' looks continuous"),
        (lambda d: d.assign(y=range(30)), "'y' looks continuous"),
        (lambda d: d.assign(y=[f"id{i}" for i in range(30)]), "like an identifier"),
        (lambda d: d[["y"]], "no predictors"),
        (lambda d: d.head(0), "no rows"),
        (lambda d: pd.read_csv(io.StringIO(d.to_csv(sep=";", index=False))), "columns are 'y;x;z;k;f'.*sep"),
        (lambda d: pd.read_csv(io.StringIO("Survey,,,,\n" + d.to_csv(index=False))), "columns are 'Survey'.*skiprows"),
        (lambda d: d.rename(columns={"y": " Y"}), "Did you mean ' Y'"),
        (lambda d: d.to_numpy(), "must be a data frame"),
        (lambda d: pl.from_pandas(d).lazy(), "collect"),
        (lambda d: {**d, "z": [1, 2]}, "'z' has 2 values"),
        (lambda d: {**d, "z": d.z[::-1]}, "another order"),
    ],
)
def test_refused(d, change, message):
    with pytest.raises(PyldaError, match=message):
        prepare("y ~ .", change(d))


def test_saying_that_it_is_meant(d):
    d["k"], d["y"], d["f"] = d.k.astype(str), pd.Categorical(["p", "p ", "P"] * 10), d.x.round(0) / 2
    assert prepare("y ~ factor(k)", d).blueprint.columns[0] == "factor(k)2"
    assert len(prepare("factor(x) ~ z", pd.concat([d, d])).levels) == d.x.nunique()


def test_factor_does_not_excuse_stray_spaces(d):
    with pytest.raises(PyldaError, match="'p ' and 'p'"):
        prepare("factor(y) ~ x", spoil("y", "p ")(d))


@pytest.mark.parametrize("slip", ["Pine", "pine.", "ｐine", "pine\u200b"])
def test_labels_that_nearly_match_are_refused(d, slip):
    d = spoil("y", slip)(d.replace({"y": {"p": "pine"}}))
    with pytest.raises(PyldaError, match=" and 'pine', which differ only in case"):
        prepare("y ~ x", d)
    assert len(prepare("y ~ x", d.astype({"y": "category"})).levels) == 4


def test_short_codes_may_differ_in_case(d):
    assert prepare("y ~ x", d.assign(y=["AA", "Aa", "aa"] * 10)).levels.tolist() == ["aa", "Aa", "AA"]
    with pytest.raises(PyldaError, match="stray marks"):
        prepare("y ~ x", spoil("y", "p\u200b")(d))


SAVED = {
    "pandas": lambda d: pd.read_csv(io.StringIO(d.to_csv())),
    "twice": lambda d: pd.read_csv(io.StringIO(pd.read_csv(io.StringIO(d.to_csv())).to_csv())),
    "two levels": lambda d: pd.read_csv(io.StringIO(d.set_index([d.index // 5, d.index]).to_csv())),
    "polars": lambda d: pl.read_csv(io.StringIO(d.to_csv())),
    "names": lambda d: d.assign(rownames=[f"car {i}" for i in range(30)]),
    "arrow": lambda d: pa.table(d.set_axis(list(range(31, 1, -1)))),
    "arrow, named": lambda d: pa.table(d.set_axis(pd.Index(list(d.x), name="key"))),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_saved_index_is_left_out(d, how):
    x = SAVED[how](d[["x", "z"]])
    for rows, clean in [(open_rows("y ~ .", SAVED[how](d)), ("y ~ .", d)), (open_rows(x, d.y), (d[["x", "z"]], d.y))]:
        same(rows.head(), prepare(*clean))
        assert "is a saved index, and is left out" in rows.origin.notes[0]
    np.testing.assert_array_equal(rows.blueprint.apply(x)[0].block(), d[["x", "z"]])


def test_separators_at_the_ends_of_lines_add_no_predictor(d):
    text = d.to_csv(index=False, lineterminator="\n").replace("\n", ",,\n")
    same(prepare("y ~ .", pd.read_csv(io.StringIO(text))), prepare("y ~ .", d))
    assert open_rows("y ~ .", pd.read_csv(io.StringIO(text), chunksize=7)).moments(False).total == 30


def test_a_saved_index_is_used_when_named(d):
    rows = open_rows("y ~ . + `Unnamed: 0`", SAVED["pandas"](d))
    assert (rows.blueprint.variables[-1], rows.origin.notes) == ("Unnamed: 0", ())


@pytest.mark.filterwarnings("ignore:column '(case|back)' numbers the rows")
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("case", range(1001, 1031)),
        ("back", np.arange(30.0, 0, -1)),
        ("Id", np.arange(30) ** 2),
        ("PatientID", np.arange(30) ** 3),
    ],
)
def test_row_counters_are_left_out(d, name, values, shuffle):
    d[name] = values
    d = d.sample(frac=1, random_state=0) if shuffle else d
    for arguments in [("y ~ .", d), (d[["x", name]], d.y)]:
        rows = open_rows(*arguments)
        assert f"{name!r} numbers the rows" in rows.origin.notes[0]
        for each in (rows, pickle.loads(pickle.dumps(rows)), rows.revised(None, {"na_action": "fail"}, False)):
            assert name not in each.blueprint.variables
    assert name not in open_rows("y ~ .^2", d).revised(". ~ . - x", {}, False).origin.formula
    assert name in prepare(f"y ~ . + {name}", d).blueprint.variables
    assert prepare(f"y ~ `{name}`", d).x.shape == prepare("y ~ .", d[["y", name]]).x.shape == (30, 1)


@pytest.mark.parametrize("sort", [False, True])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x1", range(1, 7)),
        ("X", range(1, 11)),
        ("t", range(1, 21)),
        ("X", np.arange(30) ** 2),
        ("Year", range(1991, 2021)),
        ("ageYears", range(20, 50)),
        ("class_rank", range(1, 31)),
        ("mg", range(10, 310, 10)),
        ("lipid", np.arange(30) ** 2),
    ],
)
def test_regular_measurements_are_kept(d, name, values, sort):
    d = d[["y", "z"]].sample(len(values), random_state=0)
    d = (d.sort_values("y") if sort else d).assign(**{name: values})
    for arguments in [("y ~ .", d), (d[["z", name]], d.y), ("y ~ .", [d])]:
        assert open_rows(*arguments).blueprint.variables == ("z", name)


def test_a_counter_that_could_be_a_measurement_is_left_out_aloud(d):
    for data in (d.assign(t=range(30)), [d.assign(t=range(30))[:15], d.assign(t=range(30))[15:]]):
        with pytest.warns(PyldaWarning, match="'t' numbers the rows"):
            assert "t" not in open_rows("y ~ .", data).blueprint.variables


def test_a_removed_columns_gaps_are_no_surprise_when_gaps_are_used(d):
    d.loc[d.index[:3], "x"] = np.nan
    assert open_rows("y ~ . - x + log(x)", d, na_action="use").origin.gaps == 3


@pytest.mark.parametrize("terms", ["x + z + is.na(x)", "log(x) + poly(z, 2) + is.na(x) + I(z %in% 1)"])
def test_that_it_is_missing_is_no_value_of_a_blank_row(d, terms):
    d.loc[d.index[:3], "x"] = d.loc[d.index[:1], "z"] = np.nan
    rows = open_rows(f"y ~ {terms}", d, na_action="use")
    assert (rows.origin.dropped, rows.origin.gaps) == (1, 2)
    assert np.isnan(rows.blueprint.apply(d, gaps=True)[0].block()).all(axis=1).tolist() == [True] + [False] * 29
    rows = open_rows("y ~ is.na(x)", d, na_action="use")
    assert rows.origin.dropped == 0
    assert rows.blueprint.apply(d, gaps=True)[0].block().sum() == 3


def test_units_that_are_all_missing_are_named(d):
    with pytest.raises(PyldaError, match="every value of 'k' is missing"):
        open_rows("y ~ .", d, by=d.k * np.nan)


def test_one_rank_is_not_a_row_counter(d):
    assert "a" in prepare("y ~ .", d.assign(a=d.x.rank(method="first"))).blueprint.variables


@pytest.mark.parametrize("spell", [int, float, "s{}".format])
def test_units_given_as_a_vector_are_left_out_as_a_name_is(d, spell):
    d = d[["y", "x"]].assign(who=[spell(i // 3) for i in range(30)], height=np.arange(30) // 3 + 0.5)
    for by in (d.who, d.who.to_numpy(), d.who.tolist(), d.who.astype(str) + "!", pl.Series(d.who.tolist())):
        rows = open_rows("y ~ .", d, by=by, subset=range(2, 30))
        for each in (rows, pickle.loads(pickle.dumps(rows)), rows.revised(None, {"by": None}, False)):
            assert each.blueprint.variables == ("x", "height")
        assert "who" in open_rows("y ~ . + who", d, by=by).blueprint.variables
    assert open_rows("y ~ .", d).revised(". ~ . - x", {"by": "who"}, False).blueprint.variables == ("height",)
    assert "x" in open_rows("y ~ .", d, by=d.x > d.x.median()).blueprint.variables
    assert open_rows(d[["x", "who"]], d.y, by=d.who).blueprint.variables == ("x",)


@pytest.mark.parametrize("argument", ["freq", "weights"])
def test_weights_given_as_a_column_are_left_out_as_a_name_is(d, argument):
    d = d[["y", "x"]].assign(n=np.arange(30) % 4)
    assert open_rows("y ~ .", d, **{argument: d.n}).blueprint.variables == ("x",)
    assert open_rows(d[["x", "n"]], d.y, **{argument: d.n}).blueprint.variables == ("x",)
    assert open_rows("y ~ .", d, **{argument: d.n + 1}).blueprint.variables == ("x", "n")


@pytest.mark.parametrize("form", ["Int64", "int64[pyarrow]", object, "polars", "chunks"])
def test_huge_integers_stay_apart_beside_a_missing_value(d, form):
    codes = [None, *(2**60 + i % 3 for i in range(1, 30))]
    d = d[["y", "x"]].assign(k=pd.array(codes, "Int64" if form in ("polars", "chunks") else form))
    data = pl.DataFrame({"y": list(d.y), "x": d.x, "k": codes}) if form == "polars" else d
    source = [d[:10], d[10:]] if form == "chunks" else data
    blueprint = open_rows("y ~ x + factor(k)", source).blueprint
    assert blueprint.columns.tolist() == ["x", f"factor(k){2**60 + 1}", f"factor(k){2**60 + 2}"]
    np.testing.assert_array_equal(blueprint.apply(data)[0].block()[:4, 1:], [[np.nan] * 2, [1, 0], [0, 1], [0, 0]])
    for condition in (f"k == {2**60 + 1}", f"k %in% c(3, {2**60 + 1})"):
        assert open_rows("y ~ x", source, subset=condition).moments(False).total == 10
    data = d.assign(k=pd.array([None, *(2**60 + i * 2**50 for i in range(29))], "Int64"))
    as_numbers = open_rows("y ~ k + x:k + log(k)", data).blueprint
    assert as_numbers.apply(data)[0].block()[1, 0] == 2.0**60
    assert as_numbers.columns.tolist() == ["k", "log(k)", "k:x"]


def test_ranks_are_not_row_counters(d):
    assert prepare("y ~ .", d.assign(a=d.x.rank(method="first"), b=d.z.rank(method="first"))).x.shape[1] == 7


def test_whole_measurements_are_not_row_counters(d):
    assert prepare("y ~ .", d.assign(grams=np.sort(np.random.default_rng(0).choice(5000, 30, False)))).x.shape[1] == 6


@pytest.mark.parametrize("only", ["a", True, pd.Categorical(["a"] * 30, ["a", "b"], ordered=True)])
def test_a_factor_of_one_level_is_a_constant_column(d, only):
    sample = prepare("y ~ x * f", d.assign(f=only))
    assert not sample.x.block()[:, 1:].any()
    assert sample.blueprint.sources([1, 2]) == ["f", "x:f"]


def test_empty_rows_are_dropped_and_counted(d):
    lines = d.to_csv(index=False).splitlines()
    rows = open_rows("y ~ .", pd.read_csv(io.StringIO("\n".join([*lines[:5], ",,,,", *lines[5:], ",,,,"]))))
    same(rows.head(), prepare("y ~ .", d))
    assert rows.origin.dropped == 2


def test_matrices(d):
    x = d[["x", "z"]].assign(big=d.k > 2)
    sample, origin = prepare(x, d.y), open_rows(x, d.y).origin
    assert (sample.blueprint.columns.tolist(), origin.response, origin.formula) == (["x", "z", "big"], "y", None)
    for other in (x.to_numpy(), x.to_numpy(float), x.to_numpy().tolist(), pl.from_pandas(x), x.to_dict("list")):
        np.testing.assert_array_equal(prepare(other, d.y.tolist()).x.block(), sample.x.block())
        np.testing.assert_array_equal(numeric_matrix(other, "x")[0].block(), sample.x.block())
    assert prepare(x.to_numpy(), d.y).blueprint.columns.tolist() == [0, 1, 2]
    assert prepare(d.x, d.y).blueprint.columns.tolist() == ["x"]
    assert open_rows(np.ma.masked_less(d.z.to_numpy(), 0), d.y).origin.dropped == (d.z < 0).sum()
    assert open_rows(x.to_numpy(float), d.y.set_axis(range(5, 35))).labels().index[0] == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda d: (d, d.y), "'y' holds text"),
        (lambda d: (d[["x"]].assign(c=pd.Categorical(d.k)), d.y), "'c' holds categories"),
        (lambda d: (d[["x", "x"]], d.y), "More than one column"),
        (lambda d: (d[["x"]], d.y[:5]), "30 rows, but the grouping has 5"),
        (lambda d: (d[["x"]], d.y[::-1]), "another order"),
        (lambda d: (d[["x"]], None), "Give either"),
        (lambda d: (d, "y ~ x"), "Give either"),
        (lambda d: (d[[]], d.y), "no predictors"),
        (lambda d: (np.zeros((30, 2, 2)), d.y), "3 dimensions"),
        (lambda d: ([[1], [1, 2]], [1, 2]), "different lengths"),
    ],
)
def test_matrices_refused(d, arguments, message):
    with pytest.raises(PyldaError, match=message):
        prepare(*arguments(d))


def test_numeric_matrix_copies_nothing_and_names_text(d):
    array = np.ones((5, 3))
    x, columns, index = numeric_matrix(array, "x")
    assert np.shares_memory(x.parts[0], array)
    assert (columns.tolist(), len(index)) == ([0, 1, 2], 5)
    with pytest.warns(PyldaWarning, match="'rownames' of x is a saved index"):
        assert numeric_matrix(d[["x"]].assign(rownames=1), "x")[1].tolist() == ["x"]
    with pytest.raises(PyldaError, match="'y' holds text"):
        numeric_matrix(d, "x")
