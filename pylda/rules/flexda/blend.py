"""The parts' weights, from their held-out values."""

import numpy as np

from pylda.data import Sample
from pylda.methods.blending import Judge
from pylda.rules.flexda.model import Verdict

# A regression's values are like probabilities. About this multiple of them is like a log density.
_SCALES = np.array([1, 8, 8, 8])
# The precision of the prior on each part's share, where a quarter is expected.
_PULL = 6.0
# Other things being equal, the normal part is expected to count as much as the two local ones.
_FAVOUR = np.array([2, 1, 1, 1])


def blend(
    parts: np.ndarray, sample: Sample, rows: np.ndarray, weights: np.ndarray, mix: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Verdict]:
    """The weights, the groups' offsets and the verdict, from the `parts` x `rows` x groups, which count `weights`."""
    units = None if sample.units is None else sample.units[rows]
    scores = np.multiply(parts.mT, _SCALES[:, None, None], order="C")
    judge = Judge(scores, sample.codes[rows], weights, mix, units)
    alone, losses, errors = judge.alone()
    # A part's expected share falls with its loss, so that a nearly perfect one is not diluted.
    merits = _FAVOUR / (losses + 1 / judge.weights.sum()) ** 2
    best = judge.shrunk_toward_prior(judge.with_offsets(judge.near_average(alone * merits / merits.mean(), _PULL)))
    found = np.bincount(best.chosen, best.weights, len(parts))
    shares = found / alone * (judge.prior_loss - losses).clip(1e-9)

    # Each row's gain over the normal part, and the standard error of their mean: by unit, if there are units.
    before, after = (each.posterior[judge.own] for each in (judge(alone[0] * judge.scores[0]), judge.of_blend(best)))
    floor = 1 / (judge.weights.sum() * np.count_nonzero(mix))
    gains = np.log((after + floor) / (before + floor))
    gains -= np.average(gains, weights=weights)
    squares = weights @ gains**2 if units is None else np.square(np.bincount(units, weights * gains)).sum()
    verdict = Verdict(
        shares=shares / shares.sum(),
        alone=np.column_stack([losses, errors]),
        blended=judge.held_out(best),
        standard_error=float(np.sqrt(squares) / weights.sum()),
        prior_loss=judge.prior_loss,
        judged=round(weights.sum()) if sample.frequencies else len(rows),
        scheme="leave-one-out" if units is None else "folds of units",
    )
    return found * _SCALES, np.where(mix > 0, best.offsets, -np.inf), verdict
