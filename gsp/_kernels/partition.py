"""Local search on the sum, over clusters C, of cut(C) / mass(C). Graphs here have no self-loops.

Let a node have degree d and mass m, and let l be the weight of its edges into a cluster whose ratio
is r = cut / M. Then r changes by

    (d - 2 l - r m) / (M + m)    if the node joins the cluster,
    (2 l - d + r m) / (M - m)    if it leaves.

Neither subtracts two ratios, so the move of a very light node is judged at its own scale.
"""

import heapq

import numpy as np

from gsp._kernels.jit import inlined, kernel
from gsp._util.typing import Array

_LEAST_REMAINDER = 1e-9  # of a cluster's mass: what a move leaves must be more than rounding
_DRIFT = 0.05  # by which a move may have become worse, and still keep its place in the queue


@inlined
def _best_move(
    links: Array, home: int, degree: float, mass: float, cuts: Array, totals: Array
) -> tuple[float, int]:
    """The least change that one node can make by joining a cluster next to it, and that cluster."""
    remainder = totals[home] - mass
    least, target = np.inf, -1
    if not remainder > _LEAST_REMAINDER * totals[home]:
        return least, target
    for c in range(len(links)):
        if links[c] > 0 and c != home:
            joining = (degree - 2 * links[c] - cuts[c] / totals[c] * mass) / (totals[c] + mass)
            if joining < least:
                least, target = joining, c
    leaving = (2 * links[home] - degree + cuts[home] / totals[home] * mass) / remainder
    return least + leaving, target


@kernel
def move_nodes(
    indptr: Array,
    indices: Array,
    weights: Array,
    masses: Array,
    labels: Array,
    k: int,
    patience: int,
) -> float:
    """One pass of Fiduccia and Mattheyses (1982), in place. Return the fall in the sum.

    Each node moves at most once, the best first, even uphill. After `patience` moves without a new
    lowest sum, those moves are undone. No cluster is emptied.
    """
    n = len(labels)
    links = np.zeros((n, k))  # from each node into each cluster
    degrees = np.zeros(n)
    cuts = np.zeros(k)
    totals = np.zeros(k)
    sizes = np.zeros(k, np.int64)
    queue = [(0.0, 0) for _ in range(0)]  # an empty list, whose type Numba can tell
    for i in range(n):
        for e in range(indptr[i], indptr[i + 1]):
            links[i, labels[indices[e]]] += weights[e]
            degrees[i] += weights[e]
            if labels[indices[e]] != labels[i]:
                cuts[labels[i]] += weights[e]
        totals[labels[i]] += masses[i]
        sizes[labels[i]] += 1

    keys = np.full(n, np.inf)  # each node's latest entry in the queue; its others are stale
    for i in range(n):
        keys[i], target = _best_move(links[i], labels[i], degrees[i], masses[i], cuts, totals)
        if target >= 0:
            queue.append((keys[i], i))
    heapq.heapify(queue)

    origins = np.full(n, -1)  # the cluster that a node has left
    on_trial = [0 for _ in range(0)]  # the nodes that have moved since the lowest sum
    rise = 0.0
    fall = 0.0
    while queue and len(on_trial) < patience:
        key, i = heapq.heappop(queue)
        home = labels[i]
        if key != keys[i] or origins[i] >= 0 or sizes[home] == 1:
            continue
        # Every move changes two clusters' ratios, and so changes a little what the others gain.
        keys[i], target = _best_move(links[i], home, degrees[i], masses[i], cuts, totals)
        if target < 0:
            continue
        if queue and keys[i] > max(key, queue[0][0]) + _DRIFT * abs(key):
            heapq.heappush(queue, (keys[i], i))
            continue

        cuts[home] += 2 * links[i, home] - degrees[i]
        cuts[target] += degrees[i] - 2 * links[i, target]
        totals[home] -= masses[i]
        totals[target] += masses[i]
        sizes[home] -= 1
        sizes[target] += 1
        labels[i] = target
        origins[i] = home
        on_trial.append(i)
        rise += keys[i]
        if rise < 0:
            fall -= rise
            rise = 0.0
            on_trial.clear()

        for e in range(indptr[i], indptr[i + 1]):
            j = np.int64(indices[e])
            links[j, home] -= weights[e]
            links[j, target] += weights[e]
            if origins[j] < 0:
                change, _ = _best_move(links[j], labels[j], degrees[j], masses[j], cuts, totals)
                if change < keys[j]:  # one that has become worse is found out when its turn comes
                    keys[j] = change
                    heapq.heappush(queue, (change, j))  # type: ignore[misc]
    for i in on_trial:
        labels[i] = origins[i]
    return fall


@kernel
def aggregate(
    indptr: Array, indices: Array, weights: Array, masses: Array, regions: Array, order: Array
) -> Array:
    """Gather the nodes into small groups, none of which spans two regions. Return their labels.

    In the given order, a node that is still alone joins the neighbour to which it has the most
    weight for the mass that they would have together.
    """
    groups = np.full(len(order), -1)
    totals = np.zeros(len(order))
    count = 0
    for i in order:
        if groups[i] >= 0:
            continue
        strongest, partner = -1.0, np.int64(i)
        for e in range(indptr[i], indptr[i + 1]):
            j = np.int64(indices[e])
            if regions[j] == regions[i]:
                other_mass = totals[groups[j]] if groups[j] >= 0 else masses[j]
                strength = weights[e] / (masses[i] + other_mass)
                if strength > strongest:
                    strongest, partner = strength, j
        if groups[partner] < 0:
            groups[partner] = count
            totals[count] = masses[partner]
            count += 1
        if partner != i:
            groups[i] = groups[partner]
            totals[groups[i]] += masses[i]
    return groups
