"""The vote of the k nearest rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Unpack

import numpy as np

from pylda.core.decision import BlockDensities
from pylda.core.downdating import LEAST_REMAINDER
from pylda.core.model import Model
from pylda.core.moments import Moments
from pylda.core.populations import Population
from pylda.data import DataLike, MatrixLike, Sample
from pylda.data.no_rows import Statistics
from pylda.display import INTERNAL, Section
from pylda.distances.metrics import ENOUGH_ROWS, METRICS, Metric
from pylda.errors import PyldaError, check_choice, check_count
from pylda.fitting.call import FitOptions, explains_r_arguments, options_of
from pylda.fitting.fit import SampleRule
from pylda.fitting.regions import Regions
from pylda.methods.method import Method
from pylda.rules.knn.few_votes import left_out_shares
from pylda.rules.knn.vote_regions import vote_regions
from pylda.rules.knn.votes import Voters
from pylda.selection.units import unit_moments, variance_ratios


@explains_r_arguments
def knn_rule(
    formula: str | MatrixLike | Statistics | None = None,
    data: DataLike | None = None,
    k: int | None = None,
    metric: str = "mahalanobis",
    **options: Unpack[FitOptions],
) -> "NearestNeighborRule":
    """Allocate each case by a vote of the `k` fitted rows nearest to it.

    The posterior is each group's share of the votes. Rows that tie for the last places split those votes evenly, and
    a tied vote goes to the group whose voters are nearer in total, so the order of the rows does not matter.

    Parameters
    ----------
    formula, data, x, grouping, CV, subset, na_action, freq, by, select
        As for `lda`: a formula and a frame, or a matrix and its grouping. Votes are counted, so `weights` are refused.
    k : int, optional
        By default the square root of the number of rows, rounded down. With `by`, it is larger as far as the rows
        of a unit are alike, since they then vote as one.
    metric : {"mahalanobis", "total", "standardized", "euclidean"}
        ``"mahalanobis"`` is by the covariance within groups, which is shrunk if there are fewer than about five rows
        for each column. ``"total"`` is by the covariance of all the rows together, and ``"standardized"`` by their
        standard deviations.

    Returns
    -------
    NearestNeighborRule

    Examples
    --------
    >>> from pylda import dataset
    >>> rule = knn_rule("Species ~ Petal.Length + Petal.Width", dataset("iris"), k=5)
    >>> rule.predict({"Petal.Length": 4.9, "Petal.Width": 1.8}).posterior.round(2)
       setosa  versicolor  virginica
    0     0.0         0.2        0.8
    """
    return NearestNeighborRule.learn(NearestNeighbors(k, metric), formula, data, **options)


@dataclass(frozen=True, eq=False)
class Votes(Model):
    """The groups' shares of `k` votes, over their `proportions` of the sample, so that the default prior cancels."""

    voters: Voters
    k: int
    proportions: np.ndarray

    gives_rows_away = True

    def as_densities(self, shares: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(shares / self.proportions)

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        return self.as_densities(self.voters.shares(x, self.k))


@dataclass(frozen=True)
class NearestNeighbors(Method):
    """The vote of the `k` nearest rows by a `metric`."""

    k: int | None = None
    metric: str = "mahalanobis"
    # Those of the whole sample. Over a refit's own, a left-out row would make the votes of its group count for more.
    proportions: tuple[float, ...] | None = None
    total: int = 0  # its cases, from which a refit has the same default k

    name = "knn_rule"
    holds_rows = weighted = True

    def __post_init__(self) -> None:
        check_choice("metric", self.metric, (*METRICS, "total"))

    def settled(self, moments: Moments) -> "NearestNeighbors":
        k = None if self.k is None else check_count("k", self.k, most=moments.total)
        return replace(self, k=k, proportions=tuple(moments.counts / moments.total), total=moments.total)

    def fit(self, sample: Sample) -> Votes:
        if sample.weights is not None and not sample.frequencies:
            raise PyldaError("knn_rule cannot use weights. For counts of identical cases, use freq")
        rows, codes = sample.x.block(), sample.codes
        if self.metric == "mahalanobis":
            metric = Metric.within_groups(sample.moments(separate=False))
        else:
            metric = Metric.learn("mahalanobis" if self.metric == "total" else self.metric, sample.x, sample.weights)
        voters = Voters(metric, rows, codes, len(sample.levels), sample.weights)
        k = self.k or math.isqrt(int((self.total or sample.counts.sum()) * _design_effect(sample)))
        return Votes(voters, k, np.array(self.proportions))

    def left_out(self, model: Votes, sample: Sample, moments: Moments) -> BlockDensities | None:
        voters, metric, p = model.voters, model.voters.metric, sample.x.shape[1]
        if self.metric == "mahalanobis" and moments.within_dof <= ENOUGH_ROWS * p:
            cases = sample.cases()
            shares = left_out_shares(cases.x.block(), cases.codes, moments, model.k)
            if sample.weights is not None:
                shares = shares[sample.weights.cumsum().astype(np.intp) - 1]
            return lambda _, rows: model.as_densities(shares[rows])
        if self.metric == "total" and moments.total <= p + 2:  # a refit may only standardize
            return None

        def densities(block: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
            shares, codes = np.full((len(block), voters.groups), np.nan), sample.codes[rows]
            stable = metric.remainder(metric.influence(block, codes)) > LEAST_REMAINDER
            shares[stable] = voters.shares(block[stable], model.k, own=codes[stable])
            return model.as_densities(shares)

        return densities


def _design_effect(sample: Sample) -> float:
    """How many rows are worth one independent row, from how much of a column's variance the units' means keep."""
    if sample.units is None:
        return 1
    rows, means = sample.moments(False), unit_moments(sample)
    ratios = variance_ratios(rows, means)
    return max(rows.total / means.total * min(ratios.mean(), 1), 1) if len(ratios) else 1


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NearestNeighborRule(SampleRule):
    """What `knn_rule` returns.

    Attributes
    ----------
    k : int
        The number of votes.
    metric : str
    shrinkage : float
        How far the covariance was shrunk toward its diagonal, from 0 to 1.
    """

    model: Votes = field(metadata=INTERNAL)

    @property
    def k(self) -> int:
        return self.model.k

    @property
    def metric(self) -> str:
        return str(options_of(self.asked.method)["metric"])

    @property
    def shrinkage(self) -> float:
        whitening = self.model.voters.metric.whitening
        return 0.0 if whitening is None else whitening.shrinkage

    def intervals(self, cases: Sequence[Population] = ()) -> Regions:
        own_prior = np.allclose(self.prior_and_cost.prior, self.model.proportions, rtol=1e-12, atol=0)
        if not own_prior or self.prior_and_cost.cost is not None or any(population.discrete for population in cases):
            return super().intervals(cases)
        rows, voters = self.model.voters.rows, self.model.voters  # On one variable, every metric ranks the rows alike.
        freq = np.ones(len(rows)) if voters.freq is None else voters.freq
        return vote_regions(rows[:, 0], voters.codes, freq, voters.groups, self.k)

    def _sections(self) -> list[Section]:
        title = f"Nearest-neighbour rule, k = {self.k}, by {self.metric} distance"
        heading, *rest = super()._sections()
        return [Section(title + heading.title.removeprefix(self.method.title), ""), *rest]

    def _estimate_sections(self) -> list[Section]:
        sections = [Section("Prior probabilities of groups:", self.prior)]
        if self.shrinkage:
            sections.append(Section("", f"Rows are few, so the covariance is shrunk by {self.shrinkage:.2g}."))
        return sections
