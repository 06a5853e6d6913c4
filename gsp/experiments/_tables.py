"""Tables for people, laid out and spelled as in the papers: for the terminal, and as Markdown."""

import math
import statistics
import textwrap
from itertools import zip_longest
from typing import Any, TypeAlias

import pandas as pd

from gsp import datasets
from gsp.experiments._catalogue import Experiment
from gsp.experiments._settings import CHOSEN_PGNN, DEEP_PGNN, LINEAR_DEEP_PGNN, PGNNS
from gsp.experiments._task import Task

Sheet: TypeAlias = list[list[str]]  # the header, and then the rows; a cell may have several lines

# What belongs to a task whatever the model: the column, its title, and its digits.
_FOOTERS = [("largest_class", "Largest class", 1), ("dropped_classes", "Classes dropped", 0)]
_ENTROPY_DIGITS = 3
_ENTROPY_FOOTERS = [("equal_entropy", "Equal weights", _ENTROPY_DIGITS)]

_SPELLINGS = {
    title.lower(): title
    for title in (
        *("MLP", "GCN", "SGC", "GAT", "JKNet", "APPNP", "GPRGNN"),
        *("GCN-FP", "GGNN", "DCNN", "ChebyNet", "MPNN", "GraphSAGE", "GPNN"),
        *("LanczosNet", "AdaLanczosNet"),
        *("CiteSeer", "PubMed", "CS", "cSBM", "QM8"),
    )
}


def sheets(experiment: Experiment, table: pd.DataFrame) -> list[Sheet]:
    """One sheet with a column for each graph, or, where each has variants, one for each graph."""
    if not any(task.variant for task in experiment.tasks):
        columns = {task: graph_title(task.dataset) for task in experiment.tasks}
        return [_sheet("", columns, experiment, table)]
    by_graph: dict[str, dict[Task, str]] = {}
    for task in experiment.tasks:
        by_graph.setdefault(graph_title(task.dataset), {})[task] = task_title(task)
    return [_sheet(graph, columns, experiment, table) for graph, columns in by_graph.items()]


def caption(experiment: Experiment, table: pd.DataFrame) -> str:
    """What the numbers are."""
    if experiment.figure == "entropy":
        return "Mean entropy in nats, over the nodes with two or more neighbours."
    quoted = ", and in brackets as published" if table.published.notna().any() else ""
    usual = statistics.mode(task.score for task in experiment.tasks)
    exceptions = {
        f", but {task.score.caption.removeprefix('Test ')} on {graph_title(task.dataset)}": None
        for task in experiment.tasks
        if task.score != usual
    }
    return f"{usual.caption}{''.join(exceptions)}: mean ± deviation{quoted}."


def pages(title: str, caption: str, sheets: list[Sheet], notes: list[str]) -> tuple[str, str]:
    """The report as aligned columns, and as Markdown."""
    text = [f"{title}\n{caption}", *map(_aligned, sheets), "\n".join(notes)]
    as_code = textwrap.indent("\n".join(notes), "    ")  # so that their text stays text
    markdown = [f"{title}. {caption}", *map(_pipe_table, sheets), as_code]
    return "\n\n".join(text).rstrip(), "\n\n".join(markdown).rstrip() + "\n"


def _sheet(
    corner: str, columns: dict[Task, str], experiment: Experiment, table: pd.DataFrame
) -> Sheet:
    table = table[table.task.isin([task.label for task in columns])]
    sheet = [[corner, "Runs", *columns.values()]]
    for name, cells in table.groupby("model", sort=False):
        texts = map(_cell, cells.itertuples(), columns)
        sheet.append([model_title(name), _range_of(cells.runs[cells.runs > 0]), *texts])
    # Each task's own figures come from the model that has the most runs on it.
    fullest = table.loc[table.groupby("task", sort=False).runs.idxmax()]
    for column, title, digits in _ENTROPY_FOOTERS if experiment.figure == "entropy" else _FOOTERS:
        if column in table and (table[column] > 0).any():
            figures = ["" if math.isnan(x) else f"{x:.{digits}f}" for x in fullest[column]]
            sheet.append([title, "", *figures])
    return sheet


def _range_of(counts: pd.Series) -> str:
    return "–".join(map(str, sorted({counts.min(), counts.max()}))) if len(counts) else "0"


def _cell(cell: Any, task: Task) -> str:
    if task.entropy and cell.runs:
        return _spread(cell.entropy, cell.entropy_deviation, _ENTROPY_DIGITS)
    digits = task.score.digits
    lines = [_spread(cell.mean, cell.deviation, digits) if cell.runs else "not run"]
    if cell.model == CHOSEN_PGNN and cell.runs:
        lines += [f"p = {cell.p:g}", f"width {cell.hidden:g}"]
    if not (task.entropy or math.isnan(cell.published)):
        lines.append(f"({_spread(cell.published, cell.published_deviation, digits)})")
    return "\n".join(lines)


def _spread(mean: float, deviation: float, digits: int) -> str:
    if math.isnan(deviation):
        return f"{mean:.{digits}f}"
    return f"{mean:.{digits}f} ± {deviation:.{digits}f}"


def _aligned(sheet: Sheet) -> str:
    lines: list[tuple[str, ...]] = []
    for row in sheet:
        cells = (cell.replace("φ", "phi").split("\n") for cell in row)  # cp1252 cannot print φ
        lines += zip_longest(*cells, fillvalue="")
    name_width, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([name.ljust(name_width), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in lines
    )


def _pipe_table(sheet: Sheet) -> str:
    header, *rows = sheet
    rule = ["---", *["--:"] * (len(header) - 1)]
    lines = (f"| {' | '.join(row)} |".replace("\n", "<br>") for row in [header, rule, *rows])
    return "\n".join(lines).replace(" ± ", "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}")


def model_title(name: str) -> str:
    """A row. Users' own names stay."""
    if name == CHOSEN_PGNN:
        return "pGNN, chosen p"
    if name in PGNNS:
        return f"pGNN, p = {PGNNS[name]:g}"
    if name in (DEEP_PGNN, LINEAR_DEEP_PGNN):
        return "DeepPGNN, learned p" if name == DEEP_PGNN else "DeepPGNN, p = 2"
    return _SPELLINGS.get(name, name)


def graph_title(name: str) -> str:
    """A data set, with its version in brackets. Users' own names stay."""
    if name not in (*datasets.names(), *_SPELLINGS):
        return name
    graph, _, version = name.partition("_")
    title = _SPELLINGS.get(graph, graph.title())
    return f"{title} ({version})" if version else title


def task_title(task: Task) -> str:
    """A task among others on the same graph."""
    match task.variant:
        case ("phi", phi):
            return f"φ = {phi:g}"
        case ("noise", share):
            return f"r = {share:g}"
        case ("rate", share):
            return f"{100 * share:g} %"
    return "r = 0" if task.protocol == "pgnn" else task.protocol
