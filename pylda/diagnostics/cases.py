"""The rows that a check reads, from a matrix or a fit, and their distances for the chi-square plot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pylda.core.columns import Columns
from pylda.core.moments import Moments, group_rows
from pylda.data import Groups, MatrixLike, RowLabels, Rows, Sample
from pylda.diagnostics.mcd import KEPT, Estimate
from pylda.display import Result
from pylda.distances.matrices import read_matrix
from pylda.distances.metrics import sample_whitening
from pylda.errors import PyldaError, counted, listing, warn
from pylda.fitting.fit import SampleRule
from pylda.fitting.rule import fit_if_any


@dataclass(frozen=True, eq=False)
class Cases:
    """Complete rows, with the `labels` of results for them. Without `groups`, every code is 0.

    `moments` are those of all the rows, pooled.
    """

    x: Columns
    codes: np.ndarray
    freq: np.ndarray | None
    groups: Groups | None
    labels: RowLabels
    dropped: int
    moments: Moments

    @classmethod
    def of_rows(cls, function: str, rows: Rows, sample: Sample) -> "Cases":
        if sample.weights is not None and not sample.frequencies:
            raise PyldaError(
                f"{function} cannot use weights, as its p-values count cases. Fit without weights, or with freq"
            )
        labels, dropped = rows.labels(), rows.origin.dropped
        if sample.gaps:
            complete = np.flatnonzero(~np.isnan(sample.x.block()).any(axis=1))
            labels = RowLabels(labels.index, complete if labels.positions is None else labels.positions[complete])
            sample, dropped = replace(sample.take(complete), gaps=False), dropped + len(sample.codes) - len(complete)
        return cls(sample.x, sample.codes, sample.weights, rows.groups, labels, dropped, sample.moments(False))

    def strata(self, function: str, spare: int, pooled: bool = False) -> list["Stratum"]:
        """Each group with its own covariance, or all with a pooled one.

        A covariance needs `spare` more degrees of freedom than dimensions. A group with fewer is left out.
        """
        count = 1 if self.groups is None else len(self.groups.levels)
        if pooled or self.groups is None:
            estimate = Estimate(self.moments, sample_whitening(self.moments))
            found = [Stratum(None, slice(None), self.x, self.codes, self.freq, estimate)]
        else:
            found = [self._group(code, rows) for code, rows in enumerate(group_rows(self.codes, count))]
        usable = [
            stratum for stratum in found if 0 < stratum.estimate.rank <= stratum.estimate.moments.within_dof - spare
        ]
        if not usable:
            cases = max(stratum.estimate.moments.total for stratum in found)
            needed = self.x.shape[1] + spare + (count if pooled else 1)
            where = "" if len(found) == 1 else " in a group"
            raise PyldaError(
                f"{function} needs {needed:,} distinct rows{where} for {counted(self.x.shape[1], 'column')}, "
                f"and has at most {cases:,}. Use fewer columns"
            )
        if self.groups is not None and len(usable) < len(found):
            lacking = self.groups.levels.delete([stratum.group for stratum in usable])
            warn(f"{function} has no result for {listing(lacking)}: too few rows that vary for a covariance")
        return usable

    def _group(self, code: int, rows: np.ndarray) -> "Stratum":
        x, zeros, freq = self.x.take(rows), np.zeros(len(rows), np.int8), None if self.freq is None else self.freq[rows]
        return Stratum(code, rows, x, zeros, freq, Estimate.of(x, zeros, 1, freq))

    def spread(self, strata: list["Stratum"], values: Sequence[np.ndarray]) -> np.ndarray:
        """The strata's values on the index of the result, missing where a row is in none."""
        found = np.full(len(self.labels.index), np.nan)
        for stratum, own in zip(strata, values, strict=True):
            found[self.positions(stratum)] = own
        return found

    def positions(self, stratum: "Stratum") -> np.ndarray | slice:
        """Where a stratum's rows stand in the index of the result."""
        return stratum.rows if self.labels.positions is None else self.labels.positions[stratum.rows]

    def panel(self, stratum: "Stratum", distances: np.ndarray, law: "Law | None" = None) -> "Panel":
        labelled = pd.Series(distances, self.labels.index[self.positions(stratum)], copy=False)
        law = law or Law(stratum.estimate.rank, stratum.estimate.moments.counts)
        return Panel(stratum.group, labelled, law, stratum.freq, self.codes[stratum.rows])


class Stratum(NamedTuple):
    """The `rows` that share a covariance: those of one `group`, or else all."""

    group: int | None
    rows: np.ndarray | slice
    x: Columns
    codes: np.ndarray
    freq: np.ndarray | None
    estimate: Estimate


class Law(NamedTuple):
    """The exact law of normal rows' squared distances in `p` dimensions, under an estimate from groups of `counts`.

    With n rows in its group and v degrees of freedom, a row that is part of the estimate has D² n/((n - 1) v) from
    Beta(p/2, (v - p)/2). One that a `robust` estimate left out has Hotelling's T², as a new row would (Cerioli, 2010).
    """

    p: int
    counts: np.ndarray
    robust: bool = False

    @property
    def dof(self) -> float:
        return self.counts.sum() - np.count_nonzero(self.counts)

    @np.errstate(divide="ignore", invalid="ignore")
    def _scales(self) -> tuple[np.ndarray, np.ndarray]:
        """Each group's factors from D² to the beta and to F. The only row of a group is its mean, and has no beta."""
        n, p, dof = self.counts, self.p, self.dof
        return np.where(n > 1, n / (n - 1) / dof, np.nan), n / (n + 1) * (dof - p + 1) / (dof * p)

    def tails(self, distances: np.ndarray, codes: np.ndarray, outside: np.ndarray) -> np.ndarray:
        """The rows' p-values. Those at the positions `outside` are no part of the estimate."""
        from scipy.special import betainc, fdtrc

        (to_beta, to_f), p, dof = self._scales(), self.p, self.dof
        tails = betainc((dof - p) / 2, p / 2, (1 - distances * to_beta[codes]).clip(0))
        tails[outside] = fdtrc(p, dof - p + 1, distances[outside] * to_f[codes[outside]])
        return tails

    def quantiles(self, levels: np.ndarray | float) -> np.ndarray:
        """The distances below which these shares of the largest group's rows lie."""
        from scipy.special import betaincinv, fdtri

        (to_beta, to_f), p, dof = (scale[self.counts.argmax()] for scale in self._scales()), self.p, self.dof
        inside = betaincinv(p / 2, (dof - p) / 2, levels) / to_beta
        return np.where(self.robust & (levels > KEPT), fdtri(p, dof - p + 1, levels) / to_f, inside)


class Panel(NamedTuple):
    """A stratum's squared `distances`, and their `law` for normal rows."""

    group: int | None
    distances: pd.Series
    law: Law
    freq: np.ndarray | None
    codes: np.ndarray


class ChiSquarePlot(NamedTuple):
    """What `plot` draws. Rows beyond the quantile at `level`, if there is one, are outliers."""

    panels: list[Panel]
    groups: Groups | None
    independent: bool  # otherwise no band is known
    level: float | None = None


def read_cases(function: str, x: MatrixLike | SampleRule) -> Cases:
    if fit := fit_if_any(x, SampleRule):
        return Cases.of_rows(function, fit.rows, fit.sample(function))
    if isinstance(x, Result):
        raise PyldaError(f"{function} needs rows, or a fit that holds them, and a {type(x).__name__} has none")
    matrix = read_matrix(x, "x")
    if (moments := matrix.moments()).constant.all():
        raise PyldaError(f"no column of x varies: {listing(matrix.columns)}")
    rows = matrix.usable()
    labels = RowLabels(matrix.index, None if rows.shape[0] == len(matrix.index) else matrix.complete)
    return Cases(rows, np.zeros(rows.shape[0], np.int8), None, None, labels, len(matrix.index) - rows.shape[0], moments)
