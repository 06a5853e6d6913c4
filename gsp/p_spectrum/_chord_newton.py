"""A robust Newton method for a p-eigenpair, accurate at every node and for any size of λ.

`_newton` measures errors in norms over the whole graph. So it misses an error at a node of tiny
degree, and cannot resolve flows of 1e-50 on edges of weight 1. Near p = 1 it also needs a very good
guess. This method handles those cases, at the cost of a sparse factorisation in every step.

- It keeps the differences g, the flows y, the values u and z = φ_p(u), at every p. A flow too small
  to be computed from a difference is then still known, from the balance at the nodes.
- It linearises each edge's law by the *chord* from (g, φ_p(g)) to (φ_q(y), y). That slope is finite
  and positive where the tangent's is not, and becomes the tangent's as the two points meet.
- It scales each row of the linear system to its own size. It also caps the conductances inside a
  cluster, whose rounding errors would otherwise exceed the weak edges that leave it. The errors are
  computed without the caps, so they only slow the convergence a little.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from gsp._util.typing import Array
from gsp.calculus import Edges, conjugate, phi
from gsp.p_spectrum._problem import LEAST_RTOL, Eigenproblem, Pair
from gsp.regularization import Hierarchy

_MOST_STEPS = 60  # a flow whose true value is zero falls only by a fixed factor a step
_NEAR_TARGET = 1e-10  # from here on, a step without progress has reached rounding level

# The conductances inside a cluster may be this many times those that leave it. The differences on
# capped edges are then below the default tolerance, and a solve still has some correct digits.
_LOG_CAP = math.log2(1e11)
_LEAK = 1e-4  # the share of a node's demand by which the system for flows is grounded

# A solve has only a few correct digits, so iterative refinement follows.
_SOLVES = 3
_SHORT_STEP = 0.01  # after a longer one, the factor is out of date
_LONGEST_STEP = 0.5  # relative, for both λ and u

_UNRESOLVED = 1e-9  # a smaller relative difference in a guess says nothing about its flow
_NEGLIGIBLE = 1e-11  # a flow may be rerouted if that changes its relative difference by less
_SAME_POINT = 1e-6  # closer than this, the tangent is more exact than the chord
_TINY = 1e-300

# At zero the slope of φ_p is zero or infinite, and a guess has many zeros. So slopes are taken no
# nearer to zero than a floor. Relative to the largest level it is 1, then this, then its square, …
_SECOND_FLOOR = 0.03


class _State(NamedTuple):
    value: float
    u: Array
    z: Array
    y: Array


def chord_newton(problem: Eigenproblem, u: Array, value: float | None = None) -> Pair:
    """Move towards a nearby eigenpair, for p > 1. `Eigenproblem.error` tells if it arrived."""
    best = pair_with_flows(problem, u, value)
    least_error = problem.error(best)
    state = _State(best.value, best.vector, phi(best.vector, problem.p), best.flows)
    floor = 1.0
    for _ in range(_MOST_STEPS if problem.can_be_factorised else 0):
        if least_error <= LEAST_RTOL:
            break
        state = _step(problem, state, floor)
        floor = min(floor * floor, _SECOND_FLOOR)
        if not (np.isfinite(state.u).all() and np.isfinite(state.value)):
            break
        pair = problem.pair_by_flows(state.value, _vector_of(state, problem.p), state.y)
        error = problem.error(pair)
        if error < least_error:
            best, least_error = pair, error
        elif least_error < _NEAR_TARGET:
            break
    return best


def pair_with_flows(problem: Eigenproblem, u: Array, value: float | None = None) -> Pair:
    """Complete a vector with flows that balance. By default its value is its quotient."""
    edges, p = problem.edges, problem.p
    u = u / abs(u).max()
    g = edges.differences(u)
    g[abs(g) <= _UNRESOLVED * edges.magnitudes(u)] = 0
    if value is None:
        value = float(edges.capacity @ abs(g) ** p / (problem.measure @ abs(u) ** p))
    y = phi(g, p)
    if problem.can_be_factorised:
        y = _balanced(problem, value, phi(u, p), y)
    return problem.pair_by_flows(value, u, y)


def _balanced(problem: Eigenproblem, value: float, z: Array, y: Array) -> Array:
    """Add to y the electrical flow that makes the net flow λ z."""
    edges = problem.edges
    log_leaks = np.log2(_LEAK) + np.log2(value) + np.log2(problem.measure)
    log_slopes = _capped(edges, np.zeros(len(y)), log_leaks)
    matrix, log_rows = _scaled_matrix(edges, log_slopes, log_leaks, diagonal_sign=1)
    try:
        solve = splu(matrix).solve
    except RuntimeError:  # singular
        return y
    for _ in range(_SOLVES):
        shortfall = value * problem.measure * z - edges.inflow(edges.capacity * y)
        potentials = solve(_times_power(shortfall, -log_rows))
        y = y + _times_power(edges.differences(potentials), log_slopes)
    return y


def _step(problem: Eigenproblem, state: _State, floor: float) -> _State:
    """One step. The node with the most mass keeps its value, which fixes the scale."""
    edges, p, measure = problem.edges, problem.p, problem.measure
    value, u, z, y = state
    held = int(np.argmax(measure * abs(u) ** p))
    floors = floor * abs(u[held]) * (edges.null / edges.null[held])
    log_node_slopes = _log_chord_slopes(u, z, p, floors)
    log_masses = np.log2(value) + np.log2(measure) + log_node_slopes
    law_error = problem.law_errors(u, y)
    g = phi(y, conjugate(p)) + law_error
    log_true_slopes = _log_chord_slopes(g, y, p, edges.near * floors[edges.tail])
    log_slopes = _capped(edges, log_true_slopes, log_masses)

    # First move y and z along their chords to the present u. Then du must restore the balance.
    y = y + _times_power(law_error, log_slopes)
    z = z + _times_power(u - phi(z, conjugate(p)), log_node_slopes)
    matrix, log_rows = _scaled_matrix(edges, log_slopes, log_masses, diagonal_sign=-1)

    # The held node's column takes the relative change of λ as its unknown.
    column = sp.csc_array(_times_power(-value * measure * z, -log_rows)[:, None])
    matrix = sp.hstack([matrix[:, :held], column, matrix[:, held + 1 :]], format="csc")
    try:
        solve = splu(matrix).solve
    except RuntimeError:  # singular
        return state._replace(value=math.nan)
    for _ in range(_SOLVES):
        shortfall = value * measure * z - edges.inflow(edges.capacity * y)
        du = solve(_times_power(shortfall, -log_rows))
        change_of_value = du[held]
        du[held] = 0
        change_of_vector = (measure @ abs(du) ** p / (measure @ abs(u) ** p)) ** (1 / p)
        change = max(abs(change_of_value), change_of_vector)
        length = min(1, _LONGEST_STEP / change)
        value *= 1 + length * change_of_value
        u = u + length * du
        z = z + length * _times_power(du, log_node_slopes)
        y = y + length * _times_power(edges.differences(du), log_slopes)
        if change > _SHORT_STEP:
            return _State(value, u, z, y)
    allowances = _times_power(_NEGLIGIBLE * edges.magnitudes(u), log_true_slopes)
    return _State(value, u, z, _rerouted(edges, value * measure * z, y, allowances, held))


def _rerouted(edges: Edges, demands: Array, y: Array, allowances: Array, root: int) -> Array:
    """Balance each node exactly, from the leaves of a spanning tree inwards.

    A solve leaves rounding errors of ordinary size, even in the flow to a node of tiny degree.
    So each node recomputes the flow to its parent from its other flows, and uses the result if the
    change is within that edge's allowance.
    """
    from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

    n = len(demands)
    by_allowance = np.argsort(-edges.capacity * allowances * edges.near * edges.null[edges.tail])
    ends = edges.tail[by_allowance].astype(np.int32), edges.head[by_allowance].astype(np.int32)
    ranks = sp.csr_array((np.arange(1.0, len(y) + 1), ends), shape=(n, n))
    tree = minimum_spanning_tree(ranks).tocoo()
    order, parents = breadth_first_order(tree, root, directed=False)
    edge_to_parent = np.empty(n, np.intp)
    children = np.where(parents[tree.row] == tree.col, tree.row, tree.col)
    edge_to_parent[children] = by_allowance[tree.data.astype(np.intp) - 1]

    flows = edges.capacity * y
    flows[edge_to_parent[children]] = 0
    shortfalls = demands - edges.inflow(flows)
    y = y.copy()
    for node in order[:0:-1]:
        e = edge_to_parent[node]
        at_head, at_tail = edges.capacity[e] * edges.far[e], -edges.capacity[e] * edges.near[e]
        here, at_parent = (at_head, at_tail) if edges.head[e] == node else (at_tail, at_head)
        needed = shortfalls[node] / here
        if abs(needed - y[e]) <= allowances[e]:
            y[e] = needed
        shortfalls[parents[node]] -= at_parent * y[e]
    return y


def _vector_of(state: _State, p: float) -> Array:
    """The vector u. For p < 2, an entry near zero is computed from z, which is more accurate."""
    if p >= 2:
        return state.u
    agrees = abs(phi(state.u, p) - state.z) <= LEAST_RTOL * abs(state.z)
    return np.where(agrees, state.u, phi(state.z, conjugate(p)))


def _log_chord_slopes(g: Array, y: Array, p: float, floors: Array) -> Array:
    """The logarithm of the slope of φ_p between its point over g and its point at the height y."""
    other = phi(y, conjugate(p))
    size = np.maximum(np.maximum(abs(g), abs(other)), _TINY)
    a, b = g / size, other / size
    slopes = np.where(abs(a - b) > _SAME_POINT, (phi(a, p) - phi(b, p)) / (a - b), p - 1)
    return np.log2(slopes) + (p - 2) * np.log2(np.maximum(size, floors))


def _capped(edges: Edges, log_slopes: Array, log_diagonal: Array) -> Array:
    """Cap the slopes of edges that are far stronger than all that leaves their cluster."""
    log_null = np.log2(edges.null)
    # In levels, the matrix is a Laplacian with these weights, plus a diagonal.
    to_levels = np.log2(edges.capacity) + 2 * (np.log2(edges.near) + log_null[edges.tail])
    hierarchy = Hierarchy.of(edges.tail, edges.head, log_slopes + to_levels, len(log_null))
    through_edges = np.log2(hierarchy.n_leaving) + hierarchy.outer
    leaving = np.logaddexp2(through_edges, hierarchy.log_sum_within(log_diagonal + 2 * log_null))
    least_leaving = -hierarchy.largest_around(-leaving)
    caps = _LOG_CAP + np.minimum(least_leaving[edges.tail], least_leaving[edges.head])
    return np.minimum(log_slopes, caps - to_levels)


def _scaled_matrix(
    edges: Edges, log_slopes: Array, log_diagonal: Array, diagonal_sign: float
) -> tuple[sp.csc_array, Array]:
    """Dᵀ diag(capacity · slopes) D ± diagonal with its rows scaled, and the log of each scale."""
    n = len(log_diagonal)
    tail, head, nodes = edges.tail, edges.head, np.arange(n)
    weights = np.log2(edges.capacity) + log_slopes
    near, far = np.log2(edges.near), np.log2(edges.far)
    rows = np.concatenate([tail, head, tail, head, nodes])
    columns = np.concatenate([tail, head, head, tail, nodes])
    across = weights + near + far
    sizes = np.concatenate([weights + 2 * near, weights + 2 * far, across, across, log_diagonal])
    signs = np.repeat([1, -1, diagonal_sign], [2 * len(tail), 2 * len(tail), n])
    log_rows = np.full(n, -np.inf)
    np.maximum.at(log_rows, rows, sizes)
    entries = signs * np.exp2(sizes - log_rows[rows])
    return sp.csc_array((entries, (rows, columns)), shape=(n, n)), log_rows


def _times_power(x: Array, exponents: Array) -> Array:
    """The product x · 2^exponents, where the power alone may overflow or underflow."""
    exponents = np.nan_to_num(exponents, neginf=-1e5, posinf=1e5)
    whole = np.floor(exponents)
    return np.ldexp(x * np.exp2(exponents - whole), whole.astype(np.intc))
