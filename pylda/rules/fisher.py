"""Fisher's rule."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from pylda.design import Sample
from pylda.display import Section
from pylda.numerics.decision import LogDensities
from pylda.numerics.fisher import first_axis, fisher_left_out
from pylda.numerics.linear import Pooled
from pylda.rules.estimated import POOLED_TOL, MomentRule, fit_normals, read_sample


def fisher_rule(
    formula: Any = None,
    data: Any = None,
    *,
    x: Any = None,
    grouping: Any = None,
    CV: bool = False,
    subset: Any = None,
    na_action: Literal["omit", "exclude", "fail"] = "omit",
) -> "FisherRule":
    """Allocate a case to the group whose mean is nearest on the first linear discriminant.

    The rule has no prior. With two groups it is `lda` with equal priors.

    Parameters
    ----------
    formula, data, x, grouping, CV, subset, na_action
        As for `lda`.

    Examples
    --------
    >>> from pylda import dataset
    >>> rule = fisher_rule("Species ~ .", dataset("iris"))
    >>> int((rule.class_ != rule.grouping).sum())
    2
    """
    sample = read_sample("fisher_rule", formula, data, x, grouping, subset, na_action)
    return FisherRule._of(sample, None, CV, _model=fit_normals(sample, separate=False), _title="Fisher's rule")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FisherRule(MomentRule):
    """A rule from `fisher_rule`.

    Attributes
    ----------
    scaling, centroids, counts, class_, grouping : Series
    means, posterior : DataFrame
    """

    _model: Pooled

    @cached_property
    def _linear(self) -> Pooled:
        return first_axis(self._model, POOLED_TOL)

    def _log_densities(self, x: np.ndarray) -> np.ndarray:
        return self._linear.log_densities(x)

    def _from_model(self, model: Pooled) -> LogDensities:
        return first_axis(model, POOLED_TOL).log_densities

    def _closed_form(self, sample: Sample) -> Callable[[np.ndarray, np.ndarray], np.ndarray] | None:
        model = self._model_of(sample)
        return model and partial(fisher_left_out, model, tol=POOLED_TOL)

    @cached_property
    def scaling(self) -> pd.Series:
        """The coefficients of the first discriminant: lda's LD1."""
        return pd.Series(self._linear.whitening.matrix[:, 0], self._blueprint.columns, name="LD1", copy=True)

    @cached_property
    def centroids(self) -> pd.Series:
        """Each group's mean score, ``means @ scaling``. A case x goes to the one nearest to ``x @ scaling``."""
        return pd.Series(self._model.means @ self._linear.whitening.matrix[:, 0], self._groups.levels, name="LD1")

    def _sections(self) -> list[Section]:
        return [
            *super()._sections(),
            Section("Coefficients of the first discriminant:", self.scaling),
            Section("Mean scores:", self.centroids),
        ]
