"""Training a classifier of nodes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from gsp._typing import Array
from gsp.datasets import UNLABELLED, NodeDataset, Split, aligned_split, check_split
from gsp.graphs import node_index
from gsp.torch.models import evaluating
from gsp.torch.operators import as_features, as_tensor_graph
from gsp.torch.training._checkpoint import CheckpointPath, Figures
from gsp.torch.training._devices import place
from gsp.torch.training._loop import Plan, descend, train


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
    checkpoint: CheckpointPath | None = None,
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
    _check_dataset(dataset)
    split = _checked_split(split, dataset)
    task = _NodeClassification(model, dataset, split, place(model, device))
    record = train(task, plan, checkpoint, progress)
    validation_accuracy = record.best_figures["validation_accuracy"]
    return FitResult(validation_accuracy, task.test_accuracy(), record.best_epoch, record.history)


class _NodeClassification:
    """The task of `fit`, with its data on the device and in the precision of a weight."""

    def __init__(
        self, model: nn.Module, dataset: NodeDataset, split: Split, weight: Tensor
    ) -> None:
        def rows(mask: Array) -> Tensor:
            return torch.tensor(np.flatnonzero(mask), device=weight.device)

        self.model = model
        self.dataset = dataset
        self.split = split
        self.x = as_features(dataset.features, weight)
        self.graph = as_tensor_graph(dataset.graph, len(self.x), weight.device)
        self.labels = torch.tensor(dataset.labels, device=weight.device)
        self.train_rows = rows(split.train)
        self.validation_rows = rows(split.validation)
        self.test_rows = rows(split.test)

    def learn(self, optimizer: torch.optim.Optimizer, epoch: int) -> float:
        logits, labels = self._logits_and_labels(self.train_rows)
        return descend(optimizer, cross_entropy(logits, labels))

    def validate(self) -> Figures:
        logits, labels = self._logits_and_labels(self.validation_rows)
        return {
            "validation_loss": cross_entropy(logits, labels).item(),
            "validation_accuracy": _accuracy(logits, labels),
        }

    def rank(self, figures: Figures) -> tuple[float, ...]:
        return -figures["validation_accuracy"], figures["validation_loss"]

    def contents(self) -> list[Any]:
        parts = [self.dataset.labels, self.split.train, self.split.validation]
        for matrix in (self.dataset.graph.adjacency, self.dataset.features):
            if sp.issparse(matrix):
                parts += [matrix.indptr, matrix.indices, matrix.data]
            else:
                parts.append(matrix)
        return parts

    def test_accuracy(self) -> float:
        with evaluating(self.model):
            return _accuracy(*self._logits_and_labels(self.test_rows))

    def _logits_and_labels(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.model(self.x, self.graph)
        n_classes = self.dataset.n_classes
        if logits.ndim != 2 or logits.shape[1] < n_classes:
            raise ValueError(
                f"The data has {n_classes} classes, so the model needs as many "
                f"out_channels, but it returns shape {tuple(logits.shape)}."
            )
        return logits.index_select(0, rows), self.labels[rows]


def _accuracy(logits: Tensor, labels: Tensor) -> float:
    return int((logits.argmax(1) == labels).sum()) / len(labels) if len(labels) else math.nan


def _check_dataset(dataset: NodeDataset) -> None:
    if not isinstance(dataset, NodeDataset):
        raise TypeError(f"dataset must be a NodeDataset, got {type(dataset).__name__}.")
    if dataset.labels is None:
        raise ValueError("The data set has no labels to learn.")
    if dataset.features is None:
        raise ValueError(
            "The data set has no features. To learn from the graph alone, give each node its own: "
            "NodeDataset(graph, scipy.sparse.eye_array(graph.n_nodes), labels)."
        )


def _checked_split(split: Split, dataset: NodeDataset) -> Split:
    """The split in the order of the graph's rows."""
    split = aligned_split(split, dataset.graph)
    check_split(split, dataset.graph.n_nodes, "nodes")
    unknown = (split.train | split.validation | split.test) & (dataset.labels == UNLABELLED)
    if unknown.any():
        raise ValueError(
            f"The split holds the unlabelled {node_index(dataset.graph).name(unknown)}."
        )
    return split
