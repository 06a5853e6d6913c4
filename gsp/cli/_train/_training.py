"""Several runs of one model. Each kind of problem knows how to train, score and predict."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gsp import datasets, experiments
from gsp._files import check_writable
from gsp._progress import progress
from gsp._typing import Array
from gsp.datasets import GraphDataset, NodeDataset, Split
from gsp.experiments import Settings, dropped_classes, largest_class_share, settings_for, split_for


@dataclass(frozen=True)
class Request:
    """What to train. A run's seed draws its weights, and its split too if splits vary."""

    title: str
    model: str
    protocol: str | None
    changes: Mapping[str, Any]
    seeds: range
    device: str | None
    checkpoints: Path | None

    def options(self, seed: int, *choices: Any) -> dict[str, Any]:
        """The options of `fit` for one run. Other choices give its checkpoint another name."""
        if self.checkpoints is None:
            return {"device": self.device}
        tag = hashlib.sha256(json.dumps(choices, sort_keys=True).encode()).hexdigest()[:8]
        file = self.checkpoints / f"{self.title}-{self.model}-{tag}-seed{seed}.pt"
        if not file.exists():  # one that exists may be finished, and then is only read
            check_writable(file)
        return {"device": self.device, "checkpoint": file}


@dataclass(frozen=True)
class Outcome:
    """The figures, ready for JSON, and the predictions of the run that did best on validation."""

    report: dict[str, Any]
    predictions: pd.DataFrame


@dataclass(frozen=True)
class Classification:
    """Predicting the class of each node."""

    dataset: NodeDataset
    class_names: Sequence[Any]

    default_model: ClassVar = "pgnn"
    default_checkpoints: ClassVar[Path | None] = None

    def train(self, request: Request) -> Outcome:
        protocol = request.protocol or self._usual_protocol()
        settings = settings_for(request.model, request.changes, self.dataset.name, protocol)
        dataset = experiments.prepared(self._with_features(), settings)

        runs: list[dict[str, Any]] = []
        for seed in progress(request.seeds, "Runs"):
            split = split_for(dataset, protocol, seed)
            options = request.options(seed, protocol, settings)
            model, result = experiments.run_on_nodes(
                request.model, settings, dataset, split, seed, **options
            )
            if all(result.validation_accuracy > run["validation_accuracy"] for run in runs):
                best_model, best_split = model, split
            figures = _figures(result, ["validation_accuracy", "test_accuracy"])
            figures["largest_class_share"] = largest_class_share(dataset.labels, split)
            runs.append(figures)

        report = _report(request, protocol, settings, runs)
        dropped = dropped_classes(dataset.labels, best_split)
        report["dropped_classes"] = [self.class_names[number] for number in dropped]
        return Outcome(report, self._predictions(best_model, dataset, best_split))

    def _usual_protocol(self) -> str:
        """The published splits, if there are any."""
        if not self.dataset.splits:
            return "random"
        return "public" if len(self.dataset.splits) == 1 else "fixed"

    def _with_features(self) -> NodeDataset:
        """Without features, each node is its own."""
        given = self.dataset
        if given.features is not None:
            return given
        identity = sp.eye_array(given.graph.n_nodes)
        return NodeDataset(given.graph, identity, given.labels, name=given.name)

    def _predictions(self, model: Any, dataset: NodeDataset, split: Split) -> pd.DataFrame:
        from gsp.torch import evaluating

        with evaluating(model):
            probabilities = model(dataset.features, dataset.graph).softmax(1).numpy(force=True)
        names = np.array([*self.class_names, None], object)  # the label -1 picks the last
        columns = {
            "predicted": names[probabilities.argmax(axis=1)],
            "probability": probabilities.max(axis=1),
            "label": names[dataset.labels],
            "set": _set_names(split),
        }
        return pd.DataFrame(columns, index=dataset.graph.label(dataset.labels).index)


@dataclass(frozen=True)
class Regression:
    """Predicting numbers for each molecule. All runs share one split."""

    dataset: GraphDataset

    default_model: ClassVar = "lanczosnet"
    default_checkpoints: ClassVar[Path | None] = Path("gsp-checkpoints")  # its runs are long

    def train(self, request: Request) -> Outcome:
        settings = settings_for(request.model, request.changes, molecules=True)
        if not self.dataset.n_targets:
            raise ValueError("The table has no column of targets to learn.")
        protocol = request.protocol or "random"
        split = datasets.split(self.dataset, protocol)

        runs: list[dict[str, Any]] = []
        for seed in progress(request.seeds, "Runs"):
            options = request.options(seed, settings)
            model, result = experiments.run_on_graphs(
                request.model, settings, self.dataset, split, seed, **options
            )
            if all(result.validation_mae < run["validation_mae"] for run in runs):
                best_model = model
            runs.append(_figures(result, ["validation_mae", "test_mae"]))

        report = _report(request, protocol, settings, runs)
        return Outcome(report, self._predictions(best_model, split))

    def _predictions(self, model: Any, split: Split) -> pd.DataFrame:
        from gsp.torch import predict_graphs

        rows = pd.RangeIndex(1, len(self.dataset) + 1, name="row")
        values = predict_graphs(model, self.dataset)
        table = pd.DataFrame(values, index=rows, columns=list(self.dataset.target_names))
        return table.assign(set=_set_names(split))


def _figures(result: Any, scores: list[str]) -> dict[str, Any]:
    """What the report says of one run. JSON has no NaN, so an empty set scores None."""
    figures: dict[str, Any] = {"epochs_run": len(result.history["train_loss"])}
    for name in scores:
        score = getattr(result, name)
        figures[name] = None if np.isnan(score) else score
    return figures


def _report(
    request: Request, protocol: str, settings: Settings, runs: list[dict[str, Any]]
) -> dict[str, Any]:
    return {
        "dataset": request.title,
        "model": request.model,
        "protocol": protocol,
        "settings": settings,
        "seeds": list(request.seeds),
        **{name: [run[name] for run in runs] for name in runs[0]},
    }


def _set_names(split: Split) -> Array:
    masks = [split.train, split.validation, split.test]
    return np.select(masks, ["train", "validation", "test"], default="")
