"""The inverse power method of Hein and Bühler (2010), towards the second pair, for p > 1.

λ_2 is the least quotient of a *centred* vector: one whose p-norm no multiple of the null vector can
lower. The method repeats two steps, neither of which raises the quotient:

    centre u,    and solve Δ_p v = λ φ_p(u) for the next u.

A full solve is not needed. One smoothed Newton step from v = u lowers the quotient too.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from gsp._linalg import conjugate_gradients
from gsp._util.typing import Array
from gsp.p_spectrum._problem import Eigenproblem, Guess
from gsp.regularization import Linearization, line_search, secant_slopes

_MOST_STEPS = 300
_SOLVE_RTOL = 0.01  # the right-hand side changes at the next step anyway

# A guess is offered when the quotient changes by less than each of these in turn. The first is
# enough to compare starts, and the others serve when Newton's method cannot finish from it.
_TOLERANCES = 1e-4, 1e-6, 1e-8, 1e-10

# ε, as a share of the typical difference. It falls quickly while the steps are long.
_FIRST_SMOOTHING = 0.1
_MOST_SMOOTHING_OF_A_GUESS = 1e-3
_LEAST_SMOOTHING = 1e-9
_FALL_AFTER_LONG_STEP = 0.3
_FALL_AFTER_SHORT_STEP = 0.8

_CENTRING_TOLERANCE = 1e-4  # as a share of ε, which hides any finer shift


def inverse_power_method(problem: Eigenproblem, u: Array) -> Iterator[Guess]:
    """Yield a limited number of guesses, each better than the last."""
    p = problem.p
    u = u / abs(u).max()
    y = np.zeros((1, len(problem.edges.tail)))
    value = math.inf
    smoothing = _FIRST_SMOOTHING
    tolerances = list(_TOLERANCES)
    for _ in range(_MOST_STEPS):
        g = problem.edges.differences(u[None])
        eps = smoothing * problem.typical_difference(u)
        u = _centred(problem, u, eps)
        top = abs(u).max()
        u = u / top
        g = g / top
        y = y / top ** (p - 1)
        eps = eps / top

        previous_value = value
        value = problem.quotient(u)
        if not 0 < value < math.inf:
            return
        has_slowed = abs(previous_value - value) <= tolerances[0] * value
        if has_slowed and smoothing < _MOST_SMOOTHING_OF_A_GUESS:
            yield Guess(value, u, y[0] / p)
            tolerances.pop(0)
            if not tolerances:
                return

        u, y, length = _newton_step(problem, u, Linearization.at(g, y, eps, p), eps)
        fall = _FALL_AFTER_LONG_STEP if length > 0.5 else _FALL_AFTER_SHORT_STEP
        smoothing = max(smoothing * fall, _LEAST_SMOOTHING)
    yield Guess(value, u, y[0] / p)


def _newton_step(
    problem: Eigenproblem, u: Array, linear: Linearization, eps: float
) -> tuple[Array, Array, float]:
    """One step on Δ_p v = λ φ_p(u) from v = u. Returns v, its flows and the step's length."""
    edges, p = problem.edges, problem.p
    g = linear.differences
    flows = edges.capacity * linear.flows[0]
    demand = problem.measure * secant_slopes(u * u, eps, p) * u
    demand *= flows @ g[0] / (demand @ u)  # λ, as the smoothed quotient

    # The system is singular, so one node is held still: the one that centring is most sensitive to.
    sensitivity = problem.measure * edges.null**2 * secant_slopes(u * u, eps, min(p, 2))
    ground = np.zeros(len(u))
    ground[sensitivity.argmax()] = np.inf
    weights = edges.capacity * linear.along
    step = conjugate_gradients(
        partial(edges.product, weights, 0),
        edges.preconditioner(weights, ground),
        demand - edges.inflow(flows),
        _SOLVE_RTOL,
    )
    dg = edges.differences(step[None])
    length = line_search(edges, g, dg, eps, p, lambda _: -demand @ step)
    return u + length * step, linear.flows + linear.change(dg), length


def _centred(problem: Eigenproblem, u: Array, eps: float) -> Array:
    """Subtract the multiple of the null vector that leaves the least smoothed p-norm."""
    from scipy.optimize import brentq

    null = problem.edges.null

    def slope(level: float) -> float:
        rest = u - level * null
        return float(problem.masses @ (secant_slopes(rest * rest, eps, problem.p) * rest))

    levels = u / null
    low, high = levels.min(), levels.max()
    if not slope(low) > 0 > slope(high):
        return u
    tolerance = max(_CENTRING_TOLERANCE * eps, np.finfo(float).tiny)
    return u - null * brentq(slope, low, high, xtol=tolerance, disp=False)
