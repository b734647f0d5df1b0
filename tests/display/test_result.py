import html
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pytest

from pylda import PyldaError
from pylda.display import Result, Section, Table

AWKWARD = ["<b>", "a|b", "$x$", "a_b", "*a*", "[a](b)", "a\\b", "a\nb", "&amp;", "007", "1e5", "\x1b[31m", "50%", "--"]


class Shown(Result):
    def __init__(self, *sections):
        self.sections = list(sections)

    def _sections(self):
        return self.sections


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    class_: str
    p_value: float
    _private: int = 0

    @cached_property
    def cached(self):
        return 2 * self.p_value

    @property
    def costly(self):
        raise AssertionError("computed")

    def _sections(self):
        return [Section("Class:", self.class_)]


def test_sections_are_set_apart_by_a_blank_line():
    shown = Shown(
        Section("Call:", "f(x)"),
        Section("Prior:", pd.Series({"a": 1 / 3, "b": 2 / 3}), digits=2),
        Section("", pd.DataFrame({"x": [1.5]}, ["a"])),
    )
    assert (
        repr(shown) == str(shown) == shown.to_text() == "Call:\nf(x)\n\nPrior:\n   a    b \n0.33 0.67 \n\n    x\na 1.5"
    )


def test_fields_by_name():
    fit = Fit("a", 0.25)
    assert (fit["class"], fit["class_"], fit["p.value"], fit["cached"]) == ("a", "a", 0.25, 0.5)
    assert repr(fit) == "Class:\na"


@pytest.mark.parametrize("name", ["typo", "_private", "to_text", 0])
def test_an_unknown_name_lists_the_fields_without_computing_them(name):
    fit = Fit("a", 0.25)
    with pytest.raises(KeyError, match="it has 'cached', 'class', 'costly', 'p_value'\""):
        fit[name]
    assert "cached" not in vars(fit)


def test_a_result_is_not_a_sequence():
    with pytest.raises(TypeError, match="not iterable"):
        list(Fit("a", 0.25))


def test_marked_rows():
    shown = Shown(Section("", pd.DataFrame({"x": [10, 20]}, ["a", "b"]), marked=pd.Series([False, True], [7, 7])))
    assert str(shown) == "     x\na   10\nb * 20"
    assert re.findall('color: red">(.*?)<', shown.to_html()) == ["b", "20"]
    assert r"b \*" in shown.to_markdown() and shown.to_markdown().count("*") == 1
    assert "b *" in shown.to_latex() and shown.to_latex().count("*") == 1
    with pytest.raises(PyldaError, match="marked"):
        Section("", pd.Series([1, 2]), marked=[True])


def everywhere(text):
    """A result with the text as title, axis title, row label, column label and cell."""
    return Shown(Section(text, pd.DataFrame([[text]], pd.Index([text], name=text), [text])))


def displayed(text):
    return text.replace("\n", r"\n").replace("\x1b", r"\033")


@pytest.mark.parametrize("text", AWKWARD)
def test_html_reads_back_as_the_text(text):
    markup = everywhere(text)._repr_html_()
    pieces = [html.unescape(piece).strip() for piece in re.split("<[^>]*>", markup) if piece.strip()]
    assert pieces == [displayed(text)] * 5
    assert markup.startswith('<div class="tex2jax_ignore mathjax_ignore">')


@pytest.mark.parametrize("text", AWKWARD)
def test_markdown_reads_back_as_the_text(text):
    title, _, header, _, row = everywhere(text).to_markdown().split("\n")
    pieces = [title[2:-2], *re.findall(r"(?:\\.|[^|\\])+", header + row)]
    assert not re.search(r"[<$*_\[]", re.sub(r"\\.", "", "".join(pieces)))
    assert [html.unescape(re.sub(r"\\(.)", r"\1", piece)).strip() for piece in pieces] == [displayed(text)] * 5


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("<b>", r"\textless{}b\textgreater{}"),
        ("a|b", r"a\textbar{}b"),
        ("$x_1^2$", r"\$x\_1\textasciicircum{}2\$"),
        (r"\end{x}", r"\textbackslash{}end\{x\}"),
        ("5% & #1", r"5\% \& \#1"),
        ("[1,2)", "{}[1,2)"),
        ("*", "{}*"),
        ("a--b", "a-{}-b"),
        ("007", "007"),
    ],
)
def test_latex_escapes(text, escaped):
    assert everywhere(text).to_latex().count(escaped) == 5


def test_a_text_body_stays_text():
    shown = Shown(Section("", "y ~ `<b>`\n```"))
    assert "<pre>y ~ `&lt;b&gt;`\n```</pre>" in shown.to_html()
    assert shown.to_markdown() == "````\ny ~ `<b>`\n```\n````"
    assert r"\texttt{y~\textasciitilde{}~\textasciigrave{}\textless{}b" in shown.to_latex()


def test_exports_keep_rs_digits():
    shown = Shown(Section("", pd.DataFrame({"x": [0.5, 1 / 3]})), Section("", pd.Series([1e5])))
    for markup in (shown.to_html(), shown.to_markdown(), shown.to_latex()):
        assert "0.5000000" in markup and "1e+05" in markup


def test_long_bodies_are_cut_on_screen_only():
    rows = np.arange(100)
    shown = Shown(Section("", pd.DataFrame({"x": rows + 1000}), marked=rows == 99, most_rows=60))
    assert " ".join(line.split()[0] for line in str(shown).split("\n")[1:-1]) == "0 1 2 3 4 ... 95 96 97 98 99"
    assert str(shown).endswith("99 * 1099\n[100 rows x 1 columns]")
    assert "1050" not in shown._repr_html_() and "[100 rows" in shown._repr_html_()
    assert all("1050" in whole for whole in (shown.to_text(), shown.to_html(), shown.to_markdown(), shown.to_latex()))


def test_what_is_cut_by_default():
    assert str(Shown(Section("", pd.DataFrame(np.ones((100, 2)))))).count("\n") == 100
    assert str(Table(np.ones((5000, 2)))).count("\n") == 5001
    assert str(Table(np.ones((2, 10**5)))).endswith("[2 rows x 100,000 columns]")
    assert "[1,000,000 values: " in str(Shown(Section("", pd.Series(np.ones(10**6)))))


def test_a_wide_result_prints_in_a_screen_and_exports_whole():
    wide = pd.DataFrame(np.ones((2, 3000))).add_prefix("gene")
    shown = Shown(Section(" + ".join(wide), ""), Section("Means:", wide), Section("Scaling:", wide.T))
    assert len(str(shown)) < 2000
    assert str(shown).count("to_text() has them all") == 2
    assert shown.to_text().count("gene1500") == 3
