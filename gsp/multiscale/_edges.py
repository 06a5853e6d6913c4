"""A graph as a list of its edges, which is the form in which they are chosen and merged."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from gsp._util.typing import Array


class Edges(NamedTuple):
    """Each edge once, with tail < head. There are no self-loops."""

    tail: Array
    head: Array
    weights: Array
    n_nodes: int

    @classmethod
    def of(cls, adjacency: sp.csr_array) -> Self:
        """The edges above the diagonal of a matrix."""
        upper = sp.triu(adjacency, 1, format="coo")
        return cls(upper.row, upper.col, upper.data, adjacency.shape[0])

    def subset(self, which: Array) -> Self:
        """Some of the edges, on the same nodes."""
        return type(self)(self.tail[which], self.head[which], self.weights[which], self.n_nodes)

    def merged(self, groups: Array, n_groups: int) -> Self:
        """The edges between groups of nodes. Parallel ones add."""
        near, far = groups[self.tail], groups[self.head]
        ends = np.minimum(near, far), np.maximum(near, far)
        return self.of(sp.csr_array((self.weights, ends), shape=(n_groups, n_groups)))

    def at_nodes(self, values: Array) -> Array:
        """For each node, the sum of a value over its edges."""
        n = self.n_nodes
        return np.bincount(self.tail, values, n) + np.bincount(self.head, values, n)

    def inflow(self, flows: Array) -> Array:
        """What arrives at each node, when each edge carries a flow from its tail to its head."""
        n = self.n_nodes
        return np.bincount(self.head, flows, n) - np.bincount(self.tail, flows, n)

    def upper(self) -> sp.csr_array:
        """The upper triangle of the matrix of weights."""
        shape = self.n_nodes, self.n_nodes
        return sp.csr_array((self.weights, (self.tail, self.head)), shape=shape)

    def adjacency(self) -> sp.csr_array:
        """The symmetric matrix of weights."""
        upper = self.upper()
        return upper + upper.T
