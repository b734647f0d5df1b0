"""Copies of the caller's data, so that no later edit reaches a fit."""

import copy
import pickle
from collections.abc import MutableSequence, MutableSet, Sequence
from typing import TypeVar, cast

import numpy as np
import pandas as pd

from pylda.core.blocks import BLOCK_CELLS, in_parallel, row_blocks

T = TypeVar("T")


def copied(value: T) -> T:
    """A vector, matrix or constant that shares nothing with the caller's."""
    if type(value) in (np.ndarray, np.memmap) and (array := np.asarray(value)).size > BLOCK_CELLS:
        target = np.empty_like(array)
        source, into = (array.T, target.T) if target.flags.f_contiguous else (array, target)
        in_parallel(lambda rows: np.copyto(into[rows], source[rows]), row_blocks(len(source), source[0].size))
        return cast(T, target)
    if isinstance(value, pd.RangeIndex):
        return cast(T, value.view())
    if isinstance(value, pd.Categorical | pd.arrays.StringArray | pd.arrays.ArrowStringArray):
        return cast(T, value.copy())  # A deep copy would take a fifth of a small fit, to copy what cannot be edited.
    if hasattr(value, "to_numpy"):
        dtype = getattr(value, "dtype", None)
        if isinstance(dtype, np.dtype | pd.CategoricalDtype | pd.StringDtype):
            return copy.deepcopy(value)
        # Even a deep copy shares Arrow's memory, which may be a view of a numpy array.
        return cast(T, pickle.loads(pickle.dumps(value)))
    return copy.copy(value) if isinstance(value, np.ndarray | MutableSequence | MutableSet) else value


def side_by_side(columns: Sequence[np.ndarray]) -> np.ndarray:
    """A new matrix of columns of one dtype."""
    if len(columns[0]) * len(columns) <= BLOCK_CELLS:
        return np.array(columns).T
    target = np.empty((len(columns), len(columns[0])), columns[0].dtype)
    in_parallel(lambda part: np.stack(list(columns[part]), out=target[part]), row_blocks(len(columns), len(columns[0])))
    return target.T
