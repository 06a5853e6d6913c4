"""Deciding which runs are still to do, handing them out, and keeping what comes back."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from gsp._util.checks import check_count
from gsp._util.extras import require
from gsp._util.files import check_writable
from gsp._util.progress import progress_bar
from gsp.experiments._model import Model
from gsp.experiments._pools import Failure, on_cluster, on_machine
from gsp.experiments._settings import BASELINES, Row, Settings, model_of, name_of
from gsp.experiments._store import Run, Store
from gsp.experiments._task import Task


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
        self.folder = folder
        self.scheduler = scheduler
        self.device = device
        self.store = Store(folder / "runs")
        self.failures: dict[Run, str] = {}  # the cause of each

    def plan(self, task: Task, row: Row, settings: Settings, count: int) -> list[Run]:
        """The runs of one cell, with the seeds from 0."""
        fingerprint = _fingerprint(row, task, settings) if isinstance(row, Model) else None
        return [Run(task, row, settings, seed, fingerprint) for seed in range(count)]

    def finish(self, runs: Iterable[Run], title: str) -> None:
        """Carry out the runs that are not stored. One that fails is noted, and not tried again."""
        settled = self.store.records.keys() | {run.key for run in self.failures}
        pending = {run.key: run for run in runs if run.key not in settled}
        if not pending:
            return
        # Fail before the work, not after it. The paths differ little but in their models' names.
        for run in {name_of(run.row): run for run in pending.values()}.values():
            for path in filter(None, [self.store.file_of(run), self._checkpoint(run)]):
                check_writable(path)

        jobs = {key: (run, self.device, self._checkpoint(run)) for key, run in pending.items()}
        if self.scheduler is not None:
            outcomes = on_cluster(_carry_out, jobs, self.scheduler)
        else:
            _prepare_machine(list(pending.values()), self.device)
            # Several processes would compete for the memory of a device.
            outcomes = on_machine(_carry_out, jobs, self.jobs or (1 if self.device else None))
        with closing(outcomes):
            for key, outcome in progress_bar(outcomes, title, total=len(pending)):
                run, _, checkpoint = jobs[key]
                if isinstance(outcome, Failure):
                    self.failures[run] = outcome.cause
                    continue
                self.store.add(run, outcome)
                if checkpoint is not None:
                    checkpoint.unlink(missing_ok=True)

    def _checkpoint(self, run: Run) -> Path | None:
        """Where a long run saves each epoch. A cluster may not see this folder."""
        if run.task.is_of_molecules and self.scheduler is None:
            return self.folder.resolve() / "checkpoints" / f"{run.key}.pt"
        return None


def _carry_out(*job: Any) -> dict[str, Any]:
    from gsp.experiments._worker import carry_out  # only a process that trains needs torch

    return carry_out(*job)


def _fingerprint(row: Row, task: Task, settings: Settings) -> str:
    require("torch", "experiments")
    from gsp.experiments._worker import fingerprint

    try:
        return fingerprint(row, task, settings)
    except Exception:  # its runs will meet the same error, and report it
        return "broken"


def _prepare_machine(runs: list[Run], device: str | None) -> None:
    """Raise now what would fail every run, and download once what every worker would."""
    from gsp.torch import check_device  # and so torch itself

    check_device(device or "cpu")
    if any(model_of(run.row) in BASELINES for run in runs):
        require("torch_geometric", "experiments")
    for task in dict.fromkeys(run.task for run in runs):
        task.prepare()
