"""Running and training a model of whole graphs, on many small ones."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from gsp._util.typing import Array
from gsp.datasets import (
    GraphDataset,
    Split,
    as_graph_dataset,
    as_split,
    check_split,
    is_labelled,
    is_many_graphs,
)
from gsp.graphs import stored_adjacency
from gsp.torch.models import GraphRegressor, evaluating, standardized
from gsp.torch.operators import TensorGraph, widened
from gsp.torch.training._feature_tables import with_features_of
from gsp.torch.training._objectives import is_column_of_classes
from gsp.torch.training._task import Loss, Task, chunks, descend

_BATCH_SIZE = 64
_EVALUATION_BATCH = 256  # graphs; with no gradient to keep, more fit than in training
_STEPS = 16_400  # of a run by default, which are 60 epochs on QM8
_EPOCHS = (10, 1000)  # the fewest and the most by default
_WARM_UP = 0.03  # the share of the steps in which the learning rate rises


class GraphTask(Task):
    """A `GraphRegressor` with many graphs, which it learns from in shuffled batches."""

    feature_units = None

    def __init__(self, model: Any, data: Any, batch_size: int | None) -> None:
        if not (isinstance(model, GraphRegressor) and is_many_graphs(data, least=1)):
            raise TypeError(
                "Many graphs need a GraphRegressor and a GraphDataset. For nodes, use fit on a "
                "NodeDataset."
            )
        self.model = model
        self.dataset = with_features_of(model, as_graph_dataset(data))
        self.labels = self.dataset.targets
        self.n_outputs = len(model.target_mean)
        self.batch_size = batch_size or _BATCH_SIZE
        self._weight = next(model.parameters())
        # These keep their Ritz pairs from one epoch to the next.
        self._graphs = [TensorGraph(graph) for graph in self.dataset.graphs]

    def checked_split(self, given: Any) -> Split:
        split, n_targets = as_split(given, self.dataset), self.dataset.n_targets
        check_split(split, len(self.dataset), "graphs")
        if self.n_outputs == n_targets:
            return split
        if not is_column_of_classes(self.labels):
            raise ValueError(f"The data has {n_targets} targets, but the model {self.n_outputs}.")
        known = is_labelled(self.labels)  # a graph without a class is of no use
        split = Split(split.train & known, split.validation & known, split.test & known)
        check_split(split, len(self.dataset), "graphs")
        return split

    def features(self, split: Split) -> Any:
        x = _joined(self.dataset.features, np.flatnonzero(split.train))
        return x if x.dtype.kind == "f" else None

    def contents(self, split: Split) -> list[Any]:
        dataset = self.dataset
        parts = [self.batch_size, np.flatnonzero(split.train), np.flatnonzero(split.validation)]
        parts += [dataset.targets, *dataset.features, *(dataset.edge_types or ())]
        for matrix in map(stored_adjacency, dataset.graphs):
            parts += [matrix.indices, matrix.data]
        return parts

    def usual_epochs(self, split: Split) -> int:
        n_batches = math.ceil(split.train.sum() / self.batch_size)
        return int(np.clip(_STEPS // n_batches, *_EPOCHS))

    def outputs(self, rows: Array) -> Tensor:
        return torch.cat([self._forward(batch) for batch in chunks(rows, _EVALUATION_BATCH)])

    def learn(
        self, rows: Array, loss: Loss, optimizer: Optimizer, epoch: int, epochs: int
    ) -> float:
        batches = chunks(rows[torch.randperm(len(rows), device="cpu").numpy()], self.batch_size)
        losses = []
        for step, batch in enumerate(batches):
            done = (epoch + (step + 0.5) / len(batches)) / epochs  # at the middle of the step
            share = min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * share
            losses.append(descend(optimizer, loss(self._forward(batch), batch)))
        return float(np.mean(losses))

    def _forward(self, rows: Array) -> Tensor:
        """The outputs for one batch of graphs."""
        graphs = [self._graphs[row] for row in rows]
        union = TensorGraph.batch(graphs).to(self._weight.device)
        x: Any = _joined(self.dataset.features, rows)
        if x.dtype.kind != "f":
            x = self._indices(x)
        elif self.feature_units is not None:
            x = standardized(x, self.feature_units, self._weight)
        types = self.dataset.edge_types
        edge_type = None if types is None else self._indices(_joined(types, rows))
        batch = np.repeat(np.arange(len(rows)), [graph.n_nodes for graph in graphs])
        return self.model(x, union, edge_type=edge_type, batch=self._indices(batch))

    def _indices(self, array: Array) -> Tensor:
        return self._weight.new_tensor(array, dtype=torch.int64)


def predict_graphs(model: GraphRegressor, dataset: GraphDataset) -> Array:
    """Return a trained model's outputs for many graphs.

    Parameters
    ----------
    model : GraphRegressor
    dataset : GraphDataset, or a list of PyTorch Geometric's Data

    Returns
    -------
    (graphs, targets) ndarray
        In the targets' units. A classifier's are logits.

    Examples
    --------
    >>> from gsp.torch import GraphRegressor, LanczosNet, predict_graphs
    >>> data = gsp.datasets.GraphDataset([gsp.Graph.from_edges([(0, 1)])], [np.eye(2)], None)
    >>> predict_graphs(GraphRegressor(LanczosNet(2, 8, 8), 3), data).shape
    (1, 3)
    """
    task = GraphTask(model, dataset, None)
    with evaluating(model):
        return widened(task.outputs(np.arange(len(task.dataset)))).numpy(force=True)


def _joined(arrays: Any, rows: Array) -> Array:
    return np.concatenate([arrays[row] for row in rows])
