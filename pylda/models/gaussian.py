"""What lda and qda share: fitting from a sample, the common fields, distances, the printout and `update`."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd

from pylda.design import Sample, prepare
from pylda.display import Section
from pylda.errors import PyldaError, warn
from pylda.models.arguments import read_prior
from pylda.models.call import Options, call_text, describe, one_of, read_options
from pylda.models.rule import SampleRule, sample_fields
from pylda.numerics.columns import Columns
from pylda.numerics.decision import LogDensities, map_rows
from pylda.numerics.linear import Pooled
from pylda.numerics.moments import Moments, group_moments
from pylda.numerics.quadratic import Separate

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
        x, data = one_of(("formula", formula), ("x", x)), one_of(("data", data), ("grouping", grouping))
        if x is None:
            raise PyldaError(f"{cls._function} needs a formula, or x and grouping")
        options = read_options(**{name: keywords[name] for name in Options.__dataclass_fields__})
        sample = prepare(x, data, subset=keywords["subset"], na_action=keywords["na_action"])
        given = {"data": data} if isinstance(x, str) else {"x": x, "grouping": data}
        return cls._fit(sample, keywords["prior"], options, given | keywords, {})

    @classmethod
    def _fit(cls, sample: Sample, prior: Any, options: Options, given: dict[str, Any], shown: dict[str, str]) -> Self:
        weights = None if prior is None else read_prior(prior, sample.levels, sample.declared_levels)
        moments = group_moments(sample.x, sample.codes, len(sample.levels), separate=cls._separate)
        if weights is None:
            weights = moments.counts / moments.counts.sum()
        fit = cls(
            **sample_fields(sample),
            **cls._model_fields(moments, sample, weights, options),
            CV=options.CV,
            _prior=weights,
            _moments=moments,
            _options=options,
            _given_prior=copy.copy(prior),
            _arguments=shown | describe(given, cls._defaults),
        )
        if options.CV:
            _ = fit._fitted  # now, so that its warnings and errors belong to this call
        return fit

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
        elif method in EXACT.values() and (self._options.shrinkage or not self._options.from_moments):
            raise PyldaError(f"method={method!r} is exact only for a 'moment' or 'mle' fit without shrinkage")

    @property
    def call(self) -> str:
        """The call that made the fit, as text."""
        return call_text(self._function, self._sample.formula, self._arguments)

    @cached_property
    def counts(self) -> pd.Series:
        """The number of fitted rows in each group."""
        return pd.Series(self._moments.counts, self._groups.levels, copy=True)

    @property
    def N(self) -> int:
        """The number of fitted rows."""
        return int(self._moments.counts.sum())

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
        x, rows = self._rows(newdata)
        found = map_rows(x, self._model.squared_distances, len(self._prior), self._blueprint.columns)
        return rows.frame(found if squared else np.sqrt(found, out=found), self._groups.levels)

    def group_distances(self, squared: bool = False) -> pd.DataFrame:
        """The Mahalanobis distances between the group means. For qda, under the covariance of the column's group."""
        found = self._model.squared_distances(self._model.means)
        return pd.DataFrame(found if squared else np.sqrt(found), self._groups.levels, self._groups.levels)

    def _sections(self) -> list[Section]:
        sections = [Section("Call:", self.call)]
        if dropped := self._sample.dropped:
            sections.append(Section("", f"({dropped} observation{'s' * (dropped > 1)} deleted due to missingness)"))
        return [*sections, Section("Prior probabilities of groups:", self.prior), Section("Group means:", self.means)]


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
    rows = {name: value for name, value in changed.items() if name not in previous and name != "prior"}
    sample = fit._sample.updated(formula, **rows) if formula is not None or rows else fit._verified()
    shown = {name: text for name, text in fit._arguments.items() if name not in changed}
    return fit._fit(sample, changed.get("prior", fit._given_prior), options, changed, shown)
