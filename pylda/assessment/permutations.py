"""Whether a rule classifies better than it would if the labels meant nothing."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pylda.assessment.fitted import Judged
from pylda.assessment.folds import read_folding
from pylda.assessment.printing import footnotes, rate_text
from pylda.assessment.relabelling import Relabelling
from pylda.assessment.trial import Trial, decided
from pylda.core.blocks import BLOCK_CELLS
from pylda.core.decision import allocate
from pylda.data import ColumnLike, Sample
from pylda.display import Result, Section, Sentence
from pylda.errors import PyldaError, check_choice, check_count
from pylda.methods.refits import by_own_model, refitted_densities, without_each
from pylda.methods.splits import RandomSeed, one_group_each, read_generator, rows_of, shuffler
from pylda.progress import progress

MOST_PERMUTATIONS = 10**8
_NAMES = {"resubstitution": "resubstitution", "loo": "leave-one-out"}
# With more columns, the products of a batched qda cost more than its refits.
_WIDEST_BATCHED_QDA = 80


@dataclass(frozen=True, eq=False, repr=False)
class PermutationTest(Result):
    """What `permutation_test` returns.

    Attributes
    ----------
    observed : float
        The share of rows that the rule allocates correctly.
    null : ndarray
        The same under each permutation of the labels.
    p_value : float
        (1 + the number of null rates that reach the observed one) / (1 + their number).
    method : str
        ``"resubstitution"`` or ``"loo"``.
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
        return [Section(title, Sentence(text, self.observed, *null, rate_text(self.p_value))), *footnotes(notes)]


def permutation_test(
    fit: Judged,
    n: int = 9999,
    seed: RandomSeed = None,
    *,
    method: Literal["resubstitution", "loo"] | None = None,
    by: ColumnLike | None = None,
) -> PermutationTest:
    """Test a rule's rate of correct allocation against its rates when refitted to shuffled labels.

    Parameters
    ----------
    fit : SampleRule
        Any rule fitted to a sample.
    n : int
        The number of permutations. They are successive calls of the generator's ``permutation`` on the labels.
    seed : int, Generator or RRandom, optional
        With ``set_seed(1)``, the shuffles are those of R's ``set.seed(1)`` and ``sample(grouping)``.
    method : {"resubstitution", "loo"}, optional
        By default leave-one-out for a ``CV=True`` fit, and otherwise resubstitution.
    by : column name or vector, optional
        The unit, such as a subject. Where each has one group, the units' labels are shuffled, and otherwise the labels
        within each unit. ``"loo"`` then leaves out one unit at a time.

    Examples
    --------
    >>> from pylda import dataset, lda
    >>> test = permutation_test(lda("Species ~ .", dataset("iris")), n=999, seed=1)
    >>> test.observed, test.p_value
    (0.98, 0.001)
    """
    trial = Trial.of("permutation_test", fit, by)
    n, rng = check_count("n", n, most=MOST_PERMUTATIONS), read_generator(seed)
    method = ("loo" if trial.fit.CV else "resubstitution") if method is None else method
    check_choice("method", method, _NAMES)
    unit, scheme, folds = trial.by and trial.by.name, _NAMES[method], None
    shuffled = f"the label of each {unit}"
    if trial.by is None or not one_group_each(trial.sample.codes, trial.by.codes):
        trial = trial.in_cases(within_units=True)
        shuffled = "labels" if trial.by is None else f"labels within each {unit}"
    elif len(trial.by.levels) == len(trial.sample.levels):
        trial.require_two_units("shuffling the units only renames the groups")
    if method == "loo" and trial.by is not None:
        scheme, folds = read_folding(trial, None, 1, rng).scheme, rows_of(trial.by.codes)
    elif method == "loo" and not trial.fit.CV:
        trial.fit.left_out()  # for its warning of a group of one
    scorer = _Scorer.of(trial, method == "loo", folds)
    observed, shuffles = scorer.refitted(trial.sample.codes), shuffler(trial.sample.codes, trial.sample.units, rng)
    null, done, redrawn = np.empty(n), 0, 0
    with progress(n, "permutation") as bar:
        while done < n:
            rates = scorer.rates(shuffles(min(scorer.batch, n - done)))
            # The observed labels are as likely as any others that the rule fits, so the test stays exact.
            fitted = rates[rates >= 0]
            null[done : done + len(fitted)] = fitted
            done, redrawn = done + len(fitted), redrawn + len(rates) - len(fitted)
            if redrawn > 100 * (done + 10):
                raise PyldaError("the rule cannot be fitted to almost any shuffle of the labels: test lda instead")
            bar.update(len(fitted))
    # Sums of weights that are equal may differ in their last digits.
    p_value = (1 + int(np.count_nonzero(null >= observed - 1e-14))) / (1 + n)
    return PermutationTest(observed, null, p_value, method, scheme, shuffled, redrawn, trial.notes)


@dataclass(frozen=True, eq=False)
class _Scorer:
    """Finds the share of the rows that a rule gets right when it learns other labels.

    With `folds`, it is they that are left out in turn, and not the rows. `batched` is the fast path of lda and qda.
    """

    trial: Trial
    leave_one_out: bool
    folds: list[np.ndarray] | None
    batched: Relabelling | None

    @classmethod
    def of(cls, trial: Trial, leave_one_out: bool, folds: list[np.ndarray] | None) -> "_Scorer":
        sample, fit, batched = trial.sample, trial.fit, None
        method, (n, p) = fit.method, sample.x.shape
        plain = None if method.selector else method.method.plain_normal()
        if plain and sample.weights is None and p < (_WIDEST_BATCHED_QDA if method.separate else n):
            prior = None if fit.asked.prior is None else fit.prior_and_cost.prior
            batched = Relabelling.of(sample.x.block(), len(sample.levels), method.separate, prior, *plain)
        return cls(trial, leave_one_out, folds, batched)

    @property
    def batch(self) -> int:
        """How many sets of labels to give `rates` at once."""
        n = len(self.trial.sample.codes)
        return max(BLOCK_CELLS // n, min(32, 32 * BLOCK_CELLS // n), 1) if self.batched else 1

    def rates(self, labels: np.ndarray) -> np.ndarray:
        """The share under each row of `labels`; negative where the rule cannot be fitted."""
        if self.batched is None:
            rates = np.full(len(labels), -1.0)
        elif self.folds is None:
            rates = self.batched.correct(labels, self.leave_one_out) / labels.shape[1]
        else:
            rates = self.batched.correct_held_out(labels, self.folds) / labels.shape[1]
        for i in np.flatnonzero(rates < 0):
            with suppress(PyldaError):
                rates[i] = self.refitted(labels[i])
        return rates

    def refitted(self, codes: np.ndarray) -> float:
        fit, sample = self.trial.fit, _relabelled(self.trial.sample, codes)
        prior_and_cost = fit.prior_and_cost
        if fit.asked.prior is None and fit.asked.method.uses_prior:
            # Units of unequal size change the groups' shares, and the observed shares would favour the observed labels.
            totals = np.bincount(codes, sample.weights)
            prior_and_cost = replace(prior_and_cost, prior=totals / totals.sum())
        if self.folds is None:
            densities = refitted_densities(fit.method, sample, self.leave_one_out)
            allocated = allocate(sample.x, densities, prior_and_cost, sample.blueprint.columns)
        else:
            models = without_each(fit.method, sample, self.folds)
            allocated = decided(by_own_model(sample, self.folds, models), prior_and_cost)
        return float(np.average(allocated == codes, weights=sample.weights))


def _relabelled(sample: Sample, codes: np.ndarray) -> Sample:
    """The rows under other labels. Each group keeps its mean weight, which may be part of the design of a study."""
    if sample.weights is None or sample.frequencies:
        return sample.relabelled(codes)
    means = np.bincount(sample.codes, sample.weights) / sample.counts
    own = sample.weights / means[sample.codes]
    return replace(sample, codes=codes, weights=own * (means * np.bincount(codes) / np.bincount(codes, own))[codes])
