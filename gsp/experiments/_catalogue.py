"""The tables and figures of the two papers, and that of DeepPGNN, as tasks and rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from gsp._util.checks import check_choice
from gsp.datasets import HOMOPHILIC
from gsp.experiments._model import Model
from gsp.experiments._own_data import OwnTask, is_data, own_task, parted
from gsp.experiments._settings import (
    CHOSEN_PGNN,
    DEEP_PGNN,
    LINEAR_DEEP_PGNN,
    MODELS,
    PGNNS,
    Row,
    Settings,
    name_of,
)
from gsp.experiments._task import BlockModelTask, MoleculeTask, NodeTask, Task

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
        if self.depth == 0:
            return []
        if self.varied:
            return [task for task in self.tasks if task.variant]
        return [task for task in self.tasks if not task.variant]

    def narrowed(
        self,
        models: Iterable[str] | None,
        datasets: Iterable[str] | None,
        add: Iterable[Model],
        own: list[OwnTask],
    ) -> Self:
        """The part that a user asks for, with their own models and data."""
        added = self._checked_models(add)
        rows = (*self._rows_named(models), *added)
        tasks = self._tasks_named(datasets)
        for task in own:
            if task.dataset in [other.dataset for other in tasks]:
                raise ValueError(f"Two data sets are called {task.dataset!r}. Rename yours.")
            tasks += self._tasks_on(task)
        if not tasks or (self.trains and not rows):
            raise ValueError("Nothing is left to run: name at least one model and one data set.")
        return replace(
            self,
            rows=rows,
            tasks=tasks,
            runs=max([self.runs, *(len(task.contents.splits) for task in own)]),
        )

    def shortened(self) -> Self:
        """A few seconds' worth: the first and the last task on one data set."""
        graphs = [task.dataset for task in self.tasks]
        own = [task.dataset for task in self.tasks if isinstance(task, OwnTask)]
        graph = next(name for name in (*own, self.quick, *graphs) if name in graphs)
        tasks = [task.shortened() for task in self.tasks if task.dataset == graph]
        return replace(
            self,
            name=f"{self.name}-quick",
            title=f"{self.title} (quick mode: the figures mean nothing)",
            tasks=tuple(dict.fromkeys([tasks[0], tasks[-1]])),
            runs=2,
            changes=tasks[0].quick_settings,
        )

    def _checked_models(self, add: Iterable[Model]) -> list[Model]:
        models: list[Model] = [add] if isinstance(add, Model) else list(add)
        taken = {*MODELS, *PGNNS, LINEAR_DEEP_PGNN}
        for model in models:
            if not isinstance(model, Model):
                raise TypeError(f"add must hold gsp.experiments.Model values, got {model!r}.")
            if model.name in taken:
                raise ValueError(f"There is already a model called {model.name!r}. Rename yours.")
            if self.figure in ("entropy", "none"):
                raise ValueError(f"{self.name} compares no models, so none can be added.")
            taken.add(model.name)
        return models

    def _rows_named(self, models: Iterable[str] | None) -> list[Row]:
        """The name "pgnn" stands for all of pGNN's rows."""
        if models is None:
            return list(self.rows)
        rows = [*self.rows, *(name for name in self.on_request if name not in self.rows)]
        known = [name_of(row) for row in rows]
        if PGNNS.keys() <= set(known):
            known.append("pgnn")
        wanted = _among(f"In {self.name}, a model", models, known)
        if "pgnn" in wanted:
            wanted += PGNNS
        return [row for row in rows if row in wanted]

    def _tasks_on(self, own: OwnTask) -> tuple[Task, ...]:
        """A user's data set, with each change that this experiment makes to a graph."""
        public = [task for task in self.tasks if type(task) is NodeTask]
        if not self.trains or (self.tasks and not public):
            raise ValueError(
                f"{self.name} cannot take a data set of your own. To compare models on it, give "
                "it in place of the experiment's name."
            )
        tasks = [replace(own, noise=task.noise, entropy=task.entropy) for task in public]
        return tuple(dict.fromkeys(tasks or [own]))

    def _tasks_named(self, datasets: Iterable[str] | None) -> tuple[Task, ...]:
        """The name of a data set stands for all its tasks."""
        known = [task.dataset for task in self.tasks] + [task.label for task in self.tasks]
        wanted = _among(f"In {self.name}, a data set or task", datasets, known)
        return tuple(task for task in self.tasks if task.dataset in wanted or task.label in wanted)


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
    if is_data(name) or hasattr(name, "index_select"):  # a Dataset of PyG has the latter
        if datasets is not None:
            raise ValueError("datasets goes with an experiment's name, not with a data set.")
        task = own_task(name, None, metric)
        experiment = _comparison_on(task.dataset).narrowed(models, None, add, [task])
    else:
        [name] = _among("The experiment", str(name), list(EXPERIMENTS))
        public, own = parted(datasets, metric)
        experiment = EXPERIMENTS[name].narrowed(models, public, add, own)
    return experiment.shortened() if quick else experiment


def _comparison_on(dataset: str) -> Experiment:
    """The experiment that a user's data set stands for, still without its task."""
    name, title = f"models-on-{dataset}", f"Models on {dataset}"
    return Experiment(name, title, (), _USUAL_ROWS, quick=dataset, on_request=_ALL_ROWS)


def _among(what: str, given: Iterable[str] | None, known: list[str]) -> list[str]:
    """The names given, in any letter case and with - or _. By default all."""
    if given is None:
        return list(known)
    if isinstance(given, str):
        given = [given]
    by_spelling = {_spelling(name): name for name in known}
    found = [by_spelling.get(_spelling(name), name) for name in given]
    return [check_choice(what, name, by_spelling.values()) for name in found]


def _spelling(name: object) -> str:
    return str(name).lower().replace("_", "-")


EXPERIMENTS = {
    experiment.name: experiment
    for experiment in [
        Experiment(
            "statistics",
            "The graphs of the pGNN paper",
            tuple(NodeTask(name, "pgnn") for name in HOMOPHILIC + HETEROPHILIC),
            (),
            quick="texas",
            figure="none",
            depth=0,
        ),
        Experiment(
            "homophilic",
            "pGNN on homophilic graphs",
            tuple(NodeTask(name, "pgnn") for name in HOMOPHILIC),
            (*_PGNN_ROWS, CHOSEN_PGNN),
            on_request=_DEEP_ROWS,
            quick="cora",
        ),
        Experiment(
            "heterophilic",
            "pGNN on heterophilic graphs",
            tuple(NodeTask(name, "pgnn") for name in HETEROPHILIC),
            (*_PGNN_ROWS, CHOSEN_PGNN),
            on_request=_DEEP_ROWS,
            quick="texas",
        ),
        Experiment(
            "heterophilic-fixed",
            "pGNN on heterophilic graphs, with the fixed splits",
            tuple(NodeTask(name, "fixed") for name in (*HETEROPHILIC[:-1], *_CORRECTED)),
            (*_PGNN_ROWS, CHOSEN_PGNN),
            on_request=_DEEP_ROWS,
            quick="texas",
        ),
        Experiment(
            "csbm",
            "pGNN on block models, from heterophilic to homophilic",
            tuple(BlockModelTask("csbm", "random", phi=k / 4) for k in range(-4, 5)),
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
                NodeTask(name, "pgnn", noise=k / 4 or None)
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
            tuple(NodeTask(name, "pgnn", entropy=True) for name in ("cora", "chameleon")),
            tuple(PGNNS),
            quick="cora",
            figure="entropy",
            depth=0,
        ),
        Experiment(
            "citation",
            "LanczosNet on citation graphs",
            tuple(
                NodeTask(name, "public", rate=rate)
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
            (MoleculeTask("qm8", "random"),),
            (*_LANCZOS_ROWS, "gpnn"),
            quick="qm8",
            depth=0,
            runs=1,
        ),
        Experiment(
            "deep",
            "DeepPGNN on heterophilic graphs, with the fixed splits",
            (
                NodeTask("minesweeper", "fixed", metric="roc_auc"),
                NodeTask("chameleon_filtered", "fixed"),
                NodeTask("squirrel_filtered", "fixed"),
            ),
            ("gcn", *_DEEP_ROWS),
            on_request=_ALL_ROWS,
            quick="chameleon_filtered",
        ),
    ]
}
