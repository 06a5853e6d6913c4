"""Rows split over a thread pool.

Numba's own ``parallel=True`` kills forked workers and resets torch's thread count. So kernels are
serial and take a range of rows. Each row is written by one thread, which makes results independent
of the number of threads.
"""

import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from threading import Lock
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from gsp._kernels.lanes import LANES
from gsp._util.checks import check_count
from gsp._util.pickles import publish
from gsp._util.typing import Array

_LEAST_WORK = 50_000  # entries times blocks: a smaller share does not repay waking a thread

_chosen: int | None = None
_torch_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_limit_lock, _n_limiting = Lock(), 0
_limit: Any = None


def set_num_threads(n: int | None) -> None:
    """Set how many threads the kernels may use. Results do not depend on it.

    The layers of `gsp.torch` follow ``torch.get_num_threads()`` instead.

    Parameters
    ----------
    n : int or None
        None restores the default: the CPUs that this process may use, capped by
        ``OMP_NUM_THREADS``.

    Examples
    --------
    >>> gsp.set_num_threads(1)
    >>> gsp.get_num_threads()
    1
    >>> gsp.set_num_threads(None)
    """
    global _chosen
    _chosen = None if n is None else check_count("n", n, least=1)


def get_num_threads() -> int:
    """Return how many threads the kernels may use.

    Examples
    --------
    >>> gsp.get_num_threads() >= 1
    True
    """
    if n := _torch_threads.get() or _chosen:
        return n
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cpus, int(cap) or cpus) if cap.isdecimal() else cpus


@contextmanager
def using_threads(n: int) -> Iterator[None]:
    """Use another library's thread count, in this block of this thread only."""
    token = _torch_threads.set(n)
    try:
        yield
    finally:
        _torch_threads.reset(token)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread, for a loop that alternates between it and other threaded code.

    Its idle threads spin, and take the cores from the rest. The limit holds for the whole process,
    so it ends with the last of the blocks that overlap.
    """
    global _n_limiting, _limit
    with _limit_lock:
        if not _n_limiting:
            _limit = _blas().limit(limits=1)
        _n_limiting += 1
    try:
        yield
    finally:
        with _limit_lock:
            _n_limiting -= 1
            if not _n_limiting:
                _limit.restore_original_limits()


def over_rows(kernel: Callable[..., Any], indptr: Array, like: Array, *args: Any) -> None:
    """Run ``kernel(start, stop, *args)`` on ranges of rows that hold equally many entries.

    The packed signal `like` tells how much work an entry is.
    """
    n_rows, n_entries = len(indptr) - 1, int(indptr[-1])
    shares = n_entries * -(-math.prod(like.shape[1:]) // LANES) // _LEAST_WORK
    if shares < 2 or (shares := min(shares, get_num_threads())) < 2:
        kernel(0, n_rows, *args)
        return
    entries = (np.arange(shares) * n_entries // shares).astype(indptr.dtype)
    own, *others = pairwise([*np.searchsorted(indptr, entries).tolist(), n_rows])
    jobs = [_pool().submit(kernel, *rows, *args) for rows in others]
    try:
        kernel(*own, *args)
    finally:
        wait(jobs)
    for job in jobs:
        job.result()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="gsp")


def _after_fork() -> None:
    """A child inherits the pool and the limit on BLAS, but none of the threads behind them."""
    global _limit_lock, _n_limiting
    _pool.cache_clear()
    if _n_limiting:
        _limit.restore_original_limits()
    _limit_lock, _n_limiting = Lock(), 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


publish(__name__)
