"""The regularisation problem with smoothed gradients.

    Σ_e capacity_e (‖(D f)_e‖² + ε²)^(p/2) + Σ mass (f - x)²

Signals have the shape (channels, nodes), and their channels are coupled. A mass is μ times the node
measure. It is zero where the value is unknown, and infinite where it is fixed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gsp._util.typing import Array, Normalization
from gsp.calculus import Edges, meaning_of, node_scaling, stencil_of
from gsp.graphs import Graph, entry_rows, stored_adjacency
from gsp.regularization import LEAST_EPS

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
