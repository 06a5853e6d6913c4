"""A primal-dual Newton method for the regularisation problem, at every p ≥ 1.

Each step linearises the smoothed flows y at the current signal f, and solves

    (Dᵀ diag(capacity · slopes) D + 2 mu) step = -Dᵀ(capacity · y) - 2 mu (f - x)

by preconditioned conjugate gradients. The signal then moves as far as a line search allows, and the
flows move the whole way, so that they balance at the nodes and make a good certificate. The
smoothing ε starts at the typical difference, and falls as the steps succeed.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from gsp._linalg import LinearMap, conjugate_gradients
from gsp._util.typing import Array
from gsp.calculus import Linearization, dots, line_search, secant_slopes
from gsp.regularization import _huber
from gsp.regularization._problem import Iterate, Problem, equal_rows, step_tolerance

_MOST_STEPS = 200  # 10 to 40 are usual
_LEAST_EPS = 1e-16  # the rounding of a signal of size 1
_SMOOTHING_SHARE = 0.3  # of a tolerance, which the smoothing may use up

# While ε is still falling, each linear system is soon out of date, so a rough solution will do.
# Afterwards the gap depends on how well the flows balance. At p = 2 one system is the whole task.
_ROUGH_SOLVE = 0.03
_FINE_SOLVE = 1e-4
_LINEAR_MARGIN = 1e-2

# ε falls quickly after a full step, and slowly after one that the line search cut short.
_FALL_AFTER_FULL_STEP = 0.1
_FALL_AFTER_SHORT_STEP = 0.3


def newton_iterates(problem: Problem, rtol: float) -> Iterator[Iterate]:
    """Yield a limited number of iterates, smoothing as little as a relative gap of `rtol` needs."""
    edges, p = problem.edges, problem.p
    watched = np.zeros((1, 1), bool) if problem.must_settle is None else problem.must_settle
    must_settle = watched.any()
    is_huber = problem.threshold < math.inf
    solve_rtol = _LINEAR_MARGIN * rtol if p == 2 and not is_huber else _ROUGH_SOLVE

    f = problem.x if problem.start is None else problem.start
    g = edges.differences(f)
    y = np.zeros_like(g)
    final_pull = np.zeros_like(f)  # what y is to the edges, this is to the misfits beyond δ
    eps = math.sqrt(dots(g, g).mean()) or 1.0
    for n_iter in range(1, _MOST_STEPS + 1):
        linear = Linearization.at(g, y, eps, p)
        misfit = f - problem.x
        pull = misfit.clip(-problem.threshold, problem.threshold)
        curvature = _huber.curvature(misfit, final_pull, problem.threshold) if is_huber else 1.0
        gradient = edges.inflow(edges.capacity * linear.flows) + 2 * problem.finite_mu * pull
        hessian, preconditioner = _hessian(problem, linear, curvature)
        step = conjugate_gradients(hessian, preconditioner, -gradient, solve_rtol)

        dg = edges.differences(step)
        length = line_search(edges, g, dg, eps, p, partial(_fidelity_slope, problem, misfit, step))
        f = f + length * step
        if problem.bounds is not None:  # the line search is blind to values with weak ties
            f = f.clip(*problem.bounds)
        y = linear.flows + linear.change(dg)
        final_pull = pull + curvature * step

        # Smoothing moves a value by about ε, except at p = 2, where it only adds a constant.
        smoothing_shift = eps if must_settle and p != 2 else 0.0
        iterate = problem.certify(f, y)._replace(n_iter=n_iter)
        if must_settle:
            steps = np.maximum(abs(step), smoothing_shift)
            iterate = iterate._replace(steps=np.where(watched, steps, 0))
        yield iterate

        g = edges.differences(f)
        _, smoothing_gap = problem.edge_terms(g, secant_slopes(dots(g, g), eps, p) * g)
        gap_allows = smoothing_gap <= _SMOOTHING_SHARE * rtol * iterate.objective
        if gap_allows and smoothing_shift <= _SMOOTHING_SHARE * step_tolerance(rtol):
            solve_rtol = min(solve_rtol, _FINE_SOLVE)
        elif length > 0.5 or -np.vdot(gradient, step) < smoothing_gap:
            # The smoothed problem is nearly solved, or what is left of it matters less than ε.
            fall = _FALL_AFTER_FULL_STEP if length == 1 else _FALL_AFTER_SHORT_STEP
            eps = max(eps * fall, _LEAST_EPS)


def _fidelity_slope(problem: Problem, misfit: Array, step: Array, t: float) -> float:
    """The derivative of the fidelity term, a length t along a step."""
    pull = (misfit + t * step).clip(-problem.threshold, problem.threshold)
    return 2 * float(np.vdot(problem.finite_mu * pull, step))


def _hessian(
    problem: Problem, linear: Linearization, curvature: Array | float
) -> tuple[LinearMap, LinearMap]:
    """The product with the Hessian, and a preconditioner that ignores the coupling of channels."""
    edges = problem.edges
    diagonal = 2 * curvature * problem.finite_mu
    ground = 2 * curvature * problem.mu
    if len(problem.x) == 1:
        weights = edges.capacity * linear.along
        preconditioner = edges.preconditioner(weights, ground[0])
        return lambda x: edges.product(weights, diagonal, x), preconditioner

    weights = edges.capacity * linear.across
    groups = equal_rows(ground)
    if problem.damping is not None:
        added = problem.damping * edges.at_nodes(weights * edges.near**2, weights * edges.far**2)
        diagonal = diagonal + added
        ground = ground + added
    solvers = [edges.preconditioner(weights, ground[group[0]]) for group in groups]

    def product(x: Array) -> Array:
        return edges.inflow(edges.capacity * linear.change(edges.differences(x))) + diagonal * x

    def precondition(b: Array) -> Array:
        x = np.empty_like(b)
        for group, solve in zip(groups, solvers, strict=True):
            x[group] = solve(b[group])
        return x

    return product, precondition
