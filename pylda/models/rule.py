"""What every classification rule shares. A rule supplies log densities; `predict` does the rest."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd

from pylda.design import Blueprint, Sample
from pylda.display import Result, Section
from pylda.errors import PyldaError, check_choice, listing, warn
from pylda.models.arguments import read_cost, read_flag, read_prior
from pylda.models.prediction import ChunkedPrediction, Groups, Prediction, RowLabels
from pylda.numerics.columns import Columns
from pylda.numerics.decision import BlockDensities, LogDensities, allocate, classify
from pylda.numerics.leave_one_out import refit_rows
from pylda.numerics.moments import Moments
from pylda.numerics.populations import Population, fitted_normals
from pylda.numerics.regions import Regions, between_rows, find_regions
from pylda.streaming import Parts, open_source

T = TypeVar("T")

# Leave-one-out with no closed form refits once a row, so its time grows with the square of the rows.
MOST_REFITS = 5000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Rule(Result, ABC):
    """A way to allocate cases to groups. Every rule works with `predict`."""

    _blueprint: Blueprint
    _groups: Groups
    _prior: np.ndarray
    _cost: np.ndarray | None = None

    _methods: ClassVar[tuple[str, ...]] = ("plug-in",)

    @abstractmethod
    def _log_densities(self, x: np.ndarray) -> np.ndarray:
        """This rule's `LogDensities`. Blocks of rows may arrive on several threads at once."""

    @property
    def lev(self) -> list[Any]:
        """The levels of the groups."""
        return self._groups.declared.tolist()

    @cached_property
    def prior(self) -> pd.Series:
        """The prior probability of each group."""
        return pd.Series(self._prior, self._groups.levels, copy=True)

    def _allocate(self, x: Columns, log_densities: LogDensities | None = None) -> np.ndarray:
        """The groups of design rows under this rule's prior and costs, by its own densities or those of a refit."""
        densities = log_densities or self._log_densities
        return allocate(x, lambda block, _: densities(block), self._prior, self._cost, self._blueprint.columns)

    def _rows(self, newdata: Any) -> tuple[Columns, RowLabels]:
        if newdata is None:
            raise PyldaError("newdata is needed: this rule was not fitted to any rows")
        x, index = self._blueprint.apply(newdata)
        return x, RowLabels(index)

    def predict(
        self,
        newdata: Any = None,
        *,
        prior: Any = None,
        dimen: int | None = None,
        method: str = "plug-in",
        cost: Any = None,
    ) -> Prediction:
        """Allocate cases to groups. See `pylda.predict`."""
        check_choice("method", method, self._methods)
        if method == "looCV" and newdata is not None:
            raise PyldaError("method='looCV' leaves out each fitted row in turn, so it takes no newdata")
        levels, declared = self._groups.levels, self._groups.declared
        prior = self._prior if prior is None else read_prior(prior, levels, declared)
        cost = self._cost if cost is None else read_cost(cost, levels, declared)
        self._check_method(method)
        return self._predict(newdata, prior, cost, dimen, method)

    def _check_method(self, method: str) -> None:
        """Refuse or query a method, once for each call."""

    def _predict(self, newdata: Any, prior: np.ndarray, cost: np.ndarray | None, dimen: int | None, method: str) -> Any:
        found = self._per_row(newdata, lambda rule, *rows: rule._predictor(prior, cost, dimen, method)(*rows))
        return ChunkedPrediction(found) if isinstance(found, Parts) else found

    def _per_row(self, newdata: Any, work: Callable[[Any, Columns, RowLabels], T]) -> T | Parts[T]:
        """Apply `work` to the rule and some rows: to all of them at once, or to each chunk."""
        if (source := open_source(newdata)) is None:
            return work(self, *self._rows(newdata))
        rule, blueprint = self._portable(), self._blueprint
        empty = work(rule, Columns.of(np.empty((0, len(blueprint.columns)))), RowLabels(pd.RangeIndex(0)))
        return source.map(lambda chunk: work(rule, *rule._rows(chunk)), empty, list(map(str, blueprint.variables)))

    def _portable(self) -> Self:
        """The rule, without what allocating new rows on another machine does not need."""
        return self

    def _predictor(
        self, prior: np.ndarray, cost: np.ndarray | None, dimen: int | None, method: str
    ) -> Callable[[Columns, RowLabels], Prediction]:
        if dimen is not None:
            raise PyldaError("dimen applies to lda only")
        densities, names = self._densities(method), self._blueprint.columns
        return lambda x, rows: Prediction(classify(x, densities, prior, cost, names), self._groups, rows)

    def _densities(self, method: str) -> BlockDensities:
        return lambda block, _: self._log_densities(block)

    @property
    def _populations(self) -> Sequence[Population] | None:
        """Each group's known or fitted distribution, if the rule has them: by default, the normals of its `_model`."""
        return fitted_normals(self._model) if hasattr(self, "_model") else None

    def _landmarks(self) -> np.ndarray:
        """The values of the one variable from which the search for regions starts."""
        return np.concatenate([population.landmarks() for population in self._populations or ()])

    def _regions(self, cases: Sequence[Population] = ()) -> Regions:
        """Where the rule or the `cases` have discrete populations, the regions are runs of their values."""
        counted = [population for population in (*(self._populations or ()), *cases) if population.discrete]
        landmarks = np.concatenate([self._landmarks(), *(population.landmarks() for population in counted)])
        lattices, tails = [population.snap for population in counted], self._populations is not None
        return find_regions(self._log_densities, self._prior, self._cost, landmarks, lattices, tails)

    def regions(self) -> pd.DataFrame:
        """For a rule of one variable: the `lower` and `upper` end and the `group` of each interval, left to right.

        Values that no density supports are in no interval. A discrete variable's intervals include both ends.

        Examples
        --------
        >>> from pylda import dataset, lda
        >>> lda("Species ~ Petal.Width", dataset("iris")).regions()
           lower  upper       group
        0   -inf  0.786      setosa
        1  0.786  1.676  versicolor
        2  1.676    inf   virginica
        """
        if len(names := self._blueprint.columns) != 1:
            raise PyldaError(f"regions needs a rule of one variable, and this one has {len(names):,}: {listing(names)}")
        lower, upper, codes = self._regions()
        return pd.DataFrame({"lower": lower, "upper": upper, "group": self._groups.categorical(codes)})


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SampleRule(Rule):
    """A rule learnt from rows of known groups. It works with `error_rate` and `permutation_test` too."""

    _sample: Sample
    CV: bool = False

    _methods: ClassVar[tuple[str, ...]] = ("plug-in", "looCV")

    @classmethod
    def _of(cls, sample: Sample, prior: np.ndarray | None, CV: Any, **fields: Any) -> Self:
        """Make the rule. Without a prior, it favours no group."""
        prior = np.full(len(sample.levels), 1 / len(sample.levels)) if prior is None else prior
        groups, CV = Groups(sample.levels, sample.declared_levels), read_flag("CV", CV)
        rule = cls(_sample=sample, _blueprint=sample.blueprint, _groups=groups, _prior=prior, CV=CV, **fields)
        if CV:
            _ = rule._fitted  # now, so that its warnings and errors belong to this call
        return rule

    @abstractmethod
    def _learn(self, x: Columns, codes: np.ndarray) -> LogDensities:
        """The same kind of rule, learnt from other rows or labels. A group without rows gets -inf."""

    def _moment_learner(self) -> tuple[bool, Callable[[Moments], LogDensities]] | None:
        """For a rule that needs only group moments: whether they must be separate, and `_learn` from them."""
        return None

    def _closed_form(self, sample: Sample) -> Callable[[np.ndarray, np.ndarray], np.ndarray] | None:
        """Leave-one-out log densities from a block of the sample and its codes. Rows given NaN are refitted."""
        return None

    def _verified(self) -> Sample:
        """The fitted rows, provided that the caller has not changed them since."""
        self._sample.verify()
        return self._sample

    def _landmarks(self) -> np.ndarray:
        return super()._landmarks() if self._populations else between_rows(self._verified().x.block())

    def _rows(self, newdata: Any) -> tuple[Columns, RowLabels]:
        if newdata is not None:
            return super()._rows(newdata)
        return self._verified().x, RowLabels(*self._sample.result_rows())

    def _check_method(self, method: str) -> None:
        if method == "looCV" and self._counts.min() == 1:
            alone = self._groups.levels[self._counts == 1]
            warn(f"group {listing(alone)} has one row, which leave-one-out can never allocate correctly")

    def _densities(self, method: str) -> BlockDensities:
        return self._left_out(self._sample) if method == "looCV" else super()._densities(method)

    def _refit(self, sample: Sample, rows: Iterable[int]) -> np.ndarray:
        return refit_rows(self._learn, sample.x, sample.codes, rows)

    def _left_out(self, sample: Sample) -> BlockDensities:
        codes, closed_form = sample.codes, self._closed_form(sample)
        if closed_form is None and len(codes) > MOST_REFITS:
            raise PyldaError(
                f"leave-one-out would refit this rule {len(codes):,} times, and the limit is {MOST_REFITS:,}; "
                "use error_rate(fit, 'kfold')"
            )

        def densities(block: np.ndarray, rows: slice) -> np.ndarray:
            if closed_form is None:
                return self._refit(sample, range(rows.start, rows.stop))
            found = closed_form(block, codes[rows])
            unstable = np.flatnonzero(np.isnan(found.sum(axis=1)))
            if len(unstable):
                found[unstable] = self._refit(sample, rows.start + unstable)
            return found

        return densities

    def _dropped_sections(self) -> list[Section]:
        count = self._sample.dropped
        return [Section("", f"({count} observation{'s' * (count > 1)} deleted due to missingness)")] if count else []

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.bincount(self._sample.codes)

    @cached_property
    def counts(self) -> pd.Series:
        """The number of fitted rows in each group."""
        return pd.Series(self._counts, self._groups.levels, copy=True)

    @property
    def formula(self) -> str | None:
        """The formula, as it was typed; None for a fit to a matrix."""
        return self._sample.formula

    @property
    def N(self) -> int:
        """The number of fitted rows."""
        return int(self._counts.sum())

    @cached_property
    def _fitted(self) -> Prediction:
        self._check_method(method := "looCV" if self.CV else "plug-in")
        densities = self._densities(method)
        # Leave-one-out runs during the fit, before the caller can change anything.
        x = (self._sample if self.CV else self._verified()).x
        decision = classify(x, densities, self._prior, self._cost, self._blueprint.columns)
        return Prediction(decision, self._groups, RowLabels(*self._sample.result_rows()))

    @property
    def class_(self) -> pd.Series:
        """The fitted rows' allocated groups: leave-one-out if `CV`, otherwise by resubstitution."""
        return self._fitted.class_

    @property
    def posterior(self) -> pd.DataFrame:
        """The fitted rows' posterior probabilities: leave-one-out if `CV`, otherwise by resubstitution."""
        return self._fitted.posterior

    @cached_property
    def grouping(self) -> pd.Series:
        """The fitted rows' true groups."""
        return RowLabels(*self._sample.result_rows()).classes(self._sample.codes, self._groups, self._sample.response)


def predict(
    fit: Rule,
    newdata: Any = None,
    *,
    prior: Any = None,
    dimen: int | None = None,
    method: str = "plug-in",
    cost: Any = None,
) -> Prediction:
    """Allocate cases to groups, with any fit or rule.

    Parameters
    ----------
    fit : Rule
        From `lda`, `qda` or one of the ``*_rule`` functions.
    newdata : frame, dict, matrix or one case, optional
        Columns are matched by name where both sides have names. By default, the fitted rows.
    prior : sequence, dict or Series, optional
        Replaces the fit's prior.
    dimen : int, optional
        For lda: use only this many discriminants.
    method : str
        ``"plug-in"`` takes the estimates as true. ``"looCV"`` leaves out each fitted row in turn. For lda and
        qda, ``"geisser"`` and ``"unbiased"`` allow for estimation exactly, and ``"predictive"`` and
        ``"debiased"`` as MASS does.
    cost : matrix, DataFrame or nested dict, optional
        The cost of allocating a case of the row's group to the column's. Each case goes to the group of least
        expected cost; posteriors are unchanged.

    Returns
    -------
    Prediction
        With `class_`, `posterior` and, for lda, the scores `x`.

    Examples
    --------
    >>> from pylda import dataset, lda
    >>> fit = lda("Species ~ Petal.Length + Petal.Width", dataset("iris"))
    >>> predict(fit, {"Petal.Length": 4.5, "Petal.Width": 1.4}).class_.tolist()
    ['versicolor']
    """
    if not isinstance(fit, Rule):
        raise PyldaError(f"predict needs a fit or a rule as its first argument, not {type(fit).__name__}")
    return fit.predict(newdata, prior=prior, dimen=dimen, method=method, cost=cost)
