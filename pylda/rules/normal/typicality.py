"""How typical a case is of each group: the probability that a new member lies farther from the group's mean.

For ordinary estimates that is Hotelling's T-squared for a new observation. For any others, a case is ranked among the
held-out distances of the group's own rows, which needs no normal theory.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pylda.core.decision import map_blocks
from pylda.core.downdating import linear_left_out, quadratic_distances_left_out
from pylda.core.moments import group_rows
from pylda.core.pooled import Pooled
from pylda.core.separate import Separate
from pylda.data import Sample
from pylda.errors import PyldaError
from pylda.methods.method import Method, fit_model
from pylda.methods.refits import outside_each, refits
from pylda.methods.splits import deal, rows_of

# Distances are held out in this many folds, or row by row in a sample of up to this many rows.
_FOLDS, _FEW_ROWS = 20, 100


def _beyond(distance: np.ndarray, n: np.ndarray, dof: np.ndarray | int, p: np.ndarray | int) -> np.ndarray:
    """The tail beyond a squared `distance` from the mean of `n`, in units of a scatter of `dof` degrees of freedom."""
    from scipy.special import fdtrc

    return fdtrc(p, dof - p + 1, distance * (n / (n + 1) * (dof - p + 1) / p))


def observed(model: Pooled | Separate, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances on the values that each row has, and a column of how many it lacks."""
    gaps = np.isnan(x).sum(axis=1, keepdims=True)
    return model.observed_distances(x) if gaps.any() else model.squared_distances(x), gaps


def typicality(model: Pooled | Separate, x: np.ndarray) -> np.ndarray:
    """The exact probability for each row and group; 0 for a group without rows."""
    n, (distances, gaps) = model.counts, observed(model, x)
    if pooled := model.linear_form():
        found = _beyond(distances / model.dof, n, n.sum() - np.count_nonzero(n), pooled.whitening.rank - gaps)
    else:
        found = _beyond(distances / model.dof, n, n - 1, x.shape[1] - gaps)
    return np.where(n > 0, found, 0)


def typicality_left_out(model: Pooled | Separate, x: np.ndarray, codes: np.ndarray, tol: float) -> np.ndarray:
    """The same for fitted rows, each left out. NaN marks rows that need a refit."""
    own = codes[:, None] == np.arange(len(model.counts))
    n = model.counts - own
    if isinstance(model, Separate):
        return _beyond(quadratic_distances_left_out(model, x, codes, tol)[0] / (model.dof - own), n, n - 1, x.shape[1])
    leverage = model.squared_distances(x)[own] / model.dof * (n[own] + 1) / np.maximum(n[own], 1)
    distances = linear_left_out(model, x, codes, tol) * (-2 / (model.dof - 1))
    distances[leverage > 1 - 1e-6] = np.nan  # without such a row there is a dimension fewer
    return _beyond(distances.clip(0), n, model.counts.sum() - len(model.counts) - 1, model.whitening.rank)


@dataclass(frozen=True, eq=False)
class Ranking:
    """A normal `model`, and the `held_out` remoteness of the fitted rows from each group, with their codes and weights.

    Remoteness is Wilson and Hilferty's normal score of a squared distance, which is about `scale` times chi-square. So
    rows with different numbers of gaps can be compared.
    """

    model: Pooled | Separate
    scale: float
    held_out: np.ndarray
    codes: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, method: Method, sample: Sample) -> "Ranking":
        """From refits of a method whose models are normal groups."""
        (n, p), groups = sample.x.shape, len(sample.levels)
        by_row = n <= _FEW_ROWS and sample.units is None and method.needs_only_moments and not sample.gaps
        folds = rows_of(np.arange(n) if by_row else deal(sample, _FOLDS))
        found = np.full((n, groups + 1), np.nan)
        for rows, (model, error) in zip(
            folds, refits(method, sample, outside_each(method, sample, folds)), strict=True
        ):
            if not error:
                found[rows] = _measured(model, sample.take(rows))
        distances, counts = found[:, :-1], np.where(found[:, -1:] < p, p - found[:, -1:], np.nan)
        own = distances[np.arange(n), sample.codes] / counts[:, 0]
        if np.count_nonzero(own > 0) < 3:
            raise PyldaError("typicality needs rows that can be left out, and this sample has too few")
        weights = np.ones(n) if sample.weights is None else sample.weights
        weights = weights * (sample.counts / np.bincount(sample.codes, weights, groups))[sample.codes]
        scale, model = float(np.nanmean(own)), fit_model(method, sample)
        return cls(model, scale, _remoteness(distances / scale, counts), sample.codes, weights)  # type: ignore[arg-type]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """The typicality of new rows."""
        distances, gaps = observed(self.model, x)
        found = _remoteness(distances / self.scale, x.shape[1] - gaps)
        return np.column_stack([_tail(found[:, k], *self._members(k)) for k in range(found.shape[1])])

    def of_fitted(self) -> np.ndarray:
        """The typicality of the fitted rows. Each group's farthest row is ranked among the others alone."""
        groups = self.held_out.shape[1]
        found = np.column_stack([_tail(self.held_out[:, k], *self._members(k)) for k in range(groups)])
        for k, rows in enumerate(group_rows(self.codes, groups)):
            members, weights = self._members(k)
            if len(members) > 3 and len(last := rows[self.held_out[rows, k] == members[-1]]):
                found[last, k] = _tail(members[-1:], members[:-1], weights[:-1])
        return found

    def _members(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The remoteness of group k's rows, in order, and their weights. A group of under three borrows all rows'."""
        own = self.held_out[np.arange(len(self.codes)), self.codes]
        rows = np.flatnonzero(np.isfinite(own) & (self.codes == k))
        rows = rows if len(rows) > 2 else np.flatnonzero(np.isfinite(own))
        rows = rows[own[rows].argsort()]
        return own[rows], self.weights[rows]


def _measured(model: Any, held: Sample) -> np.ndarray:
    """Some rows' squared distances to each group that the model has, and last their numbers of gaps."""
    absent = np.append(np.where(model.counts > 0, 0, np.nan), 0)
    return map_blocks(held.x, lambda x, _: np.hstack(observed(model, x)), len(absent), ()) + absent


def _remoteness(distances: np.ndarray, dof: np.ndarray) -> np.ndarray:
    variance = 2 / (9 * dof)
    return (np.cbrt(distances / dof) - 1 + variance) / np.sqrt(variance)


def _tail(values: np.ndarray, members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The chance that a new member exceeds each value. Beyond the last member, a fitted Student's tail carries on."""
    from scipy.special import stdtr

    total = weights.sum()
    shares = (total - weights.cumsum() + (weights + 1) / 2) / (total + 1)
    centre = weights @ members / total
    spread = np.sqrt(weights @ (members - centre) ** 2 / total * (len(members) + 1) / (len(members) - 1)) + 1e-12
    found = np.interp(values, np.append(members[0] - spread, members), np.append(1, shares))
    far = values > members[-1]
    tails = stdtr(len(members) - 1, (centre - np.append(values[far], members[-1])) / spread)
    found[far] *= tails[:-1] / max(tails[-1], 1e-300)
    return found
