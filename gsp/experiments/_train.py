"""`train`: seeded runs of a model by its name, on any data, with the best one kept."""

import hashlib
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gsp import datasets
from gsp._util.checks import check_choice, check_count
from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.datasets import Split
from gsp.experiments._settings import DEEP_PGNN, Settings, settings_for
from gsp.experiments._task import SCORES, dropped_classes, largest_class_share, split_for
from gsp.experiments._train_data import TrainingData, own_split, training_data
from gsp.experiments._train_report import Training
from gsp.graphs import name_nodes
from gsp.io import Matcher

# The settings that every model has, but that are in no file of defaults.
_OF_FIT = ("metric", "loss", "class_weight", "batch_size", "standardize")


def train(
    data: Any,
    labels: Any = None,
    features: Any = None,
    *,
    model: str | None = None,
    split: Any = None,
    protocol: str | None = None,
    runs: int = 1,
    seed: int = 0,
    name: str | None = None,
    device: str | None = None,
    checkpoints: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Training:
    """Build and train a model for a data set, as ``gsp train`` does. Needs the ``torch`` extra.

    Parameters
    ----------
    data : Graph, NodeDataset, GraphDataset, or PyTorch Geometric's Data
    labels : Series, dict, array or DataFrame
        With a Graph: the classes or numbers of some nodes. A table holds several numbers, or
        several labels of 0 and 1.
    features : DataFrame or (n, features) array, optional
        With a Graph. A column of words becomes a feature for each word. Columns that hold the
        labels or the split, or only identify the rows, are left out. By default each node is its
        own feature.
    model : str, optional
        "pgnn", "deep-pgnn", "mlp", "lanczosnet", "adalanczosnet", or a baseline. By default each
        run trains the first two, and keeps the better on the validation set. Many graphs get
        "lanczosnet".
    split : optional
        As for `gsp.torch.fit`.
    protocol : str, optional
        Of `gsp.datasets.split`, in place of a split. By default the published splits, or "random".
    runs, seed : int
        Run r has the seed `seed` + r, which draws its weights, and its split of nodes.
    name : str, optional
        Of the data, in the report and in the names of checkpoints.
    device : str, optional
    checkpoints : path, optional
        A folder in which each run is saved after every epoch, and from which it resumes.
    **settings
        The model's, such as ``hidden``, ``p`` and ``n_layers``, and options of `gsp.torch.fit`.
        ``class_weight`` may be a dict by the names of classes.

    Returns
    -------
    Training

    Examples
    --------
    >>> from gsp.experiments import train
    >>> karate = gsp.datasets.load("karate")
    >>> sides = np.where(karate.labels, "officer", "teacher")
    >>> training = train(karate.graph, sides, epochs=10)
    >>> training.model.class_names
    ['officer', 'teacher']
    """
    seeds = range(check_count("seed", seed), seed + check_count("runs", runs, least=1))
    if split is not None and protocol is not None:
        raise ValueError("split takes the place of protocol. Give one of them.")
    settings = {key: value for key, value in settings.items() if value is not None}
    check_choice("metric", settings.get("metric"), [None, *SCORES])
    prepared = training_data(data, labels, features, settings)
    trainer = _Trainer(
        data=prepared,
        name=name or getattr(prepared.dataset, "name", None) or "data",
        split=None if split is None else own_split(split, prepared),
        protocol="own" if split is not None else protocol or _usual_protocol(prepared),
        changes=settings,
        device=device,
        checkpoints=None if checkpoints is None else Path(checkpoints),
    )
    candidates = [model] if model else trainer.usual_models()
    kept = [
        _best([trainer.run(candidate, seed) for candidate in candidates])
        for seed in progress(seeds, "Runs")
    ]
    best = _best(kept)
    return Training(
        model=_with_names(best, prepared),
        predictions=_predictions(best, prepared),
        report=trainer.report(kept, best) | {"candidates": candidates, "seeds": list(seeds)},
        dataset=prepared.dataset,
    )


@dataclass(frozen=True)
class _Run:
    """A trained model, with its outputs for every node or graph."""

    name: str
    settings: Settings
    model: Any
    result: Any  # of `fit`
    split: Split
    outputs: Array
    labels: Array
    scaling: dict[str, Array]  # the arguments of `Scaled`, if its features were scaled beforehand

    def score(self, metric: str, rows: Array) -> float:
        from gsp.torch import score_of

        return score_of(metric, self.outputs[rows], self.labels[rows])

    def figures(self, metric: str) -> dict[str, Any]:
        """What the report says about it. JSON has no NaN, so an empty set scores None."""
        scores = {"guess_score": self._guessing().score(metric, self.split.test)}
        for each in [metric] if metric == "mae" else ["accuracy", metric]:
            scores[f"validation_{each}"] = self.score(each, self.split.validation)
            scores[f"test_{each}"] = self.score(each, self.split.test)
        figures = {name: None if math.isnan(score) else score for name, score in scores.items()}
        if self.labels.dtype.kind == "i":
            figures["largest_class_share"] = largest_class_share(self.labels, self.split)
        return {"models": self.name, "epochs_run": len(self.result.history["train_loss"])} | figures

    def _guessing(self) -> "_Run":
        """A run that always gives the largest class of the training set, or its mean."""
        seen = self.labels[self.split.train]
        if seen.dtype.kind == "i":
            guess = np.bincount(seen, minlength=self.outputs.shape[1]).astype(float)
        else:  # a label is given where the output is above zero
            guess = np.nanmean(seen, axis=0) - (0 if self.result.metric == "mae" else 1 / 2)
        return replace(self, outputs=np.broadcast_to(guess, self.outputs.shape))


@dataclass(frozen=True)
class _Trainer:
    """What all runs of one call of `train` share."""

    data: TrainingData
    name: str
    split: Split | None
    protocol: str
    changes: Mapping[str, Any]
    device: str | None
    checkpoints: Path | None

    def usual_models(self) -> list[str]:
        """The models to try. A setting or a protocol that belongs to one of them chooses it."""
        if self.data.is_of_graphs:
            return ["lanczosnet"]
        if self.changes.keys() & {"n_layers", "input_dropout"}:
            return [DEEP_PGNN]
        if self.changes.keys() & {"p", "mu", "steps"} or self.protocol == "pgnn":
            return ["pgnn"]
        return ["pgnn", DEEP_PGNN]

    def run(self, name: str, seed: int) -> _Run:
        """Train one model, from the first of its checkpoints that no other run has taken."""
        from gsp.experiments._runs import train_model
        from gsp.torch import OtherRunError, predict_graphs, predict_nodes

        settings, labels = self._settings(name), self.data.labels
        options = {"class_weight": "auto", "standardize": not settings.get("normalize")} | settings
        if self.data.is_of_graphs:
            split = self.split or datasets.split(self.data.dataset, self.protocol)
            asks_for_classes = "class_weight" in settings or settings.get("metric", "mae") != "mae"
            if asks_for_classes or _are_yes_or_no(labels[split.validation]):
                options.setdefault("loss", None)  # in place of the paper's absolute error
        else:
            split = self.split or split_for(self.data.dataset, self.protocol, seed)

        starts = self._starts(name, settings, seed)
        while True:
            file, dataset, scaling = next(starts)
            with suppress(OtherRunError):
                place = {"device": self.device, "checkpoint": file}
                model, result = train_model(name, options, dataset, split, seed, **place)
                if self.data.is_of_graphs:
                    outputs = predict_graphs(model, dataset)
                else:
                    outputs = predict_nodes(model, dataset, batched="batch_size" in settings)
                return _Run(name, settings, model, result, split, outputs, labels, scaling)

    def report(self, runs: list[_Run], best: _Run) -> dict[str, Any]:
        """What was trained, and a list of each figure over the runs."""
        metric = _common_metric(runs)
        figures = [run.figures(metric) for run in runs]
        report: dict[str, Any] = {
            "dataset": self.name,
            "model": best.name,
            "protocol": self.protocol,
            "metric": metric,
            "settings": best.settings,
            **{name: [each[name] for each in figures] for name in figures[0]},
        }
        names = list(self.data.output_names)
        if self.data.labels.dtype.kind != "i":
            return report | {"targets": names}
        dropped = [names[number] for number in dropped_classes(self.data.labels, best.split)]
        return report | {"classes": names, "dropped_classes": dropped}

    def _settings(self, name: str) -> Settings:
        changes = {key: value for key, value in self.changes.items() if key not in _OF_FIT}
        settings = settings_for(name, changes, self.data.dataset, self.protocol)
        settings |= {key: self.changes[key] for key in _OF_FIT if key in self.changes}
        if isinstance(settings.get("class_weight"), Mapping):
            settings["class_weight"] = _weights(settings["class_weight"], self.data.output_names)
        return settings

    def _starts(
        self, name: str, settings: Settings, seed: int
    ) -> Iterator[tuple[Path | None, Any, dict[str, Array]]]:
        """Each checkpoint to try, with the data that its run learns from and their scaling."""
        from gsp.experiments._runs import prepared

        def file(named_by: Settings, number: int = 1) -> Path | None:
            if self.checkpoints is None:
                return None
            choices = [named_by] if self.data.is_of_graphs else [self.protocol, named_by]
            tag = hashlib.sha256(json.dumps(choices, sort_keys=True).encode()).hexdigest()[:8]
            suffix = f"-{number}" if number > 1 else ""
            return self.checkpoints / f"{self.name}-{name}-{tag}-seed{seed}{suffix}.pt"

        # On request, gsp 0.1.0 standardised a whole table before training.
        is_table = self.data.feature_names is not None and settings.get("standardize", True)
        if is_table and (old := file(settings | {"standardize": True})) and old.exists():
            x = self.data.dataset.features
            mean, scale = x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1)
            scaled = replace(self.data.dataset, features=(x - mean) / scale)
            yield old, prepared(scaled, settings), {"mean": mean, "scale": scale}

        dataset = prepared(self.data.dataset, settings)
        for number in count(1):
            yield file(settings, number), dataset, {}


def _usual_protocol(data: TrainingData) -> str:
    """The published splits, if there are any."""
    if data.is_of_graphs or not data.dataset.splits:
        return "random"
    return "public" if len(data.dataset.splits) == 1 else "fixed"


def _are_yes_or_no(targets: Array) -> bool:
    """Whether they are all 0 or 1, with enough of each for a ROC AUC."""
    n_noes, n_yeses = (np.sum(targets == answer, axis=0) for answer in (0, 1))
    n_known = np.sum(~np.isnan(targets), axis=0)
    return bool((n_noes + n_yeses == n_known).all() and np.minimum(n_noes, n_yeses).max() > 1)


def _common_metric(runs: list[_Run]) -> str:
    """If `fit` found a rare class neglected in any run, then plain accuracy would mislead."""
    was_balanced = any("validation_balanced_accuracy" in run.result.history for run in runs)
    return "balanced_accuracy" if was_balanced else str(runs[0].result.metric)


def _best(runs: list[_Run]) -> _Run:
    """The first with the best validation score."""
    metric = _common_metric(runs)
    choose = max if SCORES[metric].more_is_better else min
    return choose(runs, key=lambda run: run.score(metric, run.split.validation))


def _weights(by_name: Mapping[Any, float], class_names: Sequence[Any]) -> list[float]:
    """A weight for each class. Those that are not named have 1."""
    weights = [1.0] * len(class_names)
    for name, weight in by_name.items():
        [place] = Matcher(class_names).rows([str(name)])
        if place < 0:
            raise ValueError(
                f"There is no class {name!r} to weigh. The classes are "
                f"{name_nodes(list(class_names))}."
            )
        weights[place] = weight
    return weights


def _with_names(run: _Run, data: TrainingData) -> Any:
    """The run's model, with all that `save` and `predict` need to apply it to new data."""
    from gsp.torch import Scaled, note_usage

    model = run.model
    normalize = run.settings.get("normalize", False)
    if normalize or run.scaling:
        model = Scaled(model, normalize=normalize, **run.scaling).eval()
    if not data.has_features:
        ids = data.dataset.graph.nodes
        note_usage(model, nodes=[node if type(node) is int else str(node) for node in ids])
    note_usage(model, categories=data.categories)
    model.class_names = list(data.output_names)
    model.feature_names = data.feature_names or data.dataset.feature_names
    return model


def _predictions(run: _Run, data: TrainingData) -> pd.DataFrame:
    """The table of `predict`, with each row's set, and for nodes their labels."""
    from gsp.torch import prediction_table

    names, split = data.output_names, run.split
    masks = [split.train, split.validation, split.test]
    sets = np.select(masks, ["train", "validation", "test"], default="")
    graph = None if data.is_of_graphs else data.dataset.graph
    if data.labels.dtype.kind == "i":
        table = prediction_table(run.outputs, "classes", names, graph)
        table.insert(1, "probability", table.iloc[:, 1:].max(axis=1))
        table.insert(2, "label", np.array([*names, None], object)[data.labels])  # -1 is the last
        table.insert(3, "set", sets)
        return table
    predicts = "numbers" if run.result.metric == "mae" else "labels"
    table = prediction_table(run.outputs, predicts, names, graph)
    if graph is not None:
        given = pd.DataFrame(data.labels, table.index, [f"label_{name}" for name in names])
        table = pd.concat([table, given], axis=1)
    return table.assign(set=sets)
