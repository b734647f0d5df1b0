"""Calibrating a tuned model whose columns were selected.

The search judges rows that have already helped to select the columns, so it takes lucky columns at face value. Here
the selection and the search are repeated without each fold, and the model is made as sure as those refits deserve.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from pylda.core.model import Model, unwrapped, widened
from pylda.core.whitening import Whitening
from pylda.data import Sample
from pylda.errors import PyldaError
from pylda.methods.blending import Judge
from pylda.rules.rda.model import Regularised
from pylda.rules.rda.normal import TunedPooled, TunedSeparate
from pylda.rules.rda.tuner import LINEAR, Tuner

Tuned: TypeAlias = Regularised | TunedPooled | TunedSeparate

# Tempering must lower the summed log loss by this much.
_LEAST_GAIN = 2.0
# Luck that is worth less than this to each row's log loss is not looked into.
_NEGLIGIBLE = 0.01


class Tempering(NamedTuple):
    """A `factor` below 1 for a model's log densities, and the `log_loss` and `error` with it in the folds."""

    factor: float
    log_loss: float
    error: float

    def apply(self, whole: Model) -> Model:
        (model, columns), factor = unwrapped(whole), self.factor
        assert isinstance(model, Tuned)
        assert model.choice
        weights, offsets = model.choice.weights * factor, model.choice.offsets * factor
        choice = replace(model.choice, weights=weights, offsets=offsets, log_loss=self.log_loss, error=self.error)
        if isinstance(model, TunedPooled):
            model = replace(model, whitening=_flattened(model.whitening, factor))
        elif isinstance(model, TunedSeparate):
            model = replace(model, whitenings=tuple(_flattened(own, factor) for own in model.whitenings))
        else:
            terms = tuple(replace(term, weight=term.weight * factor) for term in model.terms)
            model = replace(
                model, coefficients=model.coefficients * factor, constants=model.constants * factor, terms=terms
            )
        return widened(replace(model, choice=choice), columns)


def _flattened(metric: Whitening, factor: float) -> Whitening:
    """The metric whose log densities are `factor` times this one's."""
    rest = None if metric.rest is None else metric.rest * factor**0.5
    return replace(metric, matrix=metric.matrix * factor**0.5, rest=rest, log_det=metric.log_det * factor)


def tempering(model: Model, sample: Sample, refit: Callable[[Sample], Model]) -> Tempering | None:
    """How to calibrate the model that `refit`, which selects columns, gave for this sample; None if it is sound."""
    inner, columns = unwrapped(model)
    if columns is None or not isinstance(inner, Tuned) or inner.choice is None:
        return None
    counts = sample.counts
    luck = (len(counts) - 1) * len(columns) * (1 + np.log(sample.x.shape[1] / len(columns)))
    if len(columns) == sample.x.shape[1] or luck < _NEGLIGIBLE * counts.sum():
        return None
    tuner = Tuner(sample, LINEAR)
    (rows, weights), (fold, rests) = tuner.judges, tuner.folds()
    scores = np.zeros((len(counts), len(rows)))
    for number, others in enumerate(rests):
        with suppress(PyldaError):  # Without a refit, the prior decides.
            if len(held := np.flatnonzero(fold[rows] == number)):
                scores[:, held] = refit(others).log_densities(sample.x.block(rows[held])).T
    totals = np.bincount(sample.codes, sample.weights, len(counts))
    judge = Judge(scores[None].clip(-1e6 + scores.max(axis=0)), sample.codes[rows], weights, totals / totals.sum())
    best = judge.shrunk_toward_prior(judge.blend(np.arange(1), *judge.alone()[:2], np.zeros(1), most=1))
    judged = judge.of_blend(best)
    if best.weights[0] >= 1 or judge(judge.scores[0]).loss - judged.loss < _LEAST_GAIN:
        return None
    return Tempering(float(best.weights[0]), *map(float, judge.figures(judged)))
