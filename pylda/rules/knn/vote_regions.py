"""The regions of the nearest-neighbour vote on one variable, by a sweep along the sorted cases.

The k nearest cases are a run of the sorted ones, which moves on half way between a case and the k-th after it. Between
such points and the values themselves, each group's votes are constant, and their total distance is linear.
"""

from typing import NamedTuple

import numpy as np

from pylda.core.moments import group_rows
from pylda.fitting.regions import Regions, shortest_decimal

_ROUNDING = 1e-12


class _Leaders(NamedTuple):
    """At some points: the winning group, its voters' total distance, and the slope of that."""

    codes: np.ndarray
    spans: np.ndarray
    slopes: np.ndarray


class _SortedCases:
    """Cases in order of value. A position among them may be fractional, as equal cases split their votes."""

    def __init__(self, x: np.ndarray, codes: np.ndarray, freq: np.ndarray, groups: int, k: int) -> None:
        self.values, which = np.unique(x, return_inverse=True)
        self.k, self.ends = k, np.append(0, np.bincount(which, freq).cumsum())
        # Each group's distinct values, by their positions in `values`, and its cases at each.
        self.groups = []
        for rows in group_rows(codes, groups):
            own, inverse = np.unique(which[rows], return_inverse=True)
            self.groups.append((own, np.bincount(inverse, freq[rows])))
        starts = np.union1d(self.ends, self.ends - k)
        self.starts = starts[(starts >= 0) & (starts <= self.ends[-1] - k)]
        leaving, entering = (self.ends.searchsorted(self.starts[:-1] + ahead, "right") - 1 for ahead in (0, k))
        self.changes = (self.values[leaving] + self.values[entering]) / 2

    def leaders(self, inside: np.ndarray, *points: np.ndarray) -> list[_Leaders]:
        """The leaders at `points`, given the voters that the points `inside` the same intervals have."""
        start = self.starts[self.changes.searchsorted(inside)]
        split = self.ends[self.values.searchsorted(inside)].clip(start, start + self.k)
        found = [_Leaders(np.zeros(len(x), np.intp), np.zeros(len(x)), np.zeros(len(x))) for x in points]
        most = np.zeros(len(inside))
        for code, (own, cases) in enumerate(self.groups):
            if not len(own):
                continue
            knots = np.column_stack([self.ends[own], self.ends[own + 1]]).ravel()
            counts, sums = (np.append(0, each.cumsum()).repeat(2)[1:-1] for each in (cases, cases * self.values[own]))
            votes = np.interp(start + self.k, knots, counts) - np.interp(start, knots, counts)
            at = np.flatnonzero((votes > 0) & (votes >= most - _ROUNDING * self.ends[-1]))
            ahead = votes[at] > most[at] + _ROUNDING * self.ends[-1]
            most[at] = votes[at]
            # Voters below the point count plus, and those above it minus.
            slope, offset = (
                2 * np.interp(split[at], knots, total)
                - sum(np.interp(start[at] + s, knots, total) for s in (0, self.k))
                for total in (counts, sums)
            )
            for x, best in zip(points, found, strict=True):
                span = slope * x[at] - offset
                wins = ahead | (span < best.spans[at] * (1 - 1e-9))
                best.codes[at[wins]], best.spans[at[wins]], best.slopes[at[wins]] = code, span[wins], slope[wins]
        return found


def vote_regions(x: np.ndarray, codes: np.ndarray, freq: np.ndarray, groups: int, k: int) -> Regions:
    """The regions of the vote of `k` among the cases at `x`."""
    centre = np.sort(x)[len(x) // 2]  # so that sums keep their digits
    cases = _SortedCases(x - centre, codes, freq, groups, k)
    blur = 8 * np.finfo(float).eps * (abs(centre) + np.abs(points := np.union1d(cases.values, cases.changes)))
    points = points[np.append(True, np.diff(points) > blur[1:])]
    # Beyond the values, tied groups' distances grow alike, so the leader changes no more.
    reach = np.ptp(points) or 1.0
    lower, upper = np.append(points[0] - reach, points), np.append(points, points[-1] + reach)
    starts, winners = [], []
    for last_round in np.arange(groups + 1) == groups:
        inset = (upper - lower) * 1e-6  # at an end itself, two groups may tie
        left, right = cases.leaders((lower + upper) / 2, lower + inset, upper - inset)
        settled = (left.codes == right.codes) | (left.slopes <= right.slopes) | last_round
        starts.append(lower[settled])
        winners.append(left.codes[settled])
        if settled.all():
            break
        # Split where the two leaders' distances cross: a third may lead there.
        lower, upper, inset, at = lower[~settled], upper[~settled], inset[~settled], ~settled
        behind = right.spans[at] - right.slopes[at] * (upper - lower - 2 * inset) - left.spans[at]
        crossing = (lower + inset + behind / (left.slopes[at] - right.slopes[at])).clip(lower + inset, upper - inset)
        lower, upper = np.append(lower, crossing), np.append(crossing, upper)
    order = (start := np.concatenate(starts)).argsort()
    start, winner = start[order] + centre, np.concatenate(winners)[order]
    new = np.append(True, np.diff(winner) != 0)
    margins = 8 * np.finfo(float).eps * (abs(centre) + np.abs(cuts := start[new][1:]))
    cuts = np.array(list(map(shortest_decimal, (cuts - margins).tolist(), (cuts + margins).tolist())))
    return Regions(np.append(-np.inf, cuts), np.append(cuts, np.inf), winner[new])
