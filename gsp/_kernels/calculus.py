"""Gradient, divergence, S_p and Δ_p, on packed signals.

Along an entry, g is the stencil's difference and m = (‖g‖² + ε²)^((p-2)/2), where ε is only large
enough to keep m finite. `weights` has one number per entry; an empty array stands for ones.

Fused kernels take a run of rows through three passes: the squared gradients of its entries into a
small buffer; their powers, in a loop that vectorises; and the weighted sums, while the neighbours
are still in cache. In a single pass every entry would wait for its own square root.
"""

from typing import Any, NamedTuple

import numpy as np

from gsp._kernels.jit import inlined, kernel
from gsp._kernels.lanes import load, n_blocks, prefetch, store, total, zero, zero_within
from gsp._kernels.powers import smoothed_powers
from gsp._kernels.products import lookahead
from gsp._util.typing import Array

_RUN = 256  # entries


class Stencil(NamedTuple):
    """Entry k, from node i to j = indices[k], has the difference ``far[k] x[j] - near[k] x[i]``.

    The entry from j to i has `near` and `far` swapped. A self-loop has both zero. A difference
    below `rounding`, relative to its two terms, counts as zero: φ_p would magnify it for p < 2.
    """

    indptr: Array
    indices: Array
    near: Array
    far: Array
    rounding: float


@inlined
def difference(stencil: Stencil, k: int, x_i: Any, x_j: Any) -> Any:
    """The difference along entry k, from a block of each of its ends."""
    head, tail = stencil.far[k] * x_j, stencil.near[k] * x_i
    if stencil.rounding:
        return zero_within(head - tail, stencil.rounding * (head + tail))
    return head - tail


@inlined
def difference_at(stencil: Stencil, x: Array, i: int, k: int, block: int) -> Any:
    """One block of the difference along entry k of row i."""
    return difference(stencil, k, load(x, i, block), load(x, stencil.indices[k], block))


@inlined
def square_differences(stencil: Stencil, x: Array, start: int, end: int, out: Array) -> Any:
    """Fill `out` with the squared norms of a run's differences, and return their number."""
    indptr, indices = stencil.indptr, stencil.indices
    first, ahead = indptr[start], lookahead(x, indices, indptr[end])
    for i in range(start, end):
        x_i = load(x, i, 0)
        for k in range(indptr[i], indptr[i + 1]):
            for block in range(n_blocks(x) if ahead else 0):
                prefetch(x, indices[np.uintp(k) + ahead], block)
            g = difference(stencil, k, x_i, load(x, indices[k], 0))
            acc = g * g
            for block in range(1, n_blocks(x)):
                g = difference_at(stencil, x, i, k, block)
                acc = acc + g * g
            out[k - first] = total(acc)
    return np.intp(indptr[end] - first)


@inlined
def run_capacity(indptr: Array, start: int, stop: int) -> int:
    """The most entries that a run between these rows can hold."""
    capacity = _RUN
    for i in range(start, stop):
        capacity = max(capacity, np.intp(indptr[i + 1] - indptr[i]))  # type: ignore[assignment]
    return capacity


@inlined
def run_end(indptr: Array, start: int, stop: int) -> int:
    """The row after the run that begins at `start`."""
    end = start + 1
    while end < stop and indptr[end + 1] - indptr[start] <= _RUN:
        end += 1
    return end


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
