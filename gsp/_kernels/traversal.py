"""Breadth-first search over the pattern of a symmetric matrix, in time linear in its entries."""

import numpy as np

from gsp._kernels.jit import kernel
from gsp._kernels.lanes import prefetch
from gsp._kernels.products import entries
from gsp._util.typing import Array

_AHEAD = 8  # places in the queue between asking for a node's row and reading it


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
                queue[np.uintp(tail)] = j  # kept only if j is new: a branch would be a coin's toss
                tail += int(1 - np.intp(is_seen[j]))
                is_seen[j] = 1
            head += 1
            widest = max(widest, tail - head)
        sizes[n_searches] = tail - first
        n_searches += 1
    return n_searches, widest
