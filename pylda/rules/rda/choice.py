"""What a search tried, and what it chose."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Setting:
    """Pooling (`lambda_`) and shrinkage (`gamma`), on all the columns or on the number `kept` by screening."""

    lambda_: float
    gamma: float
    kept: int | None = None


@dataclass(frozen=True, eq=False)
class Tails:
    """Student's tails: a squared distance D counts as (df + typical) log(df + D).

    `typical` is a member's usual D. It stands where Student's density has the number of variables, which
    shrinkage makes too large, so that near the usual distance the density falls as the normal one does.
    """

    df: float
    typical: float

    def deviances(self, squared_distances: np.ndarray) -> np.ndarray:
        return (self.df + self.typical) * np.log(self.df + squared_distances)


@dataclass(frozen=True, eq=False)
class TriedSetting:
    """A setting with normal or Student's tails, its best weight when alone, and its loss and error rate then."""

    setting: Setting
    tails: Tails | None
    weight: float
    log_loss: float
    error: float


@dataclass(frozen=True, eq=False)
class Choice:
    """The outcome of a search. The log densities are the sum of the `chosen` trials' times `weights`, plus `offsets`.

    The trial that contributes most comes first. `log_loss` and `error` are the blend's, on the rows that chose it,
    and `prior_loss` is the loss of knowing nothing but the groups' shares. `judged` counts those rows.
    """

    trials: tuple[TriedSetting, ...]
    chosen: tuple[int, ...]
    weights: np.ndarray
    offsets: np.ndarray
    log_loss: float
    error: float
    prior_loss: float
    judged: int

    @property
    def parts(self) -> list[tuple[TriedSetting, float]]:
        return [(self.trials[at], weight) for at, weight in zip(self.chosen, self.weights.tolist(), strict=True)]

    @property
    def leading(self) -> Setting:
        return self.trials[self.chosen[0]].setting
