"""Choosing settings, on validation data alone."""

import math
import statistics
from itertools import product
from typing import TypeAlias

from gsp.experiments._catalogue import Experiment
from gsp.experiments._settings import PGNNS, Chosen, Settings, grid_of, name_of, settings_of
from gsp.experiments._store import Run
from gsp.experiments._sweep import Sweep
from gsp.experiments._task import Task

_Cell: TypeAlias = tuple[Task, str]

# Their validation sets have under a hundred nodes, too few for one run to judge by.
_JUDGED_TWICE = {
    *((name, "pgnn") for name in ("cora", "citeseer")),
    *product(("wisconsin", "texas", "cornell", "cornell_old"), ("pgnn", "fixed")),
}


def choose(experiment: Experiment, sweep: Sweep, chosen: Chosen, runs: int | None) -> Chosen:
    """Try each setting's values in turn, keeping the best, for every model on every task."""
    rows = {name_of(row): row for row in experiment.rows if row != "pgnn"}
    # A variant starts from the choice for its plain task, and all else from the defaults.
    inherited = {label: row for label, row in chosen.items() if "=" not in label}
    best = {
        (task, name): settings_of(row, task, inherited if task.variant else {}) | experiment.changes
        for task in experiment.searched
        for name, row in rows.items()
    }
    grids = {
        (task, name): list(grid_of(rows[name], task).items())[: experiment.depth]
        for task, name in best
    }
    for stage in range(max(map(len, grids.values()))):
        trials = {}
        for (task, name), settings in best.items():
            for key, values in grids[task, name][stage : stage + 1]:
                repeats = runs or 1 + ((task.dataset, task.protocol) in _JUDGED_TWICE)
                others = [settings | {key: value} for value in values if value != settings.get(key)]
                trials[task, name] = [
                    sweep.plan(task, rows[name], trial, repeats) for trial in (settings, *others)
                ]
        best |= _winners(sweep, trials, f"Search {stage + 1}")

    if "pgnn" in experiment.rows:  # judged by the very runs that the table will need
        repeats = runs or experiment.runs
        trials = {
            (task, "pgnn"): [sweep.plan(task, name, best[task, name], repeats) for name in PGNNS]
            for task in experiment.searched
        }
        best |= _winners(sweep, trials, "Choosing p")
        grids |= {(task, name): [("p", []), *grids[task, "pgnn-2"]] for task, name in trials}

    choices: Chosen = {}
    for (task, name), settings in best.items():
        if sweep.store.figures(sweep.plan(task, rows.get(name, name), settings, 1)):  # it works
            tried = {key: settings[key] for key, _ in grids[task, name] if key in settings}
            choices.setdefault(task.label, {})[name] = tried
    return choices


def _winners(
    sweep: Sweep, trials: dict[_Cell, list[list[Run]]], title: str
) -> dict[_Cell, Settings]:
    """For each cell, the settings of the best validation accuracy, and then the least loss."""

    def merit(runs: list[Run]) -> tuple[float, float]:
        figures = sweep.store.figures(runs)
        if len(figures) < len(runs):  # settings that fail once are no choice
            return -math.inf, 0
        accuracy = statistics.fmean(run["validation"] for run in figures)
        return round(accuracy, 9), -statistics.fmean(run["validation_loss"] for run in figures)

    sweep.finish((run for cell in trials.values() for runs in cell for run in runs), title)
    return {cell: max(candidates, key=merit)[0].settings for cell, candidates in trials.items()}
