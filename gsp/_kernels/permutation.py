"""Signals and matrices with their nodes in another order, each in one pass."""

import numpy as np

from gsp._kernels.jit import kernel
from gsp._kernels.lanes import prefetch
from gsp._kernels.products import entries
from gsp._util.typing import Array

_AHEAD = 8  # rows between asking for one and reading it


@kernel
def gather(x: Array, order: Array, out: Array) -> None:
    """``out[i] = x[order[i]]``, with zeros in the channels that x lacks."""
    for i in range(len(order)):
        for c in range(out.shape[1]):
            out[i, c] = x[order[i], c] if c < x.shape[1] else 0


@kernel
def scatter(x: Array, order: Array, out: Array) -> None:
    """``out[order[i]] = x[i]``, without the channels that out lacks."""
    for i in range(len(order)):
        for c in range(out.shape[1]):
            out[order[i], c] = x[i, c]


@kernel
def restrict(
    indptr: Array,
    indices: Array,
    weights: Array,
    order: Array,
    position: Array,
    new_indptr: Array,
    new_indices: Array,
    new_weights: Array,
    cut_weights: Array,
) -> None:
    """The edges among the nodes in `order`, without self-loops. Others have the position -1.

    `cut_weights` gets the weight of each node's edges to the others.
    """
    count = np.uintp(0)
    new_indptr[0] = 0
    for i in range(len(order)):
        if i + _AHEAD < len(order):
            coming = indptr[order[i + _AHEAD]]
            prefetch(indices, coming, 0)
            prefetch(weights, coming, 0)
            prefetch(weights, coming + _AHEAD, 0)
        cut = 0.0
        for k in entries(indptr, order[i]):
            j = position[indices[k]]
            if j < 0:
                cut += weights[k]
            elif j != i:
                new_indices[count] = j
                new_weights[count] = weights[k]
                count += np.uintp(1)
        cut_weights[i] = cut
        new_indptr[i + 1] = count
