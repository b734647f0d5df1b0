"""How test results are printed."""

import textwrap

import numpy as np
import pandas as pd

from pylda.display import Section


def p_text(p: float) -> str:
    """A p-value to four digits. One that has underflowed is not 0."""
    return "NaN" if np.isnan(p) else "<1e-300" if p < 1e-300 else f"{p:.4g}"


def section_of_tests(title: str, tests: pd.DataFrame) -> Section:
    """A table of tests, with each p-value in its own notation."""
    tests = tests.assign(**{name: tests[name].map(p_text) for name in tests if name.startswith("p_")})
    return Section(title, tests.rename_axis([None] * tests.index.nlevels))


def note_sections(notes: list[str], title: str = "") -> list[Section]:
    """A list of notes, if there are any."""
    lines = [textwrap.fill(f"- {note}", 80, subsequent_indent="  ") for note in notes]
    return [Section(title, "\n".join(lines))] if lines else []
