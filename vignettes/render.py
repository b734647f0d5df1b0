"""Run the vignettes, and rewrite their output and figures in place: ``python vignettes/render.py [page.md ...]``.

The Markdown is the source. Each ``python`` block runs as a notebook's cell would, in one namespace for the page. What
it prints goes in the ``text`` block after it, and what it draws is saved under the name of the image after that.
"""

import ast
import contextlib
import io
import re
import sys
from pathlib import Path

from matplotlib import pyplot
from PIL import Image, PngImagePlugin

HERE = Path(__file__).parent
PAGES = sorted(HERE.glob("[0-9]*.md"), key=lambda page: int(page.name.partition("-")[0]))
CELL = re.compile(
    r"^```python\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?"
    r"(?P<image>\n!\[[^]]*\]\((?P<figure>[^)]*)\)\n)?",
    re.DOTALL | re.MULTILINE,
)


def execute(code, names):
    """What the code prints, and then the value of its last line, unless it draws."""
    body = ast.parse(code).body
    last = body.pop().value if isinstance(body[-1], ast.Expr) else ast.Constant(None, lineno=1, col_offset=0)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(ast.Module(body, []), "<vignette>", "exec"), names)
        value = eval(compile(ast.Expression(last), "<vignette>", "eval"), names)
        if value is not None and not pyplot.get_fignums():
            print(repr(value))
    return "".join(line.rstrip() + "\n" for line in printed.getvalue().rstrip().splitlines())


def run(page):
    """Yield each cell of a page, with its output and its figure, if it has one."""
    pyplot.switch_backend("agg")
    names = {}
    for cell in CELL.finditer(page.read_text("utf-8")):
        try:
            output = execute(cell["code"], names)
            if len(pyplot.get_fignums()) != bool(cell["figure"]):
                raise ValueError("a block must draw one figure if an image follows it, and otherwise none")
            yield cell, output, pyplot.gcf() if cell["figure"] else None
        except Exception as error:
            error.add_note(f"In {page.name}:\n{cell['code']}")
            raise
        finally:
            pyplot.close("all")


def portable(output):
    """Output without what differs between machines: spacing and, if it shows discriminants, the signs of numbers."""
    if re.search(r"\bLD\d", output):
        output = re.sub(r"(?<!\w)-(?=\d)", "", output)
    return " ".join(output.split())


def describe(cell, figure):
    """A figure's code, titles and labels. Its file keeps them, since its pixels differ from one machine to the next."""
    return cell["code"] + repr([(ax.get_title(), ax.get_xlabel(), ax.get_ylabel()) for ax in figure.axes])


def save(cell, figure):
    drawn, notes = io.BytesIO(), PngImagePlugin.PngInfo()
    figure.savefig(drawn, dpi=100)
    notes.add_text("Description", describe(cell, figure))
    small = Image.open(drawn).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    small.save(HERE / cell["figure"], pnginfo=notes, optimize=True)


def render(page):
    cells = []
    for cell, output, figure in run(page):
        shown = output and f"\n```text\n{output}```\n"
        cells.append(f"```python\n{cell['code']}```\n{shown}{cell['image'] or ''}")
        if figure:
            save(cell, figure)
    page.write_text(CELL.sub(lambda _: cells.pop(0), page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    for page in map(Path, sys.argv[1:] or PAGES):
        render(page)
