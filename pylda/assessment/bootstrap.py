"""A rule refitted to bootstrap samples."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pylda.assessment.trial import Trial
from pylda.core.model import Model
from pylda.errors import PyldaError, listing, warn
from pylda.methods.refits import refits
from pylda.methods.splits import Generator, bootstrap_draws
from pylda.progress import progress


class Replicate(NamedTuple):
    """The model of a bootstrap sample, the rows that the sample lacks, and how many were redrawn up to this one."""

    model: Model
    left_out: np.ndarray
    redrawn: int


def bootstrap_fits(trial: Trial, n: int, rng: Generator) -> Iterator[Replicate]:
    """Fit the rule to `n` samples of the rows, or of the units, which are drawn within groups.

    A sample repeats rows, and so may leave a small group with a singular covariance. It is then drawn again.
    """
    sample, done, redrawn = trial.sample, 0, 0
    trial.require_two_units("a bootstrap never leaves it out")
    if alone := sample.levels[sample.counts == 1].tolist():
        raise PyldaError(f"group {listing(alone)} has one row, which a bootstrap never leaves out or varies")

    with progress(n, "sample") as bar:
        for times in bootstrap_draws(sample, rng):
            [(model, error)] = refits(trial.fit.method, sample, [sample.take(np.repeat(np.arange(len(times)), times))])
            if error is None:
                yield Replicate(model, np.flatnonzero(times == 0), redrawn)
                bar.update()
                if (done := done + 1) == n:
                    break
            elif (redrawn := redrawn + 1) > max(n, 20):
                raise PyldaError(
                    f"the rule cannot be fitted to most bootstrap samples, which repeat rows: {error}. "
                    "For an error rate, use method='loo' or 'kfold'"
                )
    if redrawn:
        warn(
            f"the rule could not be fitted to {redrawn:,} of {n + redrawn:,} bootstrap samples, which were drawn "
            "again; the estimate holds for samples that it can be fitted to"
        )
