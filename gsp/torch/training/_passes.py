"""A model's outputs for some nodes: from the whole graph, or from their neighbourhoods."""

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.graphs import Graph
from gsp.torch.models import evaluating
from gsp.torch.operators import TensorGraph, as_features, as_tensor_graph, widened, widest_float
from gsp.torch.storage import Scaled
from gsp.torch.training._batches import PIECE, Sampler, chunks

# Without gradients, a graph of this many nodes takes no more memory than a piece does in training.
_LARGEST_WHOLE = 250_000


class Passes:
    """A model with its graph and features, on the device and in the precision of its weights.

    `checked` vets each output. With `edge_index`, the model is called as PyTorch Geometric's are.
    """

    def __init__(
        self,
        model: nn.Module,
        graph: Graph,
        features: Any,
        checked: Callable[[Tensor], Tensor] = lambda outputs: outputs,
        *,
        edge_index: bool = False,
    ) -> None:
        self.model = model
        self.graph = graph
        self.features = features
        self._checked = checked
        self._takes_edge_index = edge_index
        self._weight = next(model.parameters())

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.graph)

    def whole(self, rows: Array) -> Tensor:
        """The outputs for these rows, from the whole graph."""
        outputs = self._call(*self._whole_inputs)
        return outputs.index_select(0, torch.tensor(rows, device=outputs.device))

    def local(self, rows: Array, rng: np.random.Generator) -> Tensor:
        """The outputs for these rows, from their neighbourhood."""
        if self.sampler.covers_graph(len(rows)):
            return self.whole(rows)
        around = self.sampler.around(rows, rng)
        x = self._as_tensor(self.features[around.rows])
        return self._call(x, TensorGraph(around.graph).to(x.device))[: len(rows)]

    def final(self, rows: Array, *, batched: bool) -> Tensor:
        """The outputs to judge by. They are local only if the graph is batched, and very large."""
        if not batched or self.graph.n_nodes <= _LARGEST_WHOLE:
            return self.whole(rows)
        rng = np.random.default_rng(0)  # the same neighbourhoods in each epoch
        order = self.sampler.shuffled(rows, rng)
        pieces = progress(list(chunks(order, PIECE)), "Predicting")
        outputs = torch.cat([self.local(piece, rng) for piece in pieces])
        return outputs[torch.tensor(np.argsort(order), device=outputs.device)]  # rows ascend

    @cached_property
    def _whole_inputs(self) -> tuple[Tensor, TensorGraph]:
        x = self._as_tensor(self.features)
        return x, as_tensor_graph(self.graph, len(x), self._weight.device)

    def _as_tensor(self, features: Any) -> Tensor:
        if not isinstance(self.model, Scaled):
            return as_features(features, self._weight)
        # Rounding 1,700,000,123 to float32 would lose what is left of it after scaling.
        return as_features(
            features, self._weight.new_empty(0, dtype=widest_float(self._weight.device))
        )

    def _call(self, x: Tensor, graph: TensorGraph) -> Tensor:
        if not self._takes_edge_index:
            return self._checked(self.model(x, graph))
        weights = {}
        if "edge_weight" in _parameters(self.model) and (graph.edge_weight != 1).any():
            weights["edge_weight"] = graph.edge_weight.to(x.dtype)
        return self._checked(self.model(x, graph.edge_index, **weights))


def takes_edge_index(model: nn.Module) -> bool:
    """Whether a model is written as ``forward(x, edge_index)``."""
    return _parameters(model)[1:2] == ["edge_index"]


def predict_nodes(model: nn.Module, graph: Graph, features: Any, *, batched: bool) -> Array:
    """The outputs for all nodes, as `fit` would find them."""
    with evaluating(model):
        outputs = Passes(model, graph, features).final(np.arange(graph.n_nodes), batched=batched)
    return widened(outputs).numpy(force=True)


def _parameters(model: nn.Module) -> list[str]:
    return list(inspect.signature(model.forward).parameters)
