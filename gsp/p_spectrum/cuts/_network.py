"""All that a cut sees of a graph: the weight of each edge and the mass of each node."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from gsp._kernels import cuts as kernels
from gsp._linalg import mirror_entries, rows_of_entries
from gsp._util.typing import Array
from gsp.calculus import Edges


class Side(NamedTuple):
    """The lighter side of a cut, and the cut's weight over that side's mass."""

    ratio: float
    mask: Array


@dataclass(frozen=True, eq=False)
class Network:
    """A symmetric matrix of weights with an empty diagonal, and the masses."""

    weights: sp.csr_array
    masses: Array

    @classmethod
    def of(cls, edges: Edges, masses: Array) -> Self:
        """The network on which S_1 of an indicator is the weight of its cut."""
        return cls._joining(edges.tail, edges.head, edges.cut_weights(1), masses)

    @classmethod
    def _joining(cls, tail: Array, head: Array, weights: Array, masses: Array) -> Self:
        n = len(masses)
        index = sp.get_index_dtype(maxval=max(n, 2 * len(weights)))
        one_way = sp.csr_array((weights, (tail.astype(index), head.astype(index))), shape=(n, n))
        return cls(one_way + one_way.T, masses)

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        """The weights, as the kernels take them."""
        return self.weights.indptr, self.weights.indices, self.weights.data

    @cached_property
    def edges(self) -> tuple[Array, Array, Array]:
        """The two ends and the weight of each edge, once."""
        indptr, heads, weights = self.arrays
        tails = rows_of_entries(indptr).astype(heads.dtype)
        once = tails < heads
        return tails[once], heads[once], weights[once]

    @cached_property
    def mirror(self) -> Array:
        """Where the entry (j, i) is, for each entry (i, j)."""
        return mirror_entries(self.weights.indptr, self.weights.indices)

    def side(self, mask: Array) -> Side:
        """The cut between a set and the other nodes. Its ratio is infinite if either is empty."""
        inside, outside = self.masses @ mask, self.masses @ ~mask
        if inside > outside:
            mask, inside = ~mask, outside
        return Side(float(mask @ (self.weights @ ~mask) / inside) if inside else np.inf, mask)

    def contracted(self, groups: Array) -> Self:
        """The network with a node for each group. A set of groups keeps its ratio."""
        tail, head, weights = self.edges
        tail, head = groups[tail], groups[head]
        between = tail != head
        masses = np.bincount(groups, self.masses)
        return self._joining(tail[between], head[between], weights[between], masses)

    def pairs(self, rng: np.random.Generator) -> Array:
        """Groups of one or two nodes that a light cut is unlikely to part."""
        return kernels.match(*self.arrays, self.masses, rng.permutation(len(self.masses)))
