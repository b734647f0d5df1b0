"""Run a function over blocks of rows, on as many threads as the user allows BLAS.

Blocks depend on the data's shape alone and results come back in order, so the number of threads changes no result.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import TypeVar, overload

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
Item = TypeVar("Item")
Gathered = TypeVar("Gathered")

# Small enough to stay in cache between steps, large enough that Python's share of each step is slight.
BLOCK_CELLS = 2**19


def row_blocks(n: int, width: int, least: int = 1) -> list[slice]:
    """Split `n` rows, each needing `width` cells of work space, into even blocks of about `least` rows or more."""
    count = -(-n // max(BLOCK_CELLS // max(width, 1), least, 1))
    return [slice(n * i // count, n * (i + 1) // count) for i in range(count)]


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


# BLAS's limit can be process-wide, so one caller at a time borrows its threads. Others work on their own thread.
_BORROWED = threading.Lock()


@overload
def in_parallel(work: Callable[[Item], T], items: Sequence[Item]) -> list[T]: ...
@overload
def in_parallel(
    work: Callable[[Item], T], items: Sequence[Item], gather: Callable[[Iterable[T]], Gathered]
) -> Gathered: ...
def in_parallel(
    work: Callable[[Item], T], items: Sequence[Item], gather: Callable[[Iterable[T]], object] = list
) -> object:
    """Return ``gather(map(work, items))``. Few results wait at a time, so a reducing `gather` needs little memory."""
    if len(items) < 2 or not _BORROWED.acquire(blocking=False):
        return gather(map(work, items))
    try:
        threads = min((library["num_threads"] for library in _blas().info()), default=1)
        if threads == 1:
            return gather(map(work, items))
        with _pool_in_place_of_blas(threads) as pool:
            return gather(_in_order(pool, work, items, ahead=4 * threads))
    finally:
        _BORROWED.release()


@contextmanager
def _pool_in_place_of_blas(threads: int) -> Iterator[ThreadPoolExecutor]:
    """A pool of threads, with BLAS held to one thread until the pool is done, however that comes about."""
    done, changing_limit = threading.Event(), threading.Lock()

    def hold_blas() -> None:
        with changing_limit:
            if not done.is_set():  # After Ctrl-C, a thread that the pool never heard of may start late.
                _blas().limit(limits=1)

    with _blas().limit(limits=None):  # This only notes the limits, and restores them at the end.
        # Some builds of BLAS keep a limit for each thread, hence the initializer.
        pool = ThreadPoolExecutor(threads, initializer=hold_blas)
        try:
            hold_blas()
            yield pool
        finally:
            with changing_limit:
                done.set()
            pool.shutdown(cancel_futures=True)


def _in_order(pool: ThreadPoolExecutor, work: Callable[[Item], T], items: Sequence[Item], ahead: int) -> Iterator[T]:
    waiting: deque[Future[T]] = deque()
    submitted = 0
    for item in items:
        try:
            waiting.append(pool.submit(work, item))
        except RuntimeError:  # Python's pools take no more work once the main thread has ended.
            pool.shutdown()
            break
        submitted += 1
        if len(waiting) > ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
    yield from map(work, islice(items, submitted, None))
