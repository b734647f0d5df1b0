"""R's layout of numbers, vectors and matrices, and the same content as HTML, Markdown and LaTeX."""

from pylda.display.cells import Section, TableLike
from pylda.display.numbers import format_numbers, label
from pylda.display.result import Result
from pylda.display.text import to_text

__all__ = ["Result", "Section", "TableLike", "format_numbers", "label", "to_text"]
