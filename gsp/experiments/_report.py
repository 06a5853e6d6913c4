"""Putting a report together from stored runs, and saving it."""

import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from gsp._util.files import replacing, write_text
from gsp.experiments import _statistics, _tables
from gsp.experiments._catalogue import Experiment
from gsp.experiments._settings import name_of, packaged
from gsp.experiments._store import Cells, Run, Store
from gsp.experiments._sweep import Sweep
from gsp.graphs import counted

_UNSCALED = ("entropy", "equal_entropy", "epochs")
_AVERAGED = ("validation", "largest_class", "dropped_classes", "entropy", "equal_entropy")


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction:
    """What `reproduce` found. It prints, and shows in a notebook, as the paper's table.

    Attributes
    ----------
    table : DataFrame
        A row for each task and model: the number of ``runs``, the ``mean`` and sample ``deviation``
        on the test set, the mean on ``validation``, the ``published`` mean and deviation, and the
        ``largest_class`` share. Scores of classes are in per cent, and errors on QM8 are multiplied
        by 1000.
    runs : DataFrame
        A row for each finished run, in the same units.
    failures : tuple of str
        Each run that failed, with the cause. The causes are also shown under the table.
    files : tuple of Path
        What was written.
    """

    table: pd.DataFrame
    runs: pd.DataFrame
    failures: tuple[str, ...]
    files: tuple[Path, ...]
    _text: str
    _markdown: str

    def __repr__(self) -> str:
        return self._text

    def _repr_markdown_(self) -> str:
        return self._markdown


def files_of(experiment: Experiment, folder: Path) -> tuple[Path, ...]:
    """What an experiment's report consists of."""
    endings = (".csv", "-runs.csv", ".md", ".png") if experiment.trains else (".csv", ".md")
    return tuple(folder / f"{experiment.name}{ending}" for ending in endings)


def report_runs(experiment: Experiment, cells: Cells, sweep: Sweep) -> Reproduction:
    """Report those of the cells' runs that are finished."""
    from gsp.experiments._charts import draw  # imports Matplotlib

    table, runs = _tabulate(cells, sweep.store)
    # A fault in a model mostly fails all its runs, so each model and cause gets one line.
    counts = Counter((name_of(run.row), cause) for run, cause in sweep.failures.items())
    notes = [f"{counted(n, 'run')} of {row} failed: {cause}" for (row, cause), n in counts.items()]
    caption, sheets = _tables.caption(experiment, table), _tables.sheets(experiment, table)
    text, markdown = _tables.pages(experiment.title, caption, sheets, notes)

    table_file, runs_file, markdown_file, figure_file = files = files_of(experiment, sweep.folder)
    _write_csv(table_file, table)
    _write_csv(runs_file, runs)
    write_text(markdown_file, markdown)
    with replacing(figure_file) as draft:
        draw(experiment, table, cells, sweep.store).savefig(draft, dpi=110)
    failures = tuple(f"{run}: {cause}" for run, cause in sweep.failures.items())
    return Reproduction(table, runs, failures, files, text, markdown)


def report_statistics(experiment: Experiment, folder: Path) -> Reproduction:
    """Report the sizes and homophily of the experiment's graphs."""
    table = pd.DataFrame(_statistics.measured(task.dataset) for task in experiment.tasks)
    sheets = [_statistics.sheet(table)]
    text, markdown = _tables.pages(experiment.title, _statistics.CAPTION, sheets, [])
    table_file, markdown_file = files = files_of(experiment, folder)
    _write_csv(table_file, table)
    write_text(markdown_file, markdown)
    return Reproduction(table, pd.DataFrame(), (), files, text, markdown)


def _tabulate(cells: Cells, store: Store) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The frames of cells and of runs."""
    published = packaged("published.toml")
    cell_rows = []
    run_rows = []
    for (task, name), runs in cells.items():
        place = {"task": task.label, "dataset": task.dataset, "model": name}
        finished = [_run_row(run, figures) for run in runs for figures in store.figures([run])]
        run_rows += [place | row for row in finished]

        mean, deviation = published.get(task.label, {}).get(name, (math.nan, math.nan))
        settings = runs[0].settings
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


def _write_csv(path: Path, frame: pd.DataFrame) -> None:
    with replacing(path) as draft:
        frame.to_csv(draft, index=False, float_format="%.6g", lineterminator="\n")
