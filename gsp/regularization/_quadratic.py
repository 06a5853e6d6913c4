"""At p = 2 the minimiser solves one linear system, which channels with the same gaps share.

In the levels v = σ f the objective is vᵀ L v + Σ mass (v - target)², and its minimiser has

    A v = mass · target,    A = L + diag(mass).

The certificate is a *barrier*: a positive u with A u > 0, such as the time that a random walk takes
to reach a known value. A residual r then leaves each level within u · max(|r| / A u) of the
minimiser, and the objective within Σ r² u / A u of the minimum. That holds for weights of any
range. If the bound is too weak to meet the tolerance, the caller uses Newton's method.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from gsp._linalg import (
    LaplacianRows,
    LinearMap,
    channel_blocks,
    laplacian_solver,
    outflow_and_power,
)
from gsp._util.typing import Array
from gsp.graphs import Graph, stored_adjacency
from gsp.regularization._problem import (
    LEAST_OBJECTIVE,
    Outcome,
    equal_rows,
    step_tolerance,
)

# The system is solved to this share of rtol, so that one round is nearly always enough.
_MARGIN = 1e-2
_MOST_ROUNDS = 3
_ROUNDING = 4 * np.finfo(float).eps


@np.errstate(all="ignore")  # whatever overflows fails its certificate
def minimise_quadratic(
    graph: Graph, sigma: Array, node_masses: Array, x: Array, rtol: float
) -> list[Outcome | None]:
    """The outcome for each channel of a (channels, nodes) signal, or None if not certified."""
    adjacency = stored_adjacency(graph)
    outcomes: list[Outcome | None] = [None] * len(x)
    unknown = np.isnan(x)
    for group in equal_rows(unknown):
        masses = np.where(unknown[group[0]], 0, node_masses)
        solve = laplacian_solver(
            LaplacianRows(adjacency, masses), _MARGIN * rtol, columns=len(group)
        )
        barrier = solve.barrier()
        if barrier is None or not masses.any():
            continue
        system = _System(adjacency, graph.degrees, sigma, masses, solve, barrier)
        for block in channel_blocks(len(group)):
            for row, outcome in system.outcomes(x[group[block]], rtol):
                outcomes[group[block][row]] = outcome
    return outcomes


@dataclass(frozen=True, eq=False)
class _System:
    """The system of one pattern of gaps. An infinite mass fixes a level. A gap has none."""

    adjacency: sp.csr_array
    degrees: Array
    sigma: Array
    masses: Array
    solve: LinearMap
    barrier: Array

    def outcomes(self, x: Array, rtol: float) -> Iterator[tuple[int, Outcome]]:
        """The rows of x whose solutions are certified, each with its outcome."""
        fixed = np.isinf(self.masses)
        masses = np.where(fixed, 0, self.masses)
        barrier_image = self._outflow_and_power(self.barrier[None])[0][0] + masses * self.barrier
        barrier_image[fixed] = np.inf  # a residual at a fixed node is no error
        if not (barrier_image > 0).all():
            return
        origins, targets = self._centred_targets(x)
        allowed = step_tolerance(rtol) * abs(targets / self.sigma).max(axis=1)
        rounding = (
            _ROUNDING * (self.degrees + masses) / barrier_image
        )  # of a residual, for a level of 1
        reach = (self.barrier / self.sigma).max()
        # Rounding the answer changes its objective, which must not be as small as that change.
        last_digits = _ROUNDING * (abs(origins) + abs(targets).max(axis=1))
        least_objectives = np.maximum(self.degrees.sum() * last_digits**2 / rtol, LEAST_OBJECTIVE)

        levels = np.where(fixed, targets, 0)
        residual = masses * targets
        if fixed.any():
            residual -= self._outflow_and_power(levels)[0]
        pending = np.ones(len(x), bool)
        for n_iter in range(1, _MOST_ROUNDS + 1):
            levels += self.solve(residual.T).T
            outflow, variation = self._outflow_and_power(levels)
            misfit = targets - levels
            residual = masses * misfit - outflow
            objectives = variation + np.square(misfit) @ masses
            shares = abs(residual) / barrier_image
            gaps = (shares * abs(residual)) @ self.barrier
            errors = (shares + rounding * abs(levels)).max(axis=1) * reach
            is_in_range = (objectives > least_objectives) & (objectives < np.inf)
            is_certain = is_in_range & (gaps <= rtol * objectives) & (errors <= allowed)
            for row in np.flatnonzero(pending & is_certain).tolist():
                # A value that has stayed at its target is returned exactly.
                has_stayed = (self.masses > 0) & (abs(misfit[row]) <= _ROUNDING * abs(targets[row]))
                signal = np.where(has_stayed, x[row], (origins[row] + levels[row]) / self.sigma)
                objective, gap = float(objectives[row]), float(gaps[row])
                yield row, Outcome(signal, objective, gap, n_iter, gap / objective)
            pending &= ~is_certain
            if not (pending & is_in_range).any():
                return

    def _centred_targets(self, x: Array) -> tuple[Array, Array]:
        """Each channel's mean known level, and the targets minus it, which keeps their digits."""
        known = self.masses > 0
        targets = np.where(known, x * self.sigma, 0)
        weights = np.where(np.isinf(self.masses), self.sigma**-2, self.masses)
        origins = targets @ (weights / weights.sum())
        targets -= origins[:, None] * known
        return origins, targets

    def _outflow_and_power(self, levels: Array) -> tuple[Array, Array]:
        outflow, power = outflow_and_power(self.adjacency, levels.T)
        return outflow.T, power
