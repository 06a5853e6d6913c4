"""Running and training a model of nodes, on the whole graph or on neighbourhoods."""

import inspect
import math
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.datasets import NodeDataset, Split, as_node_dataset, as_split, check_split, is_labelled
from gsp.graphs import Graph, node_index, stored_adjacency
from gsp.torch.models import Scaled, evaluating, standardized, wide_features
from gsp.torch.operators import TensorGraph, as_features, as_tensor_graph, widened
from gsp.torch.training._neighbourhoods import GROWTH, PIECE, Sampler, chunks
from gsp.torch.training._setup import Loss, Task, descend

# Without gradients, a graph of this many nodes takes no more memory than a piece does in training.
_LARGEST_WHOLE = 250_000


class NodeTask(Task):
    """Learning the labels of nodes, from a `NodeDataset` or a ``Data`` of PyTorch Geometric."""

    items = "nodes"
    usual_epochs = 1000

    def __init__(self, model: nn.Module, data: Any, split: Any, batch_size: int | None) -> None:
        self.model = model
        self.dataset = _checked_dataset(data)
        self.labels = self.dataset.labels
        self.split = _checked_split(split, self.dataset)
        self.n_outputs = getattr(model, "out_channels", None)
        self.batch_size = batch_size
        is_from_pyg = self.dataset is not data
        self._takes_edge_index = is_from_pyg and _parameters(model)[1:2] == ["edge_index"]

    def features(self) -> Any:
        return self.dataset.features

    def contents(self) -> list[Any]:
        parts = [self.labels, self.split.train, self.split.validation]
        for matrix in (stored_adjacency(self.dataset.graph), self.dataset.features):
            if sp.issparse(matrix):
                parts += [matrix.indptr, matrix.indices, matrix.data]
            else:
                parts.append(matrix)
        return parts if self.batch_size is None else [*parts, self.batch_size]

    def outputs(self, rows: Array) -> Tensor:
        return self._passes.outputs(rows, batched=self.batch_size is not None)

    def learn(self, loss: Loss, optimizer: torch.optim.Optimizer, epoch: int, epochs: int) -> float:
        rows = np.flatnonzero(self.split.train)
        if self.batch_size is None:
            return descend(optimizer, loss(self._passes.whole(rows), rows))
        rng = np.random.default_rng(int(torch.randint(2**62, (), device="cpu")))
        # Batches have equal sizes, since a last one of a few nodes would be a step at random.
        n_batches = math.ceil(len(rows) / self.batch_size)
        batches = np.array_split(self._passes.sampler.shuffled(rows, rng), n_batches)
        losses = [self._step(loss, optimizer, batch, rng) for batch in progress(batches, "Batches")]
        return float(np.mean(losses))

    @cached_property
    def _passes(self) -> "_Passes":
        graph, features = self.dataset.graph, self.dataset.features
        return _Passes(self.model, graph, features, self.feature_units, self._takes_edge_index)

    def _step(
        self, loss: Loss, optimizer: torch.optim.Optimizer, batch: Array, rng: np.random.Generator
    ) -> float:
        """The gradients of a batch's pieces add up, so only one piece is in memory at a time."""
        size = len(batch) if self._passes.sampler.covers_graph(PIECE, self.growth) else PIECE
        optimizer.zero_grad()
        total = 0.0
        for piece in chunks(batch, size):
            outputs = self._passes.local(piece, self.growth, rng)
            share = len(piece) / len(batch) * loss(outputs, piece)
            share.backward()
            total += share.item()
        optimizer.step()
        return total


def predict_nodes(model: nn.Module, graph: Graph, features: Any, *, batched: bool) -> Array:
    """The outputs for all nodes, as `fit` would find them."""
    with evaluating(model):
        outputs = _Passes(model, graph, features).outputs(np.arange(graph.n_nodes), batched=batched)
    return widened(outputs).numpy(force=True)


class _Passes:
    """Forward passes of a model, on the device and in the precision of its weights."""

    def __init__(
        self,
        model: nn.Module,
        graph: Graph,
        features: Any,
        feature_units: Tensor | None = None,
        takes_edge_index: bool = False,  # as PyTorch Geometric's models do
    ) -> None:
        self.model = model
        self.graph = graph
        self.features = features
        self._feature_units = feature_units
        self._takes_edge_index = takes_edge_index
        self._weight = next(model.parameters())

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.graph)

    def whole(self, rows: Array) -> Tensor:
        """The outputs for these rows, from the whole graph."""
        outputs = self._call(*self._whole_inputs)
        return outputs.index_select(0, torch.tensor(rows, device=outputs.device))

    def local(self, rows: Array, growth: int, rng: np.random.Generator) -> Tensor:
        """The outputs for these rows, from their neighbourhood."""
        if self.sampler.covers_graph(len(rows), growth):
            return self.whole(rows)
        around = self.sampler.around(rows, growth, rng)
        x = self._as_tensor(self.features[around.rows])
        return self._call(x, TensorGraph(around.graph).to(x.device))[: len(rows)]

    def outputs(self, rows: Array, *, batched: bool) -> Tensor:
        """The outputs for ascending rows. They are local only on a very large graph, if batched."""
        if not batched or self.graph.n_nodes <= _LARGEST_WHOLE:
            return self.whole(rows)
        rng = np.random.default_rng(0)  # the same neighbourhoods in each epoch
        order = self.sampler.shuffled(rows, rng)
        pieces = progress(list(chunks(order, PIECE)), "Predicting")
        outputs = torch.cat([self.local(piece, GROWTH, rng) for piece in pieces])
        return outputs[torch.tensor(np.argsort(order), device=outputs.device)]

    @cached_property
    def _whole_inputs(self) -> tuple[Tensor, TensorGraph]:
        x = self._as_tensor(self.features)
        return x, as_tensor_graph(self.graph, len(x), self._weight.device)

    def _as_tensor(self, features: Any) -> Tensor:
        if self._feature_units is not None:
            return standardized(features, self._feature_units, self._weight)
        if isinstance(self.model, Scaled) or getattr(self.model, "feature_units", None) is not None:
            return wide_features(features, self._weight)
        return as_features(features, self._weight)

    def _call(self, x: Tensor, graph: TensorGraph) -> Tensor:
        if not self._takes_edge_index:
            return self.model(x, graph)
        weights = {}
        if "edge_weight" in _parameters(self.model) and (graph.edge_weight != 1).any():
            weights["edge_weight"] = graph.edge_weight.to(x.dtype)
        return self.model(x, graph.edge_index, **weights)


def _parameters(model: nn.Module) -> list[str]:
    return list(inspect.signature(model.forward).parameters)


def _checked_dataset(data: Any) -> NodeDataset:
    dataset = as_node_dataset(data)
    if dataset.labels is None:
        raise ValueError("The data set has no labels to learn.")
    if dataset.features is None:
        raise ValueError(
            "The data set has no features. To learn from the graph alone, give each node its own: "
            "NodeDataset(graph, scipy.sparse.eye_array(graph.n_nodes), labels)."
        )
    return dataset


def _checked_split(given: Any, dataset: NodeDataset) -> Split:
    """The split in the order of the graph's rows."""
    split = as_split(given, dataset)
    check_split(split, dataset.graph.n_nodes, "nodes")
    unknown = (split.train | split.validation | split.test) & ~is_labelled(dataset.labels)
    if unknown.any():
        advice = " Among whole numbers -1 means unknown, unless they are a column, labels[:, None]."
        raise ValueError(
            f"The split holds the unlabelled {node_index(dataset.graph).name(unknown)}."
            + (advice if dataset.n_classes else "")
        )
    return split
