"""What the fits of lda and qda share: distances, typicality and the start of the printout."""

from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar, cast

import numpy as np
import pandas as pd

from pylda.core.columns import Columns
from pylda.core.decision import BlockDensities, LogDensities, map_blocks, map_rows
from pylda.core.model import Model, unwrapped
from pylda.core.pooled import Pooled
from pylda.core.separate import Separate
from pylda.data import NewData, RowLabels, Sample
from pylda.display import INTERNAL, ResultFrame, Section, internal
from pylda.errors import PyldaError, warn
from pylda.fitting.fit import SampleRule
from pylda.fitting.rule import Estimator, joined
from pylda.inputs.arguments import read_flag
from pylda.methods.leave_one_out import leave_one_out
from pylda.rules.normal.methods import NormalMethod
from pylda.rules.normal.typicality import typicality, typicality_left_out

# Each of MASS's approximations, and the estimator that it stands for.
EXACT = {"predictive": "geisser", "debiased": "unbiased"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GaussianFit(SampleRule):
    """Normal groups fitted to a sample. The `moments` are the ordinary ones, also for a robust fit."""

    model: Pooled | Separate = field(metadata=INTERNAL)

    _kind: ClassVar[str] = "an lda or qda fit"
    _estimators: ClassVar[tuple[Estimator, ...]] = ("plug-in", "predictive", "debiased", "looCV", "geisser", "unbiased")

    @internal
    def options(self) -> NormalMethod:
        """The arguments that say how the groups were estimated."""
        return cast(NormalMethod, self.asked.method)

    def _require_ordinary(self, purpose: str) -> None:
        """Refuse what rests on the sampling distribution of the ordinary mean and covariance."""
        self.require_sizes(purpose)
        if self.options().shrinkage or self.options().robust or self.rows.origin.weighting == "weights":
            raise PyldaError(f"{purpose} is exact only for a 'moment' or 'mle' fit without shrinkage or weights")

    def _check_estimator(self, method: Estimator) -> None:
        if method in EXACT:
            self.require_sizes(f"method={method!r}")
            warn(
                f"method={method!r} gives MASS's numbers, which are not the textbook estimator; "
                f"method={EXACT[method]!r} is"
            )
        elif method in EXACT.values():
            self._require_ordinary(f"method={method!r}")

    @property
    def means(self) -> pd.DataFrame:
        """The group means."""
        return self._by_group(self.model.means)

    def _for_each_group(self, newdata: NewData | None, measure: LogDensities) -> pd.DataFrame:
        levels, names = self.groups.levels, self.blueprint.columns

        def work(x: Columns, labels: RowLabels) -> pd.DataFrame:
            return labels.frame(map_rows(x, measure, len(levels), names), levels)

        return joined(self.for_rows(newdata, work))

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
        measure = self.model.squared_distances
        return self._for_each_group(
            newdata, measure if read_flag("squared", squared) else lambda x: np.sqrt(measure(x))
        )

    def group_distances(self, squared: bool = False) -> pd.DataFrame:
        """The Mahalanobis distances between the group means. For qda, under the covariance of the column's group."""
        found, levels = self.model.squared_distances(self.model.means), self.groups.levels
        return ResultFrame(found if read_flag("squared", squared) else np.sqrt(found), levels.view(), levels.view())

    def typicality(self, newdata: NewData | None = None) -> pd.DataFrame:
        """For each row and group, the probability that a new member of the group lies farther from its mean.

        It is exact for normal groups, and uniform for a group's own members. A case that is low for every group
        belongs to none, whatever its posteriors. Without `newdata`, each fitted row is left out in turn.

        Examples
        --------
        >>> from pylda import dataset, lda
        >>> lda("Species ~ .", dataset("iris")).typicality([[5.0, 3.4, 1.5, 0.2], [4.0, 4.0, 6.0, 0.2]]).round(3)
           setosa  versicolor  virginica
        0   0.998         0.0        0.0
        1   0.000         0.0        0.0
        """
        self._require_ordinary("typicality")
        model, columns, levels, options = self.model, self.columns, self.groups.levels, self.options()
        if self.moments.total - len(levels) < len(self.blueprint.columns):
            raise PyldaError("typicality needs more rows than there are variables and groups together")
        if newdata is not None:
            return self._for_each_group(newdata, partial(typicality, model))
        options.check_left_out(model, levels)
        selects, used = self.method.selector is not None, slice(None) if columns is None else columns

        def closed_form(sample: Sample) -> BlockDensities | None:
            if selects:
                return None
            return lambda x, rows: typicality_left_out(model, x[:, used], sample.codes[rows], options.tol)

        left_out = leave_one_out(self.method, self.rows, closed_form, _typicality)

        def work(sample: Sample, labels: RowLabels) -> pd.DataFrame:
            return labels.frame(map_blocks(sample.x, left_out(sample), len(levels), sample.blueprint.columns), levels)

        return joined(self.rows.map("typicality without newdata", work))

    @internal
    def opening_sections(self) -> list[Section]:
        """The call, the prior and the means, with which R's printout starts."""
        estimates = Section("Prior probabilities of groups:", self.prior), Section("Group means:", self.means)
        return [Section("Call:", self.call), *self.notes_on_data(), *estimates]

    def _sections(self) -> list[Section]:
        return [*self.opening_sections(), *self.closing_sections()]


def _typicality(refitted: Model, x: np.ndarray) -> np.ndarray:
    model, columns = unwrapped(refitted)
    if model.populations() is None:  # no column was selected
        return np.full_like(model.log_densities(x), np.nan)
    return typicality(cast(Pooled | Separate, model), x if columns is None else x[:, columns])
