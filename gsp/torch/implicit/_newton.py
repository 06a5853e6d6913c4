"""Newton's method on the smoothed objective, until the signal itself stops moving.

A duality gap of 1e-6 may leave errors of 1e-3, which is too rough for the curvature of an edge with
a small difference. A few more steps square the error. The same steps find the limit of message
passing, whose ε the core's solver does not take.

The smoothing starts as large as the error, and falls with the square of each step.
"""

from functools import partial

import numpy as np

from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.calculus import Linearization, line_search
from gsp.torch.implicit._objective import LEAST_EPS, Hessian, Objective

_MOST_STEPS = 100  # 3 to 20 are usual
# While ε falls, each linear system is soon out of date. Afterwards it is solved as accurately as
# the step is expected to be small, so that the result is smooth enough for finite differences.
_ROUGH_SOLVE = 0.03
_FINEST_SOLVE = 1e-7
_FALL_AFTER_FULL_STEP = 0.1
_FALL_AFTER_SHORT_STEP = 0.5
# Near p = 1 a flat edge that has to open does so by tiny steps, each of which multiplies its
# difference. So the signal is not still while a squared difference grows by more than this factor.
_MOST_GROWTH = 1.5
# At p = 1 a jump has no curvature, and rounding would push about any value that is free to move.
# Shrinking the estimate of the flows leaves it this share of the secant's slope.
_DAMPING = 1e-7


def minimise(objective: Objective, f: Array, error: float, rtol: float) -> tuple[Array, float]:
    """Improve f, whose error is about `error` times the spread of x.

    Return the minimiser, and 0, or else the last iterate and its relative step.
    """
    edges, p = objective.edges, objective.p
    spread, tolerance = objective.resolution(1), objective.resolution(rtol)
    last_eps = max(objective.eps, LEAST_EPS)
    eps = last_eps if p == 2 else max(error * spread, last_eps)
    size = 0.0 if p == 2 else error * spread  # at p = 2 one system is the whole task
    g = edges.differences(f)
    flows = np.zeros_like(g)
    for _ in progress(range(_MOST_STEPS), "Regularising"):
        linear = Linearization.at(g, flows, eps, p)
        pull = 2 * objective.finite_mass * (f - objective.x)
        gradient = edges.inflow(edges.capacity * linear.flows) + pull
        expected = (size / spread) ** 2 if eps == last_eps else 1.0
        accuracy = min(max(expected, _FINEST_SOLVE), _ROUGH_SOLVE)
        step = Hessian(edges, linear, objective.mass).solve(-gradient, accuracy)

        dg = edges.differences(step)
        length = line_search(edges, g, dg, eps, p, partial(_fidelity_slope, objective, pull, step))
        f = f + length * step
        g = edges.differences(f)
        flows = (1 - _DAMPING) * (linear.flows + linear.change(dg))

        size = abs(step).max()
        if eps == last_eps and size <= tolerance and not (p < 2 and _is_opening(linear, dg, eps)):
            return f, 0.0
        if length == 1:
            eps = min(_FALL_AFTER_FULL_STEP * eps, size**2 / spread)
        elif length > 0.5:
            eps *= _FALL_AFTER_SHORT_STEP
        eps = max(eps, last_eps)
    return f, size / spread


def _fidelity_slope(objective: Objective, pull: Array, step: Array, t: float) -> float:
    """The derivative of the fidelity term, a length t along a step."""
    return float(np.vdot(pull + 2 * t * objective.finite_mass * step, step))


def _is_opening(linear: Linearization, dg: Array, eps: float) -> bool:
    squares = np.square(linear.differences + dg).sum(axis=0)
    return bool((squares + eps**2 > _MOST_GROWTH * (linear.squares + eps**2)).any())
