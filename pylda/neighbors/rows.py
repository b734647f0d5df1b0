"""The caller's numbers with their labels, some rows of which may be incomplete."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pylda.design import Blueprint, numeric_matrix
from pylda.errors import PyldaError, listing
from pylda.numerics.blocks import in_parallel, row_blocks
from pylda.numerics.columns import Columns
from pylda.numerics.decision import complete_block


def has_names(labels: pd.Index) -> bool:
    return labels.tolist() != list(range(len(labels)))


@dataclass(frozen=True, eq=False)
class Rows:
    """The numbers that were passed as `argument`."""

    argument: str
    x: Columns
    columns: pd.Index
    index: pd.Index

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

    def read_like(self, other: Any, argument: str) -> "Rows":
        """Read other rows, or one case, on these columns, as `predict` reads its `newdata`."""
        blueprint = Blueprint.for_variables(self.columns.tolist(), has_names(self.columns))
        try:
            x, index = blueprint.apply(other)
        except PyldaError as error:
            message = str(error).replace("newdata", argument).replace("the fit", self.argument)
            raise PyldaError(message if argument in message else f"In {argument}: {message}") from None
        return Rows(argument, x, self.columns, index)


def read_rows(x: Any, argument: str) -> Rows:
    return Rows(argument, *numeric_matrix(x, argument))
