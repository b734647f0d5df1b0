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
from pylda.rules.flexda.local import MOST_UNDIVIDED, Local, fit_local, sharp_kernel, smooth_kernel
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


def ranked(sample: Sample) -> tuple[Ranks, Points, np.ndarray]:
    """The columns' ranks, the distinct rows on that scale, and each row's position among them.

    Their order owes nothing to that of the sample, so neither does anything that thins or divides them.
    """
    x, weights, n = sample.x.block(), case_weights(sample), len(sample.codes)
    ranks = Ranks.of(x, weights)
    on_ranks = filled_blindly(replace(sample, x=Columns.of(ranks.apply(x))))
    places = deal(replace(on_ranks, units=None), n)
    folds = places % FOLDS if sample.units is None else deal(on_ranks, FOLDS)
    _, first, at = np.unique(places * FOLDS + folds, return_index=True, return_inverse=True)
    indicators = np.eye(len(sample.levels))[sample.codes[first]]
    totals, cases = np.bincount(at, weights), np.bincount(at, weights if sample.frequencies else None)
    targets = indicators - totals @ indicators / totals.sum()
    distinct = np.ascontiguousarray(on_ranks.x.block(first))
    return ranks, Points(distinct, targets, totals, 1 / cases, folds[first], sample.units is not None), at


def _normal_part(sample: Sample) -> tuple[Regularised, np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """rda's model, each row's held-out log densities, and the rows that judged it, with their weights."""
    tuner = best_tuner(sample, _SCOPE)
    filled = tuner.untransformed
    final = Tuner(sample, _SCOPE, tuner.transformation) if sample.gaps and has_room_for_em(sample) else tuner
    model, eligible = final.regularised(tuner.choice), can_leave(filled)
    found = np.empty((len(eligible), len(sample.levels)))
    found[eligible] = tuner.held_out(np.flatnonzero(eligible))
    found[~eligible] = model.log_densities(filled.x.block(np.flatnonzero(~eligible)))  # only to be drawn
    return model, found, tuner.judges


def _local_parts(
    points: Points, smooth_ridge: float, learnt: list[tuple[np.ndarray, float]], advance: Callable[[int], object]
) -> list[tuple[Local, np.ndarray]]:
    """The sharp and the smooth regression, each with its held-out values, given what each half has `learnt`.

    The sharp one has the geometric mean of the halves' weights and ridges. A row would flatter weights that it had
    helped to learn, so it is held out under those of the other half.
    """
    scales, ridge = [scale for scale, _ in learnt], np.exp(np.log([ridge for _, ridge in learnt]).mean())
    fit_sharp = partial(fit_local, sharp_kernel(np.exp(np.log(scales).mean(axis=0)), points), points, ridge)
    fit_smooth = partial(fit_local, smooth_kernel(points), points, smooth_ridge, True)
    if len(learnt) == 1:
        return [fit_sharp(True, advance), fit_smooth(advance)]
    crossed = [partial(fit_local, sharp_kernel(scales[h], points), points, ridge, points.halves != h) for h in (0, 1)]
    jobs: list[Callable[[], Any]] = [fit_smooth, partial(fit_sharp, False), *crossed]
    smooth, (sharp, _), (_, of_second), (_, of_first) = in_parallel(call, jobs)
    return [(sharp, of_first + of_second), smooth]


def fit_flexible(whole: Sample) -> Flexible:
    """Fit the parts, and blend them. Of many rows, only the first half learns the weights, and the second judges."""
    sample, copy_of = distinct_rows(whole)
    ranks, points, at = ranked(sample)
    many, coarse = len(points) > MOST_UNDIVIDED, Ramps.of(ranks, _COARSE_RAMPS)
    jobs: list[Callable[[], Any]] = [
        partial(_normal_part, sample),
        partial(fit_additive, Ramps.of(ranks, _RAMPS), points),
        partial(best_ridge, smooth_kernel(points), points),
        *(partial(relevance, coarse, points.take(points.halves == half)) for half in range(1 if many else 2)),
    ]
    with progress(3 * len(points), "row") as bar:
        (normal, of_normal, (rows, weights)), (additive, of_additive), ridge, *learnt = in_parallel(call, jobs)
        bar.update(len(points))
        local, of_local = zip(*_local_parts(points, ridge, learnt, bar.update), strict=True)
    if many and (second := points.halves[at[rows]] == 1).any():
        rows, weights = rows[second], weights[second]

    parts = np.array([of_normal, *(values[at] for values in (of_additive, *of_local))])
    mix = np.bincount(sample.codes, sample.weights, len(sample.levels))
    mix = mix / mix.sum()
    found, offsets, verdict = blend(parts[:, rows], sample, rows, weights, mix)
    held_out, first = _blended(parts, found, offsets), np.unique(at, return_index=True)[1]
    axes = density_axes(held_out[first], sample.codes[first], points.weights, mix)
    return Flexible(normal, ranks, points.ranks, additive, local, found, offsets, mix, verdict, axes, held_out[copy_of])


def _blended(parts: np.ndarray, weights: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return np.tensordot(weights, np.where(np.isfinite(offsets), parts, 0), 1) + offsets


def honest_left_out(method: Method, sample: Sample) -> BlockDensities:
    """Leave-one-out in which a row has no say in its own settings: they are chosen again without the row's fold.

    The parts are then fitted to all the other rows. NaN marks a row that is its whole group.
    """
    (fold, rests), eligible = inner_folds(sample, FOLDS), can_leave(sample)
    _, points, at = ranked(sample)
    found = np.where(eligible[:, None], np.zeros(len(sample.levels)), np.nan)
    model: Any
    with progress(FOLDS, "fold") as bar:
        for number, (model, error) in enumerate(refits(method, sample, rests)):
            if not error and len(rows := np.flatnonzero((fold == number) & eligible)):  # Otherwise the prior decides.
                wanted = np.bincount(at[rows], minlength=len(points)) > 0
                values = [fit_additive(model.additive.ramps, points, model.additive.ridge)[1]]
                values += [fit_local(part.kernel, points, part.ridge, wanted)[1] for part in model.local]
                normal = Tuner(sample, _SCOPE, model.normal.transformation).held_out(rows, model.normal.choice)
                parts = np.array([normal, *(own[at[rows]] for own in values)])
                found[rows] = _blended(parts, model.weights, model.offsets)
            bar.update()
    return lambda _, rows: found[rows].copy()
