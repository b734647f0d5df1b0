"""The intervals of one variable that a rule gives to each group.

The rule is evaluated at landmarks and far out into both tails. Intervals are then subdivided wherever the allocation
changes, and wherever a losing group's margin peaks close enough to zero that it might win between two points.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from pylda.core.blocks import row_blocks
from pylda.core.decision import TIE, LogDensities
from pylda.errors import PyldaError

MOST_BOUNDARIES = 20_000
MOST_GROUPS = 2_000
# Each round cuts an interval into 16, so 13 rounds use up a float's 52 bits.
_CUTS, _ROUNDS = np.linspace(0, 1, 17), 13
_ROUNDING = 64 * np.finfo(float).eps

# Moves points down to the values that a discrete variable can take.
Lattice: TypeAlias = Callable[[np.ndarray], np.ndarray]


class Regions(NamedTuple):
    """From left to right. What no group supports is left out. A discrete variable's regions include both ends."""

    lower: np.ndarray
    upper: np.ndarray
    codes: np.ndarray


@dataclass(frozen=True, eq=False)
class _Survey:
    """Sorted points, and each group's lead there over its best rival, in logs. Leads within `noise` are ties."""

    x: np.ndarray
    margins: np.ndarray
    noise: np.ndarray

    @cached_property
    def lead(self) -> np.ndarray:
        """The winner's margin, in units of the noise; infinite where no group is supported."""
        return np.abs(self.margins.max(axis=1)) / self.noise

    @cached_property
    def codes(self) -> np.ndarray:
        best = self.margins >= -self.noise[:, None]
        return np.where(best.any(axis=1), best.argmax(axis=1), -1)


class _Outline(NamedTuple):
    """What is kept of a survey: the winner at each point, its lead, and the noise."""

    x: np.ndarray
    codes: np.ndarray
    lead: np.ndarray
    noise: np.ndarray


def find_regions(
    log_densities: LogDensities,
    prior: np.ndarray,
    cost: np.ndarray | None,
    landmarks: np.ndarray,
    lattices: Sequence[Lattice],
    tails: bool,
) -> Regions:
    """Find a rule's regions, and with `tails` those far beyond the landmarks too."""
    if len(prior) > MOST_GROUPS:
        raise PyldaError(f"regions can be found for {MOST_GROUPS:,} groups, and this rule has {len(prior):,}")
    unsettled = np.zeros(_ROUNDS + 1, int)

    def possible(x: np.ndarray) -> np.ndarray:
        return np.concatenate([snap(x) for snap in lattices]) if lattices else x

    def explore(x: np.ndarray, left: np.ndarray, right: np.ndarray, depth: int) -> Iterator[_Outline]:
        """Survey points, and then subdivide what is unsettled within the intervals from `left` to `right`.

        Only a few intervals are open at a time, since a survey holds every group's margin at every point.
        """
        survey = _survey(log_densities, prior, cost, x)
        x = survey.x
        yield _Outline(x, survey.codes, survey.lead, survey.noise)
        if len(x) < 2 or depth == _ROUNDS:
            return
        parent = left.searchsorted(x[1:]) - 1
        starts = np.flatnonzero(_unsettled(survey) & (parent >= 0) & (x[:-1] < right[parent]))
        del survey
        unsettled[depth] += len(starts)
        if unsettled[depth] > MOST_BOUNDARIES:
            raise PyldaError(f"the rule changes its group too often: the limit is {MOST_BOUNDARIES:,} boundaries")
        for block in row_blocks(len(starts), 4 * len(_CUTS) * len(prior)):
            at = starts[block]
            points = np.setdiff1d(possible((x[at, None] + (x[at + 1] - x[at])[:, None] * _CUTS[1:-1]).ravel()), x)
            if len(points):  # with the points on either side, which show a peak at an interval's end
                around = x[(at[:, None] + np.arange(-2, 4)).clip(0, len(x) - 1)]
                yield from explore(np.union1d(points, around), x[at], x[at + 1], depth + 1)

    with np.errstate(all="ignore"):
        landmarks = np.unique(landmarks[np.isfinite(landmarks)])
        low, centre, high = np.quantile(landmarks, [0.25, 0.5, 0.75])
        spread = high - low or 1.0
        further = [np.linspace(low, high, 257), landmarks[[0, 0, -1, -1]] + spread * np.array([-2, -1, 1, 2])]
        if tails:
            further += [_tail(log_densities, centre, side * spread, lattices) for side in (-1, 1)]
        x = np.union1d(landmarks, possible(np.concatenate(further)))
        outlines: list[_Outline] = []
        for block in row_blocks(len(x) - 1, 4 * len(prior)) or [slice(0, 0)]:
            around = x[max(block.start - 2, 0) : block.stop + 3]
            outlines += explore(around, x[[block.start]], x[[block.stop]], 0)
        columns = [np.concatenate(column) for column in zip(*outlines, strict=True)]
        order = np.unique(columns[0], return_index=True)[1]
        survey = _Outline(*(column[order] for column in columns))
        x, codes = _trusted(survey, centre, spread, discrete=bool(lattices))
    last = np.flatnonzero(np.diff(codes))
    ends, starts = x[last], x[last + 1]
    if not lattices:
        ends = starts = np.array(list(map(shortest_decimal, ends, starts)))
    codes = codes[np.append(last, -1)]
    return Regions(np.append(-np.inf, starts)[codes >= 0], np.append(ends, np.inf)[codes >= 0], codes[codes >= 0])


def _tail(log_densities: LogDensities, centre: float, spread: float, lattices: Sequence[Lattice]) -> np.ndarray:
    """Points ever further out, until the log odds turn rough: many formulas for a density lose their digits there."""
    steps = spread * 2 ** np.arange(-1, 50, 0.5)
    x, nudge = centre + steps, steps / 1000
    probes = lattices[0](x) + np.ceil(nudge) * [[-1], [0], [1]] if lattices else x + nudge * [[-1], [0], [1]]
    found = log_densities(probes.reshape(-1, 1)).reshape(3, len(x), -1)
    odds = found[:, :, 1:] - found[:, :, :1]
    size = np.pad(np.abs(odds[1]), [(1, 1), (0, 0)], "edge")
    bend = np.abs(odds[0] - 2 * odds[1] + odds[2])
    rough = np.isfinite(bend) & (bend > 1e-4 * np.maximum(size[2:], size[:-2]) + 1e-10)
    rough &= bend > _ROUNDING * np.abs(found[1]).max(axis=1, keepdims=True)  # ordinary rounding is allowed for
    return x[~np.logical_or.accumulate(rough.any(axis=1) & (np.abs(steps) > 100 * abs(spread)))]


def _survey(log_densities: LogDensities, prior: np.ndarray, cost: np.ndarray | None, x: np.ndarray) -> _Survey:
    """Evaluate the rule, leaving out the points where it cannot tell (NaN)."""
    joint = log_densities(x[:, None].copy()) + np.log(prior)
    known = ~np.isnan(joint).any(axis=1)
    x, joint = x[known], joint[known]
    top = joint.max(axis=1, keepdims=True)
    scores = joint - top
    if cost is not None:
        regret = cost - cost.min(axis=1, keepdims=True)
        scores = -np.log(np.exp(scores) @ regret + 1e-300)
    margins, leader = scores - scores.max(axis=1, keepdims=True), (np.arange(len(x)), scores.argmax(axis=1))
    margins[leader] = -np.inf
    margins[leader] = -margins.max(axis=1)
    margins[~np.isfinite(top[:, 0])] = -np.inf
    size = np.abs(np.where(np.isfinite(top), top, 0))[:, 0]
    return _Survey(x, margins.clip(-1e300, 1e300), np.maximum(TIE, _ROUNDING * size))


def _unsettled(survey: _Survey) -> np.ndarray:
    """Which of the intervals between successive points may hold a boundary."""
    x, lead = survey.x, survey.lead
    tied, close = lead <= 1, lead < 2
    changes = (np.diff(survey.codes) != 0) | np.diff(tied)
    # Rounding alone flickers between neighbours that are both on the edge of a tie; but a jump can join two ties.
    pairs = np.flatnonzero(changes & close[:-1] & close[1:])
    before, after, noise = survey.margins[pairs], survey.margins[pairs + 1], survey.noise[pairs + 1, None]
    changes[pairs] = ((np.abs(after - before) >= 4 * noise) & (np.maximum(before, after) > -2 * noise)).any(axis=1)

    gaps = np.diff(x, prepend=-np.inf, append=x[-1])
    distinct = gaps[:-1] > 1e-6 * gaps[1:]  # between near twins, a slope is only rounding
    at, margins, noise = x[distinct], survey.margins[distinct], survey.noise[distinct, None]
    rise, fall, margins = margins[1:-1] - margins[:-2], margins[1:-1] - margins[2:], margins[1:-1]
    ratio = (np.diff(at)[1:] / np.diff(at)[:-1])[:, None]
    # A concave margin stays under the lines through its neighbours. Twice their reach allows for other shapes.
    reach = margins + 2 * np.maximum(rise * ratio, fall / ratio)
    peaks = np.flatnonzero(((rise >= 0) & (fall >= 0) & (margins < -2 * noise[1:-1]) & (reach > 0)).any(axis=1))
    first, last = (np.bincount(np.flatnonzero(distinct)[peaks + side], minlength=len(x)) for side in (0, 2))
    return changes | ((first - last).cumsum()[:-1] > 0)


def _trusted(survey: _Outline, centre: float, spread: float, discrete: bool) -> tuple[np.ndarray, np.ndarray]:
    """The points and their codes, without the runs that rounding made: blurred boundaries, and ties in far tails."""
    x, codes, lead = survey.x, survey.codes, survey.lead
    first = np.append(0, np.flatnonzero((np.diff(codes) != 0) | np.diff(lead <= 1)) + 1)
    last = np.append(first[1:], len(x)) - 1
    weak = np.maximum.reduceat(lead, first) < 1000
    central = np.logical_or.reduceat((np.abs(x - centre) < 100 * spread) & (survey.noise < 100 * _ROUNDING), first)
    doubtful = weak & ~central
    if not discrete:
        faint = np.pad(lead < 1e7, 1)
        blurred = weak & (x[last] - x[first] < 1e-5 * spread) & (faint[first] | faint[last + 2])
        doubtful |= blurred | (first == last)
    kept = np.repeat(~doubtful | doubtful.all(), last - first + 1)
    return x[kept], codes[kept]


def shortest_decimal(low: float, high: float) -> float:
    """The shortest decimal in an interval that is known to hold a boundary, so that 0.5 comes out as 0.5."""
    if low <= 0 <= high:
        return 0.0
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    return next(value for value in rounded if low <= value <= high)


def between_rows(values: np.ndarray) -> np.ndarray:
    """Landmarks for a rule without densities: where two rows are equally far, nearest pairs first, and between."""
    values = np.unique(values)
    lags = range(min(len(values), 1 + 100_000 // len(values)))
    middles = np.unique(np.concatenate([(values[lag:] + values[: len(values) - lag]) / 2 for lag in lags]))
    return np.append(middles, (middles[1:] + middles[:-1]) / 2)
