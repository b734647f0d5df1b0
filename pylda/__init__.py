"""Discriminant analysis for Python, as R's MASS does it."""

import importlib
import importlib.util
from typing import Any

__version__ = "0.1.0"

_PARTS = "errors datasets tables models neighbors rules assessment inference plots".split()


def __getattr__(name: str) -> Any:
    for part in _PARTS:
        if name != part and not name.startswith("_") and importlib.util.find_spec(f"pylda.{part}"):
            module = importlib.import_module(f"pylda.{part}")
            if name in getattr(module, "__all__", ()):
                return getattr(module, name)
    raise AttributeError(name)
