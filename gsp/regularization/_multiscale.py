"""The minimiser at every node, for weights of any range: one scale after another.

A duality gap is a sum over the graph, so it says nothing about a node, or a cluster, that hangs on
by a weight of 1e-50. Nor does such a part move the rest. So the problem is solved in stages:

1. Solve the whole. That gives the lower bound on the minimum, and settles the visible values.
2. Hold those, and solve the remainder again. It falls into components, each of which is scaled to
   its own strongest tie, so that at least that tie's nodes are visible, and settle.
3. Repeat step 2 until no value is left.

A cluster's level is thus found from its own boundary edges, at their own scale. A visible value is
also left for the next stage if it still moves, or if it proves to be far smaller than its unit.
"""

import math
from typing import NamedTuple

import numpy as np

from gsp._util.typing import Array
from gsp.regularization._levels import LevelProblem
from gsp.regularization._problem import Iterate, step_tolerance
from gsp.regularization._scaling import Scaling
from gsp.regularization._solver import solve

VISIBLE = 1e-4  # the least visibility at which one solve settles a value
FULLY_VISIBLE = 1e-2  # below this, the gap must shrink in proportion
_LOG_SIZE_BAND = 6  # a value with a far larger size than others may get a finer one later
_LOG_COARSE = 3  # how far a value's unit may exceed the value, or the size that matters there
_LOG_MOST_SHRINKAGE = 8  # a solve bounds a value to about this many bits of its unit

# The shares of rtol. The later stages change the signal after the bound on the minimum is known.
_FIRST_SHARE = 0.5
_LATER_SHARE = 0.02
_LEAST_RTOL = 1e-12  # tightening stops where rounding does


class Result(NamedTuple):
    """A solution in levels, with the nodes at which it could not be confirmed."""

    levels: Array
    log_objective: float
    relative_gap: float
    n_iter: int
    doubtful: Array


def gap_tolerance(rtol: float, visibility: float = 1.0) -> float:
    """The relative gap that says as much about a faint value as `rtol` does about a plain one."""
    return min(rtol, max(rtol * visibility / FULLY_VISIBLE, _LEAST_RTOL))


@np.errstate(all="ignore")  # the logarithm of zero is -∞ throughout
def solve_by_scales(whole: LevelProblem, plain_sizes: Array, rtol: float) -> Result:
    """Solve until every value is settled, relative to itself or to its node's plain size."""
    levels = whole.targets.copy()
    unsettled = whole.free.copy()
    doubtful = np.zeros(whole.n_nodes, bool)
    log_size_limits = np.full(whole.n_nodes, np.inf)
    log_bound = None  # on the terms that depend on free values
    n_iter = 0
    while unsettled.any():
        part, rows = whole.part(unsettled, levels)
        lowest, highest = part.box
        is_flat = (lowest == highest).all(axis=0)
        if is_flat.any():
            _assign(levels, rows, lowest, part.free & is_flat)
            unsettled[:, rows[is_flat]] = False
            continue

        scaling = Scaling(part, log_bound is None, log_size_limits[rows])
        visible = _visible_values(scaling)
        found = _solve_stage(scaling, visible, log_bound, rtol)
        n_iter += found.n_iter
        _assign(levels, rows, scaling.levels(found.signal), part.free)
        if log_bound is None:
            bound = found.objective - found.gap if found.gap < found.objective else 0.0
            log_bound = float(np.log2(bound) + scaling.log_energy_units[0])

        confirmed = visible & _has_converged(found, rtol)
        if not confirmed.any():
            doubtful[rows[visible.any(axis=0)]] = True
            _assign(unsettled, rows, ~visible, part.free)
            continue
        needed = np.log2(np.maximum(abs(levels[:, rows]).max(axis=0), plain_sizes[rows]))
        is_coarse = confirmed.any(axis=0) & (scaling.log_sizes > needed + _LOG_COARSE)
        finer = np.maximum(needed + 1, scaling.log_sizes - _LOG_MOST_SHRINKAGE)
        log_size_limits[rows[is_coarse]] = finer[is_coarse]
        _assign(unsettled, rows, ~confirmed | is_coarse, part.free)

    log_objective = whole.log_objective(levels)
    if log_bound is None or log_objective == -math.inf:
        return Result(levels, log_objective, 0.0, n_iter, doubtful)
    part, rows = whole.part(whole.free, levels)
    log_variable = part.log_objective(levels[:, rows])
    gap = np.exp2(log_variable - log_objective) - np.exp2(log_bound - log_objective)
    return Result(levels, log_objective, max(float(gap), 0.0), n_iter, doubtful)


def _visible_values(scaling: Scaling) -> Array:
    """The visible values, without those whose size is far above the least in their component."""
    # These tests let NaN through, so that each stage has some value to confirm or to doubt.
    visible = scaling.original.free & ~(scaling.visibility < VISIBLE)
    sizes = np.where(visible.any(axis=0), scaling.log_sizes, np.inf)
    least = -scaling.original.largest_in_component(-sizes)
    return visible & ~(sizes > least + _LOG_SIZE_BAND)


def _solve_stage(scaling: Scaling, visible: Array, log_bound: float | None, rtol: float) -> Iterate:
    """Solve until the visible values are right, and the gap small beside the whole objective."""
    constant = 0.0
    share = _FIRST_SHARE
    if log_bound is not None:
        # A part's own objective may be next to nothing, so its gap may count against a constant.
        constant = float(np.exp2(min(log_bound - scaling.log_energy_units.max(), 0)))
        share = _LATER_SHARE
    if scaling.original.p > 1 or scaling.is_gap_blind:
        return solve(scaling.problem(visible, constant), gap_tolerance(share * rtol))
    # At p = 1 there may be many minimisers, so values need not stop moving, and the gap is all.
    tolerance = gap_tolerance(share * rtol, scaling.visibility[visible].min())
    return solve(scaling.problem(np.zeros_like(visible), constant), tolerance)


def _has_converged(found: Iterate, rtol: float) -> Array:
    """The values that have stopped moving, if the gap is small beside the cost of moving them."""
    is_near = found.gap <= rtol * (found.objective + 1) < math.inf
    return is_near & (found.steps <= step_tolerance(rtol))


def _assign(array: Array, rows: Array, values: Array, where: Array) -> None:
    """Copy some values of a part into the (channels, nodes) array of the whole."""
    channels, nodes = where.nonzero()
    array[channels, rows[nodes]] = values[channels, nodes]
