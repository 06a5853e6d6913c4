"""Chebyshev series of a sparse matrix, one fused pass over the graph per term.

The matrix A has its spectrum in [low, high], which M = (2A - high - low)/(high - low) maps onto
[-1, 1]. Signals are packed, in one block of channels, and several are stacked along their rows.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from gsp._kernels.jit import kernel
from gsp._kernels.lanes import empty_like, load, store
from gsp._kernels.products import Csr, row_product
from gsp._kernels.threads import over_rows
from gsp._util.typing import Array


def combine(
    matrix: Csr, low: float, high: float, terms: Iterable[tuple[int, Array]], stack: Array
) -> Array:
    """Σ_k T_k(M) Σ_f c_kf x_f, by Clenshaw's rule. `terms` yields (k, c_k) for k = order … 0."""
    current, previous = (empty_like(stack, len(matrix.indptr) - 1) for _ in range(2))
    terms = iter(terms)
    _, weights = next(terms)  # the highest term needs no product
    np.einsum("f,fi->i", weights, stack.reshape(len(weights), -1), out=current.reshape(-1))
    previous.fill(0)
    for k, weights in terms:
        mapping = _mapping(low, high, 2 if k else 1)
        arrays = current, previous, weights, stack
        over_rows(_combine_step, matrix.indptr, stack, *matrix, *mapping, *arrays)
        current, previous = previous, current
    return current


def spread(
    matrix: Csr, low: float, high: float, terms: Iterable[tuple[int, Array]], x: Array, stack: Array
) -> Iterator[Array]:
    """Yield T_k(M) x for k = 1 … order, and add c_kf times it to each signal f of the stack.

    `terms` yields (k, c_k). Each result is overwritten two steps later.
    """
    current, previous = empty_like(x), empty_like(x)
    current[:] = x
    previous.fill(0)
    for k, weights in terms:
        mapping = _mapping(low, high, 2 if k > 1 else 1)
        arrays = current, previous, weights, stack
        over_rows(_spread_step, matrix.indptr, x, *matrix, *mapping, *arrays)
        current, previous = previous, current
        yield current


def _mapping(low: float, high: float, factor: int) -> tuple[float, float]:
    """The scale and shift for which factor · M = scale · A - shift."""
    return 2 * factor / (high - low), factor * (high + low) / (high - low)


@kernel
def _combine_step(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    data: Array,
    scale: float,
    shift: float,
    current: Array,
    previous: Array,
    weights: Array,
    stack: Array,
) -> None:
    weight = weights[0]
    for i in range(np.uintp(start), np.uintp(stop)):
        term = scale * row_product(indptr, indices, data, current, i)
        term = term - (shift * load(current, i, 0) + load(previous, i, 0))
        store(previous, i, 0, term + weight * load(stack, i, 0))
    for f in range(1, len(weights)):  # apart, so that a single filter has the tightest loop
        if weights[f]:
            for i in range(start, stop):
                term = weights[f] * load(stack, f * len(current) + i, 0)
                store(previous, i, 0, load(previous, i, 0) + term)


@kernel
def _spread_step(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    data: Array,
    scale: float,
    shift: float,
    current: Array,
    previous: Array,
    weights: Array,
    stack: Array,
) -> None:
    for i in range(np.uintp(start), np.uintp(stop)):
        term = scale * row_product(indptr, indices, data, current, i)
        term = term - (shift * load(current, i, 0) + load(previous, i, 0))
        store(previous, i, 0, term)
        for f in range(len(weights)):
            if weights[f]:
                row = f * len(current) + np.intp(i)
                store(stack, row, 0, load(stack, row, 0) + weights[f] * term)
