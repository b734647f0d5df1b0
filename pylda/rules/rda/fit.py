"""Regularised discriminant analysis."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd

from pylda.core.decision import BlockDensities
from pylda.core.model import Model
from pylda.core.moments import Moments
from pylda.data import Blueprint, DataLike, MatrixLike, NewData, Sample
from pylda.data.no_rows import Statistics
from pylda.display import INTERNAL, Section
from pylda.errors import PyldaError, listing
from pylda.fitting.arguments import Prior
from pylda.fitting.call import FitOptions, explains_r_arguments
from pylda.fitting.fit import SampleRule
from pylda.inputs.arguments import read_number
from pylda.methods.method import Method
from pylda.rules.normal.fit import LEAST_SHRINKAGE, ranked_typicality
from pylda.rules.normal.methods import Linear
from pylda.rules.normal.typicality import Ranking, ranking
from pylda.rules.rda.friedman import Friedman
from pylda.rules.rda.model import Regularised
from pylda.rules.rda.search import LAMBDAS, Scope
from pylda.rules.rda.tuner import honest_left_out, require_variation, tuned


@explains_r_arguments
def rda(
    formula: str | MatrixLike | Statistics | None = None,
    data: DataLike | None = None,
    prior: Prior = None,
    *,
    gamma: float | None = None,
    lambda_: float | None = None,
    **options: Unpack[FitOptions],
) -> "RDA":
    """Regularised discriminant analysis: ``rda(formula, data)`` or ``rda(x, grouping)``.

    It takes wide and collinear data, small groups and perfect markers. By leave-one-out, it chooses how far to pool the
    groups' covariances, how far to shrink them, whether to screen the variables and whether to transform skewed ones.
    It calibrates its posteriors. The result owes nothing to the columns' units, the rows' order or chance.

    Parameters
    ----------
    gamma : float, optional
        Shrinkage, from 0 (none) to 1 (a diagonal covariance).
    lambda_ : float, optional
        Pooling, from 0 (a covariance for each group) to 1 (one for all). Given one of the two, `rda` chooses the other.
        Given both, it is Friedman's rule as in klaR: nothing is tuned, and shrinkage is toward a multiple of the
        identity, in the columns' own units.
    CV : bool
        Make `class_` and `posterior` leave-one-out results. No row has a say in the setting by which it is judged.
    select : "auto", "forward", "backward", "stepwise" or int, optional
        ``"auto"`` screens the variables where that pays, as `rda` does by default. The others are as for `lda`.

    The other arguments are those of `lda`.

    Returns
    -------
    RDA

    Examples
    --------
    >>> from pylda import dataset
    >>> fit = rda("Species ~ .", dataset("iris"), CV=True)
    >>> int((fit.class_ != fit.grouping).sum())
    3
    """
    return RDA.learn(Regularising(gamma, lambda_), formula, data, prior=prior, **options)


@dataclass(frozen=True)
class Regularising(Method):
    """The arguments of `rda` that say how to estimate. None leaves a number to the search."""

    gamma: float | None = None
    lambda_: float | None = None

    name = "rda"
    weighted = takes_gaps = plots_scores = True

    def __post_init__(self) -> None:
        for argument, value in ("gamma", self.gamma), ("lambda_", self.lambda_):
            if value is not None:
                read_number(argument, value, 0, 1, "from 0 to 1, or left out")

    @property
    def title(self) -> str:
        return "rda" if self.needs_only_moments else "rda without both gamma and lambda_"

    @property
    def needs_only_moments(self) -> bool:
        return self.gamma is not None and self.lambda_ is not None

    @property
    def tunes(self) -> bool:
        return not self.needs_only_moments

    @property
    def separate(self) -> bool:
        return self.lambda_ != 1

    @property
    def scope(self) -> Scope:
        lambdas = LAMBDAS if self.lambda_ is None else (float(self.lambda_),)
        gamma = None if self.gamma is None else float(self.gamma)
        screening, free = gamma in (None, 1) and 1 in lambdas, gamma is None and self.lambda_ is None
        return Scope(lambdas, gamma, screening=screening, transforming=free)

    def screened(self) -> Self:
        if self.needs_only_moments or not self.scope.screening:
            raise PyldaError(
                "select='auto' is tuned together with gamma and lambda_: leave those out, or select a number"
            )
        return self

    def _friedman(self, moments: Moments) -> Friedman:
        return Friedman(moments.normalised(), float(self.gamma or 0), float(self.lambda_ or 0))

    def fit(self, sample: Sample) -> Model:
        if self.needs_only_moments:
            return self.from_moments(sample.moments(self.separate), sample.levels, sample.blueprint)
        return tuned(sample, self.scope)

    def from_moments(self, moments: Moments, levels: pd.Index, blueprint: Blueprint) -> Regularised:
        require_variation(moments)
        estimates = self._friedman(moments)
        if (singular := estimates.singular()).any():
            which = f"the covariance of {listing(levels[singular])}" if self.separate else "the pooled covariance"
            raise PyldaError(
                f"with gamma={self.gamma:g} and lambda_={self.lambda_:g}, {which} is singular: "
                "leave them out, so that rda chooses them"
            )
        return estimates.model()

    def left_out(self, model: Model, sample: Sample, moments: Moments) -> BlockDensities | None:
        if not self.needs_only_moments:
            return honest_left_out(sample, self.scope)
        if (sample.weights is not None and not sample.frequencies) or moments.total - len(moments.counts) < 2:
            return None
        estimates = self._friedman(moments)
        return lambda x, rows: estimates.left_out(x, sample.codes[rows])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RDA(SampleRule):
    """A fit from `rda`.

    Attributes
    ----------
    gamma, lambda_ : float
    tuning : Tuning or None
    selected, transformed : list
    prior, counts : Series
    means : DataFrame
    lev : list
    N : int
    call : str
    class_, grouping : Series
    posterior : DataFrame
    CV : bool
    """

    model: Regularised = field(metadata=INTERNAL)

    def _amount(self, name: str) -> float:
        return float(getattr(self.model.choice.leading if self.model.choice else self.asked.method, name))

    @property
    def gamma(self) -> float:
        """The shrinkage, as given or as chosen. Of a blend, that of its leading setting."""
        return self._amount("gamma")

    @property
    def lambda_(self) -> float:
        """The pooling, as given or as chosen. Of a blend, that of its leading setting."""
        return self._amount("lambda_")

    @property
    def selected(self) -> list[Any]:
        """The terms on which the posteriors depend; for a fit to a matrix, its columns."""
        if (choice := self.model.choice) is None or choice.width or not all(t.setting.kept for t, _ in choice.parts):
            return super().selected
        # A file from release 0.2 has the columns that screening dropped, with coefficients of 0.
        used = self.blueprint.narrowed(np.flatnonzero(self.model.coefficients.any(axis=0)))
        return used.columns.tolist() if self.formula is None else used.selected

    @property
    def transformed(self) -> list[Any]:
        """The skewed or long-tailed columns that were put on a scale like the logarithm's."""
        return self.blueprint.columns[skewed.columns].tolist() if (skewed := self.model.transformation) else []

    @cached_property
    def _ranking(self) -> Ranking:
        return ranking(self, Linear(shrinkage=max(self.gamma, LEAST_SHRINKAGE)))

    def typicality(self, newdata: NewData | None = None) -> pd.DataFrame:
        """For each row and group, the share of that group's members that lie farther from its mean, when held out."""
        return ranked_typicality(self, newdata, self._ranking)

    def _sections(self) -> list[Section]:
        amounts = Section("Regularisation:", pd.Series({"gamma": self.gamma, "lambda_": self.lambda_}))
        markers = self.blueprint.sources(np.flatnonzero(self.moments.constant))
        notes = {
            "constant within groups, and perhaps the label in disguise": markers,
            "transformed, to be less skewed": self.transformed,
        }
        return [
            Section("Call:", self.call),
            *self.notes_on_data(),
            *(Section("", f"({note}: {listing(names)})") for note, names in notes.items() if names),
            Section("Prior probabilities of groups:", self.prior),
            *(self.closing_sections() or [amounts]),
        ]
