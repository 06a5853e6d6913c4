"""Approximate Gaussian elimination of a Laplacian plus a diagonal (Kyng and Sachdeva, 2016).

Eliminating a node joins its neighbours in a clique. Here a random tree with the same expectation
stands in for the clique, so the number of edges never grows. Nothing is ever subtracted, which
keeps the factor accurate for weights of any range.
"""

import numpy as np

from gsp._kernels.jit import inlined, kernel
from gsp._kernels.lanes import load, prefetch, store
from gsp._kernels.products import lookahead
from gsp._util.typing import Array

_GOLDEN = 0.6180339887498949  # its multiples, modulo 1, serve as the random numbers
_AHEAD = 4  # steps between asking for a node's channels and reading them


@inlined
def _sort(keys: Array, items: Array, count: int) -> None:
    """Shell sort, which is insertion sort on the short lists that most nodes have."""
    gap = 1
    while gap < count // 9:
        gap = 3 * gap + 1
    while gap:
        for k in range(gap, count):
            key, item, at = keys[k], items[k], k
            while at >= gap and keys[at - gap] > key:
                keys[at], items[at] = keys[at - gap], items[at - gap]
                at -= gap
            keys[at], items[at] = key, item
        gap //= 3


@kernel
def eliminate(
    tail: Array,
    head: Array,
    weights: Array,
    ground: Array,
    indptr: Array,
    indices: Array,
    shares: Array,
) -> bool:
    """Eliminate nodes 0, 1, … and say whether the factor fitted into `indices` and `shares`.

    Edges have tail < head. `head` and `weights` are overwritten, and `ground`, the diagonal that
    is added to the Laplacian, becomes the pivots.
    """
    n = len(ground)
    first, following = np.full(n, -1, np.int64), np.empty(len(tail), np.int64)
    for e in range(len(tail)):
        following[e], first[tail[e]] = first[tail[e]], e
    place, slots, above = np.full(n, -1, np.int64), np.empty(n, np.int64), np.empty(n + 1)
    start, draw = 0, 0.0
    for i in range(n):
        if start + min(n - i, len(tail)) > len(indices):
            return False
        others, w, count, e = indices[start:], shares[start:], 0, first[i]
        while e >= 0:
            j = head[e]
            if place[j] >= start:  # a parallel edge
                shares[place[j]] += weights[e]
            else:
                place[j], others[count], w[count], slots[count] = start + count, j, weights[e], e
                count += 1
            e = following[e]
        _sort(w, others, count)
        above[count] = 0
        for k in range(count - 1, -1, -1):
            above[k] = above[k + 1] + w[k]
        pivot = ground[i] + above[0]
        for k in range(count):
            w[k] = w[k] / pivot if pivot else 0.0
            ground[others[k]] += w[k] * ground[i]
        for k in range(count - 1):  # join each neighbour to a heavier one, drawn by weight
            draw += _GOLDEN - (draw + _GOLDEN >= 1)
            level, low, span = draw * above[k + 1], k + 1, count - k - 1
            while span > 1:
                half = span // 2
                low += half * (above[low + half] > level)
                span -= half
            e, j = slots[k], min(others[k], others[low])
            head[e], weights[e] = max(others[k], others[low]), w[k] * above[k + 1]
            following[e], first[j] = first[j], e
        start += count
        ground[i], indptr[i + 1] = pivot, start
    return True


@kernel
def substitute(
    order: Array, indptr: Array, nodes: Array, shares: Array, inverses: Array, x: Array
) -> None:
    """Solve in place, for one packed block of channels. `inverses` are those of the pivots.

    Step i of the elimination removed node ``order[i]``, and shared it among some `nodes`.
    """
    n = len(x)
    for i in range(n):
        prefetch(x, order[min(i + _AHEAD, n - 1)], 0)
        value = load(x, order[i], 0)
        ahead = lookahead(x, nodes, np.intp(indptr[i + 1]))
        for k in range(indptr[i], indptr[i + 1]):
            if ahead:
                prefetch(x, nodes[k + ahead], 0)
            store(x, nodes[k], 0, load(x, nodes[k], 0) + shares[k] * value)
    for i in range(n - 1, -1, -1):
        coming = max(i - _AHEAD, 0)
        prefetch(x, order[coming], 0)
        if x.ndim > 1:
            for k in range(indptr[coming], indptr[coming + 1]):
                prefetch(x, nodes[k], 0)
        value = inverses[i] * load(x, order[i], 0)
        for k in range(indptr[i], indptr[i + 1]):
            value = value + shares[k] * load(x, nodes[k], 0)
        store(x, order[i], 0, value)
