"""Reading rows with gaps, and new rows with values that a fit cannot use."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from pylda import PyldaError, PyldaWarning, lda
from pylda.chunks import map_design, open_rows


def design(rows):
    return rows.head().x.block()


@pytest.fixture
def holed(d):
    d.loc[[0, 1, 5], "x"] = d.loc[[1, 2, 5], "f"] = d.loc[3, "y"] = np.nan
    return d[["y", "x", "f"]].assign(z=d.z.mask(d.index == 5))


def test_each_row_with_a_group_and_some_value_is_kept(holed):
    rows = open_rows("y ~ x + f + z", holed, na_action="use")
    kept = holed.drop([3, 5])
    for each in (rows, pickle.loads(pickle.dumps(rows))):
        assert each.labels().index.equals(kept.index)
        np.testing.assert_array_equal(np.isnan(design(each)), kept[["x", "f", "f", "z"]].isna())
        assert (each.head().gaps, each.origin.gaps, each.origin.dropped, each.origin.usable) == (True, 3, 2, 0)
    default = rows.revised(None, {"na_action": "omit"}, False)
    assert (default.head().gaps, default.origin.gaps, default.origin.dropped, default.origin.usable) == (False, 0, 5, 3)


def test_complete_rows_are_read_as_ever(holed):
    rows = open_rows("y ~ x * f", holed, na_action="use", subset=range(6, 30))
    assert not rows.head().gaps
    np.testing.assert_array_equal(design(rows), design(open_rows("y ~ x * f", holed[6:])))


@pytest.mark.parametrize("term", ["scale(x)", "poly(x, 2)", "bs(x, 4)", "ns(x, 2)", "cut(x, 2)", "I(x - mean(x))"])
def test_functions_learn_from_the_values_that_there_are(d, term):
    d.loc[:3, "x"] = np.nan
    x = design(open_rows(f"y ~ z + is.na(x) + {term}", d, na_action="use"))
    assert x[:, 1].tolist() == [1] * 4 + [0] * 26
    assert np.isnan(x[:4, 2:]).all()
    np.testing.assert_allclose(x[4:, 2:], design(open_rows(f"y ~ {term}", d[4:])), atol=1e-12)


def test_what_gaps_cannot_mend(holed):
    with pytest.warns(PyldaWarning, match=r"log\(z\) is undefined in \d+ of the rows, and is taken as missing"):
        open_rows("y ~ x + log(z)", holed, na_action="use")
    for data, message in [
        (holed.assign(z=np.nan), "every value of 'z' is missing"),
        (holed.assign(z=holed.z.mask(holed.index == 0, np.inf)), "infinite values in 'z'"),
        ([holed, holed], "na_action='use' needs the rows in memory"),
    ]:
        with pytest.raises(PyldaError, match=message):
            open_rows("y ~ x + z", data, na_action="use")


@pytest.mark.parametrize("na_action", ["omit", "use"])
@pytest.mark.parametrize("only", [1.5, "north"])
def test_a_constant_columns_gaps_cost_no_rows(d, only, na_action):
    d["site"] = pd.Series([only, None] * 15).infer_objects()
    ways = [("y ~ x + site + z", d)] + [(d[["x", "site", "z"]], d.y)] * (only == 1.5)
    for arguments in ways + [("y ~ x + site + z", [d[:9], d[9:]])] * (na_action == "omit"):
        with pytest.warns(PyldaWarning, match="'site' is constant in the fitted rows, and left out"):
            fit = lda(*arguments, na_action=na_action)
        expected = lda("y ~ x + z", d).posterior
        np.testing.assert_allclose(fit.posterior, expected, atol=1e-10)
        np.testing.assert_allclose(pickle.loads(pickle.dumps(fit)).predict(d[["x", "z"]]).posterior, expected)
    with pytest.raises(PyldaError, match="'site' is constant, but its gaps cost rows"):
        lda("y ~ x + site", iter([d]))
    assert open_rows("y ~ z + x:site", d).origin.dropped == 15


@pytest.mark.parametrize(
    ("term", "column", "value"),
    [
        ("f", "f", "new"),
        ("o", "o", "new"),
        ("x:f", "f", "new"),
        ("factor(k)", "k", 9),
        ("interaction(f, x > 4)", "f", "new"),
        ("I(o > 'a')", "o", "new"),
        ("log(x)", "x", 0.0),
        ("sqrt(x)", "x", -1.0),
        ("poly(x, 2)", "x", np.inf),
        ("cut(x, 3)", "x", 99.0),
    ],
)
def test_a_bad_value_spoils_one_term_of_one_row(d, term, column, value):
    blueprint = open_rows(f"y ~ z + {term}", d.assign(o=pd.Categorical(d.f, ["a", "B", "c"], True))).blueprint
    new = d.assign(o=d.f)
    expected = blueprint.apply(new)[0].block()
    new.loc[[4, 20], column], new.loc[7, column] = value, np.nan
    expected[[4, 7, 20], 1:] = np.nan
    for data in (new, [new[:4], new[4:5], new[5:]]):
        with pytest.warns(PyldaWarning, match=f"2 rows of newdata: .*'{column}'") as caught:
            found = map_design(blueprint, data, lambda x, labels: pd.DataFrame(x.block()))
        assert len(caught) == 1
        np.testing.assert_allclose(found if data is new else found.join(lambda part: part), expected)
    for data in (new[4:5], [new[4:5], new[20:21]]):
        with pytest.raises(PyldaError, match="No row is left"):
            map_design(blueprint, data, lambda x, labels: None)
    with pytest.warns(PyldaWarning, match="taken as missing"):
        assert blueprint.apply(new[4:5], gaps=True)[0].block()[0, 0] == d.z[4]


def test_a_partition_of_bad_rows_costs_no_other(d):
    blueprint = open_rows("y ~ f", d).blueprint
    new = dd.from_pandas(d.assign(f=d.f.mask(d.index < 10, "new")), npartitions=3)
    found = map_design(blueprint, new, lambda x, labels: labels.frame(x.block(), blueprint.columns))
    with pytest.warns(PyldaWarning, match="10 rows"):
        assert found.join(lambda part: part).compute().fB.isna().tolist() == [True] * 10 + [False] * 20


def test_a_spent_iterator_is_refused_but_empty_chunks_are_not(d):
    fit, chunks = lda("y ~ x", d), iter([d])
    fit.predict(chunks)
    with pytest.raises(PyldaError, match="used up"):
        fit.predict(chunks)
    assert fit.predict(iter([d[:0]])).class_.empty
