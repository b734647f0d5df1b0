"""Fitting the parts to a sample and blending them by their held-out values; and judging that without flattery."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any

import numpy as np

from pylda.core.blocks import in_parallel
from pylda.core.columns import Columns
from pylda.core.decision import BlockDensities
from pylda.core.pooled import density_axes
from pylda.data import Sample
from pylda.methods.judged_rows import FOLDS, can_leave, case_weights, distinct_rows
from pylda.methods.method import Method
from pylda.methods.refits import refits
from pylda.methods.splits import deal, inner_folds
from pylda.progress import progress
from pylda.rules.flexda.additive import fit_additive
from pylda.rules.flexda.blend import blend
from pylda.rules.flexda.local import MOST_UNDIVIDED, fit_local, sharp_kernel, smooth_kernel
from pylda.rules.flexda.model import Flexible
from pylda.rules.flexda.ranks import Ramps, Ranks
from pylda.rules.flexda.relevance import relevance
from pylda.rules.flexda.ridge import Points, best_ridge
from pylda.rules.rda.filling import filled_blindly, has_room_for_em
from pylda.rules.rda.fit import Regularising
from pylda.rules.rda.model import Regularised
from pylda.rules.rda.tuner import Tuner, best_tuner

_SCOPE = Regularising().scope
# The ramps of each column in the additive part, and those that are enough to tell whether the column matters.
_RAMPS, _COARSE_RAMPS = 16, 4


def ranked(sample: Sample, filled: Sample) -> tuple[Ranks, Points, np.ndarray]:
    """The columns' ranks, the distinct rows on that scale, and each row's position among them.

    Their order owes nothing to that of the sample, so neither does anything that thins or divides them.
    """
    x, weights, n = sample.x.block(), case_weights(sample), len(sample.codes)
    ranks = Ranks.of(x, weights)
    on_ranks = filled_blindly(replace(sample, x=Columns.of(ranks.apply(x)), units=None))
    places = deal(on_ranks, n)
    folds = places % FOLDS if sample.units is None else deal(filled, FOLDS)
    _, first, at = np.unique(places * FOLDS + folds, return_index=True, return_inverse=True)
    indicators = np.eye(len(sample.levels))[sample.codes[first]]
    totals, cases = np.bincount(at, weights), np.bincount(at, weights if sample.frequencies else None)
    targets = indicators - totals @ indicators / totals.sum()
    distinct = np.ascontiguousarray(on_ranks.x.block(first))
    return ranks, Points(distinct, targets, totals, 1 / cases, folds[first], sample.units is not None), at


def _normal_part(sample: Sample, filled: Sample) -> tuple[Regularised, np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """rda's model, each row's held-out log densities, and the rows that judged it, with their weights."""
    tuner = best_tuner(filled, _SCOPE)
    final = Tuner(sample, _SCOPE, tuner.transformation) if sample.gaps and has_room_for_em(sample) else tuner
    model, eligible = final.regularised(tuner.choice), can_leave(filled)
    found = np.empty((len(eligible), len(sample.levels)))
    found[eligible] = tuner.held_out(np.flatnonzero(eligible))
    found[~eligible] = model.log_densities(filled.x.block(np.flatnonzero(~eligible)))  # only to be drawn
    return model, found, tuner.judges


def fit_flexible(whole: Sample) -> Flexible:
    """Fit the parts, and blend them.

    A row would flatter columns' weights that it had helped to learn. So each half of the rows is judged under the
    weights from the other, and the model has their geometric mean. Of many rows, one half learns and the other judges.
    """
    sample, copy_of = distinct_rows(whole)
    filled = filled_blindly(sample)
    ranks, points, at = ranked(sample, filled)
    many, second = len(points) > MOST_UNDIVIDED, (points.folds if points.together else np.arange(len(points))) % 2 == 1
    learners, coarse, matern = (
        [second] if many else [second, ~second],
        Ramps.of(ranks, _COARSE_RAMPS),
        smooth_kernel(points),
    )
    with progress(3 * len(points), "row") as bar:
        jobs: list[Callable[[], Any]] = [
            partial(_normal_part, sample, filled),
            partial(fit_additive, Ramps.of(ranks, _RAMPS), points),
            partial(best_ridge, matern, points),
            *(partial(relevance, coarse, points.take(half)) for half in learners),
        ]
        (normal, of_normal, (rows, weights)), (additive, of_additive), smooth_ridge, *learnt = in_parallel(call, jobs)
        bar.update(len(points))
        scales, ridges = zip(*learnt, strict=True)
        kernel, ridge = sharp_kernel(np.exp(np.log(scales).mean(axis=0)), points), np.exp(np.log(ridges).mean())
        jobs = [
            partial(fit_local, matern, points, smooth_ridge, True, bar.update),
            partial(fit_local, kernel, points, ridge, many, bar.update),
        ]
        if not many:
            jobs += [
                partial(fit_local, sharp_kernel(scales[at], points), points, ridge, ~learners[at]) for at in (0, 1)
            ]
        # A job of many cells divides them among the threads itself.
        (smooth, of_smooth), (sharp, of_sharp), *crossed = map(call, jobs) if many else in_parallel(call, jobs)
    of_sharp += sum(values for _, values in crossed)
    if many and (unseen := ~second[at[rows]]).any():
        rows, weights = rows[unseen], weights[unseen]
    parts = np.array([of_normal, of_additive[at], of_sharp[at], of_smooth[at]])
    found, offsets, verdict = blend(parts[:, rows], sample, rows, weights)
    held_out = _blended(parts, found, offsets)
    first, totals = np.unique(at, return_index=True)[1], np.bincount(sample.codes, sample.weights, len(offsets))
    axes = density_axes(held_out[first], sample.codes[first], points.weights, mix := totals / totals.sum())
    local = sharp, smooth
    return Flexible(normal, ranks, points.ranks, additive, local, found, offsets, mix, verdict, axes, held_out[copy_of])


def _blended(parts: np.ndarray, weights: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return np.tensordot(weights, np.where(np.isfinite(offsets), parts, 0), 1) + offsets


def honest_left_out(method: Method, sample: Sample) -> BlockDensities:
    """Leave-one-out in which a row has no say in its own settings: they are chosen again without the row's fold.

    The parts are then fitted to all the other rows. NaN marks a row that is its whole group.
    """
    (fold, rests), eligible = inner_folds(sample, FOLDS), can_leave(sample)
    _, points, at = ranked(sample, sample)
    found = np.where(eligible[:, None], np.zeros(len(sample.levels)), np.nan)
    model: Any
    with progress(FOLDS, "fold") as bar:
        for number, (model, error) in enumerate(refits(method, sample, rests)):
            if not error and len(rows := np.flatnonzero((fold == number) & eligible)):  # Otherwise the prior decides.
                wanted = np.bincount(at[rows], minlength=len(points)) > 0
                regressions = [fit_additive(model.additive.ramps, points, model.additive.ridge)]
                regressions += [fit_local(part.kernel, points, part.ridge, wanted) for part in model.local]
                normal = Tuner(sample, _SCOPE, model.normal.transformation).held_out(rows, model.normal.choice)
                parts = np.array([normal, *(values[at[rows]] for _, values in regressions)])
                found[rows] = _blended(parts, model.weights, model.offsets)
            bar.update()
    return lambda _, rows: found[rows].copy()
