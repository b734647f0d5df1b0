"""The rule of kernel density estimates."""

from dataclasses import dataclass, field
from typing import Literal, Unpack

import numpy as np
import pandas as pd

from pylda.core.decision import BlockDensities
from pylda.core.moments import Moments
from pylda.data import DataLike, MatrixLike, Sample
from pylda.data.no_rows import Statistics
from pylda.display import INTERNAL, Section
from pylda.fitting.arguments import Prior
from pylda.fitting.call import FitOptions, explains_r_arguments
from pylda.fitting.fit import SampleRule
from pylda.inputs.arguments import read_number
from pylda.methods.judged_rows import FOLDS
from pylda.methods.method import Method
from pylda.methods.splits import inner_folds
from pylda.rules.kernel.bandwidth import choose_bandwidth
from pylda.rules.kernel.model import Kernels
from pylda.rules.normal.methods import SEPARATE_TOL, Quadratic


@explains_r_arguments
def kernel_rule(
    formula: str | MatrixLike | Statistics | None = None,
    data: DataLike | None = None,
    bandwidth: float | Literal["scott", "silverman"] | None = None,
    prior: Prior = None,
    **options: Unpack[FitOptions],
) -> "KernelRule":
    """The Bayes rule for a Gaussian kernel estimate of each group's density.

    Parameters
    ----------
    bandwidth : float, "scott" or "silverman", optional
        A kernel's covariance is its group's times the square of this factor, as in `scipy.stats.gaussian_kde`.
        Scott's is ``n ** (-1 / (p + 4))`` for a group of n rows in p variables. By default the rule chooses a multiple
        of that by held-out log loss, and calibrates its posteriors.
    formula, data, prior, x, grouping, CV, subset, na_action, freq, by, select
        As for `lda`.

    Examples
    --------
    >>> from pylda import dataset
    >>> rule = kernel_rule("Species ~ Petal.Length + Petal.Width", dataset("iris"))
    >>> rule.predict({"Petal.Length": 4.5, "Petal.Width": 1.4}).class_.tolist()
    ['versicolor']
    """
    return KernelRule.learn(KernelDensity(bandwidth), formula, data, prior=prior, **options)


@dataclass(frozen=True)
class KernelDensity(Method):
    """Gaussian kernels, shaped by each group's covariance."""

    bandwidth: float | Literal["scott", "silverman"] | None = None

    name = "kernel_rule"
    title = "Kernel rule"
    holds_rows = separate = True

    def __post_init__(self) -> None:
        if not self.tunes and not (isinstance(self.bandwidth, str) and self.bandwidth in ("scott", "silverman")):
            read_number(
                "bandwidth", self.bandwidth, 1e-4, 1e4, "a factor from 0.0001 to 10,000, 'scott' or 'silverman'"
            )

    @property
    def tunes(self) -> bool:
        return self.bandwidth is None

    def fit(self, sample: Sample) -> Kernels:
        model = Kernels.of(Quadratic().fit(sample), sample.x, sample.codes, self.bandwidth or "scott")
        return model.under(choose_bandwidth(KernelDensity("scott"), sample)) if self.tunes else model

    def left_out(self, model: Kernels, sample: Sample, moments: Moments) -> BlockDensities:
        Quadratic().check_left_out(model.normals, sample.levels)
        if not self.tunes:
            return lambda x, rows: model.left_out(x, sample.codes[rows], SEPARATE_TOL)
        # A row has no say in its own bandwidth: that is chosen without the row's fold.
        (fold, rests), found = inner_folds(sample, FOLDS), np.empty((len(sample.codes), len(sample.levels)))
        for number, others in enumerate(rests):
            at, own = np.flatnonzero(fold == number), model.under(choose_bandwidth(KernelDensity("scott"), others))
            found[at] = own.left_out(sample.x.block(at), sample.codes[at], SEPARATE_TOL)
        return lambda _, rows: found[rows].copy()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class KernelRule(SampleRule):
    """A rule from `kernel_rule`.

    Attributes
    ----------
    bandwidth, prior, counts, class_, grouping : Series
    means, posterior : DataFrame
    tuning : Tuning or None
    """

    model: Kernels = field(metadata=INTERNAL)

    @property
    def bandwidth(self) -> pd.Series:
        """Each group's factor."""
        return pd.Series([kernel.factor for kernel in self.model.kernels], self.groups.levels.view(), dtype=float)

    def _estimate_sections(self) -> list[Section]:
        return [*super()._estimate_sections(), Section("Bandwidth factors:", self.bandwidth)]
