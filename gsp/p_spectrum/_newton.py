"""Newton's method for a p-eigenpair, from a good guess.

For p ≥ 2 the unknown is u. For p < 2 the unknowns are the flows y = φ_p(D u) and z = φ_p(u), in
which the equations D φ_q(z) = φ_q(y) and Dᵀ(capacity · y) = λ measure z are smooth. Either way, the
changes in y and z can be eliminated, and a step solves one symmetric system on the nodes:

    (Dᵀ diag(capacity · dy/dg) D - λ diag(measure · dz/du)) du - dλ measure z = b.

It is bordered by the condition that du is orthogonal to measure z, which fixes the scale of u.
"""

from typing import NamedTuple, Self

import numpy as np

from gsp._linalg import minimal_residual
from gsp._util.typing import Array
from gsp.calculus import conjugate, phi
from gsp.cuts import TINY
from gsp.p_spectrum._problem import LEAST_RTOL, MOST_NODES_FOR_DENSE_STEPS, Eigenproblem, Pair

_MANY_STEPS = 40
FEW_STEPS = 15  # for a guess that is cheap to replace

_MARGIN = 1e-3  # times rtol, at which the method stops
_NEAR_TARGET = 1e-11  # from here on, a step without progress has reached rounding level
_PROGRESS = 0.8  # a step that leaves more than this share of the least error has stalled
_STEP_LENGTHS = 0.5 ** np.arange(10)
_ALLOWED_RISE = 2  # demanding that the error falls would trap the method in curved valleys
_SMALL_ENTRY = 1e-3  # below this share of the largest entry, φ_p(u) is taken from the flows

# Zero flows would make the system singular, so slopes are raised by a share of their typical value.
# That share falls with the error, which keeps the convergence quadratic. For p < 2 it stops at
# rtol, since the system magnifies rounding errors by its inverse.
_SHIFT_BELOW_2 = 1e-3
_SHIFT_ABOVE_2 = 0.1

# For p < 2, the edges with the steepest slopes magnify the error of a linear solve.
_SOLVE_RTOL_BELOW_2 = 1e-12
_SOLVE_RTOL_ABOVE_2 = 1e-4


class _State(NamedTuple):
    """A point, with the errors in the edges' law and in the nodes' balance."""

    value: float
    u: Array
    z: Array
    g: Array
    y: Array
    law_error: Array
    imbalance: Array

    @classmethod
    def at(cls, problem: Eigenproblem, value: float, unknowns: Array, y: Array) -> Self:
        """The nodes' `unknowns` are z for p < 2. Otherwise they are u, and y is not used."""
        p = problem.p
        if p < 2:
            z = unknowns
            u = phi(z, conjugate(p))
            g = problem.edges.differences(u)
            law_error = g - phi(y, conjugate(p))
        else:
            u = unknowns
            z = phi(u, p)
            g = problem.edges.differences(u)
            y = phi(g, p)
            law_error = np.zeros(len(g))
        return cls(value, u, z, g, y, law_error, problem.net_flow(y) - value * z)

    def error(self, problem: Eigenproblem, reference: Self) -> float:
        """The size of both errors, in the units of a reference point."""
        on_edges = problem.root_capacity**2
        on_nodes = problem.measure
        law = on_edges @ self.law_error**2 / (on_edges @ reference.g**2)
        balance = on_nodes @ (self.imbalance / reference.value) ** 2 / (on_nodes @ reference.z**2)
        return float(np.sqrt(law + balance))


def newton(
    problem: Eigenproblem, u: Array, y: Array | None = None, steps: int = _MANY_STEPS
) -> Pair:
    """Move towards a nearby eigenpair. The residual tells whether it arrived."""
    state = best = _first_state(problem, u, y)
    error = least_error = state.error(problem, state)
    target = max(_MARGIN * problem.rtol, LEAST_RTOL)
    stalls = 0
    for _ in range(steps):
        if not (error > target and state.value > 0):
            break
        following = _damped_step(problem, state, error)
        if following is None:
            break
        state = following
        error = state.error(problem, state)
        if not error < _PROGRESS * least_error:
            stalls += 1
        if error < least_error:
            best, least_error = state, error
        allowed_stalls = steps // 3 if least_error > _NEAR_TARGET else 1
        if stalls > allowed_stalls:
            break
    return problem.pair(best.value, best.u, best.y)


def _first_state(problem: Eigenproblem, u: Array, y: Array | None) -> _State:
    """The guess, scaled to a largest entry of 1."""
    p = problem.p
    top = abs(u).max()
    u = u / top
    value = problem.quotient(u)
    if y is None or p >= 2:
        unknowns = phi(u, p) if p < 2 else u
        return _State.at(problem, value, unknowns, phi(problem.edges.differences(u), p))
    y = y / top ** (p - 1)
    z = np.where(abs(u) > _SMALL_ENTRY, phi(u, p), problem.net_flow(y) / value)
    return _State.at(problem, value, z, y)


def _damped_step(problem: Eigenproblem, state: _State, error: float) -> _State | None:
    """The longest step along Newton's direction that does not raise the error much, if any."""
    d_value, d_unknowns, d_y = _direction(problem, state, error)
    unknowns = state.z if problem.p < 2 else state.u
    for t in _STEP_LENGTHS:
        value = state.value + t * d_value
        trial = _State.at(problem, value, unknowns + t * d_unknowns, state.y + t * d_y)
        if trial.error(problem, state) < _ALLOWED_RISE * error:
            return trial
    return None


def _direction(problem: Eigenproblem, state: _State, error: float) -> tuple[float, Array, Array]:
    """Newton's changes to λ, to the nodes' unknowns and to the flows."""
    edges, p, measure = problem.edges, problem.p, problem.measure
    if p < 2:
        shift = max(_SHIFT_BELOW_2 * min(error, _SHIFT_BELOW_2), problem.rtol)
        edge_slopes = 1 / _shifted_slopes(state.y, conjugate(p), edges.capacity, shift)
        node_slopes = 1 / _shifted_slopes(state.z, conjugate(p), measure, shift)
    else:
        edge_slopes = _shifted_slopes(state.g, p, edges.capacity, _SHIFT_ABOVE_2 * min(error, 1))
        node_slopes = _shifted_slopes(state.u, p, measure, 0)
    weights = edges.capacity * edge_slopes
    masses = state.value * measure * node_slopes
    b = -measure * state.imbalance - edges.inflow(weights * state.law_error)
    du, d_value = _solve_bordered(problem, weights, masses, measure * state.z, b)
    d_y = edge_slopes * (edges.differences(du) + state.law_error)
    return d_value, node_slopes * du if p < 2 else du, d_y


def _shifted_slopes(x: Array, power: float, weights: Array, shift: float) -> Array:
    """The derivative of φ_power, raised by a share of its typical value."""
    slopes = (power - 1) * abs(x) ** (power - 2)
    return slopes + shift * (weights @ (slopes * x**2)) / (weights @ x**2)


def _solve_bordered(
    problem: Eigenproblem, weights: Array, masses: Array, border: Array, b: Array
) -> tuple[Array, float]:
    """Solve (Dᵀ weights D - masses) x - t · border = b, with x orthogonal to the border."""
    edges, n = problem.edges, len(b)
    b = np.append(b, 0)
    diagonal = -masses
    if n <= MOST_NODES_FOR_DENSE_STEPS:
        matrix = np.zeros((n + 1, n + 1))
        matrix[:n, :n] = edges.product(weights, diagonal, np.eye(n))
        matrix[n, :n] = matrix[:n, n] = -border
        # Unscaled, the row of a node of tiny degree would be below the others' rounding errors.
        rows = np.append(np.where(problem.measure < TINY, problem.measure, 1), 1)
        try:
            x = np.linalg.solve(matrix / rows[:, None], b / rows)
        except np.linalg.LinAlgError:
            x = np.zeros(n + 1)
        return x[:n], x[n]

    # MINRES needs a definite preconditioner, so this one adds the masses.
    solve = edges.preconditioner(weights, masses)
    schur_complement = border @ solve(border)

    def product(x: Array) -> Array:
        on_nodes = edges.product(weights, diagonal, x[:n]) - x[n] * border
        return np.append(on_nodes, -border @ x[:n])

    def precondition(residual: Array) -> Array:
        return np.append(solve(residual[:n]), residual[n] / schur_complement)

    rtol = _SOLVE_RTOL_BELOW_2 if problem.p < 2 else _SOLVE_RTOL_ABOVE_2
    x = minimal_residual(product, precondition, b, rtol)
    return x[:n], x[n]
