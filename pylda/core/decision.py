"""From log densities to posteriors and classes: priors, costs, ties and missing rows, for every rule."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from pylda.core.blocks import BLOCK_CELLS, in_parallel, row_blocks
from pylda.core.columns import Columns
from pylda.errors import PyldaError, listing

# Finite rows, which it may overwrite -> a new rows x groups array, right up to a constant in each row.
LogDensities: TypeAlias = Callable[[np.ndarray], np.ndarray]
# The same, told also which rows of the whole matrix it was given.
BlockDensities: TypeAlias = Callable[[np.ndarray, slice | np.ndarray], np.ndarray]

# Posteriors or costs that agree this closely are an exact tie, blurred by rounding.
TIE = 1e-13
# Up to this many posteriors are worked out with the classes, in the same pass.
_MOST_EAGER = 2**22
# So few posteriors cost less than a second call would.
_FEW = 2**10


@dataclass(frozen=True, eq=False)
class PriorAndCost:
    """The prior, and the cost of allocating the row's group to the column's. Without costs, all errors count alike."""

    prior: np.ndarray
    cost: np.ndarray | None = None


class Decision:
    """Each row's allocated group and posteriors; -1 and NaN where a row is incomplete or no group supports it.

    Each is worked out when it is first read, by `allocate`, which fills the groups x rows array that it is given.
    """

    def __init__(self, allocate: Callable[[np.ndarray | None], np.ndarray], groups: int, n: int) -> None:
        self._allocate, self._shape = allocate, (groups, n)

    @cached_property
    def codes(self) -> np.ndarray:
        if math.prod(self._shape) > _FEW:
            return self._allocate(None)
        _ = self.posterior
        return self.codes

    @cached_property
    def posterior(self) -> np.ndarray:
        posterior = np.empty(self._shape)
        self.codes = self._allocate(posterior)
        return posterior.T

    @classmethod
    def made(cls, codes: np.ndarray, posterior: np.ndarray) -> "Decision":
        """A decision whose results are known, so that it holds nothing else."""
        decision = cls.__new__(cls)
        decision.codes, decision.posterior = codes, posterior
        return decision

    def __reduce__(self) -> tuple[object, ...]:
        posterior = self.posterior  # which gives the codes too
        return self.made, (self.codes, posterior)


def decide(joint: np.ndarray, cost: np.ndarray | None, posterior: np.ndarray | None) -> np.ndarray:
    """Each row's group of least expected cost, by default the most probable; the first at a tie.

    `joint` holds log prior + log density, and is overwritten. It and `posterior` have the groups in rows, so that every
    step runs along contiguous memory.
    """
    groups = len(joint)
    with np.errstate(divide="ignore", invalid="ignore", under="ignore", over="ignore"):
        if groups == 2 and cost is None:
            return one_of_two(np.subtract(joint[1], joint[0], out=joint[1]), posterior)
        top = joint.max(axis=0)
        if posterior is None and cost is None:
            best = joint >= top - TIE
        else:
            joint -= top
            best = joint >= -TIE
            np.exp(joint, out=joint)
        if cost is not None:
            risk = (cost - cost.min()).T @ joint
            best = risk <= risk.min(axis=0) * (1 + TIE)
        if posterior is not None:
            np.divide(joint, joint.sum(axis=0), out=posterior)
    # The first true row of each column: argmax would transpose, and could not say "none".
    countdown = (best * np.arange(groups, 0, -1, dtype=code_type(groups))[:, None]).max(axis=0)
    return np.where(countdown > 0, groups - countdown, -1)


def one_of_two(log_odds: np.ndarray, posterior: np.ndarray | None) -> np.ndarray:
    """Two groups need no exponential for the class, and one for the posteriors."""
    codes = (log_odds > TIE).view(np.int8) - np.isnan(log_odds).view(np.int8)
    if posterior is not None:
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            odds = np.exp(log_odds, out=log_odds)
            np.divide(1, np.add(odds, 1, out=posterior[0]), out=posterior[0])
            np.multiply(odds, posterior[0], out=posterior[1])
        if (certain := np.isinf(odds)).any():
            posterior[1, certain] = 1
    return codes


def code_type(groups: int) -> np.dtype:
    return np.min_scalar_type(-groups - 1)


def complete_block(x: Columns, rows: slice, names: Sequence[object]) -> tuple[np.ndarray, np.ndarray]:
    """A block with zeros in place of its incomplete rows, and the positions of those rows within it."""
    block = x.block(rows)
    finite = np.isfinite(block)
    if finite.all():
        return block, np.empty(0, int)
    infinite = np.flatnonzero(np.isinf(block).any(axis=0)).tolist()
    if len(infinite):
        raise PyldaError(
            f"infinite values in {listing(names[j] for j in infinite)}: correct them, or set them to missing"
        )
    incomplete = np.flatnonzero(~finite.all(axis=1))
    block[incomplete] = 0
    return block, incomplete


def map_rows(x: Columns, work: Callable[[np.ndarray], np.ndarray], width: int, names: Sequence[object]) -> np.ndarray:
    """Compute `width` numbers for each row, a block at a time. Incomplete rows get NaN."""
    return map_blocks(x, of_block(work), width, names)


def map_blocks(x: Columns, work: BlockDensities, width: int, names: Sequence[object]) -> np.ndarray:
    """`map_rows`, for work that must know which rows it is given."""
    out = np.empty((width, x.shape[0])).T

    def fill(rows: slice) -> None:
        block, incomplete = complete_block(x, rows, names)
        out[rows] = work(block, rows)
        out[rows][incomplete] = np.nan

    in_parallel(fill, row_blocks(x.shape[0], x.shape[1] + width, least=256))
    return out


def allocate(
    x: Columns,
    log_densities: BlockDensities,
    prior_and_cost: PriorAndCost,
    names: Sequence[object],
    posterior: np.ndarray | None = None,
) -> np.ndarray:
    """The group of every row of `x`, a block at a time, filling `posterior` (groups x rows) if it is wanted.

    `names` are the columns', for messages.
    """
    (n, p), groups = x.shape, len(prior_and_cost.prior)
    codes = np.empty(n, code_type(groups))

    def fill(rows: slice) -> None:
        block, incomplete = complete_block(x, rows, names)
        densities = log_densities(block, rows)
        if len(incomplete):
            densities[incomplete] = np.nan
        with np.errstate(divide="ignore", invalid="ignore"):
            joint = np.add(densities.T, np.log(prior_and_cost.prior)[:, None], order="C")
        codes[rows] = decide(joint, prior_and_cost.cost, None if posterior is None else posterior[:, rows])

    in_parallel(fill, row_blocks(n, p + groups, least=min(256, max(BLOCK_CELLS // groups, 16))))
    return codes


def classify(
    x: Columns, log_densities: BlockDensities, prior_and_cost: PriorAndCost, names: Sequence[object]
) -> Decision:
    """Allocate the rows now. Posteriors wait until they are read only if they would far outgrow the rows."""
    (n, p), groups = x.shape, len(prior_and_cost.prior)
    if n * groups <= _MOST_EAGER or groups <= 4 * p:
        posterior = np.empty((groups, n))
        return Decision.made(allocate(x, log_densities, prior_and_cost, names, posterior), posterior.T)
    rows = Columns.of(x.block())  # the caller may edit `x` meanwhile
    decision = Decision(partial(allocate, rows, log_densities, prior_and_cost, names), groups, n)
    _ = decision.codes
    return decision


def of_block(log_densities: LogDensities) -> BlockDensities:
    """Densities that do not depend on where in the matrix their rows stand."""
    return lambda block, _: log_densities(block)
