"""The graph gradient as kernels see it, and the pieces that they share.

Fused kernels take a run of rows through three passes: the squared gradients of its entries into a
small buffer; their powers, in a loop that vectorises; and the weighted sums, while the neighbours
are still in cache. In a single pass every entry would wait for its own square root.
"""

from typing import Any, NamedTuple

import numpy as np

from gsp._kernels.jit import inlined
from gsp._kernels.lanes import load, n_blocks, prefetch, total, zero_within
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
