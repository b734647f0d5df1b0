"""R's layout of numbers, vectors, matrices and tables, and the same content as HTML, Markdown and LaTeX."""

# ruff: noqa: F401
from pylda.data import label
from pylda.display.cells import Section, Sentence
from pylda.display.frames import ResultFrame
from pylda.display.numbers import format_numbers
from pylda.display.result import INTERNAL, Result, internal
from pylda.display.tables import MultiwayTable, OneWayTable, Table
from pylda.display.text import to_text
