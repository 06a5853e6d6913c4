"""Breadth-first search for an order of the nodes, and signals and matrices put in that order."""

import numpy as np

from gsp._kernels.jit import kernel
from gsp._kernels.lanes import prefetch
from gsp._kernels.products import entries
from gsp._util.typing import Array

_AHEAD = 8  # rows between asking for one and reading it


@kernel
def breadth_first(
    indptr: Array, indices: Array, roots: Array, is_seen: Array, queue: Array, sizes: Array
) -> tuple[int, int]:
    """Queue the nodes not yet seen, with a search from each root in turn that is still unseen.

    The queue needs one spare place, and `sizes` gets the number of nodes in each search. Returns
    the number of searches, and the most nodes that waited at once.
    """
    head = tail = n_searches = widest = 0
    for root in roots:
        if is_seen[root]:
            continue
        first = tail
        is_seen[root] = 1
        queue[tail] = root
        tail += 1
        while head < tail:
            if head + _AHEAD < tail:
                prefetch(indices, indptr[queue[head + _AHEAD]], 0)
            for k in entries(indptr, queue[head]):
                j = indices[k]
                queue[np.uintp(tail)] = j  # kept only if j is new: a branch would be unpredictable
                tail += int(1 - np.intp(is_seen[j]))
                is_seen[j] = 1
            head += 1
            widest = max(widest, tail - head)
        sizes[n_searches] = tail - first
        n_searches += 1
    return n_searches, widest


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
