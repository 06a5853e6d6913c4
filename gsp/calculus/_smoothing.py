"""The smoothed p-th power, with the two things that Newton's method needs of it.

‖g‖^p has no second derivative at zero for p < 2, and a zero one for p > 2. So the solvers use

    h(g) = (‖g‖² + ε²)^(p/2),    with the gradient    y = p (‖g‖² + ε²)^((p-2)/2) g.

On an edge, g is the difference and y the *flow*. Its `Linearization` gives a Newton direction, and
`line_search` says how far to go. The first follows Chan, Golub and Mulet (1999), who keep an
estimate of the final flows as unknowns of their own. Where that agrees with g, an edge gets the
tangent's slope. Where it does not, it gets nearly the secant's, since on the tangent Newton's
method would overshoot (p < 2) or creep (p > 2).
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from gsp._kernels.powers import smoothed_powers
from gsp._util.typing import Array
from gsp.calculus._edges import Edges, dots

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


def line_search(
    edges: Edges, g: Array, dg: Array, eps: float, p: float, slope_of_rest: Callable[[float], float]
) -> float:
    """A step t ≤ 1 that nearly minimises the smoothed S_p(g + t dg), plus a convex term in t.

    This is regula falsi on the slope. In the values, the progress of weak edges would be lost in
    the rounding of the others.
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
