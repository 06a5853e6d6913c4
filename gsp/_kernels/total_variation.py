"""The dual of total-variation denoising: flows of bounded size that even out the nodes' levels.

A flow from j to i raises level i by compliance_i times its size, and lowers level j likewise. The
flow (level_j - level_i) / (compliance_i + compliance_j) would make the two equal. A step of
coordinate ascent adds as much of that as the edge's bound allows.
"""

import math

import numpy as np

from gsp._kernels.jit import inlined, kernel
from gsp._util.typing import Array


@kernel
def sweep(
    tail: Array,
    head: Array,
    bounds: Array,
    steps: Array,
    compliance: Array,
    flows: Array,
    levels: Array,
    t: float,
    count: int,
) -> float:
    """Minimise Σ level² / compliance, edge by edge, with momentum between `count` sweeps.

    Row 0 of `flows` and `levels` is the iterate, and row 1 its extrapolation. `t` is the term of
    Nesterov's sequence that sets the momentum, and the next one is returned. It restarts from 1
    after a sweep that raised the sum.
    """
    flow, flow_ahead = flows[0], flows[1]
    level, level_ahead = levels[0], levels[1]
    for _ in range(count):
        next_t = 0.5 + math.sqrt(0.25 + t * t)
        momentum = (t - 1) / next_t
        for e in range(len(tail)):
            i, j = tail[e], head[e]
            unbounded = flow_ahead[e] + steps[e] * (level_ahead[j] - level_ahead[i])
            new = min(max(unbounded, -bounds[e]), bounds[e])
            added = new - flow_ahead[e]
            level_ahead[i] += compliance[i] * added
            level_ahead[j] -= compliance[j] * added
            flow_ahead[e] = new + momentum * (new - flow[e])
            flow[e] = new
        rise = 0.0
        for i in range(len(level)):
            change = level_ahead[i] - level[i]
            rise += change * (level_ahead[i] + level[i]) / compliance[i]
            level[i] = level_ahead[i]
            level_ahead[i] += momentum * change
        t = 1.0 if rise > 0 else next_t
    return t


@inlined
def _root(parents: Array, i: int) -> int:
    """The node that stands for the set of i, in a union-find forest with path halving."""
    while parents[i] != i:
        parents[i] = parents[parents[i]]
        i = parents[i]
    return i


@kernel
def plateaus(tail: Array, head: Array, bounds: Array, flow: Array, n: int) -> Array:
    """Label the sets of nodes that are joined by edges with room for more flow."""
    parents = np.arange(n)
    for e in range(len(tail)):
        if abs(flow[e]) < bounds[e]:
            i, j = _root(parents, np.intp(tail[e])), _root(parents, np.intp(head[e]))
            parents[max(i, j)] = min(i, j)
    for i in range(n):
        parents[i] = parents[parents[i]]
    return parents
