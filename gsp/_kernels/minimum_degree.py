"""An order of elimination that keeps a factor sparse (Amestoy, Davis and Duff, 1996).

The next pivot is always a node of least degree. Eliminating it joins its neighbours in a clique,
which is stored as a list of them and called an *element*. A node not yet eliminated is a
*variable*, and lists its elements first, and then the variables that it is joined to otherwise.
Degrees are bounded from above, which is far cheaper than counting them. Variables with equal lists
are merged, and the one that is left has the *weight* of all.
"""

import numpy as np

from gsp._kernels.jit import inlined, kernel
from gsp._util.typing import Array

_NONE = -1

# All that is known of a node lies in one cache line.
_NODE = np.dtype(
    [
        ("start", np.int64),  # of its list, in the pool of all lists
        ("length", np.int32),
        ("n_elements", np.int32),
        ("weight", np.int32),  # zero, unless it is a variable
        ("degree", np.int32),  # of an element: the weight of its variables
        ("outside", np.int32),  # of an element: that weight, outside the pivot's element
        ("met_by", np.int32),  # the last pivot that met it
        ("absorbed_by", np.int32),  # the later element that holds all its variables
        ("previous", np.int32),  # among the variables of equal degree
        ("next", np.int32),  # likewise, or for a while among those of equal hash
        ("hash", np.int32),
        ("compared_with", np.int64),
        ("next_member", np.int32),  # in the ring of the nodes that are eliminated together
        ("n_members", np.int32),
    ]
)


def minimum_degree_order(indptr: Array, indices: Array, is_hub: Array, limit: int) -> Array | None:
    """The order, with the hubs last. None if the factor would have over `limit` entries."""
    n = len(is_hub)
    nodes = np.zeros(n, _NODE)
    for field in ("met_by", "absorbed_by", "compared_with"):
        nodes[field] = _NONE
    nodes["weight"] = ~is_hub  # a hub would be met at every step, and so is left out
    nodes["next_member"] = np.arange(n)
    nodes["n_members"] = 1
    by_degree, by_hash = np.full((2, n + 1), _NONE, np.int32)
    pivots = np.empty(n, np.int64)
    pivots = pivots[: _eliminate(indptr, indices, nodes, limit, by_degree, by_hash[:n], pivots)]
    if nodes["weight"].any():
        return None
    order, sizes = np.empty(n - is_hub.sum(), np.int64), np.zeros(n, np.int64)
    _postorder(nodes, pivots, sizes, np.full(n + 1, len(order)), order)
    return np.concatenate([order, np.flatnonzero(is_hub)])


@kernel
def _eliminate(
    indptr: Array,
    indices: Array,
    nodes: Array,
    limit: int,
    by_degree: Array,
    by_hash: Array,
    pivots: Array,
) -> int:
    """List and count the pivots, until no variable is left or the limit is sure to be passed."""
    n = len(nodes)
    pool = np.empty(2 * len(indices) + n, np.int32)
    used, n_left = _list_neighbours(indptr, indices, nodes, pool, by_degree)
    n_pivots = least = fill = 0
    while n_left:
        while by_degree[least] == _NONE:
            least += 1
        pivot = np.int64(by_degree[least])
        if used + n > len(pool):
            full, pool = pool, np.empty(2 * len(pool), np.int32)
            for k in range(used):
                pool[k] = full[k]
        _form_element(nodes, pool, by_degree, pivot, used)
        element = nodes[pivot]
        clique = pool[used : used + element.length]
        _measure_outsides(nodes, pool, pivot, clique)
        for i in clique:
            _update_list(nodes, pool, by_hash, pivot, np.int64(i))
        for i in clique:
            _merge_twins(nodes, pool, by_hash, pivot, np.int64(i))
        n_left -= element.n_members
        least = min(least, _update_degrees(nodes, by_degree, pivot, clique, n_left))
        used += element.length
        pivots[n_pivots] = pivot
        n_pivots += 1

        width, height = np.int64(element.n_members), np.int64(element.degree)
        fill += int(width * height + width * (width - 1) // 2)
        if fill + height * (height - 1) // 2 > limit:  # the clique itself is still to come
            break
    return n_pivots


@inlined
def _list_neighbours(
    indptr: Array, indices: Array, nodes: Array, pool: Array, by_degree: Array
) -> tuple[int, int]:
    """Start each variable's list. Returns the length of all lists, and the number of variables."""
    used = n_variables = 0
    for i in range(len(nodes)):
        node = nodes[i]
        if node.weight:
            node.start = used
            for k in range(indptr[i], indptr[i + 1]):
                j = np.int64(indices[k])
                if j != i and nodes[j].weight:
                    pool[used] = j
                    used += 1
            node.length = node.degree = used - node.start
            _enqueue(nodes, by_degree, i)
            n_variables += 1
    return used, n_variables


@inlined
def _enqueue(nodes: Array, by_degree: Array, i: int) -> None:
    node = nodes[i]
    node.previous, node.next = _NONE, by_degree[node.degree]
    if node.next != _NONE:
        nodes[node.next].previous = i
    by_degree[node.degree] = i


@inlined
def _dequeue(nodes: Array, by_degree: Array, i: int) -> None:
    node = nodes[i]
    if node.previous == _NONE:
        by_degree[node.degree] = node.next
    else:
        nodes[node.previous].next = node.next
    if node.next != _NONE:
        nodes[node.next].previous = node.previous


@inlined
def _form_element(nodes: Array, pool: Array, by_degree: Array, pivot: int, start: int) -> None:
    """List, from `start` on, the variables that the pivot is joined to, and absorb its elements."""
    element = nodes[pivot]
    _dequeue(nodes, by_degree, pivot)
    element.weight = 0
    end = start
    for place in range(element.n_elements + 1):
        if place < element.n_elements:
            older = nodes[pool[element.start + place]]
            older.absorbed_by = pivot
            first, last = older.start, older.start + older.length
        else:
            first, last = element.start + place, element.start + element.length
        for k in range(first, last):
            i = np.int64(pool[k])
            if nodes[i].weight and nodes[i].met_by != pivot:
                nodes[i].met_by = pivot
                _dequeue(nodes, by_degree, i)
                pool[end] = i
                end += 1
    element.start, element.length = start, end - start


@inlined
def _measure_outsides(nodes: Array, pool: Array, pivot: int, clique: Array) -> None:
    """For each element that overlaps the clique, find the weight that lies outside it."""
    for i in clique:
        node = nodes[i]
        for k in range(node.start, node.start + node.n_elements):
            element = nodes[pool[k]]
            whole = element.outside if element.met_by == pivot else element.degree
            element.outside = whole - node.weight
            element.met_by = pivot


@inlined
def _update_list(nodes: Array, pool: Array, by_hash: Array, pivot: int, i: int) -> None:
    """Drop from a variable's list what the new element covers, and add that element."""
    node = nodes[i]
    end = node.start
    outside = checksum = 0
    for k in range(node.start, node.start + node.n_elements):
        element = nodes[pool[k]]
        if element.absorbed_by == _NONE and not element.outside:
            element.absorbed_by = pivot
        if element.absorbed_by == _NONE:
            outside += element.outside
            checksum += pool[k]
            pool[end] = pool[k]
            end += 1
    first_variable = end
    for k in range(node.start + node.n_elements, node.start + node.length):
        other = nodes[pool[k]]
        if other.weight and other.met_by != pivot:
            outside += other.weight
            checksum += pool[k]
            pool[end] = pool[k]
            end += 1

    if not outside:  # eliminating it with the pivot adds no edge
        _merge(nodes, pivot, i)
        return
    # The list has lost the pivot, or an element that held it, so there is room.
    pool[end] = pool[first_variable]
    pool[first_variable] = pivot
    node.n_elements = first_variable - node.start + 1
    node.length = end - node.start + 1
    node.degree = min(node.degree, outside)
    node.hash = np.uint32(checksum) % np.uint32(len(by_hash))
    node.next = by_hash[node.hash]
    by_hash[node.hash] = i


@inlined
def _merge(nodes: Array, kept: int, merged: int) -> None:
    one, other = nodes[kept], nodes[merged]
    one.next_member, other.next_member = other.next_member, one.next_member  # joins the rings
    one.n_members += other.n_members
    other.weight = 0


@inlined
def _merge_twins(nodes: Array, pool: Array, by_hash: Array, pivot: int, member: int) -> None:
    """Merge the variables with equal lists, among those that have a member's hash."""
    if not nodes[member].weight:
        return
    i = np.int64(by_hash[nodes[member].hash])
    by_hash[nodes[member].hash] = _NONE
    while i != _NONE and nodes[i].next != _NONE:
        node = nodes[i]
        if node.weight:
            stamp = pivot * len(nodes) + i
            for k in range(node.start, node.start + node.length):
                nodes[pool[k]].compared_with = stamp
            j = np.int64(node.next)
            while j != _NONE:
                other = nodes[j]
                if other.weight and other.length == node.length:
                    k, end = other.start, other.start + other.length
                    while k < end and nodes[pool[k]].compared_with == stamp:
                        k += 1
                    if k == end:
                        node.weight += other.weight
                        _merge(nodes, i, j)
                j = np.int64(other.next)
        i = np.int64(node.next)


@inlined
def _update_degrees(nodes: Array, by_degree: Array, pivot: int, clique: Array, n_left: int) -> int:
    """Queue the clique's variables again, drop the merged ones, and return the least degree."""
    element = nodes[pivot]
    element.degree = element.length = 0
    for i in clique:
        if nodes[i].weight:
            element.degree += nodes[i].weight
            clique[element.length] = i
            element.length += 1
    least = n_left
    for i in clique[: element.length]:
        node = nodes[i]
        node.degree = min(node.degree + element.degree, n_left) - node.weight
        _enqueue(nodes, by_degree, np.int64(i))
        least = min(least, node.degree)
    return least


@kernel
def _postorder(nodes: Array, pivots: Array, sizes: Array, room_ends: Array, order: Array) -> None:
    """Put each element right after those that it absorbed. The fill stays, and the cache gains.

    `sizes` gets the size of each element, with all that it absorbed. The order is filled from its
    end, and `room_ends` says where the next child of an element ends: in its last place, of _NONE.
    """
    for pivot in pivots:
        sizes[pivot] += nodes[pivot].n_members
        if nodes[pivot].absorbed_by != _NONE:
            sizes[nodes[pivot].absorbed_by] += sizes[pivot]

    for pivot in pivots[::-1]:
        parent = nodes[pivot].absorbed_by
        end = room_ends[parent]
        room_ends[parent] -= sizes[pivot]
        room_ends[pivot] = end - nodes[pivot].n_members
        member = pivot
        for place in range(room_ends[pivot], end):
            order[place] = member
            member = np.int64(nodes[member].next_member)
