"""The fitted model of `rda`: a linear function for each group, plus weighted terms that are not linear."""

from dataclasses import dataclass

import numpy as np

from pylda.core.model import Model
from pylda.core.whitening import squared_norms
from pylda.rules.rda.choice import Choice, Tails
from pylda.rules.rda.transformation import Transformation


@dataclass(frozen=True, eq=False)
class Covariance:
    """A covariance by its principal `axes` (columns, in the model's coordinates) and their `variances`.

    `rest` is the variance in every direction that those coordinates leave out.
    """

    axes: np.ndarray
    variances: np.ndarray
    rest: float

    @property
    def whitening(self) -> np.ndarray:
        return self.axes / np.sqrt(self.variances)

    def log_det(self, left_out: int) -> float:
        """The log determinant, with `left_out` directions of variance `rest`."""
        return float(np.log(self.variances).sum() + (left_out * np.log(self.rest) if left_out else 0))


@dataclass(frozen=True, eq=False)
class DistanceTerm:
    """Adds -weight D/2 to each group's log density, D being the squared Mahalanobis distance from its mean.

    `covariances` has one for each group, or one for all. With `tails`, D is first put through them.
    """

    weight: float
    covariances: tuple[Covariance, ...]
    tails: Tails | None = None

    def squared_distances(self, u: np.ndarray, means: np.ndarray, outside: np.ndarray | None) -> np.ndarray:
        """Groups by rows, from the rows' and the means' coordinates and each row's squared length `outside` them."""
        if len(self.covariances) == 1:
            whitening = self.covariances[0].whitening
            white = u @ whitening
            found = np.array([squared_norms(white - mean) for mean in means @ whitening])
        else:
            pairs = zip(means, self.covariances, strict=True)
            found = np.array([squared_norms((u - mean) @ own.whitening) for mean, own in pairs])
        if outside is not None:
            found += outside / np.array([[own.rest] for own in self.covariances])
        return found


@dataclass(frozen=True, eq=False)
class Regularised(Model):
    """Log densities of a row x: `coefficients` z + `constants` + the `terms`, where z = (x - centre)/scale.

    If there are `bends`, x stands throughout for the row that they make of it.
    Each x - centre is first limited to plus or minus `reach`, which is infinite for most columns.
    The terms work in the coordinates u = z @ `basis`, or in z itself if there is no basis. The basis has orthonormal
    columns, which span the training rows when those are fewer than the variables. `means` are in the units of x.
    `choice` records the search, if there was one. The densities do not read it.
    """

    means: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    reach: np.ndarray
    coefficients: np.ndarray
    constants: np.ndarray
    basis: np.ndarray | None
    terms: tuple[DistanceTerm, ...]
    choice: Choice | None = None
    bends: Transformation | None = None

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        """Rows by groups, up to a constant in each row."""
        x = self.bends.apply(x) if self.bends else x
        z = np.subtract(x, self.centre, out=x)
        if (self.reach < np.inf).any():
            z.clip(-self.reach, self.reach, out=z)
        z /= self.scale
        found = self.coefficients @ z.T + self.constants[:, None]
        u, means, outside = z, (self.means - self.centre) / self.scale, None
        if self.basis is not None:
            u, means = z @ self.basis, means @ self.basis
            outside = squared_norms(z - u @ self.basis.T)
        for term in self.terms:
            distances = term.squared_distances(u, means, outside)
            found -= term.weight / 2 * (term.tails.deviances(distances) if term.tails else distances)
        return found.T
