"""Gradient, divergence, S_p, Δ_p and its derivative, on packed signals.

Along an entry, g is the stencil's difference and m = (‖g‖² + ε²)^((p-2)/2), where ε is only large
enough to keep m finite. `weights` has one number per entry; an empty array stands for ones.
"""

import numpy as np

from gsp._kernels.jit import inlined, kernel
from gsp._kernels.lanes import load, n_blocks, store, total, zero
from gsp._kernels.powers import smoothed_powers
from gsp._kernels.stencil import Stencil, difference_at, run_capacity, run_end, square_differences
from gsp._util.typing import Array


@inlined
def _weight(weights: Array, k: int) -> float:
    return weights[k] if weights.size else 1.0


@kernel
def gradient(start: int, stop: int, stencil: Stencil, weights: Array, x: Array, out: Array) -> None:
    """out_k = weight · g. Channels are not padded: `x` and `out` have shape (rows, channels)."""
    indptr, indices, near, far, rounding = stencil
    for i in range(start, stop):
        for k in range(indptr[i], indptr[i + 1]):
            for c in range(x.shape[1]):
                head, tail = far[k] * x[indices[k], c], near[k] * x[i, c]
                is_rounding = abs(head - tail) < rounding * abs(head + tail)
                out[k, c] = 0 if is_rounding else _weight(weights, k) * (head - tail)


@kernel
def add_divergence(stencil: Stencil, weights: Array, flow: Array, out: Array) -> None:
    """Subtract the adjoint of `gradient` from `out`. Channels are not padded."""
    indptr, indices, near, far, _ = stencil
    for i in range(len(out)):
        for k in range(indptr[i], indptr[i + 1]):
            for c in range(out.shape[1]):
                out[i, c] += _weight(weights, k) * near[k] * flow[k, c]
                out[indices[k], c] -= _weight(weights, k) * far[k] * flow[k, c]


@kernel
def squared_differences(start: int, stop: int, stencil: Stencil, x: Array, out: Array) -> None:
    """out_k = ‖g‖²."""
    square_differences(stencil, x, start, stop, out[stencil.indptr[start] :])


@kernel
def node_variation(
    start: int,
    stop: int,
    stencil: Stencil,
    weights: Array,
    x: Array,
    p: float,
    eps: float,
    out: Array,
) -> None:
    """out_i = Σ_j weight · ‖g‖^p, summed in float64."""
    indptr = stencil.indptr
    capacity = run_capacity(indptr, start, stop)
    squares, m = np.empty(capacity, x.dtype), np.empty(capacity, x.dtype)
    while start < stop:
        first, end = indptr[start], run_end(indptr, start, stop)
        smoothed_powers(squares, square_differences(stencil, x, start, end, squares), eps, p, m)
        for i in range(start, end):
            acc = 0.0
            for k in range(indptr[i], indptr[i + 1]):
                acc += _weight(weights, k) * m[k - first] * squares[k - first]
            out[i] = acc
        start = end


@kernel
def p_laplacian(
    start: int,
    stop: int,
    stencil: Stencil,
    weights: Array,
    scale: Array,
    x: Array,
    p: float,
    eps: float,
    out: Array,
) -> None:
    """out_i = -scale_i Σ_j weight · near · m g."""
    indptr, near = stencil.indptr, stencil.near
    capacity = run_capacity(indptr, start, stop)
    squares, m = np.empty(capacity, x.dtype), np.empty(capacity, x.dtype)
    while start < stop:
        first, end = indptr[start], run_end(indptr, start, stop)
        smoothed_powers(squares, square_differences(stencil, x, start, end, squares), eps, p, m)
        for i in range(start, end):
            for block in range(n_blocks(x)):
                acc = zero(x)
                for k in range(indptr[i], indptr[i + 1]):
                    flow = m[k - first] * difference_at(stencil, x, i, k, block)
                    acc = acc - scale[i] * _weight(weights, k) * near[k] * flow
                store(out, i, block, acc)
        start = end


@kernel
def p_laplacian_derivative(
    start: int,
    stop: int,
    stencil: Stencil,
    weights: Array,
    x: Array,
    v: Array,
    p: float,
    eps: float,
    out: Array,
) -> None:
    """The derivative of `p_laplacian` at x along v, with a scale of 1. It is symmetric in v.

    For p < 2 an entry with g = 0 has an infinite slope, and is left out.
    """
    indptr, near = stencil.indptr, stencil.near
    capacity = run_capacity(indptr, start, stop)
    squares, m = np.empty(capacity, x.dtype), np.empty(capacity, x.dtype)
    while start < stop:
        first, end = indptr[start], run_end(indptr, start, stop)
        smoothed_powers(squares, square_differences(stencil, x, start, end, squares), eps, p, m)
        for i in range(start, end):
            for block in range(n_blocks(x)):
                store(out, i, block, zero(x))
            for k in range(indptr[i], indptr[i + 1]):
                if squares[k - first] == 0 and p != 2:
                    continue
                dot = zero(x)
                for block in range(n_blocks(x)):
                    g = difference_at(stencil, x, i, k, block)
                    dot = dot + g * difference_at(stencil, v, i, k, block)
                along = (p - 2) * total(dot) / (squares[k - first] + eps * eps)
                slope = _weight(weights, k) * near[k] * m[k - first]
                for block in range(n_blocks(x)):
                    g = difference_at(stencil, x, i, k, block)
                    change = difference_at(stencil, v, i, k, block) + along * g
                    store(out, i, block, load(out, i, block) - slope * change)
        start = end
