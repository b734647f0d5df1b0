"""The tables of a summary that go back to the fitted rows."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from pylda.assessment.performance.outcomes import Outcomes
from pylda.assessment.printing import square
from pylda.display import INTERNAL, Result, ResultFrame, Table, label
from pylda.errors import PyldaError
from pylda.fitting.fit import SampleRule


@dataclass(frozen=True, eq=False, repr=False)
class Allocations(Result):
    """Where the fitted rows go: held out for a ``CV=True`` fit, and otherwise by resubstitution."""

    fit: SampleRule = field(metadata=INTERNAL)

    @cached_property
    def _outcomes(self) -> Outcomes:
        return Outcomes.of_fit(self.fit, "This table")

    @cached_property
    def confusion(self) -> Table:
        """True against allocated groups: by resubstitution, which flatters the rule, unless ``CV=True``."""
        if isinstance(saved := self.fit.saved_confusion, str):
            raise PyldaError(saved)
        return square(self._outcomes.table() if saved is None else saved.copy(), self.fit.groups.levels.view())

    @cached_property
    def error_rates(self) -> pd.DataFrame:
        """Each group's error rate and the total, by `count` and by posterior probability, `stratified` or not."""
        counts, prior, levels = self._outcomes.table(), self.fit.prior_and_cost.prior, self.fit.groups.levels
        sizes, sure = counts.sum(axis=1), self._outcomes.table(self._outcomes.scores.max(axis=1))
        # The share of the population that is rightly allocated to a group is the mean over all cases of their
        # posterior of it, where they are allocated to it. Stratified, each group's cases count by its prior.
        rightly = np.column_stack([(prior / sizes) @ sure, sure.sum(axis=0) / sizes.sum()])
        rates = 1 - np.column_stack([counts.diagonal() / sizes, rightly / np.where(prior > 0, prior, np.nan)[:, None]])
        table = np.vstack([np.column_stack([prior, rates]), [1, *(prior @ np.nan_to_num(rates))]])
        total = "(Total)" if "Total" in levels else "Total"
        return ResultFrame(table, [*levels, total], ["prior", "count", "stratified", "unstratified"])

    @cached_property
    def casewise(self) -> pd.DataFrame:
        """Each fitted row's true, allocated and second most probable group, its posteriors, and for lda its scores.

        Unless ``CV=True``, lda and qda add the squared distance ``D2`` to the allocated group, and its ``p_value``.
        """
        true, first, posterior = self._outcomes.codes, self._outcomes.allocated, self._outcomes.scores
        labels, groups = self.fit.rows.labels(), self.fit.groups
        second = np.where(np.arange(posterior.shape[1]) == first[:, None], -1, posterior).argmax(axis=1)
        numbers = dict(zip((f"P({label(level)})" for level in groups.levels), posterior.T, strict=True))
        numbers |= self._more_about_cases()
        table = labels.frame(np.column_stack(list(numbers.values())), pd.Index(numbers))
        for place, (name, codes) in enumerate({"true": true, "allocated": first, "second": second}.items()):
            table.insert(place, name, labels.classes(codes, groups, name).array)
        return ResultFrame(table)

    def _more_about_cases(self) -> dict[str, np.ndarray]:
        """The columns that a kind of fit adds to `casewise`."""
        return {}
