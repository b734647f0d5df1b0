"""The tables of a summary that go back to the fitted rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pylda.core.decision import map_rows
from pylda.core.pooled import Discriminants
from pylda.core.whitening import squared_norms
from pylda.data import Sample
from pylda.display import ResultFrame, label
from pylda.fitting.fit import SampleRule
from pylda.rules.normal.projection import project
from pylda.rules.normal.quadratic import QDA
from pylda.tables import cross_counts


@dataclass(frozen=True, eq=False)
class Allocations:
    """The fitted rows and their allocation: by leave-one-out for a ``CV=True`` fit, and otherwise by resubstitution."""

    fit: SampleRule
    sample: Sample
    allocated: np.ndarray

    @classmethod
    def of(cls, fit: SampleRule) -> "Allocations":
        return cls(fit, fit.sample("This table"), fit.allocated(fit.CV))

    @property
    def posterior(self) -> np.ndarray:
        positions = self.fit.rows.labels().positions
        return np.asarray(self.fit.posterior.to_numpy()[slice(None) if positions is None else positions])

    def counts(self, times: np.ndarray | None = None) -> np.ndarray:
        """The cases in each true and allocated group, or the sums of `times` over them."""
        weights, groups = self.sample.weights, len(self.sample.levels)
        if weights is not None:  # relative weights add up to the number of rows
            weights = weights.astype(np.int64) if self.sample.frequencies else weights / weights.mean()
            times = weights if times is None else times * weights
        return cross_counts([self.sample.codes, self.allocated], (groups, groups), times)

    def error_rates(self) -> pd.DataFrame:
        """Each group's error rate, and their average under the prior."""
        counts, prior, levels = self.counts(), self.fit.prior_and_cost.prior, self.fit.groups.levels
        sizes, sure = counts.sum(axis=1), self.counts(self.posterior.max(axis=1))
        # The share of the population that is rightly allocated to a group is the mean over all cases of their
        # posterior of it, where they are allocated to it. Stratified, each group's cases count by its prior.
        rightly = np.column_stack(
            [prior * counts.diagonal() / sizes, (prior / sizes) @ sure, sure.sum(axis=0) / sizes.sum()]
        )
        rates = 1 - rightly / np.where(prior > 0, prior, np.nan)[:, None]
        rates[:, 0] = 1 - counts.diagonal() / sizes
        table = np.vstack([np.column_stack([prior, rates]), [1, *(prior @ np.nan_to_num(rates))]])
        total = "(Total)" if "Total" in levels else "Total"
        return ResultFrame(table, [*levels, total], ["prior", "count", "stratified", "unstratified"])

    def casewise(self, axes: Discriminants | None, names: pd.Index) -> pd.DataFrame:
        """A row for each fitted row, with its scores on the `axes`, which have these `names`."""
        fit, x, posterior, first = self.fit, self.sample.x, self.posterior, self.allocated
        labels, groups, rows = fit.rows.labels(), fit.groups, np.arange(len(first))
        second = np.where(np.arange(posterior.shape[1]) == first[:, None], -1, posterior).argmax(axis=1)
        numbers = dict(zip((f"P({label(level)})" for level in groups.levels), posterior.T, strict=True))
        if axes is not None:
            scores = project(x, axes.centre, axes.scaling, fit.blueprint.columns)
            numbers |= self._distances(squared_norms(scores - axes.centroids[first]), len(axes.svd))
            numbers |= dict(zip(names, scores.T, strict=True))
        elif isinstance(fit, QDA):
            distances = map_rows(x, fit.model.squared_distances, len(groups.levels), fit.blueprint.columns)
            numbers |= self._distances(distances[rows, first], x.shape[1])
        table = labels.frame(np.column_stack(list(numbers.values())), pd.Index(numbers))
        for place, (name, codes) in enumerate(
            {"true": self.sample.codes, "allocated": first, "second": second}.items()
        ):
            table.insert(place, name, labels.classes(codes, groups, name).array)
        return ResultFrame(table)

    def _distances(self, squared: np.ndarray, df: int) -> dict[str, np.ndarray]:
        """The columns of distances, unless the others are by leave-one-out, which these are not."""
        from scipy.special import chdtrc

        return {} if self.fit.CV else {"D2": squared, "p_value": chdtrc(df, squared)}
