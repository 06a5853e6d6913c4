"""Putting a report together, and saving it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from gsp._util.files import replacing, write_text
from gsp.experiments._catalogue import Experiment
from gsp.experiments._report import _frames, _sheets, _statistics
from gsp.experiments._report._frames import Cells
from gsp.experiments._settings import name_of
from gsp.experiments._sweep import FailedRun, Sweep
from gsp.graphs import counted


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
    from gsp.experiments._report._figures import draw  # imports Matplotlib

    table, runs = _frames.tabulate(cells, sweep.store)
    caption = _sheets.caption(experiment, table)
    sheets = _sheets.sheets(experiment, table)
    causes = _causes(sweep.failures.values())
    text = _sheets.as_text(experiment.title, caption, sheets, causes)
    markdown = _sheets.as_markdown(experiment.title, caption, sheets, causes)
    figure = draw(experiment, table, cells, sweep.store)

    files = files_of(experiment, sweep.folder)
    table_file, runs_file, markdown_file, figure_file = files
    _write_csv(table_file, table)
    _write_csv(runs_file, runs)
    write_text(markdown_file, markdown)
    with replacing(figure_file) as draft:
        figure.savefig(draft, dpi=110)
    failures = tuple(map(str, sweep.failures.values()))
    return Reproduction(table, runs, failures, files, text, markdown)


def report_statistics(experiment: Experiment, folder: Path) -> Reproduction:
    """Report the sizes and homophily of the experiment's graphs."""
    table = _statistics.measure(task.dataset for task in experiment.tasks)
    sheets = [_statistics.sheet(table)]
    text = _sheets.as_text(experiment.title, _statistics.CAPTION, sheets)
    markdown = _sheets.as_markdown(experiment.title, _statistics.CAPTION, sheets)

    files = files_of(experiment, folder)
    table_file, markdown_file = files
    _write_csv(table_file, table)
    write_text(markdown_file, markdown)
    return Reproduction(table, pd.DataFrame(), (), files, text, markdown)


def _causes(failures: Iterable[FailedRun]) -> list[str]:
    """A line for each model and cause, since a fault in a model mostly fails all its runs."""
    counts = Counter((name_of(failure.run.row), failure.cause) for failure in failures)
    return [
        f"{counted(n, 'run')} of {model} failed: {cause}" for (model, cause), n in counts.items()
    ]


def _write_csv(path: Path, frame: pd.DataFrame) -> None:
    with replacing(path) as draft:
        frame.to_csv(draft, index=False, float_format="%.6g", lineterminator="\n")
