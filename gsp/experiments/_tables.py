"""Tables for people, laid out and spelled as in the papers: for the terminal, and as Markdown."""

import math
import statistics
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from gsp import datasets
from gsp.experiments._catalogue import Experiment
from gsp.experiments._settings import CHOSEN_PGNN, DEEP_PGNN, LINEAR_DEEP_PGNN, PGNNS
from gsp.experiments._task import Task

Lines: TypeAlias = list[str]  # what one cell shows

# What belongs to a task whatever the model: the column, its title, and its digits.
_SCORE_FOOTERS = [("largest_class", "Largest class", 1), ("dropped_classes", "Classes dropped", 0)]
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


class Sheet(NamedTuple):
    """A header, and rows of cells."""

    header: list[str]
    rows: list[list[Lines]]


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
    return f"{_scores_named(experiment.tasks)}: mean ± deviation{quoted}."


def as_text(title: str, caption: str, sheets: list[Sheet], notes: Sequence[str] = ()) -> str:
    """A page of aligned columns."""
    paragraphs = [f"{title}\n{caption}", *map(_aligned, sheets)]
    if notes:
        paragraphs.append("\n".join(notes))
    return "\n\n".join(paragraphs)


def as_markdown(title: str, caption: str, sheets: list[Sheet], notes: Sequence[str] = ()) -> str:
    """A page of pipe tables. The notes are indented as code, so that their text stays text."""
    paragraphs = [f"{title}. {caption}", *map(_pipe_table, sheets)]
    if notes:
        paragraphs.append("\n".join(f"    {note}" for note in notes))
    return "\n\n".join(paragraphs) + "\n"


def _scores_named(tasks: Sequence[Task]) -> str:
    """The score of most tasks, and then those of the others."""
    usual = statistics.mode(task.score for task in tasks)
    others = {graph_title(task.dataset): task.score for task in tasks if task.score != usual}
    exceptions = [
        f"{score.caption.removeprefix('Test ')} on {graph}" for graph, score in others.items()
    ]
    return ", but ".join([usual.caption, *exceptions])


def _sheet(
    corner: str, columns: dict[Task, str], experiment: Experiment, table: pd.DataFrame
) -> Sheet:
    part = table[table.task.isin([task.label for task in columns])]
    rows = [_row(name, cells, experiment) for name, cells in part.groupby("model", sort=False)]
    return Sheet([corner, "Runs", *columns.values()], rows + _footers(part, experiment))


def _row(name: str, cells: pd.DataFrame, experiment: Experiment) -> list[Lines]:
    figures = [_cell(cell, experiment) for cell in cells.itertuples()]
    return [[model_title(name)], [_range_of(cells.runs[cells.runs > 0])], *figures]


def _range_of(counts: pd.Series) -> str:
    if counts.empty:
        return "0"
    if counts.min() == counts.max():
        return str(counts.min())
    return f"{counts.min()}–{counts.max()}"


def _cell(cell: Any, experiment: Experiment) -> Lines:
    if experiment.figure == "entropy":
        if not cell.runs:
            return ["not run"]
        return [_spread(cell.entropy, cell.entropy_deviation, _ENTROPY_DIGITS)]
    [digits] = [task.score.digits for task in experiment.tasks if task.label == cell.task]
    lines = [_spread(cell.mean, cell.deviation, digits) if cell.runs else "not run"]
    if cell.model == CHOSEN_PGNN and cell.runs:
        lines += [f"p = {cell.p:g}", f"width {cell.hidden:g}"]
    if not math.isnan(cell.published):
        lines.append(f"({_spread(cell.published, cell.published_deviation, digits)})")
    return lines


def _footers(table: pd.DataFrame, experiment: Experiment) -> list[list[Lines]]:
    """Each task's own figures, from the model that has the most runs on it."""
    fullest = table.loc[table.groupby("task", sort=False).runs.idxmax()]
    footers = _ENTROPY_FOOTERS if experiment.figure == "entropy" else _SCORE_FOOTERS
    rows = []
    for column, title, digits in footers:
        if column in table and (table[column] > 0).any():
            figures = ["" if math.isnan(x) else f"{x:.{digits}f}" for x in fullest[column]]
            rows.append([[text] for text in (title, "", *figures)])
    return rows


def _spread(mean: float, deviation: float, digits: int) -> str:
    if math.isnan(deviation):
        return f"{mean:.{digits}f}"
    return f"{mean:.{digits}f} ± {deviation:.{digits}f}"


def _aligned(sheet: Sheet) -> str:
    lines = [[title.replace("φ", "phi") for title in sheet.header]]  # cp1252 cannot print it
    for row in sheet.rows:
        lines += map(list, zip_longest(*row, fillvalue=""))
    name_width, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([name.ljust(name_width), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in lines
    )


def _pipe_table(sheet: Sheet) -> str:
    rule = ["---", *["--:"] * (len(sheet.header) - 1)]
    unbreakable = "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}"
    rows = [["<br>".join(cell).replace(" ± ", unbreakable) for cell in row] for row in sheet.rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [sheet.header, rule, *rows])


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
