"""The immutable `Graph`, and accessors for the rest of gsp."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from gsp._linalg import permuted, rows_of_entries
from gsp._util.checks import check_count, check_no_overflow, check_number, ignoring_underflow
from gsp._util.typing import Array, Node, Rng, Signal
from gsp.graphs._adjacency import (
    Symmetrize,
    adjacency_matrix,
    arcs,
    check_n_nodes,
    checked_edge_index,
    in_order_of,
    number_edges,
    square_entries,
    undirected,
)
from gsp.graphs._domain import (
    Domain,
    checked_coords,
    components_of,
    frozen_rows,
    per_domain,
    type_and_remedy,
)
from gsp.graphs._networkx import as_networkx, check_networkx, networkx_entries
from gsp.graphs._node_ids import NodeIndex, counted
from gsp.graphs._points import Angles, Sigma, checked_points, gaussian_neighbours

if TYPE_CHECKING:
    import networkx as nx

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Graph(Domain):
    """An undirected graph with non-negative weights. It never changes.

    Signals are arrays with one row per node, in the order of `nodes`. If the ids are exactly
    0 … n-1, row i is node i, whatever order they were given in. Otherwise rows follow the `nodes`
    argument, or the order of the matrix.

    Parameters
    ----------
    adjacency : (n, n) sparse or dense matrix, or DataFrame
        The weights W. Zero means no edge, and repeated entries add. A DataFrame's labels are the
        node ids.
    nodes : iterable of hashable, optional
        The id of each row of `adjacency`. By default 0 … n-1. For a DataFrame with labels, these
        are its labels in the order wanted.
    coords : (n, dimensions) array, or mapping by node id, optional
        Positions, for plots.
    symmetrize : {None, "max", "mean"}
        Use max(W, Wᵀ) or (W + Wᵀ)/2. By default an asymmetric matrix is an error.

    Examples
    --------
    >>> graph = gsp.Graph([[0, 2, 0], [2, 0, 1], [0, 1, 0]], nodes=["a", "b", "c"])
    >>> graph
    Graph(3 nodes, 2 edges, weighted)
    >>> graph.degrees
    array([2., 3., 1.])
    """

    __slots__ = ("_degrees",)

    @ignoring_underflow
    def __init__(
        self,
        adjacency: Any,
        *,
        nodes: Iterable[Node] | None = None,
        coords: Signal | None = None,
        symmetrize: Symmetrize = None,
    ) -> None:
        entries, ids = square_entries("adjacency", adjacency, nodes)
        coords = checked_coords(coords, ids)
        self._assemble(adjacency_matrix(entries, ids, symmetrize), ids, coords)

    def _assemble(self, matrix: sp.csr_array, ids: Sequence[Any], coords: Array | None) -> Self:
        """Set the fields from checked parts, which are frozen and not copied."""
        self._take(matrix, ids, coords)
        self._degrees = check_no_overflow("A node's degree", self._matrix @ np.ones(len(ids)))
        self._degrees.flags.writeable = False
        return self

    @classmethod
    @ignoring_underflow
    def from_edges(
        cls,
        edges: Any,
        weights: ArrayLike | None = None,
        *,
        nodes: Iterable[Node] | None = None,
        symmetrize: Symmetrize = None,
    ) -> Self:
        """Build a graph from pairs of node ids. A pair is undirected.

        Parameters
        ----------
        edges : iterable of pairs, or (edges, 2) array
            The ends of each edge: any hashable ids.
        weights : (edges,) array, optional
            Without weights, repeats of a pair are one edge. With them, repeats in one direction
            add, and a pair listed in both directions must have the same weight in each.
        nodes : iterable of hashable, optional
            All the ids, in row order. Needed for nodes without edges. By default, ids that are all
            numbers are sorted, and others come in the order of their first appearance.
        symmetrize : {None, "max", "mean"}
            How to reconcile a pair whose two directions differ.

        Examples
        --------
        >>> gsp.Graph.from_edges([("c", "a"), ("a", "b"), ("a", "c")]).nodes
        ('c', 'a', 'b')
        >>> gsp.Graph.from_edges([(3, 1), (1, 2)]).nodes
        (1, 2, 3)
        """
        rows, ids = number_edges(edges, nodes)
        entries = arcs(rows[:, 0], rows[:, 1], in_order_of(edges, weights), len(ids))
        if weights is None:
            one_way = entries.tocsr()
            matrix = (one_way + one_way.T).sign()
        else:
            matrix = undirected(entries, ids)
        return cls(matrix, nodes=ids, symmetrize=symmetrize)

    @classmethod
    @ignoring_underflow
    def from_edge_index(
        cls,
        edge_index: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        n_nodes: int,
        symmetrize: Symmetrize = None,
    ) -> Self:
        """Build a graph from PyTorch Geometric's list of arcs.

        Parameters
        ----------
        edge_index : (2, arcs) array of int
            Each edge in both directions. Parallel arcs add.
        weights : (arcs,) array, optional
            By default 1.
        n_nodes : int
            The number of nodes.
        symmetrize : {None, "max", "mean"}
            As for `Graph`.

        Examples
        --------
        >>> gsp.Graph.from_edge_index([[0, 1], [1, 0]], n_nodes=3)
        Graph(3 nodes, 1 edge)
        """
        n_nodes = check_n_nodes(check_count("n_nodes", n_nodes))
        tails, heads = checked_edge_index(edge_index, n_nodes)
        return cls(arcs(tails, heads, weights, n_nodes), symmetrize=symmetrize)

    @classmethod
    @ignoring_underflow
    def from_networkx(
        cls, g: nx.Graph, *, weight: str | None = "weight", symmetrize: Symmetrize = None
    ) -> Self:
        """Build a graph from NetworkX's, keeping its node ids.

        Parameters
        ----------
        g : networkx.Graph
            Of any kind. Parallel edges add. If every node has a ``"pos"``, those are the coords.
            `graphs.node_attributes` gives the other attributes.
        weight : str or None
            The edge attribute to read. Edges without it, or all edges if None, have weight 1. The
            default is found in any letter case, as Gephi's ``"Weight"``.
        symmetrize : {None, "max", "mean"}
            As for `Graph`. A directed graph with one-way arcs needs it.

        Examples
        --------
        >>> import networkx as nx
        >>> gsp.Graph.from_networkx(nx.karate_club_graph(), weight=None)
        Graph(34 nodes, 78 edges)
        """
        entries, ids = networkx_entries(check_networkx(g), None, weight)
        positions = [position for _, position in g.nodes(data="pos")]
        coords = positions if {np.ndim(position) for position in positions} == {1} else None
        return cls(entries, nodes=ids, coords=coords, symmetrize=symmetrize)

    @classmethod
    @ignoring_underflow
    def from_points(
        cls,
        points: ArrayLike,
        *,
        k: int | None = None,
        radius: float | None = None,
        sigma: Sigma = None,
        metric: str = "euclidean",
        angles: Angles = None,
        recall: float = 1,
        rng: Rng = 0,
    ) -> Self:
        """Join points to their neighbours, with weights exp(-d²/σ²).

        Two points are joined if either is a neighbour of the other. Unless σ is given as a number,
        a distance beyond 2σ counts as 2σ, so that outliers stay attached. With a given σ, the
        weight underflows beyond 27σ, and there is no edge.

        Parameters
        ----------
        points : (n, dimensions) array, sparse matrix or DataFrame
            They become the coords, unless they are sparse and would have over 2²⁵ entries. A
            DataFrame's index gives the node ids.
        k : int, optional
            The number of nearest neighbours. Give this or `radius`.
        radius : float, optional
            The greatest distance between neighbours.
        sigma : float or "local", optional
            By default the mean distance between neighbours. With ``"local"``, σ² is the product of
            the two points' distances to their farthest neighbours (Zelnik-Manor and Perona, 2004).
        metric : str
            Any metric of scikit-learn's ``NearestNeighbors``. ``"mahalanobis"`` and
            ``"seuclidean"`` use the points' own covariance and variances. For places on the Earth,
            give latitudes and longitudes, in that order, and ``"haversine"``. With
            ``"precomputed"``, `points` is an (n, n) matrix of distances, and pairs that a sparse
            one leaves out are never joined.
        angles : {"degrees", "radians"}, optional
            Under ``"haversine"``, the unit of the points, of `radius` and of `sigma`. By default
            degrees. It is required if the points are so near (0, 0) that they could be either.
        recall : float
            The fraction of the true k nearest to find. Below 1, such as 0.95, it allows an
            approximate search, which is much quicker for large clouds in many dimensions. This
            is checked on 500 of your points, and `graphs.neighbour_recall` measures it. The search
            stays exact for under 5,000 points or 9 dimensions, for points that stay sparse, and for
            metrics other than ``"euclidean"``, ``"sqeuclidean"`` and ``"cosine"``.
        rng : int or Generator
            For the approximate search.

        Examples
        --------
        >>> gsp.Graph.from_points([[0, 0], [1, 0], [3, 0]], k=1, sigma=1).adjacency.toarray()
        array([[0.    , 0.3679, 0.    ],
               [0.3679, 0.    , 0.0183],
               [0.    , 0.0183, 0.    ]])
        """
        checked, nodes = checked_points(points, metric)
        matrix = gaussian_neighbours(checked, k, radius, sigma, metric, angles, recall, rng)
        coords = None if sp.issparse(checked) or metric == "precomputed" else checked
        return cls(matrix, nodes=nodes, coords=coords, symmetrize="max")

    @property
    def n_edges(self) -> int:
        """The number of edges. Each counts once, and so does each self-loop."""
        return int(self._matrix.nnz + np.count_nonzero(self._matrix.diagonal())) // 2

    @property
    def adjacency(self) -> sp.csr_array:
        """The weights W: a new float64 ``csr_array`` with sorted indices. Each access copies it."""
        return self._matrix.copy()

    @property
    def degrees(self) -> Array:
        """The (n,) row sums of W, in which a self-loop counts once."""
        return self._degrees.view()

    def to_networkx(self, attributes: Any = None) -> nx.Graph:
        """Return a NetworkX graph with these ids, a ``"weight"`` on edges, and coords as ``"pos"``.

        Parameters
        ----------
        attributes : dict or DataFrame, optional
            Attributes of the nodes, by name. Each is an array in row order, or a dict or Series by
            node id. Its values may be of any type, and missing ones are left out.

        Examples
        --------
        >>> g = gsp.Graph.from_edges([("a", "b")], [2]).to_networkx({"height": [5, 7]})
        >>> list(g.edges(data=True)), g.nodes["b"]
        ([('a', 'b', {'weight': 2.0})], {'height': 7})
        """
        return as_networkx(self._matrix, self._index, self._coords, attributes)

    def subgraph(self, nodes: Iterable[Node]) -> Self:
        """Return the graph on some of the nodes, which keep their ids.

        Parameters
        ----------
        nodes : iterable of node ids, or (n,) boolean signal
            The nodes to keep. Rows follow this order, unless the ids are exactly 0 … n-1.

        Examples
        --------
        >>> gsp.Graph.from_edges([("a", "b"), ("b", "c")]).subgraph(["c", "b"]).nodes
        ('c', 'b')
        """
        return self._part(self._index.select(nodes, "nodes"))

    def components(self) -> list[Self]:
        """Return the connected components as graphs, the largest first.

        Examples
        --------
        >>> graph = gsp.Graph.from_edges([("a", "b"), ("c", "d"), ("d", "e")])
        >>> [component.nodes for component in graph.components()]
        [('c', 'd', 'e'), ('a', 'b')]
        """
        components = components_of(self)
        blocks = permuted(self._matrix, components.order)
        return [
            self._part(components.order[span], blocks[span, span]) for span in components.spans()
        ]

    def with_self_loops(self, *, weight: float = 1.0) -> Self:
        """Return the graph of W + weight · I.

        Examples
        --------
        >>> gsp.Graph([[3, 1], [1, 0]]).with_self_loops().degrees
        array([5., 2.])
        """
        loops = check_number("weight", weight, above=0) * sp.eye_array(self.n_nodes, format="csr")
        return self._new(self._matrix + loops, self.nodes, self._coords)

    @classmethod
    def _new(cls, matrix: sp.csr_array, ids: Sequence[Node], coords: Array | None) -> Self:
        return cls.__new__(cls)._assemble(matrix, ids, coords)

    def _part(self, rows: Array, matrix: sp.csr_array | None = None) -> Self:
        matrix = self._matrix[rows][:, rows] if matrix is None else matrix
        ids = self._index.at(rows)
        return self._new(matrix, ids, frozen_rows(self._coords, rows))

    def __getstate__(self) -> dict[str, Any]:
        # Cached results are left out. Pickles of format 1 have no state, but call `_new`.
        parts = {"adjacency": self._matrix.copy(), "nodes": self.nodes, "coords": self._coords}
        return {"format": 2, **parts}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._assemble(state["adjacency"], state["nodes"], state["coords"])

    def __repr__(self) -> str:
        facts = [counted(self.n_nodes, "node"), counted(self.n_edges, "edge")]
        if (self._matrix.data != 1).any():
            facts.append("weighted")
        return f"Graph({', '.join(facts)})"

    def _repr_html_(self) -> str:
        ranges = {"degrees": self._degrees, "weights": self._matrix.data}
        return self._card(ranges, int(np.count_nonzero(self._matrix.diagonal())))


def check_graph(graph: Graph) -> Graph:
    """Refuse anything but a `Graph`, and say how to make one."""
    if isinstance(graph, Graph):
        return graph
    if isinstance(graph, Domain):
        raise TypeError(
            "graph must be a gsp.Graph, got an Operator. This function needs edges with symmetric "
            "weights that are not negative, which an Operator need not have. Build a gsp.Graph of "
            "such weights. An Operator goes to eigenpairs, embed, spectral_bound, "
            "spectral_density, the filters and the plots."
        )
    raise TypeError(f"graph must be a gsp.Graph, got {type_and_remedy(graph)}")


def node_index(graph: Graph) -> NodeIndex:
    """The look-up between a graph's ids and its rows."""
    return check_graph(graph)._index


def as_signal(graph: Graph, x: Signal, name: str = "x", *, allow_nan: bool = False) -> Array:
    """`Graph.signal` for public functions: it names their argument, and does not copy."""
    return node_index(graph).align(x, name, allow_nan=allow_nan)


def per_graph(function: _Function) -> _Function:
    """Cache ``function(graph, *args)`` on the graph."""
    return per_domain(function, check_graph)


def unchecked_graph(
    adjacency: sp.csr_array, ids: Sequence[Node] | None = None, coords: Array | None = None
) -> Graph:
    """Build a graph without checking or copying its parts. The weights must be float64."""
    return Graph._new(adjacency, range(adjacency.shape[0]) if ids is None else ids, coords)


def stored_adjacency(graph: Graph) -> sp.csr_array:
    """`Graph.adjacency` without the copy. Only read it."""
    return graph._matrix


def entry_rows(graph: Graph) -> Array:
    """The row of each stored entry of the adjacency matrix."""
    return rows_of_entries(graph._matrix.indptr)


def neighbour_counts(graph: Graph) -> Array:
    """How many other nodes each node is joined to."""
    counts: Array = np.diff(graph._matrix.indptr) - (graph._matrix.diagonal() != 0)
    return counts


def component_labels(graph: Graph) -> Array:
    """The component of each node."""
    return components_of(check_graph(graph)).labels
