"""Vectors, matrices and tables, laid out as R's console does."""

import unicodedata
from collections.abc import Iterator

import pandas as pd

from pylda.display.cells import WHOLE, Grid, Section, Sentence, TableLike, View, grid, prose, visible

_LINE = 80
_INDENT = 2  # of row labels under a title


def to_text(body: pd.Series | pd.DataFrame, digits: int = 7) -> str:
    """Print a Series as R prints a named vector, or a DataFrame as R prints a matrix. Nothing is cut.

    Examples
    --------
    >>> print(to_text(pd.DataFrame({"x": [1.5, 20], "y": [1e-9, 2e-9]}, index=["a", "b"])))
         x     y
    a  1.5 1e-09
    b 20.0 2e-09
    """
    return as_text(Section("", body, digits), WHOLE)


def as_text(section: Section, view: View) -> str:
    """A section's title line, then its body."""
    lines = [prose(visible(section.title), view)] if section.title else []
    body = section.body
    if isinstance(body, str | Sentence):
        return "\n".join([*lines, prose(body, view)] if body else lines)
    cells = grid(section, view)
    is_table = isinstance(body, TableLike)
    if is_table and not body.size:
        lines.append(f"< table of extent {' x '.join(map(str, body.shape))} >")
    elif body.ndim == 2:
        lines.extend(_matrix(cells, titled=is_table or any([*cells.row_titles, cells.column_title])))
    else:
        if is_table:
            lines.append(visible(" ".join(filter(None, cells.row_titles))))
        lines.extend(_vector(cells))
    return "\n".join([*lines, cells.note] if cells.note else lines)


def _vector(cells: Grid) -> Iterator[str]:
    """Names above values, all of one width, with as many on a line as fit."""
    count = len(cells.row_labels)
    if not count:
        yield "named numeric(0)"
        return
    texts = _right_aligned([*map(" ".join, cells.starred_labels()), *cells.columns[0]])
    names, values = texts[:count], texts[count:]
    step = max(1, _LINE // (_width(texts[0]) + 1))
    for start in range(0, count, step):
        yield " ".join(names[start : start + step]) + " "
        yield " ".join(values[start : start + step]) + " "


def _matrix(cells: Grid, titled: bool) -> Iterator[str]:
    """Blocks of as many columns as fit, each with the titles and the row labels."""
    labels = _row_labels(cells)
    corner = visible(" ".join(filter(None, cells.row_titles)))
    margin = max(map(_width, labels), default=0)
    indent = max(_INDENT, _width(corner) - margin) if titled else 0
    margin += indent
    stub = [text + " " * (margin - _width(text)) for text in [corner, *(" " * indent + text for text in labels)]]

    blocks: list[list[list[str]]] = [[]]
    used = margin
    for name, texts in zip(cells.column_labels, cells.columns, strict=True):
        column = _right_aligned([name, *texts])
        width = 1 + _width(column[0])
        if blocks[-1] and used + width >= _LINE:
            blocks.append([])
            used = margin
        blocks[-1].append(column)
        used += width
    for block in blocks:
        if titled:
            yield " " * margin + visible(cells.column_title)
        yield from map(" ".join, zip(stub, *block, strict=True))


def _row_labels(cells: Grid) -> list[str]:
    """Each row's label, with the levels of its index lined up."""
    rows = [list(map(_encoded, names)) for names in cells.starred_labels()]
    for level in range(len(cells.row_titles) - 1):
        most = max((_width(names[level]) for names in rows), default=0)
        for names in rows:
            names[level] += " " * (most - _width(names[level]))
    return list(map(" ".join, rows))


def _right_aligned(texts: list[str]) -> list[str]:
    texts = [_encoded(text) for text in texts]
    widths = [_width(text) for text in texts]
    most = max(widths)
    return [" " * (most - width) + text for text, width in zip(texts, widths, strict=True)]


def _encoded(text: str) -> str:
    return visible(text.replace("\\", "\\\\"))


def _width(text: str) -> int:
    """Terminal columns: two for an East Asian character or an emoji, none for a combining mark."""
    if text.isascii():
        return len(text)
    spacing = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)
