"""What a search tried, and what it chose."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pylda.methods.tuning import Tuning, little_evidence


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

    def deviances(self, squared_distances: np.ndarray, seen: np.ndarray | float = 1) -> np.ndarray:
        """`seen` is the share of the columns over which the distances run."""
        return (self.df + self.typical * seen) * np.log(self.df + squared_distances)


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
    and `prior_loss` is the loss of knowing nothing but the groups' shares. `judged` is the number of independent
    rows that they are worth. `width` counts the columns that were searched.
    """

    trials: tuple[TriedSetting, ...]
    chosen: tuple[int, ...]
    weights: np.ndarray
    offsets: np.ndarray
    log_loss: float
    error: float
    prior_loss: float
    judged: int
    width: int | None = None
    by_unit: bool = False

    @property
    def parts(self) -> list[tuple[TriedSetting, float]]:
        return [(self.trials[at], weight) for at, weight in zip(self.chosen, self.weights.tolist(), strict=True)]

    @property
    def leading(self) -> Setting:
        return self.trials[self.chosen[0]].setting

    def tempered(self, factor: float, held_out: tuple[float, float] | None) -> "Choice":
        log_loss, error = held_out or (self.log_loss, self.error)
        return replace(
            self, weights=self.weights * factor, offsets=self.offsets * factor, log_loss=log_loss, error=error
        )

    def tuning(self, width: int) -> Tuning:
        """The search as a table, for a model of `width` columns."""
        width = self.width or width
        table = pd.DataFrame(
            [
                (t.setting.lambda_, t.setting.gamma, t.setting.kept or width, "Student" if t.tails else "normal")
                + (t.weight, t.log_loss, t.error)
                for t in self.trials
            ],
            columns=["lambda_", "gamma", "variables", "tails", "weight", "log_loss", "error"],
        )
        chosen = table.iloc[list(self.chosen)].assign(weight=self.weights)
        scheme, reasons = "folds of units" if self.by_unit else "leave-one-out", self._reasons(table, width)
        return Tuning(table, chosen, self.log_loss, self.error, self.prior_loss, self.judged, scheme, reasons)

    def _reasons(self, table: pd.DataFrame, width: int) -> tuple[str, ...]:
        if line := little_evidence(self.log_loss, self.prior_loss, self.judged):
            return (line,)
        lead, setting = "In the leading setting, the" if len(self.chosen) > 1 else "The", self.leading
        if setting.kept:
            line = f"{lead} {setting.kept:,} variables that separate the groups best, of {width:,}, are used."
        else:
            sharing = "share one covariance" if setting.lambda_ == 1 else "have separate covariances"
            amount = "hardly" if setting.gamma <= 0.01 else "somewhat" if setting.gamma < 0.5 else "strongly"
            line = f"{lead} groups {sharing}, {amount} shrunk."
        separate, screened = table.lambda_ < 1, table.variables < width
        kinds = {"one covariance": ~separate & ~screened, "separate ones": separate, "screening": screened}
        best = [f"{kind} {table.log_loss[rows].min():.3f}" for kind, rows in kinds.items() if rows.any()]
        return (line, f"Least log loss: {', '.join(best)}.") if len(best) > 1 else (line,)
