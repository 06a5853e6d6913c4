"""The two things to do with an experiment: run it, and choose its settings."""

import os
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

from gsp._util.checks import check_count
from gsp._util.files import check_writable
from gsp._util.limits import check_memory, warn
from gsp.experiments._catalogue import EXPERIMENTS, Experiment, find
from gsp.experiments._coordinate_ascent import choose
from gsp.experiments._model import Model
from gsp.experiments._report import Reproduction, files_of, report_runs, report_statistics
from gsp.experiments._settings import (
    SETTINGS_FILE,
    Chosen,
    add_chosen,
    name_of,
    read_chosen,
    settings_of,
)
from gsp.experiments._sweep import Sweep
from gsp.experiments._task import OWN

_Folder: TypeAlias = str | os.PathLike[str]
_BYTES_PER_RUN = 2000  # at the least: its description, and its figures once it has ended


class FailedRunWarning(UserWarning):
    """A search went on without one of its runs."""


def reproduce(
    experiment: Any,
    *,
    runs: int | None = None,
    models: Iterable[str] | None = None,
    datasets: Any = None,
    add: Iterable[Model] = (),
    metric: str | None = None,
    out: _Folder = "gsp-results",
    jobs: int | None = None,
    scheduler: str | None = None,
    device: str | None = None,
    quick: bool = False,
    train: bool = True,
) -> Reproduction:
    """Rerun a table or figure of the papers, or compare their models on your own data.

    Run r of each cell has the seed r, and one thread, so its result does not depend on `jobs` or
    `scheduler`. It is stored as soon as it ends, and a later call with the same settings reuses it.
    A run that fails is listed in the result with its cause, and the others go on.

    Parameters
    ----------
    experiment : str, NodeDataset, or PyTorch Geometric's Data
        One of `names`, or a data set of your own. Its splits are used in turn, and without any each
        run draws one of 60, 20 and 20 %. Stored runs know it by its contents.
    runs : int, optional
        For each cell. By default 10, or one for each of your splits if they are more, and 1 on QM8.
    models, datasets : iterable of str, optional
        Keep only these rows or columns. ``"pgnn"`` stands for all of pGNN's rows. A data set
        stands for all its tasks, which have names too, such as ``"cora public rate=0.01"``.
        `datasets` may also hold your own, or be a dict of them by name.
    add : iterable of Model
        Models of your own.
    metric : {"accuracy", "balanced_accuracy", "roc_auc", "f1", "mae"}, optional
        The score on your own data. By default that of `gsp.torch.fit`.
    out : path
        The folder of stored runs, CSV files and figures. Choices in its ``settings.toml``, which
        `search` writes, replace the package's.
    jobs : int, optional
        Processes on this machine. By default one for each core, or one if a `device` is given.
    scheduler : str, optional
        The address of a Dask scheduler. Its workers need gsp, and the data or a way to download it.
    device : str, optional
        Such as ``"cuda"``.
    quick : bool
        Only check that everything works: two runs of three epochs, on one data set.
    train : bool
        If False, report the runs that are stored, and start none.

    Returns
    -------
    Reproduction

    Examples
    --------
    >>> import tempfile
    >>> from gsp.experiments import reproduce
    >>> with tempfile.TemporaryDirectory() as out:
    ...     result = reproduce("csbm", models=["pgnn-1.5"], quick=True, jobs=1, out=out)
    >>> result.table[["task", "model", "runs"]]
                     task     model  runs
    0  csbm random phi=-1  pgnn-1.5     2
    1   csbm random phi=1  pgnn-1.5     2
    """
    plan = find(experiment, models, datasets, add, metric, quick)
    runs = plan.runs if runs is None else _checked_runs(runs, plan)
    sweep = Sweep(Path(out), jobs, scheduler, device)
    for file in files_of(plan, sweep.folder):
        check_writable(file)
    if not plan.trains:
        return report_statistics(plan, sweep.folder)
    chosen, cells = _chosen(sweep.folder), {}
    for task, row in product(plan.tasks, plan.rows):
        settings = settings_of(row, task, chosen) | plan.changes
        cells[task, name_of(row)] = sweep.plan(task, row, settings, runs)
    if train:
        sweep.finish((run for cell in cells.values() for run in cell), plan.name)
    return report_runs(plan, cells, sweep)


def search(
    experiment: Any,
    *,
    runs: int | None = None,
    models: Iterable[str] | None = None,
    datasets: Any = None,
    add: Iterable[Model] = (),
    metric: str | None = None,
    out: _Folder = "gsp-results",
    jobs: int | None = None,
    scheduler: str | None = None,
    device: str | None = None,
    quick: bool = False,
) -> Chosen:
    """Choose each model's settings on validation data, and write them to ``out/settings.toml``.

    From the defaults, it tries the values of one setting after another, and keeps the one with the
    best mean validation score, and among ties the least loss. `reproduce` then uses the choices,
    given the same `out`. A run that fails gives a warning, and its settings are not chosen.

    Parameters
    ----------
    experiment : str, NodeDataset, or PyTorch Geometric's Data
        One of `names` that has settings to choose, or a data set of your own.
    runs : int, optional
        For each trial. By default 1, and 2 on the tasks whose validation sets judge worst.
    models, datasets, add, metric, out, jobs, scheduler, device
        As for `reproduce`.
    quick : bool
        Only check that everything works. The choices are returned, and not written.

    Returns
    -------
    dict
        The settings that were searched, by task and then model.

    Examples
    --------
    >>> import tempfile
    >>> from gsp.experiments import search
    >>> with tempfile.TemporaryDirectory() as out:
    ...     chosen = search("csbm", models=["pgnn-2"], quick=True, jobs=1, out=out)
    >>> list(chosen["csbm random phi=1"]["pgnn-2"])
    ['mu']
    """
    plan = find(experiment, models, datasets, add, metric, quick)
    runs = None if runs is None else _checked_runs(runs, plan)
    if not plan.searched:
        raise ValueError(f"{plan.name} has no settings of its own to search.")
    sweep = Sweep(Path(out), jobs, scheduler, device)
    if not quick:
        check_writable(sweep.folder / SETTINGS_FILE)
    choices = choose(plan, sweep, _chosen(sweep.folder), runs)
    for run, cause in sweep.failures.items():
        warn(f"A run failed. {run}: {cause}", FailedRunWarning)
    if choices and not quick:
        add_chosen(sweep.folder, choices)
    return choices


def _checked_runs(runs: int, experiment: Experiment) -> int:
    runs = check_count("runs", runs, least=1)
    total = runs * len(experiment.tasks) * len(experiment.rows)
    check_memory(_BYTES_PER_RUN * total, f"Keeping track of {total:,} runs", "Ask for fewer runs.")
    return runs


def _chosen(folder: Path) -> Chosen:
    chosen = read_chosen(folder)
    labels = {task.label for experiment in EXPERIMENTS.values() for task in experiment.tasks}
    unknown = [label for label in chosen.keys() - labels if label.split()[1:2] != [OWN]]
    if unknown:
        raise ValueError(
            f"{folder / SETTINGS_FILE} names the task {min(unknown)!r}, which no experiment has. "
            'Tasks are spelled as in the CSV files, such as "cora pgnn".'
        )
    return chosen
