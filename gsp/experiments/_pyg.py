"""PyTorch Geometric's layers on our sparse product, which changes their speed and nothing else."""

from typing import Any, Literal, TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

from gsp._extras import require
from gsp.calculus import affinity
from gsp.graphs import Graph, per_graph
from gsp.torch import Pattern, Sparse, TensorGraph, as_features, product

pyg: Any = require("torch_geometric.nn", "experiments")

Form: TypeAlias = Literal["edge_index", "looped", "adjacency", "walk", "affinity"]


def edges(graph: TensorGraph, form: Form, like: Tensor) -> Tensor:
    """A graph as a layer takes it: prepared once, where the layer would do so on every call."""
    if form == "edge_index":
        return graph.edge_index
    return _prepared(graph.graph, form, like.device, like.dtype)


@per_graph
def _prepared(graph: Graph, form: Form, device: torch.device, dtype: torch.dtype) -> Tensor:
    """An ``edge_index`` with self-loops, by target; or W, D⁻¹W, or S with self-loops."""
    if form == "looped":
        return TensorGraph(graph.with_self_loops()).edge_index.flip(0).to(device)
    matrix = affinity(graph.with_self_loops()) if form == "affinity" else graph.adjacency
    if form == "walk":
        matrix = sp.diags_array(1 / (graph.degrees + (graph.degrees == 0))) @ matrix
    return as_features(matrix, torch.empty(0, device=device, dtype=dtype))


class Attention(pyg.GATConv):
    """``GATConv`` on the "looped" form, without its array of edges by channels."""

    def propagate(self, edge_index: Tensor, x: Any, alpha: Tensor, size: Any) -> Tensor:
        (sources, targets), heads = edge_index.numpy(force=True), x[0].unbind(1)
        pattern = Pattern(np.bincount(targets), sources, len(x[0]), alpha.device)
        sums = [Sparse(pattern, a) @ head for a, head in zip(alpha.unbind(1), heads, strict=True)]
        return torch.stack(sums, 1)


class SparseKernel(TorchFunctionMode):
    """Lends the layers our sparse product. Torch's own sorts the matrix in each backward pass."""

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.sparse.mm and len(args) == 2 and args[0].is_sparse_csr:
            return product(*args)
        if func is linear and args[0].is_sparse_csr:
            result, bias = product(args[0], args[1].T), args[2] if len(args) > 2 else None
            return result if bias is None else result + bias
        return func(*args, **kwargs or {})
