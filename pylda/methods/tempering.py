"""Calibrating a model by folds: it is refitted without each, and made only as sure as those refits deserve.

That is needed after a selection, as a fit takes columns that were chosen by luck at face value.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pylda.data import Sample
from pylda.methods.blending import Judge
from pylda.methods.judged_rows import FOLDS, MOST_ROWS, case_weights, judged_rows
from pylda.methods.method import Method
from pylda.methods.refits import log_densities, refits
from pylda.methods.splits import inner_folds, with_copies

# Tempering must lower the summed log loss by this much or, among few rows, the mean by more than is negligible.
_LEAST_GAIN = 2.0
# The folds are skipped if a lucky choice of columns could not lower the mean log loss by this much.
_NEGLIGIBLE = 0.01
# From this many independent cases, five folds temper a plain rule as ten do, in half the time.
_MANY_CASES = 60


class Tempering(NamedTuple):
    """A `factor` for a model's log densities, and the log loss and error rate with it in the folds."""

    factor: float
    held_out: tuple[float, float]


def judged_by_folds(
    method: Method,
    sample: Sample,
    measure: Callable[[Any, np.ndarray], np.ndarray] = log_densities,
    candidates: int = 1,
    most: int = MOST_ROWS,
    folds: int = FOLDS,
) -> Judge:
    """The judge of what `measure` reads from each refit for its held-out rows: candidates x rows x groups.

    Units, and the copies of a row, are held out whole. Where a refit fails, the prior decides.
    """
    sample = with_copies(sample)
    (rows, weights), (fold, rests) = judged_rows(sample, most), inner_folds(sample, folds)
    scores = np.zeros((candidates, len(sample.levels), len(rows)))
    for number, (model, error) in enumerate(refits(method, sample, rests)):
        if len(held := np.flatnonzero(fold[rows] == number)) and not error:
            scores[..., held] = measure(model, sample.x.block(rows[held])).mT
    totals, units = np.bincount(sample.codes, case_weights(sample), len(sample.levels)), sample.units
    scores[np.isnan(scores)] = 0  # a row that has none of the selected columns
    scores = scores.clip(scores.max(axis=1, keepdims=True) - 1e6)
    return Judge(scores, sample.codes[rows], weights, totals / totals.sum(), None if units is None else units[rows])


def tempering(method: Method, sample: Sample, chosen: int) -> Tempering | None:
    """How far to temper a method that took `chosen` of the sample's columns. None if it is not too sure."""
    p, groups = sample.x.shape[1], len(sample.levels)
    independent = len(np.unique(sample.units)) if sample.units is not None else len(sample.codes)
    if not 0 < chosen < p or (groups - 1) * chosen * (1 + np.log(p / chosen)) < _NEGLIGIBLE * independent:
        return None
    judge = judged_by_folds(method, sample, folds=FOLDS if method.tunes or independent < _MANY_CASES else FOLDS // 2)
    best = judge.blend(np.arange(1), *judge.alone()[:2], np.zeros(1), most=1)
    shrunk = judge.shrunk_toward_prior(best)
    factor, gain = float(shrunk.weights[0]), judge(judge.scores[0]).loss - judge.of_blend(shrunk).loss
    # A column that is lucky in the sample is lucky in every fold. So doubt about it stands, whatever their loss.
    sound = factor > 0.99 * best.weights[0]
    if factor >= 1 or (sound and gain < min(_LEAST_GAIN, _NEGLIGIBLE * judge.weights.sum())):
        return None
    return Tempering(factor, judge.held_out(shrunk))
