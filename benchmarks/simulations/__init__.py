"""Seeded simulations of pylda's tests, intervals and posteriors. Each module here lists some in `SIMULATIONS`."""

import importlib
import pkgutil
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pylda import PyldaWarning


@dataclass(frozen=True)
class Simulation:
    """A `figure` of a `call` under a `design`: the mean of `runs` outcomes, each of which `run` draws.

    An outcome is whether a test rejected or an interval covered, or else a rule's sureness less its accuracy. The
    `goal` is the most that size and overconfidence may be, and the least for power and coverage.
    """

    call: str
    design: str
    figure: Literal["size", "power", "coverage", "overconfidence"]
    goal: float
    run: Callable[[np.random.Generator], float]
    runs: int

    def outcomes(self, runs: int) -> np.ndarray:
        """The first outcomes. Each simulation has its own seed, so that adding one changes no other."""
        rng = np.random.default_rng(zlib.crc32(f"{self.call} {self.design} {self.figure}".encode()))
        with warnings.catch_warnings(action="ignore", category=PyldaWarning):
            return np.array([self.run(rng) for _ in range(runs)], float)

    def shortfall(self, found: float) -> float:
        """How far a figure is on the wrong side of the goal."""
        return found - self.goal if self.figure in ("size", "overconfidence") else self.goal - found


def simulations() -> dict[str, list[Simulation]]:
    """Each module's simulations, by its name."""
    names = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    return {name: importlib.import_module(f"{__name__}.{name}").SIMULATIONS for name in names}
