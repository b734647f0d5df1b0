import pickle

import numpy as np
import pandas as pd
import pytest

from pylda import PyldaError
from pylda.chunks import open_rows


@pytest.fixture
def visits():
    subject = np.repeat(["f", "e", "d", "c", "b", "a"], 4)
    x = np.random.default_rng(0).normal(size=24)
    return pd.DataFrame({"g": np.repeat([0, 1], 12), "x": x, "subject": subject})


def labels(rows):
    units = rows.units()
    assert np.array_equal(units.codes, rows.sample("").units)
    return [units.levels[code] for code in units.codes]


def test_units_by_name_vector_or_index_level(visits):
    for rows in (
        open_rows("g ~ .", visits, by="subject"),
        open_rows("g ~ x", visits, by=visits.subject),
        open_rows("g ~ .", visits.set_index("subject"), by="subject"),
        open_rows(visits[["x", "subject"]], visits.g, by="subject"),
    ):
        for each in (rows, pickle.loads(pickle.dumps(rows))):
            assert (each.blueprint.columns.tolist(), each.origin.by) == (["x"], "subject")
            assert labels(each) == visits.subject.tolist()
            assert each.units().levels == list("abcdef")


def test_units_go_with_their_rows(visits):
    visits.loc[0, "x"] = visits.loc[5, "subject"] = np.nan
    rows = open_rows("g ~ .", visits, by="subject", subset="subject != 'a' | is.na(subject)")
    assert labels(rows) == visits.dropna().query("subject != 'a'").subject.tolist()
    assert (rows.origin.dropped, rows.units().levels) == (2, list("bcdef"))


def test_update_keeps_changes_or_removes_the_units(visits):
    rows = open_rows("g ~ .", visits, by="subject")
    assert labels(rows.revised(". ~ . + I(x^2)", {"subset": range(4, 24)}, False)) == visits.subject[4:].tolist()
    assert labels(rows.revised(None, {"data": visits[::-1]}, False)) == visits.subject[::-1].tolist()
    assert rows.revised(None, {"by": np.arange(24) // 2}, False).origin.by == "unit"
    plain = rows.revised(None, {"by": None}, False)
    assert (plain.units(), plain.origin.by, plain.blueprint.columns.tolist()) == (None, None, ["x"])


def test_bad_units_are_refused(visits):
    for data, by, message in [
        (visits, [1, 2], "by has 2 values"),
        (visits, visits.subject[::-1], "by has the same index labels"),
        (visits, "subjekt", "Did you mean 'subject'"),
        ([visits, visits], "subject", "by= needs the rows in memory"),
    ]:
        with pytest.raises(PyldaError, match=message):
            open_rows("g ~ x", data, by=by)
