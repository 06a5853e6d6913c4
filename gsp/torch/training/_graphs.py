"""Running and training a model of whole graphs, on many small ones."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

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
from gsp.torch.training._neighbourhoods import chunks
from gsp.torch.training._objectives import is_column_of_classes
from gsp.torch.training._setup import Loss, Task, descend

_BATCH_SIZE = 64
_EVALUATION_BATCH = 256  # graphs; with no gradient to keep, more fit than in training
_STEPS = 16_400  # of a run by default, which are 60 epochs on QM8
_EPOCHS = (10, 1000)  # the fewest and the most by default
_WARM_UP = 0.03  # the share of the steps in which the learning rate rises


class GraphTask(Task):
    """Learning the targets of graphs, in shuffled batches."""

    items = "graphs"
    model: GraphRegressor

    def __init__(self, model: Any, data: Any, split: Any, batch_size: int | None) -> None:
        self.model = model
        self.dataset = dataset = _checked_dataset(model, data)
        self.labels = dataset.targets
        self.n_outputs = len(model.target_mean)
        self.batch_size = batch_size or _BATCH_SIZE
        self.split = as_split(split, dataset)
        check_split(self.split, len(dataset), "graphs")
        if self.n_outputs != dataset.n_targets:
            if not is_column_of_classes(dataset.targets):
                raise ValueError(
                    f"The data has {dataset.n_targets} targets, but the model {self.n_outputs}."
                )
            known = is_labelled(dataset.targets)  # a graph without a class is of no use
            sets = self.split.train, self.split.validation, self.split.test
            self.split = Split(*(mask & known for mask in sets))
            check_split(self.split, len(dataset), "graphs")
        self._n_steps = math.ceil(self.split.train.sum() / self.batch_size)  # in an epoch
        self.usual_epochs = int(np.clip(_STEPS // self._n_steps, *_EPOCHS))

    def features(self) -> Any:
        if self.dataset.features[0].dtype.kind != "f":
            return None
        return np.concatenate([self.dataset.features[row] for row in self._training_rows])

    def contents(self) -> list[Any]:
        dataset = self.dataset
        parts = [self.batch_size, self._training_rows, np.flatnonzero(self.split.validation)]
        parts += [dataset.targets, *dataset.features, *(dataset.edge_types or ())]
        for matrix in map(stored_adjacency, dataset.graphs):
            parts += [matrix.indices, matrix.data]
        return parts

    def outputs(self, rows: Array) -> Tensor:
        return self._batches.outputs(rows)

    def learn(self, loss: Loss, optimizer: torch.optim.Optimizer, epoch: int, epochs: int) -> float:
        rows = self._training_rows
        shuffled = rows[torch.randperm(len(rows), device="cpu").numpy()]
        losses = []
        for step, batch in enumerate(chunks(shuffled, self.batch_size)):
            done = (epoch + (step + 0.5) / self._n_steps) / epochs  # at the middle of the step
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * _schedule(done)
            losses.append(descend(optimizer, loss(self._batches.forward(batch), batch)))
        return float(np.mean(losses))

    @property
    def _training_rows(self) -> Array:
        return np.flatnonzero(self.split.train)

    @cached_property
    def _batches(self) -> "_Batches":
        return _Batches(self.model, self.dataset, self.feature_units)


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
    dataset = _checked_dataset(model, dataset)
    with evaluating(model):
        outputs = _Batches(model, dataset).outputs(np.arange(len(dataset)))
    return widened(outputs).numpy(force=True)


class _Batches:
    """Forward passes on batches of graphs, which keep their Ritz pairs between epochs."""

    def __init__(
        self, model: GraphRegressor, dataset: GraphDataset, feature_units: Tensor | None = None
    ) -> None:
        self.model = model
        self.dataset = dataset
        self._feature_units = feature_units
        self._weight = next(model.parameters())
        self._graphs = [TensorGraph(graph) for graph in dataset.graphs]

    def forward(self, rows: Array) -> Tensor:
        """The outputs for one batch of graphs."""
        graphs = [self._graphs[row] for row in rows]
        union = TensorGraph.batch(graphs).to(self._weight.device)
        x: Any = _joined(self.dataset.features, rows)
        if x.dtype.kind != "f":
            x = self._indices(x)
        elif self._feature_units is not None:
            x = standardized(x, self._feature_units, self._weight)
        types = self.dataset.edge_types
        edge_type = None if types is None else self._indices(_joined(types, rows))
        batch = np.repeat(np.arange(len(rows)), [graph.n_nodes for graph in graphs])
        return self.model(x, union, edge_type=edge_type, batch=self._indices(batch))

    def outputs(self, rows: Array) -> Tensor:
        """The outputs for any number of graphs. Call it without gradients."""
        return torch.cat([self.forward(batch) for batch in chunks(rows, _EVALUATION_BATCH)])

    def _indices(self, array: Array) -> Tensor:
        return torch.tensor(array, dtype=torch.int64, device=self._weight.device)


def _joined(arrays: Sequence[Array], rows: Array) -> Array:
    return np.concatenate([arrays[row] for row in rows])


def _schedule(done: float) -> float:
    """The share of `lr` to use when this share of the run is done."""
    return min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2


def _checked_dataset(model: Any, data: Any) -> GraphDataset:
    if not (isinstance(model, GraphRegressor) and is_many_graphs(data, least=1)):
        raise TypeError(
            "Many graphs need a GraphRegressor and a GraphDataset. For nodes, use fit on a "
            "NodeDataset."
        )
    return as_graph_dataset(data)
