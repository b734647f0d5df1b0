"""The caller's numbers with their labels, some rows of which may be incomplete."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pylda.core.blocks import in_parallel, row_blocks
from pylda.core.columns import Columns
from pylda.core.decision import complete_block
from pylda.core.moments import Moments
from pylda.data import Blueprint, NewData, numeric_matrix
from pylda.distances.metrics import sample_moments
from pylda.errors import PyldaError, listing, warn


def has_names(labels: pd.Index) -> bool:
    return labels.tolist() != list(range(len(labels)))


@dataclass(frozen=True, eq=False)
class LabelledMatrix:
    """The numbers that were passed as `argument`. If `labelled`, the caller labelled the columns, if only 0, 1, 2."""

    argument: str
    x: Columns
    columns: pd.Index
    index: pd.Index
    labelled: bool = False

    @cached_property
    def complete(self) -> np.ndarray:
        """The positions of the rows with no missing value. An infinite value is an error."""
        kept = np.ones(len(self.index), bool)

        def mark(rows: slice) -> None:
            kept[rows][complete_block(self.x, rows, self.columns.tolist())[1]] = False

        in_parallel(mark, row_blocks(*self.x.shape))
        return np.flatnonzero(kept)

    def usable(self, least: int = 0) -> Columns:
        """The complete rows, of which there must be `least`."""
        count = len(self.complete)
        if count < least:
            cause = f", because of missing values in {self.missing_in()}" if count < len(self.index) else ""
            raise PyldaError(f"{self.argument} needs at least {least} complete rows, and has {count}{cause}")
        return self.x if count == len(self.index) else self.x.take(self.complete)

    def moments(self) -> Moments:
        """The moments of the complete rows. Constant columns, which no distance can use, bring a warning."""
        moments = sample_moments(self.usable(least=2))
        self.warn_of_constant(moments.constant, f"in {self.argument}")
        return moments

    def warn_of_constant(self, constant: np.ndarray, where: str) -> None:
        if count := np.count_nonzero(constant):
            warn(f"{listing(self.columns[constant])} {'is' if count == 1 else 'are'} constant {where}, and left out")

    def missing_in(self) -> str:
        """The columns with missing values, the worst first, for a message."""
        missing = np.isnan(self.x.block()).sum(axis=0)
        return listing(self.columns[np.argsort(-missing, kind="stable")[: np.count_nonzero(missing)]])

    def spread(self, values: np.ndarray, missing: float) -> np.ndarray:
        """Results for the complete rows, with `missing` put in for the others."""
        if len(values) == len(self.index):
            return values
        spread = np.full((len(self.index), *values.shape[1:]), missing, values.dtype)
        spread[self.complete] = values
        return spread

    def read_like(self, other: NewData, argument: str) -> "LabelledMatrix":
        """Read other rows, or one case, on these columns, as `predict` reads its `newdata`."""
        blueprint = Blueprint.for_variables(self.columns.tolist(), has_names(self.columns))
        try:
            x, index = blueprint.apply(other)
        except PyldaError as error:
            message = str(error).replace("newdata", argument).replace("the fit", self.argument)
            raise PyldaError(message if argument in message else f"In {argument}: {message}") from None
        return LabelledMatrix(argument, x, self.columns, index)


def read_matrix(x: NewData, argument: str) -> LabelledMatrix:
    return LabelledMatrix(argument, *numeric_matrix(x, argument), isinstance(x, pd.DataFrame | Mapping))
