"""What the rules from samples share: the call, the printout, and the normal model behind most of them."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pylda.design import Sample, prepare
from pylda.display import Section
from pylda.errors import PyldaError, listing
from pylda.models import LDA, QDA
from pylda.models.call import Options, given_data
from pylda.models.rule import SampleRule
from pylda.numerics.columns import Columns
from pylda.numerics.decision import LogDensities
from pylda.numerics.linear import Pooled
from pylda.numerics.moments import Moments, group_moments
from pylda.numerics.quadratic import Separate, no_density, triangular_whitening
from pylda.numerics.whitening import collinear_columns

# The defaults of lda and qda, so that these rules accept the same samples.
POOLED_TOL, SEPARATE_TOL = LDA._defaults["tol"], QDA._defaults["tol"]
_AS_LDA = Options(CV=False, method="moment", nu=5, tol=POOLED_TOL, shrinkage=0.0, seed=None)


def read_sample(function: str, formula: Any, data: Any, x: Any, grouping: Any, subset: Any, na_action: Any) -> Sample:
    return prepare(*given_data(function, formula, data, x, grouping), subset=subset, na_action=na_action)


def opening_sections(title: str, rule: SampleRule) -> list[Section]:
    """What the rule is, and the rows that it was learnt from."""
    heading = Section(f"{title}: {' '.join(rule.formula.split())}" if rule.formula else title, "")
    return [heading, *rule._dropped_sections(), Section("Counts:", rule.counts)]


def fit_normals(sample: Sample, separate: bool) -> Any:
    """The pooled or separate model of a user's sample, with the checks and warnings of lda or qda."""
    moments = sample.moments(separate=separate)
    if separate:
        return separate_model(moments, sample.levels, sample.blueprint.columns)
    return LDA._model_fields(moments, sample, moments.counts / moments.total, _AS_LDA)["_model"]


def separate_model(moments: Moments, levels: pd.Index, names: pd.Index, refit: bool = False) -> Separate:
    """Each group's unbiased covariance."""
    whitenings = []
    for k, count in enumerate(moments.counts):
        group = moments.group(k)
        if count == 0:
            whitenings.append(no_density(len(names)))
        elif count > len(names) and (metric := triangular_whitening(group, count - 1, SEPARATE_TOL)):
            whitenings.append(metric)
        else:
            which = listing([levels[k]]) + ", with some rows left out," * refit
            raise PyldaError(f"group {which} has no covariance of its own: {_defect(group, names)}")
    return Separate(moments.counts, moments.means, tuple(whitenings), np.maximum(moments.counts - 1, 1))


def _defect(group: Moments, names: pd.Index) -> str:
    if (count := group.counts[0]) <= len(names):
        return f"it needs {len(names) + 1} rows, one more than there are variables, and has {count}"
    if group.constant.any():
        return f"it is constant in {listing(names[group.constant])}"
    return f"{listing(names[collinear_columns(group, SEPARATE_TOL)])} are collinear in it"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EstimatedRule(SampleRule):
    """A rule that starts from the groups' means and covariances."""

    _model: Pooled | Separate
    _title: str

    @property
    def _separate(self) -> bool:
        return isinstance(self._model, Separate)

    def _estimate(self, moments: Moments) -> Any:
        if self._separate:
            return separate_model(moments, self._groups.levels, self._blueprint.columns, moments.total < self.N)
        return LDA._estimate(moments, None, _AS_LDA, self._sample)

    def _model_of(self, sample: Sample) -> Any:
        """The model for leave-one-out on the fitted sample or a relabelled one; None if it has no closed form."""
        counts, p = self._model.counts, self._model.means.shape[1]
        if self._separate and (small := self._groups.levels[counts < p + 2].tolist()):
            raise PyldaError(f"leave-one-out needs {p + 2} rows in each group, and {listing(small)} has fewer")
        if p >= self.N - len(counts):
            return None
        if sample is self._sample:
            return self._model
        return self._estimate(sample.moments(separate=self._separate))

    @cached_property
    def means(self) -> pd.DataFrame:
        """The group means."""
        return pd.DataFrame(self._model.means, self._groups.levels, self._blueprint.columns, copy=True)

    def _sections(self) -> list[Section]:
        return [*opening_sections(self._title, self), Section("Group means:", self.means)]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MomentRule(EstimatedRule):
    """A rule that needs nothing but the moments, and has no prior."""

    @property
    def _mix(self) -> np.ndarray:
        """How common each group is taken to be, for an overall error rate."""
        return self._model.counts / self.N

    @abstractmethod
    def _from_model(self, model: Any) -> LogDensities:
        """This kind of rule, for any fitted normals."""

    def _moment_learner(self) -> tuple[bool, Callable[[Moments], LogDensities]]:
        return self._separate, lambda moments: self._from_model(self._estimate(moments))

    def _learn(self, x: Columns, codes: np.ndarray) -> LogDensities:
        return self._from_model(self._estimate(group_moments(x, codes, len(self._prior), separate=self._separate)))
