"""The group moments of rows with gaps: maximum likelihood under normal groups, by the EM algorithm."""

from dataclasses import replace
from functools import partial

import numpy as np

from pylda.core.blocks import in_parallel, row_blocks
from pylda.core.columns import Columns
from pylda.core.gaps import batches, fill_batch, filled
from pylda.core.moments import Moments, group_moments, group_rows, group_sums, residuals
from pylda.core.whitening import whitening

# The rounds stop when no estimate moves by this share of its standard error.
_SETTLED, _MOST_ROUNDS = 2e-3, 300
# This much variance in every direction gives collinear columns an inverse covariance.
_RIDGE = 1e-9


def expected_moments(
    x: Columns, codes: np.ndarray, groups: int, *, separate: bool, weights: np.ndarray | None, frequencies: bool
) -> Moments:
    """As `group_moments`, but with the sums and the scatter that the complete rows are expected to have.

    With as many columns as degrees of freedom, the likelihood has no maximum. Each gap then takes its group's mean,
    and the scatter is scaled so that each column keeps the variance of its observed values.
    """
    summarise = partial(group_moments, groups=groups, separate=separate, weights=weights, frequencies=frequencies)
    values = x.block()
    if not (missing := np.isnan(values)).any():
        return summarise(x, codes)
    seen = group_sums(1.0 - missing, codes, groups, weights if frequencies else None)  # the cases with each column
    np.copyto(values, _first_fills(values, missing, codes, seen, weights)[codes], where=missing)
    start = summarise(Columns.of(values), codes)
    mass = np.ones(len(codes)) if weights is None else weights * (start.total / start.weights.sum())
    dof = (mass @ ~missing - np.count_nonzero(seen, axis=0)).clip(1)
    inflation = np.sqrt(start.within_dof / dof).clip(1)
    start = replace(start, roots=tuple(root * inflation for root in start.roots), precision=x.precision)
    varies = np.flatnonzero(~start.constant)
    if not 1 < len(varies) < start.within_dof:
        return start

    sd = np.sqrt(start.normalised().sums_of_squares[varies] / start.within_dof)
    z, missing = residuals(values, start.means, codes)[:, varies] / sd, missing[:, varies]
    shifts, scatter, pooled = _rounds(z, missing, codes, mass, np.zeros((groups, len(varies))), None)
    scatters = [scatter]
    if separate:  # The pooled estimates steady each group's own.
        scatters = [0 * scatter] * groups
        for k, own in enumerate(group_rows(codes, groups)):
            if len(own):
                alone = np.zeros(len(own), np.int8)
                shift, scatter, _ = _rounds(z[own], missing[own], alone, mass[own], shifts[[k]], pooled)
                # A column whose values in this group are all the same stays constant, as it is without gaps.
                free = ~(start.group(k).constant & (seen[k] > 1))[varies]
                shifts[k], scatters[k] = shift[0] * free, scatter * np.outer(free, free)
    means, roots = start.means.copy(), np.zeros((len(scatters), len(varies), x.shape[1]))
    means[:, varies] += shifts * sd
    for root, own in zip(roots, scatters, strict=True):
        squares, axes = np.linalg.eigh(own * (start.weights.sum() / start.total))
        root[:, varies] = (axes * np.sqrt(squares * (squares > 1e-14 * squares[-1]))).T * sd * (own.diagonal() > 0)
    return replace(start, means=means, roots=tuple(roots))


def _first_fills(
    values: np.ndarray, missing: np.ndarray, codes: np.ndarray, seen: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Each group's mean of the values that it has; where it has none, that of all the groups.

    The latter also serves where no group has two values, lest the column seem to separate the groups perfectly.
    """
    origin = np.nan_to_num(values[missing.argmin(axis=0), np.arange(values.shape[1])])  # keeps a constant exact
    sums = group_sums(np.where(missing, 0, values - origin), codes, len(seen), weights)
    totals = (seen if weights is None else group_sums(1.0 - missing, codes, len(seen), weights)).clip(1e-300)
    return origin + np.where((seen > 0) & (seen.max(axis=0) > 1), sums / totals, sums.sum(axis=0) / totals.sum(axis=0))


def _rounds(
    z: np.ndarray, missing: np.ndarray, codes: np.ndarray, mass: np.ndarray, means: np.ndarray, guess: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The means, the pooled scatter and the steadied covariance of standardised rows, starting from these `means`.

    The gaps are filled under a covariance that is pulled toward a `guess`, by default `_one_factor` of itself. A column
    that a share s of the N rows have is pulled as if by p^2/(N s^3) further rows. That fades in a large sample. It
    keeps a small one, or a column that is seldom seen, from fitting its own fills.
    """
    (n, p), totals = z.shape, np.bincount(codes, mass, len(means))[:, None]
    total = totals.sum()
    shares = mass @ ~missing / total
    further = p * p / (total * shares**3).clip(1)
    pull, divisor = np.sqrt(np.outer(further, further)), np.sqrt(np.outer(total + further, total + further))
    width = 4 * p + int((p - shares.sum()) ** 2)
    blocks = [(rows, list(batches(missing[rows]))) for rows in row_blocks(n, width, least=p)]
    covariance = np.eye(p) if guess is None else guess

    def expect(block: tuple[slice, list]) -> tuple[np.ndarray, np.ndarray]:
        rows, own = block
        r, weights = (z[rows] - means[codes[rows]]) * ~missing[rows], mass[rows]
        pulls, spread = r @ precision, np.zeros(p * p)
        for batch in own:
            unknown = fill_batch(r, pulls, precision, batch)[0] * weights[batch.rows]
            spread += np.bincount((batch.columns[:, None] * p + batch.columns).ravel(), unknown.ravel(), p * p)
        return group_sums(r, codes[rows], len(means), weights), (r.T * weights) @ r + spread.reshape(p, p)

    for _ in range(_MOST_ROUNDS):
        precision = np.linalg.inv(covariance + _RIDGE * np.eye(p))
        sums, cross = map(sum, zip(*in_parallel(expect, blocks), strict=True))
        drift = sums / totals.clip(1e-300)
        means, scatter, former = means + drift, cross - drift.T @ sums, covariance
        covariance = (scatter + pull * (_one_factor(former, total * shares) if guess is None else guess)) / divisor
        if max(np.abs(drift).max(), np.abs(covariance - former).max()) * np.sqrt(total) < _SETTLED:
            break
    return means, scatter, covariance


def _one_factor(covariance: np.ndarray, cases: np.ndarray) -> np.ndarray:
    """The correlations that the first principal component gives, such as size among measurements of a body.

    A pull toward none at all would swamp the faint directions of shape. Few `cases` weaken a column's loading.
    """
    sd = np.sqrt(covariance.diagonal())
    values, axes = np.linalg.eigh(covariance / sd / sd[:, None])
    loadings = axes[:, -1] * np.sqrt(max(values[-1] - values[:-1].mean(), 0) * cases / (cases + 1))
    return np.outer(loadings, loadings) + np.diag(1 - loadings**2)


def completed(x: Columns, codes: np.ndarray, moments: Moments) -> Columns:
    """The rows with each gap at its expected value, given the row's other values and its own group."""
    values, centres = x.block(), moments.means[codes]
    if x.shape[1] >= moments.within_dof:
        return Columns.of(np.where(np.isnan(values), centres, values))
    return Columns.of(filled(whitening(moments, moments.within_dof, 0, shrinkage=1e-6), values, centres))
