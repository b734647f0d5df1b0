"""The vote of the k nearest rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from pylda.design import Sample
from pylda.display import Section
from pylda.errors import check_choice, check_count
from pylda.models.rule import SampleRule
from pylda.neighbors.nearest import warn_if_equidistant
from pylda.numerics.columns import Columns
from pylda.numerics.decision import LogDensities
from pylda.numerics.leave_one_out import LEAST_REMAINDER
from pylda.numerics.metrics import METRICS, Metric
from pylda.numerics.search import Index
from pylda.numerics.votes import Voters
from pylda.rules.estimated import opening_sections, read_sample


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NearestNeighborRule(SampleRule):
    """What `knn_rule` returns.

    Attributes
    ----------
    k : int
        The number of votes.
    metric : str
    """

    k: int
    metric: str
    _voters: Voters

    def _as_densities(self, shares: np.ndarray) -> np.ndarray:
        # Always over the whole sample's proportions, so that the prior cancels and a refit is a plain vote too.
        # Over a refit's own, a left-out row would make the votes of its group count for more.
        with np.errstate(divide="ignore"):
            return np.log(shares / self._prior)

    def _log_densities(self, x: np.ndarray) -> np.ndarray:
        return self._as_densities(self._voters.shares(x, self.k))

    def _learn(self, x: Columns, codes: np.ndarray) -> LogDensities:
        voters = _voters(self.metric, x, codes, len(self._prior))
        return lambda block: self._as_densities(voters.shares(block, self.k))

    def _closed_form(self, sample: Sample) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        groups = len(self._prior)
        voters = self._voters if sample is self._sample else _voters(self.metric, sample.x, sample.codes, groups)
        metric = voters.index.metric

        def densities(block: np.ndarray, codes: np.ndarray) -> np.ndarray:
            shares = np.full((len(block), groups), np.nan)
            stable = metric.remainder(metric.coordinates(block)) > LEAST_REMAINDER
            shares[stable] = voters.shares(block[stable], self.k, own=codes[stable])
            return self._as_densities(shares)

        return densities

    def _landmarks(self) -> np.ndarray:
        # The voters change half way between a row and the k-th after it.
        values = np.sort(self._verified().x.block()[:, 0])
        changes = np.unique((values[self.k :] + values[: -self.k]) / 2)
        return np.concatenate([super()._landmarks(), changes, (changes[1:] + changes[:-1]) / 2])

    def _sections(self) -> list[Section]:
        title = f"Nearest-neighbour rule, k = {self.k}, by {self.metric} distance"
        return [*opening_sections(title, self), Section("Prior probabilities of groups:", self.prior)]


def _voters(metric: str, x: Columns, codes: np.ndarray, groups: int) -> Voters:
    rows = x.block()
    return Voters(Index(Metric.learn(metric, rows), rows, codes), codes, groups)


def knn_rule(
    formula: Any = None,
    data: Any = None,
    k: int | None = None,
    metric: str = "mahalanobis",
    *,
    x: Any = None,
    grouping: Any = None,
    CV: bool = False,
    subset: Any = None,
    na_action: Literal["omit", "exclude", "fail"] = "omit",
) -> NearestNeighborRule:
    """Allocate each case by a vote of the `k` fitted rows nearest to it.

    The posterior is each group's share of the votes. Rows that tie for the last places split those votes evenly, and
    a tied vote goes to the group whose voters are nearer in total, so the order of the rows does not matter.

    Parameters
    ----------
    formula, data, x, grouping, CV, subset, na_action
        As for `lda`: a formula and a frame, or a matrix and its grouping.
    k : int, optional
        By default the square root of the number of rows, rounded down.
    metric : {"mahalanobis", "standardized", "euclidean"}
        As for `nearest_neighbors`: learnt from all the rows together, whatever their groups.

    Returns
    -------
    NearestNeighborRule

    Examples
    --------
    >>> from pylda import dataset
    >>> rule = knn_rule("Species ~ Petal.Length + Petal.Width", dataset("iris"), k=5)
    >>> rule.predict({"Petal.Length": 4.9, "Petal.Width": 1.8}).posterior.round(2)
       setosa  versicolor  virginica
    0     0.0        0.07       0.93
    """
    check_choice("metric", metric, METRICS)
    sample = read_sample("knn_rule", formula, data, x, grouping, subset, na_action)
    n = len(sample.codes)
    k = math.isqrt(n) if k is None else check_count("k", k, most=n)
    voters = _voters(metric, sample.x, sample.codes, len(sample.levels))
    warn_if_equidistant(voters.index.metric)
    prior = np.bincount(sample.codes) / n
    return NearestNeighborRule._of(sample, prior, CV, k=k, metric=metric, _voters=voters)
