"""Graphs as the layers take them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from gsp._typing import Array
from gsp.graphs import Graph, check_graph, entry_rows, per_graph, stored_adjacency, unchecked_graph

# For functions whose tensors are kept: any made in inference mode could not serve training later.
lasting = torch.inference_mode(False)


class TensorGraph:
    """A graph prepared for the layers, on one device.

    Layers also take a `gsp.Graph` or an ``edge_index``, and convert it. A TensorGraph spares them
    that, and keeps what they compute once per graph, such as Ritz pairs.

    Parameters
    ----------
    graph : Graph

    Attributes
    ----------
    graph : Graph
        The same graph, for the NumPy core.
    edge_index : (2, entries) Tensor
        Each edge in both directions, in the order of ``graph.adjacency``. Do not modify it.
    edge_weight : (entries,) Tensor
        Likewise.

    Examples
    --------
    >>> from gsp.torch import TensorGraph
    >>> TensorGraph(gsp.Graph.from_edges([(0, 1), (1, 2)])).edge_index
    tensor([[0, 1, 1, 2],
            [1, 0, 2, 1]])
    """

    @lasting
    def __init__(self, graph: Graph) -> None:
        matrix = check_graph(graph).adjacency
        self.graph, self.n_nodes = graph, graph.n_nodes
        self.edge_index = torch.from_numpy(np.array([entry_rows(graph), matrix.indices], np.int64))
        self.edge_weight = torch.from_numpy(matrix.data.copy())
        self._prepared: dict[tuple[Any, ...], Array] = {}
        self._tensors: dict[tuple[Any, ...], Any] = {}  # built from those, for a dtype and device
        self._parts: list[TensorGraph] = []

    @property
    def device(self) -> torch.device:
        """Where its tensors are."""
        return self.edge_index.device

    def to(self, device: torch.device | str) -> Self:
        """Return this graph on a device."""
        edge_index = self.edge_index.to(device)
        if edge_index is self.edge_index:
            return self
        moved = copy.copy(self)
        moved._parts, moved._tensors = self._parts, self._tensors
        precision = torch.float32 if edge_index.is_mps else torch.float64  # MPS has no float64
        moved.edge_index, moved.edge_weight = edge_index, self.edge_weight.to(device, precision)
        return moved

    @classmethod
    def batch(cls, graphs: Iterable[TensorGraph | Graph]) -> Self:
        """Return the disjoint union, with the nodes of each graph in turn.

        Ritz pairs that all the graphs have are kept, and those found for the batch go back to them.

        Examples
        --------
        >>> from gsp.torch import TensorGraph
        >>> edge = gsp.Graph.from_edges([("a", "b")])
        >>> TensorGraph.batch([edge, edge])
        TensorGraph(Graph(4 nodes, 2 edges), device='cpu')
        """
        parts = [part if isinstance(part, TensorGraph) else _tensor_graph(part) for part in graphs]
        if not parts:
            raise ValueError("graphs is empty: a batch needs at least one graph.")
        union = cls(disjoint_union([part.graph for part in parts]))
        union._parts = parts
        for key in set.intersection(*(set(part._prepared) for part in parts)):
            union._prepared[key] = np.concatenate([part._prepared[key] for part in parts])
        return union.to(parts[0].device)

    def _prepare(self, function: Callable[..., Array], *args: Any) -> Array:
        """Compute ``function(graph, *args)`` once: a row per node, decided by its component alone.

        Such rows hold in any batch, so a batch hands them back to its graphs for the next one.
        """
        if (key := (function, *args)) not in self._prepared:
            rows = self._prepared[key] = function(self.graph, *args)
            ends = np.cumsum([part.n_nodes for part in self._parts])
            for part, end in zip(self._parts, ends, strict=True):
                part._prepared[key] = rows[end - part.n_nodes : end]
        return self._prepared[key]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_parts": [], "_tensors": {}}  # a worker need send nothing twice

    def __repr__(self) -> str:
        return f"TensorGraph({self.graph!r}, device={str(self.device)!r})"


GraphLike: TypeAlias = TensorGraph | Graph | Tensor


def as_tensor_graph(
    graph: GraphLike, n_nodes: int, device: torch.device, edge_weight: Tensor | None = None
) -> TensorGraph:
    """The one conversion at the boundary. A gradient for `edge_weight` flows through it."""
    if isinstance(graph, Graph):
        graph = _tensor_graph(graph)
    if isinstance(graph, TensorGraph):
        if graph.n_nodes != n_nodes:
            raise ValueError(f"x must have a row for each of {graph.n_nodes} nodes, got {n_nodes}.")
        if edge_weight is None:
            return graph.to(device)
        graph = graph.edge_index
    if not isinstance(graph, Tensor) or graph.layout != torch.strided:
        kind = "a sparse tensor" if isinstance(graph, Tensor) else type(graph).__name__
        raise TypeError(f"graph must be a TensorGraph, a gsp.Graph or an edge_index, got {kind}.")

    if edge_weight is None or not is_differentiated(edge_weight):
        return _remembered(graph, n_nodes, edge_weight).to(device)
    if not (edge_weight > 0).all():
        raise ValueError(
            "An edge_weight that needs a gradient must be positive: a weight of zero is no edge, "
            "and would get no gradient. Add a small constant."
        )
    converted = _from_edge_index(graph, n_nodes, edge_weight).to(device)
    converted.edge_weight = _summed_by_entry(graph.to(device), edge_weight.to(device), n_nodes)
    return converted


def check_entry_order(given: GraphLike, converted: TensorGraph, what: str) -> None:
    """Demand that an ``edge_index`` lists the entries as its conversion does."""
    if isinstance(given, Tensor) and not torch.equal(
        given.to(converted.edge_index), converted.edge_index
    ):
        raise ValueError(
            f"{what} has one row per entry, so edge_index must be sorted by row and then column, "
            "without repeats or zero weights. Use torch_geometric.utils.coalesce."
        )


def is_differentiated(tensor: Tensor) -> bool:
    """Whether autograd follows this tensor, in reverse or forward mode."""
    return tensor.requires_grad or torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None


def disjoint_union(graphs: list[Graph]) -> Graph:
    """Like SciPy's ``block_diag``, but quick for many small graphs, and with no second check."""
    matrices = [stored_adjacency(graph) for graph in graphs]
    offsets = np.cumsum([0] + [graph.n_nodes for graph in graphs])
    lengths = np.concatenate([m.indptr[1:] - m.indptr[:-1] for m in matrices])
    shifts = np.repeat(offsets[:-1], [len(m.indices) for m in matrices])
    indices = np.concatenate([m.indices for m in matrices]) + shifts
    parts = np.concatenate([m.data for m in matrices]), indices, np.r_[0, lengths.cumsum()]
    n = int(offsets[-1])
    return unchecked_graph(sp.csr_array(parts, shape=(n, n)))


@per_graph
def _tensor_graph(graph: Graph) -> TensorGraph:
    return TensorGraph(graph)


_CONVERTED = WeakIdKeyDictionary()  # an edge_index's last conversion, for as long as it lives


def _remembered(edge_index: Tensor, n_nodes: int, edge_weight: Tensor | None) -> TensorGraph:
    """Convert once for a training loop. Contents are compared, so a changed graph is noticed."""
    contents: list[Any] = [n_nodes, edge_index.numpy(force=True), _weights_array(edge_weight)]
    last, converted = _CONVERTED.get(edge_index, (None, None))
    if last is None or not all(map(np.array_equal, last, contents)):
        converted = _from_edge_index(edge_index, n_nodes, edge_weight)
        _CONVERTED[edge_index] = copy.deepcopy(contents), converted
    return converted


def _from_edge_index(edge_index: Tensor, n_nodes: int, edge_weight: Tensor | None) -> TensorGraph:
    arcs, weights = edge_index.numpy(force=True), _weights_array(edge_weight)
    try:
        return TensorGraph(Graph.from_edge_index(arcs, weights, n_nodes=n_nodes))
    except ValueError as error:
        cause, asymmetric, _ = str(error).partition("Pass symmetrize=")
        if not asymmetric:
            raise
        raise ValueError(
            f"{cause}edge_index must list each edge in both directions: use "
            "torch_geometric.utils.to_undirected, or for sampled mini-batches "
            'NeighborLoader(..., subgraph_type="bidirectional").'
        ) from None


def _weights_array(edge_weight: Tensor | None) -> Any:
    if edge_weight is None:
        return None
    return edge_weight.to(torch.promote_types(edge_weight.dtype, torch.float32)).numpy(force=True)


def _summed_by_entry(edge_index: Tensor, edge_weight: Tensor, n_nodes: int) -> Tensor:
    """Sort arcs as the adjacency matrix does, and add parallel ones."""
    keys, entry = (edge_index[0].long() * n_nodes + edge_index[1]).unique(return_inverse=True)
    return edge_weight.new_zeros(len(keys)).index_add(0, entry, edge_weight)
