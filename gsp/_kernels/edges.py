"""Loops over a list of edges, on signals of shape (channels, nodes) and (channels, edges).

Edge e has the difference (D x)_e = far_e x[head_e] - near_e x[tail_e].
"""

from gsp._kernels.jit import kernel
from gsp._util.typing import Array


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
