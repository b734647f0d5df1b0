"""New rows with a value that a fit cannot use, such as a level that it never saw. They never cost the other rows."""

from dataclasses import dataclass, field

import numpy as np

from pylda.errors import PyldaError, counted, listing, warn
from pylda.formula.functions import reads_labels
from pylda.formula.syntax import Expression, deparse
from pylda.inputs.factors import Factor
from pylda.inputs.frames import Frame
from pylda.inputs.labels import label
from pylda.inputs.types import Label
from pylda.inputs.values import rows_of


@dataclass
class Unusable:
    """What was found in some `rows`, of which `spoilt` have such a value: for each variable, a count and an example."""

    rows: int = 0
    spoilt: int = 0
    found: dict[Expression, tuple[int, str]] = field(default_factory=dict)

    def note(self, variable: Expression, count: int, example: str) -> None:
        earlier, example = self.found.get(variable, (0, example))
        self.found[variable] = earlier + count, example

    def add(self, other: "Unusable") -> None:
        self.rows += other.rows
        self.spoilt += other.spoilt
        for variable, (count, example) in other.found.items():
            self.note(variable, count, example)

    def report(self, gaps: bool, whole: bool = True) -> None:
        """Warn once. It is an error if none is left of a `whole` batch, unless rows with `gaps` can be used."""
        if not self.found:
            return
        cases = [
            f"The fit cannot use a value in {counted(count, 'row')} of newdata: {example}"
            for count, example in self.found.values()
        ]
        text = ". ".join(cases[:5] + [f"The same goes for {counted(len(cases) - 5, 'more term')}"] * (len(cases) > 5))
        if whole and not gaps and self.spoilt == self.rows:
            raise PyldaError(f"{text}. No row is left: correct them, or go by their other values with na_action='use'")
        warn(f"{text}. " + ("Those values are taken as missing" if gaps else "Those rows get missing results"))


def example_of(variable: Expression, levels: list[Label] | None, frame: Frame, names: list[str], row: int) -> str:
    """Why a variable has no value in one row, given the columns that it reads."""
    shown = [_shown(frame, name, row) for name in names]
    if levels is not None and len(names) == 1 and reads_labels(variable):
        known = listing(map(label, levels))
        return f"{names[0]!r} has the level {shown[0]!r}, which the fitted rows did not have (theirs are {known})"
    where = " and ".join(f"{name!r} is {text!r}" for name, text in zip(names, shown, strict=True))
    return f"{deparse(variable)} has no usable value where {where}"


def _shown(frame: Frame, name: str, row: int) -> str:
    value = frame.value(name)
    if isinstance(value, Factor):
        return label(value.levels[value.codes[row]])
    return ", ".join(map(label, np.ravel(rows_of(value)[row])[:8]))
