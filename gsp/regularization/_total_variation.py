"""Two quick methods for p = 1 and one channel, where S_p is the total variation.

In the levels v = f / null, the problem is to minimise

    Σ_e bound_e |v_head - v_tail| + Σ (v - target)² / (2 compliance).

On a graph without cycles, dynamic programming solves it exactly.

On any graph, its dual chooses a flow of at most `bound` along each edge. Flows move the levels, to
v = target - compliance · inflow, and the best flows make Σ v² / compliance least. One edge's best
flow has a closed form, so coordinate ascent sweeps over the edges, with Nesterov's momentum between
sweeps.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gsp._kernels import total_variation as kernels
from gsp._linalg import on_kernels
from gsp._util.typing import Array, Normalization
from gsp.calculus import cut_exponent
from gsp.graphs import Graph, per_graph, stored_adjacency
from gsp.regularization._problem import LEAST_OBJECTIVE, Iterate, Outcome, Problem, step_tolerance

_LOOSE = 100  # a bound this many times the greatest possible flow loses two digits to rounding

_MOST_SWEEPS = 600  # about the cost of solving by Newton's method
# A certificate costs several sweeps, so it comes only after ten, or after a third more.
_FEWEST_SWEEPS = 10
_GROWTH_DIVISOR = 3


class Forest(NamedTuple):
    """The nodes in an order in which each comes before its parent."""

    order: Array
    parents: Array  # as places in that order. A root is its own parent
    weights: Array  # of the edge to the parent, or 0
    is_paths: bool  # whether each parent is the very next node


@per_graph
def forest_of(graph: Graph) -> Forest | None:
    """The graph as rooted trees, or None if it has a cycle. Self-loops count for nothing."""
    adjacency, n = stored_adjacency(graph), graph.n_nodes
    if adjacency.nnz > 3 * n:  # an edge has two entries, and a self-loop one
        return None
    order, parents, weights = np.empty(n, np.intp), np.empty(n, np.intp), np.empty(n)
    if not kernels.peel(*on_kernels(adjacency), order, parents, weights):
        return None
    return Forest(order, parents, weights, bool((parents - np.arange(n) <= 1).all()))


@np.errstate(all="ignore")  # whatever overflows fails its certificate
def minimise_on_forest(
    forest: Forest, normalization: Normalization, sigma: Array, masses: Array, x: Array, rtol: float
) -> Outcome | None:
    """The outcome for one channel without gaps, or None if rounding has made it uncertain."""
    order, parents, weights, is_paths = forest
    masses, targets = masses[order], (x * sigma)[order]
    origin = masses @ targets / masses.sum()
    targets -= origin  # so that a large offset loses no precision
    exponent = cut_exponent(normalization, 1)
    bounds = weights if exponent == 1 else weights**exponent
    capped = _capped_bounds(bounds, parents, masses, np.ptp(targets))

    levels, scratch = np.empty(len(x)), np.empty(len(x))
    if is_paths:
        kernels.ranges_on_paths(capped, masses, targets, levels, scratch)
    else:
        kernels.ranges_on_trees(parents, capped, masses, targets, levels, scratch)
    kernels.clip_downwards(parents, levels, scratch)
    scratch.fill(0)
    objective, gap = kernels.certify(parents, bounds, masses, targets, levels, scratch)

    # A level is within √(gap / mass) of the minimiser's.
    error = np.sqrt(gap / masses.min()) / sigma.min()
    is_settled = error <= step_tolerance(rtol) * np.ptp(x)
    is_near = LEAST_OBJECTIVE < objective < np.inf and gap <= rtol * objective
    if not (is_near and is_settled):
        return None
    signal = scratch
    signal[order] = levels + origin
    signal /= sigma
    return Outcome(signal, objective, gap, 1, gap / objective)


def _capped_bounds(bounds: Array, parents: Array, masses: Array, spread: float) -> Array:
    """At most twice the flow that a subtree can need. Larger bounds only add rounding errors."""
    if bounds.max() <= _LOOSE * masses.min() * spread:
        return bounds
    subtree_masses = masses.copy()
    kernels.accumulate(parents, subtree_masses)
    return np.minimum(bounds, 4 * spread * subtree_masses)


def dual_ascent_iterates(problem: Problem) -> Iterator[Iterate]:
    """Yield a limited number of iterates, for one channel with finite, positive weights."""
    edges = problem.edges
    null = edges.null
    # In stored order, successive edges share a node, which stalls the CPU and converges slowly.
    order = edges.random_order
    tail, head = edges.tail[order], edges.head[order]
    bounds = edges.cut_weights(1)[order]
    compliance = problem.compliance[0] / null**2
    steps = 1 / (compliance[tail] + compliance[head])

    flows = np.zeros((2, len(tail)))  # the iterate and its extrapolation, as are the levels
    levels = np.tile(problem.x / null, (2, 1))
    nesterov_t = 1.0
    y = np.empty((1, len(tail)))
    done = 0
    while done < _MOST_SWEEPS:
        count = max(_FEWEST_SWEEPS, done // _GROWTH_DIVISOR)
        nesterov_t = kernels.sweep(
            tail, head, bounds, steps, compliance, flows, levels, nesterov_t, count
        )
        done += count
        # The minimiser is level across an edge that is not full. Averaging there gives a signal
        # whose error is of the order of the dual's, and not of its square root.
        plateau = kernels.plateaus(tail, head, bounds, flows[0], len(null))
        totals = np.bincount(plateau, levels[0] / compliance)[plateau]
        masses = np.bincount(plateau, 1 / compliance)[plateau]
        y[0, order] = flows[0] / bounds
        yield problem.certify((totals / masses * null)[None], y)._replace(n_iter=done)
