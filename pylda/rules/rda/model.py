"""The fitted model of `rda`: a linear function for each group, plus weighted terms that are not linear."""

from dataclasses import dataclass, replace

import numpy as np

from pylda.core.gaps import observed_distances
from pylda.core.model import Model, widened
from pylda.core.pooled import withheld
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

    def metric(self, basis: np.ndarray | None) -> Whitening:
        """Its whitening in all the directions, of which its own coordinates are those along `basis`."""
        if basis is None:
            return Whitening(self.whitening, self.log_det(0), self.variances.min())
        axes, outside = basis @ self.axes, self.rest**-0.5
        matrix, log_det = axes * (self.variances**-0.5 - outside), self.log_det(len(axes) - axes.shape[1])
        return Whitening(matrix, log_det, self.rest, axes=axes, rest=np.full(len(axes), outside))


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

    def on_observed(self, z: np.ndarray, means: np.ndarray, basis: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Squared distances and log determinants, rows by groups, on the columns that each row has."""
        pairs = zip(self.covariances, np.split(means, len(self.covariances)), strict=True)
        distances, log_dets = zip(*(observed_distances(own.metric(basis), z, its) for own, its in pairs), strict=True)
        return np.hstack(distances), np.column_stack(log_dets)

    def quadratic(self, means: np.ndarray) -> QuadraticTerm:
        """The term for a scoring form, about the group means in its coordinates."""
        whitenings = tuple(own.metric(None) for own in self.covariances)
        times = len(means) // len(self.covariances)
        normal = QuadraticTerm(
            self.weight, means, whitenings * times, tuple(own.rest for own in self.covariances) * times
        )
        if self.tails is None:
            return normal
        return normal._replace(weight=self.weight * (self.tails.df + self.tails.typical), df=self.tails.df)


@dataclass(frozen=True, eq=False)
class Gathered:
    """What went into a model's linear functions, which only rows with gaps need apart.

    That is the normal `terms` with one covariance, along `basis`; a normal term with independent columns, of this
    `precision`; and the groups' `offsets`.
    """

    terms: tuple[DistanceTerm, ...]
    basis: np.ndarray | None
    precision: np.ndarray
    offsets: np.ndarray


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
    gathered: Gathered | None = None

    def _standardised(self, x: np.ndarray) -> np.ndarray:
        x = self.transformation.apply(x) if self.transformation else x
        z = np.subtract(x, self.centre, out=x)
        if (self.reach < np.inf).any():
            z.clip(-self.reach, self.reach, out=z)
        return np.divide(z, self.scale, out=z)

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        """Rows by groups, up to a constant in each row."""
        z = self._standardised(x)
        found = self.coefficients @ z.T + self.constants[:, None]
        u, means, outside = z, (self.means - self.centre) / self.scale, None
        if self.basis is not None:
            u, means = z @ self.basis, means @ self.basis
            outside = squared_norms(z - u @ self.basis.T)
        for term in self.terms:
            distances = term.squared_distances(u, means, outside)
            found -= term.weight / 2 * (term.tails.deviances(distances) if term.tails else distances)
        return found.T

    def log_densities_with_gaps(self, x: np.ndarray) -> np.ndarray:
        """Each term gives way to its marginal. A member's typical distance falls with the share of the columns seen."""
        gathered, seen = self.gathered or withheld(self), np.isfinite(x).mean(axis=1, keepdims=True)
        z, means = self._standardised(x), (self.means - self.centre) / self.scale
        independent = np.column_stack([np.nan_to_num(z - mean) ** 2 @ gathered.precision for mean in means])
        found = gathered.offsets - independent / 2
        for terms, basis in (gathered.terms, gathered.basis), (self.terms, self.basis):
            for term in terms:
                distances, log_dets = term.on_observed(z, means, basis)
                deviances = term.tails.deviances(distances, seen) if term.tails else distances
                found -= term.weight / 2 * (deviances + log_dets)
        return found

    def on_columns_in_use(self) -> Model:
        """If screening alone decides, the model of the columns that it kept, which asks for no others."""
        if not self.gathered or self.terms or self.gathered.terms or not self.gathered.precision.any():
            return self
        kept = np.flatnonzero(self.gathered.precision)
        by_column = ("means", "centre", "scale", "reach", "coefficients")
        model = replace(
            self,
            **{name: getattr(self, name)[..., kept] for name in by_column},
            transformation=self.transformation.narrowed(kept) if self.transformation else None,
            gathered=replace(self.gathered, precision=self.gathered.precision[kept]),
        )
        return widened(model, kept)

    def saved(self) -> "Regularised":
        return replace(self, gathered=None) if self.gathered and self.gathered.terms else self

    @property
    def gives_rows_away(self) -> bool:
        """A basis spans the rows."""
        return self.basis is not None or (self.gathered is not None and self.gathered.basis is not None)

    def scoring_form(self) -> ScoringForm:
        means, skewed = (self.means - self.centre) / self.scale, self.transformation
        quadratics = tuple(term.quadratic(means if self.basis is None else means @ self.basis) for term in self.terms)
        asinh = (skewed.columns, skewed.origins, skewed.widths) if skewed else None
        slopes = self.coefficients / self.scale
        return ScoringForm(self.centre, slopes, self.constants, quadratics, asinh, self.reach, self.scale, self.basis)

    def tuning(self) -> Tuning | None:
        return self.choice.tuning(len(self.scale)) if self.choice else None

    def tempered(self, factor: float, held_out: tuple[float, float] | None = None) -> "Regularised":
        def scaled(terms: tuple[DistanceTerm, ...]) -> tuple[DistanceTerm, ...]:
            return tuple(replace(term, weight=term.weight * factor) for term in terms)

        own = self.gathered
        return replace(
            self,
            coefficients=self.coefficients * factor,
            constants=self.constants * factor,
            terms=scaled(self.terms),
            choice=self.choice.tempered(factor, held_out) if self.choice else None,
            gathered=Gathered(scaled(own.terms), own.basis, own.precision * factor, own.offsets * factor)
            if own
            else None,
        )
