"""How a rule is estimated: its options, apart from any rows."""

from typing import Any, ClassVar, Protocol

import pandas as pd

from pylda.core.decision import BlockDensities
from pylda.core.model import Model
from pylda.core.moments import Moments
from pylda.data import Blueprint, Sample
from pylda.errors import PyldaError


class Method(Protocol):
    """A way to estimate a `Model`. Subclass it as a frozen dataclass, and write `name` and `fit`.

    Its fields are the options that `update` can change; check them in ``__post_init__``. The rest is optional.
    """

    name: ClassVar[str]  # of the function that users call
    uses_prior: ClassVar[bool] = True  # otherwise the rule favours no group
    holds_rows: ClassVar[bool] = False  # whether its model is made of the rows themselves
    plots_scores: ClassVar[bool] = False  # whether `plot` draws its scores, as a refit to two variables is another rule

    def fit(self, sample: Sample) -> Model:
        """Estimate the model. No column is wholly constant. A group without rows must get no density: -inf."""

    @property
    def title(self) -> str:
        """The heading of the printout."""
        return self.name

    @property
    def weighted(self) -> bool:
        """Whether `fit` reads the sample's weights. If not, frequencies become repeated rows; weights are refused."""
        return self.needs_only_moments

    @property
    def needs_only_moments(self) -> bool:
        """Whether `from_moments` can stand for `fit`. Then chunks and summary statistics work, and folds are quick."""
        return False

    @property
    def tunes(self) -> bool:
        """Whether `fit` searches among settings. It is then judged by a few folds, and not by a refit for each unit."""
        return False

    @property
    def takes_gaps(self) -> bool:
        """Whether it can be fitted to a sample with gaps, and its model can allocate such rows."""
        return False

    @property
    def separate(self) -> bool:
        """Whether it reads each group's scatter, and not just the pooled one."""
        return False

    def needs_rows(self, moments: Moments, irregular: bool, /) -> bool:
        """Whether `from_moments` falls short of `fit`, for a sample that is `irregular` if it has units or gaps."""
        return not self.needs_only_moments

    def from_moments(self, moments: Moments, levels: pd.Index, blueprint: Blueprint) -> Model:
        """`fit`, from the group moments. The names of the groups and the columns are for messages."""
        raise PyldaError(f"{self.title} needs the rows themselves")

    def settled(self, moments: Moments) -> "Method":
        """The method, with those defaults filled in that depend on the whole sample and that refits must keep."""
        return self

    def screened(self) -> "Method":
        """The method with ``select="auto"``."""
        raise PyldaError(f"select='auto' is for rda. For {self.name}, give a number of terms, or 'forward'")

    def plain_normal(self) -> tuple[int, float] | None:
        """For plain lda or qda, whose permutations are batched: the degrees of freedom lost to a mean, and `tol`."""
        return None

    def review(self, model: Any, moments: Moments, levels: pd.Index, blueprint: Blueprint) -> None:
        """Warn of, or refuse, what was found in the user's own sample. Refits are not reviewed."""
        return

    def left_out(self, model: Any, sample: Sample, moments: Moments) -> BlockDensities | None:
        """Leave-one-out log densities in closed form, for blocks of the sample. Rows that get NaN are refitted.

        `model` and `moments` are those of all the fitted rows, of which the sample may be one chunk.
        """
        return None


def fit_model(method: Method, sample: Sample) -> Model:
    """Fit a method, so that none ignores the sample's weights."""
    return method.fit(as_understood(method, sample))


def as_understood(method: Method, sample: Sample) -> Sample:
    """The sample, with its frequencies as repeated rows if the method does not read them."""
    if sample.weights is None or method.weighted:
        return sample
    if not sample.frequencies:
        raise PyldaError(f"{method.title} cannot use weights. For counts of identical cases, use freq")
    return sample.cases()
