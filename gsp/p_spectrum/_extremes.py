"""Iterations towards the two ends of the spectrum, for p > 1. Each may end at a local optimum.

λ_2 is the least quotient of a *centred* vector: one whose p-norm no multiple of the null vector can
lower (Hein and Bühler, 2010). `descend` minimises

    J(u) = S_p(u) - log ‖u centred‖^p,

whose minimisers are those of that quotient, at one fixed scale. The powers are smoothed by an ε
that falls from round to round. Each round runs L-BFGS (Nocedal, 1980), and is preconditioned by a
single approximate factor of the Laplacian whose weights are the slopes at its start.

`ascend` is the power method, for the largest pair. Its step u ← φ_q(Δ_p u) never lowers the
quotient, by convexity and Hölder's inequality.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gsp._linalg import LinearMap
from gsp._util.typing import Array
from gsp.calculus import conjugate, phi
from gsp.p_spectrum._problem import Eigenproblem, Guess
from gsp.regularization import secant_slopes

# Each round's ε, relative to the typical difference, and the fall in J at which it stops.
_ROUGH_ROUNDS = (1e-1, 1e-4), (1e-2, 1e-6), (1e-3, 1e-8), (1e-4, 1e-10)  # these compare starts
_FINE_ROUNDS = (1e-6, 1e-12), (1e-8, 1e-12), (1e-10, 1e-12)  # after each, Newton's method tries
_FEWEST_STEPS, _MOST_STEPS = 4, 100  # of a round
_MEMORY = 6  # steps that L-BFGS remembers
_GROUND = 0.01  # the share of the norm's Hessian that makes the preconditioner definite

# Armijo's line search.
_SUFFICIENT_FALL = 1e-4
_STEP_LENGTHS = 0.4 ** np.arange(11)
_ROUNDING = 1e-14  # of J

_CENTRING_STEPS = 30
_CENTRING_TOLERANCE = 1e-3  # relative to ε, which hides any finer shift

# The power method's stages end at a change this small, or after this many steps. The later ones go
# on to rounding level, since these steps are cheaper than Newton's.
ROUGH_TOLERANCE = 1e-5
_POWER_MARGIN = 0.01  # by which the value may still rise after a rough stage
_POWER_STAGES = (ROUGH_TOLERANCE, 150), (1e-14, 1500), (1e-14, 5000)


class _Point(NamedTuple):
    """A centred vector, with J and its gradient, and the secant slopes of J's two terms."""

    u: Array
    objective: float
    gradient: Array
    edge_slopes: Array
    node_slopes: Array


def descend(problem: Eigenproblem, u: Array) -> Iterator[Guess]:
    """Yield a few guesses of a minimiser of the centred quotient, each more exact than the last."""
    edges, p = problem.edges, problem.p
    value = np.inf
    for smoothing, tolerance in _ROUGH_ROUNDS + _FINE_ROUNDS:
        u = u / abs(u).max()
        u = u / (edges.capacity @ abs(edges.differences(u)) ** p) ** (1 / p)
        eps = smoothing * edges.capacity.sum() ** (-1 / p)
        point = _lbfgs(problem, u, eps, tolerance)
        u = point.u
        previous, value = value, problem.quotient(u)
        if not 0 < value < np.inf:
            return
        # The values converge geometrically, so the last change bounds those still to come.
        margin = abs(previous - value) if smoothing >= _ROUGH_ROUNDS[-1][0] else None
        flows = point.edge_slopes * edges.differences(u) / (p * edges.capacity)
        yield Guess(value, u, flows, margin)


def ascend(
    problem: Eigenproblem, u: Array, stages: Iterable[tuple[float, int]] = _POWER_STAGES
) -> Iterator[Guess]:
    """Yield a guess at the end of each stage of the power method, with Nesterov's momentum."""
    edges, p = problem.edges, problem.p
    u = u / abs(u).max()
    extrapolated = u
    since_restart = 0
    for tolerance, most_steps in stages:
        for _ in range(most_steps):
            image = problem.net_flow(phi(edges.differences(extrapolated), p))
            previous = u
            u = phi(image / abs(image).max(), conjugate(p))
            step = u - extrapolated
            if not abs(step).max() > tolerance:
                break
            # The momentum restarts whenever it points against the step.
            since_restart = since_restart + 1 if step @ (u - previous) > 0 else 1
            momentum = (since_restart - 1) / (since_restart + 2)
            extrapolated = u + momentum * (u - previous)
        value = problem.quotient(u)
        if value > 0:
            margin = _POWER_MARGIN * value if tolerance >= ROUGH_TOLERANCE else None
            yield Guess(value, u, phi(edges.differences(u), p), margin)


def _lbfgs(problem: Eigenproblem, u: Array, eps: float, tolerance: float) -> _Point:
    """Minimise J at one smoothing, until a step would lower it by less than the tolerance."""
    point = _evaluate(problem, u, eps)
    if not np.isfinite(point.objective):
        return point
    precondition = problem.edges.preconditioner(point.edge_slopes, _GROUND * point.node_slopes)
    history: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
    scale = 1 / max(problem.p - 1, 1)  # for p > 2 the tangents are steeper than the secants
    for done in range(_MOST_STEPS):
        direction = -_inverse_hessian(point.gradient, history, precondition, scale)
        slope = point.gradient @ direction
        if not slope < (-tolerance if done >= _FEWEST_STEPS else 0):
            break
        for length in _STEP_LENGTHS:
            trial = _evaluate(problem, point.u + length * direction, eps)
            if trial.objective <= point.objective + _SUFFICIENT_FALL * length * slope + _ROUNDING:
                break
        else:
            break
        step, change = length * direction, trial.gradient - point.gradient
        if (curvature := step @ change) > 0:
            history.append((step, change, curvature))
        point = trial
        scale *= np.sqrt(length)  # a short step shows that the preconditioner overshoots
    return point


def _inverse_hessian(
    b: Array, history: deque[tuple[Array, Array, float]], precondition: LinearMap, scale: float
) -> Array:
    """The two-loop recursion of L-BFGS, over the last steps and their changes in the gradient."""
    shares = []
    for step, change, curvature in reversed(history):
        shares.append(step @ b / curvature)
        b = b - shares[-1] * change
    x = scale * precondition(b)
    for step, change, curvature in history:
        x += (shares.pop() - change @ x / curvature) * step
    return x


def _evaluate(problem: Eigenproblem, u: Array, eps: float) -> _Point:
    edges, p, null = problem.edges, problem.p, problem.edges.null
    u, node_slopes = _centred(problem, u, eps)
    g = edges.differences(u)
    squares = g * g
    edge_slopes = edges.capacity * secant_slopes(squares, eps, p)
    variation = edge_slopes @ (squares + eps**2) / p
    norm = node_slopes @ (u * u + eps**2) / p
    node_slopes /= norm
    gradient = edges.inflow(edge_slopes * g) - node_slopes * u
    # J does not change along the null vector. Inexact centring must not suggest that it does.
    gradient -= node_slopes * null * (gradient @ null) / (node_slopes @ null**2)
    return _Point(u, variation - np.log(norm), gradient, edge_slopes, node_slopes)


def _centred(problem: Eigenproblem, u: Array, eps: float) -> tuple[Array, Array]:
    """Shift u along the null vector to its least smoothed p-norm. Return it with its slopes."""
    p, null = problem.p, problem.edges.null
    for _ in range(_CENTRING_STEPS):
        squares = u * u
        slopes = problem.measure * secant_slopes(squares, eps, p)
        pull = slopes @ (null * u)
        shift = pull / (slopes @ null**2)
        if not abs(shift) > _CENTRING_TOLERANCE * eps:
            break
        if p > 2 or abs(shift) < eps:  # otherwise Newton's step would overshoot
            shift = pull / ((slopes * (1 + (p - 2) * squares / (squares + eps**2))) @ null**2)
        u = u - shift * null
    return u, slopes
