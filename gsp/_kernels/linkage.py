"""Single-linkage clustering by Kruskal's algorithm, and passes over the tree of clusters.

The nodes are clusters 0 … n-1, and each merger makes the next one. So a cluster comes before its
parent, and a root is its own parent.
"""

import numpy as np

from gsp._kernels.jit import inlined, kernel
from gsp._util.typing import Array


@inlined
def _root(parents: Array, i: int) -> int:
    """The node that stands for the set of i, in a union-find forest with path halving."""
    while parents[i] != i:
        parents[i] = parents[parents[i]]
        i = parents[i]
    return i


@kernel
def joined_sets(tail: Array, head: Array, is_joined: Array, n: int) -> Array:
    """Label each node with the first node that some chosen edges connect it to."""
    parents = np.arange(n)
    for e in range(len(tail)):
        if is_joined[e]:
            i, j = _root(parents, np.intp(tail[e])), _root(parents, np.intp(head[e]))
            parents[max(i, j)] = min(i, j)
    for i in range(n):
        parents[i] = parents[parents[i]]
    return parents


@kernel
def merge(tail: Array, head: Array, n: int) -> tuple[Array, Array, Array]:
    """Join the ends of each edge in turn.

    For each cluster, return its parent, the edge that joined it to its sibling (-1 for a root), and
    how many ends of that edge and of later ones lie in it.
    """
    parents = np.arange(2 * n)
    shortcuts = np.arange(2 * n)  # a union-find forest
    links = np.full(2 * n, -1)
    open_ends = np.zeros(2 * n)
    for e in range(len(tail)):
        open_ends[tail[e]] += 1
        open_ends[head[e]] += 1
    count = n
    for e in range(len(tail)):
        a, b = _root(shortcuts, np.intp(tail[e])), _root(shortcuts, np.intp(head[e]))
        if a == b:
            open_ends[a] -= 2
            continue
        parents[a] = parents[b] = shortcuts[a] = shortcuts[b] = count
        links[a] = links[b] = e
        open_ends[count] = open_ends[a] + open_ends[b] - 2
        count += 1
    return parents[:count], links[:count], open_ends[:count]


@kernel
def fold_upwards(parents: Array, values: Array, add_logarithms: bool) -> None:
    """Give each cluster the largest value within it, or else log2 Σ 2^value. In place."""
    for cluster in range(len(parents)):
        parent = parents[cluster]
        if parent == cluster:
            continue
        if add_logarithms:
            values[parent] = np.logaddexp2(values[parent], values[cluster])
        else:
            values[parent] = max(values[parent], values[cluster])


@kernel
def fold_downwards(parents: Array, values: Array) -> None:
    """Give each cluster the largest value of those that contain it. In place."""
    for cluster in range(len(parents) - 1, -1, -1):
        values[cluster] = max(values[cluster], values[parents[cluster]])
