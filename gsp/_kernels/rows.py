"""One row of a sparse matrix times a block of channels, for kernels that sweep all rows in turn."""

import numpy as np

from gsp._kernels.jit import inlined
from gsp._kernels.lanes import load, prefetch, zero
from gsp._kernels.products import lookahead
from gsp._util.typing import Array

_STREAM_AHEAD = 256  # entries: left to itself, the processor fetches the matrix too late
_LINE = 8  # entries of float64 in a cache line


@inlined
def row_product(indptr: Array, indices: Array, data: Array, x: Array, i: int) -> Array:
    """Row i times x. An unsigned i spares Numba's test for a negative one."""
    first, end = np.uintp(indptr[i]), np.uintp(indptr[i + np.uintp(1)])
    prefetch(data, first + _STREAM_AHEAD, 0)  # past the end this is harmless: nothing is read
    prefetch(data, first + _STREAM_AHEAD + _LINE, 0)
    prefetch(indices, first + _STREAM_AHEAD, 0)
    ahead = lookahead(x, indices, np.intp(end))
    acc = other = zero(x)  # two sums take turns, so that no entry waits for the last
    for k in range(first, end):
        if ahead:
            prefetch(x, indices[k + ahead], 0)
        acc, other = other, acc + data[k] * load(x, indices[k], 0)
    return acc + other
