"""The affinity matrices S = D^(-1/2) (W + I) D^(-1/2) that multi-scale layers multiply by."""

import numpy as np
import torch
from torch import Tensor

from gsp.graphs import Graph, entry_rows, per_graph
from gsp.torch._graph import GraphLike, TensorGraph, check_entry_order, is_differentiated, lasting
from gsp.torch._plain import scatter_sum
from gsp.torch._sparse import Pattern, Sparse


def affinities(graph: TensorGraph, weights: Tensor, dtype: torch.dtype) -> list[Sparse]:
    """One matrix for each column of the (entries, matrices) weights, and differentiable in them."""
    pattern, source = _with_loops(graph.graph, graph.device)
    looped = torch.cat([weights, weights.new_ones(1, weights.shape[1])]).index_select(0, source)
    scale = scatter_sum(looped, pattern.rows, graph.n_nodes).rsqrt()
    values = looped * scale.index_select(0, pattern.rows) * scale.index_select(0, pattern.columns)
    return [Sparse(pattern, column) for column in values.T.to(dtype).contiguous()]


@lasting
def fixed_affinities(
    given: GraphLike, graph: TensorGraph, edge_type: Tensor | None, n_types: int, dtype: torch.dtype
) -> list[Sparse]:
    """S and then each S_b, for the graph's own weights. Layers and epochs share them."""
    key = affinities, n_types, dtype, graph.device
    if edge_type is not None and n_types:
        check_entry_order(given, graph, "edge_type")
    reusable = not is_differentiated(graph.edge_weight)
    if reusable and key in graph._tensors:
        last, matrices = graph._tensors[key]
        if _same(last, edge_type):
            return matrices
    typed = _weights_by_type(graph, edge_type, n_types)
    matrices = affinities(graph, torch.column_stack([graph.edge_weight, typed]), dtype)
    if reusable:
        graph._tensors[key] = None if edge_type is None else edge_type.clone(), matrices
    return matrices


def _same(a: Tensor | None, b: Tensor | None) -> bool:
    return a is b if a is None or b is None else a.device == b.device and torch.equal(a, b)


def _weights_by_type(graph: TensorGraph, edge_type: Tensor | None, n_types: int) -> Tensor:
    """(entries, types) weights: column b is zero but on the edges of type b."""
    weights = graph.edge_weight[:, None]
    if edge_type is None and not n_types:
        return weights[:, :0]
    if edge_type is None or not n_types:
        raise ValueError(
            f"The model has n_edge_types={n_types}, so edge_type must "
            f"{'be given' if n_types else 'not be given'}."
        )
    if edge_type.shape != (len(weights),):
        raise ValueError(
            f"edge_type must have shape ({len(weights)},), one per entry of the edge_index, "
            f"got {tuple(edge_type.shape)}."
        )
    is_type = edge_type.to(graph.device)[:, None] == torch.arange(n_types, device=graph.device)
    if not is_type.any(dim=1).all():
        raise ValueError(f"edge_type must hold integers from 0 to {n_types - 1}.")
    if not torch.equal(is_type, is_type[graph.edge_index[1].argsort(stable=True)]):
        raise ValueError("edge_type must be the same in both directions of each edge.")
    return weights * is_type


@per_graph
@lasting
def _with_loops(graph: Graph, device: torch.device) -> tuple[Pattern, Tensor]:
    """The pattern with a loop added to each row, and each entry's source: nnz stands for a loop."""
    matrix, nodes = graph.adjacency, np.arange(graph.n_nodes)
    order = np.argsort(np.r_[entry_rows(graph), nodes], kind="stable")
    columns = np.r_[matrix.indices, nodes][order]
    pattern = Pattern(np.diff(matrix.indptr) + 1, columns, graph.n_nodes, device)
    return pattern, torch.tensor(np.minimum(order, matrix.nnz), device=device)
