"""The tables and figures of the two papers, and that of DeepPGNN, as tasks and rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from gsp._util.checks import check_choice
from gsp.datasets import HOMOPHILIC
from gsp.experiments._model import Model
from gsp.experiments._own_data import is_data, names_and_tasks, own_task
from gsp.experiments._settings import (
    CHOSEN_PGNN,
    DEEP_PGNN,
    LINEAR_DEEP_PGNN,
    MODELS,
    PGNNS,
    Row,
    Settings,
)
from gsp.experiments._task import Task

HETEROPHILIC = ("chameleon", "squirrel", "actor", "wisconsin", "texas", "cornell_old")

# The versions of heterophilic graphs that have neither wrong labels nor duplicated nodes.
_CORRECTED = ("cornell", "chameleon_filtered", "squirrel_filtered")
_LABEL_RATES = {
    "cora": (0.03, 0.01, 0.005),
    "citeseer": (0.01, 0.005, 0.003),
    "pubmed": (0.001, 0.0005, 0.0003),
}
_PGNN_ROWS = ("mlp", "gcn", "sgc", "gat", "jknet", "appnp", "gprgnn", *PGNNS)
_LANCZOS_ROWS = (
    *("gcn-fp", "ggnn", "dcnn", "chebynet", "gcn", "mpnn", "graphsage", "gat"),
    *("lanczosnet", "adalanczosnet"),
)
_DEEP_ROWS = (LINEAR_DEEP_PGNN, DEEP_PGNN)
# What a user's data set meets unless they name the models: one of each kind.
_USUAL_ROWS = ("mlp", "gcn", "appnp", *PGNNS, CHOSEN_PGNN, DEEP_PGNN, "lanczosnet")
_ALL_ROWS = tuple(dict.fromkeys([*_PGNN_ROWS, CHOSEN_PGNN, *_DEEP_ROWS, *MODELS]))
_QUICK_SIZE = 200  # nodes of a block model, or molecules


@dataclass(frozen=True)
class Experiment:
    """A table, with a column for each task."""

    name: str
    title: str
    tasks: tuple[Task, ...]
    rows: tuple[Row, ...]
    quick: str  # the data set of the quick mode
    figure: Literal["scores", "curves", "entropy", "none"] = "scores"
    depth: int | None = None  # how many settings of each grid the search tries
    varied: bool = False  # whether each variant of a task has a search of its own
    runs: int = 10
    on_request: tuple[str, ...] = ()  # rows that are run only if they are named
    changes: Settings = field(default_factory=dict)  # to every model's settings

    @property
    def trains(self) -> bool:
        """Whether it has runs. The one that has none only describes its graphs."""
        return self.figure != "none"

    @property
    def searched(self) -> list[Task]:
        """The tasks whose settings this experiment chooses. Its others inherit theirs."""
        tasks = [task for task in self.tasks if bool(task.variant) == self.varied]
        return [] if self.depth == 0 else tasks


def names() -> tuple[str, ...]:
    """Return the experiments that `reproduce` knows.

    Examples
    --------
    >>> from gsp.experiments import names
    >>> names()[:3]
    ('statistics', 'homophilic', 'heterophilic')
    """
    return tuple(EXPERIMENTS)


def find(
    name: Any,
    models: Iterable[str] | None,
    datasets: Any,
    add: Iterable[Model],
    metric: str | None,
    quick: bool,
) -> Experiment:
    """The experiment that a user's options describe. In place of a name, they may give data."""
    own: list[Task] = []
    if is_data(name) or hasattr(name, "index_select"):  # a Dataset of PyG has the latter
        if datasets is not None:
            raise ValueError("datasets goes with an experiment's name, not with a data set.")
        own = [own_task(name, None, metric)]
        graph = own[0].dataset
        name, title = f"models-on-{graph}", f"Models on {graph}"
        whole = Experiment(name, title, (), _USUAL_ROWS, quick=graph, on_request=_ALL_ROWS)
    else:
        [name] = _among("The experiment", str(name), list(EXPERIMENTS))
        whole = EXPERIMENTS[name]
        if datasets is not None:
            datasets, own = names_and_tasks(datasets, metric)
        if metric is not None and not own:
            raise ValueError("metric is for a data set of your own. The others keep their papers'.")

    rows, tasks = _rows(whole, models, add), _tasks(whole, datasets, own)
    if not tasks or (whole.trains and not rows):
        raise ValueError("Nothing is left to run: name at least one model and one data set.")
    runs = max([whole.runs, *(len(task.own.splits) for task in own if task.own is not None)])
    experiment = replace(whole, rows=tuple(rows), tasks=tuple(tasks), runs=runs)
    return _shortened(experiment, own[0].dataset if own else whole.quick) if quick else experiment


def _rows(experiment: Experiment, models: Iterable[str] | None, add: Iterable[Model]) -> list[Row]:
    """The rows that are named, where "pgnn" stands for all of pGNN's, and a user's own."""
    rows = list(experiment.rows)
    if models is not None:
        rows = list(dict.fromkeys([*rows, *experiment.on_request]))
        known = [*map(str, rows), *(["pgnn"] if PGNNS.keys() <= set(rows) else [])]
        wanted = _among(f"In {experiment.name}, a model", models, known)
        rows = [row for row in rows if row in wanted or (row in PGNNS and "pgnn" in wanted)]
    taken = set(_ALL_ROWS)
    for model in [add] if isinstance(add, Model) else add:
        if not isinstance(model, Model):
            raise TypeError(f"add must hold gsp.experiments.Model values, got {model!r}.")
        if model.name in taken:
            raise ValueError(f"There is already a model called {model.name!r}. Rename yours.")
        if experiment.figure in ("entropy", "none"):
            raise ValueError(f"{experiment.name} compares no models, so none can be added.")
        taken.add(model.name)
        rows.append(model)
    return rows


def _tasks(experiment: Experiment, named: list[str] | None, own: list[Task]) -> list[Task]:
    """The tasks that are named, where a data set stands for all of its, and a user's own."""
    tasks = list(experiment.tasks)
    if named is not None:
        known = [task.dataset for task in tasks] + [task.label for task in tasks]
        wanted = _among(f"In {experiment.name}, a data set or task", named, known)
        tasks = [task for task in tasks if task.dataset in wanted or task.label in wanted]
    # A user's graph undergoes each change that the experiment makes to its own.
    changes = dict.fromkeys((task.noise, task.entropy) for task in experiment.tasks)
    for task in own:
        if experiment.name in ("statistics", "csbm", "qm8"):
            raise ValueError(
                f"{experiment.name} cannot take a data set of your own. To compare models on it, "
                "give it in place of the experiment's name."
            )
        if task.dataset in [other.dataset for other in tasks]:
            raise ValueError(f"Two data sets are called {task.dataset!r}. Rename yours.")
        changed = [replace(task, noise=noise, entropy=entropy) for noise, entropy in changes]
        tasks += changed or [task]
    return tasks


def _shortened(experiment: Experiment, graph: str) -> Experiment:
    """A few seconds' worth: the first and the last task on this graph, or else on the first."""
    graphs = [task.dataset for task in experiment.tasks]
    graph = graph if graph in graphs else graphs[0]
    tasks = [task for task in experiment.tasks if task.dataset == graph]
    if tasks[0].is_of_molecules or tasks[0].phi is not None:
        tasks = [replace(task, size=_QUICK_SIZE) for task in tasks]
    return replace(
        experiment,
        name=f"{experiment.name}-quick",
        title=f"{experiment.title} (quick mode: the figures mean nothing)",
        tasks=tuple(dict.fromkeys([tasks[0], tasks[-1]])),
        runs=2,
        changes={"epochs": 3, "hidden": 8} | ({"n_layers": 2} if tasks[0].is_of_molecules else {}),
    )


def _among(what: str, given: Iterable[str], known: list[str]) -> list[str]:
    """The names given, in any letter case and with - or _."""

    def plain(name: object) -> str:
        return str(name).lower().replace("_", "-")

    by_spelling = {plain(name): name for name in known}
    return [
        check_choice(what, by_spelling.get(plain(name), name), by_spelling.values())
        for name in ([given] if isinstance(given, str) else given)
    ]


def _pgnn_table(name: str, on: str, graphs: Iterable[str], protocol: str, quick: str) -> Experiment:
    tasks, rows = tuple(Task(graph, protocol) for graph in graphs), (*_PGNN_ROWS, CHOSEN_PGNN)
    return Experiment(name, f"pGNN on {on}", tasks, rows, quick, on_request=_DEEP_ROWS)


EXPERIMENTS = {
    experiment.name: experiment
    for experiment in [
        Experiment(
            "statistics",
            "The graphs of the pGNN paper",
            tuple(Task(name, "pgnn") for name in HOMOPHILIC + HETEROPHILIC),
            (),
            quick="texas",
            figure="none",
            depth=0,
        ),
        _pgnn_table("homophilic", "homophilic graphs", HOMOPHILIC, "pgnn", quick="cora"),
        _pgnn_table("heterophilic", "heterophilic graphs", HETEROPHILIC, "pgnn", quick="texas"),
        _pgnn_table(
            "heterophilic-fixed",
            "heterophilic graphs, with the fixed splits",
            (*HETEROPHILIC[:-1], *_CORRECTED),
            "fixed",
            quick="texas",
        ),
        Experiment(
            "csbm",
            "pGNN on block models, from heterophilic to homophilic",
            tuple(Task("csbm", "random", phi=k / 4) for k in range(-4, 5)),
            _PGNN_ROWS,
            quick="csbm",
            figure="curves",
            depth=1,
            varied=True,
        ),
        Experiment(
            "noisy-edges",
            "pGNN with a share of the edges replaced at random",
            tuple(
                Task(name, "pgnn", noise=k / 4 or None)
                for name in ("cora", "wisconsin")
                for k in range(5)
            ),
            _PGNN_ROWS,
            quick="wisconsin",
            figure="curves",
            depth=1,
            varied=True,
        ),
        Experiment(
            "entropy",
            "The entropy of a trained pGNN's aggregation weights",
            tuple(Task(name, "pgnn", entropy=True) for name in ("cora", "chameleon")),
            tuple(PGNNS),
            quick="cora",
            figure="entropy",
            depth=0,
        ),
        Experiment(
            "citation",
            "LanczosNet on citation graphs",
            tuple(
                Task(name, "public", rate=rate)
                for name, rates in _LABEL_RATES.items()
                for rate in (None, *rates)
            ),
            _LANCZOS_ROWS,
            quick="cora",
            depth=3,
        ),
        Experiment(
            "qm8",
            "LanczosNet on QM8",
            (Task("qm8", "random"),),
            (*_LANCZOS_ROWS, "gpnn"),
            quick="qm8",
            depth=0,
            runs=1,
        ),
        Experiment(
            "deep",
            "DeepPGNN on heterophilic graphs, with the fixed splits",
            (
                Task("minesweeper", "fixed", metric="roc_auc"),
                Task("chameleon_filtered", "fixed"),
                Task("squirrel_filtered", "fixed"),
            ),
            ("gcn", *_DEEP_ROWS),
            on_request=_ALL_ROWS,
            quick="chameleon_filtered",
        ),
    ]
}
