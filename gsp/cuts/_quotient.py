"""The Rayleigh quotient S_p(u) / Σ measure |u|^p of a graph, and vectors that make it small.

At p = 1 the quotient of a set's indicator is the ratio cut / mass. For p > 1 its critical points
are the p-eigenvectors. The searches for both start from the same two kinds of vector:

- *Smooth vectors* are the lowest eigenvectors at p = 2, and mixtures of them.
- *Weak parts* are clusters of mass m that are attached by a weight w far below it. Each has an
  eigenvalue near w / m, which can be too small for any iteration to resolve. Single linkage finds
  these clusters directly.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gsp._util.checks import check_count
from gsp._util.limits import check_memory
from gsp._util.typing import Array, Normalization
from gsp.calculus import Edges, log_cut_weights, node_measure, node_scaling
from gsp.graphs import Graph
from gsp.regularization import Hierarchy
from gsp.spectral import solve_eigenpairs

TINY = 1e-4  # of the largest degree or mass: a node with less hardly counts in a weighted sum
WEAK = 1e-6  # of the largest quotient of a node: below it, rounding exceeds the default tolerance

_SMOOTH_VECTORS = 8

# By default the starts together visit about this many edges in a step, within the limits below.
_EDGES_OVER_ALL_STARTS = 50_000
_FEWEST_STARTS, _MOST_STARTS = 4, 32

# Every start is kept in memory until the best are known.
_BYTES_PER_START = 2000
_BYTES_PER_ELEMENT = 48  # for each node and edge


class WeakPart(NamedTuple):
    """A cluster, the heavier one that it is attached to, and the estimate w / m of its quotient."""

    value: float
    lighter: Array
    heavier: Array


@dataclass(frozen=True, eq=False)
class Quotient:
    """Σ capacity |D u|^p / Σ measure |u|^p. In the graph's units it is `unit` times that."""

    graph: Graph
    normalization: Normalization
    p: float

    @cached_property
    def edges(self) -> Edges:
        """The edges of the graph."""
        # The least quotient may be proportional to the weakest edge, so no capacity is raised.
        return Edges.of(self.graph, self.normalization, self.p, least_capacity=math.ulp(0))

    @cached_property
    def measure(self) -> Array:
        """ν, scaled to a largest value of 1."""
        measure = node_measure(self.graph, self.normalization)
        return measure / measure.max()

    @cached_property
    def unit(self) -> float:
        """The factor that the scaling of capacities and measure has taken out."""
        largest_measure = node_measure(self.graph, self.normalization).max()
        return float(np.power(self.edges.scale, self.p) / largest_measure)

    @cached_property
    def masses(self) -> Array:
        """What each node adds to the mass of a set, at p = 1."""
        return self.measure * self.edges.null

    @cached_property
    def log_masses(self) -> Array:
        """The base-2 logarithm of each node's mass ν / σ^p, in the graph's units."""
        log_sigma = np.log2(node_scaling(self.graph, self.normalization))
        return np.log2(node_measure(self.graph, self.normalization)) - self.p * log_sigma

    @cached_property
    def node_values(self) -> Array:
        """ρ: the quotient of each node's indicator."""
        edges = self.edges
        at_tail = edges.capacity * edges.near**self.p
        at_head = edges.capacity * edges.far**self.p
        return edges.at_nodes(at_tail, at_head) / self.measure

    def quotient(self, u: Array) -> float:
        """The quotient of a vector."""
        variation = abs(self.edges.differences(u)) ** self.p @ self.edges.capacity
        return float(variation / (abs(u) ** self.p @ self.measure))

    def lowest_linear_vectors(self, count: int) -> Array:
        """Up to `count` eigenvectors at p = 2 as rows, from the second upwards."""
        count = min(count + 1, self.graph.n_nodes)
        spectrum = solve_eigenpairs(self.graph, count, self.normalization)
        return np.ascontiguousarray(spectrum.vectors.T[1:])

    @cached_property
    def smooth_vectors(self) -> Array:
        """The first few `lowest_linear_vectors`."""
        return self.lowest_linear_vectors(_SMOOTH_VECTORS)

    def smooth_starts(self, count: int, rng: np.random.Generator) -> Iterator[Array]:
        """The lowest linear eigenvectors, for up to half of `count`, and then random mixtures."""
        vectors = self.smooth_vectors
        n_pure = min(len(vectors), (count + 1) // 2)
        yield from vectors[:n_pure]
        # Few vectors have few mixtures that differ: about one for each choice of signs -, 0 and +.
        n_distinct = 3 ** len(vectors) - 3
        for _ in range(min(count - n_pure, n_distinct)):
            n_mixed = rng.integers(2, len(vectors) + 1)
            yield rng.standard_normal(n_mixed) @ vectors[:n_mixed]

    def weak_parts(self, count: int) -> list[WeakPart]:
        """Up to `count` clusters that are weakly attached or tiny, the lowest estimates first."""
        hierarchy = self._hierarchy
        log_masses = hierarchy.log_sum_within(self.log_masses)
        children = hierarchy.siblings()
        by_mass = np.argsort(log_masses[children], axis=1)
        lighter, heavier = np.take_along_axis(children, by_mass, axis=1).T
        values = np.exp2(hierarchy.outer[lighter] - log_masses[lighter] - np.log2(self.unit))

        is_weak = values < WEAK * self.node_values.max()
        is_tiny = hierarchy.largest_within(self.measure)[lighter] < TINY
        has_several_nodes = lighter >= hierarchy.n_nodes
        chosen = np.flatnonzero(is_weak | (is_tiny & has_several_nodes))
        return [
            WeakPart(values[k], hierarchy.members(lighter[k]), hierarchy.members(heavier[k]))
            for k in chosen[np.argsort(values[chosen], kind="stable")[:count]]
        ]

    @cached_property
    def _hierarchy(self) -> Hierarchy:
        log_weights = log_cut_weights(self.graph, self.normalization, self.p)
        return Hierarchy.of(self.edges.tail, self.edges.head, log_weights, self.graph.n_nodes)


def count_starts(graph: Graph, n_starts: int | None) -> int:
    """The number of starts asked for, or as many as the size of the graph makes cheap."""
    if n_starts is not None:
        n_starts = check_count("n_starts", n_starts, least=1)
        size = n_starts * (_BYTES_PER_START + _BYTES_PER_ELEMENT * (graph.n_nodes + graph.n_edges))
        check_memory(size, f"{n_starts:,} starts", "Lower n_starts.")
        return n_starts
    affordable = _EDGES_OVER_ALL_STARTS // max(graph.n_edges, 1)
    return min(max(affordable, _FEWEST_STARTS), _MOST_STARTS)
