"""Sections as HTML, Markdown and LaTeX, in which the user's text stays text."""

import html
import re
from collections.abc import Callable

from pylda.display.cells import Grid, Section, grid, visible

_MARKDOWN = str.maketrans({char: "\\" + char for char in "\\`*_[|$~"})
_LATEX = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)


def as_html(section: Section, whole: bool) -> str:
    """A section in a ``div`` whose classes keep MathJax 2 and 3 from reading ``$x$`` as mathematics."""
    parts = [f"<p><strong>{_html(section.title)}</strong></p>"] if section.title else []
    if not isinstance(section.body, str):
        cells = grid(section, whole)
        header, *rows = _escaped(cells, cells.row_labels, _html)
        for row, marked in zip(rows, cells.marked, strict=True):
            if marked:
                row[:] = [f'<span style="color: red">{text}</span>' for text in row]
        parts.append(_tabulated([header, *rows], "unsafehtml"))
        if cells.note:
            parts.append(f"<p>{cells.note}</p>")
    elif section.body:
        parts.append(f"<pre>{html.escape(section.body)}</pre>")
    return "\n".join(['<div class="tex2jax_ignore mathjax_ignore">', *parts, "</div>"])


def as_markdown(section: Section) -> str:
    """A bold title, then a pipe table or a code block."""
    parts = [f"**{escape_markdown(section.title.strip())}**"] if section.title else []
    if not isinstance(section.body, str):
        cells = grid(section, whole=True)
        parts.append(_tabulated(_escaped(cells, cells.starred_labels(), escape_markdown), "pipe"))
    elif section.body:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", section.body))])
        parts.append(f"{fence}\n{section.body}\n{fence}")
    return "\n\n".join(parts)


def as_latex(section: Section) -> str:
    """A bold title, then a ``tabular`` or typewriter lines. It needs no LaTeX package."""
    parts = [rf"\textbf{{{escape_latex(section.title)}}}"] if section.title else []
    if not isinstance(section.body, str):
        cells = grid(section, whole=True)
        parts.append(_tabulated(_escaped(cells, cells.starred_labels(), escape_latex), "latex_raw"))
    elif section.body:
        lines = [rf"\texttt{{{escape_latex(line).replace(' ', '~')}}}" for line in section.body.split("\n")]
        parts.append("\\noindent" + "\\\\\n".join(lines))
    return "\n\n".join(parts)


def escape_markdown(text: str) -> str:
    return html.escape(visible(text), quote=False).translate(_MARKDOWN)


def _html(text: str) -> str:
    return html.escape(visible(text))


def escape_latex(text: str) -> str:
    # The \\ that ends the row above would take a leading [ or * as its own, and -- is a dash.
    return re.sub(r"^(?=\s*[\[*])|(?<=-)(?=-)", "{}", visible(text).translate(_LATEX))


def _escaped(cells: Grid, row_labels: list[str], escape: Callable[[str], str]) -> list[list[str]]:
    """The header and the rows. The corner names both axes."""
    corner = f"{cells.row_title} / {cells.column_title}".lstrip() if cells.column_title else cells.row_title
    rows = [(corner, *cells.column_labels), *zip(row_labels, *cells.columns, strict=True)]
    return [[escape(text) for text in row] for row in rows]


def _tabulated(rows: list[list[str]], layout: str) -> str:
    from tabulate import tabulate

    header, *body = rows
    align = ["left"] + ["right"] * (len(header) - 1)
    return str(tabulate(body or [[""] * len(header)], header, layout, colalign=align, disable_numparse=True))
