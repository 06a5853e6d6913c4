"""S_p as a sum over a list of edges: the form in which the solvers see a graph."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gsp._checks import check_number
from gsp._kernels import edges as kernels
from gsp._linalg import ROUGH, EdgeList, LaplacianSystem, LinearMap, laplacian_solver
from gsp._typing import Array, Normalization
from gsp.calculus import incidence, node_scaling
from gsp.graphs import Graph

_WEAKEST = 1e-250  # the least relative capacity: products with it do not underflow


@dataclass(frozen=True, eq=False)
class Edges:
    """S_p(x) = scale^p Σ_e capacity_e ‖(D x)_e‖^p, where (D x)_e = far_e x[head] - near_e x[tail].

    The larger of `near` and `far` is 1, so differences have the units of x, whatever the weights.
    The largest capacity is 1, and D `null` = 0. The last axis of an array runs over nodes or edges.
    """

    tail: Array
    head: Array
    near: Array
    far: Array
    capacity: Array
    null: Array
    scale: float

    @classmethod
    def of(cls, graph: Graph, normalization: Normalization, p: float) -> Self:
        """The edges i < j of a graph, in the order of its adjacency matrix."""
        matrix = incidence(graph, normalization, p)
        tail, head = np.ascontiguousarray(matrix.indices.reshape(-1, 2).T, np.uint32)
        null = 1 / node_scaling(graph, normalization)
        least = np.minimum(null[tail], null[head])
        sizes = np.maximum(-matrix.data[::2], matrix.data[1::2])
        scale = float(sizes.max(initial=0)) or 1.0
        capacity = np.maximum((sizes / scale) ** p, _WEAKEST)
        near, far = least / null[tail], least / null[head]
        return cls(tail, head, near, far, capacity, null / null.max(initial=0), scale)

    def part(self, kept: Array, nodes: Array) -> Self:
        """Some edges, and some nodes that include their ends. Both are given as masks."""
        number = (np.cumsum(nodes) - 1).astype(np.uint32)
        ends = number[self.tail[kept]], number[self.head[kept]]
        data = self.near[kept], self.far[kept], self.capacity[kept]
        return type(self)(*ends, *data, self.null[nodes], self.scale)

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        """D, as the kernels take it."""
        return self.tail, self.head, self.near, self.far

    @cached_property
    def ends(self) -> EdgeList:
        """The edges without their weights."""
        return EdgeList(self.tail, self.head, len(self.null))

    @property
    def counts(self) -> Array:
        """The number of edges at each node."""
        return self.ends.counts

    @cached_property
    def shuffled(self) -> Array:
        """The edges in a random order."""
        return np.random.default_rng(0).permutation(len(self.tail))

    def cut_weights(self, p: float) -> Array:
        """Each edge's term in S_p, when x / null differs by 1 across it."""
        return self.capacity * (self.near * self.null[self.tail]) ** p

    def at_nodes(self, at_tail: Array, at_head: Array) -> Array:
        """Sum a value for each end of each edge."""
        return self.ends.at_nodes(at_tail, at_head)

    def differences(self, x: Array) -> Array:
        """D x."""
        out = np.empty((*x.shape[:-1], len(self.tail)))
        kernels.differences(*self.arrays, _rows(x), _rows(out))
        return out

    def inflow(self, y: Array) -> Array:
        """Dᵀ y."""
        out = np.zeros((*y.shape[:-1], len(self.null)))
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
        system = LaplacianSystem(self.ends, conductances, diagonal * null**2)
        solve = laplacian_solver(system, ROUGH)
        return lambda b: null * solve((null * b).T).T


def check_solver_p(p: float) -> float:
    """Return an exponent that the solvers support: beyond it, p-th powers exhaust float64."""
    return check_number("p", p, least=1, most=10)


def dots(a: Array, b: Array) -> Array:
    """Inner products over the channels of two (channels, ·) arrays."""
    return a[0] * b[0] if len(a) == 1 else np.einsum("ce,ce->e", a, b)


def phi(x: Array, p: float) -> Array:
    """φ_p(x) = |x|^(p-2) x, entry by entry."""
    return np.sign(x) * np.abs(x) ** (p - 1)


def _rows(x: Array) -> Array:
    return np.ascontiguousarray(x if x.ndim == 2 else x[None])
