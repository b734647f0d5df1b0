"""A fit on trial: the rows and the units on which its method is refitted and judged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pylda.assessment.fitted import sample_rule
from pylda.assessment.marks import Folds, Split, read_folds, read_marks, splits_of
from pylda.core.columns import Columns
from pylda.core.decision import Decision, PriorAndCost, allocate
from pylda.data import Blueprint, ColumnLike, Factor, RowLabels, Sample, label
from pylda.errors import PyldaError, listing
from pylda.fitting.fit import SampleRule
from pylda.formula.syntax import names_in, parse
from pylda.methods.splits import COPIES, strata, whole_groups, with_copies
from pylda.tables import cross_counts

# Many real samples have a few copies, and keep the textbook's leave-one-out up to this share of a group.
_MANY_COPIES = 0.2


@dataclass(frozen=True, eq=False)
class Trial:
    """The `sample` of a fit with all its columns, but for those `set_aside` because they name units or folds.

    `by` has the labels of the sample's units, and its name is what a unit is called.
    """

    fit: SampleRule
    sample: Sample
    labels: RowLabels
    by: Factor | None = None
    splits: list[Split] | None = None
    set_aside: tuple[str, ...] = ()

    @classmethod
    def of(cls, purpose: str, fit: object, by: ColumnLike | None = None, folds: Folds | None = None) -> "Trial":
        fit = sample_rule(purpose, fit)
        sample = fit.rows.sample(purpose)
        units, name = fit.rows.units(), fit.rows.origin.by
        if by is not None:
            units = read_marks(fit, by, "by")
            sample, name = replace(sample, units=units.codes.astype(np.intp)), units.name
        if units is not None:
            units = units._replace(name="unit" if name in (None, "", "by") else name)
        given = None if folds is None else read_folds(fit, folds, sample)
        # The fit's own units never were its predictors, unless its formula says so.
        columns = [marks for marks in (None if by is None else units, given) if isinstance(marks, Factor)]
        marking = (name for marks in columns for name in fit.rows.repeating(marks))
        if set_aside := tuple(dict.fromkeys(marking)):
            sample = sample.narrowed(_columns_without(sample.blueprint, set_aside))
        splits = splits_of(given) if isinstance(given, Factor) else given
        return cls(fit, sample, fit.rows.labels(), units, splits, set_aside)

    @property
    def notes(self) -> tuple[str, ...]:
        """Lines for a printout."""
        return tuple(f"column {name!r} marks the rows, so it is left out of the predictors" for name in self.set_aside)

    @property
    def unit(self) -> str | None:
        return None if self.by is None else self.by.name

    def with_copies(self) -> "Trial":
        """With the copies of each row as a unit, if there are no others: see `with_copies`."""
        if (sample := with_copies(self.sample)) is self.sample or sample.units is None:
            return self
        return replace(
            self, sample=sample, by=Factor(sample.units, [*range(1, sample.units.max() + 2)], "number", COPIES)
        )

    def with_many_copies(self) -> "Trial":
        """`with_copies`, where they would flatter the fit's own leave-one-out. A rule that tunes has seen to that."""
        if self.fit.method.tunes or (copied := self.with_copies()) is self:
            return self
        distinct = np.bincount(strata(copied.sample)[0])
        return copied if (distinct < (1 - _MANY_COPIES) * self.sample.counts).any() else self

    def in_cases(self, with_units: bool = False) -> "Trial":
        """With a row for each case, so that the cases of one row can be parted. Whole units need no such thing."""
        sample = self.sample
        if (self.by is not None and not with_units) or sample.weights is None or not sample.frequencies:
            return self
        cases, index, positions = sample.cases(), self.labels.index, self.labels.positions
        times, fitted = np.ones(len(index), np.intp), np.zeros(len(index), bool)
        rows = slice(None) if positions is None else positions
        times[rows], fitted[rows] = sample.weights, True
        labels = RowLabels(index.repeat(times), None if positions is None else np.flatnonzero(fitted.repeat(times)))
        by = None if self.by is None else self.by._replace(codes=self.by.codes.repeat(times[rows]))
        return replace(self, sample=cases, labels=labels, by=by)

    def mix(self, counts: np.ndarray) -> np.ndarray:
        """How much each group counts: by a prior that was given, or else as in these `counts_of` the tested rows."""
        return counts[:, -1] / counts[:, -1].sum() if self.fit.asked.prior is None else self.fit.mix()

    def require_two_units(self, consequence: str) -> None:
        """Refuse a group whose rows all belong to one unit."""
        if self.by is None:
            return
        for unit, group in zip(*whole_groups(self.sample.codes, self.by.codes), strict=True):
            raise PyldaError(
                f"by puts every row of group {label(self.sample.levels[group])!r} in one unit, "
                f"{label(self.by.levels[unit])!r}, so {consequence}. "
                "Each group needs at least two units; is by the grouping itself?"
            )


def _columns_without(blueprint: Blueprint, names: Sequence[str]) -> list[int]:
    kept = [term for term in blueprint.terms if set(names).isdisjoint(names_in(parse(term.label)))]
    if not kept:
        raise PyldaError(f"{listing(names)} marks the rows, and the fit has no other predictor")
    return [position for term in kept for position in term.positions]


def counts_of(sample: Sample, allocated: np.ndarray) -> np.ndarray:
    """True groups (rows) by allocated groups, and last each group's total, which includes rows that got no group."""
    groups = len(sample.levels)
    cells = cross_counts([sample.codes, allocated], (groups, groups), sample.weights)
    return np.column_stack([cells, np.bincount(sample.codes, sample.weights, groups)])


def shares(counts: np.ndarray) -> np.ndarray:
    """From `counts_of`, the share of each true group that goes to each group; NaN for one without rows."""
    return counts[:, :-1] / np.where(counts[:, -1:] > 0, counts[:, -1:], np.nan)


def decided(densities: np.ndarray, prior_and_cost: PriorAndCost) -> Decision:
    """The decision for rows with these log densities."""
    n, groups = densities.shape
    return Decision(
        partial(allocate, Columns.of(np.empty((n, 0))), lambda _, at: densities[at], prior_and_cost, ()), groups, n
    )
