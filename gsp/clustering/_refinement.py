"""Multilevel local search on the normalised cut.

Moving single nodes soon gets stuck. So nodes of one cluster are merged, again and again, and whole
groups are moved before their parts are (Dhillon, Guan and Kulis, 2007). Two clusterings are crossed
by merging only nodes that both keep together: the search can then take the better boundary from
each (Sanders and Schulz, 2012). No step raises the cut.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from gsp._kernels.partition import aggregate, move_nodes
from gsp._linalg import metis_partitions, rows_of_entries
from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization
from gsp.calculus import meaning_of, symmetric_form
from gsp.graphs import Graph, components_of

_FEWEST_STARTS = 4  # partitions by METIS, on a large graph
_MOST_STARTS = 32
_WORK = 10**6  # starts times entries of the matrix, between those limits
_PATIENCE = 300  # moves uphill, which are enough to carry a boundary across a bump
_MOST_PASSES = 8
_LEAST_FALL = 1e-3  # of the cut, for another pass to be worth its time


class _Level(NamedTuple):
    """A graph without self-loops, and the mass of each of its nodes."""

    weights: sp.csr_array
    masses: Array

    def cut(self, labels: Array) -> float:
        """The sum over clusters of cut / mass."""
        near = labels[rows_of_entries(self.weights.indptr)]
        crossing = near != labels[self.weights.indices]
        totals = np.bincount(labels, self.masses)
        return float(np.sum(self.weights.data[crossing] / totals[near[crossing]]))

    def merged(self, groups: Array) -> Self:
        """The level with one node for each group."""
        n = len(groups)
        members = sp.csr_array((np.ones(n), groups, np.arange(n + 1)))
        weights = members.T.tocsr() @ (self.weights @ members)
        return type(self)(_without_loops(weights), np.bincount(groups, self.masses))


def refined(
    graph: Graph, labels: Array, normalization: Normalization, rng: np.random.Generator
) -> Array:
    """Improve clusters that each lie in one component. Each component keeps as many as it has."""
    by_degree = meaning_of(symmetric_form(normalization)).scales_by_degree
    masses = graph.degrees if by_degree else np.ones(graph.n_nodes)
    weights = _without_loops(graph.adjacency.copy())
    labels = labels.copy()
    for rows in components_of(graph).rows():
        names, start = np.unique(labels[rows], return_inverse=True)
        if 1 < len(names) < len(rows):
            level = _Level(weights[rows][:, rows], masses[rows])
            labels[rows] = names[_search(level, start, len(names), rng)]
    return labels


def _search(level: _Level, start: Array, k: int, rng: np.random.Generator) -> Array:
    """Improve the start and each of METIS's partitions, and cross each with the best so far."""
    n_starts = int(np.clip(_WORK // level.weights.nnz, _FEWEST_STARTS, _MOST_STARTS))
    partitions = metis_partitions(level.weights, level.masses, k, rng)
    best = _improved(level, start, start, k, rng)
    for _ in progress(range(n_starts), "Refining clusters"):
        partition = next(partitions)
        rival = _improved(level, partition, partition, k, rng)
        best, rival = sorted([best, rival], key=level.cut)
        best = _improved(level, best, best * k + rival, k, rng)
    return best


def _improved(
    level: _Level, labels: Array, regions: Array, k: int, rng: np.random.Generator
) -> Array:
    """One cycle through the levels. The kernel's running sums round, so the cut is taken anew."""
    return min(_cycle(level, labels, regions, k, rng), labels, key=level.cut)


def _cycle(level: _Level, labels: Array, regions: Array, k: int, rng: np.random.Generator) -> Array:
    """Merge nodes within the regions, improve the clusters of the groups, and then move nodes."""
    weights, masses = level
    arrays = weights.indptr, weights.indices, weights.data, masses
    groups = aggregate(*arrays, regions, rng.permutation(len(masses)))
    n_groups = groups.max() + 1
    if n_groups < len(groups):
        a_member = np.empty(n_groups, np.intp)
        a_member[groups] = np.arange(len(groups))
        labels = _cycle(level.merged(groups), labels[a_member], regions[a_member], k, rng)[groups]
    else:
        labels = labels.copy()
    least_fall = _LEAST_FALL * level.cut(labels)
    for _ in range(_MOST_PASSES):
        if move_nodes(*arrays, labels, k, _PATIENCE) <= least_fall:
            break
    return labels


def _without_loops(weights: sp.csr_array) -> sp.csr_array:
    """Drop the diagonal, in place."""
    weights.data[rows_of_entries(weights.indptr) == weights.indices] = 0
    weights.eliminate_zeros()
    return weights
