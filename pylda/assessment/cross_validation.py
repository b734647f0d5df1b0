"""Each row's class and posteriors from a rule that was fitted without it."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pylda.assessment.error_rates import group_mean, weighted_error
from pylda.assessment.fitted import Judged
from pylda.assessment.folds import OutOfFold, each_unit, fixed_folds, numbered, read_folding
from pylda.assessment.marks import Folds
from pylda.assessment.performance.outcomes import Outcomes
from pylda.assessment.printing import footnotes, square
from pylda.assessment.trial import Trial, counts_of, shares
from pylda.core.decision import PriorAndCost, classify
from pylda.core.model import widened
from pylda.data import ColumnLike, Groups, RowLabels
from pylda.display import INTERNAL, Result, Section, Table
from pylda.errors import PyldaError
from pylda.fitting.arguments import Cost, read_cost
from pylda.methods.refits import DEFAULT_FOLDS, left_out_folds
from pylda.methods.splits import RandomSeed, read_generator

_MOST_PRINTED_GROUPS = 30
_MOST_POSTERIORS = 10**8
# Without a closed form, a judgement that names no scheme leaves out this many rows at most one by one.
_MOST_SINGLE_REFITS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Result):
    """What `cross_validate` returns. `confusion`, `roc`, `calibration` and `plot` take it.

    The figures are of all the repeats. The fields with a value for each row come from the first split that tested it,
    and are missing if none did.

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
    _first: np.ndarray | slice  # of the outcomes
    _folds: tuple[np.ndarray, Sequence[Hashable]]  # each row's, and their names
    _freq: np.ndarray | None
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
        return self.outcomes.losses()[0]

    @property
    def brier(self) -> float:
        """The mean squared error of the posteriors: of one group's if there are two, and otherwise of all, summed."""
        return self.outcomes.losses()[1]

    @property
    def spread(self) -> pd.Series:
        """Each figure's standard deviation over the repeats. It shows the luck of the folds, not that of the sample."""
        return self.repeats.std()

    @property
    def class_(self) -> pd.Series:
        """Each row's allocated group."""
        return self._labels.classes(self.outcomes.allocated[self._first], self._groups, None)

    @cached_property
    def posterior(self) -> pd.DataFrame:
        """Each row's probability of each group."""
        return self._labels.frame(self.outcomes.scores[self._first].copy("K"), self._groups.levels)

    @property
    def grouping(self) -> pd.Series:
        """Each row's true group."""
        return self._labels.classes(self.outcomes.codes[self._first], self._groups, self._response)

    @property
    def fold(self) -> pd.Series:
        """Each row's fold: its number from 1, or its label in `folds` or `by`."""
        codes = self._for_rows(self._folds[0].astype(float), "fold").fillna(-1).astype(np.intp)
        return codes.map(pd.Series(self._folds[1]))

    @property
    def freq(self) -> pd.Series | None:
        """The cases that each row stands for, if the fit has frequencies and the folds keep each row whole."""
        return None if self._freq is None else self._for_rows(self._freq, "freq")

    @property
    def weights(self) -> pd.Series | None:
        """Each row's weight, if the fit has weights."""
        return None if self.outcomes.weights is None else self._for_rows(self.outcomes.weights[self._first], "weights")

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
            heading = "Mean confusion table:" if count > 1 else "Confusion table:"
            sections.append(Section(heading, square(self.outcomes.table(), self._groups.levels), digits=4))
        return sections + footnotes(self._notes, reweighted=self.outcomes.reweighted)


def cross_validate(
    fit: Judged,
    k: int | None = DEFAULT_FOLDS,
    *,
    repeats: int = 1,
    train: float | None = None,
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
        The number of folds, over which each group is spread evenly. None does as ``CV=True`` does.
    repeats : int
        How many times to draw the folds, or the holdout.
    train : float, optional
        In place of folds, train on this share of each group, such as 0.75, and test the rest.
    by : column name or vector, optional
        The unit, such as a subject, whose rows stay in one fold; by default the fit's. The column is left out of ``.``.
    folds : column name, vector, list or splitter, optional
        Your own folds, in place of `k`: a label for each row, a list of each fold's positions, or any
        scikit-learn splitter or list of (train, test) positions.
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
    if (folding := read_folding(trial, k, repeats, train, rng)) is None:
        return _left_out(trial, prior_and_cost)
    if repeats > 1 and repeats * (1 - (train or 0)) * len(trial.sample.codes) * len(groups.levels) > _MOST_POSTERIORS:
        raise PyldaError(
            f"{repeats:,} repeats would keep over {_MOST_POSTERIORS:,} posteriors: ask for fewer, or use error_rate"
        )
    return _gathered(folding.trial, folding.scheme, prior_and_cost, folding.results(prior_and_cost))


def held_out(fit: Judged, by: ColumnLike | None = None, purpose: str = "Holding out rows") -> Outcomes:
    """A fit's rows as ``CV=True`` allocates them; but with many copies together, and by folds if that would be slow."""
    own = Trial.of(purpose, fit, by)
    fit, trial, sample, folding = own.fit, own.with_many_copies(), own.sample, None
    if by is not None or trial is not own:
        folding = each_unit(trial)
    elif len(sample.codes) > _MOST_SINGLE_REFITS and not (fit.CV or trial.by or sample.gaps or fit.method.tunes):
        model, moments = widened(fit.model, fit.columns), sample.moments(fit.method.separate)
        folding = fixed_folds(trial) if fit.method.left_out(model, sample, moments) is None else None
    if folding is None:
        return _left_out(trial, fit.prior_and_cost).outcomes
    return _gathered(folding.trial, folding.scheme, fit.prior_and_cost, folding.results(fit.prior_and_cost)).outcomes


def _left_out(trial: Trial, prior_and_cost: PriorAndCost) -> CrossValidation:
    """The fit's own leave-one-out."""
    fit, sample = trial.fit, trial.sample
    if fit.CV and prior_and_cost is fit.prior_and_cost:
        decision = fit.decision()
    else:
        decision = classify(sample.x, fit.left_out()(sample), prior_and_cost, sample.blueprint.columns)
    found = OutOfFold(np.arange(len(sample.codes)), decision, numbered(left_out_folds(fit.method, sample) or []))
    return _gathered(trial.with_copies() if fit.method.tunes else trial, fit.held_out_scheme(), prior_and_cost, [found])


def _gathered(trial: Trial, scheme: str, prior_and_cost: PriorAndCost, repeats: Iterable[OutOfFold]) -> CrossValidation:
    """Score each repeat, and set all their results end to end."""
    fit, sample, figures, results = trial.fit, trial.sample, [], []
    n, total = len(sample.codes), np.zeros((len(sample.levels), len(sample.levels) + 1))
    fold = np.full(n, -1)
    names: list[Hashable] = []
    for rows, decision, splits in repeats:
        results.append((decision.posterior, decision.codes, decision.log_joint, rows))
        tested = sample if len(rows) == n else sample.take(rows)
        total += (counts := counts_of(tested, decision.codes))
        mix = trial.mix(counts)
        log_loss, brier = replace(
            Outcomes.of(fit, tested, decision.posterior, decision.codes, scheme), prior=mix
        ).losses()
        figures.append({"error": weighted_error(shares(counts), mix), "log_loss": log_loss, "brier": brier})
        if prior_and_cost.cost is not None:
            figures[-1]["cost"] = group_mean((shares(counts) * prior_and_cost.cost).sum(axis=1), mix)
        for name, test, _ in splits:
            fold[test[fold[test] < 0]] = len(names)
            names.append(name)
    stacked = results[0] if len(results) == 1 else map(np.concatenate, zip(*results, strict=True))
    posterior, allocated, log_joint, rows = stacked
    whole = len(results[0][-1]) == n
    outcomes = Outcomes.of(
        fit, sample, posterior, allocated, scheme, None if whole and len(rows) == n else rows, log_joint
    )
    known, first = (slice(None), slice(n)) if whole else np.unique(rows, return_index=True)
    positions = np.arange(n) if (labels := trial.labels).positions is None else labels.positions
    return CrossValidation(
        scheme=scheme,
        repeats=pd.DataFrame(figures, pd.RangeIndex(1, len(figures) + 1, name="repeat")),
        matrix=square(shares(total), sample.levels),
        outcomes=replace(outcomes, prior=trial.mix(total)),
        _first=first,
        _folds=(fold[known], names) if names else (np.arange(n), range(1, n + 1)),
        _freq=sample.weights[known] if sample.frequencies and sample.weights is not None else None,
        _groups=fit.groups,
        _labels=labels if whole else RowLabels(labels.index, positions[known]),
        _response=fit.rows.origin.response,
        _notes=trial.notes,
    )
