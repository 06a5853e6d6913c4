"""Implicit differentiation: every gradient of a minimiser, from one linear solve.

The objective is Σ_e capacity_e (‖(D f)_e‖² + ε²)^(p/2) + Σ mass (f - x)². Signals have the shape
(channels, nodes), and their channels are coupled. A mass is μ times the node measure. It is zero
where the value is unknown, and infinite where it is fixed.

The minimiser f balances Dᵀ(capacity · y) + 2 mass (f - x) = 0, where y is the flow that belongs to
the difference g = D f. Let b be the gradient of a loss for f, and let the *adjoint* v solve H v = b
with the Hessian H. Then the gradient for any input is -⟨v, the derivative of that balance⟩:

    x:      2 mass v                    log capacity:   -capacity ⟨D v, y⟩
    mass:   -2 v (f - x)                p:              -Σ capacity ⟨D v, y⟩ (1/p + log ‖g‖)

For p < 2 a flat edge has an unbounded curvature. It is *rigid*: D v is zero along it.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from gsp._util.limits import warn
from gsp._util.typing import Array
from gsp.calculus import Edges
from gsp.regularization import LEAST_EPS, Hessian, Linearization

_LEAST_STEP = 8 * LEAST_EPS  # that can be told from the rounding on the flattest edges
_MOST_ROUNDS = 8  # of iterative refinement; one or two are usual
_MARGIN = 0.03  # conjugate gradients measure the error in another norm, so they aim lower
_NO_CURVATURE = 1e-8  # relative to that of the secants
_LEAST_RTOL = 1e-14  # the rounding of a sum of flows
_FINEST_SOLVE = 1e-10  # for more accuracy, a new round from the true residual is better


@dataclass(frozen=True, eq=False)
class Objective:
    """One problem, for a signal x that has been divided by `unit`, and so has about the size 1."""

    edges: Edges
    p: float
    eps: float
    x: Array
    mass: Array
    unit: float

    @property
    def is_total_variation(self) -> bool:
        """Whether S_p is piecewise linear, so that the minimiser is made of plateaus."""
        return self.p == 1 and self.eps == 0 and len(self.x) == 1

    @cached_property
    def finite_mass(self) -> Array:
        """The masses, with zero at the fixed values, where f - x is zero anyway."""
        return np.where(np.isinf(self.mass), 0, self.mass)

    @cached_property
    def spread(self) -> float:
        """How much the known values vary within a channel, as they are or along the null vector."""
        known = np.ma.masked_array(self.x, self.mass == 0)
        levels = known / self.edges.null
        from_flat = (levels - levels.min(axis=1, keepdims=True)) * self.edges.null
        ranges = [known.ptp(axis=1).max(), min(from_flat.max(), abs(known).max())]
        return float(max(ranges))

    def resolution(self, share: float) -> float:
        """A share of the spread, unless rounding hides it."""
        return max(share * self.spread, _LEAST_STEP)


class Gradients(NamedTuple):
    """The gradients of one problem, in the user's units."""

    x: Array  # (channels, nodes)
    mass: Array  # likewise
    p: float
    log_capacity: Array  # (edges,)
    log_edge_scale: Array  # (edges,), for a factor on an edge's row of D
    log_node_scale: Array  # (nodes,), for a factor on a node's column of D
    adjoint: Array  # (channels, nodes), v
    is_unique: bool  # or else the loss depends on a value that is free to move


class _Adjoint(NamedTuple):
    values: Array
    differences: Array
    at_fixed: Array  # the part of b that ends up at each fixed value
    is_unique: bool = True


def gradients(objective: Objective, f: Array, b: Array, rtol: float) -> Gradients:
    """The gradients for the inputs, given the gradient b for the minimiser f."""
    edges, p, unit = objective.edges, objective.p, objective.unit
    g = edges.differences(f)
    # For p > 2 a flat edge has no curvature, and an unknown leaf would come loose.
    eps = max(objective.eps, objective.resolution(rtol) if p > 2 else LEAST_EPS)
    flows = Linearization.at(g, np.zeros_like(g), eps, p).flows
    linear = Linearization.at(g, flows, eps, p)
    if objective.is_total_variation:
        adjoint = _on_plateaus(objective, g, b, rtol)
    else:
        adjoint = _refined(Hessian(edges, linear, objective.mass), b, rtol)

    for_x = 2 * objective.finite_mass * adjoint.values + adjoint.at_fixed
    for_mass = -2 * adjoint.values * (f - objective.x)
    for_node_scale = -objective.finite_mass * for_mass - f * (b - for_x)
    work = -unit * edges.capacity * (adjoint.differences * g).sum(axis=0)
    log_norms = np.log(linear.squares + eps**2) / 2 + math.log(unit)
    return Gradients(
        x=for_x,
        mass=for_mass * np.float64(unit) ** (3 - p),
        p=float((work * linear.across) @ (1 / p + log_norms)),
        log_capacity=work * linear.across,
        log_edge_scale=work * (linear.across + linear.along),
        log_node_scale=unit * for_node_scale.sum(axis=0),
        adjoint=adjoint.values,
        is_unique=adjoint.is_unique and not _slides(objective, linear, adjoint, b),
    )


def plateau_gap(rtol: float) -> float:
    """The duality gap that sets the plateaus of total variation apart. Errors go as its root."""
    return max(rtol**2, 1e-12)


def _slides(objective: Objective, linear: Linearization, adjoint: _Adjoint, b: Array) -> bool:
    """Whether v stretches edges along their differences, which at p = 1 costs nothing."""
    if objective.p > 1 or objective.is_total_variation or objective.mass.all():
        return False
    squares = np.square(adjoint.differences).sum(axis=0)
    with_secants = (objective.edges.capacity * linear.across) @ squares
    return bool(np.vdot(b, adjoint.values) < _NO_CURVATURE * with_secants)


def _refined(hessian: Hessian, b: Array, rtol: float) -> _Adjoint:
    """Solve H v = b until Σ|residual| ≤ rtol Σ|b|, or warn.

    That sum is the flow that does not balance, so it bounds the error of the gradient for x. The
    differences are added up apart from v, whose rounding a rigid edge would turn into a large flow.
    """
    edges, is_free = hessian.edges, hessian.is_free
    total = abs(b).sum()
    allowed = max(rtol, _LEAST_RTOL) * total
    values = 0 * b  # so that a NaN in b gives NaN
    differences = edges.differences(values)
    remainder = b
    imbalance = abs(b[is_free]).sum()
    for _ in range(_MOST_ROUNDS):
        if not imbalance > allowed:
            break
        # Behind a weak edge, even a negligible residual would dominate the norm of H.
        residual = np.where(abs(remainder) > allowed / (2 * b.size), remainder, 0)
        correction = hessian.solve(residual, max(_MARGIN * allowed / imbalance, _FINEST_SOLVE))
        values = values + correction
        differences = differences + edges.differences(correction)
        remainder = b - hessian.inflow(differences) - hessian.diagonal * values
        imbalance = abs(remainder[is_free]).sum()
    if math.isfinite(total) and not imbalance <= allowed:
        warn(
            f"The linear system for the gradient has a relative residual of {imbalance / total:.1e}"
            f", which misses rtol={rtol:g}. The minimiser may not be unique. Raise rtol, move p "
            "towards 2, or narrow the range of the weights."
        )
    return _Adjoint(values, differences, np.where(is_free, 0, remainder))


def _on_plateaus(objective: Objective, g: Array, b: Array, rtol: float) -> _Adjoint:
    """Total variation has only rigid edges and edges without curvature, so v is a mean of b.

    Each plateau moves as one, against the sum of its masses. One that holds fixed values does not
    move, and they share its part of b.
    """
    edges, null, mass = objective.edges, objective.edges.null, objective.mass[0]
    # The solver may leave a flat edge a difference of the order of its gap, and a jump is known
    # to the root of the gap. The threshold lies between.
    threshold = objective.resolution(plateau_gap(rtol) ** 0.75)
    is_flat = abs(g[0]) <= threshold * np.maximum(edges.near, edges.far)
    links = np.ones(is_flat.sum(), bool), (edges.tail[is_flat], edges.head[is_flat])
    count, plateau = connected_components(sp.coo_array(links, (len(null),) * 2), directed=False)

    is_fixed = np.isinf(mass)
    loads = np.bincount(plateau, null * b[0], count)
    masses = np.bincount(plateau, null**2 * mass, count)
    is_unique = not loads[masses == 0].any()
    if not is_unique:
        loads = _passed_on(edges, g, plateau, masses, loads, rtol)
    shifts = np.divide(loads, 2 * masses, out=np.zeros(count), where=masses > 0)
    shares = loads / np.maximum(np.bincount(plateau, is_fixed, count), 1)
    values = (null * shifts[plateau])[None]
    at_fixed = np.where(is_fixed, shares[plateau] / null, 0)[None]
    return _Adjoint(values, np.where(is_flat, 0, edges.differences(values)), at_fixed, is_unique)


def _passed_on(
    edges: Edges, g: Array, plateau: Array, masses: Array, loads: Array, rtol: float
) -> Array:
    """The loads, once plateaus without mass have passed theirs to the others.

    Such a plateau can lie anywhere between its neighbours, so the minimiser is not unique. It is
    taken to keep its place between them, as in a network with conductances 1 / |difference|.
    """
    between = plateau[edges.tail] != plateau[edges.head]
    to_levels = (edges.near * edges.null[edges.tail])[between]
    ones = np.ones(between.sum())
    contracted = Edges(
        tail=plateau[edges.tail[between]].astype(np.uint32),
        head=plateau[edges.head[between]].astype(np.uint32),
        n_nodes=len(masses),
        near=ones,
        far=ones,
        capacity=edges.capacity[between] * to_levels,
        null=np.ones(len(masses)),
        scale=1.0,
    )
    jumps = g[:, between] / to_levels
    secants = Linearization.at(jumps, np.zeros_like(jumps), LEAST_EPS, 1)
    network = Hessian(contracted, secants, np.where(masses > 0, np.inf, 0)[None])
    return _refined(network, loads[None], rtol).at_fixed[0]
