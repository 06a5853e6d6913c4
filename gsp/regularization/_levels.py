"""The regularisation problem in levels, with weights of any range.

In the levels v = σ f, every normalization gives the same problem:

    minimise Σ_e weight_e ‖v_head - v_tail‖^p + Σ mass (v - target)².

Weights and masses are stored as base-2 logarithms. Signals have the shape (channels, nodes).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from gsp._util.typing import Array
from gsp.regularization._linkage import Hierarchy


@dataclass(frozen=True, eq=False)
class LevelProblem:
    """An unknown value has the mass 0, and any finite target. A fixed one has an infinite mass."""

    tail: Array
    head: Array
    log_weights: Array
    p: float
    targets: Array
    log_masses: Array

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return self.targets.shape[1]

    @cached_property
    def known(self) -> Array:
        """The values that have a target."""
        return self.log_masses > -np.inf

    @cached_property
    def free(self) -> Array:
        """The values that are not fixed."""
        return self.log_masses < np.inf

    @cached_property
    def hierarchy(self) -> Hierarchy:
        """The clusters at each scale of weight."""
        return Hierarchy.of(self.tail, self.head, self.log_weights, self.n_nodes)

    @cached_property
    def roots(self) -> Array:
        """The component of each cluster of the hierarchy, and so of each node."""
        return self.hierarchy.roots()

    def largest_in_component(self, values: Array) -> Array:
        """For each node, the largest of the (nodes,) values in its component."""
        return self.hierarchy.largest_within(values)[self.roots[: self.n_nodes]]

    @cached_property
    def target_ranges(self) -> tuple[Array, Array]:
        """The lowest and highest target in each channel and cluster. Without any, ∞ and -∞."""
        largest_within = self.hierarchy.largest_within
        lowest = [-largest_within(row) for row in np.where(self.known, -self.targets, -np.inf)]
        highest = [largest_within(row) for row in np.where(self.known, self.targets, -np.inf)]
        return np.array(lowest), np.array(highest)

    @cached_property
    def box(self) -> tuple[Array, Array]:
        """The range of the targets in each node's component, which holds a minimiser."""
        lowest, highest = self.target_ranges
        components = self.roots[: self.n_nodes]
        return lowest[:, components], highest[:, components]

    def part(self, free: Array, levels: Array) -> tuple[Self, Array]:
        """The problem of some values while the rest are fixed at their levels, and its nodes' rows.

        A node that is fixed in all channels appears once for each of its edges. So parts that touch
        only at such nodes become separate components, which can be scaled separately.
        """
        is_active = free.max(axis=0)
        kept = is_active[self.tail] | is_active[self.head]
        ends = np.array([self.tail[kept], self.head[kept]])
        is_fixed = ~is_active[ends]
        rows = np.concatenate([np.flatnonzero(is_active), ends[is_fixed]])
        new_ends = (np.cumsum(is_active) - 1)[ends]
        new_ends[is_fixed] = np.arange(is_active.sum(), len(rows))
        tail, head = new_ends.astype(np.uint32)
        targets = np.where(free[:, rows], self.targets[:, rows], levels[:, rows])
        log_masses = np.where(free[:, rows], self.log_masses[:, rows], np.inf)
        return type(self)(tail, head, self.log_weights[kept], self.p, targets, log_masses), rows

    def levelled(self, levels: Array, joined: Array) -> Array:
        """Make the free values equal along the joined edges, at the level of the heaviest node."""
        from scipy.sparse.csgraph import connected_components

        if not joined.any():
            return levels
        ends = self.tail[joined], self.head[joined]
        pattern = sp.coo_array((np.ones(joined.sum()), ends), shape=(self.n_nodes, self.n_nodes))
        _, sets = connected_components(pattern, directed=False)
        last_of_set = np.bincount(sets).cumsum() - 1
        result = np.empty_like(levels)
        for channel, log_masses in enumerate(self.log_masses):
            heaviest = np.lexsort((log_masses, sets))[last_of_set]
            result[channel] = levels[channel, heaviest[sets]]
        return np.where(self.free, result, levels)

    def log_objective(self, levels: Array) -> float:
        """The logarithm of the objective."""
        differences = log_norms(levels[:, self.head] - levels[:, self.tail])
        soft = self.known & self.free
        misfits = np.log2(abs(levels - self.targets)[soft])
        terms = np.r_[self.log_weights + self.p * differences, self.log_masses[soft] + 2 * misfits]
        largest = terms.max(initial=-np.inf)
        if largest == -np.inf:
            return -np.inf
        return float(largest + np.log2(np.exp2(terms - largest).sum()))


def log_norms(x: Array) -> Array:
    """The logarithm of the norm over channels, whose squares may overflow."""
    return np.log2(np.hypot.reduce(abs(x), axis=0))
