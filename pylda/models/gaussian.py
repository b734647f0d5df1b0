"""What lda and qda share: fitting from a sample, the common fields, distances, the printout and `update`."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
import pandas as pd

from pylda.design import Sample
from pylda.display import Section
from pylda.errors import PyldaError, warn
from pylda.models.arguments import read_flag, read_prior
from pylda.models.call import Options, call_text, describe, given_data, read_options
from pylda.models.chunked import HeldRows
from pylda.models.prediction import RowLabels
from pylda.models.rule import SampleRule
from pylda.numerics.blocks import row_blocks
from pylda.numerics.columns import Columns
from pylda.numerics.decision import LogDensities, map_rows
from pylda.numerics.linear import Pooled
from pylda.numerics.moments import Moments, group_moments
from pylda.numerics.quadratic import Separate
from pylda.streaming import Parts, Stream, open_source, summarise, summarise_again
from pylda.streaming.sources import READ_AGAIN

T = TypeVar("T")

# Each of MASS's approximations, and the estimator that it stands for.
EXACT = {"predictive": "geisser", "debiased": "unbiased"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GaussianFit(SampleRule):
    """Normal groups fitted to a sample. `_moments` are the ordinary ones, also for a robust fit."""

    _moments: Moments
    _model: Pooled | Separate
    _options: Options
    _given_prior: Any
    _arguments: dict[str, str]
    _held: HeldRows | None = None

    _methods: ClassVar[tuple[str, ...]] = ("plug-in", *EXACT, "looCV", *EXACT.values())
    _separate: ClassVar[bool]
    _function: ClassVar[str]
    _defaults: ClassVar[dict[str, Any]]

    @classmethod
    @abstractmethod
    def _estimate(
        cls, moments: Moments, rows: tuple[Columns, np.ndarray] | None, options: Options, sample: Sample
    ) -> Any:
        """The model for these moments. Unless ``options.from_moments``, it needs their rows and codes as well."""

    @classmethod
    @abstractmethod
    def _model_fields(cls, moments: Moments, sample: Sample, prior: np.ndarray, options: Options) -> dict[str, Any]:
        """Check that the sample supports the model, and estimate it."""

    @classmethod
    def _from_call(cls, formula: Any, data: Any, x: Any, grouping: Any, **keywords: Any) -> Self:
        x, data = given_data(cls._function, formula, data, x, grouping)
        options = read_options(**{name: keywords[name] for name in Options.__dataclass_fields__})
        if isinstance(x, str) and (source := open_source(data)):  # before a long pass, rather than after it
            _check_chunked(options, source.rereadable)
        summarised = summarise(x, data, keywords["subset"], keywords["na_action"], cls._separate)
        given = {"data": data} if isinstance(x, str) else {"x": x, "grouping": data}
        return cls._fit(*summarised, keywords["prior"], options, lambda: describe(given | keywords, cls._defaults))

    @classmethod
    def _fit(
        cls, sample: Any, moments: Moments, prior: Any, options: Options, arguments: Callable[[], dict[str, str]] = dict
    ) -> Self:
        """`arguments` gives the call's text. It runs last, as it can spell only a prior that has been checked."""
        if isinstance(sample, Stream):
            _check_chunked(options, rereadable=True)
        weights = moments.counts / moments.total
        if prior is not None:
            weights = read_prior(prior, sample.levels, sample.declared_levels)
        fields = cls._model_fields(moments, sample, weights, options)
        fields.update(_moments=moments, _options=options, _given_prior=copy.copy(prior), _arguments=arguments())
        return cls._of(sample, weights, options.CV, **fields)

    def _log_densities(self, x: np.ndarray) -> np.ndarray:
        return self._model.log_densities(x)

    def _learn(self, x: Columns, codes: np.ndarray) -> LogDensities:
        moments = group_moments(x, codes, len(self._prior), separate=self._separate)
        return self._estimate(moments, (x, codes), self._options, self._sample).log_densities

    def _moment_learner(self) -> tuple[bool, Callable[[Moments], LogDensities]] | None:
        if not self._options.from_moments:
            return None
        return self._separate, lambda moments: self._estimate(moments, None, self._options, self._sample).log_densities

    def _check_method(self, method: str) -> None:
        if method in EXACT:
            warn(
                f"method={method!r} gives MASS's numbers, which are not the textbook estimator; "
                f"method={EXACT[method]!r} is"
            )
        elif method == "looCV":
            super()._check_method(method)
        elif method in EXACT.values() and (self._options.shrinkage or not self._options.from_moments):
            raise PyldaError(f"method={method!r} is exact only for a 'moment' or 'mle' fit without shrinkage")

    def _portable(self) -> Self:
        return replace(self, _sample=cast(Sample, None))

    def _per_row(self, newdata: Any, work: Callable[[Any, Columns, RowLabels], T]) -> T | Parts[T]:
        if newdata is not None or not isinstance(self._sample, Stream):
            return super()._per_row(newdata, work)
        fit = self._portable()
        return self._sample.map(
            "A result for each fitted row",
            lambda part: work(replace(fit, _sample=part), part.x, RowLabels(*part.result_rows())),
        )

    def _predict(self, newdata: Any, prior: np.ndarray, cost: np.ndarray | None, dimen: int | None, method: str) -> Any:
        if method == "looCV" and isinstance(self._sample, Stream) and self._held is None:
            return replace(self, _held=self._hold(self._sample))._predict(newdata, prior, cost, dimen, method)
        return super()._predict(newdata, prior, cost, dimen, method)

    def _hold(self, stream: Stream) -> HeldRows:
        fit, (groups, p) = self._portable(), self._model.means.shape
        if fit._closed_form(stream.head) is None:
            raise PyldaError("Leave-one-out with as many variables as rows needs the rows in memory, not in chunks")

        def hold(part: Sample) -> HeldRows:
            closed_form = fit._closed_form(part)
            assert closed_form
            blocks = [closed_form(part.x.block(rows), part.codes[rows]) for rows in row_blocks(len(part.codes), p)]
            return HeldRows.of(part, np.vstack([np.empty((0, groups)), *blocks]), fit._separate)

        return stream.reduce("Leave-one-out", hold, HeldRows.merged)

    def _refit(self, sample: Sample, rows: Iterable[int]) -> np.ndarray:
        if self._held is None or (learner := self._moment_learner()) is None:
            return super()._refit(sample, rows)
        return np.array([self._held.refit(sample.x.block(slice(i, i + 1))[0], sample.codes[i], *learner) for i in rows])

    @cached_property
    def _fitted(self) -> Any:
        if isinstance(self._sample, Stream):
            return self.predict(method="looCV" if self.CV else "plug-in")
        return super()._fitted

    @cached_property
    def grouping(self) -> pd.Series:
        """The fitted rows' true groups."""
        if isinstance(self._sample, Stream):
            found = self._per_row(None, lambda fit, *_: fit.grouping)
            return found.join(lambda groups: groups)
        return super().grouping

    def __getstate__(self) -> dict[str, Any]:
        lazy = isinstance(self._sample, Stream) and self._sample.lazy  # such results hold the caller's frame
        return {name: value for name, value in vars(self).items() if not (lazy and name in ("_fitted", "grouping"))}

    @property
    def call(self) -> str:
        """The call that made the fit, as text."""
        return call_text(self._function, self._sample.formula, self._arguments)

    @cached_property
    def _counts(self) -> np.ndarray:
        return self._moments.counts

    @cached_property
    def means(self) -> pd.DataFrame:
        """The group means."""
        return pd.DataFrame(self._model.means, self._groups.levels, self._blueprint.columns, copy=True)

    def distances(self, newdata: Any = None, squared: bool = False) -> pd.DataFrame:
        """Each row's Mahalanobis distance to each group mean; by default, each fitted row's.

        lda uses the pooled covariance, and qda that of the column's group.

        Examples
        --------
        >>> from pylda import dataset, lda
        >>> lda("Species ~ .", dataset("iris")).distances().head(2).round(2)
           setosa  versicolor  virginica
        0    0.54        9.94      13.85
        1    1.43        9.00      13.01
        """
        squared = read_flag("squared", squared)

        def measure(fit: GaussianFit, x: Columns, rows: RowLabels) -> pd.DataFrame:
            found = map_rows(x, fit._model.squared_distances, len(fit._prior), fit._blueprint.columns)
            return rows.frame(found if squared else np.sqrt(found, out=found), fit._groups.levels)

        found = self._per_row(newdata, measure)
        return found.join(lambda frame: frame) if isinstance(found, Parts) else found

    def group_distances(self, squared: bool = False) -> pd.DataFrame:
        """The Mahalanobis distances between the group means. For qda, under the covariance of the column's group."""
        found = self._model.squared_distances(self._model.means)
        return pd.DataFrame(
            found if read_flag("squared", squared) else np.sqrt(found), self._groups.levels, self._groups.levels
        )

    def _sections(self) -> list[Section]:
        estimates = Section("Prior probabilities of groups:", self.prior), Section("Group means:", self.means)
        return [Section("Call:", self.call), *self._dropped_sections(), *estimates]


def _check_chunked(options: Options, rereadable: bool) -> None:
    if not options.from_moments:
        which = "shrinkage='auto'" if options.shrinkage else f"method={options.method!r}"
        raise PyldaError(f"{which} needs the rows in memory, not in chunks")
    if options.CV and not rereadable:
        raise PyldaError(f"CV=True {READ_AGAIN}")


Fit = TypeVar("Fit", bound=GaussianFit)


def update(fit: Fit, formula: str | None = None, **changed: Any) -> Fit:
    """Refit with a changed formula or changed arguments.

    Parameters
    ----------
    fit : LDA or QDA
    formula : str, optional
        A dot on either side stands for what was there: ``". ~ . - x"`` drops a term.
    **changed
        Any arguments of `lda` or `qda`. The others stay as they were.

    Examples
    --------
    >>> from pylda import dataset, lda
    >>> iris = dataset("iris")
    >>> update(lda("Species ~ .", iris), ". ~ . - Sepal.Length - Sepal.Width", CV=True).call
    'lda(Species ~ Petal.Length + Petal.Width, data = iris, CV = True)'
    """
    if not isinstance(fit, GaussianFit):
        raise PyldaError(f"update needs an lda or qda fit, not {type(fit).__name__}")
    if unknown := changed.keys() - fit._defaults.keys():
        raise TypeError(f"update() got an unexpected keyword argument {min(unknown)!r}")
    previous = asdict(fit._options)
    options = read_options(**{name: changed.get(name, value) for name, value in previous.items()})
    if "seed" not in changed and fit._options.seed is not None:
        options = replace(options, seed=fit._options.seed)
    rows = {name: value for name, value in changed.items() if name not in previous and name != "prior"}
    summarised: tuple[Sample | Stream, Moments] = (fit._sample, fit._moments)
    if formula is not None or rows:
        summarised = summarise_again(fit._sample, formula, rows, fit._separate)
    elif isinstance(fit._sample, Sample):
        fit._verified()
    shown = {name: text for name, text in fit._arguments.items() if name not in changed}
    prior = changed.get("prior", fit._given_prior)
    return fit._fit(*summarised, prior, options, lambda: shown | describe(changed, fit._defaults))
