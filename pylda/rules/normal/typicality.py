"""How typical a case is of each group: the probability that a new member lies farther from the group's mean.

For ordinary estimates that is Hotelling's T-squared for a new observation. For any others, a case is ranked among the
held-out distances of the group's own rows, which needs no normal theory.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np

from pylda.core.decision import map_blocks, of_block
from pylda.core.downdating import linear_left_out, quadratic_distances_left_out
from pylda.core.model import Model, unwrapped
from pylda.core.moments import group_rows
from pylda.core.pooled import Pooled
from pylda.core.rank import wholly_constant
from pylda.core.separate import Separate
from pylda.data import Sample
from pylda.errors import PyldaError
from pylda.fitting.fit import SampleRule
from pylda.methods.choosing import Choosing
from pylda.methods.method import Method, fit_model
from pylda.methods.refits import outside_each, refits
from pylda.methods.splits import deal, rows_of
from pylda.selection.selectors import read_selector

# Distances are held out in this many folds, or row by row in a sample of up to this many rows and cells.
_FOLDS, _FEW_ROWS, _FEW_CELLS = 20, 100, 20_000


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
    def of(cls, method: Method, sample: Sample, model: Pooled | Separate) -> "Ranking":
        """From refits of the method that gave the `model`."""
        (n, p), groups = sample.x.shape, len(sample.levels)
        quick = method.needs_only_moments and sample.units is None and not sample.gaps
        folds = rows_of(np.arange(n) if quick and n <= _FEW_ROWS and n * p <= _FEW_CELLS else deal(sample, _FOLDS))
        found, models = np.full((n, groups + 1), np.nan), refits(method, sample, outside_each(method, sample, folds))
        for rows, (refit, _) in zip(folds, models, strict=True):
            found[rows] = _measured(refit, sample.take(rows))
        distances, dimensions = found[:, :-1], found[:, -1:]
        own = distances[np.arange(n), sample.codes] / dimensions[:, 0]
        if np.count_nonzero(own > 0) < 3:
            raise PyldaError("typicality needs rows that can be left out, and this sample has too few")
        weights = np.ones(n) if sample.weights is None else sample.weights
        weights = weights * (sample.counts / np.bincount(sample.codes, weights, groups))[sample.codes]
        scale = float(np.nanmean(own))
        return cls(model, scale, _remoteness(distances / scale, dimensions), sample.codes, weights)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """The typicality of new rows."""
        distances, dimensions = _distances(self.model, x)
        found = _remoteness(distances / self.scale, dimensions)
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


def ranking(fit: SampleRule, method: Method) -> Ranking:
    """The ranking of a fit's rows under a method whose models are normal groups.

    Chosen columns seem to vary less than they do, so each refit chooses as the fit did, or as many as it screened.
    """
    purpose, selector = "This typicality ranks held-out distances, so it", fit.method.selector
    sample = fit.rows.sample(purpose)
    if selector is None and len(fit.blueprint.columns) < np.count_nonzero(~wholly_constant(sample.moments(False))):
        selector = read_selector(len(fit.selected))
    model = cast(Pooled | Separate, fit_model(method, fit.sample(purpose)))
    return Ranking.of(Choosing(method, selector, tempers=False), sample, model)


def _distances(model: Pooled | Separate, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances to each group that the model has, and a column of the dimensions that they are in."""
    distances, gaps = observed(model, x)
    return np.where(model.counts > 0, distances, np.nan), model.rank * (1 - gaps / x.shape[1])


def _measured(refit: Model, held: Sample) -> np.ndarray | float:
    """Those side by side; NaN if the refit failed or chose no column, and for a row that has none of its columns."""
    model, columns = unwrapped(refit)
    if model.populations() is None:
        return np.nan

    def measure(x: np.ndarray) -> np.ndarray:
        return np.hstack(_distances(cast(Pooled | Separate, model), x))

    return map_blocks(held.x.narrowed(columns), of_block(measure, measure), len(held.levels) + 1, ())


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
