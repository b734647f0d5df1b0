"""The rule of kernel density estimates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from pylda.design import Sample
from pylda.display import Section
from pylda.models.arguments import read_number, read_prior
from pylda.numerics.columns import Columns
from pylda.numerics.decision import LogDensities
from pylda.numerics.kernel import Kernel, group_kernels, kernel_densities, kernel_left_out
from pylda.numerics.moments import group_moments
from pylda.rules.estimated import SEPARATE_TOL, EstimatedRule, fit_normals, read_sample


def kernel_rule(
    formula: Any = None,
    data: Any = None,
    bandwidth: float | Literal["scott", "silverman"] | None = None,
    prior: Any = None,
    *,
    x: Any = None,
    grouping: Any = None,
    CV: bool = False,
    subset: Any = None,
    na_action: Literal["omit", "exclude", "fail"] = "omit",
) -> "KernelRule":
    """The Bayes rule for a Gaussian kernel estimate of each group's density.

    Parameters
    ----------
    bandwidth : float, "scott" or "silverman", optional
        A kernel's covariance is its group's times the square of this factor, as in `scipy.stats.gaussian_kde`.
        The default is Scott's: ``n ** (-1 / (p + 4))`` for a group of n rows in p variables.
    formula, data, prior, x, grouping, CV, subset, na_action
        As for `lda`.

    Examples
    --------
    >>> from pylda import dataset
    >>> rule = kernel_rule("Species ~ Petal.Length + Petal.Width", dataset("iris"))
    >>> rule.predict({"Petal.Length": 4.5, "Petal.Width": 1.4}).class_.tolist()
    ['versicolor']
    """
    width: Any = "scott" if bandwidth is None else bandwidth
    if not (isinstance(width, str) and width in ("scott", "silverman")):
        width = read_number("bandwidth", width, 1e-4, 1e4, "a factor from 0.0001 to 10,000, 'scott' or 'silverman'")
    sample = read_sample("kernel_rule", formula, data, x, grouping, subset, na_action)
    model = fit_normals(sample, separate=True)
    if prior is None:
        prior = model.counts / model.counts.sum()
    else:
        prior = read_prior(prior, sample.levels, sample.declared_levels)
    kernels = group_kernels(model, sample.x, sample.codes, width)
    return KernelRule._of(sample, prior, CV, _model=model, _title="Kernel rule", _kernels=kernels)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class KernelRule(EstimatedRule):
    """A rule from `kernel_rule`.

    Attributes
    ----------
    bandwidth, prior, counts, class_, grouping : Series
    means, posterior : DataFrame
    """

    _kernels: tuple[Kernel, ...]

    @property
    def _populations(self) -> tuple[Kernel, ...]:
        return self._kernels

    @cached_property
    def bandwidth(self) -> pd.Series:
        """Each group's factor."""
        return pd.Series([kernel.factor for kernel in self._kernels], self._groups.levels)

    def _log_densities(self, x: np.ndarray) -> np.ndarray:
        return kernel_densities(self._kernels, x)

    def _learn(self, x: Columns, codes: np.ndarray) -> LogDensities:
        model = self._estimate(group_moments(x, codes, len(self._prior), separate=True))
        return partial(kernel_densities, group_kernels(model, x, codes, self._kernels[0].bandwidth))

    def _closed_form(self, sample: Sample) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        kernels = group_kernels(self._model_of(sample), sample.x, sample.codes, self._kernels[0].bandwidth)
        return partial(kernel_left_out, kernels, tol=SEPARATE_TOL)

    def _sections(self) -> list[Section]:
        return [
            *super()._sections(),
            Section("Prior probabilities of groups:", self.prior),
            Section("Bandwidth factors:", self.bandwidth),
        ]
