"""At p = 1 on a graph without cycles, dynamic programming gives the minimiser exactly."""

from typing import NamedTuple

import numpy as np

from gsp._kernels import forest as kernels
from gsp._linalg import on_kernels
from gsp._util.typing import Array, Normalization
from gsp.calculus import cut_exponent
from gsp.graphs import Graph, per_graph, stored_adjacency
from gsp.regularization._problem import LEAST_OBJECTIVE, Outcome, step_tolerance

_LOOSE = 100  # a bound so many times a node's greatest flow costs two digits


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
    targets -= origin  # an offset costs no digits
    exponent = cut_exponent(normalization, 1)
    bounds = weights if exponent == 1 else weights**exponent
    capped = _capped(bounds, parents, masses, np.ptp(targets))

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


def _capped(bounds: Array, parents: Array, masses: Array, spread: float) -> Array:
    """Bounds of at most twice the flow that a subtree can need. More would only add rounding."""
    if bounds.max() <= _LOOSE * masses.min() * spread:
        return bounds
    subtree_masses = masses.copy()
    kernels.accumulate(parents, subtree_masses)
    return np.minimum(bounds, 4 * spread * subtree_masses)
