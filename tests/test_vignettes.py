"""The vignettes show what their code gives today. `python vignettes/render.py` brings them up to date."""

import re

import pytest
from PIL import Image

from vignettes.render import CELL, HERE, PAGES, describe, portable, run

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
STALE = "stale: run python vignettes/render.py"


def cells(page):
    return list(CELL.finditer(page.read_text("utf-8")))


def numbers(text):
    found = re.findall(r"(?<![\w.])(\d+(?:\.\d+)?)(%?)", text)
    return {float(digits) / (100 if percent else 1) for digits, percent in found}


@each_page
def test_output_and_figures_are_fresh(page):
    for cell, output, figure in run(page):
        assert portable(cell["output"] or "") == portable(output), STALE
        if figure:
            with Image.open(HERE / cell["figure"]) as saved:
                assert saved.info["Description"] == describe(cell, figure), STALE


@each_page
def test_all_output_and_figures_belong_to_code(page):
    prose = CELL.sub("", page.read_text("utf-8"))
    assert "```" not in prose
    assert "![" not in prose


@each_page
def test_prose_quotes_only_numbers_that_are_shown(page):
    prose = re.sub(r"\]\([^)]*\)", "", CELL.sub("", page.read_text("utf-8")))
    assert numbers(prose) <= numbers(" ".join(cell["code"] + (cell["output"] or "") for cell in cells(page)))


def test_every_page_is_listed_and_every_figure_is_used():
    assert re.findall(r"\]\((\d[^)]*)\)", (HERE / "README.md").read_text("utf-8")) == [page.name for page in PAGES]
    used = [HERE / cell["figure"] for page in PAGES for cell in cells(page) if cell["figure"]]
    assert sorted(used) == sorted(HERE.glob("figures/*"))


@pytest.mark.parametrize(
    "figures",
    [
        # James, Witten, Hastie and Tibshirani: Smarket, then Default.
        "LD1 Lag1 -0.6420190 Lag2 -0.5135293",
        "lda Down Up Down 35 35 Up 76 106",
        "qda Down Up Down 30 20 Up 81 121",
        "predicted No Yes No 9644 252 Yes 23 81",
        "flagged No Yes FALSE 9432 138 TRUE 235 195",
        # MASS, on Venables and Ripley's crabs and fgl.
        "{'LD1': 0.6422, 'LD2': 0.3491, 'LD3': 0.0087}",
        "B.F 47 0 3 0 O.F 0 49 0 1 B.M 3 0 47 0 O.M 0 0 0 50",
        "139 of 214",
    ],
)
def test_textbook_figures(figures):
    outputs = [cell["output"] or "" for cell in cells(HERE / "2-textbooks.md")]
    assert f" {figures} " in f" {' '.join(' '.join(outputs).split())} "


def test_textbook_iris_rows():
    (output,) = [cell["output"] for cell in cells(HERE / "2-textbooks.md") if "row_in_R" in cell["code"]]
    assert [line.split()[-1] for line in output.splitlines()[1:]] == ["71", "84", "134"]


def test_only_spacing_and_the_signs_of_discriminants_may_differ():
    assert portable("    LD1\nx  -0.25\n") == portable("  LD1\nx 0.25")
    assert portable("LD1\nx 0.25") != portable("LD1\nx 0.26")
    assert portable("LD1\nx 1e-05") != portable("LD1\nx 1e05")
    assert portable("mean\nx -0.25") != portable("mean\nx 0.25")
