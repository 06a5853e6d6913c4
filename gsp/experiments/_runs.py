"""One seeded run of a model, from its name and settings."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.preprocessing import normalize

from gsp._typing import Array
from gsp.datasets import GraphDataset, NodeDataset, Split
from gsp.experiments._model import Model
from gsp.experiments._settings import Row, Settings, model_of
from gsp.torch import (
    PGNN,
    AdaLanczosNet,
    FitResult,
    GraphFitResult,
    GraphRegressor,
    LanczosNet,
    evaluating,
    fit,
    fit_graphs,
    seeded,
)

_TRAINING = ("epochs", "patience", "lr", "weight_decay", "batch_size", "loss")
_SHAPING = ("hidden", "embedding", "normalize")
_OURS: dict[str, Callable[..., Any]] = {
    "pgnn": PGNN,
    "mlp": partial(PGNN, p=2, mu=1, steps=0),  # pGNN without its propagation
    "lanczosnet": LanczosNet,
    "adalanczosnet": AdaLanczosNet,
}


def run_on_nodes(
    kind: Row, settings: Settings, dataset: NodeDataset, split: Split, seed: int, **options: Any
) -> tuple[Any, FitResult]:
    """Train a classifier on `prepared` data. The options go to `fit`."""
    model = classifier(kind, settings, dataset, seed)
    return model, fit(model, dataset, split, seed=seed, **_training(settings), **options)


def run_on_graphs(
    kind: Row, settings: Settings, dataset: GraphDataset, split: Split, seed: int, **options: Any
) -> tuple[GraphRegressor, GraphFitResult]:
    """Train a regressor. The options go to `fit_graphs`."""
    model = regressor(kind, settings, dataset, seed)
    return model, fit_graphs(model, dataset, split, seed=seed, **_training(settings), **options)


def classifier(kind: Row, settings: Settings, dataset: NodeDataset, seed: int) -> Any:
    """An untrained model of nodes."""
    with seeded(seed):
        return _build(kind, settings, max(dataset.n_features, 1), max(dataset.n_classes, 1))


def regressor(kind: Row, settings: Settings, dataset: GraphDataset, seed: int) -> GraphRegressor:
    """An untrained model of graphs."""
    sizes = settings["embedding"], settings["hidden"]
    with seeded(seed):
        backbone = _build(kind, settings | {"n_edge_types": dataset.n_edge_types}, *sizes)
        return GraphRegressor(backbone, dataset.n_targets, n_node_types=dataset.n_node_types)


def prepared(dataset: NodeDataset, settings: Settings) -> NodeDataset:
    """The data as the settings want it."""
    if not settings["normalize"] or dataset.features is None:
        return dataset
    return replace(dataset, features=normalize(dataset.features, "l1"))


def class_probabilities(model: Any, dataset: NodeDataset) -> Array:
    """A trained classifier's (nodes, classes) beliefs."""
    with evaluating(model):
        return model(dataset.features, dataset.graph).softmax(1).numpy(force=True)


def checkpoint_in(folder: Path | None, title: str, seed: int, *choices: Any) -> Path | None:
    """A file name for one run, which changes with the choices behind it."""
    tag = hashlib.sha256(json.dumps(choices, sort_keys=True).encode()).hexdigest()[:8]
    return folder and folder / f"{title}-{tag}-seed{seed}.pt"


def _build(kind: Row, settings: Settings, in_channels: int, out_channels: int) -> Any:
    if isinstance(kind, Model):
        build = kind.build
    elif (name := model_of(kind)) in _OURS:
        build = _OURS[name]
    else:
        from gsp.experiments._baselines import BUILDERS  # needs PyTorch Geometric

        build = BUILDERS[name]
    options = {key: value for key, value in settings.items() if key not in _TRAINING + _SHAPING}
    return build(in_channels, settings["hidden"], out_channels, **options)


def _training(settings: Settings) -> Settings:
    return {key: settings[key] for key in _TRAINING if key in settings}
