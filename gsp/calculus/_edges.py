"""S_p as a sum over a list of edges: the form in which the solvers see a graph.

Under every normalization,

    S_p(x) = scale^p Σ_e capacity_e ‖(D x)_e‖^p,    (D x)_e = far_e x[head_e] - near_e x[tail_e].

The larger of `near` and `far` is 1, so differences have the units of x, whatever the weights. The
largest capacity is 1. D has a null vector, and x / null is called the *level* of x: a signal has no
variation where its level is constant. The last axis of every array runs over nodes or edges.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gsp._kernels import edges as kernels
from gsp._linalg import ROUGH, EdgeList, LaplacianSystem, LinearMap, laplacian_solver
from gsp._util.checks import check_number
from gsp._util.typing import Array, Normalization
from gsp.calculus._normalization import incidence, meaning_of, node_scaling
from gsp.graphs import Graph, entry_rows, stored_adjacency

LEAST_CAPACITY = 1e-250  # products with it do not underflow
_PILES = 4  # more would separate a node's edges better, but each is a pass over the nodes
_LARGEST_P = 10  # beyond it, p-th powers overflow or underflow too easily


@dataclass(frozen=True, eq=False)
class Edges(EdgeList):
    """A list of edges with the difference operator D, and the capacity of each."""

    near: Array
    far: Array
    capacity: Array
    null: Array
    scale: float

    @classmethod
    def of(
        cls,
        graph: Graph,
        normalization: Normalization,
        p: float,
        least_capacity: float = LEAST_CAPACITY,
    ) -> Self:
        """The edges i < j of a graph, in the order of its adjacency matrix."""
        gradient = incidence(graph, normalization, p)  # two entries a row: the tail's, the head's
        tail, head = np.ascontiguousarray(gradient.indices.reshape(-1, 2).T, np.uint32)
        null = 1 / node_scaling(graph, normalization)
        lesser_end = np.minimum(null[tail], null[head])
        row_sizes = np.maximum(-gradient.data[::2], gradient.data[1::2])
        scale = float(row_sizes.max(initial=0)) or 1.0
        return cls(
            tail=tail,
            head=head,
            n_nodes=graph.n_nodes,
            near=lesser_end / null[tail],
            far=lesser_end / null[head],
            capacity=np.maximum((row_sizes / scale) ** p, least_capacity),
            null=null / null.max(initial=0),
            scale=scale,
        )

    def part(self, kept: Array, nodes: Array) -> Self:
        """Some edges, and some nodes that include their ends. Both are given as masks."""
        new_number = (np.cumsum(nodes) - 1).astype(np.uint32)
        return type(self)(
            tail=new_number[self.tail[kept]],
            head=new_number[self.head[kept]],
            n_nodes=int(nodes.sum()),
            near=self.near[kept],
            far=self.far[kept],
            capacity=self.capacity[kept],
            null=self.null[nodes],
            scale=self.scale,
        )

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        """D, as the kernels take it."""
        return self.tail, self.head, self.near, self.far

    @cached_property
    def random_order(self) -> Array:
        """The edges dealt at random into a few piles, each of which keeps their order.

        The edges of one node are then mostly apart, and yet each pile reads the nodes in sequence.
        """
        piles = np.random.default_rng(0).integers(_PILES, size=len(self.tail), dtype=np.uint8)
        return np.argsort(piles, kind="stable")

    def cut_weights(self, p: float) -> Array:
        """Each edge's term in S_p, when the level differs by 1 across it."""
        return self.capacity * (self.near * self.null[self.tail]) ** p

    def differences(self, x: Array) -> Array:
        """D x."""
        out = np.empty((*x.shape[:-1], len(self.tail)))
        kernels.differences(*self.arrays, _rows(x), _rows(out))
        return out

    def magnitudes(self, x: Array) -> Array:
        """|D| |x|, for one channel: the rounding error of each difference is proportional to it."""
        return self.near * abs(x[self.tail]) + self.far * abs(x[self.head])

    def inflow(self, y: Array) -> Array:
        """Dᵀ y."""
        out = np.zeros((*y.shape[:-1], self.n_nodes))
        kernels.add_inflow(*self.arrays, _rows(y), _rows(out))
        return out

    def product(self, weights: Array, diagonal: Array | float, x: Array) -> Array:
        """(Dᵀ diag(weights) D + diag(diagonal)) x."""
        out = np.multiply(diagonal, x, order="C")
        kernels.add_laplacian(*self.arrays, weights, _rows(x), _rows(out))
        return out

    def preconditioner(self, weights: Array, diagonal: Array) -> LinearMap:
        """A rough inverse of `product`, for a diagonal ≥ 0. Infinity fixes a node at 0."""
        # Scaled by the null vector on both sides, the matrix is a Laplacian plus a diagonal.
        null = self.null
        conductances = weights * (self.near * null[self.tail]) ** 2
        system = LaplacianSystem(self, conductances, diagonal * null**2)
        solve = laplacian_solver(system, ROUGH)
        return lambda b: null * solve((null * b).T).T


def log_cut_weights(graph: Graph, normalization: Normalization, p: float) -> Array:
    """The base-2 logarithm of each edge's term in S_p, when σ x differs by 1 across it.

    Unlike capacities, these are in the graph's own units and have no lower limit.
    """
    matrix = stored_adjacency(graph)
    log_weights = np.log2(matrix.data[entry_rows(graph) < matrix.indices])
    return cut_exponent(normalization, p) * log_weights


def cut_exponent(normalization: Normalization, p: float) -> float:
    """The power of an edge's weight that gives its term in S_p, when σ x differs by 1 across it."""
    return p / 2 if meaning_of(normalization).scales_by_degree else 1


def check_solver_p(p: float) -> float:
    """Return an exponent that the solvers support."""
    return check_number("p", p, least=1, most=_LARGEST_P)


def dots(a: Array, b: Array) -> Array:
    """Inner products over the channels of two (channels, ·) arrays."""
    return a[0] * b[0] if len(a) == 1 else np.einsum("ce,ce->e", a, b)


def phi(x: Array, p: float) -> Array:
    """φ_p(x) = |x|^(p-2) x, entry by entry. Its inverse is φ_q, for the `conjugate` q."""
    return np.sign(x) * np.abs(x) ** (p - 1)


def conjugate(p: float) -> float:
    """The exponent q with 1/p + 1/q = 1, for p > 1."""
    return p / (p - 1)


def _rows(x: Array) -> Array:
    """A signal as the kernels take it, with a row for each channel."""
    return np.ascontiguousarray(x if x.ndim == 2 else x[None])
