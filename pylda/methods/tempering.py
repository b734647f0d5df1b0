"""Calibrating a model whose columns were selected.

A fit takes columns that were chosen by luck at face value. So the selection and the fit are repeated without each
fold, and the model is made only as sure as those refits deserve.
"""

import numpy as np

from pylda.data import Sample
from pylda.methods.blending import Judge, judged_rows
from pylda.methods.method import Method
from pylda.methods.refits import refits
from pylda.methods.splits import inner_folds

FOLDS = 10
# Tempering must lower the summed log loss by this much.
_LEAST_GAIN = 2.0
# The folds are skipped if a lucky choice of columns could not lower the mean log loss by this much.
_NEGLIGIBLE = 0.01


def tempering(method: Method, sample: Sample, chosen: int) -> tuple[float, tuple[float, float]] | None:
    """The arguments of `Model.tempered`, for a `method` that took `chosen` of the columns. None if it is sound.

    They are a factor below 1 for the log densities, and the log loss and error rate with it in the folds.
    """
    counts, p = sample.counts, sample.x.shape[1]
    if not 0 < chosen < p or (len(counts) - 1) * chosen * (1 + np.log(p / chosen)) < _NEGLIGIBLE * counts.sum():
        return None
    (rows, weights), (fold, rests) = judged_rows(sample), inner_folds(sample, FOLDS)
    scores = np.zeros((len(counts), len(rows)))
    for number, (model, _) in enumerate(refits(method, sample, rests)):
        held = np.flatnonzero(fold[rows] == number)
        scores[:, held] = model.log_densities(sample.x.block(rows[held])).T
    totals = np.bincount(sample.codes, sample.weights, len(counts))
    judge = Judge(scores[None].clip(-1e6 + scores.max(axis=0)), sample.codes[rows], weights, totals / totals.sum())
    best = judge.shrunk_toward_prior(judge.blend(np.arange(1), *judge.alone()[:2], np.zeros(1), most=1))
    judged = judge.of_blend(best)
    if best.weights[0] >= 1 or judge(judge.scores[0]).loss - judged.loss < _LEAST_GAIN:
        return None
    loss, error = map(float, judge.figures(judged))
    return float(best.weights[0]), (loss, error)
