"""The models that the search chooses among, and their leave-one-out densities in closed form.

Group k's covariance is (1 - gamma) (W_k + f W)/(its degrees of freedom) + gamma I. Leaving out a row with
residual r takes a multiple of r r' from that, so one decomposition of W_k + f W serves every row and every gamma.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from pylda.core.moments import Moments
from pylda.rules.rda.choice import Setting
from pylda.rules.rda.model import Covariance
from pylda.rules.rda.screening import Screen
from pylda.rules.rda.space import JudgedRows, Scatter, Scatters, Space, between_squares, within_squares

GAMMAS = (0.001, 0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8, 0.95, 1.0)
# A variance under this, where the average is 1, is taken for rounding.
_NO_VARIANCE = 1e-18
# With less shrinkage than this, rounding decides how far a row seems from the rest of a small group.
LEAST_SEPARATE_GAMMA = 1e-7
# With about as many columns as rows and little shrinkage, a few chance directions decide every row that is left out.
# Those rows are then right or wrong together, and prove nothing. A setting needs more such directions than this.
_LEAST_DIRECTIONS = 6
# The groups' decompositions for one lambda_ are kept while they hold no more numbers than this.
_MOST_KEPT = 2**21


def target_scale(moments: Moments, ranges: np.ndarray) -> np.ndarray:
    """The standard deviations of the diagonal covariance to shrink toward.

    A column's variance is half its total variance and half a share of its squared range, which keeps a column that is
    rarely off zero from dominating. Neither uses the groups, so holding them fixed leaks nothing to a row left out.
    One common factor then makes the average variance within groups 1.
    """
    within = within_squares(moments)
    total, varies = within + between_squares(moments), ranges > 0
    squares = np.where(varies, total + ranges**2 * np.median(total[varies] / ranges[varies] ** 2), 1)
    return np.sqrt(squares * max(np.mean((within / squares)[varies]), 1e-12) / moments.within_dof)


class Candidates:
    """Every setting's model of one sample."""

    def __init__(self, space: Space, gamma: float | None = None) -> None:
        """`gamma` is the only shrinkage to try, if there is no choice."""
        self.space, self._gamma = space, gamma
        self._scatters = Scatters(space.roots)
        self.pooled = self._scatters.mixed(0, own=0, pooled=1, ridge=0)
        self._kept: dict[float, list[Scatter]] = {1: [self.pooled]}

    @cached_property
    def screen(self) -> Screen:
        return Screen.of(self.space)

    @cached_property
    def _has_marker(self) -> bool:
        """Whether a column differs between the groups and hardly within them."""
        return not self.space.dof or bool((self.screen.within < 1e-6 * self.screen.between).any())

    def gammas(self, lambda_: float) -> list[float]:
        """The usual values, and smaller ones down to a tenth of the least variance: below that, little changes."""
        if self._gamma is not None:
            return [self._gamma]
        variances = self.pooled.values / self.space.dof
        least = variances[variances > _NO_VARIANCE].min(initial=1)
        decades = np.arange(4, np.ceil(-np.log10(least) - 1e-6) + 2)
        if len(decades) > 6:
            decades = np.append(decades[:3], np.linspace(7, decades[-1], 3).round())
        small = [float(f"1e-{decade:.0f}") for decade in decades[::-1]]
        counts = self.space.moments.counts
        ample = lambda_ == 1 or (counts[counts > 0].min() > 2 * len(variances) and not self.singular(1))
        found = np.array([gamma for gamma in (*small, *GAMMAS) if ample or gamma >= LEAST_SEPARATE_GAMMA])
        if self._has_marker:  # It decides every row, but not by chance.
            return found.tolist()
        return found[self._free_directions(found) > min(_LEAST_DIRECTIONS, self.space.dof / 2)].tolist()

    def _free_directions(self, gammas: np.ndarray) -> np.ndarray:
        """In about how many directions the rows are not fitted exactly (Satterthwaite's degrees of freedom)."""
        variances = self.pooled.values[::-1][: int(self.space.dof), None] / self.space.dof
        unfitted, beyond = gammas / ((1 - gammas) * variances + gammas), self.space.dof - len(variances)
        return (unfitted.sum(axis=0) + beyond) ** 2 / (np.square(unfitted).sum(axis=0) + beyond)

    def singular(self, lambda_: float) -> bool:
        """Whether a covariance with this pooling needs shrinkage to be inverted."""
        scatters = self._decomposed(lambda_)
        return self.space.left_out > 0 or any(own.values[0] <= _NO_VARIANCE * self.space.dof for own in scatters)

    def _shares(self, lambda_: float) -> tuple[float, float]:
        """The weights of W_k and W. In groups of equal size, the pooled covariance then has the share `lambda_`."""
        return (0, 1) if lambda_ == 1 else (1, lambda_ / (1 - lambda_) / np.count_nonzero(self.space.counts))

    def _dof(self, lambda_: float) -> np.ndarray:
        own, pooled = self._shares(lambda_)
        return own * self.space.own_dof + pooled * self.space.dof

    def _decomposed(self, lambda_: float, keep: bool = False) -> Iterator[Scatter]:
        """Each group's mixed scatter in turn, or the pooled one. Very large ones are kept only if asked."""
        if lambda_ in self._kept:
            return iter(self._kept[lambda_])
        ridges = self.gammas(lambda_)[0] * self._dof(lambda_).clip(1)
        found = (self._scatters.mixed(k, *self._shares(lambda_), ridge) for k, ridge in enumerate(ridges))
        if keep or len(ridges) * self.pooled.axes.size <= _MOST_KEPT:
            return iter(self._kept.setdefault(lambda_, list(found)))
        return found

    def covariances(self, setting: Setting) -> tuple[Covariance, ...]:
        """Each group's covariance, or the one that they share."""
        pairs = zip(self._decomposed(setting.lambda_, keep=True), self._dof(setting.lambda_).clip(1), strict=False)
        return tuple(own.covariance((1 - setting.gamma) / dof, setting.gamma) for own, dof in pairs)

    def left_out(self, cases: JudgedRows, settings: Sequence[Setting]) -> tuple[np.ndarray, np.ndarray]:
        """Squared distances and log determinants, each as settings x groups x rows, with each row left out."""
        distances, log_dets = np.zeros((2, len(settings), len(self.space.counts), len(cases.codes)))
        if screened := {at: setting.kept for at, setting in enumerate(settings) if setting.kept}:
            distances[list(screened)] = self.screen.left_out_distances(cases, list(screened.values()))
        u = self.space.coordinates(cases.x)
        for lambda_ in {setting.lambda_ for setting in settings if not setting.kept}:
            found = {at: s.gamma for at, s in enumerate(settings) if s.lambda_ == lambda_ and not s.kept}
            gammas = np.array(list(found.values()))[:, None]
            distances[list(found)], log_dets[list(found)] = self._left_out(u, cases, lambda_, gammas)
        return distances, log_dets

    def _left_out(self, u: np.ndarray, cases: JudgedRows, lambda_: float, gammas: np.ndarray) -> np.ndarray:
        own_share, pooled_share = self._shares(lambda_)
        inflation = cases.inflation(self.space.counts)
        lost = cases.removed * inflation
        scatters, dof = self._decomposed(lambda_), self._dof(lambda_)
        found = np.empty((2, len(gammas), len(dof), len(u)))
        for k in range(len(dof)):
            if k == 0 or lambda_ < 1:
                scatter = next(scatters)
                turned, means = u @ scatter.axes, self.space.means @ scatter.axes
                residuals = turned - means[cases.codes]
            members = cases.codes == k
            for rows, share in (
                (np.flatnonzero(members), own_share + pooled_share),
                (np.flatnonzero(~members), pooled_share),
            ):
                factor = (1 - gammas) / max(dof[k] - share * cases.lost_dof, 1)
                variances = factor * scatter.values + gammas
                gaps = turned[rows] - means[k]
                found[:, :, k, rows] = _downdated(variances, gaps, residuals[rows], factor * share * lost[rows])
            found[0][:, k, members] *= inflation[members] ** 2
        if lambda_ == 1:
            found[1] = 0  # the same for every group
        return found


def _downdated(
    variances: np.ndarray, gaps: np.ndarray, residuals: np.ndarray, lost: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Squared lengths of `gaps`, and log determinants, under diag(variances) - lost r r' (Sherman and Morrison)."""
    precisions = 1 / variances
    distances = precisions @ (gaps * gaps).T
    log_dets = np.log(variances).sum(axis=1, keepdims=True)
    if not lost.any():
        return distances, np.broadcast_to(log_dets, distances.shape)
    remainder = (1 - lost * (precisions @ (residuals * residuals).T)).clip(1e-15)
    return distances + lost * (precisions @ (gaps * residuals).T) ** 2 / remainder, log_dets + np.log(remainder)
