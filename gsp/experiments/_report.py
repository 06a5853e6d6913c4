"""An experiment's results as tables: for pandas, the terminal and Markdown."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gsp.experiments._catalogue import Experiment
from gsp.experiments._settings import PGNNS, packaged
from gsp.experiments._store import Run, Store
from gsp.experiments._task import Task

_TITLES = {
    **{name: name.upper() for name in ("mlp", "gcn", "sgc", "gat", "appnp", "gprgnn", "gcn-fp")},
    **{name: name.upper() for name in ("ggnn", "dcnn", "mpnn", "gpnn", "cs", "qm8")},
    **{
        title.lower(): title
        for title in (
            *("JKNet", "ChebyNet", "GraphSAGE", "LanczosNet", "AdaLanczosNet"),
            *("CiteSeer", "PubMed", "cSBM"),
        )
    },
    "pgnn": "pGNN, chosen p",
}
_VARIANTS = {"phi": "φ = {:g}", "noise": "r = {:g}", "rate": "{:g} %"}


class Sheet(NamedTuple):
    """A table for people. Each cell is a list of lines."""

    header: list[str]
    rows: list[list[list[str]]]


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction:
    """What `reproduce` found. It prints, and shows in a notebook, as the paper's table.

    Attributes
    ----------
    table : DataFrame
        A row for each task and model: the number of ``runs``, the ``mean`` and sample ``deviation``
        on the test set, the mean on ``validation``, the ``published`` mean and deviation, and the
        ``largest_class`` share. Accuracies are in per cent, and errors are multiplied by 1000.
    runs : DataFrame
        A row for each finished run, in the same units.
    failures : tuple of str
        Each run that failed, with the cause.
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


def title_of(name: str) -> str:
    """How the papers spell a model. Users' own names stay."""
    return _TITLES.get(name) or (f"pGNN, p = {name[5:]}" if name in PGNNS else name)


def graph_title(name: str) -> str:
    """How the papers spell a data set."""
    first, _, kind = name.partition("_")
    return _TITLES.get(first, first.title()) + (f" ({kind})" if kind else "")


def task_title(task: Task) -> str:
    """A task among others on the same graph."""
    if task.variant is None:
        return "public" if task.protocol == "public" else "r = 0"
    kind, value = task.variant
    return _VARIANTS[kind].format(100 * value if kind == "rate" else value)


def tabulate(cells: dict[tuple[Task, str], list[Run]], store: Store) -> tuple[Any, Any]:
    """The frames of cells and of runs."""
    published, summaries, singles = packaged("published.toml"), [], []
    for (task, name), runs in cells.items():
        place = {"task": task.label, "dataset": task.dataset, "model": name}
        done = [_single(run, figures) for run in runs for figures in store.figures([run])]
        singles += [place | single for single in done]
        quoted = published.get(task.label, {}).get(name, (math.nan, math.nan))
        settings = runs[0].settings if runs else {}
        summaries.append(
            place
            | _summary(pd.DataFrame(done, columns=None if done else ["test", "validation"]))
            | dict(zip(("published", "published_deviation"), quoted, strict=True))
            | {"p": settings.get("p") if name.startswith("pgnn") else None}
            | {"hidden": settings.get("hidden")}
        )
    return pd.DataFrame(summaries), pd.DataFrame(singles)


def sheets(experiment: Experiment, table: pd.DataFrame) -> Iterator[Sheet]:
    """One table with a column for each graph, or, where each has variants, one for each graph."""
    graphs = dict.fromkeys(task.dataset for task in experiment.tasks)
    if not any(task.variant for task in experiment.tasks):
        groups = {"": {task: graph_title(task.dataset) for task in experiment.tasks}}
    else:
        groups = {
            graph_title(name): {t: task_title(t) for t in experiment.tasks if t.dataset == name}
            for name in graphs
        }
    for corner, columns in groups.items():
        part = table[table.task.isin([task.label for task in columns])]
        rows = [_row(name, cells, experiment) for name, cells in part.groupby("model", sort=False)]
        yield Sheet([corner, "Runs", *columns.values()], rows + list(_footers(part)))


def caption(experiment: Experiment, table: pd.DataFrame) -> str:
    """What the numbers are."""
    if experiment.figure == "entropy":
        return "Mean entropy in nats, over the nodes with two or more neighbours."
    what = "Test MAE × 1000" if experiment.tasks[0].molecules else "Test accuracy in %"
    quoted = ", and in brackets as published" if table.published.notna().any() else ""
    return f"{what}: mean ± deviation{quoted}."


def as_text(sheet: Sheet) -> str:
    """Aligned columns."""
    lines = [sheet.header]
    for row in sheet.rows:
        height = max(map(len, row))
        lines += [[(cell + [""] * height)[k] for cell in row] for k in range(height)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in lines
    )


def as_markdown(sheet: Sheet) -> str:
    """A pipe table, whose figures do not wrap."""
    rule = ["---", *["--:"] * (len(sheet.header) - 1)]
    rows = [["<br>".join(cell).replace(" ± ", "\xa0±\xa0") for cell in row] for row in sheet.rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [sheet.header, rule, *rows])


def _single(run: Run, figures: dict[str, Any]) -> dict[str, Any]:
    scale = 1000 if run.task.molecules else 100
    single = {"seed": run.seed, **{key: scale * figures[key] for key in ("test", "validation")}}
    if not run.task.molecules:
        single["largest_class"] = scale * figures["largest_class_share"]
        single["dropped_classes"] = len(figures["dropped_classes"])
    return single | {k: figures[k] for k in ("entropy", "equal_entropy", "epochs") if k in figures}


def _summary(runs: pd.DataFrame) -> dict[str, Any]:
    summary = {"runs": len(runs), "mean": runs.test.mean(), "deviation": runs.test.std()}
    others = ("validation", "largest_class", "dropped_classes", "entropy", "equal_entropy")
    summary |= {name: runs[name].mean() for name in others if name in runs}
    return summary | ({"entropy_deviation": runs.entropy.std()} if "entropy" in runs else {})


def _row(name: str, cells: pd.DataFrame, experiment: Experiment) -> list[list[str]]:
    counts = cells.runs[cells.runs > 0]
    runs = "–".join(map(str, dict.fromkeys([counts.min(), counts.max()]))) if len(counts) else "0"
    row = [[title_of(name)], [runs]]
    digits = 2 if experiment.tasks[0].molecules else 1
    for cell in cells.itertuples():
        if not cell.runs:
            lines = ["not run"]
        elif experiment.figure == "entropy":
            lines = [_spread(cell.entropy, cell.entropy_deviation, 3)]
        else:
            lines = [_spread(cell.mean, cell.deviation, digits)]
        if name == "pgnn" and cell.runs:
            lines += [f"p = {cell.p:g}", f"width {cell.hidden:g}"]
        if not (math.isnan(cell.published) or experiment.figure == "entropy"):
            lines.append(f"({_spread(cell.published, cell.published_deviation, digits)})")
        row.append(lines)
    return row


def _footers(table: pd.DataFrame) -> Iterator[list[list[str]]]:
    """What belongs to a task, whatever the model."""
    footers = [("largest_class", "Largest class", 1), ("dropped_classes", "Classes dropped", 0)]
    for column, title, digits in [("equal_entropy", "Equal weights", 3), *footers]:
        if column in table and (table[column] > 0).any():
            fullest = table.loc[table.groupby("task", sort=False).runs.idxmax(), column]
            yield [[title], [""], *([f"{v:.{digits}f}".replace("nan", "")] for v in fullest)]
            if column == "equal_entropy":
                return


def _spread(mean: float, deviation: float, digits: int) -> str:
    return f"{mean:.{digits}f}" + ("" if math.isnan(deviation) else f" ± {deviation:.{digits}f}")
