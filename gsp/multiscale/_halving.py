"""From one graph of a pyramid to the next: which nodes stay, and what joins them."""

import numpy as np
import scipy.sparse as sp

from gsp._linalg import EdgeList, rows_of_entries
from gsp._util.typing import Array
from gsp.graphs import Components, Graph, neighbour_counts, stored_adjacency

_MOST_LINKS = 4  # neighbours that take over a dropped node's edges: all of them, on a grid


def halved(graph: Graph, most_edges_per_node: float) -> tuple[Graph, Array]:
    """The next graph, and for each of its nodes the row that it had in this one."""
    kept = np.flatnonzero(_smaller_side(graph) | (neighbour_counts(graph) == 0))
    if len(kept) == graph.n_nodes:
        return graph, kept
    most_edges = min(int(most_edges_per_node * len(kept)), graph.n_edges)
    edges, weights = EdgeList.from_adjacency(_reduced(stored_adjacency(graph), kept))
    adjacency = _pruned(edges, weights, most_edges)
    ids = [graph.nodes[row] for row in kept.tolist()]
    coords = None if graph.coords is None else graph.coords[kept]
    coarse = Graph(adjacency, nodes=ids, coords=coords)
    if isinstance(coarse.nodes, range):  # ids that are exactly 0 … n-1 have been put in order
        kept = kept[np.argsort(np.array(ids))]
    return coarse, kept


def with_unit_row_sums(matrix: sp.csr_array) -> sp.csr_array:
    """Divide each row by its sum, whose reciprocal might overflow."""
    shares = matrix.data / matrix.sum(axis=1)[rows_of_entries(matrix.indptr)]
    return sp.csr_array((shares, matrix.indices, matrix.indptr), shape=matrix.shape)


def _heaviest_forest(edges: EdgeList, weights: Array) -> sp.csr_array:
    """The symmetric weights of a maximum spanning tree of each component."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    forest = -minimum_spanning_tree(sp.triu(edges.adjacency(-weights)))
    return forest + forest.T


def _smaller_side(graph: Graph) -> Array:
    """Colour a spanning forest in two, and mark the rarer colour of each tree.

    The forest takes the edges of highest affinity, w / √(d d'), so an unmarked node has a strong
    edge to a marked one. By weight alone it would be a star around any hub, and only the hub would
    be kept.
    """
    edges, weights = EdgeList.from_adjacency(stored_adjacency(graph))
    roots = np.sqrt(edges.degrees(weights))
    affinities = weights / roots[edges.tail] / roots[edges.head]
    forest = _heaviest_forest(edges, np.maximum(affinities, np.finfo(float).tiny))
    # Take two copies of each node, and let each edge cross between them. A tree then splits in
    # two, and each part holds the first copies of one colour.
    parts = Components.of(sp.block_array([[None, forest], [forest, None]], format="csr")).labels
    own, other = np.split(parts, 2)
    sizes = np.bincount(own, minlength=len(parts))
    return (sizes[own] < sizes[other]) | ((sizes[own] == sizes[other]) & (own < other))


def _reduced(adjacency: sp.csr_array, kept: Array) -> sp.csr_array:
    """A sparse Kron reduction: an edge to a dropped node passes on to that node's kept neighbours.

    It is exact if no two dropped nodes are joined, and none has more than `_MOST_LINKS` neighbours.
    """
    dropped = np.ones(adjacency.shape[0], bool)
    dropped[kept] = False
    to_kept = adjacency[:, kept]
    links = to_kept[dropped]
    detours = links.T @ with_unit_row_sums(_heaviest_of_rows(links, _MOST_LINKS))
    return (to_kept[kept] + detours / 2 + detours.T / 2).sorted_indices()


def _heaviest_of_rows(matrix: sp.csr_array, count: int) -> sp.csr_array:
    rows = rows_of_entries(matrix.indptr)
    by_row_and_weight = np.lexsort((-matrix.data, rows))
    ranks = np.arange(matrix.nnz) - matrix.indptr[rows]
    chosen = by_row_and_weight[ranks < count]
    places = rows[chosen], matrix.indices[chosen]
    return sp.csr_array((matrix.data[chosen], places), shape=matrix.shape)


def _pruned(edges: EdgeList, weights: Array, most: int) -> sp.csr_array:
    """The heaviest forest, and then the edges that are the largest share of a node's degree."""
    if len(weights) <= most:
        return edges.adjacency(weights)
    degrees = edges.degrees(weights)
    importance = weights / degrees[edges.tail] + weights / degrees[edges.head]
    in_forest = _heaviest_forest(edges, weights)[edges.tail, edges.head] > 0
    importance[in_forest] = np.inf
    chosen = np.argsort(-importance, kind="stable")[: max(most, in_forest.sum())]
    return edges.subset(chosen).adjacency(weights[chosen])
