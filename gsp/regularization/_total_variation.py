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

import numpy as np

from gsp._kernels import total_variation as kernels
from gsp._kernels.linkage import joined_sets
from gsp._linalg import on_kernels
from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization
from gsp.calculus import cut_exponent
from gsp.graphs import Graph, per_graph, stored_adjacency
from gsp.regularization._problem import LEAST_OBJECTIVE, Iterate, Outcome, Problem, step_tolerance

_LOOSE = 100  # a bound this many times the greatest possible flow loses two digits to rounding

_MOST_SWEEPS = 600  # about the cost of solving by Newton's method
# A certificate costs several sweeps, so it comes only after ten, or after a third more.
_FEWEST_SWEEPS = 10
_GROWTH_DIVISOR = 3


@per_graph
def _forest_of(graph: Graph) -> tuple[Array, Array, Array, bool] | None:
    """The results of `kernels.peel`, and whether the trees are paths. None if there is a cycle."""
    adjacency, n = stored_adjacency(graph), graph.n_nodes
    if adjacency.nnz > 3 * n:  # an edge has two entries, and a self-loop one
        return None
    order, parents, weights = np.empty(n, np.intp), np.empty(n, np.intp), np.empty(n)
    if not kernels.peel(*on_kernels(adjacency), order, parents, weights):
        return None
    return order, parents, weights, bool((parents <= np.arange(1, n + 1)).all())


def minimise_on_forest(
    graph: Graph, normalization: Normalization, sigma: Array, masses: Array, x: Array, rtol: float
) -> Iterator[tuple[int, Outcome]]:
    """The rows of x whose solutions are certified, with their outcomes. A cycle allows none."""
    forest = _forest_of(graph)
    if forest is None:
        return
    order, parents, weights, is_paths = forest
    exponent = cut_exponent(normalization, 1)
    bounds = weights if exponent == 1 else weights**exponent
    masses = masses[order]
    for row, channel in enumerate(progress(x, "Channels")):
        targets = (channel * sigma)[order]
        origin = masses @ targets / masses.sum()
        targets -= origin  # so that a large offset loses no precision
        spread = np.ptp(targets)
        is_loose = bounds.max() > _LOOSE * masses.min() * spread
        capped = kernels.cap(parents, bounds, masses, spread) if is_loose else bounds
        levels, scratch = np.empty(len(order)), np.empty(len(order))
        if is_paths:
            kernels.ranges_on_paths(capped, masses, targets, levels, scratch)
        else:
            kernels.ranges_on_trees(parents, capped, masses, targets, levels, scratch)
        kernels.clip_downwards(parents, levels, scratch)
        scratch.fill(0)
        objective, gap = kernels.certify(parents, bounds, masses, targets, levels, scratch)

        # A level is within √(gap / mass) of the minimiser's.
        error = np.sqrt(gap / masses.min()) / sigma.min()
        is_near = LEAST_OBJECTIVE < objective < np.inf and gap <= rtol * objective
        if is_near and error <= step_tolerance(rtol) * np.ptp(channel):
            signal = scratch
            signal[order] = np.add(levels, origin, out=levels)
            signal /= sigma
            yield row, Outcome(signal, objective, gap / objective, 1)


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
        plateau = joined_sets(tail, head, abs(flows[0]) < bounds, len(null))
        totals = np.bincount(plateau, levels[0] / compliance)[plateau]
        masses = np.bincount(plateau, 1 / compliance)[plateau]
        y[0, order] = flows[0] / bounds
        yield problem.certify((totals / masses * null)[None], y)._replace(n_iter=done)
