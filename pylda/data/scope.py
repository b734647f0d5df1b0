"""The variables of the line that wrote the call."""

import os
import sys
from collections import ChainMap
from types import FrameType

import pylda

_PACKAGE = os.path.dirname(pylda.__file__) + os.sep
# These pass on calls that others wrote, as in frame.pipe(...) or pool.map(...).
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


def _passes_on(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__") or ""
    return frame.f_code.co_filename.startswith(_PACKAGE) or module.partition(".")[0] in _LIBRARIES


def caller_variables() -> ChainMap[str, object]:
    """The caller's variables, locals over globals. Never keep the result."""
    frame: FrameType | None = sys._getframe(1)
    while frame and _passes_on(frame):
        frame = frame.f_back
    if frame is None:
        return ChainMap()
    scopes, code, module = [frame.f_locals], frame.f_code, frame.f_globals
    # An inner function, lambda or comprehension also sees where it is written, which need not be what runs it.
    while "<" in code.co_qualname and code.co_name != "<module>" and (frame := frame.f_back):
        if any(constant is code for constant in frame.f_code.co_consts):
            scopes.append(frame.f_locals)
            code = frame.f_code
    return ChainMap(*scopes, module)


def caller_globals() -> dict[str, object]:
    """The caller's global variables. Reading its locals would keep alive any that it goes on to delete."""
    frame: FrameType | None = sys._getframe(1)
    while frame and _passes_on(frame):
        frame = frame.f_back
    return frame.f_globals if frame else {}
