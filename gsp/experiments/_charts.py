"""The figure of each experiment."""

import math
from collections.abc import Iterable
from itertools import cycle, zip_longest
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from gsp.experiments._catalogue import Experiment
from gsp.experiments._settings import PGNNS
from gsp.experiments._store import Cells, Store
from gsp.experiments._tables import graph_title, model_title, task_title
from gsp.plot import BLUE, GREY, INK, ORANGE, chart, legend, palette

_Entries: TypeAlias = list[tuple[Any, str]]  # of a legend

_PGNN_COLOURS = dict(zip(PGNNS, palette(len(PGNNS), ordered=True), strict=True))
_VARIANT_AXES = {"csbm": "φ, from heterophilic to homophilic"}


def draw(experiment: Experiment, table: pd.DataFrame, cells: Cells, store: Store) -> Figure:
    """The experiment's one figure."""
    if experiment.figure == "entropy":
        return _histograms(experiment, cells, store)
    if experiment.figure == "curves":
        return _curves(experiment, table)
    return _scores(experiment, table)


def _scores(experiment: Experiment, table: pd.DataFrame) -> Figure:
    """Our means beside the published ones, in a panel for each task."""
    height = 1 + 0.22 * table.model.nunique()
    figure, axes = _panels(len(experiment.tasks), (3.2, height), columns=4)
    has_variants = any(task.variant for task in experiment.tasks)
    entries: dict[str, Any] = {}
    for ax, task in zip(axes, experiment.tasks, strict=True):
        cells = table[table.task == task.label]
        chart(ax, task.score.axis, "")
        entries |= _error_bars(ax, cells)
        # The share is drawn only where it rivals the models, so that it does not squeeze them.
        share = cells.largest_class.max() if "largest_class" in cells else math.nan
        if share > ax.get_xlim()[0]:
            entries["largest class"] = ax.axvline(share, color=GREY, linestyle="--")

        is_named = ax.get_subplotspec().is_first_col()
        names = [model_title(name) if is_named else "" for name in cells.model]
        ax.set_yticks(range(len(cells)), names)
        title = graph_title(task.dataset)
        if has_variants:
            title += f", {task_title(task)}"
        ax.set(title=title, ylim=(len(cells) - 0.5, -0.5))
    if entries:
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=3, frameon=False)
    return figure


def _error_bars(ax: Any, cells: pd.DataFrame) -> dict[str, Any]:
    """A row for each model, with our figure just above the published one."""
    entries = {}
    for name, means, deviations, shift, colour in [
        ("gsp", cells["mean"], cells.deviation, -0.15, BLUE),
        ("published", cells.published, cells.published_deviation, 0.15, ORANGE),
    ]:
        if means.notna().any():
            rows = np.arange(len(cells)) + shift
            entries[name] = ax.errorbar(
                means, rows, xerr=deviations.fillna(0), fmt="o", color=colour, ms=4, lw=1
            )
    return entries


def _curves(experiment: Experiment, table: pd.DataFrame) -> Figure:
    """Accuracy against the number that varies, in a panel for each graph."""
    places = {task.label: task.variant[1] if task.variant else 0 for task in experiment.tasks}
    styles = _line_styles(table.model.unique())
    graphs = table.groupby("dataset", sort=False)
    legend_width = 2.4
    figure, axes = _panels(len(graphs), (4.2 + legend_width / len(graphs), 4.2))
    for ax, (graph, part) in zip(axes, graphs, strict=True):
        score = next(task.score for task in experiment.tasks if task.dataset == graph)
        chart(ax, _VARIANT_AXES.get(graph, "share of the edges replaced"), score.axis)
        ax.set_title(graph_title(graph))
        entries: _Entries = []
        for name, cells in part.groupby("model", sort=False):
            if cells.runs.any():
                [line] = ax.plot(cells.task.map(places), cells["mean"], ms=4, **styles[name])
                entries.append((line, model_title(name)))
        if "largest_class" in part and part.largest_class.notna().any():
            shares = part.groupby("task", sort=False).largest_class.mean()
            [line] = ax.plot(shares.index.map(places), shares, ":", color=INK, lw=1)
            entries.append((line, "largest class"))
    legend(axes[-1], entries, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def _line_styles(models: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Bold lines for pGNN, over dashed ones for the rest."""
    colours = cycle(colormaps["Dark2"](range(1, 8)))
    markers = cycle("sv^Dx+*P")
    styles: dict[str, dict[str, Any]] = {}
    for name in models:
        if name in PGNNS:
            styles[name] = {"color": _PGNN_COLOURS[name], "marker": "o", "lw": 2, "zorder": 3}
        else:
            styles[name] = {"color": next(colours), "marker": next(markers), "lw": 1, "ls": "--"}
    return styles


def _histograms(experiment: Experiment, cells: Cells, store: Store) -> Figure:
    """The nodes by entropy, averaged over the runs, in a panel for each graph."""
    figure, axes = _panels(len(experiment.tasks), (5.2, 3.6))
    for ax, task in zip(axes, experiment.tasks, strict=True):
        chart(ax, "entropy of a node's aggregation weights (nats)", "nodes")
        ax.set_title(graph_title(task.dataset))
        entries: _Entries = []
        for name in PGNNS:
            runs = store.figures(cells.get((task, name), []))
            if not runs:
                continue
            if not entries:  # equal weights are the same for every model
                equal = _stairs(ax, runs, "equal_entropy_counts", color=GREY, fill=True, alpha=0.4)
                entries.append((equal, "equal weights"))
            outline = _stairs(ax, runs, "entropy_counts", color=_PGNN_COLOURS[name], lw=1.5)
            entries.append((outline, model_title(name)))
        legend(ax, entries, loc="upper right")
    return figure


def _stairs(ax: Any, runs: list[Any], key: str, **style: Any) -> Any:
    by_bin = list(zip_longest(*(run[key] for run in runs), fillvalue=0))
    edges = runs[0]["entropy_bin"] * np.arange(len(by_bin) + 1)
    return ax.stairs(np.mean(by_bin, axis=1), edges, **style)


def _panels(n: int, size: tuple[float, float], columns: int = 2) -> tuple[Figure, list[Any]]:
    width, height = size
    columns = min(n, columns)
    rows = math.ceil(n / columns)
    figure = Figure((width * columns + 0.8, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, k + 1) for k in range(n)]
