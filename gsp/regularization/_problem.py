"""The regularisation problem as its solvers see it, and the duality gap that certifies them.

The objective is Σ_e capacity_e h((D f)_e) + Σ mu (f - x)², with h(g) = ‖g‖^p. The conjugate of h is
h*(y) = (p - 1) (‖y‖ / p)^q, or at p = 1 the constraint ‖y‖ ≤ 1. For any flows y, with the inflow
r = Dᵀ(capacity · y), the objective at f exceeds its minimum by no more than

    gap = Σ_e capacity_e [h(g_e) + h*(y_e) - ⟨y_e, g_e⟩] + Σ [n(f) - min n],

where g = D f and n(z) = mu (z - x)² + r z. The minimum is over a box that holds a minimiser, which
keeps it finite where mu is zero. Huber's loss may stand in for the square.
No term is negative, by the Fenchel-Young inequality.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gsp._util.typing import Array
from gsp.calculus import Edges, conjugate, dots

LEAST_OBJECTIVE = 1e-250  # below it, the squares in a gap may have underflowed

_NO_STEPS = np.zeros((1, 1))


class Iterate(NamedTuple):
    """A signal, with its objective and a duality gap."""

    signal: Array
    objective: float
    gap: float
    n_iter: int = 0
    steps: Array = _NO_STEPS  # how far each value in `must_settle` may still be from its limit

    def closes_gap(self, rtol: float) -> bool:
        """Whether the gap is small relative to the objective."""
        return self.gap <= rtol * self.objective < math.inf

    def meets(self, rtol: float) -> bool:
        """Whether the gap is small, and the values that it does not bound have stopped moving."""
        return self.closes_gap(rtol) and bool(self.steps.max() <= step_tolerance(rtol))


class Outcome(NamedTuple):
    """A solution in the user's units. The relative gap is kept because it cannot underflow."""

    signal: Array
    objective: float = 0.0
    relative_gap: float = 0.0
    n_iter: int = 0
    unconverged: Array | bool = False  # the nodes whose values could not be confirmed

    @property
    def gap(self) -> float:
        """The duality gap."""
        return self.relative_gap * self.objective

    def meets(self, rtol: float) -> bool:
        """Whether the gap is small, and every node has converged."""
        return self.relative_gap <= rtol and not np.any(self.unconverged)


def equal_rows(array: Array) -> list[list[int]]:
    """The rows in groups of equal ones: channels that can share a factor."""
    groups: dict[bytes, list[int]] = {}
    for number, row in enumerate(array):
        groups.setdefault(row.tobytes(), []).append(number)
    return list(groups.values())


def huber_loss(misfit: Array, threshold: float) -> Array:
    """r² for a misfit r up to the threshold δ, which may be infinite, and then 2δ|r| - δ²."""
    pull = misfit.clip(-threshold, threshold)
    return pull * (2 * misfit - pull)


def huber_weights(misfit: Array, threshold: float) -> Array:
    """The weights, at most 1, that give squares the slope of Huber's loss at these misfits."""
    return threshold / np.maximum(abs(misfit), threshold)


def step_tolerance(rtol: float) -> float:
    """A negligible step, for a signal of size 1. Errors are about the square root of the gap."""
    return 0.1 * math.sqrt(rtol)


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise Σ_e capacity_e ‖(D f)_e‖^p + Σ mu (f - x)² over f of shape (channels, nodes).

    `mu` has that shape too: 0 marks an unknown value, and infinity a fixed one. The objective
    includes `constant`, for the edges that were left out because both their ends are fixed.

    The other fields guide the solver, and have the shape of x too.
    """

    edges: Edges
    p: float
    x: Array
    mu: Array
    constant: float = 0.0
    threshold: float = math.inf  # of Huber's loss
    start: Array | None = None  # by default x
    bounds: tuple[Array, Array] | None = None  # around a minimiser; no iterate leaves them
    must_settle: Array | None = None  # the values whose last step must be small
    damping: Array | None = None  # the share by which the Hessian's diagonal is raised

    @cached_property
    def unknown(self) -> Array:
        """Where mu is zero."""
        return self.mu == 0

    @cached_property
    def finite_mu(self) -> Array:
        """The weights mu, with zero at the fixed values, where f - x is zero anyway."""
        return np.where(np.isinf(self.mu), 0, self.mu)

    @cached_property
    def compliance(self) -> Array:
        """1 / (2 mu), with zero at the unknown values: how far a unit of flow moves a value."""
        return 0.5 / np.where(self.unknown, np.inf, self.mu)

    @cached_property
    def box(self) -> tuple[Array, Array]:
        """Bounds that hold a minimiser, because clipping to the known levels lowers every term."""
        if self.bounds is not None:
            return self.bounds
        null = self.edges.null
        levels = np.where(self.unknown, np.nan, self.x / null)
        lowest = np.fmin.reduce(levels, axis=1, keepdims=True, initial=0)
        highest = np.fmax.reduce(levels, axis=1, keepdims=True, initial=0)
        return lowest * null, highest * null

    def edge_terms(self, g: Array, y: Array) -> tuple[float, float]:
        """S_p at the differences g, and the edges' part of the gap with the flows y."""
        p = self.p
        primal = dots(g, g) ** (p / 2)
        dual = 0 if p == 1 else (p - 1) * (dots(y, y) / p**2) ** (conjugate(p) / 2)
        capacity = self.edges.capacity
        return float(capacity @ primal), float(capacity @ (primal + dual - dots(y, g)))

    def certify(self, f: Array, y: Array) -> Iterate:
        """Bound the excess of f over the minimum.

        The flows y are per unit of capacity. At the solution they are p φ_p(D f).
        """
        if self.p == 1:
            y = y / np.maximum(np.sqrt(dots(y, y)), 1)
        low, high = self.box
        f = np.where(self.unknown, np.clip(f, low, high), f)
        variation, edge_gap = self.edge_terms(self.edges.differences(f), y)

        inflow = self.edges.inflow(self.edges.capacity * y)
        misfit = f - self.x
        # The misfit at which n is least: first without the box, and then within it.
        best = np.where(self.unknown, np.copysign(np.inf, -inflow), -self.compliance * inflow)
        if self.threshold < math.inf:  # beyond it, n is linear
            best = np.where(abs(best) > self.threshold, np.copysign(np.inf, best), best)
        best = np.clip(best, low - self.x, high - self.x)
        losses = huber_loss(misfit, self.threshold)
        excess = self.finite_mu * (losses - huber_loss(best, self.threshold))
        node_gap = float(np.sum(excess + inflow * (misfit - best)))

        objective = self.constant + variation + float(np.vdot(self.finite_mu, losses))
        gap = edge_gap + node_gap
        return Iterate(f, objective, max(gap, 0.0) if math.isfinite(gap) else math.inf)
