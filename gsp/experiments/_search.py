"""Choosing settings, on validation data alone."""

import math
import statistics
from itertools import product
from typing import Any, TypeAlias

from gsp.experiments._catalogue import Experiment
from gsp.experiments._settings import (
    PGNNS,
    WIDTHS,
    Chosen,
    Row,
    Settings,
    grid_of,
    name_of,
    settings_of,
)
from gsp.experiments._store import Run
from gsp.experiments._sweep import Sweep
from gsp.experiments._task import Task

_Cell: TypeAlias = tuple[Task, str]

# One run is too few to judge by on a validation set of under a hundred nodes, and on PubMed, where
# the settings differ by less than the seeds do.
_JUDGED_TWICE = {
    *((name, "pgnn") for name in ("cora", "citeseer", "pubmed")),
    *product(("wisconsin", "texas", "cornell", "cornell_old"), ("pgnn", "fixed")),
}


def choose(experiment: Experiment, sweep: Sweep, chosen: Chosen, runs: int | None) -> Chosen:
    """Try each setting's values in turn, keeping the best, for every model on every task."""
    rows = {(task, name_of(row)): row for task in experiment.searched for row in experiment.rows}
    best = {cell: _start(row, cell[0], chosen) | experiment.changes for cell, row in rows.items()}
    grids = {
        cell: [*grid_of(row, cell[0]).items()][: experiment.depth] for cell, row in rows.items()
    }
    finals = [cell for cell, row in rows.items() if row == "pgnn"]

    def varied(cell: _Cell, key: str, values: list[Any], repeats: int) -> list[list[Run]]:
        """The runs of the best settings so far, which win a tie, and then with each other value."""
        others = [best[cell] | {key: value} for value in values if value != best[cell].get(key)]
        return [sweep.plan(cell[0], rows[cell], trial, repeats) for trial in (best[cell], *others)]

    for stage in range(max(map(len, grids.values()))):
        trials = {
            cell: varied(cell, *grid[stage], runs or _repeats(cell[0]))
            for cell, grid in grids.items()
            if stage < len(grid) and cell not in finals
        }
        best |= _winners(sweep, trials, f"Search {stage + 1}")

    repeats = runs or experiment.runs  # the very runs that the table will need
    trials = {
        (task, final): [sweep.plan(task, name, best[task, name], repeats) for name in PGNNS]
        for task, final in finals
    }
    best |= _winners(sweep, trials, "Choosing p")
    trials = {cell: varied(cell, "hidden", WIDTHS, repeats) for cell in finals}
    best |= _winners(sweep, trials, "Choosing the width")

    choices: Chosen = {}
    for (task, name), settings in best.items():
        if sweep.store.figures(sweep.plan(task, rows[task, name], settings, 1)):  # it works
            keys = [key for key, _ in grids[task, name]]
            keys = ["p", *keys, "hidden"] if name == "pgnn" else keys
            tried = {key: settings[key] for key in keys if key in settings}
            choices.setdefault(task.label, {})[name] = tried
    return choices


def _start(row: Row, task: Task, chosen: Chosen) -> Settings:
    """A variant starts from the choice for its plain task, and all else from the defaults."""
    label = task.plain.label
    return settings_of(row, task, {label: chosen.get(label, {})} if task.variant else {})


def _repeats(task: Task) -> int:
    return 2 if (task.dataset, task.protocol) in _JUDGED_TWICE else 1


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
