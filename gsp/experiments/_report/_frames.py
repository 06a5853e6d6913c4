"""Stored runs as two DataFrames: one with a row for each cell, and one for each run."""

import math
from typing import Any, TypeAlias

import pandas as pd

from gsp.experiments._settings import packaged
from gsp.experiments._sweep import Run, Store
from gsp.experiments._task import Task

Cells: TypeAlias = dict[tuple[Task, str], list[Run]]  # by the task and the row's name

_UNSCALED = ("entropy", "equal_entropy", "epochs")
_AVERAGED = ("validation", "largest_class", "dropped_classes", "entropy", "equal_entropy")


def tabulate(cells: Cells, store: Store) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The frames of cells and of runs."""
    published = packaged("published.toml")
    cell_rows = []
    run_rows = []
    for (task, name), runs in cells.items():
        place = {"task": task.label, "dataset": task.dataset, "model": name}
        finished = [_run_row(run, figures) for run in runs for figures in store.figures([run])]
        run_rows += [place | row for row in finished]

        mean, deviation = published.get(task.label, {}).get(name, (math.nan, math.nan))
        settings = runs[0].settings if runs else {}
        cell_rows.append(
            {
                **place,
                **_summary(finished),
                "published": mean,
                "published_deviation": deviation,
                "p": settings.get("p") if name.startswith("pgnn") else None,
                "hidden": settings.get("hidden"),
            }
        )
    return pd.DataFrame(cell_rows), pd.DataFrame(run_rows)


def _run_row(run: Run, figures: dict[str, Any]) -> dict[str, Any]:
    scale = run.task.score.scale
    row = {
        "seed": run.seed,
        "test": scale * figures["test"],
        "validation": scale * figures["validation"],
    }
    if "largest_class_share" in figures:
        row["largest_class"] = scale * figures["largest_class_share"]
        row["dropped_classes"] = len(figures["dropped_classes"])
    return row | {key: figures[key] for key in _UNSCALED if key in figures}


def _summary(finished: list[dict[str, Any]]) -> dict[str, Any]:
    runs = pd.DataFrame(finished) if finished else pd.DataFrame(columns=["test", "validation"])
    summary = {"runs": len(runs), "mean": runs.test.mean(), "deviation": runs.test.std()}
    summary |= {name: runs[name].mean() for name in _AVERAGED if name in runs}
    if "entropy" in runs:
        summary["entropy_deviation"] = runs.entropy.std()
    return summary
