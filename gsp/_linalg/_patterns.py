"""Which entries a sparse matrix has: in compressed rows, and as a list of edges."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from gsp._kernels.edges import add_inflow
from gsp._kernels.products import Csr
from gsp._util.typing import Array


def rows_of_entries(indptr: Array) -> Array:
    """The row of each stored entry."""
    return np.repeat(np.arange(len(indptr) - 1, dtype=indptr.dtype), np.diff(indptr))


def mirror_entries(indptr: Array, indices: Array) -> Array:
    """For each entry (i, j) of a symmetric pattern with sorted rows, the place of entry (j, i)."""
    n = len(indptr) - 1
    places = np.arange(len(indices), dtype=indices.dtype)
    return sp.csr_array((places, indices, indptr), shape=(n, n)).tocsc().data


def on_kernels(matrix: sp.csr_array) -> Csr:
    """The same matrix, with the kernels' product."""
    return Csr.of(matrix.indptr, matrix.indices, matrix.data)


@dataclass(frozen=True, eq=False)
class EdgeList:
    """Which nodes are joined, each pair once. Weights are arrays with an entry for each edge.

    They are kept apart, so that problems that differ only in their weights share what is cached.
    """

    tail: Array  # uint32, as is head
    head: Array
    n_nodes: int

    @staticmethod
    def from_adjacency(adjacency: sp.csr_array) -> tuple["EdgeList", Array]:
        """The entries above the diagonal of a matrix, so that tail < head, and their weights."""
        rows = rows_of_entries(adjacency.indptr)
        upper = np.flatnonzero(rows < adjacency.indices)
        tail = rows[upper].astype(np.uint32)
        head = adjacency.indices[upper].astype(np.uint32)
        return EdgeList(tail, head, adjacency.shape[0]), adjacency.data[upper]

    def adjacency(self, weights: Array) -> sp.csr_array:
        """The symmetric matrix of weights."""
        n = self.n_nodes
        index = sp.get_index_dtype(maxval=2 * len(weights) + n)
        rows = np.concatenate([self.head, self.tail], dtype=index)
        columns = np.concatenate([self.tail, self.head], dtype=index)
        return sp.csr_array((np.tile(weights, 2), (rows, columns)), shape=(n, n))

    def subset(self, which: Array) -> "EdgeList":
        """Some of the edges, on the same nodes."""
        return EdgeList(self.tail[which], self.head[which], self.n_nodes)

    def at_nodes(self, at_tail: Array, at_head: Array) -> Array:
        """For each node, the sum of a value at its end of each of its edges."""
        out = np.zeros((1, self.n_nodes))
        add_inflow(self.tail, self.head, -at_tail, at_head, np.ones((1, len(self.tail))), out)
        return out[0]

    def degrees(self, weights: Array) -> Array:
        """For each node, the sum of the weights of its edges."""
        return self.at_nodes(weights, weights)

    def net_inflow(self, flows: Array) -> Array:
        """What arrives at each node, when each edge carries a flow from its tail to its head."""
        return self.at_nodes(-flows, flows)

    @cached_property
    def counts(self) -> Array:
        """The number of edges at each node."""
        return self.degrees(np.ones(len(self.tail)))

    @cached_property
    def least_degree_order(self) -> Array:
        """An order of elimination: nodes with few edges first, and otherwise at random."""
        return np.argsort(self.counts + np.random.default_rng(0).random(self.n_nodes))
