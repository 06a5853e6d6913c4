"""Training a classifier of nodes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from gsp.datasets import UNLABELLED, NodeDataset, Split, check_split
from gsp.graphs import node_index
from gsp.torch._features import as_features, hold
from gsp.torch._graph import as_tensor_graph
from gsp.torch._loop import Checkpoint, Figures, Plan, descend, train
from gsp.torch._modules import evaluating, place


@dataclass(frozen=True, eq=False, repr=False)
class FitResult:
    """How the best weights of a run of `fit` did.

    Attributes
    ----------
    validation_accuracy, test_accuracy : float
        From 0 to 1. The second is NaN if the test set is empty.
    best_epoch : int
        The index in `history` of the weights that were kept.
    history : dict of str to list of float
        ``"train_loss"``, ``"validation_loss"`` and ``"validation_accuracy"``, for each epoch.
    """

    validation_accuracy: float
    test_accuracy: float
    best_epoch: int
    history: dict[str, list[float]]

    def __repr__(self) -> str:
        return (
            f"FitResult(validation_accuracy={self.validation_accuracy:.4f}, "
            f"test_accuracy={self.test_accuracy:.4f}, best_epoch={self.best_epoch})"
        )


def fit(
    model: nn.Module,
    dataset: NodeDataset,
    split: Split,
    *,
    epochs: int = 1000,
    lr: float = 0.01,
    weight_decay: float = 5e-4,
    patience: int | None = 200,
    seed: int = 0,
    device: torch.device | str | None = None,
    checkpoint: Checkpoint = None,
    progress: bool | None = None,
) -> FitResult:
    """Train a model to classify nodes, by Adam on the cross-entropy of the whole graph.

    The model is left in evaluation mode, with the weights of its best validation accuracy (and
    among those, its least validation loss). Test labels are read once, after training.

    Parameters
    ----------
    model : torch.nn.Module
        ``model(x, graph)`` gets the features, as a CSR tensor if they are sparse, and a
        `TensorGraph`. It returns (n, classes) logits.
    dataset : NodeDataset
    split : Split
    epochs : int
        The most epochs to run.
    lr, weight_decay : float
        Adam's.
    patience : int or None
        Stop after this many epochs without a better one.
    seed : int
        Decides dropout. Training starts from the model's weights as they are, so to repeat a whole
        run, also call ``torch.manual_seed`` before building the model.
    device : torch.device or str, optional
        By default the model's own.
    checkpoint : path, optional
        A file that is written after each epoch, and resumed from if it exists.
    progress : bool, optional
        Whether to show a bar. By default it shows on a terminal or in a notebook.

    Returns
    -------
    FitResult

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import PGNN, fit
    >>> digits = gsp.datasets.load("digits")
    >>> _ = torch.manual_seed(0)
    >>> model = PGNN(64, 16, 10, p=1.5, mu=0.1, steps=4)
    >>> result = fit(model, digits, gsp.datasets.split(digits, "random"), epochs=100)
    >>> result.test_accuracy > 0.9
    True
    """
    plan = Plan(epochs, lr, weight_decay, patience, seed)
    _check_task(dataset, split)
    weight = place(model, device)
    x = hold(as_features(dataset.features, weight))
    graph = as_tensor_graph(dataset.graph, len(x), weight.device)
    labels = torch.tensor(dataset.labels, device=weight.device)
    train_rows, validation_rows, test_rows = (
        torch.tensor(np.flatnonzero(mask), device=weight.device) for mask in vars(split).values()
    )

    def score(rows: Tensor) -> tuple[Tensor, Tensor]:
        logits = model(x, graph)
        if logits.ndim != 2 or logits.shape[1] < dataset.n_classes:
            raise ValueError(
                f"The data has {dataset.n_classes} classes, so the model needs as many "
                f"out_channels, but it returns shape {tuple(logits.shape)}."
            )
        return logits.index_select(0, rows), labels[rows]

    def validate() -> Figures:
        scored = score(validation_rows)
        loss = cross_entropy(*scored).item()
        return {"validation_loss": loss, "validation_accuracy": _accuracy(*scored)}

    record = train(
        model,
        plan,
        learn=lambda optimizer, _: descend(optimizer, cross_entropy(*score(train_rows))),
        validate=validate,
        badness=lambda figures: (-figures["validation_accuracy"], figures["validation_loss"]),
        task=lambda: _contents(dataset, split),
        checkpoint=checkpoint,
        progress=progress,
    )
    with evaluating(model):
        test_accuracy = _accuracy(*score(test_rows))
    best = record.figures(record.best_epoch)
    return FitResult(best["validation_accuracy"], test_accuracy, record.best_epoch, record.history)


def _accuracy(logits: Tensor, labels: Tensor) -> float:
    return int((logits.argmax(1) == labels).sum()) / len(labels) if len(labels) else math.nan


def _check_task(dataset: NodeDataset, split: Split) -> None:
    if not isinstance(dataset, NodeDataset):
        raise TypeError(f"dataset must be a NodeDataset, got {type(dataset).__name__}.")
    if dataset.labels is None:
        raise ValueError("The data set has no labels to learn.")
    if dataset.features is None:
        raise ValueError(
            "The data set has no features. To learn from the graph alone, give each node its own: "
            "NodeDataset(graph, scipy.sparse.eye_array(graph.n_nodes), labels)."
        )
    check_split(split, dataset.graph.n_nodes, "nodes")
    unknown = (split.train | split.validation | split.test) & (dataset.labels == UNLABELLED)
    if unknown.any():
        raise ValueError(
            f"The split holds the unlabelled {node_index(dataset.graph).name(unknown)}."
        )


def _contents(dataset: NodeDataset, split: Split) -> list[Any]:
    parts = [dataset.labels, split.train, split.validation]
    for matrix in (dataset.graph.adjacency, dataset.features):
        parts += [matrix.indptr, matrix.indices, matrix.data] if sp.issparse(matrix) else [matrix]
    return parts
