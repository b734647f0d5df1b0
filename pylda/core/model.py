"""What a rule estimates, apart from its rows, its labels and its printout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from pylda.core.moments import group_rows
from pylda.core.populations import Population
from pylda.core.scoring import ScoringForm
from pylda.errors import PyldaError

if TYPE_CHECKING:
    from pylda.core.pooled import Discriminants, Pooled


class Model(Protocol):
    """A rule's estimates. Subclass it as a frozen dataclass, and write `log_densities`.

    The rest is optional: each member declares something more that the model can do, and None says that it cannot.
    """

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        """A new rows x groups array: each group's log density, up to a constant in each row.

        The rows are finite, and may be overwritten. Blocks of them can arrive on several threads at once.
        """

    def populations(self) -> Sequence[Population] | None:
        """Each group's distribution. It gives plug-in error rates, and the curves in plots."""
        return None

    def linear_form(self) -> "Pooled | None":
        """Normal groups with one covariance that allocate as this model does. They give exact error rates."""
        return None

    def landmarks(self) -> np.ndarray | None:
        """For one variable: values so close together that the allocation changes at most once between two."""
        populations = self.populations()
        return None if populations is None else np.concatenate([each.landmarks() for each in populations])

    def marginal(self, columns: np.ndarray) -> "Model | None":
        """The model of only the columns at these positions. With it, rows with gaps can be allocated."""
        return None

    def log_densities_with_gaps(self, x: np.ndarray) -> np.ndarray:
        """`log_densities` of rows that have NaN, each on the columns that it has; by default from `marginal`."""
        return by_marginals(self.marginal, x)

    def scoring_form(self) -> ScoringForm | None:
        """The log densities as plain arithmetic. It gives `scoring_sql`, and an estimator's coefficients."""
        return None

    def canonical(self) -> "tuple[Discriminants, np.ndarray] | None":
        """Axes of the log densities, and the fitted rows' held-out log densities. `plot` then draws held-out scores."""
        return None

    def tuning(self) -> Any:
        """The search that chose this model's settings, as a `Tuning`."""
        return None

    def tempered(self, factor: float, held_out: tuple[float, float] | None = None) -> "Model | None":
        """The same kind of model, with `factor` times these log densities.

        `held_out` is the log loss and the error rate that it then has, for a model that reports its own.
        """
        return None

    def saved(self) -> "Model":
        """The model less whatever prediction does not need, for a file that must not hold its covariance."""
        return self

    @property
    def gives_rows_away(self) -> bool:
        """Whether a fitted row could be worked out from its fields."""
        return False


def by_marginals(marginal: Callable[[np.ndarray], Model | None], x: np.ndarray) -> np.ndarray:
    """Log densities of rows with gaps, by a model for each pattern of them."""
    patterns, which = np.unique(np.isnan(x), axis=0, return_inverse=True)
    members, found = group_rows(which.ravel(), len(patterns)), []
    for pattern, rows in zip(patterns, members, strict=True):
        columns = np.flatnonzero(~pattern)
        if (model := marginal(columns)) is None:
            raise PyldaError(
                "This rule cannot allocate a row with gaps: na_action='use' is for lda, qda, rda and flexda"
            )
        found.append(model.log_densities(x[np.ix_(rows, columns)]))
    return np.vstack(found)[np.concatenate(members).argsort()]


@dataclass(frozen=True, eq=False)
class Narrowed(Model):
    """A model of some of the columns, which takes rows with all of them."""

    model: Model
    columns: np.ndarray

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        return self.model.log_densities(x[:, self.columns])

    def log_densities_with_gaps(self, x: np.ndarray) -> np.ndarray:
        return self.model.log_densities_with_gaps(x[:, self.columns])

    def tuning(self) -> Any:
        return self.model.tuning()

    def tempered(self, factor: float, held_out: tuple[float, float] | None = None) -> Model | None:
        model = self.model.tempered(factor, held_out)
        return model and Narrowed(model, self.columns)


def widened(model: Model, columns: np.ndarray | None) -> Model:
    """A model that was fitted to `columns`, made to take whole rows. None stands for all the columns."""
    if columns is None:
        return model
    return Narrowed(model.model, columns[model.columns]) if isinstance(model, Narrowed) else Narrowed(model, columns)


def unwrapped(model: Model) -> tuple[Model, np.ndarray | None]:
    """The inverse of `widened`."""
    return (model.model, model.columns) if isinstance(model, Narrowed) else (model, None)


@dataclass(frozen=True, eq=False)
class Uninformed(Model):
    """The model of no columns, under which the prior decides."""

    counts: np.ndarray

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        return np.tile(np.where(self.counts > 0, 0, -np.inf), (len(x), 1))

    log_densities_with_gaps = log_densities
