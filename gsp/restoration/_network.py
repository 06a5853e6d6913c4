"""The links between sensors: the user's graph with balanced weights, or a learned one."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra

from gsp._linalg import rows_of_entries
from gsp._util.typing import Array
from gsp.graphs import Graph, unchecked_graph
from gsp.restoration._couplings import DenseFamily, Family, PolynomialFamily

_ALWAYS_DENSE = 600  # sensors
_DENSE_IF_LONG = 1200  # sensors, if there are at least half as many times
_SPREADING_STEPS = 30  # enough for a first guess
_MOST_NEIGHBOURS = 20  # on a large graph, which bounds the entries in a row of L²
NEIGHBOURS = 6  # of each sensor, in a graph that is learned or made from places
_LAG = 6  # steps. Changes over a few steps show less noise than those over one, and still no trend
_BLOCK = 2**22  # correlations that are held at once


class Network(NamedTuple):
    """Balanced weights between sensors, and the couplings that they allow."""

    weights: sp.csr_array
    family: Family

    @classmethod
    def of(cls, adjacency: sp.csr_array, shape: tuple[int, ...]) -> Self:
        """Choose the family by the shape of the table."""
        n, n_times = shape
        if n > adjacency.shape[0]:  # the cosines and sines of angles each get a copy of the graph
            adjacency = sp.csr_array(sp.block_diag([adjacency, adjacency]))
        weights = balanced(adjacency)
        if n <= _ALWAYS_DENSE or n <= min(_DENSE_IF_LONG, 2 * n_times):
            return cls(weights, DenseFamily.of(unchecked_graph(weights)))
        sparser = balanced(_without_hubs(adjacency))
        return cls(weights, PolynomialFamily.of(unchecked_graph(sparser)))

    @property
    def learns_covariance(self) -> bool:
        """Whether correlations can be learned from the data. That takes an n by n matrix."""
        return isinstance(self.family, DenseFamily) and self.weights.shape[0] > 1


def most_alike(x: Array, k: int) -> tuple[Array, Array]:
    """For each sensor, the k others whose changes correlate most with its own, and how much."""
    n, n_times = x.shape
    k = min(k, n - 1)
    lag = int(np.clip(n_times // 12, 1, _LAG))
    changes = np.nan_to_num(np.hstack([np.diff(x), x[:, lag:] - x[:, :-lag]]))
    # Square roots keep a few spikes from deciding.
    changes = np.sign(changes) * np.sqrt(np.abs(changes))
    norms = np.linalg.norm(changes, axis=1, keepdims=True)
    changes = (changes / np.where(norms > 0, norms, 1)).astype(np.float32)
    peers = np.empty((n, k), int)
    correlations = np.empty((n, k))
    for rows in np.array_split(np.arange(n), -(-n * n // _BLOCK)):
        block = changes[rows] @ changes.T
        block[np.arange(len(rows)), rows] = -np.inf
        best = np.argpartition(-block, k, axis=1)[:, :k]
        order = np.argsort(-np.take_along_axis(block, best, axis=1), axis=1)
        peers[rows] = np.take_along_axis(best, order, axis=1)
        correlations[rows] = np.take_along_axis(block, peers[rows], axis=1)
    return peers, correlations


def links(graph: Graph | None, rows: Array, x: Array) -> sp.csr_array:
    """The weights among some sensors. Without a graph, their readings x say which are alike."""
    if graph is not None:
        return among(graph.adjacency, np.flatnonzero(rows))
    peers, correlations = most_alike(x, NEIGHBOURS)
    n, k = peers.shape
    weights = np.maximum(correlations, 0.01).ravel() ** 2
    arcs = sp.csr_array((weights, (np.repeat(np.arange(n), k), peers.ravel())), shape=(n, n))
    return sp.csr_array(arcs.maximum(arcs.T))


def among(adjacency: sp.csr_array, rows: Array) -> sp.csr_array:
    """The weights among some nodes, where one that has lost all its neighbours gets others.

    Each node that is left out joins the nearest that is kept, and brings its edges along.
    """
    direct = sp.csr_array(adjacency[rows][:, rows])
    is_alone = np.diff(direct.indptr) == (direct.diagonal() != 0)
    if len(rows) == adjacency.shape[0] or not is_alone.any():
        return direct
    *_, nearest = dijkstra(
        adjacency, indices=rows, unweighted=True, min_only=True, return_predecessors=True
    )
    reached = np.flatnonzero(nearest >= 0)
    entries = np.ones(len(reached)), (reached, np.searchsorted(rows, nearest[reached]))
    members = sp.csr_array(entries, shape=(adjacency.shape[0], len(rows)))
    indirect = sp.triu(members.T @ adjacency @ members, 1, format="coo")
    indirect.data[~(is_alone[indirect.row] | is_alone[indirect.col])] = 0
    return sp.csr_array(direct + indirect + indirect.T)


def spread(weights: sp.csr_array, values: Array, known: Array) -> Array:
    """Give the rows that are not known the mean of their neighbours, again and again."""
    rows = np.flatnonzero(~known & (weights.sum(axis=1) > 0))
    averaging = _row_normalised(weights[rows])
    values = values.copy()
    for _ in range(_SPREADING_STEPS):
        values[rows] = averaging @ values
    return values


def balanced(adjacency: sp.csr_array) -> sp.csr_array:
    """The weights (D⁻¹W + WD⁻¹)/2, without loops, in which no node's degree is below 1/2.

    To the Laplacian of W itself, a remote sensor with tiny weights is a component of its own. But
    its nearest neighbours are still the best guide to it.
    """
    edges = sp.csr_array(sp.triu(adjacency, 1) + sp.tril(adjacency, -1))
    averaging = _row_normalised(edges)
    return sp.csr_array((averaging + averaging.T) / 2).sorted_indices()


def _row_normalised(matrix: sp.csr_array) -> sp.csr_array:
    sums = matrix.sum(axis=1)[rows_of_entries(matrix.indptr)]
    return sp.csr_array((matrix.data / sums, matrix.indices, matrix.indptr), shape=matrix.shape)


def _without_hubs(adjacency: sp.csr_array) -> sp.csr_array:
    """Keep the strongest edges. Nodes that a hub then leaves with none are joined in a chain."""
    kept = adjacency.copy()
    kept.data[_ranks(adjacency) >= _MOST_NEIGHBOURS] = 0
    kept = sp.csr_array(kept.minimum(kept.T))
    orphans = np.flatnonzero((kept.sum(axis=1) == 0) & (np.diff(adjacency.indptr) > 0))
    if not orphans.size:
        return kept
    hubs = adjacency[orphans].argmax(axis=1)
    order = np.argsort(hubs, kind="stable")
    are_siblings = np.diff(hubs[order]) == 0
    ends = orphans[order][:-1][are_siblings], orphans[order][1:][are_siblings]
    chains = sp.csr_array((np.ones(len(ends[0])), ends), shape=kept.shape)
    return kept + chains + chains.T


def strongest_neighbours(adjacency: sp.csr_array, k: int) -> Array:
    """The k strongest neighbours of each node, padded with -1."""
    rows, ranks = rows_of_entries(adjacency.indptr), _ranks(adjacency)
    neighbours = np.full((adjacency.shape[0], k), -1)
    neighbours[rows[ranks < k], ranks[ranks < k]] = adjacency.indices[ranks < k]
    return neighbours


def _ranks(adjacency: sp.csr_array) -> Array:
    """The place of each entry in its row, from 0 for the largest."""
    rows = rows_of_entries(adjacency.indptr)
    # Of equal weights, both ends prefer the same ones, which a plain order of columns would not do.
    tie_breaks = np.abs(rows.astype(np.int64) - adjacency.indices)
    ranks = np.empty(len(rows), int)
    order = np.lexsort((tie_breaks, -adjacency.data, rows))
    ranks[order] = np.arange(len(rows)) - adjacency.indptr[rows]
    return ranks
