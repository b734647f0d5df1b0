"""A rule that was learnt from data: a method, the model that it gave, and the rows, if they were kept."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar, Unpack

import numpy as np
import pandas as pd

from pylda.chunks import Parts, is_dask
from pylda.core.decision import BlockDensities, Decision, PriorAndCost, allocate, classify
from pylda.core.model import unwrapped, widened
from pylda.core.moments import Moments
from pylda.data import DataLike, MatrixLike, NewData, RowLabels, Rows, Sample
from pylda.data.no_rows import NoRows, Statistics, is_sized, kept_moments, require_sizes
from pylda.display import INTERNAL, ResultFrame, Section, internal
from pylda.errors import PyldaError, counted, listing, warn
from pylda.fitting.arguments import Prior, named_prior, read_prior
from pylda.fitting.call import FitCall, FitOptions, describe, given_data, options_of, row_options, unknown_argument
from pylda.fitting.prediction import Prediction
from pylda.fitting.reading import check_gaps, read_data, warn_of_constant_columns
from pylda.fitting.regions import between_rows
from pylda.fitting.rule import Estimator, PredictOptions, RowWork, Rule, Scorer, as_prediction, joined
from pylda.inputs.arguments import read_flag
from pylda.methods.choosing import Choosing, choosing
from pylda.methods.leave_one_out import leave_one_out
from pylda.methods.method import Method
from pylda.methods.refits import left_out_scheme
from pylda.methods.tuning import Tuning

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SampleRule(Rule):
    """A rule learnt from rows of known groups. It works with `update`, error rates and permutation tests too.

    The model, the blueprint and the moments are those of the `columns` in use, by their positions in the design, or
    None for all. The rows keep every column, so that a refit can choose others.
    """

    method: Choosing = field(metadata=INTERNAL)
    rows: Rows = field(metadata=INTERNAL)
    columns: np.ndarray | None = field(metadata=INTERNAL)
    moments: Moments = field(metadata=INTERNAL)
    asked: FitCall = field(metadata=INTERNAL)
    CV: bool = False
    # A loaded fit has no rows, so it is given its summary's confusion counts, or the reason why that had none.
    saved_confusion: np.ndarray | str | None = field(default=None, metadata=INTERNAL)

    _kind: ClassVar[str] = "a rule that was fitted to data"
    _estimators: ClassVar[tuple[Estimator, ...]] = ("plug-in", "looCV")

    @classmethod
    def learn(
        cls,
        method: Method,
        formula: str | MatrixLike | Statistics | None = None,
        data: DataLike | None = None,
        *,
        prior: Prior = None,
        **options: Unpack[FitOptions],
    ) -> Self:
        """Fit a method. The other arguments are those of `lda`."""
        if unknown := options.keys() - FitOptions.__annotations__.keys():
            raise unknown_argument(method.name, min(unknown))
        first, second = given_data(method.name, formula, data, options.get("x"), options.get("grouping"))
        CV = read_flag("CV", options.get("CV", False))
        keep_rows = read_flag("keep_rows", options.get("keep_rows", True))
        select, chosen = options.get("select"), row_options(options)
        whole = choosing(method, select)
        rows = read_data(
            first,
            second,
            separate=whole.separate,
            needs_memory=None if whole.needs_only_moments else whole.title,
            needs_second_pass="CV=True" if CV else None,
            own=keep_rows,
            **chosen,
        )
        if prior is not None:  # only a valid prior can be spelt
            read_prior(prior, rows.groups.levels, rows.groups.declared)
        given = {"data": second} if isinstance(first, str) else {"x": first, "grouping": second}
        given |= {"prior": prior, "CV": CV, **options_of(method), **chosen, "select": select, "keep_rows": keep_rows}
        return cls.fitted_to(rows, FitCall(method, prior, select, keep_rows, describe(given, method)), CV)

    @classmethod
    @internal
    def fitted_to(cls, rows: Rows, asked: FitCall, CV: bool = False) -> Self:
        """Fit a call to rows that have been read."""
        if not asked.keep_rows and (CV or asked.method.holds_rows):
            raise PyldaError(f"{'CV=True' if CV else asked.method.name} needs the rows: leave out keep_rows=False")
        groups, blueprint, method = rows.groups, rows.blueprint, choosing(asked.method, asked.select)
        if rows.origin.na_action == "use":
            check_gaps(asked.method, rows)
        if method.selector is not None or options_of(asked.method).get("method") == "mle":
            require_sizes(rows, "method='mle'" if method.selector is None else "select")
        moments = rows.moments(method.separate)
        method = replace(method, method=method.method.settled(moments))
        prior = _prior(asked, rows, moments)
        warn_of_constant_columns(moments, blueprint)
        if method.needs_rows(moments, rows.origin.by is not None or bool(rows.origin.gaps)):
            selecting = "select= with by or gaps, or among so many columns,"
            model, columns = unwrapped(
                method.fit(rows.sample(selecting if method.needs_only_moments else method.title))
            )
        else:
            model, columns = unwrapped(method.from_moments(moments, groups.levels, blueprint))
        if columns is not None and not len(columns):
            raise PyldaError(f"select={asked.select!r} finds no variable that separates the groups")
        moments, blueprint = moments.narrowed(columns), blueprint.narrowed(columns)
        method.review(model, moments, groups.levels, blueprint)
        fit = cls.assembled(
            model=model,
            blueprint=blueprint,
            groups=groups,
            prior_and_cost=PriorAndCost(prior),
            method=method,
            rows=rows,
            columns=columns,
            moments=moments.normalised(),
            asked=replace(asked, prior=named_prior(asked.prior, groups.levels, groups.declared)),
            CV=CV,
        )
        if CV:
            _ = fit._fitted  # now, so that its warnings and errors belong to this call
        return fit if asked.keep_rows else fit.without_rows("this fit was made with keep_rows=False")

    @classmethod
    @internal
    def assembled(cls, **fields: Any) -> Self:
        """The fit with these fields, and any that a subclass derives from them."""
        return cls(**fields)

    @internal
    def without_rows(self, reason: str) -> Self:
        """The same fit, holding nothing from which a row could be read back."""
        rows = self.rows
        if isinstance(rows, NoRows):
            return self
        known = kept_moments(rows, self.method.separate)
        moments = known.narrowed(self.columns).normalised()
        return replace(self, rows=NoRows(rows.groups, rows.blueprint, rows.origin, known, reason), moments=moments)

    @internal
    def sample(self, purpose: str) -> Sample:
        """The fitted rows, with only the model's columns. For a refit, take ``rows.sample``, which has them all."""
        return self.rows.sample(purpose).narrowed(self.columns)

    def for_rows(self, newdata: NewData | None, work: RowWork[T], gaps: bool = False) -> T | Parts[T]:
        if newdata is not None:
            return super().for_rows(newdata, work, gaps)
        columns = self.columns
        return self.rows.map(
            "A result without newdata",
            lambda sample, labels: work(sample.x.narrowed(columns), labels),
        )

    @internal
    def left_out(self) -> Callable[[Sample], BlockDensities]:
        """A function from the fitted sample with all its columns, or a chunk of it, to its leave-one-out densities."""
        if (counts := self.moments.counts).min() == 1:
            alone = self.groups.levels[counts == 1]
            warn(f"group {listing(alone)} has one row, which leave-one-out can never allocate correctly")
        method, model = self.method, widened(self.model, self.columns)
        moments = self.rows.moments(method.separate)
        return leave_one_out(method, self.rows, lambda sample: method.left_out(model, sample, moments))

    @internal
    def allocated(self, leave_one_out: bool) -> np.ndarray:
        """The groups to which the fitted rows are allocated. They must be in memory."""
        sample = self.rows.sample("Leave-one-out" if leave_one_out else "Resubstitution")
        if not leave_one_out:
            return self.allocate(sample.x.narrowed(self.columns))
        if self.CV:
            return self._fitted.decision.codes
        return allocate(sample.x, self.left_out()(sample), self.prior_and_cost, sample.blueprint.columns)

    def _predict(self, newdata: NewData | None, options: PredictOptions) -> Prediction | Parts[Prediction]:
        if options.method != "looCV":
            return super()._predict(newdata, options)
        self._refuse_dimen(options)
        return self._predict_left_out(options.prior_and_cost, self._scorer(options))

    def _predict_left_out(self, prior_and_cost: PriorAndCost, scorer: Scorer) -> Prediction | Parts[Prediction]:
        densities, groups, columns = self.left_out(), self.groups, self.columns

        def work(sample: Sample, labels: RowLabels) -> Prediction:
            decision = classify(sample.x, densities(sample), prior_and_cost, sample.blueprint.columns)
            return Prediction(decision, groups, labels, scorer(sample.x.narrowed(columns), decision))

        return self.rows.map("Leave-one-out", work)

    def _landmarks(self) -> np.ndarray:
        landmarks = self.model.landmarks()
        return between_rows(self.sample("regions").x.block()) if landmarks is None else landmarks

    @property
    def learnt(self) -> bool:
        return True

    @property
    def uses_gaps(self) -> bool:
        return self.rows.origin.na_action == "use"

    def _could_use_gaps(self) -> bool:
        return self.asked.method.takes_gaps

    def mix(self) -> np.ndarray:
        return super().mix() if self.asked.method.uses_prior else self.moments.weights / self.moments.weights.sum()

    @cached_property
    def _fitted(self) -> Prediction:
        if self.CV:  # without an lda's scores, which no field reads
            return as_prediction(self._predict_left_out(self.prior_and_cost, lambda x, decision: None))
        return self.predict()

    def __getstate__(self) -> dict[str, object]:
        state = dict(vars(self))
        if "_fitted" in state and (not self.CV or is_dask(self.class_)):  # lazy results hold the caller's frame
            del state["_fitted"]
        return state

    @property
    def class_(self) -> pd.Series:
        """The fitted rows' allocated groups: leave-one-out if `CV`, otherwise by resubstitution."""
        return self._fitted.class_.copy(deep=False)  # so that an edit goes to a copy

    @property
    def posterior(self) -> pd.DataFrame:
        """The fitted rows' posterior probabilities: leave-one-out if `CV`, otherwise by resubstitution."""
        return self._fitted.posterior.copy(deep=False)

    @property
    def grouping(self) -> pd.Series:
        """The fitted rows' true groups."""
        groups, name = self.groups, self.rows.origin.response
        return joined(self.rows.map("grouping", lambda sample, labels: labels.classes(sample.codes, groups, name)))

    @property
    def scheme(self) -> str:
        """How `class_` and `posterior` were obtained, such as ``"leave-one-out"`` or ``"resubstitution"``."""
        return self.held_out_scheme() if self.CV else "resubstitution"

    @internal
    def held_out_scheme(self) -> str:
        """How `left_out` holds out the rows, in words."""
        by = self.rows.origin.by
        if self.rows.in_memory:
            return left_out_scheme(self.method, self.rows.head(), by)
        return "leave-one-out" if by is None else f"cross-validation with each {by} whole"

    @internal
    def decision(self) -> Decision:
        """The decision behind `class_` and `posterior`, for the sample's rows. They must be in memory."""
        self.rows.sample("Each row's decision")
        return self._fitted.decision

    @internal
    def require_sizes(self, purpose: str) -> None:
        """Refuse what cannot be had from means and covariances alone."""
        require_sizes(self.rows, purpose)

    @property
    def counts(self) -> pd.Series:
        """The number of fitted cases in each group."""
        self.require_sizes("counts")
        return pd.Series(self.moments.counts, self.groups.levels.view(), copy=True)

    @property
    def means(self) -> pd.DataFrame:
        """The group means."""
        return self._by_group(self.moments.means)

    def _by_group(self, values: np.ndarray) -> pd.DataFrame:
        return ResultFrame(values, self.groups.levels.view(), self.blueprint.columns.view(), copy=True)

    @property
    def formula(self) -> str | None:
        """The formula, as it was typed; None for a fit to a matrix."""
        return self.rows.origin.formula

    @property
    def call(self) -> str:
        """The call that made the fit, as text."""
        return self.asked.text(self.formula)

    @property
    def N(self) -> int:
        """The number of fitted cases."""
        self.require_sizes("N")
        return self.moments.total

    @property
    def selected(self) -> list[Any]:
        """The terms in use; for a fit to a matrix, its columns."""
        blueprint = self.on_columns_in_use().blueprint
        return blueprint.columns.tolist() if self.formula is None else blueprint.selected

    @property
    def tuning(self) -> Tuning | None:
        """The search that chose the rule's settings, if there was one."""
        return self.model.tuning()

    @property
    @internal
    def components(self) -> np.ndarray | None:
        """The axes of the principal components, a column each, if the rule was fitted to those."""
        return None

    def _absent(self) -> tuple[str, ...]:
        by_row = ("class_", "posterior", "grouping") if isinstance(self.rows, NoRows) else ()
        return by_row if is_sized(self.rows) else (*by_row, "counts", "N", "svd")

    @internal
    def notes_on_data(self) -> list[Section]:
        """The lines of a printout that say what became of the user's rows and columns."""
        origin = self.rows.origin
        notes = [*origin.notes, *self.method.notes(self.rows.blueprint, self.blueprint)]
        if origin.dropped:
            notes.append(f"{counted(origin.dropped, 'observation')} deleted due to missingness")
        if origin.usable and self.asked.method.takes_gaps:
            notes.append(f"na_action='use' would keep {origin.usable:,} of them")
        if origin.gaps:
            notes.append(f"{counted(origin.gaps, 'observation')} with gaps, used as far as they go")
        return [Section("", "\n".join(f"({note.strip('()')})" for note in notes))] if notes else []

    def _sections(self) -> list[Section]:
        title = self.method.title
        heading = Section(f"{title}: {' '.join(self.formula.split())}" if self.formula else title, "")
        counts = [Section("Counts:", self.counts)] if is_sized(self.rows) else []
        return [heading, *self.notes_on_data(), *counts, *self._estimate_sections(), *self.closing_sections()]

    @internal
    def closing_sections(self) -> list[Section]:
        """What a search chose, if there was one."""
        return tuning.summary_sections() if (tuning := self.tuning) else []

    def _estimate_sections(self) -> list[Section]:
        prior = [Section("Prior probabilities of groups:", self.prior)] if self.asked.method.uses_prior else []
        return [Section("Group means:", self.means), *prior]


def _prior(asked: FitCall, rows: Rows, moments: Moments) -> np.ndarray:
    prior = asked.prior
    if not asked.method.uses_prior:
        if prior is not None:
            raise PyldaError(f"{asked.method.name} takes no prior")
        prior = "equal"
    if prior is None:
        return moments.weights / moments.weights.sum()
    return read_prior(prior, rows.groups.levels, rows.groups.declared)
