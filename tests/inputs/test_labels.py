"""Labels: their matching, their order, and the containers that they come in."""

import datetime
import json
from decimal import Decimal
from pathlib import Path

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pylda import PyldaError, lda, predict, table
from pylda.data import factorize
from pylda.inputs.labels import match_labels

R = json.loads((Path(__file__).parents[1] / "reference" / "labels.json").read_text(encoding="utf-8"))

SAME = [
    [100000, 100000.0, np.int32(100000), np.float32(100000), Decimal("100000.00")],
    [0, False, -0.0, np.False_],
    [0.3, 0.1 + 0.2, np.float32(0.3), Decimal("0.3")],
    [1, True, 1 - 1e-16],
    [1e15 + 1, 10**15 + 1],
    [1e15 + 2],
    [2**62, Decimal(2**62)],
    [2**62 + 1],
    [pd.Timestamp("2020-01-31"), datetime.date(2020, 1, 31), datetime.datetime(2020, 1, 31), "2020-01-31"],
    [pd.Timestamp("2021-01-01", tz="UTC"), pd.Timestamp("2021-01-01 09:00", tz="Asia/Tokyo")],
    ["a", np.str_("a")],
    ["A"],
]


@pytest.mark.parametrize("seed", range(30))
def test_labels_match_by_value_whatever_their_type(seed):
    rng = np.random.default_rng(seed)
    given, levels = ([alike[rng.integers(len(alike))] for alike in SAME] for _ in range(2))
    assert match_labels(given, levels) == list(range(len(SAME)))
    assert match_labels(given[:6], levels[6:]) == [-1] * 6


def test_text_matches_what_it_spells_but_not_other_text():
    assert match_labels(["100000", "1e+05", "100000.0", "0100000"], [100000.0]) == [0, 0, 0, -1]
    assert match_labels(["TRUE", "True", "true", "yes"], [False, True]) == [1, 1, 1, -1]
    assert match_labels([2.0, False, 7], ["False", "2"]) == [1, 0, -1]
    assert match_labels(["1.0", "TRUE"], ["1", "True"]) == [-1, -1]


def test_text_sorts_as_in_r():
    assert factorize(sorted(R["sorted"]), "words")[1].tolist() == R["sorted"]


@pytest.mark.parametrize("wrap", [list, np.array, pd.Categorical, pl.Series, pa.array, lambda x: x[::-1]])
def test_doubles_that_print_alike_are_one_level(wrap):
    assert table(wrap([0.1 + 0.2, 0.3, 0.5, 0.3])).to_dict() == {0.3: 3, 0.5: 1}


def test_large_whole_doubles_stay_apart():
    assert str(table([1e15 + 1, 1e15 + 2])).split() == ["1000000000000001", "1000000000000002", "1", "1"]


def test_a_level_fitted_in_one_type_is_found_in_another(d):
    d["dose"] = np.tile([0.1, 0.3], 15)
    fit = lda("y ~ x + factor(dose)", d)
    for dose in [d.dose.astype("float32"), d.dose + 0.2 - 0.2]:
        assert predict(fit, d.assign(dose=dose)).posterior.equals(predict(fit, d).posterior)


def test_an_index_keeps_its_time_zone():
    utc = pd.Series(pd.to_datetime(["2020-01-01"], utc=True))
    for zone in ["UTC", "Asia/Tokyo", "UTC"]:
        for times in [utc.dt.tz_convert(zone), pl.from_pandas(utc.dt.tz_convert(zone))]:
            assert (str(table(times).index.tz), table(times).index[0]) == (zone, utc[0])


class OwnSeries(pl.Series):
    pass


def encoded(values):
    return pa.array(values).dictionary_encode(null_encoding="encode")


CONTAINERS = {
    "polars": pl.Series,
    "polars subclass": OwnSeries,
    "polars frame": lambda values: pl.DataFrame({"g": values}),
    "narwhals of polars": lambda values: nw.from_native(pl.Series(values), series_only=True),
    "narwhals of pandas": lambda values: nw.from_native(pd.Series(values), series_only=True),
    "narwhals of Arrow": lambda values: nw.from_native(pa.chunked_array([values]), series_only=True),
    "dictionary": encoded,
    "dictionaries": lambda values: pa.chunked_array([encoded(values[:2]), encoded(values[2:])]),
    "dictionary in pandas": lambda values: pd.Series(pd.arrays.ArrowExtensionArray(encoded(values))),
    "repeated entries": lambda values: pa.DictionaryArray.from_arrays(pa.array(range(5), pa.uint8()), values),
}


@pytest.mark.parametrize(
    "values", [["b", None, "a", "b", "c"], [7, None, 3, 7, 2**40], [True, None, False, True, True]]
)
@pytest.mark.parametrize("container", CONTAINERS)
def test_any_container_gives_the_same_labels(container, values):
    codes, levels = factorize(CONTAINERS[container](values), "g")
    assert [None if code < 0 else levels[code] for code in codes] == values
    assert levels.is_unique


@pytest.mark.parametrize("values", [[1, None, -5], [2**100, None, 2**100 + 1]])
def test_polars_int128(values):
    codes, levels = factorize(pl.Series(values, dtype=pl.Int128), "g")
    assert [None if code < 0 else levels[code] for code in codes] == values


@pytest.mark.parametrize("dtype", [">i2", ">u8", ">f4", ">f8", ">U4", ">M8[D]"])
def test_big_endian(dtype):
    values = np.array([3000, 1, 3000]).astype(dtype)
    assert factorize(values, "g")[0].tolist() == [1, 0, 1]


def test_a_narwhals_enum_keeps_its_order():
    series = nw.from_native(pl.Series(["a", "z"], dtype=pl.Enum(["z", "a"])), series_only=True)
    assert factorize(series, "g")[1].tolist() == ["z", "a"]


@pytest.mark.parametrize("values", [3, {"a": 1}, {1, 2}, np.eye(2), pl.DataFrame({"a": [1], "b": [2]})])
def test_what_is_no_vector_is_refused(values):
    with pytest.raises(PyldaError, match="'g' must be a vector"):
        factorize(values, "g")
