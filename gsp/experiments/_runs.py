"""One seeded run of a model, from its name and settings."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.preprocessing import normalize

from gsp._util.checks import check_count
from gsp._util.limits import check_memory
from gsp.datasets import GraphDataset, NodeDataset, Split
from gsp.experiments._model import Model
from gsp.experiments._settings import Row, Settings, model_of
from gsp.torch import (
    PGNN,
    AdaLanczosNet,
    DeepPGNN,
    FitResult,
    GraphRegressor,
    LanczosNet,
    fit,
    seeded,
)

# The settings that are no keywords of a model: those of its training, and of its sizes and input.
_TRAINING = (
    *("epochs", "patience", "lr", "weight_decay", "batch_size"),
    *("loss", "metric", "class_weight", "standardize"),
)
# What the papers do, where the defaults of `fit` differ. Stored runs depend on these.
_AS_PUBLISHED = {"standardize": False, "class_weight": None}
_AS_PUBLISHED_ON_GRAPHS: Settings = {"loss": "absolute", "patience": None}
_SHAPING = ("hidden", "embedding", "normalize")
_BYTES_PER_ACTIVATION = 12  # at the least: its value, that after dropout, and a gradient
_OURS: dict[str, Callable[..., Any]] = {
    "pgnn": PGNN,
    "mlp": partial(PGNN, p=2, mu=1, steps=0),  # pGNN without its propagation
    "deep-pgnn": DeepPGNN,
    "lanczosnet": LanczosNet,
    "adalanczosnet": AdaLanczosNet,
}


def run_on_nodes(
    row: Row,
    settings: Settings,
    dataset: NodeDataset,
    split: Split,
    seed: int,
    **options: Any,
) -> tuple[Any, FitResult]:
    """Train a classifier on `prepared` data. The options go to `fit`."""
    _check_width(row, settings, dataset.graph.n_nodes, options.get("device"))
    model = classifier(row, settings, dataset, seed)
    return model, fit(model, dataset, split, seed=seed, **_training(settings), **options)


def run_on_graphs(
    row: Row,
    settings: Settings,
    dataset: GraphDataset,
    split: Split,
    seed: int,
    **options: Any,
) -> tuple[GraphRegressor, FitResult]:
    """Train a regressor. The options go to `fit`."""
    largest = max(graph.n_nodes for graph in dataset.graphs)
    _check_width(row, settings, largest, options.get("device"))
    model = regressor(row, settings, dataset, seed)
    training = _AS_PUBLISHED_ON_GRAPHS | _training(settings)
    return model, fit(model, dataset, split, seed=seed, **training, **options)


def classifier(row: Row, settings: Settings, dataset: NodeDataset, seed: int) -> Any:
    """An untrained model of nodes."""
    n_outputs = dataset.n_classes or dataset.n_targets
    with seeded(seed):
        return _build(row, settings, max(dataset.n_features, 1), max(n_outputs, 1))


def regressor(row: Row, settings: Settings, dataset: GraphDataset, seed: int) -> GraphRegressor:
    """An untrained model of graphs."""
    settings = settings | {"n_edge_types": dataset.n_edge_types}
    with seeded(seed):
        backbone = _build(row, settings, settings["embedding"], settings["hidden"])
        return GraphRegressor(backbone, dataset.n_targets, n_node_types=dataset.n_node_types)


def prepared(dataset: NodeDataset, settings: Settings) -> NodeDataset:
    """The data as the settings want it."""
    if not settings["normalize"] or dataset.features is None:
        return dataset
    return replace(dataset, features=normalize(dataset.features, "l1"))


def _check_width(row: Row, settings: Settings, n_nodes: int, device: str | None) -> None:
    """A model whose weights fit may still be too wide for this graph."""
    if isinstance(row, Model) or device not in (None, "cpu"):
        return  # neither what a user's model makes of the width is known, nor a device's memory
    hidden = check_count("hidden", settings["hidden"], least=1)
    n_bytes = _BYTES_PER_ACTIVATION * hidden * n_nodes
    check_memory(n_bytes, f"{hidden:,} hidden channels on {n_nodes:,} nodes", "Lower hidden.")


def _build(row: Row, settings: Settings, in_channels: int, out_channels: int) -> Any:
    options = {key: value for key, value in settings.items() if key not in _TRAINING + _SHAPING}
    return _builder(row)(in_channels, settings["hidden"], out_channels, **options)


def _builder(row: Row) -> Callable[..., Any]:
    if isinstance(row, Model):
        return row.build
    if model_of(row) in _OURS:
        return _OURS[model_of(row)]
    from gsp.experiments._baselines import BUILDERS  # needs PyTorch Geometric

    return BUILDERS[model_of(row)]


def _training(settings: Settings) -> Settings:
    return _AS_PUBLISHED | {key: settings[key] for key in _TRAINING if key in settings}
