"""Whether stated probabilities come true as often as they say."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import NormalDist

import numpy as np
import pandas as pd

from pylda.assessment.performance.outcomes import LEAST_PROBABILITY, Outcomes, read_level
from pylda.assessment.performance.reading import Results, Truth, read_scores
from pylda.assessment.printing import by_scheme, footnotes
from pylda.data import ColumnLike, Label, VectorLike
from pylda.display import Result, ResultFrame, Section, Sentence, label
from pylda.errors import PyldaError, check_count
from pylda.fitting.arguments import Prior
from pylda.inputs.arguments import read_flag

MOST_BINS = 10_000
_ROUNDING = 1e-6  # of a sum of probabilities, even in single precision


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Result):
    """What `calibration` returns.

    Attributes
    ----------
    table : DataFrame
        A row for each bin that has cases: their number ``n``, their mean ``stated`` probability, the share
        ``observed`` to be in the group, and Wilson's interval for that share, ``lower`` and ``upper``.
    log_loss, brier : float
        The mean of minus the log of the true group's probability, and the mean squared error of the probabilities.
    calibration_error : float
        The mean gap between ``stated`` and ``observed``, over the cases.
    positive : label
        The group whose probability is judged; None if it is each row's most probable group.
    level : float
    scheme : str
        How a result's posteriors were found, such as ``"leave-one-out"``. Empty for probabilities of your own.
    missing : int
        The rows that were left out for a missing value.
    """

    table: pd.DataFrame
    log_loss: float
    brier: float
    calibration_error: float
    positive: Label
    level: float
    scheme: str
    missing: int
    _reweighted: bool

    def _sections(self) -> list[Section]:
        subject = "the most probable group" if self.positive is None else label(self.positive)
        scores = "Log loss: {:.4g}\nBrier score: {:.4g}\nMean gap between stated and observed: {:.4g}"
        return [
            Section(f"Calibration of the probability of {subject}{by_scheme(self.scheme)}:", self.table.round(4)),
            Section("", Sentence(scores, self.log_loss, self.brier, self.calibration_error)),
            *footnotes(missing=self.missing, reweighted=self._reweighted),
        ]


def calibration(
    true: Truth,
    probability: Results = None,
    *,
    positive: Label = None,
    bins: int | Sequence[float] = 10,
    quantiles: bool = False,
    prior: Prior = None,
    level: float = 0.95,
    by: ColumnLike | None = None,
    freq: VectorLike | None = None,
    weights: VectorLike | None = None,
) -> Calibration:
    """Set stated probabilities beside how often they came true, and score them.

    Parameters
    ----------
    true : vector, fit or CrossValidation
        The true groups; or a result alone, for the posteriors of its held-out rows, as in `roc`.
    probability : vector, matrix or Prediction
        The positive group's probability for each row, or a column for each group.
    positive : label, optional
        The group whose probability is judged: by default the second of two, and among more each row's most probable.
    bins : int or list of float
        How many bins of equal width, or their edges from 0 to 1.
    quantiles : bool
        Whether the bins hold equal numbers of cases instead, which suits a rare group.
    prior : vector or dict, optional
        The groups' shares of the population that the probabilities speak of, to which the rows are weighted. By
        default the fit's prior, or the rows' shares.
    level, by, freq, weights
        As in `roc`.

    Examples
    --------
    >>> found = calibration(["no", "no", "yes", "no", "yes"], [0.1, 0.2, 0.6, 0.7, 0.8], bins=2)
    >>> found.table[["n", "stated", "observed"]].round(2)
                n  stated  observed
    [0, 0.5]    2    0.15      0.00
    (0.5, 1]    3    0.70      0.67
    """
    level, quantiles = read_level(level), read_flag("quantiles", quantiles)
    outcomes, positive = read_scores("calibration", true, probability, positive, by, freq, weights, prior)
    outcomes = replace(outcomes, scores=_as_probabilities(outcomes.scores))
    position = outcomes.position(positive)
    if position is None:
        stated, happened = outcomes.scores.max(axis=1), outcomes.scores.argmax(axis=1) == outcomes.codes
    else:
        stated = outcomes.scores if outcomes.scores.ndim == 1 else outcomes.scores[:, position]
        happened = outcomes.codes == position
    table, shares = _tabulate(outcomes, stated, happened, _edges(bins, quantiles, stated, outcomes.frequencies), level)
    gap = float(shares @ (table.stated - table.observed).abs())
    if outcomes.scores.ndim == 1:
        chance = np.abs(~happened - stated)  # of what came to pass
        log_loss = 0.0 - float(outcomes.shares @ np.log(chance.clip(LEAST_PROBABILITY)))
        brier = float(outcomes.shares @ (1 - chance) ** 2)
    else:
        log_loss, brier = outcomes.losses()
    group = None if position is None else outcomes.levels[position]
    return Calibration(
        table, log_loss, brier, gap, group, level, outcomes.scheme, outcomes.missing, outcomes.reweighted
    )


def _as_probabilities(scores: np.ndarray) -> np.ndarray:
    if scores.min() < -_ROUNDING or scores.max() > 1 + _ROUNDING:
        raise PyldaError(
            f"probability must lie between 0 and 1, but runs from {scores.min():.7g} to {scores.max():.7g}. "
            "Give posteriors, not scores or percentages"
        )
    # Probabilities that were saved to two decimals are still probabilities.
    if scores.ndim == 2 and np.abs(scores.sum(axis=1) - 1).max() > 0.005 * scores.shape[1] + 1e-9:
        raise PyldaError("each row of probability must sum to 1, with a column for every group")
    return scores.clip(0, 1)


def _edges(bins: object, quantiles: bool, stated: np.ndarray, frequencies: np.ndarray | None) -> np.ndarray:
    if not pd.api.types.is_list_like(bins):
        count = check_count("bins", bins, most=MOST_BINS)
        edges = np.arange(count + 1) / count
        if quantiles:
            edges[1:-1] = np.quantile(stated, edges[1:-1], weights=frequencies, method="inverted_cdf")
            return np.append(0, np.unique(edges[1:]))
        return edges
    if quantiles:
        raise PyldaError("quantiles=True needs a number of bins, not their edges")
    edges = pd.to_numeric(pd.Series(bins), errors="coerce").to_numpy(float)
    if len(edges) < 2 or edges[0] != 0 or edges[-1] != 1 or not (np.diff(edges) > 0).all():
        raise PyldaError(
            f"bins must be a number, or edges that rise from 0 to 1, such as [0, 0.1, 0.5, 1], not {bins!r}"
        )
    return edges


def _tabulate(
    outcomes: Outcomes, stated: np.ndarray, happened: np.ndarray, edges: np.ndarray, level: float
) -> tuple[pd.DataFrame, np.ndarray]:
    """The table, and each of its bins' share of the population."""
    where, count, share = np.searchsorted(edges[1:-1], stated), len(edges) - 1, outcomes.shares
    cell, squares = where + count * happened, share**2 if outcomes.frequencies is None else share**2 / outcomes.cases
    # These have a row for the cases to which it did not happen, a row for those to which it did, and a column a bin.
    mass, square = (np.bincount(cell, values, 2 * count).reshape(2, count) for values in (share, squares))
    used = np.flatnonzero(mass.any(axis=0))
    mass, square, shares = mass[:, used], square[:, used], mass[:, used].sum(axis=0)

    def total(values: np.ndarray | None, bins: np.ndarray = where) -> np.ndarray:
        return np.bincount(bins, values, count)[used]

    # Under a prior the two kinds of case weigh unequally, so the interval is found for the share of cases and then
    # moved. A bin may lack one kind, so each kind's typical weight is counted in.
    typical = np.divide(square.sum(1), mass.sum(1), out=np.full(2, square.sum()), where=mass.any(axis=1))[:, None]
    weight = (square + typical**2) / (mass + typical)
    cases = mass / weight
    size = cases.sum(axis=0) / outcomes.inflation
    if outcomes.units is not None:  # To be safe, a unit's rows in a bin are taken to tell no more than one of them.
        cell, cells = pd.factorize(outcomes.units.astype(np.intp) * count + where)
        size *= square.sum(axis=0) / total(np.bincount(cell, share) ** 2, cells % count)
    raw = np.array(_wilson(cases[1] / cases.sum(axis=0), size, level))
    lower, observed, upper = raw * weight[1] / (raw * weight[1] + (1 - raw) * weight[0])
    columns = {"n": total(outcomes.frequencies).round().astype(np.int64), "stated": total(share * stated) / shares}
    return ResultFrame({**columns, "observed": observed, "lower": lower, "upper": upper}, _names(edges)[used]), shares


def _names(edges: np.ndarray) -> pd.Index:
    """The bins as intervals, in as few digits as tell their edges apart."""
    digits = next((d for d in range(3, 17) if len({f"{edge:.{d}g}" for edge in edges}) == len(set(edges))), 17)
    names = [f"({low:.{digits}g}, {high:.{digits}g}]" for low, high in pairwise(edges)]
    return pd.Index(["[" + names[0][1:], *names[1:]])


def _wilson(share: np.ndarray, n: np.ndarray, level: float) -> tuple[np.ndarray, ...]:
    """A share of `n` independent cases, between the ends of Wilson's score interval."""
    added = NormalDist().inv_cdf((1 + level) / 2) ** 2 / n
    centre, reach = (share + added / 2) / (1 + added), np.sqrt(added * share * (1 - share) + added**2 / 4) / (1 + added)
    return (centre - reach).clip(0, share), share, (centre + reach).clip(share, 1)
