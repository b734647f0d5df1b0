import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from pylda import lda, qda
from pylda.core.blocks import in_parallel


def limits():
    return [library["num_threads"] for library in threadpool_info()]


@pytest.mark.parametrize("fn", [lda, qda])
def test_the_number_of_threads_changes_no_result(groups, fn):
    x, g = groups([40_000, 30_000], 15)
    with threadpool_limits(1):
        alone = fn(x, g, CV=True).posterior
    with threadpool_limits(3):
        assert fn(x, g, CV=True).posterior.equals(alone)


def test_a_limit_of_one_keeps_work_on_the_calling_thread():
    with threadpool_limits(1):
        assert set(in_parallel(lambda _: threading.get_ident(), range(20))) == {threading.get_ident()}


def test_limits_are_restored_after_an_error():
    before = limits()
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda i: 1 / i, range(20))
    assert limits() == before


def test_concurrent_fits(groups):
    x, g = groups([40_000, 30_000], 15)
    before, want = limits(), lda(x, g, CV=True).posterior
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda _: lda(x, g, CV=True), range(8)))
    assert all(fit.posterior.equals(want) for fit in fits)
    assert limits() == before


def test_fits_in_joblib_workers(groups):
    x, g = groups([40_000, 30_000], 15)
    for fit in joblib.Parallel(2)(joblib.delayed(lda)(x, g) for _ in range(2)):
        np.testing.assert_allclose(fit.posterior, lda(x, g).posterior, atol=1e-12)


def test_limits_are_restored_when_ctrl_c_comes_as_a_thread_starts(monkeypatch):
    start, run, late, interrupted = threading.Thread.start, threading.Thread.run, [], threading.Event()

    def start_and_interrupt(thread):
        start(thread)
        late.append(thread)
        raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", start_and_interrupt)
    monkeypatch.setattr(threading.Thread, "run", lambda thread: (interrupted.wait(), run(thread)))
    with threadpool_limits(2):
        before, done = limits(), []
        with pytest.raises(KeyboardInterrupt):
            in_parallel(done.append, range(20))
        interrupted.set()
        late[0].join()
        assert (limits(), done) == (before, [])


def test_work_goes_on_after_the_main_thread_has_ended():
    script = """
import threading, time
from threadpoolctl import threadpool_limits
from pylda.core.blocks import in_parallel
threadpool_limits(2)
started = threading.Event()
def work(i):
    started.set()
    time.sleep(0.002)
    return i
threading.Thread(target=lambda: print([in_parallel(work, range(50), sum) for _ in range(2)])).start()
started.wait()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=50).strip() == "[1225, 1225]"
