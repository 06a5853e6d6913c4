"""A primal-dual Newton method for the regularisation problem, at every p ≥ 1.

It follows Chan, Golub and Mulet (1999). Lengths are smoothed to √(‖g‖² + ε²), and ε falls as the
steps succeed. The edge flows are unknowns of their own: where they disagree with the signal, an
edge gets the slope of a secant instead of the tangent, on which plain Newton would overshoot
(p < 2) or creep (p > 2).
"""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from gsp._kernels.powers import smoothed_powers
from gsp._linalg import LinearMap, conjugate_gradients
from gsp._typing import Array
from gsp.nonlinear._edges import Edges, dots
from gsp.nonlinear._objective import Iterate, Problem, stillness

_MAX_STEPS = 200
_LEAST_EPS = 1e-16


def stiffness(squares: Array, eps: float, p: float) -> Array:
    """P (‖g‖² + ε²)^((p-2)/2): an edge's flow over its difference g."""
    out = np.empty(len(squares))
    smoothed_powers(squares, len(squares), eps, p, out)
    return p * out


class EdgeLaw(NamedTuple):
    """The flows at differences g, with their slopes along g and across it."""

    flows: Array
    across: Array
    along: Array
    g: Array
    squares: Array

    @classmethod
    def at(cls, g: Array, y: Array, eps: float, p: float) -> Self:
        """Linearise at the differences g, given an estimate y of the final flows."""
        squares = dots(g, g)
        across, smoothed = stiffness(squares, eps, p), squares + eps * eps
        agreement, most = dots(y, g) / (across * smoothed), np.sqrt(squares / smoothed)
        agreement = np.clip(agreement, -most if p < 2 else 0, most * (1 - 1e-12))
        return cls(across * g, across, across * (1 + (p - 2) * agreement), g, squares)

    def change(self, dg: Array) -> Array:
        """The change in the flows when the differences change by dg."""
        if len(dg) == 1:
            return self.along * dg
        part = dots(self.g, dg) / np.maximum(self.squares, 1e-300)
        return self.across * dg + (self.along - self.across) * part * self.g


def step_length(
    edges: Edges, g: Array, dg: Array, eps: float, p: float, linear: float, quadratic: float = 0
) -> float:
    """A step t ≤ 1 that nearly minimises the smoothed S_p(g + t dg) + linear t + quadratic t² / 2.

    It goes by slopes: in the values, the progress of weak edges is lost in the others' rounding.
    """

    def slope(t: float) -> float:
        moved = g + t * dg
        pulls = edges.capacity * stiffness(dots(moved, moved), eps, p)
        return float(pulls @ dots(moved, dg)) + linear + t * quadratic

    initial = slope(0)
    low, high, at_low, at_high, t = 0.0, 1.0, initial, math.inf, 1.0
    for _ in range(40):
        value = slope(t)
        if not initial < 0 or (value <= -0.1 * initial and (value >= 0.3 * initial or t == 1)):
            return t
        if value < 0:
            low, at_low = t, value
        else:
            high, at_high = t, value
        share = at_low / (at_low - at_high) if math.isfinite(at_high) else 0.0
        t = low + (high - low) * min(max(share, 0.2), 0.8)
    return low


def newton_iterates(problem: Problem, rtol: float) -> Iterator[Iterate]:
    """Yield a limited number of iterates, smoothing as little as a relative gap of `rtol` needs."""
    edges, p, f, groups = problem.edges, problem.p, problem.x, _alike(problem.mu)
    g = edges.differences(f)
    y, eps = np.zeros_like(g), math.sqrt(dots(g, g).mean()) or 1.0
    accuracy = 1e-2 * rtol if p == 2 else 0.03
    must_settle = p > 1 and problem.unknown.any()  # at p = 1 there may be many minimisers
    for n_iter in range(1, _MAX_STEPS + 1):
        law, pull = EdgeLaw.at(g, y, eps, p), 2 * problem.soft * (f - problem.x)
        gradient = edges.inflow(edges.capacity * law.flows) + pull
        step = conjugate_gradients(*_hessian(problem, law, groups), -gradient, accuracy)
        dg = edges.differences(step)
        fidelity = float(np.vdot(pull, step)), 2 * float(np.vdot(problem.soft * step, step))
        length = step_length(edges, g, dg, eps, p, *fidelity)
        f, y = f + length * step, law.flows + law.change(dg)
        blur = eps if must_settle and p != 2 else 0.0
        movement = float(abs(step[problem.unknown]).max(initial=blur)) if must_settle else 0.0
        iterate = problem.certify(f, y)._replace(n_iter=n_iter, movement=movement)
        yield iterate

        g = edges.differences(f)
        _, bias = problem.edge_terms(g, stiffness(dots(g, g), eps, p) * g)
        if bias <= 0.3 * rtol * iterate.objective and blur <= 0.3 * stillness(rtol):
            accuracy = min(accuracy, 1e-4)  # ε is small enough, and the flows must now balance
        elif length > 0.5 or -np.vdot(gradient, step) < bias:
            eps = max(eps * (0.1 if length == 1 else 0.3), _LEAST_EPS)


def _alike(mu: Array) -> list[list[int]]:
    """Groups of channels that have the same weights, and so can share a preconditioner."""
    groups: dict[bytes, list[int]] = {}
    for channel, weights in enumerate(mu):
        groups.setdefault(weights.tobytes(), []).append(channel)
    return list(groups.values())


def _hessian(
    problem: Problem, law: EdgeLaw, groups: list[list[int]]
) -> tuple[LinearMap, LinearMap]:
    """The product with the Hessian, and a preconditioner that ignores the coupling of channels."""
    edges, diagonal, channels = problem.edges, 2 * problem.soft, len(problem.x)
    weights = edges.capacity * (law.along if channels == 1 else law.across)
    solvers = [edges.preconditioner(weights, 2 * problem.mu[group[0]]) for group in groups]
    if channels == 1:
        return lambda x: edges.product(weights, diagonal, x), solvers[0]

    def product(x: Array) -> Array:
        return edges.inflow(edges.capacity * law.change(edges.differences(x))) + diagonal * x

    def precondition(b: Array) -> Array:
        x = np.empty_like(b)
        for group, solve in zip(groups, solvers, strict=True):
            x[group] = solve(b[group])
        return x

    return product, precondition
