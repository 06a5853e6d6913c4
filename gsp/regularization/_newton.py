"""A smoothed primal-dual Newton method for the regularisation problem, at every p ≥ 1.

‖g‖^p has no second derivative at zero for p < 2, and a zero one for p > 2. So it is replaced by

    h(g) = (‖g‖² + ε²)^(p/2),    with the gradient    y = p (‖g‖² + ε²)^((p-2)/2) g.

On an edge, g is the difference and y the *flow*. ε starts large, and falls as the steps succeed.
Each step linearises the flows at the current signal f, and solves by conjugate gradients

    (Dᵀ diag(capacity · slopes) D + 2 mu) step = -Dᵀ(capacity · y) - 2 mu (f - x).

The signal then moves as far as a line search allows. The flows take the whole step, so that they
balance at the nodes and give a small duality gap.

Along the tangent of y(g), Newton's method overshoots for p < 2 and converges slowly for p > 2. So,
after Chan, Golub and Mulet (1999), an edge gets the tangent's slope only where the last step's flow
agrees with g. Elsewhere it gets nearly the secant's slope, y / g.

There are two stopping rules. `solve` stops at a small duality gap. That can leave errors as large
as the root of the gap, so `polish` goes on until the signal itself stops moving.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from gsp._kernels.powers import smoothed_powers
from gsp._linalg import LinearMap, conjugate_gradients
from gsp._util.progress import progress
from gsp._util.typing import Array
from gsp.calculus import Edges, dots
from gsp.regularization._problem import Iterate, Problem, equal_rows, huber_weights, step_tolerance
from gsp.regularization._total_variation import dual_ascent_iterates

# Values that still move this many steps after the gap has closed are moved by rounding errors.
_PATIENCE = 25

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

_BELOW_ONE = 1 - 1e-12  # at p = 1, full agreement would leave an edge with no slope
_TINY = 1e-300  # stands in for a zero divisor whose dividend is zero too

# The strong Wolfe conditions on the slope, as shares of its initial size. Overshooting is held to
# the stricter one, because near p = 1 the slope turns sharply past the minimum.
_SLOPE_LEFT = 0.3
_SLOPE_OVERSHOT = 0.1
_LEAST_SHRINK = 0.2  # each trial cuts at least this share off the bracket
_MOST_TRIALS = 40


@np.errstate(all="ignore")
def solve(problem: Problem, rtol: float) -> Iterate:
    """The first iterate that meets the tolerance, or else the one with the least gap."""
    iterates = _newton_iterates(problem, rtol)
    is_plain = len(problem.x) == 1 and problem.compliance.all() and problem.threshold == math.inf
    if problem.p == 1 and is_plain:  # dual ascent is cheaper, so it goes first
        iterates = chain(dual_ascent_iterates(problem), iterates)
    best = Iterate(problem.x, math.inf, math.inf, steps=np.full((1, 1), math.inf))
    n_closed = 0
    for iterate in progress(iterates, "Regularising"):
        if iterate.meets(rtol):
            return iterate
        if iterate.gap < best.gap or iterate.closes_gap(rtol):
            best = iterate
        if iterate.closes_gap(rtol):
            n_closed += 1
        if n_closed > _PATIENCE:
            break
    return best


class _State(NamedTuple):
    """A signal f, with estimates of the final flows and of the final pull of the fidelity term."""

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


def _newton_iterates(problem: Problem, rtol: float) -> Iterator[Iterate]:
    """Yield a limited number of iterates, and lower ε only as far as a gap of `rtol` needs."""
    p = problem.p
    watched = np.zeros((1, 1), bool) if problem.must_settle is None else problem.must_settle
    must_settle = watched.any()
    is_linear = p == 2 and problem.threshold == math.inf
    # Without curvature the problem is a linear program, where a long step is no sign of progress.
    has_curvature = p > 1 or len(problem.x) > 1 or problem.finite_mu.any()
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
        elif (has_curvature and state.length > 0.5) or state.decrease < smoothing_gap:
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
    length = _line_search(edges, state.g, dg, eps, p, fidelity_slope)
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


def secant_slopes(squares: Array, eps: float, p: float) -> Array:
    """The flow over the difference, p (‖g‖² + ε²)^((p-2)/2), given the squares ‖g‖²."""
    powers = np.empty(len(squares))
    smoothed_powers(squares, len(squares), eps, p, powers)
    return p * powers


class Linearization(NamedTuple):
    """The flows at some differences g, with their slopes along g and across it."""

    flows: Array
    across: Array
    along: Array
    differences: Array
    squares: Array

    @classmethod
    def at(cls, g: Array, estimate: Array, eps: float, p: float) -> Self:
        """Linearise at the (channels, edges) differences g, given an estimate of the flows."""
        squares = dots(g, g)
        smoothed_squares = squares + eps * eps
        secant = secant_slopes(squares, eps, p)
        # If the estimate is the flow at g, this is ‖g‖² / (‖g‖² + ε²), which gives the tangent.
        agreement = dots(estimate, g) / (secant * smoothed_squares)
        # These limits keep the slope positive.
        most = np.sqrt(squares / smoothed_squares)
        agreement = np.clip(agreement, -most if p < 2 else 0, most * _BELOW_ONE)
        along = secant * (1 + (p - 2) * agreement)
        return cls(secant * g, secant, along, g, squares)

    def change(self, dg: Array) -> Array:
        """The change in the flows when the differences change by dg."""
        if len(dg) == 1:
            return self.along * dg
        share_along = dots(self.differences, dg) / np.maximum(self.squares, _TINY)
        return self.across * dg + (self.along - self.across) * share_along * self.differences


@dataclass(frozen=True, eq=False)
class Hessian:
    """Dᵀ diag(capacity · slopes) D + 2 mass, on the values whose mass is finite."""

    edges: Edges
    linear: Linearization
    mass: Array
    damping: Array | None = None  # the share by which the edges' part of the diagonal is raised

    @cached_property
    def is_free(self) -> Array:
        """The values that are not fixed."""
        return np.isfinite(self.mass)

    @cached_property
    def diagonal(self) -> Array:
        """The part that does not come from the edges."""
        return np.where(self.is_free, self._ground, 0)

    def inflow(self, differences: Array) -> Array:
        """The edges' part of the product with a signal that has these differences."""
        return self.edges.inflow(self.edges.capacity * self.linear.change(differences))

    def solve(self, b: Array, rtol: float) -> Array:
        """H⁻¹ b by conjugate gradients, to a relative error in the norm of H. It is not checked."""
        b = np.where(self.is_free, b, 0)
        return conjugate_gradients(self._product, self._precondition, b, rtol)

    @cached_property
    def _conductances(self) -> Array:
        """Exact for one channel. For several they ignore the coupling."""
        slopes = self.linear.along if len(self.mass) == 1 else self.linear.across
        return self.edges.capacity * slopes

    @cached_property
    def _ground(self) -> Array:
        if self.damping is None:
            return 2 * self.mass
        edges, weights = self.edges, self._conductances
        degrees = edges.at_nodes(weights * edges.near**2, weights * edges.far**2)
        return 2 * self.mass + self.damping * degrees

    @cached_property
    def _preconditioners(self) -> list[tuple[list[int], LinearMap]]:
        """One for each group of channels with the same masses."""
        return [
            (group, self.edges.preconditioner(self._conductances, self._ground[group[0]]))
            for group in equal_rows(self._ground)
        ]

    def _product(self, v: Array) -> Array:
        if len(v) == 1:
            return self.edges.product(self._conductances, self.diagonal, v)
        return self.inflow(self.edges.differences(v)) + self.diagonal * v

    def _precondition(self, b: Array) -> Array:
        if len(self._preconditioners) == 1:
            return self._preconditioners[0][1](b)
        x = np.empty_like(b)
        for group, solve in self._preconditioners:
            x[group] = solve(b[group])
        return x


def _line_search(
    edges: Edges, g: Array, dg: Array, eps: float, p: float, slope_of_rest: Callable[[float], float]
) -> float:
    """A step t ≤ 1 that nearly minimises the smoothed S_p(g + t dg), plus a convex term in t.

    This is regula falsi on the slope. Comparing values of the objective would not do, because the
    change on weak edges can be smaller than the rounding error of the sum.
    """

    def slope_at(t: float) -> float:
        moved = g + t * dg
        conductances = edges.capacity * secant_slopes(dots(moved, moved), eps, p)
        return float(conductances @ dots(moved, dg)) + slope_of_rest(t)

    initial = slope_at(0)
    if not initial < 0:  # only rounding is left
        return 1.0
    low, slope_at_low = 0.0, initial
    high, slope_at_high = 1.0, math.inf
    t = 1.0
    for _ in range(_MOST_TRIALS):
        slope = slope_at(t)
        far_enough = t == 1 or slope >= _SLOPE_LEFT * initial
        if far_enough and slope <= -_SLOPE_OVERSHOT * initial:
            return t
        if slope < 0:
            low, slope_at_low = t, slope
        else:
            high, slope_at_high = t, slope
        share = 0.0
        if math.isfinite(slope_at_high):
            share = slope_at_low / (slope_at_low - slope_at_high)
        t = low + (high - low) * min(max(share, _LEAST_SHRINK), 1 - _LEAST_SHRINK)
    return low
