"""A greedy matching, in which hubs may take several partners."""

import numpy as np

from gsp._kernels.jit import kernel
from gsp._util.typing import Array

_HUB = 4  # a node takes one more partner for each time that it has this many times their edges


@kernel
def match(tail: Array, head: Array, counts: Array, most: int) -> Array:
    """Go through the edges in order, and join up to `most` nodes to a neighbour.

    Return the node that each has joined, or itself. `counts` are the numbers of neighbours. A plain
    matching would take one leaf from a star, and so need as many rounds as there are leaves.
    """
    leaders = np.arange(len(counts))
    followers = np.zeros(len(counts), np.int64)
    for e in range(len(tail)):
        if not most:
            break
        large, small = tail[e], head[e]
        if counts[large] < counts[small]:
            large, small = small, large
        is_free = leaders[small] == small and not followers[small]
        has_room = (
            leaders[large] == large and _HUB * followers[large] * counts[small] < counts[large]
        )
        if is_free and has_room:
            leaders[small] = large
            followers[large] += 1
            most -= 1
    return leaders
