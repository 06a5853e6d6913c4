"""The work behind ``gsp train``: several runs on a named data set, or on a user's files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gsp import datasets
from gsp._checks import check_count
from gsp._progress import progress
from gsp._typing import Array
from gsp.datasets import GraphDataset, NodeDataset, Split
from gsp.experiments import _runs
from gsp.experiments._settings import settings_for
from gsp.experiments._task import dropped_classes, largest_class_share, split_for
from gsp.graphs import Graph
from gsp.torch import predict_graphs


@dataclass(frozen=True)
class Request:
    """What to train. Run r has the seed `seed` + r, and so has its split if splits vary."""

    title: str
    model: str
    protocol: str | None
    changes: Mapping[str, Any]
    runs: int = 1
    seed: int = 0
    device: str | None = None
    checkpoints: Path | None = None

    @property
    def seeds(self) -> range:
        return range(
            check_count("seed", self.seed), self.seed + check_count("runs", self.runs, least=1)
        )

    def options(self, seed: int, *choices: Any) -> dict[str, Any]:
        """The options of `fit` for one run."""
        file = _runs.checkpoint_in(self.checkpoints, f"{self.title}-{self.model}", seed, *choices)
        return {"device": self.device, "checkpoint": file}


@dataclass(frozen=True)
class Outcome:
    """The figures, ready for JSON, and the predictions of the run that did best on validation."""

    report: dict[str, Any]
    predictions: pd.DataFrame


def classify(dataset: NodeDataset, request: Request, classes: Any = None) -> Outcome:
    """Train on nodes. `classes` names the labels."""
    protocol = request.protocol or {0: "random", 1: "public"}.get(len(dataset.splits), "fixed")
    settings = settings_for(request.model, request.changes, dataset.name, protocol)
    if dataset.features is None:  # each node is then its own feature
        own = sp.eye_array(dataset.graph.n_nodes)
        dataset = NodeDataset(dataset.graph, own, dataset.labels, name=dataset.name)
    dataset, runs = _runs.prepared(dataset, settings), []
    for seed in progress(request.seeds, "Runs"):
        split = split_for(dataset, protocol, seed)
        options = request.options(seed, protocol, settings)
        runs.append(
            (*_runs.run_on_nodes(request.model, settings, dataset, split, seed, **options), split)
        )

    model, _, split = max(runs, key=lambda run: run[1].validation_accuracy)
    beliefs, labels = _runs.class_probabilities(model, dataset), dataset.labels
    names = np.array([*(range(dataset.n_classes) if classes is None else classes), None], object)
    predictions = pd.DataFrame(
        {
            "predicted": names[beliefs.argmax(axis=1)],
            "probability": beliefs.max(axis=1),
            "label": names[labels],
            "set": _set_names(split),
        },
        dataset.graph.label(labels).index,
    )
    report = _report(request, protocol, settings, runs, ["validation_accuracy", "test_accuracy"])
    report["largest_class_share"] = [largest_class_share(labels, split) for *_, split in runs]
    report["dropped_classes"] = names[dropped_classes(labels, split)].tolist()
    return Outcome(report, predictions)


def regress(dataset: GraphDataset, request: Request) -> Outcome:
    """Train on molecules. All runs share one split."""
    settings = settings_for(request.model, request.changes, molecules=True)
    if not dataset.n_targets:
        raise ValueError("The table has no column of targets to learn.")
    split, runs = datasets.split(dataset, request.protocol or "random"), []
    for seed in progress(request.seeds, "Runs"):
        options = request.options(seed, settings)
        runs.append(_runs.run_on_graphs(request.model, settings, dataset, split, seed, **options))
    model, _ = min(runs, key=lambda run: run[1].validation_mae)
    rows = pd.RangeIndex(1, len(dataset) + 1, name="row")
    predictions = pd.DataFrame(predict_graphs(model, dataset), rows, list(dataset.target_names))
    report = _report(request, "random", settings, runs, ["validation_mae", "test_mae"])
    return Outcome(report, predictions.assign(set=_set_names(split)))


def labelled(
    graph: Graph, features: pd.DataFrame | None, labels: pd.Series
) -> tuple[NodeDataset, list[Any]]:
    """A user's tables as a data set, and the name of each class."""
    numbers, classes = pd.factorize(labels, sort=True)
    if features is not None:
        # One table may hold both, and must not give the answer away.
        features = features.drop(columns=[labels.name], errors="ignore")
        if (gaps := features.isna().any(axis=1)).any():
            raise ValueError(
                f"The table of features lacks a value for {gaps.sum():,} of the nodes, such as "
                f"{gaps.idxmax()!r}. Fill the gaps first, for example with gsp.inpaint."
            )
    return NodeDataset(graph, features, pd.Series(numbers, labels.index)), classes.tolist()


def _report(
    request: Request, protocol: str, settings: Any, runs: list[Any], figures: list[str]
) -> dict[str, Any]:
    results = [run[1] for run in runs]
    return {
        "dataset": request.title,
        "model": request.model,
        "protocol": protocol,
        "settings": settings,
        "seeds": list(request.seeds),
        "epochs_run": [len(result.history["train_loss"]) for result in results],
        **{name: [_or_none(getattr(result, name)) for result in results] for name in figures},
    }


def _or_none(figure: float) -> float | None:
    return None if np.isnan(figure) else figure  # JSON has no NaN


def _set_names(split: Split) -> Array:
    return np.select(list(vars(split).values()), list(vars(split)), "")
