"""Newton's method for a p-eigenpair, from a good guess.

For p ≥ 2 the unknown is u. For p < 2 the unknowns are the flows y = φ_p(D u) and z = φ_p(u), in
which the equations are smooth. Either way a step solves one symmetric system on the nodes.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from gsp._linalg import minimal_residual
from gsp._typing import Array
from gsp.nonlinear._edges import phi
from gsp.nonlinear._eigenproblem import DENSE_NODES, Eigenproblem, Pair
from gsp.nonlinear._newton import EdgeLaw

_TARGET = 1e-13
_STEPS = 0.5 ** np.arange(10)


class _State(NamedTuple):
    """A point, with the errors in the edges' law and in the nodes' balance."""

    value: float
    u: Array
    z: Array
    g: Array
    y: Array
    law: Array
    balance: Array

    @classmethod
    def at(cls, problem: Eigenproblem, value: float, nodes: Array, y: Array) -> Self:
        """`nodes` is z for p < 2, and otherwise u, which makes y redundant."""
        p, q = problem.p, problem.p / (problem.p - 1)
        u, z = (phi(nodes, q), nodes) if p < 2 else (nodes, phi(nodes, p))
        g = problem.edges.differences(u)
        y, law = (y, g - phi(y, q)) if p < 2 else (phi(g, p), np.zeros(len(g)))
        return cls(value, u, z, g, y, law, problem.outflow(y) - value * z)

    def error(self, problem: Eigenproblem, reference: Self) -> float:
        """The size of both errors, in the units of a reference point."""
        edges, nodes = problem.root_capacity**2, problem.measure
        law = edges @ self.law**2 / (edges @ reference.g**2)
        balance = nodes @ (self.balance / reference.value) ** 2 / (nodes @ reference.z**2)
        return float(np.sqrt(law + balance))


def polish(problem: Eigenproblem, u: Array, y: Array | None = None, steps: int = 40) -> Pair:
    """Move towards a nearby eigenpair. The residual tells whether it arrived."""
    p, top = problem.p, abs(u).max()
    value, u = float(problem.quotient(u / top)), u / top
    if y is None or p >= 2:
        y, nodes = phi(problem.edges.differences(u), p), phi(u, min(p, 2))
    else:  # the flows know z also where u is lost in rounding
        y = y / top ** (p - 1)
        nodes = np.where(abs(u) > 1e-3, phi(u, p), problem.outflow(y) / value)
    state = best = _State.at(problem, value, nodes, y)
    least, stalls = state.error(problem, state), 0
    for _ in range(steps):
        if not (error := state.error(problem, state)) > _TARGET or not state.value > 0:
            break
        d_value, d_nodes, d_y = _direction(problem, state, error)
        for t in _STEPS:
            nodes = (state.z if p < 2 else state.u) + t * d_nodes
            trial = _State.at(problem, state.value + t * d_value, nodes, state.y + t * d_y)
            if trial.error(problem, state) < 2 * error:  # demanding a fall traps it in valleys
                break
        else:
            break
        state, reached = trial, trial.error(problem, trial)
        stalls += not reached < 0.8 * least
        if reached < least:
            best, least = state, reached
        if stalls > (steps // 3 if least > 100 * _TARGET else 1):
            break
    return problem.pair(best.value, best.u, best.y)


def sharpen(problem: Eigenproblem, u: Array) -> Iterator[Pair]:
    """Candidates from a guess too rough for `polish`, as happens near p = 1.

    Newton's method runs on smoothed equations, and the smoothing shrinks as the steps do.
    """
    edges, p, measure = problem.edges, problem.p, problem.measure
    u = u[None] / abs(u).max()
    g, eps = edges.differences(u), 0.1 * problem.typical_difference(u[0])
    y, z, least = p * phi(g, p), p * phi(u, p), 1e-6 * eps
    for _ in range(40):
        z = np.where(abs(u) < 0.01, z, p * phi(u, p))  # a secant helps only nodes near zero
        on_edges, on_nodes = EdgeLaw.at(g, y, eps, p), EdgeLaw.at(u, z, eps, p)
        outflow = edges.inflow(edges.capacity * on_edges.flows[0])
        demand = measure * on_nodes.flows[0]
        value = outflow @ u[0] / (demand @ u[0])
        weights, masses = edges.capacity * on_edges.along, value * measure * on_nodes.along
        du = _solve(problem, weights, masses, demand, value * demand - outflow)[0][None]
        if not np.isfinite(size := abs(du).max()):
            return
        du *= min(1, 0.2 / size)
        dy = on_edges.change(edges.differences(du))
        u, y, z = u + du, on_edges.flows + dy, on_nodes.flows + on_nodes.change(du)
        if eps == least and abs(dy).max() < 1e-3 * abs(y).max():
            break
        g, eps = edges.differences(u), max(0.3 * eps, least) if size < 0.03 else eps
    if eps == least:
        yield polish(problem, u[0], y[0] / p)
        yield polish(problem, u[0])


def _direction(problem: Eigenproblem, state: _State, error: float) -> tuple[float, Array, Array]:
    """Newton's changes to λ, to the nodes' unknowns and to the flows."""
    edges, p, measure = problem.edges, problem.p, problem.measure
    # Zero flows would make the system singular, so slopes are raised, less as the error falls.
    if p < 2:
        shift = max(1e-3 * min(error, 1e-3), _TARGET)
        edge_slopes = 1 / _slopes(state.y, p / (p - 1), edges.capacity, shift)
        node_slopes = 1 / _slopes(state.z, p / (p - 1), measure, shift)
    else:
        edge_slopes = _slopes(state.g, p, edges.capacity, 0.1 * min(error, 1))
        node_slopes = _slopes(state.u, p, measure, 0)
    weights = edges.capacity * edge_slopes
    b = -measure * state.balance - edges.inflow(weights * state.law)
    du, d_value = _solve(
        problem, weights, state.value * measure * node_slopes, measure * state.z, b
    )
    d_y = edge_slopes * (edges.differences(du) + state.law)
    return d_value, node_slopes * du if p < 2 else du, d_y


def _slopes(x: Array, power: float, weights: Array, shift: float) -> Array:
    """The derivative of φ_power, raised by a share of its typical value."""
    slopes = (power - 1) * abs(x) ** (power - 2)
    return slopes + shift * (weights @ (slopes * x**2)) / (weights @ x**2)


def _solve(
    problem: Eigenproblem, weights: Array, masses: Array, border: Array, b: Array
) -> tuple[Array, float]:
    """Solve (Dᵀ weights D - masses) x - t · border = b, with x orthogonal to the border."""
    edges, n, b = problem.edges, len(b), np.append(b, 0)
    if n <= DENSE_NODES:
        matrix = np.zeros((n + 1, n + 1))
        matrix[:n, :n] = edges.product(weights, -masses, np.eye(n))
        matrix[n, :n] = matrix[:n, n] = -border
        try:
            x = np.linalg.solve(matrix, b)
        except np.linalg.LinAlgError:
            x = np.zeros(n + 1)
        return x[:n], x[n]

    solve, negative = edges.preconditioner(weights, masses), -masses
    schur = border @ solve(border)

    def product(x: Array) -> Array:
        return np.append(edges.product(weights, negative, x[:n]) - x[n] * border, -border @ x[:n])

    rtol = 1e-12 if problem.p < 2 else 1e-4  # for p < 2, the stiffest edges magnify what is left
    x = minimal_residual(product, lambda r: np.append(solve(r[:n]), r[n] / schur), b, rtol)
    return x[:n], x[n]
