"""Many runs, on one machine or a cluster, each stored as soon as it ends."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from gsp import datasets
from gsp._checks import check_count
from gsp._extras import require
from gsp._progress import progress_bar
from gsp.datasets import needs_download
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
        jobs = {key: (run, self.device, self._checkpoint(run)) for key, run in pending.items()}
        if self.scheduler is None:
            _prepare_machine(list(pending.values()), self.device)
            outcomes = on_machine(_carry_out, jobs, self.jobs or (1 if self.device else None))
        else:
            outcomes = on_cluster(_carry_out, jobs, self.scheduler)
        with closing(outcomes):
            for key, outcome in progress_bar(outcomes, title, total=len(jobs)):
                run = pending[key]
                if isinstance(outcome, Failure):
                    where = f"{name_of(run.row)} on {run.task.label}, seed {run.seed}"
                    self.failures[key] = f"{where}: {outcome.cause}"
                    continue
                self.store.add(run, outcome)
                if checkpoint := self._checkpoint(run):
                    checkpoint.unlink(missing_ok=True)

    def _checkpoint(self, run: Run) -> Path | None:
        """Only a run on molecules is long enough to need one. A cluster may not see this folder."""
        wanted = run.task.molecules and self.scheduler is None
        return self.folder.resolve() / "checkpoints" / f"{run.key}.pt" if wanted else None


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
    if any(isinstance(run.row, str) and model_of(run.row) in BASELINES for run in runs):
        require("torch_geometric", "experiments")
    for name in dict.fromkeys(run.task.dataset for run in runs):
        if name == "qm8":
            require("rdkit", "experiments")
        if needs_download(name):
            datasets.load_qm8() if name == "qm8" else datasets.load(name)
