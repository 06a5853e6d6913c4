"""A `LevelProblem` with weights of any range, scaled to one that float64 can solve.

Three estimates come from the hierarchy of clusters. All are base-2 logarithms.

*Size.* Let E be the objective of a simple feasible signal. The minimiser's is no larger, so it
differs by at most (E / weight)^(1/p) across an edge, and by √(E / mass) from a target. The best
path to a target then bounds each level, and that bound becomes the node's unit.

*Flow.* Flows run downhill, so no edge in a cluster carries more than can enter the cluster: through
the edges that leave it, and from targets that disagree. An edge whose weight is far above that flow
is *rigid*: its ends differ by less than rounding can show, yet that rounding, times the weight,
would swamp the objective. Its weight is capped, and its ends are made equal afterwards. A lower
weight can only lower the minimum, so a duality gap still gives a true lower bound.

*Visibility.* Moving a node by its size costs at least about size^p times the weakest link on its
best path to a target. Where that is small beside the rest of the objective, neither a duality gap
nor conjugate gradients can tell whether the node is right.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gsp._util.typing import Array
from gsp.calculus import LEAST_CAPACITY, Edges
from gsp.regularization._levels import LevelProblem, log_norms
from gsp.regularization._linkage import Hierarchy
from gsp.regularization._problem import Problem

# The difference that a capped edge may show, as a share of its nodes' size. It is far below any
# tolerance on a value, and its inverse is a condition number that conjugate gradients can bear.
_LOG_RIGID = math.log2(1e-9)
_LOG_NEARLY_RIGID = math.log2(1e-2)  # such edges start level, since any difference is far too large
_LOG_DROWNED = math.log2(1e3)  # how far the objective may exceed the cost of moving any value
_LARGEST_MU = 1e100  # a value with this weight is as good as fixed, and its square is finite
_DAMPING = 1e-12  # well above the rounding of a sum of flows


@dataclass(frozen=True, eq=False)
class Scaling:
    """The units of a problem in which no component has all its targets equal.

    If `is_whole`, the scaled problem is a relaxation of the given one, in one unit of energy.
    Otherwise only the minimiser matters, and each component gets its own unit.
    """

    original: LevelProblem
    is_whole: bool
    log_size_limits: Array  # what earlier solves have shown of the sizes

    @cached_property
    def origin(self) -> Array:
        """The level from which each component is measured: the one in its box nearest to zero."""
        return np.clip(0, *self.original.box)

    @cached_property
    def log_sizes(self) -> Array:
        """A bound on each node's distance from the origin. Being whole, it scales exactly."""
        original, p = self.original, self.original.p
        energy = self._log_energy
        near_target = np.maximum(self._log_targets, (energy - original.log_masses) / 2)
        ties = [original.hierarchy.bottlenecks(row) for row in energy - p * near_target]
        strongest_edge = original.largest_in_component(self._log_strongest_edges)
        weakest_tie = np.minimum(np.min(ties, axis=0), strongest_edge)
        sizes = np.minimum((energy - weakest_tie) / p, self._log_range)
        sizes = np.where(original.free.any(axis=0), np.minimum(sizes, self.log_size_limits), sizes)
        return np.ceil(sizes)

    @cached_property
    def log_weights(self) -> Array:
        """The weights, each capped where its flow would make a difference of `_LOG_RIGID`."""
        original = self.original
        lesser_size = np.minimum(self.log_sizes[original.tail], self.log_sizes[original.head])
        difference = _LOG_RIGID + lesser_size
        length = np.maximum(difference, self._log_held_differences)
        # flow = weight · length^(p-2) · difference
        caps = self._log_edge_flows - difference - (original.p - 2) * length
        return np.minimum(original.log_weights, caps)

    @cached_property
    def rigid(self) -> Array:
        """The edges whose weights were capped."""
        return self.log_weights < self.original.log_weights

    @cached_property
    def is_gap_blind(self) -> bool:
        """Whether terms that hardly depend on the free values make up nearly all the objective.

        They come from a distant target, or from a rigid edge with a difference in a held channel.
        """
        is_skewed = self._log_held_differences[self.rigid] > -np.inf
        return bool(is_skewed.any() or self._is_drowned.all())

    @cached_property
    def log_energy_units(self) -> Array:
        """What the objective is divided by, at each node: the greatest cost of moving a value."""
        if self.is_whole:
            return np.full(self.original.n_nodes, self._log_costs.max())
        # A drowned component would blind the gap of the others, so it waits until they are done.
        waits = self._is_drowned & ~self._is_drowned.all()
        return np.where(waits, self._log_energy, self._log_greatest_costs)

    @cached_property
    def visibility(self) -> Array:
        """What it costs to move each free value by its size, in the scaled problem. At most 1."""
        return np.exp2(self._log_costs - self.log_energy_units)

    def problem(self, must_settle: Array, constant: float) -> Problem:
        """The scaled problem, which is solved only when the given values have stopped moving."""
        original = self.original
        mu = np.exp2(original.log_masses + 2 * self.log_sizes - self.log_energy_units)
        is_soft = original.known & original.free
        mu[is_soft] = mu[is_soft].clip(LEAST_CAPACITY, _LARGEST_MU)

        # The sizes hold up to a factor of the number of terms, in the objective and along a path.
        reach = 4.0 * (original.targets.size + len(original.tail))
        low, high = (self._scaled(bound).clip(-reach, reach) for bound in original.box)
        start = np.where(original.known, original.targets, self.origin)
        start = original.levelled(start, self._log_differences < _LOG_NEARLY_RIGID)
        start = self._scaled(start).clip(low, high)

        # A cluster may be rigid in one channel only, and then keeps its weights. The rounding of
        # its flows would move it without limit, unless its steps were damped.
        masks_differ = (original.log_masses != original.log_masses[0]).any()
        return Problem(
            self._edges(),
            original.p,
            np.where(original.known, self._scaled(original.targets), 0),
            mu,
            constant=constant,
            start=start,
            bounds=(low, high),
            must_settle=must_settle,
            damping=np.where(must_settle, 0, _DAMPING) if masks_differ else None,
        )

    def levels(self, signal: Array) -> Array:
        """The levels of a solution of the scaled problem."""
        original = self.original
        sizes = np.exp2(self.log_sizes)
        misfit = signal - self._scaled(original.targets)
        # Measured from whichever is nearer, a value that has not left its target is exactly that.
        is_near_target = original.known & (abs(misfit) <= abs(signal))
        levels = np.where(
            is_near_target, original.targets + sizes * misfit, self.origin + sizes * signal
        )
        return original.levelled(np.where(original.free, levels, original.targets), self.rigid)

    def _scaled(self, levels: Array) -> Array:
        return (levels - self.origin) / np.exp2(self.log_sizes)

    def _edges(self) -> Edges:
        """The edges in the nodes' units."""
        original, sizes = self.original, self.log_sizes
        tail, head = original.tail, original.head
        units = np.maximum(sizes[tail], sizes[head]) + self._log_edge_units
        capacity = np.exp2(self.log_weights + original.p * units - self.log_energy_units[tail])
        # Any multiple of a component's null vector will do, and this one can be squared.
        middle = (original.largest_in_component(sizes) - original.largest_in_component(-sizes)) // 2
        return Edges(
            tail=tail,
            head=head,
            near=np.exp2(sizes[tail] - units),
            far=np.exp2(sizes[head] - units),
            capacity=np.maximum(capacity, LEAST_CAPACITY),
            null=np.exp2(middle - sizes),
            scale=1.0,
        )

    @cached_property
    def _log_targets(self) -> Array:
        """The distance of each target from the origin."""
        original = self.original
        return np.log2(np.where(original.known, abs(original.targets - self.origin), 0))

    @cached_property
    def _log_range(self) -> Array:
        """The largest such distance in each node's component."""
        return self.original.largest_in_component(self._log_targets.max(axis=0))

    @property
    def _log_strongest_edges(self) -> Array:
        return self.original.hierarchy.outer[: self.original.n_nodes]

    @cached_property
    def _log_energy(self) -> Array:
        """E for each node's component: the largest term, if each value is at its target or at 0."""
        original = self.original
        distances = self._log_targets
        at_origin = np.where(original.free, original.log_masses + 2 * distances, np.inf)
        at_target = self._log_strongest_edges + original.p * distances
        return original.largest_in_component(np.minimum(at_origin, at_target).max(axis=0))

    @cached_property
    def _log_node_flows(self) -> Array:
        """A bound on the flow of every edge at each node, by channel."""
        original, hierarchy, p = self.original, self.original.hierarchy, self.original.p
        energy = hierarchy.largest_within(self._log_energy)
        level_range = hierarchy.largest_within(self._log_range)
        jump = 1 + np.minimum(level_range, (energy - hierarchy.outer) / p)
        through_edges = np.log2(hierarchy.n_leaving) + hierarchy.outer + (p - 1) * jump

        bounds = []
        channels = zip(original.log_masses, *original.target_ranges, strict=True)
        for log_masses, lowest, highest in channels:
            mass = hierarchy.log_sum_within(log_masses)
            by_spread = mass + np.log2(highest - lowest)
            by_energy = (mass + energy + math.log2(original.n_nodes)) / 2  # Cauchy-Schwarz
            from_targets = np.where(highest > lowest, 1 + np.minimum(by_spread, by_energy), -np.inf)
            entering = 1 + np.logaddexp2(through_edges, from_targets)  # doubled, to be strict
            bounds.append(-hierarchy.largest_around(-entering))
        return np.array(bounds)

    @cached_property
    def _held(self) -> Array:
        """The (channels, edges) whose ends are both fixed, and whose terms need not be kept."""
        original = self.original
        both_fixed = ~original.free[:, original.tail] & ~original.free[:, original.head]
        return both_fixed & (not self.is_whole)

    @cached_property
    def _log_held_differences(self) -> Array:
        original = self.original
        differences = original.targets[:, original.head] - original.targets[:, original.tail]
        return log_norms(np.where(self._held, differences, 0))

    @cached_property
    def _log_edge_flows(self) -> Array:
        """A bound on each edge's flow, in the channels in which that can move a value."""
        original = self.original
        at_nodes = self._log_node_flows
        flows = np.minimum(at_nodes[:, original.tail], at_nodes[:, original.head])
        largest = np.where(self._held, -np.inf, flows).max(axis=0)
        # If no flow enters at all, any weight keeps an edge level, and its own is as good as any.
        return np.where(largest > -np.inf, largest, np.inf)

    @cached_property
    def _log_differences(self) -> Array:
        """A bound on each edge's difference, as a share of the greater size at its ends."""
        original = self.original
        if original.p == 1:
            by_flow = np.where(self.rigid, -np.inf, np.inf)
        else:
            by_flow = (self._log_edge_flows - self.log_weights) / (original.p - 1)
        size = np.maximum(self.log_sizes[original.tail], self.log_sizes[original.head])
        return np.maximum(by_flow, self._log_held_differences) - size

    @cached_property
    def _log_edge_units(self) -> Array:
        """The unit of each edge's difference, as a share of the greater size at its ends.

        For p > 2, smoothing gives an edge the slope weight · ε^(p-2). For that to stay in
        proportion, an edge that can have only a small difference must measure it in a small unit.
        """
        differences = self._log_differences
        is_small = (differences < _LOG_NEARLY_RIGID) & (self.original.p > 2)
        return np.where(is_small, np.round(differences.clip(_LOG_RIGID, 0)), 0)

    @cached_property
    def _log_costs(self) -> Array:
        """The cost of moving each free value by its size, with the weights that the solver sees."""
        original, p = self.original, self.original.p
        hierarchy = original.hierarchy
        weights = self.log_weights + p * self._log_edge_units
        if (weights != original.log_weights).any():
            hierarchy = Hierarchy.of(original.tail, original.head, weights, original.n_nodes)
        grounds = original.log_masses + (2 - p) * self.log_sizes
        ties = np.array([hierarchy.bottlenecks(ground) for ground in grounds])
        return np.where(original.free, ties + p * self.log_sizes, -np.inf)

    @cached_property
    def _log_greatest_costs(self) -> Array:
        return self.original.largest_in_component(self._log_costs.max(axis=0))

    @cached_property
    def _is_drowned(self) -> Array:
        """The nodes of components whose objective is far above the cost of moving any value."""
        is_drowned = self._log_energy > self._log_greatest_costs + _LOG_DROWNED
        return is_drowned & (not self.is_whole)
