"""`fit.tuning`: what a search tried and chose, as tables and in words."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pylda.display import INTERNAL, Result, Section
from pylda.rules.rda.choice import Choice, TriedSetting

_SHOWN = 10
# Searching noise lowers the summed log loss by about this much.
_LEAST_EVIDENCE = 3


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Result):
    """The search behind an `rda` fit, or a fit with ``shrinkage="auto"``. `plot` draws it.

    Its losses and errors are by leave-one-out, but on the rows that made the choice, so they flatter a little.
    ``CV=True`` does not.

    Attributes
    ----------
    table : DataFrame
        Each setting that was tried: `lambda_`, `gamma`, the number of `variables`, the `tails`, and the `weight` that
        calibrates it when it stands alone, with its `log_loss` and `error` then.
    chosen : DataFrame
        The rows of `table` that the fit blends, the leading one first, each with its `weight` in the blend.
    log_loss, error : float
        Those of the blend.
    prior_log_loss : float
        The log loss of the groups' shares alone, which is what a fit must beat.
    """

    choice: Choice = field(metadata=INTERNAL)
    width: int = field(metadata=INTERNAL)

    def _frame(self, trials: Sequence[TriedSetting]) -> pd.DataFrame:
        rows = [
            (
                trial.setting.lambda_, trial.setting.gamma, trial.setting.kept or self.width,
                "Student" if trial.tails else "normal", trial.weight, trial.log_loss, trial.error,
            )
            for trial in trials
        ]  # fmt: skip
        return pd.DataFrame(rows, columns=["lambda_", "gamma", "variables", "tails", "weight", "log_loss", "error"])

    @property
    def table(self) -> pd.DataFrame:
        return self._frame(self.choice.trials)

    @property
    def chosen(self) -> pd.DataFrame:
        return self.table.iloc[list(self.choice.chosen)].assign(weight=self.choice.weights)

    @property
    def log_loss(self) -> float:
        return self.choice.log_loss

    @property
    def error(self) -> float:
        return self.choice.error

    @property
    def prior_log_loss(self) -> float:
        return self.choice.prior_loss

    def _reasons(self) -> list[str]:
        choice = self.choice
        if (choice.prior_loss - choice.log_loss) * choice.judged < _LEAST_EVIDENCE:
            return ["The variables tell little about the groups, so posteriors stay near the prior."]
        lead = "In the leading setting, the" if len(choice.chosen) > 1 else "The"
        lambda_, gamma, kept = choice.leading.lambda_, choice.leading.gamma, choice.leading.kept
        if kept:
            lines = [f"{lead} {kept:,} variables that separate the groups best, of {self.width:,}, are used."]
        else:
            sharing = "share one covariance" if lambda_ == 1 else "have separate covariances"
            amount = "hardly" if gamma <= 0.01 else "somewhat" if gamma < 0.5 else "strongly"
            lines = [f"{lead} groups {sharing}, {amount} shrunk."]
        kinds = {
            "one covariance": [t for t in choice.trials if t.setting.lambda_ == 1 and not t.setting.kept],
            "separate ones": [t for t in choice.trials if t.setting.lambda_ < 1],
            "screening": [t for t in choice.trials if t.setting.kept],
        }
        best = [f"{kind} {min(t.log_loss for t in trials):.3f}" for kind, trials in kinds.items() if trials]
        return [*lines, f"Least log loss: {', '.join(best)}."] if len(best) > 1 else lines

    def summary_sections(self) -> list[Section]:
        """What was chosen and why, for a fit's printout."""
        choice = self.choice
        title = f"Chosen from {len(choice.trials)} settings, by leave-one-out on {choice.judged:,} rows:"
        verdict = (
            f"The fit's log loss is {choice.log_loss:.3f}, "
            f"against {choice.prior_loss:.3f} for the groups' shares alone.\n"
            "These rows made the choice, which flatters that loss. Results under CV=True are held out from it."
        )
        chosen = _rounded(self.chosen.drop(columns="error"))
        return [Section(title, chosen), Section("", "\n".join([*self._reasons(), verdict]))]

    def _sections(self) -> list[Section]:
        best = _rounded(self.table.nsmallest(_SHOWN, "log_loss"))
        return [*self.summary_sections(), Section("The best settings, each alone:", best)]


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Numbered from 1, and without the digits that the search does not determine."""
    table = table.assign(gamma=table.gamma.map("{:g}".format), weight=table.weight.map("{:.3g}".format))
    return table.round({"log_loss": 3, "error": 3}).set_axis(np.arange(1, len(table) + 1))
