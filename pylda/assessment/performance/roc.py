"""ROC curves: sensitivity against specificity at every threshold, the area under them, and the best threshold."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import pandas as pd

from pylda.assessment.performance.curves import (
    RankedScores,
    area_of_cases,
    newcombe_limit,
    newcombe_variance,
    pair_areas,
    variance_of_mean_sum,
)
from pylda.assessment.performance.outcomes import Outcomes, for_few_units, read_level
from pylda.assessment.performance.reading import Results, Truth, read_scores
from pylda.assessment.printing import by_scheme, footnotes
from pylda.data import ColumnLike, Label, VectorLike
from pylda.display import Result, ResultFrame, Section, Sentence, Table, label
from pylda.errors import PyldaError, listing
from pylda.fitting.arguments import Cost, Prior, read_cost
from pylda.methods.splits import memberships
from pylda.tables import labelled_table

# Thresholds whose merits agree this closely are tied, but for rounding.
_TIE = 1e-12
# DeLong's variance needs this many cases in each group, and more overlap than the rounding of an area would give.
_FEW_CASES, _NO_OVERLAP = 30, 1e-9


def roc(
    true: Truth,
    score: Results = None,
    *,
    positive: Label = None,
    cost: Cost = None,
    prior: Prior = None,
    level: float = 0.95,
    by: ColumnLike | None = None,
    freq: VectorLike | None = None,
    weights: VectorLike | None = None,
) -> "Roc":
    """Find how well a score ranks the groups, and where to cut it.

    A case is called positive if its score is at or above the threshold. The direction is never guessed, so a score
    that runs the wrong way has an area under 0.5.

    Parameters
    ----------
    true : vector, fit or CrossValidation
        The true groups; or a result alone, for the posteriors of its own rows, each held out.
    score : vector, matrix or Prediction
        One number for each row, or a column for each group. Rows with a missing value are left out and counted.
    positive : label, optional
        The group to detect, against all the others; by default the one for which the score is named, or the
        second of two. Without it, more groups get Hand and Till's area, and a curve each.
    cost : matrix, optional
        The cost of each allocation (columns) of each true group (rows). `best` is then the threshold of least
        expected cost, and not that of the highest Youden's index.
    prior : vector or dict, optional
        The groups' shares of the population, for the expected cost. By default the fit's prior, or the rows' shares.
    level : float
        The confidence of `auc_interval`.
    by, freq, weights : vector, optional
        Each row's unit, frequency or weight. A result brings its own. Rows of one unit are not independent, which
        widens the interval.

    Examples
    --------
    >>> found = roc(["no", "no", "yes", "no", "yes"], [1, 2, 3, 4, 5])
    >>> round(found.auc, 4), float(found.best.threshold)
    (0.8333, 2.5)
    """
    level = read_level(level)
    outcomes, positive = read_scores("roc", true, score, positive, by, freq, weights, prior)
    if np.count_nonzero(outcomes.counts) < 2:
        empty = outcomes.levels[outcomes.counts == 0]
        raise PyldaError(f"no row of group {listing(empty)} has a score, and roc cannot rank one group alone")
    outcomes = outcomes.of_present_groups()
    position = outcomes.position(positive)
    costs = None if cost is None else read_cost(cost, outcomes.levels, outcomes.all_levels)
    if costs is not None and len(costs) > 2:
        raise PyldaError(
            f"one threshold cannot choose among {len(costs):,} groups by their costs. "
            "Give cost to predict or cross_validate, which allocate by the least expected cost"
        )
    if position is None:
        curve, sides = None, outcomes.codes
        auc, variance, pairs = _hand_and_till(outcomes)
    else:
        curve, sides, pairs = _Curve.of(outcomes, position, costs), outcomes.codes == position, None
        auc, variance = curve.area(outcomes, position)
    auc, group = min(auc, 1.0), None if position is None else outcomes.levels[position]
    interval, error = _interval(outcomes, sides, auc, variance, level), (variance * outcomes.inflation) ** 0.5
    return Roc(auc, interval, error, level, group, outcomes.scheme, outcomes.missing, outcomes, curve, pairs)


def _interval(outcomes: Outcomes, sides: np.ndarray, auc: float, variance: float, level: float) -> tuple[float, float]:
    """DeLong's interval; but Newcombe's where too few cases, or too little overlap, tell the variance."""
    if np.isnan(variance):
        return np.nan, np.nan
    z = NormalDist().inv_cdf((1 + level) / 2) * outcomes.inflation**0.5
    sizes = independent = np.bincount(sides, outcomes.frequencies).astype(float)
    if outcomes.weights is not None and (mass := outcomes.mass) is not None:  # Kish's sizes
        sizes = independent = np.bincount(sides, mass) ** 2 / np.bincount(sides, mass**2 / outcomes.cases)
    if outcomes.units is not None:
        independent = np.minimum(np.bincount(memberships(sides.astype(np.intp), outcomes.units)[1]), sizes)
    held_out, overlap = outcomes.inflation > 1, min(auc, 1 - auc) * independent.min()
    # Holding a row out turns the rule against it, so an area below a half does not show a rule below chance.
    centres = auc, max(auc, 0.5) if held_out else auc
    if independent.min() > _FEW_CASES - 0.5 and overlap > (2 if held_out else _NO_OVERLAP):
        return max(centres[0] - z * variance**0.5, 0.0), min(centres[1] + z * variance**0.5, 1.0)
    if outcomes.units is not None and independent.sum() < sizes.sum():
        z *= for_few_units(np.count_nonzero(np.bincount(outcomes.units))) ** 0.5
        if overlap > _NO_OVERLAP:  # Units that agree closely are each worth more than a case.
            gain = newcombe_variance(auc, independent) / max(variance, 1e-300) / for_few_units(independent.min())
            independent = np.minimum(independent * max(gain, 1), sizes)
    return newcombe_limit(centres[0], 0, independent, z), newcombe_limit(centres[1], 1, independent, z)


@dataclass(frozen=True, eq=False)
class _Curve:
    """One group against the rest: the share of each side that lies below each threshold.

    `hit` marks the positive rows, in the order of their scores. `costs` has the negative side first, and each of its
    rows is multiplied by that side's share of the population.
    """

    ranking: RankedScores
    hit: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray
    costs: np.ndarray | None

    @classmethod
    def of(cls, outcomes: Outcomes, position: int, costs: np.ndarray | None) -> "_Curve":
        scores = outcomes.scores if outcomes.scores.ndim == 1 else outcomes.scores[:, position]
        ranking = RankedScores.of(outcomes.ranks(position), scores)
        hit = outcomes.codes.take(ranking.order) == position
        mass = None if outcomes.mass is None else outcomes.mass.take(ranking.order)
        positives, negatives = (ranking.below(side if mass is None else side * mass) for side in (hit, ~hit))
        if costs is not None:
            sides = [1 - position, position]
            costs = (costs * outcomes.mix[:, None])[np.ix_(sides, sides)]
        return cls(ranking, hit, positives, negatives, costs)

    def area(self, outcomes: Outcomes, position: int) -> tuple[float, float]:
        """The area and its variance."""
        if outcomes.weights is None and outcomes.units is None:
            m = outcomes.counts[position]
            return area_of_cases(self.positives, self.negatives, m, outcomes.counts.sum() - m)
        beaten, beating = self.ranking.placements(self.negatives), 1 - self.ranking.placements(self.positives)
        mass, frequencies, units = (
            None if values is None else values.take(self.ranking.order)
            for values in (outcomes.mass, outcomes.frequencies, outcomes.units)
        )
        auc = np.average(beaten[self.hit], weights=None if mass is None else mass[self.hit])
        variance = variance_of_mean_sum(np.where(self.hit, beaten, beating), self.hit, mass, frequencies, units)
        return float(auc), variance

    def frame(self) -> pd.DataFrame:
        columns = {"threshold": self.ranking.thresholds(), "sensitivity": 1 - self.positives}
        return pd.DataFrame({**columns, "specificity": self.negatives.copy()}, copy=False)

    def best(self) -> pd.Series:
        """The best point of the curve; at a tie, the most sensitive."""
        (true_negative, false_positive), (false_negative, true_positive) = (
            1 - np.eye(2) if self.costs is None else self.costs
        )
        miss, alarm = false_negative - true_positive, false_positive - true_negative
        loss = miss * self.positives - alarm * self.negatives
        at = int(np.argmax(loss <= loss.min() + _TIE * (abs(miss) + abs(alarm))))
        point = {
            "threshold": self.ranking.threshold(at),
            "sensitivity": 1 - self.positives[at],
            "specificity": self.negatives[at],
        }
        if self.costs is not None:
            point["cost"] = loss[at] + false_positive + true_positive
        return pd.Series(point)


def _hand_and_till(outcomes: Outcomes) -> tuple[float, float, np.ndarray]:
    """The mean area over the pairs of groups, its variance, and each pair's area."""
    ranks = [outcomes.ranks(position) for position in range(len(outcomes.levels))]
    areas, placements = pair_areas(ranks, outcomes.codes, outcomes.cases if outcomes.mass is None else outcomes.mass)
    areas = areas.clip(0, 1)  # Sums of shares round.
    variance = variance_of_mean_sum(placements, outcomes.codes, outcomes.mass, outcomes.frequencies, outcomes.units)
    return float(np.nanmean(areas)), variance, (areas + areas.T) / 2


@dataclass(frozen=True, eq=False, repr=False)
class Roc(Result):
    """What `roc` returns.

    Attributes
    ----------
    auc : float
        The area under the curve: the chance that a positive case scores above a negative one, a tie counting half.
        For more than two groups, Hand and Till's mean over the pairs of groups.
    auc_interval : tuple of float
        DeLong's interval; or Newcombe's, with under 30 cases or units in a group, or if the groups do not overlap.
    standard_error : float
        Of `auc`, by DeLong's method. Both allow for units, and for the training rows that held-out rows share.
        They are NaN if a group has only one case, or one unit.
    level : float
    positive : label
        The group to detect; None for Hand and Till's area.
    scheme : str
        How a result's posteriors were found, such as ``"leave-one-out"``. Empty for scores of your own.
    missing : int
        The rows that were left out for a missing value.
    """

    auc: float
    auc_interval: tuple[float, float]
    standard_error: float
    level: float
    positive: Label
    scheme: str
    missing: int
    _outcomes: Outcomes
    _curve: _Curve | None
    _pairs: np.ndarray | None

    @cached_property
    def counts(self) -> pd.Series:
        """The number of cases in each group."""
        return pd.Series(self._outcomes.counts, self._outcomes.levels, copy=True)

    def _each_curve(self) -> Iterator[_Curve]:
        return (_Curve.of(self._outcomes, k, None) for k in range(len(self._outcomes.levels)))

    @cached_property
    def curve(self) -> pd.DataFrame:
        """``threshold``, ``sensitivity`` and ``specificity``, from -inf up, midway between each two distinct scores.

        Without a positive group there is a curve for each group against the rest: ``curve.loc[group]``.
        """
        if self._curve is not None:
            return self._curve.frame()
        return pd.concat([curve.frame() for curve in self._each_curve()], keys=self._outcomes.levels)

    @cached_property
    def best(self) -> pd.Series | pd.DataFrame:
        """The best row of `curve`, with its expected ``cost`` if there are costs. Or such a row for each group."""
        if self._curve is not None:
            return self._curve.best()
        return ResultFrame([curve.best() for curve in self._each_curve()], self._outcomes.levels)

    @cached_property
    def pairwise(self) -> Table | None:
        """The area of each pair of groups, whose mean is Hand and Till's. None if there is a positive group."""
        return None if self._pairs is None else labelled_table(self._pairs, [self._outcomes.levels] * 2, [None, None])

    def _sections(self) -> list[Section]:
        name = "Hand and Till's area" if self._curve is None else "Area under the curve"
        text = "{}: {:.4g}" if np.isnan(self.standard_error) else "{}: {:.4g} ({} interval {:.4g} to {:.4g})"
        area = Sentence(text, name, self.auc, f"{100 * self.level:g}%", *self.auc_interval)
        cases = f"{self.counts.sum():,} cases{by_scheme(self.scheme)}"
        if self._curve is None:
            return [
                Section(f"ROC curves of {len(self.counts):,} groups: {cases}", area),
                Section("Area of each pair:", self.pairwise, digits=4),
                Section("Each group's best threshold against the rest, by Youden's index:", self.best, digits=4),
                *footnotes(missing=self.missing),
            ]
        criterion = "Youden's index" if self._curve.costs is None else "expected cost"
        return [
            Section(f"ROC curve for detecting {label(self.positive)}: {cases}", area),
            Section(f"Best threshold, by {criterion}:", self.best.to_frame("").T, digits=4),
            *footnotes(missing=self.missing),
        ]
