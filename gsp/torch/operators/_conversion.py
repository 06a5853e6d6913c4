"""The one conversion at the boundary: from any form of graph to a TensorGraph."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from gsp._util.errors import AsymmetryError
from gsp.graphs import Graph, Symmetrize, entry_rows, stored_adjacency, type_and_remedy
from gsp.torch.operators._memo import Memo
from gsp.torch.operators._modes import (
    has_values,
    is_differentiated,
    lasting,
    uncompiled,
    unwrapped,
    widened,
    widest_float,
)
from gsp.torch.operators._sparse import scatter_sum
from gsp.torch.operators._tensor_graph import Reweighted, TensorGraph, mirror_of, tensor_graph_of

GraphLike: TypeAlias = TensorGraph | Graph | Tensor

_Result = TypeVar("_Result")

_CONVERSIONS = WeakIdKeyDictionary()  # of each edge_index, for as long as it lives
_ARCS = WeakIdKeyDictionary()  # likewise the edge_index of each sparse adjacency tensor


def as_tensor_graph(
    graph: GraphLike,
    n_nodes: int,
    device: torch.device,
    edge_weight: Tensor | None = None,
    symmetrize: Symmetrize = None,
) -> TensorGraph:
    """Return the graph on a device, converted once. A gradient for `edge_weight` flows through."""
    if isinstance(graph, Graph):
        graph = tensor_graph_of(graph)
    if isinstance(graph, TensorGraph):
        if graph.n_nodes != n_nodes:
            raise ValueError(f"x must have a row for each of {graph.n_nodes} nodes, got {n_nodes}.")
        if edge_weight is None:
            return graph.to(device)
    elif not isinstance(graph, Tensor):
        raise TypeError(
            "graph must be a TensorGraph, a gsp.Graph, an edge_index or a sparse torch tensor, got "
            f"{type_and_remedy(graph)}"
        )
    elif graph.layout != torch.strided:
        _check_adjacency(graph, n_nodes, edge_weight)
        graph, edge_weight = _arcs_and_weights(graph)
    elif not has_values(graph):
        raise ValueError(
            "An edge_index is converted by its numbers, but an export or the meta device has none. "
            "Keep a TensorGraph in the model, and pass that."
        )

    check_tensor("edge_weight", edge_weight)
    if edge_weight is not None and (is_differentiated(edge_weight) or not has_values(edge_weight)):
        return _with_learned_weights(graph, n_nodes, device, edge_weight, symmetrize)
    edge_index = _edge_index_of(graph)
    return _once(_from_edge_index, edge_index, n_nodes, edge_weight, symmetrize).to(device)


def check_tensor(name: str, values: object) -> None:
    """Demand a tensor, or None. A labelled table would otherwise be read by position."""
    if values is not None and not isinstance(values, Tensor):
        raise TypeError(f"{name} must be a tensor, got {type(values).__name__}.")


def check_entry_order(given: GraphLike, converted: TensorGraph, what: str) -> None:
    """Demand that an ``edge_index`` lists the entries as its conversion does."""
    if not isinstance(given, Tensor):
        return
    entries = converted.edge_index
    if has_values(entries) and not torch.equal(_edge_index_of(given).to(entries), entries):
        raise ValueError(
            f"{what} has one row per entry, so edge_index must be sorted by row and then column, "
            "without repeats or zero weights. Use torch_geometric.utils.coalesce."
        )


def _edge_index_of(graph: TensorGraph | Tensor) -> Tensor:
    if isinstance(graph, TensorGraph):
        return graph.edge_index
    return graph if graph.layout == torch.strided else _arcs_and_weights(graph)[0]


def _check_adjacency(adjacency: Tensor, n_nodes: int, edge_weight: Tensor | None) -> None:
    if adjacency.shape != (n_nodes, n_nodes) or adjacency.dense_dim():
        raise ValueError(
            f"A sparse adjacency must be {n_nodes} × {n_nodes}, with a row for each row of x; got "
            f"the shape {tuple(adjacency.shape)}."
        )
    if edge_weight is not None:
        raise ValueError("A sparse adjacency holds its own weights, so leave out edge_weight.")


@uncompiled
def _arcs_and_weights(adjacency: Tensor) -> tuple[Tensor, Tensor]:
    """The same arcs are the same tensor each time, by which their conversion is found again."""
    entries = adjacency.to_sparse_coo().coalesce()
    arcs = _ARCS.get(adjacency)
    if arcs is None or not torch.equal(arcs, entries.indices()):
        arcs = _ARCS[adjacency] = entries.indices().clone()
    return arcs, entries.values()


@lasting
def _once(convert: Callable[..., _Result], edge_index: Tensor, *args: Any) -> _Result:
    """``convert(edge_index, *args)``, not repeated in a loop that passes the same again."""
    memos: dict[Any, Memo] = _CONVERSIONS.setdefault(unwrapped(edge_index), defaultdict(Memo))
    return memos[convert].call(convert, edge_index, *args)


def _from_edge_index(
    edge_index: Tensor, n_nodes: int, edge_weight: Tensor | None, symmetrize: Symmetrize
) -> TensorGraph:
    arcs = edge_index.numpy(force=True)
    weights = None if edge_weight is None else widened(edge_weight).numpy(force=True)
    try:
        graph = Graph.from_edge_index(arcs, weights, n_nodes=n_nodes, symmetrize=symmetrize)
    except AsymmetryError as error:
        raise ValueError(
            f"{error.cause} edge_index must list each edge in both directions, with one weight. "
            'Build the layer with symmetrize="mean" or "max", or use '
            "torch_geometric.utils.to_undirected."
        ) from None
    return TensorGraph(graph)


def _with_learned_weights(
    graph: TensorGraph | Tensor,
    n_nodes: int,
    device: torch.device,
    edge_weight: Tensor,
    symmetrize: Symmetrize,
) -> TensorGraph:
    """Only the pattern is converted and kept. The weights, new in each pass, stay in torch."""
    if isinstance(graph, Tensor):
        unweighted, entry_of_arc = _once(_pattern_of_arcs, graph, n_nodes, device)
    else:
        unweighted, entry_of_arc = graph.to(device), None
    edge_index = _edge_index_of(graph)
    if edge_weight.shape != edge_index.shape[1:]:
        raise ValueError(
            f"edge_weight must have one number per edge, shape {tuple(edge_index.shape[1:])}, "
            f"got {tuple(edge_weight.shape)}."
        )
    weights = edge_weight.to(device, widest_float(device), copy=True)
    if entry_of_arc is not None:  # parallel arcs add
        weights = scatter_sum(weights, entry_of_arc, len(unweighted.edge_weight))
    if symmetrize:
        mirrored = weights.index_select(0, mirror_of(unweighted))
        weights = (weights + mirrored) / 2 if symmetrize == "mean" else weights.maximum(mirrored)
    reweighted = Reweighted(unweighted, weights)
    if has_values(edge_weight) and has_values(weights):
        _check_learned_weights(edge_index, edge_weight, reweighted)
    return reweighted


def _pattern_of_arcs(
    edge_index: Tensor, n_nodes: int, device: torch.device
) -> tuple[TensorGraph, Tensor]:
    """A graph with an edge wherever there is an arc, and the entry of it that each arc is."""
    arcs = edge_index.numpy(force=True)
    graph = Graph.from_edge_index(arcs, n_nodes=n_nodes, symmetrize="max")
    tails, heads = arcs.astype(np.int64)
    sorted_keys = entry_rows(graph).astype(np.int64) * n_nodes + stored_adjacency(graph).indices
    entry_of_arc = np.searchsorted(sorted_keys, tails * n_nodes + heads)
    return TensorGraph(graph).to(device), torch.tensor(entry_of_arc, device=device)


@uncompiled
def _check_learned_weights(edge_index: Tensor, edge_weight: Tensor, graph: TensorGraph) -> None:
    if not (edge_weight > 0).all():
        raise ValueError(
            "An edge_weight that needs a gradient must be positive: a weight of zero is no edge, "
            "and would get no gradient. Add a small constant, or learn it through softplus."
        )
    weights = graph.edge_weight.detach()
    rounding = torch.finfo(widened(edge_weight).dtype).eps ** (2 / 3)  # as much as Graph allows
    asymmetry = (weights - weights.index_select(0, mirror_of(graph))).abs()
    if not (asymmetry <= rounding * weights).all():  # nor is it for an infinite weight
        _once(_from_edge_index, edge_index, graph.n_nodes, edge_weight, None)  # names the edge
