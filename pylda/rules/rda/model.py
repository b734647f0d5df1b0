"""The fitted model of `rda`: a linear function for each group, plus weighted terms that are not linear."""

from dataclasses import dataclass, replace

import numpy as np

from pylda.core.model import Model
from pylda.core.scoring import QuadraticTerm, ScoringForm
from pylda.core.whitening import Whitening, squared_norms
from pylda.methods.tuning import Tuning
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

    def quadratic(self, means: np.ndarray) -> QuadraticTerm:
        """The term for a scoring form, about the group means in its coordinates."""
        whitenings = tuple(Whitening(own.whitening, own.log_det(0), own.variances.min()) for own in self.covariances)
        times = len(means) // len(self.covariances)
        normal = QuadraticTerm(
            self.weight, means, whitenings * times, tuple(own.rest for own in self.covariances) * times
        )
        if self.tails is None:
            return normal
        return normal._replace(weight=self.weight * (self.tails.df + self.tails.typical), df=self.tails.df)


@dataclass(frozen=True, eq=False)
class Regularised(Model):
    """Log densities of a row x: `coefficients` z + `constants` + the `terms`, where z = (x - centre)/scale.

    If there is a `transformation`, x stands throughout for the transformed row.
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
    transformation: Transformation | None = None

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        """Rows by groups, up to a constant in each row."""
        x = self.transformation.apply(x) if self.transformation else x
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

    def scoring_form(self) -> ScoringForm:
        means, skewed = (self.means - self.centre) / self.scale, self.transformation
        quadratics = tuple(term.quadratic(means if self.basis is None else means @ self.basis) for term in self.terms)
        asinh = (skewed.columns, skewed.origins, skewed.widths) if skewed else None
        slopes = self.coefficients / self.scale
        return ScoringForm(self.centre, slopes, self.constants, quadratics, asinh, self.reach, self.scale, self.basis)

    def tuning(self) -> Tuning | None:
        return self.choice.tuning(len(self.scale)) if self.choice else None

    def tempered(self, factor: float, held_out: tuple[float, float] | None = None) -> "Regularised":
        return replace(
            self,
            coefficients=self.coefficients * factor,
            constants=self.constants * factor,
            terms=tuple(replace(term, weight=term.weight * factor) for term in self.terms),
            choice=self.choice.tempered(factor, held_out) if self.choice else None,
        )
