"""Flexible discriminant analysis."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Unpack

import numpy as np
import pandas as pd

from pylda.core.columns import Columns
from pylda.core.decision import BlockDensities, classify, map_blocks, of_block
from pylda.core.moments import Moments
from pylda.core.pooled import Discriminants
from pylda.core.rank import wholly_constant
from pylda.data import DataLike, MatrixLike, NewData, RowLabels, Sample
from pylda.display import INTERNAL, Section
from pylda.errors import PyldaError
from pylda.fitting.arguments import Prior
from pylda.fitting.call import FitOptions, explains_r_arguments
from pylda.fitting.fit import SampleRule
from pylda.fitting.prediction import AxisScores, Prediction
from pylda.fitting.rule import PredictOptions, RowWork, Scorer
from pylda.methods.method import Method
from pylda.rules.flexda.model import Flexible
from pylda.rules.flexda.search import fit_flexible, honest_left_out
from pylda.rules.normal.fit import LEAST_SHRINKAGE, ranked_typicality
from pylda.rules.normal.linear import axis_names
from pylda.rules.normal.methods import Linear
from pylda.rules.normal.typicality import Ranking, ranking


@explains_r_arguments
def flexda(
    formula: str | MatrixLike | None = None,
    data: DataLike | None = None,
    prior: Prior = None,
    **options: Unpack[FitOptions],
) -> "FlexDA":
    """Flexible discriminant analysis: ``flexda(formula, data)`` or ``flexda(x, grouping)``.

    It blends `rda` with additive and local regressions on the columns' ranks, which follow curves, thresholds and
    interactions. There is nothing to set. The result owes nothing to the columns' units, the rows' order or chance.

    Parameters
    ----------
    CV : bool
        Make `class_` and `posterior` leave-one-out results. No row has a say in the settings by which it is judged.

    The other arguments are those of `lda`.

    Returns
    -------
    FlexDA

    Examples
    --------
    >>> from pylda import dataset
    >>> fit = flexda("Species ~ .", dataset("iris"))
    >>> fit.predict(dataset("iris").iloc[[0, 60, 120]]).class_.tolist()
    ['setosa', 'versicolor', 'virginica']
    """
    return FlexDA.learn(Flexing(), formula, data, prior=prior, **options)


@dataclass(frozen=True)
class Flexing(Method):
    """How `flexda` estimates. It has no options."""

    name = "flexda"
    holds_rows = weighted = tunes = takes_gaps = separate = True

    def fit(self, sample: Sample) -> Flexible:
        if np.count_nonzero(sample.counts) < 2 or wholly_constant(sample.moments(True)).all():
            raise PyldaError("flexda needs rows of at least two groups, and a column that varies")
        return fit_flexible(sample)

    def left_out(self, model: Flexible, sample: Sample, moments: Moments) -> BlockDensities:
        return honest_left_out(self, sample)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FlexDA(SampleRule):
    """A fit from `flexda`.

    Attributes
    ----------
    shares : Series
    tuning : Tuning
    prior, counts : Series
    means : DataFrame
    selected, lev : list
    N : int
    call : str
    class_, grouping : Series
    posterior : DataFrame
    CV : bool
    """

    model: Flexible = field(metadata=INTERNAL)

    @property
    def shares(self) -> pd.Series:
        """How much of the rule is ``normal``, ``additive`` and ``local``.

        A part's share is its weight, over the one that it would have alone, times the log loss that it would then save.
        """
        normal, additive, *local = self.model.verdict.shares
        return pd.Series({"normal": normal, "additive": additive, "local": sum(local)})

    def _all_densities(self, options: PredictOptions) -> Callable[[Columns], np.ndarray]:
        work = of_block(self.model.log_densities, self._with_gaps(options))
        return partial(map_blocks, work=work, width=len(self.groups.levels), names=self.blueprint.columns)

    def _scorer(self, options: PredictOptions) -> Scorer:
        densities, axes = self._all_densities(options), self.model.axes
        return lambda x, decision: _scores(axes, densities(x))

    def _predictor(self, options: PredictOptions) -> RowWork[Prediction]:
        """The kernels are slow, so the decision and the scores come from one pass."""
        self._refuse_dimen(options)
        densities, axes = self._all_densities(options), self.model.axes
        names, groups = self.blueprint.columns, self.groups

        def work(x: Columns, labels: RowLabels) -> Prediction:
            found = densities(x)
            decision = classify(x, lambda _, rows: found[rows].copy(), options.prior_and_cost, names)
            return Prediction(decision, groups, labels, _scores(axes, found), not options.gaps)

        return work

    @cached_property
    def _ranking(self) -> Ranking:
        choice = self.model.normal.choice
        shrinkage = max(choice.leading.gamma if choice else 0, LEAST_SHRINKAGE)
        return ranking(self, Linear(shrinkage=shrinkage))

    def typicality(self, newdata: NewData | None = None) -> pd.DataFrame:
        """For each row and group, the share of that group's members that lie farther from its mean, when held out."""
        return ranked_typicality(self, newdata, self._ranking)

    def _sections(self) -> list[Section]:
        verdict = self.model.verdict
        figures = pd.DataFrame([verdict.blended, verdict.alone[0]], ["flexda", "rda"], ["log_loss", "error"])
        caveat = "These rows chose the blend, which flatters it a little. Results under CV=True are held out from that."
        return [
            Section("Call:", self.call),
            *self.notes_on_data(),
            Section("Prior probabilities of groups:", self.prior),
            Section("Shares of the rule:", self.shares.round(2)),
            Section(f"By {verdict.scheme} on {verdict.judged:,} rows:", figures.round(3)),
            Section("", f"{verdict.in_words()}\n{caveat}"),
        ]


def _scores(axes: Discriminants, log_densities: np.ndarray) -> AxisScores:
    return (log_densities - axes.centre) @ axes.scaling[:, : axes.rank], axis_names(axes.rank)
