"""Whether a rule classifies better than it would if the labels meant nothing."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pylda.assessment.fitted import Judged
from pylda.assessment.printing import footnotes, rate_text
from pylda.assessment.relabelling import Relabelling
from pylda.assessment.trial import Trial, decided
from pylda.core.blocks import BLOCK_CELLS
from pylda.core.decision import PriorAndCost, allocate, map_blocks
from pylda.data import ColumnLike, Sample
from pylda.display import Result, Section, Sentence
from pylda.errors import PyldaError, check_choice, check_count, listing, warn
from pylda.methods.method import fit_model
from pylda.methods.refits import (
    by_own_model,
    folds_scheme,
    left_out_folds,
    left_out_scheme,
    refitted_densities,
    units_scheme,
    without_each,
)
from pylda.methods.splits import RandomSeed, deal_cases, memberships, read_generator, rows_of, shuffler
from pylda.progress import progress

MOST_PERMUTATIONS = 10**8
# With more columns, the products of a batched qda cost more than its refits.
_WIDEST_BATCHED_QDA = 80
# By default a test costs under 2,000 fits: a rule that must be refitted gets so many shuffles of so many folds.
_FEW_SHUFFLES, _FOLDS = 249, 5
# Batches leave out up to this many units one by one, if the sample has under so many values.
_FEW_UNITS, _FEW_VALUES = 20, 10_000
# Besag and Clifford's rule: once this many shuffles have reached the observed rate, the p-value is known well enough.
_ENOUGH = 20


@dataclass(frozen=True, eq=False, repr=False)
class PermutationTest(Result):
    """What `permutation_test` returns.

    Attributes
    ----------
    observed : float
        The share that the rule allocates correctly: by default, the mean of the groups' shares.
    null : ndarray
        The same under each permutation of the labels.
    p_value : float
        (1 + the number of null rates that reach the observed one) / (1 + their number). A test that stopped early
        has neither 1.
    method : str
        ``"balanced"``, ``"resubstitution"`` or ``"loo"``.
    scheme, shuffled : str
        In words, how the rows were allocated and what was shuffled.
    redrawn : int
        The permutations that were replaced because the rule could not be fitted to them.
    """

    observed: float
    null: np.ndarray
    p_value: float
    method: str
    scheme: str
    shuffled: str
    redrawn: int
    _notes: tuple[str, ...]

    def _sections(self) -> list[Section]:
        what = "" if self.shuffled == "labels" else f" of {self.shuffled}"
        null = len(self.null), what, self.null.mean(), self.null.min(), self.null.max()
        text = "Observed: {:.4g}\nUnder {:,} permutations{}: mean {:.4g}, from {:.4g} to {:.4g}\np-value: {}"
        notes = list(self._notes)
        if self.redrawn:
            notes.append(f"{self.redrawn:,} more permutations, which the rule could not be fitted to, were set aside")
        title = f"Permutation test of the {self.scheme} rate of correct allocation"
        if self.method == "balanced":
            title = f"Permutation test of the groups' mean rate of correct allocation, by {self.scheme}"
        return [Section(title, Sentence(text, self.observed, *null, rate_text(self.p_value))), *footnotes(notes)]


def permutation_test(
    fit: Judged,
    n: int | None = None,
    seed: RandomSeed = None,
    *,
    method: Literal["balanced", "resubstitution", "loo"] | None = None,
    by: ColumnLike | None = None,
) -> PermutationTest:
    """Test a rule's rate of correct allocation against its rates when refitted to shuffled labels.

    Parameters
    ----------
    fit : SampleRule
        Any rule fitted to a sample.
    n : int, optional
        The number of permutations. They are successive calls of the generator's ``permutation`` on the labels.
        By default 9,999 where they are quick, and otherwise 999 or 249, which stop once 20 reach the observed rate.
    seed : int, Generator or RRandom, optional
        With ``set_seed(1)``, the shuffles are those of R's ``set.seed(1)`` and ``sample(grouping)``.
    method : {"balanced", "resubstitution", "loo"}, optional
        By default the rows are held out and the groups count equally, whatever the prior. The others give the plain
        share of rows that the fit allocates correctly.
    by : column name or vector, optional
        The unit, such as a subject, which is held out whole; by default the fit's. Units of one group exchange their
        labels, and a unit of several exchanges those of its own groups.

    Examples
    --------
    >>> from pylda import dataset, lda
    >>> test = permutation_test(lda("Species ~ .", dataset("iris")), n=999, seed=1)
    >>> test.observed, test.p_value
    (0.98, 0.001)
    """
    trial, rng = Trial.of("permutation_test", fit, by), read_generator(seed)
    n, method = n if n is None else check_count("n", n, most=MOST_PERMUTATIONS), method or "balanced"
    check_choice("method", method, ("balanced", "resubstitution", "loo"))
    trial = trial.with_copies() if method == "balanced" else trial
    trial = trial.in_cases(with_units=trial.sample.counts.sum() <= BLOCK_CELLS)  # Batches take no frequencies.
    shuffled = _what_is_shuffled(trial)
    if method != "resubstitution":
        trial.require_two_units("leaving it out leaves none to learn from")
        if alone := trial.sample.levels[trial.sample.counts == 1].tolist():
            warn(f"group {listing(alone)} has one row, which can never be allocated correctly once it is held out")
    scorer = _Scorer.of(trial, method)
    try:
        observed = scorer.refitted(trial.sample.codes)
    except PyldaError as error:
        raise PyldaError(f"by {scorer.scheme}, {error}. method='resubstitution' holds out no row") from None
    most = n or scorer.affordable()
    # Sums of weights that are equal may differ in their last digits.
    reach, enough = observed - 1e-14, _ENOUGH if n is None and most < 9999 else most + 1
    null, redrawn = _null_rates(scorer, shuffler(trial.sample, rng), most, reach, enough)
    reached = int(np.count_nonzero(null >= reach))
    p_value = reached / len(null) if reached == enough else (1 + reached) / (1 + most)
    return PermutationTest(observed, null, p_value, method, scorer.scheme, shuffled, redrawn, trial.notes)


def _what_is_shuffled(trial: Trial) -> str:
    if trial.by is None:
        return "labels"
    mixed = np.bincount(memberships(trial.sample.codes, trial.by.codes)[0]) > 1
    if mixed.any():
        return f"the groups within each {trial.unit}" if mixed.all() else f"labels, by {trial.unit}"
    if len(mixed) == len(trial.sample.levels):
        trial.require_two_units("shuffling the units only renames the groups")
    return f"the label of each {trial.unit}"


def _null_rates(
    scorer: "_Scorer", shuffles: Callable[[int], np.ndarray], most: int, reach: float, enough: int
) -> tuple[np.ndarray, int]:
    """The rates under `most` shuffles, or until `enough` of them `reach` this much; and how many were replaced."""
    null, done, redrawn, reached = np.empty(most), 0, 0, 0
    with progress(most, "permutation") as bar:
        while done < most and reached < enough:
            rates = scorer.rates(shuffles(min(scorer.batch, most - done)))
            # The observed labels are as likely as any others that the rule fits, so the test stays exact.
            fitted = rates[rates >= 0]
            redrawn += len(rates) - len(fitted)
            if redrawn > 100 * (done + len(fitted) + 10):
                raise PyldaError("the rule cannot be fitted to almost any shuffle of the labels: test lda instead")
            fitted = fitted[: np.cumsum(fitted >= reach).searchsorted(enough - reached) + 1]
            null[done : done + len(fitted)] = fitted
            done, reached = done + len(fitted), reached + int(np.count_nonzero(fitted >= reach))
            bar.update(len(fitted))
    return null[:done], redrawn


@dataclass(frozen=True, eq=False)
class _Scorer:
    """Finds the share that a rule gets right when it learns other labels.

    `folds` are held out in turn. True stands for each row, False for none, and None for a few that are dealt anew for
    each set of labels. The observed labels must have no say in fixed ones. `batched` is the fast path of lda and qda.
    """

    trial: Trial
    balanced: bool
    folds: list[np.ndarray] | bool | None
    scheme: str
    batched: Relabelling | None

    @classmethod
    def of(cls, trial: Trial, named: str) -> "_Scorer":
        sample, method, balanced = trial.sample, trial.fit.method, named == "balanced"
        batched, unlabelled = _batched(trial, balanced), sample.relabelled(np.zeros_like(sample.codes))
        count = len(sample.codes if trial.by is None else trial.by.levels)
        if named == "resubstitution":
            return cls(trial, False, False, named, batched)
        if named == "loo":
            folds = trial.by is None or left_out_folds(method, unlabelled)
            return cls(trial, False, folds, left_out_scheme(method, sample, trial.unit), batched)
        if trial.by is None and (batched or _has_closed_form(trial)):
            return cls(trial, True, True, "leave-one-out", batched)
        if trial.by is not None and count <= (_FEW_UNITS if batched and batched.z.size < _FEW_VALUES else _FOLDS):
            return cls(trial, True, rows_of(trial.by.codes), units_scheme(trial.unit), batched)
        scheme = folds_scheme(min(_FOLDS, count), trial.unit)
        return cls(trial, True, rows_of(deal_cases(unlabelled, _FOLDS)) if batched else None, scheme, batched)

    @property
    def batch(self) -> int:
        """How many sets of labels to give `rates` at once."""
        n = len(self.trial.sample.codes)
        return max(BLOCK_CELLS // n, min(32, 32 * BLOCK_CELLS // n), 1) if self.batched else 1

    def affordable(self) -> int:
        """The default number of shuffles. Both costs are rough, in nanoseconds, so that no clock decides."""
        if self.batched is None or self.folds is None:
            return _FEW_SHUFFLES
        (n, p), groups = self.batched.z.shape, self.batched.groups
        fits, passes = (1, 1 + 3 * self.folds) if isinstance(self.folds, bool) else (len(self.folds),) * 2
        row, fit = (2 + p * p / 30, 1000 + 40 * p * p) if self.batched.separate else (3 + p / 10, 500)
        shuffles = 1200 * (400_000 + 3 * n * p) / (10 * n + groups * (passes * n * row + fits * fit))
        return 9999 if shuffles >= 9999 else 999 if shuffles >= 999 else _FEW_SHUFFLES

    def rates(self, labels: np.ndarray) -> np.ndarray:
        """The share under each row of `labels`; negative where the rule cannot be fitted."""
        rates = np.full(len(labels), -1.0)
        if self.batched is not None and self.folds is not None:
            rates = self.batched.rates(labels, self.folds, self.balanced)
        for i in np.flatnonzero(rates < 0):
            with suppress(PyldaError):
                rates[i] = self.refitted(labels[i])
        return rates

    def refitted(self, codes: np.ndarray) -> float:
        fit, sample = self.trial.fit, _relabelled(self.trial.sample, codes)
        method, prior_and_cost, totals = fit.method, fit.prior_and_cost, np.bincount(codes, sample.weights)
        if self.balanced:  # Under equal priors, tempering changes no class.
            method, prior_and_cost = replace(method, tempers=False), PriorAndCost(np.ones(len(totals)))
        elif fit.asked.prior is None and fit.asked.method.uses_prior:
            # Units of unequal size change the groups' shares, and the observed shares would favour the observed labels.
            prior_and_cost = replace(prior_and_cost, prior=totals / totals.sum())
        if isinstance(self.folds, bool):
            own = refitted_densities(method, sample, self.folds)
            allocated = allocate(sample.x, own, prior_and_cost, sample.blueprint.columns)
        else:
            folds = self.folds or rows_of(deal_cases(sample, _FOLDS))
            densities = by_own_model(sample, folds, without_each(method, sample, folds))
            allocated = decided(densities, prior_and_cost).codes
        right = np.bincount(codes, (allocated == codes) * (1.0 if sample.weights is None else sample.weights))
        return float((right / totals).mean() if self.balanced else right.sum() / totals.sum())


def _batched(trial: Trial, balanced: bool) -> Relabelling | None:
    sample, fit = trial.sample, trial.fit
    (n, p), groups, separate = sample.x.shape, len(sample.levels), fit.method.separate
    plain = fit.method.plain_normal()
    if not plain or sample.gaps or sample.weights is not None or p >= (_WIDEST_BATCHED_QDA if separate else n):
        return None
    prior = np.ones(groups) if balanced else None if fit.asked.prior is None else fit.prior_and_cost.prior
    batched = Relabelling.of(sample.x.block(), groups, separate, prior, *plain)
    # Some samples, such as one with a column that marks one row, send nearly every shuffle to a refit.
    tried = shuffler(sample, np.random.default_rng(0))(8)
    return batched if batched and (batched.rates(tried, trial.by is None, False) >= 0).sum() > 6 else None


def _has_closed_form(trial: Trial) -> bool:
    """Whether leave-one-out costs about as much as a fit."""
    method, sample = trial.fit.method, trial.sample
    if method.tunes or method.selector or sample.gaps:
        return False
    if method.method.holds_rows and np.less(*sample.x.shape):  # Every row then changes the metric of the neighbours.
        return False
    densities = method.left_out(fit_model(method, sample), sample, sample.moments(method.separate))
    if densities is None:
        return False
    found = map_blocks(sample.x, densities, len(sample.levels), sample.blueprint.columns)
    return int(np.isnan(found).any(axis=1).sum()) < _FOLDS  # Each of those rows is a refit.


def _relabelled(sample: Sample, codes: np.ndarray) -> Sample:
    """The rows under other labels. Each group keeps its mean weight, which may be part of the design of a study."""
    if sample.weights is None or sample.frequencies:
        return sample.relabelled(codes)
    means = np.bincount(sample.codes, sample.weights) / sample.counts
    own = sample.weights / means[sample.codes]
    return replace(sample, codes=codes, weights=own * (means * np.bincount(codes) / np.bincount(codes, own))[codes])
