"""The parts' weights, from their held-out values."""

import numpy as np

from pylda.data import Sample
from pylda.methods.blending import Judge
from pylda.methods.judged_rows import FOLDS
from pylda.rules.flexda.model import Verdict

# A regression's values are like probabilities. About this multiple of them is like a log density.
_SCALES = np.array([1, 8, 8, 8])
# The precision of the prior on each part's share, whose mean is a quarter.
_PULL = 6.0


def blend(
    parts: np.ndarray, sample: Sample, rows: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Verdict]:
    """The weights, the groups' offsets and the verdict, from the `parts` x `rows` x groups, which count `weights`."""
    totals = np.bincount(sample.codes, sample.weights, len(sample.levels))
    units = None if sample.units is None else sample.units[rows]
    judge = Judge(
        np.multiply(parts.mT, _SCALES[:, None, None], order="C"),
        sample.codes[rows],
        weights,
        totals / totals.sum(),
        units,
    )
    alone, losses, errors = judge.alone()
    best = judge.near_average(alone, _PULL)
    best = judge.shrunk_toward_prior(judge.with_offsets(best))
    found = np.bincount(best.chosen, best.weights, len(parts))
    shares = found * judge.margins / (found @ judge.margins)
    scheme = "leave-one-out" if units is None else f"{FOLDS} folds of whole units"
    figures = np.column_stack([losses, errors])
    verdict = Verdict(shares, figures, judge.held_out(best), (0.0, 0.0), judge.prior_loss, len(rows), scheme)
    return found * _SCALES, np.where(totals > 0, best.offsets, -np.inf), verdict
