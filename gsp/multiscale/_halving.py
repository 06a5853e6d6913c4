"""From one graph of a pyramid to the next: which nodes stay, and what joins them."""

import numpy as np
import scipy.sparse as sp

from gsp._linalg import rows_of_entries
from gsp._util.typing import Array
from gsp.graphs import Components, Graph, neighbour_counts
from gsp.multiscale._edges import Edges

_HEIRS = 4  # neighbours that share a dropped node's edges, which is all of them on a grid


def halved(graph: Graph, most_edges_per_node: float) -> tuple[Graph, Array]:
    """The next graph, and for each of its nodes the row that it had in this one."""
    kept = np.flatnonzero(_smaller_side(graph) | (neighbour_counts(graph) == 0))
    if len(kept) == graph.n_nodes:
        return graph, kept
    edges = _reduced(graph.adjacency, kept)
    edges = _pruned(edges, min(int(most_edges_per_node * len(kept)), graph.n_edges))
    ids = [graph.nodes[row] for row in kept.tolist()]
    coords = None if graph.coords is None else graph.coords[kept]
    coarse = Graph(edges.adjacency(), nodes=ids, coords=coords)
    if isinstance(coarse.nodes, range):  # ids that are exactly 0 … n-1 have been put in order
        kept = kept[np.argsort(np.array(ids))]
    return coarse, kept


def with_unit_row_sums(matrix: sp.csr_array) -> sp.csr_array:
    """Divide each row by its sum, whose reciprocal might overflow."""
    shares = matrix.data / matrix.sum(axis=1)[rows_of_entries(matrix.indptr)]
    return sp.csr_array((shares, matrix.indices, matrix.indptr), shape=matrix.shape)


def _heaviest_forest(edges: Edges) -> sp.csr_array:
    """The weights of a maximum spanning tree of each component, above the diagonal."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    forest = -minimum_spanning_tree(-edges.upper())
    return sp.triu(forest + forest.T, format="csr")


def _smaller_side(graph: Graph) -> Array:
    """Colour a spanning forest in two, and mark the rarer colour of each tree.

    The forest takes the edges of highest affinity, w / √(d d'), so an unmarked node is firmly tied
    to a marked one. By weight alone it would be a star around any hub, and only that would stay.
    """
    edges = Edges.of(graph.adjacency)
    roots = np.sqrt(edges.at_nodes(edges.weights))
    affinities = edges.weights / roots[edges.tail] / roots[edges.head]
    forest = _heaviest_forest(edges._replace(weights=np.maximum(affinities, np.finfo(float).tiny)))
    forest = forest + forest.T
    # Take two copies of each node, and let each edge cross between them. A tree then falls in two,
    # and each part holds the first copies of one colour.
    parts = Components.of(sp.block_array([[None, forest], [forest, None]], format="csr")).labels
    own, other = np.split(parts, 2)
    sizes = np.bincount(own, minlength=len(parts))
    return (sizes[own] < sizes[other]) | ((sizes[own] == sizes[other]) & (own < other))


def _reduced(adjacency: sp.csr_array, kept: Array) -> Edges:
    """A sparse Kron reduction: an edge to a dropped node passes on to that node's kept neighbours.

    It is exact if no two dropped nodes are joined, and none has more than `_HEIRS` neighbours.
    """
    dropped = np.ones(adjacency.shape[0], bool)
    dropped[kept] = False
    to_kept = adjacency[:, kept]
    links = to_kept[dropped]
    detours = links.T @ with_unit_row_sums(_heaviest_of_rows(links, _HEIRS))
    return Edges.of(to_kept[kept] + detours / 2 + detours.T / 2)


def _heaviest_of_rows(matrix: sp.csr_array, count: int) -> sp.csr_array:
    rows = rows_of_entries(matrix.indptr)
    by_row_and_weight = np.lexsort((-matrix.data, rows))
    ranks = np.arange(matrix.nnz) - matrix.indptr[rows]
    chosen = by_row_and_weight[ranks < count]
    places = rows[chosen], matrix.indices[chosen]
    return sp.csr_array((matrix.data[chosen], places), shape=matrix.shape)


def _pruned(edges: Edges, most: int) -> Edges:
    """The heaviest forest, and then the edges that are the largest share of a node's degree."""
    if len(edges.weights) <= most:
        return edges
    degrees = edges.at_nodes(edges.weights)
    importance = edges.weights / degrees[edges.tail] + edges.weights / degrees[edges.head]
    forest = _heaviest_forest(edges)
    importance[forest[edges.tail, edges.head] > 0] = np.inf
    return edges.subset(np.argsort(-importance, kind="stable")[: max(most, forest.nnz)])
