"""The power method, towards the largest pair, for p > 1.

The step u ← φ_q(Δ_p u) never lowers the quotient, by convexity and Hölder's inequality. Nesterov's
momentum speeds it up, and restarts whenever it points against the step. The limit is often only a
local maximum.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gsp._util.typing import Array
from gsp.calculus import conjugate, phi
from gsp.p_spectrum._problem import Eigenproblem, Guess


class Stage(NamedTuple):
    """A run that ends in a guess: when no entry changes by more than `tolerance`, or earlier."""

    tolerance: float
    most_steps: int


ROUGH_TOLERANCE = 1e-5  # enough to compare starts

# The later stages go to rounding, since these steps are cheaper than Newton's.
_STAGES = Stage(ROUGH_TOLERANCE, 150), Stage(1e-14, 1500), Stage(1e-14, 5000)


def power_method(
    problem: Eigenproblem, u: Array, stages: Iterable[Stage] = _STAGES
) -> Iterator[Guess]:
    """Yield a guess at the end of each stage."""
    edges, p = problem.edges, problem.p
    u = u / abs(u).max()
    extrapolated = u
    since_restart = 0
    for stage in stages:
        for _ in range(stage.most_steps):
            image = problem.net_flow(phi(edges.differences(extrapolated), p))
            previous = u
            u = phi(image / abs(image).max(), conjugate(p))
            step = u - extrapolated
            if not abs(step).max() > stage.tolerance:
                break
            since_restart = since_restart + 1 if step @ (u - previous) > 0 else 1
            momentum = (since_restart - 1) / (since_restart + 2)
            extrapolated = u + momentum * (u - previous)
        value = problem.quotient(u)
        if value > 0:
            yield Guess(value, u, phi(edges.differences(u), p))
