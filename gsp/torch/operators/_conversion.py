"""The one conversion at the boundary: from any form of graph to a TensorGraph."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from gsp._util.errors import AsymmetryError
from gsp.calculus import Operator
from gsp.datasets import edge_weights_of
from gsp.graphs import Graph, Symmetrize, entry_rows, stored_adjacency
from gsp.torch.operators._autograd import Fused, Wanted, either_form
from gsp.torch.operators._modes import (
    has_values,
    is_differentiated,
    is_readable,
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


class Memo:
    """The last call of a function. Tensors are copied and compared, so any change is noticed."""

    def __init__(self) -> None:
        self._last: tuple[list[Any], Any] | None = None

    @lasting
    def call(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        """Return ``function(*arguments)``. The function must be the same in every call."""
        arguments = tuple(map(unwrapped, arguments))
        if self._last is not None:
            last_arguments, last_result = self._last
            if all(map(_are_equal, last_arguments, arguments)):
                return last_result
        result = function(*arguments)
        copies = [each.detach().clone() if isinstance(each, Tensor) else each for each in arguments]
        self._last = copies, result
        return result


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
            if isinstance(graph, Reweighted) or not is_differentiated(graph.edge_weight):
                return graph.to(device)
            edge_weight = graph.edge_weight  # an optimiser may have changed them
    else:
        graph, edge_weight = arcs_of(graph, n_nodes, edge_weight)

    check_tensor("edge_weight", edge_weight)
    if edge_weight is not None and (is_differentiated(edge_weight) or not is_readable(edge_weight)):
        return _with_learned_weights(graph, n_nodes, device, edge_weight, symmetrize)
    edge_index = _edge_index_of(graph)
    return _once(_from_edge_index, edge_index, n_nodes, edge_weight, symmetrize).to(device)


def as_domain(
    graph: GraphLike | Operator,
    n_nodes: int,
    device: torch.device,
    edge_weight: Tensor | None,
    symmetrize: Symmetrize = None,
) -> TensorGraph | Operator:
    """The same for a filter, which also takes an `Operator`, such as the Laplacian of a mesh."""
    if not isinstance(graph, Operator):
        return as_tensor_graph(graph, n_nodes, device, edge_weight, symmetrize)
    if graph.n_nodes != n_nodes:
        raise ValueError(f"x must have a row for each of {graph.n_nodes} nodes, got {n_nodes}.")
    if edge_weight is not None:
        raise ValueError("An Operator is used as it is, so leave out edge_weight.")
    return graph


def arcs_of(
    graph: Any, n_nodes: int, edge_weight: Tensor | None = None
) -> tuple[Tensor, Tensor | None]:
    """The ``edge_index`` and the weights of a graph in one of PyTorch Geometric's forms."""
    if not isinstance(graph, Tensor):
        edge_index = getattr(graph, "edge_index", None)
        if not isinstance(edge_index, Tensor):
            kind = f"{type(graph).__module__.partition('.')[0]}.{type(graph).__name__}"
            raise TypeError(
                "graph must be a gsp.Graph, a TensorGraph, an edge_index, a sparse tensor or a "
                f"Data of PyTorch Geometric, got {kind.removeprefix('builtins.')}. "
                "Build one with gsp.Graph(matrix), Graph.from_networkx or Graph.from_edges."
            )
        return edge_index, edge_weights_of(graph) if edge_weight is None else edge_weight
    if graph.layout != torch.strided:
        _check_adjacency(graph, n_nodes, edge_weight)
        return _arcs_and_weights(graph)
    if not has_values(graph):
        raise ValueError(
            "An edge_index is converted by its numbers, but an export or the meta device has none. "
            "Keep a TensorGraph in the model, and pass that."
        )
    return graph, edge_weight


def count_nodes(graph: GraphLike) -> int:
    """The number of nodes where no signal tells it. In an ``edge_index``, the last has an edge."""
    if isinstance(graph, Graph | TensorGraph):
        return graph.n_nodes
    if not isinstance(graph, Tensor):
        return getattr(graph, "num_nodes", 0)  # the conversion refuses what has none
    if graph.layout != torch.strided:
        return len(graph)
    return int(graph.max()) + 1 if graph.numel() else 0


def check_tensor(name: str, values: object) -> None:
    """Demand a tensor, or None. A labelled table would otherwise be read by position."""
    if values is not None and not isinstance(values, Tensor):
        raise TypeError(f"{name} must be a tensor, got {type(values).__name__}.")


def check_entry_order(given: GraphLike, converted: TensorGraph, what: str) -> None:
    """Demand that an ``edge_index`` lists the entries as its conversion does."""
    if isinstance(given, Graph | TensorGraph):
        return
    entries = converted.edge_index
    if has_values(entries) and not torch.equal(_edge_index_of(given).to(entries), entries):
        raise ValueError(
            f"{what} has one row per entry, so edge_index must be sorted by row and then column, "
            "without repeats or zero weights. Use torch_geometric.utils.coalesce."
        )


def _are_equal(a: Any, b: Any) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return (a.dtype, a.device) == (b.dtype, b.device) and torch.equal(a, b)
    if isinstance(a, Tensor) or isinstance(b, Tensor):
        return False
    return bool(a == b)


def _edge_index_of(graph: TensorGraph | Tensor) -> Tensor:
    if not isinstance(graph, Tensor):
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
        original = graph.original if isinstance(graph, Reweighted) else graph
        unweighted, entry_of_arc = original.to(device), None
    edge_index = _edge_index_of(graph)
    if edge_weight.shape != edge_index.shape[1:]:
        raise ValueError(
            f"edge_weight must have one number per edge, shape {tuple(edge_index.shape[1:])}, "
            f"got {tuple(edge_weight.shape)}."
        )
    is_double = edge_weight.dtype == torch.float64
    weights = edge_weight.to(device, widest_float(device) if is_double else torch.float32)
    if entry_of_arc is not None:  # parallel arcs add
        weights = scatter_sum(weights, entry_of_arc, len(unweighted.edge_weight))
    mirror = mirror_of(unweighted)
    if symmetrize == "max":
        symmetric = weights.maximum(weights.index_select(0, mirror))
    else:  # the mean of equal weights changes nothing, but gives both the same gradient
        mean = _MirroredMean(mirror)
        symmetric = either_form(mean.plain, mean, weights)
    if is_readable(edge_weight) and is_readable(weights) and len(weights):
        _check_range(edge_weight)
        if not symmetrize and not _are_close(weights, symmetric):
            _once(_from_edge_index, edge_index, n_nodes, edge_weight, None)  # names the edge
    return Reweighted(unweighted, symmetric)


@dataclass
class _MirroredMean(Fused):
    """The mean of each entry and its mirror image. This map is its own adjoint."""

    takes_tensors: ClassVar[bool] = True
    mirror: Tensor

    def plain(self, weights: Tensor) -> Tensor:
        return (weights + weights.index_select(0, self.mirror)) / 2

    def forward(self, _: Wanted, weights: Tensor, *unused: Tensor) -> list[Tensor]:
        return [weights.index_select(0, self.mirror).add_(weights).mul_(0.5)]

    backward = forward


def _pattern_of_arcs(
    edge_index: Tensor, n_nodes: int, device: torch.device
) -> tuple[TensorGraph, Tensor | None]:
    """A graph with an edge wherever there is an arc, and each arc's entry unless it is its own."""
    arcs = edge_index.numpy(force=True)
    graph = Graph.from_edge_index(arcs, n_nodes=n_nodes, symmetrize="max")
    tails, heads = arcs.astype(np.int64)
    sorted_keys = entry_rows(graph).astype(np.int64) * n_nodes + stored_adjacency(graph).indices
    entry_of_arc = np.searchsorted(sorted_keys, tails * n_nodes + heads)
    is_in_order = np.array_equal(entry_of_arc, np.arange(len(sorted_keys)))
    entries = None if is_in_order else torch.tensor(entry_of_arc, device=device)
    return TensorGraph(graph).to(device), entries


@uncompiled
def _check_range(edge_weight: Tensor) -> None:
    least, most = edge_weight.detach().aminmax()
    if not (least >= 0 and most < torch.inf):
        raise ValueError(
            f"edge_weight must be finite and not negative, but it runs from {least.item():g} to "
            f"{most.item():g}. Learn it through softplus or relu."
        )


@uncompiled
def _are_close(weights: Tensor, means: Tensor) -> bool:
    """Whether the two directions of each edge differ by no more than `Graph` allows."""
    weights, means = weights.detach(), means.detach()
    rounding = torch.finfo(weights.dtype).eps ** (2 / 3)
    return torch.equal(weights, means) or weights.allclose(means, rounding / 2, 0)
