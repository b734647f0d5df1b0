"""Copies of the caller's data, so that no later edit reaches a fit."""

import copy
import itertools
from collections.abc import Iterable, MutableSequence, MutableSet
from types import ModuleType
from typing import TypeVar, cast

import numpy as np
import pandas as pd

from pylda.core.blocks import in_parallel, row_blocks
from pylda.data.scope import caller_variables

T = TypeVar("T")

# Up to this many values, copying costs less than finding out whether it is needed.
COPIED_CELLS = 2**18
_MOST_CONTENTS = 256


def copied(value: T) -> T:
    """A vector, matrix or constant that shares nothing with the caller's."""
    if type(value) in (np.ndarray, np.memmap) and (array := np.asarray(value)).size > COPIED_CELLS:
        target = np.empty_like(array)
        in_parallel(lambda rows: np.copyto(target[rows], array[rows]), row_blocks(len(array), array[0].size))
        return cast(T, target)
    if isinstance(value, pd.Series | pd.DataFrame | pd.Index | pd.api.extensions.ExtensionArray):
        return cast(T, copy.deepcopy(value))
    if hasattr(value, "to_numpy"):  # A polars or Arrow column may be a view of a numpy array.
        return copy.deepcopy(value)
    return copy.copy(value) if isinstance(value, np.ndarray | MutableSequence | MutableSet) else value


def copy_on_write() -> bool:
    """Whether pandas sends an edit to a copy while another frame shares the memory."""
    return not pd.__version__.startswith("2.") or pd.options.mode.copy_on_write is True


def is_borrowed(columns: Iterable[object]) -> bool:
    """Whether a frame was built on numpy arrays without copying them, so that an edit of those would change it.

    Frames lay out their own columns contiguously. A contiguous one is looked for among the caller's arrays.
    """
    held = [
        item
        for value in caller_variables().values()
        for item in itertools.islice(_contents(value), _MOST_CONTENTS)
        if isinstance(item, np.ndarray) and item.flags.writeable
    ]
    return any(
        not column.flags.contiguous or any(np.may_share_memory(column, array) for array in held)
        for column in columns
        if isinstance(column, np.ndarray)
    )


def _contents(value: object) -> Iterable[object]:
    """What a variable holds: an array itself, the entries of a dict or a list, or an object's attributes."""
    if isinstance(value, np.ndarray):
        return [value]
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, dict):
        return value.values()
    return () if isinstance(value, ModuleType | type) else getattr(value, "__dict__", {}).values()


class _View:
    def __init__(self, array: np.ndarray, owner: object) -> None:
        self.__array_interface__, self.kept_alive = array.__array_interface__, (array, owner)


def tied_to(array: np.ndarray, owner: pd.DataFrame) -> np.ndarray:
    """A view of a frame's array that keeps the frame alive. Copy-on-write shields only the frames that live."""
    return np.asarray(_View(array, owner))
