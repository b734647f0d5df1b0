"""Each row's class and posteriors from a rule that was fitted without it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pylda.assessment.error_rates import weighted_error
from pylda.assessment.fitted import Judged
from pylda.assessment.folds import DEFAULT_FOLDS, OutOfFold, check_no_repeats, read_folding
from pylda.assessment.marks import Folds
from pylda.assessment.performance.outcomes import Outcomes
from pylda.assessment.printing import footnotes, square
from pylda.assessment.trial import Trial
from pylda.core.decision import PriorAndCost, allocate
from pylda.data import ColumnLike, Factor, Groups, RowLabels
from pylda.display import INTERNAL, Result, Section, Table
from pylda.fitting.arguments import Cost, read_cost
from pylda.methods.splits import RandomSeed, read_generator

_MOST_PRINTED_GROUPS = 30


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Result):
    """What `cross_validate` returns. `confusion`, `roc`, `calibration` and `plot` take it.

    The fields with a value for each row are those of the first repeat.

    Attributes
    ----------
    scheme : str
        The folds, in words.
    repeats : DataFrame
        The `error`, `log_loss` and `brier` of each repeat, and its ``cost`` if there are costs.
    matrix : DataFrame
        The share of each true group (rows) that is allocated to each group (columns), over all repeats.
    """

    scheme: str
    repeats: pd.DataFrame
    matrix: Table
    outcomes: Outcomes = field(metadata=INTERNAL)
    _first: OutOfFold
    _groups: Groups
    _labels: RowLabels
    _response: str | None
    _notes: tuple[str, ...]

    @property
    def error(self) -> float:
        """The groups' error rates, averaged with the fit's prior: by default, the share of rows misallocated."""
        return weighted_error(self.matrix.to_numpy(), self.outcomes.mix)

    @property
    def log_loss(self) -> float:
        """The mean of minus the log of the true group's posterior."""
        return float(self.repeats["log_loss"].mean())

    @property
    def brier(self) -> float:
        """The mean squared error of the posteriors: of one group's if there are two, and otherwise of all, summed."""
        return float(self.repeats["brier"].mean())

    @property
    def spread(self) -> pd.Series:
        """Each figure's standard deviation over the repeats. It shows the luck of the folds, not that of the sample."""
        return self.repeats.std()

    @property
    def class_(self) -> pd.Series:
        """Each row's allocated group."""
        return self._labels.classes(self._first.allocated, self._groups, None)

    @cached_property
    def posterior(self) -> pd.DataFrame:
        """Each row's probability of each group."""
        return self._labels.frame(self.outcomes.scores.copy("K"), self._groups.levels)

    @property
    def grouping(self) -> pd.Series:
        """Each row's true group."""
        return self._labels.classes(self.outcomes.codes, self._groups, self._response)

    @property
    def fold(self) -> pd.Series:
        """Each row's fold: its number from 1, or its label in `folds` or `by`."""
        folds = self._first.folds
        codes = self._for_rows(folds.codes.astype(float), "fold").fillna(-1).astype(np.intp)
        return codes.map(pd.Series(folds.levels))

    @property
    def freq(self) -> pd.Series | None:
        """The cases that each row stands for, if the fit has frequencies and the folds keep each row whole."""
        return None if self.outcomes.frequencies is None else self._for_rows(self.outcomes.frequencies, "freq")

    @property
    def weights(self) -> pd.Series | None:
        """Each row's weight, if the fit has weights."""
        return None if self.outcomes.weights is None else self._for_rows(self.outcomes.weights, "weights")

    @cached_property
    def effective_size(self) -> float | None:
        """With `by`: how many independent rows would estimate the accuracy as precisely. `confusion` goes by it."""
        return None if self.outcomes.units is None else self.outcomes.effective_size

    def _for_rows(self, values: np.ndarray, name: str) -> pd.Series:
        return self._labels.frame(values[:, None].copy(), pd.Index([name]))[name]

    def _sections(self) -> list[Section]:
        count, figures = len(self.repeats), self.repeats.mean().to_frame("").T
        if count > 1:
            figures = self.repeats.agg(["mean", "std", "min", "max"]).rename({"std": "sd"})
        title = f"Out-of-fold results for {self.outcomes.counts.sum():,} cases, by {self.scheme}"
        sections = [Section(f"{title}, repeated {count:,} times:" if count > 1 else f"{title}:", figures.round(5))]
        if len(self.matrix) <= _MOST_PRINTED_GROUPS:
            heading = "Confusion table of the first repeat:" if count > 1 else "Confusion table:"
            sections.append(Section(heading, square(self.outcomes.table(), self._groups.levels), digits=4))
        return sections + footnotes(self._notes, reweighted=self.outcomes.reweighted)


def cross_validate(
    fit: Judged,
    k: int | None = DEFAULT_FOLDS,
    *,
    repeats: int = 1,
    by: ColumnLike | None = None,
    folds: Folds | None = None,
    cost: Cost = None,
    seed: RandomSeed = None,
) -> CrossValidation:
    """Allocate each row by the rule that is fitted without its fold.

    Each refit repeats all that the fit did, selection and tuning included, but keeps the fit's prior.

    Parameters
    ----------
    fit : SampleRule
        Any rule fitted to a sample, or the result of `stepwise` or `greedy_wilks`.
    k : int or None
        The number of folds, over which each group is spread evenly. None leaves out one row, or one unit, at a time.
    repeats : int
        How many times to draw the folds.
    by : column name or vector, optional
        The unit, such as a subject, whose rows stay in one fold. The column is left out of ``.``.
    folds : column name, vector, list or splitter, optional
        Your own folds, in place of `k`: a label for each row, a list of each fold's positions, or a scikit-learn
        splitter or its (train, test) pairs.
    cost : matrix, optional
        Allocate by the least expected cost, as in `predict`.
    seed : int or Generator, optional

    Examples
    --------
    >>> from pylda import dataset, lda
    >>> found = cross_validate(lda("Species ~ .", dataset("iris")), seed=1)
    >>> found.error, found.posterior.shape
    (0.02, (150, 3))
    """
    trial, rng = Trial.of("cross_validate", fit, by, folds), read_generator(seed)
    groups, prior_and_cost = trial.fit.groups, trial.fit.prior_and_cost
    if cost is not None:
        prior_and_cost = replace(prior_and_cost, cost=read_cost(cost, groups.levels, groups.declared))
    if k is None and trial.by is None and folds is None:
        check_no_repeats(repeats, "k=None")
        return _gathered(trial, "leave-one-out", prior_and_cost, [_each_row(trial, prior_and_cost)])
    folding = read_folding(trial, k, repeats, rng)
    return _gathered(
        folding.trial, folding.scheme, prior_and_cost, folding.allocations(prior_and_cost, posteriors=True)
    )


def _each_row(trial: Trial, prior_and_cost: PriorAndCost) -> OutOfFold:
    sample = trial.sample
    n = len(sample.codes)
    posterior = np.empty((len(sample.levels), n))
    allocated = allocate(sample.x, trial.fit.left_out()(sample), prior_and_cost, sample.blueprint.columns, posterior)
    return OutOfFold(Factor(np.arange(n), list(range(1, n + 1)), "number"), allocated, posterior)


def _gathered(trial: Trial, scheme: str, prior_and_cost: PriorAndCost, repeats: Iterable[OutOfFold]) -> CrossValidation:
    """Score each repeat as it comes, and keep the rows of the first alone."""
    fit, figures, first = trial.fit, [], []
    mix, total = fit.mix(), np.zeros((len(prior_and_cost.prior),) * 2)
    for found in repeats:
        outcomes = Outcomes.of(fit, trial.sample, found.posterior.T, found.allocated, scheme)
        first = first or [outcomes, found]
        total += (matrix := trial.shares(found.allocated))
        log_loss, brier = outcomes.losses()
        figures.append({"error": weighted_error(matrix, mix), "log_loss": log_loss, "brier": brier})
        if prior_and_cost.cost is not None:
            figures[-1]["cost"] = float(mix @ (matrix * prior_and_cost.cost).sum(axis=1))
    each = pd.DataFrame(figures, pd.RangeIndex(1, len(figures) + 1, name="repeat"))
    matrix = square(total / len(figures), fit.groups.levels)
    return CrossValidation(
        scheme, each, matrix, *first, fit.groups, trial.labels, fit.rows.origin.response, trial.notes
    )
