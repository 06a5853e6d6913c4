"""Cuts of a graph in CSR form, without self-loops: sweeps, moves of nodes, flows, coarsening."""

from heapq import heapify, heappop, heappush

import numpy as np

from gsp._kernels.jit import inlined, kernel
from gsp._kernels.products import entries
from gsp._util.typing import Array

_SWEEPS = 8  # over the nodes, after which their heights have drifted and are measured again
_LEAST_REMAINDER = 1e-9  # of a cluster's mass: what a move leaves must be more than rounding
_DRIFT = 0.05  # by which a move may have become worse, and still keep its place in the queue


@kernel
def cut_ratios(
    indptr: Array, indices: Array, weights: Array, masses: Array, labels: Array, k: int
) -> Array:
    """The weight of the edges that leave each of k parts, over its mass, or infinity if empty."""
    cuts, totals = np.zeros(k), np.zeros(k)
    for i in range(len(labels)):
        leaving = 0.0
        for e in entries(indptr, i):
            leaving += weights[e] * (labels[indices[e]] != labels[i])
        cuts[labels[i]] += leaving
        totals[labels[i]] += masses[i]
    for part in range(k):
        cuts[part] = cuts[part] / totals[part] if totals[part] else np.inf
    return cuts


@kernel
def threshold_cuts(indptr: Array, indices: Array, weights: Array, position: Array) -> Array:
    """For each place k, the weight of the edges from a position up to k to one beyond it.

    Adding a weight where its range starts and subtracting it where it stops would lose light cuts
    in the rounding of heavy ones. So each range is split into aligned blocks of 1, 2, 4, … places.
    These are the nodes of a segment tree, whose leaves are n to 2n - 1.
    """
    n = len(position)
    blocks = np.zeros(2 * n + 1)
    for i in range(n):
        for e in entries(indptr, i):
            start, stop = n + position[i], n + position[indices[e]]
            while start < stop:  # take the odd block off either end, and then count in pairs
                blocks[start] += weights[e] * (start & 1)
                blocks[stop - 1] += weights[e] * (stop & 1)
                start = (start + 1) >> 1
                stop >>= 1
    for block in range(2, 2 * n):
        blocks[block] += blocks[block >> 1]
    return blocks[n : 2 * n - 1]


@kernel
def move_between_sides(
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
        for k in entries(indptr, i):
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
        for k in entries(indptr, node):
            j = np.intp(indices[k])
            if not has_moved[j]:
                costs[j] += 2 * weights[k] if sides[j] == sides[node] else -2 * weights[k]
                heappush(offers[sides[j]], (costs[j], j))
    for node in moves[n_kept:n_moves]:
        sides[node] ^= 1
    return n_kept > 0


@inlined
def _best_move(
    links: Array, home: int, degree: float, mass: float, cuts: Array, totals: Array
) -> tuple[float, int]:
    """The least change in Σ cut / mass that a node can make, and the cluster that it would join.

    Let the node have degree d, mass m, and the weight l of edges into a cluster whose ratio is
    r = cut / M. If it joins, r changes by (d - 2l - rm) / (M + m), and if it leaves, by
    (2l - d + rm) / (M - m). Neither subtracts two ratios, so both are accurate for a tiny mass.
    """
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
def move_between_clusters(
    indptr: Array,
    indices: Array,
    weights: Array,
    masses: Array,
    labels: Array,
    k: int,
    patience: int,
) -> float:
    """One pass of Fiduccia and Mattheyses (1982) on Σ cut / mass, in place. Return its fall.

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
        for e in entries(indptr, i):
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
    heapify(queue)

    origins = np.full(n, -1)  # the cluster that a node has left
    on_trial = [0 for _ in range(0)]  # the nodes that have moved since the lowest sum
    rise = 0.0
    fall = 0.0
    while queue and len(on_trial) < patience:
        key, i = heappop(queue)
        home = labels[i]
        if key != keys[i] or origins[i] >= 0 or sizes[home] == 1:
            continue
        # Every move changes two clusters' ratios, and so changes a little what the others gain.
        keys[i], target = _best_move(links[i], home, degrees[i], masses[i], cuts, totals)
        if target < 0:
            continue
        if queue and keys[i] > max(key, queue[0][0]) + _DRIFT * abs(key):
            heappush(queue, (keys[i], i))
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

        for e in entries(indptr, i):
            j = np.int64(indices[e])
            links[j, home] -= weights[e]
            links[j, target] += weights[e]
            if origins[j] < 0:
                change, _ = _best_move(links[j], labels[j], degrees[j], masses[j], cuts, totals)
                if change < keys[j]:  # one that has become worse is found out when its turn comes
                    keys[j] = change
                    heappush(queue, (change, j))  # type: ignore[misc]
    for i in on_trial:
        labels[i] = origins[i]
    return fall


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
        for k in entries(indptr, i):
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
        for k in entries(indptr, i):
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
        for e in entries(indptr, i):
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


@kernel
def contract(
    indptr: Array, indices: Array, weights: Array, masses: Array, groups: Array, n_groups: int
) -> tuple[Array, Array, Array, Array]:
    """The graph with one node for each group. Parallel edges add, and its rows are not sorted."""
    first = np.full(n_groups, -1)  # with `following`, a linked list of each group's members
    following = np.empty(len(groups), np.intp)
    totals = np.zeros(n_groups)
    for i in range(len(groups) - 1, -1, -1):
        following[i] = first[groups[i]]
        first[groups[i]] = i
        totals[groups[i]] += masses[i]

    starts = np.zeros(n_groups + 1, indptr.dtype)
    neighbours, sums = np.empty_like(indices), np.empty_like(weights)
    places = np.full(n_groups, -1)  # of the latest entry in each column
    count = 0
    for group in range(n_groups):
        i = first[group]
        while i >= 0:
            for e in entries(indptr, i):
                other = groups[indices[e]]
                if other == group:
                    continue
                if places[other] < starts[group]:
                    places[other], neighbours[count], sums[count] = count, other, 0.0
                    count += 1
                sums[places[other]] += weights[e]
            i = following[i]
        starts[group + 1] = count
    return starts, neighbours[:count], sums[:count], totals
