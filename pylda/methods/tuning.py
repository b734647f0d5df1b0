"""`fit.tuning`: what a search tried and chose, as tables and in words."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pylda.display import INTERNAL, Result, Section

_SHOWN = 10
_FORMATS = {"gamma": "{:g}", "weight": "{:.3g}"}  # these run over many decades
_FIGURES = ("weight", "log_loss", "error")
# Searching noise lowers the summed log loss by about this much.
_LEAST_EVIDENCE = 3


def little_evidence(log_loss: float, prior_log_loss: float, rows: int) -> str | None:
    """A line for the printout, if a search gained no more on the groups' shares than it would have in noise."""
    if (prior_log_loss - log_loss) * rows < _LEAST_EVIDENCE:
        return "The variables tell little about the groups, so posteriors stay near the prior."
    return None


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Result):
    """The search behind a fit that chose its own settings, as its model's `tuning` gives it. `plot` draws it.

    Its losses and errors are of held-out rows, but those rows made the choice, so they flatter a little.
    ``CV=True`` does not.

    Attributes
    ----------
    table : DataFrame
        A row for each setting that was tried: any columns that describe it, then its `log_loss` and perhaps its
        `error`. An rda's are `lambda_`, `gamma`, the number of `variables`, the `tails`, and the `weight` that
        calibrates the setting when it stands alone.
    chosen : DataFrame
        The rows of `table` that the fit uses, the leading one first. In a blend, each has its `weight` there.
    log_loss, error : float
        Those of the fit.
    prior_log_loss : float
        The log loss of the groups' shares alone, which is what a fit must beat.
    """

    table: pd.DataFrame
    chosen: pd.DataFrame
    log_loss: float
    error: float
    prior_log_loss: float
    rows: int = field(metadata=INTERNAL)  # how many were judged
    scheme: str = field(default="leave-one-out", metadata=INTERNAL)
    reasons: tuple[str, ...] = field(default=(), metadata=INTERNAL)  # lines for the printout

    @classmethod
    def of(cls, table: dict[str, object], prior_log_loss: float, rows: int, scheme: str = "leave-one-out") -> "Tuning":
        """A search that chose the setting of least ``table["log_loss"]``, by holding out `rows` rows."""
        tried = pd.DataFrame(table)
        chosen = tried.nsmallest(1, "log_loss")
        error = float(chosen.error.iloc[0]) if "error" in chosen else np.nan
        return cls(tried, chosen, float(chosen.log_loss.iloc[0]), error, prior_log_loss, rows, scheme)

    @property
    def settings(self) -> list[str]:
        """The columns of `table` that describe a setting."""
        return [name for name in self.table if name not in _FIGURES]

    def summary_sections(self) -> list[Section]:
        """What was chosen and why, for a fit's printout."""
        title = f"Chosen from {len(self.table)} settings, by {self.scheme} on {self.rows:,} rows:"
        verdict = (
            f"The fit's log loss is {self.log_loss:.3f}, "
            f"against {self.prior_log_loss:.3f} for the groups' shares alone.\n"
            "These rows made the choice, which flatters that loss. Results under CV=True are held out from it."
        )
        chosen = _rounded(self.chosen.drop(columns="error", errors="ignore"))
        return [Section(title, chosen), Section("", "\n".join([*self.reasons, verdict]))]

    def _sections(self) -> list[Section]:
        best = _rounded(self.table.nsmallest(_SHOWN, "log_loss"))
        return [*self.summary_sections(), Section("The best settings, each alone:", best)]


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Numbered from 1, and without the digits that the search does not determine."""
    table = table.assign(**{name: table[name].map(form.format) for name, form in _FORMATS.items() if name in table})
    return table.round({"log_loss": 3, "error": 3}).set_axis(np.arange(1, len(table) + 1))
