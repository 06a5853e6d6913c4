"""The figures of ``gsp reproduce``."""

import math
from itertools import cycle, zip_longest
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from gsp.experiments._catalogue import Experiment
from gsp.experiments._report import graph_title, task_title, title_of
from gsp.experiments._settings import PGNNS
from gsp.experiments._store import Run, Store
from gsp.experiments._task import Task
from gsp.plot import BLUE, GREY, INK, ORANGE, chart, legend, palette

_ACCURACY = "test accuracy (%)"
_PGNN_COLOURS = dict(zip(PGNNS, palette(len(PGNNS), ordered=True), strict=True))
_AXES = {"csbm": "φ, from heterophilic to homophilic"}


def draw(
    experiment: Experiment,
    table: pd.DataFrame,
    cells: dict[tuple[Task, str], list[Run]],
    store: Store,
) -> Figure:
    """The experiment's one figure."""
    if experiment.figure == "entropy":
        return _histograms(experiment, {cell: store.figures(runs) for cell, runs in cells.items()})
    return (_curves if experiment.figure == "curves" else _scores)(experiment, table)


def _scores(experiment: Experiment, table: pd.DataFrame) -> Figure:
    """Our means beside the published ones, in a panel for each task."""
    tasks, entries = experiment.tasks, {}
    figure, axes = _panels(len(tasks), (3.2, 1 + 0.22 * table.model.nunique()), columns=4)
    varied = any(task.variant for task in tasks)
    for ax, task in zip(axes, tasks, strict=True):
        cells = table[table.task == task.label]
        chart(ax, "test MAE × 1000" if task.molecules else _ACCURACY, "")
        for name, means, deviations, shift, colour in [
            ("gsp", cells["mean"], cells.deviation, -0.15, BLUE),
            ("published", cells.published, cells.published_deviation, 0.15, ORANGE),
        ]:
            if means.notna().any():
                places, style = np.arange(len(cells)) + shift, {"color": colour, "ms": 4, "lw": 1}
                entries[name] = ax.errorbar(means, places, None, deviations.fillna(0), "o", **style)
        # The share is drawn only where it rivals the models, so that it does not squeeze them.
        if (share := cells.get("largest_class", cells["mean"][:0]).max()) > ax.get_xlim()[0]:
            entries["largest class"] = ax.axvline(share, color=GREY, linestyle="--")
        names = cells.model.map(title_of) if ax.get_subplotspec().is_first_col() else []
        ax.set_yticks(range(len(cells)), [*names] or [""] * len(cells))
        title = graph_title(task.dataset) + (f", {task_title(task)}" if varied else "")
        ax.set(title=title, ylim=(len(cells) - 0.5, -0.5))
    if entries:
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=3, frameon=False)
    return figure


def _curves(experiment: Experiment, table: pd.DataFrame) -> Figure:
    """Accuracy against the number that varies, in a panel for each graph."""
    places = {task.label: task.variant[1] if task.variant else 0 for task in experiment.tasks}
    graphs = table.groupby("dataset", sort=False)
    figure, axes = _panels(len(graphs), (4.2 + 2.4 / len(graphs), 4.2))
    for ax, (graph, part) in zip(axes, graphs, strict=True):
        chart(ax, _AXES.get(graph, "share of the edges replaced"), _ACCURACY)
        ax.set_title(graph_title(graph))
        others, entries = zip(cycle(colormaps["Dark2"](range(1, 8))), cycle("sv^Dx+*P")), []
        for name, cells in part.groupby("model", sort=False):
            style = {"color": _PGNN_COLOURS.get(name), "marker": "o", "lw": 2, "zorder": 3}
            if name not in PGNNS:
                style = dict(zip(("color", "marker"), next(others), strict=True), lw=1, ls="--")
            if cells.runs.any():
                [line] = ax.plot(cells.task.map(places), cells["mean"], ms=4, **style)
                entries.append((line, title_of(name)))
        if entries:
            shares = part.groupby("task", sort=False).largest_class.mean()
            [line] = ax.plot(shares.index.map(places), shares, ":", color=INK, lw=1)
            entries.append((line, "largest class"))
    legend(axes[-1], entries, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def _histograms(experiment: Experiment, figures: dict[tuple[Task, str], list[Any]]) -> Figure:
    """The nodes by entropy, averaged over the runs, in a panel for each graph."""
    figure, axes = _panels(len(experiment.tasks), (5.2, 3.6))
    for ax, task in zip(axes, experiment.tasks, strict=True):
        chart(ax, "entropy of a node's aggregation weights (nats)", "nodes")
        ax.set_title(graph_title(task.dataset))
        done = {name: runs for (t, name), runs in figures.items() if t == task and runs}
        entries: list[tuple[Any, str]] = []
        for name, runs in done.items():
            if not entries:
                equal = _stairs(ax, runs, "equal_entropy_counts", color=GREY, fill=True, alpha=0.4)
                entries.append((equal, "equal weights"))
            outline = _stairs(ax, runs, "entropy_counts", color=_PGNN_COLOURS[name], lw=1.5)
            entries.append((outline, title_of(name)))
        legend(ax, entries, loc="upper right")
    return figure


def _stairs(ax: Any, runs: list[Any], key: str, **style: Any) -> Any:
    counts = np.mean(list(zip_longest(*(run[key] for run in runs), fillvalue=0)), axis=1)
    return ax.stairs(counts, runs[0]["entropy_bin"] * np.arange(len(counts) + 1), **style)


def _panels(n: int, size: tuple[float, float], columns: int = 2) -> tuple[Figure, list[Any]]:
    columns = min(n, columns)
    rows = math.ceil(n / columns)
    figure = Figure((size[0] * columns + 0.8, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, k + 1) for k in range(n)]
