"""What every classification rule shares. Its model gives log densities, and `predict` does the rest."""

import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial, singledispatch
from typing import ClassVar, Literal, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
import pandas as pd

from pylda.chunks import Parts, map_design, open_source
from pylda.core.columns import Columns
from pylda.core.decision import (
    Decision,
    InfiniteValues,
    LogDensities,
    PriorAndCost,
    allocate,
    classify,
    densities_of,
    of_block,
)
from pylda.core.model import Model
from pylda.core.populations import Population
from pylda.core.scoring import ScoringForm
from pylda.data import Blueprint, Groups, NaAction, NewData, RowLabels
from pylda.display import INTERNAL, Result, ResultFrame, internal
from pylda.errors import PyldaError, check_choice, counted, listing, warn
from pylda.fitting.arguments import Cost, Prior, read_cost, read_prior
from pylda.fitting.call import explains_r_arguments
from pylda.fitting.prediction import AxisScores, ChunkedPrediction, Prediction
from pylda.fitting.regions import Regions, find_regions
from pylda.inputs.arguments import read_flag, read_number

T = TypeVar("T")

Estimator: TypeAlias = Literal["plug-in", "looCV", "predictive", "debiased", "geisser", "unbiased"]
# A result for some design rows. It may be sent to other machines, so it holds the estimates and never the fit.
RowWork: TypeAlias = Callable[[Columns, RowLabels], T]
# Design rows and their decision -> their scores.
Scorer: TypeAlias = Callable[[Columns, Decision], AxisScores | None]


class PredictOptions(NamedTuple):
    """The checked arguments of `predict`. With `gaps`, an incomplete row is allocated by the values that it has."""

    prior_and_cost: PriorAndCost
    dimen: int | None = None
    method: Estimator = "plug-in"
    gaps: bool = False


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Rule(Result):
    """A way to allocate cases to groups. Every rule works with `predict`."""

    model: Model = field(metadata=INTERNAL)
    blueprint: Blueprint = field(metadata=INTERNAL)
    groups: Groups = field(metadata=INTERNAL)
    prior_and_cost: PriorAndCost = field(metadata=INTERNAL)

    _kind: ClassVar[str] = "a fit or a rule"  # for the message of `require_fit`
    _estimators: ClassVar[tuple[Estimator, ...]] = ("plug-in",)

    @property
    def lev(self) -> list[Hashable]:
        """The levels of the groups."""
        return self.groups.declared.tolist()

    @property
    def prior(self) -> pd.Series:
        """The prior probability of each group."""
        return pd.Series(self.prior_and_cost.prior, self.groups.levels.view(), copy=True)

    @property
    @internal
    def learnt(self) -> bool:
        """Whether it was estimated from a sample."""
        return False

    @internal
    def mix(self) -> np.ndarray:
        """How common each group is taken to be, for an overall error rate."""
        return self.prior_and_cost.prior / self.prior_and_cost.prior.sum()

    @internal
    def allocate(self, x: Columns, model: Model | None = None) -> np.ndarray:
        """The groups of design rows under this rule's prior and costs, by its own model or by a refitted one."""
        return allocate(x, densities_of(model or self.model), self.prior_and_cost, self.blueprint.columns)

    @explains_r_arguments
    def predict(
        self,
        newdata: NewData | None = None,
        prior: Prior = None,
        *,
        dimen: int | None = None,
        method: Estimator = "plug-in",
        cost: Cost = None,
        na_action: NaAction | None = None,
        threshold: float | None = None,
    ) -> Prediction:
        """Allocate cases to groups. See `pylda.predict`."""
        check_choice("method", method, self._estimators)
        if method == "looCV" and newdata is not None:
            raise PyldaError("method='looCV' leaves out each fitted row in turn, so it takes no newdata")
        levels, declared = self.groups.levels, self.groups.declared
        prior_and_cost = PriorAndCost(
            self.prior_and_cost.prior if prior is None else read_prior(prior, levels, declared),
            self.prior_and_cost.cost if cost is None else read_cost(cost, levels, declared),
        )
        if na_action is not None:
            check_choice("na_action", str(na_action).removeprefix("na."), ("use", "omit", "exclude", "pass"))
        gaps = self.uses_gaps if na_action is None else na_action in ("use", "na.use")
        least = None if threshold is None else read_number("threshold", threshold, 0, 1, "a probability, from 0 to 1")
        found = as_prediction(self._predict(newdata, PredictOptions(prior_and_cost, dimen, method, gaps)))
        return found if least is None else found.called_from(least)

    @property
    @internal
    def uses_gaps(self) -> bool:
        """Whether it allocates incomplete rows by default."""
        return False

    def _predict(self, newdata: NewData | None, options: PredictOptions) -> Prediction | Parts[Prediction]:
        rule = self if newdata is None else self.on_columns_in_use()
        return rule.for_rows(newdata, rule._predictor(options), options.gaps)

    @internal
    def on_columns_in_use(self) -> "Rule":
        """A rule that allocates alike, and asks new rows for no column that plays no part in that."""
        return self

    def _predictor(self, options: PredictOptions) -> RowWork[Prediction]:
        """The one path from design rows to their decision."""
        self._refuse_dimen(options)
        densities, scorer = of_block(self._densities(options.method), self._with_gaps(options)), self._scorer(options)
        names, groups, prior_and_cost = self.blueprint.columns, self.groups, options.prior_and_cost
        skips = not options.gaps and options.method == "plug-in" and self._could_use_gaps()

        def work(x: Columns, labels: RowLabels) -> Prediction:
            decision = classify(x, densities, prior_and_cost, names)
            return Prediction(decision, groups, labels, scorer(x, decision), skips)

        return work

    def _could_use_gaps(self) -> bool:
        return False

    def _refuse_dimen(self, options: PredictOptions) -> None:
        if options.dimen is not None:
            raise PyldaError("dimen applies to lda only")

    def _densities(self, method: Estimator) -> LogDensities:
        """The log densities by one of the rule's `_estimators`."""
        return self.model.log_densities

    def _with_gaps(self, options: PredictOptions) -> LogDensities | None:
        """The log densities of rows with gaps, if those are to be allocated."""
        return self.model.log_densities_with_gaps if options.gaps else None

    def _scorer(self, options: PredictOptions) -> Scorer:
        """The way to the rows' scores, for a rule that has discriminant axes."""
        return lambda x, decision: None

    @internal
    def scoring_form(self) -> ScoringForm | None:
        """The log densities as plain arithmetic, if they can be written so."""
        return self.model.scoring_form()

    @internal
    def for_rows(self, newdata: NewData | None, work: RowWork[T], gaps: bool = False) -> T | Parts[T]:
        """Apply `work` to the design of some rows: to all of them at once, or to each chunk."""
        if newdata is None:
            raise PyldaError("newdata is needed: this rule was not fitted to any rows")
        needs_one = not gaps and open_source(newdata) is None
        return map_design(self.blueprint, newdata, partial(_despite_infinities, work, self.blueprint, needs_one), gaps)

    def save(self, path: str | os.PathLike[str], allow_rows: bool = False) -> None:
        """Write the fit to one JSON file, which `pylda.load` reads in this release or a later one.

        A fit from whose estimates a fitted row could be worked out is saved only with `allow_rows`.
        """
        write_rule(self, path, read_flag("allow_rows", allow_rows))

    def _landmarks(self) -> np.ndarray:
        """The values of the one variable from which the search for regions starts."""
        if (landmarks := self.model.landmarks()) is None:
            raise PyldaError("regions needs a model that gives its populations or its landmarks")
        return landmarks

    @internal
    def intervals(self, cases: Sequence[Population] = ()) -> Regions:
        """`regions` as arrays. Where the rule or the `cases` have discrete populations, they are runs of values."""
        own = self.model.populations()
        discrete = [population for population in (*(own or ()), *cases) if population.discrete]
        landmarks = np.concatenate([self._landmarks(), *(population.landmarks() for population in discrete)])
        lattices, prior_and_cost = [population.snap for population in discrete], self.prior_and_cost
        return find_regions(
            self.model.log_densities, prior_and_cost.prior, prior_and_cost.cost, landmarks, lattices, own is not None
        )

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
        if len(names := self.blueprint.columns) != 1:
            raise PyldaError(f"regions needs a rule of one variable, and this one has {len(names):,}: {listing(names)}")
        lower, upper, codes = self.intervals()
        return ResultFrame({"lower": lower, "upper": upper, "group": self.groups.categorical(codes)})


@singledispatch
def write_rule(rule: object, path: str | os.PathLike[str], allow_rows: bool) -> None:
    """`Rule.save`. pylda.export.saving, which needs every kind of rule, registers the way to do it."""
    raise PyldaError(f"{type(rule).__name__} cannot be saved")


Kind = TypeVar("Kind", bound=Rule)


def fit_if_any(given: object, kind: type[Kind]) -> Kind | None:
    """The argument if it is a rule of this kind, for functions that take either that or data."""
    return given if isinstance(given, kind) else None


def require_fit(purpose: str, given: object, kind: type[Kind]) -> Kind:
    """The argument, which must be a rule of this kind."""
    if (fit := fit_if_any(given, kind)) is None:
        raise PyldaError(f"{purpose} needs {kind._kind}, not {type(given).__name__}")
    return fit


def _despite_infinities(work: RowWork[T], blueprint: Blueprint, needs_one: bool, x: Columns, labels: RowLabels) -> T:
    """Take infinite values as missing, so that they do not cost the other rows. The work finds them at no cost.

    They are an error only in every row of a batch that `needs_one` finite row: it is whole, and gaps are not used.
    """
    try:
        return work(x, labels)
    except InfiniteValues:
        values = x.block()
        rows = (infinite := np.isinf(values)).any(axis=1)
        if needs_one and rows.all():
            raise
    names, example = listing(blueprint.sources(np.flatnonzero(infinite.any(axis=0)))), labels.index[rows.argmax()]
    warn(f"{names} is infinite in {counted(int(rows.sum()), 'row')}, such as row {example}, and is taken as missing")
    return work(Columns.of(np.where(infinite, np.nan, values)), labels)


def as_prediction(found: Prediction | Parts[Prediction]) -> Prediction:
    return cast(Prediction, ChunkedPrediction(found)) if isinstance(found, Parts) else found


def joined(found: T | Parts[T]) -> T:
    """One Series or frame, from one for each chunk."""
    return found.join(lambda part: part) if isinstance(found, Parts) else found


@explains_r_arguments
def predict(
    fit: Rule,
    newdata: NewData | None = None,
    prior: Prior = None,
    *,
    dimen: int | None = None,
    method: Estimator = "plug-in",
    cost: Cost = None,
    na_action: NaAction | None = None,
    threshold: float | None = None,
) -> Prediction:
    """Allocate cases to groups, with any fit or rule.

    Parameters
    ----------
    fit : Rule
        From `lda`, `qda`, `rda`, `flexda` or one of the ``*_rule`` functions.
    newdata : frame, dict, matrix or one case, optional
        Columns are matched by name where both sides have names. By default, the fitted rows.
    prior : sequence, dict, Series or "equal", optional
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
    na_action : {"use", "omit"}, optional
        Allocate an incomplete row by the values that it has, or give it missing results. By default, as the fit did.
    threshold : float, optional
        Give no class to a row whose highest posterior is under this. Its posteriors stay.

    Returns
    -------
    Prediction
        With `class_`, `posterior` and, for lda and flexda, the scores `x`.

    Examples
    --------
    >>> from pylda import dataset, lda
    >>> fit = lda("Species ~ Petal.Length + Petal.Width", dataset("iris"))
    >>> predict(fit, {"Petal.Length": 4.5, "Petal.Width": 1.4}).class_.tolist()
    ['versicolor']
    """
    return require_fit("predict", fit, Rule).predict(
        newdata, prior, dimen=dimen, method=method, cost=cost, na_action=na_action, threshold=threshold
    )
