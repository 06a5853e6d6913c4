"""A primal-dual Newton method for the regularisation problem, at every p ≥ 1.

Each step linearises the smoothed flows y at the current signal f, and solves

    (Dᵀ diag(capacity · slopes) D + 2 mu) step = -Dᵀ(capacity · y) - 2 mu (f - x)

by preconditioned conjugate gradients. The signal then moves as far as a line search allows. The
flows take the whole step, so that they balance at the nodes and give a small duality gap. The
smoothing ε starts large, and falls as the steps succeed.

There are two stopping rules. `newton_iterates` works towards a small duality gap. That can leave
errors as large as the root of the gap, so `polish` goes on until the signal itself stops moving.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.calculus import dots
from gsp.regularization._problem import Iterate, Problem, huber_weights, step_tolerance
from gsp.regularization._smoothing import Hessian, Linearization, line_search, secant_slopes

LEAST_EPS = 2.0**-46  # of `polish`: some tens of rounding errors, for a signal of size 1

_MOST_STEPS = 200  # 10 to 40 are usual
_ROUNDING = 1e-16
_SMOOTHING_SHARE = 0.3  # of a tolerance, which the smoothing may use up

# While ε is still falling, each linear system is soon out of date, so a rough solution will do.
_ROUGH_SOLVE = 0.03
_FINE_SOLVE = 1e-4  # afterwards the gap depends on how well the flows balance
_FINEST_SOLVE = 1e-7  # makes a polished signal smooth enough for finite differences
_LINEAR_MARGIN = 1e-2  # times rtol, at p = 2, where one system is the whole task

# ε falls quickly after a full step, and slowly after one that the line search cut short.
_FALL_AFTER_FULL_STEP = 0.1
_FALL_AFTER_SHORT_STEP = 0.3

# Near p = 1 a new jump opens by tiny steps, each of which multiplies its size. So the signal has
# not converged while a squared difference still grows by more than this factor.
_MOST_GROWTH = 1.5
# At p = 1 a jump has no curvature, so rounding errors would push around any value that is free to
# move. Shrinking the flows by this share leaves every edge a little curvature.
_FLOW_DAMPING = 1e-7
_LEAST_HUBER_CURVATURE = 1e-6  # keeps the step finite where only outliers hold a part of the graph


class _State(NamedTuple):
    """A signal f, with the estimates of what the edges and the fidelity term pull at the end."""

    f: Array
    g: Array  # D f
    flows: Array
    pulls: Array
    step: Array  # the full Newton step that led here
    length: float = 1.0  # the share of it that was taken
    decrease: float = 0.0  # of the objective, as predicted by its slope

    @classmethod
    def start(cls, problem: Problem, f: Array) -> "_State":
        g = problem.edges.differences(f)
        return cls(f, g, np.zeros_like(g), np.zeros_like(f), np.zeros_like(f))


def newton_iterates(problem: Problem, rtol: float) -> Iterator[Iterate]:
    """Yield a limited number of iterates, and lower ε only as far as a gap of `rtol` needs."""
    p = problem.p
    watched = np.zeros((1, 1), bool) if problem.must_settle is None else problem.must_settle
    must_settle = watched.any()
    is_linear = p == 2 and problem.threshold == math.inf
    solve_rtol = _LINEAR_MARGIN * rtol if is_linear else _ROUGH_SOLVE

    state = _State.start(problem, problem.x if problem.start is None else problem.start)
    eps = math.sqrt(dots(state.g, state.g).mean()) or 1.0
    for n_iter in range(1, _MOST_STEPS + 1):
        state = _step(problem, state, eps, solve_rtol)

        # Smoothing moves a value by about ε, except at p = 2, where it only adds a constant.
        smoothing_shift = eps if must_settle and p != 2 else 0.0
        iterate = problem.certify(state.f, state.flows)._replace(n_iter=n_iter)
        if must_settle:
            steps = np.maximum(abs(state.step), smoothing_shift)
            iterate = iterate._replace(steps=np.where(watched, steps, 0))
        yield iterate

        g = state.g
        _, smoothing_gap = problem.edge_terms(g, secant_slopes(dots(g, g), eps, p) * g)
        gap_allows = smoothing_gap <= _SMOOTHING_SHARE * rtol * iterate.objective
        if gap_allows and smoothing_shift <= _SMOOTHING_SHARE * step_tolerance(rtol):
            solve_rtol = min(solve_rtol, _FINE_SOLVE)
        elif state.length > 0.5 or state.decrease < smoothing_gap:
            # The smoothed problem is nearly solved, or what is left of it matters less than ε.
            fall = _FALL_AFTER_FULL_STEP if state.length == 1 else _FALL_AFTER_SHORT_STEP
            eps = max(eps * fall, _ROUNDING)


def polish(
    problem: Problem, f: Array, *, eps: float, error: float, spread: float, tolerance: float
) -> tuple[Array, float]:
    """Improve f until no value moves by more than `tolerance`, for the objective smoothed by `eps`.

    The error of f should be about `error` times `spread`, the range of the known values. Return the
    minimiser and 0, or else the last iterate and the size of its step, relative to `spread`.
    """
    last_eps = max(eps, LEAST_EPS)
    size = 0.0 if problem.p == 2 else error * spread  # at p = 2 one system is the whole task
    eps = max(size, last_eps)
    state = _State.start(problem, f)
    for _ in progress(range(_MOST_STEPS), "Regularising"):
        # Convergence is quadratic, if each system is solved as accurately as its step is small.
        expected = (size / spread) ** 2 if eps == last_eps else 1.0
        squares_before = dots(state.g, state.g) + eps**2
        state = _step(problem, state, eps, min(max(expected, _FINEST_SOLVE), _ROUGH_SOLVE))
        state = state._replace(flows=(1 - _FLOW_DAMPING) * state.flows)

        size = abs(state.step).max()
        if eps == last_eps and size <= tolerance:
            ahead = state.g + (1 - state.length) * problem.edges.differences(state.step)
            has_grown = dots(ahead, ahead) + eps**2 > _MOST_GROWTH * squares_before
            if problem.p >= 2 or not has_grown.any():
                return state.f, 0.0
        if state.length == 1:
            eps = min(_FALL_AFTER_FULL_STEP * eps, size**2 / spread)
        elif state.length > 0.5:
            eps *= _FALL_AFTER_SHORT_STEP
        eps = max(eps, last_eps)
    return state.f, size / spread


def _step(problem: Problem, state: _State, eps: float, solve_rtol: float) -> _State:
    """One Newton step on the objective smoothed by ε."""
    edges, p, threshold = problem.edges, problem.p, problem.threshold
    linear = Linearization.at(state.g, state.flows, eps, p)
    misfit = state.f - problem.x
    pull = misfit.clip(-threshold, threshold)
    curvature = _huber_curvature(misfit, state.pulls, threshold) if threshold < math.inf else 1.0
    gradient = edges.inflow(edges.capacity * linear.flows) + 2 * problem.finite_mu * pull
    hessian = Hessian(edges, linear, curvature * problem.mu, problem.damping)
    step = hessian.solve(-gradient, solve_rtol)

    def fidelity_slope(t: float) -> float:
        moved_pull = (misfit + t * step).clip(-threshold, threshold)
        return 2 * float(np.vdot(problem.finite_mu * moved_pull, step))

    dg = edges.differences(step)
    length = line_search(edges, state.g, dg, eps, p, fidelity_slope)
    f = state.f + length * step
    if problem.bounds is not None:  # weakly attached values do not affect the line search
        f = f.clip(*problem.bounds)
    flows = linear.flows + linear.change(dg)
    decrease = -float(np.vdot(gradient, step))
    return _State(f, edges.differences(f), flows, pull + curvature * step, step, length, decrease)


def _huber_curvature(misfit: Array, final_pull: Array, threshold: float) -> Array:
    """Half the second derivative of Huber's loss, given an estimate of the final pull.

    Beyond δ the true value is zero, which would make the step overshoot. So, as on the edges, the
    secant's slope is used to the extent that the estimate disagrees with the misfit.
    """
    agreement = np.sign(misfit) * final_pull / threshold
    beyond = huber_weights(misfit, threshold) * np.clip(1 - agreement, _LEAST_HUBER_CURVATURE, 1)
    return np.where(abs(misfit) <= threshold, 1, beyond)
