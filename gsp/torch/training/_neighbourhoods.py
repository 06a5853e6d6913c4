"""Mini-batches of nodes, each with the part of the graph that surrounds it."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra

from gsp._util.typing import Array
from gsp.graphs import Graph, stored_adjacency, unchecked_graph

PIECE = 4096  # the most nodes whose outputs come from one pass; a larger batch takes several
# The growth of a subgraph is the most nodes that it has for each node at its centre.
GROWTH = 16  # for predictions
GROWTH_IN_TRAINING = 4  # a step may be rough, and 16 gained under a point at 2 to 4 times the cost
_LEAST_ROOM = 4096  # nodes; a smaller subgraph would save no memory worth having
_HOPS = 10  # nodes that are farther away hardly affect any usual model
_CELL = 256  # nodes, on average; a batch has many cells, and so a mixture of classes


class Sampler:
    """Draws batches from a graph. Each costs time and memory by its own size, not the graph's."""

    def __init__(self, graph: Graph) -> None:
        self._adjacency = stored_adjacency(graph)
        self._place = np.full(graph.n_nodes, -1, np.int32)  # in the subgraph that is being built

    def covers_graph(self, n_centres: int, growth: int) -> bool:
        """Whether the subgraph of so many nodes has room for the whole graph."""
        return _room(n_centres, growth) >= len(self._place)

    def shuffled(self, rows: Array, rng: np.random.Generator) -> Array:
        """The rows, cell by cell in a random order. Nodes of a cell share their neighbours."""
        rows = rng.permutation(rows)
        turn = rng.permutation(self._cells.max() + 1)
        return rows[np.argsort(turn[self._cells[rows]], kind="stable")]

    def around(self, centres: Array, growth: int, rng: np.random.Generator) -> tuple[Array, Graph]:
        """The rows of a subgraph that begins with the centres, and that subgraph.

        Rings of neighbours are added while there is room, and then a random part of the next ring.
        """
        rings = [centres]
        size, room = len(centres), _room(len(centres), growth)
        try:
            self._place[centres] = np.arange(size)
            while len(rings) <= _HOPS and len(rings[-1]) and size < room:
                neighbours = self._adjacency[rings[-1]].indices
                ring = np.sort(neighbours[self._place[neighbours] < 0])
                ring = ring[np.diff(ring, prepend=-1) > 0]  # several times faster than np.unique
                ring = np.sort(rng.permutation(ring)[: room - size])
                rings.append(ring)
                self._place[ring] = size + np.arange(len(ring))
                size += len(ring)
            rows = np.concatenate(rings)
            return rows, self._subgraph(rows)
        finally:
            self._place[np.concatenate(rings)] = -1

    def _subgraph(self, rows: Array) -> Graph:
        """Each cut edge becomes a self-loop, so that degrees, and normalisations, stay the same."""
        entries = self._adjacency[rows]
        tails = np.repeat(np.arange(len(rows), dtype=np.int32), np.diff(entries.indptr))
        heads = self._place[entries.indices]
        heads = np.where(heads < 0, tails, heads)
        matrix = sp.csr_array((entries.data, heads, entries.indptr), shape=(len(rows), len(rows)))
        # The transpose is the same matrix, and SciPy builds it with sorted rows in linear time.
        matrix = matrix.T.tocsr()
        matrix.sum_duplicates()
        return unchecked_graph(matrix)

    @cached_property
    def _cells(self) -> Array:
        """The cell of each node: that of the nearest among some random nodes."""
        n_nodes = len(self._place)
        seeds = np.random.default_rng(0).choice(n_nodes, n_nodes // _CELL + 1, replace=False)
        _, _, nearest = dijkstra(
            self._adjacency, indices=seeds, unweighted=True, min_only=True, return_predecessors=True
        )
        # A node of a component without a seed is a cell of its own.
        return np.where(nearest < 0, np.arange(n_nodes), nearest)


def _room(n_centres: int, growth: int) -> int:
    return max(growth * n_centres, _LEAST_ROOM)
