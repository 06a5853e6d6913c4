"""The smoothed p-th power, with its linearisation, its Hessian and a line search.

‖g‖^p has no second derivative at zero for p < 2, and a zero one for p > 2. So the solvers use

    h(g) = (‖g‖² + ε²)^(p/2),    with the gradient    y = p (‖g‖² + ε²)^((p-2)/2) g.

On an edge, g is the difference and y the *flow*. Following the tangent of y(g), Newton's method
overshoots for p < 2 and converges slowly for p > 2. So, after Chan, Golub and Mulet (1999), it also
keeps an estimate of the final flows. An edge gets the tangent's slope where that estimate agrees
with g, and nearly the secant's slope y / g where it does not.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gsp._kernels.powers import smoothed_powers
from gsp._linalg import LinearMap, conjugate_gradients
from gsp._util.typing import Array
from gsp.calculus import Edges, dots
from gsp.regularization._problem import equal_rows

_BELOW_ONE = 1 - 1e-12  # at p = 1, full agreement would leave an edge with no slope
_TINY = 1e-300  # stands in for a zero divisor whose dividend is zero too

# The strong Wolfe conditions on the slope, as shares of its initial size. Overshooting is held to
# the stricter one, because near p = 1 the slope turns sharply past the minimum.
_SLOPE_LEFT = 0.3
_SLOPE_OVERSHOT = 0.1
_LEAST_SHRINK = 0.2  # each trial cuts at least this share off the bracket
_MOST_TRIALS = 40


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


def line_search(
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
