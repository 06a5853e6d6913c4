"""Continuation in p: an eigenvector at one p is the guess for Newton's method at the next.

The first attempt goes the whole way. The step in p halves after a failure, and grows after a
success. Branches fold, so some cannot be followed to their goal.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gsp._util.typing import Array
from gsp.p_spectrum._chord_newton import chord_newton
from gsp.p_spectrum._newton import FEW_STEPS, newton, smoothed_newton
from gsp.p_spectrum._problem import Eigenproblem, Pair

_MOST_ATTEMPTS = 8
_STEP_GROWTH = 1.5


class Start(NamedTuple):
    """An eigenvector at another p."""

    p: float
    vector: Array


def follow_branch(problem: Eigenproblem, start: Start, rtol: float) -> Pair | None:
    """Carry an eigenvector from its own p > 1 to that of the problem, if that can be done."""
    p, u = start
    step = problem.p - p
    for _ in range(_MOST_ATTEMPTS):
        is_last = abs(step) >= abs(problem.p - p)
        target = problem if is_last else problem.at(p + step)
        pair = first_certified(_corrections(target, u), rtol)
        if pair is None:
            step /= 2
        elif target is problem:
            return pair
        else:
            p, u = target.p, pair.vector
            step *= _STEP_GROWTH
    return None


def first_certified(pairs: Iterable[Pair], rtol: float) -> Pair | None:
    """The first candidate whose residual meets the tolerance."""
    return next((pair for pair in pairs if pair.residual <= rtol), None)


def _corrections(problem: Eigenproblem, u: Array) -> Iterator[Pair]:
    yield newton(problem, u, steps=FEW_STEPS)
    if problem.weak_parts(1):
        yield chord_newton(problem, u)
    if problem.p < 2:
        yield from smoothed_newton(problem, u)
