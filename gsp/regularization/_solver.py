"""The order in which the methods are tried, and the rule that stops them."""

import math
from collections.abc import Iterator

import numpy as np

from gsp._util.progress import progress
from gsp.regularization._dual_ascent import dual_ascent_iterates
from gsp.regularization._newton import newton_iterates
from gsp.regularization._problem import Iterate, Problem

# Values that still move this many steps after the gap has closed are lost in the others' rounding.
_PATIENCE = 25


def iterates(problem: Problem, rtol: float) -> Iterator[Iterate]:
    """The iterates of each method that applies, the cheaper first."""
    is_plain = len(problem.x) == 1 and problem.compliance.all() and problem.threshold == math.inf
    if problem.p == 1 and is_plain:
        yield from dual_ascent_iterates(problem)
    yield from newton_iterates(problem, rtol)


@np.errstate(all="ignore")
def solve(problem: Problem, rtol: float) -> Iterate:
    """The first iterate that meets the tolerance, or else the one with the least gap."""
    best = Iterate(problem.x, np.empty(0), math.inf, math.inf, steps=np.full((1, 1), math.inf))
    n_closed = 0
    for iterate in progress(iterates(problem, rtol), "Regularising"):
        if iterate.meets(rtol):
            return iterate
        if iterate.gap < best.gap or iterate.closes_gap(rtol):
            best = iterate
        if iterate.closes_gap(rtol):
            n_closed += 1
        if n_closed > _PATIENCE:
            break
    return best
