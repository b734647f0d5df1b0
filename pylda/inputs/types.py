"""The kinds of data that the public functions take."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
import pandas as pd


class ForeignFrame(Protocol):
    """A frame of another library: polars, pyarrow, narwhals or Dask."""

    @property
    def columns(self) -> object: ...


class SupportsArray(Protocol):
    """Anything that numpy can read, such as a polars or Arrow column."""

    def __array__(self) -> np.ndarray: ...


VectorLike: TypeAlias = pd.Series | pd.Index | pd.Categorical | np.ndarray | Sequence[object] | SupportsArray
FrameLike: TypeAlias = pd.DataFrame | ForeignFrame | Mapping[Any, object] | Sequence[Mapping[Any, object]] | np.ndarray
MatrixLike: TypeAlias = FrameLike | VectorLike
ChunksLike: TypeAlias = Iterable[FrameLike] | Callable[[], Iterable[FrameLike]]
# What follows a formula or the predictors: a frame, chunks, or the grouping.
DataLike: TypeAlias = FrameLike | ChunksLike | VectorLike
# Rows to allocate: also one case, which may be a single number.
NewData: TypeAlias = MatrixLike | ChunksLike | float
# A condition, a boolean mask, or positions.
Subset: TypeAlias = str | VectorLike
# A column's name, or a value for each row.
ColumnLike: TypeAlias = str | VectorLike
NaAction: TypeAlias = Literal["omit", "exclude", "fail", "use", "na.omit", "na.exclude", "na.fail"]
Weighting: TypeAlias = Literal["freq", "weights"]
Label: TypeAlias = Hashable
