"""The single-linkage hierarchy of a graph: the clusters that are left as weak edges are removed.

It shows how strongly each part of a graph is connected inside, and how strongly to the rest.
Weights are given as base-2 logarithms, since their powers can lie far outside float64.
"""

from typing import NamedTuple, Self

import numpy as np

from gsp._kernels import linkage as kernels
from gsp._util.typing import Array


class Hierarchy(NamedTuple):
    """Nested clusters. The first n are the single nodes, and the roots are the components."""

    n_nodes: int
    parents: Array
    inner: Array  # the weakest edge that a cluster needs to stay connected
    outer: Array  # the strongest edge that leaves it
    n_leaving: Array  # at least as many as the edges that leave it

    @classmethod
    def of(cls, tail: Array, head: Array, log_weights: Array, n_nodes: int) -> Self:
        """Merge the nodes along the edges, the strongest first."""
        order = np.argsort(-log_weights)
        parents, links, n_leaving = kernels.merge(tail[order], head[order], n_nodes)
        outer = np.append(log_weights[order], -np.inf)[links]
        inner = np.full(len(parents), np.inf)
        has_parent = links >= 0
        inner[parents[has_parent]] = outer[has_parent]
        return cls(n_nodes, parents, inner, outer, n_leaving)

    def roots(self) -> Array:
        """For each node, its component, as a cluster."""
        return self.largest_around(np.arange(len(self.parents), dtype=float)).astype(np.intp)

    def siblings(self) -> Array:
        """The two clusters of each merger, as rows."""
        children = np.flatnonzero(self.parents != np.arange(len(self.parents)))
        return children[np.argsort(self.parents[children], kind="stable")].reshape(-1, 2)

    def members(self, cluster: int) -> Array:
        """The nodes of a cluster, as a mask."""
        return self.largest_around(np.eye(1, len(self.parents), cluster)[0]) > 0

    def largest_within(self, values: Array) -> Array:
        """For each cluster, the largest value on its nodes."""
        return self._fold_upwards(values, add_logarithms=False)

    def log_sum_within(self, log_values: Array) -> Array:
        """For each cluster, the sum of the values on its nodes, in logarithms."""
        return self._fold_upwards(log_values, add_logarithms=True)

    def largest_around(self, values: Array) -> Array:
        """For each node, the largest value on the clusters that contain it."""
        values = values.copy()
        kernels.fold_downwards(self.parents, values)
        return values[: self.n_nodes]

    def bottlenecks(self, log_ground: Array) -> Array:
        """For each node, the weakest link of its strongest path to the ground.

        A path runs along edges to some node, and then takes that node's own link to the ground.
        """
        return self.largest_around(np.minimum(self.inner, self.largest_within(log_ground)))

    def _fold_upwards(self, values: Array, add_logarithms: bool) -> Array:
        folded = np.full(len(self.parents), -np.inf)
        folded[: self.n_nodes] = values
        kernels.fold_upwards(self.parents, folded, add_logarithms)
        return folded
