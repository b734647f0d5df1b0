"""Estimates of how often a fitted rule will be wrong."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from pylda.assessment.bootstrap import bootstrap_fits
from pylda.assessment.fitted import HasFit, check_rule, sample_rule
from pylda.assessment.folds import MOST_RESAMPLES, Folding, each_unit, read_folding
from pylda.assessment.marks import Folds
from pylda.assessment.printing import footnotes, square
from pylda.assessment.theory.probabilities import misclassification, shortfall
from pylda.assessment.trial import Trial, counts_of, shares
from pylda.core.decision import allocate, densities_of
from pylda.core.model import widened
from pylda.data import ColumnLike, Sample
from pylda.display import Result, Section, Sentence, Table, internal
from pylda.errors import PyldaError, check_choice, check_count, listing
from pylda.fitting.fit import SampleRule
from pylda.fitting.rule import Rule
from pylda.inputs.arguments import read_seed
from pylda.methods.method import fit_model
from pylda.methods.refits import DEFAULT_FOLDS
from pylda.methods.splits import Generator, RandomSeed, read_generator

_METHODS = ("plug-in", "resubstitution", "loo", "kfold", ".632+")
_OPTIONS = dict.fromkeys(["k", "repeats", "folds"], ["kfold"])
_OPTIONS |= {"n": [".632+", "plug-in"], "by": ["loo", "kfold", ".632+"]}


@dataclass(frozen=True, eq=False, repr=False)
class ErrorRate(Result):
    """What `error_rate` returns.

    Attributes
    ----------
    method, scheme : str
        The method, as it was named and in words.
    error : float
        The groups' error rates, averaged with `weights`.
    matrix : DataFrame
        The share of each true group (rows) that is allocated to each group (columns).
    weights : Series
        The fit's prior. By default, and for a rule without one, the group proportions.
    details : Series
        Each repeat's error for k-fold; the parts of .632+; the standard error of a simulated plug-in estimate.
    """

    method: str
    scheme: str
    error: float
    matrix: Table
    weights: pd.Series
    details: pd.Series
    _notes: tuple[str, ...]

    @property
    @internal
    def title(self) -> str:
        """The scheme as it stands before "error rate"."""
        title = re.sub(r"^the | cross-validation\b| bootstrap\b", "", self.scheme)
        return title[0].upper() + title[1:]

    def _sections(self) -> list[Section]:
        sections = [
            Section("", Sentence("{} error rate: {:.4g}", self.title, self.error)),
            Section("", self.matrix.round(4)),
            Section("Weights of groups:", self.weights, digits=4),
        ]
        if not self.details.empty:
            sections.append(Section("", self.details, digits=4))
        return sections + footnotes(self._notes)


def error_rate(
    fit: Rule | HasFit,
    method: Literal["loo", "plug-in", "resubstitution", "kfold", ".632+"] | None = None,
    *,
    k: int | None = None,
    repeats: int | None = None,
    n: int | None = None,
    by: ColumnLike | None = None,
    folds: Folds | None = None,
    seed: RandomSeed = None,
) -> ErrorRate:
    """Estimate the probability that a rule misallocates a new case.

    `error` weights each group's error rate by the fit's prior, so under the default prior it is the share of rows
    that are misallocated. Refits learn everything anew except that prior.

    Parameters
    ----------
    fit : Rule
        Any rule fitted to a sample. ``"plug-in"`` needs a rule with densities, fitted or known.
    method : str, optional
        ``"plug-in"`` takes the fitted densities as true, and ``"resubstitution"`` reallocates the fitted rows: both
        are optimistic. ``"loo"`` leaves out each row or unit, and ``"kfold"`` each of `k` folds: see `cross_validate`.
        ``".632+"`` is Efron and Tibshirani's bootstrap estimate. The default is ``"loo"``, except that in an
        oversampled group the copies of a row are left out together.
    k, repeats : int, optional
        For ``"kfold"``: 10 folds by default (one for each row, if there are fewer), drawn once.
    n : int, optional
        For ``".632+"``: 200 bootstrap samples by default. For ``"plug-in"``: as for `misclassification`.
    by : column name or vector, optional
        The unit, such as a subject, whose rows are left out, dealt to a fold or drawn together; by default the fit's.
    folds : optional
        For ``"kfold"``: your own folds, as for `cross_validate`.
    seed : int or Generator, optional

    Examples
    --------
    >>> from pylda import dataset, lda
    >>> error_rate(lda("Species ~ .", dataset("iris"))).error
    0.02
    """
    textbook, method = method is not None, "loo" if method is None else method
    check_choice("method", method, _METHODS)
    for name, value in {"k": k, "repeats": repeats, "n": n, "by": by, "folds": folds}.items():
        if value is not None and method not in _OPTIONS[name]:
            raise PyldaError(f"{name} goes with method {listing(_OPTIONS[name])}, not {method!r}")
    fit, rng = check_rule("error_rate", fit), read_generator(seed)
    notes: tuple[str, ...] = ()
    if method == "plug-in":
        found = _plug_in(fit, n, read_seed(seed))
    elif method in ("loo", "resubstitution") and by is None:
        fit, folding = sample_rule(f"method={method!r}", fit), None
        if not textbook and fit.rows.in_memory and fit.rows.origin.by is None:
            folding = each_unit(Trial.of("error_rate", fit).with_many_copies())
        found = _own_rows(fit, method == "loo") if folding is None else _by_folds(folding)
    else:
        trial = Trial.of(f"method={method!r}", fit, by, folds)
        notes = trial.notes
        if method == ".632+":
            n = 200 if n is None else check_count("n", n, most=MOST_RESAMPLES)
            found = _plus_632(trial.with_copies().in_cases(), n, rng)
        else:
            k = DEFAULT_FOLDS if k is None and method == "kfold" else k
            folding = read_folding(trial, k, 1 if repeats is None else repeats, None, rng)
            found = _own_rows(trial.fit, True) if folding is None else _by_folds(folding)
    levels, weights = fit.groups.levels, fit.mix() if found.weights is None else found.weights
    tables = square(found.matrix, levels), pd.Series(weights, levels), pd.Series(found.details, dtype=float)
    return ErrorRate(method, found.scheme, weighted_error(found.matrix, weights), *tables, notes)


class _Estimate(NamedTuple):
    matrix: np.ndarray
    scheme: str
    details: dict[str, float]
    weights: np.ndarray | None = None


def weighted_error(matrix: np.ndarray, weights: np.ndarray) -> float:
    """The groups' error rates, averaged with these weights."""
    # One less the diagonal would lose a tiny rate. The last digit is rounded, so that 3 rows in 150 is 0.02.
    wrong = matrix.sum(axis=1, where=~np.eye(len(matrix), dtype=bool)) + shortfall(matrix)
    return float(f"{group_mean(wrong, weights):.15g}")


def group_mean(values: np.ndarray, weights: np.ndarray) -> float:
    """A weighted mean over the groups. One that was never tested has NaN, and the others share its weight."""
    tested = ~np.isnan(values)
    return float(weights @ values if tested.all() else np.average(values[tested], weights=weights[tested] + 1e-300))


def _plug_in(rule: Rule, n: int | None, rng: np.random.Generator) -> _Estimate:
    found, details = misclassification(rule, n=n, seed=rng), {}
    if not found.exact:
        details["standard error"] = float(np.linalg.norm(rule.mix() * np.diag(found.standard_error)))
    return _Estimate(found.to_numpy(), "plug-in", details)


def _own_rows(fit: SampleRule, leave_one_out: bool) -> _Estimate:
    """The fitted rows, allocated by the fit itself or without each. They may be in chunks."""
    scheme = fit.held_out_scheme() if leave_one_out else "resubstitution"
    if fit.rows.in_memory:
        counts = counts_of(fit.rows.sample(scheme), fit.allocated(leave_one_out))
    else:
        fit.rows.require_second_pass(scheme.capitalize())
        model = widened(fit.model, fit.columns)
        densities = fit.left_out() if leave_one_out else lambda _: densities_of(model)

        def count(chunk: Sample) -> np.ndarray:
            return counts_of(chunk, allocate(chunk.x, densities(chunk), fit.prior_and_cost, chunk.blueprint.columns))

        counts = fit.rows.reduce(scheme, count, np.add)
    return _Estimate(shares(counts), scheme, {})


def _by_folds(folding: Folding) -> _Estimate:
    fit, sample, details = folding.trial.fit, folding.trial.sample, {}
    total = np.zeros((len(sample.levels), len(sample.levels) + 1))
    for number, (rows, decision, _) in enumerate(folding.results(fit.prior_and_cost), 1):
        total += (counts := counts_of(sample.take(rows), decision.codes))
        details[f"repeat {number}"] = weighted_error(shares(counts), folding.trial.mix(counts))
    return _Estimate(shares(total), folding.scheme, details if len(details) > 1 else {}, folding.trial.mix(total))


def _plus_632(trial: Trial, n: int, rng: Generator) -> _Estimate:
    """Efron and Tibshirani's (1997) estimate, as a weighted mean of the two matrices that it lies between."""
    fit, sample = trial.fit, trial.sample
    weights, apparent = fit.mix(), shares(counts_of(sample, fit.allocate(sample.x, fit_model(fit.method, sample))))
    out_of_bag, redrawn = _out_of_bag(trial, n, rng)
    low, high = weighted_error(apparent, weights), weighted_error(out_of_bag, weights)
    no_information = weights @ (1 - weights @ apparent)
    capped = min(high, no_information)
    overfitting = (capped - low) / (no_information - low) if capped > low else 0.0
    weight = 0.632
    if overfitting:
        weight += (capped - low) / (high - low) * 0.368 * 0.632 * overfitting / (1 - 0.368 * overfitting)
    details = {"resubstitution": low, "bootstrap": high, "no information": no_information, "weight": weight}
    if redrawn:
        details["redrawn"] = redrawn
    samples = f"({n:,} samples)" if trial.by is None else f"({n:,} samples, by {trial.by.name})"
    return _Estimate(apparent + weight * (out_of_bag - apparent), f"the .632+ bootstrap {samples}", details)


def _out_of_bag(trial: Trial, n: int, rng: Generator) -> tuple[np.ndarray, int]:
    """The leave-one-out bootstrap's matrix, and how many samples were drawn again because the rule did not fit."""
    sample, groups, redrawn = trial.sample, len(trial.sample.levels), 0
    votes = np.zeros((len(sample.codes), groups + 1), np.int32)  # the last column is for no group
    for replicate in bootstrap_fits(trial, n, rng):
        votes[replicate.left_out, trial.fit.allocate(sample.x.take(replicate.left_out), replicate.model)] += 1
        redrawn = replicate.redrawn
    times = votes.sum(axis=1)
    mass = (times > 0) * (1.0 if sample.weights is None else sample.weights)
    totals = np.bincount(sample.codes, mass)
    if untested := sample.levels[totals == 0].tolist():
        raise PyldaError(f"no bootstrap sample left out a row of group {listing(untested)}: raise n")
    matrix = np.zeros((groups, groups))
    np.add.at(matrix, sample.codes, votes[:, :-1] * (mass / times.clip(1))[:, None])
    return matrix / totals[:, None], redrawn
