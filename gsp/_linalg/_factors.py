"""Sparse factors: Cholesky's, which is exact, and one by approximate elimination.

The first is attempted only once it is known to fit. The second takes time and memory nearly linear
in the edges of a Laplacian system, and serves as a preconditioner.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp

from gsp._kernels import elimination
from gsp._kernels.cholesky import Factor, Tree
from gsp._kernels.lanes import as_lanes, empty_like
from gsp._kernels.minimum_degree import minimum_degree_order
from gsp._kernels.ordering import gather, scatter
from gsp._linalg._krylov import LinearMap
from gsp._linalg._orderings import hubs, in_order, permuted
from gsp._linalg._patterns import on_kernels
from gsp._linalg._system import LaplacianSystem
from gsp._util.limits import memory_budget
from gsp._util.progress import progress
from gsp._util.typing import Array

_BYTES_PER_ENTRY = 24  # a value and an index, and as much again for the solver's vectors
_MOST_FILL = 50  # entries of the factor per entry of the matrix: memory stays linear in the graph
_SMALL_FILL = 10**7  # entries that the factor of any matrix may have
_WEAK = 20  # edges that add up to less than so many times a node's ground are left out of a factor
_ENTRIES_PER_EDGE = 4  # the factor has O(edges · log nodes) entries, but in practice 2 to 4 an edge


class DenseFactorError(MemoryError):
    """The factor of a matrix would have too many entries."""


@dataclass(frozen=True, eq=False)
class Cholesky:
    """The inverse of a matrix. Row i of its factor belongs to node ``order[i]``."""

    factor: Factor
    order: Array

    def __call__(self, b: Array) -> Array:
        """Solve for an (n,) or (n, channels) array."""
        return in_order(self.factor.substitute, self.order)(b)

    def solve_rows(self, rows: Array) -> Array:
        """Solve for each row of a (block, n) array, in one pass over the factor."""
        packed, out = empty_like(rows.T), np.empty(rows.shape)
        gather(rows.T, self.order, packed)
        self.factor.substitute(as_lanes(packed))
        scatter(packed, self.order, out.T)
        return out


def factorize(matrix: sp.csr_array, ground: Array | None = None) -> Cholesky:
    """The inverse of a positive definite matrix, or a `DenseFactorError`.

    For a Laplacian plus a diagonal, `ground` is that diagonal, and the matrix needs none. The
    solution for a b that is nowhere negative is then right at every node, relative to its own size.
    """
    limit = max(_MOST_FILL * matrix.nnz, _SMALL_FILL)
    limit = min(limit, memory_budget() // _BYTES_PER_ENTRY)
    indptr, indices, _ = on_kernels(matrix)
    order = minimum_degree_order(indptr, indices, hubs(matrix), limit)
    tree = None if order is None else Tree.within(on_kernels(permuted(matrix, order)), limit)
    if order is None or tree is None:
        raise DenseFactorError
    watch = partial(progress, what="Factorising")
    factor = Factor.of(tree, None if ground is None else ground[order], watch)
    return Cholesky(factor, order)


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
    """Replace each edge that is weak, or has a fixed end, by links from its ends to the ground."""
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
