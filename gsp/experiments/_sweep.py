"""Many runs, on one machine or a cluster, each stored as soon as it ends."""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from pathlib import Path
from typing import Any, TypeAlias

from gsp import datasets
from gsp._checks import check_count
from gsp._extras import require
from gsp._progress import progress_bar
from gsp.datasets._download import needs_download
from gsp.experiments._model import Model
from gsp.experiments._settings import Row, Settings, name_of
from gsp.experiments._store import Run, Store
from gsp.experiments._task import Task

_Job: TypeAlias = tuple[Run, str | None, Path | None]  # with a device and a checkpoint
_Outcome: TypeAlias = tuple[str, dict[str, Any] | str]  # a key, and a result or why there is none


class Sweep:
    """A folder of results, and the workers that fill it."""

    def __init__(
        self, folder: Path, jobs: int | None, scheduler: str | None, device: str | None
    ) -> None:
        if folder.exists() and not folder.is_dir():
            raise ValueError(f"The results need a folder, but {folder} is a file.")
        if jobs is not None and scheduler is not None:
            raise ValueError("Give jobs or a scheduler, not both: a cluster has its own workers.")
        self.jobs = None if jobs is None else check_count("jobs", jobs, least=1)
        self.folder, self.scheduler, self.device = folder, scheduler, device
        self.store = Store(folder / "runs")
        self.failures: dict[str, str] = {}  # by key

    def plan(self, task: Task, row: Row, settings: Settings, count: int) -> list[Run]:
        """The runs of one cell, with the seeds from 0."""
        mark = _fingerprint(row, task, settings) if isinstance(row, Model) else None
        return [Run(task, row, settings, seed, mark) for seed in range(count)]

    def finish(self, runs: Iterable[Run], title: str) -> None:
        """Carry out the runs that are not stored. One that fails is noted, and not tried again."""
        settled = self.store.records.keys() | self.failures.keys()
        pending = {run.key: run for run in runs if run.key not in settled}
        if not pending:
            return
        self.store.folder.mkdir(parents=True, exist_ok=True)  # fail before the work, not after it
        jobs = [(run, self.device, self._checkpoint(run)) for run in pending.values()]
        if self.scheduler is None:
            _prepare_machine(list(pending.values()), self.device)
            outcomes = _on_machine(jobs, self.jobs or (1 if self.device else None))
        else:
            outcomes = _on_cluster(jobs, self.scheduler)
        with closing(outcomes):
            for key, outcome in progress_bar(outcomes, title, total=len(jobs)):
                run = pending[key]
                if isinstance(outcome, str):
                    where = f"{name_of(run.row)} on {run.task.label}, seed {run.seed}"
                    self.failures[key] = f"{where}: {outcome}"
                    continue
                self.store.add(run, outcome)
                if checkpoint := self._checkpoint(run):
                    checkpoint.unlink(missing_ok=True)

    def _checkpoint(self, run: Run) -> Path | None:
        """Only a run on molecules is long enough to need one. A cluster may not see this folder."""
        wanted = run.task.molecules and self.scheduler is None
        return self.folder.resolve() / "checkpoints" / f"{run.key}.pt" if wanted else None


def _attempt(job: _Job) -> _Outcome:
    try:
        from gsp.experiments._worker import carry_out  # imports torch

        return job[0].key, carry_out(*job)
    except Exception as error:  # a user's model may raise anything
        return job[0].key, _cause(error)


def _fingerprint(row: Row, task: Task, settings: Settings) -> str:
    from gsp.experiments._worker import fingerprint

    try:
        return fingerprint(row, task, settings)
    except Exception:  # its runs will meet the same error, and report it
        return "broken"


def _prepare_machine(runs: list[Run], device: str | None) -> None:
    """Raise now what would fail every run, and download once what every worker would."""
    from gsp.torch import PGNN
    from gsp.torch._modules import place

    place(PGNN(1, 1, 1, p=2, mu=1, steps=0), device)
    for name in dict.fromkeys(run.task.dataset for run in runs):
        if needs_download(name):
            datasets.load_qm8() if name == "qm8" else datasets.load(name)


def _on_machine(jobs: list[_Job], workers: int | None) -> Generator[_Outcome, None, None]:
    joblib = require("joblib", "experiments")
    workers = workers or min(joblib.cpu_count(), len(jobs))
    waiting = {job[0].key: job for job in jobs}

    def attempt_all(batch: list[_Job]) -> Iterator[_Outcome]:
        pool = joblib.Parallel(
            workers, return_as="generator_unordered", batch_size=1, pre_dispatch=workers
        )
        for key, outcome in pool(map(joblib.delayed(_attempt), batch)):
            del waiting[key]
            yield key, outcome

    while waiting:
        try:
            yield from attempt_all(list(waiting.values()))
        except BrokenProcessPool:
            # A worker died, and took the pool along. Alone, each run in flight shows if it was why.
            for key in list(waiting)[:workers]:
                try:
                    yield from attempt_all([waiting[key]])
                except BrokenProcessPool:
                    del waiting[key]
                    yield key, "its process died, perhaps for lack of memory"


def _on_cluster(jobs: list[_Job], scheduler: str) -> Generator[_Outcome, None, None]:
    distributed = require("distributed", "distributed")
    with distributed.Client(scheduler, set_as_default=False) as client:
        # Dask gives a lost worker's runs to the others, and fails one that kills several.
        keys = {client.submit(_attempt, job, pure=False): job[0].key for job in jobs}
        for future in distributed.as_completed(keys, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = keys[future], _cause(error)
            yield outcome


def _cause(error: Exception) -> str:
    return " ".join([f"{type(error).__name__}:", *str(error).split()])
