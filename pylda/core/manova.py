"""Tests of equal group means, from the group moments. Wilks' lambda is carried as its logarithm, lest it underflow."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from pylda.core.moments import Moments
from pylda.core.rank import dimensions, mean_gaps, wholly_constant
from pylda.core.whitening import squared_norms

Numbers: TypeAlias = np.ndarray | float


class FTest(NamedTuple):
    """One F statistic or an array of them, with degrees of freedom."""

    F: Numbers
    df1: Numbers
    df2: Numbers

    @property
    def p_value(self) -> np.ndarray:
        from scipy.special import fdtrc

        return np.asarray(fdtrc(self.df1, self.df2, self.F))[()]

    @property
    def log_p_value(self) -> np.ndarray:
        """Still orders tests whose p-values are too small for a float."""
        from scipy.special import betaln

        p, a, b = self.p_value, self.df2 / 2, self.df1 / 2
        odds = self.F * b / a
        with np.errstate(divide="ignore", invalid="ignore"):
            # Far in the tail, the incomplete beta function is the first term of its continued fraction.
            front = b * np.log(odds) - (a + b) * np.log1p(odds) - np.log(a) - betaln(a, b)
            return np.where(p > 1e-280, np.log(p), front - np.log1p(-(a + b) / (a + 1) / (1 + odds)))


def between_root(moments: Moments) -> np.ndarray:
    """A root of the between-group scatter, with one row for each group."""
    return np.sqrt(moments.weights)[:, None] * mean_gaps(moments)


def total_root(moments: Moments) -> np.ndarray:
    """A root of the total scatter."""
    return np.vstack([moments.root, between_root(moments)])


def effective(moments: Moments) -> Moments:
    """The moments of unweighted cases that would be as precise as these, if they have relative weights.

    A group has Kish's effective size. A pooled scatter has Satterthwaite's degrees of freedom. Neither is whole.
    """
    if moments.squared_weights is None:
        return moments
    scales = moments.weights / moments.squared_weights
    counts = sizes = moments.weights * scales
    if len(moments.roots) == 1:
        expected = (sizes - 1) / scales  # each group's scatter, in units of the covariance
        scales = np.array([expected.sum() / ((expected / scales).sum() or 1)])
        counts = 1 + expected * scales
    roots = tuple(root * scale**0.5 for root, scale in zip(moments.roots, scales, strict=True))
    return Moments(counts, moments.means, roots, sizes, moments.precision).normalised()


def wilks_test(log_wilks: Numbers, p: Numbers, between_dof: Numbers, within_dof: Numbers) -> FTest:
    """Rao's F for Wilks' lambda of `p` variables. It is exact when `p` or `between_dof` is 1 or 2."""
    df1 = p * between_dof
    t = np.where(df1 > 2, np.sqrt(np.abs(df1**2 - 4) / np.maximum(p**2 + between_dof**2 - 5, 1)), 1)
    df2 = (within_dof - (p - between_dof + 1) / 2) * t - (df1 - 2) / 2
    return FTest(np.expm1(-log_wilks / t) * df2 / df1, df1, df2)


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The eigenvalues of W⁻¹B in descending order, for data that span `p` dimensions. NaN if W⁻¹B has none."""

    eigenvalues: np.ndarray
    p: int
    between_dof: int
    within_dof: int

    @property
    def defined(self) -> bool:
        return not np.isnan(self.eigenvalues).any()

    def sequential_tests(self) -> dict[str, Numbers]:
        """For each axis, Bartlett's and Rao's tests that it and all later ones have an eigenvalue of 0."""
        from scipy.special import chdtrc

        log_wilks = -np.cumsum(np.log1p(self.eigenvalues)[::-1])[::-1]
        chisq = -(self.within_dof - (self.p - self.between_dof + 1) / 2) * log_wilks
        earlier = np.arange(len(log_wilks)) if self.defined else log_wilks
        rao = wilks_test(log_wilks, self.p - earlier, self.between_dof - earlier, self.within_dof)
        bartlett = {"wilks": np.exp(log_wilks), "chisq": chisq, "df": rao.df1, "p_value": chdtrc(rao.df1, chisq)}
        return bartlett | rao._asdict() | {"F_p_value": rao.p_value}

    def manova(self) -> tuple[np.ndarray, FTest]:
        """Wilks', Pillai's, Hotelling and Lawley's and Roy's statistics, and their F tests."""
        values, p, q, v = self.eigenvalues, self.p, self.between_dof, self.within_dof
        s, larger = min(p, q), max(p, q)
        log_wilks, pillai, trace, roy = -np.log1p(values).sum(), (values / (1 + values)).sum(), values.sum(), values[0]
        df1, df2 = np.array([[p * q, p * q, larger], [s * (v - p + s), s * (v - p - 1) + 2, v - larger + q]])
        # s less Pillai's trace is summed directly: the subtraction would cancel when groups are far apart.
        ratios = np.array([pillai / (1 / (1 + values)).sum(), trace / s, roy])
        tests = np.column_stack([wilks_test(log_wilks, p, q, v), [ratios * df2 / df1, df1, df2]])
        tests[:, (tests[2] <= 0) | (not self.defined)] = np.nan
        return np.array([np.exp(log_wilks), pillai, trace, roy]), FTest(*tests)


def spectrum(moments: Moments, tol: float) -> Spectrum:
    """The canonical analysis of a sample. Collinear columns count for as many dimensions as they span."""
    q, v = len(moments.counts) - 1, moments.total - len(moments.counts)
    found, p = dimensions(moments, moments.unit * max(v, 1) ** 0.5, max(v, 1), tol), len(moments.unit)
    rank = len(found.variances) - found.perfect
    values, axes = found.variances[:rank], found.axes[:, :rank]
    between = between_root(moments) * moments.unit
    inside = between @ axes
    eigenvalues = np.linalg.svd(inside / np.sqrt(values), compute_uv=False)[:q] ** 2 if rank else np.full(1, np.nan)
    # Means that differ where nothing varies within groups have an infinite eigenvalue, as nearly always if p > N - K.
    outside = squared_norms(between - inside @ axes.T).sum() if p > v else 0
    separating = found.perfect or (moments.constant & ~wholly_constant(moments)).any()
    if separating or outside > tol**2 * (p - rank) * max(1, squared_norms(between).sum()):
        eigenvalues[:] = np.nan
    return Spectrum(eigenvalues, rank, q, v)


def hotelling(squared_distances: np.ndarray, sizes: np.ndarray, p: int, within_dof: int) -> tuple[np.ndarray, FTest]:
    """Hotelling's T² and its F for pairs of groups, from their squared distances and a row of two `sizes` for each."""
    t2, df2 = squared_distances / (1 / sizes).sum(axis=1), within_dof - p + 1
    return t2, FTest(t2 * df2 / (within_dof * p), p, df2)


def unpooled_hotelling(moments: Moments, pairs: np.ndarray) -> tuple[np.ndarray, FTest]:
    """The same without a common covariance, by Krishnamoorthy and Yu's (2004) degrees of freedom.

    The `pairs` are a row of two groups each. Groups with no more cases than columns give NaN.
    """
    n, p, unit = moments.counts, len(moments.unit), moments.unit
    t2, dofs = np.full((2, len(pairs)), np.nan)
    for at, pair in enumerate(pairs):
        if n[pair].min() <= p:
            continue
        roots = [moments.roots[k] * unit / np.sqrt(n[k] * (n[k] - 1.0)) for k in pair]
        axes, lengths, turn = np.linalg.svd(np.vstack(roots), full_matrices=False)
        if lengths[-1] > 1e-10 * lengths[0]:
            # Once their sum is whitened, these are the covariances of the two means.
            parts = [part.T @ part for part in np.split(axes, [len(roots[0])])]
            t2[at] = np.square(turn @ (np.subtract(*moments.means[pair]) * unit) / lengths).sum()
            dofs[at] = p * (p + 1) / ([np.vdot(part, part) + part.trace() ** 2 for part in parts] @ (1 / (n[pair] - 1)))
    return t2, FTest(t2 * (dofs - p + 1) / (dofs * p), p, dofs - p + 1)


def holm(p_values: Numbers) -> np.ndarray:
    """Holm's adjustment of some p-values for their number. Missing ones do not count."""
    order, adjusted = np.argsort(p_values), np.array(p_values)
    later = np.count_nonzero(~np.isnan(adjusted)) - np.arange(len(order))
    adjusted[order] = np.maximum.accumulate(adjusted[order] * later).clip(max=1)
    return adjusted


def structure(root: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    """The correlation of each variable with each score, under the scatter of this root. NaN where one is constant."""
    scores = root @ scaling
    with np.errstate(divide="ignore", invalid="ignore"):
        return root.T @ scores / np.sqrt(np.outer(squared_norms(root.T), squared_norms(scores.T)))
