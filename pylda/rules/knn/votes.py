"""The vote of the k nearest rows, with ties settled so that neither the order of the rows nor of the groups matters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pylda.distances.metrics import Metric
from pylda.distances.ranks import tie_counts
from pylda.distances.search import Found, Index

# Added to the winner of a tied vote: enough to decide, too little to show in a posterior.
_CASTING_VOTE = 1e-12


@dataclass(frozen=True, eq=False)
class Voters:
    """Rows of known groups. Each row has `freq` votes, by default one."""

    metric: Metric
    rows: np.ndarray
    codes: np.ndarray
    groups: int
    freq: np.ndarray | None = None

    @cached_property
    def index(self) -> Index:
        """It keeps the groups apart."""
        return Index(self.metric, self.rows, self.codes)

    @cached_property
    def _cases(self) -> np.ndarray:
        """The votes of each of the index's points."""
        index = self.index
        return index.counts if self.freq is None else np.add.reduceat(self.freq[index.members], index.first)

    def shares(self, x: np.ndarray, k: int, own: np.ndarray | None = None) -> np.ndarray:
        """Each group's share of the `k` votes for each row of `x`. Rows at the k-th distance split what is left.

        With `own`, the queries are voters, of those groups, and each has no vote and no part in the metric.
        """
        index, shares = self.index, np.empty((len(x), self.groups))

        def fill(found: Found) -> None:
            counts, codes = self._cases[found.points], self.codes[index.leaders[found.points]]
            rows = np.arange(len(counts))
            if own is not None:
                # The nearest of its own group is the row itself, or one that cannot be told from it.
                counts[rows, (codes == own[found.rows, None]).argmax(axis=1)] -= 1
            _, nearer, level = tie_counts(found.distances, counts)
            weights = counts * np.clip((k - nearer) / np.maximum(level, 1), 0, 1)
            cells = (codes + self.groups * rows[:, None]).ravel()
            votes, spans = (
                np.bincount(cells, values.ravel(), self.groups * len(rows)).reshape(-1, self.groups)
                for values in (weights, weights * found.distances)
            )
            shares[found.rows] = with_casting_vote(votes / votes.sum(axis=1, keepdims=True), spans)

        if own is None:
            index.search(x, k, fill)
        else:
            index.search(x, k + 1, fill, index.metric.influence(x, own))
        return shares


def with_casting_vote(shares: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Among the groups that tie for the lead, favour the one whose voters' distances add up to the least."""
    top = shares >= shares.max(axis=1, keepdims=True) * (1 - _CASTING_VOTE / 10)
    spans = np.where(top, spans, np.inf)
    casting = (spans <= spans.min(axis=1, keepdims=True) * (1 + 1e-9)) & (top.sum(axis=1, keepdims=True) > 1)
    return shares * (1 + _CASTING_VOTE * casting)
