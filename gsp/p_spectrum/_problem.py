"""The p-eigenproblem of one connected graph, and the residual that certifies a solution.

Eigenvectors are the critical points of the Rayleigh quotient S_p(u) / Σ measure |u|^p. With the
flows y on the edges, they solve

    D u = φ_q(y)                            the law of each edge, and
    Dᵀ(capacity · y) = λ measure φ_p(u)     the balance at each node.

For p < 2, φ_p would magnify the rounding error in a zero difference beyond any tolerance. So there
the flows are part of the solution, and both equations are checked. For p ≥ 2 the flows are
φ_p(D u), unless λ is so small that those differences are below the rounding error of u.

The residual is a norm weighted by the measure, which under "random_walk" is the degree. A node of
tiny degree hardly counts in it, so the equation of each such node is also checked on its own.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import norm

from gsp._linalg import EXACT, DenseFactorError, LaplacianSystem, laplacian_solver
from gsp._util.typing import Array
from gsp.calculus import conjugate, phi
from gsp.cuts import TINY, Quotient
from gsp.graphs import Graph, stored_adjacency
from gsp.spectral import solve_eigenpairs

LEAST_RTOL = 1e-13  # that a user may ask for
MOST_NODES_FOR_DENSE_STEPS = 120  # up to here a dense solve is quicker than iteration
ROUNDING = 64 * np.finfo(float).eps  # of a difference between entries that took a few operations

_ALWAYS_FACTORISED = 2000  # nodes; even a dense factor is then quick
_START_RTOL = 1e-5  # a start need not be an exact linear eigenvector
_LEVEL_DIFFERENCE = 1e-12  # at p = 1, a relative difference below this is the rounding of zero


class Guess(NamedTuple):
    """An approximate eigenvector, with its quotient and its flows."""

    value: float
    vector: Array
    flows: Array
    margin: float | None  # by which a rough guess may still improve. None if it is not rough


class Pair(NamedTuple):
    """λ, u and the flows y ≈ φ_p(D u), in the units of an `Eigenproblem`."""

    value: float
    vector: Array
    flows: Array
    residual: float


@dataclass(frozen=True, eq=False)
class Eigenproblem(Quotient):
    """Dᵀ(capacity · φ_p(D u)) = λ · measure · φ_p(u). The graph's own eigenvalue is `unit` · λ."""

    rtol: float = 1e-9  # the residual that certifies a pair

    @cached_property
    def can_be_factorised(self) -> bool:
        """Whether a matrix with the graph's pattern has a sparse enough Cholesky factor."""
        n, edges = self.graph.n_nodes, self.edges
        if n > _ALWAYS_FACTORISED:
            system = LaplacianSystem(edges, np.ones(len(edges.tail)), np.ones(n))
            try:
                laplacian_solver(system, EXACT)
            except DenseFactorError:
                return False
        return True

    @cached_property
    def root_capacity(self) -> Array:
        """The factor that turns a difference into a gradient."""
        return self.edges.capacity ** (1 / self.p)

    def at(self, p: float) -> Self:
        """The same graph's problem at another p."""
        return self if p == self.p else replace(self, p=p)

    def on(self, rows: Array) -> Self:
        """The problem of the graph on some ascending rows."""
        if len(rows) == self.graph.n_nodes:
            return self
        return replace(self, graph=Graph(stored_adjacency(self.graph)[rows][:, rows]))

    def bound(self) -> float:
        """The largest (ρ_i^r + ρ_j^r)^(1/r) of an edge, with r = 1/(p-1). No λ exceeds it."""
        at_tail = self.node_values[self.edges.tail]
        at_head = self.node_values[self.edges.head]
        bounds = np.maximum(at_tail, at_head)
        if self.p > 1:  # with the larger end taken out, the power r cannot overflow
            ratios = np.minimum(at_tail, at_head) / bounds
            bounds = bounds * (1 + ratios ** (1 / (self.p - 1))) ** (self.p - 1)
        return float(bounds.max(initial=0))

    def highest_linear_vectors(self, count: int) -> Array:
        """Up to `count` eigenvectors at p = 2 as rows, from the largest downwards."""
        count = min(count, self.graph.n_nodes - 1)
        spectrum = solve_eigenpairs(
            self.graph, count, self.normalization, largest=True, rtol=_START_RTOL
        )
        return np.ascontiguousarray(spectrum.vectors.T[::-1])

    def impulse(self, node: int) -> Array:
        """The indicator of one node."""
        return np.eye(1, self.graph.n_nodes, node)[0]

    def net_flow(self, y: Array) -> Array:
        """Dᵀ(capacity · y) / measure, which is Δ_p u for the flows y = φ_p(D u)."""
        return self.edges.inflow(self.edges.capacity * y) / self.measure

    def pair(self, value: float, u: Array, y: Array | None = None) -> Pair:
        """A candidate with its residual: of the nodes' balance and, given flows, of their law."""
        p = self.p
        g = self.edges.differences(u)
        law_error = 0.0
        if y is None or p >= 2:
            y = phi(g, p)
        elif p > 1:
            law_error = _relative_norm(g - phi(y, conjugate(p)), g, self.root_capacity)
        else:  # the law fixes the flow of an edge with a difference, and bounds the others
            differs = abs(g) > _LEVEL_DIFFERENCE * abs(u).max()
            y = np.where(differs, np.sign(g), y.clip(-1, 1))
        imbalance = self._imbalance(value, u, y)
        if p == 1:
            imbalance = self._beyond_rounding(imbalance, y)
        return self._assessed(value, u, y, imbalance, law_error)

    def pair_by_flows(self, value: float, u: Array, y: Array) -> Pair:
        """Like `pair`, for p > 1 and flows that may be too small to be computed from u.

        On an edge far stronger than λ, the rounding error of u would dominate ‖D u‖. So the error
        in an edge's law may instead be measured relative to the entries at its ends.
        """
        edges, p, q = self.edges, self.p, conjugate(self.p)
        law_errors = abs(self.law_errors(u, y))
        gradient_size = norm(self.root_capacity * phi(y, q), check_finite=False)
        errors = self.root_capacity * law_errors / gradient_size
        typical = self._typical_level(u) * edges.near * edges.null[edges.tail]
        errors = np.minimum(errors, law_errors / (edges.magnitudes(u) + typical))
        if p > 2:  # here φ_q magnifies rounding errors near zero, so y = φ_p(D u) may hold instead
            weights = edges.capacity ** (1 / q)
            flow_errors = weights * abs(y - phi(edges.differences(u), p))
            errors = np.minimum(errors, flow_errors / norm(weights * y, check_finite=False))
        imbalance = self._beyond_rounding(self._imbalance(value, u, y), y)
        return self._assessed(value, u, y, imbalance, norm(errors, check_finite=False))

    def law_errors(self, u: Array, y: Array) -> Array:
        """D u - φ_q(y), with zero where the rounding of u explains it."""
        errors = self.edges.differences(u) - phi(y, conjugate(self.p))
        return np.where(abs(errors) <= ROUNDING * self.edges.magnitudes(u), 0, errors)

    def tiny_degree_errors(self, pair: Pair) -> Array:
        """For each node of tiny degree, the error in its balance and its edges' law. 0 for others.

        It is relative to the terms of the row, or to those of a typical entry if that is larger.
        """
        edges, p = self.edges, self.p
        value, u, y, _ = pair
        is_tiny = self.measure < TINY
        if not is_tiny.any():
            return np.zeros(len(u))
        typical = self._typical_level(u)  # under "random_walk" the level is u itself
        row_sizes = self._throughput(y) + value * np.maximum(abs(u), typical) ** (p - 1)
        errors = abs(self._imbalance(value, u, y)) / row_sizes
        if p > 1:
            by_difference = abs(self.law_errors(u, y)) / (edges.magnitudes(u) + typical)
            flow_errors = edges.capacity * abs(y - phi(edges.differences(u), p))
            for end in (edges.tail, edges.head):
                by_flow = flow_errors / self.measure[end] / row_sizes[end]
                np.maximum.at(errors, end, np.minimum(by_difference, by_flow))
        return np.where(is_tiny, np.nan_to_num(errors, nan=np.inf), 0)

    def error(self, pair: Pair) -> float:
        """The residual, or the error at a node of tiny degree if that is larger."""
        return max(pair.residual, float(self.tiny_degree_errors(pair).max()))

    def _typical_level(self, u: Array) -> float:
        """The p-norm of u over that of the null vector."""
        size = self.measure @ abs(u) ** self.p
        return float((size / (self.measure @ self.edges.null**self.p)) ** (1 / self.p))

    def _imbalance(self, value: float, u: Array, y: Array) -> Array:
        net_flow = self.net_flow(y)
        imbalance = net_flow - value * phi(u, self.p)
        if self.p == 1:  # where u is zero, its sign is any number from -1 to 1
            return np.where(u == 0, net_flow - net_flow.clip(-value, value), imbalance)
        return imbalance

    def _throughput(self, y: Array) -> Array:
        """The sum of the absolute values of the terms in `net_flow`."""
        edges = self.edges
        sizes = edges.capacity * abs(y)
        return edges.at_nodes(edges.near * sizes, edges.far * sizes) / self.measure

    def _beyond_rounding(self, imbalance: Array, y: Array) -> Array:
        """Set an imbalance to zero if rounding in the flows through its node explains it."""
        return np.where(abs(imbalance) <= ROUNDING * self._throughput(y), 0, imbalance)

    def _assessed(
        self, value: float, u: Array, y: Array, imbalance: Array, law_error: float
    ) -> Pair:
        balance_error = _relative_norm(imbalance / value, phi(u, self.p), np.sqrt(self.measure))
        residual = np.maximum(balance_error, law_error)
        is_valid = value > 0 and not np.isnan(residual)
        return Pair(float(value), u, y, float(residual) if is_valid else np.inf)


def _relative_norm(error: Array, reference: Array, weights: Array) -> float:
    """The ratio of two weighted norms."""
    error_size = norm(weights * error, check_finite=False)
    reference_size = norm(weights * reference, check_finite=False)
    return float(np.divide(error_size, reference_size))
