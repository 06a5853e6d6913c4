"""Total-variation denoising: exactly on a forest, and by dual coordinate ascent on any graph.

**On a forest**, the problem is Σ bound_i |v_i - v_parent(i)| + Σ mass_i (v_i - target_i)², with
each node before its parent. Let F_i(v) be the least cost of i's subtree if v_i = v. Its derivative
is piecewise linear:

    F_i'(v) = 2 mass_i (v - target_i) + Σ_children clip(F_c'(v), -bound_c, bound_c).

If F_i' passes -bound_i at low_i and +bound_i at high_i, the best v_i is its parent's, clipped to
[low_i, high_i]. A derivative is held as its *knots*, each a place and a change of slope. Clipping
removes knots from both ends and adds two, so each knot is handled once (Johnson, 2013; Kolmogorov,
Pock and Rolínek, 2016). A root has the bound 0, and is its own parent.

**In the dual**, a flow from j to i raises level i by compliance_i times its size, and lowers level
j likewise. The flow (level_j - level_i) / (compliance_i + compliance_j) would make the two equal. A
step of coordinate ascent adds as much of that as the edge's bound allows.
"""

import math

import numpy as np

from gsp._kernels.jit import inlined, kernel
from gsp._kernels.products import entries
from gsp._util.typing import Array

_NONE = -1
_TOP, _SLOPE, _SIGN = range(3)  # the parts of a knot in a deque


@kernel
def peel(
    indptr: Array, indices: Array, weights: Array, order: Array, parents: Array, links: Array
) -> bool:
    """Remove leaves until no node is left, and say whether that succeeds, as it does on a forest.

    `parents` gets places in `order`, and `links` the weight of the edge to each parent. The nodes
    of a path come in their order along it.
    """
    n = len(order)
    places = np.full(n, _NONE, np.int32)
    degrees = np.zeros(n, np.int32)
    for i in range(n):
        for k in entries(indptr, i):
            degrees[i] += indices[k] != i
    count = 0
    for start in range(n):
        leaf = start
        while places[leaf] == _NONE and degrees[leaf] <= 1:
            places[leaf] = count
            parent, link = leaf, 0.0
            for k in entries(indptr, leaf):
                if places[indices[k]] == _NONE:
                    parent, link = int(np.int64(indices[k])), weights[k]
            order[count], parents[count], links[count] = leaf, parent, link
            count += 1
            degrees[parent] -= 1
            leaf = parent
    for place in range(count):
        parents[place] = places[parents[place]]
    return count == n


@kernel
def cap(parents: Array, bounds: Array, masses: Array, spread: float) -> Array:
    """Bounds of at most twice the flow that a subtree can need. More only adds rounding errors."""
    capped = masses.copy()  # each entry first collects its subtree's mass
    for i in range(len(masses)):
        if parents[i] != i:
            capped[parents[i]] += capped[i]
        capped[i] = min(bounds[i], 4 * spread * capped[i])
    return capped


@kernel
def ranges_on_paths(bounds: Array, masses: Array, targets: Array, low: Array, high: Array) -> None:
    """low and high if each node's parent is the next, in linear time.

    The knots are in a deque. Each is a fraction with a positive denominator, so that no comparison
    waits for a division. The denominator is also the size of the change of slope, and `_SIGN` says
    whether that is a rise or a fall.
    """
    n = len(targets)
    knots = np.empty((2 * n + 1, 3))
    first = end = n
    inflow = 0.0
    for i in range(n):
        bound, own_slope = bounds[i], 2 * masses[i]
        # Left of all knots, the derivative is -bound at low_top / low_slope.
        low_slope, low_top = own_slope, own_slope * targets[i] + inflow - bound
        while first < end:
            knot = knots[np.uintp(first)]
            if not knot[_TOP] * low_slope < low_top * knot[_SLOPE]:
                break
            low_slope += knot[_SIGN] * knot[_SLOPE]
            low_top += knot[_SIGN] * knot[_TOP]
            first += 1
        high_slope, high_top = own_slope, own_slope * targets[i] - inflow + bound
        while first < end:
            knot = knots[np.uintp(end - 1)]
            if not knot[_TOP] * high_slope > high_top * knot[_SLOPE]:
                break
            high_slope -= knot[_SIGN] * knot[_SLOPE]
            high_top -= knot[_SIGN] * knot[_TOP]
            end -= 1
        low[i], high[i] = low_top / low_slope, high_top / high_slope

        if bound:
            first -= 1
            knots[np.uintp(first)] = low_top, low_slope, 1.0
            knots[np.uintp(end)] = high_top, high_slope, -1.0
            end += 1
        else:  # a root: the next path starts afresh
            first = end = n
        inflow = bound


@kernel
def ranges_on_trees(
    parents: Array, bounds: Array, masses: Array, targets: Array, low: Array, high: Array
) -> None:
    """low and high on any forest. The knots of children must merge, so they are in heaps.

    Side 0 scans from the left. Side 1 is its mirror image, in which places and changes of slope
    have the other sign. A knot that one side removes stays in the other's heap, changing nothing.
    """
    n = len(targets)
    places, changes = np.empty((2, 2 * n)), np.empty(2 * n)
    children, siblings = np.full((2, 2 * n), _NONE, np.int32), np.empty((2, 2 * n), np.int32)
    tops = np.full((2, n), _NONE, np.int32)
    inflows = np.zeros(n)
    for i in range(n):
        for side in range(2):
            sign = 1 - 2 * side
            heap = places[side], children[side], siblings[side]
            top = np.int64(tops[side, i])
            slope = 2 * masses[i]
            intercept = -slope * sign * targets[i] - inflows[i]
            while top != _NONE and slope * places[side, top] + intercept < -bounds[i]:
                slope += sign * changes[top]
                intercept -= sign * changes[top] * places[side, top]
                changes[top] = 0
                top = _pop(heap, top)
            tops[side, i] = top
            knot = 2 * i + side
            places[side, knot] = (-bounds[i] - intercept) / slope
            places[1 - side, knot] = -places[side, knot]
            changes[knot] = sign * slope
        low[i], high[i] = places[0, 2 * i], places[0, 2 * i + 1]

        parent = parents[i]
        if parent != i:
            inflows[parent] += bounds[i]
            for side in range(2):
                heap = places[side], children[side], siblings[side]
                own = _meld(heap, np.int64(tops[side, i]), _meld(heap, 2 * i, 2 * i + 1))
                tops[side, parent] = _meld(heap, np.int64(tops[side, parent]), own)


@inlined
def _meld(heap: tuple[Array, Array, Array], one: int, other: int) -> int:
    """Join two pairing heaps, each named by its least knot."""
    keys, children, siblings = heap
    if one == _NONE or other == _NONE:
        return max(one, other)
    if keys[other] < keys[one]:
        one, other = other, one
    siblings[other] = children[one]
    children[one] = other
    return one


@inlined
def _pop(heap: tuple[Array, Array, Array], top: int) -> int:
    """The heap without its top. Its children are melded in pairs, and those from last to first."""
    _, children, siblings = heap
    pairs, child = np.int64(_NONE), np.int64(children[top])
    while child != _NONE:
        second = np.int64(siblings[child])
        following = np.int64(_NONE if second == _NONE else siblings[second])
        pair = _meld(heap, child, second)
        siblings[pair] = pairs
        pairs, child = pair, following
    melded = np.int64(_NONE)
    while pairs != _NONE:
        following = np.int64(siblings[pairs])
        melded = _meld(heap, melded, pairs)
        pairs = following
    return int(melded)


@kernel
def clip_downwards(parents: Array, levels: Array, high: Array) -> None:
    """Turn `levels` from the lows into the solution, from the roots down."""
    above = 0.0
    for i in range(len(levels) - 1, -1, -1):
        if parents[i] != i + 1:  # or else the parent's level is at hand
            above = levels[parents[i]]
        levels[i] = above = min(max(above, levels[i]), high[i])


@kernel
def certify(
    parents: Array, bounds: Array, masses: Array, targets: Array, levels: Array, inflows: Array
) -> tuple[float, float]:
    """The objective and a duality gap. `inflows` is scratch space, and starts as zeros.

    Each edge carries the flow that its subtree needs, as far as its bound allows, and all of its
    bound across a jump. What is then unbalanced at the nodes makes up the gap.
    """
    objective = gap = 0.0
    for i in range(len(levels)):
        misfit = levels[i] - targets[i]
        jump = levels[parents[i]] - levels[i]
        needed = inflows[i] + 2 * masses[i] * misfit
        allowed = min(max(needed, -bounds[i]), bounds[i])
        flow = np.copysign(bounds[i], jump) if jump else allowed
        inflows[parents[i]] += flow
        objective += bounds[i] * abs(jump) + masses[i] * misfit * misfit
        gap += (needed - flow) * ((needed - flow) / (4 * masses[i]))
    return objective, gap


@kernel
def sweep(
    tail: Array,
    head: Array,
    bounds: Array,
    steps: Array,
    compliance: Array,
    flows: Array,
    levels: Array,
    t: float,
    count: int,
) -> float:
    """Minimise Σ level² / compliance, edge by edge, with momentum between `count` sweeps.

    Row 0 of `flows` and `levels` is the iterate, and row 1 its extrapolation. `t` is the term of
    Nesterov's sequence that sets the momentum, and the next one is returned. It restarts from 1
    after a sweep that raised the sum.
    """
    flow, flow_ahead = flows[0], flows[1]
    level, level_ahead = levels[0], levels[1]
    for _ in range(count):
        next_t = 0.5 + math.sqrt(0.25 + t * t)
        momentum = (t - 1) / next_t
        for e in range(len(tail)):
            i, j = tail[e], head[e]
            unbounded = flow_ahead[e] + steps[e] * (level_ahead[j] - level_ahead[i])
            new = min(max(unbounded, -bounds[e]), bounds[e])
            added = new - flow_ahead[e]
            level_ahead[i] += compliance[i] * added
            level_ahead[j] -= compliance[j] * added
            flow_ahead[e] = new + momentum * (new - flow[e])
            flow[e] = new
        rise = 0.0
        for i in range(len(level)):
            change = level_ahead[i] - level[i]
            rise += change * (level_ahead[i] + level[i]) / compliance[i]
            level[i] = level_ahead[i]
            level_ahead[i] += momentum * change
        t = 1.0 if rise > 0 else next_t
    return t
