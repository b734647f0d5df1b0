"""Run a function over blocks of rows, on as many threads as the user allows BLAS.

Blocks depend on the data's shape alone and results come back in order, so the number of threads changes no result.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
Item = TypeVar("Item")

# Small enough to stay in cache between steps, large enough that Python's share of each step is slight.
BLOCK_CELLS = 2**19


def row_blocks(n: int, width: int, least: int = 1) -> list[slice]:
    """Split `n` rows, each needing `width` cells of work space, into even blocks of about `least` rows or more."""
    count = -(-n // max(BLOCK_CELLS // max(width, 1), least, 1))
    return [slice(n * i // count, n * (i + 1) // count) for i in range(count)]


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _one_blas_thread() -> Any:
    return _blas().limit(limits=1)


# BLAS's limit can be process-wide, so one caller at a time borrows its threads. Others work on their own thread.
_BORROWED = threading.Lock()


def in_parallel(work: Callable[[Item], T], items: Sequence[Item], gather: Callable[[Iterable[T]], Any] = list) -> Any:
    """Return ``gather(map(work, items))``. Few results wait at a time, so a reducing `gather` needs little memory."""
    if len(items) < 2 or not _BORROWED.acquire(blocking=False):
        return gather(map(work, items))
    try:
        threads = min((library["num_threads"] for library in _blas().info()), default=1)
        if threads == 1:
            return gather(map(work, items))
        # Some builds of BLAS keep a limit for each thread, hence the initializer.
        with _one_blas_thread(), ThreadPoolExecutor(threads, initializer=_one_blas_thread) as pool:
            return gather(_in_order(pool, work, items, ahead=4 * threads))
    finally:
        _BORROWED.release()


def _in_order(pool: ThreadPoolExecutor, work: Callable[[Item], T], items: Sequence[Item], ahead: int) -> Iterator[T]:
    waiting: deque[Future[T]] = deque()
    for item in items:
        waiting.append(pool.submit(work, item))
        if len(waiting) > ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
