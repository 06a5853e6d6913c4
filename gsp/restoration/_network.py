"""The user's graph, made fit to be a statistical model of its sensors."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from gsp._linalg import rows_of_entries
from gsp._util.typing import Array
from gsp.graphs import Graph, unchecked_graph
from gsp.restoration._bands import Family
from gsp.restoration._dense import DenseFamily
from gsp.restoration._polynomial import PolynomialFamily

_ALWAYS_DENSE = 600  # sensors
_DENSE_IF_LONG = 1200  # sensors, if there are at least half as many times
_SPREADING_STEPS = 30  # enough for a first guess
_MOST_NEIGHBOURS = 20  # on a large graph, which bounds the entries in a row of L²


class Network(NamedTuple):
    """Balanced weights between sensors, and the couplings that they allow."""

    weights: sp.csr_array
    family: Family

    @classmethod
    def of(cls, adjacency: sp.csr_array, n_times: int) -> Self:
        """Choose the family by the size of the table."""
        n = adjacency.shape[0]
        if n <= _ALWAYS_DENSE or n <= min(_DENSE_IF_LONG, 2 * n_times):
            graph = balanced(adjacency)
            return cls(graph.adjacency, DenseFamily.of(graph))
        graph = balanced(_without_hubs(adjacency))
        return cls(balanced(adjacency).adjacency, PolynomialFamily.of(graph))


def spread(weights: sp.csr_array, values: Array, known: Array) -> Array:
    """Give the rows that are not known the mean of their neighbours, again and again."""
    rows = np.flatnonzero(~known & (weights.sum(axis=1) > 0))
    averaging = _row_normalised(weights[rows])
    values = values.copy()
    for _ in range(_SPREADING_STEPS):
        values[rows] = averaging @ values
    return values


def balanced(adjacency: sp.csr_array) -> Graph:
    """The graph (D⁻¹W + WD⁻¹)/2, without loops, in which no node's degree is below 1/2.

    To the Laplacian of W itself, a remote sensor with tiny weights is a component of its own. But
    its nearest neighbours are still the best guide to it.
    """
    edges = sp.csr_array(sp.triu(adjacency, 1) + sp.tril(adjacency, -1))
    averaging = _row_normalised(edges)
    return unchecked_graph(sp.csr_array((averaging + averaging.T) / 2))


def _row_normalised(matrix: sp.csr_array) -> sp.csr_array:
    sums = matrix.sum(axis=1)[rows_of_entries(matrix.indptr)]
    return sp.csr_array((matrix.data / sums, matrix.indices, matrix.indptr), shape=matrix.shape)


def _without_hubs(adjacency: sp.csr_array) -> sp.csr_array:
    """Keep the strongest edges. Nodes that a hub then leaves with none are joined in a chain."""
    kept = _strongest_edges(adjacency)
    orphans = np.flatnonzero((kept.sum(axis=1) == 0) & (np.diff(adjacency.indptr) > 0))
    if not orphans.size:
        return kept
    hubs = adjacency[orphans].argmax(axis=1)
    order = np.argsort(hubs, kind="stable")
    are_siblings = np.diff(hubs[order]) == 0
    ends = orphans[order][:-1][are_siblings], orphans[order][1:][are_siblings]
    chains = sp.csr_array((np.ones(len(ends[0])), ends), shape=kept.shape)
    return kept + chains + chains.T


def _strongest_edges(adjacency: sp.csr_array) -> sp.csr_array:
    """The edges that are among the strongest few of both their ends."""
    rows = rows_of_entries(adjacency.indptr)
    # Of equal weights, both ends prefer the same ones, which a plain order of columns would not do.
    tie_breaks = np.abs(rows.astype(np.int64) - adjacency.indices)
    order = np.lexsort((tie_breaks, -adjacency.data, rows))
    ranks = np.empty(len(rows), int)
    ranks[order] = np.arange(len(rows)) - adjacency.indptr[rows]
    kept = adjacency.copy()
    kept.data[ranks >= _MOST_NEIGHBOURS] = 0
    return sp.csr_array(kept.minimum(kept.T))
