"""The regularisation problem with smoothed gradients, and its Hessian.

    Σ_e capacity_e (‖(D f)_e‖² + ε²)^(p/2) + Σ mass (f - x)²

Signals have the shape (channels, nodes), and their channels are coupled. A mass is μ times the node
measure. It is zero where the value is unknown, and infinite where it is fixed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gsp._linalg import LinearMap, conjugate_gradients
from gsp._util.typing import Array, Normalization
from gsp.calculus import Edges, Linearization, meaning_of, node_scaling, stencil_of
from gsp.graphs import Graph, entry_rows, stored_adjacency

LEAST_EPS = 2.0**-46  # beside a signal of size 1: some tens of roundings
_LEAST_STEP = 8 * LEAST_EPS  # that can be told from the noise on edges as flat as that


def upper_entries(graph: Graph) -> Array:
    """The stored entries (i, j) with i < j, which stand for the edges."""
    return np.flatnonzero(entry_rows(graph) < stored_adjacency(graph).indices)


def edges_of(graph: Graph, normalization: Normalization) -> Edges:
    """The edges, with differences in the units in which message passing adds its ε."""
    upper, matrix = upper_entries(graph), stored_adjacency(graph)
    stencil = stencil_of(graph, normalization, np.dtype(np.float64))
    null = 1 / node_scaling(graph, normalization)
    weights_are_in_stencil = meaning_of(normalization).scales_by_degree
    return Edges(
        tail=entry_rows(graph)[upper].astype(np.uint32),
        head=matrix.indices[upper].astype(np.uint32),
        near=stencil.near[upper],
        far=stencil.far[upper],
        capacity=np.ones(len(upper)) if weights_are_in_stencil else matrix.data[upper],
        null=null / null.max(initial=0),
        scale=1.0,
    )


@dataclass(frozen=True, eq=False)
class Objective:
    """One problem, for a signal x that has been divided by `unit`, and so has about the size 1."""

    edges: Edges
    p: float
    eps: float
    x: Array
    mass: Array
    unit: float

    @property
    def is_total_variation(self) -> bool:
        """Whether S_p is piecewise linear, so that the minimiser is made of plateaus."""
        return self.p == 1 and self.eps == 0 and len(self.x) == 1

    @cached_property
    def finite_mass(self) -> Array:
        """The masses, with zero at the fixed values, where f - x is zero anyway."""
        return np.where(np.isinf(self.mass), 0, self.mass)

    @cached_property
    def spread(self) -> float:
        """How much the known values vary within a channel, as they are or along the null vector."""
        known = np.ma.masked_array(self.x, self.mass == 0)
        levels = known / self.edges.null
        from_flat = (levels - levels.min(axis=1, keepdims=True)) * self.edges.null
        ranges = [known.ptp(axis=1).max(), min(from_flat.max(), abs(known).max())]
        return float(max(ranges))

    def resolution(self, share: float) -> float:
        """A share of the spread, unless rounding hides it."""
        return max(share * self.spread, _LEAST_STEP)


@dataclass(frozen=True, eq=False)
class Hessian:
    """Dᵀ diag(capacity · slopes) D + 2 mass, on the values that are not fixed."""

    edges: Edges
    linear: Linearization
    mass: Array

    @cached_property
    def is_free(self) -> Array:
        """The values that are not fixed."""
        return np.isfinite(self.mass)

    @cached_property
    def diagonal(self) -> Array:
        """The fidelity term's part."""
        return np.where(self.is_free, 2 * self.mass, 0)

    def inflow(self, differences: Array) -> Array:
        """The edges' part of the product with a signal that has these differences."""
        return self.edges.inflow(self.edges.capacity * self.linear.change(differences))

    def solve(self, b: Array, rtol: float) -> Array:
        """H⁻¹ b by conjugate gradients, to a relative error in the norm of H. It is not checked."""
        return conjugate_gradients(self._product, self._precondition, b * self.is_free, rtol)

    @cached_property
    def _conductances(self) -> Array:
        """Exact for one channel. For several they ignore the coupling."""
        slopes = self.linear.along if len(self.mass) == 1 else self.linear.across
        return self.edges.capacity * slopes

    @cached_property
    def _rough_inverses(self) -> list[LinearMap]:
        """One for each channel, or one for all if they have the same masses."""
        masses = self.mass[:1] if (self.mass == self.mass[0]).all() else self.mass
        return [self.edges.preconditioner(self._conductances, 2 * mass) for mass in masses]

    def _product(self, v: Array) -> Array:
        if len(v) == 1:
            return self.edges.product(self._conductances, self.diagonal, v)
        return self.inflow(self.edges.differences(v)) + self.diagonal * v

    def _precondition(self, b: Array) -> Array:
        if len(self._rough_inverses) == 1:
            return self._rough_inverses[0](b)
        return np.array([solve(row) for solve, row in zip(self._rough_inverses, b, strict=True)])
