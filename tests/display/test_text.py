import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pylda import PyldaError
from pylda.display import format_numbers, label, to_text

RECORDED = json.loads((Path(__file__).parents[1] / "reference" / "printing.json").read_text("utf-8"))


def vector(recorded):
    kind = int if recorded["integer"] else float
    return [None if text == "NA" else kind(float(text)) for text in recorded["values"]]


def array(recorded):
    """A pandas array that tells NA from NaN, as R does."""
    values = vector(recorded)
    if None not in values:
        return np.array(values)
    filled, missing = np.array([value or 0 for value in values]), np.array([value is None for value in values])
    return (pd.arrays.IntegerArray if filled.dtype.kind == "i" else pd.arrays.FloatingArray)(filled, missing)


def matrix(case):
    frame = pd.DataFrame(dict(enumerate(map(array, case["columns"]))))
    frame.index = pd.Index(case["rows"], name=case["titles"][0] or None)
    frame.columns = pd.Index(case["names"], name=case["titles"][1] or None)
    return frame


PRINTERS = {
    "format": lambda case: format_numbers(vector(case["x"]), case["digits"]),
    "label": lambda case: label(vector(case["x"])[0]),
    "vector": lambda case: to_text(pd.Series(array(case["x"]), case["names"]), case["digits"]),
    "matrix": lambda case: to_text(matrix(case), case["digits"]),
}


@pytest.mark.parametrize("kind", PRINTERS)
def test_equals_r_character_for_character(kind):
    assert len(RECORDED[kind]) >= 100
    for case in RECORDED[kind]:
        assert PRINTERS[kind](case) == case["text"], case


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.True_, "TRUE"),
        (False, "FALSE"),
        (1.0, "1"),
        (100_000, "100000"),
        (np.float32(0.1), "0.1"),
        (pd.NA, "<NA>"),
        (pd.NaT, "<NA>"),
        (np.nan, "<NA>"),
        ("007", "007"),
        (pd.Timestamp("2020-01-02"), "2020-01-02"),
        (pd.Timestamp("2020-01-02 03:04"), "2020-01-02 03:04:00"),
        (("a", 1.0), "a 1"),
    ],
)
def test_label(value, text):
    assert label(value) == text


def test_large_integers_keep_every_digit():
    assert format_numbers(np.array([2**62 + 1, 1])) == ["4611686018427387905", "1".rjust(19)]


def test_room_is_left_for_rounding_up():
    assert format_numbers([1.1, 0.6, -9.72], digits=1) == ["  1.1", "  0.6", " -9.7"]


def test_digits_are_checked():
    with pytest.raises(PyldaError, match="digits"):
        format_numbers([1.0], digits=0)


def test_columns_of_every_kind():
    frame = pd.DataFrame(
        {
            "text": ["007", None],
            "flag": [True, False],
            "level": pd.Categorical([1.0, 2.5]),
            "mixed": [1 / 3, "none"],
            "count": pd.array([1, None], "Int64"),
        }
    )
    assert to_text(frame, digits=3).split("\n") == [
        "  text  flag level mixed count",
        "0  007  TRUE     1 0.333     1",
        "1 <NA> FALSE   2.5  none    NA",
    ]


def test_empty_bodies():
    assert to_text(pd.Series([], dtype=float)) == "named numeric(0)"
    assert to_text(pd.DataFrame(columns=["a", "b"])).split() == ["a", "b"]
    assert to_text(pd.DataFrame(index=["a", "b"])) == " \na\nb"
