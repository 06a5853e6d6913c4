"""A Laplacian made invertible, to estimate resistances and to compare other Laplacians with it."""

import numpy as np
import scipy.sparse as sp

from gsp._linalg import ROUGH, LaplacianSystem, conjugate_gradients, laplacian_solver
from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.graphs import Components
from gsp.multiscale._edges import Edges

_PROBES = 32  # they give each resistance to about √(2 / 32), or a quarter
_BLOCK = 16  # probes solved together
_PROBE_RTOL = 1e-3
_RESIDUAL = 1e-6  # about the chance that a matrix passes as definite, if it is not


class GroundedLaplacian:
    """L without the heaviest node of each component, at which any signal may be taken as 0."""

    def __init__(self, edges: Edges) -> None:
        self._edges = edges
        adjacency = edges.adjacency()
        heaviest_first = np.argsort(-edges.at_nodes(edges.weights), kind="stable")
        components = Components.of(adjacency).labels
        _, first = np.unique(components[heaviest_first], return_index=True)
        self._free = np.ones(edges.n_nodes, bool)
        self._free[heaviest_first[first]] = False
        self._system = self._system_of(adjacency)
        self._matrix = self._system.matrix()
        self._precondition = laplacian_solver(self._system, ROUGH)

    def leverages(self, rng: np.random.Generator) -> Array:
        """Estimate each edge's weight times its resistance, which is at most 1.

        The resistance is the mean square of the voltage across the edge, when every edge injects a
        random current with its weight as the variance (Spielman and Srivastava, 2011).
        """
        tail, head, weights, n = self._edges
        solve = laplacian_solver(self._system, _PROBE_RTOL, columns=_PROBES)
        resistances = np.zeros(len(weights))
        potentials = np.zeros((_BLOCK, n))
        for _ in progress(range(_PROBES // _BLOCK), "Resistances"):
            currents = np.column_stack([self._random_currents(rng) for _ in range(_BLOCK)])
            potentials[:, self._free] = solve(currents).T
            for potential in potentials:
                resistances += (potential[head] - potential[tail]) ** 2 / _PROBES

        # Too low an estimate does the harm. Shorting all other nodes together gives a lower bound.
        degrees = self._edges.at_nodes(weights)
        at_tail, at_head = degrees[tail] - weights, degrees[head] - weights
        around = at_tail * at_head / np.maximum(at_tail + at_head, np.finfo(float).tiny)
        return np.clip(weights * resistances, weights / (weights + around), 1)

    def is_near(self, other: Edges, rtol: float, rng: np.random.Generator) -> bool:
        """Whether (1 - rtol) L ≺ L' ≺ (1 + rtol) L, for L' on some of L's edges. In doubt, no."""
        difference = self._system_of(other.adjacency()).matrix() - self._matrix
        slack = rtol * self._matrix
        return all(self._is_definite(slack + sign * difference, rng) for sign in (1, -1))

    def _is_definite(self, matrix: sp.csr_array, rng: np.random.Generator) -> bool:
        """Whether conjugate gradients can solve a random system, with positive curvatures only.

        The residual is then q(matrix) b, for a polynomial with q(0) = 1 and only positive roots.
        That never shrinks the part of b along an eigenvalue λ ≤ 0. In the preconditioner's norm
        such a part is a normal number of about unit variance, so it is hardly ever below
        `_RESIDUAL`.
        """
        b = self._random_currents(rng)
        rtol = _RESIDUAL / 2 / max(self._norm(b), 1)
        x = conjugate_gradients(matrix.__matmul__, self._precondition, b, rtol)
        return self._norm(b - matrix @ x) <= _RESIDUAL

    def _norm(self, residual: Array) -> float:
        return float(np.sqrt(abs(residual @ self._precondition(residual))))

    def _random_currents(self, rng: np.random.Generator) -> Array:
        """A normal vector whose covariance is L."""
        weights = self._edges.weights
        return self._edges.inflow(np.sqrt(weights) * rng.standard_normal(len(weights)))[self._free]

    def _system_of(self, adjacency: sp.csr_array) -> LaplacianSystem:
        from_free = adjacency[self._free]
        return LaplacianSystem.of(from_free[:, self._free], from_free @ ~self._free)
