"""A graph as tensors, and the one cache of all that layers derive from it.

Three kinds of thing are kept. Those `per_pattern` depend only on where the edges are, and so stay
valid when the weights are learned. Those `per_weights` depend on the weights too. A `node_table`
holds on any device and in any batch.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property, wraps
from typing import Any, Self, TypeVar, cast

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gsp._linalg import mirror_entries
from gsp._util.typing import Array
from gsp.graphs import Graph, check_graph, entry_rows, per_graph, stored_adjacency, unchecked_graph
from gsp.torch.operators._modes import (
    is_differentiated,
    is_readable,
    lasting,
    values_of,
    widest_float,
)

_Function = TypeVar("_Function", bound=Callable[..., Any])

_NODE_TABLE = "node table"  # begins their keys in the cache, and so in pickles


class TensorGraph:
    """A graph prepared for the layers, on one device.

    Layers also take a `gsp.Graph` or an ``edge_index``, and convert it. A TensorGraph saves them
    that work, and keeps what they compute once per graph, such as Ritz pairs.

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
        matrix = stored_adjacency(check_graph(graph))
        self.graph = graph
        self.n_nodes = graph.n_nodes
        self.edge_index = torch.from_numpy(np.array([entry_rows(graph), matrix.indices], np.int64))
        self.edge_weight = torch.from_numpy(matrix.data.copy())
        self._cache: dict[tuple[Hashable, ...], Any] = {}  # its copies on other devices share it
        self._parts: list[TensorGraph] = []  # the graphs of a batch

    @property
    def device(self) -> torch.device:
        """Where its tensors are."""
        return self.edge_index.device

    def to(self, device: torch.device | str) -> Self:
        """Return this graph on a device. Its tensors are copied there only the first time."""
        if device != self.device:
            device = torch.empty(0, device=device).device  # "cuda" may stand for its own "cuda:0"
        if device == self.device:
            return self
        moved = object.__new__(type(self))
        vars(moved).update(vars(self))
        moved.edge_index, moved.edge_weight = _tensors_on(self, device)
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
        parts = [
            each if isinstance(each, TensorGraph) else tensor_graph_of(each) for each in graphs
        ]
        if not parts:
            raise ValueError("graphs is empty: a batch needs at least one graph.")
        union = cls(_disjoint_union([part.graph for part in parts]))
        union._parts = parts
        for key in parts[0]._node_tables():
            if all(key in part._cache for part in parts):
                union._cache[key] = np.concatenate([part._cache[key] for part in parts])
        return union.to(parts[0].device)

    def _node_tables(self) -> dict[tuple[Hashable, ...], Array]:
        return {key: table for key, table in self._cache.items() if key[0] == _NODE_TABLE}

    def __getstate__(self) -> dict[str, Any]:
        # Node tables are slow to find again. The rest of the cache is quick, or bound to a device.
        return {"format": 2, "node_tables": self._node_tables(), **_public(vars(self))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Format 1 has no "format". Its caches have private names, and are left to be found again.
        attributes = _public(state)
        attributes.pop("format", None)
        self._cache = dict(attributes.pop("node_tables", {}))
        self._parts = []
        vars(self).update(attributes)

    def __repr__(self) -> str:
        return f"TensorGraph({self.graph!r}, device={str(self.device)!r})"


class Reweighted(TensorGraph):
    """The pattern of another graph with learned weights, for one forward pass."""

    def __init__(self, original: TensorGraph, edge_weight: Tensor) -> None:
        self.original = original
        self.n_nodes = original.n_nodes
        self.edge_index = original.edge_index
        self.edge_weight = edge_weight
        self._cache = {}
        self._parts = []

    @cached_property
    def graph(self) -> Graph:  # type: ignore[override]
        """The weights as they are now, for the NumPy core. No operator asks for this."""
        if not is_readable(self.edge_weight):
            raise ValueError(
                "The numbers in edge_weight are needed, but an export, vmap or the meta device "
                "hides them. Put the weights in the graph, and pass that."
            )
        return with_weights(self.original.graph, values_of(self.edge_weight))


def with_weights(graph: Graph, weights: Array) -> Graph:
    """The graph with other weights, which are checked and symmetric. A zero removes its edge."""
    matrix = stored_adjacency(graph).copy()
    matrix.data = weights.astype(np.float64)
    matrix.eliminate_zeros()
    return unchecked_graph(matrix)


def pattern_graph(graph: TensorGraph) -> Graph:
    """A graph with an edge at each entry, even where a learned weight is zero."""
    return (graph.original if isinstance(graph, Reweighted) else graph).graph


@per_graph
def tensor_graph_of(graph: Graph) -> TensorGraph:
    """The one TensorGraph that stands for a Graph which is passed as it is."""
    return TensorGraph(graph)


def has_learned_weights(graph: TensorGraph) -> bool:
    """Whether the weights may need a gradient, and differ in the next pass."""
    return isinstance(graph, Reweighted) or is_differentiated(graph.edge_weight)


def per_pattern(function: _Function) -> _Function:
    """Compute ``function(graph, *args)``, which must ignore the weights, once on each device."""

    @wraps(function)
    def remembered(graph: TensorGraph, *args: Hashable) -> Any:
        return _cached(function, graph.original if isinstance(graph, Reweighted) else graph, args)

    return cast(_Function, remembered)


def per_weights(function: _Function) -> _Function:
    """Compute ``function(graph, *args)`` once on each device, unless the weights are learned."""

    @wraps(function)
    def remembered(graph: TensorGraph, *args: Hashable) -> Any:
        if has_learned_weights(graph):
            return function(graph, *args)
        return _cached(function, graph, args)

    return cast(_Function, remembered)


def node_table(
    graph: TensorGraph, name: tuple[str | int, ...], compute: Callable[[Graph], Array]
) -> Array:
    """Compute once an array with a row for each node, which its component alone decides.

    Such rows hold in any batch, so a batch hands them back to its graphs for the next one.
    """
    key = (_NODE_TABLE, *name)
    if key not in graph._cache:
        table = compute(graph.graph)
        graph._cache[key] = table
        start = 0
        for part in graph._parts:
            part._cache[key] = table[start : start + part.n_nodes]
            start += part.n_nodes
    return graph._cache[key]


@per_pattern
def mirror_of(graph: TensorGraph) -> Tensor:
    """The position of entry (j, i), for each entry (i, j)."""
    matrix = stored_adjacency(graph.graph)
    mirror = mirror_entries(matrix.indptr, matrix.indices)
    return torch.tensor(mirror, dtype=torch.int64, device=graph.device)


def _cached(function: Callable[..., Any], graph: TensorGraph, args: tuple[Hashable, ...]) -> Any:
    key = (function, graph.device, *args)
    if key not in graph._cache:
        _store(function, graph, args, key)
    return graph._cache[key]


@lasting
def _store(
    function: Callable[..., Any],
    graph: TensorGraph,
    args: tuple[Hashable, ...],
    key: tuple[Hashable, ...],
) -> None:
    graph._cache[key] = function(graph, *args)


@per_weights
def _tensors_on(graph: TensorGraph, device: torch.device) -> tuple[Tensor, Tensor]:
    return graph.edge_index.to(device), graph.edge_weight.to(device, widest_float(device))


def _public(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if not name.startswith("_")}


def _disjoint_union(graphs: list[Graph]) -> Graph:
    """Like SciPy's ``block_diag``, but quick for many small graphs, and with no second check."""
    matrices = [stored_adjacency(graph) for graph in graphs]
    first_nodes = np.cumsum([0] + [graph.n_nodes for graph in graphs])
    shifts = np.repeat(first_nodes[:-1], [len(matrix.indices) for matrix in matrices])
    indices = np.concatenate([matrix.indices for matrix in matrices]) + shifts
    row_lengths = np.concatenate([matrix.indptr[1:] - matrix.indptr[:-1] for matrix in matrices])
    indptr = np.append(0, row_lengths.cumsum())
    weights = np.concatenate([matrix.data for matrix in matrices])
    n = int(first_nodes[-1])
    return unchecked_graph(sp.csr_array((weights, indices, indptr), shape=(n, n)))
