"""Cuts of a graph in CSR form, without loops: thresholds, moves of single nodes, and flows."""

from heapq import heapify, heappop, heappush

import numpy as np

from gsp._kernels.jit import inlined, kernel
from gsp._util.typing import Array

_SWEEPS = 8  # over the nodes, after which their heights have drifted and are measured again
_WEAKEST_PARTNER = 0.5  # of the closeness of a node's best neighbour


@kernel
def threshold_cuts(tail: Array, head: Array, weights: Array, position: Array) -> Array:
    """For each place k, the weight of the edges from a position up to k to one beyond it.

    Adding a weight where its range starts and subtracting it where it stops would lose light cuts
    in the rounding of heavy ones. So each range is split into aligned blocks of 1, 2, 4, … places.
    These are the nodes of a segment tree, whose leaves are n to 2n - 1.
    """
    n = len(position)
    blocks = np.zeros(2 * n + 1)
    for e, weight in enumerate(weights):
        start = n + min(position[tail[e]], position[head[e]])
        stop = n + max(position[tail[e]], position[head[e]])
        while start < stop:  # take the odd block off either end, and then count in pairs
            blocks[start] += weight * (start & 1)
            blocks[stop - 1] += weight * (stop & 1)
            start = (start + 1) >> 1
            stop >>= 1
    for block in range(2, 2 * n):
        blocks[block] += blocks[block >> 1]
    return blocks[n : 2 * n - 1]


@kernel
def move_nodes(
    indptr: Array, indices: Array, weights: Array, masses: Array, sides: Array, patience: int
) -> bool:
    """One pass of Fiduccia and Mattheyses (1982), on the ratio cut / the lesser mass.

    Each side offers the node whose move adds least to the cut, and the better offer is taken, even
    if it is for the worse. No node moves twice. After `patience` moves without a new best ratio,
    those are undone. Returns whether `sides`, of zeros and ones, has changed.
    """
    n = len(sides)
    costs = np.zeros(n)  # what each node's move would add to the cut
    mass = np.zeros(2)
    cut = 0.0
    offers = [[(0.0, 0) for _ in range(0)] for _ in range(2)]
    for i in range(n):
        across = 0.0
        for k in range(indptr[i], indptr[i + 1]):
            is_cut = sides[indices[k]] != sides[i]
            across += weights[k] * is_cut
            costs[i] += -weights[k] if is_cut else weights[k]
        cut += across / 2
        mass[sides[i]] += masses[i]
        if across:
            offers[sides[i]].append((costs[i], i))
    for heap in offers:
        heapify(heap)

    has_moved = np.zeros(n, np.bool_)
    moves = np.empty(n, np.intp)
    best, n_kept = cut / mass.min(), 0
    n_moves = 0
    while n_moves < n_kept + patience:
        node, ratio = -1, np.inf
        for side, heap in enumerate(offers):
            while heap and (has_moved[heap[0][1]] or costs[heap[0][1]] != heap[0][0]):
                heappop(heap)  # an offer that is out of date
            if heap:
                cost, i = heap[0]
                lesser = min(mass[side] - masses[i], mass[1 - side] + masses[i])
                if lesser > 0 and (cut + cost) / lesser < ratio:
                    node, ratio = i, (cut + cost) / lesser
        if node < 0:
            break

        cut += costs[node]
        mass[sides[node]] -= masses[node]
        sides[node] ^= 1
        mass[sides[node]] += masses[node]
        has_moved[node] = True
        moves[n_moves] = node
        n_moves += 1
        if ratio < best:
            best, n_kept = ratio, n_moves
        for k in range(indptr[node], indptr[node + 1]):
            j = np.intp(indices[k])
            if not has_moved[j]:
                costs[j] += 2 * weights[k] if sides[j] == sides[node] else -2 * weights[k]
                heappush(offers[sides[j]], (costs[j], j))
    for node in moves[n_kept:n_moves]:
        sides[node] ^= 1
    return n_kept > 0


@inlined
def _measure_heights(
    indptr: Array,
    indices: Array,
    mirror: Array,
    room: Array,
    excess: Array,
    heights: Array,
    order: Array,
) -> int:
    """How many steps each node is from a shortfall, along edges with room, or n if it has no way.

    The others are listed in `order`, the lowest first. Returns their number.
    """
    n = len(excess)
    count = 0
    for i in range(n):
        heights[i] = n
        if excess[i] < 0:
            heights[i] = 0
            order[count] = i
            count += 1
    done = 0
    while done < count:
        i = order[done]
        done += 1
        for k in range(indptr[i], indptr[i + 1]):
            j = indices[k]
            if heights[j] == n and room[mirror[k]] > 0:
                heights[j] = heights[i] + 1
                order[count] = j
                count += 1
    return count


@inlined
def _discharge(
    indptr: Array, indices: Array, mirror: Array, room: Array, excess: Array, heights: Array, i: int
) -> None:
    """Push a node's excess downhill, and raise the node for as long as some is left."""
    n = len(excess)
    while excess[i] > 0 and heights[i] < n:
        lowest = n - 1
        for k in range(indptr[i], indptr[i + 1]):
            j = indices[k]
            if room[k] > 0 and heights[j] < heights[i]:
                amount = min(excess[i], room[k])
                room[k] -= amount
                room[mirror[k]] += amount
                excess[j] += amount
                excess[i] -= amount
                if excess[i] == 0:
                    return
            elif room[k] > 0:
                lowest = min(lowest, heights[j])
        heights[i] = lowest + 1


@kernel
def push_and_relabel(
    indptr: Array, indices: Array, mirror: Array, room: Array, excess: Array, heights: Array
) -> bool:
    """One round of Goldberg and Tarjan's (1988) maximum flow, from excesses to shortfalls.

    It measures the heights, and then discharges each node from the highest down, so that flows
    gather on their way. `room` is what each entry can still carry, and `mirror` is its reverse.
    Returns whether anything was left to do. If not, full edges cut off the nodes of height n.
    """
    order = np.empty(len(excess), np.intp)
    count = _measure_heights(indptr, indices, mirror, room, excess, heights, order)
    for sweep in range(_SWEEPS):
        is_active = False
        for i in order[:count][::-1]:
            if excess[i] > 0:
                is_active = True
                _discharge(indptr, indices, mirror, room, excess, heights, i)
        if not is_active:
            return sweep > 0
    return True


@kernel
def match(indptr: Array, indices: Array, weights: Array, masses: Array, order: Array) -> Array:
    """Number groups of one or two. In turn, each free node takes its best free neighbour.

    That is the one with the most weight for its mass, unless the edge is among the node's weakest.
    """
    groups = np.full(len(masses), -1)
    n_groups = 0
    for i in order:
        if groups[i] >= 0:
            continue
        partner, best, best_of_all = i, 0.0, 0.0
        for k in range(indptr[i], indptr[i + 1]):
            j = np.intp(indices[k])
            closeness = weights[k] / masses[j]
            best_of_all = max(best_of_all, closeness)
            if groups[j] < 0 and closeness > best:
                partner, best = j, closeness
        groups[i] = n_groups
        if best >= _WEAKEST_PARTNER * best_of_all:
            groups[partner] = n_groups
        n_groups += 1
    return groups
