"""One seeded run of a model, from its name and settings."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.preprocessing import normalize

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
_AS_PUBLISHED: Settings = {"standardize": False, "class_weight": None}
_AS_PUBLISHED_ON_GRAPHS: Settings = {"loss": "absolute", "patience": None}
_SHAPING = ("hidden", "embedding", "normalize")
_OURS: dict[str, Callable[..., Any]] = {
    "pgnn": PGNN,
    "mlp": partial(PGNN, p=2, mu=1, steps=0),  # pGNN without its propagation
    "deep-pgnn": DeepPGNN,
    "lanczosnet": LanczosNet,
    "adalanczosnet": AdaLanczosNet,
}


def train_model(
    row: Row, settings: Settings, dataset: Any, split: Split, seed: int, **options: Any
) -> tuple[Any, FitResult]:
    """Build a model, and train it on `prepared` data. The options go to `fit`."""
    model = new_model(row, settings, dataset, seed)
    usual = _AS_PUBLISHED | (_AS_PUBLISHED_ON_GRAPHS if isinstance(dataset, GraphDataset) else {})
    chosen = {key: settings[key] for key in _TRAINING if key in settings}
    return model, fit(model, dataset, split, seed=seed, **usual | chosen | options)


def new_model(row: Row, settings: Settings, dataset: NodeDataset | GraphDataset, seed: int) -> Any:
    """An untrained model of nodes, or of graphs."""
    options = {key: value for key, value in settings.items() if key not in _TRAINING + _SHAPING}
    build, hidden = partial(_builder(row), **options), settings["hidden"]
    with seeded(seed):
        if isinstance(dataset, NodeDataset):
            return build(dataset.n_features, hidden, dataset.n_classes or dataset.n_targets or 1)
        n_types = dataset.n_node_types or None  # without types, the nodes have features
        width = settings["embedding"] if n_types else dataset.features[0].shape[1]
        backbone = build(width, hidden, hidden, n_edge_types=dataset.n_edge_types)
        return GraphRegressor(backbone, dataset.n_targets, n_node_types=n_types)


def prepared(dataset: Any, settings: Settings) -> Any:
    """The data as the settings want it."""
    if not (isinstance(dataset, NodeDataset) and settings["normalize"]):
        return dataset
    return replace(dataset, features=normalize(dataset.features, "l1"))


def _builder(row: Row) -> Callable[..., Any]:
    if isinstance(row, Model):
        return row.build
    if model_of(row) in _OURS:
        return _OURS[model_of(row)]
    from gsp.experiments._baselines import baseline  # needs PyTorch Geometric

    return partial(baseline, model_of(row))
