"""The progress bar of long runs."""

import sys
from typing import Any


def progress(total: int | None, unit: str) -> Any:
    """A bar that appears once a run has lasted a while, in a terminal or notebook but never in a log."""
    from tqdm import tqdm

    return tqdm(total=total, unit=unit, delay=2, leave=False, disable=False if "ipykernel" in sys.modules else None)
