"""From log densities to posteriors and classes: priors, costs, ties and missing rows, for every rule."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from pylda.core.blocks import BLOCK_CELLS, in_parallel, row_blocks
from pylda.core.columns import Columns
from pylda.core.model import Model
from pylda.errors import PyldaError, listing

# Finite rows, which it may overwrite -> a new rows x groups array, right up to a constant in each row.
LogDensities: TypeAlias = Callable[[np.ndarray], np.ndarray]
# The same for rows that may have NaN, told also which rows of the whole matrix they are.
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

    Each is worked out when it is first read, by `allocate`, which fills the groups x rows arrays that it is given: one
    for the posteriors and one for `log_joint`.
    """

    def __init__(
        self, allocate: Callable[[np.ndarray | None, np.ndarray | None], np.ndarray], groups: int, n: int
    ) -> None:
        self._allocate, self._shape = allocate, (groups, n)

    @cached_property
    def codes(self) -> np.ndarray:
        if math.prod(self._shape) > _FEW:
            return self._allocate(None, None)
        _ = self.posterior
        return self.codes

    @cached_property
    def posterior(self) -> np.ndarray:
        posterior = np.empty(self._shape)
        self.codes = self._allocate(posterior, None)
        return posterior.T

    @cached_property
    def log_joint(self) -> np.ndarray:
        """Log prior + log density, up to a constant in each row. It still ranks rows whose posteriors round to 1."""
        log_joint = np.empty(self._shape)
        self._allocate(None, log_joint)
        return log_joint.T

    @classmethod
    def made(cls, codes: np.ndarray, posterior: np.ndarray, log_joint: np.ndarray) -> "Decision":
        """A decision whose results are known, so that it holds nothing else."""
        decision = cls.__new__(cls)
        decision.codes, decision.posterior, decision.log_joint = codes, posterior, log_joint
        return decision

    def called_from(self, threshold: float) -> "Decision":
        """The same, but with no group for a row whose highest posterior is under the threshold."""
        sure = self.posterior.max(axis=1) >= threshold
        return self.made(np.where(sure, self.codes, -1), self.posterior, self.log_joint)

    def __reduce__(self) -> tuple[object, ...]:
        posterior = self.posterior  # which gives the codes too
        return self.made, (self.codes, posterior, self.log_joint)


class InfiniteValues(PyldaError):
    """Rows to be worked on have infinite values."""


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


def checked_block(x: Columns, rows: slice, names: Sequence[object]) -> np.ndarray:
    """A block of rows, which may have missing values but no infinite ones."""
    block = x.block(rows)
    if (infinite := np.isinf(block)).any():
        columns = listing(names[j] for j in np.flatnonzero(infinite.any(axis=0)).tolist())
        raise InfiniteValues(f"infinite values in {columns}: correct them, or set them to missing")
    return block


def _set_aside_incomplete(block: np.ndarray) -> np.ndarray:
    """Put zeros in place of the rows that have a missing value, and return their positions."""
    if not (missing := np.isnan(block)).any():
        return np.empty(0, int)
    incomplete = np.flatnonzero(missing.any(axis=1))
    block[incomplete] = 0
    return incomplete


def complete_block(x: Columns, rows: slice, names: Sequence[object]) -> tuple[np.ndarray, np.ndarray]:
    """A block with zeros in place of its incomplete rows, and the positions of those rows within it."""
    block = checked_block(x, rows, names)
    return block, _set_aside_incomplete(block)


def map_rows(x: Columns, work: Callable[[np.ndarray], np.ndarray], width: int, names: Sequence[object]) -> np.ndarray:
    """Compute `width` numbers for each row, a block at a time. Incomplete rows get NaN."""
    return map_blocks(x, of_block(work), width, names)


def map_blocks(x: Columns, work: BlockDensities, width: int, names: Sequence[object]) -> np.ndarray:
    """`map_rows`, for work that must know which rows it is given."""
    out = np.empty((width, x.shape[0])).T

    def fill(rows: slice) -> None:
        out[rows] = work(checked_block(x, rows, names), rows)

    in_parallel(fill, row_blocks(x.shape[0], x.shape[1] + width, least=256))
    return out


def allocate(
    x: Columns,
    log_densities: BlockDensities,
    prior_and_cost: PriorAndCost,
    names: Sequence[object],
    posterior: np.ndarray | None = None,
    log_joint: np.ndarray | None = None,
) -> np.ndarray:
    """The group of every row of `x`, a block at a time, filling `posterior` and `log_joint` (groups x rows) if given.

    `names` are the columns', for messages.
    """
    (n, p), groups = x.shape, len(prior_and_cost.prior)
    codes = np.empty(n, code_type(groups))

    def fill(rows: slice) -> None:
        densities = log_densities(checked_block(x, rows, names), rows)
        with np.errstate(divide="ignore", invalid="ignore"):
            joint = np.add(densities.T, np.log(prior_and_cost.prior)[:, None], order="C")
        if log_joint is not None:
            log_joint[:, rows] = joint
        codes[rows] = decide(joint, prior_and_cost.cost, None if posterior is None else posterior[:, rows])

    in_parallel(fill, row_blocks(n, p + groups, least=min(256, max(BLOCK_CELLS // groups, 16))))
    return codes


def classify(
    x: Columns, log_densities: BlockDensities, prior_and_cost: PriorAndCost, names: Sequence[object]
) -> Decision:
    """Allocate the rows now. Posteriors wait until they are read only if they would far outgrow the rows."""
    (n, p), groups = x.shape, len(prior_and_cost.prior)
    if n * groups <= _MOST_EAGER or groups <= 4 * p:
        posterior, log_joint = np.empty((groups, n)), np.empty((groups, n))
        codes = allocate(x, log_densities, prior_and_cost, names, posterior, log_joint)
        return Decision.made(codes, posterior.T, log_joint.T)
    rows = Columns.of(x.block())  # the caller may edit `x` meanwhile
    decision = Decision(partial(allocate, rows, log_densities, prior_and_cost, names), groups, n)
    _ = decision.codes
    return decision


def of_block(log_densities: LogDensities, with_gaps: LogDensities | None = None) -> BlockDensities:
    """Densities that do not depend on where in the matrix their rows stand.

    A row with a missing value gets NaN, unless it has some value and there is a function for rows `with_gaps`.
    """

    def densities(block: np.ndarray, _: object = None) -> np.ndarray:
        if with_gaps and (missing := np.isnan(block)).any():
            empty = missing.all(axis=1)
            block[empty] = 0
            return np.where(empty[:, None], np.nan, with_gaps(block))
        incomplete = _set_aside_incomplete(block)
        found = log_densities(block)
        if len(incomplete):
            found[incomplete] = np.nan
        return found

    return densities


def densities_of(model: Model) -> BlockDensities:
    """A model's log densities, also for rows with gaps."""
    return of_block(model.log_densities, model.log_densities_with_gaps)
