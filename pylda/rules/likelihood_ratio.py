"""The likelihood ratio rule."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from pylda.design import Sample
from pylda.errors import check_choice
from pylda.numerics.decision import LogDensities
from pylda.numerics.likelihood_ratio import pooled_left_out, pooled_likelihoods, separate_left_out, separate_likelihoods
from pylda.numerics.linear import Pooled
from pylda.rules.estimated import POOLED_TOL, SEPARATE_TOL, MomentRule, fit_normals, read_sample


def lr_rule(
    formula: Any = None,
    data: Any = None,
    covariance: Literal["pooled", "separate"] = "pooled",
    *,
    x: Any = None,
    grouping: Any = None,
    CV: bool = False,
    subset: Any = None,
    na_action: Literal["omit", "exclude", "fail"] = "omit",
) -> "LikelihoodRatioRule":
    """Add a case to each normal group in turn, re-estimate, and choose the group that gives the highest likelihood.

    The rule has no prior. Its `posterior` is those likelihoods, scaled to sum to one.

    Parameters
    ----------
    covariance : {"pooled", "separate"}
        One covariance for all groups, as in `lda`, or one for each, as in `qda`.
    formula, data, x, grouping, CV, subset, na_action
        As for `lda`.

    Examples
    --------
    The mean of a small group is uncertain, so that group claims more than its half of the gap:

    >>> rule = lr_rule("g ~ x", {"x": [-1, 1, 3, 4, 5, 3, 4, 5], "g": list("aabbbbbb")})
    >>> rule.regions().round(2).head(2)
       lower  upper group
    0   -inf   2.13     a
    1   2.13  33.87     b
    """
    check_choice("covariance", covariance, ("pooled", "separate"))
    sample = read_sample("lr_rule", formula, data, x, grouping, subset, na_action)
    model = fit_normals(sample, separate=covariance == "separate")
    title = f"Likelihood ratio rule, {covariance} covariance"
    return LikelihoodRatioRule._of(sample, None, CV, _model=model, _title=title, covariance=covariance)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LikelihoodRatioRule(MomentRule):
    """A rule from `lr_rule`.

    Attributes
    ----------
    covariance : str
    counts, class_, grouping : Series
    means, posterior : DataFrame
    """

    covariance: str

    @property
    def _linear(self) -> Pooled | None:
        """With one covariance and equal sizes, the likelihoods rank the groups as lda's scores do."""
        return self._model if isinstance(self._model, Pooled) and not np.ptp(self._model.counts) else None

    def _log_densities(self, x: np.ndarray) -> np.ndarray:
        return self._from_model(self._model)(x)

    def _from_model(self, model: Any) -> LogDensities:
        return partial(separate_likelihoods if self._separate else pooled_likelihoods, model)

    def _closed_form(self, sample: Sample) -> Callable[[np.ndarray, np.ndarray], np.ndarray] | None:
        model = self._model_of(sample)
        if self._separate:
            return partial(separate_left_out, model, tol=SEPARATE_TOL)
        return model and partial(pooled_left_out, model, tol=POOLED_TOL)
