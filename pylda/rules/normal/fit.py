"""What the fits of lda and qda share: distances, typicality and the start of the printout."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import ClassVar, NoReturn, Self, cast

import numpy as np
import pandas as pd

from pylda.core.columns import Columns
from pylda.core.decision import BlockDensities, LogDensities, map_blocks, of_block
from pylda.core.model import Model, by_marginals, unwrapped
from pylda.core.pooled import Pooled
from pylda.core.separate import Separate
from pylda.data import NewData, RowLabels, Rows, Sample
from pylda.display import INTERNAL, ResultFrame, Section, internal
from pylda.errors import PyldaError, counted, warn
from pylda.fitting.call import FitCall
from pylda.fitting.fit import SampleRule
from pylda.fitting.rule import Estimator, PredictOptions, joined
from pylda.inputs.arguments import read_flag
from pylda.methods.leave_one_out import leave_one_out
from pylda.rules.normal.components import principal_components
from pylda.rules.normal.dependence import review_complete_rows
from pylda.rules.normal.options import NormalMethod
from pylda.rules.normal.typicality import Ranking, observed, ranking, typicality, typicality_left_out

# Each of MASS's approximations, and the estimator that it stands for.
EXACT = {"predictive": "geisser", "debiased": "unbiased"}
# Distances of a tuned fit are shrunk by at least this much, so that every refit has a covariance.
LEAST_SHRINKAGE = 1e-3
# With fewer degrees of freedom than this for each candidate, luck in a selection shows in Hotelling's tail.
_ROWS_PER_CANDIDATE = 5


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GaussianFit(SampleRule):
    """Normal groups fitted to a sample. The `moments` are the ordinary ones, also for a robust fit."""

    model: Pooled | Separate = field(metadata=INTERNAL)

    _kind: ClassVar[str] = "an lda or qda fit"
    _estimators: ClassVar[tuple[Estimator, ...]] = ("plug-in", "predictive", "debiased", "looCV", "geisser", "unbiased")

    @classmethod
    @internal
    def fitted_to(cls, rows: Rows, asked: FitCall, CV: bool = False) -> Self:
        fit = super().fitted_to(rows, asked, CV)
        if rows.origin.gaps and rows.in_memory and not fit.options().shrinkage and fit.model.invertible:
            review_complete_rows(rows.sample("na_action='use'").narrowed(fit.columns), fit.options())
        return fit

    @internal
    def options(self) -> NormalMethod:
        """The arguments that say how the groups were estimated."""
        return cast(NormalMethod, self.asked.method)

    @property
    @internal
    def ordinary(self) -> bool:
        """Whether the estimates have the sampling distribution of independent rows' means and covariances."""
        options, origin = self.options(), self.rows.origin
        if options.shrinkage or options.robust or options.pca or origin.weighting == "weights" or origin.gaps:
            return False
        # Among more candidates than the rows can judge, the selected columns seem to vary less than they do.
        crowded = len(self.rows.blueprint.columns) > self.moments.within_dof
        return origin.by is None and not (self.method.selector is not None and crowded)

    def _check_estimator(self, method: Estimator) -> None:
        if method in EXACT and self.options().pca:
            raise PyldaError(f"method={method!r} does not go with pca")
        if method in EXACT:
            self.require_sizes(f"method={method!r}")
            warn(
                f"method={method!r} gives MASS's numbers, which are not the textbook estimator; "
                f"method={EXACT[method]!r} is"
            )
        elif method in EXACT.values():
            self.require_sizes(f"method={method!r}")
            if not self.ordinary:
                raise PyldaError(
                    f"method={method!r} is exact only for a 'moment' or 'mle' fit without shrinkage or weights, and "
                    "with no pca, gaps, by or wide selection"
                )

    def _could_use_gaps(self) -> bool:
        return True

    def _with_gaps(self, options: PredictOptions) -> LogDensities | None:
        if not options.gaps:
            return None
        if options.method != "plug-in":
            return refuse_gaps
        if self.model.invertible:
            return self.model.log_densities_with_gaps
        # Collinear columns and principal components leave no inverse covariance, so each pattern of gaps is refitted.
        method, moments, levels, blueprint = self.options(), self.moments, self.groups.levels, self.blueprint
        factor = self.model.tempering

        def refit(columns: np.ndarray) -> Model:
            if not method.needs_only_moments:
                raise PyldaError(f"na_action='use' does not go with {method.title} and pca or collinear columns")
            return method.from_moments(moments.narrowed(columns), levels, blueprint.narrowed(columns)).tempered(factor)

        return partial(by_marginals, refit)

    @property
    def components(self) -> np.ndarray | None:
        return principal_components(self.moments, pca) if (pca := self.options().pca) else None

    def notes_on_data(self) -> list[Section]:
        if not self.options().pca:
            return super().notes_on_data()
        count = self.model.rank
        return [*super().notes_on_data(), Section("", f"(fitted to {counted(count, 'principal component')})")]

    @property
    def means(self) -> pd.DataFrame:
        """The group means."""
        return self._by_group(self.model.means)

    def distances(self, newdata: NewData | None = None, squared: bool = False) -> pd.DataFrame:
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
        squared, model = read_flag("squared", squared), self.model
        found = for_each_group(self, newdata, lambda x: observed(model, x)[0] / model.tempering)
        return found if squared else found**0.5

    def group_distances(self, squared: bool = False) -> pd.DataFrame:
        """The Mahalanobis distances between the group means. For qda, under the covariance of the column's group."""
        found, levels = self.model.squared_distances(self.model.means) / self.model.tempering, self.groups.levels
        return ResultFrame(found if read_flag("squared", squared) else np.sqrt(found), levels.view(), levels.view())

    def typicality(self, newdata: NewData | None = None) -> pd.DataFrame:
        """For each row and group, the probability that a new member of the group lies farther from its mean.

        It is uniform for a group's own members: exactly so for an ordinary fit to normal groups, and otherwise by
        ranks among their held-out distances. A case that is low for every group belongs to none, whatever its
        posteriors. Without `newdata`, each fitted row is left out.

        Examples
        --------
        >>> from pylda import dataset, lda
        >>> lda("Species ~ .", dataset("iris")).typicality([[5.0, 3.4, 1.5, 0.2], [4.0, 4.0, 6.0, 0.2]]).round(3)
           setosa  versicolor  virginica
        0   0.998         0.0        0.0
        1   0.000         0.0        0.0
        """
        self.require_sizes("typicality")
        selects, candidates = self.method.selector is not None, len(self.rows.blueprint.columns)
        if not self.ordinary or (selects and candidates * _ROWS_PER_CANDIDATE > self.moments.within_dof):
            return ranked_typicality(self, newdata, self._ranking)
        model, columns, levels, options = self.model, self.columns, self.groups.levels, self.options()
        if self.moments.total - len(levels) < len(self.blueprint.columns):
            raise PyldaError("typicality needs more rows than there are variables and groups together")
        if newdata is not None:
            return for_each_group(self, newdata, partial(typicality, model))
        options.check_left_out(model, levels)
        used = slice(None) if columns is None else columns

        def closed_form(sample: Sample) -> BlockDensities | None:
            if selects:
                return None
            return lambda x, rows: typicality_left_out(model, x[:, used], sample.codes[rows], options.tol)

        left_out = leave_one_out(self.method, self.rows, closed_form, _typicality)

        def work(sample: Sample, labels: RowLabels) -> pd.DataFrame:
            return labels.frame(map_blocks(sample.x, left_out(sample), len(levels), sample.blueprint.columns), levels)

        return joined(self.rows.map("typicality without newdata", work))

    @cached_property
    def _ranking(self) -> Ranking:
        options = self.options()
        if tuning := self.tuning:  # Refits that searched again would each measure on a scale of their own.
            options = replace(options, shrinkage=max(tuning.chosen["gamma"].iloc[0], LEAST_SHRINKAGE))
        return ranking(self, options)

    @internal
    def opening_sections(self) -> list[Section]:
        """The call, the prior and the means, with which R's printout starts."""
        estimates = Section("Prior probabilities of groups:", self.prior), Section("Group means:", self.means)
        return [Section("Call:", self.call), *self.notes_on_data(), *estimates]

    def _sections(self) -> list[Section]:
        return [*self.opening_sections(), *self.closing_sections()]


def refuse_gaps(*_: object) -> NoReturn:
    raise PyldaError("na_action='use' allocates a row with gaps only by method='plug-in', and without dimen")


def for_each_group(fit: SampleRule, newdata: NewData | None, measure: LogDensities) -> pd.DataFrame:
    """A number for each row and group. The `measure` gets rows with gaps too, if the fit allocates those."""
    levels, names = fit.groups.levels, fit.blueprint.columns
    of_rows = of_block(measure, measure if fit.uses_gaps else None)

    def work(x: Columns, labels: RowLabels) -> pd.DataFrame:
        return labels.frame(map_blocks(x, of_rows, len(levels), names), levels)

    return joined(fit.for_rows(newdata, work, fit.uses_gaps))


def ranked_typicality(fit: SampleRule, newdata: NewData | None, ranking: Ranking) -> pd.DataFrame:
    if newdata is None:
        return fit.rows.labels().frame(ranking.of_fitted(), fit.groups.levels)
    return for_each_group(fit, newdata, ranking)


def _typicality(refitted: Model, x: np.ndarray) -> np.ndarray:
    model, columns = unwrapped(refitted)
    if model.populations() is None:  # no column was selected
        return np.full_like(model.log_densities(x), np.nan)
    return typicality(cast(Pooled | Separate, model), x if columns is None else x[:, columns])
