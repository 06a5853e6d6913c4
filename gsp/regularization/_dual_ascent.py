"""Accelerated coordinate ascent on the dual: a cheap first attempt at p = 1.

In levels v = f / null the problem is Σ_e bound_e |v_head - v_tail| + Σ (v - v₀)² / (2 compliance).
Its dual chooses a flow of at most `bound` along each edge. Flows move the levels, to
v = v₀ - compliance · inflow, and the best ones make Σ v² / compliance least. One edge's best flow
has a closed form, so a sweep visits the edges in turn. Nesterov's momentum acts between sweeps.
"""

from collections.abc import Iterator

import numpy as np

from gsp._kernels import total_variation as kernels
from gsp.regularization._problem import Iterate, Problem

_MOST_SWEEPS = 600  # about the cost of solving by Newton's method
# A certificate costs several sweeps, so it comes only after ten, or after a third more.
_FEWEST_SWEEPS = 10
_GROWTH_DIVISOR = 3


def dual_ascent_iterates(problem: Problem) -> Iterator[Iterate]:
    """Yield a limited number of iterates, for one channel with finite, positive weights."""
    edges = problem.edges
    null = edges.null
    # In their stored order, edges would wait for each other's results, and converge more slowly.
    order = edges.random_order
    tail, head = edges.tail[order], edges.head[order]
    bounds = edges.cut_weights(1)[order]
    compliance = problem.compliance[0] / null**2
    steps = 1 / (compliance[tail] + compliance[head])

    flows = np.zeros((2, len(tail)))  # the iterate and its extrapolation, as are the levels
    levels = np.tile(problem.x / null, (2, 1))
    nesterov_t = 1.0
    y = np.empty((1, len(tail)))
    done = 0
    while done < _MOST_SWEEPS:
        count = max(_FEWEST_SWEEPS, done // _GROWTH_DIVISOR)
        nesterov_t = kernels.sweep(
            tail, head, bounds, steps, compliance, flows, levels, nesterov_t, count
        )
        done += count
        # The minimiser is level across an edge that is not full. Averaging there gives a signal
        # whose error is of the order of the dual's, and not of its square root.
        plateau = kernels.plateaus(tail, head, bounds, flows[0], len(null))
        totals = np.bincount(plateau, levels[0] / compliance)[plateau]
        masses = np.bincount(plateau, 1 / compliance)[plateau]
        y[0, order] = flows[0] / bounds
        yield problem.certify((totals / masses * null)[None], y)._replace(n_iter=done)
