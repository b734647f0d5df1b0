"""The manual's examples run and show their real output, its links resolve, and its reference is complete."""

import doctest
import inspect
import re
from pathlib import Path
from urllib.parse import unquote

import pytest
from matplotlib import pyplot

import pylda
from docs.signatures import PUBLIC, rendered
from vignettes.render import portable

ROOT = Path(__file__).parent.parent
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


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


@each([*MANUAL, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("vignettes/*.md"))])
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


def test_reference_gives_each_signature():
    page = read(ROOT / "docs/reference.md")
    calls = set(re.findall(r"^\| `(\w+)\(", page, re.MULTILINE))
    assert calls >= {name for name, one in PUBLIC.items() if inspect.isfunction(one)}
    assert page == rendered(page), "run python -m docs.signatures"


def test_a_fit_shows_what_the_reference_lists(iris):
    listed = set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", BLOCK.sub("", read(ROOT / "docs/reference.md"))))))
    for rule in pylda.lda, pylda.qda, pylda.rda, pylda.fisher_rule, pylda.knn_rule:
        assert {name for name in dir(rule("Species ~ .", iris)) if not name.startswith("_")} <= listed


def test_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)\)", read(ROOT / "README.md")))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}
