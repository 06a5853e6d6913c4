"""Running and training a model of nodes, on the whole graph or on neighbourhoods."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.datasets import NodeDataset, Split, as_node_dataset, as_split, check_split, is_labelled
from gsp.graphs import node_index, stored_adjacency
from gsp.torch.models import (
    Scaled,
    call_as_pyg,
    evaluating,
    standardized,
    takes_edge_index,
    wide_features,
)
from gsp.torch.operators import TensorGraph, as_features, as_tensor_graph, widened
from gsp.torch.training._feature_tables import with_features_of
from gsp.torch.training._neighbourhoods import GROWTH, GROWTH_IN_TRAINING, PIECE, Sampler
from gsp.torch.training._task import Loss, Task, chunks, descend

# Without gradients, a graph of this many nodes takes no more memory than a piece does in training.
_LARGEST_WHOLE = 250_000


class NodeTask(Task):
    """A model of nodes, with a `NodeDataset` or a ``Data`` of PyTorch Geometric."""

    feature_units = None
    growth = GROWTH_IN_TRAINING

    def __init__(self, model: nn.Module, data: Any, batch_size: int | None) -> None:
        self.model = model
        self.dataset = with_features_of(model, as_node_dataset(data))
        self.labels = self.dataset.labels
        self.n_outputs = getattr(model, "out_channels", None)
        self.batch_size = batch_size
        self._is_pygs = not isinstance(data, NodeDataset) and takes_edge_index(model)
        self._weight = next(model.parameters())

    def checked_split(self, given: Any) -> Split:
        dataset = self.dataset
        if dataset.labels is None:
            raise ValueError("The data set has no labels to learn.")
        if dataset.features is None:
            raise ValueError(
                "The data set has no features. To learn from the graph alone, give each node its "
                "own: NodeDataset(graph, scipy.sparse.eye_array(graph.n_nodes), labels)."
            )
        split = as_split(given, dataset)
        check_split(split, dataset.graph.n_nodes, "nodes")
        unknown = (split.train | split.validation | split.test) & ~is_labelled(dataset.labels)
        if unknown.any():
            hint = " Among whole numbers -1 is unknown, unless they are a column, labels[:, None]."
            raise ValueError(
                f"The split holds the unlabelled {node_index(dataset.graph).name(unknown)}."
                + (hint if dataset.n_classes else "")
            )
        return split

    def features(self, split: Split) -> Any:
        return self.dataset.features

    def contents(self, split: Split) -> list[Any]:
        parts = [self.labels, split.train, split.validation]
        for matrix in (stored_adjacency(self.dataset.graph), self.dataset.features):
            if sp.issparse(matrix):
                parts += [matrix.indptr, matrix.indices, matrix.data]
            else:
                parts.append(matrix)
        return parts if self.batch_size is None else [*parts, self.batch_size]

    def usual_epochs(self, split: Split) -> int:
        return 1000

    def outputs(self, rows: Array) -> Tensor:
        if self.batch_size is None or self.dataset.graph.n_nodes <= _LARGEST_WHOLE:
            return self._from_whole_graph(rows)
        rng = np.random.default_rng(0)  # the same neighbourhoods in each epoch
        order = self._sampler.shuffled(rows, rng)
        pieces = progress(chunks(order, PIECE), "Predicting")
        outputs = torch.cat([self._from_neighbourhood(piece, GROWTH, rng) for piece in pieces])
        return outputs[torch.tensor(np.argsort(order), device=outputs.device)]

    def learn(
        self, rows: Array, loss: Loss, optimizer: Optimizer, epoch: int, epochs: int
    ) -> float:
        if self.batch_size is None:
            return descend(optimizer, loss(self._from_whole_graph(rows), rows))
        rng = np.random.default_rng(int(torch.randint(2**62, (), device="cpu")))
        # Batches have equal sizes, since a last one of a few nodes would be a step at random.
        n_batches = math.ceil(len(rows) / self.batch_size)
        batches = np.array_split(self._sampler.shuffled(rows, rng), n_batches)
        losses = [self._step(batch, loss, optimizer, rng) for batch in progress(batches, "Batches")]
        return float(np.mean(losses))

    def _step(
        self, batch: Array, loss: Loss, optimizer: Optimizer, rng: np.random.Generator
    ) -> float:
        """The gradients of a batch's pieces add up, so only one piece is in memory at a time."""
        size = len(batch) if self._sampler.covers_graph(PIECE, self.growth) else PIECE
        optimizer.zero_grad()
        total = 0.0
        for piece in chunks(batch, size):
            outputs = self._from_neighbourhood(piece, self.growth, rng)
            share = len(piece) / len(batch) * loss(outputs, piece)
            share.backward()
            total += share.item()
        optimizer.step()
        return total

    def _from_whole_graph(self, rows: Array) -> Tensor:
        outputs = self._call(*self._whole_inputs)
        return outputs.index_select(0, torch.tensor(rows, device=outputs.device))

    def _from_neighbourhood(self, rows: Array, growth: int, rng: np.random.Generator) -> Tensor:
        if self._sampler.covers_graph(len(rows), growth):
            return self._from_whole_graph(rows)
        around, subgraph = self._sampler.around(rows, growth, rng)
        x = self._as_tensor(self.dataset.features[around])
        return self._call(x, TensorGraph(subgraph).to(x.device))[: len(rows)]

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self.dataset.graph)

    @cached_property
    def _whole_inputs(self) -> tuple[Tensor, TensorGraph]:
        x = self._as_tensor(self.dataset.features)
        return x, as_tensor_graph(self.dataset.graph, len(x), x.device)

    def _as_tensor(self, features: Any) -> Tensor:
        if self.feature_units is not None:
            return standardized(features, self.feature_units, self._weight)
        if isinstance(self.model, Scaled) or getattr(self.model, "feature_units", None) is not None:
            return wide_features(features, self._weight)
        return as_features(features, self._weight)

    def _call(self, x: Tensor, graph: TensorGraph) -> Tensor:
        return call_as_pyg(self.model, x, graph) if self._is_pygs else self.model(x, graph)


def predict_nodes(model: nn.Module, dataset: NodeDataset, *, batched: bool) -> Array:
    """The outputs for all nodes, as `fit` would find them."""
    task = NodeTask(model, dataset, PIECE if batched else None)
    with evaluating(model):
        return widened(task.outputs(np.arange(dataset.graph.n_nodes))).numpy(force=True)
