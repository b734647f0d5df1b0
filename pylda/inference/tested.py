"""What a test reads of a sample: the moments of independent cases, or the reason why it has none."""

from typing import NamedTuple

import numpy as np

from pylda.core.manova import Numbers
from pylda.core.moments import Moments
from pylda.data import Blueprint, Rows, Sample
from pylda.data.no_rows import kept_moments, require_sizes
from pylda.fitting.reading import warn_of_constant_columns
from pylda.methods.choosing import varying_columns
from pylda.selection.precision import evened
from pylda.selection.units import is_crossed, unit_moments

CROSSED = "some units have rows of several groups, so neither the rows nor the units' means are independent cases"
GAPS = "some rows have missing values, for which the tests do not allow"


class Tested(NamedTuple):
    """The moments of the rows, or of their units' means if there is a `unit`, and why any p-value is `withheld`."""

    moments: Moments
    blueprint: Blueprint
    unit: str | None = None
    withheld: str | None = None
    sample: Sample | None = None  # the rows behind the units' means
    uneven: bool = False

    @classmethod
    def of(cls, rows: Rows, columns: np.ndarray | None, separate: bool, known: Moments | None = None) -> "Tested":
        """For the columns at these positions, or for all. A fit may have `known` moments that its rows have not."""
        origin, blueprint = rows.origin, rows.blueprint.narrowed(columns)
        withheld = GAPS if origin.gaps else None
        if origin.by and rows.in_memory:
            sample = rows.sample("This test").narrowed(columns)
            moments, crossed = unit_moments(sample, separate).normalised(), is_crossed(sample)
            return cls(moments, blueprint, origin.by, CROSSED if crossed else withheld, sample)
        moments = known or kept_moments(rows, separate).narrowed(columns).normalised()
        if origin.by or (origin.weighting == "weights" and moments.squared_weights is None):
            lacking = f"the mean of each {origin.by}" if origin.by else "each row's weight"
            withheld = f"the tests need {lacking}, which was not kept, so the statistics count every row as a case"
        return cls(moments, blueprint, None, withheld)

    @classmethod
    def of_varying(cls, rows: Rows, purpose: str, separate: bool) -> "Tested":
        """Leave out wholly constant columns, with a warning, as a fit does."""
        require_sizes(rows, purpose)
        warn_of_constant_columns(moments := rows.moments(separate), rows.blueprint)
        return cls.of(rows, varying_columns(moments), separate)

    def evened(self, pooled: bool) -> "Tested":
        """The same, allowing for units that are much smaller in some groups than in others."""
        moments = None if self.sample is None or self.withheld else evened(self.sample, self.moments, pooled)
        return self if moments is None else self._replace(moments=moments, uneven=True)

    def shown(self, p_values: Numbers) -> Numbers:
        """These p-values, or NaN in their place."""
        return p_values * np.nan if self.withheld else p_values

    @property
    def notes(self) -> list[str]:
        """How the tests differ from those of ordinary rows."""
        notes = [f"The p-values are withheld: {self.withheld}."] if self.withheld else []
        if self.unit:
            kind = "statistics" if self.withheld else "tests"
            notes.append(f"The {kind} are of {self.moments.total:,} means, one for each {self.unit} in each group.")
        if self.uneven:
            notes.append("Some groups have much smaller units, and the tests allow for the noise in their means.")
        if self.moments.squared_weights is not None and not self.withheld:
            notes.append("The tests allow for the weights, by each group's effective size.")
        return notes
