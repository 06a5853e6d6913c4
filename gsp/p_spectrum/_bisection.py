"""Clusters by recursive bisection, after Bühler and Hein (2009).

The aim is a small sum, over the clusters C, of cut(C) / mass(C). Each cluster's best split is a
threshold of its own second p-eigenvector. The split that adds least to the sum is made first.
"""

import sys
from itertools import islice
from typing import NamedTuple

import numpy as np

from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization
from gsp.cuts import Level, best_cut, count_starts, side_sums, sweep, with_tiny_nodes_placed
from gsp.graphs import Graph, component_labels
from gsp.p_spectrum._extremes import descend
from gsp.p_spectrum._problem import Eigenproblem

_MOST_STARTS = 8  # fewer than for a single cut, since there are about 2k of them to find


class _Split(NamedTuple):
    """The rows that would leave a cluster, and what that adds to the sum of cut / mass."""

    cost: float
    rows: Array


@np.errstate(all="ignore")
def bisect(
    graph: Graph, k: int, p: float, normalization: Normalization, rng: np.random.Generator
) -> Array:
    """Label k clusters, starting from the graph's components, of which there are at most k."""
    whole = Eigenproblem(graph, normalization, 1.0)
    labels = component_labels(graph).copy()
    splits: dict[int, _Split] = {}
    for new_label in progress(range(labels.max() + 1, k), "Clusters"):
        for label in range(new_label):
            if label not in splits:
                splits[label] = _best_split(whole, labels == label, p, rng)
        cheapest = min(splits, key=lambda label: splits[label].cost)
        labels[splits.pop(cheapest).rows] = new_label
    return labels


def _best_split(whole: Eigenproblem, inside: Array, p: float, rng: np.random.Generator) -> _Split:
    """The best split of the cluster whose nodes are marked `inside`."""
    edges = whole.edges
    rows = np.flatnonzero(inside)
    if len(rows) < 2:
        return _Split(np.inf, rows)
    leaving = np.where(inside[edges.tail] != inside[edges.head], edges.cut_weights(1), 0)
    outward = edges.at_nodes(leaving, leaving)[rows]
    masses = whole.masses[rows]
    ratio_now = outward.sum() / masses.sum()
    inner = edges.part(inside[edges.tail] & inside[edges.head], inside)
    level = Level.of(inner, inner.cut_weights(1), masses)

    best = _Split(sys.float_info.max, rows[:1])  # a last resort, so that there are k clusters
    for levels in _second_levels(whole.on(rows).at(p), rng):
        order, cuts = sweep(level, levels)
        outward_below, outward_above = side_sums(outward[order])
        mass_below, mass_above = side_sums(masses[order])
        ratios = (cuts + outward_below) / mass_below + (cuts + outward_above) / mass_above
        cost = ratios.min() - ratio_now
        if cost < best.cost:
            best = _Split(cost, rows[order[: ratios.argmin() + 1]])

    # A node of tiny mass hardly changes the cost, so it goes with the nodes that it is attached to.
    leaves = with_tiny_nodes_placed(inner, masses, np.isin(rows, best.rows), ratio=0)
    return best._replace(rows=rows[leaves])


def _second_levels(problem: Eigenproblem, rng: np.random.Generator) -> list[Array]:
    """Candidates for the levels of the second eigenvector. Only their order matters."""
    components = component_labels(problem.graph)
    if components.any():
        return [components]
    null = problem.edges.null
    n_starts = min(count_starts(problem.graph, None), _MOST_STARTS)
    if problem.p == 1:
        return [best_cut(problem, problem, n_starts, rng).mask, problem.smooth_vectors[0] / null]
    candidates = [part.lighter for part in problem.weak_parts(n_starts)]
    for u in problem.smooth_starts(n_starts, rng):
        candidates += [guess.vector / null for guess in islice(descend(problem, u), 1, 2)]
    return candidates
