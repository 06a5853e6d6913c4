"""Choosing settings by coordinate ascent, on validation data alone.

Each cell of a table tries the values of one setting after another, and keeps the best. All cells
take each step together, so that a sweep has many runs to share among its workers.
"""

import math
import statistics
from dataclasses import dataclass
from itertools import product
from typing import Any

from gsp.experiments._catalogue import Experiment
from gsp.experiments._settings import (
    CHOSEN_PGNN,
    DEEP_PGNN,
    LINEAR_DEEP_PGNN,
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

_TIE_DIGITS = 9  # mean scores that agree so far differ only by the order of their sums


@dataclass(eq=False)
class _Cell:
    """The search for one model on one task."""

    task: Task
    row: Row
    grid: list[tuple[str, list[Any]]]  # each setting with its values, in the order of the search
    best: Settings

    def varied(self, key: str, values: list[Any]) -> list[Settings]:
        """The best settings so far, which come first and so win a tie, and each other value."""
        others = [self.best | {key: value} for value in values if value != self.best.get(key)]
        return [self.best, *others]


def choose(experiment: Experiment, sweep: Sweep, chosen: Chosen, runs: int | None) -> Chosen:
    """The best values of the settings that are searched, for every model on every task."""
    # DeepPGNN at p = 2 has no search of its own: it is the same network.
    rows = [DEEP_PGNN if row == LINEAR_DEEP_PGNN else row for row in experiment.rows]
    cells = {}
    for task, row in product(experiment.searched, rows):
        # A variant starts from the choice for its plain task, and all else from the defaults.
        inherited = {task.plain_label: chosen.get(task.plain_label, {})} if task.variant else {}
        settings = settings_of(row, task, inherited) | experiment.changes
        grid = list(grid_of(row, task).items())[: experiment.depth]
        cells[task, name_of(row)] = _Cell(task, row, grid, settings)

    climbing = [cell for cell in cells.values() if cell.row != CHOSEN_PGNN]
    for step in range(max((len(cell.grid) for cell in climbing), default=0)):
        rivals = {cell: cell.varied(*cell.grid[step]) for cell in climbing if cell.grid[step:]}
        _keep_best(sweep, rivals, runs, f"Search {step + 1}")

    # The chosen pGNN takes the best fixed p, and then a width, by the runs that the table needs.
    pgnns = [cell for cell in cells.values() if cell.row == CHOSEN_PGNN]
    rivals = {cell: [cells[cell.task, row].best for row in PGNNS] for cell in pgnns}
    _keep_best(sweep, rivals, runs or experiment.runs, "Choosing p")
    rivals = {cell: cell.varied("hidden", WIDTHS) for cell in pgnns}
    _keep_best(sweep, rivals, runs or experiment.runs, "Choosing the width")

    choices: Chosen = {}
    for (task, name), cell in cells.items():
        keys = [key for key, _ in cell.grid]
        keys = ["p", *keys, "hidden"] if name == CHOSEN_PGNN else keys
        # TOML has no None, which can only be a model's own starting value, and so holds anyway.
        best = {key: cell.best[key] for key in keys if cell.best.get(key) is not None}
        if sweep.store.figures(sweep.plan(task, cell.row, cell.best, 1)):  # unless all failed
            choices.setdefault(task.label, {})[name] = best
    return choices


def _keep_best(
    sweep: Sweep, rivals: dict[_Cell, list[Settings]], runs: int | None, title: str
) -> None:
    """Try the rival settings of all cells, and move each cell to the first of its best."""
    trials = {
        cell: [
            sweep.plan(cell.task, cell.row, settings, runs or cell.task.runs_per_trial)
            for settings in candidates
        ]
        for cell, candidates in rivals.items()
    }
    sweep.finish((run for each in trials.values() for trial in each for run in trial), title)
    for cell, each in trials.items():
        cell.best = max(each, key=lambda trial: _merit(sweep, trial))[0].settings


def _merit(sweep: Sweep, trial: list[Run]) -> tuple[float, float]:
    """The mean validation score, and for ties the mean loss, signed so that more is better."""
    figures = sweep.store.figures(trial)
    if len(figures) < len(trial):  # settings that fail once are no choice
        return -math.inf, 0
    sign = 1 if trial[0].task.score.more_is_better else -1
    score = statistics.fmean(run["validation"] for run in figures)
    loss = statistics.fmean(run["validation_loss"] for run in figures)
    return sign * round(score, _TIE_DIGITS), -loss
