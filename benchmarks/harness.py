"""Time pylda beside its peers. A module of cases lists `Case`s; `python -m benchmarks` runs them."""

import gc
import os
import shutil
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

RSCRIPT = shutil.which(os.environ.get("RSCRIPT", "Rscript"))


@dataclass(frozen=True)
class R:
    """R code to time, after `setup`. Each frame in `data` is an R data frame of that name, and MASS is attached."""

    code: str
    data: dict[str, pd.DataFrame]
    setup: str = ""
    needs: str = "MASS"
    times: float = 1  # the peer's full job is this many runs of `code`


@dataclass(frozen=True)
class Race:
    """One job done by pylda and by each peer. `floor` is the bare X'X of a fit's data."""

    ours: Callable[[], object]
    peers: dict[str, Callable[[], object] | R] = field(default_factory=dict)
    floor: Callable[[], object] | None = None


@dataclass(frozen=True)
class Case:
    """`build` makes the data and returns the race. The goal is a ratio to the peer `against`, or to the fastest."""

    name: str
    build: Callable[[], Race]
    goal: float | None = 2
    against: str | None = None
    quick: bool = False


def groups_frame(n, p, groups, seed=0):
    """Correlated normal columns x1..xp, and a categorical `g` whose groups overlap."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.arange(n) % groups)
    x = rng.standard_normal((p, n))
    x += 0.5 * rng.standard_normal(n)
    for column, means in zip(x, rng.normal(0, 2 / np.sqrt(p), (p, groups)), strict=True):
        column += means[codes]
    frame = pd.DataFrame(x.T, columns=[f"x{j + 1}" for j in range(p)], copy=False)
    return frame.assign(g=pd.Categorical.from_codes(codes, [f"g{k + 1}" for k in range(groups)]))


def seconds(work, budget=1.0):
    """The best of repeated runs: as many as fit the budget, and at least three unless they are very slow."""
    gc.collect()
    time.sleep(0.15)  # BLAS's threads spin for a while after the previous contestant
    runs = []
    while sum(runs) < budget / 2 or (len(runs) < 3 and sum(runs) < 4 * budget):
        start = time.perf_counter()
        work()
        runs.append(time.perf_counter() - start)
    return min(runs)


def peak_bytes(work):
    """The most memory that a job holds beyond its input, its result included."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


_R_TIMER = """
runs <- c()
while (sum(runs) < 0.5 || (length(runs) < 3 && sum(runs) < 4)) {
  start <- Sys.time(); capture <- job(); runs <- c(runs, as.numeric(Sys.time() - start, units = "secs"))
}
cat("\\n", min(runs), "\\n")
"""


def r_seconds(job):
    """`seconds`, in R. None if R or the package is not installed."""
    if RSCRIPT is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        lines = [f"if (!require({job.needs})) quit(status = 3)", "library(MASS)"]
        for name, frame in job.data.items():
            lines.append(f"{name} <- {_r_frame(frame, Path(folder, name))}")
        script = Path(folder, "job.R")
        script.write_text("\n".join([*lines, job.setup, f"job <- function() {{ {job.code} }}", _R_TIMER]))
        done = subprocess.run([RSCRIPT, script], capture_output=True, text=True)
    if done.returncode == 3:
        return None
    if done.returncode:
        raise RuntimeError(done.stderr)
    return float(done.stdout.split()[-1]) * job.times


def _r_frame(frame, path):
    """Write the columns as raw doubles, and return R code that reads them."""
    columns = []
    with path.open("wb") as file:
        for name, column in frame.items():
            code = f"readBin(file, 'double', {len(frame)})"
            if not pd.api.types.is_numeric_dtype(column):
                factor = pd.Categorical(column)
                levels = ", ".join(f'"{level}"' for level in factor.categories)
                column, code = np.where(factor.codes < 0, np.nan, factor.codes + 1.0), f"factor(c({levels})[{code}])"
            np.asarray(column, dtype=float).tofile(file)
            columns.append(f"`{name}` = {code}")
    body = ",\n".join(columns)
    return f"local({{ file <- file('{path.as_posix()}', 'rb'); data.frame({body}, check.names = FALSE) }})"
