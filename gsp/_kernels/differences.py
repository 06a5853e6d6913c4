"""The two sums over the differences x_j - x_i along the entries of a matrix, on packed signals.

One sums over the channels, and the other over each row. Each is the adjoint of the other. A
difference of x counts as zero if it is below `rounding`, relative to its two terms.
"""

from typing import Any

import numpy as np

from gsp._kernels.jit import inlined, kernel
from gsp._kernels.lanes import empty_like, load, n_blocks, prefetch, store, total, zero, zero_within
from gsp._kernels.products import entries, lookahead, read_only
from gsp._kernels.threads import over_rows
from gsp._util.typing import Array


def inner_products(indptr: Array, indices: Array, x: Array, v: Array, rounding: float) -> Array:
    """⟨x_j - x_i, v_j - v_i⟩ on each entry. If v is x, that is the squared distance."""
    out = np.empty(len(indices), x.dtype)
    over_rows(_inner_products, indptr, x, indptr, indices, x, v, v is x, rounding, out)
    return out


def weighted_sums(indptr: Array, indices: Array, m: Array, x: Array, rounding: float) -> Array:
    """Σ_j m (x_j - x_i) at each node."""
    out = empty_like(x)
    over_rows(_weighted_sums, indptr, x, indptr, indices, read_only(m), x, rounding, out)
    return out


@inlined
def _difference(x: Array, i: int, j: int, block: int, rounding: float) -> Any:
    x_i, x_j = load(x, i, block), load(x, j, block)
    return zero_within(x_j - x_i, rounding * (x_j + x_i)) if rounding else x_j - x_i


@kernel
def _inner_products(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    x: Array,
    v: Array,
    v_is_x: bool,
    rounding: float,
    out: Array,
) -> None:
    for i in range(start, stop):
        ahead = lookahead(x, indices, indptr[np.uintp(i + 1)])
        for k in entries(indptr, i):
            acc = zero(x)
            for block in range(n_blocks(x)):
                if ahead:
                    prefetch(x, indices[np.uintp(k) + ahead], block)
                    prefetch(v, indices[np.uintp(k) + ahead], block)
                g = _difference(x, i, indices[k], block, rounding)
                acc = acc + g * (g if v_is_x else _difference(v, i, indices[k], block, 0.0))
            out[k] = total(acc)


@kernel
def _weighted_sums(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    m: Array,
    x: Array,
    rounding: float,
    out: Array,
) -> None:
    for i in range(start, stop):
        ahead = lookahead(x, indices, indptr[np.uintp(i + 1)])
        for block in range(n_blocks(x)):
            acc = zero(x)
            for k in entries(indptr, i):
                if ahead:
                    prefetch(x, indices[np.uintp(k) + ahead], block)
                acc = acc + m[k] * _difference(x, i, indices[k], block, rounding)
            store(out, i, block, acc)
