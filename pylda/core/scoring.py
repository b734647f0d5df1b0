"""A model's log densities as plain arithmetic, for whatever scores rows without the model: SQL, or `coef_`."""

from typing import NamedTuple

import numpy as np

from pylda.core.whitening import Whitening


class QuadraticTerm(NamedTuple):
    """Adds -weight D/2 to the log density of group k, where D = |whitenings[k].apply(u - means[k])|^2.

    With a `ScoringForm.basis`, D also has the squared length outside it, divided by ``outside_variances[k]``.
    With a finite `df` the tails are Student's, and log(df + D) stands in place of D.
    """

    weight: float
    means: np.ndarray
    whitenings: tuple[Whitening, ...]
    outside_variances: tuple[float, ...] = ()
    df: float = np.inf


class ScoringForm(NamedTuple):
    """Group k's log density at x is ``coefficients[k] @ z + constants[k]`` + the `quadratics` + a shared term.

    Here z = x - centre, after two optional steps. `asinh` has some columns' positions, origins and widths, and each of
    those is first replaced by asinh((x - origin)/width). Then z is limited to plus or minus `reach`.

    The quadratics are in u = z/scale, or in u = (z/scale) @ basis if there is a basis, whose columns are orthonormal.
    """

    centre: np.ndarray
    coefficients: np.ndarray
    constants: np.ndarray
    quadratics: tuple[QuadraticTerm, ...] = ()
    asinh: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None
    reach: np.ndarray | float = np.inf
    scale: np.ndarray | float = 1.0
    basis: np.ndarray | None = None

    @property
    def linear(self) -> bool:
        """Whether the coefficients and constants alone give the log densities, however far out a row lies."""
        return not self.quadratics and self.asinh is None and bool(np.isinf(self.reach).all())
