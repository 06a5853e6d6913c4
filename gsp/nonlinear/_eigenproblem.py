"""The p-eigenproblem of one connected graph, and the residual that certifies a solution."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import norm

from gsp._checks import check_count
from gsp._typing import Array, Normalization
from gsp.calculus import node_measure
from gsp.graphs import Graph
from gsp.nonlinear._edges import Edges, phi
from gsp.spectral import eigenpairs

DENSE_NODES = 120  # up to here dense algebra is quicker than iteration


class Pair(NamedTuple):
    """λ, u and the flows y ≈ φ_p(D u), in the units of an `Eigenproblem`."""

    value: float
    vector: Array
    flows: Array
    residual: float


@dataclass(frozen=True, eq=False)
class Eigenproblem:
    """Dᵀ(capacity · φ_p(D u)) = λ · measure · φ_p(u). The graph's own eigenvalue is `unit` · λ."""

    graph: Graph
    normalization: Normalization
    p: float

    @cached_property
    def edges(self) -> Edges:
        """The edges of the graph."""
        return Edges.of(self.graph, self.normalization, self.p)

    @cached_property
    def measure(self) -> Array:
        """ν, scaled to a largest value of 1."""
        measure = node_measure(self.graph, self.normalization)
        return measure / measure.max()

    @cached_property
    def unit(self) -> float:
        """What the scaling of capacities and measure has taken out of λ."""
        return float(
            np.power(self.edges.scale, self.p) / node_measure(self.graph, self.normalization).max()
        )

    @cached_property
    def root_capacity(self) -> Array:
        """The factor that turns a difference into a gradient."""
        return self.edges.capacity ** (1 / self.p)

    @cached_property
    def node_values(self) -> Array:
        """ρ: the quotient of each node's indicator."""
        edges, p = self.edges, self.p
        ends = edges.capacity * edges.near**p, edges.capacity * edges.far**p
        return edges.at_nodes(*ends) / self.measure

    def at(self, p: float) -> Self:
        """The same graph's problem at another p."""
        return self if p == self.p else replace(self, p=p)

    def on(self, rows: Array) -> Self:
        """The problem of the graph on some ascending rows."""
        if len(rows) == self.graph.n_nodes:
            return self
        return replace(self, graph=Graph(self.graph.adjacency[rows][:, rows]))

    def bound(self) -> float:
        """No eigenvalue exceeds this, by Hölder's inequality on each edge."""
        ends = self.node_values[self.edges.tail], self.node_values[self.edges.head]
        low, high = np.minimum(*ends), np.maximum(*ends)
        if self.p > 1:
            high = high * (1 + (low / high) ** (1 / (self.p - 1))) ** (self.p - 1)
        return float(high.max(initial=0))

    def linear_vectors(self, count: int, largest: bool = False) -> Array:
        """Up to `count` eigenvectors at p = 2 as rows, from one end, without the null vector."""
        count = min(count, self.graph.n_nodes - 1)
        if largest:
            spectrum = eigenpairs(
                self.graph, count, which="largest", normalization=self.normalization, rtol=1e-5
            )
            return np.ascontiguousarray(spectrum.vectors.T[::-1])
        spectrum = eigenpairs(self.graph, count + 1, normalization=self.normalization)
        return np.ascontiguousarray(spectrum.vectors.T[1:])

    @cached_property
    def low_vectors(self) -> Array:
        """The lowest few `linear_vectors`."""
        return self.linear_vectors(8)

    def low_starts(self, count: int, rng: np.random.Generator) -> Iterator[Array]:
        """Smooth vectors: the lowest linear eigenvectors, and then random mixtures of them."""
        vectors = self.low_vectors
        yield from vectors[: (pure := min(len(vectors), (count + 1) // 2))]
        for _ in range(min(count - pure, 3 ** len(vectors) - 3)):
            used = rng.integers(2, len(vectors) + 1)
            yield rng.standard_normal(used) @ vectors[:used]

    def size(self, u: Array) -> Array:
        """Σ measure |u|^p, of a vector or of each row."""
        return abs(u) ** self.p @ self.measure

    def quotient(self, u: Array) -> Array:
        """S_p(u) over the `size` of u. Its critical points are the eigenvectors."""
        return abs(self.edges.differences(u)) ** self.p @ self.edges.capacity / self.size(u)

    def typical_difference(self, u: Array) -> float:
        """The mean size of D u, in the sense of S_p."""
        terms = abs(self.edges.differences(u)) ** self.p
        return float(np.average(terms, weights=self.edges.capacity) ** (1 / self.p))

    def outflow(self, y: Array) -> Array:
        """What the flows y make of Δ_p u."""
        return self.edges.inflow(self.edges.capacity * y) / self.measure

    def pair(self, value: float, u: Array, y: Array | None = None) -> Pair:
        """Judge a candidate: by the balance at its nodes and, if it has flows, by their law.

        For p < 2, φ_p would magnify the rounding of a zero difference beyond any tolerance. So the
        law is checked in its inverse form, D u = φ_q(y).
        """
        p, g, law = self.p, self.edges.differences(u), 0.0
        if y is None or p >= 2:
            y = phi(g, p)
        elif p > 1:
            law = relative(g - phi(y, p / (p - 1)), g, self.root_capacity)
        else:
            y, law = np.where(abs(g) > 1e-12 * abs(u).max(), np.sign(g), y.clip(-1, 1)), 0.0
        outflow, demand = self.outflow(y), value * phi(u, p)
        excess = outflow - demand
        if p == 1:  # where u is zero, its sign is any number from -1 to 1
            excess = np.where(u == 0, outflow - outflow.clip(-value, value), excess)
        residual = np.maximum(relative(excess, demand, np.sqrt(self.measure)), law)
        return Pair(float(value), u, y, float(residual) if residual >= 0 else np.inf)


def count_starts(graph: Graph, n_starts: int | None) -> int:
    """The number of starts asked for, or as many as the size of the graph makes cheap."""
    if n_starts is None:
        return min(max(50_000 // max(graph.n_edges, 1), 4), 32)
    return check_count("n_starts", n_starts, least=1)


def relative(error: Array, reference: Array, weights: Array) -> float:
    """The ratio of two weighted norms."""
    sizes = (norm(weights * x, check_finite=False) for x in (error, reference))
    return float(np.divide(*sizes))
