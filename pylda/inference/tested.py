"""What a test reads of a sample."""

from typing import NamedTuple

from pylda.core.moments import Moments
from pylda.data import Blueprint, Rows
from pylda.data.no_rows import require_sizes
from pylda.fitting.fit import warn_of_constant_columns
from pylda.methods.choosing import varying_columns


class Tested(NamedTuple):
    """The moments and the names of the columns that vary."""

    moments: Moments
    blueprint: Blueprint

    @classmethod
    def of(cls, rows: Rows, purpose: str, separate: bool) -> "Tested":
        """Leave out wholly constant columns, with a warning, as a fit does."""
        require_sizes(rows, purpose)
        moments, blueprint = rows.moments(separate).normalised(), rows.blueprint
        warn_of_constant_columns(moments, blueprint)
        columns = varying_columns(moments)
        return cls(moments.narrowed(columns), blueprint.narrowed(columns))
