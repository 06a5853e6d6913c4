"""Multilevel local search for a partition with a small cut.

Moving single nodes soon gets stuck in a local minimum. So neighbours in the same part are merged
into groups, level after level, and whole groups are moved before their members are (Dhillon, Guan
and Kulis, 2007). Two partitions are *combined* by merging only nodes that both keep together: the
search can then take the better boundary from each (Sanders and Schulz, 2012).

The search takes any `Objective`. `refined` applies it to the normalised cut.
"""

from collections.abc import Callable, Iterable
from itertools import chain, islice
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from gsp._kernels import cuts as kernels
from gsp._linalg import EdgeList
from gsp._util.progress import progress
from gsp._util.typing import Array, Normalization
from gsp.cuts._metis import metis_partitions
from gsp.graphs import Graph, components_of, stored_adjacency

PATIENCE = 300  # moves for the worse, which are enough to carry a boundary across a bump

# The partitions by METIS together have about `_WORK` entries, within these limits on their number.
_WORK = 10**6
_FEWEST_STARTS, _MOST_STARTS = 4, 32
_MOST_PASSES = 8
_LEAST_FALL = 1e-3  # of the cut, for another pass to be worth its time


class Level(NamedTuple):
    """A graph without self-loops in CSR form, with a mass for each node, as the kernels take it."""

    indptr: Array
    indices: Array
    weights: Array
    masses: Array

    @classmethod
    def of(cls, edges: EdgeList, weights: Array, masses: Array) -> Self:
        """The finest level: that of the graph itself."""
        matrix = edges.adjacency(weights)
        return cls(matrix.indptr, matrix.indices, matrix.data, masses)

    def matrix(self) -> sp.csr_array:
        """The weights."""
        n = len(self.masses)
        return sp.csr_array((self.weights, self.indices, self.indptr), shape=(n, n))

    def ratios(self, labels: Array, k: int) -> Array:
        """The weight of the edges that leave each of k parts, over the part's mass."""
        return kernels.cut_ratios(*self, labels, k)


class Objective(NamedTuple):
    """What a partition costs, and a local search that returns labels of no higher cost."""

    cost: Callable[[Level, Array], float]
    improve: Callable[[Level, Array], Array]


def search(
    level: Level, starts: Iterable[Array], objective: Objective, rng: np.random.Generator
) -> Array:
    """Improve each start, and combine it with the best so far. No step raises the cost."""

    def cost(labels: Array) -> float:
        return objective.cost(level, labels)

    def improved(labels: Array, regions: Array) -> Array:
        # The kernels keep running sums, which round, so the cost is computed again.
        return min(_cycle(level, labels, regions, objective, rng), labels, key=cost)

    candidates = (improved(start, start) for start in progress(starts, "Cuts"))
    best = next(candidates)
    for candidate in candidates:
        best, rival = sorted([best, candidate], key=cost)
        best = improved(best, regions=best * (rival.max() + 1) + rival)
    return best


def _cycle(
    level: Level, labels: Array, regions: Array, objective: Objective, rng: np.random.Generator
) -> Array:
    """Merge nodes within the regions, improve the labels of the groups, and then of the nodes."""
    groups = kernels.aggregate(*level, regions, rng.permutation(len(labels)))
    n_groups = groups.max() + 1
    if n_groups < len(groups):
        a_member = np.empty(n_groups, np.intp)
        a_member[groups] = np.arange(len(groups))
        coarse = Level(*kernels.contract(*level, groups, n_groups))
        labels = _cycle(coarse, labels[a_member], regions[a_member], objective, rng)[groups]
    return objective.improve(level, labels)


def refined(
    graph: Graph, labels: Array, normalization: Normalization, rng: np.random.Generator
) -> Array:
    """Lower Σ cut / mass of clusters that each lie in one component, and keep them in it."""
    masses = np.ones(graph.n_nodes) if normalization == "none" else graph.degrees
    labels = labels.copy()
    for rows in components_of(graph).rows():
        names, start = np.unique(labels[rows], return_inverse=True)
        if 1 < len(names) < len(rows):
            edges, weights = EdgeList.from_adjacency(stored_adjacency(graph)[rows][:, rows])
            level = Level.of(edges, weights, masses[rows])
            count = int(np.clip(_WORK // len(level.weights), _FEWEST_STARTS, _MOST_STARTS))
            partitions = metis_partitions(level.matrix(), level.masses, len(names), rng)
            starts = chain([start], islice(partitions, count))
            labels[rows] = names[search(level, starts, _normalised_cut(len(names)), rng)]
    return labels


def _normalised_cut(k: int) -> Objective:
    def cost(level: Level, labels: Array) -> float:
        return float(level.ratios(labels, k).sum())

    def improve(level: Level, labels: Array) -> Array:
        labels = labels.copy()
        least_fall = _LEAST_FALL * cost(level, labels)
        for _ in range(_MOST_PASSES):
            if kernels.move_between_clusters(*level, labels, k, PATIENCE) <= least_fall:
                break
        return labels

    return Objective(cost, improve)
