"""At p = 2 the minimiser solves one linear system, which channels with the same gaps share.

In the levels v = σ f the objective is vᵀ L v + Σ mass (v - target)², and its minimiser has

    A v = mass · target,    A = L + diag(mass).

The certificate is a *barrier*: a positive u with A u > 0, such as the time that a random walk takes
to reach a known value. A residual r then leaves each level within u · max(|r| / A u) of the
minimiser, and the objective within Σ r² u / A u of the minimum. That holds for weights of any
range. If the bound is too weak to meet the tolerance, the caller uses Newton's method.
"""

from collections.abc import Iterator

import numpy as np

from gsp._linalg import (
    LaplacianRows,
    LinearMap,
    channel_blocks,
    laplacian_solver,
    outflow_and_power,
)
from gsp._util.typing import Array
from gsp.graphs import Graph, stored_adjacency
from gsp.regularization._problem import LEAST_OBJECTIVE, Outcome, equal_rows, step_tolerance

# The system is solved to this share of rtol, so that one round is nearly always enough.
_MARGIN = 1e-2
_MOST_ROUNDS = 3
_ROUNDING = 4 * np.finfo(float).eps


def minimise_quadratic(
    graph: Graph, sigma: Array, node_masses: Array, x: Array, rtol: float
) -> Iterator[tuple[int, Outcome]]:
    """The rows of a (channels, nodes) signal whose solutions are certified, with their outcomes."""
    unknown = np.isnan(x)
    for group in equal_rows(unknown):
        masses = np.where(unknown[group[0]], 0, node_masses)
        system = LaplacianRows(stored_adjacency(graph), masses)
        solve = laplacian_solver(system, _MARGIN * rtol, columns=len(group))
        barrier = solve.barrier()
        if barrier is None or not masses.any():
            continue
        for block in channel_blocks(len(group)):
            rows = group[block]
            for row, outcome in _outcomes(graph, sigma, masses, solve, barrier, x[rows], rtol):
                yield rows[row], outcome


def _outcomes(
    graph: Graph,
    sigma: Array,
    masses: Array,
    solve: LinearMap,
    barrier: Array,
    x: Array,
    rtol: float,
) -> Iterator[tuple[int, Outcome]]:
    """Likewise, for rows with the same gaps. An infinite mass fixes a level. A gap has none."""

    def outflow_and_variation(levels: Array) -> tuple[Array, Array]:
        outflow, variation = outflow_and_power(stored_adjacency(graph), levels.T)
        return outflow.T, variation

    # Measuring from the mean known level keeps the targets' digits.
    known, fixed = masses > 0, np.isinf(masses)
    weights = np.where(fixed, sigma**-2, masses)
    targets = np.where(known, x * sigma, 0)
    origins = targets @ (weights / weights.sum())
    targets -= origins[:, None] * known

    masses = np.where(fixed, 0, masses)
    barrier_image = outflow_and_variation(barrier[None])[0][0] + masses * barrier
    barrier_image[fixed] = np.inf  # a residual at a fixed node is no error
    if not (barrier_image > 0).all():
        return
    allowed = step_tolerance(rtol) * abs(targets / sigma).max(axis=1)
    rounding = _ROUNDING * (graph.degrees + masses) / barrier_image  # of a residual, at the level 1
    reach = (barrier / sigma).max()
    # Rounding the answer changes its objective, which must not be as small as that change.
    last_digits = _ROUNDING * (abs(origins) + abs(targets).max(axis=1))
    least_objectives = np.maximum(graph.degrees.sum() * last_digits**2 / rtol, LEAST_OBJECTIVE)

    levels = np.where(fixed, targets, 0)
    residual = masses * targets
    if fixed.any():
        residual -= outflow_and_variation(levels)[0]
    pending = np.ones(len(x), bool)
    for n_iter in range(1, _MOST_ROUNDS + 1):
        levels += solve(residual.T).T
        outflow, variation = outflow_and_variation(levels)
        misfit = targets - levels
        residual = masses * misfit - outflow
        objectives = variation + np.square(misfit) @ masses
        shares = abs(residual) / barrier_image
        gaps = (shares * abs(residual)) @ barrier / objectives
        errors = (shares + rounding * abs(levels)).max(axis=1) * reach
        is_in_range = (objectives > least_objectives) & (objectives < np.inf)
        is_certain = is_in_range & (gaps <= rtol) & (errors <= allowed)
        for row in np.flatnonzero(pending & is_certain).tolist():
            # A value that has stayed at its target is returned exactly.
            has_stayed = known & (abs(misfit[row]) <= _ROUNDING * abs(targets[row]))
            signal = np.where(has_stayed, x[row], (origins[row] + levels[row]) / sigma)
            yield row, Outcome(signal, float(objectives[row]), float(gaps[row]), n_iter)
        pending &= ~is_certain
        if not (pending & is_in_range).any():
            return
