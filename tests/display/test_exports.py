import io
import pickle
import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pytest

import pylda
from pylda import PyldaError, dataset, lda, predict, summary, table
from pylda.display import INTERNAL, Result, ResultFrame, Section, Sentence, format_numbers

FORMATS = ["to_text", "to_html", "to_markdown", "to_latex"]
IRIS = dataset("iris")
FIT = lda("Species ~ .", IRIS)
AWKWARD = IRIS.iloc[::5, :2].set_axis([f"<b>{i}|5%" for i in range(30)]).set_axis(["<b>", "a|5%"], axis=1)


class Shown(Result):
    def __init__(self, *sections):
        self._parts = list(sections)

    def _sections(self):
        return self._parts


@pytest.mark.parametrize("export", FORMATS)
@pytest.mark.parametrize(
    "make",
    [
        lambda: FIT,
        lambda: summary(FIT),
        lambda: predict(FIT),
        lambda: pylda.prop_table(table(IRIS.Species)),
        lambda: pylda.prop_table(table(IRIS.Species, FIT.class_)),
        lambda: pylda.prop_table(table(IRIS.Species, FIT.class_, FIT.class_)),
        lambda: pylda.misclassification(FIT),
        lambda: pylda.compare_metrics(IRIS.iloc[:, :2], [5, 3]).head(),
        lambda: ResultFrame(FIT.scaling),
    ],
)
def test_every_export_takes_digits_and_a_caption(make, export):
    method = getattr(make(), export)
    assert re.search(r"\.\d{4}", method())
    short = method(digits=2, caption="Three species")
    assert "Three species" in short and re.search(r"\.\d\d", short)
    assert not re.search(r"\.\d{4}", short)


@pytest.mark.parametrize(
    ("values", "decimals", "expected"),
    [
        ([0.829378, -2.201212, -1e-9], 3, [" 0.829", "-2.201", " 0.000"]),
        ([0.9912, 0.0088], 6, ["0.9912", "0.0088"]),  # no zeros that would claim digits it lacks
        ([8.0, 288.0], 2, ["  8", "288"]),
        ([3.41e-6, 1.2e-7], 3, ["3.41e-06", "1.20e-07"]),
        ([1234.56, None, np.inf], 0, ["1235", "  NA", " Inf"]),
    ],
)
def test_digits_are_decimal_places(values, decimals, expected):
    assert format_numbers(values, decimals=decimals) == expected


def test_digits_round_a_sentences_numbers_but_not_its_labels():
    shown = Shown(Section("", Sentence("{}: {:.7g} on {:,} df, {:.1%}", "{0.125}", 2 / 3, 1000, 0.985)))
    assert shown.to_text() == "{0.125}: 0.6666667 on 1,000 df, 98.5%"
    assert shown.to_text(digits=2) == "{0.125}: 0.67 on 1,000 df, 98.5%"


def test_a_caption_stays_text():
    t, caption = table(IRIS.Species, FIT.class_), "<b>5% of $x_1$"
    assert "<table>\n<caption>&lt;b&gt;5% of $x_1$</caption>" in t.to_html(caption=caption)
    assert "<figcaption>" in FIT.to_html(caption=caption) and "<b>" not in FIT.to_html(caption=caption)
    assert t.to_markdown(caption=caption).startswith("Table: &lt;b&gt;5% of \\$x\\_1\\$\n\n|")
    for latex in (FIT.to_latex(caption=caption), t.to_latex(caption=caption, label="tab:counts")):
        assert r"\caption{\textless{}b\textgreater{}5\% of \$x\_1\$}" in latex
        assert latex.startswith(r"\begin{table}") and latex.strip().endswith(r"\end{table}")


@pytest.mark.parametrize("options", [{"digits": -1}, {"digits": 2.5}, {"digits": "3"}, {"caption": 3}])
@pytest.mark.parametrize("export", FORMATS)
def test_bad_options(export, options):
    with pytest.raises(PyldaError, match=next(iter(options))):
        getattr(FIT, export)(**options)


@pytest.mark.parametrize(
    "make",
    [
        lambda: pylda.compare_metrics(AWKWARD, [5, 3]),
        lambda: pylda.compare_metrics(AWKWARD, [5, 3]).sort_values("euclidean").head(),
        lambda: pylda.nearest_neighbors(AWKWARD, k=1),
        lambda: pylda.nearest_neighbors(AWKWARD.set_index([AWKWARD.index] * 2), k=1),
        lambda: pylda.knn_bootstrap(AWKWARD.reset_index(drop=True), seed=0),
        lambda: pylda.outliers(AWKWARD),
    ],
)
@pytest.mark.parametrize("options", [{}, {"index": True}])
def test_frames_escape_their_labels(make, options):
    found = pickle.loads(pickle.dumps(make()))
    for markup in (found.to_html(**options), found.to_markdown(**options), found._repr_html_()):
        assert "<b>" not in markup and "&lt;b&gt;" in markup
    assert r"\textbar{}5\%" in found.to_latex(**options) and "|5%" not in found.to_latex(**options)


def test_pandas_options_and_files(tmp_path):
    frame = ResultFrame({"a_b": [1 / 3], "code": ["007"]})
    assert "0.33 " in frame.to_latex(columns=["a_b"], digits=2) and "code" not in frame.to_latex(columns=["a_b"])
    assert "third" in frame.to_latex(formatters={"a_b": lambda value: "third"})
    assert re.search(r"0\.33 \| 007", frame.to_markdown(index=False, digits=2))
    assert "<caption>c</caption>" in frame.to_html(index=False, caption="c")
    buffer = io.StringIO()
    assert frame.to_latex(buffer, digits=2) is frame.to_latex(tmp_path / "t.tex", digits=2) is None
    assert buffer.getvalue() == (tmp_path / "t.tex").read_text() == frame.to_latex(digits=2)


def test_each_level_of_an_index_has_a_column():
    frame = ResultFrame({"x": [1]}, pd.MultiIndex.from_tuples([("a b", "c")], names=["first", "second"]))
    header, _, row = (line.replace(" ", "") for line in frame.to_markdown().split("\n"))
    assert (header, row) == ("|first|second|x|", "|ab|c|1|")


@dataclass(frozen=True, eq=False, repr=False)
class Fields(Result):
    lambda_: float
    model: int = field(metadata=INTERNAL)
    _private: int = 0

    @cached_property
    def costly(self):
        raise AssertionError("computed")

    @property
    def x(self):
        raise AttributeError

    def _absent(self):
        return ("x",)


def test_keys_are_the_public_fields_and_compute_nothing():
    result = Fields(0.5, 1)
    assert result.keys() == ["lambda", "costly"]
    assert result["lambda"] == result["lambda_"] == 0.5
    with pytest.raises(KeyError, match="it has 'costly', 'lambda'\""):
        result["model"]


def notebook_text(result):
    class Printer(list):
        text = list.append

    result._repr_pretty_(printer := Printer(), False)
    return printer[0]


def test_a_wide_fit_is_abridged_but_for_its_exports():
    fit = lda(np.random.default_rng(0).normal(size=(40, 1500)), list("ab") * 20, shrinkage=0.5)
    for result in (fit, summary(fit)):
        assert len(result._repr_html_()) + len(notebook_text(result)) < 40_000
    assert "[2 rows x 1,500 columns]" in fit._repr_html_() and "rows x" not in fit.to_text()
    assert str(fit).count("\n") < 40
    assert notebook_text(FIT) == repr(FIT)


def test_a_notebook_cuts_long_text_and_many_sections_but_not_a_short_side():
    assert len(Shown(Section("", "x + " * 10**5))._repr_html_()) < 3000
    assert notebook_text(Shown(*[Section("", "a")] * 500)).endswith("[440 more sections: print shows them]")
    assert notebook_text(Shown(Section("", pd.DataFrame(np.ones((30, 5000)))))).count("\n") == 31
