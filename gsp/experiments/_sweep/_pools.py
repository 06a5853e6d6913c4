"""Calling a function on many jobs, so that no job's failure costs another its result.

Both ways yield each job's key as it ends, with what the function returned, or else a `Failure`.
"""

from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures.process import BrokenProcessPool
from typing import Any, NamedTuple, TypeAlias

from gsp._extras import require

Jobs: TypeAlias = Mapping[str, tuple[Any, ...]]  # the arguments, by key
Outcomes: TypeAlias = Generator[tuple[str, Any], None, None]


class Failure(NamedTuple):
    """Why a job has no result, in one line."""

    cause: str


def on_machine(function: Callable[..., Any], jobs: Jobs, workers: int | None) -> Outcomes:
    """Through joblib, by default on every core. One worker is this process itself."""
    joblib = require("joblib", "experiments")
    workers = workers or min(joblib.cpu_count(), len(jobs))
    waiting = dict(jobs)

    def attempt_all(keys: list[str]) -> Iterator[tuple[str, Any]]:
        pool = joblib.Parallel(
            workers, return_as="generator_unordered", batch_size=1, pre_dispatch=workers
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
        keys = {client.submit(_attempt, function, key, jobs[key], pure=False): key for key in jobs}
        for future in distributed.as_completed(keys, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = keys[future], _failure(error)
            yield outcome


def _attempt(function: Callable[..., Any], key: str, arguments: tuple[Any, ...]) -> tuple[str, Any]:
    try:
        return key, function(*arguments)
    except Exception as error:  # a user's model may raise anything
        return key, _failure(error)


def _failure(error: Exception) -> Failure:
    return Failure(" ".join([f"{type(error).__name__}:", *str(error).split()]))
