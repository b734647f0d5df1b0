"""One pass over the numbers that both finds the missing and infinite ones and takes their checksums."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from pylda.design.frames import Block
from pylda.errors import PyldaError, listing
from pylda.numerics.blocks import BLOCK_CELLS, in_parallel, row_blocks

_WIDTH = 8  # Blocks this wide are short enough for the weights to stay in cache.


class Scan(NamedTuple):
    """`checksums` has a row for each block of rows, and a column for each column."""

    checksums: np.ndarray
    missing: np.ndarray
    infinite: np.ndarray


@cache
def _weights() -> np.ndarray:
    """A different weight for each position, so that sorting or swapping rows changes the sum."""
    return 1 + np.sin(np.arange(BLOCK_CELLS // _WIDTH) ** 2) / 2


def scan(blocks: Sequence[Block], n: int, watch: bool = True) -> Scan:
    """Arrays that nobody need `watch` for edits get no checksums if they are all finite."""
    missing, infinite = np.zeros(n, bool), np.zeros(n, bool)
    if not watch and all(np.count_nonzero(np.isfinite(array)) == array.size for _, array in blocks):
        return Scan(np.empty(0), missing, infinite)

    def checksums(rows: slice) -> np.ndarray:
        weights, found = _weights()[: rows.stop - rows.start], [np.empty(0)]
        for _, array in blocks:
            columns = array[rows].T if array.ndim == 2 else array[None, rows]
            # Unlike BLAS, einsum adds in the same order whatever the number of threads.
            sums = np.einsum("ji,i->j", columns, weights)
            for j in (~np.isfinite(sums)).nonzero()[0]:
                column = columns[j].astype(float)
                odd = (~np.isfinite(column)).nonzero()[0]
                missing[rows][odd] |= np.isnan(column[odd])
                infinite[rows][odd] |= np.isinf(column[odd])
                column[odd] = np.e
                sums[j] = np.einsum("i,i->", column, weights)
            found.append(sums)
        return np.concatenate(found)

    return Scan(np.array(in_parallel(checksums, row_blocks(n, _WIDTH))), missing, infinite)


def check_unchanged(blocks: Sequence[Block], checksums: np.ndarray) -> None:
    now = scan(blocks, len(blocks[0][1])).checksums
    changed = ((now != checksums) & ~(np.isnan(now) & np.isnan(checksums))).any(axis=0)
    if changed.any():
        names = [name for own, _ in blocks for name in own]
        raise PyldaError(
            f"The data changed after the fit, in column {listing(names[j] for j in changed.nonzero()[0])}. Data this "
            "large is not copied: fit again, or fit on a copy"
        )
