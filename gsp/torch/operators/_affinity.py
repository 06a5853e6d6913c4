"""The affinity matrices S = D^(-1/2) (W + I) D^(-1/2) that multi-scale layers multiply by."""

from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gsp._linalg import rows_of_entries
from gsp.graphs import entry_rows, stored_adjacency
from gsp.torch.operators._conversion import GraphLike, Memo, check_entry_order, check_tensor
from gsp.torch.operators._modes import has_values
from gsp.torch.operators._sparse import Pattern, Sparse, scatter_sum
from gsp.torch.operators._tensor_graph import (
    TensorGraph,
    has_learned_weights,
    mirror_of,
    per_pattern,
    per_weights,
)


def affinities(graph: TensorGraph, weights: Tensor, dtype: torch.dtype) -> list[Sparse]:
    """One matrix for each column of the (entries, matrices) weights, and differentiable in them."""
    looped = with_loops(graph)
    pattern, rows, columns, _ = looped
    weights = weights.to(torch.promote_types(weights.dtype, dtype))
    summed = looped.summed(weights, weights.new_ones(graph.n_nodes, weights.shape[1]))
    scale = scatter_sum(summed, rows, graph.n_nodes).rsqrt()
    values = summed * scale.index_select(0, rows) * scale.index_select(0, columns)
    return [Sparse(pattern, column) for column in values.T.to(dtype).contiguous()]


@per_weights
def affinity_of(graph: TensorGraph, dtype: torch.dtype) -> Sparse:
    """S for the graph's own weights. Layers and epochs share it."""
    [matrix] = affinities(graph, graph.edge_weight[:, None], dtype)
    return matrix


def affinities_by_type(
    given: GraphLike, graph: TensorGraph, edge_type: Tensor | None, n_types: int, dtype: torch.dtype
) -> list[Sparse]:
    """S_b for the edges of each type b. `graph` is the conversion of what the user has `given`."""
    if edge_type is None:
        if n_types:
            raise ValueError(f"The model has n_edge_types={n_types}, so edge_type must be given.")
        return []
    if not n_types:
        raise ValueError("The model has n_edge_types=0, so edge_type must not be given.")
    check_tensor("edge_type", edge_type)
    check_entry_order(given, graph, "edge_type")
    if has_learned_weights(graph) or not has_values(edge_type):
        return _by_type(graph, edge_type, n_types, dtype)
    return _last_types(graph).call(partial(_by_type, graph), edge_type, n_types, dtype)


@per_weights
def _last_types(graph: TensorGraph) -> Memo:
    return Memo()


def _by_type(
    graph: TensorGraph, edge_type: Tensor, n_types: int, dtype: torch.dtype
) -> list[Sparse]:
    if edge_type.shape != graph.edge_weight.shape:
        raise ValueError(
            f"edge_type must have shape ({len(graph.edge_weight)},), one per entry of the "
            f"edge_index, got {tuple(edge_type.shape)}."
        )
    edge_type = edge_type.to(graph.device)
    is_type = edge_type[:, None] == torch.arange(n_types, device=graph.device)
    if has_values(edge_type):
        if not is_type.any(dim=1).all():
            raise ValueError(f"edge_type must hold integers from 0 to {n_types - 1}.")
        if not torch.equal(edge_type, edge_type.index_select(0, mirror_of(graph))):
            raise ValueError("edge_type must be the same in both directions of each edge.")
    return affinities(graph, graph.edge_weight[:, None] * is_type, dtype)


class Looped(NamedTuple):
    """The pattern of W + I."""

    pattern: Pattern
    rows: Tensor
    columns: Tensor
    places: Tensor  # of each entry of W, and then of each entry of I

    def summed(self, on_entries: Tensor, on_diagonal: Tensor) -> Tensor:
        """The values of a matrix with the pattern of W, plus a diagonal one."""
        return scatter_sum(torch.cat([on_entries, on_diagonal]), self.places, len(self.rows))


@per_pattern
def with_loops(graph: TensorGraph) -> Looped:
    """Where the entries of W and of I lie among those of W + I."""
    matrix, n = stored_adjacency(graph.graph), graph.n_nodes
    looped = matrix + sp.eye_array(n, format="csr")
    rows, nodes = rows_of_entries(looped.indptr).astype(np.int64), np.arange(n)
    keys = np.concatenate(
        [entry_rows(graph.graph).astype(np.int64) * n + matrix.indices, nodes * n + nodes]
    )
    places = np.searchsorted(rows * n + looped.indices, keys)
    pattern = Pattern.of(looped, graph.device)
    tensor = partial(torch.tensor, device=graph.device)
    return Looped(pattern, tensor(rows), pattern.indices.long(), tensor(places))
