"""The variables of the line that wrote the call."""

import os
import sys
from collections.abc import Iterator
from inspect import CO_OPTIMIZED
from types import FrameType

import pylda

_PACKAGE = os.path.dirname(pylda.__file__) + os.sep
# These run calls that others wrote, as in pool.map(...).
_LIBRARIES = sys.stdlib_module_names | {
    "pandas",
    "polars",
    "numpy",
    "scipy",
    "sklearn",
    "joblib",
    "dask",
    "distributed",
}


def _caller() -> FrameType | None:
    """The function that called pylda; None if a library did so, other than by a frame's ``pipe``."""
    frame: FrameType | None = sys._getframe(1)
    direct = True
    while frame:
        if frame.f_code.co_filename.startswith(_PACKAGE):
            direct = True
        elif (frame.f_globals.get("__name__") or "").partition(".")[0] in _LIBRARIES:
            direct &= frame.f_code.co_name == "pipe"
        else:
            break
        frame = frame.f_back
    return frame if direct else None


def _scopes() -> Iterator[FrameType | None]:
    """The caller, and each function around it in the source. None stands for one that is not there to ask."""
    yield (frame := _caller())
    while frame and "<" in (code := frame.f_code).co_qualname and code.co_name != "<module>":
        while frame and not any(constant is code for constant in frame.f_code.co_consts):
            frame = frame.f_back
        if frame or "<" in code.co_qualname.rpartition(".")[0]:  # Otherwise only the module is around it.
            yield frame


def caller_is_known() -> bool:
    return None not in _scopes()


def caller_variable(name: str) -> object:
    """What a name means on the line that wrote the call; None if it has no value there, or that cannot be known."""
    for frame in _scopes():
        if frame is None:
            return None
        code = frame.f_code
        # Reading a function's f_locals keeps its variables alive, so that is done only for one of its own names.
        if name in code.co_varnames + code.co_cellvars + code.co_freevars or (
            not code.co_flags & CO_OPTIMIZED and name in frame.f_locals
        ):
            return frame.f_locals.get(name)
    return caller_globals().get(name)


def caller_globals() -> dict[str, object]:
    return frame.f_globals if (frame := _caller()) else {}
