"""Choosing settings by coordinate ascent, on validation data alone.

Each cell of a table tries the values of one setting after another, and keeps the best. All cells
take each step together, so that a sweep has many runs to share among its workers.
"""

import math
import statistics
from dataclasses import dataclass
from typing import Any, TypeAlias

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

_Trial: TypeAlias = list[Run]  # the runs that judge one choice of settings

_TIE_DIGITS = 9  # mean scores that agree so far differ only by the order of their sums


@dataclass(eq=False)
class _Cell:
    """The search for one model on one task."""

    task: Task
    row: Row
    grid: list[tuple[str, list[Any]]]  # each setting with its values, in the order of the search
    best: Settings


def choose(experiment: Experiment, sweep: Sweep, chosen: Chosen, runs: int | None) -> Chosen:
    """The best values of the settings that are searched, for every model on every task."""
    cells = [
        _start(experiment, task, row, chosen)
        for task in experiment.searched
        for row in _searched_rows(experiment)
    ]
    _ascend(sweep, [cell for cell in cells if cell.row != CHOSEN_PGNN], runs)

    # These two are judged by the very runs that the table will need.
    _choose_p(sweep, cells, runs or experiment.runs)
    _choose_width(sweep, cells, runs or experiment.runs)

    choices: Chosen = {}
    for cell in cells:
        if _has_succeeded(sweep, cell):
            choices.setdefault(cell.task.label, {})[name_of(cell.row)] = _searched_settings(cell)
    return choices


def _searched_rows(experiment: Experiment) -> list[Row]:
    """DeepPGNN at p = 2 has no search of its own: it is the same network."""
    rows = [DEEP_PGNN if row == LINEAR_DEEP_PGNN else row for row in experiment.rows]
    return list({name_of(row): row for row in rows}.values())


def _start(experiment: Experiment, task: Task, row: Row, chosen: Chosen) -> _Cell:
    """A variant starts from the choice for its plain task, and all else from the defaults."""
    inherited = {task.plain_label: chosen.get(task.plain_label, {})} if task.variant else {}
    settings = settings_of(row, task, inherited) | experiment.changes
    grid = list(grid_of(row, task).items())[: experiment.depth]
    return _Cell(task, row, grid, settings)


def _ascend(sweep: Sweep, cells: list[_Cell], runs: int | None) -> None:
    """Go once through each cell's grid."""
    for step in range(max((len(cell.grid) for cell in cells), default=0)):
        trials = {}
        for cell in cells:
            if step < len(cell.grid):
                key, values = cell.grid[step]
                trials[cell] = _trials(sweep, cell, key, values, runs or _usual_runs(cell.task))
        _keep_best(sweep, trials, f"Search {step + 1}")


def _choose_p(sweep: Sweep, cells: list[_Cell], runs: int) -> None:
    """Give the chosen pGNN the settings of the best row with a fixed p."""
    best = {(cell.task, name_of(cell.row)): cell.best for cell in cells}
    trials = {
        cell: [sweep.plan(cell.task, row, best[cell.task, row], runs) for row in PGNNS]
        for cell in cells
        if cell.row == CHOSEN_PGNN
    }
    _keep_best(sweep, trials, "Choosing p")


def _choose_width(sweep: Sweep, cells: list[_Cell], runs: int) -> None:
    trials = {
        cell: _trials(sweep, cell, "hidden", WIDTHS, runs)
        for cell in cells
        if cell.row == CHOSEN_PGNN
    }
    _keep_best(sweep, trials, "Choosing the width")


def _usual_runs(task: Task) -> int:
    return 2 if task.is_judged_twice else 1


def _trials(sweep: Sweep, cell: _Cell, key: str, values: list[Any], runs: int) -> list[_Trial]:
    """The best settings so far, which come first and so win a tie, and each other value."""
    others = [cell.best | {key: value} for value in values if value != cell.best.get(key)]
    return [sweep.plan(cell.task, cell.row, settings, runs) for settings in (cell.best, *others)]


def _keep_best(sweep: Sweep, trials: dict[_Cell, list[_Trial]], title: str) -> None:
    """Carry out all trials, and move each cell to the settings of its best."""
    sweep.finish((run for rivals in trials.values() for trial in rivals for run in trial), title)
    for cell, rivals in trials.items():
        winner = max(rivals, key=lambda trial: _merit(sweep, trial))
        cell.best = winner[0].settings


def _merit(sweep: Sweep, trial: _Trial) -> tuple[float, float]:
    """The mean validation score, and for ties the mean loss, signed so that more is better."""
    figures = sweep.store.figures(trial)
    if len(figures) < len(trial):  # settings that fail once are no choice
        return -math.inf, 0
    sign = 1 if trial[0].task.score.more_is_better else -1
    score = statistics.fmean(run["validation"] for run in figures)
    loss = statistics.fmean(run["validation_loss"] for run in figures)
    return sign * round(score, _TIE_DIGITS), -loss


def _has_succeeded(sweep: Sweep, cell: _Cell) -> bool:
    """Whether the best settings have given a result, which they have not if every trial failed."""
    return bool(sweep.store.figures(sweep.plan(cell.task, cell.row, cell.best, 1)))


def _searched_settings(cell: _Cell) -> Settings:
    keys = [key for key, _ in cell.grid]
    if cell.row == CHOSEN_PGNN:
        keys = ["p", *keys, "hidden"]
    # TOML has no None, which can only be a model's own starting value, and so holds anyway.
    return {key: cell.best[key] for key in keys if cell.best.get(key) is not None}
