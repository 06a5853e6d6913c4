"""PyTorch Geometric's layers on our sparse product, which changes their speed and nothing else."""

from typing import Any, Literal, TypeAlias

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

from gsp._util.extras import require
from gsp.calculus import affinity
from gsp.graphs import entry_rows
from gsp.torch import Pattern, Sparse, TensorGraph, as_features, as_matrix, per_weights

pyg: Any = require("torch_geometric.nn", "experiments")

Form: TypeAlias = Literal["edge_index", "looped", "adjacency", "walk", "affinity"]


def edges(graph: TensorGraph, form: Form, like: Tensor) -> Tensor:
    """A graph as a layer takes it: prepared once, where the layer would do so on every call."""
    if form == "edge_index":
        return graph.edge_index
    if form == "looped":
        return _looped(graph)
    return _matrix(graph, form, like.dtype)


@per_weights
def _looped(graph: TensorGraph) -> Tensor:
    """An ``edge_index`` with self-loops, sorted by target."""
    return TensorGraph(graph.graph.with_self_loops()).edge_index.flip(0).to(graph.device)


@per_weights
def _matrix(tensor_graph: TensorGraph, form: Form, dtype: torch.dtype) -> Tensor:
    """W, D⁻¹W, or S with self-loops."""
    if tensor_graph.device.type == "mps":
        raise ValueError("This baseline needs CSR tensors, which 'mps' lacks. Run it on the CPU.")
    graph = tensor_graph.graph
    matrix = affinity(graph.with_self_loops()) if form == "affinity" else graph.adjacency
    if form == "walk":
        matrix.data = matrix.data / graph.degrees[entry_rows(graph)]  # 1 / degree may overflow
    return as_features(matrix, torch.empty(0, device=tensor_graph.device, dtype=dtype))


class Attention(pyg.GATConv):
    """``GATConv`` on the "looped" form, without its array of edges by channels."""

    def propagate(self, edge_index: Tensor, x: Any, alpha: Tensor, size: Any) -> Tensor:
        sources, targets = edge_index
        n_nodes, heads = len(x[0]), x[0].unbind(1)
        indptr = torch.searchsorted(targets, torch.arange(n_nodes + 1, device=targets.device))
        pattern = Pattern(indptr, sources, n_nodes)
        sums = [Sparse(pattern, a) @ head for a, head in zip(alpha.unbind(1), heads, strict=True)]
        return torch.stack(sums, 1)


class SparseKernel(TorchFunctionMode):
    """Lends the layers our sparse product. Torch's own sorts the matrix in each backward pass."""

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.sparse.mm and len(args) == 2 and args[0].is_sparse_csr:
            matrix, dense = args
            return as_matrix(matrix) @ dense
        if func is linear and args[0].is_sparse_csr:
            return _sparse_linear(*args, **kwargs or {})
        if func is Tensor.index_copy_ and len(args) == 4:  # MFConv mixes precisions under autocast
            target, dim, index, source = args
            return func(target, dim, index, source.to(target.dtype))
        return func(*args, **kwargs or {})


def _sparse_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    result = as_matrix(x) @ weight.T
    return result if bias is None else result + bias
