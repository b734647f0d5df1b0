"""Linear rules at the speed of one pass over the data: project the rows, then decide from the few scores."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pylda.core.blocks import BLOCK_CELLS, in_parallel, row_blocks
from pylda.core.columns import Columns
from pylda.core.decision import TIE, Decision, PriorAndCost, code_type, complete_block, decide, one_of_two

# Projecting before centring loses as many digits as the projected centre has. Up to three are not missed.
_LARGEST_OFFSET = 1e3
# These passes do so little to each number that starting threads pays only beyond this many.
_THREADED_CELLS = 2**22
# From this many groups, classes alone are found quicker with each case's groups side by side.
_MANY_GROUPS = 64


def _each_block(fill: Callable[[slice], None], n: int, width: int) -> None:
    blocks = row_blocks(n, width, least=min(256, max(BLOCK_CELLS // width, 16)))
    if n * width > _THREADED_CELLS:
        in_parallel(fill, blocks)
    else:
        for rows in blocks:
            fill(rows)


def project(x: Columns, centre: np.ndarray, matrix: np.ndarray, names: Sequence[object]) -> np.ndarray:
    """``(x - centre) @ matrix``, with NaN for incomplete rows. `names` are the columns', for messages."""
    (n, p), weights = x.shape, np.ascontiguousarray(matrix.T)
    scores, offset = np.empty((len(weights), n)), (weights @ centre)[:, None]
    # A missing or infinite value shows in the product, unless its column has no part in it.
    sizes, view = np.abs(weights), x.viewer()
    quick = (sizes @ np.abs(centre)).max() < _LARGEST_OFFSET and sizes.any(axis=0).all()

    def fill_quickly(rows: slice) -> bool:
        out = scores[:, rows]
        with np.errstate(invalid="ignore", over="ignore"):
            finite = np.isfinite(np.matmul(weights, view(rows).T, out=out).sum())
        out -= offset
        return finite

    def fill(rows: slice) -> None:
        if not (quick and fill_quickly(rows)):
            block, incomplete = complete_block(x, rows, names)
            block -= centre
            np.matmul(weights, block.T, out=scores[:, rows])
            scores[:, rows][:, incomplete] = np.nan

    # BLAS's own threads start sooner than ours, but then spin, which would slow ours in a large decision.
    at_once = quick and n * (len(weights) + 1) <= _THREADED_CELLS and x.whole() is not None
    if not (at_once and fill_quickly(slice(None))):
        _each_block(fill, n, p + len(weights))
    return scores.T


def nearest_centroid(scores: np.ndarray, centroids: np.ndarray, prior_and_cost: PriorAndCost) -> Decision:
    """The decision for standard normal groups about these centroids. It is made when it is read."""
    return Decision(partial(_allocate, scores.T, centroids, prior_and_cost), len(centroids), len(scores))


def _allocate(
    scores: np.ndarray,
    centroids: np.ndarray,
    prior_and_cost: PriorAndCost,
    posterior: np.ndarray | None,
    log_joint: np.ndarray | None,
) -> np.ndarray:
    groups, n = len(centroids), scores.shape[1]
    codes = np.empty(n, code_type(groups))
    with np.errstate(divide="ignore"):
        constants = (np.log(prior_and_cost.prior) - np.vecdot(centroids, centroids) / 2)[:, None]

    if log_joint is not None:
        (np.multiply if len(scores) == 1 else np.matmul)(centroids, scores, out=log_joint)
        log_joint += constants
        return codes  # which are not read

    def fill(rows: slice) -> None:
        # BLAS is slow at an outer product.
        joint = centroids * scores[:, rows] if len(scores) == 1 else centroids @ scores[:, rows]
        joint += constants
        codes[rows] = decide(joint, prior_and_cost.cost, None if posterior is None else posterior[:, rows])

    def fill_with_highest(rows: slice) -> None:
        lifted = np.vstack([scores[:, rows], np.ones(rows.stop - rows.start)])
        codes[rows] = np.where(np.isnan(lifted[0]), -1, (lifted.T @ functions).argmax(axis=1))

    def fill_by_odds(rows: slice) -> None:
        log_odds = scores[0, rows] * (centroids[1, 0] - centroids[0, 0])
        log_odds += constants[1] - constants[0]
        codes[rows] = one_of_two(log_odds, None if posterior is None else posterior[:, rows])

    if groups == 2 and prior_and_cost.cost is None:
        _each_block(fill_by_odds, n, 2)
    elif groups >= _MANY_GROUPS and posterior is None and prior_and_cost.cost is None and prior_and_cost.prior.all():
        # Each later group is handicapped by more than rounding, so that an exact tie goes to the first.
        functions = np.vstack([centroids.T, constants.T - TIE * np.arange(groups)])
        _each_block(fill_with_highest, n, groups)
    else:
        _each_block(fill, n, groups)
    return codes
