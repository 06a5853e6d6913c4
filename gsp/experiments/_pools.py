"""Calling a function on many jobs, so that no job's failure costs another its result.

Both ways yield each job's key as it ends, with what the function returned, or else a `Failure`.
"""

import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures.process import BrokenProcessPool
from typing import Any, NamedTuple, TypeAlias

from gsp._util.extras import require
from gsp._util.limits import total_memory, warn

Jobs: TypeAlias = Mapping[str, tuple[Any, ...]]  # the arguments, by key
Outcomes: TypeAlias = Generator[tuple[str, Any], None, None]

_WORKER_BYTES = 2**28  # less than any process holds once it has imported torch and trained
_POLL_SECONDS = 0.2
_QUIET_SECONDS = 3  # without workers before a warning: a new one takes about this long to start


class Failure(NamedTuple):
    """Why a job has no result, in one line."""

    cause: str


def on_machine(function: Callable[..., Any], jobs: Jobs, workers: int | None) -> Outcomes:
    """Through joblib, by default on every core. One worker is this process itself."""
    joblib = require("joblib", "experiments")
    workers = _pool_size(workers, len(jobs), joblib.cpu_count())
    waiting = dict(jobs)

    def attempt_all(keys: list[str]) -> Iterator[tuple[str, Any]]:
        pool = joblib.Parallel(
            workers,
            return_as="generator_unordered",
            batch_size=1,
            pre_dispatch=workers,
            initializer=_end_with_parent,
        )
        for key, outcome in pool(joblib.delayed(_attempt)(function, k, jobs[k]) for k in keys):
            del waiting[key]
            yield key, outcome

    while waiting:
        try:
            yield from attempt_all(list(waiting))
        except BrokenProcessPool:
            # A worker died, and took the pool along. Alone, each job in flight shows if it was why.
            for key in list(waiting)[:workers]:
                try:
                    yield from attempt_all([key])
                except BrokenProcessPool:
                    del waiting[key]
                    yield key, Failure("its process died, perhaps for lack of memory")


def on_cluster(function: Callable[..., Any], jobs: Jobs, scheduler: str) -> Outcomes:
    """Through Dask, which hands on the jobs of a lost worker, and fails one that kills many."""
    distributed = require("distributed", "distributed")
    with distributed.Client(scheduler, set_as_default=False) as client:
        # The jobs go first, since an adaptive cluster starts workers only when it has some.
        keys = {client.submit(_attempt, function, key, jobs[key], pure=False): key for key in jobs}
        finished = distributed.as_completed(keys, loop=client.loop)
        for _ in keys:
            while not finished.has_ready():
                _wait_for_a_worker(client, scheduler)
                time.sleep(_POLL_SECONDS)
            future = next(finished)
            try:
                outcome = future.result()
            except Exception as error:
                outcome = keys[future], _failure(error)
            yield outcome


def _pool_size(asked: int | None, n_jobs: int, n_cores: int) -> int:
    """No more workers than have a job to do and the memory to do it in."""
    most = max(total_memory() // _WORKER_BYTES, 1)
    if asked is None:
        return min(n_cores, n_jobs, most)
    workers = min(asked, max(n_jobs, 2))  # with two, a job that crashes still spares this process
    if workers > most:
        raise MemoryError(
            f"{workers:,} processes would not fit in the {total_memory() / 2**30:,.1f} GiB that "
            f"there are. Ask for at most {most:,} jobs."
        )
    return workers


def _end_with_parent() -> None:
    """Start a worker's watch on its parent, which after ``kill -9`` cannot dismiss it."""
    parent = multiprocessing.parent_process()
    if parent is not None:
        threading.Thread(target=_exit_after, args=[parent], daemon=True).start()


def _exit_after(parent: Any) -> None:
    if parent.sentinel is not None:  # joblib gives one to wait on only under Windows
        parent.join()
    else:
        while os.getppid() == parent.pid:  # an orphan is adopted by another process
            time.sleep(_POLL_SECONDS)
    os._exit(1)


def _wait_for_a_worker(client: Any, scheduler: str) -> None:
    """Return once the cluster has a worker. It gets as long as Dask allows for connecting."""
    dask = require("dask", "distributed")
    patience = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    if _has_a_worker(client, within=min(_QUIET_SECONDS, patience)):
        return
    warn(
        f"The scheduler at {scheduler} has no workers. Waiting {patience:g} s for one.", UserWarning
    )
    if not _has_a_worker(client, within=patience):
        raise TimeoutError(
            f"The scheduler at {scheduler} has no workers. Start some with: dask worker "
            f"{scheduler}. If they wait in a queue, allow longer, for example with "
            "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT=2h. Runs that have ended are stored."
        )


def _has_a_worker(client: Any, within: float) -> bool:
    try:
        client.wait_for_workers(1, timeout=within)
    except TimeoutError:
        return False
    return True


def _attempt(function: Callable[..., Any], key: str, arguments: tuple[Any, ...]) -> tuple[str, Any]:
    try:
        return key, function(*arguments)
    except Exception as error:  # a user's model may raise anything
        return key, _failure(error)


def _failure(error: Exception) -> Failure:
    return Failure(" ".join([f"{type(error).__name__}:", *str(error).split()]))
