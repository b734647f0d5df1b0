"""The manual's examples run and show their real output, its links resolve, and its reference is complete."""

import doctest
import inspect
import re
from pathlib import Path
from urllib.parse import unquote

import pytest
from matplotlib import pyplot

import pylda
import pylda.sklearn
from vignettes.render import portable

ROOT = Path(__file__).parent.parent
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PUBLIC = {name: getattr(pylda, name) for name in pylda.__all__} | {
    name: getattr(pylda.sklearn, name) for name in ("LDAClassifier", "QDAClassifier")
}


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


def read(page):
    return page.read_text("utf-8")


class AnyLapack(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        same = super().check_output
        return same(want, got, optionflags) or same(portable(want), portable(got), optionflags)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Examples may write files and draw."""
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@each([page for page in MANUAL if re.search(r"^(>>> |```python)", read(page), re.MULTILINE)])
def test_examples(page, scratch):
    """Blocks run in order, in one namespace. Those with ``>>>`` must give their output; other Python must run."""
    text, names, report = read(page), {"__name__": "__main__"}, []
    runner = doctest.DocTestRunner(AnyLapack(), False, doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        line = text.count("\n", 0, block.start(2))
        if ">>> " in code:
            test = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), line)
            runner.run(test, out=report.append, clear_globs=False)
            names = test.globs
        elif language == "python":
            exec(compile("\n" * line + code, page, "exec"), names)
    if report:
        pytest.fail("".join(report), pytrace=False)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each([*MANUAL, *sorted(ROOT.glob("vignettes/*.md"))])
def test_relative_links_resolve(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", read(page)))
    broken = []
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / unquote(path) if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append((path, anchor))
    assert not broken


def test_reference_has_every_public_name():
    assert not PUBLIC.keys() - set(re.findall(r"^\| `(\w+)", read(ROOT / "docs/reference.md"), re.MULTILINE))


def test_reference_gives_each_functions_arguments():
    stated = dict(re.findall(r"^\| `(\w+)\((.*?)\)`", read(ROOT / "docs/reference.md"), re.MULTILINE))
    for name, function in PUBLIC.items():
        if inspect.isfunction(function):
            # The page says once that x= and grouping= can stand for formula and data.
            actual = list(inspect.signature(function).parameters)
            actual = [one for one in actual if not (one in ("x", "grouping") and "formula" in actual)]
            assert re.findall(r"(?:^|, )\**(\w+)", stated[name]) == actual, name
