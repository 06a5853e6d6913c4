"""Loops over a list of edges: differences along them, their adjoint, and a greedy matching.

Signals have the shape (channels, nodes) or (channels, edges). Edge e has the difference
(D x)_e = far_e x[head_e] - near_e x[tail_e].
"""

import numpy as np

from gsp._kernels.jit import kernel
from gsp._util.typing import Array

_HUB = 4  # a node takes one more partner for each time that it has this many times their edges


@kernel
def differences(tail: Array, head: Array, near: Array, far: Array, x: Array, out: Array) -> None:
    """out = D x."""
    for c in range(len(x)):
        row, result = x[c], out[c]
        for e in range(len(tail)):
            result[e] = far[e] * row[head[e]] - near[e] * row[tail[e]]


@kernel
def add_inflow(tail: Array, head: Array, near: Array, far: Array, y: Array, out: Array) -> None:
    """out += Dᵀ y."""
    for c in range(len(y)):
        row, result = y[c], out[c]
        for e in range(len(tail)):
            result[head[e]] += far[e] * row[e]
            result[tail[e]] -= near[e] * row[e]


@kernel
def add_laplacian(
    tail: Array, head: Array, near: Array, far: Array, weights: Array, x: Array, out: Array
) -> None:
    """out += Dᵀ diag(weights) D x."""
    for c in range(len(x)):
        row, result = x[c], out[c]
        for e in range(len(tail)):
            flow = weights[e] * (far[e] * row[head[e]] - near[e] * row[tail[e]])
            result[head[e]] += far[e] * flow
            result[tail[e]] -= near[e] * flow


@kernel
def match(tail: Array, head: Array, counts: Array, most: int) -> Array:
    """Go through the edges in order, and join up to `most` nodes to a neighbour.

    Return the node that each has joined, or itself. `counts` are the numbers of neighbours. A plain
    matching would take one leaf from a star, and so need as many rounds as there are leaves.
    """
    leaders = np.arange(len(counts))
    followers = np.zeros(len(counts), np.int64)
    for e in range(len(tail)):
        if not most:
            break
        large, small = tail[e], head[e]
        if counts[large] < counts[small]:
            large, small = small, large
        is_free = leaders[small] == small and not followers[small]
        has_room = (
            leaders[large] == large and _HUB * followers[large] * counts[small] < counts[large]
        )
        if is_free and has_room:
            leaders[small] = large
            followers[large] += 1
            most -= 1
    return leaders
