"""Choosing the kernels' bandwidth, and calibrating their posteriors, by held-out log loss."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pylda.data import Sample
from pylda.methods.judged_rows import FOLDS
from pylda.methods.method import Method
from pylda.methods.tempering import judged_by_folds
from pylda.methods.tuning import Tuning

# Of Scott's factor, from 4 to 1/4. Each halves the variance of the one before.
MULTIPLES = 2 ** (np.arange(4, -5, -1) / 2)
# Each judged row meets every fitted row, and one number needs few rows to choose it.
_MOST_ROWS = 1000
# A bandwidth of twice or half of Scott's must lower the summed log loss by this much.
_WORTH_OF_SCOTT = 1.0


@dataclass(frozen=True, eq=False)
class BandwidthChoice:
    """The `chosen` one of `MULTIPLES`, with its `weight` and `offsets`, and the log loss and error with them.

    `tried` has a row for each multiple: its own best weight, log loss and error rate.
    """

    tried: np.ndarray
    chosen: int
    weight: float
    offsets: np.ndarray
    held_out: tuple[float, float]
    prior_loss: float
    judged: int

    def tuning(self, weight: float) -> Tuning:
        columns = ["times_scott", "weight", "log_loss", "error"]
        table = pd.DataFrame(np.column_stack([MULTIPLES.round(2), self.tried]), columns=columns)
        chosen = table.iloc[[self.chosen]].assign(weight=weight)
        return Tuning(table, chosen, *self.held_out, self.prior_loss, self.judged, f"{FOLDS} folds")


def choose_bandwidth(scott: Method, sample: Sample) -> BandwidthChoice:
    """Judge every multiple on the same refits of the rule with Scott's factor."""
    judge = judged_by_folds(scott, sample, lambda model, x: model.under_each_multiple(x), len(MULTIPLES), _MOST_ROWS)
    alone, handicaps = judge.alone(), _WORTH_OF_SCOTT * np.abs(np.log2(MULTIPLES))
    best = judge.blend(np.arange(len(MULTIPLES)), *alone[:2], handicaps, most=1)
    best = judge.shrunk_toward_prior(judge.with_offsets(best))
    weight, rows = float(best.weights[0]), round(judge.weights.sum())
    tried = np.column_stack(alone)
    return BandwidthChoice(tried, best.chosen[0], weight, best.offsets, judge.held_out(best), judge.prior_loss, rows)
