"""Fitting the parts to a sample and blending them by their held-out values; and judging that without flattery."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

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
from pylda.rules.flexda.local import MOST_UNDIVIDED, Likeness, Local, fit_local
from pylda.rules.flexda.model import Flexible
from pylda.rules.flexda.ranks import Ramps, Ranks
from pylda.rules.flexda.relevance import relevance, sharp_kernel
from pylda.rules.flexda.ridge import Points
from pylda.rules.rda.filling import filled_blindly
from pylda.rules.rda.fit import Regularising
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


def _sharp_part(ramps: Ramps, points: Points, advance: Callable[[int], object]) -> tuple[Local, np.ndarray, np.ndarray]:
    """The regression, each row's held-out values, and which rows had no say in the columns' weights behind those.

    A row would flatter weights that it had helped to choose. So they are learnt from each half in turn, and then
    averaged. Of many rows, one half is enough to learn them and the other to judge.
    """
    folds = (points.folds if points.together else np.arange(len(points))) % 2
    if len(points) > MOST_UNDIVIDED:
        kernel = sharp_kernel(relevance(ramps, points.take(folds == 1)), points)
        return *fit_local(kernel, points, advance=advance), folds == 0
    learnt = [relevance(ramps, points.take(folds != number)) for number in range(2)]
    part, held_out = fit_local(sharp_kernel(np.exp(np.log(learnt).mean(axis=0)), points), points, wanted=False)
    for number, weights in enumerate(learnt):
        held_out += fit_local(sharp_kernel(weights, points), points, part.ridge, folds == number)[1]
    return part, held_out, np.full(len(points), True)


def _smooth_kernel(points: Points) -> Likeness:
    """All the columns count alike, and the mean squared distance between two rows is 6."""
    variances = points.ranks.var(axis=0)
    return Likeness(np.full(len(variances), np.sqrt(3 / max(variances.sum(), 1e-18))), smooth=True)


def fit_flexible(whole: Sample) -> Flexible:
    sample, copy_of = distinct_rows(whole)
    filled = filled_blindly(sample)
    with progress(3 * len(sample.codes), "row") as bar:
        tuner = best_tuner(filled, _SCOPE)
        normal, of_normal = tuner.regularised(), tuner.held_out(np.arange(len(sample.codes)))
        rows, weights = tuner.judges
        del tuner
        ranks, points, at = ranked(sample, filled)
        additive, of_additive = fit_additive(Ramps.of(ranks, _RAMPS), points)
        bar.update(3 * len(at) - 2 * len(points))
        sharp, of_sharp, unbiased = _sharp_part(Ramps.of(ranks, _COARSE_RAMPS), points, bar.update)
        smooth, of_smooth = fit_local(_smooth_kernel(points), points, advance=bar.update)
    parts = np.array([of_normal, of_additive[at], of_sharp[at], of_smooth[at]])
    if (kept := unbiased[at[rows]]).any():
        rows, weights = rows[kept], weights[kept]
    found, offsets, verdict = blend(parts[:, rows], sample, rows, weights)
    held_out = _blended(parts, found, offsets)
    totals = np.bincount(sample.codes, sample.weights, len(sample.levels))
    mass = None if sample.weights is None else sample.weights
    axes = density_axes(held_out, sample.codes, mass, totals / totals.sum())
    return Flexible(
        normal, ranks, points.ranks, additive, (sharp, smooth), found, offsets, verdict, axes, held_out[copy_of]
    )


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
