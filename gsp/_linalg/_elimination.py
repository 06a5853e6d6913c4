"""An approximate inverse of a Laplacian system, in time and memory nearly linear in its edges."""

import numpy as np

from gsp._kernels import elimination
from gsp._linalg._krylov import LinearMap
from gsp._linalg._system import LaplacianSystem
from gsp._util.typing import Array

_WEAK = 20  # edges that add up to this many times a node's ground are cheaper to iterate over
_ENTRIES_PER_EDGE = 4  # the factor has O(edges · log nodes) entries, but in practice 2 to 4 an edge


def approximate_inverse(system: LaplacianSystem) -> LinearMap:
    """Kyng and Sachdeva's approximate Gaussian elimination.

    An infinite ground fixes a node at 0. The result overwrites one packed block of channels.
    """
    n, order = system.edges.n_nodes, system.edges.least_degree_order
    edges, weights, ground = _without_weak_edges(system)
    rank = np.empty(n, np.uint32)
    rank[order] = np.arange(n)
    factor, pivots = _eliminate(rank[edges.tail], rank[edges.head], weights, ground[order])
    indptr, ranks, shares = factor
    nodes = order.astype(np.uint32)[ranks[: indptr[-1]]]
    # A zero pivot is the last node of a component with no ground, which may as well be at 0.
    inverse_pivots = 1 / np.where(pivots > 0, pivots, np.inf)

    def substitute(packed: Array) -> Array:
        elimination.substitute(order, indptr, nodes, shares, inverse_pivots, packed)
        return packed

    return substitute


def _without_weak_edges(system: LaplacianSystem) -> LaplacianSystem:
    """Join to the ground, instead of each other, the ends of edges that are weak or fixed."""
    edges, weights, ground = system
    tail, head = edges.tail, edges.head
    allowance = _WEAK * ground / np.maximum(edges.counts, 1)
    weak = weights <= np.minimum(allowance[tail], allowance[head])
    fixed = np.isinf(ground)
    dropped = weak | fixed[tail] | fixed[head]
    kept = np.flatnonzero(~dropped)
    ground = ground + edges.degrees(weights * dropped)
    return LaplacianSystem(edges.subset(kept), weights[kept], ground)


def _eliminate(
    tail: Array, head: Array, weights: Array, ground: Array
) -> tuple[tuple[Array, Array, Array], Array]:
    """The factor in compressed columns, and the pivots. The room for it doubles until it fits."""
    n = len(ground)
    room = _ENTRIES_PER_EDGE * len(weights) + n
    while True:
        factor = np.zeros(n + 1, np.uint64), np.empty(room, np.uint32), np.empty(room)
        pivots = ground.copy()
        earlier, later = np.minimum(tail, head), np.maximum(tail, head)
        if elimination.eliminate(earlier, later, weights.copy(), pivots, *factor):
            return factor, pivots
        room *= 2
